"""A long stream through a k-means coreset: throughput and memory, against BICO."""

import resource
import time

import numpy as np
from harness import make_parser, print_header, print_row
from workloads import iter_mixture_chunks

import sklearn_coresets as sc

CHUNK_SIZE = 100_000


def measure_throughput(model, n_rows):
    """Return the rows per second, excluding chunk generation."""
    seconds = 0.0
    for chunk in iter_mixture_chunks(n_rows // CHUNK_SIZE, CHUNK_SIZE, 10):
        start = time.perf_counter()
        model.partial_fit(chunk)
        seconds += time.perf_counter() - start
    start = time.perf_counter()
    getattr(model, "coreset_", None)  # The last reduction happens here.
    return n_rows / (seconds + time.perf_counter() - start)


def print_distortions(n_rows=2_000_000):
    X = np.vstack(list(iter_mixture_chunks(n_rows // CHUNK_SIZE, CHUNK_SIZE, 10)))
    orders = {
        "shuffled": X,
        "sorted": X[X[:, 0].argsort()],
        "drifting": X + np.linspace(0, 50, n_rows)[:, None],
    }
    print_header("Order", "ε", "Rows kept", "Worst distortion of 5 seeds")
    for name, rows in orders.items():
        for epsilon in (0.05, 0.2):
            stream = sc.StreamingCoreset(sc.KMeansCoreset(20, epsilon=epsilon), block_size=2**15)
            coresets = [stream.set_params(random_state=s).fit_reduce(rows) for s in range(5)]
            worst = max(
                sc.metrics.distortion(rows, coreset, 20, random_state=0) for coreset in coresets
            )
            print_row(name, epsilon, len(coresets[0]), f"{worst:.3f}")


if __name__ == "__main__":
    from bico import BICO

    parser = make_parser(__doc__)
    parser.add_argument("--rows", type=int, default=10**8)
    args = parser.parse_args()
    print_header("Stream", "Rows", "Rows per second", "Peak of the process, MB")
    stream = sc.StreamingCoreset(sc.KMeansCoreset(100, size=4000, random_state=0))
    speed = measure_throughput(stream, args.rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000  # Linux counts in kB.
    print_row("ours", f"{args.rows:,}", speed, peak)
    print_row(
        "BICO",
        "3,000,000",
        measure_throughput(BICO(100, summary_size=4000, random_state=0), 3 * 10**6),
        "",
    )
    print_distortions()
