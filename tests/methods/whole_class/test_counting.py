"""Tests of the counting bound, and of the default method that combines it with the Rademacher bound."""

import itertools
import math

import formulas
import numpy as np
import pytest
import scipy.sparse
from helpers import compute_excess_risk, compute_max_deviation, to_golden_value

import radc

GOLDEN_OPTIONS = {"method": "counting", "confidence_level": 0.99, "autocorrelated": False}
LOSSES = np.random.default_rng(0).beta(1, np.linspace(1, 60, 40)[:, None], (40, 3000))


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize(
    ("row", "n_patterns", "value_range", "expected"),
    [
        (np.arange(1000) < 100, 1001, (0, 1), [0.055207389, 0.153269673]),
        (np.zeros(1000), 15_370, (0, 1), [0, ((15_370 / 0.005) ** 0.001 - 1) / 0.4142]),
        (np.arange(100_000) < 50_000, 100_001, (0, 1), [0.490055134, 0.509944866]),
        (np.repeat([-0.009, 0.011], 5000), 3300, (-0.25, 0.25), [-0.000799507, 0.002799442]),
    ],
)
def test_intervals_match_golden_values(row, n_patterns, value_range, expected):
    result = radc.bounds(row, value_range=value_range, n_patterns=n_patterns, **GOLDEN_OPTIONS)
    reference = formulas.compute_counting_interval(row.mean(), row.var(), *value_range, len(row), n_patterns, 0.005)
    assert [*result.low, *result.high] == to_golden_value(formulas.to_floats(*reference))
    assert [*result.low, *result.high] == pytest.approx(expected, abs=1e-9, rel=0)


def test_excess_risk_matches_golden_value():
    losses, points = np.zeros((3, 1000)), np.arange(1000)
    losses[0, :70] = 1
    losses[1] = (points >= 40) & (points < 120)  # below row 0 on 40 points, above it on 50
    losses[2] = (points >= 70) & (points < 340)
    actual = radc.excess_risk(losses, functions="whole-class", axis=1, value_range=(0, 1), **GOLDEN_OPTIONS).bound
    upper_limits = (
        formulas.compute_counting_upper_limit(*moments, 1000, 3, 0.01, 0.2928)
        for moments in [(0, 0), (-0.01, 0.0899), (-0.2, 0.3)]
    )
    assert actual == to_golden_value(max(upper_limits))
    assert actual == pytest.approx(0.025514569, abs=1e-9)


@pytest.mark.parametrize("n_points", [1, 2, 40, 5000, 10**9])
def test_intervals_match_formula_at_any_size(n_points):
    rng = np.random.default_rng(n_points)
    column_indices = rng.integers(n_points, size=(9, min(n_points, 2000)))
    rows = np.repeat(np.arange(9), column_indices.shape[1])
    matrix = scipy.sparse.csr_array(
        (rng.random(rows.size) ** rows, (rows, column_indices.ravel())), shape=(9, n_points)
    )
    matrix.data = np.minimum(matrix.data, 1)
    result = radc.bounds(matrix, axis=1, value_range=(-0.5, 1), **GOLDEN_OPTIONS)
    squares = np.add.reduceat(matrix.data**2, matrix.indptr[:-1]) / n_points  # SciPy's mean allocates a dense row
    for mean, square, low, high in zip(result.mean, squares, result.low, result.high, strict=True):
        expected = formulas.compute_counting_interval(mean, max(square - mean**2, 0), -0.5, 1, n_points, 9, 0.005)
        assert [low, high] == pytest.approx(formulas.to_floats(*expected), rel=1e-9, abs=1e-15)


def test_two_moment_wealth_is_lower_bound():
    result = radc.bounds(LOSSES, axis=1, value_range=(0, 1), method="counting", alternative="less")
    bets = 0.4142 / 2 ** np.arange(2)[:, None, None]
    wealth = np.exp(np.log1p(bets * (result.high[:, None] - LOSSES)).sum(axis=2)).mean(axis=0)
    assert (wealth >= 40 / 0.05).all()


@pytest.mark.parametrize("probability", [0.02, 0.3, 1])
def test_all_subsets_class_is_covered_where_union_bound_fails(probability):
    """The region minus the sample has a sample mean of 0 and a true mean of `probability`."""
    rng, n_misses, n_union_misses = np.random.default_rng(1), 0, 0
    for _ in range(200):
        n_patterns = 2 ** int(rng.binomial(2000, probability))
        n_misses += radc.bounds(np.zeros(2000, bool), n_patterns=n_patterns, alternative="less").high[0] < probability
        n_union_misses += 1 - math.exp((math.log(0.05) - math.log(n_patterns)) / 2000) < probability
    assert n_misses <= 10 < 100 < n_union_misses


@pytest.mark.parametrize("n_points", [4, 6])
@pytest.mark.parametrize("seed", range(3))
def test_expected_normalized_wealth_does_not_exceed_one(seed, n_points):
    """The expectation of the supremum of the wealth divided by the number of observed patterns is at most 1."""
    rng = np.random.default_rng(seed)
    probabilities, members = rng.dirichlet(np.ones(4)), rng.integers(3, size=(12, 4)) / 2
    total = 0.0
    for sample in map(list, itertools.product(range(4), repeat=n_points)):
        wealth = np.prod(1 + 0.4142 * ((members @ probabilities)[:, None] - members[:, sample]), axis=1).max()
        total += probabilities[sample].prod() * wealth / len(set(map(bytes, members[:, sample])))
    assert total <= 1


