"""The search for centers on which a coreset's cost differs most from the data's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ..._numerics.centers import compute_costs
from ..._numerics.distances import find_nearest
from ..._numerics.rows import Array, Matrix, Rows
from ..._numerics.sampling import sample_by_importance
from .center_fitting import fit_centers, seed_centers


class WeightedRows(NamedTuple):
    """Rows and their weights."""

    X: Rows
    weights: Array

    def compute_cost(self, centers: Matrix, power: int, use_maximum: bool = False) -> float:
        """Return Σ w · distance^power, or the largest distance if ``use_maximum``."""
        squared_distances = find_nearest(self.X, centers)[1]
        if use_maximum:
            return float(np.sqrt(squared_distances[self.weights > 0].max()))
        return float(self.weights @ compute_costs(squared_distances, power))


def iter_trial_centers(
    data: WeightedRows, coreset: WeightedRows, k: int, power: int, rng: Generator, tol: float
) -> Iterator[Matrix]:
    """Yield centers seeded on the data, fitted to the coreset, and those perturbed."""
    size = max(1024, 20 * k)
    indices, importance_weights = sample_by_importance(data.weights, data.weights, size, rng)
    sample = data.X[indices]
    yield sample[seed_centers(sample, importance_weights, k, power, rng)]

    members, weights = coreset.X[:], coreset.weights
    fitted = fit_centers(members, weights, k, power, rng, max_iter=50, tol=tol)[0]
    yield fitted

    # A move towards a random member has the scale of the data, and keeps rows sparse.
    destinations = members[rng.integers(len(weights), size=fitted.shape[0])]
    yield fitted + 0.1 * (destinations - fitted)


def compute_cost_ratio(
    data: WeightedRows,
    coreset: WeightedRows,
    centers: Matrix,
    power: int,
    use_maximum: bool = False,
) -> float:
    """Return the larger of the two costs over the smaller."""
    low, high = sorted(part.compute_cost(centers, power, use_maximum) for part in (data, coreset))
    return high / low if low > 0 else (np.inf if high > 0 else 1.0)
