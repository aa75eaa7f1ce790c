"""Random forests that bootstrap speakers, not rows. All minimum node sizes share one fully grown forest.

scikit-learn sorts each feature again in every node, and its overhead dominates for trees as small as a study's.
"""

from typing import Self

import numpy as np

from psyvox.models.base import ModelFamily
from psyvox.utils.jit import inline, kernel
from psyvox.utils.typing import BoolArray, FloatArray, IntArray

TREE_COUNT = 100
GRID = tuple(
    {"classifier": "random forest", "least_node": min_fraction} for min_fraction in (0.6, 0.4, 0.25, 0.15, 0.1, 0.05, 0)
)

U64 = np.uint64
_GAIN_TOLERANCE = 1e-12  # prevents rounding error from deciding between equal splits
# Knuth's linear congruential generator.
_LCG_MULTIPLIER = 6364136223846793005
_LCG_INCREMENT = 1442695040888963407
# Indices into the last axis of ``node_values`` and of ``node_links``.
_NODE_WEIGHT, _CASE_FRACTION, _THRESHOLD = range(3)
_SPLIT_FEATURE, _LEFT_CHILD = range(2)


class RandomForests(ModelFamily):
    """Random forests that differ in ``least_node``: a node with a smaller fraction of the speakers is a leaf.

    Each split evaluates ``sqrt(n_features)`` features by Gini impurity, which for ratings from 0 to 1 is the variance.
    """

    def fit(self, x: FloatArray, y: BoolArray, *, sample_weight: FloatArray, speakers: IntArray) -> Self:
        """Grow the forest; see `ModelFamily.fit`."""
        rng = np.random.default_rng(self.seed)
        speaker_indices = np.unique(speakers, return_inverse=True)[1]
        speaker_count = speaker_indices.max() + 1
        draw_counts = rng.multinomial(speaker_count, np.full(speaker_count, 1 / speaker_count), TREE_COUNT)
        weights = sample_weight * draw_counts[:, speaker_indices]
        self.trees_ = grow_trees(x, y, weights, max_features=int(np.sqrt(x.shape[1])), seed=int(rng.integers(2**62)))
        return self

    def decision_function(self, x: FloatArray) -> FloatArray:
        """Compute the mean case fraction of the leaves that each row reaches, shape (n_rows, n_candidates)."""
        min_fractions = np.array([hyperparameters["least_node"] for hyperparameters in self.parameter_grid], np.float64)
        descending_order = np.argsort(-min_fractions)
        feature_columns = np.ascontiguousarray(x.T, np.float64)
        votes = _accumulate_votes(*self.trees_, feature_columns, min_fractions[descending_order])
        return votes[np.argsort(descending_order)].T

    def export_nodes(self, leaf_scale: float) -> tuple[IntArray, IntArray, FloatArray, IntArray]:
        """Concatenate the pruned trees of the first candidate.

        Parameters
        ----------
        leaf_scale : float
            Factor by which the leaf values are multiplied.

        Returns
        -------
        feature_indices, left_children, node_values : ndarray, shape (n_nodes,)
            Split feature, left child (0 in a leaf), and threshold or leaf value of each node.
        root_indices : ndarray of int, shape (n_trees,)
        """
        tree_count = len(self.trees_[0])
        exported_nodes: list[tuple[int, int, float]] = []
        root_indices = []
        for tree_values, tree_links in zip(*self.trees_, strict=True):
            root_indices.append(len(exported_nodes))
            min_split_weight = self.parameter_grid[0]["least_node"] * tree_values[0, _NODE_WEIGHT]
            node_queue = [0]
            for node in node_queue:
                left_child = tree_links[node, _LEFT_CHILD]
                if left_child and tree_values[node, _NODE_WEIGHT] >= min_split_weight:
                    child_index = root_indices[-1] + len(node_queue)
                    threshold = tree_values[node, _THRESHOLD]
                    exported_nodes.append((tree_links[node, _SPLIT_FEATURE], child_index, threshold))
                    node_queue += [left_child, left_child + 1]
                else:
                    exported_nodes.append((0, 0, leaf_scale * tree_values[node, _CASE_FRACTION] / tree_count))
        feature_indices, left_children, node_values = np.array(exported_nodes).T
        return feature_indices.astype(np.int64), left_children.astype(np.int64), node_values, np.array(root_indices)


