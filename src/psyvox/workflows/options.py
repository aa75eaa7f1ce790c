"""The options that several jobs share. `psyvox.study` documents each."""

from dataclasses import dataclass
from numbers import Integral

from psyvox.corpus.missing_data.rules import MissingValues
from psyvox.errors import ErrorCode, InputError
from psyvox.extraction.options import ExecutionOptions


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How the cells of a table are read."""

    encoding: str | None = None
    missing_values: MissingValues = None


@dataclass(frozen=True, kw_only=True)
class TargetOptions(TableOptions):
    """Which columns hold the speaker and the target, and who is a case."""

    target: str = "label"
    positive: object = None
    scale: str | None = None
    cutoff: float | None = None
    speaker: str | None = None


@dataclass(frozen=True, kw_only=True)
class SeededOptions(ExecutionOptions):
    """The execution options of a job that draws random numbers."""

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        seed: object = self.seed
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(
                f"`seed` is {seed!r}. Give an integer of 0 or more.", code=ErrorCode.INVALID_PARAMETER, parameter="seed"
            )
        object.__setattr__(self, "seed", int(seed))  # A NumPy integer cannot be written to JSON.
