"""The command line: it parses arguments, calls the library, and prints."""

import atexit
import gc
import logging
import os

from psyvox.cli.app import app
from psyvox.parallel.workers import raise_gc_threshold

__all__ = ["app", "main"]


def main() -> None:
    """Run the command that the arguments name."""
    raise_gc_threshold()
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Further threads would spin and never be used.
    # Without a handler, dask would print a page of traceback for an error that psyvox reports in one line.
    logging.getLogger().addHandler(logging.NullHandler())
    app(prog_name="psyvox")
