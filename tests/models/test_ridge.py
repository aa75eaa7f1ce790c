import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.preprocessing import StandardScaler

from psyvox.models.kernels import KernelMap
from psyvox.models.preprocessing import Standardizer
from psyvox.models.ridge import KernelRidge


@pytest.mark.parametrize("feature_count", [5, 90])
def test_kernel_ridge_matches_sklearn(feature_count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, feature_count))
    y = rng.normal(size=40)
    weights = rng.uniform(0.2, 1, 40)
    family = KernelRidge([{"cost": 0.3}, {"cost": 10}]).fit(x, y, sample_weight=weights, speakers=np.arange(40))
    expected_coefficients = [Ridge(feature_count / cost).fit(x, y, sample_weight=weights).coef_ for cost in (0.3, 10)]
    np.testing.assert_allclose(family.decision_function(x), x @ np.transpose(expected_coefficients), atol=1e-8)


@pytest.mark.parametrize(("row_count", "tolerance"), [(60, 1e-6), (900, 1e-3)])
def test_kernel_map_reproduces_gram_matrix(row_count, tolerance):
    x = np.random.default_rng(0).normal(size=(row_count, 6))
    expected_grams = {
        (0.5, None): rbf_kernel(x, gamma=0.5 / 6),
        (0.5, 2): polynomial_kernel(x, degree=2, gamma=0.5 / 6),
    }
    for kernel_parameters, expected_gram in expected_grams.items():
        coordinates = KernelMap.fit(x, kernel_parameters)(x)
        assert np.abs(coordinates @ coordinates.T - expected_gram).mean() < tolerance


def test_standardizer_matches_sklearn():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((30, 8)) < 0.2, np.nan, rng.normal(5, 3, (30, 8)))
    weights = rng.random(30)
    x[:, 0] = np.nan
    x[:, 1] = 0.1
    imputed_x = SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(x)
    with np.errstate(invalid="ignore"):
        expected = StandardScaler().fit_transform(imputed_x, sample_weight=weights)
    np.testing.assert_allclose(Standardizer.fit(x, weights)(x), expected, atol=5e-4)
