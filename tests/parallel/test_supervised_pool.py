import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

from psyvox.parallel import watchdog
from psyvox.parallel.supervised_pool import run_in_background, run_in_pool
from psyvox.parallel.workers import WorkerFailure
from tests.parallel.support import get_worker_processes, wait_until

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and Linux process states")


@requires_linux
def test_pool_isolates_faulty_items_of_a_batch(monkeypatch):
    monkeypatch.setattr(watchdog, "STALL_TIMEOUT_S", 1.0)

    def compute_square(number):
        if number == 700:
            os._exit(1)
        if number == 1400:
            time.sleep(600)
        return number**2

    results = list(run_in_pool(compute_square, range(2000), worker_count=2))
    failures = {700: WorkerFailure(is_timeout=False), 1400: WorkerFailure(is_timeout=True)}
    assert len(results) == 2000
    assert dict(results) == {index: index**2 for index in range(2000)} | failures


def test_pool_applies_timeout_of_each_item():
    results = run_in_pool(time.sleep, [600, 1], worker_count=2, timeouts_s=[0.1, 600])
    assert dict(results) == {0: WorkerFailure(is_timeout=True), 1: None}


def test_pool_kills_workers_silently_on_close(monkeypatch, capfd):
    thread_errors = []
    monkeypatch.setattr(threading, "excepthook", thread_errors.append)
    previous_workers = get_worker_processes()
    results = run_in_pool(time.sleep, [0, 600, 600], worker_count=2)
    assert next(results) == (0, None)
    results.close()
    assert get_worker_processes() <= previous_workers
    assert thread_errors == []
    assert capfd.readouterr().err == ""


@requires_linux
def test_pool_exits_despite_stopped_idle_workers():
    script = """
import os, signal
from psyvox.parallel.ordered_map import map_in_order
for pid in list(map_in_order(lambda _: os.getpid(), range(2), jobs=2, stage="", progress=None)):
    os.kill(pid, signal.SIGSTOP)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=180)
    assert (process.returncode, process.stderr) == (0, b"")


@requires_linux
def test_pool_does_not_retry_after_process_group_suspension(tmp_path):
    script = """
import pathlib, time
from psyvox.parallel import watchdog
from psyvox.parallel.ordered_map import map_in_order
watchdog.STALL_TIMEOUT_S = 2
watchdog._MAX_TICK_S = 0.5

def wait_for_resume(name):
    pathlib.Path(name).touch(exist_ok=False)
    while not pathlib.Path("resumed").exists():
        pass
    return name

print(*map_in_order(wait_for_resume, "ab", jobs=2, stage="", progress=None))
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
            os.killpg(process.pid, signal.SIGSTOP)
            time.sleep(3)
            process.send_signal(signal.SIGCONT)  # The worst order: the parent sees workers that are still stopped.
            time.sleep(0.1)
            os.killpg(process.pid, signal.SIGCONT)
        finally:
            (tmp_path / "resumed").touch()
        assert process.communicate(timeout=180)[0] == b"a b\n"


def test_run_in_background_awaits_job_and_ignores_failure(tmp_path):
    with (
        run_in_background((tmp_path / "done").touch, timeout_s=180),
        run_in_background(partial(os._exit, 1), timeout_s=180),
    ):
        pass
    assert (tmp_path / "done").exists()


def test_run_in_background_kills_stopped_worker_after_timeout():
    previous_workers = get_worker_processes()
    with run_in_background(partial(time.sleep, 600), timeout_s=0.1):
        (worker,) = wait_until(lambda: get_worker_processes() - previous_workers)
        worker.suspend()
    assert not worker.is_running()


def test_run_in_background_kills_worker_on_exception():
    previous_workers = get_worker_processes()
    with pytest.raises(ZeroDivisionError), run_in_background(partial(time.sleep, 600), timeout_s=600):
        divmod(1, 0)
    assert get_worker_processes() <= previous_workers
