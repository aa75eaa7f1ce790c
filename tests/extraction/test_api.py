import numpy as np
import pandas as pd
import pytest
import scipy.signal

import psyvox
from psyvox.errors import ErrorCode
from psyvox.extraction import cache_store
from psyvox.features.sets import DEFAULT_SETS, list_set_columns
from psyvox.io.tables.csv_writer import serialize_csv
from psyvox.reasons import OK, ReasonCode
from tests.extraction.support import record_requested_sets
from tests.support import resample_through_8_khz, synthesize_speech, write_wav

WHITE_NOISE = np.random.default_rng(0).standard_normal(16000 * 20)


def test_extract_reports_reason_for_each_invalid_recording(tmp_path):
    lowpass_noise = scipy.signal.lfilter(*scipy.signal.butter(4, 300, fs=16000), WHITE_NOISE)
    pure_tone = np.sin(2 * np.pi * 440 * np.arange(32000) / 16000)
    signal_cases = [
        (OK, synthesize_speech()),
        (ReasonCode.SILENT, np.zeros(16000)),
        (ReasonCode.TOO_SHORT, synthesize_speech()[8000:8320]),
        (ReasonCode.UNVOICED, WHITE_NOISE[:16000]),
        (ReasonCode.UNVOICED, lowpass_noise),
        (ReasonCode.UNVOICED, pure_tone),
        (ReasonCode.DAMAGED, np.r_[synthesize_speech(), np.nan]),
        (ReasonCode.EMPTY, []),
    ]
    expected_codes = {
        write_wav(tmp_path / f"{index}.wav", samples): code for index, (code, samples) in enumerate(signal_cases)
    }
    for code, content in [(ReasonCode.UNDECODABLE, b"not audio at all " * 50), (ReasonCode.EMPTY, b"")]:
        path = tmp_path / f"{code}.wav"
        path.write_bytes(content)
        expected_codes[path] = code
    expected_codes[tmp_path / "missing.wav"] = ReasonCode.FILE_NOT_FOUND

    table = psyvox.extract(expected_codes.keys())
    assert list(table["path"]) == [str(path) for path in expected_codes]
    assert list(table["status_code"]) == list(expected_codes.values())
    assert table["status"].is_unique  # Rows with the same code have different causes.
    features = table[list_set_columns(*DEFAULT_SETS)]
    # Two seconds of vowels have no turns or consonants, and are too short for the other sets' features.
    assert features.iloc[0].filter(regex="^(cepstra|f0|glottal|pdd|spectral.(?!unvoiced)|voice_quality)").notna().all()
    assert features.iloc[1:].isna().all(axis=None)


def test_extract_is_independent_of_jobs_and_cache(demo_table):
    progress_calls = []
    expected_table = psyvox.extract(demo_table, jobs=1, cache=False, progress=lambda *call: progress_calls.append(call))
    assert progress_calls == [("Measuring", completed_count, 36) for completed_count in range(37)]
    for _ in range(2):
        pd.testing.assert_frame_equal(psyvox.extract(demo_table, jobs=2), expected_table, check_exact=True)


def test_extract_preserves_input_columns(tmp_path):
    paths = [write_wav(tmp_path / "a.wav", synthesize_speech()), ""]
    input_table = pd.DataFrame({"path": paths, "speaker": "007", "status": "depressed"})
    table = psyvox.extract(input_table, features="f0")
    assert table[["speaker", "input.status", "status_code"]].to_numpy().tolist() == [
        ["007", "depressed", OK],
        ["007", "depressed", ReasonCode.NO_PATH],
    ]
    assert not any(column.startswith("pdd") for column in table)


def test_extract_drops_columns_of_previous_extraction(tmp_path):
    table = pd.DataFrame({"path": [write_wav(tmp_path / "a.wav", synthesize_speech())], "status": "remitted"})
    for set_name in ("pdd", "f0"):
        (tmp_path / "table.csv").write_bytes(serialize_csv(table))
        table = psyvox.extract(tmp_path / "table.csv", features=set_name)
    assert list(table.filter(regex=r"^(?!audio)")) == [
        "path",
        "input.status",
        "status",
        "status_code",
        "missing",
        "psyvox_analysis",
        *list_set_columns("f0"),
    ]
    assert list(table["input.status"]) == ["remitted"]


