import numpy as np
import pandas as pd
import pytest

import psyvox
from benchmarks.known_values import build_error_table, compare_timing_measures, measure_feature_set
from psyvox.dsp.synthesis import Voice, phrase, vowel
from psyvox.features.base import NOT_RUNNING_SPEECH_REASON
from tests.support import NATURAL_VOICE, SHARED_DATA_DIRECTORY, requires_shared_data, write_wav

# Ellie asks two questions. The first response has a latency of 0.8 s and a pause of 1 s; the second a latency of 0.4 s.
TURNS = [
    ("Ellie", 0.5, 1.5),
    ("Participant", 2.3, 3.3),
    ("Participant", 4.3, 5.3),
    ("Ellie", 6, 7),
    ("Participant", 7.4, 8.4),
]
EMODB_SYLLABLE_COUNTS = {
    "a01": 9,
    "a02": 9,
    "a04": 11,
    "a05": 18,
    "a07": 11,
    "b01": 15,
    "b02": 18,
    "b03": 22,
    "b09": 16,
    "b10": 14,
}


def extract_interview_timing(tmp_path, transcript_turns=TURNS, **columns):
    """Return the timing features of audio that follows `TURNS`, with ``transcript_turns`` as its transcript."""
    rng = np.random.default_rng(0)
    samples = 1e-4 * rng.standard_normal(9 * 16000)
    for _, start_s, _ in TURNS:
        samples[round(start_s * 16000) :][:16000] += phrase(NATURAL_VOICE, [0.25] * 4, rng)
    lines = [
        f"{start_s}\t{end_s}\t{speaker}\t{text[0] if text else 'yes'}"
        for speaker, start_s, end_s, *text in transcript_turns
    ]
    (tmp_path / "a.tsv").write_text("\n".join(["start_time\tstop_time\tspeaker\tvalue", *lines]))
    row = {"path": write_wav(tmp_path / "a.wav", samples), "segments": tmp_path / "a.tsv", **columns}
    return psyvox.extract(pd.DataFrame([row]), features="timing", cache=False).iloc[0]


@pytest.mark.parametrize("syllables_per_s", [2.5, 4, 6.5])
@pytest.mark.parametrize("f0_hz", [95, 220])
def test_timing_recovers_known_rates_and_pauses(syllables_per_s, f0_hz):
    results = build_error_table(
        compare_timing_measures(Voice(f0_hz=f0_hz, jitter=0.005, shimmer=0.03, breath=0.08), syllables_per_s)
    )
    np.testing.assert_allclose(results["found"], results["truth"], rtol=0.08)


def test_timing_recovers_known_voiced_and_unvoiced_durations():
    segments = []
    for duration_s in (0.2, 0.3, 0.4) * 3:
        segments += [vowel(Voice(f0_hz=200), duration_s), np.zeros(round(8000 * duration_s))]
    features = measure_feature_set(np.concatenate(segments), "timing")
    expected_values = {"voiced_mean_s": 0.3, "voiced_std_s": 0.087, "unvoiced_mean_s": 0.144, "unvoiced_std_s": 0.042}
    assert {name: features[name] for name in expected_values} == pytest.approx(expected_values, abs=0.015)


def test_timing_separates_pauses_from_latencies_by_previous_speaker(tmp_path):
    row = extract_interview_timing(tmp_path)
    assert row[["timing.latency_mean_s", "timing.pause_mean_s"]].tolist() == pytest.approx([0.6, 1], abs=0.04)
    unvoiced_segment_count = row["timing.voicing_rate_per_s"] * 3 - 2
    expected_unvoiced_s = 3 + 1 - row["audio.voiced_s"]
    assert row["timing.unvoiced_mean_s"] * unvoiced_segment_count == pytest.approx(expected_unvoiced_s, abs=0.1)
    assert row[["timing.speech_rate_per_s", "timing.pauses_per_min"]].tolist() == pytest.approx([3, 15], rel=0.03)


