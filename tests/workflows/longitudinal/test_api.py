import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soxr

import psyvox
from psyvox.dsp.synthesis import synthesize_running_speech
from psyvox.errors import ErrorCode
from psyvox.reasons import ReasonCode
from tests.support import NATURAL_VOICE, SCRIPT_INJECTION, assert_safe_page, write_wav
from tests.workflows.prediction.test_training import FORMAT_1_MODEL_PATH

MEASURE_COUNT = 20


def simulate_visits(speaker_count=12, visit_count=5):
    """Return a table in which x0 correlates with the rating within speakers, and x1 only between them."""
    rng = np.random.default_rng(0)
    speaker_indices = np.repeat(np.arange(speaker_count), visit_count)
    mean_ratings = rng.integers(15, 40, speaker_count)[speaker_indices]
    rating_changes = rng.integers(-10, 11, len(speaker_indices))
    elapsed_days = np.tile(14 * np.arange(visit_count), speaker_count)
    dates = pd.Timestamp("2026-03-13") + pd.to_timedelta(elapsed_days, "D")
    noise = rng.normal(size=(len(speaker_indices), MEASURE_COUNT))
    speaker_offsets = 5 * rng.normal(size=(speaker_count, MEASURE_COUNT))
    table = pd.DataFrame(noise + speaker_offsets[speaker_indices]).add_prefix("x")
    return table.assign(
        speaker=[f"p{speaker_index:02}" for speaker_index in speaker_indices],
        date=dates.strftime("%Y-%m-%d"),
        BDI=mean_ratings + rating_changes,
        x0=table["x0"] - rating_changes / 3,
        x1=table["x1"] + mean_ratings,
    )


def follow_columns(table):
    return psyvox.follow(table, columns="x*")


def test_follow_detects_reliable_change_and_within_speaker_correlation():
    table = simulate_visits()
    table.loc[3, "x2"] += 9
    result = follow_columns(table)
    (change_row,) = result.changes.query("speaker == 'p00' and visit == '2026-04-24' and measure == 'x2'").itertuples()
    assert change_row.change == pytest.approx(table["x2"][3] - table["x2"][0])
    assert change_row.beyond_noise
    assert result.changes.query("measure != 'x0'")["beyond_noise"].mean() == pytest.approx(0.045, abs=0.025)
    assert list(result.measures.query("follows")["measure"]) == ["x0"]
    assert result.measures["icc"].median() == pytest.approx(25 / 26, abs=0.02)
    assert result.measures["high"][0] < -0.7
    assert "evidence that 1 of the 20 measures moves with \u201cBDI\u201d" in result.summary
    assert list(result.visits["time"][:5]) == [0, 14, 28, 42, 56]


def test_follow_flags_device_changes_and_excludes_them_from_estimates(tmp_path):
    table = simulate_visits()
    has_new_device = (table.index % 5 > 2) & (table.index < 40)
    table["Device"] = np.where(has_new_device, SCRIPT_INJECTION, "phone")
    shifted_table = table.assign(x5=table["x5"] + 30 * has_new_device, BDI=table["BDI"] + 9 * has_new_device)
    result = follow_columns(shifted_table)
    assert list(result.visits["device_change"] == "device") == list(has_new_device)
    assert "the way of recording changed for 8 of them" in result.summary
    expected_measures = follow_columns(table).measures
    pd.testing.assert_frame_equal(result.measures.drop(columns="icc"), expected_measures.drop(columns="icc"))
    psyvox.write_study(follow_columns(table.assign(speaker=table["speaker"] + SCRIPT_INJECTION)), tmp_path)
    assert "Changes of device" in assert_safe_page(tmp_path / "report.html", figure_count=0)
    assert len(json.loads((tmp_path / "results.json").read_text())["device_changes"]) == 16


