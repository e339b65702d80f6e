"""Each bound's half-width and miss rate at 95% confidence, on populations whose means are known.

A real class's population is its own data set, sampled with replacement.
"""

import collections
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.signal

import radc
from benches import classes
from benches.measure import print_header, print_row

DELTA = 0.05
N_POINTS = 1000
N_TRIALS = 400
N_SERIES_TRIALS = 200
SHAPE = 500, N_POINTS  # The shape of a simulated class.
SPIKE_PROBABILITY = 3e-4
BEST_ROW_METHODS = "`rademacher`", "`auto`"
COLUMNS = [
    "`union`",
    "`sign-flip`",
    "`sign-flip`, no range",
    "`auto`",
    "`counting`",
    "`rademacher`",
    "`mcdiarmid`",
    "Hoeffding union",
    "Anti-Serum",
]


class Population(NamedTuple):
    draw_sample: Callable[[np.random.Generator], np.ndarray]
    means: np.ndarray | float
    value_range: tuple[float, float] | None
    is_time_series: bool = False


def build_bootstrap_population(values: np.ndarray, value_range: tuple[float, float]) -> Population:
    columns = np.ascontiguousarray(values.T)
    return Population(
        lambda rng: columns[rng.integers(len(columns), size=N_POINTS)].T, values.mean(axis=1), value_range
    )


def build_stationary_bootstrap_population(values: np.ndarray, mean_block_length: int) -> Population:
    """Resample `values` by Politis and Romano's stationary bootstrap, which preserves dependence within blocks."""
    columns = np.ascontiguousarray(values.T)
    day_indices = np.arange(N_POINTS)

    def draw_sample(rng: np.random.Generator) -> np.ndarray:
        block_indices = np.cumsum(rng.random(N_POINTS) < 1 / mean_block_length)
        return columns[(rng.integers(len(columns), size=N_POINTS + 1)[block_indices] + day_indices) % len(columns)].T

    return Population(draw_sample, values.mean(axis=1), None, is_time_series=True)


def add_missing_values(
    population: Population, draw_missing_mask: Callable[[np.random.Generator], np.ndarray]
) -> Population:
    return population._replace(
        draw_sample=lambda rng: np.where(draw_missing_mask(rng), np.nan, population.draw_sample(rng))
    )


def draw_late_start_mask(rng: np.random.Generator) -> np.ndarray:
    return np.arange(N_POINTS) < rng.integers(0.9 * N_POINTS, size=(SHAPE[0], 1))


def draw_autoregressive(rng: np.random.Generator, ar_coefficient: float, skewed: bool = False) -> np.ndarray:
    """Return AR(1) rows with variance 1, after a burn-in. If `skewed`, shocks are small gains and rare large losses."""
    shape = SHAPE[0], 2 * N_POINTS
    shocks = 1 - rng.exponential(size=shape) if skewed else rng.standard_normal(shape)
    return scipy.signal.lfilter([math.sqrt(1 - ar_coefficient**2)], [1, -ar_coefficient], shocks)[:, N_POINTS:]


