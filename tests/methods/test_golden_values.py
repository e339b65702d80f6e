"""Tests of each method against the manual's formulas. Simulations cannot detect a slightly wrong constant."""

import formulas
import numpy as np
import pytest
from helpers import SMALL_MATRIX, to_golden_value
from reference import enumerate_signs
from scipy.fft import dct

import radc
from radc._stats import step_down

POINTS = np.arange(16)
Y = np.array([POINTS, POINTS**2 % 7])
INDEPENDENT = {"axis": 1, "autocorrelated": False}


def compute_upper_limit(result, alpha):
    return float(formulas.compute_monte_carlo_interval(result.draws, result._estimate.subgaussian_sigma**2, alpha)[1])


@pytest.mark.parametrize("width", [1, 4])  # McDiarmid's term is smaller at width=1, Bousquet's at width=4
def test_deviation_and_excess_risk_match_formulas(width):
    values = np.random.default_rng(0).random((30, 1000)) < 0.1
    options = {"axis": 1, "value_range": (0, width), "n_resamples": 100, "rng": 0}
    result = radc.max_deviation(values, method="rademacher", **options)
    signed = compute_upper_limit(result.complexity, 0.05 * 0.05)
    assert result.bound == to_golden_value(
        formulas.compute_rademacher_bound(signed, values.var(axis=1).max(), width, 1000, 0.05)
    )
    # Without the matrix, the variance bound is width**2 / 4.
    from_complexity = radc.max_deviation(result.complexity, functions="whole-class", value_range=(0, width))
    assert from_complexity.bound == to_golden_value(
        formulas.compute_rademacher_bound(signed, width**2 / 4, width, 1000, 0.05)
    )
    excess = radc.excess_risk(values, method="rademacher", **options)
    assert excess.bound == to_golden_value(
        formulas.compute_excess_risk_bound(compute_upper_limit(result.complexity, 0.005), width, 1000, 0.05)
    )
    mcdiarmid = radc.max_deviation(values, method="mcdiarmid", **options)
    assert mcdiarmid.bound == to_golden_value(
        formulas.compute_mcdiarmid_bound(compute_upper_limit(mcdiarmid.complexity, 0.005), width, 1000, 0.05)
    )


def test_formulas_match_golden_values():
    """Fix the values of the reference formulas, so that they cannot change together with the implementation."""
    sampled = formulas.compute_monte_carlo_interval([0.03] * 100, 1e-4, 0.0025)[1]
    actual = [
        formulas.compute_rademacher_bound(*arguments, 1000, 0.05)
        for arguments in [(sampled, 0.09, 1), (0.03, 0.09, 4), (0.03, 1, 1)]
    ]
    actual += [
        formulas.compute_mcdiarmid_bound(0.03, 1, 1000, 0.05),
        formulas.compute_excess_risk_bound(0.03, 1, 1000, 0.05),
    ]
    actual += [
        *formulas.compute_gaffke_interval(Y[1], 0, 15, 0.0125),
        *formulas.compute_gaffke_interval(1 * (np.arange(1000) < 100), 0, 1, 0.00025),
    ]
    expected = [0.1363745218, 0.2236424367, 0.1311561587, 0.1906678226, 0.1781309339]
    assert formulas.to_floats(*actual) == to_golden_value(
        [*expected, 0.9172003571, 5.7310031484, 0.0697551077, 0.1372515906]
    )


def test_excess_risk_from_exact_complexity_matches_formula():
    exact = radc.excess_risk(SMALL_MATRIX, axis=1, value_range=(0, 1), method="rademacher")
    assert (exact.index, exact.label, exact.mean, exact.complexity.method) == (2, 2, 0.25, "exact")
    assert exact.bound == to_golden_value(
        formulas.compute_excess_risk_bound(formulas.compute_complexity(SMALL_MATRIX), 1, 4, 0.05)
    )


def test_union_excess_risk_matches_formula():
    values = np.tile(SMALL_MATRIX[1:], 5)
    actual = radc.excess_risk(np.vstack([values, np.ones(20)]), value_range=(0, 1), method="union", **INDEPENDENT)
    assert actual.bound == to_golden_value(formulas.compute_gaffke_upper_limit(values[1] - values[0], 1, 0.025))


