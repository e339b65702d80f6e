"""Tests of the public bounds: allocation of delta, coverage, edge cases and input validation."""

import math

import numpy as np
import pytest
import scipy.sparse
from helpers import (
    SMALL_MATRIX,
    compute_bounds,
    compute_excess_risk,
    compute_max_deviation,
    compute_true_complexity_interval,
)

import radc
from radc._stats import concentration

PROVED_METHODS = ["auto", "rademacher", "counting", "mcdiarmid", "union"]
METHODS = [*PROVED_METHODS, "sign-flip"]
LOSSES = np.random.default_rng(0).beta(1, 8, (20, 3000))


def get_upper_limit(result, alpha):
    return result.confidence_interval(1 - 2 * alpha).high


@pytest.mark.parametrize(("alternative", "sides"), [("two-sided", 2), ("less", 1)])
def test_deviation_bounds_split_delta_as_documented(alternative, sides):
    options = {"value_range": (-1, 2), "confidence_level": 0.9, "alternative": alternative, "rng": 0}
    result = radc.bounds(LOSSES, axis=1, method="rademacher", **options)
    upper = get_upper_limit(result.complexity, 0.005)
    true_complexity = compute_true_complexity_interval(upper / 3, 0.5, 1, 3000, 0.03)[1]
    variance = concentration.compute_variance_bound(LOSSES.var(axis=1).max() / 9, 3000, 0.005)
    radius = 3 * concentration.compute_deviation_bound(true_complexity, variance, 3000, 0.06 / sides)
    assert radc.max_deviation(LOSSES, axis=1, method="rademacher", **options).bound == pytest.approx(radius, rel=1e-10)
    np.testing.assert_allclose(result.high, LOSSES.mean(axis=1) + radius, rtol=1e-10)
    mcdiarmid = radc.bounds(LOSSES, axis=1, method="mcdiarmid", **options)
    assert (mcdiarmid.complexity.absolute, result.complexity.absolute) == (True, False)
    radius = 2 * get_upper_limit(mcdiarmid.complexity, 0.01) + 9 * math.sqrt(math.log(2 / 0.09) / 6000)
    np.testing.assert_allclose(mcdiarmid.high, LOSSES.mean(axis=1) + radius, rtol=1e-10)
    del options["alternative"]
    assert radc.excess_risk(LOSSES, axis=1, method="mcdiarmid", **options).bound == pytest.approx(2 * radius)
    excess = 2 * get_upper_limit(result.complexity, 0.01) + 9 * math.sqrt(math.log(1 / 0.09) / 6000)
    assert radc.excess_risk(LOSSES, axis=1, method="rademacher", **options).bound == pytest.approx(excess, rel=1e-10)


@pytest.mark.parametrize(("absolute", "beta"), [(False, 1.5), (True, 2)])
def test_true_complexity_splits_delta_as_documented(absolute, beta):
    result = radc.true_complexity(LOSSES, axis=1, value_range=(-1, 2), absolute=absolute, rng=0)
    lower, upper = result.empirical.confidence_interval(1 - 0.005)
    assert result.low == pytest.approx(compute_true_complexity_interval(lower, beta, 3, 3000, 0.0225)[0])
    assert result.high == pytest.approx(compute_true_complexity_interval(upper, beta, 3, 3000, 0.0225)[1])
    from_complexity = radc.true_complexity(result.empirical, axis=1, value_range=(-1, 2))
    assert (from_complexity.low, from_complexity.high) == (result.low, result.high)
    less, greater = (
        radc.true_complexity(result.empirical, axis=1, value_range=(-1, 2), confidence_level=0.975, alternative=side)
        for side in ("less", "greater")
    )
    assert (less.low, less.high, greater.low, greater.high) == pytest.approx((0, result.high, result.low, math.inf))


@pytest.mark.parametrize("method", METHODS)
def test_one_sided_bounds_are_no_wider_than_two_sided(method):
    two_sided, less, greater = (
        compute_bounds(LOSSES, axis=1, value_range=(0, 1), method=method, alternative=side, rng=0)
        for side in ("two-sided", "less", "greater")
    )
    assert (less.low.max(), greater.high.min()) == (0, 1)
    if method == "mcdiarmid":
        np.testing.assert_array_equal([less.high, greater.low], [two_sided.high, two_sided.low])
    else:
        assert (less.high < two_sided.high).all()
        assert (greater.low > two_sided.low).all()


