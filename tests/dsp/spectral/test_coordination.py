import numpy as np
import scipy.signal

from psyvox.dsp.spectral.coordination import DELAY_COUNT, DELAY_SPACINGS_FRAMES, compute_eigenspectra


def generate_autoregressive_channels(frame_count, channel_count=3):
    white_noise = np.random.default_rng(0).standard_normal((frame_count, channel_count))
    return scipy.signal.lfilter([1], [1, -0.8], white_noise, axis=0)


def test_eigenspectra_match_explicit_delay_embedding():
    channels = generate_autoregressive_channels(200)
    for spacing, log_eigenvalues in zip(DELAY_SPACINGS_FRAMES, compute_eigenspectra(channels), strict=True):
        padded_channels = np.pad(channels - channels.mean(axis=0), ((0, DELAY_COUNT * spacing), (0, 0)))
        embedding = np.hstack([np.roll(padded_channels, delay * spacing, axis=0) for delay in range(DELAY_COUNT)])
        expected_eigenvalues = np.linalg.eigvalsh(np.corrcoef(embedding.T))[::-1]
        np.testing.assert_allclose(10**log_eigenvalues, expected_eigenvalues, rtol=1e-6)


def test_eigenspectra_are_independent_of_duration():
    channels = generate_autoregressive_channels(12000)
    segment_mean = np.mean([compute_eigenspectra(segment) for segment in np.split(channels, 40)], axis=0)
    np.testing.assert_allclose(compute_eigenspectra(channels), segment_mean, atol=0.05)


def test_eigenspectra_are_steeper_for_correlated_channels():
    channels = generate_autoregressive_channels(600)
    independent_spectra = compute_eigenspectra(channels)
    correlated_spectra = compute_eigenspectra(channels[:, :1] + 0.2 * channels)
    assert (correlated_spectra[:, 0] > independent_spectra[:, 0]).all()
    assert (correlated_spectra[:, -1] < independent_spectra[:, -1] - 0.5).all()
