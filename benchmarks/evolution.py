"""EvoArch with its defaults on real data: MNIST, and five tables against a random sample."""

from pathlib import Path

import numpy as np
from harness import make_parser, print_header, print_row, time_call
from sklearn.base import clone
from sklearn.svm import SVC
from sklearn.utils import resample
from workloads import load_split, make_classifiers

from sklearn_coresets import EvoArch, make_pipeline

TABULAR_NAMES = ["magic", "letter", "covertype", "shuttle", "skin"]
BASELINE_FACTOR = 30


def load_mnist(data_directory, part):
    """Return the pixels in [0, 1] and the labels of ``mnist_<part>.npz``."""
    with np.load(Path(data_directory) / f"mnist_{part}.npz") as file:
        return file["X"].astype(np.float32) / 255, file["y"]


def report_mnist(data_directory, sizes, includes_all_rows):
    train, test = (load_mnist(data_directory, part) for part in ("train", "test"))
    models = {size: make_pipeline(EvoArch(size=size, random_state=0), SVC()) for size in sizes}
    if includes_all_rows:
        models[len(train[1])] = make_pipeline(SVC())
    print_header("Rows", "Support vectors", "Accuracy", "Fit, s", "Predict 10,000 rows, s")
    for size, model in models.items():
        fit_seconds, _ = time_call(lambda model=model: model.fit(*train), max_repeats=1)
        seconds, accuracy = time_call(lambda model=model: model.score(*test), max_repeats=3)
        support_count = len(model[-1].support_)
        print_row(f"{size:,}", f"{support_count:,}", f"{accuracy:.4f}", fit_seconds, seconds)


def score_baseline(model, size, X, X_test, y, y_test):
    """Return the mean accuracy on three stratified samples, at the better of two weightings."""
    options = {"n_samples": size, "replace": False, "stratify": y}
    samples = [resample(X, y, random_state=seed, **options) for seed in range(3)]
    return max(
        np.mean([clone(model).fit(*sample, weights).score(X_test, y_test) for sample in samples])
        for weights in (None, np.full(size, len(y) / size))
    )


def report_tabular(data_directory, names, models):
    print_header("Data", "Model", "Rows", "Seconds", "EvoArch", f"Random, {BASELINE_FACTOR}× rows")
    for name in names:
        X, X_test, y, y_test = split = load_split(data_directory, name, 0)
        size = max(10 * len(np.unique(y)), 50)
        for model_name, model in models.items():
            pipeline = make_pipeline(EvoArch(size=size, random_state=0), clone(model))
            seconds, _ = time_call(lambda p=pipeline, X=X, y=y: p.fit(X, y), max_repeats=1)
            scores = (
                pipeline.score(X_test, y_test),
                score_baseline(model, BASELINE_FACTOR * size, *split),
            )
            print_row(name, model_name, size, seconds, *(f"{score:.4f}" for score in scores))


def select_requested(names, requested):
    """Return the ``names`` that are in ``requested``, or all of them if none is."""
    return [name for name in names if name in requested] or list(names)


if __name__ == "__main__":
    classifiers, dataset_names = make_classifiers(), ["mnist", *TABULAR_NAMES]
    parser = make_parser(__doc__, needs_data=True)
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        choices=[*dataset_names, *classifiers],
        help="data sets and models to run; all data sets or all models if none is named",
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 100, 500], help="for MNIST")
    parser.add_argument("--all-rows", action="store_true", help="also fit SVC on all of MNIST")
    args = parser.parse_args()
    names = select_requested(dataset_names, args.only)
    models = {name: classifiers[name] for name in select_requested(classifiers, args.only)}
    if "mnist" in names and "svc" in models:
        report_mnist(args.data, args.sizes, args.all_rows)
    if tabular_names := [name for name in names if name != "mnist"]:
        report_tabular(args.data, tabular_names, models)
