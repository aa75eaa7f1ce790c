"""Read the prediction target: the class of each recording, from a label or a score, or the score itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import ClassVar, Literal, Self, overload

import pandas as pd

from psyvox.corpus.labels import MAX_CLASS_COUNT, get_label_rank, is_synonym_pair, normalize_categories, normalize_label
from psyvox.corpus.missing_data.codes import MissingCode, clear_missing_codes, find_missing_codes, require_unambiguous
from psyvox.corpus.missing_data.rules import normalize_cell
from psyvox.corpus.reader import Corpus
from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import is_numeric, parse_numeric_column
from psyvox.io.tables.rating_scales import Scale, find_column_scales, find_scale, require_matching_form

_MAX_NUMBERED_CLASS_COUNT = 5
_MIN_DISTINCT_RATING_COUNT = 3


@dataclass(frozen=True)
class ClassificationTarget:
    """The classes to predict.

    Attributes
    ----------
    column : str
        The column that holds the labels or scores.
    classes : tuple of str
        The class names, ordered from controls to cases as far as the names or ``positive`` determine.
    labels : pd.Series
        Each row's class, or ``""`` where the cell is empty.
    positive : str or None
        The class of the cases, if the user specified it or it can be inferred from two class names.
    scale : str or None
        For a score, the name of the rating scale.
    cutoff : float or None
        For a score, the minimum score of a case.
    missing_codes : tuple of MissingCode, or None
        The codes that were read as missing in ``column``; None if it was not searched.
    """

    column: str
    classes: tuple[str, ...]
    labels: pd.Series
    positive: str | None = None
    scale: str | None = None
    cutoff: float | None = None
    missing_codes: tuple[MissingCode, ...] | None = None

    @property
    def group_names(self) -> tuple[str, ...]:
        """The groups that a result describes: the classes."""
        return self.classes

    @property
    def is_score(self) -> bool:
        """Whether ``column`` holds scores instead of labels."""
        return self.cutoff is not None

    def select_rows(self, mask: pd.Series) -> Self:
        """Return the target of the rows where ``mask`` is True."""
        return replace(self, labels=self.labels[mask])

    def count_usable_speakers(self, group_sizes: dict[str, int], _speaker_count: int, *, is_stratified: bool) -> int:
        """Return the number of speakers per group that a comparison can use: that of the second largest class."""
        del is_stratified  # a comparison needs two classes with or without folds
        return sorted(group_sizes.values())[-2]

    def format_group_sizes(self, group_sizes: dict[str, int]) -> str:
        """Return the number of speakers in each class, for an error message."""
        return _format_group_sizes(group_sizes)

    def require_direction(self) -> None:
        """Raise `InputError` if there are two classes and either could be the positive class."""
        if len(self.classes) == 2 and self.positive is None:
            raise self._build_ambiguity_error()

    def partition_classes(self) -> tuple[list[str], list[str]]:
        """Partition the classes into controls and cases, for an analysis that needs two groups.

        Returns
        -------
        control_classes, case_classes : list[str]
            A class with an unrecognized name is in neither, unless ``positive`` is set and no class is a control.

        Raises
        ------
        InputError
            If the partition is ambiguous.
        """
        self.require_direction()
        candidate_classes = [name for name in self.classes if name != self.positive]
        control_classes = [
            name for name in candidate_classes if get_label_rank(name) < 0 or normalize_label(name) == "0"
        ]
        if self.positive:
            return control_classes or candidate_classes, [self.positive]
        is_numbered = all(normalize_label(name).isdigit() for name in self.classes)
        if is_numbered and normalize_label(self.classes[0]) == "0":
            case_classes = candidate_classes[1:]
        else:
            case_classes = [name for name in candidate_classes if get_label_rank(name) > 0]
        if len(control_classes) != 1 or not case_classes:
            raise self._build_ambiguity_error()
        return control_classes, case_classes

    def pool_classes(
        self, control_classes: list[str], case_classes: list[str], *, names: tuple[str, ...] | None = None
    ) -> Self:
        """Merge the control classes into one class, and the case classes into another.

        Parameters
        ----------
        control_classes, case_classes : list[str]
            The classes to merge.
        names : tuple of str, or None
            The names of the two merged classes. By default, the original names joined with "or".

        Returns
        -------
        ClassificationTarget
            A target with two classes.
        """
        control_name, case_name = names or (" or ".join(control_classes), " or ".join(case_classes))
        pooled_names = dict.fromkeys(control_classes, control_name) | dict.fromkeys(case_classes, case_name)
        labels = self.labels.replace(pooled_names)
        return replace(self, classes=(control_name, case_name), labels=labels, positive=case_name)

    def describe_class(self, class_name: str) -> str:
        """Describe a class for an error message.

        Parameters
        ----------
        class_name : str
            An element of ``classes``.

        Returns
        -------
        str
            Its name, its row count and its first row number.
        """
        row_count = (self.labels == class_name).sum()
        return f"{class_name!r} ({row_count}, first in row {_find_first_row(self, class_name)})"

    def _build_ambiguity_error(self) -> InputError:
        return InputError(
            f"It is ambiguous which value of {self.column!r} marks the cases. {_format_positive_remedy(self)}",
            code=ErrorCode.AMBIGUOUS_POSITIVE_CLASS,
            parameter="positive",
            column=self.column,
        )


@dataclass(frozen=True)
class RegressionTarget:
    """The ratings to predict, stratified into a lower and an upper half.

    The strata balance the folds, and are the groups that a result describes.

    Attributes
    ----------
    column : str
        The column that holds the ratings.
    ratings : pandas.Series
        The rating of each row, NaN where it is missing.
    stratum_boundary : float
        The lowest rating of the upper stratum.
    scale : str or None
        The name of the rating scale.
    missing_codes : tuple of MissingCode
        The codes that were read as missing in ``column``.
    """

    column: str
    ratings: pd.Series
    stratum_boundary: float
    scale: str | None = None
    missing_codes: tuple[MissingCode, ...] = ()

    positive: ClassVar[None] = None
    cutoff: ClassVar[None] = None
    is_score: ClassVar[bool] = True

    @property
    def group_names(self) -> tuple[str, ...]:
        """The groups that a result describes: the lower and the upper stratum."""
        return _name_score_groups(self.column, self.stratum_boundary)

    @cached_property
    def labels(self) -> pd.Series:
        """The stratum of each row, or ``""`` where the rating is missing."""
        return _label_scores(self.ratings, self.stratum_boundary, self.group_names)

    def select_rows(self, mask: pd.Series) -> Self:
        """Return the target of the rows where ``mask`` is True."""
        return replace(self, ratings=self.ratings[mask])

    def count_usable_speakers(self, group_sizes: dict[str, int], speaker_count: int, *, is_stratified: bool) -> int:
        """Return the size of the smaller stratum, or half of ``speaker_count`` if there are no folds to stratify."""
        return min(group_sizes.values()) if is_stratified else speaker_count // 2

    def format_group_sizes(self, group_sizes: dict[str, int]) -> str:
        """Return the number of speakers in each stratum, for an error message."""
        return f"{_format_group_sizes(group_sizes)}, the lower and upper scores between which the folds are balanced"

    def require_direction(self) -> None:
        """Accept the target: ratings are ordered."""


type Target = ClassificationTarget | RegressionTarget


@overload
def read_target(
    corpus: Corpus,
    column: str,
    *,
    positive: object = None,
    scale: str | None = None,
    cutoff: float | None = None,
    regress: Literal[False] = False,
) -> ClassificationTarget: ...
@overload
def read_target(
    corpus: Corpus,
    column: str,
    *,
    positive: object = None,
    scale: str | None = None,
    cutoff: float | None = None,
    regress: bool,
) -> Target: ...
def read_target(
    corpus: Corpus,
    column: str,
    *,
    positive: object = None,
    scale: str | None = None,
    cutoff: float | None = None,
    regress: bool = False,
) -> Target:
    """Read the classes or the ratings to predict.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    column : str
        The column of labels or, with ``scale``, ``cutoff`` or ``regress``, of scores.
    positive : object
        The label of the cases, or None to infer it.
    scale : str or None
        The name of the rating scale, which supplies the valid range and the default cutoff.
    cutoff : float or None
        The minimum score of a case.
    regress : bool
        Whether to predict the score itself.

    Returns
    -------
    Target
        A `RegressionTarget` if ``regress`` is True, otherwise a `ClassificationTarget`.

    Raises
    ------
    InputError
        If the parameters conflict, or the column holds no valid labels or scores.
    """
    if regress and (positive is not None or cutoff is not None):
        raise InputError(
            "`regress` predicts the score itself, so it cannot be combined with `positive` or `cutoff`.",
            code=ErrorCode.CONFLICTING_PARAMETERS,
            parameter="regress",
        )
    if regress:
        return _read_regression_target(corpus, column, scale_name=scale)
    if scale is not None or cutoff is not None:
        column = _resolve_score_column(corpus, column)
    cells = corpus.get_column(column, remedy="Set `target` to the column that holds the labels or scores.")
    rating_scale = None if scale is None else find_scale(scale)
    if rating_scale and cutoff is None:
        cutoff = rating_scale.cutoff
    if cutoff is None:
        return _read_label_target(cells, corpus.missing_values, None if positive is None else str(positive))
    if positive is not None:
        raise InputError(
            "`positive` applies to labels, and `scale` and `cutoff` apply to scores. Set only one kind.",
            code=ErrorCode.CONFLICTING_PARAMETERS,
            parameter="positive",
        )
    scores, codes = _read_scores_and_codes(corpus, column, rating_scale)
    return replace(_dichotomize_scores(scores, rating_scale, float(cutoff)), missing_codes=codes)


def read_scores(corpus: Corpus, column: str, scale: Scale | None) -> pd.Series:
    """Read a column of scores.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    column : str
        The column's name.
    scale : Scale or None
        The scale whose range the scores must lie in. By default, the scale that the column is named after.

    Returns
    -------
    pd.Series
        The scores by row number, NaN where missing or coded as missing.
    """
    scores, _ = _read_scores_and_codes(corpus, column, scale)
    return scores


def read_test_target(corpus: Corpus, training_target: Target) -> Target:
    """Read a test corpus's target with the definition and the class names of the training target.

    Parameters
    ----------
    corpus : Corpus
        The test corpus.
    training_target : Target
        The target of the training corpus.

    Returns
    -------
    Target
        A copy of ``training_target`` with the labels or ratings of ``corpus``.

    Raises
    ------
    InputError
        If ``corpus`` has a class that matches no training class.
    """
    column = training_target.column
    if isinstance(training_target, RegressionTarget):
        regression_target = _read_regression_target(
            corpus, column, scale_name=training_target.scale, stratum_boundary=training_target.stratum_boundary
        )
        return replace(
            training_target, ratings=regression_target.ratings, missing_codes=regression_target.missing_codes
        )
    if training_target.cutoff is None:
        test_target = read_target(corpus, column)
    else:
        test_target = read_target(corpus, column, scale=training_target.scale, cutoff=training_target.cutoff)
    class_mapping = _match_classes(test_target, training_target)
    for class_name in test_target.classes:
        if class_name not in class_mapping:
            raise InputError(
                f"The column {test_target.column!r} holds {test_target.describe_class(class_name)}, and the "
                "training classes "
                f"are {', '.join(map(repr, training_target.classes))}. Use the same spelling, or empty the cell.",
                code=ErrorCode.INCONSISTENT_LABELS,
                row=_find_first_row(test_target, class_name),
                column=test_target.column,
            )
    labels = test_target.labels.replace(class_mapping)
    return replace(training_target, labels=labels, missing_codes=test_target.missing_codes)


def _match_classes(test_target: ClassificationTarget, training_target: ClassificationTarget) -> dict[str, str]:
    """Return the training class of each test class that has one."""
    class_mapping = {
        test_class: training_class
        for test_class in test_target.classes
        for training_class in training_target.classes
        if normalize_label(test_class) == normalize_label(training_class)
    }
    is_binary = len(test_target.classes) == len(training_target.classes) == 2
    if is_binary and len(class_mapping) < 2 and test_target.positive and training_target.positive:
        # Match by order, such as 0 and 1 to control and depressed, unless `positive` reversed the default order.
        has_default_order = (
            training_target.cutoff is not None
            or _build_label_target(training_target.labels, None).positive == training_target.positive
        )
        if has_default_order:
            return dict(zip(test_target.classes, training_target.classes, strict=True))
    return class_mapping


def _resolve_score_column(corpus: Corpus, column: str) -> str:
    """Return a layout's score column for ``label``, which is that score dichotomized at the default cutoff."""
    return corpus.score_column if corpus.score_column and column == "label" else column


