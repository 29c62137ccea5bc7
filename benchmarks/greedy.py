"""The six greedy constructions: speed against a full scan, or accuracy against uniform."""

from unittest import mock

import numpy as np
from harness import make_parser, print_header, print_row, time_call, time_matvec
from joblib import Parallel, delayed
from sklearn.base import clone
from workloads import (
    DATASET_NAMES,
    GREEDY,
    load_dataset,
    load_split,
    make_classifiers,
    make_gaussian,
)

import sklearn_coresets as sc
from sklearn_coresets._constructions.greedy import solver as greedy


def benchmark_speed(data_directory):
    """The full scan is the same step, chosen from all rows each time."""
    inputs = {
        "100k × 500": make_gaussian(10**5, 500) + 0.1,
        "1M × 20": make_gaussian(10**6, 20) + 0.1,
    }
    if data_directory:
        inputs["covertype + 0.1"] = load_dataset(data_directory, "covertype")[0] + 0.1
    print_header(
        "Input", "Method", "Steps", "Seconds", "Products", "Speed-up", "Residual", "Full scan's"
    )
    for name, X in inputs.items():
        product = time_matvec(X)
        for label, method in GREEDY.items():
            step = method(embedding="identity", size=200, max_iter=200)
            seconds, fitted = time_call(lambda step=step, X=X: clone(step).fit(X))
            with mock.patch.object(greedy, "_POOL_ENTRIES", X.size):
                full_seconds, full = time_call(
                    lambda step=step, X=X: clone(step).fit(X), max_repeats=1
                )
            residuals = [float(result.residuals_[0][-1]) for result in (fitted, full)]
            print_row(
                name,
                label,
                fitted.n_iter_,
                seconds,
                seconds / product,
                full_seconds / seconds,
                *residuals,
            )


def compute_accuracies(data_directory, name, seed):
    X, X_test, y, y_test = load_split(data_directory, name, seed)
    scores = []
    for method in [sc.UniformCoreset, *GREEDY.values()]:
        coreset = method(size=500, stratify=True, random_state=seed).fit_reduce(X, y)
        models = [
            model.fit(coreset.X, coreset.y, coreset.sample_weight)
            for model in make_classifiers(seed).values()
        ]
        scores.append([model.score(X_test, y_test) for model in models])
    return np.transpose(scores)


def benchmark_accuracy(data_directory, n_splits):
    print_header("Data", "Model", "Uniform", *GREEDY)
    table = []
    for name in DATASET_NAMES:
        runs = Parallel(-1)(
            delayed(compute_accuracies)(data_directory, name, seed) for seed in range(n_splits)
        )
        for kind, scores in zip(make_classifiers(), np.mean(runs, axis=0)):
            table.append(scores)
            print_row(name, kind, *(f"{score:.3f}" for score in scores))
    print_row("**mean**", "", *(f"{score:.3f}" for score in np.mean(table, axis=0)))


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--accuracy", action="store_true", help="needs --data")
    parser.add_argument("--splits", type=int, default=3)
    args = parser.parse_args()
    benchmark_accuracy(args.data, args.splits) if args.accuracy else benchmark_speed(args.data)
