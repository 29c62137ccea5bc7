"""The size of a coreset as a criterion of a search."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from .._utils.estimators import iter_leaf_steps
from .._utils.sklearn_compat import Interval, validate_params
from ..base import BaseCoreset


def get_coreset_size(
    estimator: Any, X: Any = None, y: Any = None, sample_weight: Any = None
) -> float:
    """Return the number of rows that a fitted pipeline's last coreset step kept.

    It is a scorer, so that ``cv_results_`` reports the row count beside the score.

    Parameters
    ----------
    estimator : pipeline or construction
        The fitted estimator.
    X, y, sample_weight : array-like, default=None
        Ignored.

    Returns
    -------
    size : float
        The number of rows, or infinity if there is no coreset step, as with "passthrough".

    See Also
    --------
    select_smallest_coreset : Refit the smallest coreset that scores well enough.
    """
    steps = [step for step in iter_leaf_steps(estimator) if isinstance(step, BaseCoreset)]
    return len(steps[-1].coreset_) if steps else np.inf


def _select_index(
    results: Mapping[str, Any], tolerance: float, score_name: str, size_name: str
) -> int:
    if missing := [name for name in (score_name, size_name) if f"mean_test_{name}" not in results]:
        raise ValueError(
            f"The search has no score named {missing[0]!r}. Pass scoring={{{score_name!r}: ..., "
            f"{size_name!r}: get_coreset_size}}."
        )
    scores, sizes = (np.asarray(results[f"mean_test_{name}"]) for name in (score_name, size_name))
    if np.isnan(scores).all():
        raise ValueError(f"The score {score_name!r} is NaN for every candidate.")
    candidates = np.flatnonzero(scores >= np.nanmax(scores) - tolerance)
    return int(candidates[np.lexsort((-scores[candidates], sizes[candidates]))[0]])


@validate_params(
    {
        "tolerance": [Interval(Real, 0, None, closed="left")],
        "score_name": [str],
        "size_name": [str],
    },
    prefer_skip_nested_validation=True,
)
def select_smallest_coreset(
    tolerance: float = 0.005, score_name: str = "score", size_name: str = "size"
) -> Callable[[Mapping[str, Any]], int]:
    """Return a ``refit`` callable that selects the smallest coreset near the best score.

    Without it, a search over ``epsilon`` or ``size`` tends to select the largest coreset.

    Parameters
    ----------
    tolerance : float, default=0.005
        The largest accepted difference from the best mean test score.
    score_name : str, default="score"
        The key of that score in the search's ``scoring``.
    size_name : str, default="size"
        The key of ``get_coreset_size`` there.

    Returns
    -------
    refit : callable
        Maps ``cv_results_`` to the index of a candidate.

    See Also
    --------
    get_coreset_size : The scorer of the row count.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.svm import SVC
    >>> from sklearn_coresets import UniformCoreset, make_pipeline
    >>> from sklearn_coresets.model_selection import get_coreset_size, select_smallest_coreset
    >>> search = GridSearchCV(
    ...     make_pipeline(UniformCoreset(random_state=0), SVC()),
    ...     {"uniformcoreset__size": [400, 40]},
    ...     scoring={"score": "accuracy", "size": get_coreset_size},
    ...     refit=select_smallest_coreset(0.02),
    ... )
    >>> search.fit(*make_blobs(1000, random_state=1)).best_params_
    {'uniformcoreset__size': 40}
    """
    return partial(_select_index, tolerance=tolerance, score_name=score_name, size_name=size_name)
