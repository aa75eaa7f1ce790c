import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import psyvox
from psyvox.cli import app
from psyvox.errors import ErrorCode
from psyvox.features.provenance import PROVENANCE_COLUMN
from psyvox.notices import NoticeCode
from tests.support import (
    SCRIPT_INJECTION,
    assert_safe_page,
    read_demo_rows,
    resample_through_8_khz,
    synthesize_speech,
    write_encoded_audio,
    write_wav,
)


@pytest.fixture(scope="module")
def defective_table_path(tmp_path_factory):
    """A table of 16 speakers. The recordings of the first nine are missing, defective or duplicated."""
    directory = tmp_path_factory.mktemp("clinic")
    defective_signals = {
        1: np.zeros(16000),
        2: (20 * synthesize_speech()).clip(-1, 1),
        3: resample_through_8_khz(synthesize_speech(seed=3)),
        4: -synthesize_speech(seed=5),
    }
    for index in range(1, 17):
        write_wav(directory / f"audio/{index}.wav", defective_signals.get(index, synthesize_speech(seed=index)))
    write_encoded_audio(directory / "audio/8.wav", 0.3 * synthesize_speech(seed=7), "libmp3lame", "mp3", 44100)
    truncated_path = write_encoded_audio(directory / "audio/6.wav", synthesize_speech(4, seed=6), "pcm_s16le", "wav")
    truncated_path.write_bytes(truncated_path.read_bytes()[:64000])
    columns = {
        "File": [f"audio/{index}.wav" for index in range(16)],
        "Participant ID": ["=1+1", SCRIPT_INJECTION, "\x1b[2J", *(f"p{index}" for index in range(3, 16))],
        "Gender": ["w", "m", "m", "f"] * 3 + ["1", "", "f", "f"],
        "label": ["control", "depressed"] * 8,
        "PHQ-9": [2, 15] * 7 + [20, 15],
        "[bold]notes": "\x1b[31m",
    }
    pd.DataFrame(columns).to_csv(directory / "t.csv", index=False)
    return directory / "t.csv"


def test_check_reports_all_defects(defective_table_path):
    result = psyvox.check(defective_table_path, jobs=1)
    assert result.columns.to_numpy().tolist()[1:5] == [
        ["Participant ID", "speaker", "16 different"],
        ["Gender", "sex", "1 (1), F (8), M (6); 1 missing"],
        ["label", "target", "control (8), depressed (8)"],
        ["PHQ-9", "not used", "numbers from 2 to 20"],
    ]
    assert result.speakers.to_numpy().tolist() == [["control", 8, 4, 3, 1, 8], ["depressed", 8, 4, 3, 1, 8]]
    notice_paths = [(notice.code, [subject.path for subject in notice.subjects]) for notice in result.notices]
    assert notice_paths == [
        ("not_measured", ["audio/0.wav"]),
        ("not_measured", ["audio/1.wav"]),
        ("unlisted_audio", ["audio/16.wav"]),
        ("duplicate_audio", ["audio/4.wav", "audio/5.wav"]),
        ("converted_copy", ["audio/7.wav", "audio/8.wav"]),
        ("truncated", ["audio/6.wav"]),
        ("clipped", ["audio/2.wav"]),
        ("unread_sex_code", []),
        ("label_contradicts_score", []),
        ("narrow_band", ["audio/3.wav"]),
        ("group_imbalance", []),
    ]
    assert result.notices[0].subjects[0].row == 2
    for expected_value in (result.recordings["status"][0], "row 2", "audio/0.wav"):
        assert expected_value in result.warnings[0]
    assert result.errors == []
    assert result.unlisted_paths == ["audio/16.wav"]
    assert list(result.recordings.loc[1, ["audio.codec", "audio.duration_s"]]) == ["pcm_f32le", 1]
    assert result.recordings["duplicate_of"].dropna().to_dict() == {5: 6}
    assert result.recordings["audio.lacking_s"][6] == 2


