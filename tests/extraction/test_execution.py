"""Fault tolerance of extraction. Every worker, scheduler and signal here belongs to the test."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
lazy from distributed import Client

import psyvox
from psyvox.errors import ErrorCode
from psyvox.extraction import cache_store, execution
from psyvox.parallel import dask_backend
from psyvox.reasons import OK, ReasonCode
from tests.parallel.support import get_worker_processes, has_exited, start_cluster, wait_until
from tests.support import synthesize_speech, write_wav

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture(scope="module")
def serial_table(demo_table):
    return psyvox.extract(demo_table, jobs=1, cache=False)


@pytest.fixture
def private_cache(tmp_path_factory, monkeypatch):
    """Use an empty measurement cache that no concurrent test writes to, with the shared compiled kernels."""
    kernel_directory = Path(os.environ["PSYVOX_CACHE_DIR"], "kernels")
    kernel_directory.mkdir(parents=True, exist_ok=True)
    cache_directory = tmp_path_factory.mktemp("cache")
    (cache_directory / "kernels").symlink_to(kernel_directory)
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(cache_directory))


@pytest.fixture(scope="module")
def fault_paths(tmp_path_factory):
    """Four recordings of distinct sizes, which is few enough that the pool does not batch them."""
    directory = tmp_path_factory.mktemp("faults")
    names = ["hangs", "first", "crashes", "second"]
    return [write_wav(directory / f"{name}.wav", synthesize_speech(2 + index)) for index, name in enumerate(names)]


def inject_worker_faults(monkeypatch, fault_paths):
    """Simulate a decoder that hangs on one file and crashes on another. Only the first has a short timeout."""
    measure_request = execution._measure_request

    def measure_with_faults(request, **options):
        if request.path.stem == "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        if request.path.stem == "hangs":
            time.sleep(600)
        return measure_request(request, **options)

    hang_size_bytes = fault_paths[0].stat().st_size
    monkeypatch.setattr(execution, "_measure_request", measure_with_faults)
    monkeypatch.setattr(
        execution, "_compute_timeout_s", lambda _, size_bytes: 0.5 if size_bytes == hang_size_bytes else 600
    )


def assert_only_faulty_rows_failed(table, expected_table):
    assert list(table["status_code"]) == [ReasonCode.TIMED_OUT, OK, ReasonCode.CRASHED, OK]
    assert table.loc[[0, 2]].filter(like=".").isna().all(axis=None)
    pd.testing.assert_frame_equal(table.loc[[1, 3]], expected_table.loc[[1, 3]], check_exact=True)


def test_extract_matches_serial_table_despite_killed_worker(demo_table, serial_table):
    previous_workers = get_worker_processes()
    workers = []

    def kill_worker(stage, completed_count, _):
        if (stage, completed_count) == ("Measuring", 5):
            workers.extend(get_worker_processes() - previous_workers)
            workers[0].kill()

    table = psyvox.extract(demo_table, jobs=2, cache=False, progress=kill_worker)
    pd.testing.assert_frame_equal(table, serial_table, check_exact=True)
    assert len(workers) == 2
    assert all(map(has_exited, workers))


def test_worker_faults_fail_only_their_rows_and_are_not_cached(fault_paths, private_cache, monkeypatch):
    expected_table = psyvox.extract(fault_paths, jobs=1, cache=False)
    with monkeypatch.context() as patch:
        inject_worker_faults(patch, fault_paths)
        assert_only_faulty_rows_failed(psyvox.extract(fault_paths, jobs=2), expected_table)
    pd.testing.assert_frame_equal(psyvox.extract(fault_paths, jobs=1), expected_table, check_exact=True)


def test_extract_resumes_from_cache_after_interrupt(demo_table, serial_table, private_cache):
    def raise_interrupt(stage, completed_count, _):
        if (stage, completed_count) == ("Measuring", 10):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        psyvox.extract(demo_table, jobs=1, progress=raise_interrupt)
    progress_calls = []
    table = psyvox.extract(demo_table, jobs=1, progress=lambda *call: progress_calls.append(call))
    assert progress_calls[-1] == ("Measuring", 26, 26)
    pd.testing.assert_frame_equal(table, serial_table, check_exact=True)


def test_extract_does_not_cache_file_modified_after_hashing(tmp_path, private_cache):
    path = write_wav(tmp_path / "a.wav", synthesize_speech(2))

    def modify_file(stage, completed_count, _):
        if (stage, completed_count) == ("Measuring", 0):
            write_wav(path, synthesize_speech(3))

    psyvox.extract(path, progress=modify_file)
    assert cache_store.count_cached_measurements() == 0


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_extract_leaves_no_process_or_file_after_signal(demo_table, serial_table, tmp_path, private_cache, signal_name):
    audio_path = demo_table.parent / serial_table["path"][0]
    input_table = pd.DataFrame({"path": audio_path, "start_s": [start_ms / 1000 for start_ms in range(3000)]})
    input_table.to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "psyvox", "extract", "t.csv", "-o", "out.csv", "--jobs", "2"]
    signal_number = getattr(signal, signal_name)
    send_signal = os.killpg if signal_name == "SIGINT" else os.kill  # Ctrl-C reaches the whole process group.
    # A shell starts a background job with SIGINT ignored, and a child process would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_until(lambda: cache_store.count_cached_measurements() > 20)
        child_processes = process.children(recursive=True)
        send_signal(process.pid, signal_number)
        _, stderr = process.communicate(timeout=60)
    assert len(child_processes) >= 2
    wait_until(lambda: all(map(has_exited, child_processes)))
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
    if signal_name != "SIGKILL":
        assert process.returncode == 128 + signal_number
        assert b"Traceback" not in stderr
        assert not list(cache_store.get_cache_usage().directory.glob(".*"))


@pytest.fixture(scope="module")
def scheduler_address(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("dask"), worker_count=2, has_nanny=True) as local_cluster:
        yield local_cluster.address


def test_cluster_matches_serial_table_despite_killed_worker(demo_table, serial_table, scheduler_address, tmp_path):
    command = [sys.executable, "-m", "psyvox", "extract", demo_table, "--no-cache", "-o"]
    subprocess.run([*command, tmp_path / "cluster.csv", "--scheduler", scheduler_address], check=True)
    subprocess.run([*command, tmp_path / "serial.csv", "--jobs", "1"], check=True)
    assert (tmp_path / "cluster.csv").read_bytes() == (tmp_path / "serial.csv").read_bytes()

    with Client(scheduler_address, set_as_default=False) as client:
        worker_process = psutil.Process(min(client.run(os.getpid).values()))

        def kill_worker(stage, completed_count, _):
            if completed_count == 5:
                worker_process.kill()

        table = psyvox.extract(demo_table, cache=False, scheduler=client, progress=kill_worker)
        assert client.status == "running"
    assert has_exited(worker_process)
    pd.testing.assert_frame_equal(table, serial_table, check_exact=True)


def test_cluster_worker_faults_fail_only_their_rows(fault_paths, scheduler_address, monkeypatch):
    expected_table = psyvox.extract(fault_paths, jobs=1, cache=False)
    inject_worker_faults(monkeypatch, fault_paths)
    table = psyvox.extract(fault_paths, cache=False, scheduler=scheduler_address)
    assert_only_faulty_rows_failed(table, expected_table)


def test_extract_rejects_cluster_with_different_code_version(demo_table, scheduler_address, monkeypatch):
    monkeypatch.setattr(dask_backend, dask_backend.get_code_version.__name__, lambda: "different")
    with pytest.raises(psyvox.InputError, check=lambda error: error.code == ErrorCode.CLUSTER_MISMATCH):
        psyvox.extract(demo_table, cache=False, scheduler=scheduler_address)


def test_extract_rejects_invalid_scheduler_address(demo_table):
    with pytest.raises(psyvox.InputError, match="nonsense://") as excinfo:
        psyvox.extract(demo_table, cache=False, scheduler="nonsense://")
    assert excinfo.value.code == ErrorCode.CLUSTER_UNAVAILABLE
    assert excinfo.value.parameter == "scheduler"
