from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import psyvox
from psyvox.errors import ErrorCode
from psyvox.notices import NoticeCode
from psyvox.reasons import ReasonCode
from psyvox.workflows.replication import pdd_auc_table
from tests.support import SCRIPT_INJECTION, assert_safe_page, read_demo_rows, synthesize_speech, write_wav

pytestmark = pytest.mark.usefixtures("quick_search")


def get_notice_messages(result, code):
    return [notice.message for notice in result.notices if notice.code == code]


def test_replicate_pdd_computes_and_writes_all_cells(tmp_path, monkeypatch):
    search_spy = Mock(wraps=pdd_auc_table.search_models)
    monkeypatch.setattr(pdd_auc_table, "search_models", search_spy)
    table_path = psyvox.write_demo_corpus(tmp_path / "corpus", speakers=30)
    result = psyvox.replicate_pdd(read_demo_rows(table_path).replace({"task": {"reading": SCRIPT_INJECTION}}), jobs=1)
    psyvox.write_study(result, tmp_path)

    auc_table = pd.read_csv(tmp_path / "table1.csv")
    assert auc_table.groupby(["features", "task", "speakers"]).size().to_list() == [1] * 27
    assert auc_table["auc"].between(auc_table["low"], auc_table["high"]).all()
    feature_shapes = [call.args[0][""].shape for call in search_spy.call_args_list]
    assert feature_shapes[-9:] == [(60, 241), (60, 245), (60, 8), *[(30, 240), (30, 244), (30, 7)] * 2]
    assert auc_table.query("task == 'all tasks' and speakers == 'everyone'")["auc"].max() > 0.7
    effect_counts = pd.read_csv(tmp_path / "anova.csv").groupby(["speakers", "measure"], sort=False).size()
    assert effect_counts.to_list() == [3, 3, 3, 3, 7, 7, 7] * 2
    page = assert_safe_page(tmp_path / "report.html", figure_count=5)
    assert "a different corpus" in page
    assert [group["name"] for group in result.groups] == ["control", "mild or strong"]
    assert get_notice_messages(result, NoticeCode.CLASSES_POOLED)[0] in page


def test_replicate_pdd_runs_without_sex_and_task(demo_table, tmp_path):
    result = psyvox.replicate_pdd(read_demo_rows(demo_table).drop(columns=["sex", "task"]), positive="strong", jobs=1)
    assert list(result.table1["auc"].notna()) == [True] * 3 + [False] * 6
    assert set(result.table1["note"][3:]) == {"left out: it needs the speakers' sex"}
    assert [exclusion["code"] for exclusion in result.excluded] == [ReasonCode.CLASS_UNUSED] * 12
    assert set(result.anova["effect"]) == {"status", "band", "status:band"}
    psyvox.write_report(result, tmp_path / "report.html")
    page = assert_safe_page(tmp_path / "report.html", figure_count=3)
    for code in (NoticeCode.TOO_FEW_TASKS, NoticeCode.SEX_MOSTLY_MISSING):
        assert get_notice_messages(result, code)[0] in page


def test_replicate_pdd_reports_small_cells_and_sex_imbalance(demo_table, tmp_path):
    table = read_demo_rows(demo_table, "control", "strong").query("task == 'reading'")
    result = psyvox.replicate_pdd(table.assign(sex=np.where(table["label"] == "control", "male", "female")), jobs=1)
    assert result.table1["note"][3] == "too few speakers: 6 in control and 0 in strong, and each needs 5"
    assert result.anova["note"].str.startswith("too few speakers").all()
    imbalance_messages = get_notice_messages(result, NoticeCode.GROUP_IMBALANCE)
    assert any("sex" in message and "1.00" in message for message in imbalance_messages)
    assert "each with sex" in result.summary
    psyvox.write_study(result, tmp_path)
    assert "No ANOVA could be run" in assert_safe_page(tmp_path / "report.html", figure_count=3)


def test_replicate_pdd_reports_task_imbalance_and_selects_voiced_excerpts(demo_table, tmp_path):
    table = read_demo_rows(demo_table, "control", "strong").query("(label == 'control') == (task == 'reading')")
    silence = 1e-4 * np.random.default_rng(0).standard_normal(16000 * 8)
    paths = [
        write_wav(tmp_path / f"{index}.wav", np.r_[silence, synthesize_speech(seed=index), silence])
        for index in range(len(table))
    ]
    result = psyvox.replicate_pdd(table.assign(path=paths, sex=["F"] + [1] * 2 + [""] * 9), jobs=1)
    (imbalance_message,) = get_notice_messages(result, NoticeCode.GROUP_IMBALANCE)
    assert "task" in imbalance_message
    assert result.notices[0].code == NoticeCode.UNREAD_SEX_CODE
    assert "'1'" in result.notices[0].message
    assert set(result.anova["speakers"]) == {"everyone"}
    for example in result.examples:
        assert 7 < example.start_s < 8.5
        assert example.is_voiced.mean() > 0.4


def test_replicate_pdd_rejects_grouped_speakers(demo_table):
    with pytest.raises(psyvox.InputError) as excinfo:
        psyvox.replicate_pdd(read_demo_rows(demo_table).assign(family=np.arange(36) // 4), speaker="family")
    assert (excinfo.value.code, excinfo.value.column) == (ErrorCode.INCONSISTENT_SPEAKER, "family")


@pytest.mark.parametrize(
    ("modify_table", "expected_attributes"),
    [
        (
            lambda table: table.replace({"label": {"control": "other"}}),
            {"code": ErrorCode.AMBIGUOUS_POSITIVE_CLASS, "parameter": "positive"},
        ),
        (
            lambda table: table.assign(label=table["label"].mask(table.index == 0, "contorl")),
            {"code": ErrorCode.INCONSISTENT_LABELS},
        ),
        (
            lambda table: table.assign(sex=table["sex"].mask(table.index == 1, "F")),
            {"code": ErrorCode.INCONSISTENT_SPEAKER, "row": 3, "column": "sex"},
        ),
        (
            lambda table: table.replace({"sex": {"M": "H", "F": "M"}}),
            {"code": ErrorCode.INVALID_CELL, "row": 2, "column": "sex"},
        ),
        (
            lambda table: pd.concat([table, table]).assign(task=range(72)),
            {"code": ErrorCode.LIMIT_EXCEEDED, "column": "task"},
        ),
    ],
)
def test_replicate_pdd_rejects_invalid_tables(demo_table, modify_table, expected_attributes):
    with pytest.raises(psyvox.InputError) as excinfo:
        psyvox.replicate_pdd(modify_table(read_demo_rows(demo_table)), jobs=1)
    assert {name: getattr(excinfo.value, name) for name in expected_attributes} == expected_attributes
