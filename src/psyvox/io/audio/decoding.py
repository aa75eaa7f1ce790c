"""Decode the audio track of an audio or video file with PyAV, one block at a time."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from psyvox.errors import RecordingError
from psyvox.io.audio.byte_range import ByteRange
from psyvox.io.audio.concatenation import Part
from psyvox.io.audio.headers import scan_parts
from psyvox.reasons import ReasonCode
from psyvox.utils.typing import FloatArray

BLOCK_SAMPLES = 1 << 16

# Self-contained formats only, and no protocol: FFmpeg would follow a playlist to other files and addresses.
_WHITELIST_OPTIONS = {
    "protocol_whitelist": "none",
    "format_whitelist": (
        "wav,w64,flac,aiff,au,caf,nistsphere,nsp,ircam,voc,wv,ape,tta,shn,mp3,aac,ac3,eac3,amr,dss,qcp,oma,"
        "mov,ogg,matroska,asf,avi,flv,mxf,rm,mpeg,mpegts"
    ),
}
# After a seek, these report a sample-accurate position (Matroska to a millisecond). WMA and ADPCM do not.
_SEEKABLE_FORMATS = ("flac", "mov", "mp3", "aac", "ogg", "matroska")
_MIN_SEEK_S = 5
_SEEK_PREROLL_S = 1
_DECLARED_LENGTH_FORMATS = ("aiff", "flac", "mov", "nistsphere")
# These timestamp their packets, and continue past a dropout with no error. Their jitter is below `_MIN_DROPOUT_S`.
_TIMESTAMPED_FORMATS = ("mov", "ogg", "matroska", "asf", "flv", "mpeg", "mpegts")
_MIN_DROPOUT_S = 0.2
_MAX_DROPOUT_S = 3600
_FORMAT_CHANGE_MESSAGE = "its sample rate or channel layout changes within the file"


@dataclass(frozen=True)
class TrackInfo:
    """The format and length of an audio track.

    Attributes
    ----------
    codec : str
        FFmpeg's name for the codec, or the dtype of an array.
    rate_hz : float
        The sample rate.
    channel_count : int
        The number of channels.
    declared_end_s : float
        The end time that the header declares, or 0 if it declares none.
    min_duration_s : float
        A lower bound on the duration, known without decoding.
    track_numbers : tuple of int
        The file's audio tracks that have a decoder, counted from 1.
    """

    codec: str
    rate_hz: float
    channel_count: int
    declared_end_s: float = 0
    min_duration_s: float = 0
    track_numbers: tuple[int, ...] = (1,)


@dataclass(frozen=True)
class AudioBlock:
    """Consecutive decoded samples.

    Attributes
    ----------
    samples : ndarray, shape (n_samples, n_channels)
        Float32 at the track's sample rate.
    position : int
        The index of the first sample on the file's timeline.
    source : TrackInfo
        The track that the samples come from.
    is_dropout : bool
        Whether the samples are zeros that replace missing audio, as after a dropped call or packet loss.
    is_truncation : bool
        Whether the block is an empty marker at which audio of unknown length is missing.
    """

    samples: FloatArray
    position: int
    source: TrackInfo
    is_dropout: bool = False
    is_truncation: bool = False


def decode_audio(path: Path, *, start_s: float = 0, audio_track: int | None = None) -> Generator[AudioBlock]:
    """Yield all the audio of one track, with its original sample rate and channels.

    Parameters
    ----------
    path : Path
        An audio or video file.
    start_s : float
        The first block starts at this time or earlier.
    audio_track : int or None
        The track, counted from 1, or None for the first that has a decoder.

    Yields
    ------
    AudioBlock
        The next samples, in time order.
    """
    parts: tuple[Part, ...] = ()
    try:
        if not path.is_file():
            raise RecordingError("file not found", code=ReasonCode.FILE_NOT_FOUND)
        with path.open("rb") as file:
            parts = scan_parts(path, file)
            if not parts:
                raise RecordingError("empty: the file has no bytes", code=ReasonCode.EMPTY)
            yield from _decode_parts(file, parts, start_s, audio_track)
    except MemoryError as error:
        raise RecordingError("unreadable: out of memory, or damaged", code=ReasonCode.UNREADABLE) from error
    except av.FFmpegError as error:
        cause = "a truncated or corrupt mp4" if parts[0].is_mp4 else "not a known audio format, or corrupt"
        raise RecordingError(f"undecodable: {cause}", code=ReasonCode.UNDECODABLE) from error
    except OSError as error:
        raise RecordingError(f"unreadable: {error.strerror}", code=ReasonCode.UNREADABLE) from error


def _decode_parts(
    file: BinaryIO, parts: tuple[Part, ...], start_s: float, audio_track: int | None
) -> Iterator[AudioBlock]:
    """Yield the blocks of ``parts`` on one timeline. Only a file with a single part can seek to ``start_s``."""
    seek_s = start_s if len(parts) == 1 else 0
    byte_offset = 0
    last_block = None
    for part_index, part in enumerate(parts):
        previous_part_block = last_block
        has_failed = False
        source = None
        position_shift = 0
        try:
            for block in _decode_part(file, byte_offset, part, seek_s, audio_track):
                if source is None:
                    if previous_part_block:
                        position_shift = _get_end_position(previous_part_block) - block.position
                    source = _shift_declared_end(block.source, position_shift, previous_part_block)
                last_block = AudioBlock(block.samples, block.position + position_shift, source, block.is_dropout)
                yield last_block
        except av.InvalidDataError, av.EOFError:
            if previous_part_block is None:
                raise
            has_failed = True
        has_failed |= source is None and (part.is_truncated or part.length_s > _MIN_DROPOUT_S)
        is_last_part = part_index == len(parts) - 1
        if last_block and (has_failed or _has_unknown_loss(part, last_block, is_last_part=is_last_part)):
            end_position = _get_end_position(last_block)
            yield AudioBlock(last_block.samples[:0], end_position, last_block.source, is_truncation=True)
        byte_offset += part.size


def _get_end_position(block: AudioBlock) -> int:
    return block.position + len(block.samples)


def _shift_declared_end(source: TrackInfo, position_shift: int, previous_block: AudioBlock | None) -> TrackInfo:
    """Move the declared end of a part by ``position_shift`` samples, so that the part follows ``previous_block``."""
    if previous_block is None:
        return source
    if (source.rate_hz, source.channel_count) != (previous_block.source.rate_hz, previous_block.source.channel_count):
        raise RecordingError(_FORMAT_CHANGE_MESSAGE, code=ReasonCode.FORMAT_CHANGE)
    if not source.declared_end_s:
        return source
    return replace(source, declared_end_s=source.declared_end_s + position_shift / source.rate_hz)


def _has_unknown_loss(part: Part, last_block: AudioBlock, *, is_last_part: bool) -> bool:
    """Return whether audio is missing from ``part`` that the declared end of the whole file does not account for."""
    source = last_block.source
    if not source.declared_end_s:
        return part.is_truncated
    missing_s = source.declared_end_s - _get_end_position(last_block) / source.rate_hz
    return not is_last_part and missing_s > _MIN_DROPOUT_S


def _decode_part(
    file: BinaryIO, byte_offset: int, part: Part, start_s: float, audio_track: int | None
) -> Iterator[AudioBlock]:
    if part.has_stale_header and not part.is_wav:
        raise RecordingError(
            "cut short: its header was never finalized, so the audio after the declared length cannot be read",
            code=ReasonCode.TRUNCATED,
        )
    for seek_s in (start_s, 0):  # If the seek fails, decode from the start.
        with _open_part(file, byte_offset, part) as container:
            blocks = _start_decoding(container, part, seek_s, audio_track)
            if blocks is not None:
                yield from blocks
                return


def _open_part(file: BinaryIO, byte_offset: int, part: Part) -> InputContainer:
    demuxer = None
    byte_range = ByteRange(file, byte_offset, part.size)
    options = _WHITELIST_OPTIONS
    if raw_pcm := part.raw_pcm:
        demuxer = raw_pcm.demuxer
        byte_range = ByteRange(file, byte_offset + raw_pcm.offset, raw_pcm.size)
        options = {"sample_rate": str(raw_pcm.rate_hz), "ch_layout": f"{raw_pcm.channel_count}C"}
    elif part.is_wav:
        ignore_length = str(int(part.has_stale_header))
        # By default FFmpeg reads a WAV in small packets, and spends milliseconds probing it for another codec.
        options = options | {"max_size": "16384", "max_probe_packets": "0", "ignore_length": ignore_length}
    return av.open(byte_range, "r", format=demuxer, container_options=options)


def _select_stream(container: InputContainer, audio_track: int | None) -> tuple[av.AudioStream, tuple[int, ...]]:
    """Return the stream of ``audio_track``, and the numbers of the tracks that have a decoder."""
    streams = container.streams.audio
    if not streams:
        raise RecordingError("it has no audio track", code=ReasonCode.NO_AUDIO_TRACK)
    if audio_track and audio_track > len(streams):
        raise RecordingError(
            f"no such audio track: `audio_track` is {audio_track}, and the file has {len(streams)}",
            code=ReasonCode.TRACK_NOT_FOUND,
            parameter="audio_track",
        )
    track_numbers = tuple(number for number, stream in enumerate(streams, 1) if stream.codec_context is not None)
    track_number = audio_track or min(track_numbers, default=1)
    if track_number not in track_numbers:
        raise RecordingError("undecodable: FFmpeg has no decoder for its audio codec", code=ReasonCode.UNDECODABLE)
    return streams[track_number - 1], track_numbers


def _start_decoding(
    container: InputContainer, part: Part, start_s: float, audio_track: int | None
) -> Iterator[AudioBlock] | None:
    """Return the blocks from ``start_s`` or earlier, or None if the seek fails or ends after ``start_s``."""
    stream, track_numbers = _select_stream(container, audio_track)
    format_name = _get_format_name(container)
    codec = stream.codec_context.codec.canonical_name
    time_base_s = float(stream.time_base or 0)
    start_pts = stream.start_time or 0
    container_start_s = (container.start_time or 0) / av.time_base
    delay_s = max(start_pts * time_base_s - container_start_s, 0)

    is_seekable = bool(time_base_s) and (format_name in _SEEKABLE_FORMATS or codec.startswith("pcm_"))
    should_seek = is_seekable and start_s - delay_s > _MIN_SEEK_S
    frames = _decode_frames(container, stream, part)
    if should_seek:
        try:
            container.seek(start_pts + int((start_s - delay_s - _SEEK_PREROLL_S) / time_base_s), stream=stream)
        except av.FFmpegError, OverflowError:
            return None
    first_frame = next(frames, None)
    if first_frame is None:
        return None if should_seek else iter(())
    first_frame_s = delay_s
    if should_seek:
        first_frame_s += ((first_frame.pts or 0) - start_pts) * time_base_s
        if first_frame.pts is None or first_frame_s > start_s:
            return None

    source = TrackInfo(
        codec,
        first_frame.sample_rate,
        first_frame.layout.nb_channels,
        declared_end_s=_get_declared_end_s(container, stream, part, delay_s),
        min_duration_s=_estimate_min_duration_s(container, stream),
        track_numbers=track_numbers,
    )
    pts_origin_s = None
    if format_name in _TIMESTAMPED_FORMATS and first_frame.pts is not None:
        pts_origin_s = first_frame_s - first_frame.pts * time_base_s
    start_position = round(first_frame_s * first_frame.sample_rate)
    return _convert_frames(chain([first_frame], frames), start_position, source, pts_origin_s, time_base_s)


def _get_format_name(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def _get_container_duration_s(container: InputContainer) -> float:
    return (container.duration or 0) / av.time_base


def _get_declared_end_s(container: InputContainer, stream: av.AudioStream, part: Part, delay_s: float) -> float:
    """Return the end time that the header declares for ``stream``, which starts at ``delay_s``, or 0 if none."""
    format_name = _get_format_name(container)
    if part.is_fragmented and part.is_truncated:
        return 0.0
    if format_name in _DECLARED_LENGTH_FORMATS or (format_name == "mp3" and part.has_frame_count):
        return delay_s + (stream.duration or 0) * float(stream.time_base or 0)
    if format_name == "matroska" and len(container.streams) == 1:  # Otherwise the duration may be the video's.
        return _get_container_duration_s(container)
    return part.length_s


def _estimate_min_duration_s(container: InputContainer, stream: av.AudioStream) -> float:
    """Return the header's duration, which may be a placeholder, limited to what the file's size can hold."""
    duration_s = _get_container_duration_s(container)
    bit_rate = stream.codec_context.bit_rate
    if not bit_rate:
        return duration_s
    bit_count = 8 * (container.size or 0)
    return min(duration_s, bit_count / bit_rate)


def _convert_frames(
    frames: Iterator[av.AudioFrame], position: int, source: TrackInfo, pts_origin_s: float | None, time_base_s: float
) -> Iterator[AudioBlock]:
    """Yield ``frames`` as float32 blocks from ``position``, with zeros in place of dropouts.

    ``pts_origin_s`` is the time of timestamp 0, or None if the timestamps only count the samples.
    """
    converter = _create_float_converter()
    input_position = position

    def convert_frame(frame: av.AudioFrame | None) -> Iterator[AudioBlock]:
        """Yield the blocks that ``frame`` completes. None flushes the converter."""
        nonlocal position
        for float_frame in converter.resample(frame):
            samples: FloatArray = float_frame.to_ndarray().reshape(float_frame.samples, -1)  # type: ignore[assignment]
            yield AudioBlock(samples, position, source)
            position += len(samples)

    for frame in frames:
        dropout_s = 0.0
        if pts_origin_s is not None and frame.pts is not None:
            dropout_s = pts_origin_s + frame.pts * time_base_s - input_position / source.rate_hz
        if dropout_s > _MAX_DROPOUT_S:
            raise RecordingError(f"damaged: its timestamps skip more than {_MAX_DROPOUT_S} s", code=ReasonCode.DAMAGED)
        if dropout_s > _MIN_DROPOUT_S:
            yield from convert_frame(None)
            converter = _create_float_converter()
            input_position += round(dropout_s * source.rate_hz)
            yield from _generate_dropout_blocks(position, input_position, source)
            position = input_position
        frame.pts = None
        input_position += frame.samples
        yield from convert_frame(frame)
    yield from convert_frame(None)


def _generate_dropout_blocks(start_position: int, end_position: int, source: TrackInfo) -> Iterator[AudioBlock]:
    for position in range(start_position, end_position, BLOCK_SAMPLES):
        sample_count = min(BLOCK_SAMPLES, end_position - position)
        yield AudioBlock(np.zeros((sample_count, source.channel_count), np.float32), position, source, is_dropout=True)


def _create_float_converter() -> av.AudioResampler:
    """Return a converter of the sample format only. PyAV's resampling aliases, and its downmix changes the level."""
    return av.AudioResampler(format="flt", frame_size=BLOCK_SAMPLES)


