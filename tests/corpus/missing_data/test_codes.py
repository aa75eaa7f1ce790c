import numpy as np
import pandas as pd
import pytest

from psyvox import InputError, read_corpus
from psyvox.corpus.missing_data.code_detection import Verdict
from psyvox.corpus.missing_data.codes import find_missing_codes
from psyvox.corpus.ratings import read_ratings
from psyvox.corpus.speakers import read_speakers
from psyvox.corpus.target import read_target, read_test_target
from psyvox.corpus.validation import collect_corpus_warnings
from psyvox.errors import ErrorCode
from psyvox.io.tables.column_names import get_column_role

SCORES = [0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13, 15, 18, 21, 24, 27]
ADULT_AGES = list(range(18, 66, 2))
ELDERLY_AGES = list(range(66, 96))
FRACTIONS = [round(0.37 + 0.213 * index, 3) for index in range(30)]
LIKERT_RATINGS = [1, 2, 3, 4, 5] * 6
MISSING = Verdict.MISSING
AMBIGUOUS = Verdict.AMBIGUOUS
DECLARED = Verdict.DECLARED


def make_corpus(column, values, missing_values=None):
    table = pd.DataFrame({"path": "a.wav", column: pd.Series(values, dtype=object)})
    return read_corpus(table, missing_values=missing_values)


def get_verdicts(column, values, missing_values=None):
    corpus = make_corpus(column, values, missing_values)
    return {code.value: code.verdict for code in find_missing_codes(corpus.table.iloc[:, 1], corpus.missing_values)}


@pytest.mark.parametrize("column", ["phq9", "PHQ-9 total score (0-27)", "score"])
@pytest.mark.parametrize("code", [999, -99, -9, 99, 888, 9999, -999, 777, 998, "999.00", "-99,0", "9.990000e+02"])
@pytest.mark.parametrize("options", [{"cutoff": 10}, {"scale": "phq-9"}, {"regress": True}])
def test_read_target_treats_coded_scores_as_empty(column, code, options):
    corpus = make_corpus(column, [code, *SCORES, code])
    actual = read_target(corpus, column, **options)
    expected = read_target(make_corpus(column, ["", *SCORES, ""]), column, **options)
    assert (list(actual.labels), actual.cutoff) == (list(expected.labels), expected.cutoff)
    assert "regress" not in options or actual.ratings.equals(expected.ratings)
    assert corpus.table[column].iloc[0] == str(code)
    (notice,) = collect_corpus_warnings(corpus, actual)
    assert notice.code == "detected_missing_code"
    assert repr(column) in notice.message
    assert "2, 23" in notice.message


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("phq9", [*SCORES, -1, 28, 88], {-1: MISSING, 28: AMBIGUOUS, 88: MISSING}),
        ("score", [*SCORES, -1], {-1: AMBIGUOUS}),
        ("score", [*SCORES, -7, -8, -9, 998, 999], dict.fromkeys([-7, -8, -9, 998, 999], MISSING)),
        ("score", [*range(80), 99], {99: AMBIGUOUS}),
        ("score", range(101), {}),
        ("score", range(-12, 13), {}),
        ("score_change", [*SCORES, -1], {}),
        ("percentile", [*range(1, 100), 99, 99, 99, 99], {}),
        ("age", [*ADULT_AGES, 999, -1, 99, 0], dict.fromkeys([999, -1, 99, 0], MISSING)),
        ("age", [*ADULT_AGES, 450], {450: AMBIGUOUS}),
        ("age", [*ADULT_AGES, 9, 77, 88], {}),
        ("age", [*ELDERLY_AGES, 99, 999], {99: AMBIGUOUS, 999: MISSING}),
        ("age", range(60, 200), {}),
        ("age", range(-20, 20), {}),
        ("age", ["18-25", "26-40", "41-65", 999], {999: MISSING}),
        ("sex", ["F", "M", 9], {9: MISSING}),
        ("sex", [0, 1, 9, -1], {9: MISSING, -1: MISSING}),
        ("sex", [-1, 1] * 10, {}),
        ("smoker", [0, 1] * 10 + [8, 9], {8: MISSING, 9: MISSING}),
        ("smoker", [0, 1] * 10 + [-1], {-1: AMBIGUOUS}),
        ("valence", [-1, 0, 1] * 10, {}),
        ("item", [*LIKERT_RATINGS, 9], {9: AMBIGUOUS}),
        ("item", list(range(10)) * 3, {}),
        ("admissions", [0] * 30 + [1] * 5 + [2, 9], {}),
        ("site", [1, 2, 9] * 10 + [999], {999: MISSING}),
        ("day", [-7, 0, 1, 2] * 10, {}),
        ("jitter", [*FRACTIONS, -1, -1, 99], {-1: MISSING, 99: MISSING}),
        ("f1_hz", [300 + 150 * value for value in FRACTIONS] + [999] * 3, {999: AMBIGUOUS}),
        ("f1_hz", [300 + 150 * value for value in FRACTIONS] + [999], {}),
        ("correlation", [*np.linspace(-0.99, 0.99, 30), -1, -1, -1], {}),
        ("record_id", [*range(1, 30), 999], {}),
        ("speaker", [1, 2, 3, 999], {}),
        ("SDS", [20, 35, 85, 100, 999], {999: MISSING}),
        ("SDS", [0, 3, 9, 14, 30], {}),
        ("sds_raw", [20, 35, 85], {85: AMBIGUOUS}),
        ("sds_index", [20, 35, 85], {20: AMBIGUOUS}),
    ],
)
def test_code_detection_verdicts(column, values, expected):
    assert get_verdicts(column, list(values)) == expected


