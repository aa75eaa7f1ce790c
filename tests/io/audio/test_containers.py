"""Concatenated and truncated files, and the formats that need more than FFmpeg's defaults."""

import struct
from itertools import pairwise

import av
import numpy as np
import pytest
import soxr

import psyvox
from psyvox.corpus.file_discovery import list_recordings
from psyvox.io.audio import byte_range, headers
from psyvox.io.audio.decoding import decode_audio
from psyvox.reasons import ReasonCode
from tests.io.assertions import expect_recording_error
from tests.support import synthesize_speech

SPEECH = synthesize_speech(4)
PCM_SAMPLES = np.rint(SPEECH * 2**15).astype(np.int16)
FORMATS = {
    "wav": ("pcm_s24le", "wav", {}),
    "rf64": ("pcm_s16le", "wav", {"rf64": "always"}),
    "aiff": ("pcm_s16be", "aiff", {}),
    "w64": ("pcm_s16le", "w64", {}),
    "caf": ("pcm_s16be", "caf", {}),
    "au": ("pcm_s16be", "au", {}),
    "flac": ("flac", "flac", {}),
    "mp3": ("libmp3lame", "mp3", {}),
    "mp3 without id3": ("libmp3lame", "mp3", {"id3v2_version": "0"}),
    "mp3 without xing": ("libmp3lame", "mp3", {"write_xing": "0"}),
    "adts": ("aac", "adts", {}),
    "m4a": ("aac", "mp4", {}),
    "fragmented mp4": ("aac", "mp4", {"movflags": "empty_moov", "frag_duration": "1000000"}),
    "opus": ("libopus", "ogg", {}),
    "ogg flac": ("flac", "ogg", {}),
    "webm": ("libopus", "webm", {}),
    "live webm": ("libopus", "webm", {"live": "1", "cluster_time_limit": "1000"}),
    "wma": ("wmav2", "asf", {}),
}
UNDECLARED_LENGTH_FORMATS = (
    "w64", "caf", "au", "mp3 without xing", "adts", "fragmented mp4", "opus", "ogg flac", "live webm", "wma",
)  # fmt: skip


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording"


def encode_bytes(path, format_name, samples=SPEECH, rate_hz=48000):
    codec, container, options = FORMATS[format_name]
    with av.open(str(path), "w", format=container, container_options=options) as output:
        stream = output.add_stream(codec, rate=rate_hz, layout="mono")
        stream.codec_context.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, 16000, rate_hz)[None], format="flt", layout="mono")
        frame.sample_rate = rate_hz
        frame.pts = 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return path.read_bytes()


def decode_bytes(path, file_bytes):
    path.write_bytes(file_bytes)
    return np.concatenate([block.samples for block in decode_audio(path)])


def analyze_bytes(path, file_bytes, **options):
    path.write_bytes(file_bytes)
    return psyvox.analyze(path, **options)


def count_file_warnings(path):
    return sum(path.name in warning for warning in psyvox.check(path.parent, jobs=1).warnings)


def build_wav(sample_data, *, byte_order="<", format_tag=1, sample_bytes=2, channel_count=1, declared_size=None):
    frame_bytes = sample_bytes * channel_count
    fields = (format_tag, channel_count, 16000, 16000 * frame_bytes, frame_bytes, 8 * sample_bytes)
    header = struct.pack(f"{byte_order}I4s4sIHHIIHH", 36 + len(sample_data), b"WAVE", b"fmt ", 16, *fields)
    size_field = struct.pack(f"{byte_order}I", len(sample_data) if declared_size is None else declared_size)
    return (b"RIFF" if byte_order == "<" else b"RIFX") + header + b"data" + size_field + sample_data


@pytest.mark.parametrize("format_name", FORMATS)
def test_decode_audio_reads_all_concatenated_parts(path, format_name):
    encoded_files = [encode_bytes(path, format_name, synthesize_speech(3, seed=seed)) for seed in range(3)]
    expected = np.concatenate([decode_bytes(path, file_bytes) for file_bytes in encoded_files])
    samples = decode_bytes(path, b"".join(encoded_files))
    if format_name == "adts":  # one stream, so the decoder's state carries over
        assert len(samples) == len(expected)
    else:
        np.testing.assert_array_equal(samples, expected)
    full_analysis = psyvox.analyze(path)
    assert full_analysis.origin.missing_s == 0
    range_analysis = psyvox.analyze(path, start_s=7, end_s=8)
    assert np.corrcoef(range_analysis.samples, full_analysis.samples[7 * 16000 : 8 * 16000])[0, 1] > 0.99


