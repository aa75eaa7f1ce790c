"""One self-contained audio file within a file on disk, which may be a concatenation of several."""

from dataclasses import dataclass
from typing import Literal

type ByteOrder = Literal["little", "big"]


@dataclass(frozen=True)
class RawPcm:
    """Samples from byte ``offset`` of a part, for ``size`` bytes, to be read by the FFmpeg raw ``demuxer``.

    Attributes
    ----------
    demuxer : str
        The name of FFmpeg's demuxer, such as ``s16be``.
    rate_hz : int
        The sample rate.
    channel_count : int
        The number of channels.
    offset : int
        The byte offset of the samples in the part.
    size : int
        The byte count of the samples.
    """

    demuxer: str
    rate_hz: int
    channel_count: int
    offset: int
    size: int


@dataclass(frozen=True)
class Part:
    """The properties of a container's structure that FFmpeg misreads or ignores.

    Attributes
    ----------
    size : int
        The byte count up to the next part, or to the end of the file.
    is_wav : bool
        Whether the container is WAV.
    is_mp4 : bool
        Whether the container is mp4.
    has_stale_header : bool
        Whether samples continue past the declared length of a WAV or an AIFF, as after a recorder crashes.
    is_truncated : bool
        Whether the container ends inside a structure, or without its end-of-stream mark.
    is_fragmented : bool
        Whether it is an mp4 whose duration is only that of the fragments that are present.
    has_frame_count : bool
        Whether an MP3 declares its length. FFmpeg otherwise estimates it from the first frames.
    length_s : float
        The declared length of a WAV.
    raw_pcm : RawPcm or None
        The samples of a big-endian WAV, which FFmpeg's WAV demuxer reads as little-endian.
    """

    size: int
    is_wav: bool = False
    is_mp4: bool = False
    has_stale_header: bool = False
    is_truncated: bool = False
    is_fragmented: bool = False
    has_frame_count: bool = False
    length_s: float = 0
    raw_pcm: RawPcm | None = None


def is_placeholder_size(size: int) -> bool:
    """Return whether ``size`` is about 2**31, 2**32 or 2**63 and up, as left by a writer that cannot seek.

    Parameters
    ----------
    size : int
        A byte count from a header.

    Returns
    -------
    bool
        True if ``size`` is not a real length.
    """
    return 0x7FFF0000 <= size < 0x80010000 or 0xFFFF0000 <= size < 0x100010000 or size >= 1 << 62
