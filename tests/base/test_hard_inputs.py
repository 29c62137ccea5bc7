"""Inputs that are large, far from the origin or oddly scaled, and fits that must stop."""

import _thread
import threading
import tracemalloc

import numpy as np
import pytest
from common import (
    accepts_sparse,
    assert_valid_coreset,
    clone_with_params,
    has_param,
    make_blob_data,
    parametrize_constructions,
    reads_values,
)
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import pipeline
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import SVC

import sklearn_coresets as sc


def clone_for_large_input(construction, **params):
    """Return a clone with a fast estimator, no refinement and the default block size."""
    construction = clone_with_params(
        construction, estimator=RidgeClassifier(), refine=False, **params
    )
    if isinstance(construction, sc.StreamingCoreset):
        construction.set_params(block_size=None)
    return construction


@parametrize_constructions(accepts_sparse)
def test_wide_sparse_input_is_not_densified(construction):
    X = sparse.random_array((20_000, 50_000), density=20 / 50_000, rng=0, format="csr")
    y = np.arange(20_000) % 2
    tracemalloc.start()
    representatives = clone_for_large_input(construction, size=40).fit_transform(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sparse.issparse(representatives)
    assert peak < 200e6  # Dense, 500 rows would take that.


@parametrize_constructions()
def test_two_row_class_is_kept_in_large_input(construction):
    X, y = np.random.default_rng(0).normal(size=(500_000, 2)), np.zeros(500_000, int)
    y[[17, 400_000]] = 1
    coreset = clone_for_large_input(construction, size=30).fit_reduce(X, y)
    assert_valid_coreset(construction, coreset, X, y)


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1, 1e8, np.float64), (1, 1e3, np.float32), (1e-9, 0, np.float64), (1e9, 0, np.float32)],
)
@parametrize_constructions()
def test_quality_is_invariant_to_offset_and_scale(construction, scale, offset, dtype):
    X, y = make_blob_data(900)

    def compute_error(scale, offset, dtype):
        transformed = (X * scale + offset).astype(dtype)
        coreset = clone_with_params(construction, size=45).fit_reduce(transformed, y)
        assert_valid_coreset(construction, coreset, transformed, y)
        members = (coreset.X.astype(np.float64) - offset) / scale
        if has_param("estimator")(construction):
            model = SVC().fit(coreset.X, coreset.y, coreset.sample_weight)
            return 1 / model.score(transformed, y)
        return cdist(X, members).min(axis=1).mean()

    assert compute_error(scale, offset, dtype) < 1.2 * compute_error(1, 0, np.float64)


@pytest.mark.parametrize("make", [sc.make_pipeline, pipeline.make_pipeline])
@parametrize_constructions()
def test_pipeline_with_keep_and_zero_weight_class(construction, make):
    X, y = make_blob_data()
    keep, weights = (np.arange(len(y)) % 30 == 0) & (y > 0), (y > 0) * 1.0
    step, seen = clone_with_params(construction, size=45), {}

    class Spy(RidgeClassifier):
        def fit(self, X, y, sample_weight=None):
            present = slice(None) if sample_weight is None else sample_weight > 0
            seen.update(X=X[present], y=y[present])
            return super().fit(X, y, sample_weight)

    name = type(step).__name__.lower()
    params = {
        f"{name}__keep": keep,
        f"{name}__sample_weight": weights,
        "spy__sample_weight": weights,
    }
    if make is pipeline.make_pipeline:  # It cannot drop the class.
        with pytest.raises(ValueError, match="zero for all rows of class 0"):
            make(step, Spy()).fit(X, y, **params)
        params = {name: value[y > 0] for name, value in params.items()}
        X, y, keep = X[y > 0], y[y > 0], keep[y > 0]
    make(step, Spy()).fit(X, y, **params)
    assert set(seen["y"]) == {1, 2}
    assert (
        set(map(tuple, X[keep])) <= set(map(tuple, seen["X"])) == set(map(tuple, step.coreset_.X))
    )


@pytest.mark.parametrize(
    ("construction", "X"),
    [
        (sc.EvoArch(population_size=10**10, size=50), np.eye(200)),
        (
            sc.OMPCoreset(embedding="identity", size=20_000, max_iter=10**6),
            sparse.eye_array(30_000, 10**7),
        ),
    ],
)
def test_oversized_allocation_raises_memory_error(construction, X):
    with pytest.raises(MemoryError, match=r"[\d,]+ GB"):
        construction.fit(X, np.arange(X.shape[0]) % 2)


def test_keyboard_interrupt_leaves_estimator_unfitted():
    construction = sc.EvoArch(n_generations=10**9, n_iter_no_change=None, n_jobs=2)
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        construction.fit(*make_blob_data())
    assert not hasattr(construction, "coreset_")


@parametrize_constructions(reads_values)
@pytest.mark.parametrize("form", [np.asarray, lambda X: X[::2]], ids=["whole", "strided"])
def test_overflowing_values_raise_value_error(construction, form):
    with pytest.raises(ValueError, match="too large to square"):
        clone_with_params(construction).fit(
            *map(form, (make_blob_data()[0] * 1e160, make_blob_data()[1]))
        )


@pytest.mark.parametrize("method", [sc.KMeansCoreset, sc.KMedianCoreset])
@pytest.mark.parametrize(("scale", "weight"), [(1e-160, 1), (1e-15, 1e-300), (1e130, 1e100)])
def test_clustering_at_float64_limits(method, scale, weight):
    X, weights = make_blob_data()[0] * scale, np.full(300, float(weight))
    coreset = method(size=30, random_state=0).fit_reduce(X, sample_weight=weights)
    assert len(coreset) == 30
    assert coreset.sample_weight.sum() / weight == pytest.approx(300)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_extreme_weight_range_raises_value_error():
    weights = 10 ** np.linspace(-300, 300, 300)
    with pytest.raises(ValueError, match="orders of magnitude"):
        sc.KMeansCoreset(size=299, random_state=0).fit(make_blob_data()[0], sample_weight=weights)


def test_unaligned_memmap_is_not_copied(tmp_path):
    X = np.memmap(tmp_path / "rows", "f8", "w+", offset=4, shape=(200_000, 10))
    tracemalloc.start()
    sc.UniformCoreset(size=100).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