def test_union_intervals_match_formulas():
    options = {"method": "union", **INDEPENDENT}
    exact = radc.bounds(np.tile(np.arange(200) < 20, (100, 1)), **options)
    assert [exact.low[0], exact.high[0]] == to_golden_value(
        formulas.to_floats(*formulas.compute_clopper_pearson_interval(20, 200, 0.00025))
    )
    result = radc.bounds(Y, value_range=(0, 15), **options)
    for row, low, high in zip(Y, result.low, result.high, strict=True):
        assert [low, high] == to_golden_value(formulas.to_floats(*formulas.compute_gaffke_interval(row, 0, 15, 0.0125)))
    [pvalue] = radc.beats(Y[1:], 1, value_range=(0, 15), greater_is_better=True, **options).pvalues
    assert pvalue == to_golden_value(formulas.compute_gaffke_pvalue(-Y[1], 0, -1))
    for row in (np.zeros(1000), np.array([0, 1, *[1e-8] * 998])):
        [high] = radc.bounds([row], value_range=(-1, 1), alternative="less", **options).high
        assert high == to_golden_value(formulas.compute_gaffke_upper_limit(row, 1, 0.05))


def test_intervals_without_range_match_formulas():
    """With n_resamples=1, calibration leaves alpha at its Bonferroni value."""
    values = np.tile(Y, 4)
    result = radc.bounds(values, method="sign-flip", n_resamples=1, **INDEPENDENT)
    for row, low, high in zip(values, result.low, result.high, strict=True):
        limits = -formulas.extrapolate_limit(-row, 2), formulas.extrapolate_limit(row, 2)
        assert [low, high] == to_golden_value(
            formulas.to_floats(*formulas.compute_gaffke_interval(row, *limits, 0.0125))
        )


def test_calibrated_alpha_and_step_down_match_formulas():
    rows = np.array([POINTS, POINTS**2, POINTS**2 % 7])
    spectra = dct((rows - rows.mean(axis=1, keepdims=True)) * np.where(POINTS % 3, 1, -1), norm="ortho")
    cosines = spectra / np.linalg.norm(spectra, axis=1, keepdims=True) @ enumerate_signs(16).T / 4
    for maxima in (abs(cosines).max(axis=0), cosines.max(axis=0)):
        quantile = np.sort(maxima)[-int(0.05 * (2**16 + 1))]
        assert step_down.compute_alpha_from_maxima(maxima, 16, 0.05) == to_golden_value(
            formulas.compute_cosine_sf(quantile, 16)
        )
    pvalues, adjusted_pvalues = [0.01, 0.02, 0.03], []
    for start, pvalue in enumerate(pvalues):
        critical = float(
            formulas.find_root(lambda cosine, p=pvalue: formulas.compute_cosine_sf(cosine, 16) - p, 0, 0.99)
        )
        exceedance_fraction = (1 + (cosines[start:].max(axis=0) >= critical).sum()) / (2**16 + 1)
        adjusted_pvalues.append(np.clip(exceedance_fraction, pvalue, (3 - start) * pvalue))
    assert step_down.adjust_romano_wolf(np.array(pvalues), cosines, 16, 0) == to_golden_value(
        np.maximum.accumulate(adjusted_pvalues)
    )


def test_quantile_rank_is_robust_to_delta_rounding():
    maxima = np.arange(1, 10) / 10
    assert step_down.compute_alpha_from_maxima(maxima, 5, 1 - 0.9) == step_down.compute_cosine_sf(0.9, 5)
    assert step_down.compute_alpha_from_maxima(maxima[1:], 5, 1 - 0.9) == 0


def test_best_of_and_beats_match_binomial_formulas():
    indicators, options = np.tile(SMALL_MATRIX, 10) > 0, {"greater_is_better": True, **INDEPENDENT}
    best = radc.best_of(indicators, **options)
    endpoints = (
        formulas.compute_clopper_pearson_interval(30, 40, 0.025 / 3)[0],
        formulas.compute_clopper_pearson_interval(30, 40, 0.025)[1],
    )
    assert [best.index, best.low, best.high] == to_golden_value([0, *formulas.to_floats(*endpoints)])
    assert best.contenders.tolist() == [True, True, False]
    paired = [radc.beats(indicators[:1], row, **options).pvalues[0] for row in indicators]
    assert paired == to_golden_value([1, float(formulas.compute_binomial_sf(20, 30, 0.5)), 2**-20])
    holm = radc.beats(indicators, 0.4, **options)
    expected = (count * formulas.compute_binomial_sf(10 * count, 40, 0.4) for count in (3, 2, 1))
    assert holm.pvalues.tolist() == to_golden_value(formulas.to_floats(*expected))
    assert holm.significant.tolist() == [True, False, False]
