"""A smooth nearest-neighbor classifier: the surrogate of models that have no gradient."""

import numpy as np

from ..._numerics.rows import Array
from .gradients import DifferentiableModel, Pullback

_POWER = 10  # Of the inverse squared distance.


def round_to_observed_values(archetypes: Array, X: Array) -> Array:
    """Replace each value of the archetypes by the nearest one in the same column of ``X``.

    A tree would split on the small differences that descent leaves in a discrete feature.
    """
    rounded = np.empty_like(archetypes)
    for feature, column in enumerate(X.T):
        values = np.unique(column)
        midpoints = values[:-1] + np.diff(values) / 2
        rounded[..., feature] = values[midpoints.searchsorted(archetypes[..., feature])]
    return rounded


class SoftNeighbors(DifferentiableModel):
    """Inverse distance weighting of the archetypes' labels, in units of ``scales``.

    Each archetype must stay near the rows that it classifies, which also suits trees.
    ``weights`` are ignored.
    """

    is_probabilistic = True
    step_size = 0.006  # Archetypes far from the data suit the surrogate only.

    def __init__(self, n_classes: int, scales: Array) -> None:
        super().__init__(None, n_classes)
        self.scales = np.where(scales > 0, scales, 1)

    def compute_logits(
        self, X: Array, y: Array, weights: Array, queries: Array, query_labels: Array
    ) -> tuple[Array, Pullback]:
        origin = X.mean(axis=0)
        X, queries = (X - origin) / self.scales, (queries - origin) / self.scales
        squared_norms = np.vecdot(queries, queries)[:, None] + np.vecdot(X, X)
        squared_distances = np.maximum(squared_norms - queries @ (2 * X.T), 0) + 1e-6
        # Relative to the nearest archetype, so that the votes cannot all underflow.
        votes = (squared_distances.min(axis=1, keepdims=True) / squared_distances) ** _POWER
        class_votes = votes @ np.eye(self.n_classes)[y] + 1e-300

        def pull_back(gradient: Array) -> tuple[Array, Array]:
            gradient = (gradient / class_votes).take(y, axis=1) * votes / squared_distances
            X_gradient = gradient.T @ queries - gradient.sum(axis=0)[:, None] * X
            return 2 * _POWER * X_gradient / self.scales, np.zeros(len(X))

        return np.log(class_votes), pull_back

    def estimate_cost(self, n_rows: int, n_features: int, n_queries: int) -> float:
        return 3e5 + n_queries * (n_rows * (12 + n_features / 10) + 4 * n_features)
