import numpy as np

from psyvox.dsp.quality.fingerprint import find_matching_fingerprints
from psyvox.dsp.synthesis import Voice, vowel
from tests.support import analyze_samples, resample_through_8_khz, synthesize_speech


def test_fingerprint_matches_only_scaled_padded_or_resampled_copies():
    originals = [synthesize_speech(3, seed=seed) for seed in range(30)]
    duplicates = [0.1 * originals[3], np.r_[np.zeros(16000), originals[5]], resample_through_8_khz(originals[7])]
    fingerprints = np.array([analyze_samples(samples).acoustic_fingerprint for samples in originals + duplicates])
    assert sorted(find_matching_fingerprints(fingerprints)) == [(3, 30), (5, 31), (7, 32)]


def test_fingerprint_is_empty_for_short_or_periodically_modulated_signal():
    modulated_samples = vowel(Voice(), 3) * (1.2 + np.sin(2 * np.pi * 4 * np.arange(48000) / 16000))
    assert (
        analyze_samples(modulated_samples).acoustic_fingerprint
        == analyze_samples(synthesize_speech(0.9)).acoustic_fingerprint
        == []
    )
