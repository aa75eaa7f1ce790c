"""The stored form of a `Measurement`: a JSON record, and its frames as consecutive ``.npy`` arrays."""

import io
from collections.abc import Iterable, Mapping
from typing import TypedDict

import numpy as np

from psyvox.extraction.recording_features import Measurement
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import FloatArray

ENTRY_FORMAT_VERSION = 3
"""Part of every cache key. Increment it when the stored form changes."""

# Values are stored as hexadecimal bytes: parsing decimals would take a third of the time to read an entry.
_VALUE_DTYPE = "<f8"


class MeasurementRecord(TypedDict):
    """The fields of a `Measurement` except its frames. A reason is the pair ``[code, detail]``."""

    failure: list[str] | None
    set_names: list[str]
    columns: str
    values_hex: str
    reasons: dict[str, list[str]]
    codec: str
    audio_digest: str
    fingerprint: list[float]
    pause_spectrum: list[float]


def serialize_measurement(measurement: Measurement) -> MeasurementRecord:
    """Return the JSON record of ``measurement``, which must not be transient."""
    values = np.array(list(measurement.values.values()), _VALUE_DTYPE)
    return {
        "failure": _serialize_reason(measurement.failure) if measurement.failure else None,
        "set_names": measurement.set_names,
        "columns": " ".join(measurement.values),
        "values_hex": values.tobytes().hex(),
        "reasons": {column: _serialize_reason(reason) for column, reason in measurement.reasons.items()},
        "codec": measurement.codec,
        "audio_digest": measurement.audio_digest,
        "fingerprint": measurement.fingerprint,
        "pause_spectrum": measurement.pause_spectrum,
    }


def deserialize_measurement(record: MeasurementRecord, frames: dict[str, FloatArray]) -> Measurement:
    """Return the measurement that `serialize_measurement` stored in ``record``, with ``frames``."""
    values = np.frombuffer(bytes.fromhex(record["values_hex"]), _VALUE_DTYPE).tolist()
    return Measurement(
        failure=_deserialize_reason(record["failure"]) if record["failure"] else None,
        set_names=record["set_names"],
        values=dict(zip(record["columns"].split(), values, strict=True)),
        reasons={column: _deserialize_reason(pair) for column, pair in record["reasons"].items()},
        frames=frames,
        codec=record["codec"],
        audio_digest=record["audio_digest"],
        fingerprint=record["fingerprint"],
        pause_spectrum=record["pause_spectrum"],
    )


def serialize_frames(frames: Mapping[str, FloatArray]) -> bytes:
    """Return the arrays of ``frames`` in order, without their names."""
    stream = io.BytesIO()
    for array in frames.values():
        np.save(stream, array)
    return stream.getvalue()


def deserialize_frames(frame_bytes: bytes, frame_names: Iterable[str]) -> dict[str, FloatArray]:
    """Return the arrays that `serialize_frames` stored in ``frame_bytes``, keyed by ``frame_names``."""
    stream = io.BytesIO(frame_bytes)
    return {name: np.load(stream) for name in frame_names}


def _serialize_reason(reason: Reason) -> list[str]:
    return [reason.code.value, reason.detail]


def _deserialize_reason(pair: list[str]) -> Reason:
    code, detail = pair
    return Reason(ReasonCode(code), detail)
