import os

import pandas as pd
import pytest

from psyvox import extract, read_corpus
from psyvox.reasons import ReasonCode
from tests.support import synthesize_speech, write_wav


def test_read_corpus_lists_audio_without_hidden_files(tmp_path):
    for name in ["b/2.WAV", "a/1.flac", "a/._1.flac", ".DS_Store", ".trash/3.wav", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert read_corpus(tmp_path).resolve_audio_paths() == [tmp_path / "a/1.flac", tmp_path / "b/2.WAV"]


def test_path_resolution_normalizes_separators_and_unicode(tmp_path):
    (tmp_path / "audio").mkdir()
    expected_path = tmp_path / "audio" / "Jose\u0301.wav"
    expected_path.touch()
    (tmp_path / "recordings.csv").write_text("path\naudio\\Jos\u00e9.wav\n", encoding="utf-8")
    (actual_path,) = read_corpus(tmp_path).resolve_audio_paths()
    assert actual_path.samefile(expected_path)


def test_read_corpus_visits_linked_directories_once(tmp_path):
    for directory_name in ("corpus", "elsewhere"):
        (tmp_path / directory_name).mkdir()
    (tmp_path / "elsewhere/a.wav").touch()
    (tmp_path / "corpus/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "corpus")
    assert read_corpus(tmp_path / "corpus").resolve_audio_paths() == [tmp_path / "corpus/link/a.wav"]


@pytest.mark.parametrize(
    ("path_cell", "expected_path"),
    [
        ("AUDIO/a: 50%.WAV", "audio/a: 50%.wav"),
        ("audio/a: 50%", "audio/a: 50%.wav"),
        ("audio/7", "audio/007.m4a"),
        ("audio/twice", None),
        ("audio/a\0.wav", None),
    ],
)
@pytest.mark.skipif(os.name != "posix", reason="a name has a colon")
def test_path_resolution_requires_unique_inexact_match(tmp_path, path_cell, expected_path):
    (tmp_path / "audio").mkdir()
    for name in ("a: 50%.wav", "a: 50%.TextGrid", "007.m4a", "twice.wav", "twice.mp3"):
        (tmp_path / "audio" / name).touch()
    (file,) = read_corpus(pd.DataFrame({"path": [f"{tmp_path}/{path_cell}"]})).resolve_audio_paths()
    assert file.samefile(tmp_path / expected_path) if expected_path else not file.is_file()


def test_missing_file_status_has_directory_or_encoding_hint(tmp_path):
    write_wav(tmp_path / "old/a.wav", synthesize_speech())
    (tmp_path / "t.csv").write_text("path\nC:\\study\\a.wav\nb\u00e9.wav\n", encoding="utf-8")
    table = extract(tmp_path / "t.csv")
    assert list(table["status_code"]) == [ReasonCode.FILE_NOT_FOUND] * 2
    moved_status, garbled_status = table["status"]
    assert "'old'" in moved_status
    assert "`encoding`" in garbled_status
