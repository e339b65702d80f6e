"""The largest enumeration: all 0/1 intervals on 32 and on 40 points."""

import time
import tracemalloc

import numpy as np

import radc
from benches.measure import format_duration, format_number, print_header, print_row


def main() -> None:
    print_header("Intervals on", "Complexity", "Monte Carlo 99.9% interval", "Time", "Working memory")
    for n_points in (32, 40):
        starts, ends = np.triu_indices(n_points + 1)
        values = (starts[:, None] <= np.arange(n_points)) & (np.arange(n_points) < ends[:, None])
        mc_interval = radc.complexity(values, axis=1, n_resamples=10**6, rng=0).confidence_interval(0.999)
        tracemalloc.start()
        start = time.perf_counter()
        value = radc.complexity(values, axis=1, method="exact").value
        elapsed_seconds = time.perf_counter() - start
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        interval = "[{:.5f}, {:.5f}]".format(*mc_interval)
        print_row(
            f"{n_points} points",
            f"{value:.10f}",
            interval,
            format_duration(elapsed_seconds),
            f"{format_number(peak_bytes / 1e6, 2)} MB",
        )
