"""Serialize a function once for all workers, which share its large arrays through a memory-mapped file."""

import mmap
import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
from joblib.externals.loky.backend import resource_tracker

_MIN_SHARED_BYTES = 1 << 16
_ALIGNMENT_BYTES = 64


@dataclass(frozen=True)
class SerializedFunction:
    """A pickled function whose out-of-band buffers are at ``buffer_slices`` in the file ``buffer_path``.

    Attributes
    ----------
    pickle_bytes : bytes
        The pickle, without its large buffers.
    buffer_path : Path or None
        The temporary file, or None if the pickle is self-contained.
    buffer_slices : tuple[slice, ...]
        The byte range of each buffer in that file.
    """

    pickle_bytes: bytes
    buffer_path: Path | None = None
    buffer_slices: tuple[slice, ...] = ()

    def load_function(self) -> Callable[[Any], Any]:
        """Unpickle the function. Its arrays are copy-on-write, so numba sees the same types as in the parent.

        Returns
        -------
        Callable[[Any], Any]
            The original function.
        """
        if self.buffer_path is None:
            return pickle.loads(self.pickle_bytes)
        with self.buffer_path.open("rb") as file:
            memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self.pickle_bytes, buffers=[memory[buffer_slice] for buffer_slice in self.buffer_slices])


@contextmanager
def serialize_function(function: Callable[[Any], Any]) -> Iterator[SerializedFunction]:
    """Yield ``function`` in a form that workers can load until the context exits.

    Parameters
    ----------
    function : Callable[[Any], Any]
        Picklable with cloudpickle.

    Yields
    ------
    SerializedFunction
        The pickle and the location of its large buffers.
    """
    buffers: list[memoryview] = []

    def divert_large_buffer(buffer: pickle.PickleBuffer) -> bool:
        is_in_band = buffer.raw().nbytes < _MIN_SHARED_BYTES
        if not is_in_band:
            buffers.append(buffer.raw())
        return is_in_band

    serialized_function = SerializedFunction(
        cloudpickle.dumps(function, protocol=5, buffer_callback=divert_large_buffer)
    )
    with ExitStack() as stack:
        if buffers:
            try:
                serialized_function = SerializedFunction(
                    serialized_function.pickle_bytes, *_write_buffers(buffers, stack)
                )
            except OSError:  # The temporary directory is full or read-only: each worker gets a copy.
                stack.close()
                serialized_function = SerializedFunction(cloudpickle.dumps(function))
        yield serialized_function


def _write_buffers(buffers: list[memoryview], stack: ExitStack) -> tuple[Path, tuple[slice, ...]]:
    """Write a private temporary file that is deleted when ``stack`` closes or this process is killed."""
    buffer_slices = []
    with tempfile.NamedTemporaryFile(prefix="psyvox-", suffix=".buffers", delete=False) as file:
        resource_tracker.register(file.name, "file")
        stack.callback(resource_tracker.maybe_unlink, file.name, "file")
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT_BYTES))
            buffer_slices.append(slice(file.tell(), file.tell() + buffer.nbytes))
            file.write(buffer)
    return Path(file.name), tuple(buffer_slices)
