"""Tests of batch means for time series, against the manual's formulas and on series with known means."""

import formulas
import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
from helpers import to_golden_value
from reference import generate_reference_signs
from scipy.fft import dct

import radc
from radc._reductions.signs import FLIPS_DRAW, RandomSigns

SERIES = {"axis": 1, "method": "sign-flip", "autocorrelated": True, "rng": 0}
BONFERRONI_OPTIONS = SERIES | {"n_resamples": 1}  # one draw cannot estimate the correlation
DAYS = np.arange(1000)
TWO_ROWS = np.array([DAYS**2 % 101, (DAYS // 10) ** 3 % 103], float)


def apply_ar1_filter(shocks, coefficient):
    return scipy.signal.lfilter([1], [1, -coefficient], shocks)[:, 100:]


def compute_expected_endpoints(rows, counts, alpha, limits=(None, None)):
    inflated, low, high = formulas.compute_inflated_batch_means(rows, counts), *limits
    (sizes, peak), negated_low = formulas.compute_effective_sizes(rows, counts), None if low is None else -low
    return [
        formulas.to_floats(
            -formulas.compute_series_upper_limit(-row, [-y for y in sums], len(rows), alpha, size, peak, negated_low),
            formulas.compute_series_upper_limit(row, sums, len(rows), alpha, size, peak, high),
        )
        for row, sums, size in zip(rows, inflated, sizes, strict=True)
    ]


def compute_actual_endpoints(values, **options):
    result = radc.bounds(values, **BONFERRONI_OPTIONS, **options)
    return np.column_stack([result.low, result.high])


@pytest.mark.usefixtures("target")
def test_endpoints_without_range_match_formulas():
    assert formulas.compute_batch_means(TWO_ROWS[1], 256)[1] > 0.5  # so the block count is halved once
    assert compute_actual_endpoints(TWO_ROWS) == to_golden_value(
        np.array(compute_expected_endpoints(TWO_ROWS, [128, 128], 0.0125))
    )


def test_block_count_depends_on_observed_points():
    values = np.where([DAYS >= 0, DAYS >= 600], TWO_ROWS, np.nan)
    expected = compute_expected_endpoints([TWO_ROWS[0], TWO_ROWS[1, 600:]], [128, 64], 0.0125)
    assert compute_actual_endpoints(values, nan_policy="omit") == to_golden_value(np.array(expected))


def test_clustered_events_use_block_endpoints():
    row = (DAYS // 25) % 20 == 3
    assert compute_actual_endpoints([row]) == to_golden_value(
        np.array(compute_expected_endpoints([row * 1.0], [64], 0.025, (0, 1)))
    )


def test_oscillating_row_uses_point_endpoints():
    values = (DAYS % 7 / 100)[None]
    assert compute_actual_endpoints(values, value_range=(-1, 1)) == to_golden_value(
        np.array(compute_expected_endpoints(values, [256], 0.025, (-1, 1)))
    )


def test_alpha_is_calibrated_from_block_correlation():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((12, 2)) @ rng.standard_normal((2, 1000)) + rng.normal(0, 0.2, (12, 1000))
    inflated = formulas.compute_inflated_batch_means(values, [256] * 12)
    [flips] = RandomSigns(1).generate_vectors(range(FLIPS_DRAW, FLIPS_DRAW + 1), 256)
    spectra = dct(np.array(inflated, float) * flips, norm="ortho")
    cosines = spectra / np.linalg.norm(spectra, axis=1, keepdims=True) @ generate_reference_signs(1, 256, 999).T / 16
    q = np.sort(abs(cosines).max(axis=0))[-50]
    alpha = scipy.stats.t.sf(q * np.sqrt(255 / (1 - q * q)), 255)
    assert alpha > 1.5 * 0.025 / 12
    result = radc.bounds(values, **SERIES | {"n_resamples": 999, "rng": 1})
    sizes, _ = formulas.compute_effective_sizes(values, [256] * 12)
    expected = formulas.compute_series_upper_limit(values[0], inflated[0], 12, alpha, sizes[0])
    assert result.high[0] == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.parametrize("greater_is_better", [False, True])
@pytest.mark.parametrize("value_range", [None, (0, 500)])
def test_pvalue_inverts_confidence_limit(greater_is_better, value_range):
    row = np.convolve(np.random.default_rng(11).exponential(size=500) ** 2, np.ones(5), "valid")[None]
    result = radc.bounds(row, confidence_level=0.98, value_range=value_range, **SERIES)
    endpoint = (result.low if greater_is_better else result.high)[0]
    comparison = radc.beats(row, endpoint, greater_is_better=greater_is_better, value_range=value_range, **SERIES)
    assert comparison.pvalues[0] == pytest.approx(0.01)


ZERO_MEAN_POPULATIONS = {
    "skewed gains": (lambda rng: apply_ar1_filter(1 - rng.exponential(size=(50, 600)), 0.5), None),
    "rare losses": (lambda rng: 0.003 - (rng.random((50, 1000)) < 0.003) + rng.uniform(-1e-3, 1e-3, 1000), (-1, 1)),
    "overlapping sums": (lambda rng: scipy.signal.convolve(rng.normal(size=(50, 600)), np.ones((1, 5)), "valid"), None),
}


@pytest.mark.parametrize("name", ZERO_MEAN_POPULATIONS)
def test_false_rejection_rate_is_controlled(name):
    (draw, value_range), rng = ZERO_MEAN_POPULATIONS[name], np.random.default_rng(1)
    options = SERIES | {"greater_is_better": True, "value_range": value_range, "n_resamples": 199}
    assert sum(radc.beats(draw(rng), 0, **options).significant.any() for _ in range(100)) <= 7


@pytest.mark.parametrize("n_points", [30, 60, 64, 65, 250])
def test_short_white_noise_is_accepted(n_points):
    result = radc.bounds(np.random.default_rng(2).standard_normal((1000, n_points)), **SERIES)
    assert np.isfinite(result.high).mean() >= 0.99


def test_highly_autocorrelated_rows_get_infinite_limit_or_raise(small_tiles):
    frame = pd.DataFrame(np.random.default_rng(3).standard_normal((300, 4)), columns=list("abcd"))
    options, frame["b"] = SERIES | {"axis": 0}, frame.b.cumsum()
    result = radc.bounds(frame, **options)
    assert np.isinf(result.high).tolist() == [False, True, False, False]
    assert "changes too slowly" in result.notes[0]
    assert radc.beats(frame, -1e6, greater_is_better=True, **options).significant.tolist() == [True, False, True, True]
    with pytest.raises(ValueError, match=r"column 1 \('b'\) of values changes too slowly.*returns, not levels"):
        radc.bounds(frame.assign(d=frame.d.cumsum()), **options)
    with pytest.raises(ValueError, match="at least 30 points for a time series, got 29"):
        radc.bounds(frame[:29], value_range=(-99, 99), **options)


def test_highly_autocorrelated_differences_do_not_raise():
    noise, drift = np.random.default_rng(4).standard_normal(1000), np.sin(DAYS / 150) / 50
    result = radc.beats([noise + 1 + drift, noise + 1 - drift], noise, greater_is_better=True, **SERIES)
    assert result.pvalues.tolist() == [1, 1]


def test_recomputed_block_sums_match_retained(monkeypatch, small_tiles):
    values = apply_ar1_filter(np.random.default_rng(5).standard_normal((30, 2100)), 0.9)
    expected = radc.bounds(values, **SERIES).high
    monkeypatch.setattr("radc._tuning.MAX_RETAINED_BYTES", 1)
    np.testing.assert_allclose(radc.bounds(values, **SERIES).high, expected, rtol=1e-12)


def test_assumption_states_undetectable_dependence():
    assumption = radc.bounds(TWO_ROWS, **SERIES).assumption
    assert "memory is much shorter than the sample" in assumption
    assert "rare events come in clusters" in assumption