def test_whole_class_bounds_cover_all_thresholds():
    """For all thresholds on uniform points, the maximum deviation is the Kolmogorov-Smirnov statistic."""
    rng = np.random.default_rng(2)
    for _ in range(30):
        points = np.sort(rng.random(400))
        result = radc.bounds(
            np.tri(401, 400, -1, dtype=bool),
            axis=1,
            autocorrelated=False,
            n_resamples=100,
            rng=rng,
            functions="whole-class",
        )
        assert (result.low <= np.append(0, points)).all()
        assert (np.append(points, 1) <= result.high).all()


def test_true_complexity_interval_covers_exact_value():
    """For the class {0, x} on fair coins, the supremum is the positive part of a lazy random walk."""
    n_points, rng = 300, np.random.default_rng(4)
    expected = math.comb(2 * n_points, n_points) / 4**n_points / 2
    for _ in range(100):
        result = radc.true_complexity(
            [np.zeros(n_points, bool), rng.random(n_points) < 0.5], axis=1, n_resamples=100, rng=rng
        )
        assert result.low <= expected <= result.high


@pytest.mark.parametrize("confidence_level", [0.5, 0.95, 1 - 1e-12])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "values",
    [
        [[0.3]],
        [[0.1], [0.5], [0.9]],
        [[0.2, 0.4, 0.9]],
        np.zeros((3, 50)),
        np.ones((1, 50)),
        np.tile(LOSSES[0, :60], (5, 1)),
    ],
)
def test_edge_cases_give_finite_bounds(values, method, confidence_level):
    options = {"value_range": (0, 1), "confidence_level": confidence_level, "rng": 0}
    result = compute_bounds(values, axis=1, method=method, **options)
    assert ((result.low >= 0) & (result.low <= result.mean) & (result.mean <= result.high) & (result.high <= 1)).all()
    assert "confidence" in str(result)
    true_complexity = radc.true_complexity(values, axis=1, **options)
    assert 0 <= true_complexity.low <= true_complexity.empirical.value < true_complexity.high < math.inf
    if method != "sign-flip":
        assert 0 <= compute_excess_risk(values, axis=1, method=method, **options).bound < math.inf


@pytest.mark.parametrize("method", PROVED_METHODS)
def test_zero_width_range_gives_zero_bounds(method):
    values = np.zeros((2, 50))
    result = compute_bounds(values, axis=1, value_range=(0, 0), method=method)
    true_complexity = radc.true_complexity(values, axis=1, value_range=(0, 0))
    assert (result.low.min(), result.high.max(), true_complexity.high) == (0, 0, 0)
    assert compute_excess_risk(values, axis=1, value_range=(0, 0), method=method).bound == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "offset"), [(1e-300, 0), (1e300, 0), (1.7e308, 0), (1, 1e9)])
def test_bounds_are_affine_equivariant(scale, offset, method):
    if method == "mcdiarmid" and offset:
        offset = 0  # the absolute complexity is not invariant under a shift
    options = {"method": method, "rng": 0}
    baseline = compute_bounds(LOSSES, axis=1, value_range=(0, 1), **options)
    transformed = compute_bounds(LOSSES * scale + offset, axis=1, value_range=(offset, offset + scale), **options)
    np.testing.assert_allclose((transformed.high - offset) / scale, baseline.high, rtol=1e-4 if offset else 1e-10)


def test_sparse_excess_risk_with_offset_matches_dense():
    values, options = LOSSES[:3] + 1e9, {"value_range": (1e9, 1e9 + 1), "method": "union"}
    expected = radc.excess_risk(values, axis=1, **options).bound
    assert radc.excess_risk(scipy.sparse.csr_array(values), axis=1, **options).bound == pytest.approx(expected)


