import random

import pandas as pd
import pytest

from psyvox import RecordingError
from psyvox.errors import ErrorCode
from psyvox.io.annotations.segments import read_segments
from psyvox.reasons import ReasonCode
from tests.io.assertions import expect_recording_error

PREFIX_TEMPLATES = [
    "{name}: {text}",
    "{name}:{text}",
    "{name} : {text}",
    "{name}\uff1a{text}",
    "{name}\uff1b{text}",
    "[{name}] {text}",
    "[{name}]: {text}",
    "[{name}:] {text}",
    "({name}) {text}",
    "<{name}> {text}",
    "{{{name}}} {text}",
    "\u3010{name}\u3011{text}",
    "<v {name}>{text}",
    "**{name}:** {text}",
    "**{name}**: {text}",
    "*{name}:\t{text}",
    "#{name}# {text}",
    '"{name}": {text}',
    "{name} - {text}",
    "{name} \u2014 {text}",
    "{name} | {text}",
    "{name}> {text}",
    "{name}. {text}",
    "{name}\t{text}",
    ">> {name}: {text}",
    "- {name}: {text}",
    "[00:01] {name}: {text}",
    "{name} (00:01): {text}",
]
NON_SPEECH_MARKS = [
    "{spn}",
    "[sync]",
    "[synch]",
    "[syncing]",
    "[synching]",
    "<laughter>",
    "(pause)",
    "[noise] [cough].",
    "*sighs*",
]


def format_table(**columns):
    """Return a table whose row i lasts from 2i to 2i + 1 s."""
    table = pd.DataFrame(columns)
    return table.assign(start=2 * table.index, end=2 * table.index + 1).to_csv(index=False)


def get_row_spans(*indices):
    return [(2 * index, 2 * index + 1) for index in indices]


def format_times(spans):
    return "Start_Time,End_Time,Text,Confidence\n" + "".join(f"{start},{end},some words,0.9\n" for start, end in spans)


@pytest.mark.parametrize("template", PREFIX_TEMPLATES)
@pytest.mark.parametrize(
    ("interviewer", "participant"),
    [("Interviewer", "Participant"), ("interviewer", "patient"), ("Q", "A"), ("Zo\u00eb", "P07"), ("INV", "PAR")],
)
def test_transcript_selects_participant_by_prefix(read_turns, template, interviewer, participant):
    texts = [template.format(name=name, text="some words") for name in [interviewer, participant] * 2]
    assert read_turns(format_table(text=texts), "P07") == get_row_spans(1, 3)


@pytest.mark.parametrize("template", PREFIX_TEMPLATES)
@pytest.mark.parametrize("speakers", [("Anna", "Ben"), ("anna", "ben"), ("SPEAKER_00", "SPEAKER_01"), ("I", "P")])
def test_transcript_requires_exact_name_for_unknown_prefix(read_turns, template, speakers):
    table = format_table(text=[template.format(name=name, text="some words") for name in speakers * 2])
    with expect_recording_error(ReasonCode.SPEAKER_NOT_IN_SEGMENTS):
        read_turns(table)
    assert read_turns(table, speakers[1], is_exact_name=True) == get_row_spans(1, 3)


@pytest.mark.parametrize(
    ("columns", "expected_rows"),
    [
        ({"speaker": ["Ellie", "Participant", "", "Ellie", "", "Participant", ""]}, (1, 2, 5, 6)),
        ({"speaker": ["Ellie", "Participant", "", "Ellie"], "text": ["a", "[laughs]", "b", "c"]}, (2,)),
        ({"speaker": ["", "Participant", "", "Participant"]}, (1, 3)),
        ({"speaker": ["Ellie", "Participant", "Participant", "", "Ellie"]}, (1, 2)),
        ({"speaker": ["[Interviewer]", "Participant:"]}, (1,)),
        ({"text": ["Q: so?", "and?", "A: well", "yes", "Q: why?", "A: no"]}, (2, 3, 5)),
        ({"text": ["INTERVIEWER how so", "PARTICIPANT well"]}, (1,)),
        ({"text": ["how so (Interviewer)", "well (Participant)"]}, (1,)),
        ({"text": ["interviewer", "participant"]}, (1,)),
        ({"text": ["Q: so?", "A: well", "Q: and?", "A: yes Q: why?", "A: no"]}, (1, 4)),
        ({"speaker": ["Participant"] * 3, "text": ["Anna: my sister", "yes", "no"]}, (0, 1, 2)),
        ({"label": ["Interviewer", "Participant"]}, (1,)),
        ({"speaker": ["Interviewer", "Participant"], "text": ["so?", "Anna: that is her name"]}, (1,)),
        ({"Interviewer": ["so?", "", ""], "Participant": ["", "well", "[laughs]"]}, (1,)),
    ],
)
def test_transcript_supports_speaker_conventions(read_turns, columns, expected_rows):
    assert read_turns(format_table(**columns)) == get_row_spans(*expected_rows)


