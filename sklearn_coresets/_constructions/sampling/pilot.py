"""A few decision trees that score how much each row matters to a model.

A tree's vote on its own training rows is ignored, and later trees are trained where
earlier ones disagree. So the votes on a row do not depend on that row's target.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
lazy from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..._numerics.blocks import map_blocks, map_threads
from ..._numerics.label_noise import MAX_SPARSE_DEPTH, make_tree_reader, sample_for_scaling
from ..._numerics.rows import Array, Matrix, Rows
from ..._numerics.sampling import sample_by_importance

_MIN_TREE_ROWS, _MAX_TREE_ROWS = 4096, 32768
_MIN_TREES, _MAX_TREES = 8, 32
_SMALL_INPUT_VOTES = 2**19  # A small input gets more trees, up to this many votes in all.
_MAX_NODE_VALUES = 2**22  # Each node of a tree stores a count for each class.
_MAX_REFINED_ERROR = 0.05  # Above this error, more trees cannot concentrate the sample further.
_NOISY_ERROR_RATIOS = (0.8, 0.9)  # Of a tree to a small tree, for no noise and for only noise.


class PilotScores(NamedTuple):
    """What the pilot says about each row.

    Attributes
    ----------
    importances : ndarray
        Positive sampling scores.
    expected_importances : ndarray or None
        Their expectation given the features alone. None for numeric targets.
    losses : ndarray
        The fraction of votes against the label, or the standardized squared residual.
    label_errors : ndarray
        From 0 to 1, how strongly the pilot contradicts the target.
    strata : ndarray
        Sort keys under which similar rows are adjacent.
    noise : float
        From 0 to 1, how much of the pilot's error more rows would not remove.
    """

    importances: Array
    expected_importances: Array | None
    losses: Array
    label_errors: Array
    strata: Array
    noise: float


def _predict_trees(
    trees: list[tuple[Any, Array]], X: Rows, read_rows: Callable[[slice], Matrix]
) -> tuple[Array, Array]:
    """Return the predictions by tree and row, and each row's leaf in the last tree."""
    predictions = np.empty((len(trees), len(X), *trees[0][1].shape[1:]), trees[0][1].dtype)
    last_leaves = np.empty(len(X), np.intp)

    def predict_block(block: slice) -> None:
        rows = read_rows(block)
        for index, (tree, values) in enumerate(trees):
            leaves = tree.tree_.apply(rows)
            predictions[index, block] = values[leaves]
        last_leaves[block] = leaves

    map_blocks(predict_block, len(X), X.width)
    return predictions, last_leaves


