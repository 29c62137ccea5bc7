"""Calibration of epsilon for the k-median and k-means coresets.

For each input, k and epsilon: the fraction of seeds with distortion at most 1 + epsilon
at the default size, and at a third of that size. If a third also passes in 95% of
the seeds, the default is more than three times too large.
"""

import numpy as np
from harness import make_parser, print_header, print_row
from joblib import Parallel, delayed
from workloads import DATASET_NAMES, load_dataset, make_mixture

from sklearn_coresets import KMeansCoreset, KMedianCoreset, metrics

CONSTRUCTIONS = {"k-means": KMeansCoreset, "k-median": KMedianCoreset}
MIXTURES = {"mixture-3": 3, "mixture-32": 32}


def evaluate_setting(X, distinct, counts, objective, k, epsilon, seeds):
    def is_within_epsilon(coreset, seed):
        ratio = metrics.distortion(
            distinct,
            coreset,
            k,
            objective=objective,
            sample_weight=counts,
            random_state=seed + 1000,
        )
        return ratio <= 1 + epsilon

    method = CONSTRUCTIONS[objective]
    coresets = [method(k, epsilon=epsilon, random_state=s).fit_reduce(X) for s in range(seeds)]
    size = int(np.median([len(coreset) for coreset in coresets]))
    within = sum(map(is_within_epsilon, coresets, range(seeds), strict=True))
    thirds = (method(k, size=size // 3, random_state=s).fit_reduce(X) for s in range(seeds))
    third_suffices = all(map(is_within_epsilon, thirds, range(seeds), strict=True))
    return objective, k, epsilon, size, within, third_suffices


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--k", type=int, nargs="+", default=[2, 10, 100])
    args = parser.parse_args()
    print_header(
        "Data", "Cost", "k", "ε", "Median rows", f"Within ε, of {args.seeds}", "A third suffices"
    )
    for name in [*MIXTURES, *(DATASET_NAMES if args.data else [])]:
        X = (
            make_mixture(100_000, MIXTURES[name], seed=1)
            if name in MIXTURES
            else load_dataset(args.data, name)[0]
        )
        distinct, counts = np.unique(X, axis=0, return_counts=True)  # Equal costs on fewer rows.
        for result in Parallel(-1, return_as="generator")(
            delayed(evaluate_setting)(X, distinct, counts, objective, k, epsilon, args.seeds)
            for objective in CONSTRUCTIONS
            for k in args.k
            for epsilon in (0.02, 0.1, 0.3)
        ):
            print_row(name, *result)


if __name__ == "__main__":
    main()
