"""Print the result of `psyvox.check`."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from psyvox.cli.console import escape_control_characters, print_text
from psyvox.cli.options import replace_parameters_with_flags
from psyvox.workflows.check.api import CheckResult

_MAX_PRINTED_ROW_COUNT = 60
_PIPED_OUTPUT_WIDTH = 200
_COLUMN_FORMATS_BY_HEADING = {
    "speech\ns": ("audio.speech_s", "{:.1f}"),
    "clipped": ("audio.clipped_share", "{:.1%}"),
    "noise\ndBFS": ("audio.noise_dbfs", "{:.0f}"),
    "band\nHz": ("audio.bandwidth_hz", "{:.0f}"),
    "codec": ("audio.codec", "{}"),
}


def print_check_result(result: CheckResult, *, show_all_rows: bool) -> None:
    """Print the tables, and then the findings, where a long table cannot push them off the screen."""
    recordings = result.recordings
    quality_columns = {
        heading: recordings[column].map(template.format, na_action="ignore")
        for heading, (column, template) in _COLUMN_FORMATS_BY_HEADING.items()
    }
    recording_table = pd.DataFrame({"path": recordings["path"], **quality_columns, "status": recordings["status_code"]})
    max_row_count = None if show_all_rows else _MAX_PRINTED_ROW_COUNT
    _print_table("Recordings", recording_table, max_row_count)
    _print_table("Columns", result.columns.rename(columns={"read_as": "read as"}), max_row_count)
    _print_table("Speakers", result.speakers, None)
    _print_messages("The corpus", result.corpus_notes)
    _print_messages("Warnings", result.warnings)
    _print_messages("Errors, which would stop a study", result.errors)
    print_text(result.summary)


def _print_table(title: str, table: pd.DataFrame, max_row_count: int | None) -> None:
    if table.empty:
        return
    rich_table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        rich_table.add_column(column, overflow="fold")
    printed_rows = table.iloc[:max_row_count]
    for row in printed_rows.itertuples(index=False):
        rich_table.add_row(*(Text("" if pd.isna(cell) else escape_control_characters(str(cell))) for cell in row))
    print_text(title)
    console = Console() if Console().is_terminal else Console(width=_PIPED_OUTPUT_WIDTH)
    console.print(rich_table)
    hidden_row_count = len(table) - len(printed_rows)
    print_text(f"... and {hidden_row_count} more; --all shows them.\n" if hidden_row_count else "")


def _print_messages(heading: str, messages: list[str]) -> None:
    if messages:
        lines = [f"- {replace_parameters_with_flags(message)}" for message in messages]
        print_text("\n".join([heading, *lines, ""]))
