"""Find where a transcript table names its speakers, and which of its rows are speech."""

import re

import pandas as pd

from psyvox.errors import ErrorCode, InputError
from psyvox.io.annotations import speaker_names
from psyvox.io.annotations.continuation import fill_speakers
from psyvox.io.annotations.non_speech_marks import is_non_speech, is_scrubbed
from psyvox.io.annotations.speaker_prefixes import has_speaker_change_marks, split_prefixes
from psyvox.io.tables.cell_parsing import is_numeric
from psyvox.io.tables.column_names import get_column_role, normalize_name

_MIN_PREFIXED_FRACTION = 0.5
_MAX_NAME_WORD_COUNT = 2
_SPEAKER_HEADER_PATTERN = re.compile(
    r"speaker.*|spk.*|who|role|tier|talker|sprecher(?:in)?|locuteur|hablante|parlante|spreker"
)
_PROBABLE_SPEAKER_HEADER_PATTERN = re.compile(r"name|voice|channel|source|party|actor|author|side")
_TEXT_HEADER_PATTERN = re.compile(r"text|value|transcript(?:ion)?|words?|utterance|content|sentence")
_MEASUREMENT_HEADER_PATTERN = re.compile(r"confidence|duration.*")
_COMMENT_HEADER_PATTERN = re.compile(r"(?:comment|note|remark)s?")


def is_speaker_header(header: str) -> bool:
    """Return whether a column named ``header`` is declared to hold speakers.

    Parameters
    ----------
    header : str
        A column name.

    Returns
    -------
    bool
        True for a speaker column.
    """
    return get_column_role(header) == "speaker" or bool(_SPEAKER_HEADER_PATTERN.fullmatch(normalize_name(header)))


def attribute_rows(table: pd.DataFrame) -> tuple[list[pd.Series], pd.Series]:
    """Find the speakers of a transcript.

    Parameters
    ----------
    table : pd.DataFrame
        The transcript's cells as text, without its time columns.

    Returns
    -------
    speaker_columns : list of pd.Series
        The alternative speaker names of the rows, by priority. All names are ``""`` if nothing indicates several
        speakers.
    is_speech : pd.Series
        False for the rows that are non-speech marks.
    """
    is_speech = pd.Series([not any(map(is_scrubbed, row)) for row in table.to_numpy()], table.index, dtype=bool)
    wide_format_speakers = _find_wide_format_speakers(table[is_speech])
    declared_headers = [header for header in table if is_speaker_header(header)]
    prefix_columns, is_mark = _parse_text_columns(
        table.drop(columns=declared_headers if wide_format_speakers is None else [])
    )
    is_speech &= ~is_mark

    speech_rows = table[is_speech]
    varying_columns = [table[header] for header in declared_headers if speech_rows[header].nunique() > 1]
    if wide_format_speakers is not None:
        alternative_columns = _fill_speaker_columns(varying_columns, is_speech, is_optional=True)
        return [wide_format_speakers.reindex(table.index, fill_value=""), *alternative_columns], is_speech
    if varying_columns:
        return _fill_speaker_columns(varying_columns, is_speech), is_speech
    if any(speaker_names.is_participant(name) for header in declared_headers for name in speech_rows[header].unique()):
        prefix_columns = list(filter(_is_conclusive, prefix_columns))
    implied_columns = [
        table[header] for header in table if header not in declared_headers and _has_speaker_values(speech_rows[header])
    ]
    columns = _fill_speaker_columns(implied_columns, is_speech, is_optional=bool(prefix_columns))
    columns = _fill_speaker_columns(prefix_columns, is_speech, is_optional=bool(columns), is_column=False) + columns
    if columns:
        return columns, is_speech
    if any(has_speaker_change_marks(list(cells)) for _, cells in speech_rows.items()):
        raise InputError(
            "it marks changes of speaker but names no speakers. Name the speaker in every row.",
            code=ErrorCode.MALFORMED_ANNOTATION,
        )
    # A declared column with one value may be the session's id, so it has the lowest priority.
    constant_columns = [table[header] for header in declared_headers]
    return _fill_speaker_columns(constant_columns, is_speech) or [pd.Series("", table.index, dtype=object)], is_speech


