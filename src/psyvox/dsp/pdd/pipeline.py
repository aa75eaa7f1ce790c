"""Phase distortion deviation (PDD) of a recording, computed in blocks of voiced frames. See docs/methods/pdd.md."""

from collections.abc import Iterator

import numpy as np

from psyvox.dsp.core.frames import HOP_S, HOP_SAMPLES, find_runs
from psyvox.dsp.pdd.circular_deviation import CONTEXT_INSTANTS, DEVIATION_RADIUS_INSTANTS, compute_circular_deviation
from psyvox.dsp.pdd.f0_contour import F0Contour
from psyvox.dsp.pdd.f0_refinement import refine_f0_contour
from psyvox.dsp.pdd.harmonic_model import HALF_WINDOW_INSTANTS, INSTANTS_PER_PERIOD, MIN_F0_HZ, fit_harmonics
from psyvox.dsp.pdd.phase_distortion import compute_phase_distortion
from psyvox.dsp.quality.bandwidth import compute_nominal_bandwidth
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

# The contour extends this far on each side of a segment, which covers every window of its frames at the minimum f0.
_MARGIN_FRAMES = int((CONTEXT_INSTANTS + HALF_WINDOW_INSTANTS + 1) / INSTANTS_PER_PERIOD / MIN_F0_HZ / HOP_S) + 1


def compute_pdd_blocks(
    samples: FloatArray,
    f0_hz: FloatArray,
    is_live: BoolArray,
    *,
    band_edge_hz: float,
    air: bool = False,
    block_instants: int = 512,
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Compute the PDD of the voiced frames, and yield it block by block in time order.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        Signal at 16 kHz without DC offset.
    f0_hz : ndarray of shape (n_frames,)
        Fundamental frequency; NaN for unvoiced frames, which are omitted.
    is_live : ndarray of shape (n_frames,), bool
        False in digital silence. A frame is omitted if its window overlaps digital silence or an end of the signal.
    band_edge_hz : float
        Upper band edge of the signal. Harmonics above it are not fitted, and bins above its bandwidth are NaN.
    air : bool
        Whether to apply adaptive iterative refinement (AIR) to f0 first.
    block_instants : int
        Number of analysis instants that are processed at once.

    Yields
    ------
    frame_indices : ndarray of shape (n_block_frames,), int
        The frames of the block.
    pdd : ndarray of shape (n_block_frames, 513)
        PDD in radians over 0-8 kHz.
    """
    # Runs between silences are independent, so that f0 is never interpolated from one turn into the next.
    for run_start, run_stop in find_runs(is_live):
        voiced_indices = run_start + np.flatnonzero(np.isfinite(f0_hz[run_start:run_stop]))
        log_f0 = np.log(f0_hz[voiced_indices])
        # The running phase restarts in each segment, so that its PDD is independent of the other segments.
        for segment_indices in _split_into_segments(voiced_indices, f0_hz):
            first_knot = max(segment_indices[0] - _MARGIN_FRAMES, run_start - 1)
            last_knot = min(segment_indices[-1] + _MARGIN_FRAMES, run_stop)
            knot_frames = np.arange(first_knot, last_knot + 1)
            knot_f0_hz = np.exp(np.interp(knot_frames, voiced_indices, log_f0))
            contour = F0Contour.from_knots(knot_frames * HOP_SAMPLES, knot_f0_hz)
            if air:
                contour = refine_f0_contour(samples, contour, bandwidth_hz=band_edge_hz)
            yield from _compute_segment_blocks(samples, contour, segment_indices, band_edge_hz, block_instants)


def _split_into_segments(voiced_indices: IntArray, f0_hz: FloatArray) -> list[IntArray]:
    """Split ``voiced_indices`` at every gap that is longer than the two context margins that a split adds."""
    if not len(voiced_indices):
        return []
    gap_instants = np.diff(voiced_indices) * HOP_S * f0_hz[voiced_indices[1:]] * INSTANTS_PER_PERIOD
    return np.split(voiced_indices, np.flatnonzero(gap_instants > 2 * CONTEXT_INSTANTS) + 1)


def _compute_segment_blocks(
    samples: FloatArray, contour: F0Contour, frame_indices: IntArray, band_edge_hz: float, block_instants: int
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Yield frame indices and PDD for the frames of one segment whose windows lie within ``contour``."""
    min_instant = HALF_WINDOW_INSTANTS
    max_instant = int(contour.cycles[-1] * INSTANTS_PER_PERIOD) - HALF_WINDOW_INSTANTS
    frame_instants = contour.compute_cycles(frame_indices * float(HOP_SAMPLES)) * INSTANTS_PER_PERIOD
    has_left_context = frame_instants >= min_instant + DEVIATION_RADIUS_INSTANTS
    has_right_context = frame_instants <= max_instant - DEVIATION_RADIUS_INSTANTS
    has_context = has_left_context & has_right_context
    frame_indices = frame_indices[has_context]
    frame_instants = frame_instants[has_context]
    if not len(frame_indices):
        return

    span_instants = frame_instants[-1] - frame_instants[0]
    block_count = min(int(span_instants / block_instants) + 1, len(frame_indices))
    for block in np.array_split(np.arange(len(frame_indices)), block_count):
        start_instant = max(int(frame_instants[block[0]]) - CONTEXT_INSTANTS, min_instant)
        stop_instant = min(int(frame_instants[block[-1]]) + 1 + CONTEXT_INSTANTS, max_instant) + 1
        harmonic_fit = fit_harmonics(samples, contour, start_instant, stop_instant, bandwidth_hz=band_edge_hz)
        distortion = compute_phase_distortion(harmonic_fit)
        output_instants = frame_instants[block] - start_instant
        bandwidth_hz = compute_nominal_bandwidth(band_edge_hz)
        yield (
            frame_indices[block],
            compute_circular_deviation(distortion, harmonic_fit.f0_hz, output_instants, bandwidth_hz=bandwidth_hz),
        )
