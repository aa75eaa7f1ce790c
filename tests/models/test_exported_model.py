import numpy as np
import pytest

from psyvox.models import ridge
from psyvox.models.classifiers import CLASSIFIER_GRIDS, forest
from psyvox.models.ensemble import AveragingEnsemble
from psyvox.models.exported_model import ExportedModel, is_exportable
from psyvox.models.pipeline import ModelPipeline

EXPORTABLE_CANDIDATES = [
    (family_class, hyperparameters)
    for family_class, grid in (CLASSIFIER_GRIDS | {ridge.KernelRidge: ridge.GRID}).items()
    for hyperparameters in grid[::3]
    if is_exportable(family_class, hyperparameters)
]


@pytest.mark.parametrize("is_ensemble", [False, True])
@pytest.mark.parametrize(("family_class", "hyperparameters"), EXPORTABLE_CANDIDATES)
def test_exported_model_reproduces_scores_for_any_batch_size(family_class, hyperparameters, is_ensemble):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((90, 12)) < 0.05, np.nan, rng.normal(3, 2, (90, 12)))
    ratings = np.nansum(x[:50, :4], axis=1)
    y = ratings if family_class is ridge.KernelRidge else ratings > 11
    model = ModelPipeline({family_class: [hyperparameters]})
    if is_ensemble:
        model = AveragingEnsemble(ModelPipeline({forest.FAMILY: [forest.GRID[3]]}), model, [3, 4, 5])
    exported_model = ExportedModel.from_model(model.fit(x[:50], y, speakers=np.arange(50)))
    np.testing.assert_allclose(exported_model(x), model.decision_function(x)[:, 0], atol=1e-8)
    assert list(exported_model(np.asfortranarray(x))) == [exported_model(row[None])[0] for row in x]


def test_is_exportable_rejects_nonlinear_kernels():
    assert {hyperparameters["classifier"] for _, hyperparameters in EXPORTABLE_CANDIDATES} == {
        "linear SVM",
        "random forest",
        "ridge logistic regression",
        "ridge regression",
    }
