"""Spectral descriptors of each speech frame: band ratios, slopes, MFCCs and flux. See docs/methods/spectral.md."""

from dataclasses import dataclass

import numpy as np

from psyvox.dsp.core.frames import convert_power_to_db
from psyvox.dsp.core.mel import build_dct_matrix
from psyvox.dsp.core.stft import STFT_FREQUENCIES_HZ, reduce_spectra
from psyvox.dsp.spectral.filterbank import build_mel_filters
from psyvox.utils.typing import FloatArray, IntArray

MFCC_COUNT = 12
SUB_BANDS_HZ = ((0, 500), (500, 1000), (1000, 1500), (1500, 2000))
SLOPE_BANDS_HZ = ((0, 500), (500, 1500))

_FILTER_COUNT = 20
_DCT_MATRIX = build_dct_matrix(MFCC_COUNT + 1, _FILTER_COUNT)[:, 1:].astype(np.float32)
_MIN_FREQUENCY_HZ = 50
_VOWEL_BAND_HZ = (300, 2800)
_ALPHA_SPLIT_HZ = 1000
_HAMMARBERG_SPLIT_HZ = 2000


@dataclass(frozen=True)
class SpectralDescriptors:
    """Spectral descriptors, with one row per analysed frame.

    Attributes
    ----------
    frame_indices : ndarray of int, shape (frames,)
        The index of each row's frame.
    level_db, vowel_db : ndarray, shape (frames,)
        The level of the full band, and of the band where vowels are strong and nasals weak. Both depend on the gain.
    alpha_db, hammarberg_db : ndarray, shape (frames,)
        The ratio of the low band to the high band: in total power, and in peak power.
    slopes : ndarray, shape (frames, 2)
        The spectral slope in each of `SLOPE_BANDS_HZ`, in dB per kHz.
    subband_fractions : ndarray, shape (frames, 4)
        The fraction of the power below 2 kHz in each of `SUB_BANDS_HZ`.
    cepstra : ndarray, shape (frames, 12)
        MFCCs in dB.
    flux : ndarray, shape (frames,)
        The distance from the previous frame, between mel magnitude spectra of unit norm. NaN after a gap.
    """

    frame_indices: IntArray
    level_db: FloatArray
    vowel_db: FloatArray
    alpha_db: FloatArray
    hammarberg_db: FloatArray
    slopes: FloatArray
    subband_fractions: FloatArray
    cepstra: FloatArray
    flux: FloatArray


def compute_spectral_descriptors(
    samples: FloatArray, frame_indices: IntArray, *, max_frequency_hz: float, measured_bandwidth_hz: float
) -> SpectralDescriptors:
    """Compute the spectral descriptors of selected frames.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    frame_indices : ndarray of int, shape (frames,)
        The frames to analyse, in ascending order.
    max_frequency_hz, measured_bandwidth_hz : float
        The upper edge of the mel filterbank, and the usable bandwidth. Bins above either are ignored.

    Returns
    -------
    Balance
    """
    upper_limit_hz = min(max_frequency_hz, measured_bandwidth_hz)
    filters = build_mel_filters(_FILTER_COUNT, max_frequency_hz, measured_bandwidth_hz)
    level_bands_hz = [(0, upper_limit_hz), _VOWEL_BAND_HZ, (0, _ALPHA_SPLIT_HZ), (_ALPHA_SPLIT_HZ, upper_limit_hz)]
    bands_hz = [*level_bands_hz, *SUB_BANDS_HZ]
    band_sum_matrix = np.zeros((len(filters), len(bands_hz)), np.float32)
    for band_index, band_hz in enumerate(bands_hz):
        band_sum_matrix[_find_band_bins(*band_hz), band_index] = 1

    def reduce_power(power: FloatArray) -> FloatArray:
        low_peaks = power[:, _find_band_bins(0, _HAMMARBERG_SPLIT_HZ)].max(axis=1)
        high_peaks = power[:, _find_band_bins(_HAMMARBERG_SPLIT_HZ, upper_limit_hz)].max(axis=1)
        slopes = [_fit_slopes(power, _find_band_bins(*band_hz)) for band_hz in SLOPE_BANDS_HZ]
        band_power = power[:, : len(filters)] @ np.hstack([band_sum_matrix, filters])
        return np.column_stack([low_peaks / high_peaks, *slopes, band_power])

    columns = reduce_spectra(samples, frame_indices, reduce_power)
    split_indices = np.cumsum([1, len(SLOPE_BANDS_HZ), len(level_bands_hz), len(SUB_BANDS_HZ)])
    peak_ratios, slopes, band_power, subband_power, mel_power = np.split(columns, split_indices, axis=1)
    level_db, vowel_db, low_db, high_db = convert_power_to_db(band_power).T
    unit_magnitudes = np.sqrt(mel_power / mel_power.sum(axis=1, keepdims=True))
    flux = np.linalg.norm(np.diff(unit_magnitudes, axis=0, prepend=unit_magnitudes[:1]), axis=1)
    has_previous_frame = np.diff(frame_indices, prepend=-2) == 1
    return SpectralDescriptors(
        frame_indices,
        level_db,
        vowel_db,
        alpha_db=low_db - high_db,
        hammarberg_db=convert_power_to_db(peak_ratios[:, 0]),
        slopes=slopes.copy(),
        subband_fractions=subband_power / subband_power.sum(axis=1, keepdims=True),
        cepstra=convert_power_to_db(mel_power) @ _DCT_MATRIX,
        flux=np.where(has_previous_frame, flux, np.nan),
    )


def _find_band_bins(low_hz: float, high_hz: float) -> slice:
    return slice(*np.searchsorted(STFT_FREQUENCIES_HZ, [max(low_hz, _MIN_FREQUENCY_HZ), high_hz]))


def _fit_slopes(power: FloatArray, bins: slice) -> FloatArray:
    """Return the least-squares slope of each row of ``power`` over ``bins``, in dB per kHz."""
    centered_khz = (STFT_FREQUENCIES_HZ[bins] - STFT_FREQUENCIES_HZ[bins].mean()) / 1000
    regression_weights = (centered_khz / (centered_khz @ centered_khz)).astype(np.float32)
    return convert_power_to_db(power[:, bins]) @ regression_weights
