"""Vocal tract length normalisation, as a scikit-learn transformer. See docs/methods/vtln.md."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from psyvox.analysis.voiced_frames import VoicedFrames
from psyvox.dsp.spectral.filterbank import CEPSTRAL_COEFFICIENT_COUNT, CEPSTRAL_DCT_MATRIX, FILTER_COUNT
from psyvox.dsp.spectral.frequency_warping import FACTOR_LIMITS, WARP_TYPES, build_warp_matrices
from psyvox.errors import ErrorCode, InputError
from psyvox.models.preprocessing import compute_column_medians
from psyvox.models.vtln.formant_factors import FORMANT_ESTIMATORS, compute_median_formants
from psyvox.models.vtln.gaussian_mixture import WeightedGaussianMixture
from psyvox.models.vtln.training_data import (
    encode_speakers,
    fit_class_mixture,
    iterate_batches,
    select_training_frames,
    validate_labels_and_weights,
    validate_samples,
)
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

FACTOR_ESTIMATION_METHODS = ("likelihood", *FORMANT_ESTIMATORS)
WARP_FACTOR_GRIDS = {"paper": np.arange(80, 113, 2) / 100, "all": np.arange(70, 141, 2) / 100}
DEFAULT_COMPONENT_COUNT = 4


class VTLN(TransformerMixin, BaseEstimator):
    """Learn a reference voice from the training speakers, and warp any speaker's frequency axis toward it.

    A sample is one recording's `VoicedFrames`. Samples with the same ``speaker`` have one warp factor: the ratio of the
    speaker's formants to the reference's, which is above 1 for a short vocal tract. Only `fit` uses labels.

    Parameters
    ----------
    estimate : {"f3", "slope", "f3_f4", "likelihood"}
        The method that estimates the factor. ``"slope"`` is a regression on F1-F3.
    warp : {"linear", "nonlinear"}
        The warping function that applies the factor. It does not affect the estimate.
    by_sex : bool
        Whether each ``sex`` has its own reference. A sex that is absent from training uses the pooled reference.
    voices : {"all", "paper"}
        The gate on formants and the grid of factors: suited to all voices, or as in the paper.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
        The labels; the single class 0 if ``y`` was None.
    references_ : dict
        The reference of each sex, and the pooled one under None: the median F1-F4 in Hz, or for ``"likelihood"`` a
        list with each class's mixture.
    factors_ : ndarray, shape (samples,)
        The training samples' factors. For ``"likelihood"`` they are estimated under the true class, as in the paper.

    Examples
    --------
    >>> import psyvox as pv
    >>> from psyvox.dsp.synthesis import Voice, vowel
    >>> signals = [vowel(Voice(formant_scale=scale, breath=0.05), 1.0) for scale in (1.0, 1.1)]
    >>> X = [pv.analyze(signal, sample_rate=16000).voiced_frames() for signal in signals]
    >>> pv.VTLN("f3").fit(X[:1]).factors(X).round(1).tolist()
    [1.0, 1.1]
    """

    def __init__(
        self, estimate: str = "f3", *, warp: str = "linear", by_sex: bool = False, voices: str = "all"
    ) -> None:
        self.estimate = estimate
        self.warp = warp
        self.by_sex = by_sex
        self.voices = voices

    def fit(
        self, X: Iterable[VoicedFrames], y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the reference.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The training recordings.
        y, sample_weight : array_like of shape (samples,), optional
            Their labels and weights. They affect only ``"likelihood"``, which has a model of each class.

        Returns
        -------
        self
        """
        for name, choices in [
            ("estimate", FACTOR_ESTIMATION_METHODS),
            ("warp", WARP_TYPES),
            ("voices", tuple(WARP_FACTOR_GRIDS)),
        ]:
            if getattr(self, name) not in choices:
                raise InputError(
                    f"`{name}` is {getattr(self, name)!r}. Choose from {', '.join(choices)}.",
                    code=ErrorCode.INVALID_PARAMETER,
                    parameter=name,
                )
        samples = validate_samples(X)
        self.max_frequency_hz_ = samples[0].max_frequency_hz
        labels = [0] * len(samples) if y is None else y
        self.classes_, class_indices, weights = validate_labels_and_weights(samples, labels, sample_weight)
        speaker_indices = encode_speakers(samples)
        sex_masks = self._build_sex_masks(samples)
        self.references_: dict[str | None, Any] = {}
        if self.estimate == "likelihood":
            self._fit_mixtures(samples, speaker_indices, class_indices, weights, sex_masks)
        else:
            medians_hz = compute_median_formants(samples, speaker_indices, self.voices)
            for sex, sex_mask in sex_masks.items():
                self.references_[sex] = compute_column_medians(medians_hz[np.unique(speaker_indices[sex_mask])])
            self.factors_ = self._estimate_formant_factors(samples, medians_hz[speaker_indices])
        return self

    def factors(self, X: Iterable[VoicedFrames]) -> FloatArray:
        """Estimate each sample's warp factor. For ``"likelihood"`` it is the best factor under any class.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The recordings.

        Returns
        -------
        ndarray, shape (samples,)
            NaN where no frame passes the gate.
        """
        return self._estimate_factors(X)[0]

    def estimate_class_factors(self, X: Iterable[VoicedFrames]) -> FloatArray:
        """Estimate each sample's warp factor under each class hypothesis.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The recordings.

        Returns
        -------
        ndarray, shape (samples, classes)
        """
        return self._estimate_factors(X)[1]

    def transform(self, X: Iterable[VoicedFrames]) -> list[VoicedFrames]:
        """Warp each sample by its factor.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The recordings.

        Returns
        -------
        list of VoicedFrames
            A sample whose factor is NaN is unwarped.
        """
        samples = validate_samples(X)
        factors = np.nan_to_num(self.factors(samples), nan=1)
        return [sample.apply_warp(factor, self.warp) for sample, factor in zip(samples, factors, strict=True)]

    def _build_sex_masks(self, samples: Sequence[VoicedFrames]) -> dict[str | None, BoolArray]:
        """Return the mask of each reference's samples. The first key is None, for all samples."""
        if self.by_sex and not any(sample.sex for sample in samples):
            raise InputError(
                "`by_sex` needs each speaker's sex, and these frames have none. Add a sex column.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="by_sex",
            )
        sexes = dict.fromkeys(sample.sex for sample in samples if self.by_sex and sample.sex)
        return {sex: np.array([sex in (None, sample.sex) for sample in samples]) for sex in [None, *sexes]}

    def _get_reference(self, sample: VoicedFrames) -> Any:
        return self.references_.get(sample.sex, self.references_[None])

    def _estimate_factors(self, X: Iterable[VoicedFrames]) -> tuple[FloatArray, FloatArray]:
        """Return the results of `factors` and of `estimate_class_factors`."""
        check_is_fitted(self)
        samples = validate_samples(X, self.max_frequency_hz_)
        speaker_indices = encode_speakers(samples)
        if self.estimate != "likelihood":
            medians_hz = compute_median_formants(samples, speaker_indices, self.voices)
            factors = self._estimate_formant_factors(samples, medians_hz[speaker_indices])
            return factors, np.repeat(factors[:, None], len(self.classes_), axis=1)
        mixtures = [self._get_reference(sample) for sample in samples]
        scores = self._score_factor_grid([sample.log_mel for sample in samples], mixtures)
        # A speaker's other recordings contribute, each under its own most likely class.
        max_scores = scores.max(axis=1)
        speaker_scores = _sum_by_speaker(max_scores, speaker_indices)
        class_scores = scores + (speaker_scores - max_scores)[:, None]
        factor_grid = WARP_FACTOR_GRIDS[self.voices]
        return factor_grid[speaker_scores.argmax(axis=1)], factor_grid[class_scores.argmax(axis=2)]

    def _estimate_formant_factors(self, samples: Sequence[VoicedFrames], medians_hz: FloatArray) -> FloatArray:
        references_hz = np.array([self._get_reference(sample) for sample in samples])
        return FORMANT_ESTIMATORS[self.estimate](medians_hz, references_hz).clip(*FACTOR_LIMITS)

    def _fit_mixtures(
        self,
        samples: Sequence[VoicedFrames],
        speaker_indices: IntArray,
        class_indices: IntArray,
        weights: FloatArray,
        sex_masks: dict[str | None, BoolArray],
    ) -> None:
        """Estimate the factors twice, as in the paper.

        The first pass uses one Gaussian per class of unwarped cepstra, and the second a mixture of the warped cepstra.
        """
        log_mels = select_training_frames(samples)
        factors = np.ones(len(samples))
        for component_count in (1, DEFAULT_COMPONENT_COUNT):
            cepstra = compute_warped_cepstra(log_mels, factors, "linear", max_frequency_hz=self.max_frequency_hz_)
            for sex, sex_mask in sex_masks.items():
                class_mixtures = []
                for class_index in range(len(self.classes_)):
                    rows = np.flatnonzero(sex_mask & (class_indices == class_index))
                    if len(rows):
                        class_mixtures.append(fit_class_mixture(cepstra, weights, rows, component_count))
                    else:
                        class_mixtures.append(self.references_[None][class_index])
                self.references_[sex] = class_mixtures
            true_class_mixtures = [
                [self._get_reference(sample)[class_index]]
                for sample, class_index in zip(samples, class_indices, strict=True)
            ]
            scores = self._score_factor_grid(log_mels, true_class_mixtures)[:, 0]
            factors = WARP_FACTOR_GRIDS[self.voices][_sum_by_speaker(scores, speaker_indices).argmax(axis=1)]
        self.factors_ = factors

    def _score_factor_grid(
        self, log_mels: Sequence[FloatArray], mixtures: Sequence[Sequence[WeightedGaussianMixture]]
    ) -> FloatArray:
        """Return each sample's total log-likelihood under its ``mixtures``, shape ``(samples, mixtures, factors)``."""
        scores = np.empty((len(log_mels), len(mixtures[0]), len(WARP_FACTOR_GRIDS[self.voices])))
        rows_by_mixture_ids = defaultdict(list)
        for row, sample_mixtures in enumerate(mixtures):
            rows_by_mixture_ids[tuple(map(id, sample_mixtures))].append(row)
        grid_matrix = _build_grid_matrix(self.voices, self.max_frequency_hz_)
        for rows in rows_by_mixture_ids.values():
            for batch_rows, log_mel, frame_counts in iterate_batches(log_mels, rows):
                cepstra = (grid_matrix @ log_mel.T).reshape(-1, CEPSTRAL_COEFFICIENT_COUNT, len(log_mel))
                for mixture_index, mixture in enumerate(mixtures[batch_rows[0]]):
                    scores[batch_rows, mixture_index] = (mixture.score(cepstra, frame_counts) * frame_counts).T
        return scores