@pytest.mark.parametrize(
    "columns",
    [
        {"text": ["Interviewer: so?", *["well"] * 20]},
        {"text": [*["well"] * 20, "[Interviewer] so?"]},
        {"text": [*["well"] * 20, "Anna: so?"]},
        {"text": [*["well"] * 20, "Dr. Smith: so?"]},
        {"text": [*["well"] * 20, "Speaker A: so?"]},
        {"text": [*["well"] * 20, "[SPEAKER_01]"]},
        {"text": [*["well"] * 20, "yes. Interviewer: so?"]},
        {"text": ["Participant: well", "so?", "yes", "and?"]},
        {"text": ["Interviewer: so?", "Participant: well", "and?", "yes"]},
        {"text": ["Q: so?", "A: well", "Q: and?", "A: yes", *["words"] * 9]},
        {"text": ["so?", ">> well", ">> and?"]},
        {"text": ["- so?", "- well"]},
        {"text": ["\u533b\u751f\uff1a\u4f60\u597d", "\u60a3\u8005\uff1a\u4f60\u597d"]},
        {"text": ["Interviewer: so?", "well"], "participant_id": ["P07", "P07"]},
        {"speaker": ["Ellie", "Participant", "", "", "Participant", "", "Ellie"]},
        {"text": ["Anna - so?", "Ben - well"]},
        {"text": ["Roe, Jane: so?", "Doe, John: well"]},
        {"text": ["Jan de Vries: so?", "well", "yes"]},
        {"text": ["ANNA so?", "BEN well"] * 2},
        {"name": ["Anna", "Ben"]},
    ],
)
def test_transcript_rejects_ambiguous_speakers(read_turns, columns):
    expected_codes = (ReasonCode.SPEAKER_NOT_IN_SEGMENTS, ReasonCode.SEGMENTS_UNREADABLE)
    with pytest.raises(RecordingError, check=lambda error: error.code in expected_codes):
        read_turns(format_table(**columns), "P07")


@pytest.mark.parametrize(
    "text",
    [
        "I said: no",
        "She told me: go",
        "Well: yes",
        "Note: it rained",
        "at 10:30 we left",
        "10:30 was late",
        "[laughs] yes",
        "(Laughter) yes",
        "<clears throat> yes",
        "(um) yes",
        "[NAME] told me",
        "\u4ed6\u8bf4\uff1a\u4e0d",
        "I - I think so",
        "Well - yes",
        "Yes, Anna: it rained",
        "ADHD runs in the family",
        "Yes. I did",
        "Monday. Then it rained",
        "Dr. Smith told me",
        "doctor said so",
        "Doctor said so",
        "patient",
        "I saw him (the doctor)",
        "-5 degrees",
        "https://example.org",
    ],
)
def test_transcript_ignores_prefix_like_punctuation(read_turns, text):
    assert read_turns(format_table(text=[text, "some words", "more words"])) == get_row_spans(0, 1, 2)


def test_transcript_ignores_role_words_in_word_table(read_turns):
    words = ["THE", "DOCTOR", "SAW", "A", "PATIENT"]
    assert read_turns(format_table(word=words)) == get_row_spans(*range(5))


