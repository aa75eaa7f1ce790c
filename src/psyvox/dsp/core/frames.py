"""The frame grid of all tracks: frame ``i`` is centred at ``i * 0.01`` s of a 16 kHz signal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psyvox.utils.typing import BoolArray, FloatArray, IntArray

SAMPLE_RATE_HZ = 16000
NYQUIST_HZ = SAMPLE_RATE_HZ / 2
MIN_BANDWIDTH_HZ = 3000
"""The minimum bandwidth that is analysed, slightly below the telephone bandwidth."""
HOP_SAMPLES = 160
HOP_S = HOP_SAMPLES / SAMPLE_RATE_HZ
BIN_COUNT = 513
BIN_WIDTH_HZ = NYQUIST_HZ / (BIN_COUNT - 1)
BIN_FREQUENCIES_HZ = np.arange(BIN_COUNT) * BIN_WIDTH_HZ

_MIN_RELATIVE_PEAK_TO_PEAK = 1e-6
_POWER_FLOOR = 1e-24


def count_frames(samples: FloatArray) -> int:
    """Return the number of frames whose centre lies in the signal or at its end.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.

    Returns
    -------
    int
        The length of every track of the signal.
    """
    return len(samples) // HOP_SAMPLES + 1


def extract_padded_segment(samples: FloatArray, start: int, stop: int) -> FloatArray:
    """Return a copy of ``samples[start:stop]``, zero-padded where the range exceeds the signal.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal.
    start, stop : int
        Sample indices. A negative index lies before the signal; it does not count from the end.

    Returns
    -------
    ndarray of shape (stop - start,), float32
        The padded segment.
    """
    segment = np.zeros(stop - start, np.float32)
    available_samples = samples[max(start, 0) : max(stop, 0)]
    left_padding = max(-start, 0)
    segment[left_padding : left_padding + len(available_samples)] = available_samples
    return segment


def find_runs(mask: BoolArray) -> IntArray:
    """Find the runs of consecutive True values.

    Parameters
    ----------
    mask : ndarray of shape (n,), bool
        Values to search.

    Returns
    -------
    ndarray of shape (n_runs, 2), int
        The start index and the exclusive stop index of each run.
    """
    padded_mask = np.zeros(len(mask) + 2, bool)
    padded_mask[1:-1] = mask
    is_transition = padded_mask[1:] != padded_mask[:-1]
    return is_transition.nonzero()[0].reshape(-1, 2)


def mark_frames_within_spans(spans: IntArray, frame_count: int) -> BoolArray:
    """Mark the frames for which the 10 ms on both sides of the centre lie inside one span.

    Parameters
    ----------
    spans : ndarray of shape (n_spans, 2), int
        Start and stop sample indices.
    frame_count : int
        Length of the result.

    Returns
    -------
    ndarray of shape (frame_count,), bool
        True for the frames inside a span.
    """
    is_inside = np.zeros(frame_count, bool)
    for start, stop in spans:
        first_whole_hop = -(-start // HOP_SAMPLES)
        is_inside[first_whole_hop + 1 : stop // HOP_SAMPLES] = True
    return is_inside


def dilate_mask(mask: BoolArray, radius_frames: int) -> BoolArray:
    """Apply binary dilation to a mask.

    Parameters
    ----------
    mask : ndarray of shape (n_frames,), bool
        Mask to dilate.
    radius_frames : int
        Number of frames to add on each side of every True value.

    Returns
    -------
    ndarray of shape (n_frames,), bool
        True within ``radius_frames`` of a True value of ``mask``.
    """
    cumulative_counts = np.concatenate(
        [np.zeros(radius_frames + 1, bool), mask, np.zeros(radius_frames, bool)]
    ).cumsum()
    return cumulative_counts[2 * radius_frames + 1 :] > cumulative_counts[: len(mask)]


def iterate_live_blocks(is_live: BoolArray, max_block_frames: int, *, margin_frames: int = 32) -> Iterator[slice]:
    """Yield blocks of frames that cover the live frames, skipping long silences such as those between turns.

    Parameters
    ----------
    is_live : ndarray of shape (n_frames,), bool
        The frames to cover.
    max_block_frames : int
        Maximum length of a block.
    margin_frames : int
        Margin in frames on each side of a live frame. A gap of up to twice this length does not end a block.

    Yields
    ------
    slice
        The frame indices of one block, in increasing order.
    """
    for run_start, run_stop in find_runs(dilate_mask(is_live, margin_frames)):
        for block_start in range(run_start, run_stop, max_block_frames):
            yield slice(block_start, min(block_start + max_block_frames, run_stop))


def split_into_hops(samples: FloatArray) -> FloatArray:
    """Split a signal into the complete 10 ms hops between frame centres.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.

    Returns
    -------
    ndarray of shape (n_frames - 1, 160)
        One hop per row. An incomplete last hop is dropped.
    """
    hop_count = len(samples) // HOP_SAMPLES
    return samples[: hop_count * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)


def detect_live_frames(samples: FloatArray) -> BoolArray:
    """Detect the live frames: those with signal in the 10 ms on both sides of their centre.

    Any constant counts as digital silence, because removing the DC offset turns zeros into a non-zero constant.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz.

    Returns
    -------
    ndarray of shape (n_frames,), bool
        False for the frames that touch digital silence or an end of the signal.
    """
    hop_starts = np.arange(len(samples) // HOP_SAMPLES) * HOP_SAMPLES
    hop_samples = split_into_hops(samples).ravel()
    # reduceat is twice as fast as a reduction along an axis.
    peak_to_peak = np.maximum.reduceat(hop_samples, hop_starts) - np.minimum.reduceat(hop_samples, hop_starts)
    has_signal = peak_to_peak > _MIN_RELATIVE_PEAK_TO_PEAK * peak_to_peak.max(initial=0)
    has_signal_before, has_signal_after = get_adjacent_hop_values(has_signal)
    return has_signal_before & has_signal_after


def convert_power_to_db(power: FloatArray) -> FloatArray:
    """Convert power to decibels.

    Parameters
    ----------
    power : ndarray
        Non-negative powers or power ratios.

    Returns
    -------
    ndarray
        ``10 * log10(power)``, with digital silence at -240 dB.
    """
    return 10 * np.log10(power + _POWER_FLOOR)


def get_adjacent_hop_values(hop_values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the values of the hop before and of the hop after each frame centre.

    Parameters
    ----------
    hop_values : ndarray of shape (n_frames - 1,)
        One value per 10 ms hop.

    Returns
    -------
    previous_values, next_values : ndarray of shape (n_frames,)
        The values on each side, with 0 beyond the ends of the signal.
    """
    padded_values = np.zeros(len(hop_values) + 2, hop_values.dtype)
    padded_values[1:-1] = hop_values
    return padded_values[:-1], padded_values[1:]
