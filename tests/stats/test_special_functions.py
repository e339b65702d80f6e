"""Tests of each special function that a guarantee depends on, against references independent of SciPy."""

import formulas
import mpmath
import numpy as np
import pytest
import scipy.stats
from scipy.fft import dct

import radc
from radc._stats import binomial, effective_size, step_down

ALPHAS = [0.25, 0.025, 2.5e-6, 1e-12, 1e-25]


def compute_reference_binomial_sf(n_successes, n_trials, probability):
    """Return P(X >= `n_successes`) by summing the terms. `n_successes` must be above the mean."""
    with mpmath.workdps(40):
        probability = mpmath.mpf(probability)
        first_term = (
            mpmath.binomial(n_trials, n_successes)
            * probability**n_successes
            * (1 - probability) ** (n_trials - n_successes)
        )
        counts = np.arange(
            n_successes,
            min(n_trials, n_successes + 100 + 12 * int(min(n_successes, n_trials - n_successes) ** 0.5)),
            dtype=np.longdouble,
        )
        return float(
            first_term
            * float(1 + np.cumprod((n_trials - counts) / (counts + 1) * float(probability / (1 - probability))).sum())
        )


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("n_trials", [1, 2, 10, 1000, 35_233, 100_000, 10**7, 10**9])
def test_clopper_pearson_endpoints_invert_binomial_sf(n_trials, alpha):
    counts = {1, 2, 4, 999, 1000, 1001, n_trials // 100, n_trials // 2, n_trials - 999, n_trials - 4, n_trials}
    counts = np.array(sorted(count for count in counts if 1 <= count <= n_trials))
    for n_successes, endpoint in zip(
        counts.tolist(), binomial.compute_lower_endpoints(counts * 1.0, n_trials, alpha), strict=True
    ):
        assert compute_reference_binomial_sf(n_successes, n_trials, endpoint) <= alpha * (1 + 1e-5)
        assert (
            compute_reference_binomial_sf(
                n_successes, n_trials, endpoint + 1e-6 * min(endpoint, 1 - endpoint) + 2 * np.spacing(endpoint)
            )
            >= alpha
        )


def test_clopper_pearson_is_accurate_where_inverse_beta_fails():
    assert radc.bounds([np.arange(35233) < 999], axis=1, method="union", autocorrelated=False).high[0] == pytest.approx(
        0.0301407965, abs=1e-10
    )
    rare = radc.bounds(
        [np.arange(100_000) < 4], axis=1, method="union", autocorrelated=False, confidence_level=1 - 5e-6
    )
    assert rare.high[0] == pytest.approx(0.00022330, abs=1e-8)


def test_lower_endpoints_increase_and_stay_below_mean():
    endpoints = binomial.compute_lower_endpoints(np.arange(35_234.0), 35_233, 0.025)
    assert (np.diff(endpoints) > 0).all()
    assert (endpoints[1:] < np.arange(1, 35_234) / 35_233).all()


@pytest.mark.parametrize(
    ("n_successes", "n_trials"),
    [(1, 1), (20, 20), (13, 18), (520, 1000), (5_004_000, 10**7), (900, 1000), (2 * 10**7, 4 * 10**7)],
)
def test_binomial_sf_matches_reference(n_successes, n_trials):
    actual = binomial.compute_binomial_sf(np.array([n_successes * 1.0]), n_trials, 0.5)
    assert actual[0] == pytest.approx(compute_reference_binomial_sf(n_successes, n_trials, 0.5), rel=1e-7, abs=0)


def compute_reference_student_sf(t, degrees):
    with mpmath.workdps(40):
        t, v = mpmath.mpf(t), mpmath.mpf(degrees)
        constant = mpmath.exp(mpmath.loggamma((v + 1) / 2) - mpmath.loggamma(v / 2)) / mpmath.sqrt(v * mpmath.pi)
        density_at_t = (1 + t * t / v) ** (-(v + 1) / 2)
        area = mpmath.quad(
            lambda x: (1 + (t * x) ** 2 / v) ** (-(v + 1) / 2) / density_at_t, [1, 1.1, 2, 10, mpmath.inf]
        )
        return float(constant * density_at_t * t * area)


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("degrees", [5, 6, 29, 113, 999, 20_000, 10**7])
def test_cosine_sf_matches_student_sf(degrees, alpha):
    t = scipy.stats.t.isf(alpha, degrees)
    cosine = t / np.sqrt(degrees + t * t)
    assert step_down.compute_cosine_sf(cosine, degrees + 1) == pytest.approx(
        compute_reference_student_sf(t, degrees), rel=1e-4, abs=0
    )


@pytest.mark.parametrize("alpha", [0.05, 0.0125, 1e-4, 5e-8, 1e-12])
@pytest.mark.parametrize("degrees", [1, 1.37, 4, 16, 21.92, 999.5, 16_000, 1_600_000])
def test_chi_squared_isf_inverts_survival_function(degrees, alpha):
    quantile = effective_size.compute_chi_squared_isf(alpha, degrees)
    assert float(formulas.compute_chi_squared_sf(quantile, degrees)) == pytest.approx(alpha, rel=1e-8, abs=0)


def test_dct_is_orthonormal_type_two():
    for n_points in (30, 97, 683):
        k, i = np.ogrid[:n_points, :n_points]
        basis = np.cos(np.pi * k * (2 * i + 1) / (2 * n_points)) * np.sqrt((2 - (k == 0)) / n_points)
        np.testing.assert_allclose(dct(np.eye(n_points), norm="ortho").T, basis, atol=1e-13)
