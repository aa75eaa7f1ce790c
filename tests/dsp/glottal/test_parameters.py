from dataclasses import replace

import numpy as np
import pytest
import soxr

from benchmarks.known_values import VOICES, build_error_table, compare_glottal_measures, measure_feature_set
from psyvox.dsp.glottal.decimation import BLOCK_PADDING, DECIMATED_HOP, decimate_voiced_blocks
from psyvox.dsp.synthesis import Voice, vowel
from tests.support import analyze_samples, synthesize_speech

ERROR_TOLERANCES = {
    "closure_ms": 0.3,
    "naq": 0.012,
    "qoq": 0.03,
    "h1_h2_db": 1,
    "hrf_db": 1,
    "slope_db_per_octave": 1.2,
    "psp": 0.04,
    "mdq": 0.01,
    "peak_slope_db_per_octave": 0.4,
}


@pytest.mark.parametrize("voice", [VOICES["men"][1], VOICES["women"][0]])
@pytest.mark.parametrize("open_quotient", [0.4, 0.6, 0.8])
def test_glottal_parameters_match_synthetic_source(voice, open_quotient):
    voice = replace(voice, open_quotient=open_quotient, breath=0.03)
    results = build_error_table(row for vowel_name in "aei" for row in compare_glottal_measures(voice, vowel_name))
    median_errors = results.groupby("measure")["error"].median()
    assert not {name: error for name, error in median_errors.items() if not error < ERROR_TOLERANCES[name]}


@pytest.mark.parametrize("polarity", [1, -1])
def test_find_closures_detects_every_closure_in_either_polarity(polarity):
    closures = analyze_samples(polarity * vowel(Voice(f0_hz=125, breath=0.1), 1)).closures
    assert closures.polarity == polarity
    np.testing.assert_allclose(np.diff(closures.times_s), 0.008, atol=3e-4)
    assert len(closures.times_s) >= 123


def test_mdq_increases_with_aspiration_noise():
    modal_features, breathy_features = (
        measure_feature_set(vowel(Voice(breath=breath), 1), "glottal") for breath in (0.02, 0.6)
    )
    assert breathy_features["mdq.median"] > 1.5 * modal_features["mdq.median"]


def test_glottal_track_is_finite_only_when_voiced():
    analysis = analyze_samples(synthesize_speech())
    is_voiced = np.isfinite(analysis.pitch.values)
    is_finite = np.isfinite(analysis.glottal.values).all(axis=1)
    assert not is_finite[~is_voiced].any()
    assert is_finite[is_voiced].mean() > 0.95
    assert np.isnan(analyze_samples(np.zeros(8000)).glottal.values).all()


def test_decimate_voiced_blocks_preserves_band_limited_signal():
    samples = soxr.resample(soxr.resample(synthesize_speech(), 16000, 6000), 6000, 16000)
    is_voiced = (np.arange(201) > 50) & (np.arange(201) < 150)
    ((block, decimated_samples),) = decimate_voiced_blocks(samples, is_voiced)
    expected_samples = samples[::2][block.start * DECIMATED_HOP - BLOCK_PADDING :][: len(decimated_samples)]
    np.testing.assert_allclose(decimated_samples, expected_samples, atol=1e-3)
