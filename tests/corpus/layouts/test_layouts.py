import shutil
from collections import defaultdict

import pandas as pd
import pytest

import psyvox
from psyvox.cohort.covariates import list_audited_columns
from psyvox.corpus.layouts import LAYOUT_READERS, _daic
from psyvox.corpus.layouts._base import DirectoryTree
from psyvox.corpus.target import read_target
from psyvox.errors import ErrorCode
from psyvox.io.tables.csv_writer import serialize_csv
from psyvox.notices import NoticeCode
from psyvox.reasons import ReasonCode
from tests.corpus.layouts import trees
from tests.support import assert_safe_page, synthesize_speech, write_wav


def read_table_and_notices(root):
    corpus = psyvox.read_corpus(root)
    speakers_by_code = defaultdict(list)
    for notice in corpus.notices:
        speakers_by_code[notice.code] += [subject.speaker for subject in notice.subjects]
    return corpus.table, speakers_by_code


@pytest.mark.parametrize("layout_name", LAYOUT_READERS)
def test_layout_reader_satisfies_contract(tmp_path, layout_name):
    root = tmp_path / "download"
    expected_rows = trees.TREE_WRITERS[layout_name](root / "unzipped")
    for file in list(root.rglob("*.*")):
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7")
    matching_layouts = [name for name, read_layout in LAYOUT_READERS.items() if read_layout(DirectoryTree(root))]
    assert matching_layouts == [layout_name]
    corpus = psyvox.read_corpus(root)
    assert sorted(zip(corpus.table["speaker"], corpus.table["label"], strict=True)) == sorted(expected_rows)
    assert read_target(corpus, "label").positive == "depressed"
    assert any(file.suffix in (".csv", ".txt", ".xlsx") for file in corpus.list_input_files())
    table = psyvox.extract(corpus, features="f0", jobs=1)
    assert set(table["status"]) == {"ok"}
    assert table["f0.min_hz"].min() > 100  # the interviewer speaks at 95 Hz

    # The feature table reproduces the corpus, with its defects corrected, without the layout reader.
    (root / "features.csv").write_bytes(serialize_csv(table))
    pd.testing.assert_frame_equal(psyvox.extract(root / "features.csv", features="f0", jobs=1), table)


def test_avec2014_groups_visits_by_speaker(tmp_path):
    trees.write_avec2014_tree(tmp_path)
    (tmp_path / "labels/Development_DepressionLabels/310_1_Depression.csv").write_text("-1")
    table, speakers_by_code = read_table_and_notices(tmp_path)
    expected_row = ["Training/Freeform/203_1_Freeform_audio.mp4", "203", "1", "freeform", "train", "13", "control"]
    assert table.iloc[0].tolist() == expected_row
    assert speakers_by_code["speaker_in_several_partitions"] == ["203"]
    assert speakers_by_code["speaker_in_several_classes"] == ["203"]
    assert speakers_by_code["no_score"] == ["310"]


@pytest.mark.parametrize("female_code", "01")
def test_daic_woz_realigns_transcripts_and_decodes_sexes(tmp_path, female_code):
    trees.write_daic_woz_tree(tmp_path, female_code)
    table, speakers_by_code = read_table_and_notices(tmp_path)
    assert list(table["segments_shift_s"]) == ["", "-3.84", "6.19", "", ""]
    assert list(table["sex"]) == list("FMFMF")
    assert list(table["partition"]) == ["test", "dev", "train", "train", "train"]
    assert speakers_by_code["label_contradicts_score"] == ["409"]
    assert speakers_by_code["misaligned_transcript"] == ["321", "341", "362"]


def test_daic_woz_excludes_interruptions_and_unaligned_sessions(tmp_path, monkeypatch):
    trees.write_daic_woz_tree(tmp_path)
    monkeypatch.setitem(_daic._INTERRUPTIONS_S, "300", (12, 14))
    (tmp_path / "409_P/409_TRANSCRIPT.csv").unlink()
    write_wav(tmp_path / "321_P/321_AUDIO.wav", [0.0] * 16000 * 22)
    table = psyvox.extract(tmp_path, features="f0", jobs=1)
    assert table["audio.duration_s"][0] == 3
    assert list(table["status_code"][[1, 4]]) == [ReasonCode.NO_TURNS, ReasonCode.SEGMENTS_NOT_FOUND]
    assert "321" in read_table_and_notices(tmp_path)[1]["misaligned_transcript"]


def test_edaic_skips_interruptions_and_audits_interview_condition(tmp_path):
    trees.write_edaic_tree(tmp_path, (300, 373, 444, 492, 600, 718, 900))
    corpus = psyvox.read_corpus(tmp_path)
    assert list(corpus.table["site"]) == ["wizard-operated"] * 4 + ["autonomous"] * 2 + [""]
    assert "site" in list_audited_columns(corpus.table)
    for number in (373, 444):
        transcript = tmp_path / f"data/{number}_P/{number}_Transcript.csv"
        transcript.write_text("Start_Time,End_Time,Text,Confidence\n280,430,yes,0.9\n")
    selections = list(psyvox.read_corpus(tmp_path).parse_selections())
    assert selections[1].turns == ((280, 395), (428, 430))
    assert selections[2].turns == ((280, 286), (387, 430))


