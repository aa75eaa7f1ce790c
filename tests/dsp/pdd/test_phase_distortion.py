import numpy as np
import pytest

from psyvox.dsp.pdd.harmonic_model import HarmonicFit
from psyvox.dsp.pdd.phase_distortion import compute_phase_distortion


def compute_reference_distortion(amplitudes, f0_hz):
    """Return the phase distortion in radians, with the minimum phase from the folded real cepstrum."""
    bin_frequencies_hz = np.arange(513) * 16000 / 1024
    harmonic_frequencies_hz = np.arange(1, len(amplitudes) + 1) * f0_hz
    cepstrum = np.fft.irfft(np.interp(bin_frequencies_hz, harmonic_frequencies_hz, np.log(np.abs(amplitudes))))
    folded_cepstrum = np.r_[cepstrum[0], 2 * cepstrum[1:512], cepstrum[512], np.zeros(511)]
    minimum_phases = np.interp(harmonic_frequencies_hz, bin_frequencies_hz, np.fft.rfft(folded_cepstrum).imag)
    source_phases = np.angle(amplitudes) - minimum_phases
    return source_phases[1:] - source_phases[:-1] - source_phases[0]


@pytest.mark.parametrize("harmonic_count", [2, 15, 32, 63, 100, 159])
def test_compute_phase_distortion_matches_folded_cepstrum(harmonic_count):
    rng = np.random.default_rng(harmonic_count)
    log_magnitudes = np.cumsum(rng.normal(0, 0.4, harmonic_count))
    amplitudes = np.exp(log_magnitudes + 2j * np.pi * rng.random(harmonic_count))
    f0_hz = 8000 / (harmonic_count + 1)
    harmonic_fit = HarmonicFit(amplitudes[None].astype(np.complex64), np.array([harmonic_count]), np.array([f0_hz]))
    distortion_turns = compute_phase_distortion(harmonic_fit)[0]
    expected_rad = compute_reference_distortion(amplitudes, f0_hz)
    error_rad = np.angle(np.exp(1j * (2 * np.pi * distortion_turns[2:-1] - expected_rad)))
    # The 513 bins of the reference do not fully resolve closely spaced harmonics.
    assert np.abs(error_rad).mean() < 0.0004 * harmonic_count + 0.002
    assert np.abs(np.diff(distortion_turns)).max() <= 0.5001
    assert distortion_turns[0] == distortion_turns[1] == distortion_turns[2]
    assert distortion_turns[-1] == distortion_turns[-2]
