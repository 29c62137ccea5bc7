"""The steps of the six greedy methods.

Each approximates a unit target s by Σ wᵢuᵢ with w ≥ 0, where uᵢ are unit rows, the
*atoms*. A method defines the vectors to multiply the atoms by (``get_probes``), how
those products rank the atoms (``compute_scores``), and the update for the best (``take_step``).
The static methods take scalars or arrays, so that ``batched_pursuit`` can use them too.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr_delete
from scipy.linalg.lapack import dtrtrs

from ..._numerics.rows import Array

TOLERANCE = 1e-12


def _ensure_capacity(buffer: Array, count: int) -> Array:
    """Return ``buffer``, doubled if it has no row after the first ``count``."""
    return buffer if count < len(buffer) else np.concatenate([buffer, np.empty_like(buffer)])


class Products(NamedTuple):
    """The inner products among an atom u, the approximation a and the residual r = s - a."""

    atom_residual: Any
    atom_approximation: Any
    approximation_residual: Any
    squared_length: Any


class Pursuit(ABC):
    """The selected rows, their atoms and weights, and the residual s - Σ wᵢuᵢ.

    ``sigma`` is the sum of the rows' lengths, in units of the target's length.
    """

    fallback: type[Pursuit] | None = None  # Used if this method does not reduce the residual.

    def __init__(self, target: Array, sigma: float) -> None:
        self.target, self.sigma = target, sigma
        self.rows: list[int] = []
        self.weights = np.zeros(0)
        self.residual = target
        self._buffer = np.empty((16, len(target)))

    @property
    def atoms(self) -> Array:
        return self._buffer[: len(self.rows)]

    def get_probes(self) -> list[Array]:
        return [self.residual]

    def compute_scores(self, products: list[Array]) -> Array:
        return products[0]

    def get_excluded_rows(self) -> list[int]:
        """Return the rows that may not be the next candidate."""
        return []

    def count_tied_rows(self) -> int:
        """Return how many selected rows stay at weight zero until all tied rows are selected."""
        return 0

    @abstractmethod
    def take_step(self, row: int, atom: Array, score: float) -> None:
        """Update the weights, given the best row."""

    def _find_or_add_slot(self, row: int, atom: Array) -> int:
        """Return the slot of a row, adding it at weight zero if it is new."""
        if row not in self.rows:
            self._buffer = _ensure_capacity(self._buffer, len(self.rows))
            self._buffer[len(self.rows)] = atom
            self.rows = [*self.rows, row]
            self.weights = np.append(self.weights, 0.0)
        return self.rows.index(row)

    def _update_weights(self, shrink: float, slot: int, amount: float) -> None:
        """Scale all weights by ``shrink``, then add ``amount`` to one."""
        self.weights = shrink * self.weights
        self.weights[slot] += amount
        update = amount * self.atoms[slot]
        self.residual = shrink * self.residual + (1 - shrink) * self.target - update


class RescalingPursuit(Pursuit):
    """Each step scales the approximation and adds a multiple of the best atom."""

    @staticmethod
    @abstractmethod
    def compute_step(products: Products, sigma: Any) -> tuple[Any, Any]:
        """Return the factor of the approximation, and that of the atom."""

    def take_step(self, row: int, atom: Array, score: float) -> None:
        r, a = self.residual, self.target - self.residual
        shrink, amount = self.compute_step(Products(atom @ r, atom @ a, a @ r, a @ a), self.sigma)
        self._update_weights(float(shrink), self._find_or_add_slot(row, atom), float(amount))


class Giga(RescalingPursuit):
    """Greedy iterative geodesic ascent (Campbell and Broderick, 2018).

    With y the direction of the approximation, take the atom whose geodesic from y is
    best aligned with the geodesic to s, move to its closest point to s, and rescale.
    """

    def get_probes(self) -> list[Array]:
        # After rescaling, the residual is orthogonal to y: it points toward s.
        return [self.residual, self.target]

    def compute_scores(self, products: list[Array]) -> Array:
        with_residual, with_target = products
        length = float(np.linalg.norm(self.target - self.residual))
        return self.compute_alignments(with_residual, (with_target - with_residual) / (length or 1))

    @staticmethod
    def compute_alignments(with_residual: Array, cosines: Array) -> Array:
        """Return the alignment of the two geodesics, from each atom's cosine with y."""
        sines = 1 - cosines * cosines
        np.maximum(sines, 100 * np.finfo(sines.dtype).eps, out=sines)
        return with_residual / np.sqrt(sines, out=sines)

    @staticmethod
    def compute_step(products: Products, sigma: Any) -> tuple[Any, Any]:
        with_residual, with_approximation, _, squared_length = products
        # The line search and the rescaling together project s on the plane of y and u.
        projection = with_approximation / (squared_length + (squared_length == 0))
        amount = np.maximum(with_residual, 0)
        amount = amount / np.maximum(1 - projection * with_approximation, TOLERANCE)
        shrink = 1 - amount * projection
        # If ``shrink`` is negative, the closest point lies beyond the atom.
        amount = np.where(shrink < 0, with_residual + with_approximation, amount)
        return np.maximum(shrink, 0), amount


