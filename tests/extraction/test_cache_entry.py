import json
from dataclasses import fields

import numpy as np

from psyvox.extraction.cache_entry import (
    MeasurementRecord,
    deserialize_frames,
    deserialize_measurement,
    serialize_frames,
    serialize_measurement,
)
from psyvox.extraction.recording_features import Measurement
from psyvox.reasons import Reason, ReasonCode


def test_serialize_measurement_round_trips_through_json():
    measurement = Measurement(
        failure=Reason(ReasonCode.SILENT, "silent"),
        set_names=["f0"],
        values={"f0.mean_hz": 1 / 3, "audio.snr_db": np.inf},
        reasons={"f0.slope_*": Reason(ReasonCode.TOO_SHORT, "too short")},
        codec="flac",
        audio_digest="0a",
        fingerprint=[0.1, 0.2],
        pause_spectrum=[-60.5],
    )
    record = json.loads(json.dumps(serialize_measurement(measurement)))
    assert deserialize_measurement(record, {}) == measurement


def test_measurement_record_covers_every_persistent_field():
    field_names = {field.name for field in fields(Measurement)}
    persistent_names = field_names - {"frames", "is_transient"}
    assert len(MeasurementRecord.__annotations__) == len(persistent_names) + 1  # `values` is stored under two keys.


def test_serialize_frames_preserves_dtype_and_shape():
    frames = {"f0.hz": np.arange(3, dtype=np.float32), "cepstra.cepstra": np.eye(2)}
    restored_frames = deserialize_frames(serialize_frames(frames), frames)
    for name, expected_array in frames.items():
        np.testing.assert_array_equal(restored_frames[name], expected_array, strict=True)
