"""The table and the figure of Barbiero, Squillero and Tonda (2019).

A cell is rows / test accuracy / seconds. With --splits, it is their means over random
splits, with the standard deviation of the accuracy.
"""

import time
from pathlib import Path

import numpy as np
from harness import make_parser, print_header, print_row, time_call
from joblib import Parallel, delayed
from paper_data import CLASSIFIERS, DATA, PAPER_SEED, PUBLISHED, make_split
from sklearn.base import clone
from workloads import GREEDY

import sklearn_coresets as sc

N_CANDIDATES = 200 + 200 * 400


def make_evolution(model, seed, method=sc.EvoArch):
    """Return the paper's search, at its full budget."""
    options = {"n_generations": 200, "n_iter_no_change": None, "weighted": False, "epsilon": 0}
    return method(model, random_state=seed, **options)


def reduce_with_paper_protocol(label, X, y):
    """Reduce unlabeled rows, discard the weights, and add any class that is missing."""
    size = PUBLISHED["Iris", label][0][0]
    rows = GREEDY[label](embedding="identity", size=size).fit_reduce(X).indices
    rows = np.append(rows, [(y == c).argmax() for c in np.setdiff1d(y, y[rows])]).astype(int)
    return sc.Coreset(X[rows], y[rows], np.ones(len(rows)), rows)


def evaluate_methods(name, kind, seed, with_evocore):
    """Return the size, test accuracy and seconds of each method."""
    X, y, X_test, y_test = make_split(name, seed)
    model, results = CLASSIFIERS[kind], {}

    def measure(label, reduce, *args):
        start = time.perf_counter()
        coreset = reduce(*args, X, y)
        weights = None if (coreset.sample_weight == 1).all() else coreset.sample_weight
        fitted = clone(model).fit(coreset.X, coreset.y, weights)
        seconds = time.perf_counter() - start
        results[label] = len(coreset), fitted.score(X_test, y_test), seconds

    measure("all samples", sc.UniformCoreset(size=1.0).fit_reduce)
    measure("EvoArch", make_evolution(model, seed).fit_reduce)
    if with_evocore:
        measure("EvoCore", make_evolution(model, seed, sc.EvoCore).fit_reduce)
    for label in GREEDY:
        measure(f"{label}, paper's protocol", reduce_with_paper_protocol, label)
    for label, method in GREEDY.items():
        measure(f"{label}, our defaults", method(random_state=seed).fit_reduce)
    measure("uniform, 12 rows", sc.UniformCoreset(size=12, random_state=seed).fit_reduce)
    return results


def format_cell(runs, published=None):
    size, accuracy, seconds = np.mean(runs, axis=0)
    spread = f" ± {np.std(np.array(runs)[:, 1]):.3f}" if len(runs) > 1 else ""
    reference = f" *({published[0]} / {published[1]:.4f})*" if published else ""
    return f"{size:.3g} / {accuracy:.4f}{spread} / {seconds:.2f}{reference}"


def print_tables(seeds):
    keys = [(name, kind, seed) for name in DATA for kind in CLASSIFIERS for seed in seeds]
    runs = Parallel(-1)(delayed(evaluate_methods)(*key, len(seeds) == 1) for key in keys)
    results = dict(zip(keys, runs))
    for name in DATA:
        print_header(name, *CLASSIFIERS)
        for label in runs[0]:
            published = PUBLISHED.get((name, label.removesuffix(", paper's protocol")), [None] * 4)
            cells = [[results[name, kind, seed][label] for seed in seeds] for kind in CLASSIFIERS]
            print_row(
                label,
                *map(format_cell, cells, published if len(seeds) == 1 else [None] * 4, strict=True),
            )
    print_header("Mean of the four sets", *CLASSIFIERS)
    for label in runs[0]:
        means = [
            [np.mean([results[name, kind, seed][label] for name in DATA], axis=0) for seed in seeds]
            for kind in CLASSIFIERS
        ]
        print_row(label, *map(format_cell, means))


def benchmark_speed():
    """The peer is one clone, fit and score for each candidate, timed on a hundred of them."""
    print_header("Classifier", "Batched, s per cell", "Sequential, s per cell", "Speed-up")
    rng, ratios = np.random.default_rng(0), []
    for kind, model in CLASSIFIERS.items():
        batched_seconds = reference = 0.0
        for name in DATA:
            X, y, _, _ = make_split(name)
            batched_seconds += time_call(
                lambda X=X, y=y, m=model: make_evolution(m, 0).fit(X, y), max_repeats=1
            )[0]
            sizes = rng.integers(3, len(y) // 10 + 1, 100)
            coresets = [sc.UniformCoreset(size=int(size)).fit_reduce(X, y) for size in sizes]
            start = time.perf_counter()
            for coreset in coresets:
                clone(model).fit(coreset.X, coreset.y).score(X, y)
            reference += (time.perf_counter() - start) * N_CANDIDATES / len(coresets)
        ratios.append(reference / batched_seconds)
        print_row(kind, batched_seconds / len(DATA), reference / len(DATA), ratios[-1])
    print_row("geometric mean", "", "", np.exp(np.mean(np.log(ratios))))


def plot_figure(path):
    from matplotlib.figure import Figure

    X, y, X_test, y_test = make_split("Moons")
    fitted = make_evolution(CLASSIFIERS["SVC"], PAPER_SEED).fit(X, y)
    front, *panels = Figure((12, 3.8), layout="constrained").subplots(1, 3)
    sc.plot.ParetoFrontDisplay.from_estimator(fitted, ax=front)
    front.set_title("Pareto front")
    coresets = {"rows": sc.UniformCoreset(size=1.0).fit_reduce(X, y), "archetypes": fitted.coreset_}
    for ax, (label, coreset) in zip(panels, coresets.items()):
        model = clone(CLASSIFIERS["SVC"]).fit(coreset.X, coreset.y)
        sc.plot.CoresetDisplay(coreset, X, y, model=model).plot(ax)
        accuracy = model.score(X_test, y_test)
        ax.set_title(f"SVC on {len(coreset)} {label}\ntest accuracy {accuracy:.3f}")
    front.figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--splits", type=int, metavar="N", help="average over N random splits")
    parser.add_argument("--figure", type=Path, default="evoarch.png", metavar="FILE")
    parser.add_argument("--speed", action="store_true", help="time it against one fit each")
    args = parser.parse_args()
    start_time = time.perf_counter()
    if args.speed:
        benchmark_speed()
    elif args.splits:
        print_tables(range(args.splits))
    else:
        print_tables([PAPER_SEED])
        plot_figure(args.figure)
        print(f"\nThe published figures are in parentheses. The figure is in {args.figure}.")
    print(f"\n{time.perf_counter() - start_time:.0f} s in all.")
