import base64
import hashlib
import html
import io
import re

import numpy as np
import pandas as pd
import pytest
import scipy.io.wavfile
from typer.testing import CliRunner

import psyvox
from psyvox.cli.app import app
from psyvox.errors import ErrorCode
from psyvox.reasons import ReasonCode
from psyvox.report import inspection
from tests.support import analyze_samples, format_daic_transcript, synthesize_interview, synthesize_speech, write_wav


def run_inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


def find_psyvox_error(exception):
    """Return the `PsyvoxError` in the chain of exceptions that ended a command."""
    while not isinstance(exception, psyvox.PsyvoxError):
        exception = exception.__context__
    return exception


def decode_embedded_audio(page):
    wav_bytes = base64.b64decode(re.search(r'audio/wav;base64,([^"]*)', page)[1])
    _, samples = scipy.io.wavfile.read(io.BytesIO(wav_bytes))
    return samples


def test_inspection_page_is_self_contained_and_allows_only_player_script(tmp_path):
    audio_path = write_wav(tmp_path / "<img src=x onerror=alert(1)>.wav", synthesize_speech(12))
    assert run_inspect(audio_path, "-o", tmp_path / "a.html").exit_code == 0
    page = (tmp_path / "a.html").read_text()
    assert "<img src=x" not in page
    assert [url[:10] for url in re.findall(r'src="([^"]*)"', page)] == ["data:audio", "data:image", "data:image"]
    (script,) = re.findall(r"<script>(.*?)</script>", page, re.DOTALL)
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"script-src 'sha256-{script_hash}'" in page
    assert np.corrcoef(decode_embedded_audio(page), synthesize_speech(12))[0, 1] > 0.9999


def test_inspect_exports_tracks_with_file_times_as_csv_and_parquet(tmp_path):
    audio_path = write_wav(tmp_path / "a.wav", synthesize_speech(4))
    assert run_inspect(audio_path, "--start", 1, "-o", tmp_path / "a.csv", "-o", tmp_path / "a.parquet").exit_code == 0
    table = pd.read_parquet(tmp_path / "a.parquet")
    analysis = psyvox.analyze(audio_path, start_s=1)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), table, check_dtype=False, rtol=1e-6)
    assert table.notna().any().all()
    np.testing.assert_allclose(table["time_s"], 1 + analysis.pitch.times_s)
    np.testing.assert_allclose(table["f0_hz"], analysis.pitch.values, rtol=1e-6)
    np.testing.assert_allclose(table["pdd_all_rad"], analysis.pdd.values.mean(axis=1), rtol=1e-4)
    assert table["pause"].sum() / 100 == pytest.approx(np.diff(analysis.timing.pauses_s).sum())
    assert table["nucleus"].sum() == len(analysis.nuclei_s)


def test_write_inspection_excludes_interviewer_turns(tmp_path):
    samples, participant_turns = synthesize_interview(2)
    (tmp_path / "a.csv").write_text(format_daic_transcript(participant_turns))
    analysis = psyvox.analyze(write_wav(tmp_path / "a.wav", samples), segments=tmp_path / "a.csv")
    psyvox.write_inspection(analysis, tmp_path / "a.html")
    assert not decode_embedded_audio((tmp_path / "a.html").read_text())[:32000].any()
    assert psyvox.track_table(analysis).set_index("time_s")[:1.99].isna().all(axis=None)
    with pytest.raises(psyvox.OutputError, check=lambda error: error.code == ErrorCode.OUTPUT_IS_INPUT):
        psyvox.write_tracks(analysis, tmp_path / "a.csv")


@pytest.mark.parametrize(
    "samples", [np.zeros(16000), np.random.default_rng(0).standard_normal(16000), synthesize_speech()[:40]]
)
def test_inspect_reports_reason_for_unvoiced_recording(tmp_path, samples):
    audio_path = write_wav(tmp_path / "a.wav", samples)
    with pytest.raises(psyvox.RecordingError) as excinfo:
        psyvox.analyze(audio_path).require_voice()
    reason_detail = excinfo.value.reason.detail
    result = run_inspect(audio_path, "-o", tmp_path / "a.html", "-o", tmp_path / "a.csv")
    assert result.exit_code == 0
    assert reason_detail in result.output
    assert reason_detail in html.unescape((tmp_path / "a.html").read_text())
    assert pd.read_csv(tmp_path / "a.csv")["f0_hz"].isna().all()


def test_write_inspection_truncates_long_recording_and_gives_next_start(tmp_path, monkeypatch):
    monkeypatch.setattr(inspection, "MAX_DISPLAY_DURATION_S", 3)
    psyvox.write_inspection(analyze_samples(synthesize_speech(8), start_s=1), tmp_path / "a.html")
    page = html.unescape((tmp_path / "a.html").read_text())
    assert "--start 4<" in page
    assert len(decode_embedded_audio(page)) == 48000


@pytest.mark.parametrize(
    ("arguments", "expected_code"),
    [
        (["-o", "a.png"], ErrorCode.INVALID_OUTPUT_PATH),
        (["-o", "a.html", "--speaker", "P"], ErrorCode.CONFLICTING_PARAMETERS),
        (["-o", "a.html"], ReasonCode.FILE_NOT_FOUND),
    ],
)
def test_inspect_rejects_invalid_arguments_without_writing(tmp_path, monkeypatch, arguments, expected_code):
    monkeypatch.chdir(tmp_path)
    result = run_inspect("missing.wav", *arguments)
    assert result.exit_code == 1
    error = find_psyvox_error(result.exception)
    assert error.code == expected_code
    assert result.stderr
    assert not list(tmp_path.iterdir())
