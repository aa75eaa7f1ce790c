"""The commands that process recordings one by one. The library is imported lazily, so that help is quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

import psyvox
from psyvox.cli import options as cli_options
from psyvox.cli.console import print_text, run_in_console
from psyvox.cli.csv_output import check_csv_output
from psyvox.cli.options import OutputCsv, RecordingsArgument, add_options
from psyvox.errors import ErrorCode, InputError, RecordingError
from psyvox.reasons import OK
from psyvox.utils.outputs import OutputWriter
lazy from psyvox.cli.check_output import print_check_result
lazy from psyvox.extraction import cache_store, track_export
lazy from psyvox.io.tables.csv_writer import serialize_csv
lazy from psyvox.report import inspection


@add_options(
    *cli_options.TARGET_OPTIONS,
    cli_options.REGRESS,
    cli_options.CONFOUNDS,
    cli_options.OVERWRITE,
    *cli_options.EXECUTION_OPTIONS,
)
def run_check(
    corpus: RecordingsArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a row per recording, as CSV.")
    ] = None,
    show_all_rows: Annotated[bool, typer.Option("--all", help="Show every recording and column.")] = False,
    **options: Any,
) -> None:
    """Show how the table and the audio are understood, and what is wrong with them."""
    overwrite = options.pop("overwrite")
    with run_in_console() as tracker:
        parsed_corpus = psyvox.read_corpus(corpus, encoding=options["encoding"])
        writer = output and check_csv_output("check", output, parsed_corpus, overwrite=overwrite)
        result = psyvox.check(parsed_corpus, progress=tracker, **options)
        if output and writer:
            writer.write_outputs({output: serialize_csv(result.recordings)})
    print_check_result(result, show_all_rows=show_all_rows)
    if result.errors or not result.recordings["status_code"].eq(OK).any():
        raise typer.Exit(1)


@add_options(
    cli_options.FEATURES,
    cli_options.ENCODER,
    *cli_options.ANALYSIS_OPTIONS,
    cli_options.OVERWRITE,
    *cli_options.EXECUTION_OPTIONS,
)
def run_extraction(corpus: RecordingsArgument, output: OutputCsv, **options: Any) -> None:
    """Measure recordings, and write a row of features for each."""
    overwrite = options.pop("overwrite")
    with run_in_console() as tracker:
        parsed_corpus = psyvox.read_corpus(corpus, encoding=options["encoding"])
        writer = check_csv_output("extract", output, parsed_corpus, overwrite=overwrite)
        table = psyvox.extract(parsed_corpus, progress=tracker, **options)
        writer.write_outputs({output: serialize_csv(table)})
    measured_count = table["status_code"].eq(OK).sum()
    print_text(f"Measured {measured_count} of {len(table)} recordings. Table: {output}")
    if not measured_count:
        raise typer.Exit(1)


@add_options(*cli_options.SELECTION_OPTIONS, *cli_options.ANALYSIS_OPTIONS, cli_options.OVERWRITE)
def run_inspection(
    audio: Annotated[Path, typer.Argument(help="One audio or video file.")],
    outputs: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="FILE", help="A page (.html), or tracks (.csv, .parquet). Repeatable."),
    ],
    **options: Any,
) -> None:
    """See and hear one recording's tracks, or export them frame by frame."""
    overwrite = options.pop("overwrite")
    page_paths = [path for path in outputs if _is_page_path(path)]
    track_paths = [path for path in outputs if not _is_page_path(path)]
    with run_in_console():
        _require_track_suffixes(track_paths)
        input_paths = [path for path in (audio, options["segments"]) if path]
        writer = OutputWriter(command="inspect", input_paths=input_paths, overwrite=overwrite)
        writer.check_paths(outputs)
        analysis = psyvox.analyze(audio, **options)
        pages = {path: inspection.render_inspection_page(analysis) for path in page_paths}
        track_files = {path: track_export.serialize_tracks(analysis, path) for path in track_paths}
        writer.write_outputs(pages | track_files)
    try:
        analysis.require_voice()
    except RecordingError as error:
        print_text(f"There are no tracks, since the recording is {error}.", to_stderr=True)
    privacy_note = ". A page holds the audio that it shows." if pages else ""
    print_text(f"Wrote {', '.join(map(str, outputs))}{privacy_note}")


@add_options(
    cli_options.MODEL_ENCODER, cli_options.MISSING_VALUES, cli_options.OVERWRITE, *cli_options.EXECUTION_OPTIONS
)
def run_prediction(
    model: Annotated[Path, typer.Argument(help="A file from psyvox train.")],
    corpus: RecordingsArgument,
    output: OutputCsv,
    **options: Any,
) -> None:
    """Give each recording a model's research score, or the reason for giving none. It is no diagnosis."""
    overwrite = options.pop("overwrite")
    with run_in_console() as tracker:
        trained_model = psyvox.load_model(model)
        parsed_corpus = psyvox.read_corpus(corpus, encoding=options["encoding"])
        writer = check_csv_output("predict", output, parsed_corpus, overwrite=overwrite)
        table = psyvox.predict(trained_model, parsed_corpus, progress=tracker, **options)
        writer.write_outputs({output: serialize_csv(table)})
    print_text(f"The model's own study: {trained_model.card['summary']}", to_stderr=True)
    print_text(f"A score is {trained_model.card['score']}. It is for research, and no diagnosis.", to_stderr=True)
    scored_count = table["score"].count()
    print_text(f"Scored {scored_count} of {len(table)} recordings. Table: {output}")
    if not scored_count:
        raise typer.Exit(1)


def show_cache(clear: Annotated[bool, typer.Option("--clear", help="Delete them.")] = False) -> None:
    """Show where measurements are kept between runs, and their size."""
    with run_in_console():
        if clear:
            cache_store.clear_cache()
        usage = cache_store.get_cache_usage()
        measurement_count = cache_store.count_cached_measurements()
    location = f"in {usage.directory}" if usage.directory else "since there is no home directory; set PSYVOX_CACHE_DIR"
    print_text(f"Measurements kept: {measurement_count} ({usage.size_bytes / 1e6:.1f} MB), {location}")
    print_text(f"The oldest are evicted above {usage.limit_bytes / 1e9:g} GB; PSYVOX_CACHE_LIMIT_GB sets that limit.")


def _is_page_path(path: Path) -> bool:
    return path.suffix.lower() in inspection.PAGE_SUFFIXES


def _require_track_suffixes(paths: list[Path]) -> None:
    for path in paths:
        if path.suffix.lower() not in track_export.TRACK_FILE_SUFFIXES:
            raise InputError(
                f"{path} must end in .html for a page, or in .csv or .parquet for the tracks.",
                code=ErrorCode.INVALID_OUTPUT_PATH,
            )
