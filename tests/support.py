"""Signals, files and reference data that several tests use."""

import html
import re
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
import scipy.io.wavfile
import soxr

import psyvox
from psyvox.dsp.synthesis import Voice, synthesize_running_speech

SHARED_DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
requires_shared_data = pytest.mark.skipif(
    not SHARED_DATA_DIRECTORY.is_dir(), reason="the reference recordings are not beside this checkout"
)

SCRIPT_INJECTION = "<script>alert(1)</script>"
NATURAL_VOICE = Voice(f0_hz=140, intonation_st=2, jitter=0.004, shimmer=0.03, breath=0.08)


def synthesize_speech(duration_s=2, seed=0):
    return synthesize_running_speech(NATURAL_VOICE, duration_s, seed=seed)


def analyze_samples(samples, **options):
    return psyvox.analyze(samples, sample_rate=16000, **options)


def resample_through_8_khz(samples):
    return soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000)


def write_wav(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.wavfile.write(path, rate, np.asarray(samples, np.float32))
    return path


def write_encoded_audio(path, samples, codec, container, rate=16000):
    """Write 16 kHz mono samples at another rate, with one of FFmpeg's encoders."""
    with av.open(str(path), "w", format=container) as container_file:
        stream = container_file.add_stream(codec, rate=rate, layout="mono")
        stream.codec_context.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, 16000, rate)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container_file.mux(stream.encode(frame))
        container_file.mux(stream.encode(None))
    return path


def read_demo_rows(table, *labels):
    """A demo's table with absolute paths: the rows of these classes, or all."""
    rows = pd.read_csv(table).drop(columns="psyvox_format")
    rows["path"] = [str(table.parent / path) for path in rows["path"]]
    return rows[rows["label"].isin(labels)].reset_index(drop=True) if labels else rows


def assert_safe_page(path, *, figure_count):
    """Check that a report runs and loads nothing, and return its text."""
    page = path.read_text(encoding="utf-8")
    assert "<script" not in page
    assert {address[:1] for address in re.findall(r'href="([^"]*)"', page)} <= {"#"}
    assert [address[:5] for address in re.findall(r'src="([^"]*)"', page)] == ["data:"] * figure_count
    return html.unescape(page)


def load_covarep_clips(**options):
    """Each reference clip's analysis, and COVAREP's results for it."""
    clips = sorted((SHARED_DATA_DIRECTORY / "covarep").glob("*.flac"))
    assert clips
    return [(psyvox.analyze(clip, pitch="srh", **options), np.load(clip.with_suffix(".npz"))) for clip in clips]


def sample_track(track, times_s):
    return track.values[np.rint(times_s * 100).astype(int)]


@contextmanager
def simulate_full_disk():
    """An empty file can still be made, and no byte can be written."""
    resource = pytest.importorskip("resource")
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


def synthesize_interview(turns=3, turn_s=2, seed=0, participant_hz=210):
    """An interviewer and a participant in turn, with no gap between them, and the participant's starts and ends."""
    voices = [
        replace(NATURAL_VOICE, f0_hz=95, breath=0.4),
        replace(NATURAL_VOICE, f0_hz=participant_hz, intonation_st=1),
    ]
    samples = np.concatenate(
        [synthesize_running_speech(voices[index % 2], turn_s, seed=seed + index) for index in range(2 * turns)]
    )
    return samples, [((2 * index + 1) * turn_s, (2 * index + 2) * turn_s) for index in range(turns)]


def format_daic_transcript(participant_spans, shift_s=0):
    """Ellie speaks before each of the participant's turns, for as long."""
    turns = [
        turn
        for start, end in participant_spans
        for turn in [(2 * start - end, start, "Ellie"), (start, end, "Participant")]
    ]
    lines = [f"{start + shift_s:.3f}\t{end + shift_s:.3f}\t{name}\tyes, i'm fine" for start, end, name in turns]
    return "\n".join(["start_time\tstop_time\tspeaker\tvalue", *lines, ""])
