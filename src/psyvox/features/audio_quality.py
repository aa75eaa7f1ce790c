"""The ``audio.*`` columns, which describe a recording and not a voice. See docs/methods/quality.md."""

from math import log10

from psyvox.analysis.recording import Analysis
from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.dsp.quality import telephone
from psyvox.dsp.quality.levels import compute_crest_factor_db
from psyvox.reasons import Reason, ReasonCode

CODEC_COLUMN = "audio.codec"
AUDIO_COLUMNS = (
    "audio.duration_s", "audio.speech_s", "audio.voiced_s", "audio.lacking_s", "audio.clipped_share", "audio.crest_db",
    "audio.speech_dbfs", "audio.noise_dbfs", "audio.snr_db", "audio.bandwidth_hz", "audio.telephone",
    "audio.analysed_from_hz", "audio.analysed_hz", "audio.sample_rate_hz", "audio.channels", CODEC_COLUMN,
)  # fmt: skip

_NO_PAUSE_REASON = Reason(ReasonCode.INSUFFICIENT_DATA, "no pause to measure the noise in")


def get_file_properties(analysis: Analysis) -> dict[str, float]:
    """Return the ``audio.*`` values that are defined with or without a voice.

    Parameters
    ----------
    analysis : Analysis

    Returns
    -------
    dict of str to float
        The keys are column names without the prefix.
    """
    origin = analysis.origin
    return {
        "duration_s": analysis.duration_s,
        "lacking_s": origin.missing_s,
        "clipped_share": origin.clipped_fraction,
        "sample_rate_hz": origin.source.rate_hz,
        "channels": origin.source.channel_count,
    }


def measure_audio_quality(analysis: Analysis) -> dict[str, float | Reason]:
    """Compute the ``audio.*`` values that require a voice.

    Parameters
    ----------
    analysis : Analysis

    Returns
    -------
    dict of str to float or Reason
        The keys are column names without the prefix. Levels are mean squares in dB relative to a full-scale square
        wave.
    """
    levels = analysis.levels
    gain = analysis.origin.gain
    noise_dbfs: float | Reason = _NO_PAUSE_REASON
    snr_db: float | Reason = _NO_PAUSE_REASON
    if levels.noise_power:
        noise_dbfs = _convert_power_to_dbfs(levels.noise_power, gain)
        power_ratio = levels.speech_power / levels.noise_power - 1  # speech_power includes the noise
        snr_db = round(10 * log10(power_ratio), 1)
    bandwidth_hz = analysis.bandwidth_hz
    if analysis.is_telephone and bandwidth_hz == NYQUIST_HZ:
        # A telephone filter with a gradual roll-off has no measurable cutoff.
        bandwidth_hz = telephone.TELEPHONE_CUTOFF_HZ
    return {
        "speech_s": min(levels.speech_s, analysis.duration_s),
        "voiced_s": analysis.voiced_s,
        "crest_db": round(compute_crest_factor_db(analysis.samples, levels), 1),
        "speech_dbfs": _convert_power_to_dbfs(levels.speech_power, gain),
        "noise_dbfs": noise_dbfs,
        "snr_db": snr_db,
        "bandwidth_hz": bandwidth_hz,
        "telephone": int(analysis.is_telephone),
        "analysed_from_hz": analysis.band.low_hz,
        "analysed_hz": analysis.band.high_hz,
    }


def _convert_power_to_dbfs(power: float, gain: float) -> float:
    """Return the level that ``power`` had before the amplitude was multiplied by ``gain``."""
    return round(10 * log10(power) - 20 * log10(gain), 1)
