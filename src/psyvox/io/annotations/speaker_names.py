"""Classify the name of a tier, a label or a class: a speaker's role, a numbered voice, or an annotation layer."""

import re

from psyvox.io.annotations.non_speech_marks import is_event_name
from psyvox.io.tables.column_names import fold_case, normalize_name

MAX_SPEAKER_COUNT = 8
"""More distinct labels than this are taken for transcribed text."""
PARTICIPANT_ROLES = ("participant", "patient", "subject", "interviewee", "respondent", "client", "par")

_INTERVIEWER_PATTERN = re.compile(
    r"(?:int|inv|ellie|clinician|therapist|doctor|examiner|experimenter|investigator|researcher|moderator|assessor"
    r"|rater|psychiatrist|psychologist|counsell?or|nurse)(?: \d+| [a-z])?|(?:.* )?interviewer(?:in)?(?: .*)?|dr .+"
)
_NUMBERED_VOICE_PATTERN = re.compile(r"(?:s|sp|spk|spkr|speaker) \d{1,3}|speaker [a-z]")
_SEGMENTAL_LAYER_PATTERN = re.compile(
    r"(?:phone|phoneme|phon|syllable|syll|vowel|consonant)s?|phonetic|mau|kan|mas|ipa"
)
_WORD_LAYER_PATTERN = re.compile(r"(?:word|token)s?|ort")
_UTTERANCE_LAYER_PATTERN = re.compile(
    r"(?:utterance|utt|sentence|phrase|turn|segment|transcript|transcription|ipu|tier)s?|speech|text|tx|trn|orthography"
)
_DESCRIPTIVE_LAYER_PATTERN = re.compile(
    r"(?:comment|note|remark|annotation|event|topic|task|section|phase|emotion|gesture|translation|code|tag|tone|sound"
    r"|artifact|artefact|error|filler|misc|label)s?|commentary|kommentare?|commentaires?|comentarios?|notizen|gloss"
    r"|affect|sentiment|gaze|prosody|pitch|intonation|stress|quality|creak|coding|disfluency|disfluencies|environment"
    r"|vad|sad|activity|voiced|unvoiced|voicing|sounding|nonspeech|nonverbal|non"
    r"|observations?|context|behaviou?r|vocalizations?|vocalisations?|memos?|todo|info|metadata|prompts?|stimul(?:us|i)"
)
_TOKEN_PATTERN = re.compile(r"\d+|[^\W\d_]+")


def strip_decoration(name: str) -> str:
    """Remove the brackets, emphasis and colon around ``name``, as in ``[Anna]:``.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    str
        The bare name.
    """
    return name.strip(" \t\r\n[]<>{}()*:\uff1a\u3010\u3011")


def is_participant(name: str) -> bool:
    """Return whether ``name`` is one of `PARTICIPANT_ROLES`.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for a participant's role.
    """
    return normalize_name(name) in PARTICIPANT_ROLES


def is_interviewer(name: str) -> bool:
    """Return whether ``name`` is an interviewer's role, such as ``Interviewer 2`` but not ``interviewer notes``.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for an interviewer's role or speech layer.
    """
    return bool(_INTERVIEWER_PATTERN.fullmatch(get_layer_owner(name))) and not is_descriptive_layer(name)


def is_numbered_voice(name: str) -> bool:
    """Return whether ``name`` is a diarization label, such as ``SPEAKER_01``.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for a numbered or lettered voice.
    """
    return bool(_NUMBERED_VOICE_PATTERN.fullmatch(get_layer_owner(name)))


def is_known_speaker(name: str) -> bool:
    """Return whether ``name`` denotes a speaker regardless of its context.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for a participant, an interviewer or a numbered voice.
    """
    return is_participant(get_layer_owner(name)) or is_interviewer(name) or is_numbered_voice(name)


def is_non_speaker(name: str) -> bool:
    """Return whether ``name`` denotes a layer or a class that is no person, such as ``comments`` or ``SPEECH``.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for a descriptive layer, or a speech layer with no owner.
    """
    if is_descriptive_layer(name):
        return True
    tokens = _split_tokens(name)
    return any(map(_is_speech_layer, tokens)) and all(_is_speech_layer(token) or token.isdigit() for token in tokens)


def is_descriptive_layer(name: str) -> bool:
    """Return whether ``name`` denotes comments or events, whose intervals need not be speech.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for comments and events.
    """
    is_event = is_event_name(name) and not is_numbered_voice(name)  # "sp" is a short pause, "sp1" a speaker
    return is_event or _has_token(name, _DESCRIPTIVE_LAYER_PATTERN)


def is_segmental_layer(name: str) -> bool:
    """Return whether ``name`` denotes units below the word, such as an aligner's phones.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for phones and syllables.
    """
    return _has_token(name, _SEGMENTAL_LAYER_PATTERN)


def is_word_layer(name: str) -> bool:
    """Return whether ``name`` denotes an aligner's words.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    bool
        True for words and tokens.
    """
    return _has_token(name, _WORD_LAYER_PATTERN)


def get_layer_owner(name: str) -> str:
    """Return the case-folded tokens of ``name`` without those of a speech layer: ``p 07`` for ``P07 - words``.

    Parameters
    ----------
    name : str
        The name of a tier, a label or a class.

    Returns
    -------
    str
        The remaining tokens, separated by spaces.
    """
    return " ".join(token for token in _split_tokens(name) if not _is_speech_layer(token))


def _is_speech_layer(token: str) -> bool:
    return any(
        layer.fullmatch(token) for layer in (_SEGMENTAL_LAYER_PATTERN, _WORD_LAYER_PATTERN, _UTTERANCE_LAYER_PATTERN)
    )


def _has_token(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, _split_tokens(name)))


def _split_tokens(name: str) -> list[str]:
    return _TOKEN_PATTERN.findall(fold_case(name))
