"""Parse WAV and AIFF chunks, whose declared lengths may be stale, placeholders, or only the first part's."""

import re
import struct
from dataclasses import dataclass

from psyvox.errors import RecordingError
from psyvox.io.audio.byte_range import ByteRange
from psyvox.io.audio.concatenation import ByteOrder, Part, RawPcm, is_placeholder_size
from psyvox.reasons import ReasonCode

WAV_SIGNATURE = re.compile(rb"(?:RIFF|RIFX|RF64|BW64)....WAVE", re.DOTALL)
AIFF_SIGNATURE = re.compile(rb"FORM....AIF[FC]", re.DOTALL)

_FILE_HEADER_BYTES = 12
_FORM_TYPE_OFFSET = 8
_CHUNK_HEADER_BYTES = 8
_FORMAT_CHUNK_BYTES = 28  # up to the format tag in an extensible format's GUID
_MAX_PADDING_BYTES = 128  # the size of an ID3v1 tag
_EXTENSIBLE_FORMAT_TAG = 0xFFFE
# By format tag and bytes per sample.
_BIG_ENDIAN_DEMUXERS = {
    (1, 1): "u8", (1, 2): "s16be", (1, 3): "s24be", (1, 4): "s32be",
    (3, 4): "f32be", (3, 8): "f64be", (6, 1): "alaw", (7, 1): "mulaw",
}  # fmt: skip


@dataclass(frozen=True)
class _SampleChunk:
    """The offset and declared size of the chunk that holds the samples, and the body of the ``fmt`` chunk before it."""

    offset: int
    size: int
    format_chunk: bytes

    @property
    def padded_end(self) -> int:
        return self.offset + self.size + self.size % 2


def scan_wav(byte_range: ByteRange) -> Part:
    """Describe the WAV file at the start of ``byte_range``.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    byte_order: ByteOrder = "big" if byte_range.read_bytes_at(0, 4) == b"RIFX" else "little"
    chunk = _find_sample_chunk(byte_range, b"data", byte_order)
    if chunk is None:
        return Part(byte_range.size, is_wav=True)
    size = _find_next_part(byte_range, chunk, WAV_SIGNATURE, byte_order)
    has_stale_header = _has_samples_at(byte_range, chunk.padded_end, size, byte_order)
    bytes_per_s = int.from_bytes(chunk.format_chunk[8:12], byte_order)
    length_s = chunk.size / bytes_per_s if bytes_per_s and not is_placeholder_size(chunk.size) else 0
    raw_pcm = None
    if byte_order == "big":
        available_bytes = size - chunk.offset
        raw_pcm = _describe_big_endian_pcm(
            chunk, available_bytes if has_stale_header else min(chunk.size, available_bytes)
        )
    return Part(size, is_wav=True, has_stale_header=has_stale_header, length_s=length_s, raw_pcm=raw_pcm)


def scan_aiff(byte_range: ByteRange) -> Part:
    """Describe the AIFF file at the start of ``byte_range``.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    chunk = _find_sample_chunk(byte_range, b"SSND", "big")
    if chunk is None:
        return Part(byte_range.size)
    size = _find_next_part(byte_range, chunk, AIFF_SIGNATURE, "big")
    return Part(size, has_stale_header=_has_samples_at(byte_range, chunk.padded_end, size, "big"))


def _find_sample_chunk(byte_range: ByteRange, chunk_id: bytes, byte_order: ByteOrder) -> _SampleChunk | None:
    offset = _FILE_HEADER_BYTES
    format_chunk = b""
    rf64_size = None
    while header := byte_range.read_bytes_at(offset, _CHUNK_HEADER_BYTES):
        # An id of zeros ends the search: a file that was allocated and never filled has millions of empty chunks.
        if len(header) < _CHUNK_HEADER_BYTES or not any(header[:4]):
            break
        size = int.from_bytes(header[4:], byte_order)
        offset += _CHUNK_HEADER_BYTES
        if header[:4] == chunk_id:
            return _SampleChunk(offset, size if rf64_size is None else rf64_size, format_chunk)
        if header[:4] == b"fmt ":
            format_chunk = byte_range.read_bytes_at(offset, _FORMAT_CHUNK_BYTES)
        if header[:4] == b"ds64":
            rf64_size = int.from_bytes(byte_range.read_bytes_at(offset + 8, 8), byte_order)
        offset += size + size % 2
    return None


def _find_next_part(
    byte_range: ByteRange, chunk: _SampleChunk, signature: re.Pattern[bytes], byte_order: ByteOrder
) -> int:
    """Return the offset of the next file header, or ``data.size``. Samples are searched only if their size is wrong."""
    declared_end = chunk.offset + chunk.size
    is_size_valid = declared_end <= byte_range.size and not _has_samples_at(
        byte_range, chunk.padded_end, byte_range.size, byte_order
    )
    form_type = byte_range.read_bytes_at(_FORM_TYPE_OFFSET, 4)
    search_offset = declared_end if is_size_valid else chunk.offset
    for offset in byte_range.find_markers((form_type,), search_offset + _FORM_TYPE_OFFSET):
        if signature.match(byte_range.read_bytes_at(offset - _FORM_TYPE_OFFSET, _FILE_HEADER_BYTES)):
            return offset - _FORM_TYPE_OFFSET
    return byte_range.size


def _has_samples_at(byte_range: ByteRange, offset: int, end: int, byte_order: ByteOrder) -> bool:
    """Return whether the bytes from ``offset`` to ``end`` are neither padding, a tag nor another chunk."""
    if end - offset <= _MAX_PADDING_BYTES:
        return False
    header = byte_range.read_bytes_at(offset, _CHUNK_HEADER_BYTES)
    has_chunk_id = header[:4].replace(b" ", b"").replace(b"_", b"").isalnum()
    is_chunk = has_chunk_id and int.from_bytes(header[4:], byte_order) <= end - offset
    return not (is_chunk or header.startswith(b"ID3"))


def _describe_big_endian_pcm(chunk: _SampleChunk, size: int) -> RawPcm:
    fields = struct.unpack(">HHI4xH10xHH", chunk.format_chunk.ljust(_FORMAT_CHUNK_BYTES, b"\0"))
    format_tag, channel_count, rate_hz, frame_bytes, *subformat = fields
    if format_tag == _EXTENSIBLE_FORMAT_TAG:  # writers swap either the first 2 or the first 4 bytes of the GUID
        format_tag = subformat[0] or subformat[1]
    demuxer = _BIG_ENDIAN_DEMUXERS.get((format_tag, frame_bytes // channel_count)) if channel_count else None
    if demuxer is None:
        raise RecordingError(
            f"undecodable: a big-endian WAV with format tag {format_tag}. Convert it to PCM WAV",
            code=ReasonCode.UNDECODABLE,
        )
    return RawPcm(demuxer, rate_hz, channel_count, chunk.offset, size)
