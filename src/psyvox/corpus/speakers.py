"""Read each row's speaker and sex. Ambiguous ids are rejected, since one person with two ids leaks across folds."""

from collections.abc import Sequence

import pandas as pd

from psyvox.corpus.labels import normalize_categories
from psyvox.corpus.missing_data.codes import clear_table_missing_codes
from psyvox.corpus.missing_data.rules import normalize_cell, resolve_rules
from psyvox.corpus.reader import Corpus
from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import has_value, normalize_speaker_id
from psyvox.io.tables.column_names import get_column_role

_NAME_LIKE_MARKERS = ("NA", "Na", "Nan")  # these can be initials or a name


def read_speakers(corpus: Corpus, column: str | None = None) -> pd.Series:
    """Return each row's speaker id.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    column : str | None
        The speaker column. None selects the column with the role ``speaker``.

    Returns
    -------
    pd.Series
        The ids by row number, ``""`` where there is none.

    Raises
    ------
    InputError
        If two ids differ only in spelling, or ``column`` splits a speaker of another speaker column.
    """
    remedy = "Add a column of speaker ids, or set `speaker` to its name. Folds are split by speaker."
    speakers = _clear_missing_ids(corpus.get_column(column or "speaker", remedy=remedy))
    # An id such as 999 is not a missing-value code, unless a rule names this column.
    is_missing_by_value = resolve_rules(corpus.missing_values, speakers.name, include_global=False)
    is_missing = speakers.map(lambda speaker: is_missing_by_value.get(normalize_cell(speaker), False))
    speakers = speakers.mask(is_missing, "")
    speaker_ids = speakers[speakers != ""]
    _reject_variant_spellings(speaker_ids)
    if column:
        _reject_split_speakers(corpus.table, speaker_ids, column)
    return speakers


def _reject_variant_spellings(speaker_ids: pd.Series) -> None:
    first_occurrences: dict[tuple[str, ...], tuple[int, str]] = {}
    for row, speaker_id in speaker_ids.items():
        first_row, first_spelling = first_occurrences.setdefault(normalize_speaker_id(speaker_id), (row, speaker_id))
        if first_spelling != speaker_id:
            raise InputError(
                f"Row {first_row} has the speaker {first_spelling!r} and row {row} has {speaker_id!r}. "
                "Use identical ids if they are one person, and clearly distinct ids if they are two.",
                code=ErrorCode.INCONSISTENT_SPEAKER,
                row=row,
                column=str(speaker_ids.name),
            )


def _reject_split_speakers(table: pd.DataFrame, speaker_ids: pd.Series, column: str) -> None:
    """Raise `InputError` if ``speaker_ids``, read from ``column``, subdivide an id of a speaker column of ``table``."""
    for name in table:
        if get_column_role(name) != "speaker":
            continue
        id_counts = speaker_ids.groupby(_clear_missing_ids(table[name])).nunique().drop("", errors="ignore")
        if (id_counts > 1).any():
            raise InputError(
                f"`speaker` is {column!r}, which would split {id_counts.idxmax()!r} of the column {name!r} into "
                f"{id_counts.max()} speakers. Omit `speaker` or, if {name!r} does not identify people, rename it.",
                code=ErrorCode.INCONSISTENT_SPEAKER,
                parameter="speaker",
                column=name,
            )


def read_sexes(corpus: Corpus, speakers: pd.Series) -> pd.Series:
    """Return each row's sex, taken from any row of its speaker.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    speakers : pd.Series
        The result of `read_speakers`.

    Returns
    -------
    pd.Series
        ``F`` or ``M`` by row number, or ``""`` if no row of the speaker has either.

    Raises
    ------
    InputError
        If a speaker has both.
    """
    cells = corpus.table.get("sex", pd.Series("", speakers.index))
    row_sexes = cells.where(cells.isin(("F", "M")), "")
    sexes_by_speaker = row_sexes[(row_sexes != "") & (speakers != "")].groupby(speakers)
    sex_counts = sexes_by_speaker.nunique()
    if sex_counts.max() > 1:
        speaker_id = sex_counts.idxmax()
        (first_row, first_sex), (row, sex) = sexes_by_speaker.get_group(speaker_id).drop_duplicates().items()
        raise InputError(
            f"The speaker {speaker_id!r} is {first_sex} in row {first_row} and {sex} in row {row}. "
            "Correct the sex, or use different ids if they are two people.",
            code=ErrorCode.INCONSISTENT_SPEAKER,
            row=row,
            column="sex",
        )
    return speakers.map(sexes_by_speaker.first()).astype(object).fillna(row_sexes)


def find_unrecognized_sexes(table: pd.DataFrame, missing_values: Sequence[str] = ()) -> pd.Series:
    """Return the cells of the column ``sex`` that hold neither F, M nor a missing-value code.

    Parameters
    ----------
    table : pd.DataFrame
        A corpus's table.
    missing_values : Sequence[str]
        The corpus's rules.

    Returns
    -------
    pd.Series
        Those cells by row number; empty if there is no such column.
    """
    table = clear_table_missing_codes(table, ["sex"], missing_values)
    codes = normalize_categories(table["sex"]) if "sex" in table else pd.Series(dtype=object)
    return codes[~codes.isin(("", "F", "M"))]


def _clear_missing_ids(cells: pd.Series) -> pd.Series:
    return cells.mask(~cells.map(has_value) & ~cells.isin(_NAME_LIKE_MARKERS), "")
