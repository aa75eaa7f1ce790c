import struct

import av
import numpy as np
import pandas as pd
import pytest
import soxr

import psyvox
from psyvox.dsp.core import stft
from psyvox.dsp.pdd.pipeline import compute_pdd_blocks
from psyvox.dsp.pitch.candidates import find_pitch_candidates
from psyvox.dsp.pitch.srh import track_pitch_srh
from psyvox.dsp.quality import bandwidth
from psyvox.io.audio import decoding, loading
from psyvox.reasons import ReasonCode
from tests.io.assertions import expect_recording_error
from tests.support import analyze_samples, synthesize_speech, write_encoded_audio, write_wav

SPEECH = (np.rint(synthesize_speech() * 2**15) / 2**15).astype(np.float32)
REFERENCE_ANALYSIS = analyze_samples(SPEECH)


def assert_same_signal(samples, expected=REFERENCE_ANALYSIS.samples):
    np.testing.assert_allclose(samples / samples.std(), expected / expected.std(), atol=1e-3)


@pytest.mark.parametrize(
    ("codec", "container"),
    [
        ("pcm_s16le", "wav"),
        ("pcm_s24le", "wav"),
        ("pcm_s32le", "wav"),
        ("pcm_s64le", "wav"),
        ("pcm_f32le", "wav"),
        ("pcm_f64le", "wav"),
        ("pcm_s16le", "w64"),
        ("pcm_s16be", "caf"),
        ("flac", "flac"),
        ("pcm_s16be", "aiff"),
        ("alac", "mp4"),
    ],
)
def test_read_audio_decodes_lossless_formats_exactly_despite_extension(tmp_path, codec, container):
    path = write_encoded_audio(tmp_path / "50% \u00e9.mp3", SPEECH, codec, container)
    np.testing.assert_array_equal(psyvox.analyze(path).samples, REFERENCE_ANALYSIS.samples)


@pytest.mark.parametrize(
    ("codec", "container", "rate_hz"),
    [
        ("pcm_u8", "wav", 22050),
        ("pcm_mulaw", "wav", 8000),
        ("pcm_alaw", "wav", 8000),
        ("adpcm_ms", "wav", 16000),
        ("adpcm_ima_wav", "wav", 16000),
        ("libmp3lame", "mp3", 44100),
        ("aac", "mp4", 44100),
        ("libopus", "ogg", 48000),
        ("libopus", "webm", 48000),
        ("wmav2", "asf", 44100),
    ],
)
def test_read_audio_preserves_pitch_and_duration_of_lossy_formats(tmp_path, codec, container, rate_hz):
    result = psyvox.analyze(write_encoded_audio(tmp_path / "recording", SPEECH, codec, container, rate_hz))
    assert result.duration_s == pytest.approx(2, abs=0.08)
    assert np.nanmedian(result.pitch.values) == pytest.approx(np.nanmedian(REFERENCE_ANALYSIS.pitch.values), rel=0.02)


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1), (0, 1, 0, -1, 1, 0, 0, 0, 1, 0)])
def test_downmix_corrects_silent_and_inverted_channels(tmp_path, gains):
    assert_same_signal(psyvox.analyze(write_wav(tmp_path / "a.wav", np.outer(SPEECH, gains))).samples)


@pytest.mark.parametrize(
    "samples", [(SPEECH * 2**15).astype(np.int16), (SPEECH * 2**15).astype(int).tolist(), np.stack([SPEECH, SPEECH])]
)
def test_prepare_audio_array_accepts_any_dtype_and_layout(samples):
    assert_same_signal(analyze_samples(samples).samples)


def test_read_audio_selects_channel_and_time_range(tmp_path):
    right_channel = np.concatenate([synthesize_speech(5, seed=1), SPEECH, synthesize_speech(1, seed=2)])
    path = write_wav(tmp_path / "a.wav", np.c_[synthesize_speech(8, seed=3), right_channel])
    assert_same_signal(psyvox.analyze(path, channel=2, start_s=5, end_s=7).samples)
    for options, expected_code, quoted_value in [
        ({"channel": 3}, ReasonCode.CHANNEL_NOT_FOUND, " 3"),
        ({"start_s": 9}, ReasonCode.SELECTION_OUT_OF_RANGE, "8.00"),
        ({"end_s": 20}, ReasonCode.SELECTION_OUT_OF_RANGE, "8.00"),
    ]:
        with expect_recording_error(expected_code, quoted_value):
            psyvox.analyze(path, **options)


