import numpy as np
import pandas as pd
import pytest

from psyvox.stats.longitudinal import compute_reliable_change_limits, compute_within_speaker_correlations


@pytest.mark.parametrize(("speaker_count", "visit_count"), [(6, 2), (3, 4), (30, 2), (20, 6)])
def test_reliable_change_limits_have_nominal_false_positive_rate(speaker_count, visit_count):
    values = np.random.default_rng(0).normal(size=(speaker_count, visit_count, 2000))
    differences = pd.DataFrame(np.diff(values, axis=1).reshape(-1, 2000))
    noise_limits = compute_reliable_change_limits(differences)["noise_limit"].to_numpy()
    false_positive_rate = np.mean(np.abs(values[:, 1:] - values[:, :1]) > noise_limits)
    min_rate = 0.03 if speaker_count > 10 else 0
    assert min_rate < false_positive_rate < 0.06


def test_reliable_change_limits_ignore_common_shift_and_outliers():
    differences = np.random.default_rng(0).normal(size=200)
    difference_table = pd.DataFrame(
        {"normal": differences, "shifted": differences + 5, "outliers": np.r_[differences[:-4], [100] * 4]}
    )
    assert list(compute_reliable_change_limits(difference_table)["noise_limit"]) == pytest.approx([1.96] * 3, abs=0.25)
    assert compute_reliable_change_limits(pd.DataFrame({"four_pairs": differences[:4]}))["noise_limit"].isna().all()


def test_within_speaker_correlations_ignore_between_speaker_correlation():
    rng = np.random.default_rng(0)
    speakers = pd.Series(np.repeat(np.arange(30), 5))
    speaker_offsets = rng.normal(0, 10, 30)[speakers]
    rating_changes = rng.normal(size=150)
    feature_changes = rng.normal(size=150) + rating_changes
    x = pd.DataFrame({"x": feature_changes - speaker_offsets})
    correlations = compute_within_speaker_correlations(
        x, pd.Series(rating_changes + speaker_offsets), speakers, speakers
    )
    design = pd.get_dummies(speakers).to_numpy(float)
    residuals = [values - design @ np.linalg.lstsq(design, values)[0] for values in (feature_changes, rating_changes)]
    assert correlations["correlation"]["x"] == pytest.approx(np.corrcoef(*residuals)[0, 1])
    assert correlations["low"]["x"] < 0.5**0.5 < correlations["high"]["x"]


def test_longitudinal_statistics_control_false_positives_for_rare_counts_and_heavy_tails():
    rng = np.random.default_rng(0)
    speakers = pd.Series(np.repeat(np.arange(20), 5))
    differences = pd.DataFrame(rng.poisson(0.1, (100, 200)) - rng.poisson(0.1, (100, 200)))
    assert (differences.abs() > compute_reliable_change_limits(differences)["noise_limit"]).mean(axis=None) < 0.05
    lognormal_values = pd.DataFrame(np.exp(rng.normal(size=(100, 2001))))
    correlations = compute_within_speaker_correlations(
        lognormal_values.iloc[:, 1:], lognormal_values[0], speakers, speakers
    )
    assert (correlations["p"] < 0.05).mean() < 0.065


def test_within_speaker_correlations_control_false_positives_for_random_walks():
    rng = np.random.default_rng(0)
    speakers = pd.Series(np.repeat(np.arange(15), 10))
    random_walks = pd.DataFrame(rng.normal(size=(150, 1501))).groupby(speakers).cumsum()
    correlations = compute_within_speaker_correlations(random_walks.iloc[:, 1:], random_walks[0], speakers, speakers)
    assert 0.02 < (correlations["p"] < 0.05).mean() < 0.07
