import numpy as np
import pytest
import scipy.fft

from benchmarks.known_values import measure_feature_set
from psyvox.dsp.spectral.descriptors import compute_spectral_descriptors
from psyvox.dsp.synthesis import Voice, vowel

TIMES_S = np.arange(32000) / 16000


def compute_descriptors(samples):
    return compute_spectral_descriptors(
        samples.astype(np.float32), np.arange(5, 195), max_frequency_hz=5000, measured_bandwidth_hz=8000
    )


def test_spectral_descriptors_match_known_tone_ratios():
    amplitude_by_frequency = {250: 8, 750: 4, 1250: 2, 1750: 2, 3000: 0.8, 6000: 50}
    samples = sum(
        amplitude * np.sin(2 * np.pi * frequency_hz * TIMES_S)
        for frequency_hz, amplitude in amplitude_by_frequency.items()
    )
    descriptors = compute_descriptors(samples)
    assert descriptors.subband_fractions.mean(axis=0) == pytest.approx(np.array([64, 16, 4, 4]) / 88, abs=1e-3)
    assert descriptors.alpha_db.mean() == pytest.approx(10 * np.log10(80 / 8.64), abs=0.01)
    assert descriptors.hammarberg_db.mean() == pytest.approx(20, abs=0.01)
    assert np.isnan(descriptors.flux[0])
    assert descriptors.flux[1:].max() < 0.01


def test_spectral_slopes_match_known_impulse_tilt():
    frequencies_khz = scipy.fft.rfftfreq(32000, 1 / 16)
    impulse = scipy.fft.irfft(10 ** (-12 * frequencies_khz / 20))
    assert compute_descriptors(np.roll(impulse, 16000)).slopes[95] == pytest.approx([-12, -12], abs=0.1)


def test_loudness_features_match_known_amplitude_modulation():
    gain_db = 4 * np.sin(2 * np.pi * 2 * TIMES_S)
    features = measure_feature_set(vowel(Voice(f0_hz=200), 2) * 10 ** (gain_db / 20), "spectral")
    assert features["loudness_std_db"] == pytest.approx(4 / np.sqrt(2), rel=0.03)
    assert features["loudness_range_db"] == pytest.approx(7.9, rel=0.03)
    assert features["loudness_change_db_per_s"] == pytest.approx(32, rel=0.05)
