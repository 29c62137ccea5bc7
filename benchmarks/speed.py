"""Each construction against its peer library, through the public API, with its peak memory."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import (
    make_parser,
    measure_peak_megabytes,
    print_header,
    print_row,
    time_call,
    time_matvec,
)
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.svm import SVC
from workloads import load_dataset, load_split, make_gaussian, make_mixture, make_skewed

import sklearn_coresets as sc

MINIBALL = """
import sys, timeit, cyminiball, numpy
X = numpy.load(sys.argv[1])
print(min(timeit.repeat(lambda: cyminiball.compute(X), number=1, repeat=5)))
"""


def compare_with_peer(job, X, ours, peer_name, peer_seconds, quality=lambda result: ""):
    seconds, result = time_call(ours)
    ratio = f"{peer_seconds / seconds:.2f}×"
    if peer_name == "one product":
        ratio = f"{seconds / peer_seconds:.0f} products"
    memory = f"{measure_peak_megabytes(ours):.0f} / {X.nbytes / 1e6:.0f}"
    print_row(job, seconds, peer_name, peer_seconds, ratio, memory, quality(result))
    return seconds


def time_miniball(python, X):
    """cyminiball needs NumPy 1, and so a separate interpreter."""
    with tempfile.TemporaryDirectory() as directory:
        np.save(Path(directory) / "X.npy", X)
        return float(subprocess.check_output([python, "-c", MINIBALL, Path(directory) / "X.npy"]))


def benchmark_ball(args):
    shell = make_gaussian(100_000, 50)
    shell *= np.random.default_rng(1).uniform(0.999, 1, (100_000, 1)) / cdist(shell, [[0] * 50])
    shapes = [(10**6, 3), (10**6, 10), (10**5, 30), (10**5, 100), (20_000, 1000)]
    inputs = [("", make_gaussian(*shape), 1e-4) for shape in shapes]
    inputs += [(" near a sphere", shell, 1e-3)]
    inputs += [
        (" †", make_skewed(*shape), 1e-4) for shape in [(700_000, 3), (600_000, 11), (150_000, 28)]
    ]
    for suffix, X, epsilon in inputs:
        peer = "one product", time_matvec(X)
        if args.miniball and X.shape[1] <= 30:
            peer = "cyminiball", time_miniball(args.miniball, X)
        job = f"Ball, {len(X):,} × {X.shape[1]}" + suffix
        compare_with_peer(job, X, lambda X=X, e=epsilon: sc.minimum_enclosing_ball(X, e), *peer)


def benchmark_clustering(args):
    compare_clustering("mixture", make_mixture(10**6, 32))
    compare_clustering("500,000 × 20 †", make_skewed(500_000, 20))
    if args.data:
        compare_clustering("kddcup99", load_dataset(args.data, "kddcup99")[0])


def compare_clustering(name, X):
    from bico import BICO

    def format_distortion(coreset, objective="k-means"):
        ratio = sc.metrics.distortion(X, coreset, 100, objective=objective, random_state=0)
        return f"distortion {ratio:.3f}"

    def reduce(method=sc.KMeansCoreset, seed=0):
        return method(100, size=4000, random_state=seed).fit_reduce(X)

    def reduce_and_cluster(seed=0):
        coreset = reduce(seed=seed)
        return KMeans(100, random_state=seed).fit(coreset.X, sample_weight=coreset.sample_weight)

    seconds, bico = time_call(lambda: BICO(100, summary_size=4000, random_state=0).fit(X))
    peer_quality = format_distortion(
        sc.Coreset(bico.coreset_points_, None, bico.coreset_weights_, None)
    )
    job = f"k-means coreset, {name}"
    ours = compare_with_peer(
        job, X, reduce, "BICO", seconds, lambda c: f"{format_distortion(c)}, BICO's {peer_quality}"
    )
    compare_with_peer(
        f"k-median coreset, {name}",
        X,
        lambda: reduce(sc.KMedianCoreset),
        "our k-means coreset",
        ours,
        lambda coreset: format_distortion(coreset, "k-median"),
    )
    runs = [
        time_call(lambda s=s: KMeans(100, random_state=s).fit(X), time_budget=0.1) for s in range(5)
    ]
    ratio = np.mean([-reduce_and_cluster(seed).score(X) for seed in range(5)])
    ratio /= np.mean([model.inertia_ for _, model in runs])
    seconds = float(np.mean([seconds for seconds, _ in runs]))
    job = f"Coreset then KMeans, {name}"
    compare_with_peer(job, X, reduce_and_cluster, "KMeans", seconds, lambda _: f"cost {ratio:.3f}×")


def benchmark_kmedian(args):
    X = make_mixture(10**6, 32)
    seconds, full = time_call(lambda: sc.KMedian(100, coreset_size=None, random_state=0).fit(X))
    compare_with_peer(
        "KMedian, mixture",
        X,
        lambda: sc.KMedian(100, random_state=0).fit(X),
        "the same on all rows",
        seconds,
        lambda fitted: f"cost {fitted.cost_ / full.cost_:.3f}×",
    )


def benchmark_farthest(args):
    from fpsample import bucket_fps_kdline_sampling, fps_sampling

    inputs = [("", make_gaussian(*shape, np.float32)) for shape in [(10**6, 3), (200_000, 64)]]
    inputs += [
        (" †", make_skewed(*shape).astype(np.float32)) for shape in [(700_000, 3), (100_000, 50)]
    ]
    for suffix, X in inputs:
        is_narrow = X.shape[1] <= 8  # The kd-line supports at most 8 features.
        seconds, _ = time_call(
            lambda X=X, is_narrow=is_narrow: (
                bucket_fps_kdline_sampling(X, 1000, h=7) if is_narrow else fps_sampling(X, 1000)
            )
        )
        step = sc.KCenterCoreset(size=1000, random_state=0)
        job = f"Farthest points, {len(X):,} × {X.shape[1]}{suffix}"
        compare_with_peer(job, X, lambda X=X, step=step: step.fit(X), "fpsample", seconds)


def benchmark_kernel(args):
    compare_kernel("Kernel, 256 rows", make_gaussian(65_536, 10))
    compare_kernel("Kernel, 256 rows of 65,536 × 14 †", make_skewed(65_536, 14))


def compare_kernel(job, X):
    from goodpoints.compress import compresspp_kt

    seconds, rows = time_call(
        lambda: compresspp_kt(X, b"gaussian", k_params=np.array([20.0]), g=4, seed=0)
    )
    peer_quality = sc.metrics.mmd(
        X, sc.Coreset(X[rows], None, np.ones(len(rows)), rows), gamma=1 / 20
    )
    compare_with_peer(
        job,
        X,
        lambda: sc.KernelCoreset(gamma=1 / 20, size=256, random_state=0).fit_reduce(X),
        "goodpoints",
        seconds,
        lambda coreset: (
            f"MMD {sc.metrics.mmd(X, coreset, gamma=1 / 20):.4f}, theirs {peer_quality:.4f}"
        ),
    )


def benchmark_medoids(args):
    from apricot import FacilityLocationSelection

    X = load_dataset(args.data, "covertype")[0] if args.data else make_mixture(50_000, 50)
    X = X[np.random.default_rng(0).permutation(len(X))[:20_000], :50].copy()
    FacilityLocationSelection(5, "euclidean", optimizer="lazy").fit(X[:100])  # JIT warm-up.
    seconds, peer = time_call(
        lambda: FacilityLocationSelection(500, "euclidean", optimizer="lazy").fit(X)
    )
    peer_quality = cdist(X, X[peer.ranking]).min(axis=1).mean()
    compare_with_peer(
        "Medoids, 500 rows",
        X,
        lambda: sc.MedoidCoreset(size=500, random_state=0).fit(X),
        "apricot",
        seconds,
        lambda fitted: f"mean distance {fitted.mean_distances_[0] / peer_quality:.3f}×",
    )


def benchmark_least_squares(args):
    from pyrecombine import recombine

    Z = make_gaussian(10**6, 11)
    X, y = Z[:, :10].copy(), Z[:, 10].copy()
    compare_with_peer(
        "Least squares, 1,000,000 × 10",
        X,
        lambda: sc.LeastSquaresCoreset().fit_reduce(X, y),
        "pyrecombine",
        time_call(lambda: recombine(Z, degree=2))[0],
        lambda coreset: f"{len(coreset)} rows",
    )


def benchmark_pipelines(args):
    if args.data:
        X, X_test, y, y_test = load_split(args.data, "covertype", 0)
        seconds, full = time_call(lambda: SVC().fit(X, y))
        model = sc.make_pipeline(sc.KMedianCoreset(size=2000, random_state=0), SVC())
        peer_quality = full.score(X_test, y_test)
        compare_with_peer(
            "k-median coreset then SVC, covertype",
            X,
            lambda: model.fit(X, y),
            "SVC",
            seconds,
            lambda fitted: (
                f"accuracy {fitted.score(X_test, y_test):.3f}, theirs {peer_quality:.3f}"
            ),
        )


def benchmark_scaling():
    print_header("Construction", "Iris, ms", "1M × 10, s", "10M × 10, s", "Ratio")
    X, iris = make_mixture(10**7, 10), load_iris(return_X_y=True)
    for step in (sc.UniformCoreset(), sc.MEBCoreset(), sc.KMeansCoreset(), sc.KMedianCoreset()):
        step.set_params(random_state=0)
        tiny = time_call(lambda step=step: step.fit(*iris), max_repeats=50)[0]
        small, large = (time_call(lambda s=step, n=n: s.fit(X[:n]), 20)[0] for n in (10**6, 10**7))
        print_row(type(step).__name__, 1000 * tiny, small, large, large / small)


JOBS = {
    job.__name__.removeprefix("benchmark_"): job
    for job in [
        benchmark_ball,
        benchmark_clustering,
        benchmark_kmedian,
        benchmark_farthest,
        benchmark_kernel,
        benchmark_medoids,
        benchmark_least_squares,
        benchmark_pipelines,
    ]
}

if __name__ == "__main__":
    names = [*JOBS, "scaling"]
    parser = make_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--miniball", metavar="PYTHON", help="an interpreter with cyminiball")
    args = parser.parse_args()
    print_header("Job", "Ours, s", "Peer", "Peer, s", "Speed-up", "Peak / input, MB", "Quality")
    for name, job in JOBS.items():
        if name in args.only:
            job(args)
    if "scaling" in args.only:
        benchmark_scaling()
