import numpy as np
import pytest

from psyvox.dsp.core.cross_correlation import find_correlation_peaks


@pytest.mark.parametrize("seed", range(5))
def test_find_correlation_peaks_resolves_period_to_hundredth_of_sample(seed):
    rng = np.random.default_rng(seed)
    period = rng.uniform(40, 300)
    harmonic_numbers = np.arange(1, 5)[:, None]
    initial_phases_rad = rng.uniform(0, 6, (4, 1))
    samples = np.sin(2 * np.pi * harmonic_numbers * np.arange(2000) / period + initial_phases_rad).sum(axis=0)
    min_lags = np.full(3, 0.8 * period)
    max_lags = np.full(3, 1.25 * period)
    lags, correlations = find_correlation_peaks(
        samples.astype(np.float32), [-50, 700, 1990], period, min_lags, max_lags
    )
    np.testing.assert_allclose(lags, period, atol=0.01)
    assert correlations.min() > 0.9999


def test_find_correlation_peaks_returns_zeros_for_short_signal():
    assert not find_correlation_peaks(np.ones(100, np.float32), [0], 80, np.array([50]), np.array([60])).any()
