"""Gradient refinement: Adam on the archetypes and their weights, for sets of growing size."""

import warnings

import numpy as np
from numpy.random import Generator
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from ..._numerics.centers import move_centers
from ..._numerics.distances import find_nearest
from ..._numerics.rows import Array, Rows, group_indices
from ..._numerics.sampling import allocate_counts, sample_by_importance
from .adam import Adam
from .fitness import SearchProblem
from .population import Population, concatenate_slots, stack_populations
from .surrogate import SoftNeighbors, round_to_observed_values

_BATCH_SIZE = 768
_SAMPLE_SIZE = 4096  # Rows for comparing two sets.
_MAX_NOISE = 0.2  # Relative to the spread of the rows.
_WARMUP_STEPS = 10
_MAX_STEPS = 1500
_RELATIVE_WEIGHT_RANGE = 0.05, 20.0
_MAX_LOSS_EXPONENT = 0.3
# In the units of ``estimate_cost``. It grows with the number of values in the largest set.
_MIN_BUDGET, _MAX_BUDGET, _BUDGET_PER_VALUE = 2.2e9, 6e10, 1.4e5
_EARLY_FRACTION = 0.3  # Of the budget, for all sets but the largest.


def _find_centers(X: Array, weights: Array, count: int, rng: Generator) -> Array:
    """Return ``count`` approximate k-means centers of weighted rows."""
    probabilities = weights / weights.sum()
    points = X[rng.choice(len(X), max(16 * count, 256), p=probabilities)].astype(np.float64)
    centers = X[rng.choice(len(X), count, replace=False, p=probabilities)].astype(np.float64)
    for _ in range(5):
        labels, squared_distances = find_nearest(Rows(points), centers)
        centers = move_centers(points, np.ones(len(points)), centers, labels, squared_distances, 2)
    return centers


def _list_sizes(min_size: int, max_size: int) -> list[int]:
    """Return sizes from ``min_size`` to ``max_size``, each about twice the previous one."""
    halves = (max_size >> shift for shift in range(max_size.bit_length()))
    return sorted({min_size, max_size, *(size for size in halves if size >= 1.5 * min_size)})


