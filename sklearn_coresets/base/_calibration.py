"""Calibration of sampling weights by exponential tilting (raking)."""

import numpy as np
from scipy.special import softmax

from .._numerics.rows import Array

_MAX_NEWTON_STEPS = 50
_TOLERANCE = 1e-10  # In units of each column's root mean square.
_MIN_WEIGHT_RATIO = 1e-6


def calibrate_weights(deviations: Array, weights: Array) -> Array:
    """Return positive weights of the same total, under which ``deviations`` has mean zero.

    They have the form weights · exp(deviations · λ), which is closest to ``weights`` in
    relative entropy. If zero is outside the convex hull of the rows, no such weights
    exist, and ``weights`` is returned.
    """
    if deviations.shape[1] >= len(weights):
        return weights
    fractions = weights / weights.sum()
    scales = np.sqrt(fractions @ np.square(deviations))
    values = deviations / np.where(scales > 0, scales, 1)
    exponents = np.zeros(len(weights))
    for _ in range(_MAX_NEWTON_STEPS):
        mean = fractions @ values
        if np.abs(mean).max() <= _TOLERANCE:
            calibrated = fractions * weights.sum()
            return calibrated if (calibrated > _MIN_WEIGHT_RATIO * weights).all() else weights
        centered = values - mean
        step = centered @ np.linalg.lstsq((centered.T * fractions) @ centered, -mean)[0]
        exponents += step / max(np.abs(step).max(), 1)  # Damped, since exp overshoots.
        fractions = softmax(np.log(weights) + exponents)
    return weights
