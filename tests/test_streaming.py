"""Merge and reduce."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from common import accepts_sparse, assert_valid_coreset
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

import sklearn_coresets as sc
from sklearn_coresets._merging.merge_tree import MergeTree

MERGEABLE = [
    sc.UniformCoreset(size=60),
    sc.MEBCoreset(epsilon=0.1),
    sc.KCenterCoreset(size=60),
    sc.KMedianCoreset(size=60),
    sc.KMeansCoreset(epsilon=0.3),
    sc.LeastSquaresCoreset(),
]
parametrize_mergeable = pytest.mark.parametrize(
    "construction", MERGEABLE, ids=lambda construction: type(construction).__name__
)


def fit_stream(construction, *arrays, chunk_size=700, block_size=500, seed=0):
    stream = sc.StreamingCoreset(construction, block_size=block_size, random_state=seed)
    for start in range(0, arrays[0].shape[0], chunk_size):
        stream.partial_fit(*(array[start : start + chunk_size] for array in arrays))
    return stream


def assert_coresets_equal(actual, expected):
    assert_array_equal(actual.indices, expected.indices)
    assert_allclose(actual.sample_weight, expected.sample_weight)


def make_imbalanced_blobs(order, n_rows=30_000):
    sizes = (n_rows * np.array([0.8, 0.15, 0.04, 0.008, 0.002])).astype(int)
    X, y = make_blobs(sizes, 3, center_box=(-30, 30), shuffle=order == "shuffled", random_state=0)
    return X + (order == "drifting") * np.linspace(0, 40, len(X))[:, None], y


@parametrize_mergeable
def test_result_is_independent_of_chunk_size(construction):
    X, y = make_imbalanced_blobs("sorted", 2500)  # The last class first appears in the last chunk.
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * 1.0
    expected = fit_stream(construction, X, y, weights, chunk_size=len(X)).coreset_
    assert_valid_coreset(construction, expected, X, y, weights)
    for chunk_size in (1, 61, 700):
        assert_coresets_equal(
            fit_stream(construction, X, y, weights, chunk_size=chunk_size).coreset_, expected
        )


@pytest.mark.parametrize("order", ["shuffled", "sorted", "drifting"])
@pytest.mark.parametrize(
    ("method", "objective"),
    [
        (sc.KMeansCoreset, "k-means"),
        (sc.KMedianCoreset, "k-median"),
        (sc.KCenterCoreset, "k-center"),
    ],
)
def test_epsilon_holds_for_any_merge_order(method, objective, order):
    X, _ = make_imbalanced_blobs(order)
    epsilon = 0.5 if objective == "k-center" else 0.1
    construction, parts = method(5, epsilon=epsilon), np.array_split(X, 8)

    def fit_streams():
        return [
            fit_stream(construction, part, block_size=2000, seed=i) for i, part in enumerate(parts)
        ]

    for stream in (
        fit_stream(construction, X, block_size=2000),
        reduce(lambda a, b: a.merge(b), fit_streams()),
        reduce(lambda b, a: a.merge(b), fit_streams()[::-1]),
    ):
        coreset = stream.coreset_
        assert_valid_coreset(construction, coreset, X)
        assert len(coreset) < len(X) / 5
        assert (
            sc.metrics.distortion(X, coreset, 5, objective=objective, random_state=0) <= 1 + epsilon
        )


@pytest.mark.parametrize("seed", range(4))
def test_radius_bounds_contain_exact_radius(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.normal(size=(3000, 2)) * [1, 0.5], [[0, -30]]])
    fitted = fit_stream(sc.MEBCoreset(epsilon=0.02), X).construction_
    radius = sc.minimum_enclosing_ball(X, 0)[1]
    low, high = fitted.radius_bounds_[0]
    assert low <= radius * (1 + 1e-9)
    assert cdist(X, fitted.centers_).max() <= high <= 1.02 * radius
    assert sc.minimum_enclosing_ball(fitted.coreset_.X, 0)[1] >= radius / 1.02


def test_covering_radius_includes_dropped_rows():
    X, _ = make_imbalanced_blobs("drifting", 5000)
    fitted = fit_stream(sc.KCenterCoreset(size=30), X).construction_
    assert cdist(X, fitted.coreset_.X).min(axis=1).max() <= fitted.covering_radii_[0]


def test_min_class_size_applies_to_entire_stream():
    X, y = make_imbalanced_blobs("shuffled", 5000)
    y[::500], y[1::100] = 8, 9  # Both are rare in construction block.
    coreset = fit_stream(sc.UniformCoreset(epsilon=0.5), X, y).coreset_
    assert (coreset.y == 8).sum() == 10
    assert (coreset.y == 9).sum() < 20


@parametrize_mergeable
def test_invalid_chunks_empty_chunks_and_pickling_preserve_state(construction):
    X, y = make_imbalanced_blobs("shuffled", 2500)
    stream = fit_stream(construction, X[:1200], y[:1200])
    assert len(stream.coreset_)
    with pytest.raises(ValueError, match="features"):
        stream.partial_fit(X[:, :2], y)
    with pytest.raises(ValueError, match="this chunk has"):
        stream.partial_fit(X)
    if not isinstance(construction, sc.UniformCoreset):
        with pytest.raises(ValueError, match="too large"):
            stream.partial_fit(np.vstack([X[1:], np.full(3, 1e200)]), y)
    resumed = pickle.loads(pickle.dumps(stream.partial_fit(X[:0], y[:0])))
    resumed.partial_fit(X[1200:], y[1200:])
    assert_coresets_equal(resumed.coreset_, fit_stream(construction, X, y).coreset_)


@parametrize_mergeable
def test_kept_rows_survive_every_level(construction):
    X, y = make_imbalanced_blobs("shuffled", 2500)
    keep = np.arange(len(y)) % 250 == 3
    coreset = fit_stream(construction, X, y, np.ones(len(y)), keep).coreset_
    assert keep[coreset.indices].sum() == keep.sum()


def test_reused_buffer_is_copied_and_frames_are_preserved():
    X, _ = make_imbalanced_blobs("shuffled", 2000)
    stream, buffer = sc.StreamingCoreset(MERGEABLE[3], block_size=500), np.empty((100, 3))
    for chunk in np.split(X, 20):
        buffer[:] = chunk
        stream.partial_fit(buffer)
    assert_valid_coreset(stream, stream.coreset_, X)
    frame = pd.DataFrame(X, [f"r{i}" for i in range(len(X))], list("abc"))
    coreset = fit_stream(clone(MERGEABLE[3]), frame).coreset_
    pd.testing.assert_frame_equal(coreset.X, frame.iloc[coreset.indices])


def test_unmergeable_construction_raises_value_error():
    X, _ = make_imbalanced_blobs("shuffled", 1000)
    with pytest.raises(ValueError, match="ImportanceCoreset does not merge"):
        fit_stream(sc.ImportanceCoreset(), X)
    with pytest.raises(ValueError, match="different constructions"):
        fit_stream(MERGEABLE[0], X).merge(fit_stream(MERGEABLE[3], X))


def test_frame_over_reused_buffer_is_copied():
    stream, buffer = sc.StreamingCoreset(), np.empty((5, 2))
    for value in range(3):
        buffer[:] = value
        stream.partial_fit(pd.DataFrame(buffer, copy=False))
    assert_array_equal(stream.coreset_.X[0], np.arange(15) // 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [np.nan, 1]}, "NaN"),
        ({"y": [None, None]}, "missing"),
        ({"X": pd.DataFrame(np.eye(2), columns=[1, 2])}, "columns"),
        ({"keep": [True, True]}, "keep"),
    ],
)
def test_invalid_chunk_raises_value_error(change, message):
    chunk = {"X": pd.DataFrame(np.eye(2)), "y": [0, 1], "keep": [True, False]}
    stream = sc.StreamingCoreset(sc.UniformCoreset(size=2)).partial_fit(**chunk)
    with pytest.raises(ValueError, match=message):
        stream.partial_fit(**chunk | change)
    assert_array_equal(stream.coreset_.X, np.eye(2))


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_integer_chunk_is_promoted_to_float(frame):
    stream = sc.StreamingCoreset()
    for values in ([1, 2], [0.5]):
        stream.partial_fit(frame({"a": values}), frame({"y": values})["y"])
    assert_array_equal(stream.coreset_.X["a"], [1, 2, 0.5])
    assert_array_equal(stream.coreset_.y, [1, 2, 0.5])


def test_categories_are_unified_across_chunks():
    stream = sc.StreamingCoreset(sc.UniformCoreset(size=50))
    for labels in np.split(np.arange(100) // 2, 2):
        stream.partial_fit(np.ones((50, 1)), pd.Series(labels, dtype="category"))
    assert stream.coreset_.y.nunique() == len(stream.coreset_.y.cat.categories) == 50


def test_covering_radius_is_per_class():
    X, y = np.random.default_rng(0).random((4000, 2)), np.arange(4000) % 2
    stream = fit_stream(sc.KCenterCoreset(size=40), X * (1 + 999 * y[:, None]), y)
    assert stream.construction_.covering_radii_[0] < 1


@pytest.mark.parametrize("construction", list(filter(accepts_sparse, MERGEABLE)), ids=repr)
def test_sparse_chunks_in_mixed_formats(construction):
    X, y = sparse.random_array((1200, 20), density=0.2, format="csr", rng=0), np.arange(1200) % 2
    stream = sc.StreamingCoreset(construction, block_size=500, random_state=0)
    formats = [sparse.csc_array, sparse.csr_matrix, sparse.coo_array, sparse.csr_array]
    for convert, rows in zip(formats, np.split(np.arange(1200), [1, 700, 700])):
        stream.partial_fit(convert(X[rows]), y[rows])
    coreset = stream.coreset_
    assert coreset.X.format == "csc"
    assert_valid_coreset(construction, coreset, X, y)
    assert_coresets_equal(coreset, fit_stream(construction, X, y).coreset_)
    with pytest.raises(ValueError, match="this chunk has X as ndarray"):
        stream.partial_fit(X.toarray(), y)


def test_concurrent_calls_lose_no_chunk():
    construction = sc.UniformCoreset(size=1.0)
    stream = sc.StreamingCoreset(construction, block_size=50)

    def append_chunk(index):
        chunk = np.arange(100.0)[:, None] + 100 * index
        if index % 3:
            stream.partial_fit(chunk)
        else:
            stream.merge(clone(stream).partial_fit(chunk))
        assert chunk[0, 0] in stream.coreset_.X

    with ThreadPoolExecutor(6) as executor:
        list(executor.map(append_chunk, range(24)))
    assert stream.n_samples_seen_ == 2400
    assert_array_equal(np.sort(stream.coreset_.X[:, 0]), np.arange(2400))


def test_repr_does_not_run_reduction(monkeypatch):
    stream = sc.StreamingCoreset()
    with pytest.raises(NotFittedError):
        _ = stream.coreset_
    stream.partial_fit(np.eye(3))
    monkeypatch.setattr(MergeTree, "build_result", lambda tree: pytest.fail("The reduction ran."))
    assert "n_samples_seen_" in estimator_html_repr(stream)
