import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_coresets._numerics.sampling import allocate_counts, sample_systematically


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.integers(0, 2**16), st.integers(1, 12), st.integers(0, 200))
def test_allocate_meets_total_and_bounds(seed, n_parts, extra):
    rng = np.random.default_rng(seed)
    proportions = rng.lognormal(0, 3, n_parts) * rng.integers(2, size=n_parts)
    lower = rng.integers(4, size=n_parts)
    upper = lower + rng.integers(30, size=n_parts)
    counts = allocate_counts(lower.sum() + extra, proportions, lower, upper)
    assert counts.sum() == min(lower.sum() + extra, upper.sum())
    assert (lower <= counts).all()
    assert (counts <= upper).all()


def test_allocate_is_proportional():
    assert allocate_counts(100, np.array([1.0, 3, 6, 1e-9]), 1, 50).tolist() == [12, 37, 50, 1]


def test_systematic_inclusion_probability_is_proportional_to_score():
    rng, scores = np.random.default_rng(0), np.array([1.0, 2, 50, 3, 4, 1e-9, 7, 30, 10])
    segments = np.array([3, 2, 1]), np.array([5, 2, 2])
    samples = [sample_systematically(np.ones(9), scores, *segments, rng) for _ in range(4000)]
    indices, weights = map(np.array, zip(*samples))
    assert (np.diff(indices) > 0).all()
    probabilities = [0.2, 0.4, 1, 0.6, 0.8, 1, 1, 0.75, 0.25]
    assert_allclose(np.bincount(indices.ravel()) / 4000, probabilities, atol=0.03)
    assert_allclose(np.add.reduceat(weights, [0, 3, 5], axis=1), [[5, 2, 2]] * 4000)
