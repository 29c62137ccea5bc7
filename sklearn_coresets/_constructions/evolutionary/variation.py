"""The initial population and the five operators of Barbiero, Squillero and Tonda (2019).

Each operator takes copies of the parents, and may mutate them in place.
"""

import numpy as np
from numpy.random import Generator

from ..._numerics.rows import Array, group_indices
from .population import Population, concatenate_slots, stack_populations

SIGMA = 0.1


def _sample_true_column(mask: Array, rng: Generator) -> Array:
    """Return a random true column of each row."""
    return (mask * (1 + rng.random(mask.shape))).argmax(axis=1)


class VariationOperators:
    """Makes candidates of at most ``max_size`` archetypes from the rows ``X`` of classes ``y``.

    Every candidate holds each class in the mask ``required``. With ``selects_rows``, an
    archetype is never moved or relabeled, but replaced by another row.
    """

    def __init__(
        self, X: Array, y: Array, required: Array, max_size: int, selects_rows: bool, rng: Generator
    ) -> None:
        self.X, self.y, self.required, self.max_size = X, y, required, max_size
        self.selects_rows, self.rng = selects_rows, rng
        self.feature_stds = X.std(axis=0, dtype=np.float64)
        self._rows_by_class = np.concatenate(group_indices(y, len(required)))
        self._counts = np.bincount(y, minlength=len(required))
        self._classes = np.flatnonzero(self._counts)

    def sample_class_rows(self, classes: Array) -> Array:
        """Return a random row of each of ``classes``."""
        starts = self._counts.cumsum() - self._counts
        return self._rows_by_class[starts[classes] + self.rng.integers(self._counts[classes])]

    def get_rows(self, rows: Array) -> Population:
        """Return the archetypes that equal ``rows``, in the same shape."""
        return Population(self.X[rows], self.y[rows], rows)

    def assign_rows(self, children: Population, slots: Array, rows: Array) -> Population:
        """Set one slot of each candidate to a row."""
        children[np.arange(len(children)), slots] = self.get_rows(rows)
        return children

    def find_removable(self, candidates: Population) -> Array:
        """Return the mask of the archetypes in excess of their class's ``required`` count."""
        counts = candidates.count_classes(len(self.required)) - self.required
        return (candidates.y >= 0) & (np.take_along_axis(counts, candidates.y, axis=1) > 0)

    def drop_duplicates(self, candidates: Population) -> Population:
        """Drop duplicate rows, if archetypes are real rows."""
        if not self.selects_rows:
            return candidates
        rows = np.where(candidates.y >= 0, candidates.rows, -1)
        order = rows.argsort(axis=1, kind="stable")
        is_first = np.diff(np.take_along_axis(rows, order, axis=1), prepend=-2) > 0
        mask = np.empty_like(is_first)
        np.put_along_axis(mask, order, is_first, axis=1)
        return candidates.filter_slots(mask)

    def is_valid(self, candidates: Population) -> Array:
        """Return which candidates contain each required class, and no real row twice."""
        complete = (candidates.count_classes(len(self.required)) >= self.required).all(axis=1)
        return complete & (self.drop_duplicates(candidates).sizes == candidates.sizes)

    def sample_candidates(self, count: int) -> Population:
        """Return sets of random rows and random size."""
        classes = np.flatnonzero(self.required)
        rows = self.rng.integers(len(self.y), size=(count, self.max_size))
        rows[:, : len(classes)] = self.sample_class_rows(np.tile(classes, (count, 1)))
        sizes = self.rng.integers(len(classes), self.max_size, (count, 1), endpoint=True)
        y = np.where(np.arange(self.max_size) < sizes, self.y[rows], -1)
        return self.drop_duplicates(Population(self.X[rows], y, rows))

    def mutate_feature(self, children: Population) -> Population:
        """Add Gaussian noise to one feature of one archetype."""
        indices, slots = np.arange(len(children)), self.rng.integers(children.sizes)
        if self.selects_rows:
            classes = children.y[indices, slots]
            return self.assign_rows(children, slots, self.sample_class_rows(classes))
        features = self.rng.integers(len(self.feature_stds), size=len(indices))
        noise = self.rng.normal(0, SIGMA * self.feature_stds[features])
        children.X[indices, slots, features] += noise
        return children

    def mutate_class(self, children: Population) -> Population:
        """Give one archetype another class."""
        indices = np.arange(len(children))
        slots = _sample_true_column(self.find_removable(children), self.rng)
        is_other_class = children.y[indices, slots, None] != self._classes
        classes = self._classes[_sample_true_column(is_other_class, self.rng)]
        if self.selects_rows:
            return self.assign_rows(children, slots, self.sample_class_rows(classes))
        children.y[indices, slots] = classes
        return children

    def remove_archetype(self, children: Population) -> Population:
        """Remove one archetype."""
        slots = _sample_true_column(self.find_removable(children), self.rng)
        return children.filter_slots(np.arange(children.y.shape[1]) != slots[:, None])

    def add_archetype(self, children: Population) -> Population:
        """Add one row."""
        rows = self.rng.integers(len(self.y), size=len(children))
        return self.assign_rows(children, children.sizes, rows)

    def recombine_parents(self, parents: Population, mates: Population) -> Population:
        """Partition the archetypes of each pair of parents at random between two children."""
        merged = concatenate_slots(parents, mates)
        count, n_slots = merged.y.shape
        to_first = self.rng.random((count, n_slots)) < 0.5
        is_required = np.zeros((count, n_slots), bool)
        for label in np.flatnonzero(self.required):
            # Each child inherits an archetype of this class from a different parent.
            swap = self.rng.random(count) < 0.5
            for parent, offset, is_first in ((parents, 0, swap), (mates, n_slots // 2, ~swap)):
                index = np.arange(count), offset + _sample_true_column(parent.y == label, self.rng)
                to_first[index], is_required[index] = is_first, True
        children = []
        for mask in (to_first, ~to_first):
            extra = mask & ~is_required & (merged.y >= 0)
            extra &= extra.cumsum(axis=1) <= self.max_size - self.required.sum()
            children.append(merged.filter_slots(extra | (mask & is_required)))
        return stack_populations(*children)

    def make_offspring(self, parents: Population, mates: Population) -> Population:
        """Return as many children as parents, each from a uniformly drawn applicable operator."""
        sizes = parents.sizes
        n_slots = min(int(max(sizes.max(), mates.sizes.max())) + 1, self.max_size)
        parents, mates = parents.resize_slots(n_slots), mates.resize_slots(n_slots)
        has_removable = sizes > self.required.sum()
        is_applicable = {
            self.mutate_feature: sizes > 0,
            self.mutate_class: has_removable & (len(self._classes) > 1),
            self.remove_archetype: has_removable,
            self.add_archetype: sizes < self.max_size,
        }
        # Recombination is the last choice, and always applies.
        choices = _sample_true_column(np.transpose([*is_applicable.values(), sizes >= 0]), self.rng)
        batches = [mutate(parents[choices == i]) for i, mutate in enumerate(is_applicable)]
        batches.append(self.recombine_parents(parents[choices == 4], mates[choices == 4]))
        n_slots = int(max(batch.sizes.max(initial=1) for batch in batches))
        children = stack_populations(*(batch.resize_slots(n_slots) for batch in batches))
        return self.drop_duplicates(children[self.rng.permutation(len(children))[: len(parents)]])
