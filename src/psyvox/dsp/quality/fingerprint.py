"""An audio fingerprint for duplicate detection that is invariant to gain, sample rate, codec and padding.

See docs/methods/quality.md.
"""

from collections.abc import Iterator

import numpy as np

from psyvox.dsp.core.quantiles import compute_median
from psyvox.utils.typing import BoolArray, FloatArray

_FFT_LENGTH = 1000
_MODULATION_BINS = np.arange(7, 164, 4)  # 0.1 Hz to a bin: the syllable and phoneme rates
# Single words, and signals with a periodic envelope, can match by chance.
_MIN_VOICED_FRAMES = 80
_MIN_EFFECTIVE_BIN_COUNT = 12
_F0_RELATIVE_TOLERANCE = 0.02
_MIN_COSINE_SIMILARITY = 0.99


def compute_fingerprint(power: FloatArray, has_signal: BoolArray, f0_hz: FloatArray) -> list[float]:
    """Compute the fingerprint of a recording.

    Parameters
    ----------
    power : ndarray, shape (frames,)
        The power of each frame.
    has_signal : ndarray of bool, shape (frames,)
        The frames that are not digital silence.
    f0_hz : ndarray, shape (frames,)
        The pitch track; NaN where unvoiced.

    Returns
    -------
    list of float
        The median f0 in Hz, then the modulation spectrum as a unit vector. Empty if it would not be distinctive.
    """
    envelope_deltas = np.diff(np.sqrt(power, dtype=np.float64))
    frame_indices = np.flatnonzero(has_signal[:-1] & has_signal[1:])
    wrapped_deltas = np.bincount(frame_indices % _FFT_LENGTH, envelope_deltas[frame_indices], _FFT_LENGTH)
    magnitudes = np.abs(np.fft.rfft(wrapped_deltas)[_MODULATION_BINS])
    magnitudes /= np.linalg.norm(magnitudes) or 1
    voiced_f0_hz = f0_hz[np.isfinite(f0_hz)]
    if len(voiced_f0_hz) < _MIN_VOICED_FRAMES or np.sum(magnitudes**4) * _MIN_EFFECTIVE_BIN_COUNT > 1:
        return []
    return [compute_median(voiced_f0_hz), *magnitudes.round(4).tolist()]


def find_matching_fingerprints(fingerprints: FloatArray) -> Iterator[tuple[int, int]]:
    """Find the fingerprints that match an earlier one.

    Parameters
    ----------
    fingerprints : ndarray, shape (recordings, 41)
        A non-empty output of `compute_fingerprint` in each row.

    Yields
    ------
    original_row, duplicate_row : int
        The first row that matches the duplicate, and the duplicate's row.
    """
    sort_order = np.argsort(fingerprints[:, 0], kind="stable")
    f0_hz = fingerprints[sort_order, 0]
    spectra = fingerprints[sort_order, 1:]
    max_f0_ratio = 1 + _F0_RELATIVE_TOLERANCE
    starts = np.searchsorted(f0_hz, f0_hz * max_f0_ratio**-1, "right")
    stops = np.searchsorted(f0_hz, f0_hz * max_f0_ratio, "right")
    for rank, row in enumerate(sort_order):
        candidates = slice(starts[rank], stops[rank])
        is_match = spectra[candidates] @ spectra[rank] > _MIN_COSINE_SIMILARITY
        original_row = sort_order[candidates][is_match].min(initial=row)
        if original_row < row:
            yield int(original_row), int(row)
