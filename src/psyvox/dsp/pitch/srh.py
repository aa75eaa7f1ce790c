"""Pitch and voicing by summation of residual harmonics (Drugman and Alwan 2011). See docs/methods/srh.md."""

import numpy as np
import scipy
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from psyvox.dsp.core import lpc
from psyvox.dsp.core.frames import (
    HOP_SAMPLES,
    SAMPLE_RATE_HZ,
    count_frames,
    extract_padded_segment,
    iterate_live_blocks,
)
from psyvox.dsp.core.quantiles import compute_running_median
from psyvox.utils.jit import kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_MIN_F0_HZ = 70
_MAX_F0_HZ = 500

# The voicing threshold is raised when the standard deviation of the strength exceeds _HIGH_STRENGTH_SD.
_VOICING_THRESHOLD = 0.07
_RAISED_VOICING_THRESHOLD = 0.085
_HIGH_STRENGTH_SD = 0.05

# A frame is confident when its strength exceeds this threshold.
_CONFIDENT_STRENGTH = 0.1
_MIN_CONFIDENT_FRAMES = 4
_MIN_CONFIDENT_FRACTION = 0.05

_LOCAL_MEDIAN_FRAMES = 75
_SPEAKER_CHANGE_F0_RATIO = 1.4
_MIN_CONSTRAINED_STRENGTH_RATIO = 0.8

_WINDOW_SAMPLES = 1600
_MARGIN_SAMPLES = _WINDOW_SAMPLES // 2 + 3 * HOP_SAMPLES  # includes a whole LPC segment before the first frame's window
_BLACKMAN_WINDOW = np.blackman(_WINDOW_SAMPLES + 1)[:-1].astype(np.float32)
_MIN_FRAME_ENERGY = 1e-30

_HARMONIC_COUNT = 5
_CUBIC_TAP_COUNT = 4
_LANE_COUNT = 64

# The criterion reads nothing above 2.5 kHz, and a Blackman main lobe is 60 Hz wide. The residual is therefore
# decimated, and its spectrum is sampled every 5 Hz.
_DECIMATED_RATE_HZ = 6400
_FFT_SIZE = 1280
_DECIMATED_HOP_SAMPLES = HOP_SAMPLES * _DECIMATED_RATE_HZ // SAMPLE_RATE_HZ
_DECIMATED_WINDOW_SAMPLES = _WINDOW_SAMPLES * _DECIMATED_HOP_SAMPLES // HOP_SAMPLES
_DECIMATED_WINDOW = (np.blackman(_DECIMATED_WINDOW_SAMPLES + 1)[:-1] * HOP_SAMPLES / _DECIMATED_HOP_SAMPLES).astype(
    np.float32
)
_CRITERION_BIN_COUNT = _HARMONIC_COUNT * (_MAX_F0_HZ + 1) * _FFT_SIZE // _DECIMATED_RATE_HZ + _CUBIC_TAP_COUNT - 1

# One extra candidate at each end, for parabolic peak interpolation.
_CANDIDATES_HZ = np.arange(_MIN_F0_HZ - 1, _MAX_F0_HZ + 2)
# The second pass needs only the best candidate of each semitone, which takes a sixth of the memory.
_SEMITONE_COUNT = 34
_SEMITONE_EDGES_HZ = np.rint(np.geomspace(_MIN_F0_HZ, _MAX_F0_HZ + 1, _SEMITONE_COUNT + 1)).astype(np.int64)
_MIN_CRITERION = -1e30


