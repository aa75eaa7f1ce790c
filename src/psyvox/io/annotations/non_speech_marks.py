"""Transcription marks that denote something other than speech."""

import re

from psyvox.io.tables.column_names import fold_case

_MAX_EVENT_WORD_COUNT = 3
_MARK_PATTERN = re.compile(r"<[^<>]*>|\[[^\[\]]*]|\([^()]*\)|\{[^{}]*}|\uff08[^\uff08\uff09]*\uff09|\*[^*]+\*|&=\S+")
_SILENCE_PATTERN = re.compile(r"sil|sp|spn|nsn|silence|silent|pause|noise|non[-_ ]?speech")
_SCRUBBED_PATTERN = re.compile(r"scrubbed_entry|[<\[({]sync(?:h|ing|hing)?[>\])}]", re.IGNORECASE)
_EVENT_PATTERN = re.compile(
    r"(?:laugh|chuckl|giggl|cough|sigh|sniff|sneez|yawn|breath|inhal|exhal|whisper|mumbl|swallow|clear|smack|click"
    r"|nois|silen|paus|sync|scrub|redact|inaudibl|unintelligibl|indistinct|unclear|hesitat|applau)[a-z]{0,5}"
    r"|sil|sp|spn|nsn|unk|cry|cries|crying|sobs?|sobbing|throat|music|beep|static|door|ring(?:s|ing)?|background|blank"
    r"|lach(?:t|en)|husten|hustet|seufzt|musik|rires?|musique|bruit|risas?|m\u00fasica|ruido"
)


def is_non_speech(text: str) -> bool:
    """Return whether ``text`` holds only bracketed marks, silence labels and punctuation, or is scrubbed.

    Text with neither a mark nor a word, such as ``""`` or ``"..."``, is not a mark.

    Parameters
    ----------
    text : str
        A label or a cell of a transcript.

    Returns
    -------
    bool
        True if the interval is not speech.
    """
    if is_scrubbed(text):
        return True
    remainder, mark_count = _MARK_PATTERN.subn(" ", fold_case(text))
    words = " ".join(re.findall(r"[^\W_]+", remainder))
    return bool(_SILENCE_PATTERN.fullmatch(words)) if words else mark_count > 0


def is_scrubbed(text: str) -> bool:
    """Return whether ``text`` holds one of DAIC's marks for removed speech or for the synchronization signal.

    Parameters
    ----------
    text : str
        A label or a cell of a transcript.

    Returns
    -------
    bool
        True if the interval's speech may have been removed.
    """
    return bool(_SCRUBBED_PATTERN.search(text))


def is_event_name(name: str) -> bool:
    """Return whether ``name`` describes an acoustic event, such as ``laughs`` or ``background noise``.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for a short name that contains an event word.
    """
    words = re.findall(r"[^\W\d_]+", fold_case(name))
    return len(words) <= _MAX_EVENT_WORD_COUNT and any(map(_EVENT_PATTERN.fullmatch, words))
