"""The manual's examples run as they are expected_table, among stand-ins for the files that they name."""

import ast
import doctest
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from praatio import textgrid
from typer.testing import CliRunner

import psyvox
from psyvox.cli import app
from psyvox.errors import ErrorCode
from psyvox.notices import NoticeCode
from psyvox.reasons import ReasonCode
from tests.corpus.layouts.trees import write_eatd_tree
from tests.support import read_demo_rows, synthesize_speech, write_encoded_audio

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(REPOSITORY_ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/**/*.md"))]
}
EXAMPLE_PATTERN = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
# These need a cluster, a download or a minute, so they are only parsed. Other tests run their like.
PARSE_ONLY_PATTERN = re.compile(r"--scheduler|SLURMCluster|--encoder|psyvox demo$")


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    rows = read_demo_rows(psyvox.write_demo_corpus(directory / "psyvox-demo", speakers=24), "control", "strong")
    relative_paths = ["audio/" + Path(path).name for path in rows["path"]]
    rows.assign(path=relative_paths).to_csv(directory / "psyvox-demo/recordings.csv", index=False)
    speaker_indices = rows["speaker"].factorize()[0]
    rows["bdi"] = np.where(rows["label"] == "control", 0, 20) + speaker_indices % 7
    rows.to_csv(directory / "recordings.csv", index=False)
    rows[speaker_indices < 10].to_csv(directory / "clinic_a.csv", index=False)
    rows[speaker_indices >= 10].to_csv(directory / "clinic_b.csv", index=False)
    rows.assign(F0_mean=rng.random(len(rows)), mfcc1=rng.random(len(rows))).to_csv(
        directory / "egemaps.csv", index=False
    )
    visits = rows.assign(date=np.where(rows["task"] == "reading", "2026-03-02", "2026-03-16"), task="reading")
    visits.to_csv(directory / "visits.csv", index=False)
    (directory / "new_recordings").mkdir()
    shutil.copy(rows["path"][0], directory / "new_recordings")
    write_encoded_audio(directory / "visit.m4a", synthesize_speech(3), "aac", "ipod")
    (grid := textgrid.Textgrid()).addTier(textgrid.IntervalTier("participant", [(0.2, 2.8, "yes")], 0, 3))
    grid.save(str(directory / "visit.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    write_eatd_tree(directory / "EATD-Corpus", [(f"t_{index}", 30 + 20 * (index % 2)) for index in range(10)])
    return directory


SETUP_COMMANDS = {
    "docs/follow.md": "psyvox train recordings.csv -o model.psyvox --features f0",
    "docs/methods/anova.md": "psyvox replicate pdd recordings.csv -o pdd/",
}


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if EXAMPLE_PATTERN.search(text)])
def test_examples_run(page, example_directory, quick_search, monkeypatch):
    monkeypatch.chdir(example_directory)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # workers would not know of the quick search
    monkeypatch.setattr("psyvox.extraction.cache_store.clear_cache", lambda: None)  # Other tests share the cache.
    for language, code in [("sh", SETUP_COMMANDS.get(page, "")), *EXAMPLE_PATTERN.findall(PAGES[page])]:
        if language == "python":
            ast.parse(code) if PARSE_ONLY_PATTERN.search(code) else exec(code, {})
        for line in re.findall(r"^psyvox .*", code, re.M):
            arguments = shlex.split(line, comments=True)[1:]
            if PARSE_ONLY_PATTERN.search(line):
                typer.main.get_command(app).commands[arguments[0]].make_context(arguments[0], arguments[1:])
            else:
                process = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert process.exit_code == 0, f"{line}\n{process.output}"


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```csv" in text])
def test_example_tables_keep_every_cell(page, tmp_path):
    (text,) = re.findall(r"^```csv\n(.*?)^```", PAGES[page], re.M | re.S)
    (tmp_path / "t.csv").write_text(text)
    expected_table = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert psyvox.read_corpus(tmp_path / "t.csv").table.to_dict("list") == expected_table.to_dict("list")


def test_links_resolve():
    def list_anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    links = [
        (page, (REPOSITORY_ROOT / page).parent / (file or Path(page).name), anchor)
        for page, text in PAGES.items()
        for file, anchor in re.findall(r'(?:\]\(|src=")(?!https:)([^)"#]*)#?([^)"]*)', text)
    ]
    assert len(links) > 100
    assert [
        (page, path, anchor)
        for page, path, anchor in links
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ] == []


def test_manual_names_every_export_and_flag():
    assert set(psyvox.__all__) - set(re.findall(r"\w+", PAGES["docs/reference.md"])) == set()
    commands = typer.main.get_command(app).commands
    options = [
        option
        for command in [*commands.values(), *commands["replicate"].commands.values()]
        for option in command.params
    ]
    documented_flags = set(re.findall(r"-{1,2}[a-z][a-z-]*", "".join(PAGES.values())))
    flags = [{*option.opts, *option.secondary_opts} for option in options if option.opts[0].startswith("-")]
    assert [aliases for aliases in flags if not aliases & documented_flags] == []


def test_citation_has_package_version():
    assert f"\nversion: {psyvox.__version__}\n" in (REPOSITORY_ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.parametrize("code_type", [ErrorCode, NoticeCode, ReasonCode])
def test_manual_lists_every_code(code_type):
    assert set(code_type) - set(re.findall(r"`(\w+)`", PAGES["docs/codes.md"])) == set()


@pytest.mark.parametrize("name", [name for name in psyvox.__all__ if not name.endswith("Error")])
def test_docstring_example_runs(name, tmp_path, quick_search, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    docstring_test = doctest.DocTestParser().get_doctest(getattr(psyvox, name).__doc__, {}, name, None, None)
    assert docstring_test.examples
    assert doctest.DocTestRunner().run(docstring_test).failed == 0
