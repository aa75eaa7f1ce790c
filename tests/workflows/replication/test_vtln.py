import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

import psyvox
from benchmarks.vtln import run_null_replications
from psyvox.errors import ErrorCode
from psyvox.models.vtln import gaussian_mixture
from psyvox.notices import NoticeCode
from psyvox.workflows.replication.published_results import VTLN_RESULTS
from tests.support import (
    SCRIPT_INJECTION,
    SHARED_DATA_DIRECTORY,
    assert_safe_page,
    read_demo_rows,
    requires_shared_data,
    resample_through_8_khz,
    synthesize_speech,
    write_wav,
)

METHOD_COUNT = 12


@pytest.fixture(scope="module")
def demo_result(demo_table):
    return psyvox.replicate_vtln(demo_table, jobs=1)


def test_replicate_vtln_computes_and_writes_both_tables(demo_result, tmp_path):
    psyvox.write_study(demo_result, tmp_path)
    accuracy_table = pd.read_csv(tmp_path / "table2.csv")
    predictions = pd.read_csv(tmp_path / "predictions.csv")
    assert list(accuracy_table["pair"].unique()) == ["control vs mild", "control vs strong", "mild vs strong"]
    assert list(accuracy_table["method"]) == [row["method"] for row in VTLN_RESULTS["table2"][::3]] * 3
    is_correct = predictions["label"] == predictions["predicted"]
    expected_accuracies = is_correct.groupby([predictions["pair"], predictions["method"]], sort=False).mean()
    np.testing.assert_allclose(accuracy_table["accuracy"], expected_accuracies)
    assert accuracy_table["accuracy"].between(accuracy_table["low"], accuracy_table["high"]).all()
    assert accuracy_table.loc[accuracy_table["pair"] == "control vs strong", "accuracy"].mean() > 0.65

    factor_table = pd.read_csv(tmp_path / "table1.csv")
    mean_factors = factor_table.set_index(["dependence", "sex", "method"]).sort_index()["mean"]
    female_to_male_ratios = mean_factors[:, "F"] / mean_factors[:, "M"]
    assert (female_to_male_ratios["sex-independent"] > 1.06).all()
    assert (abs(female_to_male_ratios["sex-dependent"] - 1) < 0.04).all()
    grid_limit_factors = demo_result.factors.query("method == 'likelihood' and factor in (0.8, 1.12)")
    assert factor_table["n_at_grid_end"].sum() == len(grid_limit_factors) > 0

    best_methods = pd.DataFrame(json.loads((tmp_path / "results.json").read_text())["best"])
    assert list(best_methods["uncorrected"]) == pytest.approx(list(accuracy_table.groupby("pair")["accuracy"].max()))
    assert best_methods["accuracy"].mean() < best_methods["uncorrected"].mean()
    page = assert_safe_page(tmp_path / "report.html", figure_count=1)
    assert "a different corpus" in page
    assert "asking about 3 pairs" in page


def test_replicate_vtln_ignores_held_out_speaker_label(demo_table):
    table = read_demo_rows(demo_table, "control", "strong")
    relabeled_table = table.assign(label=table["label"].mask(table["speaker"] == "synthetic_01", "strong"))
    original_result = psyvox.replicate_vtln(table, jobs=1)
    relabeled_result = psyvox.replicate_vtln(relabeled_table, jobs=1)
    for table_name, column in [("predictions", "score"), ("factors", "factor")]:
        original_values = getattr(original_result, table_name)[column]
        relabeled_values = getattr(relabeled_result, table_name)[column]
        is_relabeled = getattr(original_result, table_name)["speaker"] == "synthetic_01"
        np.testing.assert_array_equal(original_values[is_relabeled], relabeled_values[is_relabeled])
        assert not np.array_equal(original_values[~is_relabeled], relabeled_values[~is_relabeled])
    assert original_result.predictions["method"].nunique() == METHOD_COUNT


def test_replicate_vtln_is_invariant_to_jobs_and_row_order(demo_result, demo_table):
    result = psyvox.replicate_vtln(read_demo_rows(demo_table)[::-1], jobs=2)
    for table_name in (*demo_result.tables, "best"):
        pd.testing.assert_frame_equal(getattr(result, table_name), getattr(demo_result, table_name), check_exact=True)


