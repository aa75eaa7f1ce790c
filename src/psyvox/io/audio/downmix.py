"""Running statistics of a recording's channels, which give the downmix weights and the clipped fraction."""

import numpy as np

from psyvox.utils.typing import FloatArray

_MIN_ACTIVE_POWER_RATIO = 1e-3
_MAX_INVERTED_CORRELATION = -0.2
_FULL_SCALE_THRESHOLD = 0.99
# A decoder overshoots full scale slightly. Samples far above it are on another scale, such as an integer type's.
_MAX_OVERSHOOT_AMPLITUDE = 2


class ChannelStatistics:
    """Accumulates the covariance and the clipping counts of a recording's channels.

    Parameters
    ----------
    channel_count : int
        The number of channels.
    """

    def __init__(self, channel_count: int) -> None:
        self._sample_count = 0
        self._channel_sums = np.zeros(channel_count)
        self._cross_products = np.zeros((channel_count, channel_count))
        self._positive_counters = [_ClippingCounter() for _ in range(channel_count)]
        self._negative_counters = [_ClippingCounter() for _ in range(channel_count)]

    def add_samples(self, planar_samples: FloatArray) -> None:
        """Update the statistics with the next samples.

        Parameters
        ----------
        planar_samples : ndarray, shape (n_channels, n_samples)
            At least one sample of each channel.
        """
        self._sample_count += planar_samples.shape[1]
        for channel_index, samples in enumerate(planar_samples):
            self._positive_counters[channel_index].add_samples(samples)
            self._negative_counters[channel_index].add_samples(-samples)
        if len(planar_samples) > 1:
            float64_samples = planar_samples.astype(np.float64)
            self._channel_sums += float64_samples.sum(axis=1)
            self._cross_products += float64_samples @ float64_samples.T

    def compute_mix_weights(self) -> FloatArray:
        """Return the weights that average the channels that carry signal, with inverted polarity corrected.

        Returns
        -------
        ndarray, shape (n_channels,)
            Float32 weights whose absolute values sum to 1.
        """
        if len(self._channel_sums) == 1:
            return np.ones(1, np.float32)
        covariance = self._cross_products - np.outer(self._channel_sums, self._channel_sums) / self._sample_count
        power = covariance.diagonal().clip(0)
        is_inverted = covariance[power.argmax()] < _MAX_INVERTED_CORRELATION * np.sqrt(power * power.max())
        is_active = power >= _MIN_ACTIVE_POWER_RATIO * power.max()
        signs = np.where(is_inverted, -1, 1) * is_active
        first_active_sign = signs[np.flatnonzero(signs)[0]]
        return (signs * first_active_sign / np.abs(signs).sum()).astype(np.float32)

    def compute_clipped_fraction(self) -> float:
        """Return the maximum fraction of clipped samples over the channels with a nonzero mix weight.

        Returns
        -------
        float
            A fraction from 0 to 1.
        """
        clipped_counts = [
            self._positive_counters[index].clipped_count + self._negative_counters[index].clipped_count
            for index in np.flatnonzero(self.compute_mix_weights())
        ]
        return min(max(clipped_counts) / self._sample_count, 1)


class _ClippingCounter:
    """Counts the samples at positive full scale, or on a plateau below it: the gain may be reduced after clipping."""

    def __init__(self) -> None:
        self._peak = -np.inf
        self._previous_sample = -np.inf
        self._peak_count = 0
        self._full_scale_count = 0
        self._has_plateau = False

    def add_samples(self, samples: FloatArray) -> None:
        block_peak = float(samples.max())
        if block_peak > self._peak:
            self._peak = block_peak
            self._peak_count = 0
            self._has_plateau = False
        if block_peak == self._peak:
            peak_indices = np.flatnonzero(samples == block_peak)
            self._peak_count += len(peak_indices)
            has_adjacent_peaks = (np.diff(peak_indices) == 1).any()
            self._has_plateau |= bool(has_adjacent_peaks or self._previous_sample == samples[0] == block_peak)
        if block_peak >= _FULL_SCALE_THRESHOLD:
            self._full_scale_count += int(np.count_nonzero(samples >= _FULL_SCALE_THRESHOLD))
        self._previous_sample = samples[-1]

    @property
    def clipped_count(self) -> int:
        plateau_count = self._peak_count if self._has_plateau else 0
        full_scale_count = self._full_scale_count if self._peak < _MAX_OVERSHOOT_AMPLITUDE else 0
        return max(plateau_count, full_scale_count)
