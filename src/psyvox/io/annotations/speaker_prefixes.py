"""Speaker names that are written into the text, as in ``Anna: hello`` or ``[Anna] hello``."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from psyvox.io.annotations import speaker_names
from psyvox.io.annotations.non_speech_marks import is_event_name
from psyvox.io.tables.column_names import fold_case

MIXED_SPEAKERS = "(several speakers)"
"""The speaker of a row within which the speaker changes."""

_MAX_NAME_WORD_COUNT = 4
_MIN_BARE_NAME_LENGTH = 3
_MAX_CASELESS_NAME_LENGTH = 3

_NAME = r"(?P<name>[^\W_][\w .,'\u2019#/-]{0,39}?)"
_LINE_MARKER_PATTERN = re.compile(r"(?:>>+|[-\u2013\u2014]|[\[(]?\d+(?::\d\d){1,2}(?:[.,]\d+)?[\])]?)\s*")
_OPEN_BRACKET = r"[\[(<{\u3010\uff08]"
_CLOSE_BRACKET = r"[\])>}\u3011\uff09]"
_EMPHASIS = r'[*_@#"]{0,2}'
_QUALIFIER = r"(?: ?[\[(][^\])]{1,30}[\])])?"  # as in "Anna (00:01):"
_COLON = r"(?:\uff1a|:(?!//)(?!(?<=\d:)\d\d))"  # not that of a URL or a time
_PREFIX_PATTERNS = [
    (syntax, re.compile(pattern, re.DOTALL))
    for syntax, pattern in (
        ("colon", rf"<v(?:\.\S+)? {_NAME}>(?P<text>.*)"),
        ("colon", rf"{_OPEN_BRACKET}{_NAME}{_CLOSE_BRACKET} ?{_COLON}(?P<text>.*)"),
        ("colon", rf"{_EMPHASIS}{_NAME}{_QUALIFIER}{_EMPHASIS} ?{_COLON}(?:\*\*)?(?P<text>.*)"),
        ("bracket", rf"(?:{_OPEN_BRACKET}|[*#|]{{1,2}}) ?{_NAME}:? ?(?:{_CLOSE_BRACKET}|[*#|]{{1,2}})(?P<text>.*)"),
        ("separator", rf"{_NAME}(?: -+ | ?[\u2013\u2014|>=;\uff1b\t\n]+)(?P<text>.*)"),
        ("separator", r"(?P<name>\w{1,20}(?: \d+)?)[.)/-] (?P<text>.*)"),
        ("suffix", rf"(?P<text>.*)[\[(]{_NAME}[\])]$"),
        ("bare", r"(?P<name>[^\W\d_]+(?:[ _]?\d+)?)(?P<text>(?:\s.*)?)$"),
    )
]
# E-mail addresses, telephone numbers, handles and long names, which only their recurrence identifies as names.
_FREE_FORM_PREFIX_PATTERN = re.compile(rf"(?P<name>@\S+(?=\s)|[^:\uff1a]{{1,80}}(?={_COLON})).(?P<text>.*)", re.DOTALL)
_EMBEDDED_NAME_PATTERN = re.compile(r"(?<!\w)(\w{1,20}(?: \d+)?)(?:[:\uff1a]|[\])>])")
_SPEAKER_CHANGE_PATTERN = re.compile(r">>|\[speaker[_ ](?:turn|change)]", re.IGNORECASE)
_DIALOGUE_DASH_PATTERN = re.compile(r"[-\u2013\u2014] ?[^\W\d]")
_IDENTIFIER_PATTERN = re.compile(r"[^\W\d_]{1,4}[-_]?\d+")
_CHINESE_SPEECH_VERBS = ("\u8bf4", "\u8aaa")
_PLACEHOLDER_PATTERN = re.compile(
    r"(?:name|person|place|location|city|date|age|number)[ _]?\d*|crosstalk|overlap(?:ping)?"
)
_SENTENCE_WORD_PATTERN = re.compile(
    r"i|you|he|she|it|we|they|the|a|my|this|that|is|was|and|but|so|well|like|yes|yeah|no|ok|okay|oh|um|uh|right|now"
    r"|said|says|asked|thought|note|example|first|second|one|two|look|listen|honestly|actually|basically|anyway"
)


class Prefix(NamedTuple):
    """A row's text, split into a speaker's name, which may be empty, and the remainder.

    Attributes
    ----------
    speaker : str
        The speaker's name.
    text : str
        The text without the name.
    syntax : str
        How the name is delimited: ``colon``, ``bracket``, ``separator``, ``suffix`` or ``bare``; or ``""`` for no name.
    """

    speaker: str
    text: str
    syntax: str = ""


def split_prefixes(texts: Sequence[str]) -> list[Prefix]:
    """Split the speaker's name from each of ``texts``.

    Whether a prefix is a name is decided over all rows, so that ``I said: no`` and ``[laughs] yes`` name no one.

    Parameters
    ----------
    texts : Sequence[str]
        The text of every row.

    Returns
    -------
    list[Prefix]
        One prefix for each row.
    """
    candidates = [_parse_prefix(text) for text in texts]
    name_counts = Counter((prefix.syntax, prefix.speaker) for prefix in candidates if prefix.speaker)
    name_counts_by_syntax: dict[str, Counter[str]] = {}
    for (syntax, speaker), count in name_counts.items():
        name_counts_by_syntax.setdefault(syntax, Counter())[speaker] = count
    accepted_names_by_syntax = {
        syntax: _select_names(syntax, counts, len(texts)) for syntax, counts in name_counts_by_syntax.items()
    }
    speakers = {speaker for accepted_names in accepted_names_by_syntax.values() for speaker in accepted_names}
    if not speakers and (free_form_prefixes := _split_free_form_prefixes(texts)):
        return free_form_prefixes
    prefixes = []
    for text, candidate in zip(texts, candidates, strict=True):
        prefix = (
            candidate if candidate.speaker in accepted_names_by_syntax.get(candidate.syntax, ()) else Prefix("", text)
        )
        if _has_embedded_speaker(prefix, speakers):
            prefix = prefix._replace(speaker=MIXED_SPEAKERS)
        prefixes.append(prefix)
    return prefixes


def has_speaker_change_marks(texts: Sequence[str]) -> bool:
    """Return whether ``texts`` mark changes of speaker without names, with ``>>`` or with dialogue dashes.

    Parameters
    ----------
    texts : Sequence[str]
        The text of every row.

    Returns
    -------
    bool
        True if the rows have several unnamed speakers.
    """
    return (
        any(map(_SPEAKER_CHANGE_PATTERN.search, texts))
        or sum(bool(_DIALOGUE_DASH_PATTERN.match(text)) for text in texts) > 1
    )


def _remove_line_marker(text: str) -> str:
    text = text.strip()
    line_marker = _LINE_MARKER_PATTERN.match(text)
    return text[line_marker.end() :] if line_marker else text


def _split_free_form_prefixes(texts: Sequence[str]) -> list[Prefix]:
    """Return each row's prefix if a few recurring ones start most rows, and otherwise an empty list."""
    prefixes = []
    for text in texts:
        match = _FREE_FORM_PREFIX_PATTERN.match(_remove_line_marker(text))
        prefixes.append(Prefix(match["name"].strip(), match["text"].strip(), "colon") if match else Prefix("", text))
    name_counts = Counter(prefix.speaker for prefix in prefixes if prefix.speaker)
    is_recurring = 1 < len(name_counts) <= speaker_names.MAX_SPEAKER_COUNT and name_counts.total() > len(name_counts)
    return prefixes if is_recurring and 2 * name_counts.total() > len(texts) else []


