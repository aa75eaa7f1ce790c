"""Select and read the column of ratings, for a workflow in which ratings are optional."""

import pandas as pd

from psyvox.corpus.missing_data.codes import find_missing_codes
from psyvox.corpus.missing_data.notices import make_missing_code_notices
from psyvox.corpus.reader import Corpus
from psyvox.corpus.target import read_scores
from psyvox.errors import ErrorCode, InputError, format_truncated_list
from psyvox.io.tables.rating_scales import Scale, find_column_scales, find_scale
from psyvox.notices import Notice


def read_ratings(
    corpus: Corpus, column: str | None, scale_name: str | None
) -> tuple[pd.Series | None, Scale | None, list[Notice]]:
    """Read the ratings in ``column``, or else in the column that is named after a scale.

    Parameters
    ----------
    corpus : Corpus
        The corpus.
    column : str or None
        The column of ratings, or None to detect it.
    scale_name : str or None
        The name of the rating scale, which restricts the detection and the valid range.

    Returns
    -------
    ratings : pd.Series or None
        The ratings by row number, NaN where missing; None if the table has none.
    scale : Scale or None
        The scale called ``scale_name``.
    notices : list[Notice]
        The notices about missing-value codes in the ratings.
    """
    scale = None if scale_name is None else find_scale(scale_name)
    candidate_columns = [name for name in corpus.table if find_column_scales(name)]
    if scale:
        candidate_columns = [name for name in candidate_columns if scale in find_column_scales(name)]
    if column is None and len(candidate_columns) > 1:
        raise InputError(
            f"The table has several rating columns: {format_truncated_list(candidate_columns)}. "
            "Set `target` to one of them.",
            code=ErrorCode.AMBIGUOUS_COLUMN,
            parameter="target",
        )
    column = column or corpus.score_column or next(iter(candidate_columns), None)
    if column is None and scale is None:
        return None, None, []
    ratings = read_scores(corpus, column or "score", scale)
    codes = find_missing_codes(corpus.table[ratings.name], corpus.missing_values, scale=scale)
    return ratings, scale, make_missing_code_notices(codes)
