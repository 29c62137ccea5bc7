"""Batched equivalents of four classifiers, which fit a whole generation in one call.

Each applies only if all parameters outside its ``supported_params`` have their defaults.
It reproduces how the estimator receives the archetypes: unweighted, weighted, or as
repeated rows, as in scikit-learn's Pipeline.
"""

from abc import ABC, abstractmethod
from copy import copy
from functools import cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import clone
from sklearn.utils.random import sample_without_replacement
lazy from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
lazy from sklearn.linear_model import RidgeClassifier
lazy from sklearn.svm import SVC

from ..._numerics.distances import estimate_center
from ..._numerics.rows import Array
from ..._utils.sklearn_compat import get_bootstrap_seeds, validate_estimator_params
from .batch_ridge import predict_ridge
from .batch_svc import predict_svc
from .batch_trees import QuerySets, predict_trees, replay_feature_draws

type WeightMode = Literal["unweighted", "weighted", "repeated"]

# On larger sets the real estimator is as fast, and on wider ones it needs less memory.
_MAX_SLOTS, _MAX_FEATURES = 128, 128
_SUBSAMPLED_TREES = 33
_IGNORED_PARAMS = {"n_jobs", "verbose", "random_state", "copy_X", "cache_size"}


class BatchModel(ABC):
    """Predicts the queries for each of many padded training sets."""

    supported_params: ClassVar[set[str]]

    def __init__(
        self, estimator: Any, n_classes: int, mode: WeightMode, X_sample: Array, n_slots: int
    ) -> None:
        self.estimator, self.n_classes, self.mode = estimator, n_classes, mode
        self.origin = estimate_center(X_sample).astype(np.float64)

    def prepare_queries(self, queries: Array) -> Any:
        """Return the queries in the form that ``predict`` takes."""
        return queries - self.origin

    def subsample_ensemble(self, rng: Generator) -> Self:
        """Return a cheaper random approximation, for a search that resamples it."""
        return self

    @abstractmethod
    def predict(self, X: Array, y: Array, weights: Array, queries: Any) -> list[Array]:
        """Return the classes by set and query, for each of some equally likely outcomes."""

    @abstractmethod
    def estimate_cost(self, n_slots: int, n_queries: int) -> float:
        """Return roughly how many array entries one candidate takes to evaluate."""


class BatchRidge(BatchModel):
    supported_params = {"alpha"}

    def predict(self, X: Array, y: Array, weights: Array, queries: Any) -> list[Array]:
        alpha = self.estimator.alpha
        return [predict_ridge(X - self.origin, y, weights, queries, self.n_classes, alpha)]

    def estimate_cost(self, n_slots: int, n_queries: int) -> float:
        n_features = len(self.origin)
        fit_cost = n_features * n_features * (n_slots + n_features) / 4
        return fit_cost + n_queries * self.n_classes * (2 + n_features / 8)


class BatchSVC(BatchModel):
    supported_params = {"C", "gamma", "decision_function_shape"}

    def predict(self, X: Array, y: Array, weights: Array, queries: Any) -> list[Array]:
        gamma, n_features = self.estimator.gamma, X.shape[2]
        if gamma == "scale":  # SVC ignores sample_weight in this variance.
            variances = _compute_variances(X, weights if self.mode == "repeated" else weights > 0)
            gammas = 1 / np.where(variances > 0, n_features * variances, 1)
        else:
            gammas = np.full(len(X), 1 / n_features if gamma == "auto" else gamma)
        costs = self.estimator.C * weights
        return [predict_svc(X - self.origin, y, costs, queries, self.n_classes, gammas)]

    def estimate_cost(self, n_slots: int, n_queries: int) -> float:
        return n_queries * (n_slots + self.n_classes**2 / 3) + 100 * n_slots**2


def _compute_variances(X: Array, weights: Array) -> Array:
    fractions = weights / weights.sum(axis=1, keepdims=True)
    means = (fractions * X.mean(axis=2, dtype=np.float64)).sum(axis=1)
    return (fractions * np.square(X - means[:, None, None]).mean(axis=2)).sum(axis=1)


