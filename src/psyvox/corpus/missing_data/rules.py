"""The user's ``missing_values`` option: which cell values mean "missing", and which are genuine."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from math import isfinite
from numbers import Real

from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import parse_number
from psyvox.io.tables.column_names import fold_case, get_column_role, normalize_name

type MissingValues = str | float | Iterable[str | float] | None

# A comma inside brackets is part of a column name, as in "Age (years, rounded)=99".
_SEPARATOR = re.compile(r",(?![^(\[]*[)\]])")


@dataclass(frozen=True)
class MissingValueRule:
    """One item of ``missing_values``.

    Attributes
    ----------
    column : str
        A column name or glob. ``""`` applies to every column.
    value : float | str
        The value, from `normalize_cell`.
    is_missing : bool
        False if the rule declares the value genuine.
    """

    column: str
    value: float | str
    is_missing: bool

    def matches_column(self, name: str) -> bool:
        """Return whether ``column`` is ``name`` in any case or under a synonym, or is a glob that matches it.

        Parameters
        ----------
        name : str
            A column of the corpus's table.

        Returns
        -------
        bool
            False for a global rule.
        """
        if not self.column:
            return False
        if "*" in self.column:
            return fnmatchcase(fold_case(name), fold_case(self.column).replace("[", "[[]"))
        return normalize_name(self.column) == normalize_name(name) or get_column_role(self.column) == name


def normalize_missing_values(missing_values: MissingValues) -> tuple[str, ...]:
    """Validate ``missing_values`` and split it into rules.

    Parameters
    ----------
    missing_values : MissingValues
        Numbers or strings. A string may hold several rules, separated by commas.

    Returns
    -------
    tuple[str, ...]
        One string per distinct rule: ``VALUE``, ``COLUMN=VALUE`` or ``COLUMN!=VALUE``.

    Raises
    ------
    InputError
        If an item has another type, or a rule has no value.
    """
    if missing_values is None:
        return ()
    if isinstance(missing_values, str) or not isinstance(missing_values, Iterable):
        missing_values = [missing_values]
    parts = []
    for item in missing_values:
        if isinstance(item, bool) or not isinstance(item, str | Real):
            raise InputError(
                f"`missing_values` contains {item!r}. Give numbers or strings, such as -99 or 'age=99'.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="missing_values",
            )
        parts += [part.strip() for part in _SEPARATOR.split(str(item))]
    rules = tuple(dict.fromkeys(filter(None, parts)))
    for rule in rules:
        if parse_rule(rule).value == "":
            raise InputError(
                f"The `missing_values` rule {rule!r} has no value. Write it like 'age=99' or 'age!=99'.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="missing_values",
            )
    return rules


@cache
def parse_rule(text: str) -> MissingValueRule:
    """Parse one rule.

    Parameters
    ----------
    text : str
        A string from `normalize_missing_values`.

    Returns
    -------
    MissingValueRule
        The rule.
    """
    column, _, value = text.rpartition("=")
    column = column.strip()
    return MissingValueRule(column.removesuffix("!").strip(), normalize_cell(value.strip()), not column.endswith("!"))


def normalize_cell(cell: str) -> float | str:
    """Normalize a cell for comparison with a rule, so that ``-99`` equals ``-99.0``.

    Parameters
    ----------
    cell : str
        The text of a cell.

    Returns
    -------
    float | str
        Its finite number, or else its case-folded text.
    """
    try:
        number: float | None = float(cell)
    except ValueError:
        number = parse_number(cell)
    return number if number is not None and isfinite(number) else fold_case(cell)


def resolve_rules(missing_values: Iterable[str], column: str, *, include_global: bool) -> dict[float | str, bool]:
    """Return the rules that apply to a column. A rule that names it overrides a global rule.

    Parameters
    ----------
    missing_values : Iterable[str]
        The corpus's rules.
    column : str
        The column's name.
    include_global : bool
        Whether rules that name no column apply.

    Returns
    -------
    dict[float | str, bool]
        Whether each declared value is missing.
    """
    rules = [parse_rule(text) for text in missing_values]
    global_rules = [rule for rule in rules if include_global and not rule.column]
    column_rules = [rule for rule in rules if rule.matches_column(column)]
    return {rule.value: rule.is_missing for rule in [*global_rules, *column_rules]}
