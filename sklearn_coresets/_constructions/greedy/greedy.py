"""The base class of the six greedy constructions."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from ..._data import Data
from ..._numerics.kernels import Kernel, estimate_gamma
from ..._numerics.rows import Array, Rows
from ..._utils.containers import take_rows
from ..._utils.sklearn_compat import HasMethods, Interval, StrOptions
from ...base import (
    FitResult,
    Group,
    MergeableMixin,
    MergePolicy,
    PerClassCoreset,
    Selection,
    SelectionTraits,
)
from ...base._completion import fill_size, merge_duplicates, reduce_parts
from .cells import MAX_EXACT_SIZE, match_mean_in_cells, needs_cells
from .embedding import build_nonzero_dictionary, compute_residual, embed_group, make_row_embedder
from .nystrom import compute_nystrom_features
from .pursuits import OrthogonalPursuit, Pursuit
from .solver import run_pursuit

_STEPS_PER_RUN = 10_000
_MAX_ATTEMPTED_SIZE = 2 * MAX_EXACT_SIZE  # Of a run that may reach ``epsilon`` before ``size``.
_EXACT_RESIDUAL = 1e-9  # A smaller relative residual is rounding error.

GREEDY_DOCSTRING = """\
It chooses weights w ≥ 0 on few rows so that Σ wᵢvᵢ is close to the sum over all
rows, where vᵢ is row i's embedding. For a ``size`` above 1,024 in a class, the steps are
taken in the cells of a partition, so time is near-linear in the rows and in ``size``.

Parameters
----------
embedding : "rbf", "identity", transformer or callable, default="rbf"
    "rbf" is Nyström features of a Gaussian kernel and a constant, so the sum
    represents the class's distribution; the weights are scaled to its total.
    "identity" keeps the mean alone. A transformer is cloned and fitted on all
    rows. A callable maps a block of rows to their vectors, and also gets their
    targets if it has a parameter named ``y``.
max_iter : int, default=None
    The step limit for each class; reaching it before ``epsilon`` or ``size`` warns.
    With None, a fit that stalls or takes 10,000 steps is completed by OMP for
    ``epsilon``, and in random parts of the class for ``size``.
epsilon : float, default=None
    The residual, relative to the length of the sum. With no ``size`` either, 0.02.
{parameters}
{execution}

Attributes
----------
residuals_ : list of ndarray
    For each group, the relative residual after each step. For a group that is reduced
    in parts, the steps of the part that ends on the largest residual. For one that is
    reduced in cells, the final residual alone.
n_iter_ : int
    The maximum step count of any group. A group that is not reduced counts one step.
{attributes}

See Also
--------
KernelCoreset : Subsampling with a verified bound on the maximum mean discrepancy.
MedoidCoreset : Instance selection by facility location.