def _read_packets(container: InputContainer, stream: av.AudioStream, part: Part) -> Iterator[av.Packet[av.AudioStream]]:
    """Yield the packets of ``stream``. A demuxer may fail on the partial header at the end of a truncated ``part``."""
    try:
        yield from container.demux(stream)
    except av.InvalidDataError:
        if not part.is_truncated:
            raise


def _decode_frames(container: InputContainer, stream: av.AudioStream, part: Part) -> Iterator[av.AudioFrame]:
    """Yield the frames of ``stream``.

    An invalid packet at either end is a tag or a truncation. One between valid packets is lost speech, and an error.
    """
    initial_format = None
    has_invalid_packet = False
    expected_pts = None
    is_flac = container.format.name == "flac"  # FLAC skips corrupt data with no error, but numbers its samples.
    for packet in _read_packets(container, stream, part):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            has_invalid_packet = initial_format is not None
            continue
        for frame in frames:
            has_skipped_samples = is_flac and expected_pts and (frame.pts or 0) > expected_pts
            if (has_invalid_packet and packet.size) or has_skipped_samples:
                raise RecordingError("damaged: part of it cannot be decoded", code=ReasonCode.DAMAGED)
            frame_format = (frame.sample_rate, frame.layout.name, frame.format.name)
            initial_format = initial_format or frame_format
            if frame_format != initial_format:
                raise RecordingError(_FORMAT_CHANGE_MESSAGE, code=ReasonCode.FORMAT_CHANGE)
            expected_pts = (frame.pts or 0) + frame.samples
            yield frame
