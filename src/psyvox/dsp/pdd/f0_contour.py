"""An f0 contour and its running phase. Times are in samples, and the phase is in cycles from the first knot."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from psyvox.dsp.core.frames import SAMPLE_RATE_HZ
from psyvox.utils.jit import kernel
from psyvox.utils.typing import FloatArray


@dataclass(frozen=True)
class F0Contour:
    """A piecewise linear f0 contour, which is constant before the first knot and after the last.

    Attributes
    ----------
    times : ndarray of shape (n_knots,)
        Knot times in samples, increasing.
    f0_hz : ndarray of shape (n_knots,)
        Fundamental frequency at the knots.
    cycles : ndarray of shape (n_knots,)
        Running phase at the knots.
    """

    times: FloatArray
    f0_hz: FloatArray
    cycles: FloatArray

    @classmethod
    def from_knots(cls, times: FloatArray, f0_hz: FloatArray) -> Self:
        """Build a contour, integrating f0 to obtain the running phase.

        Parameters
        ----------
        times : ndarray of shape (n_knots,)
            Knot times in samples, increasing.
        f0_hz : ndarray of shape (n_knots,)
            Fundamental frequency at the knots.

        Returns
        -------
        F0Contour
            The contour, with phase 0 at the first knot.
        """
        cycle_increments = np.diff(times) * (f0_hz[1:] + f0_hz[:-1]) / (2 * SAMPLE_RATE_HZ)
        cycles = np.concatenate([[0.0], np.cumsum(cycle_increments)])
        return cls(times.astype(np.float64), f0_hz.astype(np.float64), cycles)

    def compute_times(self, cycles: FloatArray) -> FloatArray:
        """Compute the times at which the running phase reaches ``cycles``.

        Parameters
        ----------
        cycles : ndarray of shape (n,)
            At least one phase in cycles, increasing.

        Returns
        -------
        ndarray of shape (n,)
            Times in samples.
        """
        first_knot_index = max(int(np.searchsorted(self.cycles, cycles[0], side="right")) - 1, 0)
        return _invert_running_phase(self.times, self.f0_hz, self.cycles, cycles, first_knot_index)

    def compute_cycles(self, times: FloatArray) -> FloatArray:
        """Compute the running phase at ``times``.

        Parameters
        ----------
        times : ndarray of shape (n,)
            Times in samples.

        Returns
        -------
        ndarray of shape (n,)
            Phase in cycles from the first knot.
        """
        knot_indices = np.maximum(np.searchsorted(self.times, times, side="right") - 1, 0)
        mean_f0_hz = (self.f0_hz[knot_indices] + self.interpolate_f0(times)) / 2
        return self.cycles[knot_indices] + (times - self.times[knot_indices]) * mean_f0_hz / SAMPLE_RATE_HZ

    def interpolate_f0(self, times: FloatArray) -> FloatArray:
        """Interpolate f0 at ``times``.

        Parameters
        ----------
        times : ndarray of shape (n,)
            Times in samples.

        Returns
        -------
        ndarray of shape (n,)
            Fundamental frequency in Hz.
        """
        return np.interp(times, self.times, self.f0_hz)


@kernel
def _invert_running_phase(
    knot_times: FloatArray, f0_hz: FloatArray, knot_cycles: FloatArray, cycles: FloatArray, knot_index: int
) -> FloatArray:
    """Solve the piecewise quadratic phase for the time of each of ``cycles``, searching from ``knot_index``."""
    times = np.empty(len(cycles))
    last_knot_index = len(knot_times) - 1
    for i in range(len(cycles)):
        while knot_index < last_knot_index and cycles[i] >= knot_cycles[knot_index + 1]:
            knot_index += 1
        f0_integral = (cycles[i] - knot_cycles[knot_index]) * SAMPLE_RATE_HZ  # from the knot, in Hz times samples
        slope = 0.0
        if knot_index < last_knot_index and f0_integral > 0:
            slope = (f0_hz[knot_index + 1] - f0_hz[knot_index]) / (knot_times[knot_index + 1] - knot_times[knot_index])
        times[i] = knot_times[knot_index] + 2 * f0_integral / (
            f0_hz[knot_index] + np.sqrt(f0_hz[knot_index] ** 2 + 2 * slope * f0_integral)
        )
    return times
