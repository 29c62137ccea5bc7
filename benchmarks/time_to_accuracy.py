"""A coreset and its model against a random sample and all rows, with the reduction in the time.

The time-equivalent is the sample's seconds to reach our test score, over our seconds. The
rows-equivalent is the same in rows. Calibration is relative to a sample of our size, and
the mean error is that of the mean prediction, relative to the model of all rows.
"""

from functools import partial
from pathlib import Path

import numpy as np
from baselines import (
    HELD_OUT,
    LARGE,
    REGRESSION,
    SMALL,
    TREE_MODELS,
    average_measurements,
    compute_equivalents,
    make_model,
    measure_fit,
    measure_sample,
    split_dataset,
)
from harness import make_parser, print_header, print_row
from joblib import Memory, Parallel, delayed
from sklearn.base import clone

import sklearn_coresets as sc

MODELS = [*TREE_MODELS, "linear"]
SVC_ROW_LIMITS = {"flights": 90_000, "kddcup99_binary": 200_000}
SVC_SETS = ["covertype", "flights", "kddcup99_binary", "skin", "magic", "letter", "shuttle"]
JOBS = {
    "importance": (sc.ImportanceCoreset(size=0.05), LARGE + REGRESSION, MODELS),
    "guided": (sc.GuidedCoreset(), LARGE + SMALL + REGRESSION, [*MODELS, "svc"]),
    "guided-size": (
        sc.GuidedCoreset(size=1000),
        ["covertype", *HELD_OUT[:3]],
        ["forest", "bagging", "svc"],
    ),
    "exact": (sc.SupportVectorCoreset(epsilon=0), ["skin", "kddcup99_binary"], ["svc"]),
    "clustered": (sc.SupportVectorCoreset(size=4000), ["covertype", "flights"], ["svc"]),
}


def list_cells(job):
    _, names, kinds = JOBS[job]
    if job == "guided":
        return [(name, kind) for name in names for kind in MODELS] + [
            (name, "svc") for name in SVC_SETS
        ]
    return [(name, kind) for name in names for kind in kinds if kind != "svc" or name in SVC_SETS]


def measure_coreset(step, directory, name, kind, seed, max_train_rows):
    X, y, *test = split_dataset(directory, name, seed, max_train_rows)
    model = sc.make_pipeline(
        clone(step).set_params(random_state=seed), make_model(name, kind, seed)
    )
    return measure_fit(model, name, kind, lambda: len(model.fit(X, y)[0].coreset_), *test)


def compute_mean_error(actual, expected):
    """Return the relative error of the mean prediction, over all classes but the largest."""
    is_counted = np.arange(len(expected)) != expected.argmax() if len(expected) > 1 else [0]
    return np.abs(actual - expected)[is_counted].sum() / np.abs(expected[is_counted]).sum()


def run_cell(job, name, kind, args):
    limit = SVC_ROW_LIMITS.get(name) if kind == "svc" else None
    measure_cached = partial(
        Memory(args.cache, verbose=0).cache(measure_sample), args.data, name, kind
    )

    def measure_fraction(fraction, split_count=args.splits):
        return average_measurements(
            [measure_cached(seed, limit, fraction) for seed in range(split_count)]
        )

    ours = average_measurements(
        [
            measure_coreset(JOBS[job][0], args.data, name, kind, seed, limit)
            for seed in range(args.splits)
        ]
    )
    full = measure_fraction(1.0, 1 if job == "guided-size" or job == "importance" else args.splits)
    equivalents, calibration = (np.nan, np.nan), np.nan
    if job in ("importance", "guided-size"):
        equivalents = compute_equivalents(ours, measure_fraction, full.row_count)
    sample = measure_fraction(0.05) if job == "importance" else None
    if sample:
        calibration = ours.calibration / sample.calibration
    return {
        "Data": name + "*" * (name in HELD_OUT),
        "Model": kind,
        "All rows": f"{full.score:.4f}",
        "Seconds, all": full.seconds,
        "Sample": f"{sample.score:.4f}" if sample else np.nan,
        "Ours": f"{ours.score:.4f}",
        "Rows": f"{ours.row_count:,.0f}",
        "Seconds": ours.seconds,
        "Speed-up": full.seconds / ours.seconds,
        "Time-equivalent": equivalents[0],
        "Rows-equivalent": equivalents[1],
        "Calibration": calibration,
        "Mean error": compute_mean_error(ours.mean_prediction, full.mean_prediction),
    }


def print_summary(results):
    """Print the geometric means over the cells whose model takes over 2 s on all rows, and all."""
    columns = ["Speed-up", "Time-equivalent", "Rows-equivalent"]
    is_large_tree = [
        each["Data"].strip("*") in LARGE and each["Model"] in TREE_MODELS for each in results
    ]
    subsets = {
        "all": results,
        "held out": [each for each in results if each["Data"].endswith("*")],
        "trees on large classification sets": list(np.extract(is_large_tree, results)),
        "over 2 s on all rows": [each for each in results if each["Seconds, all"] > 2],
    }
    print_header("Cells", *columns)
    for label, cells in subsets.items():
        if cells:
            print_row(
                label, *(np.exp(np.mean(np.log([each[key] for each in cells]))) for key in columns)
            )


if __name__ == "__main__":
    parser = make_parser(__doc__, True)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", nargs="+", help="names of data sets and of models")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--cache", type=Path, default=Path(".benchmark_cache"))
    args = parser.parse_args()
    cells = list_cells(args.job)
    for axis in zip(*cells):
        if selected := set(args.only or ()) & set(axis):
            cells = [cell for cell in cells if selected & set(cell)]
    results = []
    for result in Parallel(args.jobs, return_as="generator")(
        delayed(run_cell)(args.job, *cell, args) for cell in cells
    ):
        if not results:
            print_header(*result)
        print_row(*result.values())
        results.append(result)
    print_summary(results)