def grow_trees(
    x: FloatArray, y: BoolArray, weights: FloatArray, *, max_features: int, seed: int
) -> tuple[FloatArray, IntArray]:
    """Grow one unpruned decision tree for each row of ``weights``.

    Parameters
    ----------
    x : ndarray, shape (n_rows, n_features)
        Finite feature values.
    y : ndarray, shape (n_rows,)
        Classes, or ratings from 0 to 1.
    weights : ndarray, shape (n_trees, n_rows)
        Row weights; 0 excludes a row from a tree.
    max_features : int
        Number of non-constant features to evaluate at each split.
    seed : int
        Seed of the feature sampling.

    Returns
    -------
    node_values : ndarray, shape (n_trees, n_nodes, 3)
        Weight, case fraction and threshold of each node.
    node_links : ndarray of int, shape (n_trees, n_nodes, 2)
        Split feature and left child of each node; 0 in a leaf. The right child has the next index.
    """
    sort_order = np.ascontiguousarray(np.argsort(x.T), np.uint32)  # unsigned indices need no wraparound check
    ranks = np.empty_like(sort_order)
    np.put_along_axis(ranks, sort_order, np.arange(len(x)), axis=1)
    node_values = np.zeros((len(weights), 2 * len(x), 3))
    node_links = np.zeros((len(weights), 2 * len(x), 2), np.int32)
    sorted_values = np.ascontiguousarray(np.take_along_axis(x.T, sort_order, axis=1), np.float64)
    targets = y.astype(np.float64)
    weights = np.ascontiguousarray(weights)
    _fill_tree_nodes(sorted_values, sort_order, ranks, targets, weights, max_features, seed, node_values, node_links)
    return node_values, node_links


