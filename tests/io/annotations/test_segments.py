import numpy as np
import pandas as pd
import pytest
from praatio import textgrid

import psyvox
from psyvox.dsp.synthesis import Voice, vowel
from psyvox.errors import ErrorCode
from psyvox.io.annotations.segments import read_segments
from psyvox.reasons import ReasonCode
from tests.io.assertions import expect_recording_error
from tests.support import (
    analyze_samples,
    format_daic_transcript,
    resample_through_8_khz,
    synthesize_interview,
    write_wav,
)

SAMPLES, PARTICIPANT_SPANS = synthesize_interview()
INTERVIEWER_SPANS = [(start_s - 2, start_s) for start_s, _ in PARTICIPANT_SPANS]
LABELED_SPANS = sorted(
    [(*span, "P07") for span in PARTICIPANT_SPANS] + [(*span, "Zo\u00eb") for span in INTERVIEWER_SPANS]
)
RTTM_TEXT = "".join(
    f"SPEAKER a 1 {start_s} {end_s - start_s} <NA> <NA> {name} <NA> <NA>\n" for start_s, end_s, name in LABELED_SPANS
)
AUDACITY_LABELS = "".join(f"{start_s:f}\t{end_s:f}\t{name}\n" for start_s, end_s, name in LABELED_SPANS)
TURN_TABLE = pd.DataFrame(LABELED_SPANS, columns=["Start", "End", "Who"])


def read_turns(tmp_path, content, file_name="turns.txt", speaker="P07", *, is_exact_name=False):
    path = tmp_path / file_name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    turn_spans, _ = read_segments(path, recording="a").select_turns(speaker, is_exact_name=is_exact_name)
    return list(turn_spans)


def format_textgrid(tmp_path, tiers, textgrid_format="long_textgrid"):
    document = textgrid.Textgrid()
    for name, entries in tiers.items():
        document.addTier(textgrid.IntervalTier(name, entries, 0, 12))
    document.addTier(textgrid.PointTier("events", [(1, "cough")], 0, 12))
    document.save(str(tmp_path / "source.TextGrid"), textgrid_format, includeBlankSpaces=True)
    return (tmp_path / "source.TextGrid").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "content",
    [
        format_daic_transcript(PARTICIPANT_SPANS),
        format_daic_transcript(PARTICIPANT_SPANS).replace("\n", "\r\n\r\n"),
        format_daic_transcript(PARTICIPANT_SPANS)
        + "20\t21\tParticipant\tscrubbed_entry\n30\t31\tParticipant\t<sync>\n",
        RTTM_TEXT,
        f";; diarised\n{RTTM_TEXT}{RTTM_TEXT.replace(' a 1 ', ' b 1 9')}",
        AUDACITY_LABELS,
        AUDACITY_LABELS.replace(".", ",").encode("cp1252"),
        AUDACITY_LABELS.replace("\n", "\n\\\t100.0\t4000.0\n") + "5.5\t5.5\tcough\n0\t12\tquestion 1\n",
        AUDACITY_LABELS.replace("P07", "p-7: well, I suppose"),
        "".join(f"{start_s}\t{end_s}\t\n" for start_s, end_s in PARTICIPANT_SPANS),
        TURN_TABLE.to_csv(index=False, sep=";").encode("utf-16"),
        TURN_TABLE.assign(participant_id="P07").iloc[:, ::-1].to_csv(index=False),
        TURN_TABLE.assign(text=TURN_TABLE["Who"] + ": well").drop(columns="Who").to_csv(index=False),
        TURN_TABLE.assign(Therapist=["and?", ""] * 3, Participant=["", "well"] * 3)
        .drop(columns="Who")
        .to_csv(index=False),
        "tmin\ttier\ttmax\n"
        + "".join(f"0:{start_s:02}\t{name}\t00:00:{end_s:02}.000\n" for start_s, end_s, name in LABELED_SPANS),
        TURN_TABLE.rename(columns={"Who": "Sprecher"}).to_csv(index=False),
        'Start_Time,End_Time,Text,Confidence\n2,4,patient,0.9\n6,8,date,0.8\n10,12,"well, no",0.9\n',
    ],
)
def test_read_segments_gives_same_turns_for_each_format(tmp_path, content):
    assert read_turns(tmp_path, content) == PARTICIPANT_SPANS