Examples
--------
>>> from sklearn.datasets import load_iris
>>> from sklearn_coresets import {class_name}
>>> {class_name}(size=30).fit_reduce(*load_iris(return_X_y=True))
<Coreset of 30 rows × 4 features, total weight 150>"""


class Convergence(NamedTuple):
    """The relative residual after each step, and whether ``max_iter`` ended the steps."""

    residuals: Array
    reached_max_iter: bool = False


class GreedyCoreset(MergeableMixin, PerClassCoreset[Convergence]):
    """Base class of the greedy constructions. A subclass sets ``_method``."""

    _parameter_constraints = {
        **PerClassCoreset._parameter_constraints,
        "embedding": [StrOptions({"rbf", "identity"}), HasMethods(["fit", "transform"]), callable],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
    }
    _method: ClassVar[type[Pursuit]]

    def __init__(
        self,
        *,
        embedding: Any = "rbf",
        max_iter: int | None = None,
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
        self.embedding = embedding
        self.max_iter = max_iter

    @property
    def _traits(self) -> SelectionTraits:  # type: ignore[override]
        if self.embedding == "rbf":
            return SelectionTraits(0.02, training_fill="uniform")
        # With another embedding, the weights belong to the sum that the user chose.
        return SelectionTraits(0.02, training_fill=None, reweighting=None)

    @property
    def merge_policy(self) -> MergePolicy:  # type: ignore[override]
        """With another embedding than "rbf", inner nodes are exact, whatever their size."""
        return MergePolicy("sum", limits_node_size=self.embedding == "rbf")

    def resolve_params(self, data: Data, preprocessor: Any) -> dict[str, Any]:
        """Return a transformer ``embedding`` fitted on ``data``, so that all nodes share it."""
        if not hasattr(self.embedding, "transform") or isinstance(self.embedding, FrozenEstimator):
            return {}
        X, y = (take_rows(each, np.flatnonzero(data.weights)) for each in (data.X, data.y))
        return {"embedding": FrozenEstimator(clone(self.embedding).fit(X, y))}

    def get_node_errors(self, result: FitResult[Any], epsilon_factor: float) -> list[float]:
        """Return the last residual of each group."""
        return [float(each.residuals[-1]) for each in result.diagnostics]

    def adjust_error_bounds(self, result: FitResult[Any], errors: Array) -> FitResult[Any]:
        """Return ``result`` with residuals that include those of the inner nodes."""
        pairs = zip(result.diagnostics, errors)
        curves = [each._replace(residuals=each.residuals + error) for each, error in pairs]
        return replace(result, diagnostics=curves)

    def _prepare_shared_state(self, group: Group) -> Any:
        if isinstance(self.embedding, str):
            return None
        return make_row_embedder(self.embedding, group)

    def _select_rows(self, group: Group) -> Selection:
        if group.downstream.is_merged and self.embedding != "rbf":
            return self._match_sum_exactly(group)
        if not needs_cells(group) or self._limits_steps(group):
            return self._select_greedily(group)
        if group.epsilon is not None or self.embedding != "rbf":  # Few rows may suffice.
            limited = replace(group, size=min(group.max_size, _MAX_ATTEMPTED_SIZE))
            selection = self._match_sum(limited)
            if limited.size == group.max_size and len(selection.indices) == limited.size:
                return selection
            if self._is_complete(group, selection):
                return selection
        return self._select_in_cells(group)

    def _limits_steps(self, group: Group) -> bool:
        """Return whether ``max_iter`` ends the steps before they can reach ``size``."""
        return self.max_iter is not None and self.max_iter < group.max_size

    def _embed_rows(self, group: Group) -> Rows:
        return group.X if group.shared is None else embed_group(group, group.shared)

    def _select_in_cells(self, group: Group) -> Selection:
        V = self._embed_rows(group)
        is_rbf = self.embedding == "rbf"
        kernel = Kernel("rbf", estimate_gamma(V, group.weights)) if is_rbf else Kernel("linear", 1)
        indices, weights, residual = match_mean_in_cells(group, V, kernel, self._method)
        if not is_rbf:
            residual = compute_residual(V, group.weights, indices, weights)
        return Selection(indices, weights, Convergence(np.array([residual])))

    def _match_sum_exactly(self, group: Group) -> Selection:
        """Return rows with the same sum and total weight, as an inner node of a merge tree.

        The sums of the nodes may cancel, so a relative residual in each would bound nothing.
        """
        V = self._embed_rows(group)
        if V.n_features < min(len(V) // 2, MAX_EXACT_SIZE):
            dictionary = build_nonzero_dictionary(V, group.weights, keeps_total=True)
            indices, weights, residuals, _ = run_pursuit(
                dictionary, OrthogonalPursuit, 0.0, len(V), _STEPS_PER_RUN, group.report_progress
            )
            if residuals[-1] <= _EXACT_RESIDUAL:
                return Selection(indices, weights, self._describe_full_group(group))
        return self._select_full_group(group)

    def _select_greedily(self, group: Group) -> Selection:
        selection = self._match_sum(group)
        if self.embedding == "rbf" and not self._is_complete(group, selection):
            distinct = merge_duplicates(group)
            if group.epsilon is None and len(distinct.indices) <= group.max_size:
                return distinct._replace(diagnostics=self._describe_full_group(group))
        return self._complete_selection(group, selection)

    def _is_complete(self, group: Group, selection: Selection) -> bool:
        """Return whether ``selection`` reaches ``size``, ``epsilon`` or the user's ``max_iter``."""
        residuals = selection.diagnostics.residuals
        if len(selection.indices) == group.max_size or selection.diagnostics.reached_max_iter:
            return True
        if group.epsilon is None and self.embedding == "rbf":
            return False  # A zero residual is exact only in the candidates' features.
        return bool(residuals[-1] <= max(group.epsilon or 0, _EXACT_RESIDUAL))

    def _complete_selection(self, group: Group, selection: Selection) -> Selection:
        """Return ``selection`` if it is complete, and otherwise reduce ``group`` in parts."""
        if self._is_complete(group, selection):
            return selection
        curves = [np.zeros(1)]

        def reduce_part(part: Group) -> Selection:
            result = self._complete_selection(part, self._match_sum(part))
            curves.append(result.diagnostics.residuals)
            return result

        if group.epsilon is not None and group.size is None:
            selection = reduce_parts(reduce_part, group, 2)
        else:
            selection = fill_size(reduce_part, replace(group, epsilon=None), selection)
        return selection._replace(diagnostics=Convergence(max(curves, key=lambda curve: curve[-1])))

    def _match_sum(self, group: Group) -> Selection:
        """Run the greedy method once on ``group``."""
        if self.embedding == "rbf":
            X, size, min_count = group.X, group.size, group.min_candidate_count
            kernel = Kernel("rbf", estimate_gamma(X, group.weights, "rbf", min_count))
            size = size and min(size, max(self.max_iter or size, MAX_EXACT_SIZE))
            count = 1024 if size is None else max(min_count, min(8 * size, 2048), 2 * size)
            candidates, dictionary, _ = compute_nystrom_features(
                X, group.weights, kernel, count, group.make_rng()
            )
        else:
            dictionary = build_nonzero_dictionary(self._embed_rows(group), group.weights)
        epsilon, max_iter = group.epsilon or 0.0, self.max_iter or _STEPS_PER_RUN
        methods: list[type[Pursuit]] = [self._method, OrthogonalPursuit]
        for method in dict.fromkeys(methods):
            indices, weights, residuals, hit_max_iter = run_pursuit(
                dictionary, method, epsilon, group.max_size, max_iter, group.report_progress
            )
            reached_max_iter = hit_max_iter and self.max_iter is not None
            misses_epsilon = epsilon and residuals[-1] > max(epsilon, _EXACT_RESIDUAL)
            if reached_max_iter or not misses_epsilon or len(indices) == group.max_size:
                break
        if reached_max_iter and len(indices) < group.max_size:
            warnings.warn(
                f"{type(self).__name__} stopped after max_iter={self.max_iter} steps, at "
                f"{len(indices)} rows and a residual of {residuals[-1]:.3g}. Set max_iter=None "
                "to reach epsilon or size.",
                ConvergenceWarning,
                stacklevel=2,
            )
        if misses_epsilon and len(indices) == len(group):  # The input weights are exact.
            indices, weights = np.arange(len(group)), group.weights
            residuals = np.append(residuals, 0)
        elif self.embedding == "rbf":
            indices = candidates[indices]
            weights *= group.weights.sum() / weights.sum()
        return Selection(indices, weights, Convergence(residuals, reached_max_iter))

    def _describe_full_group(self, group: Group) -> Convergence:
        return Convergence(np.array([np.nan if group.size == 0 else 0.0]))

    def _store_diagnostics(self, diagnostics: list[Convergence]) -> None:
        self.residuals_ = [convergence.residuals for convergence in diagnostics]
        self.n_iter_ = max(map(len, self.residuals_))
