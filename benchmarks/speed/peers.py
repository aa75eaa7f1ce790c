"""Reference implementations for timing: openSMILE, Praat through Parselmouth, and scikit-learn's grid search."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import opensmile
from parselmouth import Sound
from parselmouth.praat import call
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from psyvox.models.classifiers import CLASSIFIER_GRIDS, forest

EGEMAPS_SCRIPT = (
    "import sys, opensmile; "
    "opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals).process_file(sys.argv[1])"
)


@cache
def _get_egemaps_extractor() -> opensmile.Smile:
    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)


def extract_egemaps(paths: Iterable[Path]) -> list:
    """Return a one-row table of eGeMAPS features for each of ``paths``."""
    return [_get_egemaps_extractor().process_file(str(path)) for path in paths]


def track_praat_pitch(path: Path) -> object:
    return Sound(str(path)).to_pitch(time_step=0.01)


def track_praat_formants(path: Path) -> object:
    return Sound(str(path)).to_formant_burg(time_step=0.01)


def measure_praat_voice_quality(path: Path) -> tuple[float, ...]:
    """Return Praat's jitter, shimmer, HNR and CPPS."""
    sound = Sound(str(path))
    pulses = call(sound, "To PointProcess (periodic, cc)", 70, 500)
    cepstrogram = call(sound, "To PowerCepstrogram", 60, 0.01, 5000, 50)
    period_limits = (0, 0, 1e-4, 0.02, 1.3)
    return (
        call(pulses, "Get jitter (local)", *period_limits),
        call([sound, pulses], "Get shimmer (local)", *period_limits, 1.6),
        call(sound.to_harmonicity_cc(minimum_pitch=70), "Get mean", 0, 0),
        call(cepstrogram, "Get CPPS", "no", 0.01, 0.001, 60, 330, 0.05, "Parabolic", 0.001, 0, "Straight", "Robust"),
    )


def run_grid_search(x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> GridSearchCV:
    """Fit every candidate of a study in the same ``folds``, shape (repeats, rows)."""
    candidates = [
        _build_estimator(hyperparameters, x.shape[1]) for grid in CLASSIFIER_GRIDS.values() for hyperparameters in grid
    ]
    splits = [
        (np.flatnonzero(fold_indices != fold_index), np.flatnonzero(fold_indices == fold_index))
        for fold_indices in folds
        for fold_index in np.unique(fold_indices)
    ]
    steps = [("fill", SimpleImputer(strategy="median")), ("scale", StandardScaler()), ("model", candidates[0])]
    return GridSearchCV(Pipeline(steps), {"model": candidates}, scoring="roc_auc", cv=splits).fit(x, y)


def _build_estimator(hyperparameters: dict, feature_count: int) -> object:
    """Build scikit-learn's equivalent of a candidate. psyvox scales kernels and penalties by ``feature_count``."""
    classifier_name = hyperparameters["classifier"]
    cost = hyperparameters.get("cost")
    if classifier_name == "random forest":
        return RandomForestClassifier(forest.TREE_COUNT, min_samples_split=hyperparameters["least_node"] or 2)
    if classifier_name == "ridge logistic regression":
        return LogisticRegression(alpha=feature_count / cost, max_iter=1000)
    if classifier_name == "linear SVM":
        return SVC(kernel="linear", C=cost / feature_count)
    kernel_options = (
        {"kernel": "poly", "degree": hyperparameters["degree"], "coef0": 1} if "degree" in hyperparameters else {}
    )
    return SVC(C=cost, gamma=hyperparameters["gamma"] / feature_count, **kernel_options)
