"""A source-filter synthesiser, for the demo and for tests with known answers. See docs/methods/synthesis.md."""

from dataclasses import dataclass

import numpy as np
import scipy.signal
import soxr
from numpy.typing import ArrayLike

from psyvox.dsp.core.frames import NYQUIST_HZ, SAMPLE_RATE_HZ
from psyvox.utils.typing import FloatArray

VOWELS_HZ = {
    "a": (750, 1250, 2550),
    "e": (480, 1950, 2600),
    "i": (320, 2250, 2950),
    "o": (500, 900, 2500),
    "u": (360, 950, 2350),
}
"""F1-F3 in round numbers, for a vocal tract of the reference length."""

_SOURCE_RATE_HZ = 2 * SAMPLE_RATE_HZ
_WAVETABLE_LENGTH = 8192
_OUTPUT_RMS = 0.05
_RELATIVE_NOISE_RMS = 1e-3
_PAUSE_RANGE_S = (0.15, 0.4)
_SYLLABLE_RANGE_S = (0.18, 0.34)
_MIN_SYLLABLE_COUNT = 3
_MAX_SYLLABLE_COUNT = 6
_TAPER_FRACTION = 0.3
_UNIFORM_TUBE_FORMANTS_HZ = range(3500, 12000, 1000)
_MAX_FORMANT_HZ = NYQUIST_HZ - 300


@dataclass(frozen=True, kw_only=True)
class Voice:
    """The parameters of a synthetic speaker. The default is a perfectly periodic male voice.

    Attributes
    ----------
    f0_hz : float
        The centre of the f0 range.
    intonation_st : float
        The SD of the syllables' pitch targets in semitones; used by `synthesize_running_speech` and `phrase` only.
    jitter, shimmer : float
        The relative SD of each cycle's period and amplitude.
    breath : float
        The RMS of the aspiration noise, relative to that of the glottal pulses.
    open_quotient : float
        The fraction of a period for which the glottis is open.
    formant_scale : float
        The factor on every formant; about 1.15 for women.
    articulation : float
        The factor on the distance of each vowel's formants from the mean of the five vowels.
    """

    f0_hz: float = 120
    intonation_st: float = 0
    jitter: float = 0
    shimmer: float = 0
    breath: float = 0
    open_quotient: float = 0.6
    formant_scale: float = 1
    articulation: float = 1


def vowel(
    voice: Voice, duration_s: float, *, name: str = "a", end_hz: float | None = None, seed: int = 0
) -> FloatArray:
    """Synthesise a sustained vowel.

    Parameters
    ----------
    voice : Voice
        The speaker.
    duration_s : float
        The duration in seconds.
    name : str
        A key of `VOWELS_HZ`.
    end_hz : float, optional
        The final f0 of a linear glide from ``voice.f0_hz``. By default the f0 is constant.
    seed : int
        The seed of the jitter, shimmer and noise.

    Returns
    -------
    ndarray of float32, shape (samples,)
        The signal at 16 kHz.
    """
    return _apply_vocal_tract_filter(source(voice, duration_s, end_hz=end_hz, seed=seed), voice, name)


def source(voice: Voice, duration_s: float, *, end_hz: float | None = None, seed: int = 0) -> FloatArray:
    """Synthesise the glottal flow derivative that excites `vowel`.

    Parameters
    ----------
    voice, duration_s, end_hz, seed
        As for `vowel`.

    Returns
    -------
    ndarray, shape (samples,)
        The excitation at 16 kHz. It starts at a glottal closure.
    """
    f0_hz = np.linspace(voice.f0_hz, end_hz or voice.f0_hz, round(duration_s * SAMPLE_RATE_HZ))
    return _generate_excitation(voice, f0_hz, np.random.default_rng(seed))


def synthesize_running_speech(voice: Voice, duration_s: float, *, seed: int = 0) -> FloatArray:
    """Synthesise phrases of random syllables, with intonation, pauses and background noise at -60 dB.

    Parameters
    ----------
    voice : Voice
        The speaker.
    duration_s : float
        The duration in seconds.
    seed : int
        The seed of every random draw.

    Returns
    -------
    ndarray of float32, shape (samples,)
        The signal at 16 kHz.
    """
    rng = np.random.default_rng(seed)
    segments: list[FloatArray] = []
    while sum(map(len, segments)) < duration_s * SAMPLE_RATE_HZ:
        pause_s = rng.uniform(*_PAUSE_RANGE_S)
        syllable_count = rng.integers(_MIN_SYLLABLE_COUNT, _MAX_SYLLABLE_COUNT + 1)
        syllables_s = rng.uniform(*_SYLLABLE_RANGE_S, syllable_count)
        segments += [np.zeros(round(pause_s * SAMPLE_RATE_HZ)), phrase(voice, syllables_s, rng)]
    samples = np.concatenate(segments)[: round(duration_s * SAMPLE_RATE_HZ)]
    return (samples + _RELATIVE_NOISE_RMS * _OUTPUT_RMS * rng.standard_normal(len(samples))).astype(np.float32)