def test_replicate_vtln_reports_missing_sex_and_small_class(demo_table, tmp_path):
    table = pd.concat([read_demo_rows(demo_table)[:-8], read_demo_rows(demo_table, "control", "mild")[-4:]])
    table = table.drop(columns="sex").drop_duplicates("path")
    result = psyvox.replicate_vtln(table.replace({"label": {"strong": SCRIPT_INJECTION}}), jobs=1)
    note_counts = result.table2.groupby(["pair", "note"]).size()
    assert note_counts["control vs mild"].to_dict() == {"": 7, "left out: it needs the sex of most speakers": 5}
    assert note_counts[f"control vs {SCRIPT_INJECTION}"].to_dict() == {
        f"too few speakers: 6 in control and 4 in {SCRIPT_INJECTION}, and each needs 5": METHOD_COUNT
    }
    assert list(result.table2["accuracy"].isna()) == list(result.table2["note"] != "")
    psyvox.write_study(result, tmp_path)
    page = assert_safe_page(tmp_path / "report.html", figure_count=1)
    (sex_notice,) = (notice for notice in result.notices if notice.code == NoticeCode.SEX_MOSTLY_MISSING)
    assert sex_notice.message in page
    assert "asking about" not in page  # Only one pair was evaluated.


def test_replicate_vtln_small_class_exclusion_preserves_results(demo_table, tmp_path):
    table = read_demo_rows(demo_table, "control", "strong")
    narrowband_path = write_wav(tmp_path / "a.wav", resample_through_8_khz(synthesize_speech()))
    small_class = pd.DataFrame([{"path": narrowband_path, "speaker": "x", "label": "suicidal"}])
    expected_result = psyvox.replicate_vtln(table, jobs=1)
    result = psyvox.replicate_vtln(pd.concat([table, small_class]), jobs=1)
    assert result.best.iloc[0].to_dict() == expected_result.best.iloc[0].to_dict()
    assert result.notices[0].code == NoticeCode.CLASS_TOO_SMALL
    assert "suicidal" in result.notices[0].message
    assert result.notes[1:] == expected_result.notes


def test_replicate_vtln_computes_factors_without_evaluable_pair(demo_table, tmp_path):
    result = psyvox.replicate_vtln(read_demo_rows(demo_table)[:12], jobs=1)
    psyvox.write_study(result, tmp_path)
    assert "no pair of classes has enough" in result.summary
    assert result.table1["mean"].notna().all()
    assert result.predictions.empty


def test_replicate_vtln_checks_speaker_limit_before_extraction():
    table = pd.DataFrame({"path": "missing.wav", "speaker": range(1002), "label": [0, 1] * 501})
    with pytest.raises(psyvox.InputError, match="1002") as excinfo:
        psyvox.replicate_vtln(table)
    assert excinfo.value.code == ErrorCode.LIMIT_EXCEEDED


@requires_shared_data
def test_replicate_vtln_scores_random_labels_at_chance(monkeypatch):
    # EM averages 50 iterations and dominates the run time. Leakage shows without convergence, so stop it early.
    monkeypatch.setattr(gaussian_mixture, "_MAX_ITERATIONS", 6)
    # Worker processes would not inherit that patch.
    monkeypatch.setattr(psyvox, "replicate_vtln", partial(psyvox.replicate_vtln, jobs=1))
    accuracies = run_null_replications(
        SHARED_DATA_DIRECTORY / "librispeech/recordings.csv", permutation_count=6, speaker_count=12
    )
    mean_accuracies = accuracies.mean()
    # The standard error is about 0.06, which detects a speaker who is in both the training and the test set.
    # Subtler leakage needs the exact comparison of test_replicate_vtln_ignores_held_out_speaker_label.
    assert mean_accuracies[:METHOD_COUNT].max() < 0.6
    assert mean_accuracies["best, corrected"] < mean_accuracies["best"] - 0.05
    assert mean_accuracies["claims evidence"] == 0
