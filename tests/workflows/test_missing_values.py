"""A table with missing-value codes gives the results of the same table with empty cells."""

import numpy as np
import pandas as pd
import pytest

import psyvox
from psyvox import InputError, read_corpus
from psyvox.errors import ErrorCode
from psyvox.notices import NoticeCode
from psyvox.workflows.prediction.missing_codes import collect_prediction_notes

SPEAKER_COUNT = 40
CODED_CELLS = {
    (0, "phq9"): 999,
    (1, "phq9"): -99,
    (2, "age"): 999,
    (3, "age"): 999,
    (4, "sex"): 9,
    (5, "bmi"): -9,
    (6, "x0"): -999,
    (7, "x1"): 9999,
}
STUDY_OPTIONS = {"target": "phq9", "cutoff": 10, "columns": "x*", "confounds": "bmi", "jobs": 1}


def make_table(*, is_coded):
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 21, SPEAKER_COUNT)
    table = pd.DataFrame(
        {
            "speaker": [*range(1, SPEAKER_COUNT), 999],
            "phq9": scores,
            "age": rng.integers(18, 66, SPEAKER_COUNT),
            "sex": rng.choice(["F", "M"], SPEAKER_COUNT),
            "bmi": rng.normal(25, 3, SPEAKER_COUNT).round(1),
            **{f"x{index}": scores / 5 + rng.normal(size=SPEAKER_COUNT) for index in range(5)},
        }
    ).astype(object)
    for cell, code in CODED_CELLS.items():
        table.loc[cell] = code if is_coded else None
    return table


@pytest.fixture(scope="module")
def model():
    return psyvox.train(make_table(is_coded=True), **STUDY_OPTIONS)


@pytest.fixture(scope="module")
def study_result():
    return psyvox.study(make_table(is_coded=True), portable=True, missing_values="x0=1.5", **STUDY_OPTIONS)


def test_study_treats_codes_as_empty_cells():
    actual = psyvox.study(make_table(is_coded=True), portable=True, **STUDY_OPTIONS)
    expected = psyvox.study(make_table(is_coded=False), portable=True, **STUDY_OPTIONS)
    assert actual.n_speakers == SPEAKER_COUNT - 2
    assert (actual.estimate, actual.groups) == (expected.estimate, expected.groups)
    pd.testing.assert_frame_equal(pd.DataFrame(actual.confounds), pd.DataFrame(expected.confounds))
    pd.testing.assert_frame_equal(actual.effects, expected.effects)
    assert list(actual.features["age"][2:4]) == ["999", "999"]
    noted_columns = [note.split("'")[1] for note in actual.notes if note not in expected.notes]
    assert noted_columns == ["phq9", "phq9", "age", "sex", "bmi", "x0", "x1"]


def test_study_rejects_ambiguous_age_in_either_corpus():
    elderly_table = make_table(is_coded=False).assign(age=[*range(60, 99), 99], speaker=range(100, 140))
    for training_table, test_table in [(elderly_table, None), (make_table(is_coded=False), elderly_table)]:
        with pytest.raises(InputError, match=r"\b99\b") as excinfo:
            psyvox.study(training_table, test=test_table, **STUDY_OPTIONS)
        error = excinfo.value
        assert (error.code, error.row, error.column) == (ErrorCode.AMBIGUOUS_MISSING_CODE, 41, "age")
        assert ("test set" in str(error)) == (test_table is not None)


@pytest.mark.parametrize("row_slice", [slice(None), slice(6, 7), slice(6, 8)])
def test_predict_treats_codes_as_empty_cells(model, row_slice):
    corpus = read_corpus(make_table(is_coded=True)[row_slice])
    actual = psyvox.predict(model, corpus)
    expected = psyvox.predict(model, make_table(is_coded=False)[row_slice])
    assert expected["score"].notna().all()
    pd.testing.assert_series_equal(actual["score"], expected["score"])
    notice = collect_prediction_notes(model, corpus)[0]
    assert notice.code == NoticeCode.DETECTED_MISSING_CODE
    assert all(value in notice.message for value in ("'x0'", "-999"))


@pytest.mark.parametrize("row_slice", [slice(None), slice(6, 7), slice(6, 8)])
def test_score_treats_codes_as_empty_cells(study_result, row_slice, caplog):
    expected = study_result.score(make_table(is_coded=False)[row_slice])
    assert expected.notna().all()
    pd.testing.assert_series_equal(study_result.score(make_table(is_coded=True)[row_slice]), expected)
    assert NoticeCode.DETECTED_MISSING_CODE in [record.code for record in caplog.records]


def test_score_applies_declared_rules(study_result):
    row = make_table(is_coded=False)[6:7]
    missing_score = study_result.score(row)
    assert study_result.score(row.assign(x0=1.5)).equals(missing_score)  # The study declared this code.
    assert study_result.score(row.assign(x0=2.5), missing_values="x0=2.5").equals(missing_score)
    assert not study_result.score(row.assign(x0=-999), missing_values="x0!=-999").equals(missing_score)


def test_score_rejects_ambiguous_code(study_result):
    with pytest.raises(InputError) as excinfo:
        study_result.score(make_table(is_coded=False)[6:7].assign(x0=-9))
    assert (excinfo.value.code, excinfo.value.column) == (ErrorCode.AMBIGUOUS_MISSING_CODE, "x0")


def test_predict_keeps_code_declared_genuine(model):
    corpus = read_corpus(make_table(is_coded=True)[6:7], missing_values="x0!=-999")
    assert collect_prediction_notes(model, corpus) == []
    assert not psyvox.predict(model, corpus)["score"].equals(psyvox.predict(model, corpus.table)["score"])
