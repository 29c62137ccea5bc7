"""Class predictions from votes or scores. Classes are on axis -2 and samples on axis -1."""

from itertools import combinations

import numpy as np

from .rows import Array


def find_top_classes(scores: Array) -> Array:
    """Return ``scores.argmax(axis=-2)``, faster than ``argmax`` is on a short axis."""
    best = scores[..., 0, :]
    labels = np.zeros(best.shape, np.int16)
    for label in range(1, scores.shape[-2]):
        labels += (scores[..., label, :] > best) * (label - labels)
        best = np.maximum(best, scores[..., label, :])
    return labels


def gather_class_pairs(y: Array, n_classes: int) -> tuple[Array, Array]:
    """Return each row's sign in each pair of classes, and each pair's rows, padded with others.

    The sign is 1 for the lower class, -1 for the higher one, and 0 outside the pair.
    """
    first, second = np.triu_indices(n_classes, 1)
    signs = (y[..., None, :] == first[:, None]) * 1.0 - (y[..., None, :] == second[:, None])
    max_pair_size = np.count_nonzero(signs, axis=-1).max()
    return signs, np.argsort(signs == 0, axis=-1, kind="stable")[..., :max_pair_size]


def vote_one_vs_one(first_wins: Array, n_classes: int) -> Array:
    """Return the class with the most pairwise wins. As in libsvm, the lowest wins a tie.

    ``first_wins`` has shape (..., n_pairs, n_samples) and is True where the lower class of
    a pair wins. Pairs are in the order of ``np.triu_indices(n_classes, 1)``.
    """
    votes = np.zeros((*first_wins.shape[:-2], n_classes, first_wins.shape[-1]), np.int16)
    for pair, (first, second) in enumerate(combinations(range(n_classes), 2)):
        votes[..., first, :] += first_wins[..., pair, :]
        votes[..., second, :] += ~first_wins[..., pair, :]
    return find_top_classes(votes)
