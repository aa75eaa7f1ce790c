import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from psyvox.models.classifiers import CLASSIFIER_GRIDS, forest, logistic, svm
from psyvox.models.pipeline import ModelPipeline

SKLEARN_KERNEL_NAMES = {"linear SVM": "linear", "polynomial SVM": "poly", "Gaussian SVM": "rbf"}


def simulate_dataset(seed, row_count=60, feature_count=5):
    y = np.arange(row_count) % 3 == 0
    return np.random.default_rng(seed).standard_normal((row_count, feature_count)) + y[:, None], y


def fit_family(family_class, grid, x, y, weights):
    return family_class(grid).fit(x, y, sample_weight=weights, speakers=np.arange(len(y)))


def test_grids_contain_about_100_candidates_of_five_classifier_types():
    candidates = [candidate for module in (forest, logistic, svm) for candidate in CLASSIFIER_GRIDS[module.FAMILY]]
    assert 90 <= len({str(candidate) for candidate in candidates}) == len(candidates) <= 110
    assert len({candidate["classifier"] for candidate in candidates}) == 5


@pytest.mark.parametrize("family_class", CLASSIFIER_GRIDS)
def test_family_satisfies_estimator_contract(family_class):
    grid = CLASSIFIER_GRIDS[family_class]
    x, y = simulate_dataset(0)
    test_x, test_y = simulate_dataset(1, row_count=300)
    x[:, 0] = np.nan
    x[3, 1] = np.nan
    test_x[5, 2] = np.nan
    model = ModelPipeline({family_class: grid}, seed=3).fit(x, y, speakers=np.arange(60))
    scores = model.decision_function(test_x)
    assert scores.shape == (300, len(grid))
    assert min(roc_auc_score(test_y, candidate_scores) for candidate_scores in scores.T) > 0.65

    # Refitting one candidate, or scoring one row, must reproduce the batch scores.
    candidate_index = max(len(grid) - 4, 0)
    refitted_model = clone(model).set_params(parameter_grids={family_class: [grid[candidate_index]]})
    refitted_model.fit(x, y, speakers=np.arange(60))
    np.testing.assert_allclose(refitted_model.decision_function(test_x)[:, 0], scores[:, candidate_index], atol=0.02)
    np.testing.assert_allclose(model.decision_function(test_x[7:8])[0], scores[7], atol=1e-9)


