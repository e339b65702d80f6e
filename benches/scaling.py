"""Time and working memory at ten times the headline size, in each direction."""

import functools
import tracemalloc

import radc
from benches.classes import make_normal_matrix
from benches.measure import format_duration, format_number, measure_seconds, print_header, print_row

CASES = [(10_000, 1000, 2000), (100_000, 1000, 2000), (10_000, 10_000, 2000), (10_000, 1000, 20_000)]


def main() -> None:
    print_header("Functions x points x draws", "Time", "Against the first", "Matrix", "Working memory")
    times = []
    for n_functions, n_points, n_draws in CASES:
        values = make_normal_matrix(n_functions, n_points)
        call = functools.partial(radc.complexity, values, axis=1, n_resamples=n_draws)
        times.append(measure_seconds(call))
        tracemalloc.start()  # the kernels allocate through Python, so their memory is traced too
        call()
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sizes = (f"{format_number(n_bytes / 1e6, 2)} MB" for n_bytes in (values.nbytes, peak_bytes))
        print_row(
            f"{n_functions:,} x {n_points:,} x {n_draws:,}",
            format_duration(times[-1]),
            format_number(times[-1] / times[0]),
            *sizes,
        )
