"""Normalize class labels, order them from controls to cases, and detect misspellings."""

import re
from difflib import SequenceMatcher

import pandas as pd

from psyvox.io.tables.cell_parsing import MISSING_TEXTS
from psyvox.io.tables.column_names import fold_case, normalize_name

MAX_CLASS_COUNT = 8

_CONTROL_WORDS = (
    "no", "n", "false", "negative", "control", "controls", "ctrl", "hc", "healthy", "healthycontrol", "normal",
    "none", "nd", "nondepressed", "notdepressed",
)  # fmt: skip
_CASE_WORDS = (
    "yes", "y", "true", "positive", "case", "cases", "patient", "patients", "mdd", "depressed", "depression",
)  # fmt: skip
# Two control words, or two case words, are synonyms. Each of the words below can be a separate class.
_RANK_BY_WORD = {"neutral": -1, "minimal": -1, "disordered": 1, "sad": 1, "sadness": 1, "suicidal": 1.5}
_RANK_BY_WORD |= {"mild": 1.1, "moderate": 1.2, "moderatelysevere": 1.3, "severe": 1.4, "strong": 1.4}
_RANK_BY_WORD |= dict.fromkeys(_CONTROL_WORDS, -1) | dict.fromkeys(_CASE_WORDS, 1)
_MIN_MISSPELLING_SIMILARITY = 0.8


def normalize_categories(cells: pd.Series) -> pd.Series:
    """Replace the variant spellings of each category with one spelling.

    Parameters
    ----------
    cells : pd.Series
        A column of text.

    Returns
    -------
    pd.Series
        The lexicographically first spelling of each cell's category, or ``""`` for a missing or ``unknown`` value.
    """
    labels = cells.map(normalize_label)
    has_label = ~labels.isin(MISSING_TEXTS | {"unknown"})
    spelling_by_label = cells[has_label].groupby(labels[has_label]).min().to_dict()
    return labels.map(lambda label: spelling_by_label.get(label, ""))


def normalize_label(cell: str) -> str:
    """Normalize a label, so that ``Yes.`` equals ``yes``, and ``1.0`` and ``1,00`` equal ``1``.

    Parameters
    ----------
    cell : str
        The text of a cell.

    Returns
    -------
    str
        The label for comparison.
    """
    label = re.sub(r"(?<=\w\w)\.$", "", " ".join(fold_case(cell).split()))
    integer_part, _, fractional_part = label.replace(",", ".").partition(".")
    return integer_part if integer_part.isdigit() and not fractional_part.strip("0") else label


def get_label_rank(name: str) -> float:
    """Return the sort key that orders classes from controls to cases.

    Parameters
    ----------
    name : str
        A class label.

    Returns
    -------
    float
        Negative for a common word for controls, positive for one for cases, and otherwise 0.
    """
    return _RANK_BY_WORD.get(normalize_name(name), 0)


def is_synonym_pair(first_label: str, second_label: str) -> bool:
    """Return whether two labels are both common words for controls, or both for cases.

    Parameters
    ----------
    first_label, second_label : str
        Class labels.

    Returns
    -------
    bool
        ``0`` counts as a word for controls, and ``1`` for cases.
    """
    keys = {normalize_name(normalize_label(first_label)), normalize_name(normalize_label(second_label))}
    return keys <= {*_CONTROL_WORDS, "0"} or keys <= {*_CASE_WORDS, "1"}


def is_probable_misspelling(label: str, reference_label: str) -> bool:
    """Return whether ``label`` is probably a misspelling of ``reference_label``.

    Parameters
    ----------
    label, reference_label : str
        Class labels.

    Returns
    -------
    bool
        False for a numbered variant (``group 2``), an affixed one (``unmedicated``), or a word that
        `get_label_rank` recognizes.
    """
    label_key = normalize_name(label)
    reference_key = normalize_name(reference_label)
    is_substring = label_key in reference_key or reference_key in label_key
    is_numbered_variant = re.sub(r"\d", "", label_key) == re.sub(r"\d", "", reference_key)
    is_variant = label_key != reference_key and (is_substring or is_numbered_variant)
    if is_variant or get_label_rank(label):
        return False
    return SequenceMatcher(None, label_key, reference_key).ratio() >= _MIN_MISSPELLING_SIMILARITY
