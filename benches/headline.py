"""The headline ratios, and the cost of threads, targets, a tiny call and the import."""

import os
import subprocess
import sys

import numpy as np

import radc
from benches.baselines import time_enumeration, time_sampling
from benches.classes import make_normal_matrix
from benches.measure import format_duration, format_number, measure_seconds, print_comparison, print_header, print_row
from radc._kernels import available_targets

TIME_HEADLINE = """
import radc
from benches import classes, measure
values = classes.make_normal_matrix()
print(measure.measure_seconds(lambda: radc.complexity(values, axis=1)))
"""
TIME_IMPORT = "import numpy, time; start = time.perf_counter(); import radc; print(time.perf_counter() - start)"


def run_in_subprocess(code: str, **environment: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment))


def main() -> None:
    values = make_normal_matrix()
    tiny = make_normal_matrix(10, 10)
    tiny_signs = 1.0 - 2 * (np.arange(1024) >> np.arange(10)[:, None] & 1)
    print_header("Case", "NumPy", "radc", "Ratio")
    for name, matrix in [("float64", values), ("float32", values.astype(np.float32)), ("bool", values > 0)]:
        print_comparison(f"{name}, 10,000 x 1,000, 2,000 draws", *time_sampling(matrix))
        print_comparison("the same with a row for each point", *time_sampling(np.asfortranarray(matrix)))
    long_rows = make_normal_matrix(1000, 20_000)
    print_comparison("float64, 1,000 x 20,000", *time_sampling(long_rows))
    print_comparison("the same with a row for each point", *time_sampling(np.asfortranarray(long_rows)))
    print_comparison("exact, float64, 1,000 x 24", *time_enumeration(make_normal_matrix(1000, 24)))
    print_comparison("exact, bool, 10,000 x 28", *time_enumeration(make_normal_matrix(10_000, 28) > 0))
    baseline_seconds = measure_seconds(lambda: (tiny @ tiny_signs).max(axis=0).mean() / 10)
    print_comparison(
        "exact, 10 x 10; NumPy's signs made beforehand",
        baseline_seconds,
        measure_seconds(lambda: radc.complexity(tiny, axis=1)),
    )

    print_comparison("2,000 draws on 2 x 50: the fixed cost of a call", *time_sampling(make_normal_matrix(2, 50)))

    print_header("float64 headline on", "Time", "Speed against the first")
    serial_seconds, parallel_seconds = (
        measure_seconds(lambda count=count: radc.complexity(values, axis=1, workers=count)) for count in (1, 2)
    )
    print_row("one worker", format_duration(serial_seconds), 1)
    print_row("two workers", format_duration(parallel_seconds), format_number(serial_seconds / parallel_seconds))
    print_header("Target", "Time", "Speed against the first")
    times = {target: run_in_subprocess(TIME_HEADLINE, RADC_TARGET=target) for target in reversed(available_targets())}
    for target, elapsed_seconds in times.items():
        print_row(
            target, format_duration(elapsed_seconds), format_number(times[available_targets()[-1]] / elapsed_seconds)
        )
    import_seconds = [run_in_subprocess(TIME_IMPORT) for _ in range(5)]
    print(f"\n`import radc` adds {format_duration(min(import_seconds))} to NumPy's import.")
