import json

import numpy as np
import pandas as pd
import pytest

import psyvox
from benchmarks import audit, telephone
from benchmarks.calibration import simulate_feature_table
from psyvox.errors import ErrorCode
from psyvox.evaluation.confound_audit import UntestedCode
from tests.support import SHARED_DATA_DIRECTORY, assert_safe_page, requires_shared_data, synthesize_speech, write_wav

pytestmark = pytest.mark.usefixtures("quick_search")


def run_study(table, **options):
    return psyvox.study(table, **{"columns": "x*", "jobs": 1} | options)


def get_confound(result, column):
    """Return the audit record of ``column``."""
    (confound,) = (confound for confound in result.confounds if confound["column"] == column)
    return confound


def get_p_values(result):
    """Return the p-value of each audited covariate by display name."""
    return {confound["name"]: confound["p"] for confound in result.confounds}


def simulate_site_confound_table(seed, effect_size):
    """Return a feature table in which the site agrees with the label for 85% of the speakers."""
    return audit.simulate_table_with_covariates(np.random.default_rng(seed), effect_size, site_agreement=0.85)


def simulate_remission_table(rng):
    """Return a table in which each patient is a case and then a control, and the features encode only the site."""
    table = pd.DataFrame({"speaker": np.r_[0:30, 0:60], "label": np.arange(90) < 30})
    is_patient = table["speaker"] < 30
    table["site"] = np.where(is_patient, "clinic", "campus")
    return table.assign(x0=rng.normal(3.0 * is_patient), x1=rng.normal(size=90))


def test_audit_flags_site_confound_and_adjusts_auc_to_chance():
    study_metrics = pd.DataFrame(map(audit.run_site_confound_study, range(12)))
    assert study_metrics["site flagged"].all()
    assert study_metrics["AUC"].mean() > 0.65
    assert study_metrics["site-adjusted AUC"].mean() == pytest.approx(0.5, abs=0.07)


def test_audit_controls_false_positive_rate():
    classification_metrics = map(audit.run_null_study, range(12))
    regression_metrics = map(audit.run_null_regression_study, range(8))
    study_metrics = pd.DataFrame([*classification_metrics, *regression_metrics])
    false_positive_rates = study_metrics[["any flag", "p under 0.05", "any feature differs", "evidence"]].mean()
    assert false_positive_rates.max() <= 0.15
    assert study_metrics["RMSE over the mean's"].mean() == pytest.approx(1.01, abs=0.03)


def test_audit_reports_adjusted_and_held_out_estimates(tmp_path):
    result = run_study(simulate_site_confound_table(seed=3, effect_size=0))
    psyvox.write_study(result, tmp_path)
    stored_results = json.loads((tmp_path / "results.json").read_text())
    (site_confound,) = (confound for confound in stored_results["confounds"] if confound["flagged"])
    assert site_confound["column"] == "site"
    assert site_confound["heard"] > 0.9
    assert f"{site_confound['held_equal']['value']:.2f}" in stored_results["summary"]

    evaluation = result.pairs[0].evaluation
    assert evaluation.is_significant
    assert not evaluation.audit.is_robust
    subgroup_keys = [(subgroup.column, subgroup.level) for subgroup in evaluation.subgroups]
    assert subgroup_keys == [("site", "north"), ("site", "south"), ("sex", "F"), ("sex", "M")]
    page = assert_safe_page(tmp_path / "report.html", figure_count=8)
    for subgroup in evaluation.subgroups[:2]:
        assert subgroup.held_out_estimate.low < 0.5 < subgroup.held_out_estimate.high
        assert f"{subgroup.held_out_estimate.value:.2f}" in page


def test_audit_preserves_true_effect_after_adjustment_and_across_sites():
    result = run_study(simulate_site_confound_table(seed=0, effect_size=1.8))
    site_confound = get_confound(result, "site")
    assert site_confound["flagged"]
    assert site_confound["held_equal"]["low"] > 0.7
    evaluation = result.pairs[0].evaluation
    assert all(subgroup.held_out_estimate.value > 0.85 for subgroup in evaluation.subgroups[:2])
    assert evaluation.is_significant
    assert evaluation.audit.is_robust
    assert set(result.effects["feature"][:4]) == {"x0", "x1", "x2", "x3"}
    assert result.p_value < 0.001


def test_audit_omits_adjustment_for_collinear_and_constant_covariates():
    table = simulate_feature_table(np.random.default_rng(0), 15, 15, 2)
    table["On SSRI"] = table["label"].map({0: "no", 1: "Yes"})
    table["site"] = "one"
    result = run_study(table, confounds="on_ssri")
    medication_confound = get_confound(result, "On SSRI")
    assert medication_confound["flagged"]
    assert medication_confound["held_equal"] is None
    assert "On SSRI" in result.summary
    site_confound = get_confound(result, "site")
    assert site_confound["flagged"] is False
    assert site_confound["note_code"] == UntestedCode.CONSTANT


def test_audit_adjusts_for_two_confounds_jointly():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2
    sites = labels == (rng.random(300) < 0.75)
    ages = rng.normal(40 + 10 * labels, 10)
    table = pd.DataFrame({"speaker": range(300), "label": labels, "site": sites, "age": ages.round()})
    table = table.assign(x0=rng.normal(3 * sites), x1=rng.normal(ages / 4))
    confound_audit = run_study(table).pairs[0].evaluation.audit
    assert min(confound.adjusted_estimate.value for confound in confound_audit.flagged_confounds) > 0.62
    assert confound_audit.jointly_adjusted_estimate.low < 0.5 < confound_audit.jointly_adjusted_estimate.high < 0.62