@pytest.mark.parametrize("mark", NON_SPEECH_MARKS)
def test_transcript_excludes_non_speech_marks(read_turns, mark):
    assert read_turns(format_table(text=["yes", mark, "<laughter> no"])) == get_row_spans(0, 2)
    assert read_turns(format_table(speaker=["Participant"] * 2, value=[mark, "yes"])) == get_row_spans(1)
    assert read_turns(format_table(text=["Q: so?", f"A: {mark}", "A: yes"])) == get_row_spans(2)
    assert read_turns(f"0\t1\t{mark}\n2\t3\t\n4\t5\t\n") == get_row_spans(1, 2)
    assert read_turns(f"0\t1\tParticipant: {mark}\n2\t3\tParticipant: yes\n") == get_row_spans(1)


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(3, 6), (0.5, 12)], [(3, 6)]),
        ([(3, 6), (9, 10), (3, 12), (14, 15)], [(3, 6), (9, 10), (14, 15)]),
        ([(1, 200), (3, 6), (9, 10)], [(3, 6), (9, 10)]),
        ([(9, 10), (3, 6), (1, 2)], [(1, 2), (3, 6), (9, 10)]),
        ([(1, 4), (3, 6), (3, 6)], [(1, 6)]),
        ([(1, 6), (1, 2), (3, 4), (5, 6)], [(1, 6)]),
    ],
)
def test_transcript_excludes_row_spanning_other_rows(read_turns, spans, expected):
    assert read_turns(format_times(spans)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_transcript_excludes_only_row_with_early_start(read_turns, seed):
    rng = random.Random(seed)
    spans = get_row_spans(*range(1, 30))
    index = rng.randrange(1, len(spans))
    corrupted_spans = spans.copy()
    corrupted_spans[index] = (rng.uniform(0, spans[index - 1][0]), spans[index][1])
    assert read_turns(format_times(corrupted_spans)) == spans[:index] + spans[index + 1 :]


def test_transcript_ignores_mistimed_interviewer_row(tmp_path):
    rows = "0,1,Ellie\n2,3,Participant\n0,5,Ellie\n6,7,Participant\n"
    (tmp_path / "turns.csv").write_text(f"start,end,speaker\n{rows}")
    assert read_segments(tmp_path / "turns.csv").select_turns() == (((2, 3), (6, 7)), ((1, 2),))


@pytest.mark.parametrize(
    ("text", "expected_code", "quoted_value"),
    [
        ("start (ms),end (ms)\n1000,2000\n", ErrorCode.MALFORMED_ANNOTATION, "start_time"),
        ("start,end,speaker\n(min),(min),\n1,2,Participant\n", ErrorCode.MALFORMED_ANNOTATION, "seconds"),
        ("start_min,end_min\n1,2\n", ErrorCode.MALFORMED_ANNOTATION, "start_time"),
        ("onset\tduration\tspeaker\n0\t3\tParticipant\n", ErrorCode.MALFORMED_ANNOTATION, "start_time"),
        ("start,end\n1,3\n9,3\n", ErrorCode.MALFORMED_ANNOTATION, " 2"),
        ("1\t3\tParticipant\n9\t3\tParticipant\n", ErrorCode.MALFORMED_ANNOTATION, " 2"),
        ("start,end\n0 days 00:00:03,0 days 00:00:06\n", ErrorCode.INVALID_CELL, "00:00:03"),
        ("start,end\n00:00:03:12,00:00:06:00\n", ErrorCode.INVALID_CELL, "00:00:03"),
        (format_times([(0, 2), (0, 4), (0, 6), (0, 8)]), ErrorCode.MALFORMED_ANNOTATION, " 4 "),
        ("WEBVTT\n\n00:00.000 --> 00:03.000\nA: yes\n", ErrorCode.UNSUPPORTED_FORMAT, "WebVTT"),
        ("1\n00:00:00,000 --> 00:00:03,000\nA: yes\n", ErrorCode.UNSUPPORTED_FORMAT, "SRT"),
        ('{"segments": [{"start": 0, "end": 3}]}', ErrorCode.UNSUPPORTED_FORMAT, "JSON"),
        (
            "Participant\t\t00:00:03.000\t00:00:06.000\tyes\nInterviewer\t\t6.0\t9.0\tso\n",
            ErrorCode.MALFORMED_ANNOTATION,
            "start_time",
        ),
    ],
)
def test_transcript_rejects_unsupported_time_format(read_turns, text, expected_code, quoted_value):
    with expect_recording_error(ReasonCode.SEGMENTS_UNREADABLE, quoted_value) as excinfo:
        read_turns(text)
    assert excinfo.value.__cause__.code == expected_code


@pytest.mark.parametrize(
    "prefixes",
    [
        ("first.last@example.org: ", "other@example.com: "),
        ("+1 555 010 0001: ", "+1 555 010 0002: "),
        ("Clinic Room Two Front Left Microphone: ", "Clinic Room Two Rear Right Microphone: "),
        ("@host ", "@guest7 "),
    ],
)
def test_recurring_free_form_prefixes_are_speakers(read_turns, prefixes):
    rows = [f"{index},{index + 1},{prefixes[index % 2]}some words here" for index in range(4)]
    text = "\n".join(["start_time,stop_time,text", *rows])
    with expect_recording_error(ReasonCode.SPEAKER_NOT_IN_SEGMENTS):
        read_turns(text)
    assert read_turns(text, prefixes[1].strip(": "), is_exact_name=True) == [(1, 2), (3, 4)]
