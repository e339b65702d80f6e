"""Benchmark against the fastest alternatives. A library that is not installed is reported and skipped."""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats

import radc
from benches import classes, selection
from benches.baselines import compute_product_draws, draw_signs, estimate_enumeration_seconds
from benches.measure import format_duration, format_number, measure_seconds, print_comparison, print_header, print_row

Sampler = Callable[[int], object]
Oracle = Callable[[np.ndarray], np.ndarray]  # Maps signs of shape (n_points, n_draws) to suprema.


def check_installed(module: str) -> bool:
    if importlib.util.find_spec(module) is None:
        print(f"({module} is not installed)")
        return False
    return True


def build_torch_oracle(values: np.ndarray, dtype_name: str) -> Oracle:
    import torch

    dtype = getattr(torch, dtype_name)
    step = abs(values).max() / 127 if dtype_name == "int8" else 1
    matrix = torch.from_numpy(np.rint(values / step) if dtype_name == "int8" else values).to(dtype)
    multiply = torch._int_mm if dtype_name == "int8" else torch.mm

    def compute_suprema(signs: np.ndarray) -> np.ndarray:
        columns = torch.from_numpy(signs).to(dtype)
        block_maxima = torch.stack([multiply(block, columns).amax(0) for block in matrix.split(1024)])
        return block_maxima.amax(0).double().numpy() * step / values.shape[1]

    return compute_suprema


def build_samplers(values: np.ndarray, installed_modules: set[str]) -> dict[str, tuple[Sampler, bool, Oracle | None]]:
    """Map each library to its sampler for `values`, whether a draw also uses -sigma, and its oracle, if any."""
    n_points = values.shape[1]
    values_float32 = values.astype(np.float32)
    samplers: dict[str, tuple[Sampler, bool, Oracle | None]] = {
        "radc": (
            lambda n: radc.complexity(values, axis=1, n_resamples=n),
            True,
            lambda signs: radc.suprema(values, signs.T, axis=1),
        ),
        "NumPy float64": (lambda n: compute_product_draws(values, n), False, None),
        "NumPy float32": (
            lambda n: compute_product_draws(values_float32, n),
            False,
            lambda signs: (values_float32 @ signs).max(0) / n_points,
        ),
        "NumPy float32, with -sigma": (lambda n: compute_product_draws(values_float32, n, mirrored=True), True, None),
    }
    if "torch" in installed_modules:
        for dtype_name in ("float32", "bfloat16", "int8"):
            oracle = build_torch_oracle(values, dtype_name)
            samplers[f"PyTorch {dtype_name}"] = (
                lambda n, oracle=oracle: oracle(draw_signs(n_points, n, np.int8)),
                False,
                oracle,
            )

    def run_permutation_test(n: int) -> Any:
        test = scipy.stats.permutation_test(
            (values,), np.mean, permutation_type="samples", n_resamples=n, batch=2, axis=1
        )
        return test.null_distribution.max(axis=1)

    samplers["scipy.stats.permutation_test"] = (run_permutation_test, False, None)
    if "ml4t" in installed_modules:
        from ml4t.diagnostic.evaluation.stats import rademacher_complexity

        table = np.ascontiguousarray(values.T)
        samplers["ml4t-diagnostic"] = (lambda n: rademacher_complexity(table, n_simulations=n), False, None)
    return samplers


def measure_seconds_per_draw(sampler: Sampler) -> float:
    """Return the time per draw of `sampler`, at 2,000 draws or at as many as take about two seconds."""
    count = 8
    while (elapsed_seconds := measure_seconds(lambda count=count: sampler(count))) < 0.5 and count < 2000:
        count = min(2000, max(2 * count, 8 * int(count / 8 / elapsed_seconds)))
    return elapsed_seconds / count


