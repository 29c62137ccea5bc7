"""Timing, peak memory, arguments and tables for the benchmark scripts."""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np


def make_parser(description, needs_data=False):
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "--data",
        type=Path,
        required=needs_data,
        metavar="DIR",
        help="directory of .npz files with X and y (docs/benchmarks.md lists them)",
    )
    return result


def time_call(function, time_budget=2.0, max_repeats=7, pause=0.2):
    """Return the minimum seconds of the calls within ``time_budget``, and the last result."""
    time.sleep(pause)  # BLAS threads spin for a while after the previous job.
    times = []
    while len(times) < max_repeats and sum(times) < time_budget:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_matvec(X):
    """Return the seconds of ``X @ v``: the cost of reading the data once."""
    v = X[0].copy()
    return time_call(lambda: X @ v, max_repeats=30)[0]


def measure_peak_megabytes(function):
    """Return the peak memory that the call allocates."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    """Print a row of a Markdown table."""
    texts = [
        _format_number(cell) if isinstance(cell, float | np.floating) else str(cell)
        for cell in cells
    ]
    print("| " + " | ".join(texts) + " |", flush=True)


def _format_number(value):
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
