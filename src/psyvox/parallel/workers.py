"""Definitions that the process pool and the cluster backend share."""

import gc
from dataclasses import dataclass

lazy import joblib  # A fully cached run starts no worker, and does not need it.

from psyvox.errors import ErrorCode, InputError

_GC_ALLOCATION_THRESHOLD = 200_000


@dataclass(frozen=True)
class WorkerFailure:
    """Replaces the result of an item whose worker timed out or exited in every attempt.

    Attributes
    ----------
    is_timeout : bool
        True if the worker timed out, and False if it exited.
    """

    is_timeout: bool


def count_workers(jobs: int | None, item_count: int) -> int:
    """Return the number of worker processes to use.

    Parameters
    ----------
    jobs : int or None
        The requested number. None and -1 mean one per core.
    item_count : int
        The number of work items.

    Returns
    -------
    int
        The smaller of ``jobs`` and ``item_count``, and at least 1.
    """
    if jobs is None or jobs == -1:
        jobs = joblib.cpu_count()
    if jobs < 1:
        raise InputError(
            f"`jobs` must be 1 or more; got {jobs}. Omit it to use every core.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="jobs",
        )
    return max(min(jobs, item_count), 1)


def raise_gc_threshold() -> None:
    """Raise the garbage collection threshold. Call this only in a process that runs nothing but psyvox.

    Most objects are long-lived ones of the libraries, and scanning them is slow.
    """
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
