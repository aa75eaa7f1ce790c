"""The commands that study speakers together. The library is imported lazily, so that help is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import psyvox
from psyvox.cli import options as cli_options
from psyvox.cli.console import print_text, run_in_console
from psyvox.cli.options import OutputDirectory, TableArgument, add_options
from psyvox.errors import ErrorCode, OutputError
lazy from psyvox.report.writers import REPORT_FILE_NAME, check_output_directory, read_stored_results
lazy from psyvox.workflows.base_result import Result
lazy from psyvox.workflows.prediction.model_file import check_model_path

_REPORT_START_FRACTION = 0.88


@add_options(cli_options.OVERWRITE, cli_options.SEED, cli_options.JOBS)
def run_demo(output: OutputDirectory = Path("psyvox-demo"), **options: Any) -> None:
    """Make a small corpus of synthetic voices, and study it."""
    overwrite = options["overwrite"]
    with run_in_console():
        if read_stored_results(output).get("synthetic") is False and not overwrite:
            raise OutputError(
                f"{output} holds results of real voices. Choose another directory, or set `overwrite`.",
                code=ErrorCode.OUTPUT_EXISTS,
            )
        check_output_directory(psyvox.StudyResult, output, inputs=[], overwrite=overwrite)
        table_path = psyvox.write_demo_corpus(output, seed=options["seed"], overwrite=overwrite)
    print_text(
        f"These voices are synthetic: they show how psyvox works, and nothing about people. Corpus: {table_path}"
    )
    _run_and_write_result(psyvox.study, psyvox.StudyResult, table_path, output, cache=False, **options)
    print_text("The same corpus can try both papers: see psyvox replicate --help.")


@add_options(*cli_options.STUDY_OPTIONS, cli_options.OVERWRITE)
def run_study(corpus: TableArgument, output: OutputDirectory, **options: Any) -> None:
    """Find out whether voice separates the groups, and write a report."""
    _run_and_write_result(psyvox.study, psyvox.StudyResult, corpus, output, **options)


@add_options(*cli_options.STUDY_OPTIONS, cli_options.OVERWRITE)
def run_training(
    corpus: TableArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The model, such as model.psyvox.")],
    **options: Any,
) -> None:
    """Search for a model, refit it on everyone, calibrate it, and keep it with a card of what it is worth."""
    overwrite = options.pop("overwrite")
    with run_in_console() as tracker:
        check_model_path(output, overwrite=overwrite)
        model = psyvox.train(corpus, progress=tracker, **options)
        model.save(output, overwrite=overwrite)
    print_text(model.card["summary"])
    print_text(f"Model, for research only: {output}")


@add_options(
    cli_options.MODEL,
    cli_options.RATING,
    cli_options.TIME,
    cli_options.LONGITUDINAL_FEATURES,
    cli_options.SCALE,
    cli_options.SPEAKER,
    cli_options.MISSING_VALUES,
    cli_options.COLUMNS,
    cli_options.MODEL_ENCODER,
    cli_options.PITCH,
    cli_options.BANDWIDTH,
    cli_options.TELEPHONE,
    cli_options.OVERWRITE,
    *cli_options.EXECUTION_OPTIONS,
)
def run_follow(
    corpus: Annotated[Path, typer.Argument(help="A table with path, speaker, and date or visit.")],
    output: OutputDirectory,
    **options: Any,
) -> None:
    """Set each speaker's repeated visits against their own baseline, and write a report."""
    _run_and_write_result(psyvox.follow, psyvox.FollowResult, corpus, output, **options)


@add_options(*cli_options.TARGET_OPTIONS, cli_options.AIR, *cli_options.REPLICATION_OPTIONS)
def run_pdd_replication(corpus: TableArgument, output: OutputDirectory, **options: Any) -> None:
    """The PDD paper: classifiers by feature set, task and sex, and analyses of variance."""
    _run_and_write_result(psyvox.replicate_pdd, psyvox.PddReplication, corpus, output, **options)


@add_options(cli_options.VOICES, *cli_options.TARGET_OPTIONS, *cli_options.REPLICATION_OPTIONS)
def run_vtln_replication(corpus: TableArgument, output: OutputDirectory, **options: Any) -> None:
    """The VTLN paper: warp factors, and Gaussian mixtures under twelve warps for each pair of classes."""
    _run_and_write_result(psyvox.replicate_vtln, psyvox.VtlnReplication, corpus, output, **options)


def _run_and_write_result(
    job: Callable[..., Result],
    result_type: type[Result],
    corpus_path: Path,
    output_directory: Path,
    *,
    overwrite: bool,
    **options: Any,
) -> None:
    """Check ``output_directory``, run ``job`` with ``options`` as its keywords, and write its result there."""
    with run_in_console() as tracker:
        corpus = psyvox.read_corpus(corpus_path, encoding=options.get("encoding"))
        input_paths = corpus.list_input_files()
        if options.get("test"):
            input_paths.append(options["test"])
        check_output_directory(result_type, output_directory, inputs=input_paths, overwrite=overwrite)
        result = job(corpus, progress=tracker.select_range(0, _REPORT_START_FRACTION), **options)
        with tracker.select_range(_REPORT_START_FRACTION, 1).track_step("Writing the report"):
            psyvox.write_study(result, output_directory, overwrite=overwrite)
    print_text(result.summary)
    print_text(f"Report: {output_directory / REPORT_FILE_NAME}")