@pytest.mark.parametrize(
    ("missing_values", "expected"),
    [
        (99, {99: DECLARED}),
        ("99.0, Refused", {99: DECLARED, "refused": DECLARED}),
        ([np.int64(70), "Age (years)=99"], {70: DECLARED, 99: DECLARED}),
        ("a*=99", {99: DECLARED}),
        ("age!=99", {}),
        ("age != 99, 99", {}),
        ("!=99", {}),
        ("weight=99", {99: AMBIGUOUS}),
    ],
)
def test_rules_override_detection(missing_values, expected):
    assert get_verdicts("Age (years)", [*ELDERLY_AGES, 99, "REFUSED"], missing_values) == expected


@pytest.mark.parametrize("missing_values", ["age=", [None], True])
def test_read_corpus_rejects_invalid_rules(missing_values):
    with pytest.raises(InputError, check=lambda error: error.code == ErrorCode.INVALID_PARAMETER) as excinfo:
        make_corpus("age", [1], missing_values)
    assert excinfo.value.parameter == "missing_values"


def test_read_corpus_accumulates_rules():
    corpus = read_corpus(make_corpus("score", [*SCORES, 5.5, 50], "5.50"), missing_values=[50, "agee=1"])
    target = read_target(read_corpus(corpus), "score", regress=True)
    assert list(target.ratings.dropna()) == SCORES
    notices = collect_corpus_warnings(corpus, target)
    assert [notice.code for notice in notices] == ["declared_missing_code"] * 2 + ["unused_missing_rule"]
    assert "agee" in notices[-1].message


def test_read_target_rejects_undeclared_out_of_range_score():
    with pytest.raises(InputError, match="'phq9!=28'") as excinfo:
        read_target(make_corpus("phq9", [*SCORES, 28]), "phq9", cutoff=10)
    error = excinfo.value
    assert (error.code, error.row, error.column) == (ErrorCode.AMBIGUOUS_MISSING_CODE, 22, "phq9")
    assert read_target(make_corpus("phq9", [*SCORES, 28], "phq9!=28"), "phq9", regress=True).ratings.max() == 28


@pytest.mark.parametrize("classes", [(0, 1), ("control", "depressed")])
@pytest.mark.parametrize("code", [9, 999, -99, "#NULL!", "#DIV/0!", "#Value!", "#NV", "Err:502"])
def test_read_target_excludes_coded_labels(classes, code):
    target = read_target(make_corpus("label", [*classes * 10, code]), "label")
    assert (target.classes, target.labels.iloc[-1]) == (tuple(map(str, classes)), "")


