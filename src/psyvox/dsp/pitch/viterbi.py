"""The default pitch tracker: Viterbi decoding of each frame's f0 candidates. See docs/methods/pitch.md.

Every score and cost is on the scale of a correlation.
"""

import numpy as np
import scipy

from psyvox.dsp.core.frames import convert_power_to_db, find_runs
from psyvox.dsp.core.quantiles import compute_median, compute_running_median, compute_sorted_quantile
from psyvox.dsp.pitch.candidates import CANDIDATE_COUNT, PitchCandidates, find_pitch_candidates
from psyvox.dsp.pitch.hum_detection import detect_beep_frames, detect_hum_frames
from psyvox.utils.jit import kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

# Viterbi states and transition costs.
_UNVOICED_STATE = CANDIDATE_COUNT
_STATE_COUNT = CANDIDATE_COUNT + 1
_VOICING_TRANSITION_COST = 0.3
_JUMP_COST_PER_OCTAVE = 0.5

# The unvoiced score rises in frames far below the local speech level.
_MIN_UNVOICED_SCORE = 0.37
_SPEECH_LEVEL_MARGIN_DB = 10
_UNVOICED_SCORE_PER_DB = 0.03
_SPEECH_LEVEL_WINDOW_FRAMES = 201
_MAX_SPEECH_LEVEL_DROP_DB = 15
_PEAK_LEVEL_QUANTILE = 0.95
_PREVIOUS_LEVEL_WEIGHT = 0.25
_POWER_SMOOTHING_FRAMES = 5  # spans a whole number of cycles of both 50 Hz and 60 Hz hum

# It also rises in frames near the noise floor.
_NOISE_FLOOR_QUANTILE = 0.05
_MIN_DYNAMIC_RANGE_DB = 8
_NOISE_FLOOR_MARGIN_DB = 3
_NOISE_FLOOR_SCORE_PER_DB = 0.2
_MIN_HUM_FRACTION = 0.02

# The second pass penalises candidates far from the running median of f0.
_F0_MEDIAN_FRAMES = 101
_F0_RANGE_OCTAVES = 0.6
_OUT_OF_RANGE_COST_PER_OCTAVE = 0.4

# A voiced run is dropped unless its stability score exceeds the minimum somewhere.
_STABILITY_WINDOW_FRAMES = 3
_MIN_STABILITY_SCORE = 0.5
_INSTABILITY_COST_PER_OCTAVE = 3

# A recording is a voice if enough frames are confident.
_CONFIDENT_STRENGTH = 0.7
_MIN_CONFIDENT_FRAMES = 6
_MIN_CONFIDENT_FRACTION = 0.12
_MIN_SUSTAINED_FRAMES = 100


