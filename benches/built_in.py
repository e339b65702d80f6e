"""Benchmark of the built-in classes against NumPy oracles, whose times exclude sorting."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

import radc
from benches.baselines import draw_signs
from benches.measure import measure_seconds, print_comparison, print_header

NUMPY_DRAWS = 200  # NumPy computes a tenth of the draws, and its time is multiplied by 10.
Oracle = Callable[[np.ndarray], np.ndarray]  # Maps signs of shape (n_points, n_draws) to suprema.


def build_scan_oracle(name: str, points: np.ndarray) -> Oracle:
    orders = points.argsort(axis=0).T

    def compute_suprema(prefix_sums: np.ndarray) -> np.ndarray:
        if name == "stumps":
            return np.maximum(prefix_sums.max(axis=0), prefix_sums[-1] - prefix_sums.min(axis=0))
        return (prefix_sums - np.minimum.accumulate(prefix_sums, axis=0).clip(max=0)).max(axis=0)

    return lambda signs: np.max(
        [compute_suprema(signs[order].cumsum(axis=0, dtype=np.int32)) for order in orders], axis=0
    )


def build_oracle(name: str, values: np.ndarray) -> Oracle:
    if name == "linear":
        return lambda signs: np.linalg.norm(values.T @ signs.astype(float), axis=0)
    if name == "kernel":
        return lambda signs: np.sqrt(np.einsum("ij,ij->j", values @ signs.astype(float), signs))
    return build_scan_oracle(name, values)


def time_class(name: str, values: Any) -> tuple[float, float]:
    oracle = build_oracle(name, values)
    baseline_seconds = measure_seconds(lambda: oracle(draw_signs(values.shape[0], NUMPY_DRAWS, np.int8)))
    radc_seconds = measure_seconds(functools.partial(radc.complexity, getattr(radc.classes, name)(values)))
    return baseline_seconds * 2000 / NUMPY_DRAWS, radc_seconds


def main() -> None:
    draw_normal = np.random.default_rng(0).standard_normal
    print_header("Class, on points x features", "NumPy", "radc", "Ratio")
    shapes = {"stumps": [(600, 30), (200_000, 5)], "intervals": [(1000, 1)], "linear": [(20_000, 500), (1000, 20)]}
    for name, class_shapes in shapes.items():
        for shape in class_shapes:
            print_comparison(f"{name}, {shape[0]:,} x {shape[1]}", *time_class(name, draw_normal(shape)))
    sparse_points = scipy.sparse.random_array((2000, 2**18), density=1e5 / 2000 / 2**18, format="csr", rng=0)
    print_comparison("linear, 2,000 x 262,144, 100,000 entries", *time_class("linear", sparse_points))
    print_comparison("kernel, 4,000 points", *time_class("kernel", np.corrcoef(draw_normal((4000, 30)))))
