"""The bounds of medoids, kernel and greedy coresets at the end of a sorted stream."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.kernel_approximation import Nystroem

import sklearn_coresets as sc
from sklearn_coresets._constructions.ball import meb

X = np.random.default_rng(0).standard_t(6, (3000, 2))
X = X[X[:, 0].argsort()] - X.mean(axis=0) + 0.01


def fit_stream(construction):
    return sc.StreamingCoreset(construction, block_size=500, random_state=0).fit(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_mean_distance_is_an_upper_bound(metric):
    stream = fit_stream(sc.MedoidCoreset(metric=metric, size=20))
    actual = cdist(X, stream.coreset_.X, metric).min(axis=1).mean()
    assert actual <= stream.construction_.mean_distances_[0] < 3 * actual
    assert (
        actual
        < 1.25 * sc.MedoidCoreset(metric=metric, size=20, random_state=0).fit(X).mean_distances_[0]
    )


def test_medoid_epsilon_holds():
    coreset = fit_stream(sc.MedoidCoreset(epsilon=0.6)).coreset_
    assert len(coreset) < 200
    assert cdist(X, coreset.X).min(axis=1).mean() <= 0.6 * cdist(X, X).mean(axis=0).min()


def test_kernel_epsilon_holds_under_the_reported_gamma():
    stream = fit_stream(sc.KernelCoreset(epsilon=0.02))
    assert len(stream.coreset_) < 300
    assert sc.metrics.mmd(X, stream.coreset_, gamma=stream.construction_.gamma_) <= 0.02


def test_streams_with_different_gamma_do_not_merge():
    def start_streams(**params):
        stream = sc.StreamingCoreset(sc.KernelCoreset(**params), block_size=500)
        return stream.fit(X[:600]), sc.StreamingCoreset(**stream.get_params(False)).fit(X[-600:])

    with pytest.raises(ValueError, match="own gamma"):
        sc.StreamingCoreset.merge(*start_streams(epsilon=0.1))
    for params in ({"epsilon": 0.1, "gamma": 1.0}, {"size": 20}):
        assert sc.StreamingCoreset.merge(*start_streams(**params)).n_samples_seen_ == 1200


def test_greedy_residual_holds_where_the_sums_of_blocks_cancel():
    coreset = fit_stream(sc.GIGACoreset(embedding="identity", epsilon=0.01)).coreset_
    error = coreset.sample_weight @ coreset.X - X.sum(axis=0)
    assert np.linalg.norm(error) <= 0.01 * np.linalg.norm(X.sum(axis=0))


def test_transformer_embedding_is_fitted_on_the_first_block():
    embedding = Nystroem(n_components=8, random_state=0)
    coreset = fit_stream(sc.OMPCoreset(embedding=embedding, size=8)).coreset_
    embedding.fit(X[:500])
    expected = embedding.transform(X).sum(axis=0)
    assert_allclose(coreset.sample_weight @ embedding.transform(coreset.X), expected, atol=1e-4)


def test_greedy_stream_matches_the_distribution():
    stream = fit_stream(sc.GIGACoreset(epsilon=0.02))
    assert stream.construction_.residuals_[0][-1] <= 0.02
    assert sc.metrics.mmd(X, stream.coreset_) < 0.04


def test_ball_stream_solves_no_block_that_it_cannot_reduce(monkeypatch):
    lengths, find_ball = [], meb.find_enclosing_ball
    monkeypatch.setattr(
        meb, "find_enclosing_ball", lambda X, *args: lengths.append(len(X)) or find_ball(X, *args)
    )
    rows = np.random.default_rng(0).normal(size=(9000, 100))
    stream = sc.StreamingCoreset(sc.MEBCoreset(), block_size=3000).fit(rows)
    assert lengths == [9000]
    assert cdist(stream.construction_.centers_, rows).max() <= stream.construction_.radii_[0] + 1e-9
