import numpy as np
import pytest
import scipy.fft

from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ
from psyvox.dsp.core.mel import build_dct_matrix, compute_mel_cepstra


def test_build_dct_matrix_matches_scipy_dct_divided_by_length():
    values = np.random.default_rng(0).standard_normal(57)
    np.testing.assert_allclose(values @ build_dct_matrix(20, 57), scipy.fft.dct(values)[:20] / (2 * 57), atol=1e-12)


@pytest.mark.parametrize("bandwidth_hz", [8000, 3900])
def test_compute_mel_cepstra_maps_mel_ripple_to_one_coefficient(bandwidth_hz):
    normalized_mel = np.log1p(BIN_FREQUENCIES_HZ / 700) / np.log1p(bandwidth_hz / 700)
    spectrum = np.where(
        bandwidth_hz >= BIN_FREQUENCIES_HZ, np.exp(-0.7 + 0.4 * np.cos(3 * np.pi * normalized_mel)), np.nan
    )
    cepstra = compute_mel_cepstra(
        spectrum[None],
        coefficient_count=6,
        floor=1e-3,
        max_frequency_hz=bandwidth_hz,
        measured_bandwidth_hz=bandwidth_hz,
    )
    np.testing.assert_allclose(cepstra[0], [-0.7, 0, 0, 0.2, 0, 0], atol=1e-3)


def test_compute_mel_cepstra_applies_floor_to_zeros():
    cepstra = compute_mel_cepstra(
        np.zeros((1, 513)), coefficient_count=2, floor=1e-3, max_frequency_hz=8000, measured_bandwidth_hz=8000
    )
    np.testing.assert_allclose(cepstra[0], [np.log(1e-3), 0], atol=1e-5)
