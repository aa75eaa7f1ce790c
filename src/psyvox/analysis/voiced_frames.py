"""The VTLN paper's frame-level features of one recording. They suffice for any warp, and depend on no other speaker."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from psyvox.dsp.spectral.filterbank import CEPSTRAL_DCT_MATRIX
from psyvox.dsp.spectral.frequency_warping import FACTOR_LIMITS, WARP_TYPES, build_warp_matrices, warp_hz
from psyvox.errors import ErrorCode, InputError
from psyvox.utils.typing import FloatArray

FRAME_ARRAY_NAMES = ("log_mel", "formants_hz", "voicing")

_INVERSE_WARP_GRID_SIZE = 1001


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VoicedFrames:
    """The voiced 30 ms frames of a recording's first 30 s of speech: one sample for `VTLN` and `GMMClassifier`.

    Attributes
    ----------
    log_mel : ndarray, shape (frames, 16)
        The mel filter outputs of the log magnitude spectrum.
    formants_hz : ndarray, shape (frames, 4)
        F1-F4; NaN where not found.
    voicing : ndarray, shape (frames,)
        The voicing probability.
    max_frequency_hz : float
        The upper edge of the filterbank.
    speaker : hashable, optional
        Recordings with the same speaker have one warp factor. With None, the recording is a separate speaker.
    sex : {"F", "M"}, optional
        Used by sex-dependent warps only.

    Examples
    --------
    >>> import psyvox as pv
    >>> from psyvox.dsp.synthesis import Voice, vowel
    >>> frames = pv.analyze(vowel(Voice(), 1.0), sample_rate=16000).voiced_frames(speaker="s01")
    >>> frames.cepstra.shape[1]
    4
    """

    log_mel: FloatArray
    formants_hz: FloatArray
    voicing: FloatArray
    max_frequency_hz: float
    speaker: Hashable = None
    sex: str | None = None

    def __post_init__(self) -> None:
        if self.sex not in ("F", "M", None):
            raise InputError(
                f"`sex` is {self.sex!r}. Use 'F', 'M' or None.", code=ErrorCode.INVALID_PARAMETER, parameter="sex"
            )
        if self.speaker == "" or self.speaker != self.speaker:
            raise InputError(
                f"`speaker` is {self.speaker!r}. Use None for an unknown speaker.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="speaker",
            )

    @property
    def cepstra(self) -> FloatArray:
        """The cepstral coefficients c1-c4, shape ``(frames, 4)``."""
        return self.log_mel @ CEPSTRAL_DCT_MATRIX

    def apply_warp(self, factor: float, warp: str = "linear") -> Self:
        """Warp the filter outputs and the formants to the reference speaker's frequency axis.

        Parameters
        ----------
        factor : float
            The ratio of this speaker's formants to the reference's, from 0.6 to 1.6.
        warp : {"linear", "nonlinear"}
            The warping function.

        Returns
        -------
        VoicedFrames
        """
        if warp not in WARP_TYPES or not FACTOR_LIMITS[0] <= factor <= FACTOR_LIMITS[1]:
            raise InputError(
                f"`factor` is {factor!r} and `warp` is {warp!r}. "
                f"Use a factor in {FACTOR_LIMITS} and one of {WARP_TYPES}.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="factor",
            )
        reference_grid_hz = np.linspace(0, self.max_frequency_hz, _INVERSE_WARP_GRID_SIZE)
        speaker_grid_hz = warp_hz(reference_grid_hz, factor, warp, max_frequency_hz=self.max_frequency_hz)
        return replace(
            self,
            log_mel=(self.log_mel @ build_warp_matrices(factor, warp, max_frequency_hz=self.max_frequency_hz)).astype(
                np.float32
            ),
            formants_hz=np.interp(self.formants_hz, speaker_grid_hz, reference_grid_hz),
        )

    @classmethod
    def from_recordings(cls, recordings: Sequence[Self]) -> Self:
        """Concatenate several recordings of one speaker.

        Parameters
        ----------
        recordings : sequence of VoicedFrames
            One or more, all with the same ``max_frequency_hz``.

        Returns
        -------
        VoicedFrames
            It has the ``speaker`` and ``sex`` of the first recording.
        """
        if len({recording.max_frequency_hz for recording in recordings}) != 1:
            raise InputError(
                "Pass one or more VoicedFrames, all extracted with the same `bandwidth_hz`.",
                code=ErrorCode.INCOMPATIBLE_FEATURES,
                parameter="recordings",
            )
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(recording, name) for recording in recordings]) for name in FRAME_ARRAY_NAMES
        }
        return replace(recordings[0], **arrays)

    def subsample_frames(self, max_frame_count: int) -> Self:
        """Subsample the frames evenly.

        Parameters
        ----------
        max_frame_count : int
            The maximum number of frames in the result.

        Returns
        -------
        VoicedFrames
            ``self`` if it has no more than ``max_frame_count`` frames.
        """
        if len(self.log_mel) <= max_frame_count:
            return self
        frame_indices = np.arange(max_frame_count) * len(self.log_mel) // max_frame_count
        arrays: dict[str, Any] = {name: getattr(self, name)[frame_indices] for name in FRAME_ARRAY_NAMES}
        return replace(self, **arrays)

    def __repr__(self) -> str:
        return f"<VoicedFrames: {len(self.log_mel)} of speaker {self.speaker!r}>"
