import pandas as pd
import pytest

from psyvox import InputError, read_corpus
from psyvox.errors import ErrorCode
from psyvox.io.selection import Selection
from psyvox.reasons import ReasonCode

RANGE_COLUMNS = {"start_s": [1.5, None], "end_s": [4, None], "channel": ["Right", None]}


def parse_columns(columns):
    return read_corpus(pd.DataFrame(columns).assign(path="a")).parse_selections()


@pytest.mark.parametrize(
    "columns",
    [
        {"Start time": [3], "stop": 9},
        {"start": ["0:04"], "end": "0:08"},
        {"start_s": [4], "duration": 4},
        {"start": [4], "end_s": 8},
    ],
)
def test_row_selections_reject_ambiguous_time_columns(columns):
    with pytest.raises(InputError, check=lambda error: error.code == ErrorCode.AMBIGUOUS_COLUMN):
        parse_columns(columns)


def test_row_selections_parse_clock_times():
    columns = {"Start (s)": ["1:30"], "stop_s": "1:00:00.5", "duration": 4000}
    assert parse_columns(columns) == [Selection(start_s=90, end_s=3600.5)]


def test_row_selections_ignore_date_ranges():
    assert parse_columns({"start": ["2026-01-05"], "end": "2026-03-01"}) == [Selection()]


def test_row_selections_parse_range_and_channel():
    assert parse_columns(RANGE_COLUMNS) == [Selection(start_s=1.5, end_s=4, channel=2), Selection()]


@pytest.mark.parametrize(
    ("invalid_cells", "expected_column"),
    [
        ({"end_s": 1}, "start_s"),
        ({"channel": 0}, "channel"),
        ({"channel": 1.5}, "channel"),
        ({"channel": "front"}, "channel"),
        ({"audio_track": 0}, "audio_track"),
        ({"audio_track": "main"}, "audio_track"),
        ({"segments": "9-3"}, "segments"),
        ({"segments": "4,5-8,5"}, "segments"),
        ({"skip_s": "yes"}, "skip_s"),
        ({"skip_s": "#REF!"}, "skip_s"),
    ],
)
def test_row_selections_error_locates_invalid_cell(invalid_cells, expected_column):
    with pytest.raises(InputError) as excinfo:
        parse_columns(RANGE_COLUMNS | invalid_cells)
    error = excinfo.value
    assert (error.code, error.row, error.column) == (ErrorCode.INVALID_SELECTION, 2, expected_column)
    assert error.parameter is None
    assert "`" not in str(error)


def test_row_selections_return_reason_for_malformed_segments_file(tmp_path):
    segments_path = tmp_path / "a.csv"
    segments_path.write_text("first,second\nx,y\n")
    selection, reason = parse_columns({"segments": ["", str(segments_path)]})
    assert selection == Selection()
    assert reason.code == ReasonCode.SEGMENTS_UNREADABLE
