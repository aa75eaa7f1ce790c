from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.signal

import psyvox
from psyvox.dsp.core.frames import detect_live_frames
from psyvox.dsp.pitch import candidates
from psyvox.dsp.synthesis import Voice, _apply_vocal_tract_filter, synthesize_running_speech, vowel
from tests.support import NATURAL_VOICE, SHARED_DATA_DIRECTORY, analyze_samples, requires_shared_data, synthesize_speech

WHITE_NOISE = np.random.default_rng(0).standard_normal(64000)


def estimate_f0(samples):
    return analyze_samples(samples).pitch.values


@pytest.mark.parametrize("f0_hz", [52.5, 71.2, 121.3, 187.7, 263.4, 410.2, 655.5])
@pytest.mark.parametrize("vowel_name", ["a", "i"])
def test_track_pitch_estimates_constant_f0_with_sub_hertz_error(f0_hz, vowel_name):
    samples = vowel(Voice(f0_hz=f0_hz, breath=0.02), 0.6, name=vowel_name)
    np.testing.assert_allclose(estimate_f0(samples)[6:-6], f0_hz, atol=0.4)


def test_track_pitch_follows_glide_without_delay():
    track = analyze_samples(vowel(Voice(f0_hz=110), 1, end_hz=220)).pitch
    np.testing.assert_allclose(track.values[3:-3], 110 + 110 * track.times_s[3:-3], atol=0.7)


@pytest.mark.parametrize("f0_hz", [90, 220])
def test_track_pitch_locates_voicing_boundaries_within_one_frame(f0_hz):
    samples = np.r_[np.zeros(8000), vowel(Voice(f0_hz=f0_hz), 0.3), np.zeros(8000)] + 1e-3 * WHITE_NOISE[:20800]
    voiced_indices = np.flatnonzero(np.isfinite(estimate_f0(samples)))
    expected_onset_frame = 50 + 100 / f0_hz  # the first glottal closure is at the end of the first period
    assert (voiced_indices[0], voiced_indices[-1]) == pytest.approx((expected_onset_frame, 80), abs=1)
    assert len(voiced_indices) == voiced_indices[-1] - voiced_indices[0] + 1


def test_track_pitch_tracks_vowel_at_0_db_snr():
    samples = vowel(Voice(f0_hz=120), 1)
    f0_hz = estimate_f0(samples + samples.std() * WHITE_NOISE[:16000])
    assert np.mean(abs(f0_hz - 120) < 3) > 0.95


@pytest.mark.parametrize("seed", range(6))
def test_track_pitch_tracks_two_speakers_at_different_levels(seed):
    rng = np.random.default_rng(seed)
    voices = [
        replace(NATURAL_VOICE, f0_hz=rng.uniform(*range_hz), intonation_st=1) for range_hz in [(75, 130), (190, 380)]
    ]
    turns = []
    for turn_index in range(4):
        speaker_index = turn_index % 2
        gain = 0.3 if speaker_index == seed % 2 else 1
        turns.append(synthesize_running_speech(voices[speaker_index], 1.5, seed=seed + turn_index) * gain)
    f0_by_turn_hz = estimate_f0(np.concatenate(turns))[:-1].reshape(4, -1)
    for turn_index, turn_f0_hz in enumerate(f0_by_turn_hz):
        isolated_f0_hz = estimate_f0(turns[turn_index])[:-1]
        relative_errors = abs(turn_f0_hz / isolated_f0_hz - 1)[np.isfinite(isolated_f0_hz)]
        assert np.mean(relative_errors < 0.02) > 0.9
        assert np.nanmedian(turn_f0_hz) == pytest.approx(voices[turn_index % 2].f0_hz, rel=0.13)


def test_track_pitch_follows_transition_to_creak():
    modal_samples = vowel(Voice(f0_hz=200), 1.5)
    creak_samples = vowel(Voice(f0_hz=58, jitter=0.03, open_quotient=0.3), 0.4)
    f0_hz = estimate_f0(np.r_[modal_samples, creak_samples])
    assert np.mean(abs(f0_hz[153:-2] - 58) < 6) > 0.9


@pytest.mark.parametrize("hum_onset_s", [0, 1.5])
def test_track_pitch_rejects_mains_hum_regardless_of_onset(hum_onset_s):
    samples = np.r_[np.zeros(48000), synthesize_speech(3)]
    sample_indices = np.arange(len(samples))
    hum = sum(np.sin(2 * np.pi * 60 * harmonic * sample_indices / 16000) / harmonic for harmonic in (1, 2, 3))
    leading_noise = 1e-5 * WHITE_NOISE[: int(hum_onset_s * 16000)]
    f0_hz = estimate_f0(np.r_[leading_noise, samples + 0.003 * hum])
    speech_onset_frame = 300 + len(leading_noise) // 160
    assert np.isfinite(f0_hz[:speech_onset_frame]).sum() <= 3
    with pytest.raises(psyvox.RecordingError, match="mains hum"):
        analyze_samples(hum + 0.01 * np.resize(WHITE_NOISE, len(hum))).require_voice()


