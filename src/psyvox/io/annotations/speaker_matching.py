"""Find the participant among a file's names, and the other speakers whose overlap is subtracted."""

import re
from bisect import bisect_left, bisect_right
from operator import itemgetter

from psyvox.io.annotations import speaker_names
from psyvox.io.annotations.annotation import Tier
from psyvox.io.annotations.speaker_prefixes import MIXED_SPEAKERS
from psyvox.io.intervals import Spans, compute_total_duration_s, merge_intervals
from psyvox.io.tables.cell_parsing import normalize_speaker_id
from psyvox.io.tables.column_names import normalize_name

_VOICE_NUMBER_PATTERN = re.compile(r"(?:s|sp|spk|spkr|speaker)?(\d{1,3})")
_ANSWER_BY_QUESTION = {"q": "a", "question": "answer"}
_MAX_SPEAKER_COVERAGE = 0.9


def find_speaker(tiers: list[Tier], speaker: str, *, is_exact_name: bool) -> tuple[Tier, list[str]] | None:
    """Return the first tier that names ``speaker`` or, unless ``is_exact_name``, a participant, and the matching names.

    Parameters
    ----------
    tiers : list[Tier]
        The alternative assignments of the file's time to names, by priority.
    speaker : str
        The speaker's id or name.
    is_exact_name : bool
        Whether ``speaker`` is the name that the file uses, so that nothing else is matched.

    Returns
    -------
    tuple[Tier, list[str]] or None
        The tier and the speaker's names in it, or None if there is no match.
    """
    for tier in tiers:
        if not is_exact_name and _has_numbered_voices(tier):
            continue
        candidates = (
            [speaker] if is_exact_name else [speaker, *speaker_names.PARTICIPANT_ROLES, *_find_answer_names(tier)]
        )
        for candidate in filter(None, candidates):
            if matches := _match_names(tier, candidate):
                return tier, matches
    return None


def has_roles(tier: Tier) -> bool:
    """Return whether ``tier`` distinguishes speakers by role. Another tier may bear the session's id instead.

    Parameters
    ----------
    tier : Tier
        Every name and its intervals.

    Returns
    -------
    bool
        True if there are several names, and they include a role or are Q and A.
    """
    owners = map(speaker_names.get_layer_owner, tier)
    has_role = any(map(speaker_names.is_participant, owners)) or any(map(speaker_names.is_interviewer, tier))
    return len(tier) > 1 and (has_role or bool(_find_answer_names(tier)))


def collect_interlocutor_spans(
    tier: Tier, selected_names: list[str], speaker_spans: Spans, *, declares_speakers: bool
) -> Spans:
    """Return the time in which a speaker other than ``selected_names`` speaks.

    Parameters
    ----------
    tier : Tier
        Every name and its intervals.
    selected_names : list[str]
        The selected speaker's names in ``tier``.
    speaker_spans : Spans
        The intervals of those names.
    declares_speakers : bool
        Whether the format declares its names to be speakers, rather than topics or annotation layers.

    Returns
    -------
    Spans
        The merged intervals of the other speakers.
    """
    speaker_ids = {normalize_speaker_id(speaker_names.get_layer_owner(name)) for name in selected_names} - {()}
    is_interviewer_selected = any(map(speaker_names.is_interviewer, selected_names))
    speaker_duration_s = compute_total_duration_s(speaker_spans)
    interlocutor_spans: list[tuple[float, float]] = []
    for name, spans in tier.items():
        owner = speaker_names.get_layer_owner(name)
        if name in selected_names or normalize_speaker_id(owner) in speaker_ids or speaker_names.is_non_speaker(name):
            continue
        # A tier named Participant may be a second tier of the speaker who was selected by id.
        is_alias = speaker_names.is_participant(owner) and not is_interviewer_selected
        is_known_speaker = speaker_names.is_known_speaker(name) and not is_alias
        # An annotation layer of unknown name overlaps the speaker more than another speaker would.
        if declares_speakers:
            max_overlap_s = _MAX_SPEAKER_COVERAGE * speaker_duration_s
        else:
            max_overlap_s = min(speaker_duration_s, compute_total_duration_s(spans)) / 2
        if is_known_speaker or _compute_overlap_s(spans, speaker_spans) < max_overlap_s:
            interlocutor_spans.extend(spans)
    return merge_intervals(interlocutor_spans)


def _compute_overlap_s(spans: Spans, reference_spans: Spans) -> float:
    """Return the duration of the intersection, in time that does not grow with the remainder of ``reference_spans``."""
    overlap_s = 0.0
    for start_s, end_s in spans:
        first_index = bisect_right(reference_spans, start_s, key=itemgetter(1))
        stop_index = bisect_left(reference_spans, end_s, key=itemgetter(0))
        overlap_s += sum(
            min(end_s, span[1]) - max(start_s, span[0]) for span in reference_spans[first_index:stop_index]
        )
    return overlap_s


def _match_names(tier: Tier, speaker: str) -> list[str]:
    """Return the names that equal ``speaker``, or else its aligner tiers, preferring words to phones."""
    speaker_id = normalize_speaker_id(speaker)
    if matches := [
        name
        for name in tier
        if speaker_id in (normalize_speaker_id(name), normalize_speaker_id(speaker_names.strip_decoration(name)))
    ]:
        return matches
    layers = [
        name for name in tier if speaker_id and normalize_speaker_id(speaker_names.get_layer_owner(name)) == speaker_id
    ]
    return [name for name in layers if not speaker_names.is_segmental_layer(name)] or layers


def _find_answer_names(tier: Tier) -> list[str]:
    """Return ``a`` if the only speakers are Q and A."""
    name_keys = {normalize_name(name) for name in _list_speakers(tier)}
    return [answer for question, answer in _ANSWER_BY_QUESTION.items() if name_keys == {question, answer}]


def _has_numbered_voices(tier: Tier) -> bool:
    """Return whether a program numbered the voices in order of appearance, so that its 1 is not the table's 1."""
    speakers = {normalize_name(speaker_names.get_layer_owner(name)) for name in _list_speakers(tier)}
    number_matches = [_VOICE_NUMBER_PATTERN.fullmatch(speaker) for speaker in speakers]
    return len(number_matches) > 1 and all(match and int(match[1]) <= len(number_matches) for match in number_matches)


def _list_speakers(tier: Tier) -> list[str]:
    return [name for name in tier if name not in ("", MIXED_SPEAKERS) and not speaker_names.is_non_speaker(name)]
