"""Few weighted rows with exactly the first and second moments of all.

By Carathéodory's theorem, a mean in D dimensions is the mean of at most D + 1 of
its points. Applied to 2D clusters of rows at a time (Maalouf, Jubran and Feldman,
2019), each round halves the rows, so the total is about two passes.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr, solve_triangular

from ..._numerics.blocks import BLOCK_ENTRIES, make_blocks, map_blocks, map_threads
from ..._numerics.distances import estimate_center
from ..._numerics.rows import Array, Rows

_PIVOT_BATCH_SIZE = 64  # Pivots that are applied to the tableau together, as one product.
_RANK_TOLERANCE = 1e-14  # Below this relative singular value, a direction is rounding error.


def count_moments(n_columns: int) -> int:
    """Return the number of moments of degree up to two, and so the maximum coreset size."""
    return (n_columns + 1) * (n_columns + 2) // 2


def _recombine_weights(points: Array, weights: Array) -> Array:
    """Return weights ≥ 0 with the same weighted sum, on linearly independent points.

    Each point outside a basis transfers its weight to the basis. If a basis weight
    reaches zero first, the two points are exchanged, as in the simplex method.
    """
    norms = np.linalg.norm(points, axis=1)
    R, order = qr((points / norms[:, None]).T, mode="r", pivoting=True, check_finite=False)
    rank = int((np.abs(R.diagonal()) > 1e-13).sum())
    tableau = solve_triangular(R[:rank, :rank], R[:rank, rank:], check_finite=False).T
    basis, weights = order[:rank].copy(), weights * norms
    basis_weights = weights[basis]
    etas: Array = np.empty((_PIVOT_BATCH_SIZE, rank))
    pivots: list[int] = []
    for j, point in enumerate(order[rank:]):
        column = tableau[j] - tableau[j, pivots] @ etas[: len(pivots)]
        limits = np.divide(basis_weights, -column, out=np.full(rank, np.inf), where=column < -1e-12)
        leaving = int(limits.argmin())
        transferred = min(weights[point], limits[leaving])
        basis_weights = np.maximum(basis_weights + transferred * column, 0)
        if transferred < weights[point]:
            basis[leaving], basis_weights[leaving] = point, weights[point] - transferred
            eta = column / column[leaving]
            eta[leaving] -= 1 / column[leaving]
            etas[: len(pivots)] -= np.outer(etas[: len(pivots), leaving], eta)
            etas[len(pivots)] = eta
            pivots.append(leaving)
        if len(pivots) == _PIVOT_BATCH_SIZE:
            tableau[j:] -= tableau[j:, pivots] @ etas
            pivots = []
    result = np.zeros(len(weights))
    result[basis] = basis_weights
    return result / norms


def _fit_whitener(Z: Rows, weights: Array) -> Callable[[Array], Array]:
    """Return the affine map to columns that are orthonormal under ``weights``.

    Rounding in the moments is then small relative to every direction of ``Z``, also
    those that an outlier or nearly collinear columns give a small variance. The map comes from a
    blockwise QR factorization, since the Gram matrix has already lost such directions.
    """
    origin, total = estimate_center(Z[:: 1 + len(Z) // 64]).astype(np.float64), weights.sum()

    def center_rows(rows: Array) -> Array:
        result = np.ones((len(rows), rows.shape[1] + 1), order="F")
        np.subtract(rows, origin, out=result[:, 1:])
        return result

    def factor_block(block: slice) -> Array:
        values = center_rows(Z[block])
        values *= np.sqrt(weights[block] / total)[:, None]
        return qr(values, mode="raw", overwrite_a=True, check_finite=False)[1]

    factors = map_blocks(factor_block, len(Z), 4 * Z.width, min_rows=16 * Z.width)
    R = np.linalg.qr(np.vstack(factors), mode="r")
    norms = np.linalg.norm(R, axis=0)
    norms[norms == 0] = 1
    _, singular_values, Vt = np.linalg.svd(R / norms, full_matrices=False)
    rank = np.count_nonzero(singular_values > _RANK_TOLERANCE * singular_values[0])
    projection = Vt[:rank].T / singular_values[:rank] / norms[:, None]
    return lambda rows: center_rows(rows) @ projection


def select_moment_coreset(
    Z: Rows, weights: Array, report_progress: Callable[[float], object]
) -> tuple[Array, Array]:
    """Return rows and weights with the total weight, mean and covariance of ``Z``."""
    whiten_rows = _fit_whitener(Z, weights)
    rank = whiten_rows(Z[:1]).shape[1]
    upper = np.triu_indices(rank)
    rows, weights = np.arange(len(Z)), np.array(weights)

    def sum_moments(cluster: slice) -> Array:
        total = np.zeros((rank, rank))
        for block in make_blocks(cluster.stop - cluster.start, Z.width):
            values = whiten_rows(Z[rows[cluster][block]])
            total += (values.T * weights[cluster][block]) @ values
        return total[upper]

    while True:
        count = min(len(rows), 2 * count_moments(rank - 1))
        edges = np.arange(count + 1) * len(rows) // count
        if len(rows) * len(upper[0]) <= BLOCK_ENTRIES:  # Then a product for each cluster is slower.
            values = whiten_rows(Z[rows]).T
            sums = np.add.reduceat((values * weights)[upper[0]] * values[upper[1]], edges[:-1], 1).T
        else:
            clusters = list(map(slice, edges[:-1], edges[1:], strict=True))
            sums = np.array(map_threads(sum_moments, clusters))
        weights *= np.repeat(_recombine_weights(sums, np.ones(count)), np.diff(edges))
        is_last = count == len(rows)
        rows, weights = rows[weights > 0], weights[weights > 0]
        report_progress(1 - len(rows) / len(Z))
        if is_last:
            return rows, weights
