"""NSGA-II against brute force, and the invariants of each variation operator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_coresets._constructions.evolutionary.nsga2 import (
    argsort_by_fitness,
    compute_crowding_distances,
    compute_front_ranks,
)
from sklearn_coresets._constructions.evolutionary.variation import VariationOperators

FEATURE_SCALES = np.array([1e-3, 1, 1e4])


def compute_reference_ranks(points):
    ranks, rank = np.full(len(points), -1), 0
    while (left := ranks < 0).any():
        for i in np.flatnonzero(left):
            if not any((p <= points[i]).all() and (p < points[i]).any() for p in points[left]):
                ranks[i] = rank
        rank += 1
    return ranks


def compute_reference_crowding(points, ranks):
    distances = np.zeros(len(points))
    for rank in set(ranks):
        for values in points.T:
            front = sorted(np.flatnonzero(ranks == rank), key=values.__getitem__)
            for before, i, after in zip(front, front[1:], front[2:]):
                distances[i] += (values[after] - values[before]) / np.ptp(values[front])
            distances[[front[0], front[-1]]] = np.inf
    return distances


@pytest.mark.parametrize("seed", range(10))
def test_sorting_and_crowding_match_brute_force(seed):
    points = np.random.default_rng(seed).integers(12, size=(80, 2)) * [1, 0.1]
    assert_array_equal(compute_front_ranks(*points.T), compute_reference_ranks(points))
    points = np.random.default_rng(seed).permutation(np.unique(points, axis=0))
    ranks = compute_reference_ranks(points)
    distances = compute_crowding_distances(*points.T, ranks)
    assert np.isfinite(distances).any()
    assert_allclose(distances, compute_reference_crowding(points, ranks))


def test_argsort_ranks_excess_ties_last():
    order = argsort_by_fitness(np.array([1, 1, 1, 2]), np.array([0.0, 0, 0, 5]), max_ties=2)
    assert order[2:].tolist() == [3, 2]


def make_operators_and_parents(selects_rows=False):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 3)) * FEATURE_SCALES, np.arange(90) % 3
    operators = VariationOperators(X, y, np.ones(3, bool), 9, selects_rows, rng)
    parents = operators.sample_candidates(1500)
    return operators, parents[np.flatnonzero((parents.sizes > 3) & (parents.sizes < 9))]


def copy_population(population):
    return population[np.arange(len(population))]


def list_archetypes(population):
    return [sorted(zip(y[y >= 0], X[y >= 0, 0])) for X, y in zip(population.X, population.y)]


def test_initial_population_has_input_rows_and_all_sizes():
    operators, _ = make_operators_and_parents()
    start = operators.sample_candidates(200)
    assert set(start.sizes) == set(range(3, 10))
    assert start.count_classes(3).all()
    assert_array_equal(start.X, operators.X[start.rows])


def test_mutate_feature_noise_scale():
    operators, parents = make_operators_and_parents()
    children = operators.mutate_feature(copy_population(parents))
    deltas = children.X - parents.X
    assert_array_equal((deltas != 0).sum(axis=(1, 2)), 1)
    assert_array_equal(children.y, parents.y)
    assert_allclose(
        [values[values != 0].std() for values in deltas.T], 0.1 * operators.X.std(axis=0), rtol=0.15
    )


def test_mutate_class_preserves_required_classes():
    operators, parents = make_operators_and_parents()
    children = operators.mutate_class(copy_population(parents))
    assert_array_equal((children.y != parents.y).sum(axis=1), 1)
    assert_array_equal(children.X, parents.X)
    assert children.count_classes(3).all()


def test_remove_archetype_preserves_required_classes():
    operators, parents = make_operators_and_parents()
    children = operators.remove_archetype(copy_population(parents))
    assert_array_equal(children.sizes, parents.sizes - 1)
    assert all(
        set(a) <= set(b) for a, b in zip(list_archetypes(children), list_archetypes(parents))
    )
    assert children.count_classes(3).all()


def test_add_archetype_appends_input_row():
    operators, parents = make_operators_and_parents()
    children = operators.add_archetype(copy_population(parents))
    assert_array_equal(children.sizes, parents.sizes + 1)
    rows = set(zip(operators.y, operators.X[:, 0]))
    assert all(
        set(b) <= set(a) <= rows
        for a, b in zip(list_archetypes(children), list_archetypes(parents))
    )


def test_recombination_partitions_parent_archetypes():
    operators, parents = make_operators_and_parents()
    operators.max_size = 18
    firsts, seconds = parents[:100], parents[100:200]
    children = operators.recombine_parents(firsts, seconds)
    groups = map(list_archetypes, (children[:100], children[100:], firsts, seconds))
    assert all(sorted(a + b) == sorted(c + d) for a, b, c, d in zip(*groups))
    assert children.count_classes(3).all()


@pytest.mark.parametrize("selects_rows", [False, True])
def test_offspring_satisfy_constraints(selects_rows):
    operators, parents = make_operators_and_parents(selects_rows)
    for _ in range(20):
        parents = operators.make_offspring(parents, parents[::-1])
        assert parents.count_classes(3).all()
        assert parents.sizes.max() <= 9
    present = parents.y >= 0
    assert (parents.X[present] == operators.X[parents.rows[present]]).all() == selects_rows
