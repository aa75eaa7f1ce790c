"""Checks that a recording contains enough voice to be measured. docs/audio.md lists the resulting statuses."""

from psyvox.analysis.settings import PitchTracker
from psyvox.dsp.core.frames import MIN_BANDWIDTH_HZ
from psyvox.dsp.pitch import hum_detection
from psyvox.dsp.quality import bandwidth
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import BoolArray, FloatArray

MIN_DURATION_S = 0.25
MIN_VOICED_S = 0.1


def check_signal(duration_s: float, live_mask: BoolArray, long_term_spectrum: FloatArray) -> Reason | None:
    """Run the checks that need no pitch track.

    Parameters
    ----------
    duration_s : float
        The duration of the analysed turns.
    live_mask : ndarray of bool, shape (frames,)
        The frames within the turns that are not digital silence.
    long_term_spectrum : ndarray
        The output of `compute_long_term_spectrum`.

    Returns
    -------
    Reason or None
        A reason if the recording is too short, silent or a pure tone.
    """
    if duration_s < MIN_DURATION_S:
        return Reason(ReasonCode.TOO_SHORT, f"too short: {duration_s:.2f} s, and {MIN_DURATION_S} s is needed")
    if not live_mask.any():
        return Reason(ReasonCode.SILENT, "silent")
    if bandwidth.is_tone(long_term_spectrum):
        return Reason(ReasonCode.UNVOICED, "unvoiced: a pure tone, not a voice")
    return None


def check_pitch(
    f0_hz: FloatArray, pitch_strength: FloatArray, *, voiced_mask: BoolArray, voiced_s: float, tracker: PitchTracker
) -> Reason | None:
    """Check that a pitch track is that of a voice.

    Parameters
    ----------
    f0_hz, pitch_strength : ndarray, shape (frames,)
        The output of ``tracker``.
    voiced_mask : ndarray of bool, shape (frames,)
        Where ``f0_hz`` is finite.
    voiced_s : float
        The total duration of the voiced frames.
    tracker : PitchTracker
        The tracker, which defines the scale of ``pitch_strength``.

    Returns
    -------
    Reason or None
        A reason if too few frames are voiced, or if they are noise or mains hum.
    """
    if voiced_s < MIN_VOICED_S:
        return Reason(ReasonCode.UNVOICED, f"unvoiced: {voiced_s:.2f} s is voiced, and {MIN_VOICED_S} s is needed")
    if not tracker.has_confident_pitch(f0_hz, pitch_strength):
        return Reason(ReasonCode.UNVOICED, "unvoiced: noise with no clear pitch")
    if hum_detection.is_mains_hum(f0_hz[voiced_mask]):
        return Reason(ReasonCode.UNVOICED, "unvoiced: mains hum, not a voice")
    return None


def check_min_bandwidth(bandwidth_hz: float) -> Reason | None:
    """Check the recording's bandwidth against `MIN_BANDWIDTH_HZ`.

    Parameters
    ----------
    bandwidth_hz : float
        The bandwidth that was estimated from the signal.

    Returns
    -------
    Reason or None
        A reason if it is below the minimum.
    """
    if bandwidth_hz < MIN_BANDWIDTH_HZ:
        return Reason(
            ReasonCode.NARROW_BAND,
            f"too narrow: its band ends at {bandwidth_hz:g} Hz, and {MIN_BANDWIDTH_HZ} is needed",
        )
    return None
