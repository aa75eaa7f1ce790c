import json
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import psyvox
from psyvox.errors import ErrorCode
from psyvox.features.provenance import PROVENANCE_COLUMN
from psyvox.features.sets import FEATURE_SETS, find_column_sets
from psyvox.io.tables.csv_writer import serialize_csv
from tests.support import read_demo_rows

FORMAT_1_MODEL_PATH = Path(__file__).parents[1] / "data" / "format1.psyvox"


@pytest.fixture(scope="module")
def table(demo_table):
    return psyvox.extract(read_demo_rows(demo_table, "control", "strong"), features="f0,voice_quality", jobs=1)


@contextmanager
def expect_incompatible_features():
    with pytest.raises(psyvox.InputError) as excinfo:
        yield
    assert excinfo.value.code is ErrorCode.INCOMPATIBLE_FEATURES


def edit_provenance(table, **changes):
    record = json.loads(table[PROVENANCE_COLUMN].iloc[0]) | changes
    return table.assign(**{PROVENANCE_COLUMN: json.dumps(record)})


def increase_version(monkeypatch, set_name):
    feature_set = FEATURE_SETS[set_name]
    monkeypatch.setitem(FEATURE_SETS, set_name, replace(feature_set, version=feature_set.version + 1))


def test_extract_records_settings_and_versions(table):
    (cell,) = table[PROVENANCE_COLUMN].unique()
    assert json.loads(cell) == {
        "pitch": "viterbi",
        "air": False,
        "bandwidth_hz": 8000,
        "telephone": False,
        "encoder_fingerprint": None,
        "set_versions": {name: FEATURE_SETS[name].version for name in ("f0", "voice_quality")},
    }


def test_study_of_all_columns_ignores_provenance(table, quick_search, tmp_path):
    (tmp_path / "features.csv").write_bytes(serialize_csv(table))
    result = psyvox.study(tmp_path / "features.csv", columns="*", positive="strong", jobs=1)
    assert list(find_column_sets(result.feature_groups["columns"])) == result.feature_groups["columns"]
    assert PROVENANCE_COLUMN not in json.dumps(result.to_dict())
    pd.testing.assert_series_equal(result.score(result.features), result.score(table))


@pytest.mark.parametrize("changes", [{"pitch": "srh"}, {"set_versions": {"f0": 99}}])
def test_study_and_scorers_reject_incompatible_provenance(table, quick_search, changes):
    options = {"columns": "f0.*", "positive": "strong", "jobs": 1}
    incompatible_table = edit_provenance(table, **changes)
    with expect_incompatible_features():
        psyvox.study(pd.concat([table[::2], incompatible_table[1::2]]), **options)
    with expect_incompatible_features():
        psyvox.predict(psyvox.train(table, **options), incompatible_table)
    result = psyvox.study(table.filter(["path", "speaker", "label"]), features="f0", positive="strong", jobs=1)
    assert result.score(table).notna().all()
    with expect_incompatible_features():
        result.score(incompatible_table)


def test_model_of_columns_rejects_new_set_version(table, quick_search, tmp_path, monkeypatch):
    psyvox.train(table, columns="f0.*", positive="strong", jobs=1).save(tmp_path / "model.psyvox")
    expected_scores = psyvox.predict(tmp_path / "model.psyvox", table)["score"]
    increase_version(monkeypatch, "voice_quality")
    air_table = edit_provenance(table, air=True)
    pd.testing.assert_series_equal(psyvox.predict(tmp_path / "model.psyvox", air_table)["score"], expected_scores)
    increase_version(monkeypatch, "f0")
    with expect_incompatible_features():
        psyvox.predict(tmp_path / "model.psyvox", table)


def test_model_of_measured_and_user_columns_scores_its_table(table, quick_search, tmp_path):
    (tmp_path / "features.csv").write_bytes(serialize_csv(table))
    model = psyvox.train(tmp_path / "features.csv", features="spectral", columns="f0.*", positive="strong", jobs=1)
    assert psyvox.predict(model, tmp_path / "features.csv", jobs=1)["score"].notna().mean() > 0.8


def test_model_without_provenance_has_initial_versions(monkeypatch):
    assert set(psyvox.load_model(FORMAT_1_MODEL_PATH).provenance.set_versions.values()) == {1}
    increase_version(monkeypatch, "f0")
    with expect_incompatible_features():
        psyvox.predict(FORMAT_1_MODEL_PATH, "a.wav")