class FrankWolfe(RescalingPursuit):
    """Frank–Wolfe over the polytope with vertices σuᵢ, with an exact line search."""

    @staticmethod
    def compute_step(products: Products, sigma: Any) -> tuple[Any, Any]:
        with_residual, with_approximation, approximation_residual, squared_length = products
        slope = np.maximum(sigma * with_residual - approximation_residual, 0)
        curvature = sigma * (sigma - 2 * with_approximation) + squared_length  # |σu - a|²
        gamma = np.minimum(slope / np.maximum(curvature, TOLERANCE**2), 1)
        gamma = np.maximum(gamma, squared_length == 0)  # The first step goes to a vertex.
        return 1 - gamma, gamma * sigma


class MatchingPursuit(Pursuit):
    """Add the residual's projection on the best atom; a selected one may also shrink."""

    learning_rate = 1.0

    def take_step(self, row: int, atom: Array, score: float) -> None:
        shrinkable = (self.atoms @ self.residual) * (self.weights > 0)
        if shrinkable.min(initial=0) < -max(score, 0):
            slot = int(shrinkable.argmin())
            amount = max(self.learning_rate * shrinkable[slot], -self.weights[slot])
        else:
            slot, amount = self._find_or_add_slot(row, atom), self.learning_rate * max(score, 0)
        self._update_weights(1, slot, amount)


class Stagewise(MatchingPursuit):
    """Forward stagewise: a small fraction of the matching pursuit step."""

    learning_rate = 0.05


class _QRPursuit(Pursuit):
    """Keeps atomsᵀ = QR up to date, for least squares on the selected atoms."""

    def __init__(self, target: Array, sigma: float) -> None:
        super().__init__(target, sigma)
        self._Qt = np.empty_like(self._buffer)
        self._R = np.zeros((16, 16), order="F")

    def get_excluded_rows(self) -> list[int]:
        return self.rows

    def _insert_atom(self, row: int, atom: Array) -> bool:
        """Add an atom at weight zero, unless the selected ones span it."""
        m = len(self.rows)
        Qt = self._Qt[:m]
        column = Qt @ atom
        orthogonal = atom - column @ Qt
        correction = Qt @ orthogonal  # Gram–Schmidt is accurate only when done twice.
        orthogonal -= correction @ Qt
        length = np.sqrt(orthogonal @ orthogonal)
        if length < 1e-9:
            return False
        self._Qt = _ensure_capacity(self._Qt, m)
        if m == len(self._R):
            self._R = np.asfortranarray(np.pad(self._R, (0, m)))
        self._Qt[m] = orthogonal / length
        self._R[:m, m], self._R[m, m] = column + correction, length
        self._find_or_add_slot(row, atom)
        return True

    def _delete_atom(self, slot: int) -> None:
        m = len(self.rows)
        if slot < m - 1:  # The columns before ``slot`` are not affected.
            tail = self._Qt[slot:m].T, self._R[slot:m, slot:m]
            Q, R = qr_delete(*tail, 0, which="col", check_finite=False)
            self._R[:slot, slot : m - 1] = self._R[:slot, slot + 1 : m]
            self._Qt[slot : m - 1] = Q.T[: m - 1 - slot]
            self._R[slot : m - 1, slot : m - 1] = R[: m - 1 - slot]
            self._buffer[slot : m - 1] = self._buffer[slot + 1 : m]
        self.rows = self.rows[:slot] + self.rows[slot + 1 :]
        self.weights = np.delete(self.weights, slot)

    def _solve_least_squares(self) -> tuple[Array, Array]:
        """Return the changes of the weights and of the sum that reach least squares."""
        m = len(self.rows)
        coordinates = self._Qt[:m] @ self.residual
        return dtrtrs(self._R[:, :m], coordinates)[0], coordinates @ self._Qt[:m]

    def _move_weights(self, change: Array, shift: Array, gamma: float) -> tuple[int, Array] | None:
        """Move by ``gamma``, or until a weight is zero: then remove and return that row."""
        negative = np.flatnonzero(self.weights + gamma * change < 0)
        limits = self.weights[negative] / -change[negative]
        gamma = limits.min(initial=gamma)
        self.weights = np.maximum(self.weights + gamma * change, 0)
        self.residual = self.residual - gamma * shift
        if not len(negative):
            return None
        slot = int(negative[limits.argmin()])
        dropped = self.rows[slot], self.atoms[slot].copy()
        self._delete_atom(slot)
        return dropped


