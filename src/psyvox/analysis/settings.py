"""The settings of an analysis, and their stored form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from psyvox.analysis.frequency_band import FrequencyBand
from psyvox.dsp.core.frames import MIN_BANDWIDTH_HZ, NYQUIST_HZ
from psyvox.dsp.pitch import srh, viterbi
from psyvox.dsp.quality.telephone import TELEPHONE_PASSBAND_HZ
from psyvox.errors import ErrorCode, InputError
from psyvox.schemas.model_file import AnalysisSettingsRecord
from psyvox.utils.typing import BoolArray, FloatArray

DEFAULT_PITCH_TRACKER = "viterbi"


class PitchTracker(NamedTuple):
    """The two functions of a pitch tracker.

    Attributes
    ----------
    track_pitch : callable
        Maps the samples and the mask of live frames to each frame's f0 in Hz and pitch strength.
    has_confident_pitch : callable
        Maps that f0 and strength to whether they indicate a voice.
    """

    track_pitch: Callable[[FloatArray, BoolArray], tuple[FloatArray, FloatArray]]
    has_confident_pitch: Callable[[FloatArray, FloatArray], bool]


PITCH_TRACKERS = {
    DEFAULT_PITCH_TRACKER: PitchTracker(viterbi.track_pitch, viterbi.has_confident_pitch),
    "srh": PitchTracker(srh.track_pitch_srh, srh.has_confident_pitch),
}


@dataclass(frozen=True, kw_only=True)
class AnalysisSettings:
    """The settings that determine how a recording is analysed.

    Attributes
    ----------
    pitch : {"viterbi", "srh"}
        The pitch tracker. The PDD paper uses ``"srh"``.
    air : bool
        Whether to refine f0 by AIR before fitting the harmonics. It changes PDD, not the pitch track.
    bandwidth_hz : float
        The upper edge of the analysed band.
    telephone : bool
        Whether to analyse only the 400 to 3000 Hz that every telephone passes, regardless of ``bandwidth_hz``.
    encoder : str, optional
        For the ``embedding`` set, the name or directory of a Hugging Face model.
    """

    pitch: str = DEFAULT_PITCH_TRACKER
    air: bool = False
    bandwidth_hz: float = NYQUIST_HZ
    telephone: bool = False
    encoder: str | None = None

    def __post_init__(self) -> None:
        # Coerce to built-in types, because settings are serialised to JSON and are part of the cache key.
        object.__setattr__(self, "air", bool(self.air))
        object.__setattr__(self, "telephone", bool(self.telephone))
        bandwidth_hz = TELEPHONE_PASSBAND_HZ[1] if self.telephone else self.bandwidth_hz
        object.__setattr__(self, "bandwidth_hz", float(bandwidth_hz))
        if self.pitch not in PITCH_TRACKERS:
            raise InputError(
                f"`pitch` is {self.pitch!r}. Use {' or '.join(map(repr, PITCH_TRACKERS))}.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="pitch",
            )
        if not MIN_BANDWIDTH_HZ <= self.bandwidth_hz <= NYQUIST_HZ:
            raise InputError(
                f"`bandwidth_hz` is {self.bandwidth_hz:g}. Use {MIN_BANDWIDTH_HZ} to {NYQUIST_HZ:g} Hz.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="bandwidth_hz",
            )

    @property
    def band(self) -> FrequencyBand:
        """The band that ``bandwidth_hz`` and ``telephone`` select."""
        return FrequencyBand(self.bandwidth_hz, self.telephone)

    @property
    def cepstral_max_frequency_hz(self) -> float:
        """The upper edge of the mel filter bank."""
        return self.band.cepstral_max_frequency_hz


def serialize_settings(settings: AnalysisSettings) -> AnalysisSettingsRecord:
    """Convert settings to their stored form.

    Parameters
    ----------
    settings : Settings

    Returns
    -------
    AnalysisSettingsRecord
    """
    return {
        "pitch": settings.pitch,
        "air": settings.air,
        "bandwidth_hz": settings.bandwidth_hz,
        "telephone": settings.telephone,
        "encoder": settings.encoder,
    }


def deserialize_settings(record: AnalysisSettingsRecord) -> AnalysisSettings:
    """Restore settings from their stored form.

    Parameters
    ----------
    record : AnalysisSettingsRecord
        The output of `serialize_settings`.

    Returns
    -------
    Settings
    """
    return AnalysisSettings(
        pitch=record["pitch"],
        air=record["air"],
        bandwidth_hz=record["bandwidth_hz"],
        telephone=record["telephone"],
        encoder=record["encoder"],
    )
