import inspect
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import psyvox
from benchmarks.calibration import simulate_feature_table
from psyvox.cli import app
from psyvox.cli.options import replace_parameters_with_flags
from psyvox.errors import ErrorCode
from tests.support import read_demo_rows, resample_through_8_khz, synthesize_speech, write_wav


def run_command(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def test_extract_and_demo_run_in_subprocess_without_bounds_checks(tmp_path):
    # Without bounds checks, so this is also the test of the kernels as they are really compiled.
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "0", "PYTHONIOENCODING": "latin-1"}
    environment["PSYVOX_CACHE_DIR"] = str(tmp_path / "cache")
    recording_path = write_wav(tmp_path / "a.wav", synthesize_speech())
    for name, notice_count in (("fresh.csv", 1), ("cached.csv", 0)):
        command = [sys.executable, "-m", "psyvox", "extract", recording_path, "-o", tmp_path / name, "--no-cache"]
        process = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
        assert (process.stderr.count("is compiling"), process.stdout.count("is compiling")) == (notice_count, 0)
        assert any((tmp_path / "cache").rglob("*.nbc"))
    assert (tmp_path / "fresh.csv").read_bytes() == (tmp_path / "cached.csv").read_bytes()

    process = subprocess.run(
        [sys.executable, "-m", "psyvox", "demo"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert process.returncode == 0, process.stderr
    assert b"These voices are synthetic" in process.stdout
    demo_directory = tmp_path / "psyvox-demo"
    assert b"These voices are synthetic" in (demo_directory / "report.html").read_bytes()
    results = json.loads((demo_directory / "results.json").read_text())
    assert (results["n_speakers"], results["evidence"], results["excluded"]) == (60, True, [])
    assert results["estimate"]["value"] < 0.98
    unchecked_table = pd.read_csv(demo_directory / "features.csv").head(6)
    checked_table = psyvox.extract([demo_directory / path for path in unchecked_table["path"]], cache=False, jobs=1)
    pd.testing.assert_frame_equal(
        unchecked_table.filter(like="."), checked_table.filter(like="."), atol=0.01, rtol=1e-3
    )


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_extract_leaves_no_file_after_sigterm(tmp_path, monkeypatch):
    recording_path = write_wav(tmp_path / "a.wav", synthesize_speech())
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    assert run_command("extract", recording_path, "-o", tmp_path / "out.csv", "--no-cache").exit_code == 143
    assert list(tmp_path.iterdir()) == [recording_path]


def test_model_commands_train_predict_and_follow(quick_search, demo_table, tmp_path):
    model_path = tmp_path / "m.psyvox"
    scores_path = tmp_path / "scores.csv"
    silent_wav_path = write_wav(tmp_path / "a.wav", [0] * 32000)
    assert "corrected AUC" in run_command("train", demo_table, "-o", model_path, "--features", "f0", "-j", 1).stdout
    process = run_command("predict", model_path, silent_wav_path, demo_table.parent / "audio", "-o", scores_path)
    assert process.exit_code == 0
    assert "no diagnosis" in process.stderr
    assert "a.wav: silent" in process.stderr
    table = pd.read_csv(scores_path)
    assert list(table.columns[:3]) == ["path", "score", "status"]
    assert list(table["score"].isna()) == [True] + [False] * 36
    assert run_command("predict", model_path, silent_wav_path, "-o", scores_path).exit_code == 1
    assert run_command("predict", demo_table, silent_wav_path, "-o", scores_path).exit_code == 1
    rows = read_demo_rows(demo_table)
    rows.assign(visit=rows.index % 2, task="reading").to_csv(tmp_path / "visits.csv", index=False)
    assert run_command("follow", tmp_path / "visits.csv", "-o", tmp_path / "out", "--model", model_path).exit_code == 0
    assert pd.read_csv(tmp_path / "out/visits.csv")["score"].notna().all()


@pytest.mark.parametrize("effect", [0, 3])
def test_model_commands_warn_of_constant_score(quick_search, tmp_path, effect):
    table_path = tmp_path / "t.csv"
    model_path = tmp_path / "m.psyvox"
    scores_path = tmp_path / "scores.csv"
    simulate_feature_table(np.random.default_rng(0), 20, 20, effect).to_csv(table_path, index=False)
    processes = (
        run_command("train", table_path, "-o", model_path, "--columns", "x*", "-j", 1),
        run_command("predict", model_path, table_path, "-o", scores_path),
    )
    assert (psyvox.load_model(model_path).card["estimate"]["value"] < 0.5) == (not effect)
    assert (pd.read_csv(scores_path)["score"].nunique() == 1) == (not effect)
    assert ["the same score" in process.stderr for process in processes] == [not effect] * 2


def test_cli_import_loads_no_numerical_library():
    code = "import sys, psyvox.cli; print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_extract_succeeds_if_any_recording_is_usable(tmp_path):
    valid_path = write_wav(tmp_path / "a.wav", resample_through_8_khz(synthesize_speech()))
    missing_path = tmp_path / "[b].wav"
    output_path = tmp_path / "out.csv"
    process = run_command(
        "extract", valid_path, missing_path, "-o", output_path, "--no-cache", "--features", "pdd", "--features", "f0"
    )
    assert process.exit_code == 0
    assert "[b].wav: file not found" in process.output
    assert re.search(r"--bandwidth .*3900", process.stderr)
    assert {"f0.mean_hz", "pdd.median.mid"} <= set(pd.read_csv(output_path))
    assert list(pd.read_csv(output_path)["status_code"]) == ["ok", "file_not_found"]
    assert run_command("extract", missing_path, "-o", output_path).exit_code == 1


def test_study_forwards_options(quick_search, demo_table, tmp_path):
    rows = read_demo_rows(demo_table).rename(columns={"speaker": "subject_code"})
    rows.assign(bdi=(rows["label"] == "strong") * 30, user_feature=range(36)).to_csv(tmp_path / "t.csv", index=False)
    options = "--target bdi --scale bdi-ii --cutoff 20 --speaker subject_code"
    options += " --features f0 --columns user_feature --seed 4 --jobs 1"
    process = run_command("study", tmp_path / "t.csv", "-o", tmp_path / "out", *options.split())
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["summary"] in process.output
    assert list(results["feature_groups"]) == ["all sets", "f0", "columns"]
    assert {"scale": "bdi-ii", "cutoff": 20, "seed": 4}.items() <= results["settings"].items()


def test_replicate_forwards_options(quick_search, demo_table, tmp_path):
    table_path = tmp_path / "t.csv"
    read_demo_rows(demo_table, "control", "strong").drop(columns="task").to_csv(table_path, index=False)
    for paper, options, expected in [("vtln", "--voices all", {"voices": "all"}), ("pdd", "--air", {"air": True})]:
        process = run_command(
            "replicate", paper, table_path, "-o", tmp_path / paper, *f"{options} --bandwidth 7000 -j1".split()
        )
        results = json.loads((tmp_path / paper / "results.json").read_text())
        assert all(
            replace_parameters_with_flags(line) in process.output for line in [results["summary"], *results["notes"]]
        )
        assert (expected | {"bandwidth_hz": 7000}).items() <= results["settings"].items()
    assert run_command("replicate", "pdd", table_path, "-o", tmp_path / "vtln").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "expected_code"),
    [
        ("study gone.csv -o out", ErrorCode.UNREADABLE_FILE),
        ("study gone -o out", ErrorCode.INVALID_CORPUS),
        ("study t.csv -o out", ErrorCode.MISSING_COLUMN),
        ("replicate pdd t.csv -o out", ErrorCode.MISSING_COLUMN),
        ("replicate vtln t.csv -o out --voices men", ErrorCode.INVALID_PARAMETER),
        ("study a.wav -o out", ErrorCode.TABLE_REQUIRED),
        ("study t.csv -o t.csv", ErrorCode.WRITE_FAILED),
        ("extract t.csv -o t.csv", ErrorCode.OUTPUT_IS_INPUT),
        ("extract t.csv -o out.xlsx", ErrorCode.INVALID_OUTPUT_PATH),
        ("extract . -o out.csv", ErrorCode.INVALID_CORPUS),
        ("demo -o .", ErrorCode.OUTPUT_EXISTS),
    ],
)
def test_invalid_input_exits_with_1_and_writes_nothing(tmp_path, monkeypatch, arguments, expected_code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("path\na.wav\n")
    process = run_command(*arguments.split())
    assert process.exit_code == 1
    assert process.stderr.startswith("Error: ")
    assert "`" not in process.stderr
    assert process.exception.__context__.__cause__.code == expected_code
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"t.csv": "path\na.wav\n"}


