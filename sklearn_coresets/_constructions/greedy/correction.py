"""Correcting the weights of a large selection for the error that its cells have in common.

Random errors of the cells cancel, but a bias, such as too little variance, adds up. It is
smooth, so it lies in the span of a few hundred landmarks, where a regression removes it.
"""

from functools import partial

import numpy as np
from numpy.random import Generator

from ..._numerics.blocks import map_blocks
from ..._numerics.kernels import Kernel, compute_kernel_means
from ..._numerics.rows import Array, Rows

_LANDMARK_COUNT = 512
_RIDGE = 0.03  # The cost of a weight's change outside the span, relative to the kernel's scale.
_MAX_FACTOR = 3.0  # By which one iteration may change a weight.
_MAX_ITER = 3


def correct_weights(
    X: Rows, weights: Array, indices: Array, new_weights: Array, kernel: Kernel, rng: Generator
) -> tuple[Array, float]:
    """Return positive weights of the same total, and their relative residual in the span."""
    members, fractions = X.subset(indices), new_weights / new_weights.sum()
    landmarks = members[rng.choice(len(members), min(_LANDMARK_COUNT, len(members)), replace=False)]
    similarity = kernel.bind_points(landmarks, X.is_sparse)
    K = similarity(landmarks)
    eigenvalues, eigenvectors = np.linalg.eigh(K)
    is_resolved = eigenvalues > 1e-9 * eigenvalues[-1]
    to_features = eigenvectors[:, is_resolved] / np.sqrt(eigenvalues[is_resolved])
    means = compute_kernel_means(X, weights, landmarks, kernel, np.float32)

    def sum_products(block: slice) -> Array:
        deviations = (similarity(members[block]) - means) * np.sqrt(fractions[block])[:, None]
        return deviations.T @ deviations

    def compute_changes(slopes: Array, block: slice) -> Array:
        return (similarity(members[block]) - means) @ slopes

    def compute_residual(fractions: Array) -> Array:
        return (means - compute_kernel_means(members, fractions, landmarks, kernel)) @ to_features

    products = sum(map_blocks(sum_products, len(members), 32))
    system = to_features.T @ products @ to_features
    system.flat[:: len(system) + 1] += _RIDGE * np.median(K.diagonal()) / len(members)
    residual = compute_residual(fractions)
    for _ in range(_MAX_ITER):
        slopes = to_features @ np.linalg.lstsq(system, residual)[0]
        changes = map_blocks(partial(compute_changes, slopes), len(members), 2 * len(K))
        corrected = fractions * (1 + np.concatenate(changes)).clip(1 / _MAX_FACTOR, _MAX_FACTOR)
        new_residual = compute_residual(corrected)
        if new_residual @ new_residual >= residual @ residual:
            break
        fractions, residual = corrected / corrected.sum(), new_residual
    relative_residual = np.linalg.norm(residual) / (np.linalg.norm(means @ to_features) or 1.0)
    return fractions * weights.sum(), float(relative_residual)
