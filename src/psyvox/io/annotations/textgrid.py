"""Praat's TextGrid text formats.

The long and the short format are the same sequence of quoted strings, free-standing numbers and flags. Everything
else, such as ``xmin =``, ``item [1]:`` and a comment after ``!``, is ignored.
"""

import re
from collections.abc import Iterator

from psyvox.errors import ErrorCode, InputError
from psyvox.io.annotations import speaker_names
from psyvox.io.annotations.annotation import Annotation, Tier, group_by_speaker
from psyvox.io.annotations.labels import attribute_labels, split_labels
from psyvox.io.annotations.non_speech_marks import is_event_name, is_non_speech
from psyvox.io.annotations.speaker_matching import has_roles
from psyvox.io.annotations.speaker_prefixes import MIXED_SPEAKERS

_TOKEN_PATTERN = re.compile(
    r'"(?P<string>(?:[^"]++|"")*+)"|![^\r\n]*|\[[^\]\r\n"]{0,20}]|(?P<word>[^\s"=]+)|(?P<quote>")'
)
_NUMBER_PATTERN = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_HEADER_LENGTH = 100


def is_textgrid(text: str) -> bool:
    """Return whether ``text`` starts with the header of a Praat text file.

    Parameters
    ----------
    text : str
        The content of a segments file.

    Returns
    -------
    bool
        True for the long and the short text format.
    """
    return "ooTextFile" in text[:_HEADER_LENGTH]


def parse_textgrid(text: str) -> list[tuple[str, list[Annotation]]]:
    """Return the name and the intervals of each interval tier.

    Parameters
    ----------
    text : str
        The content of a segments file.

    Returns
    -------
    list[tuple[str, list[Annotation]]]
        The interval tiers in file order. Point tiers are omitted.

    Raises
    ------
    InputError
        If the values do not match the declared numbers of tiers and intervals.
    """
    tokens = _tokenize(text)
    _read_value(tokens, str)
    if _read_value(tokens, str) != "TextGrid":
        raise _create_syntax_error("its object class is not TextGrid")
    tiers = []
    for _ in range(_read_domain_and_count(tokens)):
        tier_class = _read_value(tokens, str)
        tier_name = _read_value(tokens, str)
        entry_count = _read_domain_and_count(tokens)
        if tier_class == "IntervalTier":
            tiers.append((tier_name.strip(), [_read_interval(tokens) for _ in range(entry_count)]))
            continue
        for _ in range(entry_count):
            _read_value(tokens, float)
            _read_value(tokens, str)
    if next(tokens, None) is not None:
        raise _create_syntax_error("it has more tiers or intervals than it declares")
    return tiers


def build_speaker_tiers(text: str) -> list[Tier]:
    """Return the ways in which a TextGrid may name speakers.

    By priority, they are the labels within a tier, the tier names, and the labels within an annotation layer.

    Parameters
    ----------
    text : str
        The content of a segments file.

    Returns
    -------
    list[Tier]
        The alternative assignments of the file's time to names, by priority.
    """
    label_tiers: list[Tier] = []
    layer_tiers: list[Tier] = []
    turns: list[Annotation] = []
    for tier_name, intervals in parse_textgrid(text):
        intervals = [interval for interval in intervals if re.search(r"\w", interval.text)]
        if speaker_names.is_word_layer(tier_name) or speaker_names.is_segmental_layer(
            tier_name
        ):  # "patient" is a word here
            turns.extend(entry._replace(speaker=tier_name) for entry in intervals if not is_non_speech(entry.text))
            continue
        labels = split_labels(intervals)
        label_tier = _build_label_tier(tier_name, labels)
        if speaker_names.is_non_speaker(tier_name):
            layer_tiers.append(label_tier)
        else:
            label_tiers.append(label_tier)
        turns.extend(_attribute_labels_to_tier(tier_name, labels))
    name_tier = group_by_speaker(turns)
    interviewers = {name: spans for name, spans in name_tier.items() if speaker_names.is_interviewer(name)}
    tiers = (*label_tiers, name_tier, *layer_tiers)
    return [interviewers | tier if has_roles(tier) else tier for tier in tiers if tier]


def _build_label_tier(tier_name: str, labels: list[Annotation]) -> Tier:
    """Return the speakers that ``labels`` name, or an empty tier if they are transcribed text."""
    if speaker_names.is_known_speaker(tier_name) and not all(
        label.speaker or is_non_speech(label.text) for label in labels
    ):
        return {}
    try:
        tier = group_by_speaker(attribute_labels(labels))
    except InputError:
        if speaker_names.is_descriptive_layer(tier_name):
            return {}
        raise
    return tier if len(tier) <= speaker_names.MAX_SPEAKER_COUNT else {}


def _attribute_labels_to_tier(tier_name: str, labels: list[Annotation]) -> list[Annotation]:
    """Return the speech in ``labels`` with ``tier_name`` as its speaker, unless the labels name other speakers."""
    has_several_speakers = len({label.speaker for label in labels} - {""}) > 1
    has_only_events = all(is_event_name(label.text) for label in labels)
    if (has_several_speakers or has_only_events) and not speaker_names.is_known_speaker(tier_name):
        return []
    is_descriptive = speaker_names.is_descriptive_layer(tier_name)
    return [
        label if _is_other_speaker(label.speaker) and not is_descriptive else label._replace(speaker=tier_name)
        for label in labels
        if not is_non_speech(label.text)
    ]


def _is_other_speaker(prefix: str) -> bool:
    return prefix in ("Q", MIXED_SPEAKERS) or speaker_names.is_interviewer(prefix)


def _tokenize(text: str) -> Iterator[str | float]:
    for match in _TOKEN_PATTERN.finditer(text):
        if match["quote"]:
            raise _create_syntax_error("a quotation mark is never closed")
        if match["string"] is not None:
            yield match["string"].replace('""', '"')
        elif match["word"] and _NUMBER_PATTERN.fullmatch(match["word"]):
            yield float(match["word"])


def _read_value[T: (str, float)](tokens: Iterator[str | float], expected_type: type[T]) -> T:
    token = next(tokens, None)
    if token is None:
        raise _create_syntax_error("it is truncated")
    if not isinstance(token, expected_type):
        raise _create_syntax_error("a time, a count or a label is missing or malformed")
    return token


def _read_domain_and_count(tokens: Iterator[str | float]) -> int:
    """Skip xmin and xmax, and return the size that follows."""
    _read_value(tokens, float)
    _read_value(tokens, float)
    count = _read_value(tokens, float)
    if count < 0 or not count.is_integer():
        raise _create_syntax_error(f"the size {count} is not a count")
    return int(count)


def _read_interval(tokens: Iterator[str | float]) -> Annotation:
    start_s = _read_value(tokens, float)
    end_s = _read_value(tokens, float)
    if end_s < start_s:
        raise _create_syntax_error(f"the interval from {start_s} s to {end_s} s ends before it starts")
    return Annotation(start_s, end_s, text=_read_value(tokens, str).strip())


def _create_syntax_error(detail: str) -> InputError:
    return InputError(
        f"it is not a valid TextGrid: {detail}. Save it from Praat as a text file.", code=ErrorCode.MALFORMED_ANNOTATION
    )