class BatchTrees(BatchModel):
    """Replays the random draws of the real ensemble, from the seeds of one small fit."""

    supported_params = {"n_estimators"}

    def __init__(
        self, estimator: Any, n_classes: int, mode: WeightMode, X_sample: Array, n_slots: int
    ) -> None:
        super().__init__(estimator, n_classes, mode, X_sample, n_slots)
        n_features = X_sample.shape[1]
        ensemble = clone(estimator).fit(np.zeros((32, n_features)), np.arange(32) % 2)
        bootstrap_seeds = get_bootstrap_seeds(ensemble)
        self._uniforms = np.empty((len(bootstrap_seeds), n_slots))
        self._counts_by_size = np.zeros((n_slots + 1, len(bootstrap_seeds), n_slots))
        for tree, seed in enumerate(bootstrap_seeds):
            rng = np.random.RandomState(seed)
            if isinstance(estimator, BaggingClassifier):  # It draws its features first.
                sample_without_replacement(n_features, n_features, random_state=rng)
            state = rng.get_state()
            self._uniforms[tree] = rng.random_sample(n_slots)
            for m in range(1, n_slots + 1) if mode == "unweighted" else ():
                rng.set_state(state)
                self._counts_by_size[m, tree] = np.bincount(rng.randint(0, m, m), minlength=n_slots)
        tree_rngs = [np.random.RandomState(tree.random_state) for tree in ensemble.estimators_]
        seeds = np.array([rng.randint(0, 2**31 - 1) for rng in tree_rngs])
        self._n_drawn = ensemble.estimators_[0].max_features_
        self._draws = replay_feature_draws(seeds, n_features, self._n_drawn, n_slots)
        self._jitter = np.random.default_rng(0).uniform(-0.15, 0.15, n_slots)

    def subsample_ensemble(self, rng: Generator) -> Self:
        trees, subsample = rng.permutation(len(self._uniforms))[:_SUBSAMPLED_TREES], copy(self)
        subsample._uniforms, subsample._draws = self._uniforms[trees], self._draws[trees]
        subsample._counts_by_size = self._counts_by_size[:, trees]
        subsample._jitter = rng.permutation(self._jitter)
        return subsample

    def _compute_bootstrap_counts(self, weights: Array) -> Array:
        sizes, m = (weights > 0).sum(axis=1), weights.shape[1]
        if self.mode == "unweighted":
            return self._counts_by_size[sizes, :, :m] * weights[:, None]
        bounds = weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
        cumulative = np.zeros((len(weights), len(self._uniforms), m), np.int16)
        for draw in range(m):
            active_bounds = bounds * (draw < sizes[:, None])
            cumulative += self._uniforms[:, draw, None] < active_bounds[:, None]
        return np.diff(cumulative, prepend=0).astype(np.float64)

    def prepare_queries(self, queries: Array) -> Any:
        return QuerySets(queries)

    def predict(self, X: Array, y: Array, weights: Array, queries: Any) -> list[Array]:
        if self.mode == "repeated":
            # A bootstrap of repeated rows holds every archetype, and its noise decides between
            # equal splits. Opposite errors in the weights show both outcomes.
            jitter = np.tile(self._jitter[: y.shape[1]], (len(self._draws), 1))
            outcomes = [weights[:, None] * (1 + sign * jitter) for sign in (1, -1)]
        else:
            outcomes = [self._compute_bootstrap_counts(weights)]
        return [
            predict_trees(X, y, counts, queries, self.n_classes, self._draws, self._n_drawn)
            for counts in outcomes
        ]

    def estimate_cost(self, n_slots: int, n_queries: int) -> float:
        n_trees = len(self._uniforms) * (2 if self.mode == "repeated" else 1)
        fit_cost = self._n_drawn * n_slots * (1 + n_slots / 6) * (4 + 3 * self.n_classes)
        return 2 * n_trees * (fit_cost + n_queries * (self.n_classes / 8 + n_slots / 64))


class BatchForest(BatchTrees):
    supported_params = {"n_estimators", "max_features"}


@cache
def _matches_sklearn(ensemble_type: type, mode: WeightMode) -> bool:
    """Return whether ``BatchTrees`` reproduces the installed version of ``ensemble_type``.

    The order of random draws is not public API. The labels are independent of the rows,
    so different draws change a large fraction of the predictions.
    """
    rng, ensemble = np.random.default_rng(0), ensemble_type(n_estimators=3, random_state=0)
    X, y, queries = rng.normal(size=(16, 4)), np.arange(16) % 2, rng.normal(size=(256, 4))
    weights = rng.uniform(1, 9, 16) if mode == "weighted" else np.ones(16)
    model = BatchTrees(ensemble, 2, mode, X, 16)
    (labels,) = model.predict(X[None], y[None], weights[None], model.prepare_queries(queries))
    ensemble.fit(X, y, weights if mode == "weighted" else None)
    return bool(np.mean(labels == ensemble.predict(queries)) > 0.99)


def find_changed_params(estimator: Any) -> set[str]:
    """Validate the parameters, and return the names of those that change the default model."""
    validate_estimator_params(estimator)
    defaults = type(estimator)().get_params(deep=False)
    params = estimator.get_params(deep=False)
    return {name for name in params if repr(params[name]) != repr(defaults[name])} - _IGNORED_PARAMS


def make_batch_model(
    estimator: Any, n_classes: int, mode: WeightMode, X_sample: Array, n_slots: int
) -> BatchModel | None:
    """Return the batched equivalent of ``estimator``, or None if it has none."""
    models: dict[type, type[BatchModel]] = {
        RidgeClassifier: BatchRidge,
        SVC: BatchSVC,
        RandomForestClassifier: BatchForest,
        BaggingClassifier: BatchTrees,
    }
    model = models.get(type(estimator))
    if model is None or not 2 <= n_slots <= _MAX_SLOTS or X_sample.shape[1] > _MAX_FEATURES:
        return None
    changed = find_changed_params(estimator)
    alpha = getattr(estimator, "alpha", 1.0)
    if changed - model.supported_params or np.ndim(alpha) or alpha == 0:
        return None
    bootstrap_mode = "weighted" if mode == "weighted" else "unweighted"
    if issubclass(model, BatchTrees) and not _matches_sklearn(estimator.__class__, bootstrap_mode):
        return None
    return model(estimator, n_classes, mode, X_sample, n_slots)