def _read_scores_and_codes(
    corpus: Corpus, column: str, scale: Scale | None
) -> tuple[pd.Series, tuple[MissingCode, ...]]:
    cells = corpus.get_column(column, remedy="Set `target` to the column that holds the scores.")
    if scale:
        require_matching_form(cells.name, scale)
    codes = find_missing_codes(cells, corpus.missing_values, scale=scale)
    cells = clear_missing_codes(cells, codes)
    if not is_numeric(cells):
        suggested_column = next(filter(find_column_scales, corpus.table), None)
        example_text = f", such as {suggested_column}" if suggested_column else ""
        raise InputError(
            f"The column {cells.name!r} holds text, not scores. Set `target` to a column of scores{example_text}.",
            code=ErrorCode.INVALID_TARGET,
            parameter="target",
            column=cells.name,
        )
    require_unambiguous(codes)
    return parse_numeric_column(cells, corpus.table), tuple(codes)


def _read_regression_target(
    corpus: Corpus, column: str, *, scale_name: str | None = None, stratum_boundary: float | None = None
) -> RegressionTarget:
    """Read the ratings. ``stratum_boundary`` only balances the folds, and defaults to a rating near the median."""
    scale = None if scale_name is None else find_scale(scale_name)
    ratings, codes = _read_scores_and_codes(corpus, _resolve_score_column(corpus, column), scale)
    if stratum_boundary is None:
        if ratings.nunique() < _MIN_DISTINCT_RATING_COUNT:
            raise InputError(
                f"The column {ratings.name!r} has fewer than {_MIN_DISTINCT_RATING_COUNT} distinct numbers, and "
                "`regress` needs a score.",
                code=ErrorCode.INVALID_TARGET,
                parameter="target",
                column=ratings.name,
            )
        rating_fractions = ratings.value_counts(normalize=True).sort_index()
        fractions_below = rating_fractions.cumsum().shift()
        stratum_boundary = (fractions_below - 0.5).abs().idxmin()
    return RegressionTarget(ratings.name, ratings, float(stratum_boundary), scale.name if scale else None, codes)


