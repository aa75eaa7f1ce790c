"""Normalise column names, and find the role that a name implies."""

import re
import unicodedata

_SPEAKER_WORDS = ("speaker", "participant", "subject", "patient", "person", "spk")
# A bare "id" is excluded: it often numbers the recordings, and as the speaker it would leak speakers across folds.
COLUMN_SYNONYMS = {
    "path": (
        "file",
        "filename",
        "filepath",
        "audio",
        "audiofile",
        "audiopath",
        "wav",
        "wavfile",
        "wavpath",
        "recording",
    ),
    "speaker": tuple(word + suffix for word in _SPEAKER_WORDS for suffix in ("", "id", "no", "number", "code")),
    "sex": ("gender",),
    "label": (),
    "task": (),
    "age": ("age_years", "age_in_years", "age_yrs", "age_at_recording"),
    "site": (),
    "date": (),
    "start_s": ("begin_s", "start_sec", "start_seconds", "start_time_s"),
    "end_s": ("stop_s", "end_sec", "end_seconds", "end_time_s", "stop_time_s"),
    "channel": (),
    "audio_track": (),
    "segments": ("segmentsfile", "segmentfile", "segmentspath"),
    "segments_speaker": (),
    "segments_shift_s": (),
    "skip_s": (),
}
"""The alternative column names of each role."""
_FEMALE_WORDS = ("f", "female", "w", "woman", "weiblich", "femme", "mujer", "femmina", "\u5973")
_MALE_WORDS = ("m", "male", "man", "m\u00e4nnlich", "homme", "hombre", "maschio", "\u7537")
SEX_BY_WORD = dict.fromkeys(_FEMALE_WORDS, "F") | dict.fromkeys(_MALE_WORDS, "M")
_OPENING_BRACKET = re.compile(r"[(\[]")
_WORD = re.compile(r"[^\W\d_]+")
_NEUTRAL_QUALIFIERS = (
    "at", "in", "of", "or", "and", "the", "self", "reported", "report", "optional", "required", "code", "coded",
    "missing", "unknown", "na", "n", "a", *_SPEAKER_WORDS,
)  # fmt: skip
# The words that may follow the name in brackets. Any other, such as "onset", "months" or "partner", alters its meaning.
_QUALIFIERS_BY_ROLE = {
    "age": frozenset({
        *_NEUTRAL_QUALIFIERS, "y", "yr", "yrs", "year", "years", "old", "completed", "rounded", "current", "to",
        "recording", "interview", "visit", "session", "assessment", "test", "testing", "time", "baseline", "consent",
        "enrolment", "enrollment", "inclusion", "band", "bands", "group", "range",
        "jahre", "jahren", "ans", "ann\u00e9es", "a\u00f1os", "anni", "anos", "jaar", "\u5c81",
    }),
    "sex": frozenset({
        *_NEUTRAL_QUALIFIERS, *SEX_BY_WORD, "women", "men", "h", "v", "d", "o", "x", "u", "other", "diverse", "divers",
        "non", "binary", "nonbinary", "nb", "biological", "assigned", "birth", "identified", "identity",
    }),
}  # fmt: skip


def normalize_name(name: str) -> str:
    """Return a column name without case, whitespace or punctuation.

    Parameters
    ----------
    name : str
        A column name or another label.

    Returns
    -------
    str
        Its case-folded letters and digits.
    """
    return re.sub(r"[\W_]", "", fold_case(name))


def fold_case(text: str) -> str:
    """Return ``text`` in Unicode form NFKC, case-folded.

    Parameters
    ----------
    text : str
        Any text.

    Returns
    -------
    str
        The text for caseless comparison.
    """
    return unicodedata.normalize("NFKC", text).casefold()


_ROLE_BY_NAME = {normalize_name(name): role for role, names in COLUMN_SYNONYMS.items() for name in (role, *names)}


def get_column_role(name: str) -> str | None:
    """Return the role of the column ``name``.

    Parameters
    ----------
    name : str
        A column name, optionally with a bracketed qualifier, as in ``Age (years)``.

    Returns
    -------
    str | None
        A key of `COLUMN_SYNONYMS`, or None if the column has no role.
    """
    if role := _ROLE_BY_NAME.get(normalize_name(name)):
        return role
    stem, *qualifiers = _OPENING_BRACKET.split(fold_case(name))
    role = _ROLE_BY_NAME.get(normalize_name(stem))
    if role in _QUALIFIERS_BY_ROLE and _QUALIFIERS_BY_ROLE[role].issuperset(_WORD.findall(" ".join(qualifiers))):
        return role
    return None
