"""The greedy methods on a stack of small problems, with one step in all of them at a time.

A Python loop over the steps of each problem would cost more than their arithmetic.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._numerics.rows import Array
from .pursuits import Giga, MatchingPursuit, Products, Pursuit, RescalingPursuit, Stagewise

_MAX_STEPS_PER_ATOM = 3  # After that many for each atom to select, only new atoms compete.


class GramProblem(NamedTuple):
    """The inner products of one problem, or of a stack that is padded with zeros.

    Attributes
    ----------
    gram : ndarray
        The products among the unit atoms. It is positive definite.
    targets : ndarray
        Their products with the target.
    lengths : ndarray
        The atoms' lengths before normalization.
    sigma : ndarray
        The mean length, as an array of one entry.
    """

    gram: Array
    targets: Array
    lengths: Array
    sigma: Array


def _stack_padded(arrays: tuple[Array, ...]) -> Array:
    stack = np.zeros((len(arrays), *max(array.shape for array in arrays)), np.float32)
    for output, array in zip(stack, arrays):
        output[tuple(map(slice, array.shape))] = array
    return stack


def _run_first_order(method: type[Pursuit], problems: GramProblem, sizes: Array) -> Array:
    """Take the steps of GIGA, Frank–Wolfe, matching pursuit or stagewise."""
    grams, targets, lengths, sigmas = problems
    is_selected, counts = np.zeros(targets.shape, bool), np.zeros_like(sizes)
    weights, with_approximation = np.zeros_like(targets), np.zeros_like(targets)
    step_count = 0
    while (is_active := counts < sizes).any():
        scores = with_residual = targets - with_approximation
        squared_lengths = np.vecdot(weights, with_approximation)
        if method is Giga:
            cosines = with_approximation / np.sqrt(squared_lengths + 1e-30)[:, None]
            scores = Giga.compute_alignments(with_residual, cosines)
        elif method is Stagewise:  # Normalized scores would keep its small steps on central rows.
            scores = with_residual * lengths
        is_excluded = is_selected & (step_count >= _MAX_STEPS_PER_ATOM * sizes[:, None])
        best = np.where(is_excluded | (lengths == 0), -np.inf, scores).argmax(axis=1)
        entries = np.arange(len(best)), best
        if issubclass(method, RescalingPursuit):
            products = Products(
                with_residual[entries],
                with_approximation[entries],
                np.vecdot(weights, with_residual),
                squared_lengths,
            )
            shrinks, amounts = method.compute_step(products, sigmas[:, 0])
            weights *= shrinks[:, None]
            with_approximation *= shrinks[:, None]
        else:
            assert issubclass(method, MatchingPursuit)
            amounts = method.learning_rate * np.maximum(with_residual[entries], 0)
        weights[entries] += amounts
        with_approximation += amounts[:, None] * grams[entries]
        counts += is_active & ~is_selected[entries]
        is_selected[entries] |= is_active
        step_count += 1
    return is_selected


def _run_orthogonal(problems: GramProblem, sizes: Array) -> Array:
    """Take the steps of OMP, by a pivoted Cholesky factorization. No atom is dropped."""
    grams, with_residual, lengths, _ = problems
    is_selected, problem_indices = np.zeros(lengths.shape, bool), np.arange(len(grams))
    factors = np.empty((len(grams), sizes.max(), lengths.shape[1]), grams.dtype)
    for step in range(sizes.max()):
        best = np.where(is_selected | (lengths == 0), -np.inf, with_residual).argmax(axis=1)
        entries, is_active, previous = (problem_indices, best), step < sizes, factors[:, :step]
        column = grams[entries] - np.vecmat(previous[problem_indices, :, best], previous)
        scales = is_active / np.sqrt(np.maximum(column[entries], 1e-6))
        factors[:, step] = column * scales[:, None]
        with_residual -= (with_residual[entries] * scales)[:, None] * factors[:, step]
        is_selected[entries] |= is_active
    return is_selected


def select_atoms(
    method: type[Pursuit], problems: Sequence[GramProblem], sizes: Array
) -> list[Array]:
    """Return, for each problem, the first ``sizes`` distinct atoms that ``method`` selects.

    LAR takes the steps of OMP, as it does wherever all rows tie for the best score.
    """
    stack = GramProblem(*map(_stack_padded, zip(*problems)))
    if issubclass(method, RescalingPursuit | MatchingPursuit):
        return list(map(np.flatnonzero, _run_first_order(method, stack, sizes)))
    return list(map(np.flatnonzero, _run_orthogonal(stack, sizes)))
