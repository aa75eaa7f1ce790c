"""Count the speakers and recordings that were listed, excluded and studied."""

from psyvox.cohort.inclusion import Cohort
from psyvox.reasons import ReasonCode
from psyvox.schemas.study import ExclusionCountRecord, FlowRecord


def compute_participant_flow(cohort: Cohort, partition: str) -> FlowRecord:
    """Return the participant flow. A speaker with no included row counts under the reason of their first row.

    Parameters
    ----------
    cohort : Cohort
        The cohort after all exclusions.
    partition : str
        The name of its partition: ``"training"`` or ``"test"``.

    Returns
    -------
    FlowRecord
        The numbers of speakers and recordings that were listed, excluded for each reason, and included.
    """
    speaker_ids = cohort.speakers.mask(cohort.speakers == "")
    included_speaker_ids = speaker_ids[cohort.included_rows]
    excluded_speaker_ids = speaker_ids[~speaker_ids.isin(included_speaker_ids)].dropna().drop_duplicates()
    reason_codes = cohort.exclusion_reasons.dropna().map(lambda reason: reason.code.value)
    speaker_counts = reason_codes[excluded_speaker_ids.index].value_counts()
    exclusion_counts: list[ExclusionCountRecord] = [
        {
            "reason": ReasonCode(code).label,
            "code": code,
            "n_recordings": int(recording_count),
            "n_speakers_lost": int(speaker_counts.get(code, 0)),
        }
        for code, recording_count in reason_codes.sort_values().value_counts().items()
    ]
    return {
        "side": partition,
        "listed": {"n_speakers": speaker_ids.nunique(), "n_recordings": len(speaker_ids)},
        "left_out": exclusion_counts,
        "studied": {"n_speakers": included_speaker_ids.nunique(), "n_recordings": len(cohort.included_rows)},
    }
