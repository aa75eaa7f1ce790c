import numpy as np
import pandas as pd
import pytest

from benchmarks.calibration import run_simulated_study, simulate_feature_table
from psyvox.model_selection.cross_validation import assign_speaker_folds
from psyvox.model_selection.feature_groups import ALL_SETS_GROUP, ENSEMBLE_GROUP, build_feature_groups
from psyvox.model_selection.outcomes import BinaryOutcome
from psyvox.model_selection.search import compute_nested_scores, search_models
from psyvox.stats.auc import compute_auc

pytestmark = pytest.mark.usefixtures("quick_search")


def test_search_estimates_chance_auc_under_null():
    studies = pd.DataFrame(
        run_simulated_study(seed, has_effect=False, speaker_count_range=(30, 40)) for seed in range(25)
    )
    assert studies["uncorrected"].mean() > studies["value"].mean() + 0.03
    assert studies["value"].mean() == pytest.approx(0.5, abs=0.05)  # The standard error of 25 studies is about 0.02.
    assert (studies["low"] > 0.5).mean() <= 0.05


def test_search_confidence_interval_covers_true_auc():
    studies = pd.DataFrame(
        run_simulated_study(seed, has_effect=True, speaker_count_range=(40, 60)) for seed in range(12)
    )
    assert studies["truth"].mean() > 0.65
    assert studies["truth"].between(studies["low"], studies["high"]).mean() >= 0.9


def test_compute_nested_scores_prevents_leakage_from_held_out_fold():
    rng = np.random.default_rng(0)
    table = simulate_feature_table(rng, 10, 14, 1)
    x = table.filter(like="x").to_numpy()
    y = table["label"].to_numpy(bool)
    speakers = table["speaker"].to_numpy()
    folds = assign_speaker_folds(y, speakers, fold_count=5, repeat_count=1, rng=rng)
    is_in_fold = folds[0] == 2
    is_perturbed = is_in_fold & (speakers != speakers[is_in_fold][0])
    perturbed_x = np.where(is_perturbed[:, None], x + 3, x)
    original_scores = compute_nested_scores([x], y, speakers, folds, seed=0, jobs=1)[0]
    perturbed_scores = compute_nested_scores([perturbed_x], y ^ is_in_fold, speakers, folds, seed=0, jobs=1)[0]
    np.testing.assert_allclose(perturbed_scores[2][:, ~is_perturbed], original_scores[2][:, ~is_perturbed], atol=1e-6)
    assert not np.allclose(perturbed_scores[0][:, ~is_in_fold], original_scores[0][:, ~is_in_fold], atol=0.1)


def search_feature_sets(feature_sets, y):
    set_columns = {name: [(name, index) for index in range(x.shape[1])] for name, x in feature_sets.items()}
    groups = build_feature_groups(set_columns)
    group_samples = {
        group_name: np.column_stack([feature_sets[set_name][:, index] for set_name, index in columns])
        for group_name, columns in groups.columns.items()
    }
    result, _, _ = search_models(
        group_samples,
        BinaryOutcome(y),
        np.arange(len(y)),
        seed=0,
        ensemble_group_names=groups.ensemble_group_names,
        penalized_group_names=groups.penalized_group_names,
        jobs=1,
    )
    return result


def test_search_selects_small_informative_set_among_noise_sets():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2 == 1
    column_counts = {"informative": 2, "large": 240, **dict.fromkeys("abcdefgh", 25)}
    feature_sets = {name: rng.standard_normal((80, column_count)) for name, column_count in column_counts.items()}
    feature_sets["informative"] += 1.4 * y[:, None]
    result = search_feature_sets(feature_sets, y)
    assert result.candidates.groupby("features")["auc"].max()[ALL_SETS_GROUP] < 0.75
    assert result.candidates["features"][0] == "informative"
    assert result.estimate.value > 0.85


def test_search_selects_ensemble_of_weak_sets_and_scores_new_rows():
    rng = np.random.default_rng(1)
    y = np.arange(2080) % 2 == 1
    feature_sets = {name: rng.standard_normal((2080, 3)) + 0.45 * y[:, None] for name in "abcd"}
    feature_sets["noise"] = rng.standard_normal((2080, 90))
    result = search_feature_sets({name: x[:80] for name, x in feature_sets.items()}, y[:80])
    assert result.candidates["features"][0] == ENSEMBLE_GROUP
    test_x = np.hstack(list(feature_sets.values()))[80:]
    scores = result.model.decision_function(test_x)[:, 0]
    assert compute_auc(scores, y[80:], np.arange(2000)) > 0.75
