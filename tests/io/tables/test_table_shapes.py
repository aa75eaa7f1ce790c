import datetime
import random

import openpyxl
import pandas as pd
import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from psyvox import InputError, read_corpus
from psyvox.corpus.speakers import read_speakers
from psyvox.corpus.visits import read_visit_times
from psyvox.errors import ErrorCode
from psyvox.io.selection import Selection
from psyvox.io.tables.csv_writer import serialize_csv
from psyvox.io.tables.dates import convert_to_iso_dates


def expect_input_error(code, **attributes):
    """Return a context manager that expects an InputError with ``code`` and the values in ``attributes``."""
    expected = {"code": code, **attributes}
    return pytest.raises(InputError, check=lambda error: expected.items() <= vars(error).items())


@pytest.fixture
def read_csv(tmp_path):
    def read_text(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return read_corpus(tmp_path / "table.csv")

    return read_text


@pytest.fixture
def read_xlsx(tmp_path):
    def read_rows(rows, epoch=None):
        workbook = openpyxl.Workbook()
        workbook.epoch = epoch or workbook.epoch
        for row in rows:
            workbook.active.append(row)
        workbook.save(tmp_path / "table.xlsx")
        return read_corpus(tmp_path / "table.xlsx")

    return read_rows


CSV_TEXTS = [
    "path,speaker,sex,bdi\na.wav,P01,F,12\nb.wav,P02,M,3\n",
    "speaker,path,sex,bdi\n1,a.wav,F,12\n2,b.wav,M,3\n",
    "path,speaker,sex,bdi\nfirst,Ann Lee,F,12\nsecond,Bob Ray,M,3\n",
    "id,speaker,f0,bdi\n1,P01,201.5,12\n2,P02,99.1,3\n",
]
FOOTNOTES = [
    "* Recorded at home",
    "*estimated",
    "\u2020 withdrew,,,",
    "Note: one, two, three, four, five, six",
    "Note. BDI = Beck Depression Inventory.",
    "BDI, Beck Depression Inventory; F, female; M, male",
    "Source: clinic.org",
    "a Scores were imputed for two participants",
    "Data collected in Bonn on March 3, 2026",
    "Notes\n1. Recorded at home\n2. See b.wav\nConfidential",
    '"All scores are totals,\nnot means"',
    "999 = missing",
    "Total,,,15\nScores are from the first visit",
]


@pytest.mark.parametrize("separator", ["", "\n"])
@pytest.mark.parametrize("footnote", FOOTNOTES)
@pytest.mark.parametrize("text", CSV_TEXTS)
def test_drop_footnotes_removes_footnote(read_csv, text, footnote, separator):
    expected = read_csv(text).table
    pd.testing.assert_frame_equal(read_csv(f"{text}{separator}{footnote}\n").table, expected)


def test_drop_footnotes_removes_legend(read_csv):
    assert list(read_csv(CSV_TEXTS[1] + "\nLegend\n999,missing\nF,female\n").table.index) == [2, 3]


@pytest.mark.parametrize("separator", ["", "\n"])
@pytest.mark.parametrize(
    ("table_index", "row"),
    [
        (0, "c.wav"),
        (0, "my third recording.wav,,,"),
        (0, "#3.wav,,,"),
        (0, ",P03,,"),
        (0, ",pilot,,"),
        (0, "c3,,,"),
        (0, "the file was lost,P03,,"),
        (0, ",,F,"),
        (1, "3"),
        (1, "3,not yet recorded,,"),
        (2, "third"),
        (2, ",Mary Ann Smith,,"),
        (3, ",P03,,"),
    ],
)
def test_drop_footnotes_keeps_sparse_last_row(read_csv, table_index, row, separator):
    assert len(read_csv(f"{CSV_TEXTS[table_index]}{separator}{row}\n").table) == 3
    assert len(read_csv(f"{CSV_TEXTS[table_index]}{separator}{row}\n* Recorded at home\n").table) == 3


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["46115", "46116.75", "n/a"], ["2026-04-03", "2026-04-04 18:00:00", "n/a"]),
        (["46115,5", "2026-04-05", "999"], ["2026-04-03 12:00:00", "2026-04-05", "999"]),
        (["20260403", "20261231"], ["2026-04-03", "2026-12-31"]),
        (["1", "2"], ["1", "2"]),
        (["2025", "24200"], ["2025", "24200"]),
        (["40326", "130326"], ["40326", "130326"]),
    ],
)
def test_read_corpus_converts_numeric_dates(cells, expected):
    table = read_corpus(pd.DataFrame({"path": "a", "Date": cells, "income": cells})).table
    assert list(table["date"]) == expected
    assert list(convert_to_iso_dates(table["income"])) == cells


