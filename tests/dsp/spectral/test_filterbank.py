import numpy as np
import pytest
import scipy.fft
import scipy.signal

from psyvox.dsp.spectral.filterbank import compute_center_frequencies, compute_log_mel
from psyvox.dsp.spectral.frequency_warping import (
    FACTOR_LIMITS,
    WARP_TYPES,
    build_filter_interpolation_matrices,
    build_warp_matrices,
    warp_hz,
)
from tests.support import analyze_samples, synthesize_speech

FREQUENCY_GRID_HZ = np.arange(0, 5001.0, 5)


def test_log_mel_and_cepstra_match_reference_implementation():
    samples = synthesize_speech()
    frame_indices = np.array([40, 90, 130])
    edges_hz = 700 * (10 ** (np.linspace(0, np.log10(1 + 5000 / 700), 18)) - 1)
    bins_hz = np.fft.rfftfreq(512, 1 / 16000)
    filters = [np.interp(bins_hz, edges_hz[i : i + 3], [0, 1, 0]) for i in range(16)]
    filter_outputs = compute_log_mel(samples, frame_indices, max_frequency_hz=5000, measured_bandwidth_hz=8000)
    for frame_index, actual_outputs in zip(frame_indices, filter_outputs, strict=True):
        frame = samples[frame_index * 160 - 240 : frame_index * 160 + 240] * scipy.signal.windows.hann(482)[1:-1]
        log_spectrum = np.log(abs(np.fft.rfft(frame, 512)))
        expected_outputs = [np.average(log_spectrum, weights=weights) for weights in filters]
        np.testing.assert_allclose(actual_outputs, expected_outputs, atol=2e-3)
    voiced_frames = analyze_samples(samples).voiced_frames()
    np.testing.assert_allclose(voiced_frames.cepstra, scipy.fft.dct(voiced_frames.log_mel)[:, 1:5] / 32, atol=1e-5)


def test_warp_hz_matches_linear_and_nonlinear_formulas():
    frequencies_hz = np.array([1000, 2000.0])
    np.testing.assert_allclose(warp_hz(frequencies_hz, 1.1, "linear", max_frequency_hz=5000), [1100, 2200])
    expected_hz = frequencies_hz * 1.1 ** np.array([0.375, 0.75])
    np.testing.assert_allclose(warp_hz(frequencies_hz, 1.1, "nonlinear", max_frequency_hz=5000), expected_hz)


@pytest.mark.parametrize("warp", WARP_TYPES)
@pytest.mark.parametrize("max_frequency_hz", [3000, 5000])
def test_warp_hz_is_monotonic_with_fixed_endpoints(warp, max_frequency_hz):
    warped_hz = warp_hz(
        np.linspace(0, max_frequency_hz, 500), np.linspace(*FACTOR_LIMITS, 21), warp, max_frequency_hz=max_frequency_hz
    )
    assert (np.diff(warped_hz) > 0).all()
    np.testing.assert_allclose(warped_hz[:, [0, -1]], [[0, max_frequency_hz]] * 21)
    np.testing.assert_allclose(build_warp_matrices(1, warp, max_frequency_hz=max_frequency_hz), np.eye(16), atol=1e-9)


@pytest.mark.parametrize("warp", WARP_TYPES)
@pytest.mark.parametrize("peak_hz", [2200, 3000])
def test_warp_matrices_move_peak_to_reference_frequency(warp, peak_hz):
    filter_outputs = np.exp(-((np.log(compute_center_frequencies(5000) / peak_hz) / 0.25) ** 2))
    warped_outputs = filter_outputs @ build_warp_matrices(peak_hz / 2500, warp, max_frequency_hz=5000)
    warped_spectrum = warped_outputs @ build_filter_interpolation_matrices(FREQUENCY_GRID_HZ, max_frequency_hz=5000)
    assert FREQUENCY_GRID_HZ[warped_spectrum.argmax()] == pytest.approx(2500, abs=60)
