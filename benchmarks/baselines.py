"""Real data sets, models, and the cached learning curve of a stratified random sample.

Times are CPU seconds on one thread, so that cells can run in parallel processes.
"""

import time
import warnings
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, metrics, svm
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from sklearn_coresets import UniformCoreset

LARGE = ["kddcup99", "flights", "covertype_full", "skin", "hotel_bookings"]
SMALL = ["covertype", "letter", "magic", "shuttle"]
REGRESSION = ["insurance_claims", "sgemm_gpu_runtime", "beijing_air_quality"]
HELD_OUT = ["skin", "hotel_bookings", "shuttle", "beijing_air_quality"]  # Not used for tuning.
TREE_MODELS = ["forest", "bagging", "boosting", "lightgbm"]
MAX_TEST_ROWS = 30_000
MIN_CURVE_SIZE = 250


class Measurement(NamedTuple):
    row_count: float
    seconds: float
    score: float
    calibration: float  # The log loss, or the Brier score for forests and bagging.
    mean_prediction: np.ndarray


@lru_cache(2)
def load_dataset(directory, name):
    """Return standardized float32 features, with strings ordinal-encoded, and the targets."""
    if (path := Path(directory) / f"{name}.npz").exists():
        with np.load(path) as file:
            X, y = file["X"], file["y"]
    else:
        table = pd.read_parquet(path.with_suffix(".parquet"))
        y = table.pop("target").to_numpy()
        for column in table.select_dtypes(exclude="number"):
            table[column] = table[column].astype("category").cat.codes
        X = table.fillna(table.median()).to_numpy()
    if name in REGRESSION:
        y = np.log(y) if name == "sgemm_gpu_runtime" else y.astype(float)
    return np.ascontiguousarray(scale(X.astype(float)), np.float32), y


def split_dataset(directory, name, seed, max_train_rows=None):
    """Return X_train, y_train, X_test and y_test. "kddcup99_binary" is normal against attack."""
    X, y = load_dataset(directory, name.removesuffix("_binary"))
    if name.endswith("_binary"):
        with np.load(Path(directory) / "kddcup99.npz") as file:
            y = np.char.startswith(file["classes"].astype(str), "normal")[y].astype(int)
    order = np.random.default_rng(seed).permutation(len(y))
    test, train = np.split(order, [min(len(y) // 4, MAX_TEST_ROWS)])
    train = train[:max_train_rows]
    if name not in REGRESSION:
        test = test[np.isin(y[test], y[train])]
    return X[train], y[train], X[test], y[test]


def make_model(name, kind, seed):
    """Return a model with default parameters, but for fewer trees on the slowest sets."""
    options = {"random_state": seed}
    penalty = float(
        name in ("kddcup99", "shuttle")
    )  # Without one, boosting diverges on rare classes.
    lightgbm_options = {"reg_lambda": penalty, "verbose": -1, "n_jobs": 1, **options}
    if name not in REGRESSION:
        return {
            "forest": ensemble.RandomForestClassifier(
                30 if name == "covertype_full" else 100, **options
            ),
            "bagging": ensemble.BaggingClassifier(**options),
            "boosting": ensemble.HistGradientBoostingClassifier(
                l2_regularization=penalty, **options
            ),
            "lightgbm": LGBMClassifier(**lightgbm_options),
            "linear": linear_model.LogisticRegression(),
            "svc": svm.SVC(),
        }[kind]
    is_count = name == "insurance_claims"
    return {
        "forest": ensemble.RandomForestRegressor(20, **options),
        "bagging": ensemble.BaggingRegressor(**options),
        "boosting": ensemble.HistGradientBoostingRegressor(
            loss="poisson" if is_count else "squared_error", **options
        ),
        "lightgbm": LGBMRegressor(objective="poisson" if is_count else None, **lightgbm_options),
        "linear": linear_model.PoissonRegressor(alpha=1e-4) if is_count else linear_model.Ridge(),
    }[kind]


def measure_fit(model, name, kind, fit, X_test, y_test):
    """Time ``fit()``, which returns its row count, and evaluate ``model`` on the test rows."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        row_count = fit()
        seconds = time.process_time() - start
        if name in REGRESSION:
            predictions = model.predict(X_test)
            is_poisson = name == "insurance_claims" and kind not in ("forest", "bagging")
            score = metrics.d2_tweedie_score(y_test, predictions, power=int(is_poisson))
            return Measurement(row_count, seconds, score, np.nan, predictions.mean(keepdims=True))
        if kind == "svc":
            score = model.score(X_test[:10_000], y_test[:10_000])
            return Measurement(row_count, seconds, score, np.nan, np.full(1, np.nan))
        probabilities, is_label = model.predict_proba(X_test), y_test[:, None] == model.classes_
    if kind in ("forest", "bagging"):
        calibration = np.square(probabilities - is_label).sum(axis=1).mean()
    else:
        calibration = -np.log(probabilities[is_label].clip(1e-15)).mean()
    score = np.mean(model.classes_[probabilities.argmax(axis=1)] == y_test)
    return Measurement(row_count, seconds, score, calibration, probabilities.mean(axis=0))


def measure_sample(directory, name, kind, seed, max_train_rows, fraction):
    """Fit on a stratified sample, at the better of the weights 1 and n/m where that matters."""
    X, y, *test = split_dataset(directory, name, seed, max_train_rows)
    sampler = UniformCoreset(
        size=fraction,
        stratify=name not in REGRESSION,
        class_allocation="proportional",
        random_state=seed,
    )
    sample, measurements = sampler.fit_reduce(X, y), []
    for weight in [None] + [1 / fraction] * (kind in ("svc", "linear") and fraction < 1):
        model = make_model(name, kind, seed)
        if (
            kind == "boosting"
            and name not in REGRESSION
            and np.unique_counts(sample.y).counts.min() < 2
        ):
            model.set_params(early_stopping=False)  # Its stratified split would raise.

        def fit(model=model, weight=weight):
            model.fit(sample.X, sample.y, None if weight is None else np.full(len(sample), weight))
            return len(sample)

        measurements.append(measure_fit(model, name, kind, fit, *test))
    return max(measurements, key=lambda measurement: measurement.score)


def average_measurements(measurements):
    return Measurement(*map(np.mean, list(zip(*measurements))[:4]), measurements[0].mean_prediction)


def compute_equivalents(ours, measure_fraction, row_count):
    """Return the seconds and rows in which the sample reaches our score, relative to ours.

    The curve is interpolated between powers of two. If it never does, it ends at all rows.
    """
    previous = None
    for halving_count in range(int(np.log2(row_count / MIN_CURVE_SIZE)), -1, -1):
        point = measure_fraction(0.5**halving_count)
        if point.score >= ours.score:
            break
        previous = point
    if previous is None or previous is point:
        return point.seconds / ours.seconds, point.row_count / ours.row_count
    position = (ours.score - previous.score) / (point.score - previous.score)
    return tuple(
        getattr(previous, field) ** (1 - position)
        * getattr(point, field) ** position
        / getattr(ours, field)
        for field in ("seconds", "row_count")
    )
