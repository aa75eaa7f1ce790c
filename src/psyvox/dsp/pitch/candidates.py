"""Each frame's f0 candidates, from the normalised correlation of the band below 800 Hz. See docs/methods/pitch.md."""

from dataclasses import dataclass

import numpy as np

from psyvox.dsp.core.frames import HOP_SAMPLES, SAMPLE_RATE_HZ, extract_padded_segment, iterate_live_blocks
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

CANDIDATE_COUNT = 6

_MIN_F0_HZ = 50
_MAX_F0_HZ = 800
_HIGHPASS_CUTOFF_HZ = 70
_NO_CANDIDATE_SCORE = -9

_DECIMATED_RATE_HZ = SAMPLE_RATE_HZ // 2
_DECIMATED_HOP_SAMPLES = HOP_SAMPLES // 2
_LAG_COUNT = _DECIMATED_RATE_HZ // _MIN_F0_HZ + 2
_MIN_LAG = _DECIMATED_RATE_HZ // _MAX_F0_HZ
_CONTEXT_FRAMES = 3  # frames on each side that are read by the windows of a frame and of its neighbours
_FILTER_SETTLING_FRAMES = 10  # frames after which the filter's initial state has decayed
# The number of decimated samples that one frame's dot products read.
_FRAME_SPAN_SAMPLES = (_CONTEXT_FRAMES + 1) * _DECIMATED_HOP_SAMPLES + _DECIMATED_HOP_SAMPLES // 2 + 2

_LANE_COUNT = 64
_BATCH_FRAMES = _LANE_COUNT - 2  # two lanes hold the neighbours of the first and last frame
# Dot products use every second sample, and are accumulated in chunks of five terms.
_CHUNK_TERM_COUNT = 5
_CHUNK_SAMPLES = 2 * _CHUNK_TERM_COUNT

_DENORMAL_OFFSET = 1e-15  # avoids slow denormal arithmetic in digital silence
_ENERGY_FLOOR = 5e-25
_MIN_CURVATURE = 1e-12

# The 10 ms window locates voicing boundaries, and the 30 ms window distinguishes a period from formant ringing.
# The weights sum to 2, because each dot product is divided by the sum of two energies rather than by their mean.
_SHORT_WINDOW_WEIGHT = 1.5
_LONG_WINDOW_WEIGHT = 0.5

# Every multiple of a period correlates as well as the period itself, so a higher f0 gets a bonus.
_BONUS_PER_OCTAVE = 0.03
_ZERO_BONUS_LOG2_F0 = np.log2(200)

# Below 75 Hz, a period is more often two unequal periods of a rough voice.
_LOW_PITCH_LOG2_F0 = np.log2(75)
_LOW_PITCH_COST_PER_OCTAVE = 0.4
_MAX_LOW_PITCH_OCTAVES = 0.25

# Formant ringing, as in a whisper, decays within 8 ms. A high voice correlates nearly as well at that lag.
_RINGING_DECAY_SAMPLES = 64
_RINGING_SCORE_TOLERANCE = 0.15
_MIN_MULTI_PERIOD_SCORE_RATIO = 0.95


def _design_butterworth_section(cutoff_hz: float, *, is_highpass: bool) -> list[float]:
    """Return the gain, b1, a1 and a2 of a second-order Butterworth section, by the bilinear transform.

    ``scipy.signal`` is avoided because it takes 0.5 s to import.
    """
    warped_cutoff = np.tan(np.pi * cutoff_hz / SAMPLE_RATE_HZ)
    squared_cutoff = warped_cutoff * warped_cutoff
    scale = 1 / (1 + np.sqrt(2) * warped_cutoff + squared_cutoff)
    gain = scale if is_highpass else scale * squared_cutoff
    b1 = -2 if is_highpass else 2
    a1 = 2 * (squared_cutoff - 1) * scale
    a2 = 1 - 2 * np.sqrt(2) * warped_cutoff * scale
    return [gain, b1, a1, a2]


_FILTER_SECTIONS = np.array(
    [
        _design_butterworth_section(_HIGHPASS_CUTOFF_HZ, is_highpass=True),
        _design_butterworth_section(_MAX_F0_HZ, is_highpass=False),
        _design_butterworth_section(_MAX_F0_HZ, is_highpass=False),
    ]
)


@dataclass(frozen=True)
class PitchCandidates:
    """The f0 candidates of each frame, before Viterbi decoding.

    Attributes
    ----------
    log2_f0 : ndarray of shape (n_frames, 6)
        Base-2 logarithm of each candidate's frequency in Hz.
    scores : ndarray of shape (n_frames, 6)
        Each candidate's correlation, with the octave bonus and costs; -9 where there is no candidate.
    power : ndarray of shape (n_frames,)
        Power of the filtered signal in the 10 ms around each frame.
    """

    log2_f0: FloatArray
    scores: FloatArray
    power: FloatArray


