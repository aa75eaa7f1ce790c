import pandas as pd
import pytest

from psyvox import read_corpus
from psyvox.corpus.target import read_target
from psyvox.corpus.validation import collect_corpus_warnings, find_unlisted_recordings
from psyvox.notices import NoticeCode
from tests.support import write_wav


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["03/04/2026", "13/04/2026", "n/a"], ["2026-04-03", "2026-04-13", "n/a"]),
        (["3 Apr 2026", "April 13, 2026"], ["2026-04-03", "2026-04-13"]),
        (["3/4/2026 10:30", "4/13/2026"], ["2026-03-04 10:30", "2026-04-13"]),
        (["03.04.2026", "2026/4/5", "05/05/2026", ""], ["2026-04-03", "2026-04-05", "2026-05-05", ""]),
    ],
)
def test_date_format_is_inferred_from_column(dates, expected):
    corpus = read_corpus(pd.DataFrame({"path": "a", "Date": dates}))
    assert (list(corpus.table["date"]), collect_corpus_warnings(corpus, None)) == (expected, [])


@pytest.mark.parametrize(
    ("column", "cells", "expected_code", "expected_values"),
    [
        ("date", ["2026-01-01", "03/04/2026"], NoticeCode.UNREAD_DATE, ["Row 3"]),
        ("date", ["13/04/2026", "04/13/2026"], NoticeCode.UNREAD_DATE, ["Row 2"]),
        ("date", ["2026-02-30"], NoticeCode.UNREAD_DATE, ["Row 2"]),
        ("turns", ["a.TextGrid"], NoticeCode.UNUSED_TURNS_COLUMN, []),
        ("segment", ["a.txt"], NoticeCode.UNUSED_TURNS_COLUMN, []),
        ("sex", ["w", "0", "1"], NoticeCode.UNREAD_SEX_CODE, ["Row 3", "'0', '1'"]),
    ],
)
def test_corpus_warnings_report_ambiguous_cells(column, cells, expected_code, expected_values):
    corpus = read_corpus(pd.DataFrame({"path": "a", column: cells}))
    (notice,) = collect_corpus_warnings(corpus, None)
    assert notice.code == expected_code
    assert all(value in notice.message for value in [repr(column), *expected_values])
    assert corpus.table[column].iloc[-1] == cells[-1]


@pytest.mark.parametrize(
    ("column", "scores", "options", "expected_values"),
    [
        ("PHQ-8 score", [1, 2, 9, 12, 10, 11, 15, 20], {}, ["10", "row 5."]),
        ("bdi", [1, 2, 15, 19, 20, 21, 25, 30], {}, []),  # consistent with another cutoff
        ("bdi", [1, 2, 15, 19, 20, 21, 25, 30], {"scale": "bdi-ii"}, ["14", "rows 4, 5."]),
        ("score", [1, 2, 3, 4, 0, 21, 25, 30], {}, ["row 6."]),
        ("score", [1, 9, 2, 8, 3, 7, 4, 6], {}, []),
        ("weight", [1, 2, 3, 4, 0, 21, 25, 30], {}, []),
    ],
)
def test_corpus_warnings_report_label_score_disagreement(column, scores, options, expected_values):
    corpus = read_corpus(pd.DataFrame({"label": [0] * 4 + [1] * 4, column: scores}))
    notices = collect_corpus_warnings(corpus, read_target(corpus, column if options else "label", **options))
    expected_codes = [NoticeCode.LABEL_CONTRADICTS_SCORE] if expected_values else []
    assert [notice.code for notice in notices] == expected_codes
    assert all(value in notices[0].message for value in expected_values)


def test_unlisted_recordings_exclude_listed_and_hidden_files(tmp_path):
    for name in ["audio/p1/A.wav", "audio/p2/a.wav", "audio/p3/a.wav", "audio/p2/._b.wav", "music/b.wav"]:
        write_wav(tmp_path / name, [0.0])
    (tmp_path / "audio/p2/notes.txt").touch()
    (tmp_path / "t.csv").write_text("path\naudio/p1/a.WAV\naudio/../audio/p2/a.wav\ngone.wav\n")
    unlisted_paths = find_unlisted_recordings(read_corpus(tmp_path / "t.csv"))
    assert [path.replace("\\", "/") for path in unlisted_paths] == ["audio/p3/a.wav"]
