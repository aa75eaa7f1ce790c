import os
import signal
import sys
import tempfile
import threading
import time
from multiprocessing.connection import Connection

import numpy as np
import psutil
import pytest

from psyvox import PsyvoxError
from psyvox.errors import ErrorCode
from psyvox.parallel import watchdog
from psyvox.parallel.ordered_map import map_in_order
from tests.parallel.support import has_exited, wait_until

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and Linux process states")


def run_with_two_workers(function, items):
    return list(map_in_order(function, items, jobs=2, stage="", progress=None))


@pytest.fixture
def short_stall_timeout(monkeypatch):
    monkeypatch.setattr(watchdog, "STALL_TIMEOUT_S", 1.0)


def create_fault(name):
    """Return a function that makes the calling worker fail. It is pickled by value."""

    def inject_fault():
        match name:
            case "exit":
                os._exit(1)
            case "sigstop":
                os.kill(os.getpid(), signal.SIGSTOP)
            case "deadlock":
                threading.Event().wait()
            case "polling_deadlock":
                while True:
                    time.sleep(0.1)
            case "sigstop_during_reply":

                def send_partial_message(connection, message):
                    os.write(connection.fileno(), len(message).to_bytes(4) + message[:1])
                    os.kill(os.getpid(), signal.SIGSTOP)

                Connection.send_bytes = send_partial_message

    return inject_fault


@requires_linux
@pytest.mark.parametrize("fault_name", ["exit", "sigstop", "deadlock", "polling_deadlock", "sigstop_during_reply"])
def test_run_each_replaces_failed_worker(fault_name, tmp_path, short_stall_timeout):
    inject_fault = create_fault(fault_name)
    pid_path = tmp_path / "pid"

    def compute_square(number):
        if number == 3 and not pid_path.exists():
            pid_path.write_text(str(os.getpid()))
            inject_fault()
        return number**2

    assert run_with_two_workers(compute_square, range(6)) == [0, 1, 4, 9, 16, 25]
    assert not psutil.pid_exists(int(pid_path.read_text()))


@requires_linux
@pytest.mark.parametrize("fault_name", ["exit", "sigstop"])
def test_run_each_raises_on_persistent_fault(fault_name, short_stall_timeout):
    inject_fault = create_fault(fault_name)
    with pytest.raises(PsyvoxError, check=lambda error: error.code == ErrorCode.WORKERS_FAILED):
        run_with_two_workers(lambda is_faulty: is_faulty and inject_fault(), [False, True])


@requires_linux
def test_run_each_keeps_worker_that_computes_past_stall_timeout(tmp_path, short_stall_timeout):
    def compute_slowly(number):
        (tmp_path / str(number)).touch(exist_ok=False)
        deadline = time.monotonic() + 3
        while time.monotonic() < deadline:
            pass
        return number

    assert run_with_two_workers(compute_slowly, [0, 1]) == [0, 1]


@requires_linux
def test_run_each_reuses_workers_unless_stopped_while_idle(short_stall_timeout):
    pids = set(run_with_two_workers(lambda _: os.getpid(), range(2)))
    assert set(run_with_two_workers(lambda _: os.getpid(), range(2))) == pids
    workers = [psutil.Process(pid) for pid in pids]
    for worker in workers:
        worker.suspend()
    large_items = [bytes(5_000_000)] * 2  # Larger than the socket buffer, so sending blocks.
    assert run_with_two_workers(len, large_items) == [5_000_000] * 2
    assert all(map(has_exited, workers))


def test_run_each_raises_exception_of_function():
    with pytest.raises(ZeroDivisionError):
        run_with_two_workers(lambda number: 1 / number, [1, 0])


@pytest.mark.parametrize("has_temporary_directory", [True, False])
def test_run_each_preserves_arrays_and_deletes_buffer_file(has_temporary_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if has_temporary_directory else tmp_path / "missing"))
    matrix = np.random.default_rng(0).random((301, 203))
    arrays = [matrix[0] > 0.5, matrix.astype(np.float32), np.asfortranarray(matrix), matrix[::2, ::3], matrix[:0]]

    def describe_array(index):
        array = arrays[index]
        return array.tobytes(), array.dtype, array.flags.writeable, array.flags.aligned

    file_counts = set()
    results = map_in_order(describe_array, range(5), jobs=2, stage="", progress=None)
    for index, result in enumerate(results):
        assert result == describe_array(index)
        file_counts.add(len(list(tmp_path.iterdir())))
    assert file_counts == {int(has_temporary_directory)}
    wait_until(lambda: not any(tmp_path.iterdir()))