def test_svm_matches_sklearn_for_every_kernel():
    x, y = simulate_dataset(0)
    test_x, _ = simulate_dataset(1)
    weights = np.random.default_rng(2).uniform(0.3, 2, 60)
    scores = fit_family(svm.FAMILY, svm.GRID, x, y, weights).decision_function(test_x)
    for candidate_scores, hyperparameters in zip(scores.T, svm.GRID, strict=True):
        reference_model = SVC(
            kernel=SKLEARN_KERNEL_NAMES[hyperparameters["classifier"]],
            C=hyperparameters["cost"],
            gamma=hyperparameters.get("gamma", 1),
            degree=hyperparameters.get("degree", 1),
            coef0=1,
        )
        expected = reference_model.fit(x / 5**0.5, y, weights).decision_function(test_x / 5**0.5)
        np.testing.assert_allclose(candidate_scores, expected, atol=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_solvers_converge_with_ties_unequal_weights_and_outliers(seed):
    rng = np.random.default_rng(seed)
    x, y = simulate_dataset(seed, row_count=150, feature_count=1 + seed)
    x = (x * rng.choice([1, 5], (150, 1), p=[0.95, 0.05])).round().clip(-5, 5)
    weights = 10 ** rng.uniform(-2, 1, 150)
    svm_family = fit_family(svm.FAMILY, svm.GRID, x, y, weights)
    margins = svm_family.decision_function(x) * np.where(y, 1, -1)[:, None]
    costs = [hyperparameters["cost"] for hyperparameters in svm.GRID]
    bound_fractions = abs(svm_family.dual_coef_) / np.outer(weights, costs)
    # The Karush-Kuhn-Tucker conditions.
    assert margins[bound_fractions < 1 - 1e-9].min() > 0.998
    assert margins[bound_fractions > 1e-9].max() < 1.002
    np.testing.assert_allclose(svm_family.dual_coef_.sum(axis=0), 0, atol=1e-7)

    reference_model = LogisticRegression(tol=1e-10, max_iter=9999).fit(x, y, weights * 1000 / x.shape[1])
    actual = fit_family(logistic.FAMILY, logistic.GRID[-1:], x, y, weights).decision_function(x)[:, 0]
    np.testing.assert_allclose(actual, reference_model.decision_function(x), atol=0.01)


@pytest.mark.parametrize("feature_count", [5, 150])
def test_logistic_path_matches_separate_sklearn_fits(feature_count):
    x, y = simulate_dataset(0, feature_count=feature_count)
    test_x, _ = simulate_dataset(1, feature_count=feature_count)
    scores = fit_family(logistic.FAMILY, logistic.GRID, x, y, np.ones(60)).decision_function(test_x)
    for candidate_scores, hyperparameters in zip(scores.T, logistic.GRID, strict=True):
        # Scaling the features up is equivalent to weakening the penalty.
        feature_scale = (hyperparameters["cost"] / feature_count) ** 0.5
        reference_model = LogisticRegression(tol=1e-10, max_iter=9999).fit(x * feature_scale, y)
        assert np.corrcoef(candidate_scores, reference_model.decision_function(test_x * feature_scale))[0, 1] > 0.999


def test_pruned_tree_matches_sklearn_min_samples_split():
    x, y = simulate_dataset(0, row_count=200, feature_count=1)
    test_x, _ = simulate_dataset(1, feature_count=1)
    min_fractions = [0.3, 0.075, 0.01]
    family = forest.FAMILY([{"least_node": min_fraction} for min_fraction in min_fractions])
    family.trees_ = forest.grow_trees(x, y, np.ones((1, len(y))), max_features=x.shape[1], seed=0)
    for candidate_scores, min_fraction in zip(family.decision_function(test_x).T, min_fractions, strict=True):
        reference_model = DecisionTreeClassifier(min_samples_split=min_fraction).fit(x, y)
        np.testing.assert_allclose(candidate_scores, reference_model.predict_proba(test_x)[:, 1])


@pytest.mark.parametrize("seed", range(5))
def test_grow_trees_matches_sklearn_weighted_splits(seed):
    x, y = simulate_dataset(seed, row_count=300)
    rng = np.random.default_rng(seed)
    x = np.c_[x.round(1), np.ones(300)]
    weights = rng.uniform(0.1, 1, 300) * rng.poisson(1, 300)
    node_values, node_links = forest.grow_trees(x, y, weights[None], max_features=6, seed=seed)
    reference_tree = DecisionTreeClassifier(max_depth=2).fit(x, y, weights).tree_
    reference_nodes = [0, reference_tree.children_left[0], reference_tree.children_right[0]]
    for node, reference_node in enumerate(reference_nodes):
        expected_weight = reference_tree.weighted_n_node_samples[reference_node]
        expected_case_fraction = reference_tree.value[reference_node, 0, 1]
        assert node_values[0, node, :2] == pytest.approx([expected_weight, expected_case_fraction])
        if reference_tree.feature[reference_node] >= 0:
            expected_split = (reference_tree.feature[reference_node], reference_tree.threshold[reference_node])
            assert (node_links[0, node, 0], node_values[0, node, 2]) == pytest.approx(expected_split, abs=1e-6)


def test_random_forest_approximates_sklearn_probabilities():
    x, y = simulate_dataset(0, row_count=150, feature_count=9)
    test_x, _ = simulate_dataset(1, row_count=300, feature_count=9)
    actual = fit_family(forest.FAMILY, [{"least_node": 0}], x, y, np.ones(150)).decision_function(test_x)[:, 0]
    expected = RandomForestClassifier(300, random_state=0).fit(x, y).predict_proba(test_x)[:, 1]
    assert np.abs(actual - expected).mean() < 0.04


def test_classifiers_ignore_duplicated_recordings_of_one_speaker():
    x, y = simulate_dataset(0)
    test_x, _ = simulate_dataset(1)
    grids = {svm.FAMILY: svm.GRID[4:5], logistic.FAMILY: logistic.GRID[8:9], forest.FAMILY: forest.GRID[2:3]}
    speakers = np.r_[np.arange(60), np.zeros(40, int)]
    expected = ModelPipeline(grids).fit(x, y, speakers=np.arange(60)).decision_function(test_x)
    actual = ModelPipeline(grids).fit(x[speakers], y[speakers], speakers=speakers).decision_function(test_x)
    assert np.abs(actual - expected).mean(axis=0).max() < 0.05
