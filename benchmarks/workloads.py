"""The inputs that the benchmarks share."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sklearn_coresets as sc

GREEDY = {
    "GIGA": sc.GIGACoreset,
    "Frank–Wolfe": sc.FrankWolfeCoreset,
    "MP": sc.MatchingPursuitCoreset,
    "OMP": sc.OMPCoreset,
    "LAR": sc.LARCoreset,
    "stagewise": sc.StagewiseCoreset,
}
DATASET_NAMES = ["covertype", "flights", "kddcup99", "letter", "magic", "shuttle", "skin"]


def make_gaussian(n_rows, n_features, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).standard_normal((n_rows, n_features), dtype)


def make_mixture(n_rows, n_features, n_centers=100, seed=0):
    """Centers from N(0, 10²), cluster i with probability ∝ 1/i², and unit noise."""
    return next(iter_mixture_chunks(1, n_rows, n_features, n_centers, seed))


def iter_mixture_chunks(n_chunks, n_rows, n_features, n_centers=100, seed=0):
    rng = np.random.default_rng(seed)
    centers = rng.normal(0, 10, (n_centers, n_features))
    probabilities = 1 / np.arange(1, n_centers + 1) ** 2
    for _ in range(n_chunks):
        X = rng.standard_normal((n_rows, n_features))
        X += centers[rng.choice(n_centers, n_rows, p=probabilities / probabilities.sum())]
        yield X


def make_skewed(n_rows, n_features):
    """Return correlated, log-normal rows of unit variance, on which nothing was tuned."""
    rng = np.random.default_rng(13)
    mixing = np.eye(n_features) + 0.3 * rng.normal(size=(n_features, n_features))
    X = rng.lognormal(0, 0.4, (n_rows, n_features)) @ mixing
    return X / X.std(axis=0)


def load_dataset(data_directory, name):
    """Return the standardized float64 rows and the labels in ``data_directory/name.npz``."""
    with np.load(Path(data_directory) / f"{name}.npz") as file:
        return StandardScaler().fit_transform(file["X"].astype(np.float64, order="C")), file["y"]


def load_split(data_directory, name, seed, max_test=10_000):
    """Return X_train, X_test, y_train, y_test, with a quarter of the rows held out."""
    X, y = load_dataset(data_directory, name)
    return train_test_split(X, y, test_size=min(len(y) // 4, max_test), random_state=seed)


def make_classifiers(seed=0):
    return {
        "forest": RandomForestClassifier(random_state=seed),
        "bagging": BaggingClassifier(random_state=seed),
        "svc": SVC(),
        "ridge": RidgeClassifier(),
    }
