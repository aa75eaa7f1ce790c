import numpy as np
import pytest
import scipy.special
import scipy.stats
from sklearn.mixture import GaussianMixture

from psyvox.models.vtln.gaussian_mixture import WeightedGaussianMixture


def generate_clusters(seed, frame_count=3000):
    rng = np.random.default_rng(seed)
    means = 4 * rng.standard_normal((4, 4))
    covariance_factors = 0.5 * rng.standard_normal((4, 4, 4)) + np.eye(4)
    components = rng.choice(4, frame_count)
    deviations = np.einsum("nij,nj->ni", covariance_factors[components], rng.standard_normal((frame_count, 4)))
    return (means[components] + deviations).T


@pytest.mark.parametrize("seed", range(4))
def test_mixture_matches_scipy_density_and_sklearn_optimum(seed):
    cepstra = generate_clusters(seed)
    mixture = WeightedGaussianMixture.fit(cepstra, np.ones(cepstra.shape[1]), 4)
    datasets = np.array([cepstra, 3 * cepstra + 10])
    for dataset, score in zip(datasets, mixture.score(datasets, [3000])[:, 0], strict=True):
        log_densities = [
            scipy.stats.multivariate_normal(mean, covariance).logpdf(dataset.T)
            for mean, covariance in zip(mixture.means, mixture.covariances, strict=True)
        ]
        expected_score = scipy.special.logsumexp(log_densities, 0, mixture.weights[:, None]).mean()
        assert score == pytest.approx(expected_score, rel=1e-3)
    sklearn_mixture = GaussianMixture(
        4,
        weights_init=mixture.weights / mixture.weights.sum(),
        means_init=mixture.means,
        precisions_init=np.linalg.inv(mixture.covariances),
    ).fit(cepstra.T)
    assert sklearn_mixture.score(cepstra.T) == pytest.approx(mixture.score(cepstra[None], [3000])[0, 0], abs=2e-3)


def test_mixture_score_is_invariant_to_batching():
    mixture = WeightedGaussianMixture.fit(generate_clusters(0), np.ones(3000), 4)
    frame_counts = [1, 700, 13, 2286]
    cepstra = generate_clusters(1)[None]
    samples = np.split(cepstra, np.cumsum(frame_counts)[:-1], axis=2)
    expected_scores = [mixture.score(sample, [sample.shape[2]])[0, 0] for sample in samples]
    np.testing.assert_allclose(mixture.score(cepstra, frame_counts)[0], expected_scores, rtol=1e-5)


def test_mixture_with_one_component_has_weighted_mean_and_covariance():
    cepstra = generate_clusters(0)
    weights = np.random.default_rng(1).uniform(0, 5, 3000)
    mixture = WeightedGaussianMixture.fit(cepstra, weights, 1)
    np.testing.assert_allclose(mixture.means[0], np.average(cepstra, axis=1, weights=weights), atol=1e-4)
    np.testing.assert_allclose(mixture.covariances[0], np.cov(cepstra, aweights=weights, bias=True), atol=1e-3)


@pytest.mark.parametrize("cepstra", [np.full((4, 50), 1.5), generate_clusters(0, 3) / 4])
def test_mixture_score_is_finite_after_degenerate_training_data(cepstra):
    mixture = WeightedGaussianMixture.fit(cepstra, np.ones(cepstra.shape[1]), 4)
    assert np.isfinite(mixture.score(generate_clusters(1)[None], [3000])).all()
