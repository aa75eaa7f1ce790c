"""The base class of every job's result, and its serialization."""

import platform
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar, TypedDict

import pandas as pd

from psyvox.analysis.settings import AnalysisSettings
from psyvox.notices import Notice, NoticeCode
from psyvox.reasons import ReasonCode
from psyvox.schemas.results import ExclusionRecord, GroupRecord, JobResults, SettingsRecord
from psyvox.schemas.validation import validate_document
from psyvox.utils.log import log_notices, log_reasons

_REPORTED_PACKAGES = ("psyvox", "av", "numba", "numpy", "pandas", "scikit-learn", "scipy", "soxr")


def _get_package_versions() -> dict[str, str]:
    package_versions = {package: metadata.version(package) for package in _REPORTED_PACKAGES}
    return package_versions | {"python": platform.python_version()}


class ResultFields(TypedDict):
    """The arguments that every `Result` takes."""

    n_speakers: int
    n_recordings: int
    groups: list[GroupRecord]
    excluded: list[ExclusionRecord]
    notices: list[Notice]
    corpus_notices: list[Notice]
    settings: SettingsRecord
    analysis_settings: AnalysisSettings | None
    synthetic: bool
    inputs: list[Path]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """The base class of the results of all jobs. docs/outputs.md describes each attribute.

    Attributes
    ----------
    n_speakers, n_recordings : int
        The size of the analyzed sample.
    groups : list of dict
        Descriptive statistics of each class, controls first.
    excluded : list of dict
        ``row``, ``path``, ``speaker``, ``code`` and ``reason`` of each excluded recording.
    notices : list of Notice
        Other exclusions and changes that were applied to this corpus, and possible sources of bias.
    corpus_notices : list of Notice
        How a directory without a table was read, and how its known defects were handled.
    settings : dict
        Every option, as ``results.json`` stores it.
    analysis_settings : Settings or None
        The settings of the audio analysis; None if the job read no audio.
    synthetic : bool
        Whether the recordings came from the demo's synthesizer.
    inputs : list of Path
        The files that were read, which no output may overwrite.
    versions : dict of str to str
        The versions of Python, psyvox and its numerical dependencies.
    """

    job: ClassVar[str]
    """The command that produces this result."""
    schema: ClassVar[type[JobResults]]
    """The keys of its ``results.json``."""
    tables: ClassVar[tuple[str, ...]]
    """The attributes that are written as CSV files."""

    n_speakers: int
    n_recordings: int
    groups: list[GroupRecord]
    excluded: list[ExclusionRecord]
    notices: list[Notice]
    corpus_notices: list[Notice]
    settings: SettingsRecord
    analysis_settings: AnalysisSettings | None
    synthetic: bool
    inputs: list[Path]
    versions: dict[str, str] = field(default_factory=_get_package_versions)

    @property
    def summary(self) -> str:
        """The finding, in one sentence."""
        determiner = "this" if self.n_speakers == 1 else "these"
        return f"In {determiner} {self._describe_speakers()} {self._format_finding()}"

    @property
    def notes(self) -> list[str]:
        """The messages of ``notices``. They name no file or speaker."""
        return [notice.message for notice in self.notices]

    @property
    def corpus_notes(self) -> list[str]:
        """The messages of ``corpus_notices``."""
        return [notice.message for notice in self.corpus_notices]

    @property
    def details(self) -> pd.DataFrame:
        """The rows, files and speakers of each exclusion and notice. The report shows only their counts."""
        table = pd.DataFrame(
            self._list_details(), columns=["kind", "code", "row", "path", "speaker", "reason"], dtype=object
        )
        return table.astype({"row": "Int64"}).fillna({"path": "", "speaker": ""})

    def log_warnings(self) -> None:
        """Log the exclusions and the notices, with their file names and speaker ids."""
        labeled_reasons = [
            (exclusion["path"] or f"row {exclusion['row']}", exclusion["reason"]) for exclusion in self.excluded
        ]
        log_reasons(NoticeCode.ROWS_EXCLUDED, "Excluded recordings", labeled_reasons)
        log_notices([*self.corpus_notices, *self.notices])

    def to_dict(self) -> dict[str, Any]:
        """Return the content of ``results.json``.

        Returns
        -------
        dict
            JSON-compatible values, validated against ``schema``.
        """
        return dict(validate_document(self.schema, self._serialize(), extra="forbid"))

    def _serialize_common_keys(self) -> JobResults:
        notices = [*self.corpus_notices, *self.notices]
        return {
            "format_version": 1,
            "job": self.job,
            "summary": self.summary,
            "synthetic": self.synthetic,
            "n_speakers": self.n_speakers,
            "n_recordings": self.n_recordings,
            "groups": self.groups,
            "excluded": remove_unlisted_names(self.excluded),
            "notes": self.notes,
            "corpus_notes": self.corpus_notes,
            "notices": [{"code": notice.code, "message": notice.message} for notice in notices],
            "settings": self.settings,
            "versions": self.versions,
        }

    def _list_details(self) -> list[dict[str, Any]]:
        """Return the rows of `details`."""
        detail_rows = [{"kind": "excluded", **exclusion} for exclusion in self.excluded]
        for notice in [*self.corpus_notices, *self.notices]:
            detail_rows += [
                {"kind": "note", "code": notice.code.value, "reason": notice.message} | asdict(subject)
                for subject in notice.subjects
            ]
        return detail_rows

    def _describe_speakers(self) -> str:
        """Return the noun phrase of `summary`, such as ``18 synthetic speakers``."""
        noun = "speaker" if self.n_speakers == 1 else "speakers"
        if self.synthetic:
            return f"{self.n_speakers} synthetic {noun}"
        return f"{self.n_speakers} {noun}"

    @abstractmethod
    def _format_finding(self) -> str:
        """Return the main clause of `summary`."""

    @abstractmethod
    def _serialize(self) -> JobResults:
        """Return the content of ``results.json``, before validation."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary}>"


def remove_unlisted_names(exclusions: list[ExclusionRecord]) -> list[ExclusionRecord]:
    """Remove the details that name directories or speakers which the table does not.

    Parameters
    ----------
    exclusions : list of ExclusionRecord

    Returns
    -------
    list of ExclusionRecord
        The records, with a fixed label as the ``reason`` of ``file_not_found`` and ``speaker_not_in_segments``.
    """
    labels = {code.value: code.label for code in (ReasonCode.FILE_NOT_FOUND, ReasonCode.SPEAKER_NOT_IN_SEGMENTS)}
    return [{**exclusion, "reason": labels.get(exclusion["code"], exclusion["reason"])} for exclusion in exclusions]


def serialize_table_rows(table: pd.DataFrame) -> list[Any]:
    """Convert a table to JSON-compatible rows.

    Parameters
    ----------
    table : DataFrame

    Returns
    -------
    list of dict
        One dict per row, with None for each missing value.
    """
    return table.astype(object).where(table.notna(), None).to_dict("records")