def test_eatd_partition_is_official_split(tmp_path):
    trees.write_eatd_tree(tmp_path)
    table = psyvox.read_corpus(tmp_path).table
    assert dict(zip(table["speaker"], table["partition"], strict=True)) == {
        "t_1": "train",
        "t_2": "train",
        "v_1": "dev",
    }


def test_androids_excludes_interview_without_turns(tmp_path):
    trees.write_androids_tree(tmp_path)
    (tmp_path / "interview_timedata.csv").write_text("01_CF56_1;2,0;4,0\n01_PF40_x;2;4;6\n")
    table = psyvox.extract(tmp_path, features="f0", jobs=1)
    assert table[["task", "sex", "age", "education", "status_code"]].to_numpy().tolist() == [
        ["interview", "F", "56", "1", "ok"],
        ["interview", "F", "40", "", ReasonCode.NO_TURNS],
        ["reading", "F", "56", "1", "ok"],
        ["reading", "F", "40", "", "ok"],
    ]


def test_study_reads_layout_and_reports_its_notices(tmp_path, quick_search):
    root = tmp_path / "EATD"
    trees.write_eatd_tree(root, [(f"{'tv'[index % 2]}_{index // 2}", 36 + index) for index in range(14)])
    (root / "v_0/positive.wav").write_bytes(b"")
    (root / "t_6/new_label.txt").unlink()
    result = psyvox.study(root, features="f0", jobs=1)
    assert [(group["name"], group["n_speakers"]) for group in result.groups] == [("control", 7), ("depressed", 7)]
    assert [exclusion["path"] for exclusion in result.excluded] == ["v_0/positive.wav"]
    psyvox.write_report(result, tmp_path / "report.html")
    page = assert_safe_page(tmp_path / "report.html", figure_count=8)
    layout_messages = [
        notice.message for notice in psyvox.read_corpus(root).notices if notice.code == NoticeCode.LAYOUT
    ]
    assert all(message in page for message in layout_messages)
    assert all(value in " ".join(layout_messages) for value in ("EATD", "_out.wav", "53"))
    assert read_target(psyvox.read_corpus(root), "label", cutoff=50).labels.eq("sds_index \u2265 50").sum() == 30


def test_detect_layout_rejects_multiple_corpora(tmp_path):
    trees.write_modma_tree(tmp_path / "a")
    trees.write_eatd_tree(tmp_path / "b")
    with pytest.raises(
        psyvox.InputError, match=r"EATD.*MODMA", check=lambda error: error.code == ErrorCode.INVALID_CORPUS
    ):
        psyvox.read_corpus(tmp_path)


def test_label_directories_yield_labels_and_speakers(tmp_path):
    for name in ["control/01/a.wav", "control/02/visit 2/a.m4a", "depressed/01/a.wav", "depressed/03/b", "stray.wav"]:
        write_wav(tmp_path / "audio" / name, synthesize_speech(0.1))
    (tmp_path / "audio/control/01/README").write_text("no audio")
    table, speakers_by_code = read_table_and_notices(tmp_path)
    expected_rows = [["control", "01"], ["control", "02"], ["depressed", "01"], ["depressed", "03"], ["", ""]]
    assert table[["label", "speaker"]].to_numpy().tolist() == expected_rows
    assert speakers_by_code["speaker_in_several_classes"] == ["01"]
    shutil.rmtree(tmp_path / "audio/depressed")
    assert list(read_table_and_notices(tmp_path)[0]) == ["path"]


@pytest.mark.parametrize("directory_names", [("reading", "story"), ("visit1", "visit2")])
def test_label_directories_reject_tasks_as_speakers(tmp_path, directory_names):
    for speaker_index, label in enumerate(["control", "depressed"] * 2):
        for directory_name in directory_names:
            write_wav(tmp_path / label / directory_name / f"p{speaker_index}.wav", synthesize_speech(0.1))
    _, speakers_by_code = read_table_and_notices(tmp_path)
    assert speakers_by_code[NoticeCode.RECURRING_DIRECTORIES] == list(directory_names)
    with pytest.raises(psyvox.InputError, check=lambda error: error.code == ErrorCode.TABLE_REQUIRED):
        psyvox.study(tmp_path)


def test_edaic_keeps_segments_for_session_directory_list(tmp_path):
    trees.write_edaic_tree(tmp_path)
    table = psyvox.read_corpus(sorted(tmp_path.glob("data/*_P"))).table
    assert list(table["segments"]) == ["600_P/600_Transcript.csv", "601_P/601_Transcript.csv"]


def test_androids_keeps_turns_for_renamed_task_directory(tmp_path):
    trees.write_androids_tree(tmp_path)
    (tmp_path / "Interview-Task").rename(tmp_path / "talks")
    table = psyvox.read_corpus(tmp_path).table
    assert list(table["segments"] != "") == [False, False, True, True]


def test_read_target_suggests_score_column_of_exported_layout(tmp_path):
    trees.write_edaic_tree(tmp_path)
    exported_table = psyvox.read_corpus(tmp_path).table
    with pytest.raises(psyvox.InputError, match="phq8") as excinfo:
        read_target(psyvox.read_corpus(exported_table), "label", cutoff=12)
    assert (excinfo.value.code, excinfo.value.parameter) == (ErrorCode.INVALID_TARGET, "target")
