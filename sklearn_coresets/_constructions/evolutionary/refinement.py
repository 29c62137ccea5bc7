"""Local search on one set of archetypes, for data too large for the evolution to converge.

The evolution searches all sizes and mutates one feature at a time. This searches the
largest size only, with larger steps and hard-example mining.
"""

from copy import copy

import numpy as np
from tqdm import tqdm

from ..._numerics.label_noise import find_clean_rows
from ..._numerics.medoids import find_approximate_medoids
from ..._numerics.rows import Array, Rows, group_indices
from ..._numerics.sampling import sample_by_importance
from ...base._holdout import make_holdout, select_per_class
from .evolution import FitnessFunction
from .fitness import Fitness, SearchProblem
from .population import Population, stack_populations
from .variation import VariationOperators

_N_STAGES = 12
_SAMPLE_SIZE = 2048
_N_MUTATIONS = 48
_N_STARTS = 16


def _mutate_one_archetype(
    operators: VariationOperators, best: Population, source_rows: Array
) -> tuple[Population, Array]:
    """Return copies of ``best`` with one archetype moved or replaced, and its slot."""
    rng, count = operators.rng, _N_MUTATIONS
    children = best[np.zeros(count, np.intp)]
    slots = rng.integers(children.sizes)
    rows = source_rows[rng.integers(len(source_rows), size=count)]
    X, y = best.X[0, slots], best.y[0, slots]
    # An archetype that its class requires may only be replaced by another row of that class.
    is_allowed = operators.find_removable(best)[0, slots] | (operators.y[rows] == y)
    rows = np.where(is_allowed, rows, operators.sample_class_rows(y))
    operators.assign_rows(children, slots, rows)
    if not operators.selects_rows:
        kind, n_features = rng.random(count), X.shape[1]
        # Differences between rows follow the data's local scale, whatever its tails.
        steps = operators.X[operators.sample_class_rows(y)] - operators.X[rows]
        steps *= np.exp(rng.uniform(np.log(0.03), np.log(1.5), (count, 1)))
        is_drawn_feature = np.arange(n_features) == rng.integers(n_features, size=(count, 1))
        steps *= (kind[:, None] < 0.4) | is_drawn_feature
        moved = np.flatnonzero(kind < 0.75)
        children.X[moved, slots[moved]] = (X + steps)[moved]
        children.y[moved, slots[moved]] = y[moved]
    return children, slots


def _run_hill_climbing(
    operators: VariationOperators,
    fitness: FitnessFunction,
    best: Population,
    source_rows: Array,
    n_rounds: int,
) -> Population:
    """Hill-climb from ``best`` by single-archetype mutations, combining those that improve it.

    New archetypes come from ``source_rows``.
    """
    score = fitness(best)[0]
    for _ in range(n_rounds):
        children, slots = _mutate_one_archetype(operators, best, source_rows)
        scores = np.where(operators.is_valid(children), fitness(children), -np.inf)
        ranking = np.argsort(-scores, kind="stable")
        improving = [int(i) for i in ranking[:8] if scores[i] >= score]
        if not improving:
            continue
        combined = best[np.zeros(len(improving), np.intp)]
        for count, i in reversed(list(enumerate(improving))):  # The best count + 1 changes.
            combined[count:, slots[i]] = children[i, slots[i]]
        combined = combined[operators.is_valid(combined)][::-1]
        scores = fitness(combined)
        best, score = combined[[int(scores.argmax())]], scores.max()
    return best


def _make_starts(operators: VariationOperators, weights: Array, is_clean: Array) -> Population:
    """Return full sets of medoids, of the noise-filtered rows of each class and of all its rows."""
    starts, rng = operators.sample_candidates(_N_STARTS), operators.rng
    starts.y[:] = -1
    all_rows = group_indices(operators.y, len(operators.required))
    clean_rows = [rows[is_clean[rows]] if is_clean[rows].any() else rows for rows in all_rows]

    def select_medoids(rows: Array, quota: int) -> tuple[Array, Array]:
        return find_approximate_medoids(Rows(operators.X[rows]), weights[rows], quota, rng)

    for i in range(_N_STARTS):
        classes = clean_rows if i % 4 else all_rows
        proportions = np.array([weights[rows].sum() for rows in classes]) ** rng.uniform(0.2, 1)
        rows, _ = select_per_class(
            select_medoids, classes, operators.max_size, proportions, operators.required
        )
        starts[i, : len(rows)] = operators.get_rows(rows)
    return starts


