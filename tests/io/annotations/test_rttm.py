import pytest

from psyvox.reasons import ReasonCode
from tests.io.assertions import expect_recording_error

PARTICIPANT_SPANS = [(3, 6), (9, 12)]


def format_rttm(file_id="interview", speakers=("Interviewer", "Participant"), optional_fields=" <NA> <NA>"):
    return "".join(
        f"SPEAKER {file_id} 1 {3 * index} 3 <NA> <NA> {speakers[index % 2]}{optional_fields}\n" for index in range(4)
    )


@pytest.mark.parametrize("optional_fields", [" <NA> <NA>", " <NA>", " 0.93 <NA>", " 0.93", ""])
@pytest.mark.parametrize("speakers", [("Anna Lee", "Anna Roe"), ("Speaker 1", "Speaker 2"), ("spk1", "spk2")])
@pytest.mark.parametrize("file_id", ["p01", "visit 1", "p 1 2 3 b"])
def test_rttm_accepts_spaces_in_file_id_and_name(read_turns, file_id, speakers, optional_fields):
    text = format_rttm(file_id, speakers, optional_fields)
    assert read_turns(text, speakers[1], recording=file_id, is_exact_name=True) == PARTICIPANT_SPANS


@pytest.mark.parametrize(
    ("file_id", "recording"),
    [
        ("data/P01.wav", "p01"),
        ("visit_1", "visit 1"),
        ("p01_16k", "p01"),
        ("p01", "p01.Mix-Headset"),
        ("waveform", "p01"),
        ("<NA>", "p01"),
        ("visit 1", "interview"),
        ("p01", ""),
    ],
)
def test_rttm_matches_file_id_to_recording(read_turns, file_id, recording):
    assert read_turns(format_rttm(file_id), recording=recording) == PARTICIPANT_SPANS


@pytest.mark.parametrize(
    ("file_id", "recording"),
    [("p02", "p01"), ("p02", "interview"), ("visit 2", "visit 1"), ("p01_2", "p01"), ("interview 2", "interview")],
)
def test_rttm_rejects_other_recording(read_turns, file_id, recording):
    with expect_recording_error(ReasonCode.SEGMENTS_UNREADABLE, f"other than {recording!r}"):
        read_turns(format_rttm(file_id), recording=recording)


@pytest.mark.parametrize("name", ["SPEECH", "speech", "noise", "music", "non-speech", "[laughter]", "VAD"])
@pytest.mark.parametrize("times", ["0 12", "4 1"])
def test_rttm_does_not_subtract_non_speaker_class(read_turns, name, times):
    assert read_turns(f"{format_rttm()}SPEAKER interview 1 {times} <NA> <NA> {name} <NA> <NA>\n") == PARTICIPANT_SPANS


def test_rttm_does_not_subtract_class_covering_participant(read_turns):
    assert read_turns(f"{format_rttm()}SPEAKER interview 1 0 1.2e1 <NA> <NA> any <NA> <NA>\n") == PARTICIPANT_SPANS


def test_rttm_detects_numbered_voices_despite_speech_class(read_turns):
    text = format_rttm(speakers=("1", "2")) + "SPEAKER interview 1 0 12 <NA> <NA> SPEECH <NA> <NA>\n"
    with expect_recording_error(ReasonCode.SPEAKER_NOT_IN_SEGMENTS):
        read_turns(text, "001")