def draw_rare_losses(
    rng: np.random.Generator, probability: float, run_length: int, n_rows: int = SHAPE[0], noise: float = 0.01
) -> np.ndarray:
    """Return uniform noise, minus 1 in each block of `run_length` days that has a loss, with `probability`."""
    losses = np.repeat(rng.random((n_rows, N_POINTS // run_length)) < probability, run_length, axis=1)
    return rng.uniform(-noise, noise, losses.shape) - losses


def draw_drift(rng: np.random.Generator, n_drifts: int, ar_coefficient: float, n_rows: int = SHAPE[0]) -> np.ndarray:
    """Return stationary AR(1) rows with variance 1 in the first `n_drifts` of `n_rows` rows, and zeros in the rest."""
    drift = np.zeros((n_rows, N_POINTS))
    shocks = rng.standard_normal((n_drifts, N_POINTS))
    shocks[:, 1:] *= math.sqrt(1 - ar_coefficient**2)
    drift[:n_drifts] = scipy.signal.lfilter([1], [1, -ar_coefficient], shocks)
    return drift


def draw_regimes(rng: np.random.Generator, mean_duration: int, shape: tuple[int, int] = SHAPE) -> np.ndarray:
    """Return stationary Markov chains on -1 and 1, which switch state after `mean_duration` points on average."""
    switches = rng.random(shape) < 1 / mean_duration
    switches[:, 0] = rng.random(shape[0]) < 0.5
    return np.where(np.logical_xor.accumulate(switches, axis=1), 1.0, -1.0)


def draw_correlated_drift(rng: np.random.Generator) -> np.ndarray:
    """Return 50 rows whose noise has correlation 0.8, each with its own drift."""
    noise = rng.standard_normal((51, N_POINTS))
    return math.sqrt(0.8) * noise[0] + math.sqrt(0.2) * noise[1:] + 0.1 * draw_drift(rng, 50, 0.99, 50)


def draw_short_skewed_series(rng: np.random.Generator) -> np.ndarray:
    """Return 200 AR(0.5) rows of 60 points, whose shocks are lognormal losses with mean 0."""
    return scipy.signal.lfilter([1], [1, -0.5], math.exp(0.5) - rng.lognormal(size=(200, 100)))[:, 40:]


def draw_overlapping_sums(rng: np.random.Generator, n_days: int) -> np.ndarray:
    totals = rng.standard_normal((SHAPE[0], N_POINTS + n_days)).cumsum(axis=1)
    return totals[:, n_days:] - totals[:, :-n_days]


def draw_rare_spikes(rng: np.random.Generator) -> np.ndarray:
    """Return rows from `rng` that all spike at the same points, so rarely that most samples contain no spike."""
    return np.where(rng.random(N_POINTS) < SPIKE_PROBABILITY, 1, rng.random(SHAPE) / 100)


def generate_populations() -> Iterator[tuple[str, Population]]:
    thresholds = np.linspace(0, 1, 2000)
    rules = classes.load_trading_rules()
    skewed = Population(lambda rng: rng.random(SHAPE) ** 49, 0.02, (0, 1))
    yield "digit errors", build_bootstrap_population(classes.load_digit_errors(), (0, 1))
    yield "cancer stumps", build_bootstrap_population(classes.load_cancer_stumps() > 0, (0, 1))
    yield "S&P 500 rules", build_bootstrap_population(rules, (-0.25, 0.25))
    yield "thresholds", Population(lambda rng: rng.random(N_POINTS) < thresholds[:, None], thresholds, (0, 1))
    yield "uniform", Population(lambda rng: rng.random(SHAPE), 0.5, (0, 1))
    yield "skewed", skewed
    yield "skewed, 5% missing", add_missing_values(skewed, lambda rng: rng.random(SHAPE) < 0.05)
    yield "skewed, late starts", add_missing_values(skewed, draw_late_start_mask)
    yield "rare events", Population(lambda rng: rng.random(SHAPE) < 0.005, 0.005, (0, 1))
    yield "lognormal", Population(lambda rng: rng.lognormal(size=SHAPE), math.exp(0.5), None)
    yield "t(3)", Population(lambda rng: rng.standard_t(3, SHAPE), 0, None)
    # With no range, this breaks an assumption that no sample can check.
    yield "unseen spikes", Population(draw_rare_spikes, 0.005 + SPIKE_PROBABILITY * 0.995, (0, 1))


def generate_series_populations() -> Iterator[tuple[str, Population]]:
    def build_series(
        draw_sample: Callable[[np.random.Generator], np.ndarray],
        mean: float = 0,
        value_range: tuple[float, float] | None = None,
    ) -> Population:
        return Population(draw_sample, mean, value_range, is_time_series=True)

    def add_noise(draw_signal: Callable[[np.random.Generator], np.ndarray], n_rows: int = SHAPE[0]) -> Population:
        return build_series(lambda rng: rng.standard_normal((n_rows, N_POINTS)) + 0.1 * draw_signal(rng))

    rules = classes.load_trading_rules()
    gains = build_series(lambda rng: draw_autoregressive(rng, 0.5, skewed=True))
    loss_range = -1.01, 0.01
    yield "white noise", build_series(lambda rng: rng.standard_normal(SHAPE))
    yield "AR(0.9)", build_series(lambda rng: draw_autoregressive(rng, 0.9))
    yield "5-day overlaps", build_series(lambda rng: draw_overlapping_sums(rng, 5))
    yield "20-day overlaps", build_series(lambda rng: draw_overlapping_sums(rng, 20))
    yield "skewed AR(0.5) gains", gains
    yield "skewed AR(0.5) gains, late starts", add_missing_values(gains, draw_late_start_mask)
    yield "S&P 500 rules, block bootstrap", build_stationary_bootstrap_population(rules, 250)
    yield (
        "their 20-day sums, block bootstrap",
        build_stationary_bootstrap_population(scipy.signal.convolve(rules, np.ones((1, 20)), "valid"), 250),
    )
    yield "rare losses", build_series(lambda rng: draw_rare_losses(rng, 0.003, 1), -0.003, loss_range)
    yield "bursts of rare losses", build_series(lambda rng: draw_rare_losses(rng, 0.02, 5), -0.02, loss_range)
    yield (
        "bursts of rare losses, more noise, no range",
        build_series(lambda rng: draw_rare_losses(rng, 0.02, 5, noise=0.2), -0.02),
    )
    yield "regime switching", add_noise(lambda rng: draw_regimes(rng, 200))
    yield "drift in every function", add_noise(lambda rng: draw_drift(rng, SHAPE[0], 0.99))
    yield "one drift common to all", add_noise(lambda rng: draw_drift(rng, 1, 0.99, 1))
    yield "drift in a tenth of the functions", add_noise(lambda rng: draw_drift(rng, SHAPE[0] // 10, 0.99))
    yield "drift in 50 correlated functions", build_series(draw_correlated_drift)
    yield "drift in a single function", add_noise(lambda rng: draw_drift(rng, 1, 0.99, 1), n_rows=1)
    yield "lognormal AR(0.5) losses, 60 points", build_series(draw_short_skewed_series)
    yield "pass/fail in runs of 40, 300 points", build_series(lambda rng: draw_regimes(rng, 40, (1, 300)) > 0, 0.5)
    # These break an assumption that no sample can check.
    yield "drift slower than the sample", add_noise(lambda rng: draw_drift(rng, SHAPE[0], 0.9999))
    yield (
        "bursts of rare losses, a single function",
        build_series(lambda rng: draw_rare_losses(rng, 0.01, 10, n_rows=1), -0.01, loss_range),
    )


def build_method_options(population: Population, values: np.ndarray) -> dict[str, dict[str, Any]]:
    """Map each method that applies to `values` and `population` to its options. Bool data always have a range."""
    methods = ["union", "sign-flip"]
    common_options = {"value_range": population.value_range}
    if np.isnan(values).any():
        common_options["nan_policy"] = "omit"
    else:
        methods += ["auto", "counting", "rademacher", "mcdiarmid"]
    if population.is_time_series:
        return {"autocorrelated": common_options | {"method": "sign-flip", "autocorrelated": True}}
    by_method = {
        f"`{method}`": common_options | {"method": method} for method in methods if population.value_range is not None
    }
    if "`auto`" in by_method:
        by_method["`auto`"]["functions"] = "whole-class"
    if values.dtype != bool:
        by_method["`sign-flip`, no range"] = common_options | {"method": "sign-flip", "value_range": None}
    return by_method


def compute_margins(
    values: np.ndarray, population: Population, rng: np.random.Generator
) -> dict[str, np.ndarray | None]:
    """Map each method to the distances from the means of `values` to its lower and upper confidence limits.

    A method that raises ValueError maps to None.
    """
    by_method = {}
    value_range = population.value_range
    for name, options in build_method_options(population, values).items():
        try:
            result = radc.bounds(values, axis=1, n_resamples=500, rng=rng, **options)
            by_method[name] = np.array([result.mean - result.low, result.high - result.mean])
        except ValueError:
            by_method[name] = None
    if population.is_time_series or np.isnan(values).any():
        return by_method
    # The Anti-Serum (Paleologo) is one-sided, so each side gets half of delta.
    rate = math.log(4 / DELTA) / N_POINTS
    union_rate = math.log(2 * len(values) / DELTA) / N_POINTS
    if value_range is None:  # its form for Sharpe ratios, in units of each row's standard deviation
        row_stds = values.std(axis=1)
        complexity = radc.complexity(values / row_stds[:, None], axis=1, n_resamples=500, rng=rng).value
        haircut = row_stds * (
            2 * complexity + 3 * math.sqrt(2 * rate) + math.sqrt(2 * (union_rate + math.log(2) / N_POINTS))
        )
    else:  # its proved form for bounded values, which is tightest when centered on the middle of the range
        half_range = (value_range[1] - value_range[0]) / 2
        complexity = radc.complexity(values, axis=1, n_resamples=500, rng=rng).value
        haircut = 2 * complexity + 3 * half_range * math.sqrt(2 * rate)
        by_method["Hoeffding union"] = np.full((2, len(values)), half_range * math.sqrt(2 * union_rate))
    by_method["Anti-Serum"] = np.broadcast_to(haircut, (2, len(values)))
    return by_method


def format_cell(outcomes: list[tuple[float, bool] | None], quantile: float) -> str:
    completed = [outcome for outcome in outcomes if outcome is not None]
    if not completed:
        return "rejected" if outcomes else ""
    width, missed = np.mean(completed, axis=0)
    rejected_text = (
        f", {1 - len(completed) / len(outcomes):.0%} rejected" if len(completed) < 0.995 * len(outcomes) else ""
    )
    return f"{width / quantile:.2f} ({missed:.1%}{rejected_text})"


def simulate_population(
    population: Population, n_trials: int, rng: np.random.Generator
) -> tuple[list[str], dict[str, str], str]:
    """Return the number of functions and the true quantile, each method's cell, and the widths of the best row."""
    deviations = []
    outcomes = collections.defaultdict(list)
    best_widths = collections.defaultdict(list)
    for _ in range(n_trials):
        values = population.draw_sample(rng)
        means = np.nanmean(values, axis=1)
        errors = means - population.means
        deviations.append(abs(errors).max())
        for method, margins in compute_margins(values, population, rng).items():
            if margins is None:
                outcomes[method].append(None)
                continue
            widths = margins.mean(axis=0)
            missed = (np.array([errors, -errors]) > margins + 1e-12).any()
            outcomes[method].append((widths[np.isfinite(widths)].max(), missed))
            best_widths[method].append(2 * widths[means.argmin()])
    quantile = np.quantile(deviations, 1 - DELTA)
    best = " to ".join(f"{np.mean(best_widths[method]):.3f}" for method in BEST_ROW_METHODS if best_widths[method])
    cells = {method: format_cell(method_outcomes, quantile) for method, method_outcomes in outcomes.items()}
    return [f"{len(values):,}", f"{quantile:.3g}"], cells, best


def print_series_table() -> None:
    print(
        f"\nThe widest finite half-width over the true quantile (fraction of {N_SERIES_TRIALS} samples with any miss)"
    )
    print_header("Time series", "Functions", "True 95% quantile", "`sign-flip`, autocorrelated")
    for name, population in generate_series_populations():
        description, cells, _ = simulate_population(population, N_SERIES_TRIALS, np.random.default_rng(0))
        print_row(name, *description, cells["autocorrelated"])


def main() -> None:
    print(f"\nThe widest finite half-width over the true quantile (fraction of {N_TRIALS} samples with any miss)")
    print_header(
        "Class", "Functions", "True 95% quantile", *COLUMNS, f"Width of the best row, {' to '.join(BEST_ROW_METHODS)}"
    )
    rng = np.random.default_rng(0)
    for name, population in generate_populations():
        description, cells, best = simulate_population(population, N_TRIALS, rng)
        print_row(name, *description, *(cells.get(method, "") for method in COLUMNS), best)
    print_series_table()