def _build_criterion_taps() -> tuple[IntArray, FloatArray]:
    """Return the first of four bins, and their signed cubic weights, for each of the nine terms of each candidate."""
    f0_multiples = np.arange(1, _HARMONIC_COUNT + 0.5, 0.5)
    bin_positions = np.outer(_CANDIDATES_HZ, f0_multiples) * _FFT_SIZE / _DECIMATED_RATE_HZ
    first_bins = np.floor(bin_positions).astype(np.int64) - 1
    inverse_vandermonde = np.linalg.inv(np.vander(np.arange(_CUBIC_TAP_COUNT), _CUBIC_TAP_COUNT))
    lagrange_weights = np.vander((bin_positions - first_bins).ravel(), _CUBIC_TAP_COUNT) @ inverse_vandermonde
    signs = np.where(f0_multiples % 1, -1, 1)[:, None]
    signed_weights = lagrange_weights.reshape(*first_bins.shape, _CUBIC_TAP_COUNT) * signs
    return first_bins, signed_weights.astype(np.float32)


_CRITERION_FIRST_BINS, _CRITERION_WEIGHTS = _build_criterion_taps()


def track_pitch_srh(
    samples: FloatArray, is_live: BoolArray, *, block_frames: int = 1024
) -> tuple[FloatArray, FloatArray]:
    """Track pitch over 70-500 Hz by summation of residual harmonics (Drugman and Alwan 2011).

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz without DC offset.
    is_live : ndarray of shape (n_frames,), bool
        False in digital silence, which is never voiced.
    block_frames : int
        Number of frames that are processed at once. The result does not depend on it.

    Returns
    -------
    f0_hz : ndarray of shape (n_frames,)
        Fundamental frequency; NaN where unvoiced.
    strength : ndarray of shape (n_frames,)
        The maximum of the SRH criterion.
    """
    peak_strengths, peak_f0_hz = np.zeros((2, count_frames(samples), _SEMITONE_COUNT), np.float32)
    for block in iterate_live_blocks(is_live, block_frames):
        _search_block(samples, block.start, peak_strengths[block], peak_f0_hz[block])
    peak_strengths[~is_live] = 0

    strength, f0_hz = _run_second_pass(peak_strengths, peak_f0_hz)
    has_high_variance = is_live.any() and strength[is_live].std() > _HIGH_STRENGTH_SD
    threshold = _RAISED_VOICING_THRESHOLD if has_high_variance else _VOICING_THRESHOLD
    return np.where(strength > threshold, f0_hz, np.nan), strength


def has_confident_pitch(f0_hz: FloatArray, strength: FloatArray) -> bool:
    """Return whether an SRH track has enough confident frames to be a voice.

    Coloured noise exceeds the voicing threshold in up to a third of its frames, but only by a small margin.

    Parameters
    ----------
    f0_hz, strength : ndarray of shape (n_frames,)
        The output of the SRH tracker.

    Returns
    -------
    bool
        True for a voice, False for noise.
    """
    is_confident = strength[np.isfinite(f0_hz)] > _CONFIDENT_STRENGTH
    min_confident_count = max(_MIN_CONFIDENT_FRAMES, _MIN_CONFIDENT_FRACTION * len(is_confident))
    return bool(is_confident.sum() >= min_confident_count)


