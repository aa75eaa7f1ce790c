"""Read the speaker and sex of a replication's recordings. Both papers treat a speaker as one voice, of one sex."""

import pandas as pd

from psyvox.cohort.inclusion import Cohort
from psyvox.corpus.reader import Corpus
from psyvox.corpus.speakers import find_unrecognized_sexes, read_sexes
from psyvox.errors import ErrorCode, InputError, format_truncated_list

_MAX_UNRECOGNIZED_SEX_FRACTION = 0.2


def has_sex_for_most_speakers(metadata: pd.DataFrame) -> bool:
    """Return whether more than half of the speakers have a sex, which a split by sex requires.

    Parameters
    ----------
    metadata : pandas.DataFrame
        The ``speaker`` and ``sex`` of each row.

    Returns
    -------
    bool
    """
    has_sex = metadata.drop_duplicates("speaker")["sex"] != ""
    return bool(has_sex.mean() > 0.5)


def read_speaker_metadata(cohort: Cohort) -> pd.DataFrame:
    """Return the speaker and sex of each row of a cohort's corpus.

    Parameters
    ----------
    cohort : Cohort
        The cohort.

    Returns
    -------
    pandas.DataFrame
        ``speaker`` and ``sex`` by row number. The sex is ``F``, ``M`` or ``""``. It is ``""`` in every row unless
        more than half of the included speakers have one.

    Raises
    ------
    InputError
        If one id groups several speakers, or the sexes are coded with other letters than F and M.
    """
    _reject_grouped_speakers(cohort.corpus.table, cohort.speakers)
    sexes = read_sexes(cohort.corpus, cohort.speakers)
    _reject_ambiguous_sex_codes(cohort.corpus, sexes)
    metadata = pd.DataFrame({"speaker": cohort.speakers, "sex": sexes})
    if has_sex_for_most_speakers(metadata.loc[cohort.included_rows]):
        return metadata
    return metadata.assign(sex="")


def _reject_grouped_speakers(table: pd.DataFrame, speaker_ids: pd.Series) -> None:
    """Raise `InputError` if one of ``speaker_ids``, such as a family, covers several values of ``speaker``."""
    individual_ids = table.get("speaker", speaker_ids)
    individual_counts = individual_ids.groupby(speaker_ids[speaker_ids != ""]).nunique()
    if individual_counts.max() > 1:
        raise InputError(
            f"The id {individual_counts.idxmax()!r} of the column {speaker_ids.name!r} groups "
            f"{individual_counts.max()} speakers, but a replication treats each id as one voice. "
            "Omit `speaker` or, if the column 'speaker' does not identify people, rename it.",
            code=ErrorCode.INCONSISTENT_SPEAKER,
            parameter="speaker",
            column=str(speaker_ids.name),
        )


def _reject_ambiguous_sex_codes(corpus: Corpus, sexes: pd.Series) -> None:
    """Raise `InputError` if one code is recognized and another is frequent, as with H and M where M means female."""
    unrecognized_codes = find_unrecognized_sexes(corpus.table, corpus.missing_values)
    has_single_sex = len(set(sexes) - {""}) == 1
    if has_single_sex and len(unrecognized_codes) > _MAX_UNRECOGNIZED_SEX_FRACTION * len(corpus.table):
        first_row = int(unrecognized_codes.index[0])
        raise InputError(
            f"The column 'sex' has the unrecognized code {format_truncated_list(map(repr, unrecognized_codes))}, "
            f"first in row {first_row}. Use F and M.",
            code=ErrorCode.INVALID_CELL,
            row=first_row,
            column="sex",
        )
