"""The arguments and options of the commands. Each option has the name of the library's parameter."""

import re
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

TableArgument = Annotated[
    Path, typer.Argument(help="A table with path, speaker and the target, or a known corpus's directory.")
]
RecordingsArgument = Annotated[
    list[Path], typer.Argument(help="A table with a path column, a directory, or audio files.")
]
OutputDirectory = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The directory to write to.")]
OutputCsv = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The CSV file to write.")]

_TABLE_PANEL = "Reading the table"
_MEASURING_PANEL = "Measuring"
_STUDY_PANEL = "The study"
_EXECUTION_PANEL = "Running"

_flags_by_parameter: dict[str, str] = {}


def add_options[Command: Callable[..., None]](*options: Parameter) -> Callable[[Command], Command]:
    """Return a decorator that appends ``options`` to a command's signature. They arrive in its ``**options``."""

    def extend_signature(command: Command) -> Command:
        *explicit_parameters, _ = signature(command).parameters.values()
        vars(command)["__signature__"] = Signature([*explicit_parameters, *options])
        return command

    return extend_signature


def define_option(
    name: str, value_type: Any, default: Any, usage: str, help_text: str, panel: str | None = None, **limits: Any
) -> Parameter:
    """Return an option for `add_options`, and register its flag.

    Parameters
    ----------
    name : str
        The library's parameter.
    value_type, default
        Its type and default value.
    usage : str
        Its flags and a placeholder for its value, as in ``--jobs -j N``.
    help_text, panel : str
        Its description in the help, and the heading that it is listed under.
    **limits
        Further arguments of `typer.Option`, such as ``min``.
    """
    flags = [word for word in usage.split() if word.startswith("-")]
    _flags_by_parameter[name] = flags[0].partition("/")[0]
    metavar = " " if value_type is bool else usage.split()[-1]
    declaration = typer.Option(*flags, metavar=metavar, help=help_text, rich_help_panel=panel, **limits)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[value_type, declaration])


def replace_parameters_with_flags(message: str) -> str:
    """Return a message of the library with each parameter name in backticks replaced by its flag."""
    return re.sub(r"`(\w+)`", lambda match: _flags_by_parameter.get(match[1], match[0]), message)


TARGET = define_option(
    "target", str, "label", "--target COLUMN", "The column with the label or the score.", _TABLE_PANEL
)
POSITIVE = define_option("positive", str, None, "--positive VALUE", "The label of the cases.", _TABLE_PANEL)
SCALE = define_option(
    "scale", str, None, "--scale NAME", "The score's rating scale, such as bdi-ii or phq-9.", _TABLE_PANEL
)
CUTOFF = define_option("cutoff", float, None, "--cutoff SCORE", "The lowest score of a case.", _TABLE_PANEL)
REGRESS = define_option(
    "regress", bool, False, "--regress", "Predict the score itself, and not who is a case.", _TABLE_PANEL
)
SPEAKER = define_option(
    "speaker", str, None, "--speaker COLUMN", "The column that says whose voice it is.", _TABLE_PANEL
)
ENCODING = define_option(
    "encoding", str, None, "--encoding NAME", "The table's code page if unusual, as gb18030.", _TABLE_PANEL
)
MISSING_VALUES = define_option(
    "missing_values",
    list[str],
    None,
    "--missing-values CODES",
    "Codes for missing, such as -99,999 or age=99.",
    _TABLE_PANEL,
)

FEATURES = define_option(
    "features", list[str], None, "--features SETS", "Such as f0,timing. Default: all but embedding.", _MEASURING_PANEL
)
ENCODER = define_option(
    "encoder",
    str,
    None,
    "--encoder MODEL",
    "Add the embedding of this Hugging Face speech model or directory.",
    _MEASURING_PANEL,
)
MODEL_ENCODER = define_option(
    "encoder",
    str,
    None,
    "--encoder DIR",
    "The speech model, if the training read one from a directory.",
    _MEASURING_PANEL,
)
COLUMNS = define_option(
    "columns",
    list[str],
    None,
    "--columns GLOB",
    "Use the table's own numeric columns. Reads no audio without --features.",
    _MEASURING_PANEL,
)
PITCH = define_option(
    "pitch", str, "viterbi", "--pitch viterbi|srh", "The pitch tracker. srh is the PDD paper's.", _MEASURING_PANEL
)
AIR = define_option("air", bool, False, "--air", "Refine f0 by AIR before measuring PDD. Slower.", _MEASURING_PANEL)
BANDWIDTH = define_option(
    "bandwidth_hz", float, 8000, "--bandwidth HZ", "Analyse nothing above this.", _MEASURING_PANEL
)
TELEPHONE = define_option(
    "telephone", bool, False, "--telephone", "Analyse only a telephone's 400 to 3000 Hz.", _MEASURING_PANEL
)

