"""Tests of `best_of` and `beats`."""

import numpy as np
import pytest

import radc

VALUES = np.random.default_rng(0).random((12, 400)) * np.linspace(0.7, 1, 12)[:, None]
SETTINGS = {
    "union": {"value_range": (-1, 1)},
    "sign-flip": {"value_range": (-1, 1), "method": "sign-flip"},
    "no range": {"method": "sign-flip"},
    "series": {"method": "sign-flip", "autocorrelated": True},
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_results_for_losses_match_negated_scores(setting):
    options = SETTINGS[setting] | {"rng": 0}
    scores, losses = (radc.best_of(sign * VALUES, axis=1, greater_is_better=sign > 0, **options) for sign in (1, -1))
    assert (scores.index, scores.mean) == (VALUES.mean(axis=1).argmax(), pytest.approx(VALUES.mean(axis=1).max()))
    assert (losses.index, losses.low, losses.high) == pytest.approx((scores.index, -scores.high, -scores.low))
    assert losses.contenders.tolist() == scores.contenders.tolist()
    assert scores.contenders[scores.index] > scores.contenders[0]
    for benchmark in (0.4, VALUES[3]):
        scores, losses = (
            radc.beats(s * VALUES, s * benchmark, axis=1, greater_is_better=s > 0, **options) for s in (1, -1)
        )
        np.testing.assert_allclose(losses.pvalues, scores.pvalues, rtol=1e-9)
        assert scores.significant[-1] > scores.significant[0]


@pytest.mark.parametrize("setting", SETTINGS)
def test_error_rates_are_controlled(setting):
    """The rows are correlated, the first has the highest true mean by 0.001, and none beats the benchmark."""
    rng, means = np.random.default_rng(1), np.append(0.001, np.zeros(9))
    options = SETTINGS[setting] | {"greater_is_better": True, "confidence_level": 0.8, "n_resamples": 99, "rng": rng}
    failures = np.zeros(4)
    for _ in range(150):
        *rows, benchmark = rng.uniform(-0.5, 0.5, 300) + rng.uniform(-0.4, 0.4, (11, 300))
        best = radc.best_of(rows + means[:, None], axis=1, **options)
        failures[:2] += not best.low <= means[best.index] <= means[0] <= best.high, not best.contenders[0]
        failures[2:] += [radc.beats(rows, baseline, axis=1, **options).significant.any() for baseline in (0, benchmark)]
    assert failures.max() <= 42
    assert failures[2:].sum() >= 8


def test_paired_tests_exclude_more_than_interval_overlap():
    rng = np.random.default_rng(2)
    errors = rng.random(2000) < np.linspace(0.1, 0.13, 30)[:, None]
    intervals = radc.bounds(errors, axis=1, method="union")
    assert (intervals.low <= intervals.high.min()).all()
    assert radc.best_of(errors, axis=1, greater_is_better=False).contenders.sum() < 10


def test_contender_alpha_is_delta_over_competitor_count():
    """Row 0 exceeds row 1 on 6 points and is never below it, so the sign test gives p = 1/64."""
    indicators = np.arange(50) < np.array([[40], [34], [0], [0], [0]])
    assert radc.best_of(indicators, axis=1, greater_is_better=True, confidence_level=1 - 0.0624).contenders[1]
    assert not radc.best_of(indicators, axis=1, greater_is_better=True, confidence_level=1 - 0.0626).contenders[1]


@pytest.mark.parametrize("setting", SETTINGS)
def test_single_or_identical_rows_are_all_contenders(setting):
    for values in (VALUES[:1], np.tile(VALUES[0], (3, 1))):
        best = radc.best_of(values, axis=1, greater_is_better=True, **SETTINGS[setting])
        assert (best.index, best.contenders.all()) == (0, True)
        assert best.low < best.mean < best.high
        assert (radc.beats(values, VALUES[0], axis=1, greater_is_better=True, **SETTINGS[setting]).pvalues == 1).all()


@pytest.mark.parametrize(
    ("benchmark", "message"),
    [
        (np.nan, "benchmark must be finite"),
        ("a", "benchmark must be a real number"),
        (None, "benchmark must be a real number"),
        (VALUES[0, 1:], "one entry for each of the 400 points"),
        (VALUES[0] + 1, r"within value_range \(0.0, 1.0\), but benchmark\[0\] is 1.44"),
    ],
)
def test_invalid_benchmark_raises(benchmark, message):
    with pytest.raises((TypeError, ValueError), match=message):
        radc.beats(VALUES, benchmark, axis=1, value_range=(0, 1), greater_is_better=True)


def test_invalid_direction_or_method_raises():
    with pytest.raises(TypeError, match="greater_is_better"):
        radc.best_of(VALUES > 0.5, axis=1)
    with pytest.raises(TypeError, match="greater_is_better must be True or False"):
        radc.beats(VALUES > 0.5, 0, axis=1, greater_is_better="lower")
    with pytest.raises(ValueError, match="method must be one of 'auto', 'union', 'sign-flip'"):
        radc.best_of(VALUES > 0.5, axis=1, greater_is_better=True, method="rademacher")


def test_best_upper_limit_covers_higher_variance_function():
    values = np.array([np.full(100, 0.51), np.arange(100) % 2])
    best = radc.best_of(values, axis=1, greater_is_better=True, value_range=(0, 1))
    noisy_bounds = radc.bounds(values[1:], axis=1, method="union", value_range=(0, 1))
    assert (best.index, best.high) == (0, pytest.approx(noisy_bounds.high[0]))


@pytest.mark.parametrize("dtype", [bool, float])
def test_scalar_benchmark_must_be_within_range(dtype):
    indicators, options = (VALUES > 0.5).astype(dtype), {"axis": 1, "value_range": (0, 1), "greater_is_better": True}
    for benchmark, pvalue in ((0, 0), (np.float32(1), 1), (np.array(1), 1)):
        assert radc.beats(indicators, benchmark, **options).pvalues.tolist() == [pvalue] * 12
    for benchmark in (-1, 90):
        with pytest.raises(ValueError, match=rf"within value_range \(0.0, 1.0\), got {benchmark}"):
            radc.beats(indicators, benchmark, **options)


@pytest.mark.parametrize("setting", SETTINGS)
def test_max_confidence_level_gives_valid_interval(setting):
    best = radc.best_of(
        VALUES, axis=1, greater_is_better=True, confidence_level=np.nextafter(1, 0), **SETTINGS[setting]
    )
    assert best.low < best.mean < best.high
    assert "99.99999999999999%" in str(best)