def compute_warped_cepstra(
    log_mels: Sequence[FloatArray], factors: FloatArray, warp: str, *, max_frequency_hz: float
) -> list[FloatArray]:
    """Compute each sample's cepstra under its warp factor.

    Parameters
    ----------
    log_mels : sequence of ndarray, each of shape (frames, 16)
        The filter outputs of each sample.
    factors : ndarray, shape (samples,)
        The warp factors. NaN means no warp.
    warp : {"linear", "nonlinear"}
        The warping function.
    max_frequency_hz : float
        The upper edge of the filterbank.

    Returns
    -------
    list of ndarray, each of shape (4, frames)
    """
    unique_factors, factor_indices = np.unique(np.nan_to_num(factors, nan=1), return_inverse=True)
    matrices = _build_cepstral_matrices(unique_factors, warp, max_frequency_hz)[factor_indices]
    return [matrix @ log_mel.T for matrix, log_mel in zip(matrices, log_mels, strict=True)]


def _build_cepstral_matrices(factors: FloatArray, warp: str, max_frequency_hz: float) -> FloatArray:
    """Build the ``(factors, 4, 16)`` matrices from filter outputs to warped cepstra."""
    matrices = build_warp_matrices(factors, warp, max_frequency_hz=max_frequency_hz) @ CEPSTRAL_DCT_MATRIX
    return np.ascontiguousarray(matrices.mT, np.float32)


@cache
def _build_grid_matrix(voices: str, max_frequency_hz: float) -> FloatArray:
    """Stack the cepstral matrices of a grid, so that one product gives the cepstra under every factor."""
    return _build_cepstral_matrices(WARP_FACTOR_GRIDS[voices], "linear", max_frequency_hz).reshape(-1, FILTER_COUNT)


def _sum_by_speaker(scores: FloatArray, speaker_indices: IntArray) -> FloatArray:
    """Replace each row of ``scores`` with the sum of its speaker's rows."""
    speaker_sums = np.zeros_like(scores)
    np.add.at(speaker_sums, speaker_indices, scores)
    return speaker_sums[speaker_indices]
