"""Tests of the sign-flip method against a reference implementation and on populations with known means."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
from reference import generate_reference_signs
from scipy.fft import dct

import radc
from radc._reductions import standardize
from radc._reductions.signs import FLIPS_DRAW, RandomSigns
from radc._stats import step_down


def generate_correlated_rows(seed, n_rows=40, n_points=300):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((n_rows, 3)) @ rng.exponential(size=(3, n_points))
    return signal + rng.normal(0, 0.3, (n_rows, n_points))


def compute_cosines(values, seed, n_draws):
    n_points = values.shape[1]
    [flips] = RandomSigns(seed).generate_vectors(range(FLIPS_DRAW, FLIPS_DRAW + 1), n_points)
    spectra = dct((values - values.mean(axis=1, keepdims=True)) * flips, norm="ortho")
    return (
        spectra
        / np.linalg.norm(spectra, axis=1, keepdims=True)
        @ generate_reference_signs(seed, n_points, n_draws).T
        / n_points**0.5
    )


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_intervals_match_union_at_calibrated_alpha(alternative):
    values, sides = np.vstack([generate_correlated_rows(0), np.ones((10, 300))]), 1 + (alternative == "two-sided")
    cosines = compute_cosines(values[:40], 1, 999)
    maxima = {"two-sided": abs(cosines), "greater": cosines, "less": -cosines}[alternative].max(axis=0)
    q = np.sort(maxima)[-40]  # 0.05 * (1 - 10 / 50) * 1000
    alpha = scipy.stats.t.sf(q * np.sqrt(299 / (1 - q * q)), 299)
    assert alpha > 2 * 0.05 / (sides * 50)
    options = {"value_range": (-40, 40), "alternative": alternative}
    result = radc.bounds(values, axis=1, method="sign-flip", n_resamples=999, rng=1, **options)
    single_row = radc.bounds(values[:1], axis=1, method="union", confidence_level=1 - sides * alpha, **options)
    union = radc.bounds(values, axis=1, method="union", **options)
    # The tolerance allows for alpha being calibrated in float32.
    assert (result.low[0], result.high[0]) == pytest.approx((single_row.low[0], single_row.high[0]), rel=1e-5)
    assert (result.low[-1], result.high[-1]) == (union.low[-1], union.high[-1])


def test_step_down_uses_sorted_groups():
    values = np.vstack([generate_correlated_rows(2), np.zeros((2, 300))])
    values[:40] += np.linspace(0, 0.6, 40)[:, None] - values[:40].mean(axis=1, keepdims=True)
    options = {"value_range": (-25, 25), "greater_is_better": True}
    raw_pvalues = np.array([radc.beats(row[None], 0, axis=1, **options).pvalues[0] for row in values])
    order, cosines = (
        np.argsort(raw_pvalues, kind="stable"),
        np.vstack([compute_cosines(values[:40], 3, 500), np.full((2, 500), -1)]),
    )
    maxima = np.array([cosines[group].max(axis=0) for group in np.array_split(order, 16)])
    result = radc.beats(values, 0, axis=1, method="sign-flip", n_resamples=500, rng=3, **options)
    np.testing.assert_allclose(
        result.pvalues[order], step_down.adjust_romano_wolf(raw_pvalues[order], maxima, 300, 2), rtol=1e-9
    )
    holm = radc.beats(values, 0, axis=1, **options).pvalues
    assert (result.pvalues <= holm).all()
    assert (result.pvalues < holm / 2).any()


def test_step_down_counts_constant_rows():
    assert step_down.adjust_romano_wolf(np.array([0.01, 0.5, 1, 1]), np.full((1, 99), -1.0), 50, 2)[0] == pytest.approx(
        0.03
    )


def test_step_down_never_lowers_pvalues():
    assert step_down.adjust_romano_wolf(np.array([0.2, 0.5]), np.full((2, 99), -1.0), 50, 0).tolist() == [0.2, 0.5]


POPULATIONS = {
    "skewed": (lambda rng: rng.exponential(size=(20, 300)) ** 2, 2, {}),
    "heavy tails": (lambda rng: np.geomspace(1e-3, 1e3, 20)[:, None] * rng.standard_t(5, (20, 300)), 0, {}),
    "correlated": (lambda rng: rng.standard_normal(300) + 0.2 * rng.standard_normal((20, 300)), 0, {}),
    "rare events": (lambda rng: rng.random(1000) < np.full((20, 1), 0.02), 0.02, {}),
    "autoregressive": (
        lambda rng: scipy.signal.lfilter([1], [1, -0.8], rng.standard_normal((20, 1100)))[:, 100:],
        0,
        {"autocorrelated": True},
    ),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_miss_rate_is_near_nominal(name):
    (draw, mean, options), rng, n_misses = POPULATIONS[name], np.random.default_rng(4), 0
    for _ in range(200):
        values = draw(rng)
        if name in ("skewed", "heavy tails"):  # keep the outlier-dominated rows below 1% of all rows
            values = np.vstack([values, *[draw(rng) for _ in range(14)]])
        result = radc.bounds(
            values, axis=1, method="sign-flip", confidence_level=0.8, n_resamples=99, rng=rng, **options
        )
        n_misses += ((mean < result.low) | (result.high < mean)).any()
    min_misses = 1 if options.get("autocorrelated") else 5  # a time series uses the wider of two intervals
    assert min_misses <= n_misses <= 55


@pytest.mark.parametrize("autocorrelated", [False, True])
@pytest.mark.parametrize("value", [0.3, 0.7, 1e15, -1e-300])
def test_row_constant_within_one_ulp_is_treated_as_constant(value, autocorrelated):
    constant_row, other_rows = np.full(100, value), np.random.default_rng(5).standard_normal((150, 100))
    constant_row[0] = np.nextafter(value, np.inf)
    options = {"method": "sign-flip", "autocorrelated": autocorrelated, "rng": 0}
    actual, expected = (
        radc.bounds(np.vstack([row, other_rows]), axis=1, **options) for row in (constant_row, 0 * constant_row)
    )
    np.testing.assert_allclose([actual.low[1:], actual.high[1:]], [expected.low[1:], expected.high[1:]], rtol=1e-12)
    assert np.isfinite(actual.high[1:]).all()


@pytest.mark.parametrize("autocorrelated", [False, True])
def test_intervals_are_scale_equivariant(autocorrelated):
    values, scales = np.random.default_rng(6).uniform(-1, 1, (20, 200)), np.geomspace(1e-300, 1.7e308, 20)
    options = {"method": "sign-flip", "autocorrelated": autocorrelated, "rng": 0}
    unscaled, scaled = (radc.bounds(data, axis=1, **options) for data in (values, values * scales[:, None]))
    np.testing.assert_allclose([scaled.low / scales, scaled.high / scales], [unscaled.low, unscaled.high], atol=1e-10)


def test_constant_rows_without_range_get_infinite_interval():
    values = np.vstack([np.full(100, 0.1), np.random.default_rng(5).standard_normal(100)])
    for data in (values, values[:1]):
        for autocorrelated in (False, True):
            options = {"method": "sign-flip", "autocorrelated": autocorrelated}
            result = radc.bounds(data, axis=1, **options)
            assert (result.low[0], result.mean[0], result.high[0]) == (-np.inf, 0.1, np.inf)
            assert np.isfinite(result.high[1:]).all()
            assert radc.beats(data, 0, axis=1, greater_is_better=True, **options).pvalues[0] == 1


def test_only_infinite_range_limit_is_extrapolated():
    values, options = np.random.default_rng(7).exponential(size=(5, 200)), {"method": "sign-flip", "rng": 0}
    half_bounded = radc.bounds(values, axis=1, value_range=(0, np.inf), **options)
    np.testing.assert_array_equal(half_bounded.low, radc.bounds(values, axis=1, value_range=(0, 50), **options).low)
    np.testing.assert_array_equal(half_bounded.high, radc.bounds(values, axis=1, **options).high)
    assert radc.bounds(values[:, :9], axis=1, value_range=(0, np.inf), alternative="greater", **options).low.min() > 0


def test_few_points_with_range_match_union():
    values = np.tile(np.random.default_rng(8).random(29), (10, 1))
    actual, union = (
        radc.bounds(values, axis=1, value_range=(0, 1), method=method) for method in ("sign-flip", "union")
    )
    np.testing.assert_array_equal(actual.high, union.high)


def test_errors_name_row_and_fix():
    frame = pd.DataFrame(np.random.default_rng(9).standard_normal((300, 4)), columns=list("abcd"))
    with pytest.raises(ValueError, match=r"at least 30 points.*got 29.*Pass a value_range"):
        radc.bounds(frame[:29], axis=0, method="sign-flip")
    with pytest.raises(ValueError, match="at most 10,000,000 points"):
        radc.bounds(np.broadcast_to(1.0, (2, 10**8)), axis=1, method="sign-flip")
    frame.loc[7, ["c", "d"]] = 1e4
    direction = {"greater_is_better": True}
    for call, options in (
        (radc.bounds, {}),
        (radc.best_of, direction),
        (radc.beats, direction | {"benchmark": frame.a}),
    ):
        with pytest.raises(ValueError, match=r"dominate 2 of the 4 functions, such as column 2 \('c'\).*value_range"):
            call(frame, axis=0, method="sign-flip", **options)


def test_one_percent_outlier_dominated_rows_get_infinite_limit():
    values = np.random.default_rng(10).standard_normal((100, 200))
    values[0, 0] = 1e4
    result = radc.bounds(values, axis=1, method="sign-flip")
    assert np.flatnonzero(np.isinf(result.high)).tolist() == [0]
    assert np.isfinite(result.low).all()
    values[1, 0] = 1e4
    with pytest.raises(ValueError, match="dominate 2 of the 100"):
        radc.bounds(values, axis=1, method="sign-flip")


@pytest.mark.parametrize("seed", range(6))
def test_single_row_matches_union_for_any_seed(seed):
    row, options = np.random.default_rng(13).random((1, 100)), {"value_range": (0, 1), "n_resamples": 40, "rng": seed}
    sign_flip, union = (radc.bounds(row, axis=1, method=method, **options) for method in ("sign-flip", "union"))
    assert (sign_flip.low, sign_flip.high) == (union.low, union.high)
    for benchmark in (0.44, np.linspace(0, 0.84, 100)):
        sign_flip, union = (
            radc.beats(row, benchmark, axis=1, greater_is_better=True, method=method, **options).pvalues[0]
            for method in ("sign-flip", "union")
        )
        assert 0 < sign_flip == union < 0.5


def test_difference_without_range_uses_symmetric_limits():
    rng = np.random.default_rng(14)
    benchmark, difference = rng.standard_normal(400), rng.exponential(size=400) - 0.9
    excess = np.maximum(difference - difference.mean(), 0)
    limit_distance = excess.max() * 40 ** (np.square(excess).sum() / excess.sum() ** 2)
    limits = difference.mean() - limit_distance, difference.mean() + limit_distance
    expected = radc.beats([difference], 0, axis=1, greater_is_better=True, value_range=limits).pvalues
    actual = radc.beats([benchmark + difference], benchmark, axis=1, greater_is_better=True, method="sign-flip").pvalues
    np.testing.assert_allclose(actual, expected, rtol=1e-8)


def test_constant_best_row_uses_bonferroni_alpha():
    values = np.random.default_rng(11).random((5, 200))
    values[3] = 0.9
    options = {"value_range": (0, 1), "rng": 0}
    best = radc.best_of(values, axis=1, greater_is_better=True, method="sign-flip", **options)
    union = radc.bounds(values, axis=1, method="union", alternative="greater", confidence_level=0.975, **options)
    assert (best.index, best.low) == (3, union.low[3])


def test_paired_outlier_on_unbounded_side_raises_in_both_directions():
    values = np.random.default_rng(12).random((4, 300))
    values[2:, 7] = 1e4
    options = {"value_range": (0, np.inf), "method": "sign-flip", "rng": 0}
    assert radc.beats(values, 0.1, axis=1, greater_is_better=True, **options).significant[0]  # needs only lower limits
    for greater_is_better in (True, False):
        with pytest.raises(ValueError, match="dominate 2 of the 4 functions, such as row 2"):
            radc.beats(values, values[0], axis=1, greater_is_better=greater_is_better, **options)


@pytest.mark.parametrize("autocorrelated", [False, True])
def test_extrapolated_pvalue_is_at_least_sign_test_minimum(autocorrelated):
    noise = np.random.default_rng(15).standard_normal((2, 30))
    options = {"method": "sign-flip", "autocorrelated": autocorrelated, "rng": 0}
    for benchmark in (0, noise[1] / 100):
        assert radc.beats(noise[0] + 400, benchmark, greater_is_better=True, **options).pvalues[0] == 2.0**-30
    result = radc.bounds(noise[0], confidence_level=1 - 1e-10, **options)
    assert (result.low[0], result.high[0]) == (-np.inf, np.inf)
    assert "too few points for this confidence" in result.notes[0]


def test_segmented_cosine_transform_preserves_correlations(monkeypatch):
    monkeypatch.setattr(standardize, "COSINE_POINTS", 64)
    rows = generate_correlated_rows(16)
    spectra = standardize.apply_cosine_transform(rows.copy(), range(40))
    np.testing.assert_allclose(spectra @ spectra.T, rows @ rows.T, atol=1e-2)
    np.testing.assert_allclose(spectra[:, 192:], dct(rows[:, 192:], norm="ortho"), atol=1e-4)
