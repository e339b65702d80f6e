"""Tests that results are invariant to dtype, container, row order and rounding noise."""

import itertools

import dask.array as da
import formulas
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import to_golden_value

import radc

INDICATORS = np.random.default_rng(0).random((12, 300)) < np.linspace(0, 0.5, 12)[:, None]
CONTAINERS = {
    "array": np.asarray,
    "frame": pd.DataFrame,
    "sparse": scipy.sparse.csr_array,
    "dask": lambda values: da.from_array(values, (2, 200)),
}
MAXIMIZE = {"axis": 1, "greater_is_better": True}
NO_RANGE = {"method": "sign-flip", "rng": 0}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("method", ["union", "sign-flip"])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.0, 1.0), (-0.1, 0.7), (0, 100)])
def test_values_at_range_limits_use_exact_tests(low, high, method, container):
    values, options = np.where(INDICATORS, high, low), {"axis": 1, "method": method, "rng": 0}
    data, range_options = CONTAINERS[container](values), {"value_range": (low, high), **options}
    actual, expected = radc.bounds(data, **range_options), radc.bounds(INDICATORS, **options)
    np.testing.assert_allclose(
        (np.array([actual.low, actual.high]) - low) / (high - low), [expected.low, expected.high]
    )
    for benchmark, bool_benchmark in ((values[5], INDICATORS[5]), (low + 0.2 * (high - low), 0.2)):
        actual = radc.beats(data, benchmark, greater_is_better=True, **range_options)
        np.testing.assert_allclose(
            actual.pvalues, radc.beats(INDICATORS, bool_benchmark, greater_is_better=True, **options).pvalues
        )


def test_binary_integers_use_exact_tests():
    unit_range = {"value_range": (0, 1)}
    assert radc.bounds([0] * 25, method="union", **unit_range).high[0] == to_golden_value(1 - 0.025 ** (1 / 25))
    wins = np.array([1] * 15 + [0] * 4)
    actual = radc.beats(wins, 1 - wins, greater_is_better=True, **unit_range).pvalues[0]
    assert actual == to_golden_value(float(formulas.compute_binomial_sf(15, 19, 0.5)))
    stream = radc.Stream(method="union", looks=[25], **unit_range)
    stream.update([[0] * 25], axis=1)
    assert stream.bounds().high[0] == to_golden_value(1 - 0.025 ** (1 / 25))


def test_exact_test_applies_per_row_at_declared_limits():
    values = np.zeros((3, 5000))
    values[1, -1], values[2, -1] = 1e-300, 1
    result = radc.bounds(values, axis=1, value_range=(0, 1), method="union", alternative="less")
    assert result.high[0] == to_golden_value(1 - (0.05 / 3) ** (1 / 5000))
    assert result.high[1] == to_golden_value(formulas.compute_gaffke_upper_limit(np.zeros(5000), 1, 0.05 / 3))
    wider = radc.bounds(values[2], value_range=(0, 2), method="union", alternative="less")
    assert wider.high[0] == to_golden_value(formulas.compute_gaffke_upper_limit(values[2], 2, 0.05))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("greater_is_better", [False, True])
def test_tie_breaking_is_independent_of_row_order(greater_is_better, container):
    scores = np.array([[1] * 7 + [0] * 6, [0] * 6 + [1] * 7, [1] + [0] * 12], bool)
    values, options = scores == greater_is_better, {"axis": 1, "greater_is_better": greater_is_better}
    expected = radc.best_of(values, **options)
    for order in map(list, itertools.permutations(range(3))):
        data = CONTAINERS[container](values[order])
        actual = radc.best_of(data, **options)
        assert order[actual.index] == order[radc.excess_risk(data, method="union", **options).index] == 0
        assert actual.contenders.tolist() == expected.contenders[order].tolist()


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("container", ["array", "sparse"])
def test_ties_are_broken_lexicographically(container):
    rng = np.random.default_rng(1)
    values = np.array([rng.permutation([-1, 1, 2, *[0] * 97]) for _ in range(301)])
    for direction in (1, -1):
        actual = radc.best_of(
            CONTAINERS[container](values), axis=1, value_range=(-1, 2), greater_is_better=direction > 0
        )
        assert (direction * values[actual.index]).tolist() == max((direction * values).tolist())


@pytest.mark.parametrize("autocorrelated", [None, True])
def test_rounding_noise_is_not_significant(autocorrelated):
    prices, x = 100 * 1.001 ** np.arange(251), np.random.default_rng(2).standard_normal(250)
    options = {"greater_is_better": True, "autocorrelated": autocorrelated, **NO_RANGE}
    for constant in (prices[1:] / prices[:-1] - 1, np.full(250, 0.001)):
        assert radc.beats(constant, 0, **options).pvalues[0] == 1
    for benchmark in (x, x.round()):
        assert radc.beats(benchmark + 1, benchmark, **options).pvalues[0] == 1


def test_tiny_variance_with_range_is_significant():
    values = 0.5 + 1e-13 * np.random.default_rng(3).random(300)
    assert radc.beats(values, 0.4, value_range=(0, 1), greater_is_better=True, **NO_RANGE).significant[0]


def test_constant_function_enters_best_interval_at_its_value():
    values = np.vstack([np.random.default_rng(4).normal(0.2, 1, (5, 400)), np.zeros(400)])
    best = radc.best_of(values, **MAXIMIZE, **NO_RANGE)
    assert best.mean < best.high < 0.5
    values[5] = 9
    best = radc.best_of(values, **MAXIMIZE, **NO_RANGE)
    assert (best.index, best.low, best.high) == (5, -np.inf, 9)
    assert "is constant gets an infinite limit: 1 here, such as row 5" in str(best)


def test_outlier_dominated_row_gets_infinite_limit_and_note():
    values = np.random.default_rng(5).standard_normal((10, 300))
    values[3] = np.arange(300) == 7
    result = radc.bounds(values, axis=1, **NO_RANGE)
    assert np.flatnonzero(np.isinf(result.high)).tolist() == [3]
    for printable in (result, radc.best_of(values, **MAXIMIZE, **NO_RANGE)):
        assert "dominated by a few points gets an infinite limit: 1 here, such as row 3" in str(printable)
    with pytest.raises(ValueError, match="dominate 1 of the 1"):
        radc.bounds(values[3], **NO_RANGE)
