"""Row moments on every dispatch target, compared with rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from reference import EDGE_CASE_GENERATORS

from radc._engine.threads import ExecutionContext
from radc._inputs import to_matrix
from radc._inputs.vectors import Baseline
from radc._reductions.moments import compute_row_moments

pytestmark = pytest.mark.usefixtures("target")


def compute_moments(values, baseline=None):
    with ExecutionContext(2) as context:
        return compute_row_moments(
            to_matrix(values, 1), None, context, None if baseline is None else Baseline(baseline, False)
        )[0]


def assert_moments_match(actual, values):
    for index, row in enumerate(values):
        distinct, counts = np.unique(row, return_counts=True)
        entries, weights = (
            [Fraction(value) for value in distinct.tolist()],
            [Fraction(int(n), len(row)) for n in counts],
        )
        mean = sum(weight * entry for weight, entry in zip(weights, entries, strict=True))
        assert abs(actual.mean[index] - float(mean)) <= math.ulp(float(max(-entries[0], entries[-1]))) / 2
        if len(entries) == 1:
            assert (actual.sd[index], actual.skewness[index], actual.high_score[index]) == (0, 0, 0)
            continue
        value_span = entries[-1] - entries[0]
        scaled = np.array([float((entry - mean) / value_span) for entry in entries])
        sd = math.sqrt(np.average(scaled**2, weights=counts))
        assert float(
            (Fraction(actual.mean[index]) + Fraction(actual.residual[index]) - mean) / value_span
        ) == pytest.approx(0, abs=1e-14)
        expected = sd, np.average(scaled**3, weights=counts) / sd**3, -scaled[0] / sd, scaled[-1] / sd
        actual_moments = (
            float(Fraction(actual.sd[index]) / value_span),
            actual.skewness[index],
            actual.low_score[index],
            actual.high_score[index],
        )
        assert actual_moments == pytest.approx(expected, rel=1e-10, abs=1e-11)
    assert (*actual.data_range, actual.n_points) == (values.min(), values.max(), values.shape[1])


@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_edge_cases_match_rational_arithmetic(kind, request):
    values = EDGE_CASE_GENERATORS[kind](np.random.default_rng(0), (11, 150))
    for data in (values, np.asfortranarray(values), scipy.sparse.csr_array(values)):
        assert_moments_match(compute_moments(data), values)
    request.getfixturevalue("small_tiles")
    assert_moments_match(compute_moments(values), values)


@pytest.mark.parametrize("offset", [0, 0.1, 1e12, 1e15, -1e300])
def test_long_rows_are_accurate_at_any_offset(offset):
    """Include sorted rows, whose rounding errors have the same sign and accumulate."""
    steps = np.random.default_rng(1).integers(0, 4, (2, 10**6))
    values = offset + np.vstack([steps, np.sort(steps)]) * max(0.3, 2 * math.ulp(offset))
    assert_moments_match(compute_moments(values), values)


def test_long_bool_and_sparse_rows_match_rational_arithmetic():
    flags = np.random.default_rng(2).random((35, 70_000)) < np.linspace(0, 1, 35)[:, None] ** 5
    for values in (flags, flags * 0.1):
        for data in (values, scipy.sparse.csr_array(values)):
            assert_moments_match(compute_moments(data), values)


@pytest.mark.parametrize("density", [0, 0.1, 1])
def test_sparse_rows_minus_baseline_match_rational_arithmetic(density):
    rng = np.random.default_rng(3)
    values, baseline = (
        EDGE_CASE_GENERATORS["mostly zero"](rng, (20, 700)),
        rng.random(700) * (rng.random(700) < density),
    )
    assert_moments_match(compute_moments(scipy.sparse.csr_array(values), baseline), values - baseline)


def test_sparse_row_close_to_dense_baseline_keeps_precision():
    rng = np.random.default_rng(4)
    baseline, values = 1e-9 * rng.random(900), np.zeros((4, 900))
    baseline[::300] = values[0, ::300] = 1e9
    assert_moments_match(compute_moments(scipy.sparse.csr_array(values), baseline), values - baseline)