def compare_sampling(name: str, values: np.ndarray, installed_modules: set[str]) -> None:
    print_header(
        name, "Time per draw", "Against radc", "To a 0.1% standard error", "Against radc", "Largest error of a draw"
    )
    signs = draw_signs(values.shape[1], 64, np.float32)
    exact = (values @ signs.astype(float)).max(axis=0) / values.shape[1]
    draws = {mirrored: compute_product_draws(values, 4000, mirrored) for mirrored in (False, True)}
    radc_times = None
    for library, (sampler, mirrored, compute_suprema) in build_samplers(values, installed_modules).items():
        seconds_per_draw = measure_seconds_per_draw(sampler)
        times = np.array(
            [seconds_per_draw, seconds_per_draw * (draws[mirrored].std() / (1e-3 * draws[True].mean())) ** 2]
        )
        radc_times = times if radc_times is None else radc_times
        error = (
            "" if compute_suprema is None else f"{abs(compute_suprema(signs) - exact).max() / draws[True].mean():.0e}"
        )
        print_row(
            library,
            format_duration(times[0]),
            format_number(times[0] / radc_times[0]),
            format_duration(times[1]),
            format_number(times[1] / radc_times[1]),
            error,
        )


def build_gray_code_enumerator() -> Callable[[np.ndarray], float]:
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def enumerate_signs(columns: np.ndarray) -> float:
        """Flip one sign of `columns` per step. The last sign is fixed, since the minimum gives -sigma's maximum."""
        n_points, n_functions = columns.shape
        n_free_signs = n_points - 5
        total = 0.0
        for prefix in numba.prange(16):
            scores = -columns.sum(axis=0)
            for bit in range(4):
                scores += 2 * (prefix >> bit & 1) * columns[n_free_signs + bit]
            partial_sum = scores.max() - scores.min()
            for step in range(1, 1 << n_free_signs):
                bit = 0
                while not step >> bit & 1:
                    bit += 1
                column = columns[bit]
                change = -2.0 if step >> (bit + 1) & 1 else 2.0
                max_score, min_score = -1e300, 1e300
                for j in range(n_functions):
                    scores[j] += change * column[j]
                    max_score, min_score = max(max_score, scores[j]), min(min_score, scores[j])
                partial_sum += max_score - min_score
            total += partial_sum
        return total / 2**n_points / n_points

    return lambda values: enumerate_signs(np.ascontiguousarray(values.T))


def main() -> None:
    installed_modules = {module for module in ("torch", "numba", "ml4t") if check_installed(module)}
    compare_sampling("Normal, 10,000 x 1,000", classes.make_normal_matrix(), installed_modules)
    compare_sampling("S&P 500 rules", classes.load_trading_rules(), installed_modules)
    print_header("To a proved tolerance", "rtol", "Draws", "Time")
    for name, values in [("normal", classes.make_normal_matrix()), ("S&P 500 rules", classes.load_trading_rules())]:
        for rtol in (0.01, 0.003):
            estimate_complexity = functools.partial(radc.complexity, values, axis=1, rtol=rtol, rng=0)
            print_row(
                name,
                rtol,
                f"{estimate_complexity().n_resamples:,}",
                format_duration(measure_seconds(estimate_complexity)),
            )
    print_header("Exact", "Alternative", "radc", "Ratio")
    enumerate_signs = build_gray_code_enumerator() if "numba" in installed_modules else None
    for name, values in [
        ("normal", classes.make_normal_matrix(1000, 24)),
        ("correlated", classes.make_neuron_matrix(1000, 24)),
    ]:
        radc_seconds = measure_seconds(lambda values=values: radc.complexity(values, axis=1, method="exact"))
        print_comparison(f"{name}, 1,000 x 24: NumPy", estimate_enumeration_seconds(values), radc_seconds)
        if enumerate_signs is not None:
            assert np.isclose(enumerate_signs(values[:, :16]), radc.complexity(values[:, :16], axis=1).value, rtol=1e-9)
            print_comparison(
                f"{name}, 1,000 x 24: Numba Gray-code walk",
                measure_seconds(lambda values=values: enumerate_signs(values)),
                radc_seconds,
            )
    if check_installed("arch"):
        selection.main()
