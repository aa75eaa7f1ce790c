"""Validation, weighting and batching of the training data of `VTLN` and `GMMClassifier`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from psyvox.analysis.voiced_frames import VoicedFrames
from psyvox.errors import ErrorCode, InputError
from psyvox.models.vtln.gaussian_mixture import WeightedGaussianMixture
from psyvox.stats.outcome import compute_speaker_weights
from psyvox.utils.typing import FloatArray, IntArray

# The paper's 30 speakers have at most this many frames. A mixture of 59 parameters gains nothing from more.
_MAX_TRAINING_FRAMES = 90_000
_MIN_FRAMES_PER_SAMPLE = 100
_BATCH_FRAMES = 1500  # the cepstra of this many frames under every factor of a grid fit in the CPU cache


def validate_samples(samples: Iterable[VoicedFrames], max_frequency_hz: float | None = None) -> list[VoicedFrames]:
    """Check that the samples are non-empty `VoicedFrames` with one bandwidth.

    Parameters
    ----------
    samples : iterable of VoicedFrames
        The ``X`` of an estimator.
    max_frequency_hz : float, optional
        The required ``max_frequency_hz``: that of the training samples.

    Returns
    -------
    list of VoicedFrames
    """
    sample_list = list(samples) if isinstance(samples, Iterable) else []
    if not sample_list or not all(isinstance(sample, VoicedFrames) and len(sample.log_mel) for sample in sample_list):
        raise InputError(
            "`X` must be a list of the VoicedFrames of one or more recordings, as from psyvox.extract_frames. Omit "
            "the rows whose status is not 'ok'. If their band ends short of 5000 Hz, lower `bandwidth_hz`.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="X",
        )
    limits_hz = {sample.max_frequency_hz for sample in sample_list} | {
        max_frequency_hz or sample_list[0].max_frequency_hz
    }
    if len(limits_hz) > 1:
        raise InputError(
            f"These frames span different bands. Extract them all with `bandwidth_hz` set to {min(limits_hz):g}.",
            code=ErrorCode.INCOMPATIBLE_FEATURES,
        )
    return sample_list


def encode_speakers(samples: Sequence[VoicedFrames]) -> IntArray:
    """Number the speakers from 0, in order of first appearance.

    Parameters
    ----------
    samples : sequence of VoicedFrames
        A sample whose ``speaker`` is None is a separate speaker.

    Returns
    -------
    ndarray of int, shape (samples,)
    """
    index_by_key: dict[object, int] = {}
    # A speaker is wrapped in a tuple, so that an integer ID cannot equal a row number.
    speaker_keys = [row if sample.speaker is None else (sample.speaker,) for row, sample in enumerate(samples)]
    return np.array([index_by_key.setdefault(key, len(index_by_key)) for key in speaker_keys])


def validate_labels_and_weights(
    samples: Sequence[VoicedFrames], y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[IntArray, IntArray, FloatArray]:
    """Check and encode the labels, and check or compute the sample weights.

    Parameters
    ----------
    samples : sequence of VoicedFrames
        The recordings.
    y : array_like, shape (samples,)
        Their labels.
    sample_weight : array_like of shape (samples,), or None
        Their positive weights. With None, every speaker has the same total weight.

    Returns
    -------
    classes : ndarray, shape (classes,)
        The sorted distinct labels.
    class_indices : ndarray of int, shape (samples,)
        The index of each label in ``classes``.
    weights : ndarray, shape (samples,)
    """
    labels = np.asarray(y)
    weights = (
        compute_speaker_weights(encode_speakers(samples)) if sample_weight is None else np.asarray(sample_weight, float)
    )
    if labels.shape != (len(samples),) or pd.isna(labels).any() or "" in labels.tolist():
        raise InputError(
            f"`y` needs a label for each of the {len(samples)} samples. Leave out those that have none.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="y",
        )
    if weights.shape != labels.shape or not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError(
            f"`sample_weight` needs a number above 0 for each of the {len(samples)} samples.",
            code=ErrorCode.INVALID_PARAMETER,
            parameter="sample_weight",
        )
    classes, class_indices = np.unique(labels, return_inverse=True)
    return classes, class_indices, weights


def compute_frame_limit(total_frame_count: int, sample_count: int) -> int:
    """Compute the frame limit per sample that gives about ``total_frame_count`` frames in all.

    Parameters
    ----------
    total_frame_count : int
        The limit for all samples together.
    sample_count : int
        The number of samples.

    Returns
    -------
    int
        At least 100.
    """
    return max(total_frame_count // sample_count, _MIN_FRAMES_PER_SAMPLE)


def select_training_frames(samples: Sequence[VoicedFrames]) -> list[FloatArray]:
    """Return each sample's filter outputs, evenly subsampled if the corpus has more frames than a mixture needs.

    Parameters
    ----------
    samples : sequence of VoicedFrames
        The training recordings.

    Returns
    -------
    list of ndarray, each of shape (frames, 16)
    """
    max_frame_count = compute_frame_limit(_MAX_TRAINING_FRAMES, len(samples))
    return [sample.subsample_frames(max_frame_count).log_mel for sample in samples]


def iterate_batches(
    log_mels: Sequence[FloatArray], rows: Sequence[int]
) -> Iterator[tuple[IntArray, FloatArray, list[int]]]:
    """Group selected samples into batches of about 1,500 frames.

    Parameters
    ----------
    log_mels : sequence of ndarray, each of shape (frames, 16)
        The filter outputs of every sample.
    rows : sequence of int
        The indices of the selected samples.

    Yields
    ------
    batch_rows : ndarray of int
        The indices of the batch's samples.
    log_mel : ndarray, shape (frames, 16)
        Their concatenated filter outputs.
    frame_counts : list of int
        The number of frames of each.
    """
    cumulative_frame_counts = np.cumsum([len(log_mels[row]) for row in rows])
    split_indices = np.flatnonzero(np.diff(cumulative_frame_counts // _BATCH_FRAMES)) + 1
    for batch_rows in np.split(np.array(rows), split_indices):
        batch_log_mels = [log_mels[row] for row in batch_rows]
        yield batch_rows, np.concatenate(batch_log_mels), [len(log_mel) for log_mel in batch_log_mels]


def fit_class_mixture(
    cepstra: Sequence[FloatArray], weights: FloatArray, rows: IntArray, component_count: int
) -> WeightedGaussianMixture:
    """Fit a mixture to selected samples, dividing each sample's weight equally among its frames.

    Parameters
    ----------
    cepstra : sequence of ndarray, each of shape (4, frames)
        The cepstra of every sample.
    weights : ndarray, shape (samples,)
        The weight of every sample.
    rows : ndarray of int
        The indices of the selected samples.
    component_count : int
        The number of Gaussians.

    Returns
    -------
    WeightedGaussianMixture
    """
    class_cepstra = [cepstra[row] for row in rows]
    frame_counts = np.array([sample_cepstra.shape[1] for sample_cepstra in class_cepstra])
    frame_weights = np.repeat(weights[rows] / frame_counts, frame_counts)
    return WeightedGaussianMixture.fit(np.hstack(class_cepstra), frame_weights, component_count)
