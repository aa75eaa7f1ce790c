import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from psyvox.stats.effect_sizes import compute_feature_effects


def compute_effect_table(x, y, speakers=None, covariates=None):
    if speakers is None:
        speakers = np.arange(len(y))
    if covariates is None:
        covariates = np.empty((len(y), 0))
    return compute_feature_effects(pd.DataFrame(x), y, speakers, covariates)


def test_feature_effects_equal_hedges_g_of_speaker_means():
    rng = np.random.default_rng(0)
    y = np.arange(40) < 15
    x = rng.normal(0.8 * y)
    speakers = np.repeat(np.arange(40), rng.integers(1, 9, 40))
    t_test = ttest_ind(x[y], x[~y])
    (effect_row,) = compute_effect_table(x[speakers], y[speakers], speakers).itertuples()
    assert effect_row.effect == pytest.approx(t_test.statistic * np.sqrt(1 / 15 + 1 / 25) * (1 - 3 / (4 * 38 - 1)))
    assert np.log(effect_row.p) == pytest.approx(np.log(t_test.pvalue), abs=0.7)
    assert effect_row.n_speakers == 40


def test_feature_effects_have_nominal_interval_coverage():
    y = np.arange(50) < 20
    effect_table = compute_effect_table(np.random.default_rng(0).normal(0.7 * y[:, None], size=(50, 2000)), y)
    coverage = ((effect_table["low"] < 0.7) & (effect_table["high"] > 0.7)).mean()
    assert coverage == pytest.approx(0.95, abs=0.02)


def test_feature_effects_adjust_for_sex_covariate():
    rng = np.random.default_rng(0)
    y = np.arange(200) < 100
    is_female = (rng.random(200) < np.where(y, 0.8, 0.3))[:, None] * 1.0
    x = rng.normal(3 * is_female)
    assert compute_effect_table(x, y)["differs"][0]
    assert abs(compute_effect_table(x, y, covariates=is_female)["effect"][0]) < 0.3
    collinear_effects = compute_effect_table(x, y, covariates=y[:, None] * 1.0)
    assert collinear_effects["effect"].isna().all()
    assert "does not vary apart from sex" in collinear_effects["note"][0]


@pytest.mark.parametrize("design", ["unequal", "paired", "rating"])
def test_feature_effects_control_false_discovery_rate_for_skewed_features(design):
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(36), 4)
    outcomes = {"unequal": speakers < 7, "paired": np.arange(144) % 2 == 0, "rating": rng.gamma(1, 5, 36)[speakers]}
    effect_tables = []
    for _ in range(100):
        x = np.exp(rng.normal(size=(36, 200))[speakers] + rng.normal(size=(144, 200)))
        effect_tables.append(compute_effect_table(x, outcomes[design], speakers))
    assert np.mean([table["differs"].any() for table in effect_tables]) <= 0.09
    assert np.mean([table["p"] <= 0.05 for table in effect_tables]) == pytest.approx(0.05, abs=0.01)


def test_feature_effects_use_paired_test_for_speakers_in_both_classes():
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(12), 2)
    y = np.arange(24) % 2 == 1
    x = rng.normal(size=12)[speakers] + rng.normal(0.4 * y, 0.1)
    (effect_row,) = compute_effect_table(x, y, speakers).itertuples()
    assert effect_row.differs
    assert 0 < effect_row.low < effect_row.effect < 0.8


def test_feature_effects_report_reason_for_untestable_features():
    x = np.c_[np.ones(20), np.where(np.arange(20) % 7, np.nan, np.arange(20))]
    effect_table = compute_effect_table(x, np.arange(20) < 10)
    assert effect_table[["effect", "p", "q"]].isna().all(axis=None)
    assert list(effect_table["note"]) == ["it does not vary between like speakers", "too few speakers have it"]
