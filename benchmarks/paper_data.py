"""The data, splits and classifiers of Barbiero, Squillero and Tonda (2019)."""

import math

import numpy as np
from sklearn import datasets
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

DATA = {
    "Iris": datasets.load_iris(return_X_y=True),
    "Blobs": datasets.make_blobs(
        400, centers=[(1, 1), (-1, -1), (1, -1)], cluster_std=0.6, random_state=42
    ),
    "Circles": datasets.make_circles(400, noise=0.15, factor=0.4, random_state=42),
    "Moons": datasets.make_moons(400, noise=0.2, random_state=42),
}
CLASSIFIERS = {
    "Forest": RandomForestClassifier(10, random_state=42),
    "Bagging": BaggingClassifier(random_state=42),
    "SVC": SVC(gamma="auto", random_state=42),
    "Ridge": RidgeClassifier(random_state=42),
}
PAPER_SEED = 42
# Size and test accuracy for each classifier. EvoCore is the authors' search over subsets.
PUBLISHED = {
    ("Iris", "all samples"): [(99, 0.9608), (99, 0.9254), (99, 0.9412), (99, 0.8824)],
    ("Iris", "EvoArch"): [(5, 0.9608), (16, 0.9608), (6, 0.9412), (3, 0.9804)],
    ("Iris", "GIGA"): [(7, 0.9216), (7, 0.6667), (7, 0.9804), (7, 0.8431)],
    ("Iris", "Frank–Wolfe"): [(15, 0.8824), (15, 0.8627), (15, 0.9412), (15, 0.8235)],
    ("Iris", "MP"): [(14, 0.9412), (14, 0.8627), (14, 0.9216), (14, 0.7255)],
    ("Iris", "stagewise"): [(7, 0.6667), (7, 0.7059), (7, 0.6471), (7, 0.6275)],
    ("Iris", "OMP"): [(5, 0.7059), (5, 0.5294), (5, 0.7843), (5, 0.8235)],
    ("Iris", "LAR"): [(4, 0.5294), (4, 0.6863), (4, 0.6471), (4, 0.7059)],
    ("Moons", "EvoArch"): [None, None, (20, 0.9328), None],
    ("Iris", "EvoCore"): [(15, 0.9412), (14, 0.9608), (5, 0.9412), (10, 0.9412)],
    ("Blobs", "EvoCore"): [(47, 0.9333), (94, 0.9407), (3, 0.9111), (3, 0.9185)],
    ("Circles", "EvoCore"): [(26, 0.9627), (13, 0.9552), (6, 0.9776), (2, 0.6343)],
    ("Moons", "EvoCore"): [(10, 0.9403), (30, 0.9478), (24, 0.9403), (2, 0.8209)],
}


def make_split(name, seed=PAPER_SEED):
    """Return standardized X_train, y_train, X_test, y_test; a third of each class tests."""
    X, y = DATA[name]
    is_test = np.zeros(len(y), bool)
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        order = np.random.RandomState(seed).permutation(len(rows))
        is_test[rows[order[: math.ceil(len(rows) / 3)]]] = True
    X = StandardScaler().fit(X[~is_test]).transform(X)
    return X[~is_test], y[~is_test], X[is_test], y[is_test]
