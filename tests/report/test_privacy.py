"""Reports are shared, so they name no file, directory or speaker."""

import html
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import psyvox
from tests.support import read_demo_rows, synthesize_speech, write_wav

PRIVATE_MARKER = "zqx"


@pytest.fixture(scope="module")
def table_path(demo_table, tmp_path_factory):
    """A corpus with every defect that a note or an exclusion reports. Every identifier contains `PRIVATE_MARKER`."""
    root = tmp_path_factory.mktemp(f"{PRIVATE_MARKER}_root")
    rows = read_demo_rows(demo_table)
    rows["label"] = np.where(rows["speaker"].factorize()[0] % 2, "case", "control")
    rows["speaker"] = rows["speaker"].str.replace("synthetic", PRIVATE_MARKER)
    (root / "audio").mkdir()
    paths = [f"audio/{PRIVATE_MARKER}_{index}.wav" for index in rows.index]
    for source_path, path in zip(rows["path"], paths, strict=True):
        shutil.copy(source_path, root / path)
    rows = rows.assign(path=paths, segments="", date=np.where(rows.index % 2, "2026-03-16", "2026-03-02"))

    write_wav(root / f"audio/{PRIVATE_MARKER}_withdrawn/{PRIVATE_MARKER}_0.wav", synthesize_speech(seed=1))
    (root / paths[0]).unlink()
    write_wav(root / paths[2], np.clip(30 * synthesize_speech(4, seed=2), -1, 1))
    shutil.copy(root / paths[4], root / paths[6])
    write_wav(root / paths[8], 0.7 * psyvox.analyze(root / paths[10]).samples + 1e-4 * synthesize_speech(4, seed=3))
    (root / f"{PRIVATE_MARKER}_turns.csv").write_text(
        f"start,end,speaker\n0,1,{PRIVATE_MARKER} Ann\n1,3,{PRIVATE_MARKER} Bo\n"
    )
    (root / f"{PRIVATE_MARKER}_damaged.csv").write_text(f"start,end\n0,{PRIVATE_MARKER}\n1,2\n")
    rows.loc[[12, 14], "segments"] = [f"{PRIVATE_MARKER}_turns.csv", f"{PRIVATE_MARKER}_damaged.csv"]
    rows.drop(columns="source").to_csv(root / f"{PRIVATE_MARKER}_table.csv", index=False)
    return root / f"{PRIVATE_MARKER}_table.csv"


def read_shared_text(directory):
    """Return the text of the report and its figures, without base64 data, in which any letters can occur."""
    files = [directory / "report.html", *directory.glob("figures/*.svg")]
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    return html.unescape(re.sub(r'base64,[^"]*', "", text))


def run_study_with_test_set(table_path):
    rows = pd.read_csv(table_path, dtype=str)
    rows["path"] = [str(table_path.parent / path) for path in rows["path"]]
    rows = rows.drop(columns="segments")
    training_path = table_path.with_name(f"{PRIVATE_MARKER}_training.csv")
    test_path = table_path.with_name(f"{PRIVATE_MARKER}_test.csv")
    rows[:26].to_csv(training_path, index=False)
    rows[24:].to_csv(test_path, index=False)
    return psyvox.study(training_path, test=test_path, features="f0", jobs=1)


@pytest.mark.parametrize(
    "run_job",
    [
        lambda table_path: psyvox.study(table_path, features="f0", jobs=1),
        run_study_with_test_set,
        lambda table_path: psyvox.replicate_pdd(table_path, jobs=1),
        lambda table_path: psyvox.replicate_vtln(table_path, jobs=1),
    ],
    ids=["study", "test set", "pdd", "vtln"],
)
def test_report_names_no_file_or_speaker(quick_search, table_path, tmp_path, run_job):
    result = run_job(table_path)
    psyvox.write_study(result, tmp_path)
    assert PRIVATE_MARKER not in read_shared_text(tmp_path)

    results_json = (tmp_path / "results.json").read_text()
    assert "withdrawn" not in results_json
    assert json.loads(results_json)["excluded"][0]["path"].endswith(f"{PRIVATE_MARKER}_0.wav")

    details = pd.read_csv(tmp_path / "details.csv").groupby("code")
    assert details.get_group("unlisted_audio")["path"].str.contains("withdrawn").all()
    assert details.get_group("clipped")["row"].tolist() == [4]
    assert details.get_group("converted_copy")["row"].tolist() == [10, 12]
    assert details.get_group("file_not_found")["row"].tolist() == [2]


def test_report_of_label_directories_names_no_speaker(quick_search, demo_table, tmp_path):
    rows = read_demo_rows(demo_table, "control", "strong")
    rows.loc[0, "label"] = "strong"
    for row in rows.itertuples():
        directory = tmp_path / "corpus" / row.label / row.speaker.replace("synthetic", PRIVATE_MARKER)
        directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(row.path, directory)
    result = psyvox.study(tmp_path / "corpus", features="f0", jobs=1)
    psyvox.write_study(result, tmp_path / "out")
    assert PRIVATE_MARKER not in read_shared_text(tmp_path / "out")
    assert result.details["speaker"].tolist() == [f"{PRIVATE_MARKER}_01"]


def test_follow_report_uses_pseudonyms(table_path, tmp_path):
    rows = pd.read_csv(table_path, dtype=str).drop(columns=["task", "segments"])
    rows["path"] = [str(table_path.parent / path) for path in rows["path"]]
    rows["device"] = np.where(rows.index == 21, "new", "old")
    result = psyvox.follow(rows, features="f0", jobs=1)
    psyvox.write_study(result, tmp_path)
    text = read_shared_text(tmp_path)
    assert PRIVATE_MARKER not in text
    assert "2026-03" not in text

    pseudonyms = pd.read_csv(tmp_path / "pseudonyms.csv").set_index("speaker")["pseudonym"]
    assert sorted(pseudonyms.index) == sorted(set(result.visits["speaker"]))
    assert not pseudonyms.index.is_monotonic_increasing
    assert re.findall(r"<th>(Speaker \w+)<br>", text) == pseudonyms.tolist()
    assert pseudonyms[rows.loc[21, "speaker"]] in text.partition('id="devices"')[2]
    reversed_result = psyvox.follow(rows[::-1], features="f0", jobs=1)
    pd.testing.assert_frame_equal(reversed_result.pseudonyms, result.pseudonyms)


def test_report_quotes_no_identifier_from_categorical_cells(quick_search, tmp_path):
    speaker_ids = [f"{PRIVATE_MARKER}{index}" for index in range(24)]
    rows = pd.DataFrame({"speaker": speaker_ids, "label": ["control", "case"] * 12, "sex": ["F", "M", "M"] * 8})
    rows["site"] = ["north", "north", "south", "south"] * 6
    rows = pd.concat([rows, rows], ignore_index=True)
    rows["x"] = np.random.default_rng(0).normal(size=len(rows))
    rows.loc[[0, 24], "label"] = f"withdrew, see {PRIVATE_MARKER}0.wav"
    rows.loc[[1, 25], "sex"] = f"{PRIVATE_MARKER}1.wav"
    rows.loc[[2, 26], "site"] = f"home of {PRIVATE_MARKER}2"
    psyvox.write_study(psyvox.study(rows, columns="x", positive="case", jobs=1), tmp_path)
    text = read_shared_text(tmp_path)
    assert PRIVATE_MARKER not in text
    assert "The class in row 2 was left out" in text
    assert "(other): 1" in text
    assert "Site: north" in text