def _parse_text_columns(table: pd.DataFrame) -> tuple[list[pd.Series], pd.Series]:
    """Return the speaker prefixes of each column that has any, and which rows are non-speech marks."""
    text_headers = [header for header in table if _TEXT_HEADER_PATTERN.fullmatch(normalize_name(header))]
    text_headers = text_headers or [
        header for header in table if not _COMMENT_HEADER_PATTERN.fullmatch(normalize_name(header))
    ]
    prefix_columns = []
    is_mark = pd.Series(False, table.index)
    for header, cells in table.items():
        if is_numeric(cells):
            continue
        prefixes = split_prefixes(list(cells))
        speakers = pd.Series([prefix.speaker for prefix in prefixes], table.index, dtype=object)
        if any(speakers) and (header in text_headers or _is_conclusive(speakers)):
            prefix_columns.append(speakers)
        if header in text_headers:
            is_mark |= pd.Series([is_non_speech(prefix.text) for prefix in prefixes], table.index)
    return prefix_columns, is_mark


def _is_conclusive(prefixes: pd.Series) -> bool:
    """Return whether ``prefixes`` name an interviewer, or a speaker in at least half of the rows."""
    return (prefixes != "").mean() >= _MIN_PREFIXED_FRACTION or any(
        map(speaker_names.is_interviewer, prefixes.unique())
    )


def _find_wide_format_speakers(table: pd.DataFrame) -> pd.Series | None:
    """Return each row's filled column, if the table has one text column for each speaker."""
    is_filled = table != ""
    is_text = [
        bool(
            _TEXT_HEADER_PATTERN.fullmatch(normalize_name(header))
            or _COMMENT_HEADER_PATTERN.fullmatch(normalize_name(header))
        )
        for header in table
    ]
    is_partly_filled = is_filled.any() & ~is_filled.all()
    is_filled = is_filled.loc[:, is_partly_filled & ~pd.Series(is_text, table.columns, dtype=bool)]
    if is_filled.shape[1] < 2 or not is_filled.any(axis=1).all():
        return None
    return is_filled.idxmax(axis=1).where(is_filled.sum(axis=1) == 1, "")


def _has_speaker_values(cells: pd.Series) -> bool:
    """Return whether a column that is not declared to hold speakers has values that may be speakers."""
    header = normalize_name(str(cells.name))
    unique_values = cells.unique()
    if (
        len(unique_values) < 2
        or _TEXT_HEADER_PATTERN.fullmatch(header)
        or _MEASUREMENT_HEADER_PATTERN.fullmatch(header)
    ):
        return False
    if len(unique_values) <= min(speaker_names.MAX_SPEAKER_COUNT, len(cells) / 2):
        return True
    if len(unique_values) <= speaker_names.MAX_SPEAKER_COUNT and _PROBABLE_SPEAKER_HEADER_PATTERN.fullmatch(header):
        return True
    return any(
        len(value.split()) <= _MAX_NAME_WORD_COUNT and speaker_names.is_known_speaker(value) for value in unique_values
    )


def _fill_speaker_columns(
    columns: list[pd.Series], is_speech: pd.Series, *, is_optional: bool = False, is_column: bool = True
) -> list[pd.Series]:
    """Apply `fill_speakers` to ``columns``. An ambiguous one is an error unless another remains or ``is_optional``."""
    filled_columns = []
    errors = []
    for column in columns:
        relevant_cells = column[is_speech | (column != "")]
        try:
            filled_speakers = fill_speakers(list(relevant_cells), is_column=is_column)
        except InputError as error:
            errors.append(error)
        else:
            filled_columns.append(
                pd.Series(filled_speakers, relevant_cells.index, dtype=object).reindex(column.index, fill_value="")
            )
    if errors and not filled_columns and not is_optional:
        raise errors[0]
    return filled_columns
