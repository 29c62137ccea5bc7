"""Tuning ``epsilon``, and comparing the coreset with a random sample and with all rows."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC, SVR

from .._constructions.sampling.importance import ImportanceCoreset
from .._constructions.sampling.uniform import UniformCoreset
from .._constructions.support_vector.support_vector import SupportVectorCoreset
from .._numerics.rows import Array
from .._pipeline.pipeline import Pipeline
from ..model_selection import get_coreset_size, select_smallest_coreset


class ModelSpec(NamedTuple):
    """The estimators of one ``--model``, and the search space of their coreset."""

    classifier: Any
    regressor: Any
    construction: Any = ImportanceCoreset
    epsilons: tuple[float, ...] = (0.03, 0.06, 0.12)
    max_size: int = 10_000


MODELS = {
    "forest": ModelSpec(
        RandomForestClassifier(random_state=0), RandomForestRegressor(random_state=0)
    ),
    "bagging": ModelSpec(BaggingClassifier(random_state=0), BaggingRegressor(random_state=0)),
    "svc": ModelSpec(SVC(), SVR(), SupportVectorCoreset, (0.01, 0.1, 0.5), 500),
    "ridge": ModelSpec(RidgeClassifier(), Ridge()),
}
_FOLD_COUNT = 3
_TOLERANCE = 0.001
_MAX_SEARCH_ROWS = 24_000
_MAX_TEST_ROWS = 20_000
_MAX_SVM_COST = 5e10
_KERNEL_OVERHEAD = 20  # The fixed cost of a kernel evaluation, in features.
_LINE_FORMAT = "{:<8} {:<22} {:>9} {:>9} {:>8}"


class FitReport(NamedTuple):
    """The training row count, test score and duration of one fit."""

    row_count: int
    score: float
    seconds: float


def assign_folds(y: Array, has_classes: bool, fold_count: int) -> Array:
    """Return each row's test fold, such that every training split has every class.

    The only row of a class gets -1, which ``PredefinedSplit`` never tests on.
    """
    order = np.random.default_rng(0).permutation(len(y))
    order = order[y[order].argsort(kind="stable")]
    folds = np.empty(len(y), np.intp)
    folds[order] = np.arange(len(y)) % fold_count
    return np.where(np.bincount(y)[y] == 1, -1, folds) if has_classes else folds


def split_train_test(y: Array, has_classes: bool) -> tuple[Array, Array]:
    """Return the training indices, and at most a quarter of the indices for testing."""
    is_test = assign_folds(y, has_classes, max(4, -(-len(y) // _MAX_TEST_ROWS))) == 0
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _print_line(*cells: str, note: str = "") -> None:
    print(f"{_LINE_FORMAT.format(*cells)}  {note}".rstrip(), flush=True)


def _print_report(name: str, label: str, report: FitReport, note: str = "") -> None:
    row_count, score, seconds = report
    _print_line(name, label, f"{row_count:,}", f"{score:.4f}", f"{seconds:.2f}", note=note)


@dataclass(frozen=True)
class Comparison:
    """An encoded training and test split, on which models are compared."""

    X: Any
    y: Array
    X_test: Any
    y_test: Array
    has_classes: bool

    def print_table(self, names: list[str], max_size: float | None) -> None:
        """Print the search and the three fits of each model in ``names``."""
        metric = "accuracy" if self.has_classes else "R^2"
        _print_line("model", "trained on", "rows", metric, "seconds")
        for name in names:
            print()
            self._compare_model(name, max_size)

    def _make_sampler(self, size: int) -> UniformCoreset:
        return UniformCoreset(
            size=size, stratify=self.has_classes, min_class_size=1, random_state=0
        ).set_params(class_allocation="proportional")

    def _measure_fit(self, model: Any, indices: Any = slice(None)) -> FitReport:
        start = time.perf_counter()
        model.fit(self.X[indices], self.y[indices])
        seconds = time.perf_counter() - start
        rows = model[0].coreset_ if isinstance(model, Pipeline) else self.y[indices]
        return FitReport(len(rows), model.score(self.X_test, self.y_test), seconds)

    def _search_epsilon(self, name: str, pipeline: Pipeline) -> float:
        start = time.perf_counter()
        sample = self._make_sampler(min(_MAX_SEARCH_ROWS, len(self.y))).fit_reduce(self.X, self.y)
        search = GridSearchCV(
            pipeline,
            {"coreset__epsilon": MODELS[name].epsilons},
            scoring={"score": "accuracy" if self.has_classes else "r2", "size": get_coreset_size},
            refit=select_smallest_coreset(_TOLERANCE),
            cv=PredefinedSplit(assign_folds(sample.y, self.has_classes, _FOLD_COUNT)),
            error_score="raise",
        ).fit(sample.X, sample.y)
        seconds = time.perf_counter() - start
        _print_line(name, "(search for epsilon)", f"{len(sample):,}", "", f"{seconds:.2f}")
        return search.best_params_["coreset__epsilon"]

    def _compare_model(self, name: str, max_size: float | None) -> None:
        spec = MODELS[name]
        model = clone(spec.classifier if self.has_classes else spec.regressor)
        size = max_size or max(spec.max_size, 2 * (self.y.max() + 1) if self.has_classes else 0)
        step = spec.construction(size=size, stratify=self.has_classes, random_state=0)
        pipeline = Pipeline([("coreset", step), ("model", clone(model))])
        epsilon = self._search_epsilon(name, pipeline)
        report = self._measure_fit(pipeline.set_params(coreset__epsilon=epsilon))
        is_capped = report.row_count == size < len(self.y)
        _print_report(name, f"coreset, epsilon={epsilon}", report, "size limit" * is_capped)

        # The weights' scale acts as regularization, so the baseline gets the better of two.
        sampler = self._make_sampler(report.row_count)
        weighted = self._measure_fit(Pipeline([("coreset", sampler), ("model", clone(model))]))
        unweighted = self._measure_fit(model, sampler.fit_reduce(self.X, self.y).indices)
        _print_report(name, "random sample", max(weighted, unweighted, key=lambda fit: fit.score))

        # libsvm evaluates the kernel between about every row and every support vector.
        support_fraction = len(getattr(model, "support_", ())) / unweighted.row_count
        cost = support_fraction * len(self.y) ** 2 * (self.X.shape[1] + _KERNEL_OVERHEAD)
        if cost > _MAX_SVM_COST:
            print(
                f"{name:<8} all rows: skipped as too slow, with {len(self.y):,} rows and "
                f"{support_fraction:.0%} of the random sample as support vectors"
            )
        else:
            _print_report(name, "all rows", self._measure_fit(clone(model)))