def _dichotomize_scores(scores: pd.Series, scale: Scale | None, cutoff: float) -> ClassificationTarget:
    classes = _name_score_groups(scores.name, cutoff)
    labels = _label_scores(scores, cutoff, classes)
    return ClassificationTarget(scores.name, classes, labels, classes[1], scale.name if scale else None, cutoff)


def _name_score_groups(column: str, boundary: float) -> tuple[str, str]:
    return f"{column} < {boundary:g}", f"{column} \u2265 {boundary:g}"


def _label_scores(scores: pd.Series, boundary: float, group_names: tuple[str, ...]) -> pd.Series:
    lower_name, upper_name = group_names
    labels = (scores >= boundary).map({True: upper_name, False: lower_name})
    return labels.where(scores.notna(), "")


def _format_group_sizes(group_sizes: dict[str, int]) -> str:
    return " and ".join(f"{count} in {name!r}" for name, count in reversed(group_sizes.items()))


def _read_label_target(cells: pd.Series, missing_values: tuple[str, ...], positive: str | None) -> ClassificationTarget:
    codes = find_missing_codes(cells, missing_values, is_label=True)
    if positive is not None:
        codes = [code for code in codes if code.value != normalize_cell(positive)]
    require_unambiguous(codes)
    target = _build_label_target(clear_missing_codes(cells, codes), positive)
    return replace(target, missing_codes=tuple(codes))


