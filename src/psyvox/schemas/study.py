"""The ``results.json`` of a study."""

from typing import NotRequired, TypedDict

from psyvox.schemas.records import (
    ConfoundRecord,
    EstimateRecord,
    MetricRecords,
    ModelRecord,
    PairConfoundRecord,
    SampleSizeRecord,
)
from psyvox.schemas.results import ExclusionRecord, GroupRecord, JobResults


class CalibrationPointRecord(TypedDict):
    """One bin of the calibration curve."""

    predicted: float
    observed: float
    low: float
    high: float


class SubgroupRecord(TypedDict):
    """The metrics of one level of a covariate. ``left_out`` is the estimate of a model trained on the other levels."""

    column: str
    value: str
    n_speakers: int
    figures: MetricRecords
    left_out: EstimateRecord | None


class EvaluationRecord(TypedDict):
    """The evaluation of one set of held-out scores. ``figures`` holds the metrics."""

    estimate: EstimateRecord
    evidence: bool
    figures: MetricRecords
    calibration: list[CalibrationPointRecord]
    subgroups: list[SubgroupRecord]
    detectable: float
    confounds: list[ConfoundRecord]
    all_held_equal: EstimateRecord | None
    holds: bool


class CandidateRecord(ModelRecord):
    """A candidate model with its uncorrected ``auc`` or ``correlation``."""

    auc: NotRequired[float]
    correlation: NotRequired[float]


class PairRecord(EvaluationRecord):
    """One comparison: two classes, or a rating."""

    pair: str
    control: str | None
    case: str | None
    summary: str
    permutation: EstimateRecord
    n_features_differing: int
    adjusted_for: list[str]
    test: EvaluationRecord | None
    candidates: list[CandidateRecord]


class ExclusionCountRecord(TypedDict):
    """How many recordings and speakers one reason excluded."""

    reason: str
    code: NotRequired[str]
    n_recordings: int
    n_speakers_lost: int


class FlowRecord(TypedDict):
    """The participant flow of the training set or the test set."""

    side: str
    listed: SampleSizeRecord
    left_out: list[ExclusionCountRecord]
    studied: SampleSizeRecord


class TestCohortRecord(SampleSizeRecord):
    """Who was in the test set. ``dropped_speakers`` were in the training set too, and were removed from it."""

    groups: list[GroupRecord]
    excluded: list[ExclusionRecord]
    dropped_speakers: list[str]


class TestResultRecord(TestCohortRecord):
    """The test set with the final model's result."""

    estimate: EstimateRecord | None
    evidence: bool


class StudyResults(JobResults):
    """The whole file."""

    estimate: EstimateRecord
    evidence: bool
    p_value: float
    confounds: list[PairConfoundRecord]
    test: TestResultRecord | None
    flow: list[FlowRecord]
    methods: str
    feature_groups: dict[str, list[str]]
    unused_features: list[str]
    unaudited: list[str]
    pairs: list[PairRecord]
