"""Files that release 0.1.0 wrote from the demo's synthetic voices. They must never be regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import psyvox
from psyvox.cli import app
from psyvox.schemas.study import StudyResults
from psyvox.schemas.validation import validate_document

SAMPLE_DIRECTORY = Path(__file__).parents[1] / "data" / "format1"


def test_results_match_schema_unchanged():
    document = json.loads((SAMPLE_DIRECTORY / "results.json").read_bytes())
    assert validate_document(StudyResults, document, extra="forbid") == document


def test_model_gives_stored_scores():
    expected_scores = pd.read_csv(SAMPLE_DIRECTORY / "scores.csv")
    paths = [SAMPLE_DIRECTORY / "audio" / name for name in expected_scores["path"]]
    scores = psyvox.predict(SAMPLE_DIRECTORY / "model.psyvox", paths, jobs=1)
    # Kernels with bounds checks, and other processors, round differently.
    np.testing.assert_allclose(scores["score"], expected_scores["score"], atol=0.005)


def test_model_is_saved_with_every_stored_value(tmp_path):
    psyvox.load_model(SAMPLE_DIRECTORY / "model.psyvox").save(tmp_path / "copy.psyvox")
    original_document = json.loads((SAMPLE_DIRECTORY / "model.psyvox").read_bytes())
    saved_document = json.loads((tmp_path / "copy.psyvox").read_bytes())
    assert {key: saved_document[key] for key in original_document} == original_document


def test_feature_table_is_studied_and_its_directory_replaced_only_with_overwrite(quick_search, tmp_path):
    shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "study")
    arguments = ["study", str(SAMPLE_DIRECTORY / "features.csv"), "--columns", "f0.*", "-j1", "-o", tmp_path / "study"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 1
    assert CliRunner().invoke(app, [*map(str, arguments), "--overwrite"]).exit_code == 0
    results = json.loads((tmp_path / "study/results.json").read_bytes())
    assert results["n_recordings"] == 40
    assert len(results["feature_groups"]["columns"]) == 10
