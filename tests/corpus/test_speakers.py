import pandas as pd
import pytest

from psyvox import InputError, read_corpus
from psyvox.corpus.speakers import read_speakers
from psyvox.errors import ErrorCode


def read_speaker_ids(column=None, **table):
    return list(read_speakers(read_corpus(pd.DataFrame(table)), column))


@pytest.mark.parametrize(
    "speaker_ids", [["P01", "p01"], ["007", "7"], ["7", "7.0"], ["a b", "a  b"], ["P01", "P-1"], ["P_01", "P01\u200b"]]
)
def test_read_speakers_rejects_variant_spellings(speaker_ids):
    with pytest.raises(InputError) as excinfo:
        read_speaker_ids(speaker=speaker_ids)
    assert (excinfo.value.code, excinfo.value.row, excinfo.value.column) == (
        ErrorCode.INCONSISTENT_SPEAKER,
        3,
        "speaker",
    )


def test_read_speakers_keeps_distinct_ids_and_clears_missing_ids():
    speaker_ids = ["1_11", "11_1", "111", "10", "1", "0", "-1", "t_1", "v_1", "NA", "=1+1", "+1+1"]
    assert read_speaker_ids(speaker=[*speaker_ids, "n/a", "?", "NaN"]) == [*speaker_ids, "", "", ""]


def test_read_speakers_requires_unambiguous_column():
    with pytest.raises(InputError, match="id, path", check=lambda error: error.code == ErrorCode.MISSING_COLUMN):
        read_speaker_ids(id=[1], path="a")
    with pytest.raises(InputError, check=lambda error: error.code == ErrorCode.AMBIGUOUS_COLUMN):
        read_speaker_ids(subject=["a"], patient_id="b")
    assert read_speaker_ids("patient_id", subject=["a"], patient_id="b") == ["b"]


def test_read_speakers_allows_merging_but_rejects_splitting():
    table = {"speaker": ["a", "a", "b"], "id": [1, 2, 3], "family": "x"}
    assert read_speaker_ids("family", **table) == ["x", "x", "x"]
    with pytest.raises(InputError, match="'a'") as excinfo:
        read_speaker_ids("id", **table)
    assert (excinfo.value.code, excinfo.value.parameter) == (ErrorCode.INCONSISTENT_SPEAKER, "speaker")
