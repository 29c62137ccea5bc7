"""Label noise detection from the out-of-bag predictions of randomized trees."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import sparse
lazy from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .blocks import map_blocks, map_threads
from .rows import Array, Matrix, Rows

_MIN_TREES, _MAX_TREES = 6, 32
_MIN_VOTE_MARGIN = 0.3
MAX_SPARSE_DEPTH = 64  # On sparse rows, a tree can split off one row per level.
_MAX_TREE_ROWS = 16384
_MAX_ENTRIES = 2**22  # In a tree's sample, and in the class counts of its nodes.


def sample_for_scaling(X: Rows) -> Matrix:
    """Return the rows from which ``make_tree_reader`` standardizes."""
    return X[:: 1 + len(X) // 1024]


def make_tree_reader(X: Rows, sample: Matrix = None) -> Callable[[Array | slice], Matrix]:
    """Return a function that reads rows as float32, standardized like ``sample`` or ``X``.

    Trees compare float32 values with an absolute tolerance.
    """
    sample = sample_for_scaling(X) if sample is None else sample
    origin = 0.0 if X.is_sparse else np.median(sample, axis=0)
    spread = abs(sample).max() if X.is_sparse else np.abs(sample - origin).mean(axis=0)
    scale = 1 / np.where(spread > 0, spread, 1)

    def read_scaled(rows: Array | slice) -> Matrix:
        if not X.is_sparse:
            values = X[rows] - origin
            values *= scale
            return values.clip(-1e30, 1e30, out=values).astype(np.float32, copy=False)
        values = X[rows] * float(scale)
        parts = values.data.astype(np.float32), *sparse.safely_cast_index_arrays(values)
        return sparse.csr_array(parts, values.shape)

    return read_scaled


def find_clean_rows(X: Rows, targets: Array, are_classes: bool, rng: Generator) -> Array:
    """Return the mask of the rows whose target is not likely to be noise.

    A class label is clean if its out-of-bag vote fraction exceeds that of every other class
    by ``_MIN_VOTE_MARGIN``. A numeric target is clean if its error is at most the median.
    """
    width = max(X.width, targets.max() + 1 if are_classes else targets.shape[1])
    train_size = min(-(-len(X) // 2), _MAX_TREE_ROWS, max(_MAX_ENTRIES // width, 256))
    read_scaled = make_tree_reader(X)

    def fit_predict_tree(seed: int) -> tuple[Array, Array]:
        """Return one tree's prediction for each row, and its out-of-bag mask."""
        is_out_of_bag = np.random.default_rng(seed).permutation(len(X)) >= train_size
        rows = np.flatnonzero(~is_out_of_bag)
        tree_class = DecisionTreeClassifier if are_classes else DecisionTreeRegressor
        max_features = min(int(np.ceil(1.5 * np.sqrt(X.n_features))), X.n_features)
        depth = MAX_SPARSE_DEPTH if X.is_sparse else None
        tree = tree_class(max_depth=depth, max_features=max_features, random_state=seed)
        tree.fit(read_scaled(rows), targets[rows])
        parts = map_blocks(lambda part: tree.predict(read_scaled(part)), len(X), width)
        return np.concatenate(parts).reshape(targets.shape), is_out_of_bag

    # A split costs time for each class, so beyond 32 classes there are fewer trees.
    class_count = int(targets.max()) + 1 if are_classes else 1
    tree_count = min(max(32 * _MAX_TREES // class_count, _MIN_TREES), _MAX_TREES)
    seeds = rng.integers(2**31, size=tree_count).tolist()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        predictions, is_out_of_bag = map(np.array, zip(*map_threads(fit_predict_tree, seeds)))
    if are_classes:
        is_other_class = is_out_of_bag & (predictions != targets)
        other_votes = [(is_other_class & (predictions == row)).sum(axis=0) for row in predictions]
        margins = (is_out_of_bag & ~is_other_class).sum(axis=0) - np.max(other_votes, axis=0)
        return margins >= _MIN_VOTE_MARGIN * is_out_of_bag.sum(axis=0)
    residuals = np.einsum("ij,ijk->jk", is_out_of_bag, predictions - targets)
    errors = np.square(residuals).sum(axis=1) / np.maximum(is_out_of_bag.sum(axis=0), 1) ** 2
    return errors <= np.median(errors)