def find_pitch_candidates(samples: FloatArray, is_live: BoolArray, *, block_frames: int = 1024) -> PitchCandidates:
    """Find the six highest-scoring f0 candidates of each frame.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.
    is_live : ndarray of shape (n_frames,), bool
        False for the frames that get no candidates.
    block_frames : int
        Number of frames that are processed at once. The result does not depend on it.

    Returns
    -------
    PitchCandidates
        The candidates, in no particular order within a frame.
    """
    log2_f0 = np.zeros((len(is_live), CANDIDATE_COUNT), np.float32)
    power = np.zeros(len(is_live), np.float32)
    scores = np.full_like(log2_f0, _NO_CANDIDATE_SCORE)
    for block in iterate_live_blocks(is_live, block_frames):
        start = (block.start - _CONTEXT_FRAMES - _FILTER_SETTLING_FRAMES) * HOP_SAMPLES
        stop = (block.stop + _CONTEXT_FRAMES) * HOP_SAMPLES
        decimated_samples = _filter_and_decimate(extract_padded_segment(samples, start, stop), _FILTER_SECTIONS)
        settled_samples = decimated_samples[_FILTER_SETTLING_FRAMES * _DECIMATED_HOP_SAMPLES :]
        _search_block(settled_samples, log2_f0[block], scores[block], power[block])
    scores[~is_live] = _NO_CANDIDATE_SCORE
    return PitchCandidates(log2_f0, scores, power)


@inline
def _apply_biquad(section: FloatArray, x: float, state_1: float, state_2: float) -> tuple[float, float, float]:
    """Filter one sample in transposed direct form II. Return the output and the two new states."""
    x *= section[0]
    y = x + state_1
    return y, section[1] * x + state_2 - section[2] * y, x - section[3] * y


