"""The Typer application, with its commands in the order that help lists them."""

from typing import Annotated

import typer

import psyvox
from psyvox.cli import recording_commands, study_commands
from psyvox.cli.console import configure_stdout_escaping, print_text

app = typer.Typer(
    help="Does voice separate your groups? For research only: no diagnosis, and no audio leaves this machine.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

replication_app = typer.Typer(
    help="Run a paper's experiment on your corpus, and write its tables.", no_args_is_help=True
)
app.add_typer(replication_app, name="replicate")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print_text(f"psyvox {psyvox.__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    configure_stdout_escaping()


app.command("demo")(study_commands.run_demo)
app.command("check")(recording_commands.run_check)
app.command("extract")(recording_commands.run_extraction)
app.command("inspect")(recording_commands.run_inspection)
app.command("study")(study_commands.run_study)
app.command("train")(study_commands.run_training)
app.command("predict")(recording_commands.run_prediction)
app.command("follow")(study_commands.run_follow)
app.command("cache")(recording_commands.show_cache)
replication_app.command("pdd")(study_commands.run_pdd_replication)
replication_app.command("vtln")(study_commands.run_vtln_replication)