def test_read_corpus_uses_workbook_date_system(read_xlsx, tmp_path):
    rows = [["path", "date"], ["a", 44653], ["b", datetime.date(2026, 4, 4)]]
    assert list(read_xlsx(rows, CALENDAR_MAC_1904).table["date"]) == ["2026-04-03", "2026-04-04"]
    assert list(read_xlsx(rows).table["date"]) == ["2022-04-02", "2026-04-04"]
    for is_1904_system, expected in [(True, "2026-04-03"), (False, "2022-04-02")]:
        workbook = xlwt.Workbook()
        workbook.dates_1904 = is_1904_system
        sheet = workbook.add_sheet("data")
        sheet.write(0, 0, "date")
        sheet.write(1, 0, 44653)
        workbook.save(tmp_path / "table.xls")
        assert list(read_corpus(tmp_path / "table.xls").table["date"]) == [expected]


@pytest.mark.parametrize(("name", "time_column"), [("date", None), ("visit_date", None), ("recorded", "recorded")])
def test_read_visit_times_converts_serial_dates(name, time_column):
    visits, days = read_visit_times(
        read_corpus(pd.DataFrame({"path": "a", name: [46115.25, 46115.75, 46122]})), time_column
    )
    assert list(visits) == ["2026-04-03", "2026-04-03", "2026-04-10"]
    assert list(days - days.min()) == [0, 0, 7]


def test_read_visit_times_preserves_visit_numbers():
    _, times = read_visit_times(read_corpus(pd.DataFrame({"path": "a", "session": [40001, 40002]})), None)
    assert list(times) == [40001, 40002]


@pytest.mark.parametrize(
    "header",
    [
        "StartDate,EndDate,Duration (in seconds),path,speaker,phq9\n"
        "Start Date,End Date,Duration (in seconds),Your file,Who are you?,Total\n"
        + ",".join(['"{""ImportId"":""QID1""}"'] * 6),
        "StartDate,EndDate,Duration (in seconds),path,speaker,phq9\nStart Date,End Date,Duration (in seconds),,,Total",
        "StartDate,EndDate,Duration (in seconds),path,Q1,phq9\nStart Date,End Date,Duration,File?,Participant ID,Total",
        "V1,V8,V9,Q1,Q2,Q3\nResponseID,StartDate,EndDate,Recording,Participant ID,phq9",
        "V1,V8,V9,path,speaker,phq9\nResponseID,StartDate,EndDate,Upload,Name,Total\n{'ImportId': 'responseId'}",
        "Q1,Q2,Q3,path,speaker,phq9\nWhen?,Until?,How long?,Upload your recording,Participant ID,PHQ-9 total",
    ],
)
def test_read_corpus_drops_qualtrics_header_rows(read_csv, header):
    corpus = read_csv(f"{header}\n46115.5,46115.6,310,a.wav,p1,4\n46116.5,46116.6,95,b.wav,p2,15\n")
    expected = {"path": ["a.wav", "b.wav"], "speaker": ["p1", "p2"], "phq9": ["4", "15"]}
    assert corpus.table[list(expected)].to_dict("list") == expected
    assert corpus.parse_selections() == [Selection()] * 2


