"""Select the audio track of a file that has several, if only one holds distinct audio."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import soxr

from psyvox.errors import RecordingError
from psyvox.io.audio.decoding import AudioBlock, decode_audio
from psyvox.reasons import ReasonCode
from psyvox.utils.typing import FloatArray

# Frames of 1 s make the comparison insensitive to the tens of milliseconds by which codecs' delays differ.
_RATE_HZ = 4000
_FRAME_SAMPLES = 4096
_BAND_COUNT = 128
_MIN_BAND_INDEX = 4  # 62 Hz, above offset and rumble
_MAX_RELATIVE_DIFFERENCE = 0.02
# A track is unused if its loudest frame is 60 dB below the loudest track's, or 30 dB below and steady, like hiss.
_SILENT_POWER_RATIO = 1e-6
_HISS_POWER_RATIO = 1e-3
_MAX_HISS_PEAK_TO_MEDIAN = 2
_MIN_HISS_COSINE = 0.95


def decode_selected_track(path: Path, *, start_s: float, audio_track: int | None) -> Generator[AudioBlock]:
    """Yield the blocks of the selected audio track.

    Parameters
    ----------
    path : Path
        An audio or video file.
    start_s : float
        The first block starts at this time or earlier.
    audio_track : int or None
        The track, counted from 1, or None for the only track with distinct audio.

    Yields
    ------
    AudioBlock
        The next samples, in time order.

    Raises
    ------
    RecordingError
        If ``audio_track`` is None and several tracks hold different audio.
    """
    with closing(decode_audio(path, start_s=start_s, audio_track=audio_track)) as blocks:
        first_block = next(blocks, None)
        if first_block is None:
            return
        track_numbers = first_block.source.track_numbers
        if audio_track or len(track_numbers) == 1:
            yield from chain([first_block], blocks)
            return
    file_stat = path.stat()
    file_state = (file_stat.st_size, file_stat.st_mtime_ns)
    distinct_tracks = _find_distinct_tracks(path.absolute(), track_numbers, file_state)
    if len(distinct_tracks) > 1:
        raise RecordingError(
            f"several audio tracks: tracks {distinct_tracks[0]} and {distinct_tracks[1]} hold different audio. Select "
            "one with the table column audio_track or, for a single file, with `audio_track`",
            code=ReasonCode.MULTIPLE_AUDIO_TRACKS,
            parameter="audio_track",
        )
    yield from decode_audio(path, start_s=start_s, audio_track=distinct_tracks[0])


@lru_cache(maxsize=32)
def _find_distinct_tracks(path: Path, track_numbers: tuple[int, ...], _file_state: tuple[int, int]) -> tuple[int, ...]:
    """Return the first track in use, followed by those in use that differ from it anywhere in the file."""
    try:
        spectrograms = {
            track_number: _compute_spectrogram(decode_audio(path, audio_track=track_number))
            for track_number in track_numbers
        }
    except RecordingError:  # a damaged track cannot be shown to be redundant, and another may be intact
        return track_numbers
    peak_power = max(float(power.sum(axis=1).max()) for power in spectrograms.values())
    used_tracks = [
        track_number for track_number in track_numbers if not _is_unused_track(spectrograms[track_number], peak_power)
    ]
    first_track, *other_tracks = used_tracks or track_numbers[:1]
    return first_track, *(
        track_number
        for track_number in other_tracks
        if not _is_same_audio(spectrograms[first_track], spectrograms[track_number])
    )


def _compute_spectrogram(blocks: Iterator[AudioBlock]) -> FloatArray:
    """Return the power of half-overlapping frames, shape ``(frames, bands)``, summed over the channels."""
    window = np.hanning(_FRAME_SAMPLES)[:, None]
    spectra = [np.zeros(_BAND_COUNT)]
    buffered_samples = None
    for samples in _resample_blocks(blocks):
        buffered_samples = samples if buffered_samples is None else np.concatenate([buffered_samples, samples])
        while len(buffered_samples) >= _FRAME_SAMPLES:
            power = np.abs(np.fft.rfft(buffered_samples[:_FRAME_SAMPLES] * window, axis=0)[:-1]) ** 2
            spectra.append(power.reshape(_BAND_COUNT, -1).sum(axis=1))
            buffered_samples = buffered_samples[_FRAME_SAMPLES // 2 :]
    return np.nan_to_num(np.array(spectra)[:, _MIN_BAND_INDEX:])


def _resample_blocks(blocks: Iterator[AudioBlock]) -> Iterator[FloatArray]:
    """Yield the samples at ``_RATE_HZ`` on the file's clock, padded so that frames cover both ends."""
    first_block = next(blocks, None)
    if first_block is None:
        return
    source = first_block.source
    padding = np.zeros((_FRAME_SAMPLES // 2, source.channel_count), np.float32)
    padding_count, remainder = divmod(round(first_block.position * _RATE_HZ / source.rate_hz), len(padding))
    yield padding[:remainder]
    yield from repeat(padding, padding_count + 1)
    resampler = soxr.ResampleStream(source.rate_hz, _RATE_HZ, source.channel_count, quality="LQ")
    for block in chain([first_block], blocks):
        yield resampler.resample_chunk(block.samples - first_block.samples[0])
    yield resampler.resample_chunk(padding[:0], last=True)
    yield from (padding, padding)


def _is_unused_track(spectrogram: FloatArray, file_peak_power: float) -> bool:
    peak_power = spectrogram.sum(axis=1).max()
    if peak_power <= _SILENT_POWER_RATIO * file_peak_power:
        return True
    return bool(peak_power <= _HISS_POWER_RATIO * file_peak_power) and _is_stationary(spectrogram)


def _is_stationary(spectrogram: FloatArray) -> bool:
    """Return whether the level and the shape of the spectrum are steady, as in hiss or hum and unlike speech."""
    frames = spectrogram[spectrogram.any(axis=1)]
    frame_power = frames.sum(axis=1)
    cosines = np.sqrt(frames / frame_power[:, None]) @ np.sqrt(frames.sum(axis=0) / frames.sum())
    has_steady_level = frame_power.max() <= _MAX_HISS_PEAK_TO_MEDIAN * np.median(frame_power)
    return bool(has_steady_level and np.median(cosines) >= _MIN_HISS_COSINE)


def _is_same_audio(reference_power: FloatArray, candidate_power: FloatArray) -> bool:
    """Return whether, at equal total power, each frame's difference is small relative to its and the mean power."""
    frame_count = max(len(reference_power), len(candidate_power))
    reference_power = _normalize_spectrogram(reference_power, frame_count)
    candidate_power = _normalize_spectrogram(candidate_power, frame_count)
    difference = np.square(np.sqrt(reference_power) - np.sqrt(candidate_power)).sum(axis=1)
    return bool((difference <= _MAX_RELATIVE_DIFFERENCE * (reference_power.sum(axis=1) + 1 / frame_count)).all())


def _normalize_spectrogram(power: FloatArray, frame_count: int) -> FloatArray:
    """Scale ``power`` to a sum of 1, and pad it with zeros to ``frame_count`` frames."""
    return np.pad(power / power.sum(), ((0, frame_count - len(power)), (0, 0)))
