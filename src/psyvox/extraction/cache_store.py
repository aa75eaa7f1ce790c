"""The database behind the measurement cache: bytes by key, with a size limit. Its errors never fail a job."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import diskcache

from psyvox.errors import ErrorCode, InputError, OutputError
from psyvox.utils.cache_directory import get_cache_directory, get_cache_root
from psyvox.utils.filesystem import TEMPORARY_FILE_PATTERN

DIRECTORY_NAME = "features"
_LIMIT_VARIABLE = "PSYVOX_CACHE_LIMIT_GB"
_DEFAULT_LIMIT_GB = 10
_MAX_LIMIT_GB = 1e9
_BYTES_PER_GB = 1e9
_KEYS_PER_MEASUREMENT = 2  # One for the values and one for the frames.
_PRIMARY_RESULT_CODE_MASK = 0xFF
_LOCK_TIMEOUT_S = 10
_DATABASE_PATTERNS = (diskcache.core.DBNAME, f"{diskcache.core.DBNAME}-journal")
_LEGACY_ENTRY_PATTERN = "[0-9a-f]" * 64  # Release 0.1 kept one file for each recording.
_STORAGE_ERROR_CODES = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN}
_LOCK_ERROR_CODES = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL}
_DATABASE_SETTINGS = {
    # Reads take no write lock under this policy.
    "eviction_policy": "least-recently-stored",
    # A write-ahead log and memory mapping need shared memory, which the hosts of an NFS home do not have.
    "sqlite_journal_mode": "truncate",
    "sqlite_mmap_size": 0,
    # Entries have checksums, and a corrupt database is rebuilt.
    "sqlite_synchronous": 0,
}


class CacheUsage(NamedTuple):
    """The directory of the measurement cache (None without a home directory) and the size of its files."""

    directory: Path | None
    size_bytes: int
    limit_bytes: int


class _BytesDisk(diskcache.Disk):
    """Keep values inside the database, so that a killed process leaves no orphan file, and never unpickle."""

    def store(self, value: bytes, read: bool, key: object = None) -> tuple[int, int, None, bytes]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: object, read: bool) -> bytes | None:
        return value if isinstance(value, bytes) else None


class CacheStore:
    """A connection to the database. Without a usable directory, every read misses and every write is dropped."""

    def __init__(self) -> None:
        self._limit_bytes = _read_limit_bytes()
        self._directory = get_cache_directory(DIRECTORY_NAME)
        self._database: Any = None
        self._was_corrupt = False
        self._connect()
        if self._was_corrupt:
            self._connect()

    @property
    def is_open(self) -> bool:
        """Whether the database is usable."""
        return self._database is not None

    def read_value(self, key: str) -> bytes | None:
        """Return the value of ``key``, or None."""
        if self.is_open:
            with self._suppress_database_errors():
                return self._database.get(key)
        return None

    def write_values(self, values: Mapping[str, bytes]) -> None:
        """Store all of ``values`` or none, and evict the oldest entries if the database exceeds its limit."""
        if self.is_open:
            with self._suppress_database_errors(), self._database.transact():
                for key, value in values.items():
                    self._database.set(key, value)

    def count_values(self) -> int:
        """Return the number of keys."""
        if self.is_open:
            with self._suppress_database_errors():
                return len(self._database)
        return 0

    def close(self) -> None:
        """Close the connection."""
        if self.is_open:
            self._database.close()
            self._database = None

    def _connect(self) -> None:
        # diskcache expands variables in the path, which could lead outside the directory whose owner was checked.
        if self._directory is None or os.path.expandvars(self._directory) != str(self._directory):
            return
        with self._suppress_database_errors():
            self._database = diskcache.Cache(
                self._directory, _LOCK_TIMEOUT_S, _BytesDisk, size_limit=self._limit_bytes, **_DATABASE_SETTINGS
            )

    @contextmanager
    def _suppress_database_errors(self) -> Iterator[None]:
        """Suppress errors: reconnect after a storage error, close on a lock timeout, delete a corrupt database."""
        try:
            yield
        except (diskcache.Timeout, OSError, sqlite3.Error, ValueError, TypeError, LookupError) as error:
            result_codes = _list_result_codes(error)
            if isinstance(error, OSError) or result_codes & _STORAGE_ERROR_CODES:
                if self.is_open:
                    self._database.close()  # Ends any open transaction. The next call reconnects.
                return
            self.close()  # After a lock timeout, every recording would otherwise wait as long.
            if not result_codes & _LOCK_ERROR_CODES:
                self._was_corrupt = True
                with suppress(OSError):
                    _delete_files(*_DATABASE_PATTERNS)


def get_cache_usage() -> CacheUsage:
    """Return the location, size and size limit of the measurement cache."""
    size_bytes = 0
    for path in _find_files(*_DATABASE_PATTERNS, _LEGACY_ENTRY_PATTERN):
        with suppress(OSError):
            size_bytes += path.stat().st_size
    return CacheUsage(_get_store_directory(), size_bytes, _read_limit_bytes())


def count_cached_measurements() -> int:
    """Return the number of cached measurements, without creating a database."""
    if not _find_files(diskcache.core.DBNAME):
        return 0
    with closing(CacheStore()) as store:
        return store.count_values() // _KEYS_PER_MEASUREMENT


def clear_cache() -> None:
    """Delete every measurement, including those of release 0.1. Other files in the directory are kept."""
    try:
        _delete_files(*_DATABASE_PATTERNS, _LEGACY_ENTRY_PATTERN, TEMPORARY_FILE_PATTERN)
    except OSError as error:
        raise OutputError(
            f"Cannot clear {_get_store_directory()}: {error.strerror}.", code=ErrorCode.WRITE_FAILED
        ) from error


def _list_result_codes(error: BaseException | None) -> set[int]:
    """Return the primary SQLite result codes of ``error`` and its context: a failed rollback hides its cause."""
    result_codes = set()
    while error is not None:
        result_codes.add(getattr(error, "sqlite_errorcode", 0) & _PRIMARY_RESULT_CODE_MASK)
        error = error.__context__
    return result_codes


def _read_limit_bytes() -> int:
    limit_text = os.environ.get(_LIMIT_VARIABLE) or str(_DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        limit_gb = float(limit_text)
        if 0 < limit_gb < _MAX_LIMIT_GB:
            return round(limit_gb * _BYTES_PER_GB)
    raise InputError(
        f"{_LIMIT_VARIABLE} is {limit_text!r}. Set it to a positive number of gigabytes.",
        code=ErrorCode.INVALID_PARAMETER,
    )


def _get_store_directory() -> Path | None:
    root = get_cache_root()
    return None if root is None else root / DIRECTORY_NAME


def _find_files(*patterns: str) -> list[Path]:
    directory = _get_store_directory()
    if directory is None:
        return []
    with suppress(OSError):
        return [path for pattern in patterns for path in directory.glob(pattern)]
    return []


def _delete_files(*patterns: str) -> None:
    for path in _find_files(*patterns):
        path.unlink(missing_ok=True)
