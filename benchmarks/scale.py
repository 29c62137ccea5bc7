"""Large coresets: their growth and error, embeddings against faiss, and a Parquet directory."""

import os
import resource
import signal
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from harness import make_parser, print_header, print_row, time_call
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances_argmin_min
from workloads import GREEDY

import sklearn_coresets as sc
from sklearn_coresets._constructions.ball import farthest_queries
from sklearn_coresets._constructions.clustering import facility_location, kcenter

CONSTRUCTIONS = {
    "Medoids": sc.MedoidCoreset,
    "k-center": sc.KCenterCoreset,
    "Ball, queries": lambda **params: sc.MEBCoreset(guarantee="queries", **params),
    "Kernel": sc.KernelCoreset,
    **GREEDY,
}


def make_rows(row_count):
    """Return 20 correlated clusters with heavy tails, on which nothing was tuned."""
    rng = np.random.default_rng(11)
    centers, mixing = 2 * rng.normal(size=(20, 10)), np.eye(10) + 0.2 * rng.normal(size=(10, 10))
    return rng.standard_t(8, (row_count, 10)) @ mixing + centers[rng.integers(20, size=row_count)]


def measure_interrupt(function, delay):
    """Return the seconds from a SIGINT after ``delay`` seconds to its KeyboardInterrupt."""
    timer, start = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)), time.monotonic()
    timer.start()
    try:
        function()
        timer.join()
    except KeyboardInterrupt:
        return time.monotonic() - start - delay


def benchmark_growth(args):
    X = make_rows(10**6)
    baseline = X.nbytes / 1e6
    print_header(
        "Construction",
        "100,000 rows, s",
        "1,000,000, s",
        "Ratio",
        "Process peak so far, less X, MB",
        "Ctrl-C, s",
    )
    for name, make in CONSTRUCTIONS.items():
        step = make(size=0.1, random_state=0)
        small, large = (time_call(lambda n=n, s=step: s.fit(X[:n]))[0] for n in (10**5, 10**6))
        peak = get_peak_megabytes() - baseline
        delay = measure_interrupt(lambda step=step: step.fit(X), 0.4 * large)
        print_row(name, small, large, large / small, f"{peak:.0f}", delay)


@contextmanager
def disable_partitioning():
    with (
        mock.patch.object(facility_location, "MAX_EXACT_SIZE", np.inf),
        mock.patch.object(kcenter, "count_exact_members", int),
        mock.patch.object(farthest_queries, "_MAX_TRIAL_ROWS", np.inf),
    ):
        yield


def benchmark_error(args):
    X, rng = make_rows(200_000), np.random.default_rng(0)
    queries = X.mean(axis=0) + rng.normal(size=(500, 10)) * rng.lognormal(1, 1.5, (500, 1))

    def find_farthest(rows):
        return np.array([np.linalg.norm(rows - query, axis=1).max() for query in queries])

    measures = {
        "Medoids": (50_000, lambda rows, members: KDTree(members).query(rows)[0].mean()),
        "k-center": (200_000, lambda rows, members: KDTree(members).query(rows)[0].max()),
        "Ball, queries": (
            100_000,
            lambda rows, kept: max(find_farthest(rows) / find_farthest(kept)),
        ),
    }
    print_header("Construction", "Rows", "Error", "Unpartitioned", "Random sample")
    for name, make in CONSTRUCTIONS.items():
        row_count, measure = measures.get(name, (30_000, None))
        rows, step = X[:row_count], make(size=0.1, random_state=0)
        samples = [sc.UniformCoreset(size=0.1, random_state=s).fit_reduce(rows) for s in range(3)]
        if measure is None:
            error = sc.metrics.mmd(rows, step.fit_reduce(rows))
            if name == "Kernel":
                random_error = np.mean([sc.metrics.mmd(rows, sample) for sample in samples])
            print_row(name, f"{row_count:,}", f"{error:.5f}", "", f"{random_error:.5f}")
            continue
        error = measure(rows, step.fit_reduce(rows).X)
        with disable_partitioning():
            exact_error = measure(rows, step.fit_reduce(rows).X)
        errors = error, exact_error, np.mean([measure(rows, sample.X) for sample in samples])
        print_row(name, f"{row_count:,}", *(f"{each:.4f}" for each in errors))


