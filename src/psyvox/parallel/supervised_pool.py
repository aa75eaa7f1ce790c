"""A supervised pool of worker processes: an item that crashes or hangs its worker is retried in another."""

import math
import operator
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from psyvox.errors import ErrorCode, PsyvoxError
from psyvox.parallel.serialization import SerializedFunction, serialize_function
from psyvox.parallel.watchdog import POLL_INTERVAL_S, StallWatchdog, TimeoutWatchdog
from psyvox.parallel.worker_process import Worker, decode_reply
from psyvox.parallel.workers import WorkerFailure

MAX_CRASH_ATTEMPTS = 3
MAX_TIMEOUT_ATTEMPTS = 2
_MAX_CONSECUTIVE_FAILURES = 30
_BATCH_DURATION_S = 0.2  # Amortizes the round trip between two batches.
_MIN_DURATION_S = 1e-6


def run_in_pool[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    worker_count: int,
    timeouts_s: Sequence[float] | None = None,
    reuse_workers: bool = False,
) -> Generator[tuple[int, Result | WorkerFailure]]:
    """Apply ``function`` to ``items`` in worker processes. Closing the generator kills the busy workers.

    Parameters
    ----------
    function : Callable[[Item], Result]
        Picklable with cloudpickle. An exception that it raises is raised here.
    items : Sequence[Item]
        The arguments of ``function``, picklable with cloudpickle.
    worker_count : int
        The maximum number of busy processes.
    timeouts_s : Sequence[float] or None
        The timeout of each item. With None, an item times out only if its worker stops using the CPU.
    reuse_workers : bool
        Whether to take idle workers from earlier calls, and keep them for later ones.

    Yields
    ------
    index : int
        The index in ``items``, in order of completion.
    result : Result or WorkerFailure
        A `WorkerFailure` if every attempt failed.
    """
    with serialize_function(function) as serialized_function:
        supervisor = _Supervisor(serialized_function, items, worker_count, timeouts_s)
        try:
            if reuse_workers:
                supervisor.idle_workers += _take_reusable_workers()
            supervisor.dispatch_batches()
            while supervisor.batches:
                results = supervisor.collect_results()
                supervisor.dispatch_batches()  # Before yielding, so that the workers are busy while the caller is.
                if reuse_workers and not supervisor.batches:  # The caller need not exhaust the generator.
                    _store_reusable_workers(supervisor.idle_workers)
                yield from results
        finally:
            supervisor.kill_idle_workers()
            for batch in supervisor.batches.values():
                batch.worker.kill_process()


@contextmanager
def run_in_background(job: Callable[[], object], *, timeout_s: float) -> Iterator[None]:
    """Run an optional ``job`` in a worker while the context is open, and ignore its result or failure.

    Parameters
    ----------
    job : Callable[[], object]
        Picklable with cloudpickle.
    timeout_s : float
        How long to wait for ``job`` when the context exits normally. The worker is then killed.
    """
    worker = Worker()
    try:
        with serialize_function(operator.call) as serialized_function:
            future = worker.submit_batch(serialized_function, [job])
            yield
            wait([future], timeout_s)
    finally:
        worker.kill_process()


@dataclass(frozen=True)
class _Batch:
    indices: list[int]
    attempt: int
    worker: Worker
    watchdog: TimeoutWatchdog | StallWatchdog