@pytest.mark.parametrize("declared_size", [None, 0, 0xFFFFFFFF])
def test_scan_wav_splits_parts_of_random_sizes(path, monkeypatch, declared_size):
    monkeypatch.setattr(byte_range, "_SEARCH_BYTES", 61)
    monkeypatch.setattr(headers, "_MIN_CACHED_BYTES", 0)
    boundaries = np.r_[0, np.cumsum(np.random.default_rng(0).integers(100, 3000, 20)), len(PCM_SAMPLES)]
    chunks = [
        build_wav(PCM_SAMPLES[start:end].tobytes(), declared_size=declared_size) for start, end in pairwise(boundaries)
    ]
    np.testing.assert_array_equal(decode_bytes(path, b"".join(chunks))[:, 0] * 2**15, PCM_SAMPLES)


def test_scan_mpeg_frames_splits_at_id3v1_tags(path):
    file_bytes = encode_bytes(path, "mp3 without xing")
    frames = file_bytes[file_bytes.index(b"\xff\xfb") :] + b"TAG".ljust(128, b"x")
    result = analyze_bytes(path, frames * 2)
    assert result.duration_s == pytest.approx(8, abs=0.1)
    assert result.origin.missing_s == 0


@pytest.mark.parametrize("format_name", ["wav", "mp3", "opus", "live webm"])
def test_scan_parts_reports_truncated_part(path, format_name):
    file_bytes = encode_bytes(path, format_name)
    truncated_bytes = file_bytes[: len(file_bytes) * 6 // 10 + 1]
    analysis = analyze_bytes(path, file_bytes + truncated_bytes + file_bytes)
    assert analysis.duration_s == pytest.approx(10.2, abs=0.4)
    assert analysis.origin.missing_s == np.inf
    assert psyvox.analyze(path, end_s=3).origin.missing_s == 0
    assert psyvox.analyze(path, start_s=8).origin.missing_s == 0
    expected_s = pytest.approx(1.6, abs=0.1) if format_name in ("wav", "mp3") else np.inf
    assert analyze_bytes(path, file_bytes + truncated_bytes).origin.missing_s == expected_s


def test_scan_wav_reports_final_part_without_samples(path):
    file_bytes = build_wav(PCM_SAMPLES.tobytes())
    assert analyze_bytes(path, file_bytes + file_bytes[:44]).origin.missing_s == np.inf
    assert analyze_bytes(path, file_bytes + file_bytes[:20]).origin.missing_s == np.inf
    assert analyze_bytes(path, file_bytes + build_wav(b"")).origin.missing_s == 0


def test_decode_audio_rejects_parts_with_different_rates(path):
    file_bytes = encode_bytes(path, "wav") + encode_bytes(path, "wav", rate_hz=16000)
    with expect_recording_error(ReasonCode.FORMAT_CHANGE):
        analyze_bytes(path, file_bytes)


@pytest.mark.parametrize("format_name", UNDECLARED_LENGTH_FORMATS)
def test_read_audio_reports_unknown_truncation_as_infinite(path, format_name):
    file_bytes = encode_bytes(path, format_name)
    assert psyvox.analyze(path).origin.missing_s == 0
    for size in np.random.default_rng(1).integers(len(file_bytes) // 2, len(file_bytes) * 3 // 4, 4):
        assert analyze_bytes(path, file_bytes[:size]).origin.missing_s == np.inf
    assert psyvox.analyze(path, end_s=0.5).origin.missing_s == 0
    with expect_recording_error(ReasonCode.TRUNCATED):
        psyvox.analyze(path, end_s=4)


@pytest.mark.parametrize("rate_hz", [8000, 22050, 44100])
def test_scan_mpeg_frames_computes_frame_size_of_each_version(path, rate_hz):
    file_bytes = encode_bytes(path, "mp3 without xing", rate_hz=rate_hz)
    assert psyvox.analyze(path).origin.missing_s == 0
    assert analyze_bytes(path, file_bytes[:-1]).origin.missing_s == np.inf


def test_scan_ogg_reports_truncation_between_pages(path):
    file_bytes = encode_bytes(path, "opus")
    assert analyze_bytes(path, file_bytes[: file_bytes.rindex(b"OggS")]).origin.missing_s == np.inf
    assert analyze_bytes(path, file_bytes + b"TAG".ljust(128)).origin.missing_s == 0


def test_scan_matroska_accepts_unknown_cluster_sizes(path):
    header_bytes, *clusters = encode_bytes(path, "live webm").split(b"\x1f\x43\xb6\x75")
    bodies = [cluster[9 - cluster[0].bit_length() :] for cluster in clusters]
    file_bytes = (b"\x1f\x43\xb6\x75\x01" + b"\xff" * 7).join([header_bytes, *bodies])
    analysis = analyze_bytes(path, file_bytes)
    assert analysis.duration_s == pytest.approx(4, abs=0.05)
    assert analysis.origin.missing_s == 0
    assert analyze_bytes(path, file_bytes[: len(file_bytes) // 2]).origin.missing_s == np.inf


def test_extract_and_check_report_unknown_truncation(tmp_path):
    path = tmp_path / "a.opus"
    file_bytes = encode_bytes(path, "opus")
    intact_warning_count = count_file_warnings(path)
    path.write_bytes(file_bytes[: len(file_bytes) * 2 // 3])
    row = psyvox.extract(path, features="f0", jobs=1).iloc[0]
    assert (row["status_code"], row["audio.lacking_s"]) == ("ok", np.inf)
    assert "audio.lacking_s" in row["missing"]
    assert count_file_warnings(path) == intact_warning_count + 1


@pytest.mark.parametrize("declared_size", [None, 0])
@pytest.mark.parametrize(("format_tag", "dtype"), [(1, "i2"), (1, "i4"), (3, "f4"), (3, "f8")])
def test_decode_audio_reads_big_endian_wav(path, format_tag, dtype, declared_size):
    stereo_samples = np.c_[PCM_SAMPLES, PCM_SAMPLES // 2]
    options = {
        "format_tag": format_tag,
        "sample_bytes": int(dtype[1]),
        "channel_count": 2,
        "declared_size": declared_size,
    }
    encoded_files = [
        build_wav(stereo_samples.astype(byte_order + dtype).tobytes(), byte_order=byte_order, **options)
        for byte_order in "<>"
    ]
    np.testing.assert_array_equal(*(decode_bytes(path, file_bytes) for file_bytes in encoded_files))


def test_scan_wav_rejects_big_endian_adpcm(path):
    with expect_recording_error(ReasonCode.UNDECODABLE):
        analyze_bytes(path, build_wav(PCM_SAMPLES.tobytes(), byte_order=">", format_tag=2))


def test_decode_audio_reads_kaypentax_nsp(path):
    header = struct.pack(
        "<4sI20sIIhh", b"HEDR", 32, b"Jan 01 00:00:00 2020", 50000, len(PCM_SAMPLES), PCM_SAMPLES.max(), -1
    )
    body = header + struct.pack("<4sI", b"SDA_", PCM_SAMPLES.nbytes) + PCM_SAMPLES.tobytes()
    file_bytes = struct.pack("<8sI", b"FORMDS16", len(body)) + body
    np.testing.assert_array_equal(decode_bytes(path, file_bytes)[:, 0] * 2**15, PCM_SAMPLES)
    result = psyvox.analyze(path)
    assert (result.origin.source.rate_hz, result.origin.missing_s) == (50000, 0)


def test_list_recordings_finds_uncommon_extensions(tmp_path):
    file_bytes = encode_bytes(tmp_path / "a.qta", "m4a")
    for file_name in ("b.NSP", "c.3ga", "d.ts"):
        (tmp_path / file_name).write_bytes(file_bytes)
    (tmp_path / "script.ts").write_text("export const answer = 42;\n")
    assert [file.name for file in list_recordings(tmp_path)] == ["a.qta", "b.NSP", "c.3ga", "d.ts"]