def test_read_corpus_keeps_first_row_with_text_score(read_csv):
    assert len(read_csv("path,speaker,Q1\nfirst,Ann,not done\nsecond,Bob,3\nthird,Cy,4\n").table) == 3


REPEAT_COLUMNS = "redcap_repeat_instrument,redcap_repeat_instance"


@pytest.mark.parametrize(
    "header",
    [
        f"record_id,{REPEAT_COLUMNS},sex,phq9,intake_complete,path,voice_complete",
        f"study_id,{REPEAT_COLUMNS},sex,phq9,intake_complete,path,voice_complete",
        "Record ID,Repeat Instrument,Repeat Instance,Sex,PHQ-9,Complete?,Recording,Complete?",
    ],
)
def test_flatten_redcap_export_copies_record_values(read_csv, header):
    corpus = read_csv(
        f"{header}\n1,,,F,4,2,,\n1,voice,1,,,,a.wav,2\n1,voice,2,,,,b.wav,2\n2,,,M,15,2,,\n2,voice,1,,,,c.wav,2\n"
        "2,voice,2,,,,,0\n3,,,F,9,2,,\n"
    )
    assert corpus.table["path"].to_dict() == {3: "a.wav", 4: "b.wav", 6: "c.wav", 7: "", 8: ""}
    assert list(corpus.get_column("phq9", remedy="")) == ["4", "4", "15", "15", "9"]
    assert list(corpus.table["sex"]) == list("FFMMF")
    assert list(read_speakers(corpus)) == list("11223")
    exported_table = read_csv(serialize_csv(corpus.table).decode()).table
    assert exported_table[list(corpus.table)].to_numpy().tolist() == corpus.table.to_numpy().tolist()


def test_flatten_redcap_export_matches_scores_by_event(read_csv):
    table = read_csv(
        f"record_id,redcap_event_name,{REPEAT_COLUMNS},age,phq9,path\n1,enrol_arm_1,,,40,,\n"
        "1,base_arm_1,,,,20,\n1,base_arm_1,voice,1,,,a.wav\n1,week4_arm_1,,,,8,\n1,week4_arm_1,voice,1,,,b.wav\n"
        "1,week8_arm_1,voice,1,,,c.wav\n2,enrol_arm_2,,,50,,\n2,base_arm_2,,,,5,\n2,week4_arm_2,voice,1,,,d.wav\n"
    ).table
    assert list(table["phq9"]) == ["20", "8", "", ""]
    assert list(table["age"]) == ["40", "40", "40", "50"]


def test_flatten_redcap_export_rejects_ambiguous_score(read_csv):
    text = (
        f"record_id,{REPEAT_COLUMNS},phq_date,phq9,voice_date,path\n1,phq,1,2026-01-01,20,,\n1,phq,2,2026-02-01,8,,\n"
        "1,voice,1,,,2026-02-01,a.wav\n2,phq,1,2026-01-01,5,,\n2,voice,1,,,2026-01-02,b.wav\n"
    )
    assert list(read_csv(text).table["phq9"]) == ["8", "5"]
    with expect_input_error(ErrorCode.AMBIGUOUS_CELL, row=4, column="phq9"):
        read_csv(text.replace("2026-02-01,a.wav", ",a.wav"))


def test_flatten_redcap_export_skips_unrelated_instrument(read_csv):
    corpus = read_csv(f"record_id,{REPEAT_COLUMNS},phq9,path,dose\n1,,,4,a.wav,\n1,drug,1,,,10\n1,drug,2,,,20\n")
    assert list(corpus.table["phq9"]) == ["4"]
    with expect_input_error(ErrorCode.AMBIGUOUS_COLUMN):
        corpus.get_column("dose", remedy="")


def test_read_speakers_falls_back_to_redcap_record_id(read_csv):
    assert "speaker" not in read_csv("record_id,path\n1,a.wav\n").table
    assert list(read_speakers(read_csv("record_id,path,voice_complete\n1,a.wav,2\n"))) == ["1"]
    assert list(read_speakers(read_csv("record_id,subject,path,voice_complete\n1,p7,a.wav,2\n"))) == ["p7"]


