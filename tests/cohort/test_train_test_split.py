import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import psyvox
from benchmarks.calibration import simulate_feature_table
from psyvox.errors import ErrorCode
from psyvox.notices import NoticeCode
from psyvox.reasons import ReasonCode
from tests.support import assert_safe_page, read_demo_rows, resample_through_8_khz, write_wav

pytestmark = pytest.mark.usefixtures("quick_search")


def make_table(seed=0, first_speaker_number=0, effect_size=1.5):
    """Return a feature table of 12 controls and 12 cases, with speaker ids such as ``P03``."""
    table = simulate_feature_table(np.random.default_rng(seed), 12, 12, effect_size)
    return table.assign(speaker=[f"P{first_speaker_number + speaker_index:02}" for speaker_index in table["speaker"]])


def make_test_table(effect_size=1.5):
    """Return a feature table whose speaker ids are disjoint from those of the default `make_table`."""
    return make_table(seed=1, first_speaker_number=50, effect_size=effect_size)


def run_study(table, **options):
    return psyvox.study(table, **{"columns": "x*", "jobs": 1} | options)


def test_study_scores_test_set_without_changing_training(tmp_path):
    test_table = make_test_table(effect_size=-1.5)
    training_only_result = run_study(make_table())
    result = run_study(make_table(), test=test_table)
    assert result.estimate == training_only_result.estimate

    test_scores = result.predictions.query("split == 'test'")["score"]
    np.testing.assert_allclose(test_scores, training_only_result.score(test_table))
    weights = 1 / test_table.groupby("speaker")["label"].transform("size")
    expected_auc = roc_auc_score(test_table["label"], test_scores, sample_weight=weights)
    assert result.test["estimate"]["value"] == pytest.approx(expected_auc)
    assert result.test["n_speakers"] == 24
    assert not result.test["evidence"]
    assert result.test["estimate"]["high"] < 0.5
    assert f"{expected_auc:.2f}" in result.summary

    psyvox.write_study(result, tmp_path)
    stored_results = json.loads((tmp_path / "results.json").read_text())
    assert stored_results["test"]["n_recordings"] == len(test_table)
    assert "<th>Test set</th>" in assert_safe_page(tmp_path / "report.html", figure_count=8)


@pytest.mark.parametrize(
    ("partition_names", "options"),
    [
        (("train", "Dev", "TEST"), {}),
        (("Training", "training", "dev"), {}),
        (("train", "val", "test"), {"split": "part"}),
    ],
)
def test_split_column_matches_separate_tables(partition_names, options):
    training_name, validation_name, test_name = partition_names
    split_column = options.get("split", "Split")
    training_table = make_table()
    test_table = make_test_table()
    training_partitions = np.where(training_table["speaker"] < "P05", validation_name, training_name)
    combined_table = pd.concat(
        [training_table.assign(**{split_column: training_partitions}), test_table.assign(**{split_column: test_name})]
    )
    result = run_study(combined_table, **options)
    expected_result = run_study(training_table, test=test_table)
    assert result.estimate == expected_result.estimate
    assert result.test["estimate"] == expected_result.test["estimate"]
    assert len(result.features) == len(expected_result.features) == len(combined_table)


def test_split_excludes_and_reports_overlapping_speakers():
    training_table = make_table()
    test_table = make_test_table().replace({"speaker": {"P50": "p-3"}})
    duplicate_row = training_table[training_table["speaker"] == "P20"][:1].assign(speaker="another id")
    expected_speaker_ids = ["P03", "P20"]
    result = run_study(training_table, test=pd.concat([test_table, duplicate_row]))
    assert result.test["dropped_speakers"] == expected_speaker_ids
    notice_details = result.details.query("kind == 'note' and code == 'speaker_in_test_set'")
    assert notice_details["speaker"].tolist() == expected_speaker_ids
    disjoint_table = training_table[~training_table["speaker"].isin(expected_speaker_ids)]
    assert result.estimate == run_study(disjoint_table).estimate
    assert result.flow[0]["left_out"][0]["n_speakers_lost"] == 2


def test_split_detects_duplicate_audio_and_uses_common_bandwidth(demo_table, tmp_path):
    table = read_demo_rows(demo_table)
    table = table.assign(label=table.index // 2 % 2)
    resampled_path = write_wav(tmp_path / "copy.wav", resample_through_8_khz(psyvox.analyze(table["path"][4]).samples))
    duplicate_row = table[:1].assign(speaker="another id")
    resampled_row = table[24:25].assign(path=resampled_path)
    test_table = pd.concat([table[24:], duplicate_row, resampled_row])
    result = run_study(table[:24], test=test_table, columns=None, features="f0")
    assert result.test["dropped_speakers"] == ["synthetic_01"]
    assert result.n_speakers == 11
    assert result.test["n_speakers"] == 7
    assert result.settings["bandwidth_hz"] < 4001
    (notice,) = (notice for notice in result.notices if notice.code == NoticeCode.CONVERTED_COPY)
    assert "row 6 = row 15 of the test set" in notice.message


def test_split_maps_test_labels_to_training_classes():
    training_table = make_table().replace({"label": {0: "control", 1: "depressed"}})
    assert run_study(training_table, test=make_test_table()).test["estimate"]["value"] > 0.8
    with pytest.raises(psyvox.InputError) as excinfo:
        run_study(training_table, positive="control", test=make_test_table())
    assert excinfo.value.code == ErrorCode.INCONSISTENT_LABELS
    assert isinstance(excinfo.value.__cause__, psyvox.InputError)


def test_split_rejects_unknown_partition():
    with pytest.raises(psyvox.InputError, match="'fold 1'") as excinfo:
        run_study(make_table().assign(split="fold 1"))
    assert excinfo.value.code == ErrorCode.INVALID_SPLIT
    assert excinfo.value.row == 2
    assert excinfo.value.column == "split"


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [({}, ErrorCode.INVALID_SPLIT), ({"test": make_table(seed=1)}, ErrorCode.CONFLICTING_PARAMETERS)],
)
def test_split_rejects_invalid_split_parameter(options, expected_code):
    with pytest.raises(psyvox.InputError) as excinfo:
        run_study(make_table().assign(split="train"), split="split", **options)
    assert excinfo.value.code == expected_code
    assert excinfo.value.parameter == "split"


@pytest.mark.parametrize(
    ("test_table", "expected_code", "expected_value"),
    [
        (make_table(seed=1), ErrorCode.TOO_FEW_SPEAKERS, ReasonCode.SPEAKER_IN_TEST_SET.label),
        (make_test_table().drop(columns="x3"), ErrorCode.INVALID_PARAMETER, "'x3'"),
        (make_test_table().query("speaker > 'P59'"), ErrorCode.TOO_FEW_SPEAKERS, None),
    ],
)
def test_split_adds_context_to_test_set_errors(test_table, expected_code, expected_value):
    with pytest.raises(psyvox.InputError, match=expected_value) as excinfo:
        run_study(make_table().assign(split="train"), test=test_table)
    assert excinfo.value.code == expected_code
    original_message = str(excinfo.value.__cause__)
    assert original_message in str(excinfo.value)
    assert original_message != str(excinfo.value)
