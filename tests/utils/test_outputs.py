import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from typer.testing import CliRunner

import psyvox
from benchmarks.calibration import simulate_feature_table
from psyvox import OutputError
from psyvox.cli import app
from psyvox.report.html import PAGES
from psyvox.utils.outputs import OutputWriter
from tests.support import synthesize_speech, write_wav

USER_TABLE = b"path,speaker,label\r\naudio/a.wav,p1,control\r\n"
STUDY_COMMAND = "study table.csv --columns x* --jobs 1 -o"
SINGLE_FILE_COMMANDS = {
    "extract audio --features f0 -o": "out.csv",
    "check audio -o": "out.csv",
    "predict model.psyvox table.csv -o": "out.csv",
    "inspect audio/a.wav -o": "out.csv",
    "inspect audio/a.wav --end 1 -o": "out.parquet",
    "inspect audio/a.wav --start 1 -o": "out.html",
    "train table.csv --columns x* --jobs 1 -o": "out.psyvox",
}


def run_command(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def directory(tmp_path, monkeypatch, quick_search):
    """The working directory, with one recording, a feature table and a model of it."""
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "audio/a.wav", synthesize_speech())
    simulate_feature_table(np.random.default_rng(0), 8, 8, 3).to_csv("table.csv", index=False)
    psyvox.train("table.csv", columns="x*", jobs=1).save("model.psyvox")
    return tmp_path


@pytest.mark.parametrize(("command", "name"), SINGLE_FILE_COMMANDS.items())
def test_command_replaces_only_its_own_file(directory, command, name):
    output = directory / name
    output.write_bytes(USER_TABLE)
    process = run_command(f"{command} {name}")
    assert process.exit_code == 1
    assert "--overwrite" in process.stderr
    assert output.read_bytes() == USER_TABLE

    assert run_command(f"{command} {name} --overwrite").exit_code == 0
    assert output.read_bytes() != USER_TABLE
    assert run_command(f"{command} {name}").exit_code == 0


def test_command_keeps_table_of_other_command(directory):
    commands = [command for command, name in SINGLE_FILE_COMMANDS.items() if name == "out.csv"]
    for owner in commands:
        assert run_command(f"{owner} out.csv --overwrite").exit_code == 0
        exit_codes = {command: run_command(f"{command} out.csv").exit_code for command in commands}
        assert exit_codes == {command: int(command != owner) for command in commands}


@pytest.mark.parametrize("edited_name", ["out.csv", "copy.csv"])
def test_extract_keeps_its_table_after_user_edit(directory, edited_name):
    command = "extract audio --features f0 -o"
    run_command(f"{command} out.csv")
    edited_bytes = (directory / "out.csv").read_bytes().replace(b"path,", b"path,phq9,").replace(b".wav,", b".wav,17,")
    (directory / edited_name).write_bytes(edited_bytes)
    assert run_command(f"{command} {edited_name}").exit_code == 1
    assert (directory / edited_name).read_bytes() == edited_bytes


@pytest.mark.parametrize(
    "name", ["features.csv", "report.html", "results.json", "effects.csv", "details.csv", "figures/roc.svg"]
)
def test_study_refuses_user_file_before_working(directory, monkeypatch, name):
    (directory / "figures").mkdir()
    (directory / name).write_text('{"job": "mine"}')
    original_tree = read_tree(directory)
    with monkeypatch.context() as patch:
        patch.setattr(psyvox, "study", lambda *_, **__: pytest.fail("the study started"))
        assert run_command(f"{STUDY_COMMAND} .").exit_code == 1
    assert read_tree(directory) == original_tree
    assert run_command(f"{STUDY_COMMAND} . --overwrite").exit_code == 0
    assert (directory / name).read_text() != '{"job": "mine"}'


def test_study_replaces_its_own_copied_directory(directory):
    run_command(f"{STUDY_COMMAND} first")
    shutil.copytree("first", "copy")
    assert run_command(f"{STUDY_COMMAND} copy --seed 1").exit_code == 0
    assert (directory / "copy/results.json").read_bytes() != (directory / "first/results.json").read_bytes()


def test_study_and_extract_keep_each_others_feature_table(directory, demo_table):
    study = f"study {demo_table} --features f0 --jobs 1 -o"
    assert run_command("extract audio --features f0 -o features.csv").exit_code == 0
    assert run_command(f"{study} .").exit_code == 1
    assert run_command(f"{study} out").exit_code == 0
    assert run_command("extract audio --features f0 -o out/features.csv").exit_code == 1
    assert run_command("demo -o out").exit_code == 1


def test_overwrite_never_replaces_input(directory):
    (directory / "recordings.csv").write_bytes(USER_TABLE)
    assert run_command("extract recordings.csv -o audio/../recordings.csv --overwrite").exit_code == 1
    assert (directory / "recordings.csv").read_bytes() == USER_TABLE


def test_python_writers_need_overwrite(directory):
    result = psyvox.study("table.csv", columns="x*", jobs=1)
    analysis = psyvox.analyze("audio/a.wav")
    writers = {
        "mine.html": lambda path, **options: psyvox.write_report(result, path, **options),
        "mine.htm": lambda path, **options: psyvox.write_inspection(analysis, path, **options),
        "mine.csv": lambda path, **options: psyvox.write_tracks(analysis, path, **options),
        "mine.psyvox": psyvox.load_model("model.psyvox").save,
    }
    for name, write in writers.items():
        (directory / name).write_bytes(USER_TABLE)
        with pytest.raises(OutputError):
            write(name)
        write(name, overwrite=True)
        assert (directory / name).read_bytes() != USER_TABLE


def test_figure_pattern_covers_every_study_figure(directory):
    for options in ("", "--target x1 --regress"):
        run_command(f"{STUDY_COMMAND} out {options}")
        names = {path.stem for path in (directory / "out/figures").iterdir()}
        assert names
        assert {name for name in names if not re.fullmatch(PAGES["study"].figure_name_pattern, name)} == set()


def test_writer_refuses_unwritable_paths_and_creates_nothing(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("x")
    writer = OutputWriter(command="extract")
    writer.check_paths([tmp_path / "new/out.csv"])
    for output in (tmp_path, table / "out.csv"):
        with pytest.raises(OutputError):
            writer.check_paths([output])
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_next_write_removes_parts_of_killed_run_only(tmp_path):
    code = (
        "import os, pathlib, signal, sys; from psyvox.utils.filesystem import write_files; "
        "os.fsync = lambda _: os.kill(os.getpid(), getattr(signal, sys.argv[1])); "
        "write_files({pathlib.Path(sys.argv[1]): b'data'})"
    )
    assert subprocess.run([sys.executable, "-c", code, "SIGKILL"], cwd=tmp_path).returncode == -signal.SIGKILL
    (killed_part,) = tmp_path.iterdir()
    old_part = tmp_path / ".psyvox-0123.part"
    old_part.touch()
    os.utime(old_part, (0, time.time() - 7200))

    with subprocess.Popen([sys.executable, "-c", code, "SIGSTOP"], cwd=tmp_path) as live_writer:
        os.waitpid(live_writer.pid, os.WUNTRACED)
        OutputWriter(command="extract").write_outputs({tmp_path / "out.csv": b"table"})
        live_writer.send_signal(signal.SIGCONT)
    assert not killed_part.exists()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["SIGSTOP", "out.csv"]
