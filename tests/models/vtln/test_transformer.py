from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from benchmarks import vtln as benchmark
from psyvox import VTLN, GMMClassifier, InputError, VoicedFrames, analyze
from psyvox.dsp.synthesis import synthesize_running_speech
from psyvox.models.vtln.transformer import FACTOR_ESTIMATION_METHODS
from tests.support import NATURAL_VOICE, SHARED_DATA_DIRECTORY, analyze_samples, requires_shared_data


def build_sample(*formants_hz, frame_count=20, voicing=0.9, **metadata):
    return VoicedFrames(
        log_mel=np.zeros((frame_count, 16)),
        formants_hz=np.tile(formants_hz, (frame_count, 1)).astype(float),
        voicing=np.full(frame_count, voicing),
        max_frequency_hz=5000,
        **metadata,
    )


@pytest.fixture(scope="module")
def dataset():
    """Twelve speakers with decreasing vocal tract lengths. Those with label 1 have reduced articulation."""
    formant_scales = np.linspace(0.92, 1.18, 12)
    labels = np.arange(12) % 2
    samples = []
    for i, formant_scale in enumerate(formant_scales):
        voice = replace(NATURAL_VOICE, formant_scale=formant_scale, articulation=0.5 if labels[i] else 1.0)
        samples.append(
            analyze_samples(synthesize_running_speech(voice, 8, seed=i)).voiced_frames(
                speaker=i, sex="M" if i < 6 else "F"
            )
        )
    return np.array(samples), labels, formant_scales


@pytest.mark.parametrize(("method", "expected_factor"), [("f3", 2900 / 2500), ("f3_f4", 6600 / 6000), ("slope", None)])
def test_vtln_formant_factors_are_relative_to_median_speaker(method, expected_factor):
    reference_hz = np.array([500, 1500, 2500, 3500])
    speaker_hz = np.array([600, 1600, 2900, 3700])
    training_samples = [
        build_sample(*reference_hz * 0.9, frame_count=500),
        build_sample(*reference_hz),
        build_sample(*reference_hz * 1.4),
    ]
    if expected_factor is None:
        expected_factor = 1 / np.linalg.lstsq(speaker_hz[:3, None], reference_hz[:3])[0][0]
    assert VTLN(method).fit(training_samples).factors([build_sample(*speaker_hz)]) == pytest.approx([expected_factor])


def test_vtln_factor_is_nan_when_gate_rejects_all_frames():
    vtln = VTLN(voices="paper").fit([build_sample(500, 1500, 2500, 3500)])
    rejected_samples = [
        build_sample(399, 1500, 2400, 3500),
        build_sample(600, 1500, 3001, 3500),
        build_sample(500, 1500, 1999, 3500),
        build_sample(500, 1500, 2500, 3500, voicing=0.79),
    ]
    assert np.isnan(vtln.factors(rejected_samples)).all()
    np.testing.assert_allclose(vtln.transform(rejected_samples)[0].formants_hz, rejected_samples[0].formants_hz)
    assert vtln.set_params(voices="all").factors(rejected_samples[1:2]) == pytest.approx([3001 / 2500])
    assert np.isnan(vtln.factors([build_sample(1300, 2500, 3500, 4500)]))  # its true F1 was missed


def test_vtln_uses_one_reference_per_sex_and_one_factor_per_speaker():
    male_sample = build_sample(500, 1500, 2500, 3500, sex="M")
    female_sample = build_sample(600, 1700, 2900, 4000, sex="F")
    vtln = VTLN(by_sex=True).fit([male_sample, female_sample])
    factors = vtln.factors([male_sample, female_sample, replace(male_sample, sex=None)])
    assert factors == pytest.approx([1, 1, 2500 / 2700])
    same_speaker_samples = [replace(sample, speaker="a") for sample in (male_sample, female_sample, female_sample)]
    assert VTLN().fit([male_sample]).factors(same_speaker_samples) == pytest.approx([2900 / 2500] * 3)


@pytest.mark.parametrize("warp", ["linear", "nonlinear"])
def test_vtln_transform_moves_f3_to_reference(warp):
    vtln = VTLN(warp=warp).fit([build_sample(500, 1500, 2500, 3500)])
    assert vtln.transform([build_sample(600, 1800, 3000, 4200)])[0].formants_hz[0, 2] == pytest.approx(2500, abs=30)


@pytest.mark.parametrize("method", FACTOR_ESTIMATION_METHODS)
def test_vtln_factors_are_proportional_to_formant_scale(dataset, method):
    X, y, formant_scales = dataset
    factors = VTLN(method).fit(X[y == 0]).factors(X[y == 0])
    expected_factors = formant_scales[y == 0]
    assert factors / factors.mean() == pytest.approx(expected_factors / expected_factors.mean(), abs=0.05)


def test_vtln_paper_grid_clips_factors(dataset):
    X, _, _ = dataset
    factors = VTLN("likelihood", voices="paper").fit(X[:2]).factors(X)
    assert factors.max() == 1.12 < VTLN("likelihood").fit(X[:2]).factors(X).max()


