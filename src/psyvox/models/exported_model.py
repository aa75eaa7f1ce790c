"""A fitted model exported as arrays: a linear term and decision trees. Scoring needs no estimator classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from psyvox.models.base import Hyperparameters, ModelFamily
from psyvox.models.classifiers.forest import RandomForests
from psyvox.models.classifiers.logistic import RidgeLogistic
from psyvox.models.classifiers.svm import SupportVectorMachines
from psyvox.models.ensemble import AveragingEnsemble
from psyvox.models.kernels import LINEAR_KERNEL, get_kernel_parameters
from psyvox.models.pipeline import ModelPipeline
from psyvox.models.preprocessing import Standardizer
from psyvox.models.ridge import KernelRidge
from psyvox.utils.typing import FloatArray, IntArray

_EXPORTABLE_FAMILIES = (RandomForests, RidgeLogistic, SupportVectorMachines, KernelRidge)


def is_exportable(family_class: type[ModelFamily], hyperparameters: Hyperparameters) -> bool:
    """Return whether a candidate can be exported without disclosing training data.

    A nonlinear kernel model stores its training rows, and a mixture component can model one participant's voice.

    Parameters
    ----------
    family_class : type
        Family of the candidate.
    hyperparameters : mapping
        Hyperparameters of the candidate.

    Returns
    -------
    bool
    """
    return family_class in _EXPORTABLE_FAMILIES and get_kernel_parameters(hyperparameters) == LINEAR_KERNEL


@dataclass(frozen=True)
class TreeEnsemble:
    """The concatenated nodes of an ensemble of decision trees.

    Attributes
    ----------
    root_indices : ndarray of int, shape (n_trees,)
        Index of each tree's root node.
    feature_indices : ndarray of int, shape (n_nodes,)
        Index of the feature that each node splits on.
    left_children : ndarray of int, shape (n_nodes,)
        Index of the left child; 0 in a leaf. A row above the threshold goes to the node at the next index.
    node_values : ndarray, shape (n_nodes,)
        Threshold of an internal node, or a leaf's contribution to the score.
    """

    root_indices: IntArray
    feature_indices: IntArray
    left_children: IntArray
    node_values: FloatArray

    def __call__(self, standardized_x: FloatArray) -> FloatArray:
        """Sum the leaf values of each row over the trees.

        Parameters
        ----------
        standardized_x : ndarray, shape (n_rows, n_features)

        Returns
        -------
        ndarray, shape (n_rows,)
        """
        node_indices = np.tile(self.root_indices, (len(standardized_x), 1))
        while (left_children := self.left_children[node_indices]).any():
            feature_values = np.take_along_axis(standardized_x, self.feature_indices[node_indices], axis=1)
            is_above_threshold = feature_values > self.node_values[node_indices]
            node_indices = np.where(left_children, left_children + is_above_threshold, node_indices)
        return self.node_values[node_indices].sum(axis=1)

    def __add__(self, other: Self) -> Self:
        node_offset = len(self.left_children)
        shifted_children = np.where(other.left_children, other.left_children + node_offset, 0)
        shifted_trees = replace(other, root_indices=other.root_indices + node_offset, left_children=shifted_children)
        field_pairs = zip(vars(self).values(), vars(shifted_trees).values(), strict=True)
        return type(self)(*map(np.concatenate, field_pairs))


_EMPTY_TREES = TreeEnsemble(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class ExportedModel:
    """An exported model that reproduces the scores of a fitted model.

    No reduction runs across rows, so a row's score is bit-identical in any batch.

    Attributes
    ----------
    standardizer : Standardiser
        Imputation and scaling of the features.
    weights : ndarray, shape (n_features,)
        Coefficients of the linear term.
    intercept : float
        Constant term.
    trees : Trees
        Decision trees, whose sum is added to the linear term.
    """

    standardizer: Standardizer
    weights: FloatArray
    intercept: float
    trees: TreeEnsemble

    @classmethod
    def from_model(cls, model: ModelPipeline | AveragingEnsemble) -> Self:
        """Export a fitted model.

        Parameters
        ----------
        model : Model or AveragedModel
            A model of one candidate that satisfies `is_exportable`, or an ensemble of such models.

        Returns
        -------
        PortableModel
        """
        full_model = model if isinstance(model, ModelPipeline) else model.full_model_
        subset_models = [] if isinstance(model, ModelPipeline) else model.subset_models_
        ensemble_members = [(full_model, 0, 0.5 if subset_models else 1.0)]
        column_offset = 0
        for subset_model in subset_models:
            ensemble_members.append((subset_model, column_offset, 0.5 / len(subset_models)))
            column_offset += len(subset_model.standardizer_.means)

        coefficients = np.zeros(len(full_model.standardizer_.means))
        intercept = 0.0
        trees = _EMPTY_TREES
        for member_model, column_offset, ensemble_weight in ensemble_members:
            (family,) = member_model.families_
            gain = ensemble_weight * member_model.score_gains_[0]
            column_count = len(member_model.standardizer_.means)
            intercept -= gain * member_model.score_means_[0]
            if isinstance(family, RandomForests):
                feature_indices, left_children, node_values, root_indices = family.export_nodes(gain)
                trees += TreeEnsemble(root_indices, feature_indices + column_offset, left_children, node_values)
            else:
                # A linear function is determined by its values at the origin and at the unit vectors.
                probe_scores = family.decision_function(np.eye(column_count + 1, column_count, -1))[:, 0]
                origin_score = probe_scores[0]
                coefficients[column_offset : column_offset + column_count] += gain * (probe_scores[1:] - origin_score)
                intercept += gain * origin_score
        return cls(full_model.standardizer_, coefficients, float(intercept), trees)

    def __call__(self, x: FloatArray) -> FloatArray:
        """Compute the score of each row.

        Parameters
        ----------
        x : ndarray, shape (n_rows, n_features)
            Raw features; NaN where missing.

        Returns
        -------
        ndarray, shape (n_rows,)
        """
        standardized_x = np.ascontiguousarray(self.standardizer(x))
        return (standardized_x * self.weights).sum(axis=1) + self.intercept + self.trees(standardized_x)
