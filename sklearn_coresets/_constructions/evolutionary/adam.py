"""The optimizer of gradient refinement."""

import numpy as np

from ..._numerics.rows import Array

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.99


class Adam:
    """Adam (Kingma and Ba, 2015), with gradient clipping and one second moment for each row.

    A moment for each entry would move an archetype as far in features that barely matter as in
    the others. Clipping keeps the huge gradient of a nearly singular fit out of the moments.
    """

    def __init__(self) -> None:
        self._mean = self._mean_square = np.zeros(1)
        self._typical_norm, self._step_count = 0.0, 0

    def compute_direction(self, gradient: Array) -> Array:
        """Record ``gradient``, and return a descent direction with entries of order 1."""
        norm = float(np.linalg.norm(gradient))
        if not 0 < norm < np.inf:
            return np.zeros_like(gradient)
        typical_norm = self._typical_norm or norm
        gradient = gradient / max(typical_norm, norm / 2)
        self._typical_norm = 0.9 * typical_norm + 0.1 * min(norm, 2 * typical_norm)
        self._step_count += 1
        squares = np.mean(gradient**2, axis=tuple(range(1, gradient.ndim)), keepdims=True)
        self._mean = _MEAN_DECAY * self._mean + (1 - _MEAN_DECAY) * gradient
        self._mean_square = _SQUARE_DECAY * self._mean_square + (1 - _SQUARE_DECAY) * squares
        deviations = np.sqrt(self._mean_square / (1 - _SQUARE_DECAY**self._step_count)) + 1e-8
        return self._mean / (deviations * (_MEAN_DECAY**self._step_count - 1))
