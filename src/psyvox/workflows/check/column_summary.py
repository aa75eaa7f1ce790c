"""Summarize the role and the values of each column of a table."""

import pandas as pd

from psyvox.cohort.covariate_specs import resolve_audited_specs
from psyvox.corpus.missing_data.code_detection import Verdict
from psyvox.corpus.missing_data.codes import clear_missing_codes, find_missing_codes
from psyvox.corpus.reader import Corpus
from psyvox.corpus.target import Target
from psyvox.errors import InputError
from psyvox.features.provenance import PROVENANCE_COLUMN
from psyvox.io.tables.cell_parsing import has_value, is_numeric, parse_numeric_column
from psyvox.io.tables.column_names import COLUMN_SYNONYMS, normalize_name
from psyvox.io.tables.csv_writer import FORMAT_COLUMN

_MAX_LISTED_VALUE_COUNT = 6
_IDENTIFIER_ROLES = ("path", "speaker")


def summarize_columns(
    corpus: Corpus, speaker_column: str | None, target: Target | None, confound_columns: list[str]
) -> pd.DataFrame:
    """Summarize each column of a corpus's table, except the format and provenance columns that psyvox writes.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    speaker_column : str or None
        Column that identifies the speaker, if it could be read.
    target : Target or None
        The target, if it could be read.
    confound_columns : list of str
        Columns that are audited in addition to the default covariates.

    Returns
    -------
    pandas.DataFrame
        One row per column, with its original name (``column``), role (``read_as``) and values (``holds``).
    """
    roles = _assign_column_roles(corpus, speaker_column, target, confound_columns)
    user_table = corpus.table.drop(columns=[FORMAT_COLUMN, PROVENANCE_COLUMN], errors="ignore")
    rows = []
    for column, cells in user_table.items():
        if target and column == target.column:
            missing_codes = list(target.missing_codes or ())
        elif column == speaker_column:
            missing_codes = []
        else:
            missing_codes = find_missing_codes(cells, corpus.missing_values)
        unambiguous_codes = [code for code in missing_codes if code.verdict is not Verdict.AMBIGUOUS]
        role = roles.get(column, "not used")
        value_summary = _summarize_values(clear_missing_codes(cells, unambiguous_codes), role, corpus)
        rows.append((corpus.original_column_names.get(column, column), role, value_summary))
    return pd.DataFrame(rows, columns=["column", "read_as", "holds"])


def _assign_column_roles(
    corpus: Corpus, speaker_column: str | None, target: Target | None, confound_columns: list[str]
) -> dict[str, str]:
    """Return the role of each column that has one. Later assignments take precedence."""
    roles = dict.fromkeys(resolve_audited_specs(corpus.table, confound_columns), "audited")
    roles |= {column: "split" for column in corpus.table if normalize_name(column) == "split"}
    roles |= {column: column for column in COLUMN_SYNONYMS if column != "label"}
    if speaker_column:
        roles[speaker_column] = "speaker"
    if corpus.score_column:
        roles[corpus.score_column] = "the corpus's score"
    if target:
        roles[target.column] = "target" if target.cutoff is None else f"target, cases from {target.cutoff:g}"
    return roles


def _summarize_values(cells: pd.Series, role: str, corpus: Corpus) -> str:
    is_observed = cells != "" if role in _IDENTIFIER_ROLES else cells.map(has_value)
    observed_cells = cells[is_observed]
    if observed_cells.empty:
        return "nothing"
    missing_count = len(cells) - len(observed_cells)
    missing_suffix = f"; {missing_count} missing" if missing_count else ""
    value_counts = observed_cells.value_counts().sort_index()
    unique_count = len(value_counts)
    if role in (*_IDENTIFIER_ROLES, "segments"):
        return f"{unique_count} different{missing_suffix}"
    if unique_count > 2 and is_numeric(observed_cells):
        try:
            values = parse_numeric_column(cells, corpus.table)
        except InputError as error:
            return str(error)
        return f"numbers from {values.min():g} to {values.max():g}{missing_suffix}"
    if unique_count <= _MAX_LISTED_VALUE_COUNT:
        return ", ".join(f"{value} ({count})" for value, count in value_counts.items()) + missing_suffix
    return f"{unique_count} different, from {value_counts.index[0]} to {value_counts.index[-1]}{missing_suffix}"