@kernel
def _filter_and_decimate(samples: FloatArray, sections: FloatArray) -> FloatArray:
    """Apply the three filter ``sections`` in cascade, and return the result at 8 kHz."""
    decimated_samples = np.empty(len(samples) // 2, np.float32)
    highpass_section = sections[0]
    first_lowpass_section = sections[1]
    second_lowpass_section = sections[2]
    state_1 = state_2 = state_3 = state_4 = state_5 = state_6 = 0.0
    for i in range(len(samples)):
        y, state_1, state_2 = _apply_biquad(highpass_section, samples[i], state_1, state_2)
        y, state_3, state_4 = _apply_biquad(first_lowpass_section, y + _DENORMAL_OFFSET, state_3, state_4)
        y, state_5, state_6 = _apply_biquad(second_lowpass_section, y, state_5, state_6)
        decimated_samples[i // 2] = y
    return decimated_samples


@kernel
def _search_block(decimated_samples: FloatArray, log2_f0: FloatArray, scores: FloatArray, power: FloatArray) -> None:
    """Fill ``log2_f0``, ``scores`` and ``power`` for one block of frames.

    Each frame occupies one SIMD lane. The signal is so narrowband that every second product is sufficient.
    """
    buffer_length = _FRAME_SPAN_SAMPLES * _LANE_COUNT
    transposed_frames = np.zeros(buffer_length, np.float32)
    correlations = np.zeros((_LAG_COUNT, _LANE_COUNT), np.float32)
    chunk_energies = np.zeros(buffer_length, np.float32)
    window_energies = np.zeros(buffer_length, np.float32)
    dot_products = np.zeros(_LANE_COUNT, np.float32)
    peak_lags = np.empty(_LAG_COUNT, np.int64)
    for batch_start in range(0, len(power), _BATCH_FRAMES):
        frame_count = min(_BATCH_FRAMES, len(power) - batch_start)
        for lane in range(frame_count + 2):
            segment = decimated_samples[(batch_start + lane) * _DECIMATED_HOP_SAMPLES :]
            for i in range(_FRAME_SPAN_SAMPLES):
                transposed_frames[i * _LANE_COUNT + lane] = segment[i]

        chunk_count = (_FRAME_SPAN_SAMPLES - (_CHUNK_SAMPLES - 2)) * _LANE_COUNT
        _sum_strided_products(transposed_frames, transposed_frames, _CHUNK_TERM_COUNT, chunk_energies[:chunk_count])
        for i in range((_FRAME_SPAN_SAMPLES - _DECIMATED_HOP_SAMPLES) * _LANE_COUNT):
            energy = np.float32(_ENERGY_FLOOR)
            for chunk_start in range(0, _DECIMATED_HOP_SAMPLES, _CHUNK_SAMPLES):
                energy += chunk_energies[i + chunk_start * _LANE_COUNT]
            window_energies[i] = energy

        for lag in range(_MIN_LAG - 1, _LAG_COUNT):
            window_start = (_CONTEXT_FRAMES - 1) * _DECIMATED_HOP_SAMPLES - (_DECIMATED_HOP_SAMPLES + lag) // 2
            reference_offset = window_start * _LANE_COUNT
            lagged_offset = reference_offset + lag * _LANE_COUNT
            _sum_strided_products(
                transposed_frames[reference_offset:],
                transposed_frames[lagged_offset:],
                _DECIMATED_HOP_SAMPLES // 2,
                dot_products,
            )
            correlation_row = correlations[lag]
            reference_energies = window_energies[reference_offset:]
            lagged_energies = window_energies[lagged_offset:]
            # Frame i is in lane i + 1, and its neighbours are in lanes i and i + 2.
            for i in range(frame_count):
                center_energy = reference_energies[i + 1] + lagged_energies[i + 1]
                neighbor_energy = (
                    reference_energies[i] + lagged_energies[i] + reference_energies[i + 2] + lagged_energies[i + 2]
                )
                long_window_product = dot_products[i] + dot_products[i + 1] + dot_products[i + 2]
                long_window_correlation = long_window_product / (center_energy + neighbor_energy)
                short_window_term = np.float32(_SHORT_WINDOW_WEIGHT) * dot_products[i + 1] / center_energy
                correlation_row[i] = short_window_term + np.float32(_LONG_WINDOW_WEIGHT) * long_window_correlation
            # The power is read once, at the first lag.
            for i in range(frame_count if lag == _MIN_LAG - 1 else 0):
                power[batch_start + i] = (reference_energies[i + 1] + lagged_energies[i + 1]) / _DECIMATED_HOP_SAMPLES

        for i in range(frame_count):
            _select_candidates(correlations[:, i], peak_lags, log2_f0[batch_start + i], scores[batch_start + i])


@inline
def _sum_strided_products(x: FloatArray, y: FloatArray, term_count: int, sums: FloatArray) -> None:
    """Fill ``sums`` with each lane's sum of ``term_count`` products of ``x`` and ``y``, over every second row."""
    for i in range(len(sums)):
        sums[i] = 0
    for first_term in range(0, term_count, _CHUNK_TERM_COUNT):
        x_chunk = x[2 * first_term * _LANE_COUNT :]
        y_chunk = y[2 * first_term * _LANE_COUNT :]
        for i in range(len(sums)):
            partial_sum = sums[i]
            for row_index in range(0, _CHUNK_SAMPLES, 2):
                partial_sum += x_chunk[i + row_index * _LANE_COUNT] * y_chunk[i + row_index * _LANE_COUNT]
            sums[i] = partial_sum


@inline
def _interpolate_parabolic_peak(correlations: FloatArray, lag: int) -> tuple[float, float]:
    """Return the position, within one sample of ``lag``, and the value of the maximum of the local parabola."""
    slope = (correlations[lag + 1] - correlations[lag - 1]) / 2
    curvature = correlations[lag - 1] - 2 * correlations[lag] + correlations[lag + 1]
    offset = min(max(slope / max(-curvature, _MIN_CURVATURE), -1.0), 1.0)
    return lag + offset, correlations[lag] + offset * (slope + offset * curvature / 2)


@inline
def _select_candidates(correlations: FloatArray, peak_lags: IntArray, log2_f0: FloatArray, scores: FloatArray) -> None:
    """Fill one frame's ``log2_f0`` and ``scores`` with its highest-scoring peaks. ``peak_lags`` is a work buffer."""
    weakest_index = 0
    peak_count = 0
    for lag in range(_MIN_LAG, _LAG_COUNT - 1):
        # Branchless append: the next lag overwrites this one unless it is a peak.
        peak_lags[peak_count] = lag
        is_above_previous = correlations[lag] > max(correlations[lag - 1], np.float32(0))
        peak_count += is_above_previous & (correlations[lag] >= correlations[lag + 1])
    for lag in peak_lags[:peak_count]:
        period, score = _interpolate_parabolic_peak(correlations, lag)
        period_count = _RINGING_DECAY_SAMPLES // lag
        if period_count > 1:
            nearest_lag = int(period_count * period + 0.5)
            multi_period_lag, multi_period_score = _interpolate_parabolic_peak(correlations, nearest_lag)
            score = min(score, multi_period_score + _RINGING_SCORE_TOLERANCE)
            # A lag of several periods gives a more precise period.
            is_reliable = multi_period_score > _MIN_MULTI_PERIOD_SCORE_RATIO * score
            period = multi_period_lag / period_count if is_reliable else period
        peak_log2_f0 = np.log2(max(_DECIMATED_RATE_HZ / period, _MIN_F0_HZ))
        octave_bonus = _BONUS_PER_OCTAVE * (peak_log2_f0 - _ZERO_BONUS_LOG2_F0)
        low_pitch_octaves = min(max(_LOW_PITCH_LOG2_F0 - peak_log2_f0, 0), _MAX_LOW_PITCH_OCTAVES)
        score += octave_bonus - _LOW_PITCH_COST_PER_OCTAVE * low_pitch_octaves
        if score > scores[weakest_index]:
            log2_f0[weakest_index] = peak_log2_f0
            scores[weakest_index] = score
            for i in range(CANDIDATE_COUNT):
                weakest_index = i if scores[i] < scores[weakest_index] else weakest_index
