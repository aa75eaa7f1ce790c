"""The records that ``results.json`` and a model's card share."""

from typing import NotRequired, TypedDict

type Hyperparameters = dict[str, str | bool | int | float]


class EstimateRecord(TypedDict):
    """A metric with its 95% confidence interval."""

    metric: str
    value: float
    low: float
    high: float


type MetricRecords = dict[str, EstimateRecord | None]


class ConfoundRecord(TypedDict):
    """The audit of one covariate.

    ``alone`` is the covariate-only estimate, ``heard`` its predictability from the features, and ``held_equal`` the
    adjusted estimate.
    """

    column: str
    name: str
    flagged: bool
    p: float | None
    alone: EstimateRecord | None
    heard: float | None
    held_equal: EstimateRecord | None
    n_missing: int
    note: str
    note_code: NotRequired[str | None]


class PairConfoundRecord(ConfoundRecord):
    """The audit of one covariate for one pair of classes."""

    pair: str


class SampleSizeRecord(TypedDict):
    """The number of speakers and of recordings."""

    n_speakers: int
    n_recordings: int


class ModelRecord(TypedDict):
    """A feature group, a classifier and its hyperparameters."""

    features: str
    classifier: str
    parameters: Hyperparameters