def test_latency_ends_at_speech_onset_despite_early_annotation(tmp_path):
    early_turns = [("Ellie", 0.5, 1.5), ("Participant", 1.5, 5.3), ("Ellie", 6, 7), ("Participant", 6.8, 8.4)]
    assert extract_interview_timing(tmp_path, early_turns)["timing.latency_mean_s"] == pytest.approx(0.6, abs=0.04)


@pytest.mark.parametrize(
    ("columns", "latency_s"),
    [({"start_s": 2}, 0.4), ({"end_s": 6}, 0.8), ({"skip_s": "1.8-2"}, 0.4), ({"start_s": 0.2}, 0.6)],
)
def test_latency_uses_only_fully_selected_gaps(tmp_path, columns, latency_s):
    assert extract_interview_timing(tmp_path, **columns)["timing.latency_mean_s"] == pytest.approx(latency_s, abs=0.04)


def test_latency_applies_segment_shift(tmp_path):
    delayed_turns = [(speaker, start_s + 3, end_s + 3) for speaker, start_s, end_s in TURNS]
    row = extract_interview_timing(tmp_path, delayed_turns, segments_shift_s=-3)
    assert row["timing.latency_mean_s"] == pytest.approx(0.6, abs=0.04)


def test_latency_ignores_backchannels_within_turn(tmp_path):
    row = extract_interview_timing(tmp_path, [*TURNS, ("Ellie", 2.6, 2.8), ("Ellie", 4.6, 4.8)])
    assert row[["timing.latency_median_s", "timing.pause_mean_s"]].tolist() == pytest.approx([0.6, 1], abs=0.04)


def test_latency_is_defined_for_short_response(tmp_path):
    row = extract_interview_timing(tmp_path, [TURNS[0], ("Participant", 2.3, 2.7)])
    assert row["timing.latency_mean_s"] == pytest.approx(0.8, abs=0.04)
    assert np.isnan(row["timing.speech_rate_per_s"])


@pytest.mark.parametrize("interval", [(3.5, 4), ("0:03.5", "0:04")])
def test_pauses_exclude_scrubbed_entries(tmp_path, interval):
    row = extract_interview_timing(tmp_path, [*TURNS, ("Participant", *interval, "scrubbed_entry")])
    assert row["timing.pause_share"] == 0


def test_timing_ignores_gaps_without_interviewer_turns(tmp_path):
    row = extract_interview_timing(tmp_path, [turn for turn in TURNS if turn[0] != "Ellie"])
    assert row["timing.pause_share"] == 0
    assert "timing.latency_*: no turn is marked as an answer" in row["missing"]


def test_speech_rate_is_missing_for_sustained_vowel():
    tremor = 1 + 0.2 * np.sin(2 * np.pi * 5 * np.arange(48000) / 16000)
    repeated_vowels = np.tile(np.r_[vowel(Voice(), 4), np.zeros(8000)], 3)
    for samples in (vowel(Voice(), 3) * tremor, repeated_vowels):
        assert measure_feature_set(samples, "timing")["speech_rate_per_s"] == NOT_RUNNING_SPEECH_REASON
    assert measure_feature_set(repeated_vowels, "formants")["vowel_space"] == NOT_RUNNING_SPEECH_REASON


@requires_shared_data
def test_find_nuclei_correlates_with_emodb_syllable_counts():
    rows = pd.read_csv(SHARED_DATA_DIRECTORY / "emodb/recordings.csv")[::2]
    nucleus_counts = np.array(
        [len(psyvox.analyze(SHARED_DATA_DIRECTORY / "emodb" / path).nuclei_s) for path in rows["path"]]
    )
    syllable_counts = rows["text"].map(EMODB_SYLLABLE_COUNTS)
    assert np.corrcoef(nucleus_counts, syllable_counts)[0, 1] > 0.9
    assert 0.75 < np.mean(nucleus_counts / syllable_counts) < 1  # speakers elide some written syllables