@pytest.mark.parametrize("call", [compute_bounds, compute_max_deviation, compute_excess_risk, radc.true_complexity])
def test_value_range_is_required_and_validated(call):
    with pytest.raises(ValueError, match="value_range is required"):
        call(SMALL_MATRIX, axis=1)
    values = np.zeros((40, 60))
    values[33, 7] = 1.5
    for matrix in (values, scipy.sparse.csr_array(values)):
        with pytest.raises(ValueError, match=r"within value_range \(0.0, 1.0\), but \w+\[33, 7\] is 1.5"):
            call(matrix, axis=1, value_range=(0, 1))
        with pytest.raises(ValueError, match=r"\[0, 0\] is 0.0"):
            call(matrix, axis=1, value_range=(1, 2))
    with pytest.raises(ValueError, match=r"is 0\.10000000149"):
        call(np.full((2, 2), 0.1, np.float32), axis=1, value_range=(0, 0.1))
    for invalid_range in [
        (1, 0),
        (0, np.inf),
        (np.inf, np.inf),
        (0, 10**400),
        (0, np.nan),
        1,
        (0, 1, 2),
        ("0", "1"),
        (-1e308, 1e308),
    ]:
        with pytest.raises((ValueError, TypeError), match="value_range"):
            call(SMALL_MATRIX, axis=1, value_range=invalid_range)
    assert call(SMALL_MATRIX > 0, axis=1).value_range == (0, 1)


@pytest.mark.parametrize("n_points", [10, 18, 100])
def test_precomputed_complexity_is_validated_against_range(n_points):
    for values in (LOSSES[:, :n_points] + 0.1, (LOSSES[:, :n_points] > 0.1) * 1.1):
        result = radc.complexity(values, axis=1)
        assert radc.true_complexity(result, axis=1, value_range=(values.min(), values.max())).high > result.value
        with pytest.raises(ValueError, match="within value_range"):
            radc.true_complexity(result, axis=1, value_range=(0, values.max() - 1e-9))
    with pytest.raises(ValueError, match="value_range is required"):
        radc.true_complexity(result, axis=1)
    with pytest.raises(ValueError, match="this one is signed"):
        radc.true_complexity(result, axis=1, value_range=(0, 2), absolute=True)


def test_integers_beyond_float64_precision_raise():
    values, limits = SMALL_MATRIX + 2**60, (2**60, 2**60 + 1)
    for call in (compute_bounds, compute_excess_risk):
        with pytest.raises(ValueError, match="subtract a common offset"):
            call(values, axis=1, value_range=limits)
    assert (
        radc.true_complexity(values, axis=1, value_range=limits).high
        >= radc.true_complexity(SMALL_MATRIX > 0, axis=1).high
    )


@pytest.mark.parametrize("call", [compute_bounds, compute_max_deviation, compute_excess_risk, radc.true_complexity])
def test_invalid_confidence_level_raises(call):
    for confidence_level in (0, 1, 95, -0.5, np.nan, "0.95"):
        with pytest.raises((ValueError, TypeError), match="confidence_level must"):
            call(SMALL_MATRIX > 0, axis=1, confidence_level=confidence_level)
    with pytest.raises(ValueError, match=r"meant delta.*confidence_level=0.95"):
        call(SMALL_MATRIX > 0, axis=1, confidence_level=0.05)


def test_invalid_alternative_or_method_raises():
    with pytest.raises(ValueError, match="alternative must"):
        radc.bounds(SMALL_MATRIX > 0, axis=1, alternative="upper")
    with pytest.raises(ValueError, match="method must"):
        radc.excess_risk(SMALL_MATRIX > 0, axis=1, method="sign-flip")


@pytest.mark.parametrize("offset", [10**9, 10**12, 10**15])
@pytest.mark.parametrize("method", ["rademacher", "union", "sign-flip"])
def test_large_offset_adds_only_rounding_error(method, offset):
    indicators = np.random.default_rng(0).random((2, 200_000)) < [[0.31], [0.30]]
    options = {"method": method, "n_resamples": 200, "rng": 0}
    baseline = compute_bounds(indicators * 1.0, axis=1, value_range=(0, 1), **options)
    for values in (indicators + offset, indicators + float(offset)):
        transformed, ulp = compute_bounds(values, axis=1, value_range=(offset, offset + 1), **options), math.ulp(offset)
        np.testing.assert_allclose(transformed.mean - offset, baseline.mean, rtol=0, atol=ulp / 2)
        assert (np.abs(baseline.low - ulp - (transformed.low - offset)) <= ulp).all()
        assert (np.abs(baseline.high + ulp - (transformed.high - offset)) <= ulp).all()
        range_options = {"value_range": (offset, offset + 1), "method": method.replace("sign-flip", "union")}
        assert [compute_excess_risk(matrix, axis=1, **range_options).index for matrix in (values, values[::-1])] == [
            1,
            0,
        ]


