"""Missing-value codes in the feature columns that a trained model reads."""

from psyvox.corpus.missing_data.codes import MissingCode
from psyvox.corpus.missing_data.notices import describe_unused_rules, make_missing_code_notices
from psyvox.corpus.reader import Corpus
from psyvox.notices import Notice
from psyvox.workflows.feature_codes import find_feature_codes
from psyvox.workflows.prediction.model_file import TrainedModel


def find_user_column_codes(model: TrainedModel, corpus: Corpus) -> dict[str, list[MissingCode]]:
    """Find the missing-value codes in the columns that a model reads from the table.

    Parameters
    ----------
    model : TrainedModel
    corpus : Corpus
        The rows to be scored.

    Returns
    -------
    dict of str to list of MissingCode
        The codes in each of ``model.user_columns`` that the corpus has.
    """
    user_table = corpus.table.filter(list(dict.fromkeys(model.user_columns)))
    feature_range = model.feature_range
    return find_feature_codes(user_table, corpus.missing_values, feature_range.columns, feature_range.standardizer)


def collect_prediction_notes(model: TrainedModel, corpus: Corpus) -> list[Notice]:
    """Return notices about the cells that `psyvox.predict` treats as missing.

    Parameters
    ----------
    model : TrainedModel
    corpus : Corpus
        The rows to be scored.

    Returns
    -------
    list of Notice
        Those of the codes, followed by one for any ``missing_values`` rules that match no column.
    """
    codes = [code for column_codes in find_user_column_codes(model, corpus).values() for code in column_codes]
    return make_missing_code_notices(codes) + describe_unused_rules(corpus)
