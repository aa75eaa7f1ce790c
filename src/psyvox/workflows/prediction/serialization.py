"""Convert the parts of a trained model to and from the records of its file.

Each ``deserialize_`` function raises ValueError if the arrays of its record are inconsistent.
"""

import numpy as np

from psyvox.models.exported_model import ExportedModel, TreeEnsemble
from psyvox.models.preprocessing import Standardizer
from psyvox.schemas.model_file import ApplicabilityRecord, FeatureRangeRecord, ScorerRecord, TreesRecord
from psyvox.utils.typing import FloatArray, IntArray
from psyvox.workflows.prediction.applicability import ApplicabilityLimits, FeatureRange


def serialize_feature_range(feature_range: FeatureRange) -> FeatureRangeRecord:
    """Convert a feature range to its record.

    Parameters
    ----------
    feature_range : FeatureRange

    Returns
    -------
    FeatureRangeRecord
    """
    standardizer = feature_range.standardizer
    return {
        "columns": feature_range.columns,
        "standardiser": {
            "medians": standardizer.medians.tolist(),
            "means": standardizer.means.tolist(),
            "scales": standardizer.scales.tolist(),
        },
        "most_distance": feature_range.max_distance_sd,
        "most_missing": feature_range.max_missing_fraction,
    }


def deserialize_feature_range(record: FeatureRangeRecord) -> FeatureRange:
    """Invert `serialize_feature_range`.

    Parameters
    ----------
    record : FeatureRangeRecord

    Returns
    -------
    FeatureRange
    """
    columns = record["columns"]
    if not columns or len(set(columns)) != len(columns):
        raise ValueError("columns must be unique and not empty.")
    standardizer = Standardizer(
        medians=deserialize_vector(record["standardiser"]["medians"], len(columns)),
        means=deserialize_vector(record["standardiser"]["means"], len(columns)),
        scales=deserialize_vector(record["standardiser"]["scales"], len(columns)),
    )
    if (standardizer.scales <= 0).any():
        raise ValueError("scales must be positive.")
    return FeatureRange(columns, standardizer, record["most_distance"], record["most_missing"])


def serialize_applicability(limits: ApplicabilityLimits) -> ApplicabilityRecord:
    """Convert applicability limits to their record.

    Parameters
    ----------
    limits : ApplicabilityLimits

    Returns
    -------
    ApplicabilityRecord
    """
    return {
        "least_speech_s": limits.min_speech_s,
        "least_snr_db": limits.min_snr_db,
        "least_crest_db": limits.min_crest_db,
        "running_speech": limits.is_running_speech,
        "sound": serialize_feature_range(limits.acoustic_range),
    }


def deserialize_applicability(record: ApplicabilityRecord) -> ApplicabilityLimits:
    """Invert `serialize_applicability`.

    Parameters
    ----------
    record : ApplicabilityRecord

    Returns
    -------
    ApplicabilityLimits
    """
    return ApplicabilityLimits(
        min_speech_s=record["least_speech_s"],
        min_snr_db=record["least_snr_db"],
        min_crest_db=record["least_crest_db"],
        is_running_speech=record["running_speech"],
        acoustic_range=deserialize_feature_range(record["sound"]),
    )


def serialize_scorer(scorer: ExportedModel) -> ScorerRecord:
    """Convert a scorer to its record.

    Parameters
    ----------
    scorer : ExportedModel

    Returns
    -------
    ScorerRecord
        Without the standardizer, which the record of the feature range holds.
    """
    trees = scorer.trees
    return {
        "weights": scorer.weights.tolist(),
        "intercept": scorer.intercept,
        "trees": {
            "roots": trees.root_indices.tolist(),
            "features": trees.feature_indices.tolist(),
            "left": trees.left_children.tolist(),
            "numbers": trees.node_values.tolist(),
        },
    }


def deserialize_scorer(record: ScorerRecord, standardizer: Standardizer) -> ExportedModel:
    """Invert `serialize_scorer`.

    Parameters
    ----------
    record : ScorerRecord
    standardizer : Standardizer
        That of the model's feature range.

    Returns
    -------
    ExportedModel
    """
    feature_count = len(standardizer.means)
    weights = deserialize_vector(record["weights"], feature_count)
    trees = _deserialize_trees(record["trees"], feature_count)
    return ExportedModel(standardizer, weights, record["intercept"], trees)


def deserialize_vector(values: list[float], length: int) -> FloatArray:
    """Convert a stored list to an array.

    Parameters
    ----------
    values : list of float
    length : int
        The required number of values.

    Returns
    -------
    ndarray of float64, shape (length,)
    """
    if len(values) != length:
        raise ValueError(f"Expected {length} values, and found {len(values)}.")
    return np.array(values, np.float64)


def _deserialize_trees(record: TreesRecord, feature_count: int) -> TreeEnsemble:
    node_count = len(record["left"])
    root_indices = _deserialize_indices(record["roots"], stop=node_count)
    feature_indices = _deserialize_indices(record["features"], stop=feature_count)
    left_indices = _deserialize_indices(record["left"], stop=max(node_count - 1, 1))
    if len(feature_indices) != node_count:
        raise ValueError("features and left must have the same length.")
    is_leaf = left_indices == 0
    if not (is_leaf | (left_indices > np.arange(node_count))).all():
        raise ValueError("A child's index must exceed its parent's, so that every traversal terminates.")
    return TreeEnsemble(root_indices, feature_indices, left_indices, deserialize_vector(record["numbers"], node_count))


def _deserialize_indices(values: list[int], *, stop: int) -> IntArray:
    indices = np.array(values, np.int64)
    if ((indices < 0) | (indices >= stop)).any():
        raise ValueError(f"Indices must lie in range({stop}).")
    return indices