class GradientRefiner:
    """Minimizes the loss, on the problem's pool, of a model that is fitted on archetypes.

    The model is the problem's estimator if that is differentiable, and otherwise a surrogate.
    """

    def __init__(self, problem: SearchProblem, rng: Generator) -> None:
        self.problem, self.rng = problem, rng
        self.X, self.y = problem.X[problem.pool], problem.codes[problem.pool]
        self.weights = problem.group.weights[problem.pool]
        if problem.scoring == "balanced_accuracy":
            self.weights = self.weights / np.bincount(self.y, self.weights)[self.y]
        self.sample = rng.permutation(len(self.y))[:_SAMPLE_SIZE]
        # The computed deviation of a constant feature is rounding error.
        self.scales = self.X.std(axis=0, dtype=np.float64) * (np.ptp(self.X, axis=0) > 0)
        self.model = problem.differentiable or SoftNeighbors(len(problem.totals), self.scales)
        self.errors = np.ones(len(self.y))  # 1 - P(label), when each row was last in a batch.
        # The scale of the logits is learned, since a decision function's own is arbitrary.
        self.logit_scale, self._logit_scale_adam = 1.0, Adam()

    def _count_correct(self, candidate: Population) -> float:
        """Return the total weight of the sampled rows that ``candidate`` classifies correctly."""
        X, y, weights = (array[0] for array in self.problem.build_training_sets(candidate))
        labels = self.y[self.sample]
        logits, _ = self.model.compute_logits(X, y, weights, self.X[self.sample], labels)
        return self.weights[self.sample] @ (logits.argmax(axis=1) == labels)

    def _compute_gradients(self, candidate: Population) -> tuple[Array, Array]:
        """Return one batch's gradients for the archetypes and the logarithms of their weights."""
        scores = self.weights * (self.errors + self.errors.mean() / 2 + 1e-6)
        rows, row_weights = sample_by_importance(self.weights, scores, _BATCH_SIZE, self.rng)
        # Noise with the covariance of the rows limits overfitting, where variables are many.
        queries, noise_scale = self.X[rows], _MAX_NOISE * min(candidate.X.size / len(self.y) * 2, 1)
        queries += noise_scale * (self.rng.permutation(queries) - queries.mean(axis=0))
        X, y, weights = (array[0] for array in self.problem.build_training_sets(candidate))
        logits, pull_back = self.model.compute_logits(X, y, weights, queries, self.y[rows])
        X_gradient, gradient = pull_back(self._differentiate_loss(logits, rows, row_weights))
        # Each class keeps its total, so its free weights are a softmax of the variables.
        free = slice(len(self.problem.kept), None)
        y, weights, gradient = y[free], weights[free], (gradient * weights)[free]
        gradient -= weights / np.bincount(y, weights)[y] * np.bincount(y, gradient)[y]
        return X_gradient[free], gradient

    def _differentiate_loss(self, logits: Array, rows: Array, row_weights: Array) -> Array:
        """Return the loss's gradient for ``logits``, and update ``errors`` and ``logit_scale``."""
        gradient = softmax(self.logit_scale * logits, axis=1)
        label_entries = np.arange(len(rows)), self.y[rows]
        likelihoods = gradient[label_entries]
        self.errors[rows] = 1 - likelihoods
        gradient[label_entries] -= 1
        gradient *= (row_weights / row_weights.sum())[:, None]
        if not self.model.is_probabilistic:
            # The loss (1 - P^q) / q is -log P as q → 0. Where classes overlap, a larger q
            # discounts the rows that no set classifies correctly.
            exponent = min(self.errors.mean(), _MAX_LOSS_EXPONENT)
            gradient *= likelihoods[:, None] ** max(exponent, self.model.min_loss_exponent)
            direction = self._logit_scale_adam.compute_direction(
                np.ravel(np.vdot(gradient, logits))
            )
            self.logit_scale *= np.exp(0.03 * direction.item())
        return gradient

    def run_descent(self, start: Population, step_count: int) -> Population:
        """Return ``start`` after ``step_count`` steps of Adam, unless that lowers its accuracy."""
        candidate = start[[0]]
        X, relative_weights = candidate.X[0], candidate.weights[0]
        X_adam, weight_adam = Adam(), Adam()
        for step in range(step_count):
            schedule = min((step + 1) / _WARMUP_STEPS, 1 - step / step_count)
            step_size = self.model.step_size * schedule
            X_gradient, weight_gradient = self._compute_gradients(candidate)
            X += step_size * self.scales * X_adam.compute_direction(X_gradient * self.scales)
            relative_weights *= np.exp(step_size * weight_adam.compute_direction(weight_gradient))
            relative_weights.clip(*_RELATIVE_WEIGHT_RANGE, out=relative_weights)
        return max(candidate, start, key=self._count_correct) if step_count else start

    def add_archetypes(self, candidate: Population, counts: Array) -> Population:
        """Return ``candidate`` with ``counts`` more of each class, where the errors are."""
        scores = self.weights * (self.errors + 1e-3)
        parts = [candidate]
        for rows, count in zip(group_indices(self.y, len(counts)), counts):
            if count:
                centers = _find_centers(self.X[rows], scores[rows], count, self.rng)
                indices = np.full((1, count), rows[0])
                parts.append(Population(centers[None], self.y[indices], indices))
        return concatenate_slots(*parts)

    def _count_steps(self, sizes: list[int]) -> Array:
        """Divide the budget among the sets, and return the number of steps for each."""
        n_features, n_kept = self.X.shape[1], len(self.problem.kept)
        budget = np.clip(_BUDGET_PER_VALUE * sizes[-1] * n_features, _MIN_BUDGET, _MAX_BUDGET)
        if self.problem.differentiable is None:
            budget /= 3  # The local search does the rest.
        costs = np.array(
            [self.model.estimate_cost(n_kept + size, n_features, _BATCH_SIZE) for size in sizes]
        )
        early_counts = np.minimum(
            _EARLY_FRACTION * budget / len(sizes) / costs[:-1], _MAX_STEPS / 4
        )
        final_count = min((budget - early_counts @ costs[:-1]) / costs[-1], _MAX_STEPS)
        return np.append(early_counts, final_count).astype(int)

    def grow_sets(self, required: Array, min_counts: Array, max_size: int) -> Population:
        """Return refined sets of up to ``max_size`` archetypes, each started from the last.

        All have the classes in the mask ``required``. The largest has ``min_counts`` of each.
        """
        n_classes = len(required)
        capacities = np.bincount(self.y, minlength=n_classes)
        proportions = np.sqrt(np.bincount(self.y, self.weights, n_classes))
        min_counts = np.minimum(min_counts, capacities)
        if min_counts.sum() > max_size:
            min_counts = required
        final_counts = allocate_counts(max_size, proportions, min_counts, capacities)
        sizes = _list_sizes(max(int(required.sum()), 1), max_size)
        candidate = Population(np.empty((1, 0, self.X.shape[1])), *np.empty((2, 1, 0), np.intp))
        sets = []
        step_counts = tqdm(
            self._count_steps(sizes),
            desc="Gradient descent",
            unit="set",
            disable=not self.problem.verbose,
        )
        for step_count, size in zip(step_counts, sizes):
            counts = candidate.count_classes(n_classes)[0]
            new_counts = allocate_counts(
                size, final_counts, np.maximum(counts, required), final_counts
            )
            start = self.add_archetypes(candidate, new_counts - counts)
            # An approximate fit is enough for one step.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                candidate = self.run_descent(start, step_count)
            sets.append(candidate)
        result = stack_populations(*sets)
        result.X = result.X.astype(self.X.dtype)
        if self.problem.differentiable is None:
            result.X = round_to_observed_values(result.X, self.X[self.sample])
        return result
