"""The counterpart of `psyvox.parallel.supervised_pool` on a dask.distributed cluster."""

import asyncio
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any

from threadpoolctl import threadpool_limits
lazy import distributed

from psyvox.errors import ErrorCode, InputError, PsyvoxError
from psyvox.parallel.dask_watchdog import ClusterWatchdog
from psyvox.parallel.watchdog import POLL_INTERVAL_S
from psyvox.parallel.workers import WorkerFailure
from psyvox.utils.progress import ProgressCallback
from psyvox.utils.source_digests import get_code_version

_CONNECT_TIMEOUT_S = 10
_ENVIRONMENT_HINT = "Run the scheduler and its workers from the same environment as this command."


@contextmanager
def connect_to_scheduler(scheduler: Any) -> Iterator[Any]:
    """Yield a client for ``scheduler``, which is an address or a `distributed.Client`. The latter is left open.

    Parameters
    ----------
    scheduler : str or distributed.Client
        The scheduler's address, or an open client.

    Yields
    ------
    distributed.Client
        A connected client.
    """
    try:
        client_type = distributed.Client
    except ImportError as error:
        raise InputError(
            "`scheduler` needs the extra [cluster]: pip install distributed",
            code=ErrorCode.MISSING_DEPENDENCY,
            parameter="scheduler",
        ) from error
    is_external_client = isinstance(scheduler, client_type)
    try:
        client = (
            scheduler
            if is_external_client
            else client_type(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        )
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No dask scheduler answers at {scheduler}. Set `scheduler` to an address such as tcp://host:8786.",
            code=ErrorCode.CLUSTER_UNAVAILABLE,
            parameter="scheduler",
        ) from error
    try:
        yield client
    except (OSError, CancelledError) as error:
        raise PsyvoxError(
            "The connection to the scheduler was lost. Run again to resume from the cache.",
            code=ErrorCode.CLUSTER_UNAVAILABLE,
        ) from error
    finally:
        if not is_external_client:
            with suppress(TimeoutError):
                client.close()


def run_on_cluster[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    timeouts_s: Sequence[float],
    *,
    client: Any,
    progress: ProgressCallback,
) -> Generator[tuple[int, Result | WorkerFailure]]:
    """Apply ``function`` to ``items`` on a cluster.

    dask reschedules the tasks of a dead worker, and fails a task after several deaths. That task may only have been
    queued behind the one that crashed, so each failed item gets a final attempt on its own.

    Parameters
    ----------
    function : Callable[[Item], Result]
        Picklable with cloudpickle. An exception that it raises is raised here.
    items : Sequence[Item]
        The arguments of ``function``, picklable with cloudpickle.
    timeouts_s : Sequence[float]
        The timeout of each item.
    client : distributed.Client
        A connected client.
    progress : ProgressCallback
        Called when the cluster has no worker, and when it has one again.

    Yields
    ------
    index : int
        The index in ``items``, in order of completion.
    result : Result or WorkerFailure
        A `WorkerFailure` if every attempt failed.

    Raises
    ------
    PsyvoxError
        If the cluster has no responding worker for longer than `ClusterWatchdog` allows.
    """
    task = partial(_run_on_worker, function, get_code_version())
    watchdog = ClusterWatchdog(client, progress)
    watchdog.check_cluster()  # Records the initial workers, which the first task may kill.
    run_tasks = partial(_run_tasks, client, watchdog, task)
    failed_indices = []
    with closing(run_tasks(dict(enumerate(zip(items, timeouts_s, strict=True))))) as results:
        for index, result in results:
            if isinstance(result, WorkerFailure):
                failed_indices.append(index)
            else:
                yield index, result
    for index in failed_indices:
        yield from run_tasks({index: (items[index], timeouts_s[index])})


def _run_tasks(
    client: Any, watchdog: ClusterWatchdog, task: Callable[..., Any], arguments: dict[int, tuple[Any, float]]
) -> Generator[tuple[int, Any]]:
    items, timeouts_s = zip(*arguments.values(), strict=True)
    remote_futures = client.map(task, items, timeouts_s, key="psyvox", pure=False)
    completed_downloads: SimpleQueue[Future[Any]] = SimpleQueue()
    pending_downloads = {}
    try:
        # Results are downloaded in the client's event loop, because an unresponsive worker blocks the download.
        for index, remote_future in zip(arguments, remote_futures, strict=True):
            download = asyncio.run_coroutine_threadsafe(_download_result(remote_future), client.loop.asyncio_loop)
            pending_downloads[download] = index, remote_future
            download.add_done_callback(completed_downloads.put)
        while pending_downloads:
            try:
                download = completed_downloads.get(timeout=POLL_INTERVAL_S)
            except Empty:
                watchdog.check_cluster()
                continue
            watchdog.record_result()
            index, remote_future = pending_downloads.pop(download)
            remote_future.release()  # Otherwise the cluster would hold every result to the end.
            yield index, download.result()
    finally:
        for download, (_, remote_future) in pending_downloads.items():
            download.cancel()
            remote_future.release()


async def _download_result(remote_future: Any) -> Any:
    try:
        return await remote_future
    except distributed.KilledWorker:
        return WorkerFailure(is_timeout=False)
    except (RuntimeError, ImportError, AttributeError) as error:
        raise InputError(
            f"The cluster cannot run psyvox ({type(error).__name__}). {_ENVIRONMENT_HINT}",
            code=ErrorCode.CLUSTER_MISMATCH,
        ) from error


def _run_on_worker[Item, Result](
    function: Callable[[Item], Result], expected_version: str, item: Item, timeout_s: float
) -> Result | WorkerFailure:
    if expected_version != get_code_version():
        raise InputError(
            f"A worker has another version of psyvox or of a library that it measures with. {_ENVIRONMENT_HINT}",
            code=ErrorCode.CLUSTER_MISMATCH,
        )
    _limit_thread_pools()
    result_future: Future[Result] = Future()

    def run_function() -> None:
        try:
            result_future.set_result(function(item))
        except BaseException as error:
            result_future.set_exception(error)

    # The worker is the user's and may have other tasks, so a thread that hangs is abandoned, and nothing is killed.
    threading.Thread(target=run_function, daemon=True).start()
    return result_future.result() if wait([result_future], timeout_s).done else WorkerFailure(is_timeout=True)


@cache
def _limit_thread_pools() -> None:
    threadpool_limits(1)
