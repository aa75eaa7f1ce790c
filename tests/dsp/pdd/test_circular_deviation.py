import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ
from psyvox.dsp.pdd.circular_deviation import compute_circular_deviation


def compute_reference_trend(phasor_component):
    medians = scipy.ndimage.median_filter(phasor_component, (13, 1))
    return scipy.signal.filtfilt(np.hanning(13), 1, medians, axis=0)


def compute_reference_deviation(distortion, f0_hz):
    bin_distortion = [
        np.interp(BIN_FREQUENCIES_HZ, np.arange(len(row)) * row_f0_hz, row)
        for row, row_f0_hz in zip(distortion, f0_hz, strict=True)
    ]
    phasors = np.exp(2j * np.pi * np.array(bin_distortion))
    trend_rad = np.arctan2(compute_reference_trend(phasors.imag), compute_reference_trend(phasors.real))
    resultants = scipy.signal.filtfilt(np.ones(13) / 13, 1, phasors * np.exp(-1j * trend_rad), axis=0)
    return np.sqrt(-2 * np.log(np.abs(resultants).clip(max=1)))


@pytest.mark.parametrize("noise_sd_turns", [0.003, 0.03, 0.15])
def test_compute_circular_deviation_matches_scipy_filters(noise_sd_turns):
    rng = np.random.default_rng(0)
    distortion = (rng.normal(0, noise_sd_turns, (120, 42)) + 0.004 * np.arange(120)[:, None]).astype(np.float32)
    distortion[:, 39:] = distortion[:, 38:39]
    f0_hz = rng.uniform(198, 204, 120)
    instants = np.arange(30, 90, 7)
    reference_pdd = compute_reference_deviation(distortion, f0_hz)

    pdd = compute_circular_deviation(distortion, f0_hz, instants.astype(float), bandwidth_hz=8000)
    np.testing.assert_allclose(pdd, reference_pdd[instants], atol=2e-3)

    interpolated_pdd = compute_circular_deviation(distortion, f0_hz, instants + 0.3, bandwidth_hz=8000)
    expected_pdd = 0.7 * reference_pdd[instants] + 0.3 * reference_pdd[instants + 1]
    assert np.abs(interpolated_pdd - expected_pdd).mean() < 1e-3
