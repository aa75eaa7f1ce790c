"""The long-term spectrum of a recording, with bandwidth estimation, band limiting and pure tone detection."""

import numpy as np
import scipy
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from psyvox.dsp.core.frames import (
    BIN_COUNT,
    BIN_WIDTH_HZ,
    HOP_SAMPLES,
    NYQUIST_HZ,
    SAMPLE_RATE_HZ,
    dilate_mask,
    extract_padded_segment,
)
from psyvox.utils.typing import BoolArray, FloatArray

_FRAME_LENGTH = 2 * (BIN_COUNT - 1)
_MAX_FRAME_COUNT = 4000
_WINDOW = np.kaiser(_FRAME_LENGTH, 12).astype(np.float32)
_MAIN_LOBE_HALF_WIDTH_BINS = 4
_MIN_TONE_POWER_FRACTION = 0.999
_BLOCK_LENGTH = 1 << 18

# (minimum drop in dB, transition width in Hz, search start in Hz, search end in Hz). The first finds the sharp cutoff
# of a resampler or codec anywhere. The second finds a filter's roll-off, but only where telephones have one: elsewhere
# a vowel's spectrum can fall as fast.
_CUTOFF_CRITERIA = ((35, 500, 1500, 8000), (36, 1500, 2500, 5750))
_MIN_STOPBAND_ATTENUATION_DB = 45
_ANTIALIASING_ROLLOFF_HZ = 500


def compute_long_term_spectrum(samples: FloatArray, has_signal: BoolArray) -> FloatArray:
    """Compute the mean power spectrum of frames spread evenly over the signal.

    Frames that overlap digital silence are excluded where possible, since the discontinuity is broadband.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    has_signal : ndarray of bool, shape (frames,)
        The frames that are not digital silence.

    Returns
    -------
    ndarray of float64, shape (513,)
    """
    padded_samples = samples if len(samples) >= _FRAME_LENGTH else extract_padded_segment(samples, 0, _FRAME_LENGTH)
    frame_starts = np.arange(0, len(padded_samples) - _FRAME_LENGTH + 1, _FRAME_LENGTH)
    is_near_silence = dilate_mask(~has_signal, _FRAME_LENGTH // 2 // HOP_SAMPLES)
    is_usable = ~is_near_silence.take((frame_starts + _FRAME_LENGTH // 2) // HOP_SAMPLES, mode="clip")
    if is_usable.any():
        frame_starts = frame_starts[is_usable]
    stride = len(frame_starts) // _MAX_FRAME_COUNT + 1
    frames = sliding_window_view(padded_samples, _FRAME_LENGTH)[frame_starts[::stride]]
    magnitudes = np.abs(scipy.fft.rfft(frames * _WINDOW))
    return np.square(magnitudes, dtype=np.float64).mean(axis=0)


def estimate_cutoff_hz(spectrum: FloatArray) -> float:
    """Estimate the cutoff frequency above which a spectrum stays attenuated.

    Parameters
    ----------
    spectrum : ndarray, shape (513,)
        The output of `compute_long_term_spectrum`.

    Returns
    -------
    float
        The middle of the transition band in Hz, rounded to 100 Hz; 8000 if there is no cutoff.
    """
    suffix_max_power = np.maximum.accumulate(spectrum[::-1])[::-1]
    envelope_db = 10 * np.log10(suffix_max_power + 1e-300)
    level_db = envelope_db - envelope_db[0]
    for min_drop_db, *extent_hz in _CUTOFF_CRITERIA:
        width_bins, start_bin, stop_bin = (round(frequency_hz / BIN_WIDTH_HZ) for frequency_hz in extent_hz)
        passband_db = level_db[start_bin : stop_bin - width_bins]
        stopband_db = level_db[start_bin + width_bins : stop_bin]
        drops_db = np.where(stopband_db < -_MIN_STOPBAND_ATTENUATION_DB, passband_db - stopband_db, 0)
        steepest_index = drops_db.argmax()
        if drops_db[steepest_index] >= min_drop_db:
            midpoint_db = passband_db[steepest_index] - drops_db[steepest_index] / 2
            cutoff_bin = np.argmax(level_db < midpoint_db)
            return round(float(cutoff_bin * BIN_WIDTH_HZ), -2)
    return NYQUIST_HZ


def compute_nominal_bandwidth(cutoff_hz: float) -> float:
    """Convert a cutoff frequency to the nominal bandwidth.

    Parameters
    ----------
    cutoff_hz : float
        The output of `estimate_cutoff_hz`.

    Returns
    -------
    float
        ``cutoff_hz``, or 8000 if it is within 500 Hz of that, where any 16 kHz signal may roll off.
    """
    return NYQUIST_HZ if cutoff_hz >= NYQUIST_HZ - _ANTIALIASING_ROLLOFF_HZ else cutoff_hz


def is_tone(spectrum: FloatArray) -> bool:
    """Return whether one spectral line holds over 99.9% of the power.

    Parameters
    ----------
    spectrum : ndarray, shape (513,)
        The output of `compute_long_term_spectrum`.

    Returns
    -------
    bool
    """
    peak_bin = int(spectrum.argmax())
    main_lobe = spectrum[max(peak_bin - _MAIN_LOBE_HALF_WIDTH_BINS, 0) : peak_bin + _MAIN_LOBE_HALF_WIDTH_BINS + 1]
    return bool(main_lobe.sum() > _MIN_TONE_POWER_FRACTION * spectrum.sum())


def limit_band(samples: FloatArray, bandwidth_hz: float) -> FloatArray:
    """Simulate a recording with a lower bandwidth, by downsampling and upsampling.

    Parameters
    ----------
    samples : ndarray, shape (samples,)
        The signal at 16 kHz.
    bandwidth_hz : float
        The cutoff frequency of the result.

    Returns
    -------
    ndarray, shape (samples,)
        The band-limited signal; ``samples`` itself if ``bandwidth_hz`` needs no lower sample rate.
    """
    rate_hz = 2.1 * bandwidth_hz  # the resampler's transition band is centred slightly below its Nyquist frequency
    if rate_hz >= SAMPLE_RATE_HZ:
        return samples
    downsampler = soxr.ResampleStream(SAMPLE_RATE_HZ, rate_hz, 1)
    upsampler = soxr.ResampleStream(rate_hz, SAMPLE_RATE_HZ, 1)
    output_samples = np.zeros_like(samples)
    output_length = 0
    for start in range(0, len(samples), _BLOCK_LENGTH):
        is_last_block = start + _BLOCK_LENGTH >= len(samples)
        downsampled_block = downsampler.resample_chunk(samples[start : start + _BLOCK_LENGTH], is_last_block)
        output_block = upsampler.resample_chunk(downsampled_block, is_last_block)
        output_samples[output_length : output_length + len(output_block)] = output_block[: len(samples) - output_length]
        output_length = min(output_length + len(output_block), len(samples))
    return output_samples
