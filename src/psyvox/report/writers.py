"""Write a result's report, ``results.json``, tables and figures. See docs/outputs.md."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from psyvox.errors import ErrorCode, OutputError
from psyvox.io.tables.csv_writer import serialize_csv
from psyvox.report.html import PAGES, render_report
from psyvox.utils.outputs import OutputWriter
from psyvox.utils.typing import StrPath
from psyvox.workflows.base_result import Result

REPORT_FILE_NAME = "report.html"
RESULTS_FILE_NAME = "results.json"
_FIGURE_DIRECTORY = "figures"


def write_report(result: Result, path: StrPath, *, overwrite: bool = False) -> None:
    """Write the report of a study, a replication or `psyvox.follow`, as one HTML file that needs no network.

    Parameters
    ----------
    result : Result
        The return value of the job.
    path : str or path-like
        The file to write.
    overwrite : bool
        Replace a file that is not an unedited report of the same job.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(12), "label": ["control", "case"] * 6, "x": range(12)})
    >>> result = psyvox.study(table, columns="x", jobs=1)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     psyvox.write_report(result, f"{directory}/report.html")
    """
    report_path = Path(path)
    writer = OutputWriter(command=result.job, input_paths=result.inputs, overwrite=overwrite)
    writer.check_paths([report_path])
    report, _ = render_report(result)
    writer.write_outputs({report_path: report})


def write_study(result: Result, output_directory: StrPath, *, overwrite: bool = False) -> None:
    """Write a result's ``report.html``, ``results.json``, tables and ``figures``: all of them or none.

    Parameters
    ----------
    result : Result
        The return value of a study, a replication or `psyvox.follow`.
    output_directory : str or path-like
        The directory to write to. It is created if necessary.
    overwrite : bool
        Replace files that are not unedited outputs of the same job.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> import psyvox
    >>> table = pd.DataFrame({"speaker": range(12), "label": ["control", "case"] * 6, "x": range(12)})
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     psyvox.write_study(psyvox.study(table, columns="x", jobs=1), directory)
    ...     Path(directory, "results.json").is_file()
    True
    """
    directory = Path(output_directory)
    writer = check_output_directory(type(result), directory, inputs=result.inputs, overwrite=overwrite)
    report, svg_figures = render_report(result)
    figure_files = {directory / _FIGURE_DIRECTORY / f"{name}.svg": image.data for name, image in svg_figures.items()}
    stored_results = result.to_dict() | {"figures": [path.name for path in figure_files]}
    results_json = json.dumps(stored_results, indent=1, allow_nan=False).encode() + b"\n"
    table_files = {directory / f"{name}.csv": serialize_csv(getattr(result, name)) for name in result.tables}
    # Figures that remain from the replaced result would be mistaken for figures of `result`.
    obsolete_paths = [
        path
        for path in _find_figures(result.job, directory)
        if path not in figure_files and writer.is_unmodified_output(path)
    ]
    summary_files = {directory / RESULTS_FILE_NAME: results_json, directory / REPORT_FILE_NAME: report}
    writer.write_outputs(summary_files | table_files | figure_files)
    for path in obsolete_paths:
        path.unlink(missing_ok=True)


def check_output_directory(
    result_type: type[Result], directory: Path, *, inputs: Sequence[Path], overwrite: bool
) -> OutputWriter:
    """Check that a result can be written to a directory.

    Parameters
    ----------
    result_type : type
        The subclass of `Result` that the job returns.
    directory : Path
        The output directory. It need not exist.
    inputs : sequence of Path
        The job's input files, which no output may replace.
    overwrite : bool
        Allow replacing files that are not unedited outputs of the same job.

    Returns
    -------
    OutputWriter
        The writer for the result's files.

    Raises
    ------
    OutputError
        If a file cannot be written, or may not be replaced.
    """
    job = result_type.job
    stored_results = read_stored_results(directory)
    stored_job = stored_results.get("job")
    if stored_job in PAGES and stored_job != job and not overwrite:
        raise OutputError(
            f"{directory} contains the results of psyvox {stored_job}, which would be lost. Choose another directory, "
            "or set `overwrite` to replace them.",
            code=ErrorCode.OUTPUT_EXISTS,
            parameter="output_directory",
        )
    writer = OutputWriter(command=job, input_paths=inputs, overwrite=overwrite)
    file_names = [REPORT_FILE_NAME, RESULTS_FILE_NAME, *(f"{name}.csv" for name in result_type.tables)]
    paths = [directory / file_name for file_name in file_names]
    if PAGES[job].figure_name_pattern:
        paths.append(directory / _FIGURE_DIRECTORY / "any.svg")  # Checks that the directory is writable.
    writer.check_paths([*paths, *_find_figures(job, directory)])
    return writer


def read_stored_results(directory: Path) -> dict[str, Any]:
    """Read the ``results.json`` that psyvox wrote in a directory.

    Parameters
    ----------
    directory : Path
        An output directory. It need not exist.

    Returns
    -------
    dict
        The file's content. It is empty if the file is missing, unreadable or not in psyvox's format.
    """
    with suppress(OSError, ValueError, RecursionError):
        document = json.loads((directory / RESULTS_FILE_NAME).read_bytes())
        if isinstance(document, dict) and "format_version" in document and isinstance(document.get("job"), str):
            return document
    return {}


def _find_figures(job: str, directory: Path) -> list[Path]:
    """Return the existing files that have the name of a figure that ``job`` can draw."""
    paths = (directory / _FIGURE_DIRECTORY).glob("*.svg", case_sensitive=False)
    return [path for path in paths if re.fullmatch(PAGES[job].figure_name_pattern, path.stem, re.IGNORECASE)]