def _parse_prefix(text: str) -> Prefix:
    text = _remove_line_marker(text)
    for syntax, pattern in _PREFIX_PATTERNS:
        if not (match := pattern.match(text)):
            continue
        name = match["name"].strip()
        remainder = match["text"].strip()
        if _is_plausible_name(name, syntax, remainder):
            return Prefix(name, remainder, syntax)
    return Prefix("", text)


def _is_plausible_name(name: str, syntax: str, remainder: str) -> bool:
    words = fold_case(name).replace(",", " ").split()
    if len(words) > _MAX_NAME_WORD_COUNT:
        return False
    if (
        len(words) > 1
        and any(map(_SENTENCE_WORD_PATTERN.fullmatch, words))
        and not speaker_names.is_numbered_voice(name)
    ):
        return False
    if speaker_names.is_known_speaker(name):
        return syntax != "bare" or not remainder or not name.islower() or speaker_names.is_numbered_voice(name)
    if (
        is_event_name(name)
        or speaker_names.is_non_speaker(name)
        or (syntax != "colon" and _PLACEHOLDER_PATTERN.fullmatch(fold_case(name)))
    ):
        return False
    if syntax != "colon" and not remainder:
        return bool(_IDENTIFIER_PATTERN.fullmatch(name))
    if syntax == "bare":
        return len(name) >= _MIN_BARE_NAME_LENGTH and name.isupper() and not remainder.isupper()
    if syntax == "suffix":
        return False
    if len(name) == 1:
        is_restart = syntax == "separator" and fold_case(remainder).startswith(
            f"{fold_case(name)} "
        )  # as in "I - I think"
        return not is_restart
    return not _SENTENCE_WORD_PATTERN.fullmatch(fold_case(name))


