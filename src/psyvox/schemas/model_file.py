"""A model file. See docs/models.md."""

from typing import Literal, NotRequired, TypedDict

from psyvox.schemas.records import EstimateRecord, MetricRecords, ModelRecord, PairConfoundRecord, SampleSizeRecord
from psyvox.schemas.results import SettingsRecord


class CardTestRecord(SampleSizeRecord):
    """The result on the test set."""

    estimate: EstimateRecord | None
    evidence: bool


class CardGroupRecord(SampleSizeRecord):
    """One class of the training set. ``age`` holds quartiles."""

    name: str
    counts: dict[str, dict[str, int]]
    age: list[float] | None


class ModelCard(TypedDict):
    """The performance of a model, and aggregate statistics of its training set."""

    summary: str
    purpose: str
    score: str
    estimate: EstimateRecord
    evidence: bool
    p_value: float
    figures: MetricRecords
    threshold: float | None
    confounds: list[PairConfoundRecord]
    test: CardTestRecord | None
    n_speakers: int
    n_recordings: int
    synthetic: bool
    groups: list[CardGroupRecord]
    recordings: dict[str, list[float]]
    model: ModelRecord
    settings: SettingsRecord
    versions: dict[str, str]


class AnalysisSettingsRecord(TypedDict):
    """How recordings are analysed."""

    pitch: str
    air: bool
    bandwidth_hz: float
    telephone: bool
    encoder: str | None


class ProvenanceRecord(TypedDict):
    """How features were computed; also a feature table's ``psyvox_analysis``. Null means unknown or irrelevant."""

    pitch: str | None
    air: bool | None
    bandwidth_hz: float | None
    telephone: bool | None
    encoder_fingerprint: str | None
    set_versions: dict[str, int]


class StandardizerRecord(TypedDict):
    """The median, mean and standard deviation of each column."""

    medians: list[float]
    means: list[float]
    scales: list[float]


class FeatureRangeRecord(TypedDict):
    """Columns, and the maximum distance and missing fraction at which a row is scored."""

    columns: list[str]
    standardiser: StandardizerRecord
    most_distance: float
    most_missing: float


class ApplicabilityRecord(TypedDict):
    """The minimum quality at which a recording is scored, and the range of its acoustic features."""

    least_speech_s: float
    least_snr_db: int | float
    least_crest_db: float
    running_speech: bool | None
    sound: FeatureRangeRecord


class TreesRecord(TypedDict):
    """The nodes of all trees. ``numbers`` holds a leaf's value or a split's threshold."""

    roots: list[int]
    features: list[int]
    left: list[int]
    numbers: list[float]


class ScorerRecord(TypedDict):
    """A linear model plus trees, on standardised features."""

    weights: list[float]
    intercept: float
    trees: TreesRecord


class ModelFile(TypedDict):
    """The whole file. ``line`` is the calibration's slope and intercept, and ``limits`` the range of a rating."""

    format: Literal["psyvox model"]
    format_version: Literal[1]
    card: ModelCard
    sets: list[str]
    settings: AnalysisSettingsRecord
    fingerprint: str
    provenance: NotRequired[ProvenanceRecord]
    own_columns: list[str]
    features: FeatureRangeRecord
    conditions: ApplicabilityRecord | None
    scorer: ScorerRecord
    line: list[float]
    limits: list[float] | None
