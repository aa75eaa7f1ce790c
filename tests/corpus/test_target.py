import numpy as np
import pandas as pd
import pytest

from psyvox import InputError, read_corpus
from psyvox.corpus.target import RegressionTarget, read_target, read_test_target
from psyvox.errors import ErrorCode


def make_target(values, **options):
    return read_target(read_corpus(pd.DataFrame({"speaker": "s", "y": values})), "y", **options)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([0, 1, None], {}, [0, 1, np.nan]),
        (["1.0", "0", "1"], {}, [1, 0, 1]),
        ([True, False], {}, [1, 0]),
        (["Depressed", "not depressed", "DEPRESSED", "n/a"], {}, [1, 0, 1, np.nan]),
        (["HC", "bipolar"], {}, [0, 1]),
        (["a", "b"], {"positive": "A"}, [1, 0]),
        ([1, 2], {"positive": 2}, [0, 1]),
        ([0, 1], {"positive": 0}, [1, 0]),
        (["mild", "severe", "none"], {}, [1, 1, 0]),
        (["mild", "severe", "none"], {"positive": "severe"}, [np.nan, 1, 0]),
        (["control", "depressed", "withdrawn", "suicidal", "Control."], {}, [0, 1, np.nan, 1, 0]),
        ([0, 1, 2], {}, [0, 1, 1]),
        (["a", "b", "c"], {"positive": "b"}, [0, 1, 0]),
        ([13, 14, None], {"scale": "BDI-II"}, [0, 1, np.nan]),
        ([9, 10], {"scale": "phq9"}, [0, 1]),
        ([52.5, 53.75], {"scale": "sds-index", "cutoff": 53}, [0, 1]),
        ([-1, 0], {"cutoff": 0}, [0, 1]),
    ],
)
def test_pooled_target_separates_cases_from_controls(values, options, expected):
    target = make_target(values, **options)
    pooled_target = target.pool_classes(*target.partition_classes())
    case_indicators = pooled_target.labels.map({pooled_target.classes[0]: 0, pooled_target.positive: 1})
    np.testing.assert_array_equal(case_indicators, expected)


@pytest.mark.parametrize(
    ("values", "options", "expected_classes"),
    [
        (["Suicidal", "depressed", "control", "suicidal "], {}, ("control", "depressed", "Suicidal")),
        (["negative", "positive", "neutral"], {}, ("negative", "neutral", "positive")),
        ([2, 0, 1.0], {}, ("0", "1", "2")),
        (["a", "b", "c"], {"positive": "A"}, ("b", "c", "a")),
    ],
)
def test_read_target_orders_classes_from_controls_to_cases(values, options, expected_classes):
    assert make_target(values, **options).classes == expected_classes


@pytest.mark.parametrize(
    ("values", "options", "expected_code", "expected_parameter", "expected_values"),
    [
        (["a", "b"], {}, ErrorCode.AMBIGUOUS_POSITIVE_CLASS, "positive", ["'a'", "'b'"]),
        ([1, 2], {}, ErrorCode.AMBIGUOUS_POSITIVE_CLASS, "positive", ["'1'", "'2'"]),
        ([0, 999], {}, ErrorCode.AMBIGUOUS_MISSING_CODE, "missing_values", ["'y=999'"]),
        (["healthy", "unknown"], {}, ErrorCode.INVALID_TARGET, "target", ["'healthy'"]),
        (["depressed", "suicidal"], {}, ErrorCode.AMBIGUOUS_POSITIVE_CLASS, "positive", []),
        (["a", "b"], {"positive": "c"}, ErrorCode.INVALID_PARAMETER, "positive", ["'c'"]),
        (["control", "a", "b"], {}, ErrorCode.AMBIGUOUS_POSITIVE_CLASS, "positive", []),
        (["a", "a"], {}, ErrorCode.INVALID_TARGET, "target", ["'a'"]),
        (["case", "control", "HC"], {}, ErrorCode.INCONSISTENT_LABELS, None, ["'control'", "'HC'"]),
        (["yes", "no", "1"], {}, ErrorCode.INCONSISTENT_LABELS, None, ["'yes'", "'1'"]),
        (list("abcdefghi"), {}, ErrorCode.LIMIT_EXCEEDED, "target", ["8"]),
        ([0, 1, 5], {}, ErrorCode.INVALID_TARGET, "target", ["3"]),
        (range(7), {}, ErrorCode.INVALID_TARGET, "target", ["`scale`"]),
        ([3, 20, 31], {}, ErrorCode.INVALID_TARGET, "target", ["`scale`"]),
        ([3, 64], {"scale": "bdi-ii"}, ErrorCode.AMBIGUOUS_MISSING_CODE, "missing_values", ["64"]),
        ([3, 9], {"scale": "beck"}, ErrorCode.INVALID_PARAMETER, "scale", ["bdi-ii", "phq-9"]),
        ([3, 9], {"cutoff": 5, "positive": 9}, ErrorCode.CONFLICTING_PARAMETERS, "positive", []),
    ],
)
def test_read_target_rejects_ambiguous_input(values, options, expected_code, expected_parameter, expected_values):
    with pytest.raises(InputError) as excinfo:
        make_target(values, **options).partition_classes()
    assert (excinfo.value.code, excinfo.value.parameter) == (expected_code, expected_parameter)
    assert all(value in str(excinfo.value) for value in expected_values)


@pytest.mark.parametrize(
    ("values", "options", "expected_row"), [(["case", "control", "HC"], {}, 4), ([3, 64], {"scale": "bdi-ii"}, 3)]
)
def test_read_target_error_locates_invalid_cell(values, options, expected_row):
    with pytest.raises(InputError) as excinfo:
        make_target(values, **options)
    assert (excinfo.value.row, excinfo.value.column) == (expected_row, "y")


def test_regression_target_is_stratified_at_the_training_median():
    training_corpus = read_corpus(pd.DataFrame({"score": [1, 2, 3, 4, None]}))
    training_target = read_target(training_corpus, "score", regress=True)
    assert isinstance(training_target, RegressionTarget)
    assert (training_target.stratum_boundary, training_target.cutoff, training_target.positive) == (3, None, None)
    lower_name, upper_name = training_target.group_names
    assert (lower_name, upper_name) == ("score < 3", "score \u2265 3")
    assert list(training_target.select_rows(training_target.ratings.between(2, 3)).labels) == [lower_name, upper_name]
    test_target = read_test_target(read_corpus(pd.DataFrame({"score": [2, 7, 8, 9]})), training_target)
    assert list(test_target.labels) == [lower_name, upper_name, upper_name, upper_name]
