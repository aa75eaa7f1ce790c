"""Helpers for tests that start processes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
lazy from distributed import Client


def wait_until(condition, timeout_s=180):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def get_worker_processes():
    """Return the live pool workers that this process started."""
    workers = set()
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if "popen_loky" in " ".join(child.cmdline()):
                workers.add(child)
    return workers


@contextmanager
def start_cluster(directory, *, worker_count, has_nanny=False):
    """Yield a dask cluster on 127.0.0.1: ``address``, ``processes`` (the scheduler first) and ``start_worker``."""
    scheduler_file = str(directory / "scheduler.json")
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options += ["--scheduler-file", scheduler_file]
    environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
    processes = []

    def start_process(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *options]
        processes.append(subprocess.Popen(command, cwd=directory, env=environment, start_new_session=True))

    def start_worker():
        start_process("worker", "--nthreads", "1", "--nanny" if has_nanny else "--no-nanny")

    try:
        start_process("scheduler", "--port", "0")
        for _ in range(worker_count):
            start_worker()
        wait_until((directory / "scheduler.json").exists)
        with Client(scheduler_file=scheduler_file, timeout=180, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == worker_count)
            address = client.scheduler.address
        assert address.startswith("tcp://127.0.0.1:")
        yield SimpleNamespace(address=address, processes=processes, start_worker=start_worker)
    finally:
        for process in processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
