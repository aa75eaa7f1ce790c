import numpy as np
import pandas as pd
from typer.testing import CliRunner

import psyvox
from benchmarks.calibration import simulate_feature_table
from psyvox.cli import app


def make_visit_table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "speaker": np.repeat(range(12), 4),
            "week": np.tile([0, 2, 4, 6], 12),
            "phq9": rng.integers(0, 28, 48),
            "x0": rng.normal(size=48),
        }
    )


def test_follow_treats_rating_and_visit_codes_as_missing():
    coded_table = make_visit_table()
    coded_table.loc[[1, 9], "phq9"] = [999, -99]
    coded_table.loc[15, "week"] = 999
    result = psyvox.follow(coded_table, columns="x0")
    expected = psyvox.follow(coded_table.replace([999, -99], np.nan), columns="x0")
    pd.testing.assert_frame_equal(result.visits, expected.visits)
    assert sum("'phq9'" in note for note in result.notes) == 2


def test_study_applies_declared_codes_to_test_corpus(quick_search):
    rng = np.random.default_rng(0)
    training_rows = simulate_feature_table(rng, 10, 10, 2)
    test_rows = simulate_feature_table(rng, 10, 10, 2)
    test_rows["speaker"] = "test" + test_rows["speaker"].astype(str)
    test_rows.loc[0, "label"] = 7
    result = psyvox.study(training_rows, test=test_rows, columns="x*", missing_values="label=7", jobs=1)
    assert [exclusion["row"] for exclusion in result.test["excluded"]] == [2]
    assert result.settings["missing_values"] == ["label=7"]


def test_predict_command_applies_declared_codes(quick_search, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = simulate_feature_table(np.random.default_rng(0), 10, 10, 3)
    model = psyvox.train(rows, columns="x*", jobs=1)
    model.save("model.psyvox")
    rows.assign(x0=rows["x0"].mask(rows.index == 0, 1.5)).to_csv("coded.csv", index=False)
    arguments = ["predict", "model.psyvox", "coded.csv", "-o", "scores.csv", "--missing-values", "x0=1.5"]
    assert "'x0'" in CliRunner().invoke(app, arguments).stderr
    expected = psyvox.predict(model, rows.assign(x0=rows["x0"].mask(rows.index == 0)))
    np.testing.assert_allclose(pd.read_csv("scores.csv")["score"], expected["score"])