def test_follow_is_invariant_to_row_order_and_time_format():
    table = simulate_visits()
    expected_measures = follow_columns(table).measures
    dates = pd.to_datetime(table.pop("date"))
    elapsed_days = (dates - dates.min()).dt.days
    week_labels = (elapsed_days // 7).map(lambda week: f"Week {week + 4}" if week else "Baseline")
    day_labels = "day " + (elapsed_days - 20).astype(str)
    for time_column in ({"Date": dates.dt.strftime("%d/%m/%Y")}, {"visit": week_labels}, {"visit": day_labels}):
        shuffled_table = table.assign(**time_column).sample(frac=1, random_state=0)
        pd.testing.assert_frame_equal(follow_columns(shuffled_table).measures, expected_measures)


def test_follow_separates_tasks_and_excludes_single_visits():
    table = simulate_visits()
    scaled_columns = {column: 10 * table[column] + 100 for column in table.filter(like="x")}
    vowel_table = table.assign(task="vowel", **scaled_columns)
    result = follow_columns(pd.concat([table.assign(task="reading"), vowel_table[:-4]]))
    noise_limits = result.measures.groupby("task")["noise_limit"].median()
    assert noise_limits["vowel"] == pytest.approx(10 * noise_limits["reading"], rel=0.15)
    assert [exclusion["code"] for exclusion in result.excluded] == [ReasonCode.SINGLE_VISIT]


def test_follow_leaves_reliable_change_undetermined_with_few_visits(tmp_path):
    result = follow_columns(simulate_visits(speaker_count=2, visit_count=2))
    psyvox.write_study(result, tmp_path)
    assert result.changes["beyond_noise"].isna().all()
    assert "too few differences between visits" in result.summary


def test_follow_measures_audio_and_adds_model_scores(tmp_path):
    table_rows = []
    for speaker, visit in np.ndindex(4, 4):
        f0_scale = 1.5 if (speaker, visit) == (0, 3) else 1
        sample_rate = 44100 if (speaker, visit) == (1, 2) else 16000
        voice = replace(NATURAL_VOICE, f0_hz=(110 + 25 * speaker) * f0_scale)
        samples = 0.1 * synthesize_running_speech(voice, 4, seed=4 * speaker + visit)
        samples = soxr.resample(samples / abs(samples).max() / 2, 16000, sample_rate)
        path = write_wav(tmp_path / f"{speaker}{visit}.wav", samples, sample_rate)
        table_rows.append({"path": path, "speaker": speaker, "visit": visit})
    table = pd.DataFrame(table_rows)
    result = psyvox.follow(table, model=FORMAT_1_MODEL_PATH, jobs=1)
    f0_changes = result.changes.query("measure == 'f0.median_hz' and beyond_noise")
    assert f0_changes[["speaker", "visit"]].to_numpy().tolist() == [["0", "3"]]
    device_changes = result.visits["device_change"]
    assert device_changes[device_changes != ""].to_dict() == {6: "sample rate"}
    np.testing.assert_array_equal(result.visits["score"], psyvox.predict(FORMAT_1_MODEL_PATH, table)["score"])
    assert result.visits["score"].notna().sum() > 12


@pytest.mark.parametrize(
    ("modify_table", "expected_attributes"),
    [
        (lambda table: table.drop(columns="date"), {"code": ErrorCode.MISSING_COLUMN}),
        (lambda table: table.assign(date="03/04/2026"), {"code": ErrorCode.INVALID_CELL, "row": 2, "column": "date"}),
        (lambda table: table.assign(date="2026-04-03"), {"code": ErrorCode.NO_REPEATED_VISITS, "column": "date"}),
        (
            lambda table: table.drop(columns="date").assign(visit="after"),
            {"code": ErrorCode.INVALID_CELL, "row": 2, "column": "visit"},
        ),
        (
            lambda table: table.drop(columns="date").assign(visit=["week 6", "month 3"] * 30),
            {"code": ErrorCode.INVALID_CELL, "row": 3, "column": "visit"},
        ),
        (lambda table: table.assign(phq9=3), {"code": ErrorCode.AMBIGUOUS_COLUMN, "parameter": "target"}),
    ],
)
def test_follow_rejects_invalid_tables(modify_table, expected_attributes):
    with pytest.raises(psyvox.InputError) as excinfo:
        follow_columns(modify_table(simulate_visits()))
    assert {name: getattr(excinfo.value, name) for name in expected_attributes} == expected_attributes
