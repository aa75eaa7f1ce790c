import numpy as np
import pytest
import scipy.linalg

from psyvox.dsp.spectral.polynomial_roots import find_lpc_poles


@pytest.mark.parametrize("order", [4, 7, 12])
def test_find_lpc_poles_matches_numpy_roots(order):
    signals = np.random.default_rng(order).standard_normal((70, 200)).cumsum(axis=1) * np.hanning(200)
    autocorrelations = np.array([np.correlate(signal, signal, "full")[199 : 200 + order] for signal in signals])
    real_parts, imaginary_parts = find_lpc_poles(autocorrelations)
    for actual_poles, autocorrelation in zip(real_parts + 1j * imaginary_parts, autocorrelations, strict=True):
        predictor = scipy.linalg.solve_toeplitz(autocorrelation[:-1], autocorrelation[1:])
        expected_poles = np.roots(np.r_[1, -predictor])
        assert abs(actual_poles[:, None] - expected_poles).min(axis=0).max() < 1e-3
    assert find_lpc_poles(autocorrelations[:0]).shape == (2, 0, order)