class OrthogonalPursuit(_QRPursuit):
    """Add the best atom, then solve non-negative least squares on the selected ones.

    The solver is Lawson and Hanson's, started from the previous solution.
    """

    def take_step(self, row: int, atom: Array, score: float) -> None:
        candidates = {row: atom}
        while candidates:
            row = max(candidates, key=lambda other: candidates[other] @ self.residual)
            atom = candidates.pop(row)
            if atom @ self.residual <= 1e-14 or not self._insert_atom(row, atom):
                return
            while self.rows and (dropped := self._move_weights(*self._solve_least_squares(), 1.0)):
                if dropped[0] != row:
                    candidates[dropped[0]] = dropped[1]


class LeastAngle(_QRPursuit):
    """Least-angle regression on the non-negative path (Efron and others, 2004).

    Moving γ of the way to least squares scales the selected atoms' common correlation
    C by 1 - γ. A step goes to the next knot: another atom ties, or a weight is zero.
    """

    # Where more rows tie for the best score than the limits allow, all weights stay zero.
    fallback = OrthogonalPursuit

    def __init__(self, target: Array, sigma: float) -> None:
        super().__init__(target, sigma)
        self._change, self._shift, self._correlation = np.zeros(0), np.zeros_like(target), 0.0
        self._just_dropped: list[int] = []

    def get_probes(self) -> list[Array]:
        return [self.residual, self.residual - self._shift]

    def get_excluded_rows(self) -> list[int]:
        return self.rows + self._just_dropped

    def count_tied_rows(self) -> int:
        return int(np.count_nonzero(self.weights <= TOLERANCE))

    def compute_scores(self, products: list[Array]) -> Array:
        """Rank by γ / (1 - γ) at the tie, from the correlations now and at γ = 1."""
        current, final = products
        if not self.rows:
            return current
        floor = 100 * np.finfo(current.dtype).eps * max(self._correlation, TOLERANCE)
        ratios = (current - self._correlation) / np.maximum(final, floor)
        return np.where(final > floor, ratios, -np.inf)

    def take_step(self, row: int, atom: Array, score: float) -> None:
        dropped = None
        if self.rows:
            # A positive score is a tie that passed while the row was out of the pool.
            gamma = 1 - 1 / (1 - min(score, 0))
            dropped = self._move_weights(self._change, self._shift, gamma)
        self._just_dropped = [dropped[0]] if dropped else []
        if not dropped and score > -np.inf and not self._insert_atom(row, atom):
            self._just_dropped = [row]
        if self.rows:
            self._change, self._shift = self._solve_least_squares()
            self._correlation = float((self.atoms @ self.residual).max())
