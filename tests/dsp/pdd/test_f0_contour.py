import numpy as np
import pytest

from psyvox.dsp.pdd.f0_contour import F0Contour


@pytest.mark.parametrize("seed", range(5))
def test_f0_contour_integrates_f0_and_inverts_phase(seed):
    knot_times = np.arange(20) * 160.0
    f0_hz = np.random.default_rng(seed).uniform(70, 500, 20)
    contour = F0Contour.from_knots(knot_times, f0_hz)
    times = np.arange(-300.0, 3500)
    f0_integral = np.cumsum(np.interp(times - 0.5, knot_times, f0_hz)) / 16000
    cycles = contour.compute_cycles(times)
    np.testing.assert_allclose(cycles, f0_integral - f0_integral[300], atol=1e-9)
    np.testing.assert_allclose(contour.compute_times(cycles), times, atol=1e-6)