@pytest.mark.parametrize("textgrid_format", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_read_segments_finds_textgrid_speaker_by_tier_or_label(tmp_path, textgrid_format, encoding):
    speaker_tiers = {
        "Zo\u00eb": [(*span, "and then?") for span in INTERVIEWER_SPANS],
        "P07": [(0, 2, "sil"), (4, 6, "<p:>"), *((*span, 'I said "no"') for span in PARTICIPANT_SPANS)],
        "vowels": [(start_s, start_s + 0.5, "a") for start_s, _ in PARTICIPANT_SPANS],
        "words": [(0, 12, "all")],
    }
    role_intervals = [(start_s, end_s, "PAR" if name == "P07" else "INT") for start_s, end_s, name in LABELED_SPANS]
    for tiers in (speaker_tiers, {"speaker": LABELED_SPANS}, {"P07": role_intervals}):
        assert (
            read_turns(
                tmp_path, format_textgrid(tmp_path, tiers, textgrid_format).strip().encode(encoding), "a.TextGrid"
            )
            == PARTICIPANT_SPANS
        )


def test_select_turns_excludes_overlapping_speech(tmp_path):
    overlap_line = "SPEAKER a 1 2.5 0.5 <NA> <NA> third <NA> <NA>\n"
    assert read_turns(tmp_path, RTTM_TEXT + overlap_line) == [(2, 2.5), (3, 4), *PARTICIPANT_SPANS[1:]]
    assert read_turns(tmp_path, AUDACITY_LABELS.replace("4.000000\t6", "3.5\t6")) == [(2, 3.5), *PARTICIPANT_SPANS[1:]]


@pytest.mark.parametrize(
    ("content", "options", "quoted_names"),
    [
        (RTTM_TEXT, {"speaker": "P08"}, "'Zo\u00eb', 'P07'"),
        (format_daic_transcript(PARTICIPANT_SPANS), {"is_exact_name": True}, "'Participant'"),
        ("0\t1\tspeech\n", {}, "'speech'"),
        (
            RTTM_TEXT.replace("P07", "SPEAKER_01").replace("Zo\u00eb", "SPEAKER_00"),
            {"speaker": "speaker01"},
            "'SPEAKER_00', 'SPEAKER_01'",
        ),
        (TURN_TABLE.assign(Who=[1, 2] * 3).to_csv(index=False), {"speaker": "001"}, "'1', '2'"),
        (TURN_TABLE.drop(columns="Who").assign(tag=[0, 1] * 3).to_csv(index=False), {}, "'0', '1'"),
    ],
)
def test_select_turns_lists_names_if_speaker_is_absent(tmp_path, content, options, quoted_names):
    with expect_recording_error(ReasonCode.SPEAKER_NOT_IN_SEGMENTS, quoted_names):
        read_turns(tmp_path, content, **options)


def test_select_turns_does_not_quote_transcribed_text(tmp_path):
    labels = "".join(f"{index}\t{index + 1}\tsecret {index}\n" for index in range(9))
    with expect_recording_error(ReasonCode.SPEAKER_NOT_IN_SEGMENTS) as excinfo:
        read_turns(tmp_path, labels)
    assert "secret" not in str(excinfo.value)


@pytest.mark.parametrize(
    ("content", "expected_code", "quoted_value"),
    [
        (AUDACITY_LABELS + "7\tsoon\tP07\n", ErrorCode.MALFORMED_ANNOTATION, " 7 "),
        (RTTM_TEXT + "SPEAKER a 1 3 2\n", ErrorCode.MALFORMED_ANNOTATION, " 7 "),
        (RTTM_TEXT.replace(" a ", " b ", 1).replace(" a ", " c "), ErrorCode.MALFORMED_ANNOTATION, ""),
        ('File type = "ooTextFile"\n', ErrorCode.MALFORMED_ANNOTATION, "TextGrid"),
        ("start_ms,end_ms\n1000,2000\n", ErrorCode.MALFORMED_ANNOTATION, "start_time"),
        ("start,end\nsoon,2\n", ErrorCode.INVALID_CELL, "'soon'"),
        (
            format_daic_transcript(PARTICIPANT_SPANS).replace("\tyes", '\t"yes', 1).replace("fine\n10", 'fine"\n10'),
            ErrorCode.MALFORMED_TABLE,
            "",
        ),
        ("start,end\n1,2\n3,\n", ErrorCode.MALFORMED_ANNOTATION, " 3 "),
        ("", ErrorCode.MALFORMED_TABLE, "turns.txt"),
    ],
)
def test_read_segments_rejects_malformed_file(tmp_path, content, expected_code, quoted_value):
    with expect_recording_error(ReasonCode.SEGMENTS_UNREADABLE, quoted_value) as excinfo:
        read_turns(tmp_path, content)
    assert excinfo.value.__cause__.code == expected_code


def test_extract_gives_same_features_for_each_selection_method(tmp_path):
    write_wav(tmp_path / "a.wav", SAMPLES)
    for name, text in {"a.rttm": RTTM_TEXT, "daic.csv": format_daic_transcript(PARTICIPANT_SPANS, shift_s=3)}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    rows = [
        {"segments": "a.rttm", "speaker": "P07"},
        {"segments": "a.rttm", "speaker": "x", "segments_speaker": "P07"},
        {"segments": "daic.csv", "segments_shift_s": -3},
        {"segments": "2-4; 6-8,0:10-0:12", "segments_speaker": "n/a", "channel": "mono"},
        {"skip_s": "0-2 4-6 8-10"},
        {"segments": "a.rttm", "segments_speaker": "Zo\u00eb"},
        {"segments": "gone.rttm"},
        {"segments": "2-4", "start_s": 5},
        {"segments": "2-4 2000-4000"},
    ]
    pd.DataFrame(rows).assign(path="a.wav").to_csv(tmp_path / "t.csv", index=False)
    table = psyvox.extract(tmp_path / "t.csv", jobs=1)
    feature_columns = table.filter(regex=r"^(f0|pdd|cepstra|audio)\.")
    assert len(feature_columns[:5].drop_duplicates()) == 1
    assert list(table["f0.mean_hz"][[0, 5]]) == pytest.approx([210, 95], rel=0.06)
    assert table["audio.duration_s"][0] == 6
    assert list(table["status_code"][6:]) == [
        ReasonCode.SEGMENTS_NOT_FOUND,
        ReasonCode.NO_TURNS,
        ReasonCode.SELECTION_OUT_OF_RANGE,
    ]
    assert "12.00" in table["status"][8]
    assert "milliseconds" in table["status"][8]
    assert tmp_path / "a.rttm" in psyvox.read_corpus(tmp_path / "t.csv").list_input_files()
    pitch = psyvox.analyze(tmp_path / "a.wav", segments=tmp_path / "a.rttm", speaker="P07").pitch
    np.testing.assert_array_equal(pitch.values, analyze_samples(SAMPLES, segments=PARTICIPANT_SPANS).pitch.values)


def test_analyze_ignores_audio_between_turns():
    noisy_samples = SAMPLES.copy()
    for start_s, end_s in INTERVIEWER_SPANS:
        noisy_samples[start_s * 16000 : end_s * 16000] = np.random.default_rng(0).uniform(-1, 1, 32000)
    expected = analyze_samples(SAMPLES, segments=PARTICIPANT_SPANS)
    result = analyze_samples(noisy_samples, segments=PARTICIPANT_SPANS)
    np.testing.assert_array_equal(expected.pdd.values, result.pdd.values)
    assert (expected.levels, expected.origin) == (result.levels, result.origin)


@pytest.mark.parametrize("gap_s", [0.025, 0.13, 0.607])
def test_analyze_adds_no_artifacts_at_turn_boundaries(gap_s):
    """A periodic voice has no PDD and no pause, and each of these turns has one pitch."""
    turn_pitches_hz = [130, 170, 130, 170]
    samples = np.concatenate([vowel(Voice(f0_hz=f0_hz), 1.5) for f0_hz in turn_pitches_hz]) + 0.02
    spans = [(1.5 * index + gap_s / 2, 1.5 * index + 1.5 - gap_s / 2) for index in range(4)]
    result = analyze_samples(samples, segments=spans)
    np.testing.assert_allclose(result.turns_s, spans, atol=1e-4)
    pitch = result.pitch.values
    times_s = result.pitch.times_s
    is_in_turn = np.any([(start_s < times_s) & (times_s < end_s) for start_s, end_s in spans], axis=0)
    assert np.isnan(pitch[~is_in_turn]).all()
    assert np.nanmax(np.abs(pitch / np.repeat(turn_pitches_hz, 150)[: len(pitch)] - 1)) < 0.02
    assert np.nanmax(result.compressed_pdd.band_means["mid"]) < 0.1
    assert result.levels.noise_power is None
    assert result.levels.speech_s > result.duration_s - 0.3


def test_analyze_merges_turns_across_short_gaps():
    word_spans = [(2 + index / 4, 2.249 + index / 4) for index in range(8)]
    expected = analyze_samples(SAMPLES, segments=[(2, 3.999)])
    np.testing.assert_array_equal(analyze_samples(SAMPLES, segments=word_spans).samples, expected.samples)


def test_analyze_detects_telephone_band_despite_turn_boundaries():
    samples = resample_through_8_khz(vowel(Voice(breath=0.1), 6))
    assert analyze_samples(samples, segments=[(index / 2, index / 2 + 0.3) for index in range(12)]).bandwidth_hz <= 4000
