"""Build speaker-disjoint training and test cohorts from a ``split`` column or a second corpus."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from psyvox.cohort.inclusion import Cohort
from psyvox.corpus.labels import normalize_categories
from psyvox.corpus.reader import Corpus, CorpusSource, read_corpus
from psyvox.corpus.speakers import read_speakers
from psyvox.corpus.target import Target, read_test_target
from psyvox.errors import ErrorCode, InputError
from psyvox.io.tables.cell_parsing import normalize_speaker_id
from psyvox.io.tables.column_names import normalize_name
from psyvox.notices import Notice, NoticeCode, make_speaker_notice
from psyvox.reasons import Reason, ReasonCode
from psyvox.stats.bootstrap import MIN_METRIC_SPEAKERS_PER_CLASS

TRAINING_PARTITION = "training"
TEST_PARTITION = "test"
_VALIDATION_PARTITION = "validation"

_PARTITIONS_BY_SYNONYM = {
    "": "",
    **dict.fromkeys(("train", "training"), TRAINING_PARTITION),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), _VALIDATION_PARTITION),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout", "heldout"), TEST_PARTITION),
}
_OVERLAP_REASON = Reason.from_code(ReasonCode.SPEAKER_IN_TEST_SET)


def build_cohorts(
    corpus: Corpus,
    speakers: pd.Series,
    target: Target,
    *,
    test: CorpusSource | None,
    split: str | None,
    speaker: str | None,
) -> list[Cohort]:
    """Build the training cohort and any test cohort. A speaker id in both is excluded from the training cohort.

    Parameters
    ----------
    corpus : Corpus
        The corpus of the study.
    speakers : Series of str
        The speaker id of each row.
    target : Target
        The class or rating of each row.
    test : CorpusSource or None
        A separate test corpus, as in `psyvox.study`.
    split : str or None
        The column that assigns rows to partitions, as in `psyvox.study`.
    speaker : str or None
        The speaker column of ``test``, as in `psyvox.study`.

    Returns
    -------
    list of Cohort
        The training cohort, followed by the test cohort if there is one.
    """
    if test is not None and split is not None:
        raise InputError(
            "Specify `test` or `split`, not both: a study has one test set.",
            code=ErrorCode.CONFLICTING_PARAMETERS,
            parameter="split",
        )
    if test is not None:
        training_cohort = Cohort(corpus, speakers, target)
        if _has_split_column(corpus, target):
            message = "The column 'split' is ignored, because a separate test corpus was specified."
            training_cohort.notices.append(Notice(NoticeCode.SPLIT_UNUSED, message))
        with prefix_test_set_errors():
            test_corpus = read_corpus(test, encoding=corpus.encoding, missing_values=corpus.missing_values)
            test_speaker_ids = read_speakers(test_corpus, speaker)
            test_target = read_test_target(test_corpus, target)
            test_cohort = Cohort(
                test_corpus, test_speaker_ids, test_target, min_speaker_count=MIN_METRIC_SPEAKERS_PER_CLASS
            )
    else:
        partitions = read_partitions(corpus, split, target)
        if partitions is None:
            return [Cohort(corpus, speakers, target)]
        is_test = partitions == TEST_PARTITION
        training_cohort = Cohort(*_select_rows(corpus, speakers, target, ~is_test))
        training_cohort.exclude_rows(partitions[~is_test] == "", Reason.from_code(ReasonCode.NO_SPLIT))
        with prefix_test_set_errors():
            test_cohort = Cohort(
                *_select_rows(corpus, speakers, target, is_test), min_speaker_count=MIN_METRIC_SPEAKERS_PER_CLASS
            )
    _exclude_overlapping_speakers(training_cohort, test_cohort)
    return [training_cohort, test_cohort]


@contextmanager
def prefix_test_set_errors() -> Iterator[None]:
    """Prefix the message of any `InputError` raised in the block, to attribute it to the test set."""
    try:
        yield
    except InputError as error:
        raise error.add_context(prefix="In the test set: ") from error


def read_partitions(corpus: Corpus, column: str | None, target: Target) -> pd.Series | None:
    """Read the partition of each row from a split column.

    Validation rows join the training partition, which is cross-validated. If no test row has a label, they form the
    test partition instead.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    column : str or None
        The split column. By default, a column named ``split`` is used if there is one.
    target : Target
        The target, which determines the labeled rows.

    Returns
    -------
    Series of str or None
        `TRAINING_PARTITION`, `TEST_PARTITION`, or ``""`` for an empty cell. None if ``column`` is None and
        the default column is absent
        or has labeled rows in fewer than two partitions.

    Raises
    ------
    InputError
        If a cell names no partition, or the specified ``column`` has labeled rows in fewer than two partitions.
    """
    if column is None and not _has_split_column(corpus, target):
        return None
    cells = corpus.get_column(column or "split", remedy="Set `split` to a column whose values are train and test.")
    partitions = normalize_categories(cells).map(normalize_name).map(_PARTITIONS_BY_SYNONYM)
    is_invalid = partitions.isna()
    if is_invalid.any():
        row = int(is_invalid.idxmax())
        raise InputError(
            f"Row {row}, column {cells.name!r}: {cells[row]!r} is not train, dev or test. Correct the cell, or rename "
            "the column if it does not define a test set.",
            code=ErrorCode.INVALID_SPLIT,
            parameter="split",
            row=row,
            column=cells.name,
        )
    labeled_partitions = set(partitions[target.labels != ""]) - {""}
    if len(labeled_partitions) < 2:
        if column is None:
            return None
        raise InputError(
            f"The column {cells.name!r} defines no test set. It requires labeled rows in both train and test.",
            code=ErrorCode.INVALID_SPLIT,
            parameter="split",
            column=cells.name,
        )
    return partitions.replace(
        {_VALIDATION_PARTITION: TRAINING_PARTITION if TEST_PARTITION in labeled_partitions else TEST_PARTITION}
    )


def exclude_overlapping_content(
    training_cohort: Cohort, training_content: pd.DataFrame, test_content: pd.DataFrame
) -> None:
    """Exclude every training speaker who has a row that also occurs in the test set, under any speaker id.

    Parameters
    ----------
    training_cohort : Cohort
        The cohort to update in place.
    training_content, test_content : DataFrame
        The values to compare, such as audio digests, indexed by row.
    """
    training_hashes = pd.util.hash_pandas_object(training_content, index=False)
    test_hashes = pd.util.hash_pandas_object(test_content, index=False)
    overlapping_rows = training_content.index[training_hashes.isin(test_hashes)]
    speaker_ids = training_cohort.speakers
    _exclude_overlapping_rows(training_cohort, speaker_ids.isin(speaker_ids[overlapping_rows]))


def get_overlapping_speakers(training_cohort: Cohort) -> list[str]:
    """Return the speakers who were excluded from training because they are also in the test set.

    Parameters
    ----------
    training_cohort : Cohort
        The training cohort.

    Returns
    -------
    list of str
        The speaker ids, sorted.
    """
    return sorted(set(training_cohort.speakers[training_cohort.exclusion_reasons == _OVERLAP_REASON]))


def make_overlap_notices(training_cohort: Cohort) -> list[Notice]:
    """Return a notice about the speakers who were excluded from training because they are also in the test set.

    Parameters
    ----------
    training_cohort : Cohort
        The training cohort.

    Returns
    -------
    list of Notice
        One notice, or none if there are no such speakers.
    """
    speaker_ids = get_overlapping_speakers(training_cohort)
    if not speaker_ids:
        return []
    message = "Speakers who are in the test set too, and so were left out of the training: {count}."
    return [make_speaker_notice(NoticeCode.SPEAKER_IN_TEST_SET, message, speaker_ids)]


def _has_split_column(corpus: Corpus, target: Target) -> bool:
    return any(normalize_name(column) == "split" and column != target.column for column in corpus.table)


def _select_rows(
    corpus: Corpus, speakers: pd.Series, target: Target, row_mask: pd.Series
) -> tuple[Corpus, pd.Series, Target]:
    """Restrict ``corpus``, ``speakers`` and ``target`` to ``row_mask``, preserving the row numbers."""
    return replace(corpus, table=corpus.table[row_mask]), speakers[row_mask], target.select_rows(row_mask)


def _exclude_overlapping_speakers(training_cohort: Cohort, test_cohort: Cohort) -> None:
    """Exclude every training speaker whose normalized id occurs in ``test_cohort``."""
    test_speaker_ids = set(test_cohort.speakers[test_cohort.speakers != ""].map(normalize_speaker_id))
    training_speaker_ids = training_cohort.speakers.map(normalize_speaker_id)
    is_overlapping = training_speaker_ids.map(test_speaker_ids.__contains__).astype(bool)
    _exclude_overlapping_rows(training_cohort, is_overlapping)


def _exclude_overlapping_rows(training_cohort: Cohort, row_mask: pd.Series) -> None:
    """Exclude the rows in ``row_mask``, and raise `InputError` if too few speakers remain."""
    training_cohort.exclude_rows(row_mask, _OVERLAP_REASON)
    try:
        training_cohort.validate_sample_size()
    except InputError as error:
        raise error.add_context(
            suffix=" If the training and test sets use the same ids for different speakers, make the ids unique."
        ) from error
