import numpy as np

from psyvox.dsp.pdd.fast_trig import compute_angle, compute_cos_sin

PHASES_TURNS = np.random.default_rng(0).uniform(-4, 4, 2000).astype(np.float32)
EXPECTED_PHASORS = np.exp(2j * np.pi * PHASES_TURNS.astype(float))


def test_compute_cos_sin_matches_numpy():
    phasors = [complex(*compute_cos_sin(phase_turns)) for phase_turns in PHASES_TURNS]
    np.testing.assert_allclose(phasors, EXPECTED_PHASORS, atol=2e-6)


def test_compute_angle_matches_numpy():
    scaled_phasors = (1e-3 * EXPECTED_PHASORS).astype(np.complex64)
    angles_turns = np.array([compute_angle(phasor.real, phasor.imag) for phasor in scaled_phasors])
    np.testing.assert_allclose(angles_turns, np.angle(EXPECTED_PHASORS) / (2 * np.pi), atol=1e-6)
    assert compute_angle(np.float32(0), np.float32(0)) == 0
