import numpy as np
import pytest

from benchmarks.known_values import build_error_table, compare_hnr, compare_perturbation_measures, measure_feature_set
from psyvox.dsp.glottal.perturbation import compute_cycle_differences, compute_moving_average_deviations
from psyvox.dsp.synthesis import Voice, vowel
from psyvox.reasons import Reason
from tests.support import resample_through_8_khz, synthesize_speech

VOICES = [Voice(f0_hz=103), Voice(f0_hz=211, formant_scale=1.15)]


@pytest.mark.parametrize("voice", VOICES)
@pytest.mark.parametrize(
    ("parameter_name", "magnitude"), [("jitter", 0.003), ("jitter", 0.02), ("shimmer", 0.02), ("shimmer", 0.08)]
)
def test_jitter_and_shimmer_match_synthesis_parameters(voice, parameter_name, magnitude):
    # Each cycle's response overlaps the next cycle, and more so at a higher f0.
    tolerance = 0.15 if voice.f0_hz < 150 else 0.25
    results = build_error_table(
        row
        for vowel_name in "aei"
        for row in compare_perturbation_measures(voice, vowel_name, parameter_name, magnitude, duration_s=5)
    )
    relative_errors = results["error"] / results["truth"]
    assert relative_errors.groupby(results["measure"]).median().max() < tolerance


@pytest.mark.parametrize("voice", VOICES)
def test_perturbation_is_negligible_for_periodic_voice(voice):
    features = measure_feature_set(vowel(voice, 2), "voice_quality")
    assert features["jitter_local"] < 1e-4
    assert features["shimmer_local"] < 3e-3
    assert features["hnr_db"] > 45
    assert features["creak_share"] == 0


@pytest.mark.parametrize("snr_db", [3, 15, 30])
def test_hnr_matches_snr_of_added_noise(snr_db):
    assert build_error_table(compare_hnr(VOICES[0], "e", snr_db))["error"][0] < 1


def test_cpps_decreases_with_aspiration_noise():
    signals = [vowel(Voice(breath=breath), 1) for breath in (0.03, 0.1, 0.3, 0.9)]
    cpps_db = [measure_feature_set(samples, "voice_quality")["cpps_db"] for samples in signals]
    assert (np.diff(cpps_db) < -1).all()


def test_cpps_is_invariant_to_8_khz_resampling():
    wideband_db = measure_feature_set(synthesize_speech(4), "voice_quality")["cpps_db"]
    narrowband_db = measure_feature_set(resample_through_8_khz(synthesize_speech(4)), "voice_quality")["cpps_db"]
    assert narrowband_db == pytest.approx(wideband_db, abs=0.05)


def test_moving_average_deviations_match_convolution_and_exclude_voice_breaks():
    periods = np.random.default_rng(0).uniform(1, 1.1, 30)
    moving_average = np.convolve(periods, np.ones(5) / 5, "valid")
    np.testing.assert_allclose(compute_moving_average_deviations(np.diff(periods), 5), periods[2:-2] - moving_average)
    periods[10] = 2
    deviations = compute_moving_average_deviations(compute_cycle_differences(periods, 1.3), 3)
    assert list(np.flatnonzero(np.isnan(deviations))) == [8, 9, 10]


def test_jitter_is_missing_with_few_cycles_but_hnr_is_not():
    features = measure_feature_set(vowel(Voice(f0_hz=65), 0.26), "voice_quality")
    assert isinstance(features["jitter_local"], Reason)
    assert features["hnr_db"] > 20
