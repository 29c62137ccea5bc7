"""The distortion of clustering costs by a coreset."""

from numbers import Integral
from typing import Any

import numpy as np

from .._constructions.clustering.distortion import compute_cost_ratio, iter_trial_centers
from .._coreset import Coreset
from .._numerics.blocks import use_threads
from .._utils.sklearn_compat import Interval, StrOptions, validate_params
from .._utils.validation import draw_seed
from ._validation import check_data_and_coreset


@validate_params(
    {
        "coreset": [Coreset],
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "objective": [StrOptions({"k-means", "k-median", "k-center"})],
        "n_trials": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=True,
)
def distortion(
    X: Any,
    coreset: Coreset,
    n_clusters: int = 3,
    *,
    objective: str = "k-means",
    sample_weight: Any = None,
    n_trials: int = 3,
    random_state: Any = None,
) -> float:
    """Return the worst ratio found between a cost on the data and on the coreset.

    For centers C with cost a on the data and b on the coreset, the ratio is
    max(a/b, b/a). A coreset that satisfies its ``epsilon`` gives at most 1 + ε. This is a
    search, so the worst ratio over all centers may be higher.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The data.
    coreset : Coreset
        A coreset of it.
    n_clusters : int, default=3
        The number of centers.
    objective : {"k-means", "k-median", "k-center"}, default="k-means"
        The cost: the sum of squared distances to the nearest center, the sum of
        distances, or the largest distance.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights with which the coreset was built.
    n_trials : int, default=3
        Each trial tries centers seeded on the data, centers fitted to the coreset,
        and a perturbation of those.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same search each time.

    Returns
    -------
    distortion : float
        At least 1, and infinite if only one of the two costs is zero.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_coresets import KMeansCoreset, metrics
    >>> X, _ = make_blobs(10_000, random_state=0)
    >>> coreset = KMeansCoreset(3, epsilon=0.1, random_state=0).fit_reduce(X)
    >>> metrics.distortion(X, coreset, 3, random_state=0) < 1.1
    True
    """
    rng = np.random.default_rng(draw_seed(random_state))
    power = 1 if objective == "k-median" else 2
    with use_threads():
        data, reduced = check_data_and_coreset(X, sample_weight, coreset, "distortion")
        return max(
            compute_cost_ratio(data, reduced, centers, power, use_maximum=objective == "k-center")
            for _ in range(n_trials)
            for centers in iter_trial_centers(data, reduced, n_clusters, power, rng, tol=1e-4)
        )
