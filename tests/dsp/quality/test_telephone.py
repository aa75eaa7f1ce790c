from dataclasses import replace

import numpy as np
import pytest

import psyvox
from benchmarks.telephone import TELEPHONE_CHANNELS, apply_telephone_filter
from psyvox.dsp.quality import telephone
from psyvox.dsp.synthesis import Voice, synthesize_running_speech, vowel
from tests.support import NATURAL_VOICE, analyze_samples, resample_through_8_khz, synthesize_speech, write_wav

FEATURE_TOLERANCES = {"spectral.alpha_ratio_db.mean": 1, "formants.f1_hz.mean": 15, "pdd.median.mid": 0.05}


@pytest.mark.parametrize("f0_hz", [110, 200])
def test_telephone_detection_rejects_low_sample_rate_and_high_f0(f0_hz):
    samples = synthesize_running_speech(replace(NATURAL_VOICE, f0_hz=f0_hz), 4, seed=0)
    assert analyze_samples(apply_telephone_filter(samples, 8, 16000)).is_telephone
    assert not analyze_samples(samples).is_telephone
    assert not analyze_samples(resample_through_8_khz(samples)).is_telephone
    assert not analyze_samples(resample_through_8_khz(vowel(Voice(f0_hz=f0_hz + 150, jitter=0.004), 2))).is_telephone


def test_passband_filter_has_zero_phase_and_rejects_stopband(monkeypatch):
    monkeypatch.setattr(telephone, "_BLOCK_LENGTH", 5000)
    tones = np.sin(2 * np.pi * np.outer([460, 2940, 340, 3060], np.arange(16000)) / 16000)
    filtered_samples = telephone.filter_telephone_passband(tones.sum(axis=0).astype(np.float32))
    np.testing.assert_allclose(filtered_samples[600:-600], tones[:2].sum(axis=0)[600:-600], atol=1e-4)


@pytest.mark.parametrize("channel_name", TELEPHONE_CHANNELS)
def test_telephone_mode_features_are_robust_to_channel(channel_name, tmp_path):
    wideband_path = write_wav(tmp_path / "a.wav", synthesize_speech(5))
    telephone_path = write_wav(tmp_path / "b.wav", *TELEPHONE_CHANNELS[channel_name](synthesize_speech(5)))
    features = psyvox.extract([wideband_path, telephone_path], telephone=True, jobs=1)
    wideband_row, telephone_row = (row for _, row in features.iterrows())
    assert telephone_row["f0.median_hz"] == pytest.approx(
        np.nanmedian(analyze_samples(synthesize_speech(5)).pitch.values), rel=0.03
    )
    for column, tolerance in FEATURE_TOLERANCES.items():
        assert telephone_row[column] == pytest.approx(wideband_row[column], abs=tolerance)
    assert telephone_row["pdd.median.mid"] < 2 * psyvox.extract(wideband_path, features="pdd")["pdd.median.mid"][0]
    assert "glottal.*" in wideband_row["missing"]
    assert np.isnan(wideband_row["voice_quality.shimmer_local"])


def test_pause_spectrum_depends_on_noise_and_not_on_voice():
    white_noise = 0.002 * np.random.default_rng(0).standard_normal(64000)
    silence = np.zeros(16000)
    low_f0_samples, high_f0_samples = (
        np.r_[silence, vowel(Voice(f0_hz=f0_hz), 2) / 4, silence] for f0_hz in (100, 250)
    )
    baseline_db = analyze_samples(low_f0_samples + white_noise).pause_spectrum
    high_f0_db = analyze_samples(high_f0_samples + white_noise).pause_spectrum
    amplified_noise_db = analyze_samples(low_f0_samples + 4 * white_noise).pause_spectrum
    np.testing.assert_allclose(high_f0_db, baseline_db, atol=1.5)
    np.testing.assert_allclose(amplified_noise_db - baseline_db, 12, atol=1.5)
    assert np.isnan(analyze_samples(vowel(NATURAL_VOICE, 2)).pause_spectrum).all()
