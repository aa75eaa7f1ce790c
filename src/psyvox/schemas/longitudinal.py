"""The ``results.json`` of ``follow``."""

from typing import TypedDict

from psyvox.schemas.model_file import ModelCard
from psyvox.schemas.results import JobResults


class DeviceChangeRecord(TypedDict):
    """A visit that was recorded differently from the baseline."""

    speaker: str
    task: str
    visit: str
    device_change: str


class MeasureRecord(TypedDict):
    """A row of ``measures.csv``."""

    task: str
    measure: str
    n_pairs: int
    noise_limit: float | None
    noise_from: str
    icc: float | None
    correlation: float | None
    low: float | None
    high: float | None
    p: float | None
    n_speakers: int
    q: float | None
    follows: bool
    note: str


class FollowResults(JobResults):
    """The whole file."""

    model: ModelCard | None
    device_changes: list[DeviceChangeRecord]
    measures: list[MeasureRecord]
