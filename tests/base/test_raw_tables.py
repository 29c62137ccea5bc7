"""Rows are selected in an encoded space, and returned as they came in."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from common import clone_with_params, make_blob_data, parametrize_constructions, unwrap_stream
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sklearn_coresets as sc

EXACT = (sc.LeastSquaresCoreset, sc.SupportVectorCoreset, sc.EvoArch)


def make_table(row_count=300):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=row_count)
    columns = {
        "town": [f"town{code}" for code in rng.integers(60, size=row_count)],
        "signal": 4 * y + rng.normal(size=row_count),
        "income": np.where(rng.random(row_count) < 0.1, np.nan, rng.normal(0, 1e6, row_count)),
        "day": pd.date_range("2020", periods=row_count),
    }
    return pd.DataFrame(columns, index=rng.permutation(row_count)), y


@parametrize_constructions(lambda each: not isinstance(each, EXACT))
def test_raw_table_is_returned_unchanged(construction):
    table, y = make_table()
    coreset = clone_with_params(construction, size=20).fit_reduce(table, y)
    assert len(coreset) == 20
    assert_frame_equal(coreset.X, table.iloc[coreset.indices])
    other = clone_with_params(construction, size=20).fit_reduce(pl.from_pandas(table), y)
    assert_array_equal(other.indices, coreset.indices)
    assert other.X.equals(pl.from_pandas(table)[other.indices])


@parametrize_constructions(lambda each: isinstance(each, EXACT))
def test_exact_construction_says_where_to_encode(construction):
    with pytest.raises(ValueError, match=r"step ahead of it.*'town'"):
        clone_with_params(construction).fit(*make_table())


@parametrize_constructions(
    lambda each: isinstance(unwrap_stream(each), sc.GuidedCoreset | sc.EvoCore | sc.KMeansCoreset)
)
def test_pipeline_predicts_categories_that_coreset_lacks(construction):
    table, y = make_table()
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["signal"]))
    step = clone_with_params(construction, size=20, n_generations=1)
    model = sc.make_pipeline(step, encoder, LogisticRegression()).fit(table, y)
    assert set(table["town"]) > set(step.coreset_.X["town"])
    assert model.score(table, y) > 0.85


def test_sklearn_pipeline_gets_raw_coreset_rows():
    table, y = make_table()
    step = sc.MedoidCoreset(size=20, random_state=0)
    assert set(step.fit_transform(table, y)["day"]) == set(step.coreset_.X["day"])
    columns = make_column_transformer(("passthrough", ["signal"]))
    assert make_pipeline(step, columns, RidgeClassifier()).fit(table, y).score(table, y) > 0.9


def test_default_model_reads_sparse_frame():
    X, y = make_blob_data(600)
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0))
    coreset = sc.GuidedCoreset(size=15, random_state=0).fit_reduce(frame, y)
    assert_frame_equal(coreset.X, frame.iloc[coreset.indices])


def test_importance_does_not_merge_rows_that_differ_in_input():
    table = pd.DataFrame({"id": 2**60 + np.arange(100) // 2, "town": "Ely"})
    coreset = sc.ImportanceCoreset(size=100).fit_reduce(table, np.arange(100) // 50)
    totals = np.bincount(coreset.X["id"] - 2**60, coreset.sample_weight)
    assert totals.tolist() == [2] * 50  # As float64, all of these ids are equal.
    assert len(coreset) < 100


@pytest.mark.parametrize("make_pipeline", [make_pipeline, sc.make_pipeline])
@pytest.mark.parametrize(
    "step",
    [
        sc.UniformCoreset(size=10),
        sc.MedoidCoreset(size=10, preprocessor=TfidfVectorizer()),
        sc.StreamingCoreset(
            sc.KMeansCoreset(size=10, preprocessor=TfidfVectorizer()), block_size=50
        ),
    ],
)
def test_list_of_texts(step, make_pipeline):
    y = np.arange(200) % 2
    texts = [f"{['cold rain', 'warm sun'][label]} day{index}" for index, label in enumerate(y)]
    model = make_pipeline(step, TfidfVectorizer(), RidgeClassifier()).fit(texts, y)
    assert step.coreset_.X.tolist() == [texts[index] for index in step.coreset_.indices]
    assert model.score(texts, y) == 1


@pytest.mark.parametrize(
    "samples",
    [
        np.arange(360).reshape(40, 3, 3),
        [[0] * n for n in range(40)],
        range(40),
        pd.Series(["a"] * 40),
    ],
)
def test_uniform_accepts_anything_with_length(samples):
    coreset = sc.UniformCoreset(size=5).fit_reduce(samples)
    assert repr(coreset) == "<Coreset of 5 rows, total weight 40>"
    for member, index in zip(coreset.X, coreset.indices):
        assert_array_equal(member, samples[index])


@pytest.mark.parametrize("use_dask", [False, True])
@pytest.mark.parametrize("is_raw", [False, True])
def test_merged_radius_holds_in_one_encoding(use_dask, is_raw):
    table, _ = make_table(600)
    table = table.sort_values("income").reset_index(drop=True)  # NaN is in the last rows only.
    table = table if is_raw else table[["signal", "income"]]
    step = sc.KCenterCoreset(size=20, random_state=0)
    if use_dask:
        step.fit(dd.from_pandas(table, npartitions=4))
    else:
        stream = sc.StreamingCoreset(step, block_size=100)
        for start in range(0, 600, 70):
            stream.partial_fit(table[start : start + 70])
        whole = sc.StreamingCoreset(step, block_size=100).fit_reduce(table)
        assert_array_equal(stream.coreset_.indices, whole.indices)
        step = stream.construction_
    encoded = step.preprocessor_.transform(table)
    distances = cdist(encoded, encoded[step.coreset_.indices]).min(axis=1)
    assert distances.max() <= step.covering_radii_[0] * (1 + 1e-6)


def test_merge_of_different_encodings_raises_value_error():
    X, _ = make_blob_data()

    def merge_halves(preprocessor):
        step = sc.KCenterCoreset(size=5, preprocessor=preprocessor)
        first, second = (sc.StreamingCoreset(step, block_size=50).fit(x) for x in np.split(X, 2))
        return first.merge(second)

    with pytest.raises(ValueError, match="FrozenEstimator"):
        merge_halves(StandardScaler())
    assert merge_halves(FrozenEstimator(StandardScaler().fit(X))).n_samples_seen_ == 300


def test_medoid_rounds_through_keep_match_one_round():
    X, keep = make_blob_data(5000, 10)[0], []
    for size in (200, 400, 600):
        step = sc.MedoidCoreset(size=size, random_state=0).fit(X, keep=keep)
        assert set(keep) <= set(step.coreset_.indices)
        keep = step.coreset_.indices
    expected = sc.MedoidCoreset(size=600, random_state=0).fit(X).mean_distances_
    assert len(keep) == 600
    assert step.mean_distances_ <= 1.03 * expected


def test_keep_indices_equal_mask():
    X, y = make_blob_data()
    step, indices = sc.KMeansCoreset(size=20, random_state=0), [250, 3, 7]
    for data in (X, da.from_array(X, 100)):
        expected = step.fit_reduce(data, y, keep=np.isin(np.arange(300), indices)).indices
        assert_array_equal(step.fit_reduce(data, y, keep=indices).indices, expected)
    for invalid in ([300], [-1], [0.5], np.arange(300) % 2):
        with pytest.raises(ValueError, match="keep"):
            step.fit(X, keep=invalid)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_assign_rows_matches_brute_force(metric):
    table, y = make_table()
    step = sc.MedoidCoreset(metric=metric, size=20, random_state=0).fit(table, y)
    encoded = step.preprocessor_.transform(table)
    distances = cdist(encoded, encoded[step.coreset_.indices], metric)
    assert_array_equal(step.assign_rows(table), distances.argmin(axis=1))
    distances[y[:, None] != step.coreset_.y] = np.inf
    assert_array_equal(step.assign_rows(table, y), distances.argmin(axis=1))
    with pytest.raises(ValueError, match="label 2"):
        step.assign_rows(table, y + 1)


@pytest.mark.parametrize("construction", [sc.UniformCoreset, sc.ImportanceCoreset])
def test_members_are_assigned_to_themselves(construction):
    table, y = make_table()
    step = construction(size=20, random_state=0).fit(table, y)
    assert_array_equal(step.assign_rows(table)[step.coreset_.indices], np.arange(20))