@pytest.mark.parametrize("method", PROVED_METHODS)
def test_excess_risk_of_scores_matches_negated_losses(method):
    losses = compute_excess_risk(LOSSES, axis=1, value_range=(0, 1), method=method, rng=0)
    scores = compute_excess_risk(-LOSSES, axis=1, value_range=(-1, 0), greater_is_better=True, method=method, rng=0)
    assert (scores.index, scores.mean, scores.bound) == pytest.approx((losses.index, -losses.mean, losses.bound))
    assert scores.index == LOSSES.mean(axis=1).argmin()


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("method", PROVED_METHODS)
def test_max_deviation_equals_max_half_width(method, alternative):
    options = {"value_range": (-1, 2), "method": method, "alternative": alternative, "rng": 0}
    result = compute_bounds(LOSSES, axis=1, **options)
    half_widths = {"less": result.high - result.mean, "greater": result.mean - result.low}
    expected = np.max(half_widths.get(alternative, list(half_widths.values())))
    assert compute_max_deviation(LOSSES, axis=1, **options).bound == pytest.approx(expected, rel=1e-12)


def test_whole_class_with_autocorrelated_raises():
    with pytest.raises(ValueError, match='autocorrelated=True needs method="sign-flip"'):
        radc.bounds(SMALL_MATRIX > 0, axis=1, autocorrelated=True, functions="whole-class")


@pytest.mark.parametrize("n_successes", range(4001, 4700, 97))
def test_endpoints_use_unrounded_mean(n_successes):
    indicators, offset = np.random.default_rng(0).permutation(10_000)[None] < n_successes, 2.0**49  # an ulp is 1/8
    baseline = radc.bounds(indicators * 1.0, axis=1, value_range=(0, 1), method="union")
    transformed = radc.bounds(indicators + offset, axis=1, value_range=(offset, offset + 1), method="union")
    expected = np.nextafter(offset + np.array([baseline.low, baseline.high]), [[-np.inf], [np.inf]])
    np.testing.assert_array_equal([transformed.low, transformed.high], expected)


@pytest.mark.parametrize(
    ("method", "shrink_factor"),
    [("auto", 2), ("rademacher", 2), ("counting", 2.5), ("mcdiarmid", 8), ("union", 1.5), ("sign-flip", 1.5)],
)
def test_coverage_is_valid_and_tight_at_max_variance(method, shrink_factor):
    """Bernoulli(0.5) has the maximum variance that the range allows. An interval divided by `shrink_factor` fails."""
    rng, ratios = np.random.default_rng(1), []
    for _ in range(400):
        result = compute_bounds(rng.random(10_000) < 0.5, method=method, n_resamples=50, rng=rng)
        ratios.append(abs(result.mean[0] - 0.5) / (result.high[0] - result.mean[0]))
    assert np.mean(np.greater(ratios, 1)) <= 0.07
    assert np.mean(np.greater(ratios, 1 / shrink_factor)) > 0.1


def test_bounds_are_tight_for_all_subsets_class():
    """Use all subsets of a region of probability 0.3, for which symmetrization is tight.

    The region minus the sample has a sample mean 0.3 below its true mean.
    """
    in_region = np.random.default_rng(2).random(20_000) < 0.3
    subsets = radc.oracle_complexity(
        lambda signs: (signs[:, in_region] > 0).sum(axis=1) / 20_000, 20_000, value_range=(0, 1), n_resamples=256, rng=0
    )
    for call in (compute_max_deviation, compute_excess_risk):
        assert 0.3 < call(subsets).bound < 0.35


@pytest.mark.parametrize("method", PROVED_METHODS)
def test_excess_risk_coverage_is_valid_and_tight(method):
    """The bound covers the true excess risk, and the bound divided by 20 does not."""
    rng, means, ratios = np.random.default_rng(3), np.append(0.47, np.full(3, 0.5)), []
    for _ in range(200):
        risk = compute_excess_risk(
            rng.random((4, 500)) < means[:, None], axis=1, method=method, n_resamples=256, rng=rng
        )
        ratios.append((means[risk.index] - means[0]) / max(risk.bound, 1e-9))
    assert np.mean(np.greater(ratios, 1)) <= 0.05
    assert np.mean(np.greater(ratios, 1 / 20)) > 0.15


def test_excess_risk_alternative_is_less():
    assert radc.excess_risk(SMALL_MATRIX > 0, functions="whole-class", axis=1).alternative == "less"
