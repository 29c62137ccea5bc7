"""The generational loop of Barbiero, Squillero and Tonda (2019)."""

from collections.abc import Callable

import numpy as np

from ..._numerics.rows import Array
from .nsga2 import argsort_by_fitness, compute_front_ranks, select_by_tournament
from .population import Population, stack_populations
from .variation import VariationOperators

_MAX_TIES = 16  # Without a limit, one small set and its copies fill the population.

type FitnessFunction = Callable[[Population], Array]


def evolve_population(
    operators: VariationOperators,
    fitness: FitnessFunction,
    population_size: int,
    n_offspring: int,
    n_generations: int,
    n_iter_no_change: int | None,
    report_progress: Callable[[], object],
) -> tuple[Population, Population, int]:
    """Run NSGA-II on (size, error); return the last front, an archive and the generation count.

    The archive holds some members of the front from earlier generations, and the last front.
    """
    rng = operators.rng
    candidates = operators.sample_candidates(population_size)
    errors = -fitness(candidates)
    front, archive, generation, last_change = None, [], 0, 0
    while True:
        survivors = argsort_by_fitness(candidates.sizes, errors, _MAX_TIES)[:population_size]
        candidates, errors = candidates[survivors], errors[survivors]
        sizes = candidates.sizes
        in_front = compute_front_ranks(sizes, errors) == 0
        if front != (front := set(zip(sizes[in_front].tolist(), errors[in_front].tolist()))):
            last_change = generation
        if generation == n_generations or generation - last_change == n_iter_no_change:
            archive.append(candidates[in_front])
            return archive[-1], stack_populations(*archive), generation
        if generation % 2:
            archive.append(candidates[in_front][np.unique(sizes[in_front], return_index=True)[1]])
        parents, mates = (
            candidates[select_by_tournament(len(candidates), n_offspring, rng)] for _ in range(2)
        )
        children = operators.make_offspring(parents, mates)
        # Children come first and so win ties, which allows neutral moves on fitness plateaus.
        candidates = stack_populations(children, candidates.resize_slots(sizes.max()))
        errors = np.concatenate([-fitness(children), errors])
        generation += 1
        report_progress()
