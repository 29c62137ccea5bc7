"""Batched fitting and prediction of small ensembles of fully grown Gini trees.

All trees grow in lockstep, depth first as scikit-learn's do, so that a tree's n-th
split can use the features that the real one would draw for it. A node carries its
queries as a bit set, which makes prediction a few bitwise operations for each split.
"""

import numpy as np

from ..._numerics.rows import Array
from ..._numerics.voting import find_top_classes

_FEATURE_THRESHOLD = np.float32(1e-7)  # scikit-learn does not split between closer values.


def replay_feature_draws(seeds: Array, n_features: int, n_drawn: int, n_splits: int) -> Array:
    """Return the order in which each split of each tree evaluates the features.

    This follows scikit-learn's partial shuffle and its xorshift generator, and is exact
    until a feature is constant in a node.
    """
    state, trees = np.maximum(seeds, 1).astype(np.uint32), np.arange(len(seeds))
    features = np.tile(np.arange(n_features), (len(seeds), 1))
    draws = np.empty((len(seeds), n_splits, n_features), np.intp)
    for split in range(n_splits):
        for last in range(n_features - 1, n_features - 1 - n_drawn, -1):
            state ^= state << 13
            state ^= state >> 17
            state ^= state << 5
            drawn = state % 2**31 % (last + 1)
            swapped = features[trees, drawn]
            features[trees, drawn], features[trees, last] = features[trees, last], swapped
        draws[:, split] = features[:, ::-1]
    return draws