def phrase(voice: Voice, syllables_s: ArrayLike, rng: np.random.Generator) -> FloatArray:
    """Synthesise a sequence of random vowels, each with a random pitch target.

    Parameters
    ----------
    voice : Voice
        The speaker.
    syllables_s : array_like, shape (syllables,)
        The duration of each vowel in seconds.
    rng : numpy.random.Generator
        The source of every random draw.

    Returns
    -------
    ndarray, shape (samples,)
        The signal at 16 kHz.
    """
    lengths = (np.asarray(syllables_s) * SAMPLE_RATE_HZ).astype(int)
    ends = np.cumsum(lengths)
    targets_st = voice.intonation_st * rng.standard_normal(len(lengths)).clip(-2, 2)
    contour_st = np.interp(np.arange(ends[-1]), ends - lengths / 2, targets_st)
    f0_hz = voice.f0_hz * 2 ** (contour_st / 12)
    syllables = []
    for excitation in np.split(_generate_excitation(voice, f0_hz, rng), ends[:-1]):
        vowel_name = str(rng.choice(list(VOWELS_HZ)))
        window = scipy.signal.windows.tukey(len(excitation), _TAPER_FRACTION)
        syllables.append(_apply_vocal_tract_filter(excitation, voice, vowel_name) * window)
    return np.concatenate(syllables)


def _generate_excitation(voice: Voice, f0_hz: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Generate the glottal flow derivative, plus aspiration noise that is twice as strong in the open phase."""
    nominal_cycles = np.cumsum(np.repeat(f0_hz, _SOURCE_RATE_HZ // SAMPLE_RATE_HZ)) / _SOURCE_RATE_HZ
    cycle_count = int(1.5 * nominal_cycles[-1]) + 3
    relative_periods = 1 + voice.jitter * rng.standard_normal(cycle_count)
    cycle_starts = np.concatenate([[0], np.cumsum(relative_periods)])
    cycle_indices, phase = np.divmod(np.interp(nominal_cycles, cycle_starts, np.arange(cycle_count + 1)), 1)
    wavetable = _build_pulse_wavetable(voice.open_quotient, float(f0_hz.max()))
    pulses = np.interp(phase * _WAVETABLE_LENGTH, np.arange(_WAVETABLE_LENGTH + 1), np.append(wavetable, wavetable[0]))
    pulses *= 1 + voice.shimmer * rng.standard_normal(cycle_count + 1)[cycle_indices.astype(int)]
    noise = rng.standard_normal(len(phase)) * np.where(phase > 1 - voice.open_quotient, 1, 0.5)
    pulses = soxr.resample(pulses, _SOURCE_RATE_HZ, SAMPLE_RATE_HZ)
    noise = soxr.resample(noise, _SOURCE_RATE_HZ, SAMPLE_RATE_HZ)
    return pulses / pulses.std() + voice.breath * noise / noise.std()


def _build_pulse_wavetable(open_quotient: float, max_f0_hz: float) -> FloatArray:
    """Build the derivative of the flow x^2 (1 - x) from closure to closure, without harmonics that would alias."""
    x = 1 - (1 - np.arange(_WAVETABLE_LENGTH) / _WAVETABLE_LENGTH) / open_quotient
    spectrum = np.fft.rfft(np.where(x > 0, 2 * x - 3 * x**2, 0))
    spectrum[0] = 0
    harmonic_count = int((_SOURCE_RATE_HZ - NYQUIST_HZ) / max_f0_hz)
    return np.fft.irfft(spectrum[:harmonic_count], _WAVETABLE_LENGTH)


def _apply_vocal_tract_filter(excitation: FloatArray, voice: Voice, vowel_name: str) -> FloatArray:
    """Filter ``excitation`` by a cascade of resonators: the vowel's three formants, then a uniform tube's."""
    centroid_hz = np.mean(list(VOWELS_HZ.values()), axis=0)
    vowel_hz = VOWELS_HZ[vowel_name] + (1 - voice.articulation) * (centroid_hz - VOWELS_HZ[vowel_name])
    formants_hz = voice.formant_scale * np.array([*vowel_hz, *_UNIFORM_TUBE_FORMANTS_HZ])
    formants_hz = formants_hz[formants_hz < _MAX_FORMANT_HZ]
    bandwidths_hz = 50 + 0.06 * formants_hz
    poles = np.exp((2j * np.pi * formants_hz - np.pi * bandwidths_hz) / SAMPLE_RATE_HZ)
    biquads = [[1, 0, 0, 1, -2 * pole.real, abs(pole) ** 2] for pole in poles]
    samples = scipy.signal.sosfilt(biquads, excitation)
    return (_OUTPUT_RMS * samples / samples.std()).astype(np.float32)
