"""E-DAIC (Ringeval et al. 2019): ``300_AUDIO.wav`` with ``300_Transcript.csv``, which names no speakers."""

from psyvox.corpus.layout_spans import LayoutSpans
from psyvox.corpus.layouts._base import CorpusListing, DirectoryTree
from psyvox.corpus.layouts._daic import build_daic_listing, list_sessions, skip_interruptions
from psyvox.notices import make_layout_notices

_INTERVIEW_CONDITIONS = {"wizard-operated": range(300, 493), "autonomous": range(600, 719)}


def read_layout(tree: DirectoryTree) -> CorpusListing | None:
    """Read ``tree`` as E-DAIC, or return None if it has another layout."""
    rows = list_sessions(tree, "Transcript")
    if not rows:
        return None
    transcript_message = (
        "Only what is in the transcripts is analysed. They do not say who speaks, so any of the interviewer's words "
        "in them are analysed too."
    )
    for row in rows:
        row["site"] = _get_interview_condition(int(row["speaker"]))
    site_message = (
        "The virtual interviewer was wizard-operated in some sessions and autonomous in the others, so the two "
        "conditions are audited as two sites."
    )
    spans = LayoutSpans()
    notices = make_layout_notices(transcript_message, site_message) + skip_interruptions(rows, spans)
    return build_daic_listing("E-DAIC", tree, rows, notices, spans)


def _get_interview_condition(session_number: int) -> str:
    """Return how the virtual interviewer was controlled, or ``""`` for a number outside the published ranges."""
    return next((condition for condition, numbers in _INTERVIEW_CONDITIONS.items() if session_number in numbers), "")
