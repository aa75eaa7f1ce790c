"""Write files atomically."""

import errno
import hashlib
import os
import platform
import re
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

lazy import psutil

from psyvox.errors import ErrorCode, OutputError

TEMPORARY_FILE_PATTERN = ".psyvox-*.part"
_MAX_TEMPORARY_FILE_AGE_S = 3600
_HOST_DIGEST_LENGTH = 8


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write a temporary file next to each path, then rename them all, so that a failed write replaces no file.

    Parameters
    ----------
    contents : mapping of Path to bytes
        The content of each file. Missing parent directories are created.

    Raises
    ------
    OutputError
        If a file cannot be written.
    """
    temporary_paths: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_paths[path] = path.with_name(_make_temporary_name())
            with temporary_paths[path].open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for path, temporary_path in temporary_paths.items():
            temporary_path.replace(path)
    except OSError as error:
        raise make_write_error(path, error) from error
    finally:
        for temporary_path in temporary_paths.values():
            temporary_path.unlink(missing_ok=True)


def remove_stale_temporary_files(directory: Path) -> None:
    """Delete the temporary files that a killed process left in ``directory``."""
    for temporary_path in directory.glob(TEMPORARY_FILE_PATTERN):
        with suppress(OSError):
            if _is_stale(temporary_path):
                temporary_path.unlink()


def make_write_error(path: Path, error: OSError) -> OutputError:
    """Return the `OutputError` that reports ``error`` as a failure to write ``path``."""
    is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Free disk space, or choose another output path." if is_disk_full else "Choose another output path."
    return OutputError(f"Cannot write {path}: {error.strerror}. {remedy}", code=ErrorCode.WRITE_FAILED)


def _is_stale(temporary_path: Path) -> bool:
    """Return whether the writer of ``temporary_path`` has exited. A file from another host is judged by its age."""
    pid_match = re.fullmatch(rf"\.psyvox-{_get_host_digest()}-(\d{{1,9}})-\w+\.part", temporary_path.name)
    if pid_match and not psutil.pid_exists(int(pid_match[1])):
        return True
    return time.time() - temporary_path.stat().st_mtime > _MAX_TEMPORARY_FILE_AGE_S


def _make_temporary_name() -> str:
    return TEMPORARY_FILE_PATTERN.replace("*", f"{_get_host_digest()}-{os.getpid()}-{uuid.uuid4().hex}")


@cache
def _get_host_digest() -> str:
    return hashlib.sha256(os.fsencode(platform.node())).hexdigest()[:_HOST_DIGEST_LENGTH]
