"""Decide whether an output may replace an existing file. See docs/outputs.md."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from psyvox.errors import ErrorCode, OutputError
from psyvox.utils.cache_directory import get_cache_directory
from psyvox.utils.filesystem import make_write_error, remove_stale_temporary_files, write_files

_PROBE_BYTES = 4096
_RECEIPT_DIRECTORY_NAME = "outputs"


@dataclass(frozen=True, kw_only=True)
class OutputWriter:
    """Write the files of one command without losing any other data.

    Each write leaves a receipt in the cache directory: an empty file named after the command and a digest of the
    content. Only content that has a receipt is replaced, so a user's edits survive, also in a moved or copied file.

    Attributes
    ----------
    command : str
        The command that writes, such as ``extract``.
    input_paths : sequence of Path
        The files that the command reads. They are never replaced, even with ``overwrite``.
    overwrite : bool
        Replace files that ``command`` did not write.
    """

    command: str
    input_paths: Sequence[Path] = ()
    overwrite: bool = False

    def check_paths(self, paths: Iterable[Path]) -> None:
        """Raise `OutputError` unless each of ``paths`` can be written. Call this before the work starts."""
        input_file_ids = set(filter(None, map(_get_file_id, self.input_paths)))
        probed_directories = set()
        for path in paths:
            try:
                if path.exists():
                    self._check_replacement(path, input_file_ids)
                if path.parent not in probed_directories:
                    _probe_directory(path)
                    probed_directories.add(path.parent)
            except OSError as error:
                raise make_write_error(path, error) from error

    def write_outputs(self, contents: Mapping[Path, bytes]) -> None:
        """Check the paths of ``contents`` again, and write all of the files or none."""
        self.check_paths(contents)
        for directory in {path.parent for path in contents}:
            remove_stale_temporary_files(directory)
        write_files(contents)
        with suppress(OSError):
            for data in contents.values():
                if receipt_path := self._get_receipt_path(hashlib.sha256(data).hexdigest()):
                    receipt_path.touch()

    def is_unmodified_output(self, path: Path) -> bool:
        """Return whether ``command`` wrote the existing file ``path``, and it is unchanged."""
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        receipt_path = self._get_receipt_path(digest)
        return receipt_path is not None and receipt_path.exists()

    def _get_receipt_path(self, digest: str) -> Path | None:
        directory = get_cache_directory(_RECEIPT_DIRECTORY_NAME)
        return None if directory is None else directory / f"{self.command}-{digest}"

    def _check_replacement(self, path: Path, input_file_ids: set[tuple[int, int]]) -> None:
        if not path.is_file():
            raise OutputError(
                f"{path} is a directory or a device. The output must be a regular file.",
                code=ErrorCode.INVALID_OUTPUT_PATH,
            )
        if _get_file_id(path) in input_file_ids:
            raise OutputError(
                f"{path} is one of the inputs and would be overwritten. Choose another output path.",
                code=ErrorCode.OUTPUT_IS_INPUT,
            )
        if not os.access(path, os.W_OK):
            raise OutputError(f"{path} is write-protected. Choose another output path.", code=ErrorCode.WRITE_FAILED)
        if self.overwrite or path.stat().st_size == 0 or self.is_unmodified_output(path):
            return
        raise OutputError(
            f"{path} already exists, and psyvox {self.command} did not write it on this machine, "
            "or it was edited since. Choose another output path, or set `overwrite` to replace it.",
            code=ErrorCode.OUTPUT_EXISTS,
        )


def _get_file_id(path: Path) -> tuple[int, int] | None:
    """Return a key that is equal for every link to one file, or None if there is no such file."""
    try:
        file_stat = path.stat()
    except OSError, ValueError:
        return None
    return file_stat.st_dev, file_stat.st_ino


def _probe_directory(path: Path) -> None:
    """Raise `OSError` unless data can be written in the nearest existing ancestor of ``path``."""
    nearest_directory = next(directory for directory in path.absolute().parents if directory.exists())
    with tempfile.TemporaryFile(dir=nearest_directory, buffering=0) as probe_file:
        probe_file.write(bytes(_PROBE_BYTES))  # An empty file fits on a full disk.
