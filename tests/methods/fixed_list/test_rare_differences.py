"""Tests of paired differences without a range: an outlier in several rows widens the range limits of all rows."""

import formulas
import numpy as np
import pytest
from helpers import skip_pvalue_adjustment, to_golden_value

import radc

PAIRED = {"axis": 1, "method": "sign-flip", "greater_is_better": True, "rng": 0}
BENCHMARK = np.random.default_rng(0).standard_normal(1000)
DIFFERENCES = np.tile(0.005 + (np.arange(1000) % 7 - 3) / 100, (3, 1))
DIFFERENCES[[1, 2], [5, 9]] -= [1, 2]


def compute_expected_pvalues(rows, means, sizes=(None,) * 3):
    """Return the p-values for the null hypothesis that the true mean is <= 0. `rows` may already be centered."""
    pvalues = []
    for row, mean, distance, size in zip(
        rows, means, formulas.compute_paired_limit_distances(rows), sizes, strict=True
    ):
        negated, center = [-x for x in row], -formulas.compute_moments(row)[0]
        pvalues.append(float(formulas.compute_gaffke_pvalue(negated, center + distance, center + mean, size)))
    return np.array(pvalues)


@pytest.mark.usefixtures("target")
def test_outlier_limits_are_shared_for_points_and_blocks(monkeypatch):
    skip_pvalue_adjustment(monkeypatch)
    point_pvalues = compute_expected_pvalues(DIFFERENCES, DIFFERENCES.mean(axis=1))
    block_pvalues = compute_expected_pvalues(
        formulas.compute_inflated_batch_means(DIFFERENCES, [256] * 3), DIFFERENCES.mean(axis=1)
    )
    assert point_pvalues[0] > 0.02  # tested alone, this row would be highly significant
    assert radc.beats(BENCHMARK + DIFFERENCES, BENCHMARK, autocorrelated=False, **PAIRED).pvalues == to_golden_value(
        point_pvalues
    )
    series_result = radc.beats(BENCHMARK + DIFFERENCES, BENCHMARK, autocorrelated=True, **PAIRED)
    sizes, _ = formulas.compute_effective_sizes(DIFFERENCES, [256] * 3)
    assert series_result.pvalues == to_golden_value(
        np.maximum(compute_expected_pvalues(DIFFERENCES, DIFFERENCES.mean(axis=1), sizes), block_pvalues)
    )


def test_single_outlier_is_not_shared():
    assert radc.beats(BENCHMARK + DIFFERENCES[:2], BENCHMARK, autocorrelated=False, **PAIRED).pvalues[0] < 1e-10


@pytest.mark.parametrize("autocorrelated", [None, True])
def test_rows_with_rare_losses_are_not_significant(autocorrelated):
    rng = np.random.default_rng(1)
    for _ in range(20):
        values = BENCHMARK + 0.002 - (rng.random((50, 1000)) < 0.003) + rng.normal(0, 0.001, (50, 1000))
        result = radc.beats(values, BENCHMARK, autocorrelated=autocorrelated, n_resamples=99, **PAIRED)
        assert not result.significant.any()
    assert "no difference between two" in result.assumption
