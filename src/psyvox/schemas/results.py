"""The keys that the ``results.json`` of every job has."""

from typing import Literal, NotRequired, TypedDict

from psyvox.schemas.records import SampleSizeRecord


class ExclusionRecord(TypedDict):
    """A row that was excluded. Releases before reason codes wrote no ``code``."""

    row: int
    path: str
    speaker: str
    reason: str
    code: NotRequired[str]


class NoticeRecord(TypedDict):
    """A note with its code."""

    code: str
    message: str


class GroupRecord(SampleSizeRecord):
    """Descriptive statistics of one class. ``counts`` and ``quartiles`` are over speakers, by column."""

    name: str
    n_imputed: int
    counts: dict[str, dict[str, int]]
    quartiles: dict[str, list[float]]


class SettingsRecord(TypedDict, total=False):
    """What is needed to repeat a job. Each job has a subset of these keys."""

    table: str | None
    layout: str | None
    missing_values: list[str]
    speaker: str
    target: str | None
    positive: str | None
    scale: str | None
    cutoff: float | None
    time: str
    pitch: str
    air: bool
    bandwidth_hz: float
    telephone: bool
    encoder: str | None
    folds: int
    bootstraps: int
    repeats: int
    shuffles: int
    regress: bool
    features: list[str]
    columns: list[str] | None
    voices: str
    sex_as_feature: bool
    encoding: str | None
    confounds: list[str]
    portable: bool
    seed: int
    test: str


class JobResults(TypedDict):
    """The common keys. ``figures`` is added when the files are written."""

    format_version: Literal[1]
    job: str
    summary: str
    synthetic: bool
    n_speakers: int
    n_recordings: int
    groups: list[GroupRecord]
    excluded: list[ExclusionRecord]
    notes: list[str]
    corpus_notes: list[str]
    notices: NotRequired[list[NoticeRecord]]
    settings: SettingsRecord
    versions: dict[str, str]
    figures: NotRequired[list[str]]
