"""Tests of the concentration inequalities against mpmath. Simulations cannot detect a slightly wrong constant."""

import formulas
import mpmath
import numpy as np
import pytest
from helpers import SMALL_MATRIX, compute_true_complexity_interval, to_golden_value

import radc
from radc._stats import concentration


@pytest.mark.parametrize("absolute", [False, True])
def test_massart_bound_matches_formula(absolute):
    assert radc.massart_bound(SMALL_MATRIX, axis=1, absolute=absolute) == to_golden_value(
        formulas.compute_massart_bound(SMALL_MATRIX, absolute)
    )


def test_true_complexity_interval_matches_formula():
    for arguments in [(0.03, 0.5, 1, 1000, 0.05), (0.03, 1, 1, 1000, 0.05), (0.25, 0.5, 1, 1000, 0.05)]:
        assert compute_true_complexity_interval(*arguments) == to_golden_value(
            formulas.to_floats(*formulas.compute_true_complexity_interval(*arguments))
        )
    assert compute_true_complexity_interval(0, 0.5, 1, 1000, 0.05) == to_golden_value((0, 0.5 * np.log(20) / 1000))
    assert compute_true_complexity_interval(5, 6, 1, 1000, 0.05)[1] == to_golden_value(5 + np.sqrt(np.log(20) / 2000))
    assert [concentration.compute_max_influence((-3, 1), absolute) for absolute in (False, True)] == [2, 3]


def test_variance_bound_matches_formula():
    assert concentration.compute_variance_bound(0.09, 1000, 0.05) == to_golden_value(
        formulas.compute_variance_bound(0.09, 1, 1000, 0.05)
    )
    assert (
        concentration.compute_variance_bound(0, 1, 0.05)
        == concentration.compute_variance_bound(0.25, 1000, 0.05)
        == 0.25
    )


@pytest.mark.parametrize("alpha", [0.3, 1e-3, 1e-18])
@pytest.mark.parametrize("n_points", [1001, 10**7, 10**12])
@pytest.mark.parametrize("value", [1e-13, 1e-6, 0.01])
def test_roots_satisfy_defining_equations(value, n_points, alpha):
    with mpmath.workdps(50):
        r, log_odds = mpmath.mpf(value), -mpmath.log(alpha)
        high = mpmath.mpf(compute_true_complexity_interval(value, 0.5, 1, n_points, alpha)[1])
        assert float((high - r + r * mpmath.log(r / high)) * 2 * n_points / log_odds) == pytest.approx(1, rel=1e-7)
        p = 2 * r * n_points / (n_points - 1)
        q = 2 * mpmath.mpf(concentration.compute_variance_bound(value, n_points, alpha))
        divergence = p * mpmath.log(p / q) + (1 - p) * mpmath.log((1 - p) / (1 - q))
        assert float(divergence * (n_points // 2) / log_odds) == pytest.approx(1, rel=1e-6)
