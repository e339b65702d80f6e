"""The width and miss rate of both 95% intervals for the true complexity.

A real class's population is its own data set, sampled with replacement. The true complexity and the real spread, which
is the width of the central 95% of the empirical complexities, come from separate samples.
"""

from collections.abc import Callable, Iterator

import numpy as np

import radc
from benches import classes
from benches.measure import format_number, print_header, print_row

N_POINTS = 1000
N_FUNCTIONS = 100
N_RESAMPLES = 2000
N_TRIALS = 200
N_REFERENCE_SAMPLES = 2000
METHODS = "rademacher", "subsampling"

type SampleFactory = Callable[[np.random.Generator], np.ndarray]  # Returns a row for each point.


def build_bootstrap_factory(values: np.ndarray) -> SampleFactory:
    """Return a factory that resamples the points of N_FUNCTIONS evenly spaced rows of `values`."""
    columns = np.ascontiguousarray(values[np.linspace(0, len(values) - 1, N_FUNCTIONS).astype(int)].T)
    return lambda rng: columns[rng.integers(len(columns), size=N_POINTS)]


def draw_spikes(rng: np.random.Generator) -> np.ndarray:
    """Return values below 0.001, except at one point in N_POINTS on average. So 37% of samples have no spike."""
    values = 0.001 * rng.random((N_POINTS, N_FUNCTIONS))
    is_spike = rng.random(N_POINTS) < 1 / N_POINTS
    values[is_spike] = rng.integers(2, size=(is_spike.sum(), N_FUNCTIONS))
    return values


def draw_shattered(rng: np.random.Generator) -> np.ndarray:
    """Return features whose unit L-infinity ball shatters a tenth of the points, and is 0 on the rest."""
    points = np.flatnonzero(rng.random(N_POINTS) < 0.1)
    features = np.zeros((N_POINTS, len(points)), bool)
    features[points, np.arange(len(points))] = True
    return features


def iterate_populations() -> Iterator[tuple[str, Callable[[np.random.Generator], object], dict[str, object]]]:
    """Yield each population's name, its sample factory and the arguments of `true_complexity`."""
    unit = {"axis": 0, "value_range": (0, 1)}
    yield "Breast cancer stumps", build_bootstrap_factory(classes.load_cancer_stumps() > 0), unit
    yield "Ridge losses", build_bootstrap_factory(classes.make_model_losses(N_FUNCTIONS, 10_000)), unit
    features = build_bootstrap_factory(classes.make_random_features(N_FUNCTIONS, 10_000))
    yield "Random features", features, {"axis": 0, "value_range": (-1, 1)}
    yield "Rare events", lambda rng: rng.random((N_POINTS, N_FUNCTIONS)) < 1e-4, unit
    yield "Unseen spikes", draw_spikes, unit
    yield (
        "A tenth shattered",
        lambda rng: radc.classes.linear(draw_shattered(rng), norm=np.inf),
        {"value_range": (-1, 1)},
    )


def main() -> None:
    print(f"\n{N_TRIALS} samples of {N_POINTS} points, {N_RESAMPLES} draws: mean width over the real spread (misses)")
    print_header("Class", *(f"`{method}`" for method in METHODS))
    for name, draw_sample, arguments in iterate_populations():
        rng = np.random.default_rng(0)
        shared = {"n_resamples": N_RESAMPLES, "rng": rng, "workers": 1}
        reference = radc.expected_complexity(
            draw_sample, axis=arguments.get("axis"), n_samples=N_REFERENCE_SAMPLES, **shared
        )
        spread = np.ptp(np.quantile(reference.samples, [0.025, 0.975]))
        endpoints = np.empty((len(METHODS), 2, N_TRIALS))
        for trial in range(N_TRIALS):
            sample = draw_sample(rng)
            for index, method in enumerate(METHODS):
                result = radc.true_complexity(sample, method=method, autocorrelated=False, **arguments, **shared)
                endpoints[index, :, trial] = result.low, result.high
        cells = []
        for low, high in endpoints:
            miss_rate = np.mean((reference.value < low) | (reference.value > high))
            cells.append(f"{format_number(np.mean(high - low) / spread, 2)} ({miss_rate:.1%})")
        print_row(name, *cells)