def _select_names(syntax: str, name_counts: Counter[str], row_count: int) -> set[str]:
    """Return the candidates in ``name_counts`` that are accepted as speakers' names in ``syntax``."""
    known_names = {name for name in name_counts if speaker_names.is_known_speaker(name)}
    if syntax == "bare":
        return set(name_counts) if _has_bare_names(name_counts, known_names, row_count) else set()
    is_recurring = len(name_counts) <= speaker_names.MAX_SPEAKER_COUNT and name_counts.total() > len(name_counts)
    is_dialogue = len(name_counts) > 1 and 2 * name_counts.total() >= row_count
    if syntax in ("separator", "suffix"):
        is_systematic = name_counts.total() == row_count or min(name_counts.values()) > 1
        is_alternating = len(name_counts) > 1 and is_systematic and all(name[0].isupper() for name in name_counts)
        if is_alternating or "Q" in name_counts or (is_dialogue and (is_recurring or known_names)):
            return set(name_counts)
        return {name for name in known_names if not name.islower()}
    # Lowercase words in brackets are usually events, so they must also be frequent.
    is_frequent = len(name_counts) > 1 and 4 * name_counts.total() >= row_count
    has_repetition = is_recurring and (syntax == "colon" or is_frequent)
    has_proper_name = any(_is_proper_name(name, syntax) for name in name_counts)
    return set(name_counts) if known_names or has_proper_name or has_repetition or is_dialogue else set()


def _has_bare_names(name_counts: Counter[str], known_names: set[str], row_count: int) -> bool:
    """Return whether first words without a delimiter are names. A sentence can start with ``Doctor``."""
    if any(name.startswith(("Interviewer", "INTERVIEWER")) for name in known_names):
        return True
    numbered_voice_count = sum(map(speaker_names.is_numbered_voice, known_names))
    if numbered_voice_count > 1:
        return True
    starts_most_rows = len(name_counts) > 1 and 2 * name_counts.total() > row_count
    return starts_most_rows and (bool(known_names) or min(name_counts.values()) > 1)


def _is_proper_name(name: str, syntax: str) -> bool:
    if name.lower() == name.upper():  # a number, or a script without case
        return syntax == "colon" and len(name) <= _MAX_CASELESS_NAME_LENGTH and not name.endswith(_CHINESE_SPEECH_VERBS)
    last_word = name.split()[-1]  # those before it may be particles, as in "Jan de Vries"
    return (name[0].isupper() and not last_word[0].islower()) or bool(_IDENTIFIER_PATTERN.fullmatch(name))


def _has_embedded_speaker(prefix: Prefix, speakers: set[str]) -> bool:
    """Return whether another speaker's name, with its delimiter, follows the start of the row."""
    for match in _EMBEDDED_NAME_PATTERN.finditer(prefix.text):
        name = match[1]
        is_question_pair = prefix.speaker == "Q" and name == "A"
        is_role = not name.islower() and speaker_names.is_known_speaker(name)
        if name != prefix.speaker and (name in speakers or is_question_pair or is_role):
            return True
    return False
