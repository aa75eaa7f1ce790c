from pathlib import Path

import pandas as pd
import pytest

from psyvox.corpus.layout_spans import LayoutSpans
from psyvox.corpus.row_selections import parse_row_selections


@pytest.mark.parametrize(
    ("turns", "expected_cell", "expected_turns"),
    [
        ([], "0-0", ()),
        ([(5, 4), (-2, -1)], "0-0", ()),
        ([(3.00049, 9), (-1, 1.2346)], "3.000-9.000 0.000-1.235", ((0, 1.235), (3, 4), (5, 9))),
    ],
)
def test_fill_cells_spans_match_parsed_cell_text(turns, expected_cell, expected_turns):
    spans = LayoutSpans(turns={"a.wav": turns}, skipped_spans={"a.wav": [(4, 5)]})
    rows, cell_spans = spans.fill_cells([{"path": "a.wav"}])
    assert rows == [{"path": "a.wav", "segments": expected_cell, "skip_s": "4.000-5.000"}]
    table = pd.DataFrame(rows)
    (selection,) = parse_row_selections(table, Path, None, cell_spans)
    assert selection.turns == expected_turns
    assert parse_row_selections(table, Path, None, {}) == [selection]