@pytest.mark.parametrize(("beep_hz", "expected_f0_hz"), [(440, 440), (1000, 500)])
def test_track_pitch_rejects_beep_before_speech(beep_hz, expected_f0_hz):
    beep = 0.1 * np.sin(2 * np.pi * beep_hz * np.arange(4800) / 16000)
    samples = np.r_[np.zeros(8000), beep, np.zeros(19200), synthesize_speech(2)] + 1e-4 * WHITE_NOISE
    assert np.isnan(estimate_f0(samples)[:200]).all()
    assert np.nanmedian(estimate_f0(beep[:4000])) == pytest.approx(expected_f0_hz, abs=1)


def test_track_pitch_avoids_octave_error_on_alternating_pulse_amplitudes():
    samples = vowel(Voice(f0_hz=110, breath=0.03), 2)
    period_indices = np.arange(32000) * 110 // 16000
    samples *= np.where(period_indices % 2, 0.7, 1)
    assert np.nanmedian(estimate_f0(samples)) == pytest.approx(110, abs=1)


@pytest.mark.parametrize(
    ("noise_type", "max_voiced_fraction"), [("white", 0.005), ("brown", 0.05), ("rumble", 0.2), ("whisper", 0.2)]
)
def test_track_pitch_rejects_noise(noise_type, max_voiced_fraction):
    whispered_vowels = [
        _apply_vocal_tract_filter(WHITE_NOISE[index::8], Voice(), "aeiou"[index % 5]) for index in range(8)
    ]
    noise_signals = {
        "white": WHITE_NOISE,
        "brown": scipy.signal.lfilter([1], [1, -0.99], WHITE_NOISE),
        "rumble": scipy.signal.sosfilt(scipy.signal.butter(4, 300, fs=16000, output="sos"), WHITE_NOISE),
        "whisper": np.concatenate(whispered_vowels),
    }
    samples = noise_signals[noise_type]
    assert np.isfinite(estimate_f0(samples)).mean() < max_voiced_fraction
    with pytest.raises(psyvox.RecordingError, check=lambda error: error.code == "unvoiced"):
        analyze_samples(samples).require_voice()


def test_filter_and_decimate_matches_scipy_butterworth():
    highpass_section = scipy.signal.butter(2, 70, "high", fs=16000, output="sos")
    lowpass_section = scipy.signal.butter(2, 800, fs=16000, output="sos")
    sections = np.vstack([highpass_section, lowpass_section, lowpass_section])
    expected_samples = scipy.signal.sosfilt(sections, WHITE_NOISE)[1::2]
    actual_samples = candidates._filter_and_decimate(WHITE_NOISE.astype(np.float32), candidates._FILTER_SECTIONS)
    np.testing.assert_allclose(actual_samples, expected_samples, atol=1e-5)


def test_find_pitch_candidates_is_independent_of_block_size():
    samples = synthesize_speech(4)
    is_live = detect_live_frames(samples)
    large_block_scores = candidates.find_pitch_candidates(samples, is_live, block_frames=1024).scores
    small_block_scores = candidates.find_pitch_candidates(samples, is_live, block_frames=37).scores
    np.testing.assert_allclose(small_block_scores.max(axis=1), large_block_scores.max(axis=1), atol=1e-4)


@requires_shared_data
def test_track_pitch_measures_nearly_aphonic_vowel():
    feature_table = psyvox.extract(SHARED_DATA_DIRECTORY / "voiced/voice174.flac", features="f0")
    assert feature_table["f0.median_hz"][0] == pytest.approx(118, abs=8)


@requires_shared_data
def test_track_pitch_matches_laryngograph():
    is_frame_error = []
    for row in pd.read_csv(SHARED_DATA_DIRECTORY / "fda/recordings.csv").itertuples():
        expected_f0_hz = np.loadtxt(SHARED_DATA_DIRECTORY / "fda" / row.f0_path)
        track = psyvox.analyze(SHARED_DATA_DIRECTORY / "fda" / row.path).pitch
        frame_indices = np.rint(np.arange(len(expected_f0_hz)) * 1.5).astype(int)  # the reference has a 15 ms hop
        actual_f0_hz = np.nan_to_num(track.values.take(frame_indices, mode="clip"))
        is_frame_error.extend(abs(actual_f0_hz - expected_f0_hz) > 0.2 * expected_f0_hz)
    assert np.mean(is_frame_error) < 0.042
