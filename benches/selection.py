"""Comparison of `beats` and `best_of` with arch's SPA, StepM and MCS, on the same data and number of draws."""

import functools
import time
from collections.abc import Callable

import numpy as np

import radc
from benches import classes
from benches.measure import format_duration, measure_seconds, print_comparison, print_header, print_row

N_FUNCTIONS = 50
N_BETTER = 10
N_POINTS = 1000
N_DRAWS = 1000
N_TRIALS = 200
EFFECT_SIZE = 0.1  # The mean of the better functions, in standard deviations.


def draw_gains(rng: np.random.Generator, skewed: bool, n_points: int = N_POINTS) -> np.ndarray:
    """Return `n_points` rows of gains with mean 0, variance 1 and correlation 1/2. `skewed` adds rare large losses."""
    shape = n_points, N_FUNCTIONS + 1
    noise = (np.exp(0.5) - rng.lognormal(size=shape)) / 2.1612 if skewed else rng.standard_normal(shape)
    return (noise[:, :1] + noise[:, 1:]) / np.sqrt(2)


def run_radc(call: Callable[..., object], attribute: str, values: np.ndarray, **options: object) -> np.ndarray:
    result = call(values, axis=0, greater_is_better=True, method="sign-flip", n_resamples=N_DRAWS, rng=0, **options)
    return getattr(result, attribute)


def run_spa(values: np.ndarray) -> np.ndarray:
    """Test whether any column of `values` has a positive mean. SPA does not identify the column."""
    from arch.bootstrap import SPA

    test = SPA(np.zeros(len(values)), -values, reps=N_DRAWS, seed=0)
    test.compute()
    return np.array([test.pvalues["consistent"] <= 0.05])


def run_stepm(values: np.ndarray) -> np.ndarray:
    from arch.bootstrap import StepM

    test = StepM(np.zeros(len(values)), -values, size=0.05, reps=N_DRAWS, seed=0)
    test.compute()
    return np.isin(np.arange(values.shape[1]), test.superior_models)


def run_mcs(values: np.ndarray) -> np.ndarray:
    from arch.bootstrap import MCS

    test = MCS(-values, size=0.05, reps=N_DRAWS, seed=0)
    test.compute()
    return np.isin(np.arange(values.shape[1]), test.included)


BEATS = functools.partial(run_radc, radc.beats, "significant", benchmark=0)
BEST = functools.partial(run_radc, radc.best_of, "contenders")
SUPERIORITY_TESTS = {
    "`beats`": BEATS,
    "`beats`, autocorrelated": functools.partial(BEATS, autocorrelated=True),
    "arch SPA": run_spa,
    "arch StepM": run_stepm,
}
SELECTION_PROCEDURES = {
    "`best_of`": BEST,
    "`best_of`, autocorrelated": functools.partial(BEST, autocorrelated=True),
    "arch MCS": run_mcs,
}


def run_trials(
    procedure: Callable[[np.ndarray], np.ndarray], skewed: bool, effect_size: float
) -> tuple[np.ndarray, str]:
    """Return the results of `procedure` on seeded samples, and its median time. Skip samples that it rejects."""
    results = []
    times = []
    for seed in range(N_TRIALS):
        values = draw_gains(np.random.default_rng(seed), skewed) + effect_size * (np.arange(N_FUNCTIONS) < N_BETTER)
        start = time.perf_counter()
        try:
            results.append(procedure(values))
        except ValueError:
            continue
        times.append(time.perf_counter() - start)
    return np.array(results), format_duration(float(np.median(times)))


def draw_planted_returns(rng: np.random.Generator) -> np.ndarray:
    """Return five years of daily gains from `rng`, in which the first function has an annual Sharpe ratio of 1.2."""
    values = draw_gains(rng, skewed=False, n_points=5 * 252)
    values[:, 0] += 1.2 / np.sqrt(252)
    return values


def print_power() -> None:
    print_header("A planted Sharpe ratio of 1.2", "Found alone", f"Found among {N_FUNCTIONS} rules")
    samples = [draw_planted_returns(np.random.default_rng(seed)) for seed in range(N_TRIALS)]
    for name in ("`beats`, autocorrelated", "arch StepM"):
        significant = [
            [SUPERIORITY_TESTS[name](values[:, :n_rules])[0] for values in samples] for n_rules in (1, N_FUNCTIONS)
        ]
        print_row(name, *(f"{fraction:.0%}" for fraction in np.mean(significant, axis=1)))


def main() -> None:
    print_power()
    distributions = {"normal": False, "skewed": True}
    print_header(
        "Against 0", "Gains", "Time", "Any found under the null", "Any found", "Better ones found", "Completed"
    )
    for distribution, skewed in distributions.items():
        for name, procedure in SUPERIORITY_TESTS.items():
            null_significant, elapsed_seconds = run_trials(procedure, skewed, 0)
            significant, _ = run_trials(procedure, skewed, EFFECT_SIZE)
            power = f"{significant[:, :N_BETTER].mean():.0%}" if significant.shape[1] > 1 else ""
            print_row(
                name,
                distribution,
                elapsed_seconds,
                f"{null_significant.any(axis=1).mean():.1%}",
                f"{significant.any(axis=1).mean():.0%}",
                power,
                len(null_significant),
            )
    print_header("Contenders", "Gains", "Time", "A given best one dropped", "Worse ones dropped", "Completed")
    for distribution, skewed in distributions.items():
        for name, procedure in SELECTION_PROCEDURES.items():
            contenders, elapsed_seconds = run_trials(procedure, skewed, EFFECT_SIZE)
            print_row(
                name,
                distribution,
                elapsed_seconds,
                f"{1 - contenders[:, 0].mean():.1%}",
                f"{1 - contenders[:, N_BETTER:].mean():.0%}",
                len(contenders),
            )

    print_header("S&P 500 rules against 0", "arch StepM, once", "radc", "Ratio")
    rules = classes.load_trading_rules().T
    start = time.perf_counter()
    run_stepm(rules)
    baseline_seconds = time.perf_counter() - start
    for name in list(SUPERIORITY_TESTS)[:2]:
        print_comparison(name, baseline_seconds, measure_seconds(functools.partial(SUPERIORITY_TESTS[name], rules)))
