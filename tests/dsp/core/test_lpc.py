import numpy as np
import pytest
import scipy.linalg
import scipy.signal

from psyvox.dsp.core import lpc


@pytest.mark.parametrize("order", [1, 2, 7, 12])
def test_solve_levinson_durbin_matches_toeplitz_solver(order):
    samples = scipy.signal.lfilter([1], [1, -1.2, 0.8], np.random.default_rng(order).standard_normal(500))
    autocorrelation = np.correlate(samples, samples, "full")[499 : 500 + order].copy()
    coefficients = np.full(order + 1, 9.0)
    lpc.solve_levinson_durbin(autocorrelation, coefficients)
    expected_coefficients = [1, *-scipy.linalg.solve_toeplitz(autocorrelation[:-1], autocorrelation[1:])]
    np.testing.assert_allclose(coefficients, expected_coefficients, atol=1e-6)


def test_compute_lpc_residual_recovers_excitation():
    excitation = np.random.default_rng(0).standard_normal(8000)
    samples = scipy.signal.lfilter([1], [1, -1.6, 0.9], excitation).astype(np.float32)
    assert np.corrcoef(samples, excitation)[0, 1] < 0.3
    assert np.corrcoef(lpc.compute_lpc_residual(samples)[400:-400], excitation[400:-400])[0, 1] > 0.95