@pytest.mark.parametrize("declared_size", [0, 8000, 0xFFFFFFFF])
def test_read_audio_ignores_stale_wav_length(tmp_path, declared_size):
    path = write_encoded_audio(tmp_path / "a.wav", SPEECH, "pcm_s16le", "wav")
    leading_bytes, _, trailing_bytes = path.read_bytes().partition(b"data")
    path.write_bytes(leading_bytes + b"data" + declared_size.to_bytes(4, "little") + trailing_bytes[4:])
    np.testing.assert_array_equal(psyvox.analyze(path).samples, REFERENCE_ANALYSIS.samples)


def test_read_audio_ignores_trailing_wav_chunk(tmp_path):
    path = write_wav(tmp_path / "a.wav", SPEECH)
    path.write_bytes(path.read_bytes() + b"iXML" + (2000).to_bytes(4, "little") + b"x" * 2000)
    assert psyvox.analyze(path).duration_s == 2


def test_read_audio_accepts_non_utf8_tags(tmp_path):
    path = write_encoded_audio(tmp_path / "a.wav", SPEECH, "pcm_s16le", "wav")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Jos\xe9"))
    assert psyvox.analyze(path).duration_s == 2


def test_read_audio_accepts_truncated_flac_and_rejects_corrupt_flac(tmp_path):
    path = write_encoded_audio(tmp_path / "a.flac", synthesize_speech(6), "flac", "flac")
    file_bytes = path.read_bytes()
    path.write_bytes(file_bytes[: len(file_bytes) // 2])
    assert 2 < psyvox.analyze(path).duration_s < 3.5
    path.write_bytes(file_bytes[: len(file_bytes) // 2] + b"\xaa" * 9000 + file_bytes[len(file_bytes) // 2 + 9000 :])
    with expect_recording_error(ReasonCode.DAMAGED):
        psyvox.analyze(path)


def test_read_audio_rejects_playlist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "other.wav", SPEECH)
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile other.wav\n")
    with av.open("list.wav") as unrestricted_container:
        assert unrestricted_container.streams.audio
    with expect_recording_error(ReasonCode.UNDECODABLE):
        psyvox.analyze("list.wav")


def test_duration_limit_applies_to_selection(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MAX_DURATION_HOURS", 6 / 3600)
    path = write_wav(tmp_path / "a.wav", synthesize_speech(10))
    for source, options in [(path, {}), (synthesize_speech(10), {"sample_rate": 16000})]:
        with expect_recording_error(ReasonCode.LIMIT_EXCEEDED):
            psyvox.analyze(source, **options)
    assert psyvox.analyze(path, start_s=7, end_s=9).duration_s == 2


def test_read_audio_decodes_sphere_and_rf64(tmp_path):
    pcm_bytes = (SPEECH * 2**15).astype("<i2").tobytes()
    fields = f"sample_count -i {len(SPEECH)}\nsample_rate -i 16000\nchannel_count -i 1\nsample_n_bytes -i 2\n"
    sphere_header = f"NIST_1A\n   1024\n{fields}sample_byte_format -s2 01\nsample_coding -s3 pcm\nend_head\n"
    format_chunk = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, 16000, 32000, 2, 16)
    ds64_chunk = struct.pack("<4sIQQQI", b"ds64", 28, len(pcm_bytes) + 72, len(pcm_bytes), len(SPEECH), 0)
    rf64_header = b"RF64\xff\xff\xff\xffWAVE" + ds64_chunk + format_chunk + b"data\xff\xff\xff\xff"
    stale_rf64_header = rf64_header.replace(ds64_chunk, struct.pack("<4sIQQQI", b"ds64", 28, 8072, 8000, 4000, 0))
    for header in (sphere_header.encode().ljust(1024), rf64_header, stale_rf64_header):
        (tmp_path / "a").write_bytes(header + pcm_bytes)
        np.testing.assert_array_equal(psyvox.analyze(tmp_path / "a").samples, REFERENCE_ANALYSIS.samples)


def write_video(path, samples, *, delay_s=0):
    with av.open(str(path), "w", format="mp4") as output:
        video_stream = output.add_stream("mpeg4", rate=1, width=16, height=16)
        if samples is not None:
            audio_stream = output.add_stream("alac", rate=16000, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate = 16000
            frame.pts = delay_s * 16000
            output.mux([*audio_stream.encode(frame), *audio_stream.encode(None)])
        for _ in range(30):
            output.mux(video_stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        output.mux(video_stream.encode(None))
    return path


def test_read_audio_handles_delayed_short_and_absent_video_audio(tmp_path):
    path = write_video(tmp_path / "a.mp4", np.r_[SPEECH, synthesize_speech(6, seed=1), SPEECH], delay_s=3)
    full_analysis = psyvox.analyze(path)
    assert full_analysis.duration_s == 10
    assert full_analysis.origin.missing_s == 0
    for start_s in (3, 11):
        assert_same_signal(psyvox.analyze(path, start_s=start_s, end_s=start_s + 2).samples)
    early_turn_analysis = psyvox.analyze(path, segments=[(1, 5)])
    assert early_turn_analysis.turns_s.tolist() == [[3, 5]]
    assert_same_signal(early_turn_analysis.samples[48000:])
    with expect_recording_error(ReasonCode.NO_AUDIO_TRACK):
        psyvox.analyze(write_video(tmp_path / "b.mp4", None))


@pytest.mark.parametrize(
    ("codec", "container", "rate_hz"),
    [
        ("pcm_s16le", "wav", 44100),
        ("adpcm_ima_wav", "wav", 16000),
        ("flac", "flac", 16000),
        ("libmp3lame", "mp3", 44100),
        ("aac", "mp4", 44100),
        ("libopus", "ogg", 48000),
        ("wmav2", "asf", 44100),
    ],
)
def test_decode_audio_seek_matches_sequential_decoding(tmp_path, monkeypatch, codec, container, rate_hz):
    path = write_encoded_audio(tmp_path / "a", synthesize_speech(14), codec, container, rate_hz)
    has_seeked = next(decoding.decode_audio(path, start_s=11)).position > 8 * rate_hz
    assert has_seeked == (codec not in ("adpcm_ima_wav", "wmav2"))
    seeked_samples = psyvox.analyze(path, start_s=11, end_s=13).samples
    with pytest.raises(psyvox.RecordingError, match=r"1(4\.0|3\.9)") as excinfo:
        psyvox.analyze(path, start_s=60)
    assert excinfo.value.code == ReasonCode.SELECTION_OUT_OF_RANGE
    monkeypatch.setattr(decoding, "_MIN_SEEK_S", np.inf)
    np.testing.assert_allclose(seeked_samples, psyvox.analyze(path, start_s=11, end_s=13).samples, atol=2e-3)


@pytest.mark.parametrize(
    ("codec", "container"),
    [("pcm_s16le", "wav"), ("pcm_s16be", "aiff"), ("flac", "flac"), ("libmp3lame", "mp3"), ("libopus", "webm")],
)
def test_read_audio_reports_truncated_duration(tmp_path, codec, container):
    path = write_encoded_audio(tmp_path / "a", synthesize_speech(8), codec, container, 48000)
    assert psyvox.analyze(path).origin.missing_s == 0
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    result = psyvox.analyze(path)
    assert result.duration_s == pytest.approx(4, abs=0.6)
    assert result.duration_s + result.origin.missing_s == pytest.approx(8, abs=0.1)
    assert psyvox.analyze(path, end_s=2).origin.missing_s == 0
    with expect_recording_error(ReasonCode.TRUNCATED):
        psyvox.analyze(path, end_s=7)


def test_read_audio_rejects_stale_aiff_header(tmp_path):
    path = write_encoded_audio(tmp_path / "a", SPEECH, "pcm_s16be", "aiff")
    leading_bytes, _, trailing_bytes = path.read_bytes().partition(b"SSND")
    path.write_bytes(leading_bytes + b"SSND" + (8008).to_bytes(4, "big") + trailing_bytes[4:])
    with expect_recording_error(ReasonCode.TRUNCATED):
        psyvox.analyze(path)


@pytest.mark.parametrize("container", ["matroska", "mp4"])
def test_read_audio_preserves_timing_after_dropout(tmp_path, container):
    intact_path = write_encoded_audio(tmp_path / "intact", synthesize_speech(12), "libopus", container, 48000)
    dropout_path = tmp_path / "dropout"
    with av.open(str(intact_path)) as source, av.open(str(dropout_path), "w", format=container) as output:
        stream = output.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.pts is not None and not 2 <= packet.pts * packet.time_base < 5:
                packet.stream = stream
                output.mux(packet)
    turns = [(0, 3), (8, 11)]
    result = psyvox.analyze(dropout_path, segments=turns)
    expected = psyvox.analyze(intact_path, segments=turns)
    assert result.origin.missing_s == pytest.approx(1, abs=0.03)
    assert np.isnan(result.pitch.values[205:300]).all()
    assert np.nanmedian(np.abs(result.pitch.values - expected.pitch.values)[800:]) < 0.3


def test_read_audio_rejects_truncated_m4a(tmp_path):
    path = write_encoded_audio(tmp_path / "a.m4a", SPEECH, "aac", "mp4")
    path.write_bytes(path.read_bytes()[:-2000])
    with expect_recording_error(ReasonCode.UNDECODABLE, "mp4"):
        psyvox.analyze(path)


@pytest.mark.parametrize(("shape", "rate_hz", "quoted_value"), [((99, 33), 16000, " 33 "), (99, 800000, "800000")])
def test_read_audio_enforces_channel_and_rate_limits(tmp_path, shape, rate_hz, quoted_value):
    with expect_recording_error(ReasonCode.LIMIT_EXCEEDED, quoted_value):
        psyvox.analyze(write_wav(tmp_path / "a.wav", np.zeros(shape), rate_hz))


@pytest.mark.parametrize("pitch", ["viterbi", "srh"])
def test_extract_is_invariant_to_block_size(tmp_path, monkeypatch, pitch):
    """The second channel is inverted and starts after the first block, so the initial mix weights must be revised."""
    left_channel = soxr.resample(synthesize_speech(12), 16000, 44100).clip(-0.15, 0.15)
    path = write_wav(
        tmp_path / "a.wav", np.c_[left_channel, -left_channel * (np.arange(len(left_channel)) > 3 * 44100)], 44100
    )
    table = pd.DataFrame({"path": path, "segments": ["", "1-5 6.5-11"]})
    options = {"pitch": pitch, "bandwidth_hz": 6000, "cache": False, "jobs": 1}
    expected_table = psyvox.extract(table, **options)
    downmix = psyvox.analyze(path).samples
    assert downmix[:40000].std() / downmix[50000:].std() == pytest.approx(0.5, abs=0.1)
    monkeypatch.setattr(decoding, "BLOCK_SAMPLES", 3001)
    monkeypatch.setattr(bandwidth, "_BLOCK_LENGTH", 7001)
    np.testing.assert_array_equal(psyvox.analyze(path).samples, downmix)
    monkeypatch.setitem(track_pitch_srh.__kwdefaults__, "block_frames", 97)
    monkeypatch.setitem(find_pitch_candidates.__kwdefaults__, "block_frames", 97)
    monkeypatch.setitem(compute_pdd_blocks.__kwdefaults__, "block_instants", 111)
    monkeypatch.setattr(stft, "_BLOCK_FRAMES", 53)
    pd.testing.assert_frame_equal(psyvox.extract(table, **options), expected_table, atol=1e-4)