class _Supervisor:
    """The state of one `run_in_pool` call. Fast items run in batches; those of a failed batch are retried singly."""

    def __init__(
        self, function: SerializedFunction, items: Sequence[Any], worker_count: int, timeouts_s: Sequence[float] | None
    ) -> None:
        self.idle_workers: list[Worker] = []
        self.batches: dict[Future[bytes | None], _Batch] = {}
        self._function = function
        self._items = items
        self._worker_count = worker_count
        self._timeouts_s = timeouts_s
        self._pending_indices = deque(range(len(items)))
        self._retries: deque[tuple[int, int]] = deque()
        self._batch_size = 1
        self._consecutive_failure_count = 0

    def dispatch_batches(self) -> None:
        """Start batches until ``worker_count`` are running or no item is waiting."""
        while (self._pending_indices or self._retries) and len(self.batches) < self._worker_count:
            indices, attempt = self._pop_batch()
            worker = self.idle_workers.pop() if self.idle_workers else Worker()
            future = worker.submit_batch(self._function, [self._items[index] for index in indices])
            self.batches[future] = _Batch(indices, attempt, worker, self._create_watchdog(worker, indices))

    def collect_results(self) -> list[tuple[int, Any]]:
        """Wait up to `POLL_INTERVAL_S`, and return the index and result of each item that has finished."""
        wait(self.batches, POLL_INTERVAL_S, FIRST_COMPLETED)
        results: list[tuple[int, Any]] = []
        for future, batch in list(self.batches.items()):
            if not future.done():
                if batch.watchdog.has_expired():
                    results += self._handle_failure(future, WorkerFailure(is_timeout=True))
            elif (reply := future.result()) is None:
                results += self._handle_failure(future, WorkerFailure(is_timeout=False))
            else:
                results += self._handle_reply(future, reply)
        return results

    def kill_idle_workers(self) -> None:
        """Kill the workers that have no batch."""
        while self.idle_workers:
            self.idle_workers.pop().kill_process()

    def _pop_batch(self) -> tuple[list[int], int]:
        if not self._pending_indices:
            index, attempt = self._retries.popleft()
            return [index], attempt
        balanced_size = math.ceil(len(self._pending_indices) / (2 * self._worker_count))
        return [self._pending_indices.popleft() for _ in range(min(self._batch_size, balanced_size))], 1

    def _create_watchdog(self, worker: Worker, indices: list[int]) -> TimeoutWatchdog | StallWatchdog:
        if self._timeouts_s is None:
            return StallWatchdog(worker.pid)
        return TimeoutWatchdog(max(self._timeouts_s[index] for index in indices))

    def _handle_reply(self, future: Future[bytes | None], reply: bytes) -> list[tuple[int, Any]]:
        results, duration_s = decode_reply(reply)
        batch = self.batches.pop(future)
        self.idle_workers.append(batch.worker)
        self._consecutive_failure_count = 0
        target_size = math.ceil(_BATCH_DURATION_S * len(results) / max(duration_s, _MIN_DURATION_S))
        self._batch_size = min(2 * self._batch_size, target_size)
        return list(zip(batch.indices, results, strict=True))

    def _handle_failure(self, future: Future[bytes | None], failure: WorkerFailure) -> list[tuple[int, Any]]:
        batch = self.batches.pop(future)
        batch.worker.kill_process()
        self.kill_idle_workers()  # They may be stopped too, and would use up the item's attempts.
        self._consecutive_failure_count += 1
        if self._consecutive_failure_count > _MAX_CONSECUTIVE_FAILURES + self._worker_count:
            raise PsyvoxError(
                "Every worker process exits or times out. Set `jobs` to 1, which starts no workers.",
                code=ErrorCode.WORKERS_FAILED,
            )
        if batch.attempt >= (MAX_TIMEOUT_ATTEMPTS if failure.is_timeout else MAX_CRASH_ATTEMPTS):
            return [(index, failure) for index in batch.indices]
        self._retries += ((index, batch.attempt + 1) for index in batch.indices)
        return []


@cache
def _get_reusable_workers(parent_pid: int) -> list[Worker]:
    """Return the idle workers of process ``parent_pid``. The key keeps a forked child from using its parent's."""
    return []


def _take_reusable_workers() -> list[Worker]:
    workers = []
    with suppress(IndexError):  # Another thread may take some concurrently.
        while True:
            workers.append(_get_reusable_workers(os.getpid()).pop())
    return [worker for worker in workers if worker.is_alive()]


def _store_reusable_workers(idle_workers: list[Worker]) -> None:
    while idle_workers:
        worker = idle_workers.pop()
        worker.unload_function()
        _get_reusable_workers(os.getpid()).append(worker)
