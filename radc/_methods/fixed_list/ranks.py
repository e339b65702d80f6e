"""Simultaneous confidence intervals for the functions' true ranks.

They come from paired tests of all ordered pairs, or from the intervals of the means. Pair [i, j] tests the null
hypothesis that function i is no better than function j. See "The leaderboard" in docs/proofs.md.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtri

from radc import _kernels, _tuning
from radc._engine.reduction import split_range
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.matrix import Argument, from_array
from radc._inputs.vectors import read_baseline_row
from radc._methods.fixed_list import marginal_tests
from radc._methods.fixed_list.comparison import build_baseline_tests
from radc._methods.fixed_list.marginal_tests import Extrapolated
from radc._methods.fixed_list.protocol import FixedListMethod
from radc._methods.options import HIGH, LOW, BoundOptions, Side
from radc._methods.sample_statistics import MatrixStatistics
from radc._reductions.pairs import compute_pair_moments, count_pair_wins
from radc._stats.binomial import compute_binomial_sf
from radc._stats.step_down import PValueBatch, compute_holm_alpha_range, mark_holm_rejections
from radc._typing import Array, Floats

MAX_PAIRED_FUNCTIONS = 4096  # The counts of all pairs then take 64 MB.
# The default limits, since testing all pairs takes time proportional to n_functions^2 * n_points.
MAX_PAIRED_WORK = 2**33  # On that product, unless the table is pass/fail.
MAX_POOLED_FUNCTIONS = 256  # These two are for the slower tests that pool the differences from one baseline.
MAX_POOLED_ENTRIES = 2**23
# A pooled test is skipped if its prefilter exceeds this multiple of the Bonferroni alpha. Holm's procedure needs 2, and
# the rest is a safety margin.
PVALUE_CUTOFF_FACTOR = 10


class Ranks(NamedTuple):
    """The best and the worst possible true rank of each function, starting from 1."""

    best: Array
    worst: Array


def _needs_pooled_tests(options: BoundOptions) -> bool:
    """Return whether a pair's test depends on other pairs, as it does with no range and on a time series."""
    return math.isinf(options.width) or bool(options.autocorrelated)


def _is_pass_fail(statistics: MatrixStatistics) -> bool:
    """Return whether every observed value is at one of the two limits, so that all paired tests are sign tests."""
    moments = statistics.moments
    return statistics.matrix.is_bool or bool((moments.n_at_limits == moments.n_points).all())


def should_pair(statistics: MatrixStatistics, options: BoundOptions) -> bool:
    """Return whether `statistics.matrix` is small enough to test all pairs of functions by default."""
    n_functions = statistics.n_functions
    n_entries = n_functions * statistics.n_points
    if _needs_pooled_tests(options):
        return n_functions <= MAX_POOLED_FUNCTIONS and n_entries <= MAX_POOLED_ENTRIES
    return n_functions <= MAX_PAIRED_FUNCTIONS and (
        n_functions * n_entries <= MAX_PAIRED_WORK or _is_pass_fail(statistics)
    )


def rank_by_pairs(
    method: FixedListMethod, statistics: MatrixStatistics, options: BoundOptions, direction: Side
) -> Ranks:
    """Bound the ranks by the paired tests of `method`, with Holm's correction over all ordered pairs."""
    n_functions = statistics.n_functions
    n_pairs = n_functions * (n_functions - 1)
    lowest, highest = statistics.moments.data_range
    is_better = np.zeros((n_functions, n_functions), bool)  # [i, j] is True if i is shown to beat j
    if n_pairs and lowest < highest:
        statistics.context.start_stage("pairing")
        if _needs_pooled_tests(options):
            batches = iterate_pooled_pvalues(method, statistics, options, direction)
        elif _is_pass_fail(statistics):
            batches = _iterate_sign_test_pvalues(statistics, options, direction, is_better)
        else:
            batches = iterate_pairwise_pvalues(statistics, options, direction)
        mark_holm_rejections(batches, is_better.reshape(-1), n_pairs, options.delta)
    # Summing in int16 is several times faster than in int64.
    n_better, n_worse = (is_better.sum(axis, np.int16).astype(np.int64) for axis in (0, 1))
    return Ranks(1 + n_better, n_functions - n_worse)


def rank_by_intervals(lows: Floats, highs: Floats, direction: Side) -> Ranks:
    """Bound the ranks by counting the simultaneous intervals [`lows`, `highs`] entirely above and below each one."""
    n_above = len(lows) - np.sort(lows).searchsorted(highs, "right")
    n_below = np.sort(highs).searchsorted(lows)
    n_better, n_worse = (n_above, n_below) if direction == HIGH else (n_below, n_above)
    return Ranks(1 + n_better, len(lows) - n_worse)


