import numpy as np
import pytest

from psyvox.dsp.pitch.voicing import compute_voicing_probability, select_initial_voiced_frames
from psyvox.dsp.synthesis import Voice, vowel


def compute_median_probability(samples, f0_hz):
    frame_count = len(samples) // 160 + 1
    return np.median(compute_voicing_probability(samples.astype(np.float32), np.full(frame_count, f0_hz)))


def test_compute_voicing_probability_decreases_with_noise():
    samples = vowel(Voice(f0_hz=100), 1)
    noise = 0.05 * np.random.default_rng(0).standard_normal(16000)
    assert compute_median_probability(samples, 100.0) > 0.95
    # Half of the power of the sum is periodic.
    assert compute_median_probability(samples + noise, 100.0) == pytest.approx(0.5, abs=0.1)
    assert compute_median_probability(noise, 100.0) < 0.1
    assert compute_median_probability(samples, np.nan) == 0


@pytest.mark.parametrize("harmonic_number", [2, 3])
def test_compute_voicing_probability_tolerates_harmonic_as_f0(harmonic_number):
    assert compute_median_probability(vowel(Voice(f0_hz=100), 1), 100.0 * harmonic_number) > 0.95


@pytest.mark.parametrize(("pause_frames", "expected_count"), [(50, 2000), (51, 3000)])
def test_select_initial_voiced_frames_skips_only_pauses_over_500_ms(pause_frames, expected_count):
    phrase_mask = np.arange(100 + pause_frames) < 100
    is_voiced = np.r_[np.zeros(700, bool), np.tile(phrase_mask, 60)]
    np.testing.assert_array_equal(select_initial_voiced_frames(is_voiced), np.flatnonzero(is_voiced)[:expected_count])
    assert not len(select_initial_voiced_frames(np.zeros(9, bool)))
