"""Prepare one recording for analysis: mono float32 at 16 kHz, with no DC offset and a peak near 1."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import ArrayLike

from psyvox.dsp.core.frames import SAMPLE_RATE_HZ, detect_live_frames, split_into_hops
from psyvox.errors import ErrorCode, InputError, RecordingError
from psyvox.io.audio.decoding import BLOCK_SAMPLES, AudioBlock, TrackInfo
from psyvox.io.audio.downmix import ChannelStatistics
from psyvox.io.audio.track_selection import decode_selected_track
from psyvox.io.intervals import Spans, compute_total_duration_s, subtract_intervals
from psyvox.io.selection import Selection
from psyvox.reasons import ReasonCode
from psyvox.utils.typing import FloatArray, IntArray

MIN_RATE_HZ = 6000
MAX_RATE_HZ = 768000
MAX_CHANNEL_COUNT = 32
MAX_DURATION_HOURS = 8

_SECONDS_PER_HOUR = 3600
_END_TOLERANCE_S = 0.5
_TURN_OVERRUN_FRACTION = 0.05
# A selection that ends this many times later than the file is probably in milliseconds.
_WRONG_UNIT_RATIO = 100
_NO_SAMPLES_MESSAGE = "empty: it holds no samples"


@dataclass(frozen=True)
class AudioOrigin:
    """The properties of a recording that cannot be recovered from its prepared samples.

    Attributes
    ----------
    source : TrackInfo
        The format of the original audio track.
    start_s : float
        The time of the first sample in the file.
    gain : float
        The factor by which the samples were multiplied.
    clipped_fraction : float
        The fraction of the selected samples that are clipped.
    missing_s : float
        The duration of the selection that is missing from the file, at its end or in dropouts. It is infinite if the
        file is truncated and does not declare its length.
    """

    source: TrackInfo
    start_s: float
    gain: float
    clipped_fraction: float
    missing_s: float


@dataclass(frozen=True)
class Audio:
    """A prepared recording.

    Turns are never concatenated, so the discontinuity between two of them cannot be measured as part of the voice.

    Attributes
    ----------
    samples : ndarray, shape (n_samples,)
        Float32 at 16 kHz from the start of the selection, and zero outside ``turns``.
    turns : ndarray, shape (n_turns, 2)
        The start and end index of each turn in ``samples``.
    pre_turn_gaps_s : ndarray, shape (n_gaps, 2)
        The selection's gaps before turns, in seconds from the first sample.
    origin : AudioOrigin
        The properties of the original recording.
    """

    samples: FloatArray
    turns: IntArray
    pre_turn_gaps_s: FloatArray
    origin: AudioOrigin


def read_audio(path: Path, selection: Selection) -> Audio:
    """Decode and prepare the selected part of a file, whose format is detected from its content.

    Parameters
    ----------
    path : Path
        An audio or video file.
    selection : Selection
        The part of the recording to prepare.

    Returns
    -------
    Audio
        Mono float32 samples at 16 kHz, with their turns and origin.
    """
    _require_turns(selection)
    start_s = selection.spans[0][0]
    open_blocks = partial(decode_selected_track, path, start_s=start_s, audio_track=selection.audio_track)
    return _prepare_audio(open_blocks, selection)


def prepare_audio_array(samples: ArrayLike, sample_rate: float, selection: Selection) -> Audio:
    """Prepare the selected part of an array of samples.

    Parameters
    ----------
    samples : array_like, shape (n_samples,) or (n_samples, n_channels)
        Any real dtype. Of two axes, the shorter is the channel axis.
    sample_rate : float
        The sample rate in Hz.
    selection : Selection
        The part of the recording to prepare.

    Returns
    -------
    Audio
        Mono float32 samples at 16 kHz, with their turns and origin.
    """
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.kind not in "iuf":
        raise InputError(
            f"The samples have shape {array.shape} and dtype {array.dtype}. "
            "Pass real numbers of shape (n_samples,) or (n_samples, n_channels).",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="source",
        )
    if (selection.audio_track or 1) > 1:
        raise InputError(
            f"`audio_track` is {selection.audio_track}, but an array has one track. Use `channel` instead.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="audio_track",
        )
    _require_turns(selection)
    if array.ndim == 1:
        array = array[:, None]
    elif len(array) < array.shape[1]:
        array = array.T
    duration_s = len(array) / (sample_rate or 1)
    source = TrackInfo(str(array.dtype), sample_rate, array.shape[1], min_duration_s=duration_s)
    return _prepare_audio(partial(_split_into_blocks, array, source), selection)


def _require_turns(selection: Selection) -> None:
    if not selection.spans:
        raise RecordingError("no turn of the speaker is selected", code=ReasonCode.NO_TURNS)


def _split_into_blocks(samples: FloatArray, source: TrackInfo) -> Iterator[AudioBlock]:
    if not samples.size:
        return
    for start in range(0, len(samples), BLOCK_SAMPLES):
        yield AudioBlock(samples[start : start + BLOCK_SAMPLES].astype(np.float32), start, source)


def _prepare_audio(open_blocks: Callable[[], Iterator[AudioBlock]], selection: Selection) -> Audio:
    # Only the downmix is stored, so memory does not grow with the channel count. Its weights come from the first
    # block, and the file is decoded again in the rare case that the statistics of all blocks give different weights.
    decode_pass = _DecodePass(open_blocks(), selection)
    mix_weights = decode_pass.channel_statistics.compute_mix_weights()
    if (mix_weights != decode_pass.mix_weights).any():
        del decode_pass
        decode_pass = _DecodePass(open_blocks(), selection, mix_weights)
    samples = decode_pass.samples
    turns = decode_pass.turns
    gaps = np.r_[0, turns.ravel(), len(samples)].reshape(-1, 2)
    for start, end in gaps:
        samples[start:end] = 0

    # Scaling by a power of two is exact, so no later threshold or float32 square depends on the gain.
    peak = max(samples.max(), -samples.min())
    gain_exponent = -int(np.frexp(peak)[1])
    np.ldexp(samples, gain_exponent, out=samples)
    dc_offset = _compute_dc_offset(samples)
    for start, end in turns:
        samples[start:end] -= dc_offset

    clipped_fraction = decode_pass.channel_statistics.compute_clipped_fraction()
    gain = 2.0**gain_exponent
    origin = AudioOrigin(decode_pass.source, selection.start_s, gain, clipped_fraction, decode_pass.missing_s)
    pre_turn_gaps_s = np.reshape(selection.pre_turn_gaps, (-1, 2)) - selection.start_s
    return Audio(samples, turns, pre_turn_gaps_s, origin)


class _DecodePass:
    """One pass over a recording: its selected samples, downmixed and resampled, and the statistics of its channels.

    A position is a sample index on the file's timeline, at the file's sample rate.
    """

    def __init__(
        self, blocks: Iterator[AudioBlock], selection: Selection, mix_weights: FloatArray | None = None
    ) -> None:
        first_block = next(blocks, None)
        if first_block is None:
            raise RecordingError(_NO_SAMPLES_MESSAGE, code=ReasonCode.EMPTY)
        self.source = first_block.source
        self.mix_weights = mix_weights
        self._selection = selection
        _validate_track(self.source, selection)
        self.channel_statistics = ChannelStatistics(1 if selection.channel else self.source.channel_count)
        self._dropout_sample_count = 0
        self._last_truncation_position = -1
        self._declared_end_s = self.source.declared_end_s
        self._span_positions = np.rint(np.array(selection.spans) * self.source.rate_hz)
        self._start_position = int(max(self._span_positions[0, 0], first_block.position))
        self._decoded_position = self._start_position
        # A video's audio may start late. That delay is preserved only if the user gives times on the video's timeline.
        if selection.start_s or selection.turns:
            self._origin_position = round(selection.start_s * self.source.rate_hz)
        else:
            self._origin_position = self._start_position

        output_buffer = bytearray()  # It grows in place, whereas concatenating chunks would double the peak memory.
        for chunk in self._resample_chunks(self._downmix_blocks(chain([first_block], blocks))):
            output_buffer += chunk.tobytes()
        self.samples = np.frombuffer(output_buffer, np.float32)
        self._validate_selection_end()
        self.missing_s = self._compute_missing_s()
        self.turns = self._compute_turn_indices()
        if not len(self.turns):
            raise RecordingError(_NO_SAMPLES_MESSAGE, code=ReasonCode.EMPTY)

    def _convert_to_output_indices(self, positions: FloatArray | int) -> FloatArray:
        return np.rint((positions - self._origin_position) * SAMPLE_RATE_HZ / self.source.rate_hz)

    def _compute_turn_indices(self) -> IntArray:
        """Return the start and end index in ``samples`` of each selected span that is not empty."""
        turn_positions = np.maximum(self._span_positions, self._start_position)
        turns = self._convert_to_output_indices(turn_positions).clip(max=len(self.samples)).astype(np.int64)
        turns[self._span_positions >= self._span_positions[-1, 1]] = len(self.samples)
        return turns[turns[:, 0] < turns[:, 1]]

    def _downmix_blocks(self, blocks: Iterator[AudioBlock]) -> Iterator[FloatArray]:
        """Yield mono samples from the start of the first span to the end of the last, and update the statistics."""
        channel = self._selection.channel
        channel_slice = slice(channel - 1, channel) if channel else slice(None)
        stop_position = self._span_positions[-1, 1]
        for block in blocks:
            self._decoded_position = block.position + len(block.samples)
            self._declared_end_s = block.source.declared_end_s
            if block.is_truncation:
                self._last_truncation_position = block.position
            self._validate_duration(stop_position)
            block_spans = (self._span_positions - block.position).clip(0, len(block.samples)).astype(np.int64)
            planar_samples = np.ascontiguousarray(block.samples[:, channel_slice].T)
            selected_samples = planar_samples[:, block_spans[0, 0] : block_spans[-1, 1]]
            if not np.isfinite(selected_samples).all():
                raise RecordingError("damaged: some samples are NaN or infinite", code=ReasonCode.DAMAGED)
            for start, end in block_spans[block_spans[:, 0] < block_spans[:, 1]]:
                self.channel_statistics.add_samples(planar_samples[:, start:end])
                if block.is_dropout:
                    self._dropout_sample_count += int(end - start)
            if selected_samples.size:
                yield self._mix_channels(selected_samples)
            if self._decoded_position >= stop_position:
                return

    def _mix_channels(self, planar_samples: FloatArray) -> FloatArray:
        if self.mix_weights is None:
            self.mix_weights = self.channel_statistics.compute_mix_weights()
        if len(planar_samples) == 1:
            return planar_samples[0]
        return np.sum(planar_samples * self.mix_weights[:, None], axis=0)

    def _resample_chunks(self, chunks: Iterator[FloatArray]) -> Iterator[FloatArray]:
        first_chunk = next(chunks, None)
        if first_chunk is None:
            return
        yield np.zeros(int(self._convert_to_output_indices(self._start_position)), np.float32)
        # Subtract the first sample, because a DC offset would be a step at the start and ring in the resampler.
        centered_chunks = (chunk - first_chunk[0] for chunk in chain([first_chunk], chunks))
        if self.source.rate_hz == SAMPLE_RATE_HZ:
            yield from centered_chunks
            return
        resampler = soxr.ResampleStream(self.source.rate_hz, SAMPLE_RATE_HZ, 1)
        yield from map(resampler.resample_chunk, centered_chunks)
        yield resampler.resample_chunk(first_chunk[:0], last=True)

    def _validate_duration(self, stop_position: float) -> None:
        min_end_position = max(self._decoded_position, self.source.min_duration_s * self.source.rate_hz)
        sample_count = min(min_end_position, stop_position) - self._origin_position
        if sample_count > MAX_DURATION_HOURS * _SECONDS_PER_HOUR * self.source.rate_hz:
            raise RecordingError(
                f"longer than the limit of {MAX_DURATION_HOURS:g} hours", code=ReasonCode.LIMIT_EXCEEDED
            )

    def _validate_selection_end(self) -> None:
        """Raise `RecordingError` if the selection extends past the decoded audio by more than the tolerance."""
        spans = self._selection.spans
        tolerance_s = _END_TOLERANCE_S
        if self._selection.turns and self._selection.end_s is None:  # A transcript's last turn often overruns slightly.
            tolerance_s = max(tolerance_s, _TURN_OVERRUN_FRACTION * compute_total_duration_s(spans))
        is_overrun = tolerance_s < compute_total_duration_s(self._find_overrun_spans()) < np.inf
        if len(self.samples) and not is_overrun:
            return
        end_s = self._decoded_position / self.source.rate_hz
        message = f"it ends at {end_s:.2f} s, before the end of the selection"
        if _WRONG_UNIT_RATIO * end_s < spans[-1][1] < np.inf:
            message += "; are its times in milliseconds?"
        if self._compute_truncated_s() > _END_TOLERANCE_S:
            raise RecordingError(f"cut short: {message}", code=ReasonCode.TRUNCATED)
        raise RecordingError(message, code=ReasonCode.SELECTION_OUT_OF_RANGE)

    def _find_overrun_spans(self) -> Spans:
        """Return the selected time after the end of the decoded audio."""
        end_s = self._decoded_position / self.source.rate_hz
        return subtract_intervals(self._selection.spans, ((-np.inf, end_s),))

    def _compute_truncated_s(self) -> float:
        """Return the selected duration that was lost to truncation, or infinity if it is unknown."""
        truncation_position = self._last_truncation_position
        if truncation_position > self._start_position or truncation_position == self._decoded_position:
            return np.inf
        return compute_total_duration_s(
            subtract_intervals(self._find_overrun_spans(), ((self._declared_end_s, np.inf),))
        )

    def _compute_missing_s(self) -> float:
        """Return the selected duration that was lost to truncation and dropouts, or 0 if it is within tolerance."""
        missing_s = self._compute_truncated_s() + self._dropout_sample_count / self.source.rate_hz
        return round(missing_s, 2) if missing_s > _END_TOLERANCE_S else 0.0


def _validate_track(source: TrackInfo, selection: Selection) -> None:
    if not MIN_RATE_HZ <= source.rate_hz <= MAX_RATE_HZ:
        raise RecordingError(
            f"its sample rate, {source.rate_hz} Hz, is outside {MIN_RATE_HZ}-{MAX_RATE_HZ} Hz",
            code=ReasonCode.LIMIT_EXCEEDED,
        )
    if source.channel_count > MAX_CHANNEL_COUNT:
        raise RecordingError(
            f"it has {source.channel_count} channels, over the limit of {MAX_CHANNEL_COUNT}",
            code=ReasonCode.LIMIT_EXCEEDED,
        )
    if (selection.channel or 1) > source.channel_count:
        raise RecordingError(
            f"it has no channel {selection.channel}: its channel count is {source.channel_count}",
            code=ReasonCode.CHANNEL_NOT_FOUND,
            parameter="channel",
        )


def _compute_dc_offset(samples: FloatArray) -> np.float32:
    """Return the mean outside digital silence, which an editor inserts at zero regardless of the recorder's offset."""
    has_signal = detect_live_frames(samples)[:-1]
    if not has_signal.any():
        return np.float32(0)
    hop_means = split_into_hops(samples).mean(axis=1)
    return np.float32(hop_means[has_signal].mean(dtype=np.float64))
