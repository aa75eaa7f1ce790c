import numpy as np
import pytest

from psyvox.dsp.pdd.f0_contour import F0Contour
from psyvox.dsp.pdd.harmonic_model import fit_harmonics
from psyvox.dsp.synthesis import Voice, vowel


def solve_dense_least_squares(samples, contour, instant, harmonic_count):
    """Solve the weighted least-squares problem that defines the harmonic model."""
    center_time = contour.compute_times(np.array([instant / 4]))[0]
    half_window = 1.5 * 16000 / contour.interpolate_f0(center_time)
    times = np.arange(np.ceil(center_time - half_window), center_time + half_window)
    window_phase_rad = np.pi * (times - center_time) / half_window
    window = 0.42 + 0.5 * np.cos(window_phase_rad) + 0.08 * np.cos(2 * window_phase_rad)
    cycles = contour.compute_cycles(times) - (instant / 4 - 1.5)
    basis = np.exp(2j * np.pi * np.outer(cycles, np.arange(-harmonic_count, harmonic_count + 1)))
    amplitudes = np.linalg.lstsq(basis * window[:, None], samples[times.astype(int)] * window)[0]
    return amplitudes[harmonic_count + 1 :]


@pytest.mark.parametrize(("start_hz", "end_hz"), [(83, 83), (120, 135), (240, 205), (430, 440)])
def test_fit_harmonics_matches_dense_solution_on_rough_voice(start_hz, end_hz):
    samples = vowel(Voice(f0_hz=start_hz, jitter=0.01, shimmer=0.05, breath=0.2), 0.4, end_hz=end_hz)
    contour = F0Contour.from_knots(np.array([0, len(samples)]), np.array([start_hz, end_hz]))
    harmonic_fit = fit_harmonics(samples, contour, 40, 60, bandwidth_hz=8000)
    log_errors = []
    for row_index, harmonic_count in enumerate(harmonic_fit.harmonic_counts):
        assert harmonic_count == pytest.approx(8000 / harmonic_fit.f0_hz[row_index] - 1, abs=0.8)
        expected_amplitudes = solve_dense_least_squares(samples, contour, 40 + row_index, harmonic_count)
        amplitude_ratios = harmonic_fit.amplitudes[row_index, :harmonic_count] / expected_amplitudes
        # The bandwidth of the synthesiser is slightly above 7 kHz.
        log_errors.extend(np.abs(np.log(amplitude_ratios[: harmonic_count * 7 // 8])))
    assert np.median(log_errors) < 0.003
    assert np.percentile(log_errors, 90) < 0.03


def test_fit_harmonics_recovers_amplitudes_and_phases_on_steep_glide():
    rng = np.random.default_rng(0)
    contour = F0Contour.from_knots(np.array([0, 4000]), np.array([110, 190]))
    true_amplitudes = rng.uniform(0.2, 1, 30) * np.exp(2j * np.pi * rng.random(30))
    harmonic_numbers = np.arange(1, 31)
    basis = np.exp(2j * np.pi * np.outer(contour.compute_cycles(np.arange(4000.0)), harmonic_numbers))
    samples = 2 * (basis @ true_amplitudes).real
    harmonic_fit = fit_harmonics(samples, contour, 20, 120, bandwidth_hz=8000)
    window_start_cycles = np.arange(20, 120) / 4 - 1.5
    expected_amplitudes = true_amplitudes * np.exp(2j * np.pi * np.outer(window_start_cycles, harmonic_numbers))
    np.testing.assert_allclose(harmonic_fit.amplitudes[:, :30], expected_amplitudes, atol=1e-3)
