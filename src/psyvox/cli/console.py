"""Terminal output: text, warnings, the progress bar and the exit status."""

import io
import logging
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import typer
lazy import rich.progress
lazy from rich.console import Console

from psyvox.cli.options import replace_parameters_with_flags
from psyvox.errors import PsyvoxError
from psyvox.utils.log import LOGGER
from psyvox.utils.progress import ProgressEvent, ProgressTracker

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SIGNAL_EXIT_STATUS_OFFSET = 128


def configure_stdout_escaping() -> None:
    """Escape characters that the terminal's encoding lacks, as stderr does, instead of raising an error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def escape_control_characters(text: str) -> str:
    """Return ``text`` with its control characters escaped, so that they cannot act on the terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)


def print_text(text: str, *, to_stderr: bool = False) -> None:
    """Print text that may contain a user's data."""
    print(escape_control_characters(text), file=sys.stderr if to_stderr else sys.stdout, flush=True)


@contextmanager
def run_in_console() -> Iterator[ProgressTracker]:
    """Show a job's progress and warnings, and turn a `PsyvoxError` into a message and exit status 1.

    Yields
    ------
    ProgressTracker
        The ``progress`` argument for the job.
    """
    progress_bar = _ProgressBar()
    log_handler = _ConsoleLogHandler()
    try:
        with ExitStack() as stack:
            stack.callback(progress_bar.stop)
            LOGGER.addHandler(log_handler)
            stack.callback(LOGGER.removeHandler, log_handler)
            # An exit unwinds the stack, which stops the workers and removes partial files. A kill would leave both.
            previous_handler = signal.signal(signal.SIGTERM, _exit_on_signal)
            stack.callback(signal.signal, signal.SIGTERM, previous_handler)
            yield ProgressTracker([progress_bar.show_event])
    except PsyvoxError as error:
        print_text(f"Error: {replace_parameters_with_flags(str(error))}", to_stderr=True)
        raise typer.Exit(1) from error


def _exit_on_signal(signal_number: int, _frame: object) -> None:
    sys.exit(_SIGNAL_EXIT_STATUS_OFFSET + signal_number)


class _ConsoleLogHandler(logging.Handler):
    """Prints the library's warnings on stderr."""

    def emit(self, record: logging.LogRecord) -> None:
        print_text(replace_parameters_with_flags(record.getMessage()), to_stderr=True)


class _ProgressBar:
    """One bar for the whole job, labelled with the current stage. It appears with the first event."""

    def __init__(self) -> None:
        self._display: rich.progress.Progress | None = None

    def show_event(self, event: ProgressEvent) -> None:
        if self._display is None:
            self._display = _start_display()
        stage_count = f" {event.completed_count}/{event.total_count}" if event.total_count > 1 else ""
        self._display.update(self._display.task_ids[0], completed=event.fraction, description=event.stage + stage_count)

    def stop(self) -> None:
        if self._display is not None:
            self._display.stop()


def _start_display() -> rich.progress.Progress:
    console = Console(stderr=True)
    display = rich.progress.Progress(
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}"),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    display.add_task("", total=1)
    display.start()
    return display
