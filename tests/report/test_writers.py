import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest

import psyvox
from benchmarks.calibration import simulate_feature_table
from psyvox.errors import ErrorCode
from psyvox.reasons import ReasonCode
from psyvox.stats.estimate import Estimate
from tests.support import SCRIPT_INJECTION, assert_safe_page


@pytest.fixture
def result(quick_search, tmp_path):
    feature_table = simulate_feature_table(np.random.default_rng(0), 10, 12, 2).rename(
        columns={"x0": f"x{SCRIPT_INJECTION}"}
    )
    feature_table = feature_table.assign(
        speaker="=" + feature_table["speaker"].astype(str), path=SCRIPT_INJECTION, sex=SCRIPT_INJECTION, age="30-39"
    )
    feature_table["label"] = (
        feature_table["label"].map({1: f"$\\{SCRIPT_INJECTION}$", 0: "control"}).mask(feature_table.index == 3)
    )
    feature_table.to_csv(tmp_path / "features.csv", index=False)
    return psyvox.study(tmp_path / "features.csv", columns="x*", jobs=1)


def test_write_report_starts_with_summary_and_escapes_text(result, tmp_path):
    psyvox.write_report(result, tmp_path / "report.html")
    page = assert_safe_page(tmp_path / "report.html", figure_count=8)
    assert re.search(r"<body>\s*<h1>(.*)</h1>", page)[1] == result.summary
    assert 'href="#excluded"' in page
    assert ReasonCode(result.excluded[0]["code"]).label in page
    assert "synthetic" not in page


@pytest.mark.parametrize(
    ("lower_bound", "has_evidence", "expected_pattern"),
    [
        (0.52, False, "no evidence.*pairs"),
        (0.5, False, r"no evidence.*0\.70.*95%.*0\.50 to 0\.90"),
        (0.5004, True, r"(?<!no )evidence.*0\.5004 to"),
        (0.61, True, r"(?<!no )evidence.*0\.61 to"),
    ],
)
def test_summary_agrees_with_confidence_interval(result, lower_bound, has_evidence, expected_pattern):
    estimate = Estimate("auc", 0.7, lower_bound, 0.9)
    evaluation = dataclasses.replace(result.pairs[0].evaluation, estimate=estimate, is_significant=has_evidence)
    pair = dataclasses.replace(result.pairs[0], evaluation=evaluation)
    assert re.search(expected_pattern, dataclasses.replace(result, pairs=[pair]).summary)


def test_write_study_stores_results_predictions_and_reusable_features(result, tmp_path):
    psyvox.write_study(result, tmp_path / "out")
    stored_results = json.loads((tmp_path / "out/results.json").read_text())
    assert stored_results["format_version"] == 1
    assert stored_results["estimate"] == dataclasses.asdict(result.estimate)
    assert (stored_results["n_speakers"], stored_results["excluded"][0]["path"]) == (22, SCRIPT_INJECTION)
    (pair,) = stored_results["pairs"]
    assert pair["candidates"][0]["auc"] == max(candidate["auc"] for candidate in pair["candidates"])
    predictions = pd.read_csv(tmp_path / "out/predictions.csv")
    assert len(predictions) == stored_results["n_recordings"]
    assert predictions["speaker"].str.startswith("'=").all()
    rerun_result = psyvox.study(tmp_path / "out/features.csv", columns="x*", jobs=1)
    assert (rerun_result.estimate, rerun_result.excluded) == (result.estimate, result.excluded)


def test_write_study_serializes_numpy_scalar_options(quick_search, tmp_path):
    rows = simulate_feature_table(np.random.default_rng(0), 6, 6, 1)
    psyvox.write_study(psyvox.study(rows, cutoff=np.int64(1), seed=np.int64(2), columns="x*", jobs=1), tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["settings"]["cutoff"] == 1


def test_write_study_refuses_to_replace_results_of_another_job(result, tmp_path):
    for _ in range(2):
        psyvox.write_study(result, tmp_path / "out")
    (tmp_path / "out/results.json").write_text('{"format_version": 1, "job": "replicate pdd"}')
    with pytest.raises(
        psyvox.OutputError, match="replicate pdd", check=lambda error: error.code == ErrorCode.OUTPUT_EXISTS
    ):
        psyvox.write_study(result, tmp_path / "out")


def test_write_study_refuses_to_replace_input(result, tmp_path):
    with pytest.raises(psyvox.OutputError, check=lambda error: error.code == ErrorCode.OUTPUT_IS_INPUT):
        psyvox.write_study(result, output_directory=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["features.csv"]