def track_pitch(samples: FloatArray, is_live: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Track pitch over 50-800 Hz.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz without DC offset.
    is_live : ndarray of shape (n_frames,), bool
        False in digital silence, which is never voiced.

    Returns
    -------
    f0_hz : ndarray of shape (n_frames,)
        Fundamental frequency; NaN where unvoiced.
    strength : ndarray of shape (n_frames,)
        The score of the selected candidate; 0 where unvoiced.
    """
    f0_hz = np.full(len(is_live), np.nan)
    strength = np.zeros(len(is_live), np.float32)
    if not is_live.any():
        return f0_hz, strength

    pitch_candidates = find_pitch_candidates(samples, is_live)
    log2_f0 = pitch_candidates.log2_f0
    unvoiced_scores = _compute_unvoiced_scores(pitch_candidates, is_live)
    voiced_indices, candidate_indices = _decode_voiced_frames(log2_f0, pitch_candidates.scores, unvoiced_scores)
    if len(voiced_indices):
        # Decode again, favouring the f0 range of the current speaker.
        median_log2_f0 = compute_running_median(log2_f0[voiced_indices, candidate_indices], _F0_MEDIAN_FRAMES)
        center_log2_f0 = np.interp(np.arange(len(is_live)), voiced_indices, median_log2_f0).astype(np.float32)
        distance_octaves = np.abs(log2_f0 - center_log2_f0[:, None])
        range_costs = _OUT_OF_RANGE_COST_PER_OCTAVE * np.maximum(distance_octaves - _F0_RANGE_OCTAVES, 0)
        voiced_indices, candidate_indices = _decode_voiced_frames(
            log2_f0, pitch_candidates.scores - range_costs, unvoiced_scores
        )
    f0_hz[voiced_indices] = np.exp2(log2_f0[voiced_indices, candidate_indices])
    strength[voiced_indices] = pitch_candidates.scores[voiced_indices, candidate_indices]

    is_beep = detect_beep_frames(samples, f0_hz)
    if is_beep.sum() < len(voiced_indices):  # a recording of nothing but a tone keeps its pitch
        f0_hz[is_beep] = np.nan
        strength[is_beep] = 0
    return f0_hz, strength


def has_confident_pitch(f0_hz: FloatArray, strength: FloatArray) -> bool:
    """Return whether a track has enough confident frames to be a voice.

    Low-frequency noise is seldom confident for 30 ms. Neither is a hoarse vowel, but its voicing is sustained, so a
    sustained track needs only the minimum count of confident frames, not the minimum fraction.

    Parameters
    ----------
    f0_hz, strength : ndarray of shape (n_frames,)
        The output of `track_pitch`.

    Returns
    -------
    bool
        True for a voice, False for noise.
    """
    is_voiced = np.isfinite(f0_hz)
    voiced_count = is_voiced.sum()
    window_min_strength = scipy.ndimage.minimum_filter1d(strength, _STABILITY_WINDOW_FRAMES)
    confident_count = np.count_nonzero(window_min_strength > _CONFIDENT_STRENGTH)
    longest_run_frames = np.diff(find_runs(is_voiced)).max(initial=0)
    is_sustained = longest_run_frames >= max(_MIN_SUSTAINED_FRAMES, voiced_count / 2)
    min_confident_fraction = 0 if is_sustained else _MIN_CONFIDENT_FRACTION
    return bool(confident_count >= max(_MIN_CONFIDENT_FRAMES, min_confident_fraction * voiced_count))


def _compute_unvoiced_scores(pitch_candidates: PitchCandidates, is_live: BoolArray) -> FloatArray:
    """Return each frame's unvoiced score, which rises far below the local speech level and near the noise floor."""
    level_db = convert_power_to_db(pitch_candidates.power)
    # Mix in the previous frame's level, because a period ends later than the pulse that starts it.
    level_db[1:] += (level_db[:-1] - level_db[1:]) * _PREVIOUS_LEVEL_WEIGHT
    smoothing_window = np.ones(_POWER_SMOOTHING_FRAMES) / _POWER_SMOOTHING_FRAMES
    half_window = _POWER_SMOOTHING_FRAMES // 2
    smoothed_level_db = convert_power_to_db(
        np.convolve(pitch_candidates.power, smoothing_window)[half_window:-half_window]
    )
    sorted_levels_db = np.sort(smoothed_level_db[is_live])
    noise_floor_db = compute_sorted_quantile(sorted_levels_db, _NOISE_FLOOR_QUANTILE)
    peak_level_db = compute_sorted_quantile(sorted_levels_db, _PEAK_LEVEL_QUANTILE)
    local_peak_db = scipy.ndimage.maximum_filter1d(smoothed_level_db, _SPEECH_LEVEL_WINDOW_FRAMES)
    speech_level_db = np.maximum(local_peak_db, peak_level_db - _MAX_SPEECH_LEVEL_DROP_DB)
    level_deficit_db = np.maximum(speech_level_db - level_db - _SPEECH_LEVEL_MARGIN_DB, 0)
    scores = _MIN_UNVOICED_SCORE + _UNVOICED_SCORE_PER_DB * level_deficit_db

    best_log2_f0 = pitch_candidates.log2_f0[np.arange(len(is_live)), pitch_candidates.scores.argmax(axis=1)]
    is_quiet = smoothed_level_db < peak_level_db - _MIN_DYNAMIC_RANGE_DB
    is_hum = detect_hum_frames(np.exp2(best_log2_f0), smoothed_level_db) & is_live & is_quiet
    if is_hum.sum() > _MIN_HUM_FRACTION * is_live.sum():
        # The quietest frames may precede the onset of the hum.
        noise_floor_db = max(noise_floor_db, compute_median(smoothed_level_db[is_hum]))
    # A smaller dynamic range means that there is no pause, so that the quietest frames are speech.
    if peak_level_db - noise_floor_db > _MIN_DYNAMIC_RANGE_DB:
        margin_deficit_db = np.maximum(noise_floor_db + _NOISE_FLOOR_MARGIN_DB - smoothed_level_db, 0)
        scores += _NOISE_FLOOR_SCORE_PER_DB * margin_deficit_db
    return scores.astype(np.float32)


def _decode_voiced_frames(
    log2_f0: FloatArray, scores: FloatArray, unvoiced_scores: FloatArray
) -> tuple[IntArray, IntArray]:
    """Return the voiced frame indices of the Viterbi path, and the candidate index of each.

    A voiced run is dropped unless it has both a high score and a stable f0 somewhere: low-frequency noise and whisper
    are also briefly periodic, but their period keeps changing.
    """
    states = _find_viterbi_path(log2_f0, scores, unvoiced_scores)
    is_voiced = states < _UNVOICED_STATE
    voiced_indices = np.flatnonzero(is_voiced)
    if not len(voiced_indices):
        return voiced_indices, voiced_indices

    stability_scores = np.zeros(len(states))
    stability_scores[voiced_indices] = scores[voiced_indices, states[voiced_indices]]
    path_log2_f0 = log2_f0[voiced_indices, states[voiced_indices]]
    jump_costs = _INSTABILITY_COST_PER_OCTAVE * np.abs(path_log2_f0[1:] - path_log2_f0[:-1])
    is_previous_voiced = is_voiced[voiced_indices[1:] - 1]
    stability_scores[voiced_indices[1:]] -= np.where(is_previous_voiced, jump_costs, 0)

    run_starts, run_stops = find_runs(is_voiced).T
    smoothed_scores = scipy.ndimage.uniform_filter1d(stability_scores, _STABILITY_WINDOW_FRAMES)
    is_stable_run = np.maximum.reduceat(smoothed_scores, run_starts) > _MIN_STABILITY_SCORE
    voiced_indices = voiced_indices[np.repeat(is_stable_run, run_stops - run_starts)]
    return voiced_indices, states[voiced_indices]


@kernel
def _find_viterbi_path(log2_f0: FloatArray, scores: FloatArray, unvoiced_scores: FloatArray) -> IntArray:
    """Return each frame's state on the highest-scoring path: a candidate index, or ``_UNVOICED_STATE``."""
    backpointers = np.zeros((len(scores), _STATE_COUNT), np.int8)
    path_scores = np.zeros(_STATE_COUNT)
    previous_scores = np.zeros(_STATE_COUNT)
    for i in range(len(scores)):
        path_scores, previous_scores = previous_scores, path_scores
        for state in range(_STATE_COUNT):
            is_voiced = state < _UNVOICED_STATE
            best_score = previous_scores[_UNVOICED_STATE] - (_VOICING_TRANSITION_COST if is_voiced else 0)
            best_predecessor = _UNVOICED_STATE
            for previous_state in range(CANDIDATE_COUNT):
                if is_voiced:
                    transition_cost = _JUMP_COST_PER_OCTAVE * abs(log2_f0[i, state] - log2_f0[i - 1, previous_state])
                else:
                    transition_cost = _VOICING_TRANSITION_COST
                if previous_scores[previous_state] - transition_cost > best_score:
                    best_score = previous_scores[previous_state] - transition_cost
                    best_predecessor = previous_state
            path_scores[state] = best_score + (scores[i, state] if is_voiced else unvoiced_scores[i])
            backpointers[i, state] = best_predecessor

    states = np.empty(len(scores), np.int8)
    state = int(path_scores.argmax())
    for i in range(len(scores) - 1, -1, -1):
        states[i] = state
        state = int(backpointers[i, state])
    return states
