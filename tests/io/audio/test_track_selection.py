import av
import numpy as np
import pytest
import soxr

import psyvox
from psyvox.io.audio.loading import read_audio
from psyvox.io.selection import Selection
from psyvox.reasons import ReasonCode
from tests.io.assertions import expect_recording_error
from tests.support import synthesize_speech

SPEECH = synthesize_speech(8)
OTHER_SPEECH = synthesize_speech(8, seed=5)
HISS = 2e-4 * np.random.default_rng(0).standard_normal(len(SPEECH))
SILENCE = np.zeros_like(SPEECH)


def write_tracks(path, tracks, codecs=("pcm_s16le", "pcm_s16le")):
    with av.open(str(path), "w") as output:
        streams = [output.add_stream(codec, rate=48000, layout="mono") for codec in codecs]
        for stream, samples in zip(streams, tracks, strict=True):
            resampled_samples = soxr.resample(np.asarray(samples, np.float32), 16000, 48000)
            frame = av.AudioFrame.from_ndarray(resampled_samples[None], format="flt", layout="mono")
            frame.sample_rate = 48000
            frame.pts = 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def assert_correlated(samples, expected):
    assert abs(np.corrcoef(samples[: len(expected)], expected)[0, 1]) > 0.95


@pytest.mark.parametrize(
    "second_track",
    [
        OTHER_SPEECH,
        0.02 * OTHER_SPEECH,
        SPEECH + 0.5 * OTHER_SPEECH * (np.arange(len(SPEECH)) > 7 * 16000),
        np.r_[SPEECH, OTHER_SPEECH],
    ],
    ids=["other speaker", "quiet speaker", "mix with a short second voice", "longer"],
)
def test_track_selection_is_required_for_distinct_tracks(tmp_path, second_track):
    path = write_tracks(tmp_path / "a.mov", [SPEECH, second_track])
    with expect_recording_error(ReasonCode.MULTIPLE_AUDIO_TRACKS, "`audio_track`"):
        psyvox.analyze(path)
    assert_correlated(psyvox.analyze(path, audio_track=1).samples, SPEECH)
    assert_correlated(psyvox.analyze(path, audio_track=2).samples, second_track)
    assert_correlated(psyvox.analyze(path, audio_track=2, start_s=6).samples, second_track[6 * 16000 :])


@pytest.mark.parametrize(
    ("tracks", "codecs"),
    [
        ((SPEECH, SPEECH), ("aac", "aac")),
        ((SPEECH, -0.3 * SPEECH), ("pcm_s16le", "ac3")),
        ((SPEECH, np.r_[np.zeros(500), SPEECH]), ("pcm_s16le", "aac")),
        ((SPEECH, SILENCE), ("aac", "aac")),
        ((SILENCE, SPEECH), ("pcm_s16le", "pcm_s16le")),
        ((HISS, SPEECH, SILENCE, SPEECH), ("pcm_s16le",) * 4),
    ],
    ids=["identical", "other gain and codec", "delayed", "second silent", "first silent", "camcorder"],
)
def test_track_selection_ignores_redundant_tracks(tmp_path, tracks, codecs):
    assert_correlated(psyvox.analyze(write_tracks(tmp_path / "a.mov", tracks, codecs)).samples, SPEECH)


@pytest.mark.parametrize("apac_index", [0, 1])
def test_track_selection_ignores_spatial_audio(tmp_path, apac_index):
    tracks = [(SPEECH, "aac")]
    tracks.insert(apac_index, (OTHER_SPEECH, "pcm_s16le"))
    path = write_tracks(tmp_path / "a.mov", *zip(*tracks, strict=True))
    path.write_bytes(b"apac".join(path.read_bytes().rsplit(b"sowt", 1)))
    assert_correlated(psyvox.analyze(path).samples, SPEECH)
    with expect_recording_error(ReasonCode.UNDECODABLE):
        psyvox.analyze(path, audio_track=apac_index + 1)


def test_track_selection_accepts_all_silent_tracks(tmp_path):
    assert not read_audio(write_tracks(tmp_path / "a.mov", [SILENCE, SILENCE]), Selection()).samples.any()


def test_track_selection_rejects_absent_track(tmp_path):
    with expect_recording_error(ReasonCode.TRACK_NOT_FOUND):
        psyvox.analyze(write_tracks(tmp_path / "a.mov", [SPEECH, SPEECH]), audio_track=3)
    with pytest.raises(psyvox.InputError, check=lambda error: error.parameter == "audio_track"):
        psyvox.analyze(SPEECH, sample_rate=16000, audio_track=2)
