import pickle

import pandas as pd
import pytest

import psyvox
from psyvox.errors import ErrorCode
from psyvox.reasons import Reason, ReasonCode


def test_error_survives_pickling():
    error = psyvox.InputError("text", code=ErrorCode.INVALID_CELL, parameter="target", row=3, column="bdi")
    restored_error = pickle.loads(pickle.dumps(error))
    assert type(restored_error) is psyvox.InputError
    assert str(restored_error) == "text"
    assert vars(restored_error) == {"code": "invalid_cell", "parameter": "target", "row": 3, "column": "bdi"}


def test_add_context_keeps_code_and_type():
    error = psyvox.RecordingError("silent", code=ReasonCode.SILENT).add_context(prefix="a.wav: ", row=4)
    assert error.reason == Reason(ReasonCode.SILENT, "a.wav: silent")
    assert error.row == 4


def test_study_error_locates_invalid_cell():
    table = pd.DataFrame({"path": "a.wav", "speaker": list("abcd"), "score": ["3", "14", "1O", "20"]})
    with pytest.raises(psyvox.InputError) as error_info:
        psyvox.study(table, target="score", cutoff=10)
    error = error_info.value
    assert (error.code, error.row, error.column) == (ErrorCode.INVALID_CELL, 4, "score")
