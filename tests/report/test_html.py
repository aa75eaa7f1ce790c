import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import psyvox
from benchmarks.calibration import simulate_feature_table
from benchmarks.pages import CHROMIUM_PATH, collect_browser_events, write_pages
from tests.support import SCRIPT_INJECTION

needs_chromium = pytest.mark.skipif(CHROMIUM_PATH is None, reason="Chromium is not installed")


@needs_chromium
def test_pages_load_offline_without_console_messages(quick_search, demo_table, tmp_path):
    pages = write_pages(tmp_path, demo_table, jobs=1)
    assert [collect_browser_events(page) for page in pages] == [[]] * 9


@needs_chromium
def test_collect_browser_events_reports_requests_and_errors(tmp_path):
    (tmp_path / "bad.html").write_text('<img src="http://host.invalid/a.png"><script>nothing()</script>')
    events = collect_browser_events(tmp_path / "bad.html")
    assert "http://host.invalid/a.png" in events
    assert any("nothing is not defined" in event for event in events)


def test_write_study_keeps_svg_labels_as_text_and_removes_obsolete_figures(quick_search, tmp_path):
    feature_name = f"x$\\frac$\x01\u58f0{SCRIPT_INJECTION}"
    rows = simulate_feature_table(np.random.default_rng(0), 10, 12, 2).rename(columns={"x0": feature_name})
    psyvox.write_study(psyvox.study(rows, columns="x*", jobs=1), tmp_path)
    svg_tree = ElementTree.parse(tmp_path / "figures/effects.svg")
    assert re.sub("\x01", " ", feature_name) in [element.text for element in svg_tree.iter()]
    (tmp_path / "figures/user.svg").write_text("<svg/>")
    psyvox.write_study(psyvox.study(rows, columns="x*", target="x1", regress=True, jobs=1), tmp_path)
    figure_names = json.loads((tmp_path / "results.json").read_text())["figures"]
    assert sorted(path.name for path in (tmp_path / "figures").iterdir()) == sorted([*figure_names, "user.svg"])
    assert "roc.svg" not in figure_names


def test_report_states_detectable_auc_without_evidence(quick_search, tmp_path):
    result = psyvox.study(simulate_feature_table(np.random.default_rng(0), 20, 20, 0), columns="x*", seed=5, jobs=1)
    psyvox.write_report(result, tmp_path / "report.html")
    assert not result.evidence
    assert "AUC of 0.78" in (tmp_path / "report.html").read_text()
    assert all(value in result.methods for value in ("40 speakers", "5-fold"))
    assert re.search(r"seed\D{1,10}5\b", result.methods)
