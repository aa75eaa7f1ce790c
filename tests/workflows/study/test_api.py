import numpy as np
import pandas as pd
import pytest
import scipy.io.wavfile

import psyvox
from benchmarks.calibration import simulate_feature_table
from psyvox.cohort import inclusion
from psyvox.errors import ErrorCode
from psyvox.evaluation import comparison
from psyvox.io.tables.csv_writer import serialize_csv
from psyvox.model_selection.feature_groups import FRAME_GROUP
from psyvox.model_selection.search import search_models
from psyvox.notices import NoticeCode
from psyvox.reasons import ReasonCode
from tests.support import assert_safe_page, read_demo_rows, resample_through_8_khz, synthesize_speech, write_wav


def simulate_table(effect=1.0, seed=0):
    return simulate_feature_table(np.random.default_rng(seed), 10, 14, effect)


def run_study(source, **options):
    return psyvox.study(source, **{"columns": "x*", "jobs": 1} | options)


def test_study_is_invariant_to_jobs_and_row_order():
    serial_result = run_study(simulate_table())
    reversed_result = run_study(simulate_table().iloc[::-1], jobs=2)
    assert serial_result.to_dict() == reversed_result.to_dict()
    np.testing.assert_array_equal(serial_result.predictions["score"], reversed_result.predictions["score"][::-1])


def test_study_seed_changes_folds(quick_search):
    assert (
        not run_study(simulate_table())
        .predictions["fold_1"]
        .equals(run_study(simulate_table(), seed=1).predictions["fold_1"])
    )


def test_study_applies_scale_cutoff_and_reports_exclusions(quick_search):
    rows = simulate_table(effect=3).astype({"speaker": object})
    rows["x_bdi"] = np.where(rows.pop("label") == 1, 14.0, 13.0)
    rows = rows.assign(x_same=1, x_note="text", age=40, phq9=rows["x_bdi"], Clinic=rows.index % 3, dose=rows.index / 7)
    rows.loc[0, "x_bdi"] = np.nan
    rows.loc[2, "speaker"] = ""
    rows.loc[20, rows.columns.difference(["speaker", "x_bdi"])] = np.nan
    result = run_study(rows, columns="*", target="x_bdi", scale="bdi-ii", confounds="dose")
    assert result.feature_groups == {"columns": [f"x{index}" for index in range(20)]}
    assert result.unused_features == ["x_same"]
    assert result.notices[0].code == NoticeCode.TEXT_COLUMNS
    assert "x_note" in result.notices[0].message
    assert [(exclusion["row"], exclusion["code"]) for exclusion in result.excluded] == [
        (2, ReasonCode.NO_TARGET),
        (4, ReasonCode.NO_SPEAKER),
        (22, ReasonCode.NO_FEATURES),
    ]
    assert (result.n_recordings, len(result.features)) == (len(rows) - 3, len(rows))
    assert result.evidence
    assert [group["name"] for group in result.groups] == ["x_bdi < 14", "x_bdi \u2265 14"]


def test_study_allows_speakers_in_both_classes(quick_search):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"speaker": np.repeat(range(8), 6), "label": [0, 1] * 24})
    result = run_study(rows.assign(x=rng.normal(4 * rows["label"])))
    assert (result.n_speakers, [group["n_speakers"] for group in result.groups]) == (8, [8, 8])
    assert result.evidence
    assert (result.predictions.groupby("speaker")["fold_1"].nunique() == 1).all()


def test_study_excludes_duplicate_audio(quick_search, demo_table):
    rows = read_demo_rows(demo_table, "control", "strong")
    duplicate_rows = pd.concat([rows.iloc[[0]], rows.iloc[[2]].assign(speaker="someone else")])
    result = run_study(pd.concat([rows, duplicate_rows]), columns=None, features="f0")
    exclusions = {exclusion["row"]: exclusion for exclusion in result.excluded}
    assert {row: exclusion["code"] for row, exclusion in exclusions.items()} == {
        4: ReasonCode.CONFLICTING_DUPLICATE,
        26: ReasonCode.DUPLICATE,
        27: ReasonCode.CONFLICTING_DUPLICATE,
    }
    assert "row 2" in exclusions[26]["reason"]
    assert all("4, 27" in exclusions[row]["reason"] for row in (4, 27))


def test_study_excludes_rows_duplicated_across_speakers(quick_search):
    rows = simulate_table()
    result = run_study(pd.concat([rows, rows.iloc[[0]].assign(speaker=99), rows.iloc[[9]]]))
    assert [exclusion["row"] for exclusion in result.excluded] == [2, len(rows) + 2]
    assert not run_study(rows.round(), columns="x[0-4]").excluded  # Integer rows can be equal by chance.


