"""Warp factor estimation from the median formants of a speaker and of the reference."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from psyvox.analysis.voiced_frames import VoicedFrames
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_MIN_VOICING_PROBABILITY = 0.8

_FRAME_GATES: dict[str, Callable[[FloatArray, FloatArray], BoolArray]] = {
    "paper": lambda f1_hz, f3_hz: (f1_hz > 400) & (f3_hz > 2000) & (f3_hz < 3000),
    # 0.16 is the paper's minimum F1 relative to an F3 of 2500 Hz. Limits in hertz would bias every factor toward 1.
    # An F1 above any vowel's means that the true F1 was missed, or that F3 is spurious.
    "all": lambda f1_hz, f3_hz: (f1_hz > 0.16 * f3_hz) & (f1_hz < f3_hz / 3),
}
"""For each value of ``voices``, the function of F1 and F3 that selects the usable frames."""


def _compute_f3_ratio(speaker_hz: FloatArray, reference_hz: FloatArray) -> FloatArray:
    return speaker_hz[:, 2] / reference_hz[:, 2]


def _compute_inverse_slope(speaker_hz: FloatArray, reference_hz: FloatArray) -> FloatArray:
    """Return 1 / slope of the regression through the origin of the reference's F1-F3 on the speaker's."""
    return (speaker_hz**2)[:, :3].sum(axis=1) / (speaker_hz * reference_hz)[:, :3].sum(axis=1)


def _compute_f3_f4_ratio(speaker_hz: FloatArray, reference_hz: FloatArray) -> FloatArray:
    return speaker_hz[:, 2:].sum(axis=1) / reference_hz[:, 2:].sum(axis=1)


FORMANT_ESTIMATORS: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "f3": _compute_f3_ratio,
    "slope": _compute_inverse_slope,
    "f3_f4": _compute_f3_f4_ratio,
}
"""Functions from the speakers' and the references' median formants, each of shape ``(speakers, 4)``, to factors."""


def compute_median_formants(samples: Sequence[VoicedFrames], speaker_indices: IntArray, gate_name: str) -> FloatArray:
    """Compute each speaker's median F1-F4 over the frames that pass a gate.

    Parameters
    ----------
    samples : sequence of VoicedFrames
        The recordings.
    speaker_indices : ndarray of int, shape (samples,)
        The speaker of each recording, numbered from 0.
    gate_name : {"all", "paper"}
        The gate on F1 and F3.

    Returns
    -------
    ndarray, shape (speakers, 4)
        Frequencies in Hz; NaN where no frame passes.
    """
    formants_hz = np.concatenate([sample.formants_hz for sample in samples])
    voicing = np.concatenate([sample.voicing for sample in samples])
    is_usable = (voicing > _MIN_VOICING_PROBABILITY) & _FRAME_GATES[gate_name](formants_hz[:, 0], formants_hz[:, 2])
    frame_speakers = np.repeat(speaker_indices, [len(sample.voicing) for sample in samples])
    medians_hz = pd.DataFrame(formants_hz[is_usable], dtype=float).groupby(frame_speakers[is_usable]).median()
    return medians_hz.reindex(range(speaker_indices.max() + 1)).to_numpy()