def test_check_collects_missing_column_errors(defective_table_path):
    result = psyvox.check(defective_table_path, target="bdi", speaker="nobody", jobs=1)
    assert [error.code for error in result.input_errors] == [ErrorCode.MISSING_COLUMN] * 2
    assert "'nobody'" in result.errors[0]
    assert "'bdi'" in result.errors[1]
    assert result.recordings["status_code"].eq("ok").sum() == 14


def test_check_collects_too_few_speakers_error(defective_table_path):
    result = psyvox.check(defective_table_path, target="PHQ-9", cutoff=20, jobs=1)
    assert result.input_errors[0].code == ErrorCode.TOO_FEW_SPEAKERS


def test_check_accepts_directory_without_table(defective_table_path):
    assert psyvox.check(defective_table_path.parent / "audio", jobs=1).errors == []


def test_check_command_exits_with_1_on_errors(defective_table_path):
    assert CliRunner().invoke(app, ["check", str(defective_table_path), "--target", "bdi"]).exit_code == 1


def test_check_detects_swapped_sex_codes(demo_table):
    table = pd.read_csv(demo_table)
    table["path"] = [demo_table.parent / path for path in table["path"]]
    assert psyvox.check(table, jobs=1).notices == []
    (notice,) = psyvox.check(table.replace({"sex": {"F": "M", "M": "F"}}), jobs=1).notices
    assert notice.code == NoticeCode.SWAPPED_SEX_CODES


def test_check_omits_provenance_column(demo_table):
    table = read_demo_rows(demo_table, "control", "strong").assign(**{PROVENANCE_COLUMN: ""})
    assert PROVENANCE_COLUMN not in set(psyvox.check(table, jobs=1).columns["column"])


def test_check_command_escapes_terminal_and_csv_output(defective_table_path, tmp_path):
    output_path = tmp_path / "check.csv"
    result = CliRunner().invoke(app, ["check", str(defective_table_path), "-o", str(output_path)], color=True)
    assert result.exit_code == 0
    for expected_text in ("[bold]notes", r"\x1b[31m", "14 of 16", "pcm_s16le"):
        assert expected_text in result.stdout
    assert "\x1b" not in result.stdout
    assert "'=1+1" in output_path.read_text()
    assert list(psyvox.read_corpus(output_path).table["speaker"][:2]) == ["=1+1", SCRIPT_INJECTION]


@pytest.mark.usefixtures("quick_search")
def test_study_report_repeats_check_notices(defective_table_path, tmp_path):
    study_result = psyvox.study(defective_table_path, features="f0", jobs=1)
    psyvox.write_report(study_result, tmp_path / "report.html")
    page = assert_safe_page(tmp_path / "report.html", figure_count=8)
    check_result = psyvox.check(defective_table_path, jobs=1)
    messages = {notice.code: notice.message for notice in check_result.notices}
    for code in (
        NoticeCode.LABEL_CONTRADICTS_SCORE,
        NoticeCode.UNLISTED_AUDIO,
        NoticeCode.TRUNCATED,
        NoticeCode.UNREAD_SEX_CODE,
        NoticeCode.CONVERTED_COPY,
    ):
        assert messages[code] in page
    assert check_result.recordings["status"][0] in page
    assert "<td>6, 7</td>" in page  # The rows of the exact duplicates, in the table of exclusions.


def test_check_audits_user_confound(demo_table):
    table = read_demo_rows(demo_table, "control", "strong")
    result = psyvox.check(table.assign(drug=table["label"] == "strong"), confounds="drug", jobs=1)
    assert result.columns.set_index("column")["read_as"]["drug"] == "audited"
    assert any(notice.code == NoticeCode.GROUP_IMBALANCE and "drug" in notice.message for notice in result.notices)
    error = psyvox.check(table, confounds="drug", jobs=1).input_errors[0]
    assert error.code == ErrorCode.MISSING_COLUMN
    assert "'drug'" in str(error)
