import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import feature_reference
from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ
from psyvox.dsp.pdd.reduction import compress_pdd
from psyvox.dsp.synthesis import Voice, vowel
from psyvox.extraction.recording_features import measure_recording
from psyvox.features.sets import DEFAULT_SETS, FEATURE_SETS, f0, list_set_columns
from psyvox.reasons import ReasonCode
from tests.support import (
    analyze_samples,
    format_daic_transcript,
    resample_through_8_khz,
    synthesize_interview,
    synthesize_speech,
)


def make_analysis_with_pdd(pdd):
    pdd_blocks = [(np.arange(len(block)), block) for block in np.array_split(pdd, 3)]
    analysis = analyze_samples(synthesize_speech())
    analysis.compressed_pdd = compress_pdd(pdd_blocks, max_frequency_hz=8000, measured_bandwidth_hz=8000)
    return analysis


def measure_duration_invariant_features(samples):
    features = pd.Series(measure_recording(analyze_samples(samples), DEFAULT_SETS).values)
    return features.filter(regex=r"^(?!audio|pdd_dct.*t(?!00))")


def remove_agreement_column(markdown):
    return re.sub(r"\| [-\d., ]+ \|$", "", markdown, flags=re.MULTILINE)


def find_missing_pdd_bands(measurement):
    return {column.rpartition(".")[2] for column in list_set_columns("pdd") if column not in measurement.values}


@pytest.fixture(scope="module")
def interview_analyses(tmp_path_factory):
    """An interview that is long enough for every feature, and a copy with another gain, polarity and offset."""
    samples, participant_turns = synthesize_interview(turns=2, turn_s=9, participant_hz=140)
    transcript_path = tmp_path_factory.mktemp("interview") / "a.csv"
    transcript_path.write_text(format_daic_transcript(participant_turns))
    return [analyze_samples(signal, segments=transcript_path) for signal in (samples, 0.02 - 0.1 * samples)]


@pytest.mark.parametrize("set_name", DEFAULT_SETS)
def test_feature_set_satisfies_contract(set_name, interview_analyses):
    feature_set = FEATURE_SETS[set_name]
    values, transformed_values = map(feature_set.measure_features, interview_analyses)
    assert sorted(values) == sorted(feature_set.features)
    assert np.isfinite(list(values.values())).all()
    assert transformed_values == pytest.approx(values, rel=1e-3, abs=1e-3)
    assert all(unit and definition for unit, definition in feature_set.features.values())


def test_default_features_ignore_duration_and_padding():
    baseline_features = measure_duration_invariant_features(synthesize_speech(16))
    long_features = measure_duration_invariant_features(synthesize_speech(48))
    padded_features = measure_duration_invariant_features(
        np.r_[np.zeros(48000), synthesize_speech(16), np.zeros(32000)]
    )
    feature_scales = np.maximum(baseline_features.abs(), 1)
    duration_errors = (long_features - baseline_features).abs() / feature_scales
    padding_errors = (padded_features - baseline_features).abs() / feature_scales
    # A longer recording of one voice changes a feature only by sampling error. A count or a sum would triple.
    assert duration_errors.max() < 0.4
    assert duration_errors.median() < 0.03
    assert padding_errors.max() < 0.05


def test_reference_page_matches_feature_definitions():
    committed_page = (Path(__file__).parents[3] / "docs/features.md").read_text(encoding="utf-8")
    expected_page = feature_reference.render_reference_page({})
    assert remove_agreement_column(committed_page) == remove_agreement_column(expected_page)


def test_f0_statistics_exclude_outliers():
    values = f0.compute_f0_statistics(np.array([50.0, 100, 102, 104, 106, 108, 110, 112, 220]))
    assert values == pytest.approx({"mean_hz": 106, "std_hz": np.sqrt(112 / 6), "min_hz": 100, "max_hz": 112})


def test_f0_semitone_features_match_falling_phrases():
    fall_ratio = 2 ** (-3 / 12)
    high_phrase, low_phrase = (
        vowel(Voice(f0_hz=start_hz), 1, end_hz=start_hz * fall_ratio) for start_hz in (200, 200 * fall_ratio)
    )
    values = FEATURE_SETS["f0"].measure_features(analyze_samples(np.r_[low_phrase, np.zeros(8000), high_phrase]))
    expected = {"range_st": 5.4, "iqr_st": 3, "std_st": 6 / np.sqrt(12), "slope_st_per_s": -3, "change_st_per_s": 3}
    assert {feature: values[feature] for feature in expected} == pytest.approx(expected, rel=0.03)


def test_pdd_statistics_summarize_band_means():
    frame_levels = np.arange(1, 12.0) ** 2
    bin_factors = np.select([BIN_FREQUENCIES_HZ < 750, BIN_FREQUENCIES_HZ < 2500], [1, 2], 3)
    values = FEATURE_SETS["pdd"].measure_features(make_analysis_with_pdd(np.outer(frame_levels, bin_factors)))
    for band_name, band_factor in {"low": 1, "mid": 2, "high": 3, "all": bin_factors.mean()}.items():
        band_statistics = [values[f"{statistic}.{band_name}"] for statistic in ("mean", "median", "std")]
        assert band_statistics == pytest.approx(band_factor * np.array([46, 36, frame_levels.std(ddof=1)]))


@pytest.mark.parametrize("frame_count", [40, 4000])
def test_pdd_dct_recovers_cosine_pattern_at_any_duration(frame_count):
    temporal_cosine = np.cos(5 * np.pi * (np.arange(frame_count) + 0.5) / frame_count)
    mel_cosine = np.cos(2 * np.pi * np.log1p(BIN_FREQUENCIES_HZ / 700) / np.log1p(8000 / 700))
    pdd = np.exp(-1 + 0.8 * np.outer(temporal_cosine, mel_cosine))
    values = FEATURE_SETS["pdd_dct"].measure_features(make_analysis_with_pdd(pdd))
    assert len(values) == 240
    assert values == pytest.approx(dict.fromkeys(values, 0) | {"c00.t00": -1, "c02.t05": 0.2}, abs=1e-3)


def test_measure_omits_features_above_bandwidth():
    samples = resample_through_8_khz(synthesize_speech(4))
    full_band_measurement = measure_recording(analyze_samples(samples, bandwidth_hz=8000), DEFAULT_SETS)
    narrow_band_measurement = measure_recording(analyze_samples(samples, bandwidth_hz=3800), DEFAULT_SETS)
    assert find_missing_pdd_bands(full_band_measurement) == {"all", "high"}
    assert find_missing_pdd_bands(narrow_band_measurement) == {"high"}
    reason = full_band_measurement.reasons["pdd_dct.*"]
    assert reason.code is ReasonCode.NARROW_BAND
    assert "3900 Hz" in reason.detail
    expected_patterns = "coordination.cepstra.* spectral.alpha_* spectral.hammarberg_* spectral.flux.* spectral.mfcc* "
    assert expected_patterns in full_band_measurement.missing
    assert set(list_set_columns("pdd_dct", "spectral")) <= set(narrow_band_measurement.values)


def test_measure_keeps_other_sets_if_too_short_for_one():
    measurement = measure_recording(analyze_samples(synthesize_speech()[8000:12000]), DEFAULT_SETS)
    assert measurement.status is None
    assert measurement.reasons["pdd_dct.*"].code is ReasonCode.TOO_SHORT
    assert set(list_set_columns("f0", "pdd")) <= set(measurement.values)
