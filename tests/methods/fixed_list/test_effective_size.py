"""The effective sample size of a time series: golden values, coverage, invariance and memory."""

import dask.array as da
import formulas
import numpy as np
import pytest
import scipy.signal
from helpers import measure_peak_bytes, to_golden_value

import radc
from radc._methods.fixed_list import marginal_tests, ranks

SERIES = {"axis": 1, "method": "sign-flip", "autocorrelated": True, "rng": 0}
SHAPE = 100, 1000
TIME = np.arange(1024)
NOISE = np.array([(TIME**3 // (7 + row)) % 101 / 100 for row in range(4)])
LOSSES = np.array([TIME < 0, TIME // 6 == 20, TIME // 3 == 99, TIME < 0])
GOLDEN_CASES = {
    "noise": (NOISE, [882.02139] * 4, 0),
    "drift": (NOISE + 0.05 * np.cos(TIME / 200 + np.arange(4)[:, None]), [67.989461] * 4, 0),
    "clustered losses": (NOISE / 100 - LOSSES, [342.542671, 182.139485, 342.542671, 342.542671], 0.994314),
}


def draw_drift(rng, shape=SHAPE):
    """Return stationary AR(0.99) rows with variance 1."""
    shocks = rng.standard_normal(shape)
    shocks[:, 1:] *= np.sqrt(1 - 0.99**2)
    return scipy.signal.lfilter([1], [1, -0.99], shocks)


def draw_regimes(rng):
    """Return stationary Markov chains on -1 and 1, with a mean duration of 200 points in a state."""
    return rng.choice([-1, 1], (SHAPE[0], 1)) * (-1) ** (rng.random(SHAPE) < 1 / 200).cumsum(axis=1)


def draw_clustered_losses(rng, noise):
    return 0.02 + rng.uniform(-noise, noise, SHAPE) - np.repeat(rng.random((SHAPE[0], 200)) < 0.02, 5, axis=1)


@pytest.fixture
def point_test_arguments(monkeypatch):
    """The arguments of each call of `build_effective_size_tests`."""
    calls, build_tests = [], marginal_tests.build_effective_size_tests

    def record_call(*arguments):
        calls.append(arguments)
        return build_tests(*arguments)

    monkeypatch.setattr(marginal_tests, "build_effective_size_tests", record_call)
    return calls


@pytest.mark.parametrize("is_paired", [False, True])
@pytest.mark.parametrize("name", GOLDEN_CASES)
def test_effective_sizes_match_golden_values(name, is_paired, point_test_arguments):
    values, expected_sizes, expected_peak = GOLDEN_CASES[name]
    sizes, peak = formulas.compute_effective_sizes(values, [256] * 4)
    assert formulas.to_floats(*sizes, peak) == pytest.approx([*expected_sizes, expected_peak], abs=1e-6)
    benchmark = NOISE[0, ::-1] if is_paired else 0
    radc.beats(values + benchmark, benchmark, greater_is_better=True, value_range=(-9, 9), **SERIES)
    [(*_, actual_sizes)] = point_test_arguments
    assert actual_sizes == pytest.approx(expected_sizes, abs=1e-6)


def test_extrapolated_limits_reach_shared_peak(point_test_arguments):
    # More noise keeps the two losses from dominating their rows, which would raise.
    values = NOISE / 8 - LOSSES
    _, expected_peak = formulas.compute_effective_sizes(values, [256] * 4)
    assert expected_peak > 0.9
    radc.bounds(values, **SERIES)
    [(_, _, extrapolated, _)] = point_test_arguments
    distances = np.array(list(extrapolated.values())) * values.std(axis=1)
    np.testing.assert_allclose(distances[:, [0, 3]], float(expected_peak), rtol=1e-12)  # the rows without a loss


def test_bool_rows_use_effective_size():
    values = NOISE + 0.1 * np.cos(TIME / 200 + np.arange(4)[:, None]) > 0.5
    sizes, _ = formulas.compute_effective_sizes(values, [256] * 4)
    assert max(sizes) < 200
    expected = [
        formulas.compute_gaffke_upper_limit(row * 1.0, 1, 0.025 / 4, size)
        for row, size in zip(values, sizes, strict=True)
    ]
    assert radc.bounds(values, n_resamples=1, **SERIES).high == to_golden_value(formulas.to_floats(*expected))


def test_untested_rows_do_not_change_sizes(point_test_arguments):
    values = GOLDEN_CASES["drift"][0]
    expected_sizes, _ = formulas.compute_effective_sizes(values, [64] * 4)  # the trend halves the blocks twice
    untested_rows = [np.ones(1024), TIME, np.full(1024, np.nan), np.where(TIME < 20, NOISE[0], np.nan)]
    radc.bounds([*values, *untested_rows], nan_policy="omit", **SERIES)
    [(*_, sizes)] = point_test_arguments
    assert sizes[:4] == pytest.approx(formulas.to_floats(*expected_sizes), rel=1e-10)


ZERO_MEAN_POPULATIONS = {
    "drift": (lambda rng: rng.standard_normal(SHAPE) + 0.1 * draw_drift(rng), None),
    "regime switching": (lambda rng: rng.standard_normal(SHAPE) + 0.1 * draw_regimes(rng), None),
    "clustered losses": (lambda rng: draw_clustered_losses(rng, 0.2), None),
    "clustered losses, with a range": (lambda rng: draw_clustered_losses(rng, 0.01), (-1.1, 0.1)),
}


@pytest.mark.parametrize("name", ZERO_MEAN_POPULATIONS)
def test_coverage_of_values_and_differences(name):
    (draw, value_range), rng = ZERO_MEAN_POPULATIONS[name], np.random.default_rng(0)
    options = SERIES | {"value_range": value_range, "n_resamples": 199}
    n_misses = n_false_rejections = 0
    for _ in range(30):
        values, benchmark = draw(rng), rng.uniform(-0.01, 0.01, SHAPE[1])
        result = radc.bounds(values, **options)
        n_misses += ((result.low > 0) | (result.high < 0)).any()
        n_false_rejections += radc.beats(
            values + benchmark, benchmark, greater_is_better=True, **options
        ).significant.any()
    assert max(n_misses, n_false_rejections) <= 3


def test_coverage_of_bool_rows():
    rng = np.random.default_rng(1)
    samples = (rng.random(SHAPE) < 0.5 + 0.05 * draw_regimes(rng) for _ in range(30))
    results = (radc.bounds(values, n_resamples=199, **SERIES) for values in samples)
    assert sum(((result.low > 0.5) | (result.high < 0.5)).any() for result in results) <= 3


@pytest.mark.parametrize("kind", ["bool", "range", "no range"])
@pytest.mark.parametrize("drift_scale", [0, 0.2])
def test_prefilter_pvalues_are_lower_bounds(kind, drift_scale, monkeypatch):
    """`iterate_pooled_pvalues` skips baselines based on these p-values, so they must be lower bounds."""
    rng, iterate_pooled, tables = np.random.default_rng(2), ranks.iterate_pooled_pvalues, np.ones((2, 20 * 20))

    def record_pvalues(method, *arguments):
        sources = ranks.iterate_pairwise_pvalues(*arguments), iterate_pooled(method, *arguments)
        for table, batches in zip(tables, sources, strict=True):
            for indices, pvalues in batches:
                table[indices] = pvalues
        return []

    monkeypatch.setattr(ranks, "iterate_pooled_pvalues", record_pvalues)
    monkeypatch.setattr(ranks, "PVALUE_CUTOFF_FACTOR", np.inf)
    values = np.linspace(0, 1, 20)[:, None] + rng.standard_normal((20, 600)) + drift_scale * draw_drift(rng, (20, 600))
    value_range = (-7, 7) if kind == "range" else None
    radc.best_of(values > 1 if kind == "bool" else values, greater_is_better=True, value_range=value_range, **SERIES)
    prefilter_pvalues, pvalues = tables
    is_small = pvalues < 0.05
    assert is_small.sum() > 10
    assert (prefilter_pvalues[is_small] <= pvalues[is_small] * (1 + 1e-9)).all()


def test_result_is_independent_of_workers_and_tiles(monkeypatch):
    rng = np.random.default_rng(3)
    values = rng.standard_normal(SHAPE) + 0.1 * draw_drift(rng)
    values[np.arange(SHAPE[1]) < rng.integers(960, size=(SHAPE[0], 1))] = np.nan
    options = SERIES | {"nan_policy": "omit", "n_resamples": 1, "value_range": (-9, 9)}
    expected = radc.bounds(values, **options).high
    monkeypatch.setattr("radc._tuning.SCORE_TILE_ENTRIES", 10_000)
    monkeypatch.setattr("radc._tuning.MAX_RETAINED_BYTES", 1)
    monkeypatch.setattr("radc._tuning.THREAD_START_NS", 1)
    serial, parallel = (radc.bounds(values, workers=n_workers, **options).high for n_workers in (1, 3))
    np.testing.assert_array_equal(serial, parallel)
    np.testing.assert_allclose(serial, expected, rtol=1e-9)
    np.testing.assert_allclose(
        radc.bounds(da.from_array(values, chunks=(60, 600)), **options).high, expected, rtol=1e-9
    )


def test_memory_per_function_is_bounded(monkeypatch):
    values = np.random.default_rng(4).standard_normal((40_000, 32), np.float32)
    values[::3, 0] = np.nan
    options = SERIES | {"greater_is_better": True, "nan_policy": "omit", "n_resamples": 8, "workers": 1}
    monkeypatch.setattr("radc._tuning.SCORE_TILE_ENTRIES", 2**14)
    monkeypatch.setattr("radc._tuning.MAX_RETAINED_BYTES", 1)
    radc.best_of(values[:9], **options)  # trigger the lazy imports before measuring
    assert measure_peak_bytes(lambda: radc.best_of(values, **options)) < 8 * 45 * len(values) + 500_000
