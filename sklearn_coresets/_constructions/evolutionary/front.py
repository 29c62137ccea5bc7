"""The reported Pareto front: the best candidate of each size, scored by the real estimator."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..._coreset import Coreset
from ..._numerics.rows import Array
from .fitness import FAILED_SCORE, Fitness, SearchProblem
from .nsga2 import compute_front_ranks
from .population import Population

_SCORED_ROWS = 4096
_PERTURBED_ROWS = 3072
_NOISE_SCALE = 0.15  # In units of each feature's standard deviation.


class FrontMember(NamedTuple):
    """A coreset on the Pareto front, and its scores."""

    size: int
    train_score: float
    validation_score: float
    merit: float
    coreset: Coreset


def _make_scorers(
    problem: SearchProblem, train: Array, validation: Array, rng: Generator
) -> tuple[list[Fitness], Array]:
    """Return the fitnesses that make up a merit, and their weights in it.

    A small sample cannot rank similar candidates. The best score on perturbed copies
    of the rows indicates the widest margin.
    """
    scorers = [problem.make_fitness(rows, _SCORED_ROWS) for rows in (train, validation)]
    n_rows = len(problem.codes)
    if 2 * n_rows > _PERTURBED_ROWS or problem.group.data.is_encoded:
        return scorers, np.array([0.5, 0.5])
    copies = np.tile(np.arange(n_rows), min(_PERTURBED_ROWS // n_rows, 16))
    X = problem.X[copies]
    noise = rng.normal(0, _NOISE_SCALE * X.std(axis=0, dtype=np.float64), X.shape)
    perturbed = Fitness(
        problem, copies, problem.group.weights[copies], X=(X + noise).astype(X.dtype)
    )
    return [*scorers, perturbed], np.array([0.25, 0.25, 0.5])


def _score_candidate(
    problem: SearchProblem, candidate: Population, scorers: list[Fitness], weights: Array
) -> FrontMember:
    coreset = problem.build_coreset(candidate)
    model = problem.fit_estimator(coreset)
    scores = [scorer.score_estimator(model) for scorer in scorers[:2]]
    with suppress(ValueError):  # A categorical encoder rejects perturbed rows.
        scores += [scorer.score_estimator(model) for scorer in scorers[2:]]
    merit = float(np.average(scores, weights=weights[: len(scores)]))
    return FrontMember(len(coreset), scores[0], scores[1], merit, coreset)


def score_best_candidates(
    problem: SearchProblem, candidates: Population, train: Array, validation: Array, rng: Generator
) -> list[FrontMember]:
    """Score the best candidate of each size with the real estimator, by ascending size."""
    scorers, weights = _make_scorers(problem, train, validation, rng)
    candidate_sizes, merits = candidates.sizes, np.zeros(len(candidates))
    if len(np.unique(candidate_sizes)) < len(candidates):
        scores = zip(weights, [scorer(candidates) for scorer in scorers])
        merits += sum(weight * values for weight, values in scores if values.max() > FAILED_SCORE)
    members: list[FrontMember] = []
    for size in np.unique(candidate_sizes):
        best = int(np.where(candidate_sizes == size, merits, -np.inf).argmax())
        try:
            members.append(_score_candidate(problem, candidates[[best]], scorers, weights))
        except ValueError:  # A model may reject the smaller sets, but not all.
            if size == candidate_sizes.max() and not members:
                raise
    members = [member for member in members if not np.isnan(member.merit)]
    if not members:
        raise ValueError(f"scoring={problem.scoring!r} returned NaN for every candidate.")
    return members


def select_pareto_front(members: list[FrontMember]) -> list[FrontMember]:
    """Return the members that no other dominates in size and training score."""
    # A smaller set that trains as well as the best one, with less merit, has overfitted.
    top = max(members, key=lambda member: member.merit)
    members = [m for m in members if m.size >= top.size or m.train_score < top.train_score]
    sizes, train_scores = np.transpose([member[:2] for member in members])
    return [members[i] for i in np.flatnonzero(compute_front_ranks(sizes, -train_scores) == 0)]
