import numpy as np
import pandas as pd
import pytest
import scipy.stats

from psyvox import InputError, mixed_anova
from tests.support import SHARED_DATA_DIRECTORY, requires_shared_data


def simulate_design(group_sizes=(5, 8, 4), task_count=3, seed=0):
    group_indices = np.repeat(range(len(group_sizes)), group_sizes)
    table = pd.DataFrame({"speaker": range(len(group_indices)), "group": group_indices})
    table = table.merge(pd.DataFrame({"task": range(task_count)}), how="cross")
    rng = np.random.default_rng(seed)
    return table.assign(x=rng.normal(table["group"] + table["task"], 1 + table["task"]))


def run_group_by_task_anova(table):
    return mixed_anova(table, "x", between="group", within="task")


@requires_shared_data
@pytest.mark.parametrize("between", ["treatment", "gender", "treatment*gender"])
def test_mixed_anova_matches_r_type_iii_results(between):
    table = pd.read_csv(SHARED_DATA_DIRECTORY / "anova/obrien_kaiser.csv")
    r_results = pd.read_csv(SHARED_DATA_DIRECTORY / "anova/obrien_kaiser_results.csv")
    expected = r_results.query("between == @between and ss_type == 3").drop(columns=["between", "ss_type"])
    actual = mixed_anova(table, "value", speaker="id", between=between.split("*"), within=["phase", "hour"])
    pd.testing.assert_frame_equal(actual, expected.reset_index(drop=True), rtol=1e-9, atol=1e-12, check_dtype=False)


@pytest.mark.parametrize("seed", range(5))
def test_mixed_anova_matches_scipy_in_special_cases(seed):
    table = simulate_design(group_sizes=(5, 9), task_count=2, seed=seed)
    wide_table = table.pivot(index=["group", "speaker"], columns="task", values="x")
    anova_table = run_group_by_task_anova(table).set_index("effect")
    contrasts = {"group": wide_table[0] + wide_table[1], "group:task": wide_table[0] - wide_table[1]}
    for effect, scores in contrasts.items():
        assert anova_table.loc[effect, "p"] == pytest.approx(scipy.stats.ttest_ind(scores[0], scores[1]).pvalue)
    assert anova_table.loc["task", "p_gg"] == anova_table.loc["task", "p"]

    paired_test = scipy.stats.ttest_rel(wide_table[0], wide_table[1])
    assert mixed_anova(table, "x", within="task")["p"][0] == pytest.approx(paired_test.pvalue)

    one_way_table = simulate_design(task_count=1, seed=seed)
    one_way_test = scipy.stats.f_oneway(*(values for _, values in one_way_table.groupby("group")["x"]))
    assert mixed_anova(one_way_table, "x", between="group")["F"][0] == pytest.approx(one_way_test.statistic)


def test_mixed_anova_partitions_total_sum_of_squares_with_three_within_factors():
    table = simulate_design(group_sizes=(4, 4), task_count=24)
    table = table.assign(a=table["task"] % 2, b=table["task"] // 2 % 3, c=table["task"] // 6)
    anova_table = mixed_anova(table, "x", between="group", within=["a", "b", "c"])
    total_ss = table["x"].var() * (len(table) - 1)
    assert len(anova_table) == 15
    assert anova_table["ss"].sum() + anova_table["ss_error"].unique().sum() == pytest.approx(total_ss)


def test_mixed_anova_ignores_row_order_offset_level_names_and_duplicates():
    table = simulate_design()
    modified_table = pd.concat([table, table[:7]]).sample(frac=1, random_state=0)
    modified_table = modified_table.assign(
        x=(modified_table["x"] + 1e5).astype(str), task=pd.Categorical(modified_table["task"], [2, 9, 0, 1])
    )
    pd.testing.assert_frame_equal(run_group_by_task_anova(table), run_group_by_task_anova(modified_table))


def test_mixed_anova_returns_nan_for_undefined_statistics():
    noiseless_table = simulate_design().assign(x=lambda table: 0.1 * table["task"])
    assert run_group_by_task_anova(noiseless_table)[["F", "p", "p_gg"]].isna().all(axis=None)
    task_effect = run_group_by_task_anova(simulate_design(group_sizes=(2, 2), task_count=6)).iloc[1]
    assert np.isnan(task_effect["mauchly_p"])
    assert 0.2 <= task_effect["gg_eps"] <= task_effect["hf_eps"] <= 1


@pytest.mark.parametrize(
    ("modify_table", "expected_code", "expected_column"),
    [
        (lambda table: table[1:], "invalid_design", None),
        (lambda table: table.assign(group=table["group"].mask(table.index == 4, 1)), "invalid_design", "group"),
        (lambda table: table.assign(x=table["x"].mask(table.index == 4)), "invalid_cell", "x"),
        (lambda table: table.assign(task=table["task"].mask(table.index == 5)), "invalid_cell", "task"),
        (lambda table: table.assign(group=0), "invalid_design", "group"),
        (lambda table: table[:0], "invalid_design", "group"),
        (lambda table: table.assign(group=table["speaker"]), "too_few_speakers", None),
        (lambda table: table.drop(columns="task"), "missing_column", "task"),
        (lambda _: simulate_design(task_count=2001), "limit_exceeded", None),
    ],
)
def test_mixed_anova_rejects_invalid_design(modify_table, expected_code, expected_column):
    with pytest.raises(InputError) as excinfo:
        run_group_by_task_anova(modify_table(simulate_design()))
    assert (excinfo.value.code, excinfo.value.column) == (expected_code, expected_column)
