"""Glottal closure instant detection: peaks of the LPC residual, a period apart. See docs/methods/glottal.md."""

from dataclasses import dataclass

import numpy as np

from psyvox.dsp.core import lpc
from psyvox.dsp.core.frames import find_runs
from psyvox.dsp.glottal.decimation import BLOCK_PADDING, DECIMATED_HOP, DECIMATED_RATE_HZ, decimate_voiced_blocks
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray, IntArray

MIN_INTERVAL_PERIODS = 0.6
MAX_INTERVAL_PERIODS = 1.5
"""Consecutive closures that are further apart have a voice break between them."""

_MIN_RELATIVE_PEAK_HEIGHT = 0.2
_PEAK_WINDOW_RADIUS_PERIODS = 0.6
_PERIOD_ERROR_WEIGHT = 10
_VOICE_BREAK_PENALTY = 1
_INTEGRATOR_POLE = 0.85


@dataclass(frozen=True)
class GlottalClosures:
    """The glottal closure instants of one recording.

    Attributes
    ----------
    times_s : ndarray, shape (closures,)
        The instants in seconds, in ascending order.
    polarity : int
        1 or -1. In the recording multiplied by this, the glottal flow falls at each closure.
    """

    times_s: FloatArray
    polarity: int


def find_closures(samples: FloatArray, f0_hz: FloatArray) -> GlottalClosures:
    """Detect the glottal closure instants in the voiced frames.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    f0_hz : ndarray, shape (frames,)
        The pitch track; NaN where unvoiced.

    Returns
    -------
    Closures
    """
    is_voiced = np.isfinite(f0_hz)
    polarity_by_block: dict[int, int] = {}
    times_s_by_block: dict[int, FloatArray] = {}

    def search_block(block: slice, residual: FloatArray, polarity: int) -> None:
        periods = np.where(is_voiced[block], DECIMATED_RATE_HZ / f0_hz[block], 0)
        positions = np.sort(_find_best_peak_path(residual * polarity, periods, find_runs(is_voiced[block])))
        polarity_by_block[block.start] = polarity
        times_s_by_block[block.start] = (positions - BLOCK_PADDING + block.start * DECIMATED_HOP) / DECIMATED_RATE_HZ

    # The polarity is final only after the last block, but the running estimate nearly always equals it.
    polarity_score = 0.0
    polarity = 1
    for block, decimated_samples in decimate_voiced_blocks(samples, is_voiced):
        residual = lpc.compute_lpc_residual(decimated_samples)
        polarity_score += _compute_polarity_score(residual, find_runs(is_voiced[block]))
        polarity = 1 if polarity_score >= 0 else -1
        search_block(block, residual, polarity)
    if -polarity in polarity_by_block.values():
        for block, decimated_samples in decimate_voiced_blocks(samples, is_voiced):
            if polarity_by_block[block.start] != polarity:
                search_block(block, lpc.compute_lpc_residual(decimated_samples), polarity)
    return GlottalClosures(np.concatenate([np.empty(0), *times_s_by_block.values()]), polarity)


@kernel
def _compute_polarity_score(residual: FloatArray, voiced_runs: IntArray) -> float:
    """Sum the skewness of ``residual`` minus that of its leaky integral over ``voiced_runs``, weighted by length.

    A closure is a sharp rise in the flow derivative from its minimum (Drugman 2013).
    """
    score = 0.0
    for i in range(len(voiced_runs)):
        start = BLOCK_PADDING + voiced_runs[i, 0] * DECIMATED_HOP
        stop = BLOCK_PADDING + voiced_runs[i, 1] * DECIMATED_HOP
        segment = residual[start:stop]
        integral = square_sum = cube_sum = integral_square_sum = integral_cube_sum = 0.0
        for sample in segment:
            integral = _INTEGRATOR_POLE * integral + sample
            square_sum = square_sum + sample**2
            cube_sum = cube_sum + sample**3
            integral_square_sum = integral_square_sum + integral**2
            integral_cube_sum = integral_cube_sum + integral**3
        length_weight = len(segment) ** 1.5
        residual_skewness = cube_sum / (square_sum + 1e-30) ** 1.5
        integral_skewness = integral_cube_sum / (integral_square_sum + 1e-30) ** 1.5
        score += length_weight * (residual_skewness - integral_skewness)
    return score


