import random

import pytest

from psyvox import InputError
from psyvox.errors import ErrorCode
from psyvox.io.annotations.textgrid import parse_textgrid
from psyvox.reasons import ReasonCode
from tests.io.assertions import expect_recording_error

PARTICIPANT_INTERVALS = [(3, 6, "yes"), (9, 12, "no")]
PARTICIPANT_SPANS = [(3, 6), (9, 12)]


def format_textgrid(tiers, *, is_short=False):
    fields = [("xmin = ", -2), ("xmax = ", 12), ("tiers? ", "<exists>"), ("size = ", len(tiers))]
    for tier_number, (name, intervals) in enumerate(tiers.items(), 1):
        fields += [(f"item [{tier_number}]:\nclass = ", '"IntervalTier"'), ("name = ", f'"{name}"')]
        fields += [("xmin = ", -2), ("xmax = ", 12), ("intervals: size = ", len(intervals))]
        for number, (start_s, end_s, text) in enumerate(intervals, 1):
            fields += [(f"intervals [{number}]:\nxmin = ", start_s), ("xmax = ", end_s)]
            fields.append(("text = ", f'"{text.replace('"', '""')}"'))
    body = "\n".join(str(value) if is_short else f"{key}{value}" for key, value in fields)
    return f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{body}'


@pytest.mark.parametrize("is_short", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_parse_textgrid_round_trips(seed, is_short):
    rng = random.Random(seed)
    times = sorted(rng.uniform(-1, 1) * 10 ** rng.randint(-7, 1) for _ in range(12))
    text_fragments = ['"', '""', "\n", "\r\n", "!", "xmin = 3", "item [2]:", "<exists>", " 7 ", "\u00eb"]
    intervals = [
        (times[index], times[index + 1], "".join(rng.choices(text_fragments, k=4)).strip()) for index in range(11)
    ]
    ((name, annotations),) = parse_textgrid(format_textgrid({"a 1": intervals}, is_short=is_short))
    assert name == "a 1"
    assert [(entry.start_s, entry.end_s, entry.text) for entry in annotations] == intervals


def test_parse_textgrid_ignores_comments():
    text = '"ooTextFile" "TextGrid" 0 9 <exists> 1 ! 2 "tiers\n"IntervalTier" "a" 0 9 1\n1 2 "yes" ! 3'
    assert parse_textgrid(text) == [("a", [(1, 2, "", "yes")])]


@pytest.mark.parametrize("is_short", [False, True])
def test_parse_textgrid_rejects_every_truncation(is_short):
    text = format_textgrid({"Participant": PARTICIPANT_INTERVALS, "Interviewer": [(0, 3, "so")]}, is_short=is_short)
    for length in range(len(text)):
        with pytest.raises(InputError, check=lambda error: error.code == ErrorCode.MALFORMED_ANNOTATION):
            parse_textgrid(text[:length])


def test_parse_textgrid_rejects_undeclared_interval(read_turns):
    with expect_recording_error(ReasonCode.SEGMENTS_UNREADABLE, "TextGrid"):
        read_turns(format_textgrid({"Participant": PARTICIPANT_INTERVALS}).replace("size = 2", "size = 1"))


@pytest.mark.parametrize(
    "name",
    ["comments", "Notes", "noise", "SPEECH", "words", "phones", "events", "Interviewer notes", "Participant - words"],
)
@pytest.mark.parametrize("label", ["door", "patient"])
def test_textgrid_does_not_subtract_annotation_tier(read_turns, name, label):
    tiers = {name: [(0, 1, "x"), (1, 4, label)], "Participant": PARTICIPANT_INTERVALS}
    assert read_turns(format_textgrid(tiers)) == PARTICIPANT_SPANS


def test_textgrid_does_not_subtract_event_tier(read_turns):
    tiers = {"Participant": PARTICIPANT_INTERVALS, "B": [(1, 4, "door slams"), (7, 8, "cough")]}
    assert read_turns(format_textgrid(tiers)) == PARTICIPANT_SPANS


@pytest.mark.parametrize("name", ["Interviewer", "interviewer 2", "INV", "Therapist - words", "Dr. Lee", "Speaker 2"])
def test_textgrid_subtracts_overlapping_interviewer_tier(read_turns, name):
    tiers = {"Participant": PARTICIPANT_INTERVALS, name: [(4, 5, "mhm"), (5, 9, "sil"), (9, 11, "so")]}
    assert read_turns(format_textgrid(tiers)) == [(3, 4), (5, 6), (11, 12)]


@pytest.mark.parametrize("template", ["{speaker} - {layer}", "{speaker}_{layer}", "{layer}@{speaker}"])
@pytest.mark.parametrize("participant", ["Participant", "P07"])
def test_textgrid_assigns_aligner_tiers_to_speaker(read_turns, template, participant):
    tiers = {
        template.format(speaker=participant, layer="words"): [(0, 1, "{LG}"), (3, 6, "patient"), (9, 12, "doctor")],
        template.format(speaker=participant, layer="phones"): [(0, 1, "lg"), (3, 6, "a"), (9, 12, "q")],
        template.format(speaker="Interviewer", layer="words"): [(5, 9, "so")],
    }
    assert read_turns(format_textgrid(tiers), "P07") == [(3, 5), (9, 12)]


@pytest.mark.parametrize("mark", ["{spn}", "spn", "[synching]", "<laughter> (cough)", "...", "<p:>", "[Lachen]"])
def test_textgrid_excludes_non_speech_marks(read_turns, mark):
    intervals = [(0, 3, mark), PARTICIPANT_INTERVALS[0], (6, 9, mark), PARTICIPANT_INTERVALS[1]]
    assert read_turns(format_textgrid({"Participant": intervals})) == PARTICIPANT_SPANS


@pytest.mark.parametrize("tier_name", ["transcript", "P07", "Participant"])
@pytest.mark.parametrize(
    "texts",
    [
        ["[Interviewer] so", "[Participant] well", "yes", "[Interviewer] and", "[Participant] no"],
        ["Q: so", "A: well", "A: yes", "Q: and", "A: no"],
    ],
)
def test_textgrid_selects_participant_by_prefix(read_turns, tier_name, texts):
    intervals = list(zip([0, 3, 4, 6, 9], [3, 4, 6, 9, 12], texts, strict=True))
    assert read_turns(format_textgrid({tier_name: intervals}), "P07") == PARTICIPANT_SPANS


def test_textgrid_rejects_session_tier_with_several_speakers(read_turns):
    with expect_recording_error(ReasonCode.SPEAKER_NOT_IN_SEGMENTS):
        read_turns(format_textgrid({"P07": [(0, 3, "Anna: so"), (3, 6, "Ben: well")]}), "P07")
