import json

import numpy as np
import pandas as pd
import pytest

import psyvox
from benchmarks.calibration import simulate_feature_table
from psyvox.errors import ErrorCode
from tests.support import assert_safe_page

pytestmark = pytest.mark.usefixtures("quick_search")


def simulate_rating_table(seed, speaker_count=80):
    """Simulate features and a ``bdi`` rating. The minimum RMSE is 4, and that of predicting the mean is about 8."""
    rng = np.random.default_rng(seed)
    rows = simulate_feature_table(rng, speaker_count // 2, speaker_count // 2, 0)
    speaker_signal = rows[["x0", "x1"]].sum(axis=1).groupby(rows["speaker"]).transform("mean")
    speaker_noise = rng.normal(0, 4, speaker_count)[rows["speaker"]]
    return rows.assign(bdi=(30 + 5 * speaker_signal + speaker_noise).round().clip(0, 63))


def run_regression(rows, **options):
    return psyvox.study(rows, **{"columns": "x*", "target": "bdi", "regress": True, "jobs": 1} | options)


def test_regression_intervals_cover_test_set_metrics(tmp_path):
    test_rows = simulate_rating_table(1, 600).assign(speaker=lambda rows: rows["speaker"] + 100)
    result = run_regression(simulate_rating_table(0), scale="bdi-ii", test=test_rows)
    validation_metrics = result.pairs[0].evaluation.metrics
    test_metrics = result.pairs[0].test_evaluation.metrics
    for metric_name in ("mae", "rmse", "concordance", "rmse_of_mean"):
        assert (
            validation_metrics[metric_name].low < test_metrics[metric_name].value < validation_metrics[metric_name].high
        )
    assert 4 < test_metrics["rmse"].value < 5.5
    assert result.evidence
    assert result.estimate == validation_metrics["mae"]
    assert set(result.effects["feature"][:2]) == {"x0", "x1"}
    psyvox.write_study(result, tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["estimate"]["metric"] == "mae"
    assert "predicting the mean" in assert_safe_page(tmp_path / "report.html", figure_count=6)


def test_regression_ignores_constant_test_set_shift():
    def simulate_site_table(seed, site_indices):
        rng = np.random.default_rng(seed)
        return pd.DataFrame(
            {
                "speaker": 100 * seed + np.arange(60),
                "x0": rng.normal(4 * site_indices),
                "bdi": rng.normal(10 + 15 * site_indices, 3),
            }
        )

    result = run_regression(simulate_site_table(0, np.arange(60) % 2), test=simulate_site_table(1, np.ones(60)))
    assert result.pairs[0].test_evaluation.metrics["rmse_saved"].low > 0
    assert not result.test["evidence"]


def test_regression_flags_age_confound():
    rows = simulate_rating_table(0)
    ages = (45 + 8 * (rows["x0"] + rows["x1"])).groupby(rows["speaker"]).transform("mean")
    result = run_regression(rows.assign(age=ages))
    (age_confound,) = result.pairs[0].evaluation.audit.flagged_confounds
    assert "the score also goes with age, which could explain the result: with age held equal" in result.summary
    assert age_confound.adjusted_estimate.low < 0 < age_confound.adjusted_estimate.high


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        ({"target": "label"}, ErrorCode.INVALID_TARGET),
        ({"cutoff": 14}, ErrorCode.CONFLICTING_PARAMETERS),
        ({"scale": "phq-9"}, ErrorCode.AMBIGUOUS_MISSING_CODE),
    ],
)
def test_regression_rejects_invalid_target(options, expected_code):
    with pytest.raises(psyvox.InputError, check=lambda error: error.code == expected_code):
        run_regression(simulate_rating_table(0), **options)
