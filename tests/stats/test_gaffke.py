"""Tests of Gaffke's bound, whose p-value must never be below the exact p-value."""

from fractions import Fraction

import formulas
import numpy as np
import pytest
from helpers import to_golden_value

import radc
from radc._stats import gaffke

ROW_GENERATORS = {
    "uniform": lambda rng, m: rng.random(m),
    "skewed": lambda rng, m: rng.random(m) ** 8,
    "near the limit": lambda rng, m: 1 - rng.random(m) ** 8,
    "nearly two-valued": lambda rng, m: np.abs((rng.random(m) < 0.3) - 1e-7 * rng.random(m)),
    "nearly constant": lambda rng, m: 0.5 + 1e-12 * rng.random(m),
    "one outlier": lambda rng, m: np.append(0.9, 1e-5 * rng.random(m - 1)),
}


def compute_exact_pvalue(row, limit, mean):
    """Return P(sum E_i (y_i - `mean`) >= 0) in rational arithmetic, for distinct y_i from `row` and `limit`."""
    differences = [Fraction(y) - Fraction(mean) for y in [*row, limit]]
    total = Fraction(0)
    for difference in filter(lambda difference: difference > 0, differences):
        total += np.prod([difference / (difference - other) for other in differences if other != difference])
    return float(total)


@pytest.mark.parametrize("alpha", [0.4, 0.01, 1e-6])
@pytest.mark.parametrize("n_points", [1, 2, 3, 8, 40])
@pytest.mark.parametrize("kind", ROW_GENERATORS)
def test_upper_limit_is_valid_and_tight(kind, n_points, alpha):
    row = ROW_GENERATORS[kind](np.random.default_rng(n_points), n_points)
    assert len({*row, 1}) == n_points + 1 or kind == "near the limit"
    options = {"value_range": (0, 1), "method": "union", "confidence_level": 1 - alpha}
    [high] = radc.bounds([row], axis=1, alternative="less", **options).high
    assert high == 1 or compute_exact_pvalue(row, 1, high) <= alpha * (1 + 1e-9)
    if high < 1 - 1e-6:
        assert compute_exact_pvalue(row, 1, high) > alpha**1.6 / 10
        [pvalue] = radc.beats([row], high, axis=1, greater_is_better=False, **options).pvalues
        assert pvalue == pytest.approx(alpha, rel=1e-6)


def test_limit_extrapolation_requires_three_points():
    limits = gaffke.extrapolate_limit(np.full(2, 2.0), np.array([2.99, 3]), 25)
    assert limits.tolist() == [np.inf, pytest.approx(20)]


@pytest.mark.parametrize("separation", [0.1, 1e-3, 1e-6, 1e-9, 1e-12])
def test_nearly_two_valued_row_matches_formula(separation):
    """As `separation` approaches 0, the third support point is dominated by rounding error, and is dropped."""
    row = np.repeat([0.1, 0.1 + separation, 0.9], [600, 1, 399])
    [high] = radc.bounds(row, value_range=(0, 1), method="union", alternative="less", autocorrelated=False).high
    assert high == to_golden_value(formulas.compute_gaffke_upper_limit(row, 1, 0.05))