def test_audit_flags_site_and_preserves_effect_size_with_remission():
    result = run_study(simulate_remission_table(np.random.default_rng(0)))
    assert get_confound(result, "site")["flagged"]
    assert result.p_value < 0.01
    assert result.effects["effect"][0] == pytest.approx(3, abs=0.8)


@pytest.mark.parametrize(
    ("column", "make_cells", "expected_name"),
    [
        ("site", lambda labels, speaker_ids: np.where(labels, "clinic", ""), "whether site is known"),
        ("age", lambda labels, speaker_ids: np.where(labels, 20 + speaker_ids, np.nan), "whether age is known"),
        (
            "age",
            lambda labels, speaker_ids: 45 + np.where(labels, 20 * (-1) ** speaker_ids, 0) + speaker_ids % 7,
            "age",
        ),
        ("Hospital", lambda labels, speaker_ids: np.where(labels, 1, 2), "hospital"),
        ("batch", lambda labels, speaker_ids: 2 * (speaker_ids % 8) + labels, "\u201cbatch\u201d"),
        (
            "date",
            lambda labels, speaker_ids: pd.Timestamp("2024-01-01") + pd.to_timedelta(700 * labels + speaker_ids, "D"),
            "\u201cdate\u201d",
        ),
    ],
)
def test_audit_flags_association_under_any_encoding(column, make_cells, expected_name):
    table = simulate_feature_table(np.random.default_rng(0), 24, 24, 2)
    table[column] = make_cells(table["label"].to_numpy(), table["speaker"].to_numpy())
    result = run_study(table, confounds=[column] if column in ("batch", "date") else None)
    assert [confound["name"] for confound in result.confounds if confound["flagged"]] == [expected_name]
    assert expected_name in result.summary
    pair = result.pairs[0]
    assert pair.evaluation.is_significant
    assert not pair.evaluation.audit.is_robust
    assert ("age" in pair.adjustment_names) == (expected_name == "age")


def test_audit_flags_background_noise_in_pauses(tmp_path):
    rng = np.random.default_rng(0)
    silence = np.zeros(8000)
    paths = []
    for seed in range(24):
        speech = np.r_[silence, synthesize_speech(2, seed), silence]
        # The low-pass and the high-pass filter give noise of equal power.
        filter_taps = [1, 1] if seed % 2 else [1, -1]
        noise = np.convolve(rng.standard_normal(len(speech)), filter_taps, "same")
        paths.append(write_wav(tmp_path / f"{seed}.wav", speech + 0.02 * speech.std() * noise))
    table = pd.DataFrame({"path": paths, "speaker": range(24), "label": np.arange(24) % 2})
    result = run_study(table, columns=None, features="f0")
    assert [confound["column"] for confound in result.confounds if confound["flagged"]] == ["pauses"]
    assert get_confound(result, "pauses")["alone"]["value"] > 0.95


def test_audit_flags_telephone_bandwidth_in_synthetic_speech(tmp_path):
    paths = psyvox.read_corpus(psyvox.write_demo_corpus(tmp_path, speakers=40)).resolve_audio_paths()
    signals = [psyvox.analyze(path).samples for path in paths[::2]]
    study_metrics = telephone.run_telephone_study(signals, np.arange(40), "8th order at 16 kHz", 0, jobs=1)
    assert study_metrics["bandwidth flagged"]
    assert study_metrics["AUC"] < 0.68


@requires_shared_data
def test_audit_flags_telephone_bandwidth_in_real_speech():
    corpus = psyvox.read_corpus(SHARED_DATA_DIRECTORY / "librispeech")
    signals = [psyvox.analyze(path, end_s=6).samples for path in corpus.resolve_audio_paths()]
    speaker_indices = corpus.table["speaker"].factorize()[0]
    study_metrics = telephone.run_telephone_study(signals, speaker_indices, "4th order at 16 kHz", 0, jobs=1)
    assert study_metrics["bandwidth flagged"]
    assert not study_metrics["evidence"]
    assert study_metrics["AUC"] < 0.62


@pytest.mark.parametrize(
    ("column", "expected_code"), [("dose", ErrorCode.MISSING_COLUMN), ("label", ErrorCode.INVALID_PARAMETER)]
)
def test_audit_rejects_missing_or_target_column(column, expected_code):
    table = simulate_feature_table(np.random.default_rng(0), 6, 6, 0)
    with pytest.raises(psyvox.InputError, match=repr(column)) as excinfo:
        run_study(table, confounds=[column])
    assert excinfo.value.code == expected_code


def test_audit_resolves_header_variants_and_lists_unaudited_columns(tmp_path):
    table = simulate_site_confound_table(seed=3, effect_size=0)
    table = table.filter(regex="^(x|speaker|label|sex|age|site)").assign(smoker=table["speaker"] % 3 == 0, ward="A")
    header_variants = {"sex": "Gender\uff08M/F\uff09", "age": "Age [years]", "site": "Recording site"}
    expected_result = run_study(table)
    result = run_study(table.rename(columns=header_variants).assign(**{"<b>dose</b>": table.index}))
    assert get_p_values(result) == get_p_values(expected_result)
    assert get_confound(result, "Recording site")["flagged"]
    assert result.unaudited == ["smoker", "<b>dose</b>"]
    psyvox.write_report(result, tmp_path / "report.html")
    assert "smoker, &lt;b&gt;dose" in (tmp_path / "report.html").read_text(encoding="utf-8")

    site_spellings = ["york", *["York"] * (len(table) - 1)]
    single_site_result = run_study(table.assign(site=site_spellings), confounds="smoker")
    assert single_site_result.unaudited == []
    assert {site for group in single_site_result.groups for site in group["counts"]["site"]} == {"York"}
