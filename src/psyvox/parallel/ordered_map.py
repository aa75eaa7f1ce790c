"""An ordered parallel map for work in which every item must succeed, such as the fits of a model search."""

import multiprocessing
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

from threadpoolctl import threadpool_limits

from psyvox.errors import ErrorCode, PsyvoxError
from psyvox.parallel.workers import WorkerFailure, count_workers
from psyvox.utils.progress import ProgressCallback
lazy from psyvox.parallel.supervised_pool import run_in_pool

_STALL_MESSAGE = (
    "A worker process and its replacement both stopped responding. Set `jobs` to 1, which starts no workers."
)
_CRASH_MESSAGE = "The worker process exited in every attempt. Memory may be exhausted; reduce `jobs`."


def map_in_order[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int | None,
    stage: str,
    progress: ProgressCallback | None,
) -> Iterator[Result]:
    """Yield ``function(item)`` for each of ``items``, in order, replacing workers that exit or stall.

    Parameters
    ----------
    function : callable
    items : sequence
        ``function`` and ``items`` must be picklable with cloudpickle.
    jobs : int or None
        The number of worker processes, as in `count_workers`.
    stage : str
        The stage name that is passed to ``progress``.
    progress : callable or None
        Called at the start and after each result.

    Yields
    ------
    object
        The result for each item.

    Raises
    ------
    PsyvoxError
        If every attempt at an item fails.
    """
    worker_count = count_workers(jobs, len(items))
    report_progress = progress or (lambda *_: None)
    report_progress(stage, 0, len(items))
    if worker_count == 1 or multiprocessing.current_process().daemon:  # A daemon process cannot have children.
        results = (function(item) for item in items)
    else:
        results = _map_in_pool(function, items, worker_count)
    # One BLAS thread everywhere: the order of a sum, and so its last bit, depends on the number of threads.
    with threadpool_limits(1), closing(results):
        for completed_count, result in enumerate(results, 1):
            report_progress(stage, completed_count, len(items))
            yield result


def _map_in_pool[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int
) -> Generator[Result]:
    buffered_results: dict[int, Result] = {}
    next_index = 0
    with closing(run_in_pool(function, items, worker_count=worker_count, reuse_workers=True)) as results:
        for index, result in results:
            if isinstance(result, WorkerFailure):
                message = _STALL_MESSAGE if result.is_timeout else _CRASH_MESSAGE
                raise PsyvoxError(message, code=ErrorCode.WORKERS_FAILED, parameter="jobs")
            buffered_results[index] = result
            while next_index in buffered_results:
                yield buffered_results.pop(next_index)
                next_index += 1