@kernel
def _find_best_peak_path(residual: FloatArray, periods: FloatArray, voiced_runs: IntArray) -> FloatArray:
    """Return the positions, in samples, of the best sequence of peaks in each run, by dynamic programming.

    A path's score is the sum of its peaks' relative heights minus penalties for intervals that differ from ``periods``.
    """
    capacity = len(residual) // 2 + 1
    peak_positions = np.empty(capacity)
    path_scores = np.empty(capacity)
    backpointers = np.empty(capacity, np.int64)
    closure_positions = np.empty(capacity)
    closure_count = 0
    frame_peak_indices = np.empty(DECIMATED_HOP + 1, np.int64)
    residual_bits = residual.view(np.int32)
    for run_index in range(len(voiced_runs)):
        peak_count = 0
        path_end = -1
        best_expired_peak = -1  # a peak expires when it is over MAX_INTERVAL_PERIODS before the current one
        expired_count = 0
        for frame_index in range(voiced_runs[run_index, 0], voiced_runs[run_index, 1]):
            period = periods[frame_index]
            center = BLOCK_PADDING + frame_index * DECIMATED_HOP
            radius = int(max(_PEAK_WINDOW_RADIUS_PERIODS * period, DECIMATED_HOP / 2)) + 1
            max_bits = np.int32(0)
            frame_peak_count = 0
            window_bits = residual_bits[center - radius : center + radius]
            frame = residual[center - DECIMATED_HOP // 2 - 1 :]
            for i in range(len(window_bits)):  # positive floats sort as their bits do, and an integer max vectorises
                max_bits = max(max_bits, window_bits[i])
            max_height = max(np.int32(max_bits).view(np.float32), np.float32(1e-20))
            for i in range(DECIMATED_HOP):
                sample = frame[i + 1]
                frame_peak_indices[frame_peak_count] = center - DECIMATED_HOP // 2 + i
                is_above_threshold = sample >= _MIN_RELATIVE_PEAK_HEIGHT * max_height
                frame_peak_count += is_above_threshold & (sample > frame[i]) & (sample >= frame[i + 2])
            for i in frame_peak_indices[:frame_peak_count]:
                left_height = np.float64(residual[i - 1])
                peak_height = np.float64(residual[i])
                right_height = np.float64(residual[i + 1])
                position = i + 0.5 * (left_height - right_height) / (left_height - 2 * peak_height + right_height)
                while (
                    expired_count < peak_count
                    and position - peak_positions[expired_count] > MAX_INTERVAL_PERIODS * period
                ):
                    if best_expired_peak < 0 or path_scores[expired_count] > path_scores[best_expired_peak]:
                        best_expired_peak = expired_count
                    expired_count += 1
                best_score = 0.0
                predecessor = -1
                if best_expired_peak >= 0:
                    best_score = path_scores[best_expired_peak] - _VOICE_BREAK_PENALTY
                    predecessor = best_expired_peak
                for j in range(expired_count, peak_count):
                    interval_periods = (position - peak_positions[j]) / period
                    if interval_periods > MIN_INTERVAL_PERIODS:
                        score = path_scores[j] - _PERIOD_ERROR_WEIGHT * (interval_periods - 1) ** 2
                        if score > best_score:
                            best_score = score
                            predecessor = j
                peak_positions[peak_count] = position
                path_scores[peak_count] = best_score + peak_height / max_height
                backpointers[peak_count] = predecessor
                if path_end < 0 or path_scores[peak_count] > path_scores[path_end]:
                    path_end = peak_count
                peak_count += 1
        while path_end >= 0:
            closure_positions[closure_count] = peak_positions[path_end]
            path_end = backpointers[path_end]
            closure_count += 1
    return closure_positions[:closure_count]
