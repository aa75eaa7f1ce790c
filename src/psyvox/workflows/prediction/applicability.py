"""The applicability domain of a model: the limits outside which a recording gets no score. See docs/models.md."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy

from psyvox.analysis.frequency_band import FrequencyBand
from psyvox.features.audio_quality import AUDIO_COLUMNS
from psyvox.features.sets import f0, formants, list_set_columns, spectral, timing, voice_quality
from psyvox.models.preprocessing import Standardizer
from psyvox.reasons import Reason, ReasonCode
from psyvox.stats.outcome import compute_speaker_weights
from psyvox.utils.typing import FloatArray, IntArray

APPLICABILITY_SETS = tuple(module.FEATURE_SET.name for module in (f0, formants, spectral, timing, voice_quality))
"""The feature sets that are compared with the training recordings, whichever features the model reads."""

# Fixed limits.
_MAX_CLIPPED_FRACTION = 0.005
_MIN_LOUDNESS_SD_DB = 0.25
_MAX_FORMANT_BANDWIDTH_HZ = 500
_MAX_HAMMARBERG_INDEX_DB = 70
# A sustained vowel's level may fluctuate like syllables, but its voicing is continuous.
_MAX_VOWEL_VOICING_RATE_PER_S = 1

# Limits relative to the training recordings.
_TAIL_FRACTION = 0.05
_MIN_SPEECH_DURATION_RATIO = 0.5
_SNR_MARGIN_DB = 10
_SUFFICIENT_SNR_DB = 15
_CREST_MARGIN_DB = 1.2

# The limits of a `FeatureRange`.
_MAX_Z_SCORE = 4
_FOLD_COUNT = 10
_LIMIT_QUANTILE = 0.98
_CHI_SQUARED_TAIL_PROBABILITY = 0.002
_DISTANCE_MARGIN_FACTOR = 1.25
_TOLERATED_MISSING_FRACTION = 0.25

_SPEECH_RATE_COLUMN = timing.FEATURE_SET.get_column("speech_rate_per_s")
_VOICING_RATE_COLUMN = timing.FEATURE_SET.get_column("voicing_rate_per_s")
_LOUDNESS_SD_COLUMN = spectral.FEATURE_SET.get_column("loudness_voiced_std_db")
_HAMMARBERG_INDEX_COLUMN = spectral.FEATURE_SET.get_column("hammarberg_db.mean")
_F1_BANDWIDTH_COLUMN = formants.FEATURE_SET.get_column("b1_hz.mean")
_F2_BANDWIDTH_COLUMN = formants.FEATURE_SET.get_column("b2_hz.mean")
_CHECKED_COLUMNS = [
    *AUDIO_COLUMNS,
    _SPEECH_RATE_COLUMN,
    _VOICING_RATE_COLUMN,
    _LOUDNESS_SD_COLUMN,
    _HAMMARBERG_INDEX_COLUMN,
    _F1_BANDWIDTH_COLUMN,
    _F2_BANDWIDTH_COLUMN,
]


@dataclass(frozen=True)
class FeatureRange:
    """The limits on a new row's distance from the training distribution.

    Attributes
    ----------
    columns : list of str
        The features.
    standardizer : Standardizer
        Their training medians, means and SDs.
    max_distance_sd : float
        The maximum root mean square of a row's clipped z-scores.
    max_missing_fraction : float
        The maximum fraction of a row's features that are NaN.
    """

    columns: list[str]
    standardizer: Standardizer
    max_distance_sd: float
    max_missing_fraction: float

    @classmethod
    def fit(cls, x: pd.DataFrame, speaker_indices: IntArray) -> Self:
        """Set the distance limit slightly above the 98th percentile of the training rows' out-of-fold distances.

        Parameters
        ----------
        x : DataFrame, shape (n_rows, n_features)
            The training features; NaN where missing.
        speaker_indices : ndarray of int, shape (n_rows,)

        Returns
        -------
        FeatureRange
        """
        values = x.to_numpy(np.float64)
        weights = compute_speaker_weights(speaker_indices)
        distances_sd = np.zeros(len(x))
        for fold_index in range(_FOLD_COUNT):
            is_held_out = speaker_indices % _FOLD_COUNT == fold_index
            fold_standardizer = Standardizer.fit(values[~is_held_out], weights[~is_held_out])
            distances_sd[is_held_out] = _compute_distances_sd(fold_standardizer, values[is_held_out])
        feature_count = x.shape[1]
        chi_squared_limit = scipy.special.chdtri(feature_count, _CHI_SQUARED_TAIL_PROBABILITY)
        gaussian_limit_sd = np.sqrt(chi_squared_limit / feature_count)
        empirical_limit_sd = np.quantile(distances_sd, _LIMIT_QUANTILE)
        max_distance_sd = _DISTANCE_MARGIN_FACTOR * max(empirical_limit_sd, gaussian_limit_sd)
        missing_fractions = np.isnan(values).mean(axis=1)
        max_missing_fraction = max(np.quantile(missing_fractions, _LIMIT_QUANTILE), _TOLERATED_MISSING_FRACTION)
        standardizer = Standardizer.fit(values, weights)
        return cls(list(x.columns), standardizer, float(max_distance_sd), float(max_missing_fraction))

    def check_rows(self, table: pd.DataFrame) -> list[Reason | None]:
        """Check each row against the limits.

        Parameters
        ----------
        table : DataFrame
            A table that has ``columns``.

        Returns
        -------
        list of Reason or None
            For each row, the limit that it exceeds, or None.
        """
        values = table[self.columns].to_numpy(np.float64)
        missing_fractions = np.isnan(values).mean(axis=1)
        distances_sd = _compute_distances_sd(self.standardizer, values)
        extreme_feature_indices = np.abs(self.standardizer(values, clip_sd=np.inf)).argmax(axis=1)
        return list(map(self._check_row, missing_fractions, distances_sd, extreme_feature_indices, strict=True))

    def _check_row(self, missing_fraction: float, distance_sd: float, extreme_feature_index: int) -> Reason | None:
        if missing_fraction > self.max_missing_fraction or missing_fraction == 1:
            return _make_out_of_distribution_reason(f"{missing_fraction:.0%} of its features are missing")
        if distance_sd > self.max_distance_sd:
            return _make_out_of_distribution_reason(
                f"its features are {distance_sd:.2f} SD from the training means, and the limit is "
                f"{self.max_distance_sd:.2f}; the most extreme is {self.columns[extreme_feature_index]}"
            )
        return None


@dataclass(frozen=True)
class ApplicabilityLimits:
    """The limits within which a recording is scored.

    Attributes
    ----------
    min_speech_s, min_snr_db, min_crest_db : float
        The minimum speech duration, signal-to-noise ratio and crest factor.
    is_running_speech : bool or None
        True if the training recordings were running speech, False if sustained vowels, and None if both.
    acoustic_range : FeatureRange
        The training distribution of the features of `APPLICABILITY_SETS`.
    """

    min_speech_s: float
    min_snr_db: float
    min_crest_db: float
    is_running_speech: bool | None
    acoustic_range: FeatureRange

    @classmethod
    def fit(cls, table: pd.DataFrame, speaker_indices: IntArray) -> Self:
        """Derive the limits from the training recordings.

        Parameters
        ----------
        table : DataFrame
            The training rows of a feature table that has `APPLICABILITY_SETS`.
        speaker_indices : ndarray of int, shape (n_rows,)

        Returns
        -------
        ApplicabilityLimits
        """
        acoustic_features = table[list_set_columns(*APPLICABILITY_SETS)]
        is_usually_present = acoustic_features.notna().mean() >= 1 - _TAIL_FRACTION
        is_varying = acoustic_features.max() > acoustic_features.min()
        running_speech_fraction = table[_SPEECH_RATE_COLUMN].notna().mean()
        has_mixed_tasks = _TAIL_FRACTION < running_speech_fraction < 1 - _TAIL_FRACTION
        tail_speech_s = float(table["audio.speech_s"].quantile(_TAIL_FRACTION))
        tail_snr_db = table["audio.snr_db"].quantile(_TAIL_FRACTION)
        tail_crest_db = float(table["audio.crest_db"].quantile(_TAIL_FRACTION))
        return cls(
            min_speech_s=round(_MIN_SPEECH_DURATION_RATIO * tail_speech_s, 1),
            min_snr_db=round(float(np.fmin(tail_snr_db - _SNR_MARGIN_DB, _SUFFICIENT_SNR_DB))),
            min_crest_db=round(tail_crest_db - _CREST_MARGIN_DB, 1),
            is_running_speech=None if has_mixed_tasks else bool(running_speech_fraction > 0.5),
            acoustic_range=FeatureRange.fit(acoustic_features.loc[:, is_usually_present & is_varying], speaker_indices),
        )

    def check_rows(self, table: pd.DataFrame, band: FrequencyBand) -> list[Reason | None]:
        """Check each recording against the limits.

        Parameters
        ----------
        table : DataFrame
            A feature table that has `APPLICABILITY_SETS`.
        band : Band
            The model's analysis band.

        Returns
        -------
        list of Reason or None
            For each row, the first limit that it violates, or None. Meaningful only for rows that were measured.
        """
        rows = table[_CHECKED_COLUMNS].to_dict("records")
        range_reasons = self.acoustic_range.check_rows(table)
        return [
            self._check_signal(row) or self._check_recording_conditions(row, band) or range_reason
            for row, range_reason in zip(rows, range_reasons, strict=True)
        ]

    def _check_signal(self, row: dict[str, float]) -> Reason | None:
        """Return the reason why a recording is not undistorted speech of sufficient duration, or None."""
        if row[_LOUDNESS_SD_COLUMN] < _MIN_LOUDNESS_SD_DB:
            return Reason(ReasonCode.NOT_SPEECH, f"not speech: the SD of its level is under {_MIN_LOUDNESS_SD_DB} dB")
        if row[_HAMMARBERG_INDEX_COLUMN] > _MAX_HAMMARBERG_INDEX_DB:
            return Reason(
                ReasonCode.NOT_SPEECH,
                f"not speech: its spectrum above 2 kHz is over {_MAX_HAMMARBERG_INDEX_DB} dB below its peak",
            )
        if row["audio.clipped_share"] > _MAX_CLIPPED_FRACTION:
            return Reason(
                ReasonCode.CLIPPED,
                f"badly clipped: {row['audio.clipped_share']:.1%} of its samples, and the limit is "
                f"{_MAX_CLIPPED_FRACTION:.1%}",
            )
        if row["audio.speech_s"] < self.min_speech_s:
            return Reason(
                ReasonCode.TOO_SHORT,
                f"too short: {row['audio.speech_s']:.1f} s of speech, and this model needs {self.min_speech_s:g} s",
            )
        if np.fmin(row[_F1_BANDWIDTH_COLUMN], row[_F2_BANDWIDTH_COLUMN]) > _MAX_FORMANT_BANDWIDTH_HZ:
            return Reason(
                ReasonCode.NOT_SPEECH,
                f"not speech: it is periodic, but its F1 and F2 bandwidths exceed {_MAX_FORMANT_BANDWIDTH_HZ} Hz",
            )
        if self.is_running_speech is True and np.isnan(row[_SPEECH_RATE_COLUMN]):
            return Reason(
                ReasonCode.NOT_RUNNING_SPEECH,
                "not running speech: too few syllables were detected, unlike in the training recordings",
            )
        if row["audio.crest_db"] < self.min_crest_db:
            return Reason(
                ReasonCode.CLIPPED,
                f"badly clipped or compressed: its crest factor is {row['audio.crest_db']:g} dB, and the minimum is "
                f"{self.min_crest_db:g} dB",
            )
        return None

    def _check_recording_conditions(self, row: dict[str, float], band: FrequencyBand) -> Reason | None:
        """Return how a recording's band, task or noise level differs from the training recordings', or None."""
        if row["audio.bandwidth_hz"] < band.min_recording_hz:
            return _make_out_of_distribution_reason(
                f"its bandwidth is {row['audio.bandwidth_hz']:g} Hz, and the model's is {band.high_hz:g} Hz"
            )
        if row["audio.telephone"] and not band.is_telephone:
            return _make_out_of_distribution_reason("it is limited to the telephone band")
        has_syllables = not np.isnan(row[_SPEECH_RATE_COLUMN])
        has_intermittent_voicing = row[_VOICING_RATE_COLUMN] > _MAX_VOWEL_VOICING_RATE_PER_S
        if self.is_running_speech is False and has_syllables and has_intermittent_voicing:
            return _make_out_of_distribution_reason("it is running speech, and they are sustained vowels")
        if row["audio.snr_db"] < self.min_snr_db:
            return _make_out_of_distribution_reason(
                f"its SNR is {row['audio.snr_db']:.0f} dB, and the minimum is {self.min_snr_db:g} dB"
            )
        return None


def _make_out_of_distribution_reason(cause: str) -> Reason:
    return Reason(ReasonCode.OUT_OF_DISTRIBUTION, f"unlike the training recordings: {cause}")


def _compute_distances_sd(standardizer: Standardizer, values: FloatArray) -> FloatArray:
    """Compute the root mean square of each row's clipped z-scores, ignoring missing values."""
    squared_z_scores = np.where(np.isnan(values), 0, standardizer(values, clip_sd=_MAX_Z_SCORE) ** 2)
    finite_counts = np.isfinite(values).sum(axis=1).clip(1)
    return np.sqrt(np.ascontiguousarray(squared_z_scores).sum(axis=1) / finite_counts)