def _build_label_target(cells: pd.Series, positive: str | None) -> ClassificationTarget:
    labels = normalize_categories(cells)
    class_names = sorted(set(labels) - {""}, key=lambda name: (get_label_rank(name), normalize_label(name)))
    target = ClassificationTarget(cells.name, tuple(class_names), labels)
    _validate_classes(target)
    if positive is None:
        return replace(target, positive=_infer_positive_class(class_names))
    matches = [name for name in class_names if normalize_label(name) == normalize_label(positive)]
    if not matches:
        raise InputError(
            f"{positive!r} is not a value of the column {cells.name!r}. {_format_positive_remedy(target)}",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="positive",
            column=cells.name,
        )
    class_names.sort(key=lambda name: name in matches)
    return replace(target, classes=tuple(class_names), positive=matches[0])


def _infer_positive_class(class_names: list[str]) -> str | None:
    """Return the second of two ``class_names`` if their names imply that it marks the cases."""
    if len(class_names) != 2:
        return None
    first_name, second_name = class_names
    is_ordered_by_rank = int(get_label_rank(first_name)) < int(get_label_rank(second_name))
    is_zero_one_coded = normalize_label(first_name) == "0" and normalize_label(second_name) == "1"
    return second_name if is_ordered_by_rank or is_zero_one_coded else None


