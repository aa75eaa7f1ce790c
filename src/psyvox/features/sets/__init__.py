"""The feature sets, each defined in the module of its name."""

import importlib
import pkgutil
from collections.abc import Iterable

from psyvox.analysis.settings import AnalysisSettings
from psyvox.errors import ErrorCode, InputError
from psyvox.features.base import FeatureSet, Requirement

FEATURE_SETS: dict[str, FeatureSet] = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").FEATURE_SET
    for module in pkgutil.iter_modules(__path__)
}
DEFAULT_SETS = tuple(name for name, feature_set in FEATURE_SETS.items() if feature_set.default)
_OPTIONAL_SETS = tuple(name for name in FEATURE_SETS if name not in DEFAULT_SETS)


def resolve_set_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Resolve the user's selection of feature sets.

    Parameters
    ----------
    names : str, iterable of str or None
        Set names, as a list or separated by commas. ``"default"`` and None mean `DEFAULT_SETS`.

    Returns
    -------
    tuple of str
        The names in canonical order: default sets first.

    Raises
    ------
    InputError
        If a name is unknown, or there is none.
    """
    if names is None:
        names = "default"
    names_text = names if isinstance(names, str) else ",".join(names)
    requested_names = {name.strip().lower() for name in names_text.split(",")} - {""}
    if "default" in requested_names:
        requested_names.remove("default")
        requested_names.update(DEFAULT_SETS)
    unknown_names = requested_names - FEATURE_SETS.keys()
    if unknown_names or not requested_names:
        problem = f"has the unknown feature set {min(unknown_names)!r}" if unknown_names else "names no feature set"
        raise InputError(
            f"`features` {problem}. Choose from default, {', '.join(FEATURE_SETS)}.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="features",
        )
    return tuple(name for name in (*DEFAULT_SETS, *_OPTIONAL_SETS) if name in requested_names)


def list_set_columns(*set_names: str, settings: AnalysisSettings | None = None) -> list[str]:
    """Return the table columns of several feature sets.

    Parameters
    ----------
    *set_names : str
    settings : Settings, optional
        See `FeatureSet.list_columns`.

    Returns
    -------
    list of str
    """
    return [column for name in set_names for column in FEATURE_SETS[name].list_columns(settings)]


def select_requiring_sets(set_names: Iterable[str], requirement: Requirement) -> tuple[str, ...]:
    """Select the feature sets that have a requirement.

    Parameters
    ----------
    set_names : iterable of str
    requirement : Requirement

    Returns
    -------
    tuple of str
        In the order of ``set_names``.
    """
    return tuple(name for name in set_names if requirement in FEATURE_SETS[name].requires)


def find_column_sets(columns: Iterable[str]) -> dict[str, str]:
    """Find the feature set of each column.

    Parameters
    ----------
    columns : iterable of str

    Returns
    -------
    dict of str to str
        The set name of each column that belongs to a set.
    """
    column_sets = {}
    for column in columns:
        set_name, _, feature = str(column).partition(".")
        if set_name in FEATURE_SETS and FEATURE_SETS[set_name].has_feature(feature):
            column_sets[column] = set_name
    return column_sets


ENCODER_SETS = select_requiring_sets(FEATURE_SETS, Requirement.ENCODER)
