"""The VTLN paper's classifier: a Gaussian mixture of each class's cepstra."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from psyvox.analysis.voiced_frames import VoicedFrames
from psyvox.errors import ErrorCode, InputError
from psyvox.models.vtln.training_data import (
    fit_class_mixture,
    select_training_frames,
    validate_labels_and_weights,
    validate_samples,
)
from psyvox.models.vtln.transformer import DEFAULT_COMPONENT_COUNT, VTLN, compute_warped_cepstra
from psyvox.utils.typing import FloatArray

_MAX_COMPONENTS = 32


class GMMClassifier(ClassifierMixin, BaseEstimator):
    """Assign each recording's `VoicedFrames` to the class with the highest mean log-likelihood per frame.

    There are no class priors, so class imbalance does not bias the decision.

    Parameters
    ----------
    vtln : VTLN, optional
        A `VTLN` to fit on the same samples, or None for no warp. A new sample is scored under each class with the
        factor estimated under that class, so its label is never needed.
    components : int
        The number of Gaussians in each mixture, from 1 to 32.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
        The labels.
    mixtures_ : list of WeightedGaussianMixture
        The model of each class.
    vtln_ : VTLN or None
        The fitted `VTLN`.

    Examples
    --------
    >>> import psyvox as pv
    >>> from psyvox.dsp.synthesis import Voice, vowel
    >>> signals = [vowel(Voice(breath=0.1), 1.0, name=name, seed=seed) for seed, name in enumerate("aiia")]
    >>> X = [pv.analyze(signal, sample_rate=16000).voiced_frames() for signal in signals]
    >>> pv.GMMClassifier(components=1).fit(X[:2], ["a", "i"]).predict(X[2:]).tolist()
    ['i', 'a']
    """

    def __init__(self, vtln: VTLN | None = None, *, components: int = DEFAULT_COMPONENT_COUNT) -> None:
        self.vtln = vtln
        self.components = components

    def fit(self, X: Iterable[VoicedFrames], y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit ``vtln``, then a mixture for each class.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The training recordings.
        y : array_like, shape (samples,)
            Their labels, of two or more classes.
        sample_weight : array_like of shape (samples,), optional
            Their weights. By default all speakers have equal weight, whatever their number of recordings or frames.

        Returns
        -------
        self
        """
        if not isinstance(self.vtln, VTLN | None):
            raise InputError(
                f"`vtln` is {self.vtln!r}. Give an estimator, such as VTLN('f3'), or None.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="vtln",
            )
        samples = validate_samples(X)
        vtln = None if self.vtln is None else clone(self.vtln).fit(samples, y, sample_weight)
        return self.fit_with_vtln(vtln, samples, y, sample_weight)

    def fit_with_vtln(
        self, vtln: VTLN | None, samples: Sequence[VoicedFrames], y: ArrayLike, sample_weight: ArrayLike | None
    ) -> Self:
        """Fit the mixtures with a pre-fitted `VTLN`, so that several classifiers can reuse one.

        Parameters
        ----------
        vtln : VTLN or None
            Already fitted on ``samples``.
        samples : sequence of VoicedFrames
            The validated training recordings.
        y, sample_weight
            As for `fit`.

        Returns
        -------
        self
        """
        if self.components not in range(1, _MAX_COMPONENTS + 1):
            raise InputError(
                f"`components` is {self.components!r}. Give an integer from 1 to {_MAX_COMPONENTS}.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="components",
            )
        self.classes_, class_indices, weights = validate_labels_and_weights(samples, y, sample_weight)
        if len(self.classes_) < 2:
            raise InputError(
                "`y` holds one class, and a classifier needs two or more.",
                code=ErrorCode.INVALID_PARAMETER,
                parameter="y",
            )
        self.max_frequency_hz_ = samples[0].max_frequency_hz
        self.vtln_ = vtln
        factors = vtln.factors_ if vtln else np.ones(len(samples))
        cepstra = self._compute_cepstra(select_training_frames(samples), factors)
        self.mixtures_ = [
            fit_class_mixture(cepstra, weights, np.flatnonzero(class_indices == class_index), int(self.components))
            for class_index in range(len(self.classes_))
        ]
        return self

    def compute_log_likelihood(self, X: Iterable[VoicedFrames]) -> FloatArray:
        """Compute each sample's mean log-likelihood per frame under each class.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The recordings.

        Returns
        -------
        ndarray, shape (samples, classes)
        """
        check_is_fitted(self)
        samples = validate_samples(X, self.max_frequency_hz_)
        class_factors = self.vtln_.estimate_class_factors(samples) if self.vtln_ else None
        return self.score_with_factors(class_factors, samples)

    def score_with_factors(self, class_factors: FloatArray | None, samples: Sequence[VoicedFrames]) -> FloatArray:
        """Return the result of `compute_log_likelihood`, using precomputed warp factors.

        Parameters
        ----------
        class_factors : ndarray of shape (samples, classes), or None
            The output of `VTLN.estimate_class_factors`; None for no warp.
        samples : sequence of VoicedFrames
            The validated recordings.

        Returns
        -------
        ndarray, shape (samples, classes)
        """
        log_mels = [sample.log_mel for sample in samples]
        frame_counts = [len(log_mel) for log_mel in log_mels]
        if class_factors is None:
            class_factors = np.ones((len(samples), len(self.classes_)))
        scores = []
        for class_index, mixture in enumerate(self.mixtures_):
            factors = class_factors[:, class_index]
            if class_index == 0 or not np.array_equal(factors, class_factors[:, class_index - 1], equal_nan=True):
                cepstra = np.hstack(self._compute_cepstra(log_mels, factors))
            scores.append(mixture.score(cepstra[None], frame_counts)[0])
        return np.transpose(scores)

    def decision_function(self, X: Iterable[VoicedFrames]) -> FloatArray:
        """Compute the decision scores.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The recordings.

        Returns
        -------
        ndarray, shape (samples,) or (samples, classes)
            For two classes, the second's mean log-likelihood minus the first's. For more, that of each class.
        """
        scores = self.compute_log_likelihood(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Iterable[VoicedFrames]) -> NDArray[Any]:
        """Return each sample's most likely class.

        Parameters
        ----------
        X : iterable of VoicedFrames
            The recordings.

        Returns
        -------
        ndarray, shape (samples,)
        """
        class_indices = self.compute_log_likelihood(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _compute_cepstra(self, log_mels: list[FloatArray], factors: FloatArray) -> list[FloatArray]:
        warp = self.vtln_.warp if self.vtln_ else "linear"
        return compute_warped_cepstra(log_mels, factors, warp, max_frequency_hz=self.max_frequency_hz_)
