import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from psyvox.models.classifiers import logistic, svm
from psyvox.models.pipeline import ModelPipeline


def test_model_pipeline_has_unbiased_pooled_auc_on_null_data():
    # With strong regularization the intercept dominates, and it is biased against the held-out class.
    grids = {svm.FAMILY: svm.GRID[:1], logistic.FAMILY: logistic.GRID[:1]}
    rng = np.random.default_rng(0)
    y = np.arange(23) < 7
    folds = np.arange(23) % 5
    aucs = []
    for _ in range(150):
        x = rng.standard_normal((23, 3))
        scores = np.empty((23, 2))
        for fold in range(5):
            train_mask = folds != fold
            model = ModelPipeline(grids).fit(x[train_mask], y[train_mask], speakers=np.flatnonzero(train_mask))
            scores[~train_mask] = model.decision_function(x[~train_mask])
        aucs.append([roc_auc_score(y, candidate_scores) for candidate_scores in scores.T])
    assert np.mean(aucs, axis=0) == pytest.approx([0.5, 0.5], abs=0.035)  # the standard error is about 0.013
