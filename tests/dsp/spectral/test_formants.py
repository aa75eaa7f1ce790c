from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import psyvox
from benchmarks.known_values import measure_feature_set
from psyvox.dsp.spectral.vowel_space import compute_vowel_space_ratio
from psyvox.dsp.synthesis import VOWELS_HZ, Voice, synthesize_running_speech, vowel
from tests.support import (
    NATURAL_VOICE,
    SHARED_DATA_DIRECTORY,
    analyze_samples,
    requires_shared_data,
    resample_through_8_khz,
    sample_track,
    synthesize_speech,
)


@pytest.mark.parametrize("vowel_name", VOWELS_HZ)
@pytest.mark.parametrize("formant_scale", [1, 1.15])
def test_track_formants_recovers_known_frequencies(vowel_name, formant_scale):
    samples = vowel(Voice(f0_hz=110, formant_scale=formant_scale, breath=0.03), 0.6, name=vowel_name, end_hz=130)
    formants_hz = np.nanmedian(analyze_samples(samples).formants.values, axis=0)
    assert formants_hz == pytest.approx(formant_scale * np.array([*VOWELS_HZ[vowel_name], 3500]), rel=0.06, abs=50)


@pytest.mark.parametrize(("f0_hz", "formant_scale"), [(85, 0.88), (230, 1.2), (280, 1.35)])
def test_track_formants_adapts_to_vocal_tract_length(f0_hz, formant_scale):
    voice = Voice(f0_hz=f0_hz, formant_scale=formant_scale, breath=0.05)
    signals = [vowel(voice, 0.6, name=vowel_name, end_hz=1.3 * f0_hz) for vowel_name in VOWELS_HZ]
    formants_hz = np.nanmedian([analyze_samples(samples).formants.values[:, :3] for samples in signals], axis=1)
    expected_hz = formant_scale * np.array([*VOWELS_HZ.values()])
    assert np.mean(abs(formants_hz / expected_hz - 1)) < 0.04


def test_track_formants_recovers_known_bandwidths():
    analysis = analyze_samples(vowel(Voice(f0_hz=90, breath=0.03), 1, name="e", end_hz=110))
    bandwidths_hz = np.nanmedian(analysis.formant_bandwidths.values[:, :3], axis=0)
    assert bandwidths_hz == pytest.approx(50 + 0.06 * np.array(VOWELS_HZ["e"]), rel=0.15)


def test_vowel_space_matches_known_triangle():
    rng = np.random.default_rng(0)
    corners_hz = np.repeat([(342, 2322, 2500), (768, 1333, 2500), (378, 997, 2500)], 400, axis=0).astype(float)
    centralized_hz = (corners_hz + corners_hz.mean(axis=0)) / 2
    area_ratios = [
        compute_vowel_space_ratio(formants_hz + rng.normal(0, 2, formants_hz.shape))
        for formants_hz in (corners_hz, centralized_hz)
    ]
    assert area_ratios == pytest.approx([1, 0.25], abs=0.03)


def test_vowel_space_scales_with_articulation():
    voices = (replace(NATURAL_VOICE, articulation=articulation) for articulation in (1, 0.7))
    full_area, reduced_area = (
        measure_feature_set(synthesize_running_speech(voice, 16), "formants")["vowel_space"] for voice in voices
    )
    assert reduced_area / full_area == pytest.approx(0.49, abs=0.1)


@requires_shared_data
def test_track_formants_matches_hillenbrand_measurements():
    rows = pd.read_csv(SHARED_DATA_DIRECTORY / "hillenbrand/recordings.csv")[::2]
    formants_hz = [
        sample_track(psyvox.analyze(SHARED_DATA_DIRECTORY / "hillenbrand" / row.path).formants, row.middle_s)
        for row in rows.itertuples()
    ]
    expected_hz = rows[["f1_hz", "f2_hz", "f3_hz"]].to_numpy()
    relative_errors = abs(np.array(formants_hz)[:, :3] / expected_hz - 1)
    relative_errors = np.nan_to_num(relative_errors, nan=0.5)[np.isfinite(expected_hz)]
    assert relative_errors.mean() < 0.026
    assert np.mean(relative_errors > 0.1) < 0.032


def test_formant_track_is_frame_aligned_and_nan_when_unvoiced_or_out_of_band():
    analysis = analyze_samples(synthesize_speech())
    assert analysis.formants.values.shape == (len(analysis.pitch.values), 4)
    assert analysis.formants.unit == "Hz"
    assert np.isnan(analysis.formants.values[np.isnan(analysis.pitch.values)]).all()
    assert np.isnan(analyze_samples(np.zeros(8000)).formants.values).all()
    assert np.nanmax(analyze_samples(resample_through_8_khz(synthesize_speech())).formants.values) < 3900
