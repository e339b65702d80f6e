"""Each public function's time, relative to that of signed `complexity` on the same matrix."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

import radc
from benches.baselines import draw_signs
from benches.measure import format_duration, format_number, measure_seconds, print_header, print_row

WHOLE_CLASS = {"functions": "whole-class"}
METHOD_OPTIONS = {"auto": WHOLE_CLASS, "rademacher": WHOLE_CLASS, "counting": WHOLE_CLASS, "union": {}}


def build_calls(n_functions: int, n_points: int) -> dict[str, Callable[..., object]]:
    partial = functools.partial
    range_options = {"value_range": (0, 1)}
    gain_options = {"greater_is_better": True}
    sign_flip_options = {"method": "sign-flip"}
    series = np.random.default_rng(1).random(n_points)
    return {
        "`complexity`, absolute": partial(radc.complexity, absolute=True),
        "`complexity`, offsets": partial(radc.complexity, offsets=np.linspace(0, 0.01, n_functions)),
        "`suprema`": partial(radc.suprema, signs=draw_signs(2000, n_points, np.int8)),
        "`true_complexity`": partial(radc.true_complexity, **range_options),
        "`max_deviation`": partial(radc.max_deviation, **range_options, **WHOLE_CLASS),
        **{
            f"`{call.__name__}`, {method}": partial(call, method=method, **range_options, **options)
            for call in (radc.bounds, radc.excess_risk)
            for method, options in METHOD_OPTIONS.items()
        },
        "`bounds`, sign-flip": partial(radc.bounds, **sign_flip_options, **range_options),
        "`bounds`, sign-flip, no range": partial(radc.bounds, **sign_flip_options),
        "`bounds`, autocorrelated": partial(radc.bounds, autocorrelated=True, **sign_flip_options),
        "`best_of`": partial(radc.best_of, **gain_options, **range_options),
        "`best_of`, sign-flip, no range": partial(radc.best_of, **gain_options, **sign_flip_options),
        "`beats` a series": partial(radc.beats, benchmark=series, **gain_options, **range_options),
        "`beats` a series, sign-flip, no range": partial(
            radc.beats, benchmark=series, **gain_options, **sign_flip_options
        ),
        "`contraction_bound`": partial(radc.contraction_bound, targets=series, lipschitz=1),
        "`massart_bound`": radc.massart_bound,
    }


def time_stream(points: Any, batch_points: int) -> list[str]:
    """Time a stream of `points` in batches of `batch_points`, including the accumulation of buffered batches.

    Return the time, and its ratios to one call of `bounds` and one of `complexity`.
    """
    batches = [points[start : start + batch_points].copy() for start in range(0, points.shape[0], batch_points)]

    def run_stream() -> None:
        stream = radc.Stream(functions="whole-class", value_range=(0, 1))
        for batch in batches:
            stream.update(batch, axis=0)
        stream.complexity()

    stream_seconds = measure_seconds(run_stream)
    one_shot_calls = functools.partial(radc.bounds, value_range=(0, 1), **WHOLE_CLASS), radc.complexity
    ratios = (
        stream_seconds / measure_seconds(functools.partial(call, points, axis=0, n_resamples=256))
        for call in one_shot_calls
    )
    return [format_duration(stream_seconds), *(format_number(ratio, 2) for ratio in ratios)]


def time_paired_ranks(table: Any) -> list[str]:
    """Time `best_of` on `table`, which has a row for each point, with and without paired ranks, and a Gram product."""
    call = functools.partial(radc.best_of, table, axis=0, greater_is_better=True, value_range=(0, 1))
    converted = table.astype(np.float32)
    calls = call, functools.partial(call, paired_ranks=False), lambda: converted.T @ converted
    return [format_duration(measure_seconds(timed_call)) for timed_call in calls]


def main() -> None:
    rng = np.random.default_rng(0)
    dense = rng.random((10_000, 1000))
    tall = rng.random((100_000, 150))
    matrices: dict[str, Any] = {
        "float64": dense,
        "bool": dense < 0.3,
        "DataFrame": pd.DataFrame(dense.T),
        "CSR 2%": scipy.sparse.csr_array(dense * (dense > 0.98)),
        "100,000 x 150": tall,
        "100 x 250": dense[:100, :250].copy(),
    }
    columns = []
    for name, matrix in matrices.items():
        axis = 0 if name == "DataFrame" else 1
        complexity_seconds = measure_seconds(functools.partial(radc.complexity, matrix, axis=axis))
        columns.append({"`complexity`": format_duration(complexity_seconds)})
        for label, call in build_calls(matrix.shape[1 - axis], matrix.shape[axis]).items():
            call_seconds = measure_seconds(functools.partial(call, matrix, axis=axis))
            columns[-1][label] = format_number(call_seconds / complexity_seconds, 2)
    print_header("10,000 x 1,000 unless stated", *matrices)
    for label in columns[0]:
        print_row(label, *(column[label] for column in columns))

    print_header("`best_of`", "Paired ranks", "`paired_ranks=False`", "NumPy's float32 Gram matrix")
    for n_functions, n_points in [(200, 32_000), (40, 1_000_000), (3500, 12_000)]:
        passed = rng.random((n_points, n_functions), np.float32) < rng.uniform(0.5, 0.8, n_functions)
        print_row(f"{n_functions:,} x {n_points:,}, bool", *time_paired_ranks(passed))
    print_row("500 x 2,000, float64", *time_paired_ranks(rng.random((2000, 500)) * rng.uniform(0.5, 1, 500)))

    ratio_titles = "Against one `bounds`", "Against one `complexity`"
    print_header("Stream", "Batches of 1,000", *ratio_titles, "Batches of 10,000", *ratio_titles)
    for n_functions, n_points in [(5000, 60_000), (1000, 100_000), (100, 200_000)]:
        real = rng.random((n_points, n_functions))
        for name, points in {
            "float64": real,
            "bool": real < 0.3,
            "CSR 2%": scipy.sparse.csr_array(real < 0.02),
        }.items():
            print_row(
                f"{n_functions:,} x {n_points:,}, {name}", *time_stream(points, 1000), *time_stream(points, 10_000)
            )
