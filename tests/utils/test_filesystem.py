import errno
import os
import stat

import platformdirs
import pytest

import psyvox
from psyvox import OutputError
from psyvox.errors import ErrorCode
from psyvox.reasons import OK
from psyvox.utils.cache_directory import get_cache_directory
from psyvox.utils.filesystem import write_files
from psyvox.utils.outputs import OutputWriter
from tests.support import simulate_full_disk, synthesize_speech, write_wav


@pytest.mark.parametrize(
    ("injected_error", "expected_error_type"),
    [(OSError(errno.ENOSPC, "No space left"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_write_files_preserves_old_files_if_second_write_fails(
    tmp_path, monkeypatch, injected_error, expected_error_type
):
    write_files({tmp_path / "a": b"old", tmp_path / "b": b"old"})
    fsync_errors = iter([None, injected_error])

    def fail_second_fsync(_):
        if error := next(fsync_errors):
            raise error

    monkeypatch.setattr(os, "fsync", fail_second_fsync)
    with pytest.raises(expected_error_type):
        write_files({tmp_path / "a": b"new", tmp_path / "b": b"new"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old", "b": b"old"}


def test_get_cache_directory_returns_none_if_root_is_a_file(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(tmp_path / "file"))
    assert get_cache_directory("features") is None


def test_full_disk_fails_output_check_but_not_extraction(tmp_path):
    path = write_wav(tmp_path / "a.wav", synthesize_speech(seed=41))
    psyvox.extract(path, cache=False)
    with simulate_full_disk():
        with pytest.raises(OutputError, check=lambda error: error.code == ErrorCode.WRITE_FAILED):
            OutputWriter(command="extract").check_paths([tmp_path / "out.csv"])
        table = psyvox.extract(path)
    assert list(table["status_code"]) == [OK]
    assert not list(get_cache_directory("features").glob(".*"))


def test_get_cache_directory_returns_none_without_home_and_extract_succeeds(tmp_path, monkeypatch):
    def raise_missing_home(_):
        raise RuntimeError("could not determine the home directory")

    monkeypatch.delenv("PSYVOX_CACHE_DIR")
    monkeypatch.setattr(platformdirs, "user_cache_path", raise_missing_home)
    assert get_cache_directory("features") is None
    table = psyvox.extract(write_wav(tmp_path / "a.wav", synthesize_speech()))
    assert list(table["status_code"]) == [OK]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX ownership and permissions")
def test_get_cache_directory_restricts_permissions_and_rejects_other_owner(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(tmp_path))
    (tmp_path / "kernels").mkdir(mode=0o755)
    for directory in (get_cache_directory("kernels/a"), tmp_path / "kernels"):
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert get_cache_directory("kernels/a") is None