@kernel
def _fill_tree_nodes(
    sorted_values: FloatArray,
    sort_order: IntArray,
    ranks: IntArray,
    y: FloatArray,
    weights: FloatArray,
    max_features: int,
    seed: int,
    node_values: FloatArray,
    node_links: IntArray,
) -> None:
    """Grow each tree breadth first into ``node_values`` and ``node_links``."""
    row_indices = np.empty(len(y), np.uint32)
    node_spans = np.empty((2 * len(y), 2), np.int64)  # start and stop of each node in row_indices
    weighted_residuals = np.empty(len(y))
    sorted_ranks = np.empty(len(y) + 64, np.uint32)
    feature_order = np.arange(len(sorted_values))
    rank_bitset = np.zeros(len(y) // 64 + 1, U64)
    rng_state = U64(seed)
    for tree in range(len(weights)):
        row_weights = weights[tree]
        node_count = 1
        node = -1
        node_spans[0, 0] = 0
        node_spans[0, 1] = 0
        for row in range(len(y)):
            row_indices[node_spans[0, 1]] = row
            node_spans[0, 1] += row_weights[row] > 0
        while node + 1 < node_count:
            node += 1
            node_rows = row_indices[node_spans[node, 0] : node_spans[node, 1]]
            total_weight = 0.0
            case_weight = 0.0
            target_sum = 0.0
            for row in node_rows:
                total_weight += row_weights[row]
                case_weight += row_weights[row] * y[row]
                target_sum += y[row]
            node_values[tree, node, _NODE_WEIGHT] = total_weight
            node_values[tree, node, _CASE_FRACTION] = case_weight / total_weight
            for row in node_rows:
                weighted_residuals[row] = row_weights[row] * (y[row] - case_weight / total_weight)

            best_gain = -1.0
            best_feature = 0
            last_left_rank = 0
            evaluated_count = 0
            is_impure = 0 < target_sum < len(node_rows)
            for i in range(len(feature_order) if is_impure else 0):
                # One step of a Fisher-Yates shuffle.
                rng_state = rng_state * U64(_LCG_MULTIPLIER) + U64(_LCG_INCREMENT)
                j = i + np.int64((rng_state >> U64(32)) * U64(len(feature_order) - i) >> U64(32))
                feature = feature_order[j]
                feature_order[j] = feature_order[i]
                feature_order[i] = feature
                _sort_ranks(ranks, feature, node_rows, rank_bitset, sorted_ranks)
                gain, split_index = _find_best_split(
                    sorted_values, sort_order, feature, sorted_ranks, len(node_rows), row_weights, weighted_residuals,
                    total_weight,
                )  # fmt: skip
                if gain > best_gain + _GAIN_TOLERANCE:
                    best_gain = gain
                    best_feature = feature
                    last_left_rank = sorted_ranks[split_index]
                    left_value = sorted_values[feature, last_left_rank]
                    right_value = sorted_values[feature, sorted_ranks[split_index + 1]]
                    node_values[tree, node, _THRESHOLD] = (left_value + right_value) / 2
                evaluated_count += gain >= 0
                if evaluated_count == max_features:
                    break
            if best_gain < 0:
                continue

            left_count = 0
            for i in range(len(node_rows)):  # branchless partition
                swapped_row = node_rows[i]
                node_rows[i] = node_rows[left_count]
                node_rows[left_count] = swapped_row
                left_count += ranks[best_feature, swapped_row] <= last_left_rank
            node_links[tree, node, _SPLIT_FEATURE] = best_feature
            node_links[tree, node, _LEFT_CHILD] = node_count
            node_spans[node_count, 0] = node_spans[node, 0]
            node_spans[node_count + 1, 1] = node_spans[node, 1]
            node_spans[node_count, 1] = node_spans[node_count + 1, 0] = node_spans[node, 0] + left_count
            node_count += 2


@inline
def _sort_ranks(
    ranks: IntArray, feature: int, node_rows: IntArray, rank_bitset: IntArray, sorted_ranks: IntArray
) -> None:
    """Write the ranks of ``node_rows`` to ``sorted_ranks`` in ascending order, by setting and scanning a bitset."""
    for row in node_rows:
        rank = U64(ranks[U64(feature), row])
        rank_bitset[rank >> U64(6)] |= U64(1) << (rank & U64(63))
    output_index = U64(0)
    for word_index in range(len(rank_bitset)):
        remaining_bits = rank_bitset[word_index]
        rank_bitset[word_index] = 0
        output_stop = output_index + _count_set_bits(remaining_bits)
        # Unrolled by 4 and writing past output_stop, because a branch per bit would often be mispredicted.
        while True:
            for i in range(4):
                trailing_zero_count = _count_set_bits(~remaining_bits & (remaining_bits - U64(1)))
                sorted_ranks[output_index + U64(i)] = U64(64 * word_index) + trailing_zero_count
                remaining_bits &= remaining_bits - U64(1)
            output_index += U64(4)
            if output_index >= output_stop:
                break
        output_index = output_stop


@inline
def _count_set_bits(bits: U64) -> U64:
    """Return the population count of ``bits``. The compiler reduces this idiom to one instruction."""
    bits -= (bits >> U64(1)) & U64(0x5555555555555555)
    bits = (bits & U64(0x3333333333333333)) + ((bits >> U64(2)) & U64(0x3333333333333333))
    return ((bits + (bits >> U64(4))) & U64(0x0F0F0F0F0F0F0F0F)) * U64(0x0101010101010101) >> U64(56)


@inline
def _find_best_split(
    sorted_values: FloatArray,
    sort_order: IntArray,
    feature: int,
    sorted_ranks: IntArray,
    row_count: int,
    row_weights: FloatArray,
    weighted_residuals: FloatArray,
    total_weight: float,
) -> tuple[float, int]:
    """Return the best gain of ``feature`` (-1 if it is constant), and the last left index into ``sorted_ranks``."""
    best_gain = -1.0
    best_index = 0
    left_weight = 0.0
    left_residual = 0.0
    feature_index = U64(feature)
    for i in range(row_count - 1):
        rank = sorted_ranks[i]
        row = sort_order[feature_index, rank]
        left_weight += row_weights[row]
        left_residual += weighted_residuals[row]
        if (
            left_residual * left_residual > (best_gain + _GAIN_TOLERANCE) * left_weight * (total_weight - left_weight)
            and sorted_values[feature_index, sorted_ranks[i + 1]] > sorted_values[feature_index, rank]
        ):
            best_gain = left_residual * left_residual / (left_weight * (total_weight - left_weight))
            best_index = i
    return best_gain, best_index


@kernel
def _accumulate_votes(
    node_values: FloatArray, node_links: IntArray, feature_columns: FloatArray, min_fractions: FloatArray
) -> FloatArray:
    """Return the mean leaf case fraction of each row, for each of the descending ``min_fractions``.

    All rows traverse a tree together. Traversing one row at a time would stall on unpredictable branches.
    """
    votes = np.zeros((len(min_fractions), feature_columns.shape[1]))
    row_indices = np.empty(feature_columns.shape[1], np.uint32)
    # Start and stop of each node in row_indices, and the first candidate whose pruned tree contains the node.
    node_spans = np.zeros((node_values.shape[1], 3), np.int64)
    for tree in range(len(node_values)):
        for row in range(len(row_indices)):
            row_indices[row] = row
        node_spans[0, 1] = len(row_indices)
        node = 0
        node_count = 1
        while node < node_count:
            start = node_spans[node, 0]
            stop = node_spans[node, 1]
            candidate_index = node_spans[node, 2]
            left_child = node_links[tree, node, _LEFT_CHILD]
            while candidate_index < len(min_fractions) and not (
                left_child
                and node_values[tree, node, _NODE_WEIGHT]
                >= min_fractions[candidate_index] * node_values[tree, 0, _NODE_WEIGHT]
            ):
                for i in range(U64(start), U64(stop)):
                    votes[candidate_index, row_indices[i]] += node_values[tree, node, _CASE_FRACTION] / len(node_values)
                candidate_index += 1
            if left_child:
                feature = U64(node_links[tree, node, _SPLIT_FEATURE])
                threshold = node_values[tree, node, _THRESHOLD]
                left_stop = U64(start)
                for i in range(U64(start), U64(stop)):  # branchless partition
                    swapped_row = row_indices[i]
                    row_indices[i] = row_indices[left_stop]
                    row_indices[left_stop] = swapped_row
                    left_stop += U64(feature_columns[feature, swapped_row] <= threshold)
                node_spans[left_child, 0] = start
                node_spans[left_child, 1] = left_stop
                node_spans[left_child + 1, 0] = left_stop
                node_spans[left_child + 1, 1] = stop
                node_spans[left_child, 2] = candidate_index
                node_spans[left_child + 1, 2] = candidate_index
                node_count += 2
            node += 1
    return votes


FAMILY = RandomForests
