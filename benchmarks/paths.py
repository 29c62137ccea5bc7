"""Every construction on inputs of every shape: seconds, and peak megabytes in parentheses.

Each input differs from the first, 10,000 × 8 float64 rows of two classes, in one way or
two. The budget is 100 rows, or two for each class, unless the input names a size.
"""

import warnings

import numpy as np
import pandas as pd
from harness import make_parser, measure_peak_megabytes, print_header, print_row, time_call
from scipy import sparse
from sklearn import pipeline
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier

import sklearn_coresets as sc


def make_raw_table(X):
    """Return the rows as a table with text, categories, dates and missing values."""
    table = pd.DataFrame(X[:, :5]).add_prefix("x").mask(X[:, 3:8] > np.quantile(X, 0.97))
    return table.assign(
        text=np.char.add("id", (10 * X[:, 5]).astype(int).astype(str)),
        category=pd.Categorical((X[:, 6] // 4).astype(int)),
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(X[:, 7], "D"),
    )


NAMES = [name for name in sc.__all__ if hasattr(getattr(sc, name), "fit_reduce")]
NAMES.insert(NAMES.index("MEBCoreset") + 1, "MEBCoreset queries")
INPUTS = {
    "10k": {},
    "150": {"n_rows": 150},
    "100k": {"n_rows": 10**5},
    "1M": {"n_rows": 10**6},
    "1M float32": {"n_rows": 10**6, "container": np.float32},
    "1M frame": {"n_rows": 10**6, "container": pd.DataFrame},
    "1M, 1,000 classes": {"n_rows": 10**6, "n_classes": 1000},
    "100k, size 10k": {"n_rows": 10**5, "size": 10_000},
    "100k raw table": {"n_rows": 10**5, "container": make_raw_table},
    "20k × 768 float32": {"n_rows": 20_000, "n_features": 768, "container": np.float32},
    "10k × 20,000 sparse": {"n_features": 20_000, "container": sparse.csr_array},
}
ROUTES = {
    "fit_reduce": lambda step, X, y: step.fit_reduce(X, y),
    "our Pipeline": lambda step, X, y: sc.make_pipeline(step, DummyClassifier()).fit(X, y),
    "scikit-learn's": lambda step, X, y: pipeline.make_pipeline(step, DummyClassifier()).fit(X, y),
}


def make_input(n_rows=10_000, n_features=8, n_classes=2, container=np.asarray, size=None):
    """Return skewed, correlated rows, their labels, and the budget."""
    rng = np.random.default_rng(7)
    y = rng.integers(n_classes, size=n_rows)
    size = size or max(100, 2 * n_classes)
    if container is sparse.csr_array:
        return (
            sparse.random_array((n_rows, n_features), density=1e-3, rng=rng, format="csr"),
            y,
            size,
        )
    X = rng.gamma(2, size=(n_rows, n_features)) @ rng.uniform(-1, 2, (n_features, n_features))
    return container(X + 2 * rng.normal(size=(n_classes, n_features))[y]), y, size


def make_construction(name, size):
    if name == "StreamingCoreset":
        return sc.StreamingCoreset(make_construction("KMeansCoreset", size))
    if name == "MEBCoreset queries":
        return make_construction("MEBCoreset", size).set_params(guarantee="queries")
    step = getattr(sc, name)(size=None if name == "LeastSquaresCoreset" else size, random_state=0)
    if "estimator" in step.get_params() and name != "SupportVectorCoreset":
        step.set_params(estimator=RidgeClassifier())
    if "n_generations" in step.get_params():  # By default they run a fixed, large budget.
        step.set_params(population_size=10, n_offspring=10, n_generations=2, refine=False)
    return step


def measure_cell(route, name, X, y, size, has_memory):
    def run():
        return ROUTES[route](make_construction(name, size), X, y)

    try:
        seconds = time_call(run, time_budget=0.2, max_repeats=3, pause=0)[0]
    except TypeError, ValueError, MemoryError:
        return "unsupported"
    return f"{seconds:.2g}" + (f" ({measure_peak_megabytes(run):.0f})" if has_memory else "")


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--no-memory", action="store_true", help="skip the traced run")
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # Ridge warnings would interleave with the table.
    inputs = [make_input(**INPUTS[label]) for label in args.inputs]
    for route in args.routes:
        has_memory = route == "fit_reduce" and not args.no_memory
        print_header(route, *args.inputs)
        for name in args.only:
            print_row(
                name.replace("Coreset", ""),
                *(measure_cell(route, name, *data, has_memory) for data in inputs),
            )
