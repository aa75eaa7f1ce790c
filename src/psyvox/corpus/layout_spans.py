"""The time spans that a layout selects, and the table cells that display them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from psyvox.io.intervals import Spans, merge_intervals

type RawSpans = Sequence[tuple[float, float]]
"""Starts and ends in seconds, which may be unsorted, overlapping or negative."""

_DECIMAL_PLACES = 3


@dataclass(frozen=True)
class LayoutSpans:
    """The spans of a layout's recordings, by the ``path`` of their row.

    Attributes
    ----------
    turns : dict
        The spans to analyze, shown as ``segments``. An empty sequence selects no audio.
    skipped_spans : dict
        The spans to omit, shown as ``skip_s``.
    """

    turns: dict[str, RawSpans] = field(default_factory=dict)
    skipped_spans: dict[str, RawSpans] = field(default_factory=dict)

    def fill_cells(self, rows: Iterable[dict[str, str]]) -> tuple[list[dict[str, str]], dict[str, Spans]]:
        """Return copies of ``rows`` that display their spans, and the spans behind the text of each such cell.

        The spans are rounded as the cells are, so a saved table selects the same samples.

        Parameters
        ----------
        rows : Iterable[dict[str, str]]
            The cells of each row by column name, including ``path``.

        Returns
        -------
        filled_rows : list[dict[str, str]]
            The rows with their ``segments`` and ``skip_s`` cells filled.
        cell_spans : dict[str, Spans]
            The spans in seconds, by cell text.
        """
        filled_rows = [dict(row) for row in rows]
        cell_spans = {}
        for row in filled_rows:
            for column, spans_by_path in (("segments", self.turns), ("skip_s", self.skipped_spans)):
                if row["path"] in spans_by_path:
                    spans = _round_spans(spans_by_path[row["path"]])
                    row[column] = _format_spans(spans)
                    cell_spans[row[column]] = merge_intervals(spans)
        return filled_rows, cell_spans


def _round_spans(spans: RawSpans) -> RawSpans:
    clipped_spans = [(max(0, start_s), end_s) for start_s, end_s in spans]
    return [
        (round(start_s, _DECIMAL_PLACES), round(end_s, _DECIMAL_PLACES))
        for start_s, end_s in clipped_spans
        if end_s > start_s
    ]


def _format_spans(spans: RawSpans) -> str:
    """Return the text of a cell. No span is ``0-0``, since an empty cell selects everything."""
    texts = [f"{start_s:.{_DECIMAL_PLACES}f}-{end_s:.{_DECIMAL_PLACES}f}" for start_s, end_s in spans]
    return " ".join(texts) or "0-0"
