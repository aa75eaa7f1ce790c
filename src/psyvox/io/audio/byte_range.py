"""A read-only view of part of an open file."""

import io
from collections.abc import Iterator
from typing import BinaryIO

_SEARCH_BYTES = 1 << 16


class ByteRange:
    """The ``size`` bytes of ``file`` from ``start``, as a seekable file object whose offsets count from 0.

    Parameters
    ----------
    file : BinaryIO
        An open, seekable file.
    start : int
        The offset in ``file`` of the first byte.
    size : int
        The number of bytes.
    """

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self.size = size
        self._file = file
        self._start = start
        self._position = 0
        self.name = file.name  # FFmpeg takes the extension as a hint where the content is ambiguous

    def read_bytes_at(self, offset: int, byte_count: int) -> bytes:
        """Return up to ``byte_count`` bytes from ``offset``, without moving the position.

        Parameters
        ----------
        offset : int
            The offset within the range.
        byte_count : int
            The maximum number of bytes.

        Returns
        -------
        bytes
            Empty if ``offset`` is outside the range.
        """
        if not 0 <= offset < self.size:
            return b""
        self._file.seek(self._start + offset)
        return self._file.read(min(byte_count, self.size - offset))

    def find_markers(self, markers: tuple[bytes, ...], start: int) -> Iterator[int]:
        """Yield the offset of each occurrence of any of ``markers`` from ``start``, in ascending order.

        Parameters
        ----------
        markers : tuple[bytes, ...]
            The byte strings to search for.
        start : int
            The offset at which the search starts.

        Yields
        ------
        int
            An offset within the range.
        """
        overlap_bytes = max(map(len, markers)) - 1
        for chunk_start in range(start, self.size, _SEARCH_BYTES):
            chunk = self.read_bytes_at(chunk_start, _SEARCH_BYTES + overlap_bytes)
            indices = []
            for marker in markers:
                index = chunk.find(marker)
                while 0 <= index < _SEARCH_BYTES:
                    indices.append(index)
                    index = chunk.find(marker, index + 1)
            yield from (chunk_start + index for index in sorted(indices))

    def read(self, byte_count: int) -> bytes:
        """Return up to ``byte_count`` bytes from the position, and advance it."""
        data = self.read_bytes_at(self._position, byte_count)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Move the position, and return it."""
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}[whence]
        return self._position

    def tell(self) -> int:
        """Return the position."""
        return self._position
