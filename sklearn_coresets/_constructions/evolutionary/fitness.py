"""Converting candidate archetypes to coresets, and scoring them."""

from dataclasses import replace
from itertools import batched, chain
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from ..._coreset import Coreset
from ..._numerics.blocks import map_threads
from ..._numerics.rows import Array
from ..._numerics.sampling import allocate_counts
from ..._utils.containers import make_like, reset_index, take_rows
from ..._utils.targets import find_classes
from ..._weighting import score_weighted
from ...base import Group
from ...base._holdout import make_holdout, sample_classes
from ...base._representatives import replace_with_representatives
from ...base._trials import TrialFitter
from .batch_models import WeightMode, make_batch_model
from .differentiable_models import make_differentiable_model
from .population import Population, concatenate_slots

FAILED_SCORE = -1e150  # The score of a candidate whose fit or scoring failed. Finite, for sorting.
_BATCH_COST = 6e7
_MAX_REPEATED_ROWS = 1024
_ESTIMATOR_FIT_COST = 1e7  # In the units of ``BatchModel.estimate_cost``.


class SearchProblem:
    """The optimization problem: the data, its classes, the kept rows and the model.

    A candidate holds the free archetypes only. Its ``rows`` are indices into ``pool``.
    """

    def __init__(
        self,
        search: Any,
        group: Group,
        codes: Array,
        pool: Array,
        estimator: Any,
        max_size: int,
        uses_gradients: bool = False,
    ) -> None:
        self.group, self.codes, self.pool, self.scoring = group, codes, pool, search.scoring
        self.n_jobs, self.selects_rows = search.n_jobs, search._selects_rows
        self.verbose = search.verbose
        self.weight_mode: WeightMode = "weighted" if search.weighted else "unweighted"
        if search.weighted and group.downstream.repeats_rows:
            self.weight_mode = "repeated"
        self.X, self.totals = group.X, np.bincount(codes, group.weights)
        self.kept = np.flatnonzero(group.keep)
        self._first_class_indices = np.unique(codes, return_index=True)[1]
        self.has_scored_candidate = False
        self.model = None
        self.scores_accuracy = self.scoring in (None, "accuracy", "balanced_accuracy")
        if self.scores_accuracy and not group.data.is_encoded:
            n_slots = len(self.kept) + max_size
            self.model = make_batch_model(
                estimator, len(self.totals), self.weight_mode, self.X[pool[:64]], n_slots
            )
        self.differentiable = None
        if uses_gradients:
            repeats_rows = self.weight_mode == "repeated"
            self.differentiable = make_differentiable_model(
                estimator, len(self.totals), repeats_rows
            )
        # Both reproduce the estimator with its parameters as they are.
        self.adapts_model = self.model is None and self.differentiable is None
        self.fitter = TrialFitter.from_group(group, estimator, self.adapts_model)

    def build_training_sets(self, candidates: Population) -> tuple[Array, Array, Array]:
        """Return padded rows, classes and weights, with the kept rows first.

        A class's free archetypes divide the weight that its kept rows do not account for.
        """
        candidates = candidates.resize_slots(int(candidates.sizes.max()))
        counts = candidates.count_classes(len(self.totals), weighted=True)
        kept, labels = self.kept, self.codes[self.kept]
        kept_weights = np.bincount(labels, self.group.weights[kept], len(self.totals))
        class_weights = (self.totals - kept_weights) / np.where(counts > 0, counts, 1)
        weights = np.take_along_axis(class_weights, candidates.y, 1) * candidates.weights
        if len(kept):
            scales = np.where(counts[:, labels] > 0, 1, self.totals[labels] / kept_weights[labels])
            weights = np.hstack([self.group.weights[kept] * scales, weights])
            fixed = Population(self.X[kept][None], labels[None], kept[None])
            candidates = concatenate_slots(fixed[np.zeros(len(candidates), np.intp)], candidates)
        weights = (candidates.y >= 0) * (1.0 if self.weight_mode == "unweighted" else weights)
        return candidates.X, candidates.y, weights

    def build_coreset(self, candidate: Population) -> Coreset:
        """Return the coreset of a population of one."""
        X, y, weights = (array[0] for array in self.build_training_sets(candidate))
        if self.selects_rows:
            indices = np.append(self.kept, self.pool[candidate.rows[candidate.y >= 0]])
            if self.model is None or not hasattr(self.fitter.estimator, "n_estimators"):
                return self.group.make_coreset(indices, weights)
            # The batch model of an ensemble draws its bootstraps from the rows in this order.
            return self.group.data.make_coreset(self.group.get_input_indices(indices), weights)
        indices = self.group.get_input_indices(self._first_class_indices[y])
        labels = reset_index(take_rows(self.group.data.y, indices))
        return Coreset(make_like(self.group.data.X, X.copy()), labels, weights, None)

    def make_fitness(self, rows: Array, n_rows: int) -> Fitness:
        """Return the fitness on about ``n_rows`` of ``rows``."""
        return Fitness(self, *sample_classes(self.group, self.codes, rows, n_rows))

    def fit_estimator(self, coreset: Coreset) -> Any:
        """Return the estimator fitted on a coreset.

        The order of repeated rows decides an ensemble's bootstraps, so small data is exact.
        """
        data = self.group.data
        if self.weight_mode != "repeated" or len(data.weights) > _MAX_REPEATED_ROWS:
            return self.fitter.fit(self.build_training_coreset(coreset))
        X = replace_with_representatives(coreset, data.X, find_classes(data.y, True), data.weights)
        return self.fitter.fit(data._replace(X=X).make_full_coreset())

    def build_training_coreset(self, coreset: Coreset) -> Coreset:
        """Return the coreset as the estimator will receive it, with a cap on repeated rows."""
        if self.weight_mode != "repeated":
            return coreset
        total = max(min(len(self.codes), _MAX_REPEATED_ROWS), len(coreset))
        counts = allocate_counts(total, coreset.sample_weight, 1, total)
        copies = np.repeat(np.arange(len(coreset)), counts)
        weights = (coreset.sample_weight / counts)[copies]
        return Coreset(take_rows(coreset.X, copies), take_rows(coreset.y, copies), weights, None)


