"""The output of the commands that write one CSV file."""

from pathlib import Path

from psyvox.errors import ErrorCode, InputError
from psyvox.utils.outputs import OutputWriter
lazy from psyvox.corpus.reader import Corpus


def check_csv_output(command: str, output: Path, corpus: Corpus, *, overwrite: bool) -> OutputWriter:
    """Raise an error unless ``command`` can write its table to ``output``, and return the writer."""
    if output.suffix.lower() != ".csv":
        raise InputError(
            f"The output is a CSV file, and {output} does not end in .csv. Try -o {output.stem}.csv.",
            code=ErrorCode.INVALID_OUTPUT_PATH,
        )
    writer = OutputWriter(command=command, input_paths=corpus.list_input_files(), overwrite=overwrite)
    writer.check_paths([output])
    return writer
