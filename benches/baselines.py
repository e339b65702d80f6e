"""NumPy baselines. Each receives its matrix already converted to the dtype of the matrix product."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import radc
from benches.measure import measure_seconds


def to_product_dtype(values: Any) -> Any:
    return values if values.dtype == np.float64 else values.astype(np.float32)


def draw_signs(n_points: int, n_draws: int, dtype: Any, seed: int = 0) -> np.ndarray:
    """Return random signs of shape (`n_points`, `n_draws`), unpacked from random bits."""
    packed = np.frombuffer(np.random.default_rng(seed).bytes(-(-n_points * n_draws // 8)), np.uint8)
    return (np.unpackbits(packed, count=n_points * n_draws).view(np.int8) * 2 - 1).astype(dtype).reshape(n_points, -1)


def compute_product_draws(values: Any, n_draws: int, mirrored: bool = False) -> np.ndarray:
    """Compute `n_draws` suprema of `values` by a matrix product, blocked so that the scores stay in cache.

    If `mirrored` is true, each draw averages sigma and -sigma, as radc's draws do.
    """
    n_functions, n_points = values.shape
    batch_size = max(64, min(4096, 2**24 // n_points))
    draws = []
    for first_draw in range(0, n_draws, batch_size):
        signs = draw_signs(n_points, min(batch_size, n_draws - first_draw), values.dtype, first_draw)
        block_maxima = []
        block_minima = []
        for start_row in range(0, n_functions, 1024):
            scores = values[start_row : start_row + 1024] @ signs
            block_maxima.append(scores.max(axis=0))
            if mirrored:
                block_minima.append(scores.min(axis=0))
        maxima = np.max(block_maxima, axis=0)
        draws.append((maxima - np.min(block_minima, axis=0)) / 2 if mirrored else maxima)
    return np.concatenate(draws) / n_points


def extrapolate_seconds(step: Callable[[int], object], n_steps: int) -> float:
    """Estimate the time of `n_steps` calls of `step` from the calls that complete in one second."""
    start = time.perf_counter()
    for n_completed in range(1, n_steps + 1):
        step(n_completed - 1)
        if time.perf_counter() - start > 1:
            break
    return (time.perf_counter() - start) * n_steps / n_completed


def estimate_enumeration_seconds(values: np.ndarray) -> float:
    """Estimate NumPy's time to enumerate `values`. One product covers sigma and -sigma, so the last sign is fixed."""
    n_points = values.shape[1]
    batch_size = 2 ** min(11, n_points - 1)
    signs = (1 - 2 * (np.arange(batch_size) >> np.arange(n_points)[:, None] & 1)).astype(values.dtype)

    def process_batch(batch_index: int) -> object:
        signs[11:] = 1 - 2 * (batch_index >> np.arange(n_points - 11)[:, None] & 1)
        blocks = (values[start_row : start_row + 128] @ signs for start_row in range(0, len(values), 128))
        extremes = np.array([(scores.max(axis=0), -scores.min(axis=0)) for scores in blocks])
        return extremes.max(axis=0).sum()

    return extrapolate_seconds(process_batch, 2 ** (n_points - 1) // batch_size)


def time_sampling(values: Any, n_draws: int = 2000) -> tuple[float, float]:
    """Return NumPy's and radc's times, in seconds, for `n_draws` draws on `values`."""
    converted = to_product_dtype(values)
    baseline_seconds = measure_seconds(lambda: compute_product_draws(converted, n_draws))
    radc_seconds = measure_seconds(lambda: radc.complexity(values, axis=1, method="monte-carlo", n_resamples=n_draws))
    return baseline_seconds, radc_seconds


def time_enumeration(values: np.ndarray) -> tuple[float, float]:
    """Return NumPy's and radc's times, in seconds, for the exact complexity of `values`."""
    baseline_seconds = estimate_enumeration_seconds(to_product_dtype(values))
    return baseline_seconds, measure_seconds(lambda: radc.complexity(values, axis=1, method="exact"))
