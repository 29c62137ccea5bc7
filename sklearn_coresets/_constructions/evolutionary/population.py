"""Candidate sets of archetypes, as padded arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._numerics.rows import Array


class Population:
    """Each candidate's archetypes come first along the second axis, and padding after."""

    def __init__(self, X: Array, y: Array, rows: Array, weights: Array | None = None) -> None:
        self.X = X  # (candidates, slots, features)
        self.y = y  # (candidates, slots): a class, or -1 for padding.
        self.rows = rows  # (candidates, slots): the row that an archetype started from.
        # (candidates, slots): relative to the other archetypes of the class.
        self.weights = np.ones(y.shape) if weights is None else weights

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, key: Any) -> Population:
        return Population(self.X[key], self.y[key], self.rows[key], self.weights[key])

    def __setitem__(self, key: Any, values: Population) -> None:
        self.X[key], self.y[key], self.rows[key] = values.X, values.y, values.rows
        self.weights[key] = values.weights

    @property
    def sizes(self) -> Array:
        return (self.y >= 0).sum(axis=1)

    def count_classes(self, n_classes: int, weighted: bool = False) -> Array:
        """Return each candidate's archetype count in each class, or their total ``weights``."""
        cells = np.arange(len(self))[:, None] * (n_classes + 1) + self.y + 1
        weights = self.weights.ravel() if weighted else None
        counts = np.bincount(cells.ravel(), weights, len(self) * (n_classes + 1))
        return counts.reshape(len(self), n_classes + 1)[:, 1:]

    def filter_slots(self, mask: Array) -> Population:
        """Return the candidates with only the archetypes in ``mask``."""
        mask = mask & (self.y >= 0)
        masked = Population(self.X, np.where(mask, self.y, -1), self.rows, self.weights)
        return masked[np.arange(len(self))[:, None], np.argsort(~mask, axis=1, kind="stable")]

    def resize_slots(self, count: int) -> Population:
        """Return the candidates truncated or padded to ``count`` slots."""
        n_slots = self.y.shape[1]
        if count <= n_slots:
            return self[:, :count]
        shape = len(self), count - n_slots
        X = np.zeros((*shape, self.X.shape[2]), self.X.dtype)
        padding = Population(X, np.full(shape, -1), np.zeros(shape, np.intp))
        return concatenate_slots(self, padding)


def _concatenate_populations(parts: Iterable[Population], axis: int) -> Population:
    fields = zip(*((part.X, part.y, part.rows, part.weights) for part in parts))
    return Population(*(np.concatenate(arrays, axis) for arrays in fields))


def concatenate_slots(*parts: Population) -> Population:
    """Return each candidate with its slots from all ``parts``, padding included."""
    return _concatenate_populations(parts, axis=1)


def stack_populations(*parts: Population) -> Population:
    """Return the candidates of all ``parts``, padded to the largest slot count."""
    n_slots = max(part.y.shape[1] for part in parts)
    return _concatenate_populations((part.resize_slots(n_slots) for part in parts), axis=0)