def test_threshold_coverage_is_valid_and_tight():
    rng, ratios = np.random.default_rng(2), []
    for _ in range(100):
        points = rng.random(400)
        thresholds = np.sort(points)
        result = radc.bounds(
            points < np.append(thresholds, 1)[:, None], axis=1, method="counting", confidence_level=0.5
        )
        ratios.append(((np.append(thresholds, 1) - result.mean) / np.maximum(result.high - result.mean, 1e-9)).max())
    assert max(ratios) < 1
    assert np.mean(np.greater(ratios, 0.4)) > 0.2


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_auto_intersects_rademacher_and_counting_intervals(alternative):
    rng = np.random.default_rng(3)
    values = np.vstack([np.tile(rng.random(30_000) < 0.5, (400, 1)), np.ones(30_000, bool), np.zeros(30_000, bool)])
    for data in (LOSSES, values[:400], values):
        options = {"axis": 1, "value_range": (0, 1), "alternative": alternative, "rng": 0}
        rademacher = radc.bounds(data, method="rademacher", confidence_level=0.96, **options)
        counting = radc.bounds(data, method="counting", confidence_level=0.99, **options)
        actual = radc.bounds(data, functions="whole-class", **options)
        np.testing.assert_allclose(actual.low, np.maximum(rademacher.low, counting.low), rtol=1e-9)
        np.testing.assert_allclose(actual.high, np.minimum(rademacher.high, counting.high), rtol=1e-9)
        del options["alternative"]
        confidence_levels = {"rademacher": 0.96, "counting": 0.99}
        risks = [
            compute_excess_risk(data, method=name, confidence_level=confidence_levels[name], **options)
            for name in confidence_levels
        ]
        assert float(radc.excess_risk(data, functions="whole-class", **options)) == pytest.approx(
            min(map(float, risks)), rel=1e-9
        )


def test_auto_excess_risk_uses_rademacher_delta_fraction():
    """The counting bound grows with each duplicate row, so the Rademacher bound of two complementary rows is lower."""
    row = np.random.default_rng(4).permutation(2000) < 1000
    losses, options = np.tile([row, ~row], (5000, 1)), {"axis": 1, "rng": 0}
    rademacher_bound = radc.excess_risk(losses, method="rademacher", confidence_level=0.96, **options).bound
    assert rademacher_bound < radc.excess_risk(losses, method="counting", confidence_level=0.99, **options).bound
    assert radc.excess_risk(losses, functions="whole-class", **options).bound == pytest.approx(
        rademacher_bound, rel=1e-9
    )


def test_result_states_method_and_assumption():
    indicators = LOSSES > 0.1
    assert radc.bounds(indicators, axis=1, functions="whole-class").method == "rademacher+counting"
    for call in (compute_max_deviation, compute_excess_risk):
        assert call(indicators, axis=1).method == "rademacher+counting"
        assert 'method="union" is narrower' in str(call(indicators, axis=1, method="counting"))
    assert radc.Stream(functions="whole-class").bounds().method == "rademacher+counting"
    assert radc.max_deviation(radc.complexity(indicators, axis=1), functions="whole-class").method == "rademacher"
    for n_patterns, text in [(12_345, "12,345"), (10**5000, "10^5000.0")]:
        fitted = compute_max_deviation(indicators[5], n_patterns=n_patterns)
        assert (fitted.method, fitted.complexity) == ("counting", None)
        assert f"at most {text} patterns on these points, counting every member" in " ".join(str(fitted).split())
        assert "union" not in str(fitted)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_patterns": 0}, "at least 1"),
        ({"n_patterns": 1e6}, "must be an integer"),
        ({"n_patterns": True}, "must be an integer"),
        ({"n_patterns": 5, "method": "union"}, 'needs method="counting"'),
        ({"n_patterns": 5, "method": "rademacher"}, 'needs method="counting"'),
        ({"n_patterns": radc.growth.stumps(2999, 1)}, "counted for 2999 points, but there are 3000"),
        ({"n_patterns": radc.growth.stumps(3000, 1)}, r"0/1 loss alone, but values\[0, 0\] is"),
        ({"value_range": (0, np.inf)}, 'method="union" accepts one infinite limit'),
        ({"autocorrelated": True}, 'needs method="sign-flip"'),
    ],
)
def test_invalid_option_raises(options, message):
    for call in (radc.bounds, compute_max_deviation):
        class_options = {"functions": "whole-class"} if call is radc.bounds and "n_patterns" not in options else {}
        with pytest.raises((TypeError, ValueError), match=message):
            call(LOSSES, **{"axis": 1, "value_range": (0, 1)} | class_options | options)


def test_counting_rejects_precomputed_complexity():
    complexity = radc.complexity(LOSSES > 0.1, axis=1)
    for options in ({"method": "counting"}, {"n_patterns": 5}):
        with pytest.raises(ValueError, match="needs the matrix itself"):
            radc.max_deviation(complexity, **options)