@requires_shared_data
def test_vtln_recovers_and_compensates_resampling_factor():
    paths = sorted((SHARED_DATA_DIRECTORY / "librispeech").glob("*.flac"))[::5]
    results = benchmark.evaluate_formant_scaling([analyze(path).samples for path in paths])
    assert (results["change"] - results["scale"]).abs().max() < 0.02
    assert results[["linear", "nonlinear"]].max(axis=None) < 0.95


@requires_shared_data
def test_vtln_reduces_hillenbrand_vowel_errors():
    factor_ratio, error_table = benchmark.evaluate_vowel_classification(
        SHARED_DATA_DIRECTORY / "hillenbrand/recordings.csv"
    )
    assert 1.10 <= factor_ratio <= 1.17
    assert error_table.loc["vowel's middle, LDA", "fewer"] >= 1 / 3


@pytest.mark.parametrize("vtln", [None, VTLN(), VTLN("likelihood", warp="nonlinear", by_sex=True)])
def test_gmm_classifier_follows_sklearn_api(dataset, vtln):
    X, y, _ = dataset
    scores = cross_val_score(GMMClassifier(vtln), list(X), y, groups=np.arange(12) % 3, cv=GroupKFold(3))
    assert scores.mean() >= (0.9 if vtln else 0.7)
    classifier = clone(GMMClassifier(vtln)).fit(X[:9], np.array(["no", "yes"])[y[:9]])
    assert classifier.decision_function(X[9:10]) == pytest.approx(classifier.decision_function(X[9:])[:1])
    assert list(classifier.predict(X[9:]) == "yes") == list(classifier.decision_function(X[9:]) > 0)
    assert not hasattr(vtln, "references_")


def test_gmm_classifier_supports_pipeline_grid_search_and_multiclass(dataset):
    X, y, _ = dataset
    pipeline = make_pipeline(VTLN(), GMMClassifier()).fit(X, y)
    classifier = GMMClassifier(VTLN()).fit(X, y)
    np.testing.assert_allclose(pipeline.decision_function(X), classifier.decision_function(X), atol=0.02)
    grid_search = GridSearchCV(classifier, {"vtln__estimate": ["f3", "slope"]}, cv=2, scoring="roc_auc").fit(X, y)
    assert grid_search.best_score_ > 0.8
    assert GMMClassifier().fit(X, np.arange(12) // 4).decision_function(X).shape == (12, 3)


def test_gmm_classifier_weights_speakers_equally(dataset):
    X, y, _ = dataset
    repeated_rows = np.r_[np.arange(12), np.zeros(9, int)]
    expected_scores = GMMClassifier(components=1).fit(X, y).decision_function(X)
    actual_scores = GMMClassifier(components=1).fit(X[repeated_rows], y[repeated_rows]).decision_function(X)
    np.testing.assert_allclose(actual_scores, expected_scores, atol=1e-3)


@pytest.mark.parametrize(
    ("run_invalid_call", "expected_parameter"),
    [
        (lambda X: VTLN("F9").fit(X), "estimate"),
        (lambda X: VTLN().fit([*X, None]), "X"),
        (lambda X: VTLN().fit(np.zeros((3, 4))), "X"),
        (lambda X: VTLN(by_sex=True).fit(X), "by_sex"),
        (lambda X: VTLN().fit(X).transform([replace(X[0], max_frequency_hz=3900)]), None),
        (lambda X: GMMClassifier().fit(X, [1, 1]), "y"),
        (lambda X: GMMClassifier().fit(X, [0]), "y"),
        (lambda X: GMMClassifier().fit(X, [0, 1], [1, 0]), "sample_weight"),
        (lambda X: GMMClassifier(components=0).fit(X, [0, 1]), "components"),
        (lambda X: GMMClassifier().fit(X, ["a", ""]), "y"),
        (lambda X: GMMClassifier("f3").fit(X, [0, 1]), "vtln"),
        (lambda X: VTLN().fit(X[0]), "X"),
        (lambda X: replace(X[0], sex="female"), "sex"),
        (lambda X: replace(X[0], speaker=np.nan), "speaker"),
        (lambda X: VoicedFrames.from_recordings([X[0], replace(X[1], max_frequency_hz=3900)]), "recordings"),
        (lambda X: X[0].apply_warp(3), "factor"),
    ],
)
def test_estimators_and_voiced_frames_reject_invalid_input(run_invalid_call, expected_parameter):
    with pytest.raises(InputError) as excinfo:
        run_invalid_call([build_sample(500, 1500, 2500, 3500)] * 2)
    assert excinfo.value.parameter == expected_parameter
    assert excinfo.value.code in ("invalid_parameter", "incompatible_features")


@pytest.mark.parametrize("method", [VTLN().transform, GMMClassifier().predict])
def test_estimators_raise_when_not_fitted(method):
    with pytest.raises(NotFittedError):
        method([build_sample(500, 1500, 2500, 3500)])
