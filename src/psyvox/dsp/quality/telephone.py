"""Telephone band detection, and filtering to the passband of every telephone. See docs/methods/bandwidth.md."""

import numpy as np
import scipy

from psyvox.dsp.core.frames import BIN_FREQUENCIES_HZ, NYQUIST_HZ, SAMPLE_RATE_HZ, extract_padded_segment
from psyvox.utils.typing import FloatArray

TELEPHONE_CUTOFF_HZ = 3400
TELEPHONE_PASSBAND_HZ = (400, 3000)
"""The flat passband. Nearer the cutoffs of 300 and 3400 Hz, a telephone's filter attenuates and delays the signal."""

BASS_BAND_HZ = (60, 130)

_REFERENCE_BAND_HZ = (300, 1000)  # where vowels are strongest; the three limits in dB are relative to this band
_MAX_BASS_DB = -25
_MAX_FUNDAMENTAL_DB = -3
_MAX_TREBLE_DB = -60
_TREBLE_BAND_HZ = (6000, NYQUIST_HZ)
_MIN_F0_HZ = 50
_MAX_F0_HZ = 240
_MAX_NARROWBAND_HZ = 5000
_FILTER_HALF_LENGTH = 512
_KAISER_BETA = 10
_BLOCK_LENGTH = 1 << 18


def is_telephone_spectrum(spectrum: FloatArray, bandwidth_hz: float, f0_hz: float) -> bool:
    """Return whether a spectrum has no treble, no bass and a weak fundamental. A sustained vowel may also match.

    Parameters
    ----------
    spectrum : ndarray, shape (513,)
        The long-term power spectrum.
    bandwidth_hz : float
        The signal's bandwidth.
    f0_hz : float
        The speaker's typical f0.

    Returns
    -------
    bool
    """

    def compute_band_power(band_hz: tuple[float, float]) -> np.floating:
        start_bin, stop_bin = np.searchsorted(BIN_FREQUENCIES_HZ, band_hz)
        return spectrum[start_bin:stop_bin].mean()

    def compute_relative_level_db(band_hz: tuple[float, float]) -> float:
        return 10 * np.log10(compute_band_power(band_hz) / compute_band_power(_REFERENCE_BAND_HZ) + 1e-30)

    f0_hz = min(f0_hz, _MAX_F0_HZ)  # if the fundamental is missing, the second harmonic can be mistaken for it
    fundamental_band_hz = (0.8 * f0_hz, 1.2 * f0_hz)
    is_narrowband = bandwidth_hz <= _MAX_NARROWBAND_HZ or compute_relative_level_db(_TREBLE_BAND_HZ) < _MAX_TREBLE_DB
    return bool(
        is_narrowband
        and compute_relative_level_db(BASS_BAND_HZ) < _MAX_BASS_DB
        and compute_relative_level_db(fundamental_band_hz) < _MAX_FUNDAMENTAL_DB
    )


def filter_telephone_passband(samples: FloatArray) -> FloatArray:
    """Band-pass filter a signal to `TELEPHONE_PASSBAND_HZ`, with zero phase.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.

    Returns
    -------
    ndarray, shape (samples,)
    """
    return _apply_bandpass(samples, TELEPHONE_PASSBAND_HZ)


def restore_fundamental(passband_samples: FloatArray) -> FloatArray:
    """Restore the fundamental, which pitch tracking and PDD need, by full-wave rectification.

    Rectification produces it as the difference frequency of adjacent harmonics.

    Parameters
    ----------
    passband_samples : ndarray, shape (samples,)
        The output of `filter_telephone_passband`.

    Returns
    -------
    ndarray, shape (samples,)
    """
    return passband_samples + 2 * _apply_bandpass(np.abs(passband_samples), (_MIN_F0_HZ, TELEPHONE_PASSBAND_HZ[0]))


def _apply_bandpass(samples: FloatArray, band_hz: tuple[float, float]) -> FloatArray:
    """Filter with zero phase. From 50 Hz outside ``band_hz`` the gain is -100 dB, below any telephone's stopband."""
    tap_count = 2 * _FILTER_HALF_LENGTH + 1
    taps = scipy.signal.firwin(tap_count, band_hz, pass_zero=False, window=("kaiser", _KAISER_BETA), fs=SAMPLE_RATE_HZ)
    filtered_samples = np.empty_like(samples)
    for start in range(0, len(samples), _BLOCK_LENGTH):
        stop = min(start + _BLOCK_LENGTH, len(samples))
        padded_block = extract_padded_segment(samples, start - _FILTER_HALF_LENGTH, stop + _FILTER_HALF_LENGTH)
        filtered_samples[start:stop] = scipy.signal.oaconvolve(padded_block, taps, "valid")
    return filtered_samples
