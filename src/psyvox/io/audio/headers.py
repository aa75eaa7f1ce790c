"""Split a file into its concatenated parts, by the headers of their containers."""

import os
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from psyvox.io.audio.byte_range import ByteRange
from psyvox.io.audio.concatenation import Part, is_placeholder_size
from psyvox.io.audio.containers import EBML_ID, scan_caf, scan_flac, scan_matroska, scan_mp4, scan_ogg
from psyvox.io.audio.mpeg_frames import scan_mpeg_frames
from psyvox.io.audio.wav_chunks import AIFF_SIGNATURE, WAV_SIGNATURE, scan_aiff, scan_wav

_HEADER_BYTES = 24
_MIN_CACHED_BYTES = 1 << 22
_SCANNERS = {b"OggS": scan_ogg, EBML_ID: scan_matroska, b"fLaC": scan_flac, b"caff": scan_caf}
_ASF_HEADER_GUID = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
_ASF_FILE_PROPERTIES_GUID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")


def scan_parts(path: Path, file: BinaryIO) -> tuple[Part, ...]:
    """Describe each part of ``file``, which is open on ``path``. An ordinary file has one.

    Parameters
    ----------
    path : Path
        The file's path, which is the cache key for a large file.
    file : BinaryIO
        The open file.

    Returns
    -------
    tuple[Part, ...]
        The parts in file order, or none if the file is empty.
    """
    file_stat = os.fstat(file.fileno())
    if file_stat.st_size < _MIN_CACHED_BYTES:
        return _scan_file(file, file_stat.st_size)
    return _scan_large_file(path.absolute(), file_stat.st_size, file_stat.st_mtime_ns)


@lru_cache(maxsize=32)
def _scan_large_file(path: Path, size: int, _modified_ns: int) -> tuple[Part, ...]:
    """Cache the scan, which may read the whole file, across the rows that select time ranges from it."""
    with path.open("rb") as file:
        return _scan_file(file, size)


def _scan_file(file: BinaryIO, size: int) -> tuple[Part, ...]:
    parts = []
    offset = 0
    while offset < size:
        parts.append(_scan_part(ByteRange(file, offset, size - offset)))
        offset += parts[-1].size
    return tuple(parts)


def _scan_part(byte_range: ByteRange) -> Part:
    header = byte_range.read_bytes_at(0, _HEADER_BYTES)
    if WAV_SIGNATURE.match(header):
        return scan_wav(byte_range)
    if AIFF_SIGNATURE.match(header):
        return scan_aiff(byte_range)
    if header[4:8] == b"ftyp":
        return scan_mp4(byte_range)
    if scanner := _SCANNERS.get(header[:4]):
        return scanner(byte_range)
    declared_size = _read_declared_size(byte_range, header)
    if declared_size <= _HEADER_BYTES or is_placeholder_size(declared_size):
        return scan_mpeg_frames(byte_range)
    next_header = byte_range.read_bytes_at(declared_size, _HEADER_BYTES)
    has_next_part = next_header[:4] == header[:4] and _read_declared_size(byte_range, next_header) > 0
    return Part(declared_size if has_next_part else byte_range.size, is_truncated=declared_size > byte_range.size)


def _read_declared_size(byte_range: ByteRange, header: bytes) -> int:
    """Return the file size in the header of a Wave64, AVI, AU, NSP or ASF file, or 0 for another format."""
    if header.startswith(b"riff"):
        return int.from_bytes(header[16:24], "little")
    if header.startswith(b"RIFF") and header[8:12] == b"AVI ":
        return 8 + int.from_bytes(header[4:8], "little")
    if header.startswith(b".snd"):
        return int.from_bytes(header[4:8]) + int.from_bytes(header[8:12])
    if header.startswith(b"FORMDS16"):
        return 12 + int.from_bytes(header[8:12], "little")
    if header.startswith(_ASF_HEADER_GUID):
        properties_offset = next(byte_range.find_markers((_ASF_FILE_PROPERTIES_GUID,), 0), byte_range.size)
        return int.from_bytes(byte_range.read_bytes_at(properties_offset + 40, 8), "little")
    return 0
