"""The rows of the VTLN paper's Table 2 as one model family: for a study's model selection, and for the replication."""

from collections.abc import Hashable
from copy import copy
from typing import Self

import numpy as np

from psyvox.models.base import Hyperparameters, ModelFamily, Samples
from psyvox.models.vtln.classifier import GMMClassifier
from psyvox.models.vtln.training_data import validate_samples
from psyvox.models.vtln.transformer import VTLN
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

_UNWARPED_PARAMETERS = {"classifier": "Gaussian mixture", "warp": "none"}
_WARPS_BY_METHOD = {
    "likelihood": ("linear", "nonlinear"),
    "f3": ("linear", "nonlinear"),
    "slope": ("linear",),
    "f3_f4": ("linear",),
}
VTLN_PARAMETER_GRID: tuple[Hyperparameters, ...] = (
    _UNWARPED_PARAMETERS,
    *(
        _UNWARPED_PARAMETERS | {"warp": warp, "estimate": method}
        for method, warps in _WARPS_BY_METHOD.items()
        for warp in warps
    ),
)
"""The hyperparameters of the sex-independent rows."""


class VTLNMixtureFamily(ModelFamily):
    """A `GMMClassifier` for each set of hyperparameters, which may also hold `VTLN`'s ``by_sex`` and ``voices``."""

    def fit(self, x: Samples, y: BoolArray, *, sample_weight: FloatArray, speakers: IntArray) -> Self:
        """Fit the classifiers on the rows that have frames. None is fitted if those rows lack a class.

        Parameters
        ----------
        x : ndarray of object, shape (rows,)
            `VoicedFrames`, or None where missing.
        y : ndarray of bool, shape (rows,)
            True for a case.
        sample_weight : ndarray, shape (rows,)
            The weight of each row.
        speakers : ndarray of int, shape (rows,)
            Unused.

        Returns
        -------
        self
        """
        has_frames = _find_rows_with_frames(x)
        samples = list(x[has_frames])
        labels = y[has_frames]
        weights = sample_weight[has_frames]
        self.vtln_cache_: dict[Hashable, VTLN] = {}  # classifiers that differ only in the warp reuse one fit
        self.classifiers_: list[tuple[Hashable, GMMClassifier]] = []
        if len(set(labels)) != 2:
            return self
        for hyperparameters in self.parameter_grid:
            cache_key = None
            vtln = None
            if "estimate" in hyperparameters:
                method = hyperparameters["estimate"]
                by_sex = hyperparameters.get("by_sex", False) and any(sample.sex for sample in samples)
                voices = hyperparameters.get("voices", "all")
                cache_key = (method, by_sex, voices)
                if cache_key not in self.vtln_cache_:
                    estimator = VTLN(method, by_sex=by_sex, voices=voices)
                    self.vtln_cache_[cache_key] = estimator.fit(samples, labels, weights)
                vtln = copy(self.vtln_cache_[cache_key])
                vtln.warp = hyperparameters["warp"]
            classifier = GMMClassifier(vtln).fit_with_vtln(vtln, samples, labels, weights)
            self.classifiers_.append((cache_key, classifier))
        return self

    def decision_function(self, x: Samples) -> FloatArray:
        """Compute the mean log-likelihood ratio of case to control.

        Parameters
        ----------
        x : ndarray of object, shape (rows,)
            `VoicedFrames`, or None where missing.

        Returns
        -------
        ndarray, shape (rows, classifiers)
            0, which favours neither class, for a row without frames.
        """
        scores = np.zeros((len(x), len(self.parameter_grid)))
        has_frames = _find_rows_with_frames(x)
        if not has_frames.any() or not self.classifiers_:
            return scores
        _, first_classifier = self.classifiers_[0]
        samples = validate_samples(x[has_frames], first_classifier.max_frequency_hz_)
        factors_by_key = {key: vtln.estimate_class_factors(samples) for key, vtln in self.vtln_cache_.items()}
        for column, (cache_key, classifier) in enumerate(self.classifiers_):
            log_likelihoods = classifier.score_with_factors(factors_by_key.get(cache_key), samples)
            scores[has_frames, column] = np.diff(log_likelihoods)[:, 0]
        return scores


def _find_rows_with_frames(x: Samples) -> BoolArray:
    return np.array([sample is not None for sample in x])
