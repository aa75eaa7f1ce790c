import numpy as np
import pytest

from psyvox.dsp.pdd.f0_contour import F0Contour
from psyvox.dsp.pdd.f0_refinement import refine_f0_contour
from psyvox.dsp.synthesis import Voice, vowel
from tests.support import analyze_samples

KNOT_TIMES = np.arange(0, 16001, 160.0)


@pytest.mark.parametrize("start_hz", [100, 210])
@pytest.mark.parametrize("error_factor", [0.92, 1, 1.03, 1.08, 1 + 0.05 * np.sin(KNOT_TIMES / 700)])
def test_refine_f0_contour_corrects_f0_error_on_glide(start_hz, error_factor):
    samples = vowel(Voice(f0_hz=start_hz, breath=0.02), 1, end_hz=1.5 * start_hz)
    expected_f0_hz = start_hz * (1 + 0.5 * KNOT_TIMES / 16000)
    initial_contour = F0Contour.from_knots(KNOT_TIMES, expected_f0_hz * error_factor)
    refined_contour = refine_f0_contour(samples, initial_contour, bandwidth_hz=8000)
    np.testing.assert_allclose(refined_contour.interpolate_f0(KNOT_TIMES[5:-5]), expected_f0_hz[5:-5], rtol=0.003)


def test_refine_f0_contour_lowers_pdd_of_fast_vibrato():
    # The 11 Hz modulation is too fast for the pitch tracker to follow.
    f0_hz = 170 * (1 + 0.08 * np.sin(2 * np.pi * 11 * np.arange(16000) / 16000))
    cycles = np.cumsum(f0_hz) / 16000
    samples = sum(np.cos(2 * np.pi * harmonic * cycles) / harmonic for harmonic in range(1, 44))
    baseline_pdd = np.nanmean(analyze_samples(samples, air=False).pdd.values[:, :400])
    refined_pdd = np.nanmean(analyze_samples(samples, air=True).pdd.values[:, :400])
    assert refined_pdd < baseline_pdd / 2
