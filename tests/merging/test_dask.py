"""Dask collections, on the default scheduler and on a cluster of two processes."""

import os
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from common import assert_valid_coreset
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

import sklearn_coresets as sc
from sklearn_coresets._data import Downstream
from sklearn_coresets._merging.merge_graph import reduce_partitions
from sklearn_coresets._merging.merge_tree import MergeTree
from sklearn_coresets._merging.partitions import PartitionedInput
from sklearn_coresets._utils.containers import compute_together, is_dask

X, y = make_blobs(12_000, 3, centers=4, shuffle=False, random_state=0)
CHUNKS = (5, 0, *[1000] * 11, 995)


@pytest.mark.parametrize(
    "construction",
    [
        sc.UniformCoreset(size=80),
        sc.MEBCoreset(),
        sc.KCenterCoreset(size=80),
        sc.KMeansCoreset(size=0.01),
        sc.LeastSquaresCoreset(),
        sc.MedoidCoreset(size=40),
        sc.KernelCoreset(epsilon=0.1),
        sc.GIGACoreset(size=20),
        sc.StreamingCoreset(sc.KMedianCoreset(epsilon=0.2)),
    ],
    ids=lambda construction: type(construction).__name__,
)
def test_array_indices_are_global(construction):
    weights = np.arange(len(y)) % 3 * 1.0
    coreset = construction.fit_reduce(da.from_array(X, (CHUNKS, 2)), da.from_array(y, 700), weights)
    assert_valid_coreset(construction, coreset, X, y, weights)
    assert len(coreset) < 1000


def make_shuffled_table():
    """Return a table whose row order differs between computations; each column is the row id."""
    ids = np.arange(2000.0)
    frame = pd.DataFrame({"chunks": ids, "target": ids, "weight": ids, "key": ids * 7 % 31})
    return dd.from_pandas(frame, npartitions=4).shuffle("key", shuffle_method="disk")


@pytest.mark.parametrize("unrelated", [None, da.ones(3)], ids=["frames", "with_array"])
def test_compute_together_aligns_shuffled_columns(unrelated):
    table, labels = make_shuffled_table(), [1, 2]
    rows, target, weight, passed_labels, _ = compute_together(
        table[["chunks"]], table["target"], table["weight"] + 1, labels, unrelated
    )
    assert not rows["chunks"].is_monotonic_increasing
    assert_array_equal(target, rows["chunks"])
    assert_array_equal(weight, rows["chunks"] + 1)
    assert passed_labels is labels


def test_arguments_and_metadata_align_after_shuffle():
    table = make_shuffled_table()
    tree = MergeTree.from_construction(
        sc.UniformCoreset(size=30, stratify=False), Downstream(), 200, 0
    )
    metadata = {(1, "id"): table["weight"] * 2, "in_memory": np.arange(2000)}
    is_even, keep = table["weight"] % 2 == 0, table["weight"] % 500 == 0
    tree = reduce_partitions(
        tree, PartitionedInput(table[["chunks"]], table["target"], is_even, keep, metadata)
    )
    fitted = tree.build_result()
    ids = fitted.coreset.X["chunks"]
    assert_array_equal(fitted.coreset.y, ids)
    assert (ids % 2 == 0).all()
    assert {0, 500, 1000, 1500} <= set(ids)
    assert list(fitted.row_metadata) == [(1, "id")]
    assert_array_equal(fitted.row_metadata[1, "id"], ids * 2)


def test_metadata_of_other_length_raises_value_error():
    table, tree = (
        make_shuffled_table(),
        MergeTree.from_construction(sc.UniformCoreset(), Downstream()),
    )
    with pytest.raises(ValueError, match="groups must have the same rows"):
        reduce_partitions(
            tree, PartitionedInput(table, metadata={"groups": table.key[table.key > 3]})
        )


def test_partial_fit_aligns_shuffled_chunk():
    table = make_shuffled_table()
    stream = sc.StreamingCoreset(sc.UniformCoreset(size=30, stratify=False))
    coreset = stream.partial_fit(table[["chunks"]], table["target"]).coreset_
    assert_array_equal(coreset.y, coreset.X["chunks"])


def test_arrays_from_separate_shuffles_raise_value_error():
    table, construction = make_shuffled_table(), sc.UniformCoreset(size=30, stratify=False)
    for function in (construction.fit, compute_together):
        with pytest.raises(ValueError, match="row orders can differ"):
            function(table[["chunks"]].values, table["target"].values)
    for source in (table.persist(), table.assign(target=table["target"] * 1).dropna()):
        coreset = construction.fit_reduce(source[["chunks"]].values, source["target"].values)
        assert_array_equal(coreset.y, coreset.X[:, 0])


@pytest.mark.parametrize("rows", [da.from_array(X, 5000), dd.from_array(X, 5000)])
@pytest.mark.parametrize("weight", [2, np.array(2.0), dd.from_array(np.ones(2)).sum()])
def test_scalar_sample_weight(rows, weight):
    coreset = sc.UniformCoreset(size=20).fit_reduce(rows, sample_weight=weight)
    assert coreset.sample_weight.sum() == pytest.approx(2 * len(X))


