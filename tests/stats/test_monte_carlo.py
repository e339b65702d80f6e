"""Golden-value tests of the Monte Carlo interval for grouped draws."""

import formulas
import numpy as np
import pytest
from helpers import SMALL_MATRIX, to_golden_value

import radc
from radc import _kernels
from radc._reductions.signs import ROUND_DRAWS
from radc._stats import monte_carlo

DRAW_INDICES = np.arange(5000)
SQUARES = DRAW_INDICES**2 % 7 / 16


def compute_subgaussian_sigma(values, absolute):
    return radc.complexity(
        values, axis=1, absolute=absolute, method="monte-carlo", n_resamples=1
    )._estimate.subgaussian_sigma


def test_variance_proxies_match_golden_values():
    assert [compute_subgaussian_sigma(SMALL_MATRIX, absolute) ** 2 for absolute in (False, True)] == to_golden_value(
        [0.0625, 0.25]
    )
    assert [compute_subgaussian_sigma(np.eye(16), absolute) ** 2 for absolute in (False, True)] == to_golden_value(
        [0.00732421875, 0.0078125]
    )


def test_catoni_interval_matches_formula():
    actual = _kernels.active.solve_catoni_interval(np.array([1.0, 2, 9]), np.array([4.0, 3, 2]), 1, 0.025, 0)
    assert actual == to_golden_value(
        formulas.to_floats(*formulas.compute_catoni_interval([1, 2, 9], [4, 3, 2], 1, 0.025))
    )


@pytest.mark.parametrize(
    ("draws", "planned_draw_count"),
    [
        *((SQUARES[:count], None) for count in (1, 10, 2000, 5000)),
        ((DRAW_INDICES % 8 + DRAW_INDICES % 5) / 32, None),
        (SQUARES[:4096], 8192),
    ],
)
def test_interval_matches_formula(draws, planned_draw_count):
    expected = formulas.compute_monte_carlo_interval(draws, 0.0625, 0.025, planned_draw_count)
    assert monte_carlo.compute_interval(draws, 0.25, 0.025, planned_draw_count) == to_golden_value(
        formulas.to_floats(*expected)
    )


def test_pilot_draw_count_matches_golden_values():
    assert monte_carlo.estimate_draw_count(SQUARES[:2048], 0.25, 0.01, ROUND_DRAWS) == 65536
    assert monte_carlo.estimate_draw_count(SQUARES[:2048], 0.25, 1e-9, ROUND_DRAWS) == 2**23
    # With zero variance, 40 / p^1.5 first falls below the squared tolerance at p = 2^14, by a small margin.
    tolerance = (40 / 2**21) ** 0.5
    draw_counts = [
        monte_carlo.estimate_draw_count(np.ones(2048), 1, tolerance * k, ROUND_DRAWS) for k in (1.001, 0.999)
    ]
    assert draw_counts == [2**14, 2**15]


def test_min_variance_uses_planned_draw_count():
    """With equal draws, both confidence limits of the variance are below `min_variance`."""
    n_draws, planned_draw_count, counts = 2**17, 2048, np.full(2**9, 256.0)
    min_variance = 2 * np.sqrt(np.log(20 / 0.025) / planned_draw_count)
    expected = _kernels.active.solve_catoni_interval(0 * counts, counts, min_variance, 0.9 * 0.025, planned_draw_count)
    assert monte_carlo.compute_interval(np.zeros(n_draws), 1, 0.025, planned_draw_count) == pytest.approx(expected)