def test_cache_command_counts_and_clears_measurements(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(tmp_path / "cache"))
    run_command("extract", write_wav(tmp_path / "a.wav", synthesize_speech()), "-o", tmp_path / "out.csv")
    assert run_command("cache").output.startswith("Measurements kept: 1 ")
    assert run_command("cache", "--clear").output.startswith("Measurements kept: 0 ")


def test_replace_parameters_with_flags_keeps_other_text():
    message = "Set `timeout_s`, `confounds` or `cache`, not `sample_rate` or target."
    expected = "Set --timeout, --confound or --cache, not `sample_rate` or target."
    assert replace_parameters_with_flags(message) == expected


@pytest.mark.parametrize(
    "command_name", ["check", "extract", "study", "train", "predict", "follow", "replicate pdd", "replicate vtln"]
)
def test_command_options_match_python_keywords(command_name):
    command = typer.main.get_command(app)
    for name in command_name.split():
        command = command.commands[name]
    function = getattr(psyvox, command_name.replace(" ", "_"))
    keywords = inspect.signature(function).parameters
    python_only_keywords = {"progress", "on_progress", "portable"}
    options = {option.name: option for option in command.params}
    assert options.keys() - {"output", "overwrite", "show_all_rows"} == keywords.keys() - python_only_keywords
    for name in keywords.keys() - python_only_keywords - {"corpus", "model"}:
        assert options[name].default == keywords[name].default, name
