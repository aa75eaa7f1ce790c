"""Find where an Ogg, Matroska, mp4, FLAC or CAF file ends, and whether it is truncated.

FFmpeg reports neither. Each function describes the file at the start of ``byte_range``.
"""

import re

from psyvox.io.audio.byte_range import ByteRange
from psyvox.io.audio.concatenation import Part

EBML_ID = b"\x1a\x45\xdf\xa3"

_OGG_HEADER_BYTES = 27
_OGG_MAX_SEGMENT_COUNT = 255
_OGG_FIRST_PAGE_FLAG = 2
_OGG_LAST_PAGE_FLAG = 4

_SEGMENT_ID = b"\x18\x53\x80\x67"
_CLUSTER_ID = b"\x1f\x43\xb6\x75"
_MAX_EBML_HEADER_BYTES = 12
_EBML_DOCUMENT_HEADER_BYTES = 64
_CLUSTER_FIRST_CHILD_IDS = (b"\xe7", b"\xbf")  # a timestamp or a CRC
_EBML_DOCUMENT_TYPE = re.compile(rb"\x42\x82.{1,8}(?:webm|matroska)", re.DOTALL)

_MP4_MAX_BOX_HEADER_BYTES = 16
_FLAC_STREAMINFO_HEADERS = (b"\0\0\0\x22", b"\x80\0\0\x22")
_CAF_FILE_HEADER_BYTES = 8
_CAF_CHUNK_HEADER_BYTES = 12


def scan_ogg(byte_range: ByteRange) -> Part:
    """Walk the pages up to the next link of a chain. A complete stream ends with a page that is flagged as its last.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    offset = 0
    open_serial_numbers: set[bytes] = set()
    has_data_pages = False
    while header := byte_range.read_bytes_at(offset, _OGG_HEADER_BYTES + _OGG_MAX_SEGMENT_COUNT):
        if len(header) < _OGG_HEADER_BYTES:
            break
        if not header.startswith(b"OggS"):
            offset = next(byte_range.find_markers((b"OggS\0",), offset), byte_range.size)
            continue
        flags = header[5]
        serial_number = header[14:18]
        if flags & _OGG_FIRST_PAGE_FLAG:
            if has_data_pages:
                return Part(offset, is_truncated=bool(open_serial_numbers))
            open_serial_numbers.add(serial_number)
        else:
            has_data_pages = True
        header_size = _OGG_HEADER_BYTES + header[26]
        page_end = offset + header_size + sum(header[_OGG_HEADER_BYTES:header_size])
        if flags & _OGG_LAST_PAGE_FLAG and page_end <= byte_range.size:
            open_serial_numbers.discard(serial_number)
        # If no page follows, this one may be truncated, with the next link starting inside its declared size.
        offset = (
            page_end if page_end == byte_range.size or byte_range.read_bytes_at(page_end, 4) == b"OggS" else offset + 1
        )
    return Part(byte_range.size, is_truncated=bool(open_serial_numbers))


def scan_matroska(byte_range: ByteRange) -> Part:
    """Check that the last element is whole. A live recording states no size for its segment or its clusters.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    segment_offset = next(byte_range.find_markers((_SEGMENT_ID,), 0), byte_range.size)
    _, body_offset, body_size = _read_ebml_header(byte_range, segment_offset)
    if body_size is not None and body_offset + body_size == byte_range.size:
        return Part(byte_range.size)
    size = byte_range.size
    last_cluster_offset = body_offset
    for offset in byte_range.find_markers((EBML_ID, _CLUSTER_ID), body_offset):
        element_id, child_offset, _ = _read_ebml_header(byte_range, offset)
        if element_id == EBML_ID and _EBML_DOCUMENT_TYPE.search(
            byte_range.read_bytes_at(child_offset, _EBML_DOCUMENT_HEADER_BYTES)
        ):
            size = offset
            break
        if element_id == _CLUSTER_ID and byte_range.read_bytes_at(child_offset, 1) in _CLUSTER_FIRST_CHILD_IDS:
            last_cluster_offset = offset
    if body_size:
        return Part(size, is_truncated=body_offset + body_size > size)
    offset = last_cluster_offset
    while offset < size:
        _, body_offset, body_size = _read_ebml_header(byte_range, offset)
        offset = body_offset + (body_size or 0)
    return Part(size, is_truncated=offset > size)


def _read_ebml_header(byte_range: ByteRange, offset: int) -> tuple[bytes, int, int | None]:
    """Return an element's id, body offset and body size (None if unknown). An invalid one extends past the end."""
    header = byte_range.read_bytes_at(offset, _MAX_EBML_HEADER_BYTES).ljust(_MAX_EBML_HEADER_BYTES, b"\0")
    id_width = 9 - header[0].bit_length()
    size_width = 9 - header[id_width].bit_length()
    if id_width > 4 or size_width > 8:
        return b"", byte_range.size + 1, None
    size_mask = (1 << 7 * size_width) - 1
    size = int.from_bytes(header[id_width : id_width + size_width]) & size_mask
    return header[:id_width], offset + id_width + size_width, None if size == size_mask else size


def scan_mp4(byte_range: ByteRange) -> Part:
    """Walk the top-level boxes up to the next ``ftyp`` that follows media data.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    offset = 0
    box_types: set[bytes] = set()
    box_type = b""
    while header := byte_range.read_bytes_at(offset, _MP4_MAX_BOX_HEADER_BYTES):
        if not header[4:8].isalnum():
            break
        if header[4:8] == b"ftyp" and {b"moov", b"mdat"} <= box_types:
            return Part(offset, is_mp4=True)
        box_type = header[4:8]
        box_types.add(box_type)
        size = int.from_bytes(header[:4])
        if size == 1:  # A 64-bit size follows the type.
            size = int.from_bytes(header[8:])
        offset += size or byte_range.size - offset
    is_truncated = box_type == b"moof" or (box_type == b"mdat" and offset > byte_range.size)
    return Part(byte_range.size, is_mp4=True, is_truncated=is_truncated, is_fragmented=b"moof" in box_types)


def scan_flac(byte_range: ByteRange) -> Part:
    """Search for the next stream marker with its STREAMINFO block header.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    markers = byte_range.find_markers((b"fLaC",), 4)
    offsets = (offset for offset in markers if byte_range.read_bytes_at(offset + 4, 4) in _FLAC_STREAMINFO_HEADERS)
    return Part(next(offsets, byte_range.size))


def scan_caf(byte_range: ByteRange) -> Part:
    """Walk the chunks up to the next file header. A size of -1 extends to the end of the file.

    Parameters
    ----------
    byte_range : ByteRange
        The bytes from the start of the part to the end of the file.

    Returns
    -------
    Part
        The size and structure of the part at the start of ``byte_range``.
    """
    offset = _CAF_FILE_HEADER_BYTES
    while header := byte_range.read_bytes_at(offset, _CAF_CHUNK_HEADER_BYTES):
        if not header[:4].isalnum():
            break
        if header.startswith(b"caff"):
            return Part(offset)
        size = int.from_bytes(header[4:], signed=True)
        offset = byte_range.size if size < 0 else offset + _CAF_CHUNK_HEADER_BYTES + size
        if header.startswith(b"data") and offset > byte_range.size:
            return Part(byte_range.size, is_truncated=True)
    return Part(byte_range.size)
