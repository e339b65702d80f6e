"""Timing and output helpers that all benchmarks share."""

import time
import timeit
from collections.abc import Callable


def measure_seconds(call: Callable[[], object]) -> float:
    """Return the minimum time of `call` over at least three runs, and as many more as fit in half a second."""
    time.sleep(0.2)  # BLAS threads spin for a while after a product
    first_seconds = timeit.timeit(call, number=1)
    return min(first_seconds, *timeit.repeat(call, number=1, repeat=max(2, min(2000, int(0.5 / first_seconds)))))


def format_duration(n_seconds: float) -> str:
    for unit, unit_seconds in [("s", 1), ("ms", 1e-3)]:
        if n_seconds >= unit_seconds:
            return f"{format_number(n_seconds / unit_seconds)} {unit}"
    return f"{format_number(n_seconds / 1e-6)} µs"


def format_number(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.10g}"


def print_header(*titles: str) -> None:
    """Print the header of a Markdown table whose columns are `titles`."""
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_comparison(name: str, baseline_seconds: float, radc_seconds: float) -> float:
    print_row(
        name,
        format_duration(baseline_seconds),
        format_duration(radc_seconds),
        format_number(baseline_seconds / radc_seconds),
    )
    return baseline_seconds / radc_seconds