def _run_second_pass(peak_strengths: FloatArray, peak_f0_hz: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the strength and f0 of each frame's best peak within an octave of the confident frames' median f0.

    Where another speaker takes over, the local median replaces the global median.
    """
    frame_count = len(peak_strengths)
    frame_indices = np.arange(frame_count)
    best_semitones = peak_strengths.argmax(axis=1)
    first_pass_strength = peak_strengths[frame_indices, best_semitones]
    first_pass_f0_hz = peak_f0_hz[frame_indices, best_semitones].astype(np.float64)
    confident_indices = np.flatnonzero(first_pass_strength > _CONFIDENT_STRENGTH)
    if not len(confident_indices):
        return first_pass_strength, first_pass_f0_hz

    global_median_hz = np.median(first_pass_f0_hz[confident_indices])
    constrained_strength, constrained_f0_hz = _select_peaks_within_octave(
        peak_strengths, peak_f0_hz, np.full(frame_count, global_median_hz)
    )
    # A harmonic of the same voice can be the first-pass maximum throughout a segment, but only by a small margin.
    is_out_of_range = constrained_strength < _MIN_CONSTRAINED_STRENGTH_RATIO * first_pass_strength
    confident_f0_hz = np.where(is_out_of_range, first_pass_f0_hz, constrained_f0_hz)[confident_indices]
    local_median_hz = compute_running_median(confident_f0_hz, _LOCAL_MEDIAN_FRAMES, pad_value=global_median_hz)
    is_other_speaker = np.abs(np.log(local_median_hz / global_median_hz)) > np.log(_SPEAKER_CHANGE_F0_RATIO)
    if not is_other_speaker.any():
        return constrained_strength, constrained_f0_hz

    midpoints = (confident_indices[:-1] + confident_indices[1:]) / 2
    nearest_indices = np.searchsorted(midpoints, frame_indices)
    centers_hz = np.where(is_other_speaker, local_median_hz, global_median_hz)[nearest_indices]
    return _select_peaks_within_octave(peak_strengths, peak_f0_hz, centers_hz)


@kernel
def _select_peaks_within_octave(
    peak_strengths: FloatArray, peak_f0_hz: FloatArray, centers_hz: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the strength and f0 of each frame's strongest peak within an octave of ``centers_hz``."""
    strength = np.zeros(len(peak_strengths), np.float32)
    f0_hz = centers_hz.copy()
    for i, center_hz in enumerate(centers_hz):
        for semitone in range(peak_strengths.shape[1]):
            candidate_hz = peak_f0_hz[i, semitone]
            if peak_strengths[i, semitone] > strength[i] and center_hz / 2 <= candidate_hz <= center_hz * 2:
                strength[i] = peak_strengths[i, semitone]
                f0_hz[i] = candidate_hz
    return strength, f0_hz


def _search_block(samples: FloatArray, first_frame: int, peak_strengths: FloatArray, peak_f0_hz: FloatArray) -> None:
    """Fill ``peak_strengths`` and ``peak_f0_hz``, shape ``(frames, semitones)``, from ``first_frame`` onwards."""
    frame_count = len(peak_strengths)
    start = first_frame * HOP_SAMPLES - _MARGIN_SAMPLES
    stop = (first_frame + frame_count) * HOP_SAMPLES + _MARGIN_SAMPLES
    residual = lpc.compute_lpc_residual(extract_padded_segment(samples, start, stop))
    leading_hop_count = (_MARGIN_SAMPLES - _WINDOW_SAMPLES // 2) // HOP_SAMPLES
    inverse_norms = _compute_inverse_norms(residual[leading_hop_count * HOP_SAMPLES :], frame_count)

    decimated_residual = soxr.resample(residual, SAMPLE_RATE_HZ, _DECIMATED_RATE_HZ)
    sliding_windows = sliding_window_view(decimated_residual, _DECIMATED_WINDOW_SAMPLES)
    frames = sliding_windows[leading_hop_count * _DECIMATED_HOP_SAMPLES :: _DECIMATED_HOP_SAMPLES][:frame_count]
    fft_buffer = np.zeros((_LANE_COUNT, _FFT_SIZE), np.float32)
    for batch_start in range(0, frame_count, _LANE_COUNT):
        batch = slice(batch_start, batch_start + _LANE_COUNT)
        fft_input = fft_buffer[: len(frames[batch])]
        np.multiply(frames[batch], _DECIMATED_WINDOW, out=fft_input[:, :_DECIMATED_WINDOW_SAMPLES])
        magnitudes = np.abs(scipy.fft.rfft(fft_input)[:, :_CRITERION_BIN_COUNT])
        criterion = _compute_criterion(magnitudes, _CRITERION_FIRST_BINS, _CRITERION_WEIGHTS)
        _find_semitone_peaks(criterion, inverse_norms[batch], peak_strengths[batch], peak_f0_hz[batch])


@kernel
def _compute_inverse_norms(residual: FloatArray, frame_count: int) -> FloatArray:
    """Return the reciprocal norm of each frame's spectrum on a 1 Hz grid up to 8 kHz, by Parseval's theorem."""
    inverse_norms = np.zeros(frame_count, np.float32)
    for frame_index in range(frame_count):
        segment = residual[frame_index * HOP_SAMPLES :]
        energy = np.float32(0)
        for i in range(_WINDOW_SAMPLES):
            windowed_sample = segment[i] * _BLACKMAN_WINDOW[i]
            energy += windowed_sample * windowed_sample
        if energy > _MIN_FRAME_ENERGY:
            inverse_norms[frame_index] = 1 / np.sqrt(energy * SAMPLE_RATE_HZ / 2)
    return inverse_norms


@kernel
def _compute_criterion(magnitudes: FloatArray, first_bins: IntArray, weights: FloatArray) -> FloatArray:
    """Return the sum of the harmonics minus the sum of the inter-harmonics, shape ``(candidates, lanes)``.

    Each frame occupies one SIMD lane.
    """
    transposed_magnitudes = np.zeros(_CRITERION_BIN_COUNT * _LANE_COUNT, np.float32)
    for lane in range(len(magnitudes)):
        for bin_index in range(_CRITERION_BIN_COUNT):
            transposed_magnitudes[bin_index * _LANE_COUNT + lane] = magnitudes[lane, bin_index]
    criterion = np.zeros((len(first_bins), _LANE_COUNT), np.float32)
    for candidate_index in range(len(first_bins)):
        criterion_row = criterion[candidate_index]
        for term_index in range(first_bins.shape[1]):
            term_magnitudes = transposed_magnitudes[first_bins[candidate_index, term_index] * _LANE_COUNT :]
            for lane in range(_LANE_COUNT):
                weighted_sum = criterion_row[lane]
                for tap in range(_CUBIC_TAP_COUNT):
                    weight = weights[candidate_index, term_index, tap]
                    weighted_sum += weight * term_magnitudes[tap * _LANE_COUNT + lane]
                criterion_row[lane] = weighted_sum
    return criterion


@kernel
def _find_semitone_peaks(
    criterion: FloatArray, inverse_norms: FloatArray, peak_strengths: FloatArray, peak_f0_hz: FloatArray
) -> None:
    """Fill ``peak_strengths`` and ``peak_f0_hz`` with the normalised maximum of each semitone and its frequency."""
    maxima = np.empty(_LANE_COUNT, np.float32)
    argmax_rows = np.empty(_LANE_COUNT, np.int32)
    for semitone in range(_SEMITONE_COUNT):
        for lane in range(_LANE_COUNT):
            maxima[lane] = _MIN_CRITERION
        start_row = _SEMITONE_EDGES_HZ[semitone] - _CANDIDATES_HZ[0]
        stop_row = _SEMITONE_EDGES_HZ[semitone + 1] - _CANDIDATES_HZ[0]
        for row_index in range(start_row, stop_row):
            criterion_row = criterion[row_index]
            for lane in range(_LANE_COUNT):
                argmax_rows[lane] = np.int32(row_index) if criterion_row[lane] > maxima[lane] else argmax_rows[lane]
                maxima[lane] = max(maxima[lane], criterion_row[lane])
        for lane in range(len(peak_strengths)):
            peak_row = argmax_rows[lane]
            left_difference = maxima[lane] - criterion[peak_row - 1, lane]
            right_difference = maxima[lane] - criterion[peak_row + 1, lane]
            if min(left_difference, right_difference) > 0:
                offset_hz = 0.5 * (left_difference - right_difference) / (left_difference + right_difference)
            else:
                offset_hz = 0.0
            peak_strengths[lane, semitone] = maxima[lane] * inverse_norms[lane]
            peak_f0_hz[lane, semitone] = min(max(_CANDIDATES_HZ[peak_row] + offset_hz, _MIN_F0_HZ), _MAX_F0_HZ)
