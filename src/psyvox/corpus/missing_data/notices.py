"""Build the notices that report which cells were treated as missing."""

from collections.abc import Iterable, Sequence

from psyvox.corpus.missing_data.code_detection import Verdict
from psyvox.corpus.missing_data.codes import MissingCode, find_missing_codes
from psyvox.corpus.missing_data.rules import parse_rule
from psyvox.corpus.reader import Corpus
from psyvox.errors import format_truncated_list
from psyvox.io.tables.column_names import get_column_role
from psyvox.notices import Notice, NoticeCode

_MAX_DETAILED_CODE_COUNT = 20


def collect_missing_code_notices(
    corpus: Corpus, *, target_codes: Iterable[MissingCode] = (), skipped_columns: Iterable[str] = ()
) -> list[Notice]:
    """Return notices about the codes in a corpus, and about ``missing_values`` rules that name no column.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    target_codes : Iterable[MissingCode]
        The codes found when the target was read. Only those in this corpus's rows are reported.
    skipped_columns : Iterable[str]
        The columns not to search, such as the target column and the speaker column.

    Returns
    -------
    list[Notice]
        The notices, starting with those about the target.
    """
    codes = [code.restrict_to(corpus.table.index) for code in target_codes]
    columns = corpus.table.columns.difference(list(skipped_columns), sort=False)
    for column in sorted(columns, key=lambda name: get_column_role(name) is None):
        if get_column_role(column) != "speaker":
            codes += find_missing_codes(corpus.table[column], corpus.missing_values)
    # An ambiguous value in a column with no role matters only to a workflow that reads it, which rejects it.
    codes = [
        code for code in codes if code.rows and (code.verdict is not Verdict.AMBIGUOUS or get_column_role(code.column))
    ]
    return make_missing_code_notices(codes) + describe_unused_rules(corpus)


def make_missing_code_notices(codes: Sequence[MissingCode]) -> list[Notice]:
    """Return one notice for each of the first `_MAX_DETAILED_CODE_COUNT` codes, and one for the remaining codes.

    Parameters
    ----------
    codes : Sequence[MissingCode]
        Codes from `find_missing_codes`.

    Returns
    -------
    list[Notice]
        The notices, in the order of ``codes``.
    """
    notices = [_make_code_notice(code) for code in codes[:_MAX_DETAILED_CODE_COUNT]]
    remaining_codes = codes[_MAX_DETAILED_CODE_COUNT:]
    if remaining_codes:
        cell_count = sum(len(code.rows) for code in remaining_codes)
        message = (
            f"Missing-value codes ({format_truncated_list(code.value_text for code in remaining_codes)}) are also "
            "treated as missing "
            f"in {cell_count} cells of the columns {format_truncated_list(code.column for code in remaining_codes)}."
        )
        notices.append(Notice(NoticeCode.FURTHER_MISSING_CODES, message))
    return notices


def _make_code_notice(code: MissingCode) -> Notice:
    if code.verdict is Verdict.AMBIGUOUS:
        message = f"{code.format_ambiguity_message()} Until then it is excluded from the descriptive statistics."
        return Notice(NoticeCode.AMBIGUOUS_MISSING_CODE, message)
    rows_text = (
        f"1 row ({code.rows[0]})"
        if len(code.rows) == 1
        else f"{len(code.rows)} rows ({format_truncated_list(code.rows)})"
    )
    message = f"Column {code.column!r}: {code.value_text} {code.reason}, and is treated as missing in {rows_text}."
    if code.verdict is Verdict.DECLARED:
        return Notice(NoticeCode.DECLARED_MISSING_CODE, message)
    remedy = f"If it is genuine, set `missing_values` to '{code.column}!={code.value_text}'."
    return Notice(NoticeCode.DETECTED_MISSING_CODE, f"{message} {remedy}")


def describe_unused_rules(corpus: Corpus) -> list[Notice]:
    """Report the ``missing_values`` rules that match no column.

    Parameters
    ----------
    corpus : Corpus
        The corpus, with its rules.

    Returns
    -------
    list[Notice]
        One notice, or none if there is no such rule.
    """
    rules = [parse_rule(text) for text in corpus.missing_values]
    absent_columns = [rule.column for rule in rules if rule.column and not any(map(rule.matches_column, corpus.table))]
    if not absent_columns:
        return []
    message = (
        "`missing_values` names columns that the table lacks, so those rules have no effect: "
        f"{format_truncated_list(absent_columns)}."
    )
    return [Notice(NoticeCode.UNUSED_MISSING_RULE, message)]
