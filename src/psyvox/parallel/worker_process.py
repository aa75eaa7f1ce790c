"""One worker process with a connection of its own, so that killing it affects no other worker.

loky only starts the process, which it does without importing the user's ``__main__`` again. Its executors are not used:
they block forever on a worker that stops while sending a result, and need psutil or pgrep to kill one.
"""

import gc
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.util import Finalize
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle
from joblib.externals.loky.backend import resource_tracker as loky_resource_tracker
from joblib.externals.loky.backend.process import LokyProcess

from psyvox.parallel.serialization import SerializedFunction
from psyvox.parallel.workers import raise_gc_threshold

_SINGLE_THREAD_ENVIRONMENT = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
} | {"VECLIB_MAXIMUM_THREADS": "1"}
_IDLE_TIMEOUT_S = 300
_KILL_TIMEOUT_S = 5
_UNLOAD_REQUEST = b""


class Worker:
    """The parent's handle. The process ends on `kill_process`, when the parent exits, or after `_IDLE_TIMEOUT_S`."""

    def __init__(self) -> None:
        self._connection, child_connection = Pipe()
        self._process = LokyProcess(
            target=_serve_requests, args=(child_connection,), daemon=True, env=_SINGLE_THREAD_ENVIRONMENT
        )
        self._loaded_function: SerializedFunction | None = None
        with child_connection, _block_sigint():
            self._process.start()
            # Also runs at exit, before multiprocessing joins its children, which would block on a stopped one.
            self.kill_process = Finalize(self, _kill_process, (self._process,), exitpriority=0)
        self.pid: int = self._process.pid

    def is_alive(self) -> bool:
        """Return whether the process has not exited."""
        return self._process.is_alive()

    def submit_batch(self, function: SerializedFunction, items: list[Any]) -> Future[bytes | None]:
        """Start ``function`` on ``items``. The future holds a reply for `decode_reply`, or None after a crash.

        Parameters
        ----------
        function : SerializedFunction
            Sent only if the worker has not loaded it already.
        items : list[Any]
            The arguments of ``function``, picklable with cloudpickle.

        Returns
        -------
        Future[bytes or None]
            Completes when the worker replies or exits.
        """
        request = cloudpickle.dumps((None if function is self._loaded_function else function, items))
        self._loaded_function = function
        future: Future[bytes | None] = Future()
        # A stopped process blocks both sending and receiving, so neither may happen in the supervising thread.
        threading.Thread(target=self._exchange_messages, args=(request, future), daemon=True).start()
        return future

    def unload_function(self) -> None:
        """Make an idle worker free the last function and its arrays."""
        self._loaded_function = None
        with suppress(OSError):
            self._connection.send_bytes(_UNLOAD_REQUEST)

    def _exchange_messages(self, request: bytes, future: Future[bytes | None]) -> None:
        try:
            self._connection.send_bytes(request)
            future.set_result(self._connection.recv_bytes())
        except EOFError, OSError:
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)


def decode_reply(reply: bytes) -> tuple[list[Any], float]:
    """Return a batch's results and its duration in seconds, or raise the exception that the function raised.

    Parameters
    ----------
    reply : bytes
        The result of a future from `Worker.submit_batch`.

    Returns
    -------
    results : list
        One result for each item.
    duration_s : float
        The time that the worker spent on the batch.
    """
    outcome = pickle.loads(reply)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _kill_process(process: Any) -> None:
    if os.name != "posix":
        process.terminate()
    elif process.is_alive():
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)  # A stopped process does not act on SIGTERM.
    process.join(_KILL_TIMEOUT_S)


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT in the processes started in this context, so that Ctrl-C during start-up prints no traceback."""
    if os.name != "posix":
        yield
        return
    # Each tracker unblocks the signal when it starts.
    resource_tracker.ensure_running()
    loky_resource_tracker.ensure_running()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _serve_requests(connection: Connection) -> None:
    """Run the main loop of a worker process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise_gc_threshold()
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_receive_requests, args=(connection, requests), daemon=True).start()
    function: Any = None
    with suppress(Empty, OSError):
        while True:
            request = requests.get(timeout=_IDLE_TIMEOUT_S if function is None else None)
            if request == _UNLOAD_REQUEST:
                function = None
                continue
            try:
                serialized_function, items = pickle.loads(request)
                if serialized_function is not None:
                    function = serialized_function.load_function()
                start_time_s = time.perf_counter()
                reply = cloudpickle.dumps((list(map(function, items)), time.perf_counter() - start_time_s))
            except BaseException as error:
                error.add_note(f"In the worker process:\n{traceback.format_exc()}")
                reply = cloudpickle.dumps(error)
            connection.send_bytes(reply)
            gc.collect(1)  # Frees this batch's reference cycles without traversing the libraries' objects.


def _receive_requests(connection: Connection, requests: SimpleQueue[bytes]) -> None:
    """Queue each request, and exit the process when the parent's end of ``connection`` closes, even on SIGKILL."""
    try:
        while True:
            requests.put(connection.recv_bytes())
    finally:
        os._exit(1)