class _Forest:
    """Grows trees on samples of ``X``, and returns their predictions for all rows."""

    def __init__(self, X: Rows, targets: Array, tree_size: int, rng: Generator) -> None:
        self._X, self._targets, self._tree_size, self._rng = X, targets, tree_size, rng
        self._read = make_tree_reader(X)
        self.trees: list[tuple[Any, Array]] = []

    def _fit_tree(self, task: tuple[Array, int]) -> tuple[Any, Array]:
        """Return a fitted tree, and its prediction at each node."""
        indices, seed = task
        options = {
            "random_state": seed,
            "max_depth": MAX_SPARSE_DEPTH if self._X.is_sparse else None,
        }
        targets = self._targets[indices]
        if targets.ndim == 1:
            tree = DecisionTreeClassifier(max_features="sqrt", **options)
            values = tree.fit(self._read(indices), targets).tree_.value[:, 0]
            return tree, tree.classes_[values.argmax(axis=1)].astype(targets.dtype)
        feature_count = min(int(np.ceil(2 * np.sqrt(self._X.n_features))), self._X.n_features)
        tree = DecisionTreeRegressor(max_features=feature_count, min_samples_leaf=8, **options)
        return tree, tree.fit(self._read(indices), targets).tree_.value[:, :, 0].astype(np.float32)

    def _fit_trees(self, scores: Array, count: int, size: int) -> tuple[list[Any], list[Array]]:
        samples = [sample_by_importance(scores, scores, size, self._rng)[0] for _ in range(count)]
        seeds = self._rng.integers(2**31, size=count).tolist()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Many classes.
            return map_threads(self._fit_tree, list(zip(samples, seeds))), samples

    def estimate_label_noise(self, weights: Array, votes: Array, is_valid: Array) -> float:
        """Return 1 if the trees that cast ``votes`` barely beat trees on an eighth of the rows."""
        if self._tree_size < _MIN_TREE_ROWS:
            return 0.0
        rows = self._rng.choice(len(self._X), 2 * _MIN_TREE_ROWS)
        X, labels = self._read(rows), self._targets[rows]
        trees, _ = self._fit_trees(weights, 4, self._tree_size // 8)
        small_error = np.mean([values[tree.tree_.apply(X)] != labels for tree, values in trees])
        error = np.mean(votes[:, rows] != labels, where=is_valid[:, rows])
        return float(np.interp(error / (small_error or 1), _NOISY_ERROR_RATIOS, (0, 1)))

    def grow_trees(self, scores: Array, tree_count: int) -> tuple[Array, Array]:
        """Return the predictions by tree and row, and which of them are out of bag."""
        trees, samples = self._fit_trees(scores, tree_count, self._tree_size)
        self.trees += trees
        predictions, self.last_leaves = _predict_trees(trees, self._X, self._read)
        is_out_of_bag = np.ones((tree_count, len(self._X)), bool)
        for mask, indices in zip(is_out_of_bag, samples):
            mask[indices] = False
        return predictions, is_out_of_bag


def _count_votes(votes: Array, is_valid: Array, labels: Array) -> tuple[Array, ...]:
    """Return the vote fractions of the label and of its best rival, and the Gini impurity."""

    def count_block(block: slice) -> Array:
        part, valid = votes[:, block], is_valid[:, block]
        agreements = np.array([((part == each) & valid).sum(0, np.uint8) for each in part]) * valid
        is_correct, total = (
            part == labels[block],
            np.maximum(valid.sum(0, np.uint8), 1, dtype=np.float32),
        )
        label, rival = (agreements * is_correct).max(axis=0), (agreements * ~is_correct).max(axis=0)
        return np.array([label / total, rival / total, 1 - agreements.sum(0, np.uint16) / total**2])

    return tuple(np.hstack(map_blocks(count_block, len(labels), len(votes))))


def _score_votes(
    counts: tuple[Array, ...], leaves: Array, noise: float, floor: float | None = None
) -> tuple[PilotScores, float]:
    """Return the scores for the result of ``_count_votes``, and their uniform part."""
    label, rival, impurities = counts
    uncertainties, losses = np.sqrt(1 - np.maximum(label, rival)), 1 - label
    floor = floor or _compute_floor(uncertainties + losses, 0.5 + noise)
    importances, expected = uncertainties + losses + floor, uncertainties + impurities + floor
    return PilotScores(importances, expected, losses, (losses + rival) / 2, leaves, noise), floor


def _score_predictions(
    means: Array, targets: Array, leaves: Array, floor: float | None = None
) -> tuple[PilotScores, float]:
    """Return the scores for predictions of standardized targets, and their uniform part."""
    losses = np.square(targets - means).mean(axis=1)
    residuals = np.sqrt(losses)
    strata = leaves + np.arctan(targets[:, 0]) / np.pi
    floor, noise = floor or _compute_floor(residuals, 1.5), min(float(losses.mean()), 1.0)
    errors = residuals / (1 + residuals)
    return PilotScores(residuals + floor, None, losses, errors, strata, noise), floor


def _score_classes(
    forest: _Forest, labels: Array, weights: Array, tree_count: int
) -> tuple[PilotScores, float]:
    votes, is_valid = forest.grow_trees(weights, tree_count // 2)
    label, rival, _ = counts = _count_votes(votes, is_valid, labels)
    noise = forest.estimate_label_noise(weights, votes, is_valid)
    if tree_count > _MIN_TREES or np.mean(label < rival) < _MAX_REFINED_ERROR:
        uncertainties = np.sqrt(1 - np.maximum(label, rival))
        scores = weights * (uncertainties + _compute_floor(uncertainties, 1))
        more_votes, is_also_valid = forest.grow_trees(scores, tree_count // 2)
        votes, is_valid = np.vstack([votes, more_votes]), np.vstack([is_valid, is_also_valid])
        counts = _count_votes(votes, is_valid, labels)
    return _score_votes(counts, forest.last_leaves, noise)


def _score_numbers(
    forest: _Forest, targets: Array, weights: Array, tree_count: int
) -> tuple[PilotScores, float]:
    predictions, is_valid = forest.grow_trees(weights, tree_count // 2)
    counts = is_valid.sum(axis=0)[:, None]
    means = np.einsum("ij,ijk->jk", is_valid, predictions) / np.maximum(counts, 1)
    return _score_predictions(means, targets, forest.last_leaves)


def _compute_floor(scores: Array, factor: float) -> float:
    """Return the uniform part of a score, which bounds the weights of easy rows."""
    return max(factor * float(scores.mean()), 1e-4)


class Pilot(NamedTuple):
    """The fitted trees, and the scales with which they score rows that they have not seen."""

    trees: list[tuple[Any, Array]]
    sample: Matrix
    floor: float
    noise: float
    target_means: Array | float = 0.0
    target_scales: Array | float = 1.0

    def score_rows(self, X: Rows, targets: Array) -> PilotScores:
        """Return the scores of new rows."""
        predictions, leaves = _predict_trees(self.trees, X, make_tree_reader(X, self.sample))
        if targets.ndim == 1:
            counts = _count_votes(predictions, np.ones(predictions.shape, bool), targets)
            return _score_votes(counts, leaves, self.noise, self.floor)[0]
        targets = (targets - self.target_means) / self.target_scales
        return _score_predictions(predictions.mean(axis=0), targets, leaves, self.floor)[0]


def fit_pilot(
    X: Rows, targets: Array, weights: Array, size: int, rng: Generator
) -> tuple[Pilot, PilotScores]:
    """Fit a pilot that costs less than a forest on ``size`` rows, and score every row."""
    width = int(targets.max()) + 1 if targets.ndim == 1 else targets.shape[1]
    tree_size = min(max(size // 2, _MIN_TREE_ROWS), _MAX_TREE_ROWS, _MAX_NODE_VALUES // width)
    tree_size = max(min(tree_size, len(X) // 2), 1)
    row_cost = max(X.n_features // 64, 1)
    tree_count = min(max(_SMALL_INPUT_VOTES // (len(X) * row_cost), _MIN_TREES), _MAX_TREES)
    tree_count = _MIN_TREES if X.is_sparse else tree_count  # Sparse trees are slow to grow.
    scaling: tuple[Array, ...] = ()
    score_rows: Callable[..., tuple[PilotScores, float]]
    if targets.ndim == 1:
        targets, score_rows = targets.astype(np.min_scalar_type(width)), _score_classes
    else:
        spreads = targets.std(axis=0)
        scaling = targets.mean(axis=0), np.where(spreads > 0, spreads, 1)
        targets, score_rows = (targets - scaling[0]) / scaling[1], _score_numbers
    forest = _Forest(X, targets, tree_size, rng)
    scores, floor = score_rows(forest, targets, weights, tree_count)
    return Pilot(forest.trees, sample_for_scaling(X), floor, scores.noise, *scaling), scores