def test_read_test_target_clears_missing_codes():
    training_target = read_target(make_corpus("phq9", SCORES), "phq9", regress=True)
    test_target = read_test_target(make_corpus("phq9", [3, 99, 20]), training_target)
    np.testing.assert_array_equal(test_target.ratings, [3, np.nan, 20])


def test_read_speakers_applies_only_column_rules():
    assert list(read_speakers(make_corpus("subject", [1, 2, 999], 999))) == ["1", "2", "999"]
    assert list(read_speakers(make_corpus("subject", [1, 2, 999], "subject=999"))) == ["1", "2", ""]


def test_read_target_infers_no_form_for_bare_sds():
    corpus = make_corpus("SDS", [22, 39, 40, 49, 50, 999])
    assert read_target(corpus, "SDS", scale="sds-raw").labels.eq("SDS \u2265 40").sum() == 3
    assert read_target(corpus, "SDS", cutoff=50).labels.eq("SDS \u2265 50").sum() == 1
    for scale_name in (None, "sds-raw"):
        ratings, scale, notices = read_ratings(corpus, None, scale_name)
        assert (ratings.max(), scale and scale.name, len(notices)) == (50, scale_name, 1)
    with pytest.raises(InputError, match="22", check=lambda error: error.code == ErrorCode.AMBIGUOUS_MISSING_CODE):
        read_target(corpus, "SDS", scale="sds-index")
    with pytest.raises(InputError, match=r"sds-raw .* sds-index", check=lambda error: error.parameter == "scale"):
        read_target(corpus, "SDS", scale="sds")
    with pytest.raises(InputError, match="sds-raw", check=lambda error: error.code == ErrorCode.INVALID_PARAMETER):
        read_target(make_corpus("SDS raw", [30, 60]), "SDS raw", scale="sds-index")


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("age", ["Age (years)", "Age [yrs]", "Age (y)", "Age (in years, at recording)", "Age (18-65)"]),
        ("sex", ["Sex (M/F)", "Gender (0 = female, 1 = male)", "Sex (assigned at birth)", "Gender (m/w/d)"]),
        (None, ["Age (onset)", "Age (months)", "Age (years) at onset", "Age (years since diagnosis)", "Age (mother)"]),
        (None, ["Sex (partner)", "Gender [interviewer]", "Sex (M/F) of child", "Start (ms)"]),
    ],
)
def test_get_column_role_uses_bracketed_qualifier(role, names):
    assert [get_column_role(name) for name in names] == [role] * len(names)


def test_find_missing_codes_preserves_heavy_tailed_values():
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(200):
        scale = 10 ** rng.uniform(0, 3)
        for values in (rng.lognormal(size=100), rng.standard_cauchy(100), rng.exponential(size=100)):
            cells = pd.Series((scale * values).round().astype(int).astype(str), dtype=object, name="x")
            verdicts += [code.verdict for code in find_missing_codes(cells, ())]
    assert verdicts.count(MISSING) <= 2
    assert verdicts.count(AMBIGUOUS) <= 6


@pytest.mark.parametrize(
    ("extra_values", "expected"),
    [
        ([-999, -999, -900], {-999: MISSING, -900: AMBIGUOUS}),
        ([999, 999, 995], {999: MISSING, 995: AMBIGUOUS}),
        ([999, 2500], {999: MISSING, 2500: AMBIGUOUS}),
        ([32767, -32768], {32767: MISSING, -32768: MISSING}),
        ([900], {}),
    ],
)
def test_outlier_does_not_mask_code(extra_values, expected):
    assert get_verdicts("total", [*SCORES, *extra_values]) == expected


@pytest.mark.parametrize("column", ["phq9_baseline", "PHQ9_T1", "Week 12 PHQ-9", "phq9_total_6m", "post_phq9"])
def test_scale_range_applies_despite_time_point_in_name(column):
    assert get_verdicts(column, [*SCORES, -2, 30]) == {-2: AMBIGUOUS, 30: AMBIGUOUS}


@pytest.mark.parametrize("column", ["phq9_change_t1", "phq9_pre_post", "phq9_t2_t1", "phq9_t1_minutes"])
def test_scale_range_does_not_apply_to_derived_column(column):
    assert get_verdicts(column, [*SCORES, -2, 30]) == {}