def refine_candidates(
    problem: SearchProblem, operators: VariationOperators, front: Population, budget: float
) -> Population:
    """Return the result of each stage of hill climbing, at a total cost of about ``budget``.

    Each stage scores on a new sample, half of it from rows that were recently misclassified.
    """
    rng, pool = operators.rng, problem.pool
    holdout = make_holdout(problem.group, pool, problem.group.weights[pool])
    labels, weights = np.ravel(holdout.y), holdout.sample_weight
    is_clean = find_clean_rows(Rows(operators.X), operators.y, True, rng)
    starts = stack_populations(front, _make_starts(operators, weights, is_clean))
    starts = starts[starts.sizes >= starts.sizes[-_N_STARTS:].min()]
    best = starts[[int(problem.make_fitness(pool, 2 * _SAMPLE_SIZE)(starts).argmax())]]
    error_history, history = np.zeros(len(pool)), [best]
    for _ in tqdm(range(_N_STAGES), desc="Local search", unit="stage", disable=not problem.verbose):
        model = problem.fit_estimator(problem.build_coreset(best))
        error_history = error_history / 2 + (model.predict(holdout.X) != labels)
        if not error_history.any():
            break
        scores = weights * (1 + error_history / error_history.mean())
        sampled, importance_weights = sample_by_importance(weights, scores, _SAMPLE_SIZE, rng)
        fitness = Fitness(problem, pool[sampled], importance_weights)
        fitness.model = problem.model and problem.model.subsample_ensemble(rng)
        round_cost = fitness.estimate_cost(operators.max_size) * _N_MUTATIONS
        if fitness.model is None:  # That cost is for a small model, or about ten trees.
            round_cost *= max((getattr(problem.fitter.estimator, "n_estimators", 1) or 1) / 10, 1)
        n_rounds = int(np.clip(budget / _N_STAGES / round_cost, 1, 40))
        source_rows = sampled[is_clean[sampled]] if is_clean[sampled].any() else sampled
        best = _run_hill_climbing(operators, fitness, best, source_rows, n_rounds)
        history.append(best)
        if len(history) * round_cost > 2 * budget:  # One round for each stage would far exceed it.
            break
    return stack_populations(*history)


def pad_candidate(
    operators: VariationOperators, candidate: Population, min_counts: Array
) -> Population:
    """Return one candidate with ``operators.max_size`` rows, and ``min_counts`` of each class.

    Added rows are random. Archetypes are dropped only where ``min_counts`` needs their slots.
    """
    size = int(candidate.sizes[0])
    order = operators.rng.permutation(len(operators.y))
    if operators.selects_rows:
        order = order[~np.isin(order, candidate.rows[0, :size])]
    rows = np.append(candidate.rows[0, :size], order)
    labels = np.append(candidate.y[0, :size], operators.y[order])
    is_optional = np.ones(len(rows), bool)
    for indices, min_count in zip(group_indices(labels, len(min_counts)), min_counts):
        is_optional[indices[:min_count]] = False
    selected = np.sort(is_optional.argsort(kind="stable")[: operators.max_size])
    is_archetype = selected < size
    padded = operators.get_rows(rows[selected][None])
    padded[0, is_archetype] = candidate[0, selected[is_archetype]]
    return padded


def extend_to_size(
    operators: VariationOperators,
    fitness: FitnessFunction,
    candidates: Population,
    min_counts: Array,
    evaluation_count: int,
) -> Population:
    """Return sets of ``operators.max_size`` rows: the best candidates padded, and a local optimum.

    The local search scores about ``evaluation_count`` sets.
    """
    ranking = np.resize(np.argsort(-fitness(candidates), kind="stable"), _N_STARTS).tolist()
    padded = [pad_candidate(operators, candidates[[i]], min_counts) for i in ranking]
    starts = stack_populations(*padded)
    constrained = copy(operators)
    constrained.required = min_counts
    start, round_count = starts[[int(fitness(starts).argmax())]], evaluation_count // _N_MUTATIONS
    best = _run_hill_climbing(constrained, fitness, start, np.arange(len(operators.y)), round_count)
    return stack_populations(starts, best)
