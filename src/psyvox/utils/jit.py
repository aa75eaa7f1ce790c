"""Compile kernels with numba, and cache the compiled code for each version of their source."""

import hashlib
import multiprocessing
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, cast

lazy import numba

from psyvox.notices import Notice, NoticeCode
from psyvox.utils.cache_directory import get_cache_directory
from psyvox.utils.log import log_notices
from psyvox.utils.source_digests import DIGEST_LENGTH, compute_dependency_digest, find_importers

_KERNEL_DIRECTORY_NAME = "kernels"
_VERSION_DIRECTORY_PATTERN = re.compile(rf"[0-9a-f]{{{DIGEST_LENGTH}}}-.+")
_MAX_UNUSED_AGE_S = 30 * 24 * 3600
_NUMBA_CONFIG_LOCK = threading.Lock()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate a function to be compiled on its first call, and cached on disk.

    A kernel may call `inline` helpers but no other kernel: such a call can round differently once it is loaded from the
    cache, so workers would disagree with the process that compiled it.

    Parameters
    ----------
    function : callable
        A function of finite arrays. ``fastmath`` assumes that there is no NaN or infinity.

    Returns
    -------
    callable
        The compiled function, which releases the GIL.
    """
    return cast("Function", _LazyDispatcher(function, use_cache=True, nogil=True))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate a helper to be inlined into the kernels that call it, so that their loops still vectorise.

    Parameters
    ----------
    function : callable
        A function of finite values, as for `kernel`.

    Returns
    -------
    callable
    """
    return cast("Function", _LazyDispatcher(function, use_cache=False, forceinline=True))


def compile_before_workers(workload_key: str, run_warmup: Callable[[], object]) -> None:
    """Compile a workload's kernels in this process, so that workers load them instead of each compiling them.

    Parameters
    ----------
    workload_key : str
        Identifies the workload. Nothing is run if its warm-up has completed before, or without a cache directory.
    run_warmup : callable
        Calls every kernel that the workload needs.
    """
    marker_path = _get_marker_path(workload_key)
    if marker_path is None:
        _log_compilation_notice(None)
    elif not marker_path.exists():
        run_warmup()
        with suppress(OSError):
            marker_path.touch()


def is_compilation_needed(workload_key: str) -> bool:
    """Return whether `compile_before_workers` would run the warm-up of ``workload_key``."""
    marker_path = _get_marker_path(workload_key)
    return marker_path is not None and not marker_path.exists()


class _LazyDispatcher:
    """A numba dispatcher that is created on first use. Importing numba would take a quarter of a fully cached run."""

    def __init__(self, function: Callable[..., Any], *, use_cache: bool, **numba_options: bool) -> None:
        self._function = function
        self._use_cache = use_cache
        self._numba_options = numba_options
        self.__doc__ = function.__doc__

    @cached_property
    def _dispatcher(self) -> Any:
        return self._create_dispatcher(use_cache=self._use_cache)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self._dispatcher(*arguments, **keywords)
        except MemoryError:
            raise
        except OSError:  # numba fails a call whose compiled code it cannot save, as on a full disk.
            self._dispatcher = self._create_dispatcher(use_cache=False)
        except Exception:  # The cached code may be corrupt. An error of the kernel itself is raised again by the retry.
            self._dispatcher.recompile()
        return self._dispatcher(*arguments, **keywords)

    @property
    def _numba_type_(self) -> Any:
        """The attribute from which numba infers the type of a global that a kernel references."""
        return self._dispatcher._numba_type_

    def _create_dispatcher(self, *, use_cache: bool) -> Any:
        directory = _get_kernel_directory() if use_cache else None
        with _NUMBA_CONFIG_LOCK:
            if use_cache and not self._is_cached_in(directory):
                _log_compilation_notice(directory)
            previous_directory = numba.config.CACHE_DIR
            numba.config.CACHE_DIR = str(directory or previous_directory)  # numba reads this only in njit().
            try:
                return numba.njit(
                    self._function, cache=bool(directory), fastmath=True, error_model="numpy", **self._numba_options
                )
            finally:
                numba.config.CACHE_DIR = previous_directory

    def _is_cached_in(self, directory: Path | None) -> bool:
        return directory is not None and any(directory.glob(f"*/*.{self._function.__name__}-*.nbi"))


def _get_marker_path(workload_key: str) -> Path | None:
    """Return the file that marks the warm-up of ``workload_key`` as complete, or None without a cache directory."""
    directory = _get_kernel_directory()
    if directory is None:
        return None
    key_digest = hashlib.sha256(workload_key.encode()).hexdigest()[:DIGEST_LENGTH]
    return directory / f"{key_digest}.ran"


def _get_kernel_directory() -> Path | None:
    """Return the cache directory for this version of the kernels, and record its use as its modification time.

    numba's default cache is in the source directory, which may be read-only, and is not invalidated by a change to a
    helper in another file.
    """
    parent_directory = get_cache_directory(_KERNEL_DIRECTORY_NAME)
    if parent_directory is None:
        return None
    version = _get_kernel_version()
    if os.environ.get("NUMBA_BOUNDSCHECK") == "1":
        version += "-checked"
    if not (parent_directory / version).exists():
        _delete_unused_versions(parent_directory)
    directory = get_cache_directory(f"{_KERNEL_DIRECTORY_NAME}/{version}")
    if directory is not None:
        with suppress(OSError):
            os.utime(directory)
    return directory


def _delete_unused_versions(parent_directory: Path) -> None:
    """Delete the version directories that have been unused for `_MAX_UNUSED_AGE_S`. Other entries are not touched."""
    for directory in parent_directory.glob("*"):
        if not _VERSION_DIRECTORY_PATTERN.fullmatch(directory.name):
            continue
        with suppress(OSError):  # Another process may be deleting it too. rmtree refuses files and symbolic links.
            if time.time() - directory.stat().st_mtime > _MAX_UNUSED_AGE_S:
                shutil.rmtree(directory)


@cache
def _get_kernel_version() -> str:
    """Return a string that changes with the source of any kernel, the Python version or the numba version."""
    source_digest = compute_dependency_digest(*find_importers(__name__))
    return f"{source_digest}-{sys.implementation.cache_tag}-{metadata.version('numba')}"


@cache
def _log_compilation_notice(directory: Path | None) -> None:
    """Log one warning in the main process, since the compilation would otherwise look like a hang."""
    if multiprocessing.parent_process() is not None:
        return
    if directory is None:
        cache_text = "To cache it, set PSYVOX_CACHE_DIR to a writable directory that you own."
    else:
        cache_text = "It is cached for later runs."
    message = f"psyvox is compiling the code that this job needs, which can take half a minute. {cache_text}"
    log_notices([Notice(NoticeCode.COMPILING, message)])