def test_score_separates_new_rows_and_skips_empty_rows(quick_search):
    result = run_study(simulate_table(effect=3))
    new_rows = simulate_table(effect=3, seed=1)
    new_rows.loc[0, "x0":"x19"] = np.nan
    scores = result.score(new_rows)
    assert list(scores.index[scores.isna()]) == [0]
    assert scores[new_rows["label"] == 1].min() > scores[new_rows["label"] == 0].max()


def test_study_compares_class_pairs_and_excludes_small_class(quick_search, tmp_path):
    rows = simulate_feature_table(np.random.default_rng(0), 10, 23, 3)
    class_masks = [rows["speaker"] < speaker_limit for speaker_limit in (10, 20, 30)]
    rows["label"] = np.select(class_masks, ["suicidal", "Depressed", "HC"], "other")
    result = run_study(rows)
    assert [(pair.name, pair.search_result.is_significant) for pair in result.pairs] == [
        ("HC vs Depressed", False),
        ("HC vs suicidal", True),
        ("Depressed vs suicidal", True),
    ]
    assert {exclusion["code"] for exclusion in result.excluded} == {ReasonCode.CLASS_TOO_SMALL}
    assert result.notices[0].code == NoticeCode.CLASS_TOO_SMALL
    assert all(value in result.notices[0].message for value in ("other", "3"))
    with pytest.raises(psyvox.InputError, match=r"3.*other") as excinfo:
        run_study(rows, positive="other")
    assert (excinfo.value.code, excinfo.value.parameter) == (ErrorCode.TOO_FEW_SPEAKERS, "positive")
    assert (result.n_speakers, len(result.predictions)) == (30, 2 * result.n_recordings)
    assert "separate 2 of the 3 pairs" in result.summary
    assert result.effects["p"].is_monotonic_increasing
    two_class_result = run_study(rows[rows["label"].isin(["HC", "suicidal"])])
    assert two_class_result.estimate == result.pairs[1].search_result.estimate
    pd.testing.assert_series_equal(result.score(rows, pair="HC vs suicidal"), two_class_result.score(rows))
    with pytest.raises(psyvox.InputError, check=lambda error: error.parameter == "pair"):
        result.score(rows)
    psyvox.write_study(result, tmp_path)
    assert "98.3%" in assert_safe_page(tmp_path / "report.html", figure_count=22)


def test_score_supports_gaussian_mixture_candidates(quick_search, demo_table, monkeypatch):
    rows = read_demo_rows(demo_table, "control", "strong")
    mixture_candidates = run_study(rows, columns=None, features="cepstra").candidates.query(
        "classifier == 'Gaussian mixture'"
    )
    assert (
        sorted(parameters["warp"] for parameters in mixture_candidates["parameters"])
        == ["linear"] * 4 + ["none"] + ["nonlinear"] * 2
    )
    assert mixture_candidates["auc"].max() > 0.75
    assert "Gaussian mixture" not in set(run_study(rows, columns=None, features="f0").candidates["classifier"])

    def search_frames_only(feature_groups, *args, **kwargs):
        return search_models({FRAME_GROUP: feature_groups[FRAME_GROUP]}, *args, **kwargs)

    monkeypatch.setattr(comparison, "search_models", search_frames_only)
    result = run_study(rows, columns=None, features="cepstra")
    new_rows = psyvox.extract(demo_table)
    new_rows.loc[0, "path"] = ""
    scores = result.score(new_rows, audio_directory=demo_table.parent)
    assert list(scores.index[scores.isna()]) == [0]
    assert scores[new_rows["label"] == "strong"].mean() > scores[new_rows["label"] == "control"].mean() + 1
    with pytest.raises(psyvox.InputError) as excinfo:
        result.score(new_rows[1:])
    assert excinfo.value.parameter == "audio_directory"


def test_study_flags_duration_confound(quick_search, tmp_path):
    paths = [
        write_wav(tmp_path / f"{seed}.wav", synthesize_speech(3 if seed % 2 else 12, seed=seed)) for seed in range(40)
    ]
    rows = pd.DataFrame({"path": paths, "speaker": range(40), "label": np.arange(40) % 2})
    result = psyvox.study(rows, features="pdd_dct,timing", jobs=1)
    assert result.candidates.query("features == 'pdd_dct'")["auc"].max() < 0.8
    assert "timing.pause_std_s" in result.unused_features
    assert "recording length" in result.summary
    narrowband_features = psyvox.extract(
        write_wav(tmp_path / "narrow.wav", resample_through_8_khz(synthesize_speech(4))), features="pdd_dct,timing"
    )
    assert result.score(result.features).notna().all()
    assert result.score(narrowband_features).isna().all()


def test_extract_frames_applies_segments(quick_search, demo_table):
    rows = read_demo_rows(demo_table, "control", "strong")
    result = psyvox.study(rows, positive="strong", features="cepstra", jobs=1)
    segment_rows = rows.iloc[[0, 0]].assign(segments=["", "0-2"]).reset_index(drop=True)
    full_frames, segment_frames = result._extract_frames(segment_rows, demo_table.parent)
    assert len(segment_frames.log_mel) < 0.7 * len(full_frames.log_mel)
    assert segment_frames.speaker is None


