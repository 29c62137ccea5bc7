"""The constructions that the common tests run over, and data for them."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.utils import get_tags

import sklearn_coresets as sc

CONSTRUCTIONS = [
    sc.UniformCoreset(),
    sc.MEBCoreset(),
    sc.MEBCoreset(guarantee="queries"),
    sc.KMedianCoreset(),
    sc.KMeansCoreset(),
    sc.KMeansCoreset(method="rings"),
    sc.KCenterCoreset(),
    sc.GIGACoreset(),
    sc.FrankWolfeCoreset(),
    sc.MatchingPursuitCoreset(),
    sc.OMPCoreset(),
    sc.LARCoreset(),
    sc.StagewiseCoreset(),
    sc.EvoArch(population_size=12, n_offspring=12, n_generations=4),
    sc.EvoCore(population_size=12, n_offspring=12, n_generations=4),
    sc.GuidedCoreset(),
    sc.ImportanceCoreset(),
    sc.SupportVectorCoreset(),
    sc.MedoidCoreset(),
    sc.KernelCoreset(),
    sc.LeastSquaresCoreset(),
    sc.StreamingCoreset(sc.KMeansCoreset(), block_size=100),
]


def parametrize_constructions(condition=lambda construction: True):
    """Parametrize a test over the constructions that meet ``condition``."""
    selected = [construction for construction in CONSTRUCTIONS if condition(construction)]
    ids = ["".join(repr(construction).split())[:48] for construction in selected]
    return pytest.mark.parametrize("construction", selected, ids=ids)


def unwrap_stream(construction):
    return getattr(construction, "construction", construction)


def has_param(name):
    return lambda construction: name in unwrap_stream(construction).get_params()


def clone_with_params(construction, **params):
    """Return a seeded clone with ``params`` set.

    A parameter that only other constructions have is skipped. An unknown one raises.
    """
    construction = clone(construction)
    for name, value in {"random_state": 0, **params}.items():
        if name == "estimator" and isinstance(construction, sc.SupportVectorCoreset):
            continue  # It accepts an SVC or SVR only, which are its defaults.
        if has_param(name)(construction):
            unwrap_stream(construction).set_params(**{name: value})
        elif not any(map(has_param(name), CONSTRUCTIONS)):
            raise TypeError(f"No construction has the parameter {name!r}.")
    return construction


def reads_values(construction):
    return not get_tags(construction).input_tags.string


def accepts_sparse(construction):
    return get_tags(construction).input_tags.sparse


def selects_input_rows(construction):
    return type(construction).__name__ != "EvoArch"


def supports_regression(construction):
    return not type(construction).__name__.startswith("Evo")


def make_blob_data(n_rows=300, n_features=3):
    return make_blobs(n_rows, n_features, cluster_std=2.0, random_state=0)


def assert_valid_coreset(construction, coreset, X, y=None, weights=None):
    """Assert what holds for every coreset of arrays."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    assert coreset.X.shape == (len(coreset), X.shape[1])
    assert np.isfinite(coreset.sample_weight).all()
    assert (coreset.sample_weight > 0).all()
    if coreset.indices is None:
        assert np.isfinite(coreset.X).all()
    else:
        assert len(set(coreset.indices)) == len(coreset)
        assert weights[coreset.indices].all()
        assert coreset.X.dtype == X.dtype
        assert (X[coreset.indices] != coreset.X).sum() == 0
        if y is not None:
            np.testing.assert_array_equal(coreset.y, y[coreset.indices])
    labels = np.zeros(len(weights)) if y is None else y
    kept_labels = np.zeros(len(coreset)) if y is None else coreset.y
    assert set(kept_labels) == set(labels[weights > 0])
    for label in set(kept_labels):
        total = coreset.sample_weight[kept_labels == label].sum()
        assert total == pytest.approx(weights[labels == label].sum(), rel=1e-7)
