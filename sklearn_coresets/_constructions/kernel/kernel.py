"""A weighted subset of small maximum mean discrepancy."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..._data import Data
from ..._numerics.kernels import Kernel, estimate_gamma
from ..._utils.docstrings import fill_docstring
from ..._utils.kernel_params import KERNEL_CONSTRAINTS, resolve_kernel
from ...base import Group, MergeableMixin, MergePolicy, PerClassCoreset, Selection, SelectionTraits
from ...base._completion import fill_size, merge_duplicates, reduce_parts
from ..greedy.cells import MAX_EXACT_SIZE, match_mean_in_cells, needs_cells
from ..greedy.nystrom import MAX_LANDMARKS, compute_nystrom_features
from ..greedy.pursuits import OrthogonalPursuit
from ..greedy.solver import run_pursuit
from .mmd_bound import certify_mmd, estimate_resolution

_MAX_ATTEMPTED_SIZE = 4 * MAX_EXACT_SIZE  # With a larger ``size``, the rows tried for ``epsilon``.
_EPSILON_FACTORS = (1.0, 0.6, 0.3)  # The solver's tolerance per attempt, relative to ``epsilon``.


@fill_docstring()
class KernelCoreset(MergeableMixin, PerClassCoreset[float]):
    """Subsampling that minimizes the maximum mean discrepancy to the data.

    The maximum mean discrepancy (MMD) bounds the error of the mean of every function
    of unit norm in the kernel's space. Orthogonal matching pursuit minimizes it over up to
    2,048 candidate rows of each class, against the kernel mean of all rows. A class
    that needs more than 512 rows is reduced in random parts, or for a ``size`` above 1,024 in
    the cells of a partition.

    ``epsilon`` is verified against all rows. If no subset passes, as when the kernel's
    values are too large for float64 to resolve ``epsilon``, every distinct row is kept.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        "rbf", "laplacian", "linear", "poly", "cosine", or a positive definite
        function from two blocks of rows to their kernel matrix.
    gamma : float, default=None
        The kernel's coefficient. For "rbf", None means one over the median squared
        distance between different rows.
    epsilon : float, default=None
        The MMD of each class. With no ``size`` either, 0.01.
    {parameters}
    {execution}

    Attributes
    ----------
    gamma_ : float
        The coefficient in use.
    {attributes}

    See Also
    --------
    OMPCoreset : The same solver for any embedding, without a verified bound.
    metrics.mmd : The maximum mean discrepancy of a coreset.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_coresets import KernelCoreset, metrics
    >>> X, _ = make_blobs(5000, random_state=0)
    >>> coreset = KernelCoreset(epsilon=0.01, random_state=0).fit_reduce(X)
    >>> len(coreset) < 50, metrics.mmd(X, coreset) <= 0.01
    (True, True)
    """

    _parameter_constraints = {**PerClassCoreset._parameter_constraints, **KERNEL_CONSTRAINTS}
    _traits = SelectionTraits(default_epsilon=0.01)
    merge_policy = MergePolicy("sum")

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        gamma: float | None = None,
        epsilon: float | None = None,
        size: float | None = None,
        stratify: bool | str = "auto",
        min_class_size: int = 20,
        class_allocation: str | dict[Any, int] = "auto",
        preprocessor: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            epsilon=epsilon,
            size=size,
            stratify=stratify,
            min_class_size=min_class_size,
            class_allocation=class_allocation,
            preprocessor=preprocessor,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.kernel = kernel
        self.gamma = gamma

    def _prepare_shared_state(self, group: Group) -> Kernel:
        return resolve_kernel(self.kernel, self.gamma, group.X, group.weights)

    def resolve_params(self, data: Data, preprocessor: Any) -> dict[str, Any]:
        """Return ``gamma``, since the nodes' bounds add up only under one kernel."""
        if self.gamma is not None or (self.epsilon is None and self.size is not None):
            return {}
        rows = self.encode_data(data, preprocessor).rows
        return {"gamma": estimate_gamma(rows, data.weights, self.kernel)}

    def _describe_full_group(self, group: Group) -> float:
        return group.shared.gamma

    def _store_diagnostics(self, diagnostics: list[float]) -> None:
        self.gamma_ = diagnostics[0]

    def _select_rows(self, group: Group) -> Selection[float]:
        return self._minimize_mmd(group)._replace(diagnostics=group.shared.gamma)

    def _minimize_mmd(self, group: Group) -> Selection:
        if group.epsilon is not None:
            limited = replace(group, size=group.size and min(group.size, _MAX_ATTEMPTED_SIZE))
            if certified := self._find_certified_selection(limited, group.epsilon):
                return certified
        if needs_cells(group):
            return match_mean_in_cells(group, group.X, group.shared, OrthogonalPursuit)
        if group.epsilon is None:
            selection = self._approximate_mean(group)
            if len(selection.indices) == group.max_size:
                return selection
        distinct = merge_duplicates(group)
        if len(distinct.indices) <= group.max_size:
            return distinct
        if group.epsilon is None:
            return fill_size(self._reduce_to_size, group, selection)
        return self._reduce_to_size(replace(group, epsilon=None))

    def _reduce_to_size(self, group: Group) -> Selection:
        return fill_size(self._reduce_to_size, group, self._approximate_mean(group))

    def _find_certified_selection(self, group: Group, epsilon: float) -> Selection | None:
        """Return a selection whose MMD is proved to be at most ``epsilon``, or None."""
        X, kernel = group.X, group.shared
        if estimate_resolution(X, group.weights, kernel) >= epsilon:
            return None
        for attempt, factor in enumerate(_EPSILON_FACTORS):
            seed = (*group.seed, 0, attempt) if attempt else group.seed
            selection = self._approximate_mean(replace(group, epsilon=factor * epsilon, seed=seed))
            if certify_mmd(X, group.weights, *selection[:2], kernel, epsilon, group.make_rng()):
                return selection
            if len(selection.indices) == group.max_size:
                break
        return None

    def _approximate_mean(self, group: Group) -> Selection:
        """Select rows until the estimated MMD is ``group.epsilon``, or until the solver stops."""
        if group.epsilon is None and group.max_size > MAX_LANDMARKS // 4:
            return reduce_parts(self._reduce_to_size, group, 2)
        count = (
            1024
            if group.size is None
            else min(max(8 * group.size, group.min_candidate_count), MAX_LANDMARKS)
        )
        candidates, dictionary, error_floor = compute_nystrom_features(
            group.X, group.weights, group.shared, count, group.make_rng(), group.epsilon is not None
        )
        tol = 0.0
        if group.epsilon is not None:
            # ``error_floor`` is an estimate, and rescaling to the total weight adds error.
            if error_floor > 0.6 * group.epsilon and group.max_size > count:
                # The errors of two halves are independent, so they partly cancel.
                relaxed = replace(group, epsilon=1.25 * group.epsilon)
                return reduce_parts(self._approximate_mean, relaxed, 2)
            tol = 0.85 * math.sqrt(max(group.epsilon**2 - error_floor**2, 0))
        tol /= float(np.linalg.norm(dictionary.target))
        indices, weights, _, _ = run_pursuit(
            dictionary, OrthogonalPursuit, tol, group.max_size, 4 * count, group.report_progress
        )
        return Selection(candidates[indices], weights * (group.weights.sum() / weights.sum()))