def benchmark_embeddings(args):
    import faiss

    rng = np.random.default_rng(12)
    topics = rng.standard_normal((50, 384), np.float32)
    centers = topics[rng.integers(50, size=3000)] + rng.standard_normal((3000, 384), np.float32)
    frequencies = rng.lognormal(size=3000)
    X = rng.standard_normal((500_000, 384), np.float32)
    X += centers[rng.choice(3000, len(X), p=frequencies / frequencies.sum())]

    def run_faiss():
        kmeans = faiss.Kmeans(384, 10_000, niter=args.faiss_iterations, seed=0)
        kmeans.train(X)
        return faiss.knn(kmeans.centroids, X, 1)[1].ravel()

    methods = {
        "MedoidCoreset": lambda: (
            sc.MedoidCoreset(size=10_000, random_state=0).fit_reduce(X).indices
        ),
        "KCenterCoreset": lambda: (
            sc.KCenterCoreset(size=10_000, random_state=0).fit_reduce(X).indices
        ),
        f"faiss, {args.faiss_iterations} iterations": run_faiss,
    }
    print_header("Method", "Seconds", "Distinct rows", "Mean distance", "Maximum distance")
    for name, select in methods.items():
        seconds, indices = time_call(select)
        distances = pairwise_distances_argmin_min(X[::10], X[indices])[1]
        print_row(
            name, seconds, len(set(indices)), f"{distances.mean():.3f}", f"{distances.max():.3f}"
        )


def make_table(row_count, seed):
    """Return a table with strings and NaN, whose noisy label depends on both."""
    rng = np.random.default_rng(seed)
    X, city = rng.standard_normal((row_count, 8), np.float32), rng.zipf(1.5, row_count) % 200
    plan, is_missing = rng.integers(5, size=row_count), rng.random((row_count, 8)) < 0.05
    logits = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] * (plan - 2) / 2 + np.cos(city)
    table = pd.DataFrame(np.where(is_missing, np.nan, X)).add_prefix("x")
    return table.assign(
        city=pd.Series([f"city {index}" for index in range(200)]).array.take(city),
        plan=pd.Series(list("abcde")).array.take(plan),
        target=3 * (logits + is_missing[:, 4] - 1.5) > rng.logistic(size=row_count),
    )


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000  # Linux counts in kB.


def benchmark_parquet(args):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster
    from lightgbm import LGBMClassifier
    from sklearn.preprocessing import FunctionTransformer

    def make_model():
        convert = FunctionTransformer(lambda X: X.astype({"city": "category", "plan": "category"}))
        step = sc.ImportanceCoreset(size=10**6, random_state=0)
        return sc.make_pipeline(step, convert, LGBMClassifier(verbose=-1, random_state=0))

    def report_fit(name, model, table, get_peak=lambda: ""):
        start = time.perf_counter()
        model.fit(table.drop(columns="target"), table["target"])
        seconds, score = time.perf_counter() - start, model.score(test, labels)
        print_row(name, seconds, f"{score:.4f}", get_peak())
        return model

    test = make_table(10**6, 10**6)
    labels, options = test.pop("target"), {"host": "127.0.0.1", "dashboard_address": None}
    print_header("Fit", "Seconds", "Accuracy", "Peak of a worker, MB")
    with (
        tempfile.TemporaryDirectory() as directory,
        LocalCluster(2, threads_per_worker=1, memory_limit="2GB", **options) as cluster,
        Client(cluster) as client,
    ):
        for index in range(args.millions):
            make_table(10**6, index).to_parquet(Path(directory) / f"{index:03}.parquet")
        table = dd.read_parquet(directory)
        first = report_fit(
            f"{args.millions} million rows, Dask",
            make_model(),
            table,
            lambda: max(client.run(get_peak_megabytes).values()),
        )[0].coreset_
        worker_id = min(client.run(os.getpid).values())
        timer = threading.Timer(0.6 * args.millions, os.kill, (worker_id, signal.SIGKILL))
        timer.start()
        second = report_fit("The same, one worker killed", make_model(), table)[0].coreset_
        is_killed = timer.finished.is_set()
        timer.cancel()
        part = pd.concat(make_table(10**6, index) for index in range(5))
    report_fit("5 million rows in memory, coreset", make_model(), part)
    report_fit("5 million rows in memory, all rows", make_model()[1:], part)
    is_equal = all(
        np.array_equal(*(vars(c)[k] for c in (first, second))) for k in ("indices", "sample_weight")
    )
    print(f"\nWorker killed during the fit: {is_killed}. Equal coresets: {is_equal}.")


JOBS = {
    job.__name__.removeprefix("benchmark_"): job
    for job in [benchmark_growth, benchmark_error, benchmark_embeddings, benchmark_parquet]
}

if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--faiss-iterations", type=int, default=10, help="its default is 25")
    parser.add_argument("--millions", type=int, default=50, help="rows in the Parquet directory")
    args = parser.parse_args()
    for name in args.only:
        JOBS[name](args)