def test_study_equalizes_confounded_bandwidth(quick_search, demo_table, tmp_path):
    rows = read_demo_rows(demo_table, "control", "strong")
    reference_features = psyvox.extract(rows, bandwidth_hz=3900)
    for row in rows.index[rows["label"] == "strong"]:
        samples = resample_through_8_khz(scipy.io.wavfile.read(rows.loc[row, "path"])[1].astype(np.float32))
        rows.loc[row, "path"] = str(write_wav(tmp_path / f"{row}.wav", samples))
    result = run_study(rows, columns=None)
    assert result.settings["bandwidth_hz"] == pytest.approx(3850, abs=50)
    missing_mask = result.features.filter(regex="^(cepstra|f0|glottal|pdd|spectral.(?!unvoiced)|voice_quality)").isna()
    assert not missing_mask.drop(columns=["pdd.mean.high", "pdd.median.high", "pdd.std.high"]).any(axis=None)
    assert result.groups[0]["n_imputed"] == result.groups[1]["n_imputed"]
    assert "bandwidth" in result.summary
    full_band_features = psyvox.extract(rows)
    (tmp_path / "features.csv").write_bytes(serialize_csv(full_band_features))
    with pytest.raises(psyvox.InputError, match=r"\b3\d{3}\b") as excinfo:
        run_study(tmp_path / "features.csv", columns="pdd*")
    assert excinfo.value.code == ErrorCode.INCOMPATIBLE_FEATURES
    with pytest.raises(psyvox.InputError, match=r"\b3\d{3}\b") as excinfo:
        run_study(rows, columns=None, features="f0").score(full_band_features)
    assert excinfo.value.code == ErrorCode.INCOMPATIBLE_FEATURES
    for column in ("pdd.mean.all", "pdd.mean.mid", "pdd_dct.c00.t00", "pdd_dct.c01.t00"):
        assert (
            abs((result.features[column] - reference_features[column]).mean()) < 0.15 * reference_features[column].std()
        )


def misspell_label(rows):
    labels = rows["label"].map({0: "control", 1: "case"})
    return rows.assign(label=labels.mask(rows.index == 2, "contrl"))


@pytest.mark.parametrize(
    ("modify_table", "options", "expected_code", "value_pattern"),
    [
        (lambda rows: rows.drop(columns="speaker"), {}, ErrorCode.MISSING_COLUMN, "'speaker'"),
        (lambda rows: rows.drop(columns="label"), {}, ErrorCode.MISSING_COLUMN, "'label'"),
        (lambda rows: rows, {"columns": None}, ErrorCode.MISSING_COLUMN, "'path'"),
        (lambda rows: rows[rows["speaker"] > 6], {}, ErrorCode.TOO_FEW_SPEAKERS, r"\b3\b.*\b14\b"),
        (lambda rows: rows.assign(path="gone.wav"), {"columns": None}, ErrorCode.TOO_FEW_SPEAKERS, "file not found"),
        (lambda rows: rows, {"columns": "mfcc*"}, ErrorCode.INVALID_PARAMETER, "mfcc"),
        (lambda rows: rows, {"columns": "label"}, ErrorCode.INVALID_PARAMETER, "'label'"),
        (lambda rows: rows.assign(x0=np.where(rows.index % 3, "(0.5)", "1.5")), {}, ErrorCode.INVALID_CELL, "x0"),
        (lambda rows: rows.assign(x0=1), {"columns": "x0"}, ErrorCode.NO_USABLE_FEATURES, None),
        (lambda rows: rows.replace({"label": {0: "a", 1: "b"}}), {}, ErrorCode.AMBIGUOUS_POSITIVE_CLASS, None),
        (misspell_label, {}, ErrorCode.INCONSISTENT_LABELS, r"'contrl'.*\b4\b"),
        (lambda rows: rows, {"seed": -1}, ErrorCode.INVALID_PARAMETER, "-1"),
        (
            lambda rows: rows.drop(columns="speaker").rename(columns={"label": "patient"}),
            {"target": "patient"},
            ErrorCode.CONFLICTING_PARAMETERS,
            None,
        ),
    ],
)
def test_study_rejects_invalid_input(modify_table, options, expected_code, value_pattern):
    with pytest.raises(psyvox.InputError, match=value_pattern) as excinfo:
        run_study(modify_table(simulate_table()), **options)
    assert excinfo.value.code == expected_code


def test_study_rejects_excess_recordings(monkeypatch):
    monkeypatch.setattr(inclusion, "MAX_RECORDING_COUNT", 10)
    with pytest.raises(psyvox.InputError, match=r"\b10\b", check=lambda error: error.code == ErrorCode.LIMIT_EXCEEDED):
        run_study(simulate_table())
