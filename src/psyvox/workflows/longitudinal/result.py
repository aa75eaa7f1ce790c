"""The result of `psyvox.follow`."""

from dataclasses import dataclass

import pandas as pd

from psyvox.schemas.longitudinal import FollowResults
from psyvox.schemas.model_file import ModelCard
from psyvox.workflows.base_result import Result, serialize_table_rows
from psyvox.workflows.longitudinal.pseudonyms import assign_pseudonyms
from psyvox.workflows.longitudinal.trajectories import SERIES_COLUMNS


@dataclass(frozen=True, kw_only=True, repr=False)
class FollowResult(Result):
    """The result of `psyvox.follow`. It also has the attributes of every `Result`; docs/outputs.md has the columns.

    Attributes
    ----------
    visits : pandas.DataFrame
        A row per speaker, task and visit, with the mean of its recordings.
    changes : pandas.DataFrame
        A row per follow-up visit and measure, with the change from baseline.
    measures : pandas.DataFrame
        A row per task and measure, with its reliable change limit and within-speaker correlation with the rating.
    model : ModelCard or None
        The card of the model whose score was followed, if any.

    Examples
    --------
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": "a", "date": ["2026-03-01", "2026-03-15"], "rate": [3.5, 4.0]})
    >>> result = psyvox.follow(table, columns="rate")
    >>> result.visits["time"].tolist()
    [0.0, 14.0]
    """

    job = "follow"
    schema = FollowResults
    tables = ("visits", "changes", "measures", "pseudonyms", "details")

    visits: pd.DataFrame
    changes: pd.DataFrame
    measures: pd.DataFrame
    model: ModelCard | None

    @property
    def pseudonyms(self) -> pd.DataFrame:
        """The ``pseudonym`` that the report shows for each ``speaker``."""
        return assign_pseudonyms(self.visits)

    def _format_finding(self) -> str:
        return f"{self._format_change_clause()}{self._format_correlation_clause()}{self._format_device_clause()}."

    def _format_change_clause(self) -> str:
        is_reliable_change = self.changes["beyond_noise"].dropna()
        if is_reliable_change.empty:
            return "there are too few differences between visits to tell change from noise"
        return (
            f"{is_reliable_change.mean():.0%} of the changes from baseline are beyond noise, "
            "where chance gives about 5%"
        )

    def _format_correlation_clause(self) -> str:
        rating_column = self.settings["target"]
        tested_measures = self.measures.dropna(subset="p")
        if tested_measures.empty:
            if rating_column is None:
                return ""
            return f"; too few speakers have a changing \u201c{rating_column}\u201d to relate it to voice"
        significant_count = tested_measures.loc[tested_measures["follows"], "measure"].nunique()
        evidence_text = "evidence" if significant_count else "no evidence"
        verb = "moves" if significant_count == 1 else "move"
        return (
            f"; there is {evidence_text} that {significant_count or 'any'} of the "
            f"{tested_measures['measure'].nunique()} measures {verb} with \u201c{rating_column}\u201d within speakers"
        )

    def _format_device_clause(self) -> str:
        follow_up_visits = self.visits[self.visits["number"] > 1]
        speaker_count = follow_up_visits.loc[follow_up_visits["device_change"] != "", "speaker"].nunique()
        if not speaker_count:
            return ""
        return f"; but the way of recording changed for {speaker_count} of them"

    def _serialize(self) -> FollowResults:
        has_device_change = self.visits["device_change"] != ""
        device_changes = self.visits.loc[has_device_change, [*SERIES_COLUMNS, "visit", "device_change"]]
        return {
            **self._serialize_common_keys(),
            "model": self.model,
            "device_changes": serialize_table_rows(device_changes),
            "measures": serialize_table_rows(self.measures),
        }
