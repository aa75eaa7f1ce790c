"""The ``results.json`` of the two replications. A cell that could not be run has null values and a ``note``."""

from typing import NotRequired, TypedDict

from psyvox.schemas.results import JobResults

type PublishedRecord = dict[str, str | list[dict[str, str | int | float]]]


class AucRecord(TypedDict):
    """A row of the PDD replication's ``table1.csv``."""

    features: str
    task: str
    speakers: str
    auc: float | None
    low: float | None
    high: float | None
    classifier: str | None
    n_speakers: int
    n_recordings: int
    note: str


class AnovaRecord(TypedDict):
    """A row of ``anova.csv``."""

    speakers: str
    measure: str
    n_speakers: int
    effect: str
    ss: float | None
    df1: int | float | None
    ss_error: float | None
    df2: int | float | None
    F: float | None
    p: float | None
    pes: float | None
    ges: float | None
    gg_eps: float | None
    p_gg: float | None
    hf_eps: float | None
    p_hf: float | None
    mauchly_w: float | None
    mauchly_p: float | None
    p_fdr: float | None
    note: str


class AnovaExclusionRecord(TypedDict):
    """A speaker who was excluded from the ANOVA only."""

    speaker: str
    reason: str
    code: NotRequired[str]


class PddResults(JobResults):
    """The whole file of ``replicate pdd``."""

    table1: list[AucRecord]
    anova: list[AnovaRecord]
    anova_excluded: list[AnovaExclusionRecord]
    published: PublishedRecord


class WarpFactorRecord(TypedDict):
    """A row of the VTLN replication's ``table1.csv``."""

    method: str
    dependence: str
    sex: str
    mean: float | None
    sd: float | None
    n_speakers: int | None
    n_without_factor: int | None
    n_at_grid_end: int | None
    note: str


class AccuracyRecord(TypedDict):
    """A row of ``table2.csv``."""

    method: str
    pair: str
    accuracy: float | None
    low: float | None
    high: float | None
    n_speakers: int | None
    note: str


class BestMethodRecord(TypedDict):
    """The best method for one pair of classes, with its bias-corrected accuracy."""

    pair: str
    method: str | None
    uncorrected: float | None
    accuracy: float | None
    low: float | None
    high: float | None
    evidence: bool | None
    note: str


class VtlnResults(JobResults):
    """The whole file of ``replicate vtln``."""

    best: list[BestMethodRecord]
    table1: list[WarpFactorRecord]
    table2: list[AccuracyRecord]
    published: PublishedRecord
