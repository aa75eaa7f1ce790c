"""Cluster outages. Every scheduler and worker is started by the test, on 127.0.0.1."""

import os
import signal
from functools import partial

import pytest

from psyvox import PsyvoxError
from psyvox.errors import ErrorCode
from psyvox.parallel import dask_backend, dask_watchdog
from psyvox.parallel.dask_backend import connect_to_scheduler, run_on_cluster
from tests.parallel.support import start_cluster

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def expect_cluster_unavailable():
    return pytest.raises(PsyvoxError, check=lambda error: error.code == ErrorCode.CLUSTER_UNAVAILABLE)


def run_tasks(address, function, items, progress=lambda *_: None):
    with connect_to_scheduler(address) as client:
        return dict(run_on_cluster(function, items, [600] * len(items), client=client, progress=progress))


def create_signal_task(marker_path, signal_number):
    """Return a task that signals its own worker on the first attempt at item 1."""

    def negate_number(number):
        if number == 1 and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal_number)
        return -number

    return negate_number


def test_run_on_cluster_raises_without_first_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CLUSTER_TIMEOUT_S", "1")
    with start_cluster(tmp_path, worker_count=0) as local_cluster, expect_cluster_unavailable():
        run_tasks(local_cluster.address, abs, [1])


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
def test_run_on_cluster_raises_after_losing_all_workers(signal_name, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_watchdog, "_REPLACEMENT_TIMEOUT_S", 3)
    task = create_signal_task(tmp_path / "signaled", getattr(signal, signal_name))
    with start_cluster(tmp_path, worker_count=1) as local_cluster, expect_cluster_unavailable():
        run_tasks(local_cluster.address, task, range(4))


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
def test_run_on_cluster_completes_on_replacement_worker(signal_name, tmp_path, monkeypatch):
    if signal_name == "SIGSTOP":
        monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "5s")
    task = create_signal_task(tmp_path / "signaled", getattr(signal, signal_name))
    with start_cluster(tmp_path, worker_count=1) as local_cluster:

        def replace_worker(_stage, completed_count, _total_count):
            if completed_count == 0:
                local_cluster.start_worker()

        assert run_tasks(local_cluster.address, task, range(4), replace_worker) == {0: 0, 1: -1, 2: -2, 3: -3}
        assert len(local_cluster.processes) > 2


def test_run_on_cluster_survives_worker_stopped_during_download(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "5s")
    stop_worker_once = create_signal_task(tmp_path / "signaled", signal.SIGSTOP)

    class WorkerStoppingResult:
        def __reduce__(self):
            return int, (stop_worker_once(1),)

    with start_cluster(tmp_path, worker_count=2) as local_cluster:
        assert run_tasks(local_cluster.address, lambda _: WorkerStoppingResult(), [0]) == {0: -1}


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
def test_run_on_cluster_raises_after_losing_scheduler(signal_name, tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CLUSTER_TIMEOUT_S", "3")
    monkeypatch.setattr(dask_watchdog, "_REQUEST_TIMEOUT_S", 2)
    monkeypatch.setattr(dask_backend, "_CONNECT_TIMEOUT_S", 3)
    with start_cluster(tmp_path, worker_count=0) as local_cluster:
        signal_scheduler = partial(local_cluster.processes[0].send_signal, getattr(signal, signal_name))
        with expect_cluster_unavailable():
            run_tasks(local_cluster.address, abs, [1], lambda *_: signal_scheduler())
