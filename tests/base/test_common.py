"""The contract, over every construction."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from common import (
    accepts_sparse,
    assert_valid_coreset,
    clone_with_params,
    has_param,
    make_blob_data,
    parametrize_constructions,
    reads_values,
    selects_input_rows,
    supports_regression,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris

import sklearn_coresets as sc

SIZE = 45


def build_coreset(construction, *args, size=SIZE, **kwargs):
    return clone_with_params(construction, size=size).fit_reduce(*args, **kwargs)


def assert_coresets_close(a, b):
    assert_allclose(np.asarray(a.X, float), np.asarray(b.X, float), rtol=1e-6)
    assert_allclose(a.sample_weight, b.sample_weight)


@pytest.mark.parametrize("size", [SIZE, 0.15])
@parametrize_constructions()
def test_size_limits_row_count(construction, size):
    X, y = make_blob_data()
    weights = np.random.default_rng(0).integers(0, 5, len(y)) / 2
    coreset = build_coreset(construction, X, y, weights, size=size)
    assert_valid_coreset(construction, coreset, X, y, weights)
    assert len(coreset) <= SIZE


@parametrize_constructions(has_param("epsilon"))
def test_size_is_upper_bound_with_epsilon(construction):
    X, y = make_blob_data()
    loose = clone_with_params(construction, epsilon=0.3, min_class_size=0).fit_reduce(X, y)
    capped = clone_with_params(construction, epsilon=0.01, size=6).fit_reduce(X, y)
    assert len(capped) <= 6
    if not has_param("estimator")(construction):
        both = clone_with_params(construction, epsilon=0.3, size=len(loose)).fit_reduce(X, y)
        assert len(both) == len(loose)


@parametrize_constructions(lambda c: has_param("epsilon")(c) and not has_param("estimator")(c))
def test_row_count_decreases_with_epsilon(construction):
    X, y = load_iris(return_X_y=True)
    epsilons = [0.05, 0.1, 0.2, 0.3, 0.5]
    sizes = [len(clone_with_params(construction, epsilon=e).fit_reduce(X, y)) for e in epsilons]
    assert sizes == sorted(sizes, reverse=True)
    # Three rows of each class already give the radius to within 5%.
    assert len(set(sizes)) >= (2 if repr(construction) == "MEBCoreset()" else 3)


@parametrize_constructions()
def test_insufficient_size_raises_value_error(construction):
    with pytest.raises(ValueError, match=r"must be at least \d+"):
        build_coreset(construction, *make_blob_data(), size=2)


@parametrize_constructions()
def test_size_above_row_count_returns_input(construction):
    X, y = make_blob_data(12)
    coreset = build_coreset(construction, X, y)
    assert_array_equal(coreset.X, X)
    assert_array_equal(coreset.sample_weight, 1)


@parametrize_constructions()
def test_rare_class_is_not_reduced(construction):
    X, y = make_blob_data()
    y[:12] = 7
    coreset = clone_with_params(construction, epsilon=0.5).fit_reduce(X, y)
    assert_array_equal(coreset.X[coreset.y == 7], X[:12])


@parametrize_constructions()
def test_keep_rows_count_against_size(construction):
    X, y = make_blob_data()
    keep = np.arange(len(y)) % 40 == 0
    coreset = build_coreset(construction, X, y, keep=keep)
    assert_valid_coreset(construction, coreset, X, y)
    assert len(coreset) <= SIZE
    assert {tuple(row) for row in X[keep]} <= {tuple(row) for row in coreset.X}
    with pytest.raises(ValueError, match="keep"):
        build_coreset(construction, X, y, keep=np.arange(len(y)) < SIZE + 1)


@parametrize_constructions()
def test_zero_weight_rows_are_ignored(construction):
    X, y = make_blob_data()
    present = (y != 1) & (np.arange(len(y)) % 5 > 0)
    coreset = build_coreset(construction, X, y, present * 1.0)
    assert_valid_coreset(construction, coreset, X, y, present * 1.0)
    assert_coresets_close(coreset, build_coreset(construction, X[present], y[present]))


@pytest.mark.parametrize("bad", [0.0, -1.0, np.nan, np.inf])
@parametrize_constructions()
def test_invalid_weights_raise_and_preserve_state(construction, bad):
    X, y = make_blob_data()
    fitted = clone_with_params(construction, size=SIZE).fit(X, y)
    before = fitted.coreset_
    with pytest.raises(ValueError, match="sample_weight"):
        fitted.fit(X[:, :2], y, np.full(len(y), bad))
    assert fitted.coreset_ is before
    assert fitted.n_features_in_ == 3


@parametrize_constructions()
def test_pandas_keeps_names_dtypes_and_index(construction):
    X, y = make_blob_data()
    X[:, 1] = X[:, 1].astype(np.float32)
    index = [f"row{i}" for i in np.random.default_rng(0).permutation(len(y))]
    frame = pd.DataFrame(X, index, ["a", "b", "c"]).astype({"b": np.float32})
    labels = pd.Series(pd.Categorical.from_codes(y, list("pqrs")), index, name="kind")
    coreset = build_coreset(construction, frame, labels)
    assert_coresets_close(coreset, build_coreset(construction, X, y))
    assert coreset.X.dtypes.equals(frame.dtypes)
    assert (coreset.y.dtype, coreset.y.name) == (labels.dtype, "kind")
    assert coreset.X.index.equals(coreset.y.index)
    if coreset.indices is not None:
        pd.testing.assert_frame_equal(coreset.X, frame.iloc[coreset.indices])


@parametrize_constructions()
def test_polars_matches_numpy(construction):
    X, y = make_blob_data()
    coreset = build_coreset(construction, pl.DataFrame(X, ["a", "b", "c"]), pl.Series("kind", y))
    assert_coresets_close(coreset, build_coreset(construction, X, y))
    assert (coreset.X.columns, coreset.y.name) == (["a", "b", "c"], "kind")


@parametrize_constructions(reads_values)
def test_text_and_nan_without_preprocessor_raise_value_error(construction):
    construction = clone_with_params(construction, preprocessor=None)
    X, y = make_blob_data()
    with pytest.raises(ValueError, match="'town'"):
        build_coreset(construction, pd.DataFrame(X, columns=list("abc")).assign(town="Ely"), y)
    X[5, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        build_coreset(construction, X, y)


def test_uniform_accepts_text_and_nan():
    frame = pd.DataFrame({"town": ["Ely", None] * 50, "x": [np.nan, 1] * 50})
    y = np.arange(100) // 50
    assert len(sc.UniformCoreset(size=10).fit_reduce(frame, y)) == 10
    representatives = sc.UniformCoreset(size=10).fit_transform(frame.assign(n=range(100)), y)
    assert representatives["n"].value_counts().tolist() == [10] * 10
    assert_array_equal(representatives["n"] // 50, y)


@pytest.mark.parametrize("names", [["x", "yy", "z"], [True, False, True], [-5, 10**12, 3]])
@pytest.mark.parametrize("dtype", [None, object])
@parametrize_constructions()
def test_label_dtype_is_preserved(construction, names, dtype):
    X, codes = make_blob_data()
    y = np.array(names, dtype)[codes]
    coreset = build_coreset(construction, X, y)
    assert_valid_coreset(construction, coreset, X, y)
    assert coreset.y.dtype == y.dtype


@pytest.mark.parametrize("kind", ["float", "counts", "multi-output"])
@parametrize_constructions(supports_regression)
def test_non_class_targets_are_not_stratified(construction, kind):
    X, _ = make_blob_data()
    y = {"float": X[:, 0], "counts": np.arange(len(X)), "multi-output": X[:, :2] ** 2}[kind]
    if y.ndim == 2 and isinstance(construction, sc.SupportVectorCoreset):
        with pytest.raises(ValueError, match=r"one numeric target.*\(300, 2\)"):
            build_coreset(construction, X, y)
        return
    coreset = build_coreset(construction, X, y)
    assert len(coreset) <= SIZE
    assert_array_equal(coreset.y, y[coreset.indices])
    with pytest.raises(ValueError, match=r"sklearn_coresets\.Pipeline"):
        clone_with_params(construction).fit_transform(X, y)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@parametrize_constructions(accepts_sparse)
def test_sparse_format_is_preserved(construction, container):
    X, y = make_blob_data()
    X[X < 0] = 0
    coreset = build_coreset(construction, container(X), y)
    assert isinstance(coreset.X, container)
    assert_array_equal(coreset.X.toarray(), X[coreset.indices])
    assert set(coreset.y) == set(y)


@parametrize_constructions(lambda c: not accepts_sparse(c))
def test_unsupported_sparse_raises_type_error(construction):
    X, y = make_blob_data()
    with pytest.raises(TypeError, match="sparse"):
        build_coreset(construction, sparse.csr_array(X), y)


@pytest.mark.parametrize("form", ["fortran", "integer", "memmap", "list", "strided"])
@parametrize_constructions()
def test_memory_layout_invariance(construction, form, tmp_path):
    X, y = make_blob_data()
    X = (X * 100).round()
    X.setflags(write=False)
    np.save(tmp_path / "X.npy", X)
    other = {
        "fortran": np.asfortranarray(X),
        "integer": X.astype(np.int16),
        "memmap": np.load(tmp_path / "X.npy", mmap_mode="r"),
        "list": X.tolist(),
        "strided": X.repeat(2, axis=1)[:, ::2],
    }[form]
    assert_coresets_close(build_coreset(construction, other, y), build_coreset(construction, X, y))


DEGENERATE = {
    "three values": lambda rng: np.eye(3)[rng.integers(3, size=1000)],
    "all equal": lambda rng: np.full((100, 2), 0.1),
    "all zero": lambda rng: np.zeros((100, 2)),
    "zero sum": lambda rng: np.kron([[1], [-1], [0]], rng.random((40, 2))),
    "one row": lambda rng: np.ones((1, 3)),
    "one feature": lambda rng: rng.random((100, 1)),
    "wide": lambda rng: rng.random((12, 40)),
    "rank one": lambda rng: np.outer(rng.random(100), [1, 2, 3]),
}


@pytest.mark.parametrize("budget", [{"size": 24}, {"epsilon": 0.3, "min_class_size": 0}])
@pytest.mark.parametrize("name", DEGENERATE)
@parametrize_constructions()
def test_degenerate_data(construction, name, budget):
    X = DEGENERATE[name](np.random.default_rng(0))
    y = np.arange(len(X)) % 2
    assert_valid_coreset(
        construction, clone_with_params(construction, **budget).fit_reduce(X, y), X, y
    )


@parametrize_constructions(has_param("n_jobs"))
def test_n_jobs_invariance(construction):
    X, y = make_blob_data(600 if has_param("estimator")(construction) else 60_000)
    one, two = (
        clone_with_params(construction, size=SIZE, n_jobs=n).fit_reduce(X, y) for n in (1, 2)
    )
    assert_array_equal(one.X, two.X)
    assert_array_equal(one.sample_weight, two.sample_weight)


@parametrize_constructions(has_param("verbose"))
def test_verbose_shows_progress_bar(construction, capsys):
    clone_with_params(construction, size=SIZE, verbose=True).fit(*make_blob_data())
    assert "%|" in capsys.readouterr().err


@parametrize_constructions(selects_input_rows)
def test_coreset_does_not_reference_input(construction):
    X, y = make_blob_data(3000)
    coreset = build_coreset(construction, X, y)
    assert not np.shares_memory(coreset.X, X)
    assert len(pickle.dumps(coreset)) < X.nbytes / 10


@parametrize_constructions()
def test_representative_counts_match_weights(construction):
    X, y = make_blob_data()
    fitted = clone_with_params(construction, size=SIZE)
    representatives = fitted.fit_transform(X, y)
    coreset = fitted.coreset_
    same = (representatives[:, None] == coreset.X).all(axis=2) & (y[:, None] == coreset.y)
    assert same.any(axis=1).all()
    for label in range(3):
        weights = coreset.sample_weight[coreset.y == label]
        is_duplicate = (coreset.X[coreset.y == label, None] == coreset.X[coreset.y == label]).all(
            axis=2
        )
        expected = is_duplicate @ weights * (y == label).sum() / weights.sum()
        tolerance = is_duplicate.sum(axis=1) + np.maximum(1 - expected, 0).sum()
        assert (np.abs(same[:, coreset.y == label].sum(axis=0) - expected) <= tolerance).all()
    assert fitted.transform(X) is X
