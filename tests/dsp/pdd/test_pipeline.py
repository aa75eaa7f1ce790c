from itertools import pairwise

import numpy as np
import pytest

from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ, detect_live_frames
from psyvox.dsp.pdd.pipeline import compute_pdd_blocks
from psyvox.dsp.synthesis import Voice, vowel
from tests.support import analyze_samples, load_covarep_clips, requires_shared_data, sample_track, synthesize_speech


def compute_mean_pdd(voice):
    return np.nanmean(analyze_samples(vowel(voice, 1.5, name="e")).pdd.values[:, BIN_FREQUENCIES_HZ < 7000])


def concatenate_pdd_blocks(samples, f0_hz, block_instants):
    blocks = compute_pdd_blocks(
        samples, f0_hz, detect_live_frames(samples), band_edge_hz=8000, block_instants=block_instants
    )
    return np.vstack([pdd for _, pdd in blocks])


@pytest.mark.parametrize("f0_hz", [97.3, 160, 233.1, 380])
def test_pdd_is_near_zero_for_periodic_voice(f0_hz):
    assert compute_mean_pdd(Voice(f0_hz=f0_hz)) < 0.03


@pytest.mark.parametrize("f0_hz", [110, 220])
@pytest.mark.parametrize(
    ("parameter_name", "parameter_values"),
    [("breath", [0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4]), ("jitter", [0, 0.002, 0.005, 0.01, 0.02, 0.04])],
)
def test_pdd_increases_monotonically_with_aperiodicity(f0_hz, parameter_name, parameter_values):
    means = [compute_mean_pdd(Voice(f0_hz=f0_hz, **{parameter_name: value})) for value in parameter_values]
    assert all(next_mean > 1.15 * previous_mean for previous_mean, next_mean in pairwise(means))
    assert means[-1] > 0.05


@pytest.mark.parametrize(("gain", "dc_offset"), [(0.01, 0), (3e4, 0), (1e-12, 0), (-1, 0), (1, 0.05), (-0.3, -0.4)])
def test_pdd_is_invariant_to_gain_polarity_and_dc_offset(gain, dc_offset):
    baseline_analysis = analyze_samples(synthesize_speech())
    transformed_analysis = analyze_samples(gain * synthesize_speech() + dc_offset)
    np.testing.assert_allclose(transformed_analysis.pitch.values, baseline_analysis.pitch.values, atol=0.01)
    np.testing.assert_array_equal(np.isnan(transformed_analysis.pdd.values), np.isnan(baseline_analysis.pdd.values))
    assert np.nanmean(np.abs(transformed_analysis.pdd.values - baseline_analysis.pdd.values)) < 1e-3


def test_pdd_is_constant_below_second_harmonic():
    pdd = analyze_samples(vowel(Voice(f0_hz=200, breath=0.3), 0.5)).pdd.values[10:40]
    assert pdd[:, 0].min() > 0.01
    assert np.ptp(pdd[:, BIN_FREQUENCIES_HZ < 390], axis=1).max() < 1e-4


def test_pdd_is_nan_at_dropout_and_unaffected_elsewhere():
    samples = vowel(Voice(f0_hz=130), 1.5, name="e")
    samples[8000:12000] = 0
    frame_means = analyze_samples(samples).pdd.values.mean(axis=1)
    assert np.isnan(frame_means[[0, 1, 2, *range(48, 78), -3, -2, -1]]).all()
    assert np.isfinite(frame_means).sum() > 100
    assert np.nanmax(frame_means) < 0.1


def test_compute_pdd_blocks_is_independent_of_block_size():
    samples = synthesize_speech(3)
    f0_hz = analyze_samples(samples).pitch.values
    single_block_pdd = concatenate_pdd_blocks(samples, f0_hz, block_instants=10**6)
    small_block_pdd = concatenate_pdd_blocks(samples, f0_hz, block_instants=30)
    assert np.abs(single_block_pdd - small_block_pdd).max() < 1e-4


@pytest.mark.parametrize("seed", range(20))
def test_compute_pdd_blocks_yields_only_valid_voiced_frames_for_random_f0(seed):
    rng = np.random.default_rng(seed)
    samples = rng.standard_normal(rng.integers(1, 9000)).astype(np.float32)
    dropout_start = rng.integers(9000)
    dropout_length = rng.integers(900)
    samples[dropout_start : dropout_start + dropout_length] = 0
    is_live = detect_live_frames(samples)
    is_voiced = rng.random(len(is_live)) < 0.6
    f0_hz = np.where(is_voiced, rng.choice([70, 71.5, 200, 500], len(is_live)), np.nan)
    bandwidth_hz = rng.choice([1500, 3000, 8000])
    for frame_indices, pdd in compute_pdd_blocks(samples, f0_hz, is_live, band_edge_hz=bandwidth_hz, air=seed % 2 == 1):
        assert (is_voiced & is_live)[frame_indices].all()
        assert ((pdd >= 0) == (bandwidth_hz >= BIN_FREQUENCIES_HZ)).all()


@requires_shared_data
@pytest.mark.parametrize(
    ("air", "reference_key", "min_correlation", "max_bias_rad"),
    [(False, "pdd", 0.88, 0.02), (True, "pdd_air", 0.8, 0.05)],
)
def test_pdd_matches_covarep(air, reference_key, min_correlation, max_bias_rad):
    band_indices = np.digitize(BIN_FREQUENCIES_HZ, [750, 2500])
    correlations = []
    for analysis, reference in load_covarep_clips(air=air):
        actual_pdd = sample_track(analysis.pdd, reference["times_s"])
        expected_pdd = reference[reference_key].astype(float)
        is_comparable = (
            np.isfinite(actual_pdd)
            & (2 * reference["f0_hz"][:, None] <= BIN_FREQUENCIES_HZ)
            & (BIN_FREQUENCIES_HZ < 7000)
        )
        correlations.append(np.corrcoef(actual_pdd[is_comparable], expected_pdd[is_comparable])[0, 1])
        for band_index in range(3):
            bias_rad = (actual_pdd - expected_pdd)[is_comparable & (band_indices == band_index)].mean()
            assert abs(bias_rad) < max_bias_rad
    assert np.mean(correlations) >= min_correlation
