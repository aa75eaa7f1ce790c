"""The result of a study."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from psyvox.cohort.dataset import Dataset
from psyvox.cohort.model_inputs import prepare_model_inputs
from psyvox.corpus.missing_data.notices import make_missing_code_notices
from psyvox.corpus.missing_data.rules import MissingValues, normalize_missing_values
from psyvox.corpus.reader import read_corpus
from psyvox.corpus.row_selections import SELECTION_COLUMNS
from psyvox.errors import ErrorCode, InputError
from psyvox.evaluation.comparison import Comparison
from psyvox.evaluation.serialization import serialize_confound, serialize_estimate, serialize_evaluation
from psyvox.extraction.voiced_frames import extract_frames
from psyvox.model_selection.feature_groups import FRAME_GROUP
from psyvox.models.preprocessing import Standardizer
from psyvox.reasons import ReasonCode
from psyvox.schemas.records import PairConfoundRecord
from psyvox.schemas.study import FlowRecord, PairRecord, StudyResults, TestCohortRecord, TestResultRecord
from psyvox.stats.estimate import Estimate
from psyvox.stats.outcome import compute_speaker_weights
from psyvox.utils.log import log_notices
from psyvox.utils.typing import StrPath
from psyvox.workflows.base_result import Result, remove_unlisted_names
from psyvox.workflows.feature_codes import convert_to_text_table, find_feature_codes, parse_feature_columns
from psyvox.workflows.study.methods_text import format_methods
from psyvox.workflows.study.summary_text import format_multiclass_finding, format_pair_finding


@dataclass(frozen=True, kw_only=True, repr=False)
class StudyResult(Result):
    """The result of `psyvox.study`. The attributes that it inherits from `Result` describe the training set.

    Attributes
    ----------
    pairs : list of Pair
        Each pair of classes, with its model search. A study of two classes or of a rating has one.
    dataset : Material
        The rows and features of the training set.
    features : DataFrame
        One row per recording of the corpus.
    feature_groups : dict of str to list of str
        The columns of each candidate feature group.
    unused_features : list of str
        Columns that were dropped because they were constant, or missing in over 5% of the recordings.
    unaudited : list of str
        The table's other non-constant columns, which ``confounds`` can add to the audit.
    flow : list of dict
        The counts of listed, excluded and analyzed rows, in the training set and in any test set.
    test_set : dict or None
        The test set's counts, groups and exclusions, and the ``dropped_speakers`` that were in both sets.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(20), "label": [0, 1] * 10})
    >>> table["x"] = np.random.default_rng(0).normal(6 * table["label"])
    >>> result = psyvox.study(table, columns="x", jobs=1)
    >>> result.score(pd.DataFrame({"x": [0.5, 6.5]})).is_monotonic_increasing
    True
    """

    job = "study"
    schema = StudyResults
    tables = ("predictions", "features", "effects", "details")

    pairs: list[Comparison]
    dataset: Dataset
    features: pd.DataFrame
    feature_groups: dict[str, list[str]]
    unused_features: list[str]
    unaudited: list[str]
    flow: list[FlowRecord]
    test_set: TestCohortRecord | None

    @property
    def estimate(self) -> Estimate:
        """The bias-corrected cross-validated AUC or MAE; with more than two classes, the mean over the pairs."""
        return _average_estimates([pair.evaluation.estimate for pair in self.pairs])

    @property
    def evidence(self) -> bool:
        """Whether any pair's confidence interval, adjusted for the number of pairs, lies entirely above chance."""
        return any(pair.evaluation.is_significant for pair in self.pairs)

    @property
    def p_value(self) -> float:
        """The minimum permutation p-value of the pairs, with Bonferroni correction."""
        min_p_value = min(pair.permutation_p_value.value for pair in self.pairs)
        return min(len(self.pairs) * min_p_value, 1)

    @property
    def confounds(self) -> list[PairConfoundRecord]:
        """One record per audited covariate and pair."""
        return [
            {**serialize_confound(confound), "pair": pair.name}
            for pair in self.pairs
            for confound in pair.evaluation.audit.confounds
        ]

    @property
    def test(self) -> TestResultRecord | None:
        """The test set's ``estimate`` and ``evidence``, with the keys of ``test_set``; None without a test set."""
        if self.test_set is None:
            return None
        evaluations = [pair.test_evaluation for pair in self.pairs if pair.test_evaluation]
        estimates = [evaluation.estimate for evaluation in evaluations]
        return {
            "estimate": serialize_estimate(_average_estimates(estimates)) if estimates else None,
            "evidence": any(evaluation.is_significant for evaluation in evaluations),
            **self.test_set,
        }

    @property
    def methods(self) -> str:
        """The methods paragraph for a paper."""
        return format_methods(self)

    @property
    def effects(self) -> pd.DataFrame:
        """Each feature's effect size for each pair of classes, or for the rating, in order of increasing p-value."""
        effects = pd.concat([pair.feature_effects.assign(pair=pair.name) for pair in self.pairs])
        return effects.sort_values("p", kind="stable", ignore_index=True)

    @property
    def predictions(self) -> pd.DataFrame:
        """One row per recording and pair that includes it."""
        return pd.concat([pair.predictions.assign(pair=pair.name) for pair in self.pairs], ignore_index=True)

    @property
    def candidates(self) -> pd.DataFrame:
        """``features``, ``classifier``, ``parameters``, uncorrected ``auc`` and ``pair``; selected model first."""
        return pd.concat(
            [pair.search_result.candidates.assign(pair=pair.name) for pair in self.pairs], ignore_index=True
        )

    @property
    def _is_voice_only(self) -> bool:
        return self.settings["columns"] is None

    def score(
        self,
        table: pd.DataFrame,
        *,
        pair: str | None = None,
        audio_directory: StrPath = ".",
        missing_values: MissingValues = None,
    ) -> pd.Series:
        """Score the rows of new speakers with the selected model, refitted on the whole training set.

        Parameters
        ----------
        table : DataFrame
            Features from `psyvox.extract` with this study's settings. Missing-value codes in the study's ``columns``
            are treated as in `psyvox.predict`.
        pair : str, optional
            The name of the pair whose model to use. Required with more than two classes.
        audio_directory : path, default "."
            The base of relative paths. A Gaussian mixture takes frames as input, so it reads the recordings again.
        missing_values : number, str or iterable, optional
            Missing-value codes, in addition to those declared for the study; see `psyvox.read_corpus`.

        Returns
        -------
        Series
            The research score of each row, which is higher for cases and is neither a probability nor a diagnosis.
            NaN for a row without features, or whose band is narrower than the study's.

        Raises
        ------
        InputError
            If ``table`` lacks a column, has an ambiguous missing-value code, or was extracted with other settings.
        """
        search = self._select_pair(pair).search_result
        if search.group_name == FRAME_GROUP:
            x = self._extract_frames(table, Path(audio_directory))
        else:
            feature_columns = self.feature_groups[search.group_name]
            table = self._parse_user_columns(table, feature_columns, missing_values)
            x = prepare_model_inputs(table, feature_columns, self.dataset.provenance)
        scores = pd.Series(search.model.decision_function(x.to_numpy())[:, 0], table.index, name="score")
        has_features = pd.DataFrame(x).notna().any(axis=1).to_numpy()
        return scores.where(has_features)

    def _select_pair(self, name: str | None) -> Comparison:
        if name is None and len(self.pairs) == 1:
            return self.pairs[0]
        pairs_by_name = {pair.name: pair for pair in self.pairs}
        if name is None or name not in pairs_by_name:
            raise InputError(
                f"`pair` is {name!r}. Set it to one of {list(pairs_by_name)}.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="pair",
            )
        return pairs_by_name[name]

    def _parse_user_columns(
        self, table: pd.DataFrame, feature_columns: list[str], missing_values: MissingValues
    ) -> pd.DataFrame:
        """Return ``table`` with the user's ``feature_columns`` as floats, and NaN for their missing-value codes."""
        study_user_columns = set(self.feature_groups.get("columns", []))
        user_columns = [column for column in feature_columns if column in study_user_columns and column in table]
        if not user_columns:
            return table
        training_x = self.dataset.model_inputs[user_columns]
        speaker_indices = self.dataset.cohort.speakers[training_x.index].factorize()[0]
        standardizer = Standardizer.fit(training_x.to_numpy(float), compute_speaker_weights(speaker_indices))
        rules = [*self.settings["missing_values"], *normalize_missing_values(missing_values)]
        text_table = convert_to_text_table(table[user_columns])
        codes_by_column = find_feature_codes(text_table, rules, user_columns, standardizer)
        user_features = parse_feature_columns(text_table, user_columns, codes_by_column)
        log_notices(make_missing_code_notices([code for codes in codes_by_column.values() for code in codes]))
        return pd.concat([table.drop(columns=user_columns), user_features.set_axis(table.index)], axis=1)

    def _extract_frames(self, table: pd.DataFrame, audio_directory: Path) -> pd.Series:
        """Return the voiced frames of each row's recording, or None for a row that cannot be measured."""
        if "path" not in table:
            raise InputError(
                "The selected model reads the recordings, so the table needs the column 'path'.",
                code=ErrorCode.MISSING_COLUMN,
                column="path",
            )
        settings = self.analysis_settings
        assert settings  # Only a study of audio has frames.
        # The extra column prevents `read_corpus` from dropping empty rows.
        corpus = read_corpus(table.assign(psyvox_position=range(len(table))))
        corpus = replace(corpus, table=corpus.table.filter(SELECTION_COLUMNS), root=audio_directory)
        frame_table = extract_frames(
            corpus, pitch=settings.pitch, bandwidth_hz=settings.bandwidth_hz, telephone=settings.telephone
        )
        if (frame_table["status_code"] == ReasonCode.FILE_NOT_FOUND).all():
            raise InputError(
                f"The selected model reads the recordings, and none was found under {audio_directory.absolute()}. "
                "Set `audio_directory`.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="audio_directory",
            )
        # Without a speaker id, each recording gets a separate warp factor.
        return frame_table["frames"].map(lambda frames: frames and replace(frames, speaker=None))

    def _describe_speakers(self) -> str:
        if self.test_set and any(pair.test_evaluation for pair in self.pairs):
            noun_phrase = "synthetic test speakers" if self.synthetic else "test speakers"
            return f"{self.test_set['n_speakers']} {noun_phrase}, scored once,"
        return super()._describe_speakers()

    def _format_finding(self) -> str:
        if len(self.pairs) == 1:
            return format_pair_finding(self.pairs[0], is_voice_only=self._is_voice_only)
        return format_multiclass_finding(self.pairs, is_voice_only=self._is_voice_only)

    def _list_details(self) -> list[dict[str, Any]]:
        test_exclusions = self.test_set["excluded"] if self.test_set else []
        test_details = [{"kind": "excluded_from_test", **exclusion} for exclusion in test_exclusions]
        return [*super()._list_details(), *test_details]

    def _serialize(self) -> StudyResults:
        test_record = self.test
        if test_record is not None:
            test_record["excluded"] = remove_unlisted_names(test_record["excluded"])
        return {
            **self._serialize_common_keys(),
            "estimate": serialize_estimate(self.estimate),
            "evidence": self.evidence,
            "p_value": self.p_value,
            "confounds": self.confounds,
            "test": test_record,
            "flow": self.flow,
            "methods": self.methods,
            "feature_groups": self.feature_groups,
            "unused_features": self.unused_features,
            "unaudited": self.unaudited,
            "pairs": [self._serialize_pair(pair) for pair in self.pairs],
        }

    def _serialize_pair(self, pair: Comparison) -> PairRecord:
        finding = format_pair_finding(pair, is_voice_only=self._is_voice_only)
        return {
            "pair": pair.name,
            "control": None if pair.rating_column else pair.control,
            "case": None if pair.rating_column else pair.case,
            "summary": finding[0].upper() + finding[1:],
            **serialize_evaluation(pair.evaluation),
            "permutation": serialize_estimate(pair.permutation_p_value),
            "n_features_differing": int(pair.feature_effects["differs"].sum()),
            "adjusted_for": pair.adjustment_names,
            "test": None if pair.test_evaluation is None else serialize_evaluation(pair.test_evaluation),
            "candidates": pair.search_result.candidates.to_dict("records"),
        }


def _average_estimates(estimates: list[Estimate]) -> Estimate:
    """Return a single estimate unchanged, and otherwise the mean of the AUCs and of their interval bounds."""
    if len(estimates) == 1:
        return estimates[0]
    means = np.mean([(estimate.value, estimate.low, estimate.high) for estimate in estimates], axis=0)
    return Estimate("mean_auc", *means.tolist())
