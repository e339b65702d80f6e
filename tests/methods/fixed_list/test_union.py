"""Tests of the union method with a half-infinite `value_range`, and with values near the range limits."""

import numpy as np
import pytest

import radc

LOG_LOSSES = np.random.default_rng(0).exponential(size=(10, 400))


def test_half_infinite_range_gives_one_finite_limit():
    half_bounded = radc.bounds(LOG_LOSSES, axis=1, value_range=(0, np.inf), method="union")
    np.testing.assert_array_equal(
        half_bounded.low, radc.bounds(LOG_LOSSES, axis=1, value_range=(0, 99), method="union").low
    )
    np.testing.assert_array_equal(half_bounded.high, np.inf)
    negated = radc.bounds(-LOG_LOSSES, axis=1, value_range=(-np.inf, 0), method="union")
    np.testing.assert_allclose([negated.low, negated.high], [-half_bounded.high, -half_bounded.low], rtol=1e-12)
    assert radc.beats(LOG_LOSSES, 0.5, axis=1, value_range=(0, np.inf), greater_is_better=True).significant.all()
    assert (radc.beats(LOG_LOSSES, 5, axis=1, value_range=(0, np.inf), greater_is_better=False).pvalues == 1).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: radc.excess_risk(LOG_LOSSES, axis=1, method="union", **options),
        lambda **options: radc.best_of(LOG_LOSSES, axis=1, greater_is_better=False, **options),
        lambda **options: radc.beats(LOG_LOSSES, LOG_LOSSES[0], axis=1, greater_is_better=False, **options),
        lambda **options: radc.bounds(LOG_LOSSES, axis=1, functions="whole-class", **options),
    ],
)
def test_differences_and_complexities_require_finite_range(call):
    with pytest.raises(ValueError, match="two finite limits"):
        call(value_range=(0, np.inf))
    with pytest.raises(ValueError, match="value_range is required"):
        call(value_range=(-np.inf, np.inf))


def test_intervals_near_range_limits_stay_within_range():
    result = radc.bounds(
        [np.arange(1000) % 333 < 332, np.ones(1000), np.zeros(1000)], axis=1, value_range=(0, 1), method="union"
    )
    assert 0.997 < result.high[0] < result.high[1] == 1
    assert result.low[2] == 0 < result.high[2] == pytest.approx(1 - result.low[1])