def test_numpy_backed_xarray_is_not_dask():
    class DataArray:
        dims = ("sample", "feature")

        def __dask_graph__(self):
            return None

        def __array__(self, dtype=None, copy=None):
            return X

    assert not is_dask(DataArray())
    assert len(sc.MedoidCoreset(size=5).fit_reduce(DataArray())) == 5


def test_fit_restores_warning_filters():
    def leak_filter(block):
        warnings.simplefilter("error", BytesWarning)
        return block

    construction, rows = sc.UniformCoreset(size=20), da.from_array(X, 5000)
    construction.fit(rows)  # The imports of a first fit may add filters.
    expected = list(warnings.filters)
    construction.fit(rows.map_blocks(leak_filter, meta=X[:0]))
    assert warnings.filters == expected


def test_epsilon_holds():
    coreset = sc.KMeansCoreset(4, epsilon=0.1, random_state=0).fit_reduce(da.from_array(X, 500))
    assert sc.metrics.distortion(X, coreset, 4, random_state=0) <= 1.1


def test_pipeline_fits_parquet_directory(tmp_path):
    frame = pd.DataFrame(X, columns=list("abc")).assign(label=np.array(list("pqrs"))[y])
    dd.from_pandas(frame, npartitions=10).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    model = sc.make_pipeline(sc.LeastSquaresCoreset(), RidgeClassifier())
    model.fit(table[list("abc")], table["label"])
    assert_array_equal(model[0].coreset_.X, X[model[0].coreset_.indices])
    expected = RidgeClassifier().fit(frame[list("abc")], frame["label"])
    assert_allclose(model[-1].coef_, expected.coef_, atol=1e-8)


def test_invalid_input_raises_value_error():
    with pytest.raises(ValueError, match="EvoCore does not merge"):
        sc.EvoCore().fit(da.from_array(X))
    with pytest.raises(ValueError, match="same rows and partitions"):
        sc.UniformCoreset().fit(dd.from_array(X, 1000), dd.from_array(y, 5000))
    with pytest.raises(ValueError, match="NaN"):
        sc.KMeansCoreset(preprocessor=None).fit(da.from_array(np.where(X > 9, np.nan, X), 1000))


def test_worker_failure_does_not_change_result(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_coresets.base._collection.PILOT_ROW_COUNT", 2000)
    marker = tmp_path / "killed"

    def exit_once(block, block_id):
        if block_id[0] == 6 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    constructions = [
        each(size=100, random_state=0) for each in (sc.KMeansCoreset, sc.ImportanceCoreset)
    ]
    rows = da.from_array(X, (1000, 3))
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        for construction in constructions:
            marker.unlink(missing_ok=True)
            with dask.config.set(scheduler="synchronous"):
                expected = construction.fit_reduce(rows, y)
            coreset = construction.fit_reduce(rows.map_blocks(exit_once, meta=X[:0]), y)
            assert marker.exists()
            assert_array_equal(coreset.indices, expected.indices)
            assert_array_equal(coreset.sample_weight, expected.sample_weight)


def test_in_memory_string_labels_align_with_array():
    labels = pd.Series(np.array(list("pqrs"))[y])
    coreset = sc.UniformCoreset(size=20).fit_reduce(da.from_array(X, (1000, 3)), labels)
    pd.testing.assert_series_equal(coreset.y, labels.iloc[coreset.indices])


def test_transform_validates_feature_names():
    table = dd.from_array(X, 5000, list("abc"))
    fitted = sc.UniformCoreset().fit(table)
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(table[list("cba")])


def test_a_step_that_loads_the_collection_is_named():
    X, y = make_blobs(500, random_state=0)
    table = dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), npartitions=2)
    model = sc.make_pipeline(StandardScaler(), sc.KMeansCoreset(size=50), RidgeClassifier())
    with pytest.warns(UserWarning, match="StandardScaler loaded the whole"):
        model.fit(table, y)


class Tagged(RidgeClassifier):
    def fit(self, X, y, sample_weight=None, tag=None):
        self.tag_ = tag
        return super().fit(X, y, sample_weight)


def test_fit_parameters_of_the_model_do_not_load_the_collection():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    rows = da.from_array(X, (1000, 3)).map_blocks(read, meta=X[:0])
    weights, tag = 1.0 + np.arange(len(y)) % 3, dd.from_array(np.arange(len(y)), 5000)
    model = sc.make_pipeline(sc.KMeansCoreset(size=50, random_state=0), Tagged())
    with dask.config.set(scheduler="synchronous"):
        model.fit(rows, y, tagged__sample_weight=da.from_array(weights), tagged__tag=tag)
    assert sum(reads) == len(X)
    assert_array_equal(model[-1].tag_, model[0].coreset_.indices)
    assert_allclose(model[-1].coef_, clone(model).fit(rows, y, sample_weight=weights)[-1].coef_)
