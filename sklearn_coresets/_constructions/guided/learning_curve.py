"""Extrapolating a learning curve, to find the size that scores as well as all rows.

No clock is read, so the result is reproducible.
"""

import math
from typing import NamedTuple

_NOISE_FRACTION = 0.25  # Of ``epsilon``, added to a measured gain.


class CurveModel(NamedTuple):
    """A curve on which each step multiplies the size by a factor, and the gain by a decay.

    Attributes
    ----------
    size_factor : int
        The ratio of successive sizes.
    slow_decay, fast_decay : float
        The ratio of successive gains on a pessimistic and on an optimistic curve.
    min_reduction : int
        The ratio of all rows to the largest size, at which trials still cost little.
    """

    size_factor: int
    slow_decay: float
    fast_decay: float
    min_reduction: int

    def list_sizes(self, min_size: int, max_size: int) -> list[int]:
        """Return increasing sizes that end at ``max_size`` and are at least ``min_size``."""
        step_count = max(int(math.log(max_size / min_size, self.size_factor)), 0)
        return [max_size // self.size_factor**step for step in range(step_count, -1, -1)]

    def _extrapolate_gain(self, gain: float, decay: float, size_ratio: float) -> float:
        """Return the total gain from ``size_ratio`` times the rows, after a step of ``gain``."""
        return gain * decay * (1 - decay ** math.log(size_ratio, self.size_factor)) / (1 - decay)

    def estimate_full_score(self, scores: list[float], reduction: float, epsilon: float) -> float:
        """Return a high estimate of the score on ``reduction`` times the last trial's rows."""
        if len(scores) < 2 or math.isnan(scores[-2] + scores[-1]):
            return math.inf
        gain = max(scores[-1] - scores[-2], 0) + _NOISE_FRACTION * epsilon
        return max(scores[-2:]) + self._extrapolate_gain(gain, self.slow_decay, reduction)

    def is_still_rising(self, scores: list[float], reduction: float, epsilon: float) -> bool:
        """Return whether even an optimistic curve leaves the largest size far below all rows."""
        gain = scores[-1] - scores[-2] if len(scores) > 1 else 0.0
        to_all_rows = self._extrapolate_gain(gain, self.fast_decay, reduction)
        to_largest = self._extrapolate_gain(gain, self.fast_decay, reduction / self.min_reduction)
        return to_all_rows - to_largest > 2 * epsilon


SAMPLING_CURVE = CurveModel(4, 0.75, 0.5, 8)
# Clustered support vectors converge faster, and the cost of their trials is quadratic.
SUPPORT_VECTOR_CURVE = CurveModel(2, 0.5, 0.5, 4)
