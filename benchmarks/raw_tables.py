"""ImportanceCoreset on raw against ordinal-encoded tables, and memory for distinct strings.

Usage: python benchmarks/raw_tables.py --data DIR
"""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.model_selection import train_test_split

from sklearn_coresets import ImportanceCoreset, KMeansCoreset, make_pipeline

MODELS = {
    "hotel_bookings": LGBMClassifier,
    "insurance_claims": LGBMRegressor,
    "beijing_air_quality": LGBMRegressor,
}


def encode_ordinally(table):
    codes = {name: table[name].astype("category").cat.codes for name in table.select_dtypes("str")}
    return table.assign(**codes).fillna(table.min(numeric_only=True) - 1)


def compare_encodings(path, model_class, seed_count):
    """Print the time of the selection, and the test score of the same model on its rows."""
    table = pd.read_parquet(path)
    y = table.pop("target")
    y = y.astype(float) if model_class is LGBMRegressor else y
    encoded = encode_ordinally(table)
    train, test = train_test_split(np.arange(len(table)), random_state=0)
    for label, X in (("raw", table.iloc[train]), ("ordinal", encoded.iloc[train])):
        times, scores = [], []
        for seed in range(seed_count):
            start = time.process_time()
            coreset = ImportanceCoreset(size=0.05, random_state=seed).fit_reduce(X, y.iloc[train])
            times.append(time.process_time() - start)
            model = make_pipeline(model_class(verbose=-1, n_jobs=1, random_state=0))
            rows = encoded.iloc[train[coreset.indices]]
            model.fit(rows, coreset.y, sample_weight=coreset.sample_weight)
            scores.append(model.score(encoded.iloc[test], y.iloc[test]))
        score = f"{np.mean(scores):.4f} ± {np.std(scores):.4f}"
        print(f"| {path.stem} | {label} | {min(times):.3f} | {score} |")


def measure_peak_bytes(construction, X, y):
    """Return the sum of the peak allocations of Python and of Arrow during a fit."""
    default_pool = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(default_pool)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    construction.fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    tracemalloc.stop()
    del construction.coreset_  # Its buffers must not outlive their pool.
    pa.set_memory_pool(default_pool)
    return peak_bytes


def compare_memory(row_count=1_000_000):
    rng = np.random.default_rng(0)
    numeric = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["x", "id"])
    table = numeric.assign(id=[f"customer-{index:07}" for index in range(row_count)])
    y = numeric["x"] + rng.normal(size=row_count) > 0
    print(f"\nTable with {row_count:,} distinct strings: {table.memory_usage().sum() / 1e6:.0f} MB")
    print("| Construction | Peak MB | Peak MB with floats instead |\n|---|---|---|")
    for construction in (ImportanceCoreset(size=1000), KMeansCoreset(size=1000)):
        peaks = [f"{measure_peak_bytes(construction, X, y) / 1e6:.0f}" for X in (table, numeric)]
        print(f"| {type(construction).__name__} | {' | '.join(peaks)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="directory of the Parquet tables")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print("| Table | Input | CPU seconds | Accuracy or R² |\n|---|---|---|---|")
    for name, model_class in MODELS.items():
        compare_encodings(args.data / f"{name}.parquet", model_class, args.seeds)
    compare_memory()


if __name__ == "__main__":
    main()
