"""Find where an MP3 file ends, and whether an MP3 or ADTS (raw AAC) file ends in the middle of a frame."""

import re

from psyvox.io.audio.byte_range import ByteRange
from psyvox.io.audio.concatenation import Part

_ID3V1_BYTES = 128
_ID3V2_HEADER_BYTES = 10
_ID3V2_HEADER = re.compile(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}", re.DOTALL)
_MPEG_AUDIO_SYNC = re.compile(rb"\xff[\xe2-\xe7\xf2-\xf7\xfa-\xff]")
# The frame that starts an encoder's output: a header, side information of zeros, and the tag.
_XING_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{4}(?:\0{7}|\0{15}|\0{30})(?:Xing|Info)", re.DOTALL)
_XING_TAG_OFFSETS = (13, 21, 36)
_XING_HAS_FRAMES_AND_BYTES = 3
_MP3_HEADER_SEARCH_BYTES = 4096

_ADTS_SYNC = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")
_LAYER_3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_FRAME_HEADER_BYTES = 6
_TAIL_BYTES = 8192
_MIN_CHAINED_FRAME_COUNT = 3
# By the indices in a frame header; 0 is invalid. MPEG-2 halves the sample rates, and MPEG-2.5 quarters them.
_MPEG_1_BIT_RATES_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG_2_BIT_RATES_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG_1_RATES_HZ = (44100, 48000, 32000, 0)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}
_MPEG_1_FRAME_SAMPLES = 1152
_MPEG_2_FRAME_SAMPLES = 576


def scan_mpeg_frames(byte_range: ByteRange) -> Part:
    """Search for the tag or Xing frame that starts the next MP3 file. Data in another format is a single part.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    audio_offset = _skip_id3v2_tags(byte_range, 0)
    header = byte_range.read_bytes_at(audio_offset, _MP3_HEADER_SEARCH_BYTES)
    has_frame_count = b"Xing" in header or b"Info" in header
    if _ADTS_SYNC.match(header):
        return Part(byte_range.size, is_truncated=_has_partial_last_frame(byte_range, byte_range.size, header[:2]))
    if not _MPEG_AUDIO_SYNC.match(header):
        return Part(byte_range.size, has_frame_count=has_frame_count)
    search_offset = audio_offset + max(_XING_TAG_OFFSETS) + 1
    if xing_frame := _XING_FRAME.match(header):
        fields = header[xing_frame.end() :]
        has_size = int.from_bytes(fields[:4]) & _XING_HAS_FRAMES_AND_BYTES == _XING_HAS_FRAMES_AND_BYTES
        if has_size and 0 <= byte_range.size - audio_offset - int.from_bytes(fields[8:12]) <= _ID3V1_BYTES:
            return Part(byte_range.size, has_frame_count=True)
    marker_offsets = byte_range.find_markers((b"ID3", b"TAG", b"Xing", b"Info"), search_offset)
    start_offsets = (_locate_mp3_start(byte_range, offset, header[:2]) for offset in marker_offsets)
    size = next((offset for offset in start_offsets if offset > audio_offset), byte_range.size)
    return Part(
        size, is_truncated=_has_partial_last_frame(byte_range, size, header[:2]), has_frame_count=has_frame_count
    )


def _locate_mp3_start(byte_range: ByteRange, marker_offset: int, frame_sync: bytes) -> int:
    """Return the offset of the MP3 file that a marker indicates, or 0 if its bytes occur there by chance."""
    marker = byte_range.read_bytes_at(marker_offset, 3)
    if marker == b"ID3":
        is_followed_by_audio = _MPEG_AUDIO_SYNC.match(
            byte_range.read_bytes_at(_skip_id3v2_tags(byte_range, marker_offset), 2)
        )
        return marker_offset if is_followed_by_audio else 0
    if marker == b"TAG":
        tag_end = marker_offset + _ID3V1_BYTES
        return tag_end if byte_range.read_bytes_at(tag_end, 2) == frame_sync else 0
    for tag_offset in _XING_TAG_OFFSETS:
        if _XING_FRAME.fullmatch(byte_range.read_bytes_at(marker_offset - tag_offset, tag_offset + 4)):
            return marker_offset - tag_offset
    return 0


def _skip_id3v2_tags(byte_range: ByteRange, offset: int) -> int:
    """Return the offset after any ID3v2 tags at ``offset``."""
    while _ID3V2_HEADER.match(header := byte_range.read_bytes_at(offset, _ID3V2_HEADER_BYTES)):
        offset += _ID3V2_HEADER_BYTES + sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))
    return offset


def _has_partial_last_frame(byte_range: ByteRange, end: int, frame_sync: bytes) -> bool:
    """Return whether the chain of frames that start with ``frame_sync`` overruns ``end``."""
    tail_start = max(end - _TAIL_BYTES, 0)
    tail = byte_range.read_bytes_at(tail_start, end - tail_start)
    for match in re.finditer(re.escape(frame_sync), tail):
        offset = match.start()
        frame_count = 0
        while tail.startswith(frame_sync, offset):
            frame_size = _get_frame_size(tail, offset)
            if not frame_size:
                break
            offset += frame_size
            frame_count += 1
        if frame_count >= _MIN_CHAINED_FRAME_COUNT:
            return offset > len(tail) or (offset < len(tail) and frame_sync.startswith(tail[offset : offset + 2]))
    return False


def _get_frame_size(buffer: bytes, offset: int) -> int:
    """Return the byte count of the ADTS or MPEG layer III frame at ``offset``, or 0 if it states none."""
    header = buffer[offset : offset + _FRAME_HEADER_BYTES]
    if len(header) < _FRAME_HEADER_BYTES:
        return 0
    if _ADTS_SYNC.match(header):
        return int.from_bytes(header[3:6]) >> 5 & 0x1FFF
    if not _LAYER_3_SYNC.match(header):
        return 0
    rate_divisor = _RATE_DIVISORS[header[1] >> 3 & 3]
    rate_hz = _MPEG_1_RATES_HZ[header[2] >> 2 & 3] // rate_divisor
    bit_rate_kbps = (_MPEG_1_BIT_RATES_KBPS if rate_divisor == 1 else _MPEG_2_BIT_RATES_KBPS)[header[2] >> 4]
    if not rate_hz or not bit_rate_kbps:
        return 0
    sample_count = _MPEG_1_FRAME_SAMPLES if rate_divisor == 1 else _MPEG_2_FRAME_SAMPLES
    padding_bytes = header[2] >> 1 & 1
    return sample_count * bit_rate_kbps * 1000 // (8 * rate_hz) + padding_bytes