TEST = define_option(
    "test", Path, None, "--test CORPUS", "Score the final model once on this other corpus.", _STUDY_PANEL
)
SPLIT = define_option(
    "split", str, None, "--split COLUMN", "The column that says train or test. Default: split.", _STUDY_PANEL
)
CONFOUNDS = define_option(
    "confounds", list[str], None, "--confound COLUMN", "Also audit this column. Repeatable.", _STUDY_PANEL
)
OVERWRITE = define_option("overwrite", bool, False, "--overwrite", "Replace files that this command did not write.")
SEED = define_option("seed", int, 0, "--seed N", "One seed gives one result.", _EXECUTION_PANEL, min=0)

JOBS = define_option("jobs", int, None, "--jobs -j N", "Processes. Default: one per core.", _EXECUTION_PANEL, min=1)
CACHE = define_option(
    "cache", bool, True, "--cache/--no-cache", "Reuse earlier measurements, and keep these.", _EXECUTION_PANEL
)
SCHEDULER = define_option(
    "scheduler", str, None, "--scheduler ADDRESS", "A dask cluster, such as tcp://host:8786.", _EXECUTION_PANEL
)
TIMEOUT = define_option(
    "timeout_s", float, None, "--timeout SECONDS", "For one recording. Default: by its size.", _EXECUTION_PANEL
)

MODEL = define_option("model", Path, None, "--model FILE", "Also follow this model's score.")
RATING = define_option("target", str, None, "--target COLUMN", "The rating. Default: a column such as bdi or phq9.")
TIME = define_option("time", str, None, "--time COLUMN", "The dates or numbered visits. Default: date or visit.")
LONGITUDINAL_FEATURES = define_option(
    "features", list[str], None, "--features SETS", "Default: those that can be read one by one."
)
VOICES = define_option(
    "voices", str, "paper", "--voices paper|all", "The paper's gate and grid, or wider ones for all voices."
)

START = define_option("start_s", float, 0, "--start SECONDS", "Where to start.")
END = define_option("end_s", float, None, "--end SECONDS", "Where to end.")
CHANNEL = define_option("channel", int, None, "--channel N", "One channel, from 1. Default: their mix.")
AUDIO_TRACK = define_option(
    "audio_track", int, None, "--audio-track N", "One audio track, from 1, of a file with several."
)
SEGMENTS = define_option("segments", Path, None, "--segments FILE", "Who speaks when, such as a TextGrid.")
SEGMENTS_SPEAKER = define_option("speaker", str, None, "--speaker NAME", "Whose turns to take from --segments.")

SELECTION_OPTIONS = START, END, CHANNEL, AUDIO_TRACK, SEGMENTS, SEGMENTS_SPEAKER
TARGET_OPTIONS = TARGET, POSITIVE, SCALE, CUTOFF, SPEAKER, MISSING_VALUES
ANALYSIS_OPTIONS = PITCH, AIR, BANDWIDTH, TELEPHONE
EXECUTION_OPTIONS = JOBS, CACHE, SCHEDULER, TIMEOUT, ENCODING
STUDY_OPTIONS = (
    *TARGET_OPTIONS,
    REGRESS,
    TEST,
    SPLIT,
    CONFOUNDS,
    FEATURES,
    ENCODER,
    COLUMNS,
    *ANALYSIS_OPTIONS,
    SEED,
    *EXECUTION_OPTIONS,
)
REPLICATION_OPTIONS = BANDWIDTH, OVERWRITE, SEED, *EXECUTION_OPTIONS