def test_read_corpus_rejects_used_duplicate_column(read_csv):
    with expect_input_error(ErrorCode.AMBIGUOUS_COLUMN):
        read_csv("path,group,group\na.wav,case,control\n").get_column("group", remedy="")
    for name in ("age", "phq9", "SDS", "split", "mfcc1"):
        with expect_input_error(ErrorCode.AMBIGUOUS_COLUMN, column=name):
            read_csv(f"path,{name},{name}\na.wav,1,2\n")


@pytest.mark.parametrize(
    ("columns", "start_s", "end_s"),
    [
        ({"start": "0 days 00:00:03", "end": "0 days 00:00:06.500000"}, 3, 6.5),
        ({"start": "0 days", "end": "0 days 00:00:06"}, 0, 6),
        ({"start": "0 days 00:00:00", "end": "NaT"}, 0, None),
        ({"start": pd.Timedelta(seconds=3), "end": pd.Timedelta(seconds=6)}, 3, 6),
        ({"start_s": pd.Timedelta(seconds=3), "end_s": "1m30s"}, 3, 90),
        ({"from": "3 s", "to": "1 min 30 sec"}, 3, 90),
        ({"begin": "500ms", "stop": "PT1M0.5S"}, 0.5, 60.5),
        ({"Start (ms)": 3000, "End (ms)": 6500}, 3, 6.5),
        ({"Start (mm:ss)": "0:03", "End (mm:ss)": "1:30"}, 3, 90),
        ({"onset_s": 3, "duration_s": 2}, 3, 5),
        ({"start_s": 3, "end_ms": 6000}, 3, 6),
        ({"start": "3 s"}, 3, None),
        ({"segment_end_ms": 6000}, 0, 6),
        ({"start_s": 3, "Duration (in seconds)": 310}, 3, None),
        ({"weight_start": 70.5, "weight_end": 68.1}, 0, None),
        ({"session_start": "14:30", "session_end": "15:10"}, 0, None),
        ({"onset": 25}, 0, None),
        ({"duration": 12.5}, 0, None),
        ({"from": "Bonn", "to": "Paris"}, 0, None),
        ({"start": "3 Apr 2026", "end": "03/05/2026 10:30"}, 0, None),
        ({"start_time": "9:30 AM", "end_time": 1775000000}, 0, None),
        ({"onset": "6 months", "duration": "3 weeks"}, 0, None),
    ],
)
def test_selections_convert_unambiguous_time_columns(read_csv, columns, start_s, end_s):
    corpus = read_corpus(pd.DataFrame({"path": ["a"], **columns}))
    expected = [Selection(start_s=start_s, end_s=end_s)]
    assert corpus.parse_selections() == expected
    assert read_csv(serialize_csv(corpus.table).decode()).parse_selections() == expected


@pytest.mark.parametrize(
    "columns",
    [
        {"start": 3},
        {"end_time": "0:06"},
        {"from": 3, "to": 6},
        {"start_sample": 48000, "end_sample": 96000},
        {"start": "48000 samples", "end": "96000 samples"},
        {"start": "3 s", "end": "about 6"},
        {"start": "00:00:03:12", "end": "00:00:06:00"},
        {"start": "1899-12-30 00:00:03", "end": "1899-12-30 00:00:06"},
        {"offset": 3, "duration": 3},
        {"offset_s": 3},
        {"start_min": "1.30", "end_min": "2.15"},
        {"start_ms": "1,500", "end_ms": "3,000"},
        {"start_s": None, "end_s": None, "start": 3, "end": 6},
        {"task_start": 3, "task_end": 6},
        {"story_start_s": 3, "story_end_s": 6},
        {"start of story": "0:03", "end of story": "0:06"},
        {"start_ms": "#REF!", "end_ms": 6000},
        {"segment": "0:03-0:06"},
    ],
)
def test_selections_reject_ambiguous_time_columns(columns):
    with expect_input_error(ErrorCode.AMBIGUOUS_COLUMN):
        read_corpus(pd.DataFrame({"path": ["a"], **columns})).parse_selections()


