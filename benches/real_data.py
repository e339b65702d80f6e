"""Speedups over NumPy's draws on real matrices, whose rows are correlated."""

import functools

import numpy as np

import radc
from benches import classes
from benches.baselines import compute_product_draws, to_product_dtype
from benches.measure import format_duration, format_number, measure_seconds, print_header, print_row

FAMILIES = {
    "trading rules": classes.make_crossover_returns,
    "model losses": classes.make_model_losses,
    "random features": classes.make_random_features,
}
SHAPES = [(500, 1000), (3000, 1024), (10_000, 512), (10_000, 1000), (10_000, 2048), (50_000, 256)]


def main() -> None:
    print_header("Matrix", "Rows are", "`complexity`", "Times NumPy's speed", "`bounds`", "Times NumPy's speed")
    for name, make_matrix in FAMILIES.items():
        for n_functions, n_points in SHAPES:
            values = make_matrix(n_functions, n_points)
            baseline_seconds = measure_seconds(functools.partial(compute_product_draws, to_product_dtype(values), 2000))
            bounds = functools.partial(radc.bounds, functions="whole-class", value_range=(-1, 1), autocorrelated=False)
            for axis, layout in ((1, "functions"), (0, "points")):
                matrix = values if axis else np.ascontiguousarray(values.T)
                cells = []
                for call in (radc.complexity, bounds):
                    radc_seconds = measure_seconds(functools.partial(call, matrix, axis=axis))
                    cells += [format_duration(radc_seconds), format_number(baseline_seconds / radc_seconds, 2)]
                print_row(f"{name}, {n_functions:,} x {n_points:,}", layout, *cells)