def _score_coresets(
    fitter: TrialFitter, coresets: tuple[Coreset, ...], rows: Coreset, scoring: Any
) -> list[float | ValueError]:
    """Return each coreset's score on ``rows``, or the estimator's ``ValueError`` for it."""
    scores: list[float | ValueError] = []
    for coreset in coresets:
        try:
            model = fitter.fit(coreset)
            scores.append(score_weighted(scoring, model, rows.X, rows.y, rows.sample_weight))
        except ValueError as error:
            scores.append(error)
    return scores


class Fitness:
    """Scores candidates on some rows: in batches if there is a batch model, or individually."""

    def __init__(
        self, problem: SearchProblem, indices: Array, weights: Array, X: Array | None = None
    ) -> None:
        self._problem, self._n_rows = problem, len(indices)
        self.model = problem.model
        self.holdout = make_holdout(problem.group, indices, weights)
        if X is not None:  # Replacement values for these rows.
            self.holdout = replace(self.holdout, X=make_like(problem.group.data.X, X))
        self._cache: dict[bytes, float] = {}
        if self.model is not None:
            self._queries = self.model.prepare_queries(problem.X[indices] if X is None else X)
            self._labels = problem.codes[indices].astype(np.int16)
            if problem.scoring == "balanced_accuracy":
                weights = weights / np.bincount(self._labels, weights)[self._labels]
            # Multiples of a power of two add exactly, so equal scores compare equal.
            self._fractions = np.round(weights / weights.sum() * 2**44) / 2**44

    def estimate_cost(self, size: int) -> float:
        """Return the estimated cost of scoring a candidate of ``size`` free archetypes."""
        if self.model is None:
            return _ESTIMATOR_FIT_COST
        return self.model.estimate_cost(size + len(self._problem.kept), self._n_rows)

    def score_estimator(self, model: Any) -> float:
        """Return the score of a fitted estimator on these rows."""
        rows = self.holdout
        return score_weighted(self._problem.scoring, model, rows.X, rows.y, rows.sample_weight)

    def __call__(self, candidates: Population) -> Array:
        if self.model is None:
            return self._score_individually(candidates)
        # Batching candidates of similar size minimizes padding.
        sizes = candidates.sizes
        order, chunks = np.argsort(-sizes, kind="stable"), []
        while len(order):
            batch_size = max(int(_BATCH_COST / self.estimate_cost(sizes[order[0]])), 4)
            chunks.append(order[:batch_size])
            order = order[batch_size:]
        scores = np.empty(len(candidates))
        parts = map_threads(lambda chunk: self._score_in_batch(candidates[chunk]), chunks)
        scores[np.concatenate(chunks)] = np.concatenate(parts)
        return scores

    def _score_in_batch(self, candidates: Population) -> Array:
        assert self.model is not None
        X, y, weights = self._problem.build_training_sets(candidates)
        outcomes = self.model.predict(X, y, weights, self._queries)
        return np.mean([(labels == self._labels) @ self._fractions for labels in outcomes], axis=0)

    def _score_individually(self, candidates: Population) -> Array:
        problem = self._problem
        keys = [
            X[:m].tobytes() + y[:m].tobytes() + weights[:m].tobytes()
            for X, y, weights, m in zip(
                candidates.X, candidates.y, candidates.weights, candidates.sizes
            )
        ]
        uncached = {key: i for i, key in enumerate(keys) if key not in self._cache}
        coresets = [
            problem.build_training_coreset(problem.build_coreset(candidates[[i]]))
            for i in uncached.values()
        ]
        batch_size = len(coresets) // effective_n_jobs(problem.n_jobs) + 1
        parts = Parallel(problem.n_jobs)(
            delayed(_score_coresets)(problem.fitter, batch, self.holdout, problem.scoring)
            for batch in batched(coresets, batch_size, strict=False)
        )
        results = dict(zip(uncached, chain.from_iterable(parts)))
        errors = {key: error for key, error in results.items() if isinstance(error, ValueError)}
        # An estimator may reject some candidates, such as those with too few rows. If it has
        # accepted none, the cause is the estimator, the scorer or the data.
        problem.has_scored_candidate |= len(errors) < len(results)
        if errors and not problem.has_scored_candidate:
            raise next(iter(errors.values()))
        self._cache |= results | dict.fromkeys(errors, -np.inf)
        scores = [self._cache[key] for key in keys]
        return np.nan_to_num(scores, nan=FAILED_SCORE, neginf=FAILED_SCORE)
