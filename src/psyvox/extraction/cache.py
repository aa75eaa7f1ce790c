"""Cache measurements between runs, keyed on the audio content, the selection, the settings and the source code.

A recording has one entry, to which each feature set is added when it is first requested, so that all jobs share it.
The key covers the code that all sets share. The entry holds a digest of each set's own code, checked on reading.
Only the process that runs the job accesses the cache, so a cluster's workers store no measurement on their hosts.
"""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypedDict

from psyvox.extraction.cache_entry import (
    ENTRY_FORMAT_VERSION,
    MeasurementRecord,
    deserialize_frames,
    deserialize_measurement,
    serialize_frames,
    serialize_measurement,
)
from psyvox.extraction.cache_store import CacheStore
from psyvox.extraction.recording_features import Measurement, MeasurementRequest, measure_file
from psyvox.features.sets import FEATURE_SETS
from psyvox.utils.progress import ProgressCallback
from psyvox.utils.source_digests import MEASUREMENT_LIBRARIES, compute_dependency_digest, get_library_versions

_HASH_THREAD_COUNT = 4
_MIN_THREADED_HASH_BYTES = 4_000_000
_LOOKUP_STAGE = "Looking in the cache"

type _FileState = tuple[int, int, int, int]


class _FileSnapshot(NamedTuple):
    """The digest of a file's content (None if unreadable), and the file's state just before it was read."""

    content_digest: str | None
    state: _FileState | None


class _EntryHeader(TypedDict):
    """The JSON part of an entry. The frames are stored under a second key."""

    measurement: MeasurementRecord
    frame_names: list[str]
    frames_digest: str
    set_digests: dict[str, str | None]


class MeasurementCache:
    """The cache entries of a set of audio files. Without files or a writable directory, every read misses.

    Parameters
    ----------
    file_sizes : dict of Path to int
        The size in bytes of each file. The files are hashed on construction.
    progress : callable
        Receives the progress of the hashing.
    """

    def __init__(self, file_sizes: dict[Path, int], progress: ProgressCallback) -> None:
        self._store = CacheStore() if file_sizes else None
        self._snapshots: dict[Path, _FileSnapshot] = {}
        if self._store and self._store.is_open:
            self._snapshots = _hash_files(file_sizes, progress)

    def read_measurement(self, request: MeasurementRequest, *, include_frames: bool) -> Measurement | None:
        """Read the cached sets of a recording whose code is unchanged.

        Parameters
        ----------
        request : MeasurementRequest
            Identifies the entry. Its ``set_names`` are ignored.
        include_frames : bool
            Also read the frames.

        Returns
        -------
        Measurement or None
            None if the entry is absent or corrupt.
        """
        key = self._make_key(request)
        if key is None or self._store is None:
            return None
        entry_bytes = self._store.read_value(key) or b""
        checksum, _, header_bytes = entry_bytes.partition(b" ")
        if checksum != _compute_checksum(key, header_bytes):
            return None
        header: _EntryHeader = json.loads(header_bytes)

        frames = {}
        if include_frames:
            frame_bytes = self._store.read_value(f"{key}.frames") or b""
            if _compute_digest(frame_bytes) != header["frames_digest"]:
                return None
            frames = deserialize_frames(frame_bytes, header["frame_names"])
        measurement = deserialize_measurement(header["measurement"], frames)

        set_digests = header["set_digests"]
        valid_sets = tuple(name for name, digest in set_digests.items() if digest == _compute_set_digest(name))
        if len(valid_sets) == len(set_digests):
            return measurement
        return measurement.select_sets(valid_sets, frame_sets=valid_sets)

    def add_measurement(self, request: MeasurementRequest, measurement: Measurement) -> None:
        """Merge the sets of ``measurement`` into the entry of ``request``.

        Nothing is stored if the failure is transient, the file has changed since it was hashed, or the disk is full.
        """
        key = self._make_key(request)
        if key is None or self._store is None:
            return
        if measurement.is_transient or _get_file_state(request.path) != self._snapshots[request.path].state:
            return
        cached_measurement = self.read_measurement(request, include_frames=True)
        if cached_measurement is not None:
            measurement = cached_measurement | measurement

        frame_bytes = serialize_frames(measurement.frames)
        header: _EntryHeader = {
            "measurement": serialize_measurement(measurement),
            "frame_names": list(measurement.frames),
            "frames_digest": _compute_digest(frame_bytes),
            "set_digests": {name: _compute_set_digest(name) for name in measurement.set_names},
        }
        header_bytes = json.dumps(header).encode()
        entry_bytes = _compute_checksum(key, header_bytes) + b" " + header_bytes
        self._store.write_values({key: entry_bytes, f"{key}.frames": frame_bytes})

    def close(self) -> None:
        """Close the database connection."""
        if self._store:
            self._store.close()

    def _make_key(self, request: MeasurementRequest) -> str | None:
        """Return the key of ``request``, or None if its file was not hashed."""
        snapshot = self._snapshots.get(request.path)
        if snapshot is None or snapshot.content_digest is None:
            return None
        key_fields = (
            ENTRY_FORMAT_VERSION,
            snapshot.content_digest,
            request.selection,
            request.settings,
            request.encoder_revision,
            compute_dependency_digest(measure_file.__module__),
            get_library_versions(*MEASUREMENT_LIBRARIES),
        )
        return _compute_digest(repr(key_fields).encode())


@cache
def _compute_set_digest(set_name: str) -> str | None:
    """Return a digest of the code and libraries of one set, or None if there is no such set."""
    feature_set = FEATURE_SETS.get(set_name)
    if feature_set is None:
        return None
    return compute_dependency_digest(feature_set.module_name) + get_library_versions(*feature_set.libraries)


def _hash_files(file_sizes: dict[Path, int], progress: ProgressCallback) -> dict[Path, _FileSnapshot]:
    """Return a snapshot of each file. Large files are hashed in a thread pool."""
    executor = ThreadPoolExecutor(_HASH_THREAD_COUNT)
    try:
        futures = {
            path: executor.submit(_hash_file, path)
            for path, size_bytes in file_sizes.items()
            if size_bytes > _MIN_THREADED_HASH_BYTES
        }
        snapshots = {}
        for completed_count, path in enumerate(file_sizes):
            progress(_LOOKUP_STAGE, completed_count, len(file_sizes))
            snapshots[path] = futures[path].result() if path in futures else _hash_file(path)
        progress(_LOOKUP_STAGE, len(file_sizes), len(file_sizes))
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
    return snapshots


def _hash_file(path: Path) -> _FileSnapshot:
    state = _get_file_state(path)
    with suppress(OSError), path.open("rb") as file:
        return _FileSnapshot(hashlib.file_digest(file, "sha256").hexdigest(), state)
    return _FileSnapshot(None, state)


def _get_file_state(path: Path) -> _FileState | None:
    """Return the metadata that changes when ``path`` is modified or replaced, or None if it is inaccessible."""
    try:
        file_stat = path.stat()
    except OSError:
        return None
    return file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns, file_stat.st_ino


def _compute_checksum(key: str, header_bytes: bytes) -> bytes:
    return _compute_digest(key.encode() + header_bytes).encode()


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
