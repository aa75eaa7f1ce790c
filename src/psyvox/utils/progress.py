"""Report the progress of a job by stage and overall."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

type ProgressCallback = Callable[[str, int, int], None]
"""Called with a stage's name, its number of completed items, and its total number of items."""


@dataclass(frozen=True)
class ProgressEvent:
    """One step of a job.

    Attributes
    ----------
    stage : str
        What the job is doing, such as ``Measuring``.
    completed_count, total_count : int
        The items of that stage. Each stage starts with a ``completed_count`` of 0.
    fraction : float
        An estimate of how much of the whole job is complete. It never decreases, and is 1 in the last event.

    Examples
    --------
    >>> from psyvox import ProgressEvent
    >>> def print_progress(event):
    ...     print(f"{event.fraction:.0%} {event.stage}")
    >>> print_progress(ProgressEvent("Measuring", 30, 120, 0.1))
    10% Measuring
    """

    stage: str
    completed_count: int
    total_count: int
    fraction: float


type ProgressListener = Callable[[ProgressEvent], None]


@dataclass
class _JobState:
    max_fraction: float = 0.0


@dataclass(frozen=True)
class ProgressTracker:
    """A `ProgressCallback` that maps its stages onto the range ``start`` to ``end`` of a job's overall fraction."""

    listeners: Sequence[ProgressListener] = ()
    start: float = 0.0
    end: float = 1.0
    _state: _JobState = field(default_factory=_JobState)

    def __call__(self, stage: str, completed_count: int, total_count: int) -> None:
        """Send an event to the listeners."""
        fraction = self._interpolate(completed_count / total_count if total_count else 1.0)
        self._state.max_fraction = max(self._state.max_fraction, fraction)
        for listener in self.listeners:
            listener(ProgressEvent(stage, completed_count, total_count, self._state.max_fraction))

    def select_range(self, start: float, end: float) -> Self:
        """Return a tracker for a part of this one's work, which runs from ``start`` to ``end`` on a scale of 0 to 1."""
        return replace(self, start=self._interpolate(start), end=self._interpolate(end))

    def split_range(self, part_count: int) -> list[Self]:
        """Return trackers for ``part_count`` equal and consecutive parts of this one's work."""
        return [self.select_range(index / part_count, (index + 1) / part_count) for index in range(part_count)]

    def track_items[Item](self, stage: str, items: Sequence[Item]) -> Iterator[Item]:
        """Yield ``items`` as one stage. An item counts as complete when the next is requested."""
        for index, item in enumerate(items):
            self(stage, index, len(items))
            yield item
        self(stage, len(items), len(items))

    @contextmanager
    def track_step(self, stage: str) -> Iterator[None]:
        """Report the body of a ``with`` statement as a stage of one item."""
        self(stage, 0, 1)
        yield
        self(stage, 1, 1)

    def finish(self) -> None:
        """Report the end of this tracker's range, unless an earlier event reached it."""
        if self._state.max_fraction < self.end:
            self("Finishing", 0, 1)
            self("Finishing", 1, 1)

    def _interpolate(self, position: float) -> float:
        # This form returns exactly `end` at position 1.
        return (1 - position) * self.start + position * self.end