def _iterate_sign_test_pvalues(
    statistics: MatrixStatistics, options: BoundOptions, direction: Side, is_better: Array
) -> Iterator[PValueBatch]:
    """Mark the pairs of a pass/fail table that are surely rejected in `is_better`, and yield the undecided p-values."""
    n_functions = statistics.n_functions
    context = statistics.context
    worse, better = statistics.moments.data_range[::direction]
    has_missing = bool(np.any(statistics.moments.n_points < statistics.n_points))
    wins = count_pair_wins(statistics.matrix, better, worse, has_missing, context)
    min_alpha, max_alpha = compute_holm_alpha_range(n_functions * (n_functions - 1), options.delta)
    if wins.dtype == np.uint32:
        masks = context.run_kernel(_kernels.active.SignTestPrefilter(wins, -ndtri(max_alpha), -ndtri(min_alpha)))
        is_better[:], is_undecided = masks[:, :n_functions, :n_functions]
    else:  # with billions of points, evaluating every test takes a negligible share of the time
        is_undecided = (wins > wins.T)[:n_functions, :n_functions]
    for rows in split_range(range(n_functions), max(1, _tuning.SIGN_TEST_BATCH_PAIRS // n_functions)):
        indices = rows.start * n_functions + np.flatnonzero(is_undecided[rows.start : rows.stop])
        winners, losers = np.divmod(indices, n_functions)
        n_wins = wins[winners, losers].astype(np.float64)
        yield indices, compute_binomial_sf(n_wins, n_wins + wins[losers, winners], 0.5)


def _gather_small_matrix(matrix: Matrix) -> Matrix:
    """Return a row-major copy of `matrix` if it is small, since the paired tests read it many times."""
    if matrix.n_functions * matrix.n_points > MAX_POOLED_ENTRIES:
        return matrix
    values = np.ascontiguousarray(matrix.read_dense(matrix.rows, matrix.points))
    return from_array(values, Argument(matrix.name, allow_missing=matrix.allow_missing), matrix.dtype)


def iterate_pairwise_pvalues(
    statistics: MatrixStatistics, options: BoundOptions, direction: Side
) -> Iterator[PValueBatch]:
    """Yield the p-values of tests that depend only on their own pair, with indices into the flattened pair matrix.

    Only the order that the sample means favor is tested, since the other cannot be rejected. If the range in `options`
    is unbounded, a difference's sample extremes are its limits. Those p-values are too small, and are valid only as
    a prefilter.
    """
    n_functions = statistics.n_functions
    context = statistics.context
    matrix = _gather_small_matrix(statistics.matrix) if statistics.matrix.is_lazy else statistics.matrix
    max_difference = statistics.get_max_difference(options)
    for rows in split_range(range(n_functions - 1), max(1, _tuning.MOMENT_BATCH_PAIRS // n_functions)):
        first, second = np.triu_indices(len(rows), rows.start + 1, n_functions)
        first += rows.start
        with context.scale_progress(2 * len(first) / (n_functions * (n_functions - 1))):
            moments = compute_pair_moments(matrix, rows, (-max_difference, max_difference), context)
        is_second_better = direction * moments.mean > 0
        moments = moments.negate_rows(is_second_better)
        limits: Extrapolated = {LOW: moments.low_score, HIGH: moments.high_score} if math.isinf(options.width) else {}
        with context.scale_progress(0):
            tests = marginal_tests.build_difference_tests(
                dataclasses.replace(statistics, moments=moments), max_difference, options.width, limits
            )
            pvalues = tests.compute_pvalues(direction, 0.0)
        yield np.where(is_second_better, second * n_functions + first, first * n_functions + second), pvalues


def iterate_pooled_pvalues(
    method: FixedListMethod, statistics: MatrixStatistics, options: BoundOptions, direction: Side
) -> Iterator[PValueBatch]:
    """Yield p-values like `iterate_pairwise_pvalues`, calling `method.build_paired_tests` once per baseline function.

    This is for tests that pool information across all differences from one baseline, which makes them more conservative
    and much slower.

    A baseline is skipped if Holm's procedure could reject none of its p-values from `iterate_pairwise_pvalues`. That is
    valid because `build_paired_tests` only widens the limits and reduces the sample size, and both increase a small
    p-value.
    """
    matrix = _gather_small_matrix(statistics.matrix)
    n_functions = matrix.n_functions
    statistics = dataclasses.replace(statistics, matrix=matrix)
    pvalue_cutoff = PVALUE_CUTOFF_FACTOR * options.delta / (n_functions * (n_functions - 1))
    is_baseline = np.zeros(n_functions, bool)
    for indices, pvalues in iterate_pairwise_pvalues(statistics, options, direction):
        is_baseline[indices[pvalues <= pvalue_cutoff] // n_functions] = True
    baseline_indices = np.flatnonzero(is_baseline).tolist()

    context = statistics.context
    serial_statistics = dataclasses.replace(statistics, context=ExecutionContext(1, parent_token=context.token))
    seeded_options = options._replace(rng=0)  # these p-values use no random signs, so do not advance the caller's rng

    def test_baseline(baseline_index: int) -> PValueBatch:
        baseline = read_baseline_row(matrix, baseline_index)
        _, tests = build_baseline_tests(method, serial_statistics, seeded_options, baseline)
        pvalues = tests.compute_pvalues(direction, 0.0)
        context.report_progress(1 / len(baseline_indices))
        others = np.delete(np.arange(n_functions), baseline_index)
        return baseline_index * n_functions + others, pvalues[others]

    context.start_stage("pairing")
    work_ns = len(baseline_indices) * n_functions * matrix.n_points * _tuning.PAIRED_ENTRY_NS
    thread_bytes = 32 * max(_tuning.SCORE_TILE_ENTRIES, matrix.n_points)
    n_threads = 1 if matrix.is_lazy else context.count_threads(work_ns, thread_bytes)  # Dask has its own threads
    for group in split_range(range(len(baseline_indices)), max(1, _tuning.MOMENT_BATCH_PAIRS // n_functions)):
        batches: list[PValueBatch] = []
        context.map_in_order(test_baseline, baseline_indices[group.start : group.stop], batches.append, n_threads)
        yield from batches