class QuerySets:
    """The queries at or below any threshold, as bit sets."""

    def __init__(self, queries: Array) -> None:
        self.count, n_features = queries.shape
        order = queries.astype(np.float32).argsort(axis=0).T
        self._values = np.take_along_axis(queries.astype(np.float32).T, order, 1).astype(np.float64)
        singletons = np.zeros((n_features, self.count + 1, -(-self.count // 64)), np.uint64)
        index = np.arange(n_features)[:, None], np.arange(1, self.count + 1), order // 64
        singletons[index] = np.uint64(1) << (order % 64).astype(np.uint64)
        self._prefixes = np.bitwise_or.accumulate(singletons, axis=1, out=singletons)
        self.full_set = self._prefixes[0, -1]

    def select_below(self, features: Array, thresholds: Array) -> Array:
        counts = np.empty(len(features), np.intp)
        for feature, values in enumerate(self._values):
            indices = np.flatnonzero(features == feature)
            counts[indices] = values.searchsorted(thresholds[indices], side="right")
        return self._prefixes[features, counts]


def _find_best_splits(
    values: Array, labels: Array, weights: Array, n_classes: int
) -> tuple[Array, Array]:
    """Return the quality and threshold of the best split of each column of sorted rows."""
    left = right = squares_left = squares_right = np.zeros(())
    for label in range(n_classes):
        cumulative = _accumulate_rows(np.add, weights * (labels == label))
        remaining = cumulative[-1] - cumulative
        left, right = left + cumulative, right + remaining
        squares_left = squares_left + cumulative * cumulative
        squares_right = squares_right + remaining * remaining
    # The next value in the node, past the rows that are not in it.
    node_values = np.where(weights > 0, values, np.inf)
    next_values = _accumulate_rows(np.minimum, node_values[::-1])[::-1][1:]
    is_distinct = next_values > values[:-1] + _FEATURE_THRESHOLD
    allowed = (weights[:-1] > 0) & is_distinct & (next_values < np.inf)
    with np.errstate(invalid="ignore", divide="ignore"):
        # Written as scikit-learn does, since its rounding decides between equal splits.
        left_impurity = 1 - squares_left / (left * left)
        quality = -right * (1 - squares_right / (right * right)) - left * left_impurity
    quality = np.where(allowed, quality[:-1], -np.inf)
    index = quality.argmax(axis=0), np.arange(values.shape[1])
    return quality[index], (values[index].astype(np.float64) + next_values[index]) / 2


def _accumulate_rows(function: np.ufunc, array: Array) -> Array:
    """Accumulate down the rows in place. ``accumulate`` is slow along a short axis."""
    for i in range(1, len(array)):
        function(array[i - 1], array[i], out=array[i])
    return array


def predict_trees(
    X: Array,
    y: Array,
    counts: Array,
    queries: QuerySets,
    n_classes: int,
    draws: Array,
    n_drawn: int,
) -> Array:
    """Grow a tree for each row of ``counts[i]`` on set i; return its vote for each query."""
    count, n_trees, m = counts.shape
    X = X.astype(np.float32)
    order = X.argsort(axis=1, kind="stable")
    # Slots run down the first axis, and (set, feature) or trees along the second.
    sorted_X = np.take_along_axis(X, order, 1).swapaxes(0, 1).reshape(m, -1)
    sorted_y = np.take_along_axis(y[:, :, None].astype(np.int16), order, 1)
    sorted_y, order = sorted_y.swapaxes(0, 1).reshape(m, -1), order.swapaxes(0, 1).reshape(m, -1)
    n_features, total = X.shape[2], count * n_trees
    columns, labels = X.transpose(0, 2, 1).reshape(-1, m), np.repeat(y, n_trees, axis=0)
    counts = counts.reshape(total, m)

    # Open nodes form a stack; each row stores the stack level of the node that holds it.
    level = np.where(counts > 0, 0, -1).astype(np.int16)
    stack = np.empty((m + 1, total, len(queries.full_set)), np.uint64)
    stack[0] = queries.full_set
    depth, n_splits = np.zeros(total, np.int16), np.zeros(total, np.intp)
    predictions = np.zeros((total, n_classes, stack.shape[2]), np.uint64)

    def close_leaves(trees: Array, leaf_labels: Array) -> None:
        predictions[trees, leaf_labels] |= stack[depth[trees], trees]
        level[trees] = np.where(level[trees] == depth[trees, None], -1, level[trees])
        depth[trees] -= 1

    def close_pure_nodes(trees: Array) -> None:
        while len(trees):
            in_node, tree_labels = level[trees] == depth[trees, None], labels[trees]
            first = tree_labels[np.arange(len(trees)), in_node.argmax(axis=1)]
            pure = ((tree_labels != first[:, None]) & in_node) @ np.ones(m, np.float32) == 0
            trees = trees[pure]
            close_leaves(trees, first[pure])
            trees = trees[depth[trees] >= 0]

    active = np.arange(total)
    close_pure_nodes(active)
    while len(active := active[depth[active] >= 0]):
        in_node = level[active] == depth[active, None]
        weights, offsets = counts[active] * in_node, active // n_trees * n_features
        best, threshold = np.full(len(active), -np.inf), np.zeros(len(active))
        feature = np.zeros(len(active), np.intp)
        # If no drawn feature splits a node, the other features are evaluated one at a time.
        pending, draw_range = np.arange(len(active)), slice(0, n_drawn)
        while len(pending) and draw_range.start < n_features:
            drawn = draws[active[pending] % n_trees, n_splits[active[pending]], draw_range]
            column, nodes = (offsets[pending, None] + drawn).ravel(), pending.repeat(drawn.shape[1])
            quality, cutoff = _find_best_splits(
                sorted_X.take(column, axis=1),
                sorted_y.take(column, axis=1),
                weights.take(order.take(column, axis=1) + nodes * m),
                n_classes,
            )
            index = quality.reshape(drawn.shape).argmax(axis=1)
            index += np.arange(0, drawn.size, drawn.shape[1])
            best[pending], threshold[pending] = quality[index], cutoff[index]
            feature[pending] = drawn.take(index)
            pending = pending[best[pending] == -np.inf]
            draw_range = slice(draw_range.stop, draw_range.stop + 1)
        is_leaf = best == -np.inf  # Equal rows of different classes.
        close_leaves(active[is_leaf], labels[active[is_leaf], weights[is_leaf].argmax(axis=1)])
        split, feature, threshold = active[~is_leaf], feature[~is_leaf], threshold[~is_leaf]
        goes_left = columns[offsets[~is_leaf] + feature] <= threshold[:, None]
        level[split] += in_node[~is_leaf] & goes_left
        node = stack[depth[split], split]
        left = node & queries.select_below(feature, threshold)
        stack[depth[split], split], stack[depth[split] + 1, split] = node ^ left, left
        depth[split] += 1
        n_splits[split] += 1
        close_pure_nodes(active[depth[active] >= 0])

    votes = np.zeros((count, n_classes, queries.count), np.min_scalar_type(n_trees))
    for prediction in predictions.reshape(count, n_trees, n_classes, -1).swapaxes(0, 1):
        bits = prediction.view(np.uint8)
        votes += np.unpackbits(bits, axis=2, count=queries.count, bitorder="little")
    return find_top_classes(votes)