def test_cache_is_keyed_on_content_and_settings_and_recovers_from_corruption(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(tmp_path / "cache"))
    requested_sets = record_requested_sets(monkeypatch)

    def is_cache_miss(file_name, seed=0, **options):
        requested_sets.clear()
        psyvox.extract(write_wav(tmp_path / file_name, synthesize_speech(seed=seed)), jobs=1, **options)
        return bool(requested_sets)

    assert is_cache_miss("a.wav")
    assert not is_cache_miss("renamed.wav")
    assert not is_cache_miss("a.wav", features="f0")
    assert is_cache_miss("a.wav", seed=1)
    assert is_cache_miss("a.wav", air=True)

    cache_directory = cache_store.get_cache_usage().directory
    for path in cache_directory.iterdir():
        path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    assert is_cache_miss("a.wav")
    assert not is_cache_miss("a.wav")

    unrelated_path = cache_directory / "egemaps.csv"
    unrelated_path.touch()
    (cache_directory / ("0a" * 32)).write_text("an entry of release 0.1")
    cache_store.clear_cache()
    psyvox.extract(tmp_path / "a.wav", cache=False)
    assert list(cache_directory.iterdir()) == [unrelated_path]


def test_cache_entry_accumulates_sets_and_stores_frames(tmp_path, monkeypatch):
    monkeypatch.setenv("PSYVOX_CACHE_DIR", str(tmp_path / "cache"))
    path = write_wav(tmp_path / "a.wav", resample_through_8_khz(synthesize_speech()))
    expected_tables = {
        features: psyvox.extract(path, features=features, cache=False)
        for features in ("pdd_dct", "pdd,f0", None, "pdd")
    }
    requested_sets = record_requested_sets(monkeypatch)
    for features, expected_table in expected_tables.items():
        pd.testing.assert_frame_equal(psyvox.extract(path, features=features), expected_table, check_exact=True)
    psyvox.extract(path, bandwidth_hz=3900)
    (frames,) = psyvox.extract_frames(path, bandwidth_hz=3900)["frames"]
    remaining_sets = tuple(name for name in DEFAULT_SETS if name not in ("f0", "pdd", "pdd_dct"))
    assert requested_sets == [("pdd_dct",), ("f0", "pdd"), remaining_sets, DEFAULT_SETS]
    np.testing.assert_array_equal(frames.cepstra, psyvox.analyze(path, bandwidth_hz=3900).voiced_frames().cepstra)


def test_extract_frames_attaches_speaker_and_sex(tmp_path):
    wideband_path = write_wav(tmp_path / "a.wav", synthesize_speech())
    narrowband_path = write_wav(tmp_path / "b.wav", resample_through_8_khz(synthesize_speech()))
    paths = [wideband_path, narrowband_path, wideband_path]
    input_table = pd.DataFrame({"path": paths, "speaker": ["p1", "p1", "n/a"], "gender": ["", "female", ""]})
    table = psyvox.extract_frames(input_table)
    assert list(table["status_code"]) == [OK, ReasonCode.NARROW_BAND, OK]
    assert "3900" in table["status"][1]
    assert "5000" in table["status"][1]
    assert [frames and (frames.speaker, frames.sex) for frames in table["frames"]] == [("p1", "F"), None, (None, None)]


@pytest.mark.parametrize(("parameter", "value"), [("features", "mfcc"), ("jobs", 0)])
def test_extract_rejects_invalid_parameter(parameter, value):
    with pytest.raises(psyvox.InputError) as excinfo:
        psyvox.extract("a.wav", **{parameter: value})
    assert excinfo.value.code == ErrorCode.INVALID_PARAMETER
    assert excinfo.value.parameter == parameter
    assert repr(value) in str(excinfo.value)
