"""Free-text labels, of Audacity or of a TextGrid tier, that are a speaker's name or start with one."""

from collections.abc import Sequence
from itertools import pairwise

from psyvox.io.annotations import speaker_names
from psyvox.io.annotations.annotation import Annotation
from psyvox.io.annotations.continuation import fill_speakers
from psyvox.io.annotations.non_speech_marks import is_event_name, is_non_speech
from psyvox.io.annotations.speaker_prefixes import split_prefixes


def split_labels(labels: Sequence[Annotation]) -> list[Annotation]:
    """Move the speaker prefix of each label, if it has one, from ``text`` to ``speaker``.

    Parameters
    ----------
    labels : Sequence[Annotation]
        The labels of one track or tier.

    Returns
    -------
    list[Annotation]
        One annotation for each label.
    """
    prefixes = split_prefixes([label.text for label in labels])
    return [
        label._replace(speaker=prefix.speaker, text=prefix.text) for label, prefix in zip(labels, prefixes, strict=True)
    ]


def attribute_labels(labels: Sequence[Annotation]) -> list[Annotation]:
    """Give each result of `split_labels` a speaker, and drop non-speech marks.

    A label without a prefix continues the previous turn, or else is itself the name.

    Parameters
    ----------
    labels : Sequence[Annotation]
        The output of `split_labels`, in file order.

    Returns
    -------
    list[Annotation]
        The turns, followed by the events.
    """
    labels = [label for label in labels if label.speaker or not is_non_speech(label.text)]
    events = [label for label in labels if not label.speaker and is_event_name(label.text)]
    turns = [label for label in labels if label.speaker or not is_event_name(label.text)]
    speakers = [turn.speaker for turn in turns]
    # Topic labels span other labels, and are no continuations.
    is_sequential = all(
        previous_turn.end_s < next_turn.end_s and previous_turn.start_s < next_turn.start_s
        for previous_turn, next_turn in pairwise(turns)
    )
    if is_sequential and len(set(speakers) - {""}) > 1 and any(turn.speaker and turn.text for turn in turns):
        speakers = fill_speakers(speakers, is_column=False)
    attributed_turns = [
        turn._replace(speaker=speaker or speaker_names.strip_decoration(turn.text.partition(": ")[0]) or turn.text)
        for turn, speaker in zip(turns, speakers, strict=True)
        if not is_non_speech(turn.text)
    ]
    return attributed_turns + [event._replace(speaker=event.text) for event in events]
