"""The frequency band that is analysed, and what it allows. See docs/methods/bandwidth.md."""

from dataclasses import dataclass

from psyvox.dsp.core.frames import NYQUIST_HZ
from psyvox.dsp.core.stft import VTLN_MAX_FREQUENCY_HZ
from psyvox.dsp.quality import bandwidth, telephone
from psyvox.utils.typing import FloatArray

MIN_BAND_COVERAGE_FRACTION = 0.85
"""The fraction of a band that a recording must reach: many recorders and codecs roll off a little early."""


@dataclass(frozen=True)
class FrequencyBand:
    """A band that ends at ``high_hz``. It starts at 0 Hz, unless it is the telephone passband.

    Attributes
    ----------
    high_hz : float
        The upper edge.
    is_telephone : bool
        Whether this is the passband that is common to all telephones.
    """

    high_hz: float
    is_telephone: bool = False

    @property
    def low_hz(self) -> float:
        """The lower edge."""
        return telephone.TELEPHONE_PASSBAND_HZ[0] if self.is_telephone else 0

    @property
    def has_bass(self) -> bool:
        """Whether the fundamental and the shape of the glottal pulses are preserved."""
        return not self.is_telephone

    @property
    def has_upper_formants(self) -> bool:
        """Whether F3 and F4 can be distinguished from the edge of the band."""
        return not self.is_telephone

    @property
    def is_limited(self) -> bool:
        """Whether the band ends below the Nyquist frequency."""
        return self.high_hz < NYQUIST_HZ

    @property
    def cepstral_max_frequency_hz(self) -> float:
        """The upper edge of the mel filter bank."""
        return self.clip_frequency(VTLN_MAX_FREQUENCY_HZ)

    @property
    def min_recording_hz(self) -> float:
        """The minimum bandwidth of a recording that covers this band."""
        return MIN_BAND_COVERAGE_FRACTION * self.high_hz

    @property
    def description(self) -> str:
        """The band as a phrase, such as ``up to 4000 Hz``."""
        lower_edge_text = f"from {self.low_hz:g}" if self.low_hz else "up"
        return f"{lower_edge_text} to {self.high_hz:g} Hz"

    def clip_frequency(self, frequency_hz: float) -> float:
        """Limit a frequency to the upper edge.

        Parameters
        ----------
        frequency_hz : float

        Returns
        -------
        float
            The minimum of ``frequency_hz`` and ``high_hz``.
        """
        return min(frequency_hz, self.high_hz)

    def filter_samples(self, samples: FloatArray) -> FloatArray:
        """Limit a signal to this band.

        Parameters
        ----------
        samples : ndarray, shape (n_samples,)
            At 16 kHz.

        Returns
        -------
        ndarray, shape (n_samples,)
        """
        if self.is_telephone:
            return telephone.filter_telephone_passband(samples)
        return bandwidth.limit_band(samples, self.high_hz)

    def restore_fundamental(self, filtered_samples: FloatArray) -> FloatArray:
        """Restore the fundamental, which pitch tracking and PDD need, if this band excludes it.

        Parameters
        ----------
        filtered_samples : ndarray, shape (n_samples,)
            The output of `filter_samples`.

        Returns
        -------
        ndarray, shape (n_samples,)
        """
        return filtered_samples if self.has_bass else telephone.restore_fundamental(filtered_samples)