def _format_positive_remedy(target: ClassificationTarget) -> str:
    return f"Set `positive` to {' or '.join(map(repr, target.classes))}."


def _find_first_row(target: ClassificationTarget, class_name: str) -> int:
    return int((target.labels == class_name).idxmax())


def _has_consecutive_numbers(class_names: tuple[str, ...]) -> bool:
    """Return whether ``class_names`` are at most `_MAX_NUMBERED_CLASS_COUNT` consecutive integers from 0 or 1."""
    class_count = min(len(class_names), _MAX_NUMBERED_CLASS_COUNT)
    labels = set(map(normalize_label, class_names))
    return any(labels == set(map(str, range(start, start + class_count))) for start in (0, 1))


def _validate_classes(target: ClassificationTarget) -> None:
    """Raise `InputError` if the values are too few, or are probably scores, missing-value codes or misspellings."""
    class_count = len(target.classes)
    message_prefix = f"The column {target.column!r} holds"
    if class_count < 2:
        values_text = f"only {target.classes[0]!r}" if target.classes else "no values"
        raise InputError(
            f"{message_prefix} {values_text}, apart from missing values such as n/a or -. A study needs two classes.",
            code=ErrorCode.INVALID_TARGET,
            parameter="target",
            column=target.column,
        )
    if class_count == 2:
        return
    if is_numeric(target.labels) and not _has_consecutive_numbers(target.classes):
        raise InputError(
            f"{message_prefix} {class_count} distinct numbers. If they are scores, set `scale` (such as bdi-ii or "
            "phq-9), `cutoff` or `regress`. If they are labels, name the classes, or number up to "
            f"{_MAX_NUMBERED_CLASS_COUNT} consecutively from 0 or 1. If one of them means missing, add it to "
            "`missing_values`.",
            code=ErrorCode.INVALID_TARGET,
            parameter="target",
            column=target.column,
        )
    if class_count > MAX_CLASS_COUNT:
        classes_text = ", ".join(map(target.describe_class, target.classes[:MAX_CLASS_COUNT]))
        raise InputError(
            f"{message_prefix} {class_count} values, over the limit of {MAX_CLASS_COUNT} classes: {classes_text}, ... "
            "Correct any misspelling, and empty the cell in rows that should be excluded.",
            code=ErrorCode.LIMIT_EXCEEDED,
            parameter="target",
            column=target.column,
        )
    for first_class, second_class in combinations(target.classes, 2):
        if is_synonym_pair(first_class, second_class):
            raise InputError(
                f"{message_prefix} both {target.describe_class(first_class)} and "
                f"{target.describe_class(second_class)}. Use one spelling "
                "if they are one class, and clearly distinct names if they are two.",
                code=ErrorCode.INCONSISTENT_LABELS,
                row=_find_first_row(target, second_class),
                column=target.column,
            )


def format_pair_name(control_class: str, case_class: str) -> str:
    """Return the name of a pair of classes in result tables.

    Parameters
    ----------
    control_class, case_class : str
        The class names.

    Returns
    -------
    str
        Such as ``control vs depressed``.
    """
    return f"{control_class} vs {case_class}"
