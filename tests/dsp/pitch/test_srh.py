from dataclasses import replace

import numpy as np
import pytest

import psyvox
from psyvox.dsp.core import lpc
from psyvox.dsp.core.frames import detect_live_frames
from psyvox.dsp.pitch.srh import track_pitch_srh
from psyvox.dsp.synthesis import Voice, synthesize_running_speech, vowel
from tests.support import (
    NATURAL_VOICE,
    SHARED_DATA_DIRECTORY,
    analyze_samples,
    load_covarep_clips,
    requires_shared_data,
    sample_track,
    synthesize_speech,
)


def compute_srh_track(samples):
    return analyze_samples(samples, pitch="srh").pitch


@pytest.mark.parametrize("f0_hz", [92.5, 121.3, 187.7, 263.4, 410.2])
def test_track_pitch_srh_estimates_constant_f0_with_sub_hertz_error(f0_hz):
    track = compute_srh_track(vowel(Voice(f0_hz=f0_hz, breath=0.02), 0.6, name="e"))
    np.testing.assert_allclose(track.values[6:-6], f0_hz, atol=0.3)


def test_track_pitch_srh_follows_glide_to_signal_ends_without_delay():
    track = compute_srh_track(vowel(Voice(f0_hz=130), 1, end_hz=190))
    error_hz = track.values - (130 + 60 * track.times_s)
    assert np.abs(error_hz[1:-1]).max() < 2
    assert abs(error_hz[6:-6].mean()) < 0.2  # a delay of one frame would give 0.6 Hz


def test_track_pitch_srh_matches_criterion_on_1_hz_grid():
    samples = synthesize_speech(1)
    f0_hz, strength = track_pitch_srh(samples, detect_live_frames(samples))
    residual = lpc.compute_lpc_residual(samples)
    candidates_hz = np.arange(70, 501)
    frame_indices = [frame_index for frame_index in np.flatnonzero(strength > 0.1) if 10 < frame_index < 90]
    assert len(frame_indices) > 30
    for frame_index in frame_indices:
        segment = residual[frame_index * 160 - 800 : frame_index * 160 + 800]
        spectrum = np.abs(np.fft.rfft(segment * np.blackman(1600), 32000))
        spectrum /= np.linalg.norm(spectrum[::2])
        # The bins are 0.5 Hz apart, so even multiples index the harmonics and odd multiples the inter-harmonics.
        criterion = sum((-1) ** multiple * spectrum[multiple * candidates_hz] for multiple in range(2, 11))
        assert strength[frame_index] == pytest.approx(criterion.max(), abs=0.002)
        assert f0_hz[frame_index] == pytest.approx(candidates_hz[criterion.argmax()], abs=1)


def test_track_pitch_srh_limits_second_pass_to_octave_around_median():
    high_vowel = vowel(Voice(f0_hz=390), 0.3)
    low_vowel = vowel(Voice(f0_hz=110), 2)
    assert np.nanmedian(compute_srh_track(high_vowel).values) == pytest.approx(390, abs=1)
    assert np.nanmax(compute_srh_track(np.concatenate([low_vowel, high_vowel])).values) <= 221


@pytest.mark.parametrize("dc_offset", [0, 0.05])
def test_track_pitch_srh_marks_digital_silence_unvoiced(dc_offset):
    samples = vowel(Voice(), 1.5) + dc_offset
    samples[8000:16000] = 0
    is_voiced = np.isfinite(compute_srh_track(samples).values)
    assert not is_voiced[50:101].any()
    assert is_voiced[5:45].all()
    assert is_voiced[105:145].all()


def test_track_pitch_srh_is_independent_of_block_size():
    samples = synthesize_speech(3)
    is_live = detect_live_frames(samples)
    large_block_f0_hz, _ = track_pitch_srh(samples, is_live, block_frames=1024)
    small_block_f0_hz, _ = track_pitch_srh(samples, is_live, block_frames=37)
    np.testing.assert_allclose(small_block_f0_hz, large_block_f0_hz, atol=0.01)


@requires_shared_data
def test_track_pitch_srh_matches_covarep():
    clips = load_covarep_clips()
    actual_f0_hz = np.concatenate(
        [sample_track(analysis.pitch, reference["srh_times_s"]) for analysis, reference in clips]
    )
    expected_f0_hz = np.concatenate(
        [np.where(reference["srh_voiced"], reference["srh_f0_hz"], np.nan) for _, reference in clips]
    )
    assert np.mean(np.isnan(actual_f0_hz) == np.isnan(expected_f0_hz)) >= 0.98
    is_voiced_in_both = np.isfinite(actual_f0_hz) & np.isfinite(expected_f0_hz)
    assert np.mean(np.abs(actual_f0_hz / expected_f0_hz - 1)[is_voiced_in_both] < 0.02) >= 0.98


@pytest.mark.parametrize("turn_pitches_hz", [(95, 260, 95, 95), (260, 260, 95, 260)])
def test_track_pitch_srh_adapts_search_range_to_each_speaker(turn_pitches_hz):
    turns = [
        synthesize_running_speech(replace(NATURAL_VOICE, f0_hz=f0_hz, intonation_st=1), 2, seed=turn_index)
        for turn_index, f0_hz in enumerate(turn_pitches_hz)
    ]
    f0_by_turn_hz = compute_srh_track(np.concatenate(turns)).values[:-1].reshape(4, -1)
    for actual_f0_hz, expected_f0_hz in zip(f0_by_turn_hz, turn_pitches_hz, strict=True):
        relative_errors = np.abs(actual_f0_hz / expected_f0_hz - 1)
        assert np.mean(relative_errors < 0.2) > 0.6
        assert np.mean(relative_errors > 0.2) < 0.04


@requires_shared_data
def test_track_pitch_srh_distinguishes_dominant_harmonic_from_speaker_change():
    for recording_name in ("voice071", "voice072", "voice100"):
        f0_hz = psyvox.analyze(SHARED_DATA_DIRECTORY / f"voiced/{recording_name}.flac", pitch="srh").pitch.values
        assert np.nanmax(f0_hz) < 2.5 * np.nanmedian(f0_hz)
