"""Cross-validated score by coreset size, compared with uniform subsampling."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.parallel import Parallel, delayed
lazy from sklearn.model_selection import KFold, StratifiedKFold, check_cv

from .._constructions.sampling.uniform import UniformCoreset
from .._numerics.rows import Array
from .._pipeline.pipeline import Pipeline
from .._utils.containers import take_rows
from .._utils.estimators import get_estimator_type
from .._utils.sklearn_compat import HasMethods, validate_params
from .._utils.targets import find_classes
from .._utils.validation import check_shape, check_targets, check_weights, draw_seed
from .._weighting import score_weighted


@dataclass(frozen=True, eq=False)
class CoresetCurve:
    """The result of ``coreset_curve``.

    Attributes
    ----------
    sizes : list
        The requested sizes.
    n_rows, test_scores, fit_times : dict of str to ndarray of shape (n_sizes, n_splits)
        For each construction: the rows kept, the test score, and the seconds to reduce
        and fit. The key "uniform" is the baseline.
    full_scores, full_fit_times : ndarray of shape (n_splits,) or None
        The same for training on all rows.
    score_name : str
        The name of the metric, such as "accuracy".
    """

    sizes: list[float]
    n_rows: dict[str, Array]
    test_scores: dict[str, Array]
    fit_times: dict[str, Array]
    full_scores: Array | None
    full_fit_times: Array | None
    score_name: str = "score"

    def to_frame(self) -> Any:
        """Return the results as a pandas DataFrame, with one row for each fit.

        Returns
        -------
        frame : DataFrame
            The columns are ``construction``, the requested ``size``, ``split``, ``n_rows``,
            ``test_score`` and ``fit_time``. The construction "all rows" has NaN for
            ``size`` and ``n_rows``.
        """
        import pandas as pd

        records: list[tuple[Any, ...]] = [
            (name, self.sizes[i], split, self.n_rows[name][i, split], score, times[i, split])
            for name, times in self.fit_times.items()
            for (i, split), score in np.ndenumerate(self.test_scores[name])
        ]
        if self.full_scores is not None and self.full_fit_times is not None:
            fits = enumerate(zip(self.full_scores, self.full_fit_times))
            records += [("all rows", np.nan, split, np.nan, *fit) for split, fit in fits]
        columns = ["construction", "size", "split", "n_rows", "test_score", "fit_time"]
        return pd.DataFrame(records, columns=columns)


def _get_score_name(scoring: Any, estimator: Any) -> str:
    if scoring is None:
        names = {"classifier": "accuracy", "regressor": "r2"}
        return names.get(get_estimator_type(estimator) or "", "score")
    if isinstance(scoring, str):
        return scoring
    # A scorer exposes its metric publicly only in its repr.
    if match := re.match(r"make_scorer\((\w+)", description := repr(scoring)):
        return f"neg_{match[1]}" if "greater_is_better=False" in description else match[1]
    return getattr(scoring, "__name__", "score").replace("<lambda>", "score")


def _name_constructions(constructions: Any) -> dict[str, Any]:
    if isinstance(constructions, Mapping):
        return dict(constructions)
    steps = [constructions] if hasattr(constructions, "fit_reduce") else list(constructions)
    names = [type(step).__name__ for step in steps]
    keys = [f"{name} {i}" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]
    return dict(zip(keys, steps))


def _clone_with_size(construction: Any, size: float, scoring: Any) -> Any:
    """Return a clone with ``size``, which optimizes ``scoring`` unless it has its own."""
    defaults = construction.get_params()
    params = {"construction__size" if "construction" in defaults else "size": size}
    if defaults.get("scoring", False) is None:
        params["scoring"] = scoring
    return clone(construction).set_params(**params)


def _fit_and_score(
    step: Any, estimator: Any, data: tuple[Any, ...], split: tuple[Array, Array], scoring: Any
) -> tuple[int, float, float]:
    """Return the rows kept, the test score and the seconds of one fit."""
    (X, y, weights), test = ([take_rows(part, rows) for part in data] for rows in split)
    model = Pipeline([("coreset", clone(step)), ("model", clone(estimator))])
    start = time.perf_counter()
    model.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    seconds = time.perf_counter() - start
    return len(model[0].coreset_), score_weighted(scoring, model[1], *test), seconds


@validate_params(
    {
        "estimator": [HasMethods(["fit"])],
        "constructions": [HasMethods(["fit_reduce"]), list, tuple, Mapping],
        "sizes": ["array-like", None],
        "cv": ["cv_object"],
        "scoring": [str, callable, None],
        "all_rows": ["boolean"],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=False,
)
def coreset_curve(
    estimator: Any,
    X: Any,
    y: Any,
    constructions: Any,
    *,
    sizes: Any = None,
    cv: Any = 3,
    groups: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
    all_rows: bool = True,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> CoresetCurve:
    """Return the test score against size for constructions, a uniform sample and all rows.

    Parameters
    ----------
    estimator : estimator
        The model, or a pipeline of the steps that come after the coreset.
    X : array-like, sparse matrix or dataframe of shape (n_samples, n_features)
        The rows, scaled as the constructions should see them.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The targets.
    constructions : construction, or a list or dict of them
        The constructions to compare with ``UniformCoreset``. Dict keys are their names.
    sizes : array-like of int or float, default=None
        The values of ``size``: counts, or fractions of the training rows. None means four
        from 1% to 30%, with at least two rows for each class.
    cv : int, splitter or iterable, default=3
        The splits. A number means that many shuffled folds, stratified for a classifier.
    groups : array-like of shape (n_samples,), default=None
        The groups, for a splitter that needs them.
    scoring : str or callable, default=None
        The score. None means the model's own.
    sample_weight : array-like of shape (n_samples,), default=None
        The multiplicity of each row, in training and in scoring.
    all_rows : bool, default=True
        Whether to train on all rows too, which may take longer than all the rest.
    n_jobs : int, default=None
        The number of parallel fits.
    random_state : int, RandomState instance or None, default=None
        The seed of the folds and of the uniform sample.

    Returns
    -------
    curve : CoresetCurve
        ``plot.CoresetCurveDisplay`` draws it.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from sklearn_coresets import MedoidCoreset, metrics
    >>> X, y = load_digits(return_X_y=True)
    >>> medoids = {"medoids": MedoidCoreset(random_state=0)}
    >>> curve = metrics.coreset_curve(SVC(), X, y, medoids, sizes=[30], random_state=0)
    >>> bool(curve.test_scores["medoids"].mean() > curve.test_scores["uniform"].mean())
    True
    """
    X, seed = check_shape(X), draw_seed(random_state)
    y = check_targets(y, X.shape[0])
    weights = None if sample_weight is None else check_weights(sample_weight, X.shape[0])
    if cv is None or isinstance(cv, Integral):
        has_classes = is_classifier(estimator) and y.shape[1:] == ()
        folds = StratifiedKFold if has_classes else KFold
        cv = folds(3 if cv is None else cv, shuffle=True, random_state=seed)
    splits = list(check_cv(cv).split(X, y, groups))
    if sizes is None:
        classes, n_train = find_classes(y, "auto", get_estimator_type(estimator)), len(splits[0][0])
        min_size = max(n_train / 100, 2 * (1 if classes is None else len(classes.names)))
        max_size = max(0.3 * n_train, min_size)
        sizes = np.unique(np.geomspace(min_size, max_size, 4).round().astype(int))
    named = _name_constructions(constructions)
    named.setdefault("uniform", UniformCoreset(random_state=seed))
    steps = [_clone_with_size(step, size, scoring) for step in named.values() for size in sizes]
    steps += [UniformCoreset(size=1.0)] if all_rows else []
    runs = Parallel(n_jobs)(
        delayed(_fit_and_score)(step, estimator, (X, y, weights), split, scoring)
        for step in steps
        for split in splits
    )
    table = np.reshape(runs, (len(steps), len(splits), 3))
    by_name = table[: len(named) * len(sizes)].reshape(len(named), len(sizes), len(splits), 3)
    row_counts, scores, times = np.moveaxis(by_name, 3, 0)
    results = [dict(zip(named, values)) for values in (row_counts.astype(int), scores, times)]
    full_scores, full_times = table[-1, :, 1:].T if all_rows else (None, None)
    score_name = _get_score_name(scoring, estimator)
    return CoresetCurve(
        list(sizes), results[0], results[1], results[2], full_scores, full_times, score_name
    )
