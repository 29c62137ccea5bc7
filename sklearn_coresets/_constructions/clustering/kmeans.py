"""Coresets for the k-median and k-means costs."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from ..._utils.docstrings import fill_docstring
from ..._utils.sklearn_compat import Interval, StrOptions
from ...base import Group, MergeableMixin, PerClassCoreset, Selection
from .bicriteria import (
    Clustering,
    assign_rings,
    compute_approximation_factor,
    find_bicriteria_solution,
    sample_by_rings,
    sample_by_sensitivity,
)
from .sizing import compute_theoretical_size, measure_size, predict_size

_SAMPLERS = {"sensitivity": sample_by_sensitivity, "rings": sample_by_rings}
_MIN_ROWS_TO_MEASURE = 2000  # In a smaller group, trials cost more than the rows they save.
_MIN_AUTO_CLUSTERS, _MAX_AUTO_CLUSTERS = 3, 50
_ROWS_PER_AUTO_CLUSTER = 20

_DOCSTRING = """\
The cost is {cost}, with d a row's distance to its nearest center. An approximate
clustering with twice as many centers estimates each row's importance, and the
sample is drawn cluster by cluster.

Parameters
----------
n_clusters : int or "auto", default="auto"
    The number of centers, k, in each class. "auto" is the ``n_clusters`` of a later
    clusterer in ``sklearn_coresets.Pipeline``. Otherwise it is √n / 4 for a class of
    n rows, from 3 to 50, and with ``size`` alone at most one for 20 coreset rows.
method : {"sensitivity", "rings"}, default="sensitivity"
    "sensitivity" is sensitivity sampling, by each row's fraction of the cost. "rings"
    samples equally from each ring around each center (Chen, 2009), and needs more rows.
sizing : {"calibrated", "theory"}, default="calibrated"
    How ``epsilon`` becomes a size. "calibrated" measures the distortion of trial
    coresets: it is measured, not proved. "theory" is the size in the proof for
    rings, which exceeds nearly any real input.
delta : float, default=0.05
    The accepted probability that the error exceeds ``epsilon``.
epsilon : float, default=None
    The relative error of the cost. With no ``size`` either, 0.1.
{parameters}
{execution}

Attributes
----------
n_clusters_ : ndarray of shape (n_groups,)
    The number of centers in use for each group.
{attributes}

See Also
--------
KMedian : k-median clustering on a coreset.
StreamingCoreset : Out-of-core construction from chunks.

References
----------
K. Chen, "On coresets for k-median and k-means clustering in metric and Euclidean
spaces and their applications", SIAM Journal on Computing, 2009.

Examples
--------
>>> from sklearn.datasets import make_blobs
>>> from sklearn_coresets import {class_name}
>>> X, _ = make_blobs(10_000, random_state=0)
>>> {class_name}(n_clusters=3, size=100).fit_reduce(X)
<Coreset of 100 rows × 2 features, total weight 10000>"""


class _ClusteringCoreset(MergeableMixin, PerClassCoreset[int]):
    """Sampling guided by a bicriteria solution, for the cost Σ w · distance^power."""

    _parameter_constraints = {
        **PerClassCoreset._parameter_constraints,
        "n_clusters": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "method": [StrOptions({"sensitivity", "rings"})],
        "sizing": [StrOptions({"calibrated", "theory"})],
        "delta": [Interval(Real, 0, 1, closed="neither")],
    }
    _power: ClassVar[int]
    _error_scale: ClassVar[float]  # The largest h measured; see sizing.py.

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        method: str = "sensitivity",
        sizing: str = "calibrated",
        delta: float = 0.05,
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
        self.n_clusters = n_clusters
        self.method = method
        self.sizing = sizing
        self.delta = delta

    def _get_cluster_count(self, group: Group) -> int:
        if self.n_clusters != "auto":
            return int(self.n_clusters)
        if group.downstream.n_clusters is not None:
            return group.downstream.n_clusters
        # A node's bound must hold for the final k, which depends on rows that it has not seen.
        is_merged = group.downstream.is_merged
        count = _MAX_AUTO_CLUSTERS if is_merged else round(math.sqrt(len(group)) / 4)
        if group.epsilon is None:
            count = min(count, group.max_size // _ROWS_PER_AUTO_CLUSTER)
        return min(max(count, _MIN_AUTO_CLUSTERS), _MAX_AUTO_CLUSTERS)

    def _describe_full_group(self, group: Group) -> int:
        return self._get_cluster_count(group)

    def _select_rows(self, group: Group) -> Selection[int]:
        rng, k, size = group.make_rng(), self._get_cluster_count(group), group.max_size
        # With ``size``, a node holds several times the requested number of rows.
        is_oversized = group.downstream.is_merged and group.epsilon is None
        one_pass = is_oversized and self.method == "sensitivity"
        clustering = find_bicriteria_solution(
            group.X, group.weights, min(2 * k, size), self._power, rng, one_pass
        )
        group.report_progress(0.5)
        if group.epsilon is not None:
            size = min(size, self._compute_size(group, group.epsilon, k, clustering, rng))
        sample = _SAMPLERS[self.method](clustering, size, rng)
        return Selection(sample.rows, sample.weights, k)

    def _store_diagnostics(self, diagnostics: list[int]) -> None:
        self.n_clusters_ = np.array(diagnostics)

    def _compute_size(
        self, group: Group, epsilon: float, k: int, clustering: Clustering, rng: Generator
    ) -> int:
        n_rows = len(group)
        if self.sizing == "theory":
            beta = compute_approximation_factor(k, self._power)
            return compute_theoretical_size(assign_rings(clustering), epsilon, k, beta, self.delta)
        # The calibration is for δ = 0.05, and the error's tail is near a Gaussian's.
        epsilon *= math.sqrt(math.log(0.05) / math.log(self.delta))
        if not group.downstream.is_merged and n_rows >= _MIN_ROWS_TO_MEASURE:
            sampler, seed = _SAMPLERS[self.method], int(rng.integers(2**31))
            return measure_size(group.X, clustering, sampler, epsilon, k, seed)
        error_scale = self._error_scale * (2 if self.method == "rings" else 1)
        return predict_size(epsilon, k, n_rows, error_scale)


@fill_docstring(body=_DOCSTRING, cost="Σ w · d")
class KMedianCoreset(_ClusteringCoreset):
    """Rows that preserve the k-median cost of every set of ``n_clusters`` centers.

    {body}
    """

    _power = 1
    _error_scale = 0.7


@fill_docstring(body=_DOCSTRING, cost="Σ w · d²")
class KMeansCoreset(_ClusteringCoreset):
    """Rows that preserve the k-means cost of every set of ``n_clusters`` centers.

    {body}
    """

    _power = 2
    _error_scale = 1.1
