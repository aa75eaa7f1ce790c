import os
import time
from functools import partial

import pytest

from psyvox.utils.jit import compile_before_workers, is_compilation_needed, kernel
from tests.support import simulate_full_disk

SECONDS_PER_DAY = 24 * 3600


@pytest.fixture(autouse=True)
def kernel_root(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(tmp_path))
    return tmp_path / "kernels"


def double_value(value):
    return 2 * value


def set_age(path, age_days):
    timestamp_s = time.time() - age_days * SECONDS_PER_DAY
    os.utime(path, (timestamp_s, timestamp_s))


def make_aged_directory(directory, age_days):
    directory.mkdir(parents=True)
    (directory / "content").touch()
    set_age(directory, age_days)
    return directory


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_kernel_replaces_corrupt_cache_file(kernel_root, suffix):
    assert kernel(double_value)(2) == 4
    (cache_path,) = kernel_root.rglob(f"*{suffix}")
    cache_path.write_bytes(b"corrupt")
    assert kernel(double_value)(3) == 6
    assert cache_path.read_bytes() != b"corrupt"


def test_kernel_runs_without_cache_on_full_disk(kernel_root):
    with simulate_full_disk():
        result = kernel(double_value)(2)
    assert result == 4
    assert not list(kernel_root.rglob("*.nbc"))


def test_compile_before_workers_repeats_only_failed_warmup():
    with pytest.raises(ZeroDivisionError):
        compile_before_workers("a", lambda: 1 / 0)
    completed_keys = []
    for workload_key in "aaba":
        assert is_compilation_needed(workload_key) == (workload_key not in completed_keys)
        compile_before_workers(workload_key, partial(completed_keys.append, workload_key))
    assert completed_keys == ["a", "b"]


def test_kernel_cache_deletes_versions_unused_for_30_days_on_new_version(kernel_root):
    stale_directory = make_aged_directory(kernel_root / f"{'a' * 16}-cpython-314-0.1", age_days=31)
    recent_directory = make_aged_directory(kernel_root / f"{'b' * 16}-cpython-314-0.1", age_days=29)
    unrelated_directory = make_aged_directory(kernel_root / "python3", age_days=31)
    assert kernel(double_value)(2) == 4
    assert not stale_directory.exists()
    assert (recent_directory / "content").exists()
    assert (unrelated_directory / "content").exists()


def test_kernel_cache_records_use_of_existing_version_and_deletes_nothing(kernel_root):
    kernel(double_value)(2)
    (current_directory,) = kernel_root.iterdir()
    set_age(current_directory, age_days=31)
    stale_directory = make_aged_directory(kernel_root / f"{'a' * 16}-cpython-314-0.1", age_days=31)
    kernel(double_value)(2)
    assert time.time() - current_directory.stat().st_mtime < SECONDS_PER_DAY
    assert stale_directory.exists()