def test_selections_parse_timedeltas_from_csv(read_csv):
    generator = random.Random(0)
    starts_ms = [generator.randrange(10**7) for _ in range(100)]
    starts = pd.to_timedelta(starts_ms, unit="ms")
    frame = pd.DataFrame({"file": "a.wav", "start": starts, "end": starts + pd.Timedelta(seconds=1)})
    selections = read_csv(frame.to_csv(index=False)).parse_selections()
    assert [selection.start_s * 1000 for selection in selections] == pytest.approx(starts_ms)


@pytest.mark.parametrize(
    "times",
    [
        [datetime.time(0, 3), datetime.time(0, 6)],
        [datetime.time(0, 0), datetime.timedelta(hours=25, minutes=3)],
        [datetime.time(0, 0, 3, 500_000), datetime.time(0, 6)],
        [datetime.time(0, 45), datetime.time(1, 2, 10)],
        [3, datetime.time(0, 6)],
    ],
)
def test_read_corpus_rejects_ambiguous_spreadsheet_times(read_xlsx, times):
    rows = [["path", "start_s", "end_s"], ["a", datetime.time(0, 0, 3), datetime.time(0, 0, 6)], ["b", *times]]
    with expect_input_error(ErrorCode.AMBIGUOUS_CELL, row=3):
        read_xlsx(rows)


def test_read_corpus_accepts_spreadsheet_times_with_seconds(read_xlsx):
    rows = [["path", "start_s", "end_s"], ["a", datetime.time(0, 1, 30), datetime.time(0, 2)], ["b", "0:03", "0:06"]]
    assert read_xlsx(rows).parse_selections() == [Selection(start_s=90, end_s=120), Selection(start_s=3, end_s=6)]


def test_selections_reject_formula_errors(read_xlsx, read_csv):
    for corpus in (read_xlsx([["path", "end_s"], ["a", "#DIV/0!"]]), read_csv("path,end_s\na,#DIV/0!\n")):
        with pytest.raises(InputError, match="'end_s'", check=lambda error: error.code == ErrorCode.INVALID_SELECTION):
            corpus.parse_selections()
    corpus = read_xlsx([["path", "end_s", "phq9"], ["a", "#N/A", "#NULL!"]])
    assert corpus.parse_selections() == [Selection()]
    assert list(corpus.table["phq9"]) == [""]


def test_selections_validate_audio_track():
    table = pd.DataFrame({"path": "a", "Audio track": [2, None]})
    assert read_corpus(table).parse_selections() == [Selection(audio_track=2), Selection()]
    for cell in (0, 1.5, "second", "inf"):
        with expect_input_error(ErrorCode.INVALID_SELECTION, row=2):
            read_corpus(table.assign(**{"Audio track": cell})).parse_selections()


@pytest.mark.parametrize("first_rows", ["rec one\nrec two", "rec1\nrec2"])
def test_drop_footnotes_keeps_long_path_without_extension(read_csv, first_rows):
    assert len(read_csv(f"path\n{first_rows}\nmy third recording\n").table) == 3


@pytest.mark.parametrize("columns", [{"t0": [1.5], "t1": [3.5]}, {"In": ["0:01.5"], "Out": ["0:03.5"]}])
def test_selections_reject_terse_time_columns(columns):
    with expect_input_error(ErrorCode.AMBIGUOUS_COLUMN):
        read_corpus(pd.DataFrame({"path": ["a"], **columns})).parse_selections()


@pytest.mark.parametrize("columns", [{"t0": [3, 4], "t1": [8, 9]}, {"t0": [1.5, 7], "t1": [3.5, 2]}])
def test_selections_ignore_scores_at_time_points(columns):
    assert read_corpus(pd.DataFrame({"path": ["a", "b"], **columns})).parse_selections() == [Selection()] * 2
