import numpy as np
import pytest

import psyvox
from psyvox.errors import ErrorCode
from psyvox.reasons import ReasonCode
from tests.support import synthesize_speech


@pytest.mark.parametrize(
    ("source", "options", "expected_code", "expected_parameter"),
    [
        (synthesize_speech(), {}, ErrorCode.INVALID_PARAMETER, "sample_rate"),
        ("a.wav", {"sample_rate": 16000}, ErrorCode.INVALID_PARAMETER, "sample_rate"),
        (synthesize_speech(), {"sample_rate": 16}, ReasonCode.LIMIT_EXCEEDED, None),
        (synthesize_speech(), {"sample_rate": 16000, "pitch": "yin"}, ErrorCode.INVALID_PARAMETER, "pitch"),
        (synthesize_speech(), {"sample_rate": 16000, "bandwidth_hz": 4}, ErrorCode.INVALID_PARAMETER, "bandwidth_hz"),
        (np.zeros((2, 2, 2)), {"sample_rate": 16000}, ErrorCode.INVALID_PARAMETER, "source"),
        ([], {"sample_rate": 16000}, ReasonCode.EMPTY, None),
    ],
)
def test_analyze_rejects_invalid_arguments(source, options, expected_code, expected_parameter):
    with pytest.raises(psyvox.PsyvoxError) as excinfo:
        psyvox.analyze(source, **options)
    assert excinfo.value.code is expected_code
    assert excinfo.value.parameter == expected_parameter


def test_analyze_names_missing_file():
    with pytest.raises(psyvox.RecordingError, match=r"missing\.wav") as excinfo:
        psyvox.analyze("missing.wav")
    assert excinfo.value.code is ReasonCode.FILE_NOT_FOUND
