"""One recording's tracks, each computed on first use and shared by everything that reads it."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from psyvox.analysis import voice_validation
from psyvox.analysis.frequency_band import MIN_BAND_COVERAGE_FRACTION
from psyvox.analysis.settings import PITCH_TRACKERS, AnalysisSettings
from psyvox.analysis.voiced_frames import VoicedFrames
from psyvox.dsp.core.frames import (
    BIN_COUNT,
    HOP_S,
    SAMPLE_RATE_HZ,
    detect_live_frames,
    mark_frames_within_spans,
)
from psyvox.dsp.core.quantiles import compute_median
from psyvox.dsp.glottal.closures import GlottalClosures, find_closures
from psyvox.dsp.glottal.creak import detect_creaky_frames
from psyvox.dsp.glottal.parameters import compute_glottal_parameters
from psyvox.dsp.glottal.perturbation import GlottalCycles, measure_cycles
from psyvox.dsp.pdd.pipeline import compute_pdd_blocks
from psyvox.dsp.pdd.reduction import CompressedPdd, compress_pdd
from psyvox.dsp.pitch.voicing import compute_hnr, compute_voicing_probability, select_initial_voiced_frames
from psyvox.dsp.quality import bandwidth, fingerprint, telephone
from psyvox.dsp.quality.levels import (
    SignalLevels,
    compute_frame_power,
    compute_subframe_power,
    detect_speech_frames,
    measure_signal_levels,
)
from psyvox.dsp.quality.noise_spectrum import compute_noise_spectrum
from psyvox.dsp.spectral import cepstral_peak
from psyvox.dsp.spectral.descriptors import SpectralDescriptors, compute_spectral_descriptors
from psyvox.dsp.spectral.filterbank import compute_log_mel
from psyvox.dsp.spectral.formants import track_formants
from psyvox.dsp.timing.phrases import SpeechTiming, segment_phrases
from psyvox.dsp.timing.syllables import find_nuclei, has_syllables
from psyvox.errors import RecordingError
from psyvox.io.audio.loading import Audio
from psyvox.reasons import Reason, ReasonCode
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_MIN_PERIODIC_FRAME_COUNT = 10
_PERIODIC_PROBABILITY_THRESHOLD = 0.5
_ALLOCATOR_WARMUP_BYTES = 16 << 20

# glibc returns freed memory to the system immediately, until one large block has been freed. Requesting it again for
# every block of frames would take a quarter of the run time on short recordings.
np.empty(_ALLOCATOR_WARMUP_BYTES, np.uint8)


@dataclass(frozen=True)
class Track:
    """A measure that is sampled every 10 ms.

    Attributes
    ----------
    values : ndarray, shape (frames, ...)
        Read-only; NaN where undefined.
    unit : str
        The unit of ``values``.

    Examples
    --------
    >>> import numpy as np
    >>> import psyvox as pv
    >>> pv.Track(np.array([120.0, np.nan, 121.0]), "Hz").times_s.tolist()
    [0.0, 0.01, 0.02]
    """

    values: FloatArray
    unit: str

    def __post_init__(self) -> None:
        self.values.flags.writeable = False  # other tracks and features are computed from this array

    @property
    def times_s(self) -> FloatArray:
        """The centre time of each frame, shape ``(frames,)``."""
        return np.arange(len(self.values)) * HOP_S


class Analysis:
    """The tracks of one recording, each computed on first access. Use `analyze` to create one.

    Parameters
    ----------
    audio : Audio
        The decoded recording.
    settings : Settings
        The pitch tracker and the frequency band.
    input_paths : tuple of Path
        The files that were read.

    Attributes
    ----------
    samples : ndarray, shape (n_samples,)
        The analysed signal: mono, at 16 kHz, without DC offset, and limited to ``band``.
    band : Band
        The frequency band of ``settings``.
    origin
        The format, gain and defects of the source audio.
    input_paths : tuple of Path
        The files that were read, which no output may overwrite.

    Examples
    --------
    >>> import psyvox as pv
    >>> from psyvox.dsp.synthesis import Voice, vowel
    >>> analysis = pv.analyze(vowel(Voice(), 1.0), sample_rate=16000)
    >>> analysis.formants.values.shape, analysis.formants.unit
    ((101, 4), 'Hz')
    """

    def __init__(self, audio: Audio, settings: AnalysisSettings, input_paths: tuple[Path, ...] = ()) -> None:
        self.input_paths = input_paths
        self.band = settings.band
        self.settings = settings
        self.origin = audio.origin
        self._turn_sample_indices = audio.turns
        self._pre_turn_gaps_s = audio.pre_turn_gaps_s
        # Compute everything that needs the unfiltered signal now, so that a long recording is not in memory twice.
        self._frame_power = compute_frame_power(audio.samples)
        turn_mask = mark_frames_within_spans(audio.turns, len(self._frame_power))
        self._live_mask = detect_live_frames(audio.samples) & turn_mask
        self._long_term_spectrum = bandwidth.compute_long_term_spectrum(audio.samples, self._live_mask)
        self.samples = self.band.filter_samples(audio.samples)

    @property
    def duration_s(self) -> float:
        """The total duration of the analysed turns."""
        sample_count = int(np.diff(self._turn_sample_indices).sum())
        return sample_count / SAMPLE_RATE_HZ

    @property
    def turns_s(self) -> FloatArray:
        """The start and end of each analysed turn, shape ``(turns, 2)``. A gap between turns is not a pause."""
        return self._turn_sample_indices / SAMPLE_RATE_HZ

    @property
    def voiced_s(self) -> float:
        """The total duration of the voiced frames."""
        return round(len(self._voiced_indices) * HOP_S, 2)

    @cached_property
    def levels(self) -> SignalLevels:
        """The speech duration, and the speech and noise power. Raises `RecordingError` if there is no voice."""
        self.require_voice()
        return measure_signal_levels(self._frame_power, self.voiced_mask, self._live_mask)

    @property
    def bandwidth_hz(self) -> float:
        """The bandwidth of the recording, estimated from the signal; at most 8 kHz."""
        return bandwidth.compute_nominal_bandwidth(self._cutoff_hz)

    @property
    def measured_bandwidth_hz(self) -> float:
        """The bandwidth of the tracks: the minimum of `bandwidth_hz` and the upper edge of ``band``."""
        return self.band.clip_frequency(self.bandwidth_hz)

    @cached_property
    def is_telephone(self) -> bool:
        """Whether the bass and treble of the voice were filtered out. Raises `RecordingError` if there is no voice."""
        self.require_voice()
        median_f0_hz = compute_median(self.pitch.values[self._voiced_indices])
        if not telephone.is_telephone_spectrum(self._long_term_spectrum, self.bandwidth_hz, median_f0_hz):
            return False
        return median_f0_hz < telephone.BASS_BAND_HZ[1] or self.is_running_speech

    @property
    def pause_spectrum(self) -> FloatArray:
        """The noise spectrum in dB, at the file's original gain. Raises `RecordingError` if there is no voice."""
        spectrum_db = compute_noise_spectrum(
            self.samples, self.levels.is_pause, low_hz=self.band.low_hz, high_hz=self.measured_bandwidth_hz
        )
        gain_db = 20 * np.log10(self.origin.gain)
        return spectrum_db - gain_db

    @property
    def acoustic_fingerprint(self) -> list[float]:
        """The acoustic fingerprint, for duplicate detection. See `psyvox.dsp.quality.fingerprint`."""
        return fingerprint.compute_fingerprint(self._frame_power, self._live_mask, self.pitch.values)

    @cached_property
    def pitch(self) -> Track:
        """f0 in Hz, shape ``(frames,)``; NaN where unvoiced."""
        f0_hz, _ = self._f0_and_strength
        return Track(f0_hz, "Hz")

    @cached_property
    def voiced_mask(self) -> BoolArray:
        """Whether each frame has a `pitch`, shape ``(frames,)``."""
        f0_hz, _ = self._f0_and_strength
        voiced_mask = np.isfinite(f0_hz)
        voiced_mask.flags.writeable = False
        return voiced_mask

    @cached_property
    def voicing(self) -> Track:
        """The probability that the 30 ms around each frame are voiced, shape ``(frames,)``."""
        return Track(compute_voicing_probability(self.samples, self.pitch.values), "probability")

    @cached_property
    def formants(self) -> Track:
        """F1-F4 in Hz, shape ``(frames, 4)``; NaN where unvoiced, and for those not found within the band."""
        return self._build_voiced_track(self._formants_and_bandwidths_hz[0], "Hz")

    @cached_property
    def formant_bandwidths(self) -> Track:
        """The bandwidths of `formants` in Hz, shape ``(frames, 4)``."""
        return self._build_voiced_track(self._formants_and_bandwidths_hz[1], "Hz")

    @cached_property
    def hnr(self) -> Track:
        """The harmonics-to-noise ratio in dB, shape ``(frames,)``; NaN where unvoiced."""
        voiced_f0_hz = self.pitch.values[self._voiced_indices]
        hnr_db = compute_hnr(self.samples, self._voiced_indices, voiced_f0_hz)
        return self._build_voiced_track(hnr_db, "dB")

    @cached_property
    def cpps(self) -> Track:
        """The smoothed cepstral peak prominence in dB, shape ``(frames,)``; NaN where unvoiced."""
        cpps_db = cepstral_peak.compute_cpps(
            self.samples, self._voiced_indices, measured_bandwidth_hz=self.measured_bandwidth_hz
        )
        return self._build_voiced_track(cpps_db, "dB")

    @cached_property
    def closures(self) -> GlottalClosures:
        """The glottal closure instants, as ``times_s``, and the recording's ``polarity``."""
        return find_closures(self.samples, self.pitch.values)

    @cached_property
    def cycles(self) -> GlottalCycles:
        """The ``periods_s`` and ``amplitudes`` of the glottal cycle that starts at each closure."""
        return measure_cycles(self.samples, self.closures.times_s, self.pitch.values)

    @cached_property
    def glottal(self) -> Track:
        """The glottal parameters in the order of `GLOTTAL_PARAMETER_NAMES`, shape ``(frames, 8)``; NaN if unvoiced."""
        return Track(compute_glottal_parameters(self.samples, self.pitch.values, self.closures), "mixed")

    @cached_property
    def creak(self) -> Track:
        """1 in creaky frames, 0 in other voiced frames, else NaN. Raises `RecordingError` if there is no voice."""
        self.require_voice()
        is_creaky = detect_creaky_frames(self.samples, self.pitch.values, self._subframe_power)
        zero_if_voiced = 0 * self.pitch.values  # NaN propagates
        return Track(np.where(is_creaky & self._live_mask, 1, zero_if_voiced), "")

    @cached_property
    def speech_frame_indices(self) -> IntArray:
        """The indices of the speech frames, voiced or not. Raises `RecordingError` if there is no voice."""
        is_phonated = np.isfinite(self.creak.values)
        is_speech = detect_speech_frames(self._subframe_power, is_phonated, self._live_mask)
        return np.flatnonzero(is_speech)

    @cached_property
    def balance(self) -> SpectralDescriptors:
        """The level and the spectral shape of each speech frame. Raises `RecordingError` if there is no voice."""
        return compute_spectral_descriptors(
            self.samples,
            self.speech_frame_indices,
            max_frequency_hz=self.band.cepstral_max_frequency_hz,
            measured_bandwidth_hz=self.measured_bandwidth_hz,
        )

    @cached_property
    def timing(self) -> SpeechTiming:
        """Phrases, pauses and response latencies. Raises `RecordingError` if there is no voice."""
        return segment_phrases(self.speech_frame_indices, self.turns_s, self._pre_turn_gaps_s)

    @cached_property
    def nuclei_s(self) -> FloatArray:
        """The times of the syllable nuclei. Raises `RecordingError` if there is no voice."""
        return HOP_S * find_nuclei(self.balance.frame_indices, self.balance.vowel_db, self.voiced_mask)

    @cached_property
    def is_running_speech(self) -> bool:
        """Whether there are syllables, unlike in a sustained vowel. Raises `RecordingError` if there is no voice."""
        return has_syllables(self.balance.frame_indices, self.balance.vowel_db, self.voiced_mask)

    @cached_property
    def pdd(self) -> Track:
        """PDD in radians, shape ``(frames, 513)`` over 0-8 kHz; NaN where unvoiced and above the bandwidth."""
        return Track(self.compute_leading_pdd(len(self._live_mask)), "rad")

    def compute_leading_pdd(self, max_frame_count: int) -> FloatArray:
        """Compute only the first frames of `pdd`. The whole track takes 0.7 GB per hour.

        Parameters
        ----------
        max_frame_count : int
            The maximum number of frames to compute.

        Returns
        -------
        ndarray, shape (min(max_frame_count, frames), 513)
            PDD in radians.
        """
        frame_count = min(max_frame_count, len(self._live_mask))
        pdd_rad = np.full((frame_count, BIN_COUNT), np.nan, np.float32)
        for frame_indices, block in self._compute_pdd_blocks():
            if frame_indices[0] >= max_frame_count:
                break
            is_in_range = frame_indices < max_frame_count
            pdd_rad[frame_indices[is_in_range]] = block[is_in_range]
        return pdd_rad

    @cached_property
    def compressed_pdd(self) -> CompressedPdd:
        """The band means and mel-cepstra of `pdd`, computed without storing that track."""
        return compress_pdd(
            self._compute_pdd_blocks(),
            max_frequency_hz=self.band.high_hz,
            measured_bandwidth_hz=self.measured_bandwidth_hz,
        )

    def voiced_frames(self, *, speaker: Hashable = None, sex: str | None = None) -> VoicedFrames:
        """Return the VTLN paper's frame-level features, the input of `VTLN` and `GMMClassifier`.

        Parameters
        ----------
        speaker : hashable, optional
            The speaker's identifier.
        sex : {"F", "M"}, optional
            The speaker's sex.

        Returns
        -------
        VoicedFrames

        Raises
        ------
        RecordingError
            If there is no voice, too few frames are periodic, or the bandwidth is below that of the filter bank.
        """
        return replace(self._unlabeled_voiced_frames, speaker=speaker, sex=sex)

    def check_bandwidth(self, required_hz: float) -> Reason | None:
        """Check that the tracks cover a measure's band. Over a narrower band its value would not be comparable.

        Parameters
        ----------
        required_hz : float
            The upper edge of the measure's band.

        Returns
        -------
        Reason or None
            A reason if `measured_bandwidth_hz` is less than `MIN_BAND_COVERAGE_FRACTION` of ``required_hz``.
        """
        if self.measured_bandwidth_hz >= MIN_BAND_COVERAGE_FRACTION * required_hz:
            return None
        detail = f"the band ends at {self.measured_bandwidth_hz:g} Hz, short of {required_hz:g}"
        return Reason(ReasonCode.NARROW_BAND, detail)

    def require_voice(self) -> None:
        """Check that the recording contains enough voice to be measured.

        Raises
        ------
        RecordingError
            With the reason of the first check in `psyvox.analysis.voice_validation` that fails.
        """
        if reason := self._no_voice_reason:
            raise RecordingError(reason.detail, code=reason.code)

    @cached_property
    def _no_voice_reason(self) -> Reason | None:
        if reason := voice_validation.check_signal(self.duration_s, self._live_mask, self._long_term_spectrum):
            return reason
        f0_hz, pitch_strength = self._f0_and_strength
        tracker = PITCH_TRACKERS[self.settings.pitch]
        pitch_reason = voice_validation.check_pitch(
            f0_hz, pitch_strength, voiced_mask=self.voiced_mask, voiced_s=self.voiced_s, tracker=tracker
        )
        return pitch_reason or voice_validation.check_min_bandwidth(self.bandwidth_hz)

    @cached_property
    def _unlabeled_voiced_frames(self) -> VoicedFrames:
        self.require_voice()
        max_frequency_hz = self.band.cepstral_max_frequency_hz
        if reason := self.check_bandwidth(max_frequency_hz):
            raise RecordingError(reason.detail, code=reason.code)
        frame_indices = select_initial_voiced_frames(self.voicing.values > _PERIODIC_PROBABILITY_THRESHOLD)
        if len(frame_indices) < _MIN_PERIODIC_FRAME_COUNT:
            raise RecordingError(
                f"too short: {len(frame_indices)} frames are periodic, and {_MIN_PERIODIC_FRAME_COUNT} are needed",
                code=ReasonCode.TOO_SHORT,
            )
        log_mel = compute_log_mel(
            self.samples,
            frame_indices,
            max_frequency_hz=max_frequency_hz,
            measured_bandwidth_hz=self.measured_bandwidth_hz,
        )
        return VoicedFrames(
            log_mel=log_mel,
            formants_hz=self.formants.values[frame_indices],
            voicing=self.voicing.values[frame_indices],
            max_frequency_hz=max_frequency_hz,
        )

    @cached_property
    def _subframe_power(self) -> FloatArray:
        return compute_subframe_power(self.samples)

    @cached_property
    def _voiced_indices(self) -> IntArray:
        return np.flatnonzero(self.voiced_mask)

    def _build_voiced_track(self, voiced_values: FloatArray, unit: str) -> Track:
        """Return a track with ``voiced_values`` in the voiced frames and NaN in the others."""
        track_values = np.full((len(self._live_mask), *voiced_values.shape[1:]), np.nan, np.float32)
        track_values[self._voiced_indices] = voiced_values
        return Track(track_values, unit)

    @cached_property
    def _formants_and_bandwidths_hz(self) -> FloatArray:
        estimates_hz = track_formants(
            self.samples, self._voiced_indices, measured_bandwidth_hz=self.measured_bandwidth_hz
        )
        if not self.band.has_upper_formants:
            # In this band, the third resonance is the band edge as often as it is F3.
            estimates_hz[:, :, 2:] = np.nan
        return estimates_hz

    @cached_property
    def _cutoff_hz(self) -> float:
        source_nyquist_hz = self.origin.source.rate_hz / 2
        return min(bandwidth.estimate_cutoff_hz(self._long_term_spectrum), source_nyquist_hz)

    @cached_property
    def _f0_and_strength(self) -> tuple[FloatArray, FloatArray]:
        tracker = PITCH_TRACKERS[self.settings.pitch]
        return tracker.track_pitch(self._samples_with_fundamental, self._live_mask)

    @cached_property
    def _samples_with_fundamental(self) -> FloatArray:
        return self.band.restore_fundamental(self.samples)

    def _compute_pdd_blocks(self) -> Iterator[tuple[IntArray, FloatArray]]:
        return compute_pdd_blocks(
            self._samples_with_fundamental,
            self.pitch.values,
            self._live_mask,
            band_edge_hz=self.band.clip_frequency(self._cutoff_hz),
            air=self.settings.air,
        )
