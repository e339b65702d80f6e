"""Tests for a time series: the more conservative of a test on the points and a test on the block means.

The test on the points uses an effective sample size. See "A time series" in docs/proofs.md.
"""

from typing import NamedTuple

import numpy as np

from radc._methods.fixed_list import extrapolation, marginal_tests
from radc._methods.fixed_list.marginal_tests import ALL_ROWS, Extrapolated, MarginalTests, OneSidedProblem, Rows
from radc._methods.fixed_list.max_statistic import describe_correlation
from radc._methods.intervals import compute_distance_to
from radc._methods.options import BoundOptions, Side, get_limit
from radc._methods.sample_statistics import MatrixStatistics
from radc._reductions.batch_means import BatchMeans, compute_batch_means
from radc._reductions.standardize import DerivedRows
from radc._stats import effective_size
from radc._typing import Array, Floats, Range

MAX_BLOCK_CORRELATION = 0.75  # A function whose adjacent blocks are more correlated than this gets no interval.


class SeriesStatistics(NamedTuple):
    """Each function's block means, and the quantities derived from them."""

    blocks: BatchMeans
    is_highly_autocorrelated: Array  # The block correlation exceeds `MAX_BLOCK_CORRELATION`.
    is_tested: Array
    inflation: Floats  # The factor on the blocks' margins that accounts for their residual correlation.
    extrapolated: Extrapolated  # The limits of the block means, in block standard deviations.


def describe_series(statistics: MatrixStatistics) -> SeriesStatistics:
    """Compute the block statistics of each row. `statistics` must have passed through `mark_degenerate_rows`."""
    blocks = compute_batch_means(
        statistics.matrix, statistics.moments, statistics.baseline, MAX_BLOCK_CORRELATION, statistics.context
    )
    is_varying = statistics.moments.sd > 0
    is_highly_autocorrelated = is_varying & (blocks.correlation > MAX_BLOCK_CORRELATION)
    is_tested = is_varying & ~is_highly_autocorrelated
    # A single function's correlation estimate is noisy, so use at least the mean over the functions.
    mean_correlation = float(blocks.correlation[is_tested].mean()) if is_tested.any() else 0.0
    inflation = 1 + np.maximum(blocks.correlation, max(mean_correlation, 0))
    if statistics.baseline is None:
        extrapolated = extrapolation.extrapolate_value_limits(blocks.moments, blocks.tails)
    else:
        with np.errstate(over="ignore"):
            sds = inflation * blocks.moments.sd * statistics.moments.sd
        extrapolated = extrapolation.extrapolate_difference_limits(blocks.moments, blocks.tails, sds)
    return SeriesStatistics(blocks, is_highly_autocorrelated, is_tested, inflation, extrapolated)


def _build_point_tests(
    series: SeriesStatistics, statistics: MatrixStatistics, limits: Range, extrapolated: Extrapolated
) -> MarginalTests:
    """Return the tests on the points, at each function's effective sample size."""
    point_moments = statistics.moments
    blocks = series.blocks
    spike_fraction = np.where(series.is_tested, blocks.tails.spike_fraction, 0)
    block_variance = effective_size.compute_block_variance(blocks.moments.sd, blocks.correlation)
    effective_sizes = effective_size.estimate_effective_sizes(
        point_moments.n_points, blocks.moments.n_points, block_variance, spike_fraction, blocks.drift, series.is_tested
    )
    if extrapolated:
        with np.errstate(all="ignore"):
            max_deviations = np.maximum(point_moments.low_score, point_moments.high_score) * point_moments.sd
            min_limits = effective_size.find_shared_value(max_deviations, spike_fraction) / point_moments.sd
        extrapolated = {side: np.fmax(row_limits, min_limits) for side, row_limits in extrapolated.items()}
    return marginal_tests.build_effective_size_tests(statistics, limits, extrapolated, effective_sizes)


def build_series_tests(
    series: SeriesStatistics,
    statistics: MatrixStatistics,
    limits: Range,
    extrapolated: Extrapolated,
    options: BoundOptions,
) -> MarginalTests:
    """Return tests that take the wider endpoint, and the larger p-value, of the point tests and the block tests.

    `extrapolated` holds the points' limits on the sides where `limits` is infinite.
    """
    point_tests = _build_point_tests(series, statistics, limits, extrapolated)

    def orient_blocks(side: Side, rows: Rows) -> OneSidedProblem:
        """Build the blocks' problem for `side`, with the nearer of the extrapolated limit and the range's limit."""
        point_moments = statistics.moments.select_rows(rows)
        blocks = series.blocks.moments.select_rows(rows)
        max_length_ratio = np.ceil(point_moments.n_points / blocks.n_points) * blocks.n_points / point_moments.n_points
        range_distance = compute_distance_to(point_moments, side, get_limit(limits, side)) / point_moments.sd
        distance_to_limit = np.fmin(series.extrapolated[side][rows] * blocks.sd, range_distance * max_length_ratio)
        shape = marginal_tests.reflect_moments(blocks, blocks.sd / distance_to_limit, side)
        return OneSidedProblem(shape, distance_to_limit * series.inflation[rows], point_moments.sd)

    def compute_endpoints(side: Side, alpha: float, rows: Rows) -> Floats:
        moments = statistics.moments.select_rows(rows)
        with np.errstate(all="ignore"):
            block_endpoints = orient_blocks(side, rows).compute_endpoints(moments, side, alpha, statistics)
        return side * np.maximum(side * block_endpoints, side * point_tests.compute_endpoints(side, alpha, rows))

    def compute_pvalues(side: Side, null_mean: float) -> Floats:
        moments = statistics.moments
        with np.errstate(all="ignore"):
            block_pvalues = orient_blocks(side, ALL_ROWS).compute_pvalues(moments, side, null_mean, statistics)
        return np.maximum(block_pvalues, point_tests.compute_pvalues(side, null_mean))

    def flip_blocks(flips: Floats) -> DerivedRows:
        return series.blocks.aligned.map_rows(lambda sums, rows: _scale_to_unit_mean_square(sums) * flips)

    is_constant = ~(series.blocks.moments.sd > 0)
    correlation = describe_correlation(flip_blocks, series.blocks.n_aligned, is_constant, options, statistics.context)
    return marginal_tests.restrict_tests(
        series.is_tested, MarginalTests(point_tests.n_functions, compute_endpoints, compute_pvalues, correlation)
    )


def _scale_to_unit_mean_square(sums: Floats) -> Floats:
    sds = np.sqrt(np.einsum("ij,ij->i", sums, sums) / sums.shape[1])
    return np.asarray(sums / np.where(sds > 0, sds, 1)[:, None])
