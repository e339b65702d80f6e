"""Selection of the best function, with its confidence interval, the contenders and the ranks.

See "The winner and a benchmark" in docs/proofs.md.
"""

import math

import numpy as np

from radc._inputs.vectors import read_baseline_row
from radc._methods.fixed_list.comparison import ALTERNATIVE_FOR, build_baseline_tests, describe_inseparable_rows
from radc._methods.fixed_list.marginal_tests import ALL_ROWS, MarginalTests
from radc._methods.fixed_list.multiple_testing import compute_simultaneous_endpoint, compute_simultaneous_endpoints
from radc._methods.fixed_list.protocol import FixedListMethod
from radc._methods.fixed_list.ranks import rank_by_intervals, rank_by_pairs, should_pair
from radc._methods.intervals import to_intervals
from radc._methods.options import HIGH, BoundOptions, Side, flip_side, get_limit
from radc._methods.protocols import build_guarantee_fields
from radc._methods.sample_statistics import MatrixStatistics
from radc._reductions.argmax import find_best_row
from radc._results.selection import Selection
from radc._typing import Floats, Range


def select_best_function(
    method: FixedListMethod,
    statistics: MatrixStatistics,
    options: BoundOptions,
    direction: Side,
    paired_ranks: bool | None,
) -> Selection:
    """Select the function whose sample mean is best in `direction`, and build its `Selection` with `method`.

    If `paired_ranks` is None, the size of the table decides whether the ranks come from paired tests.
    """
    means = statistics.moments.mean.copy()  # a view would keep the other moments alive
    tests = method.build_tests(statistics, options)
    best_index = find_best_row(statistics.matrix, statistics.moments, direction, statistics.context)
    endpoints = compute_simultaneous_endpoints(tests, options)
    notes = endpoints.notes
    lows, highs = to_intervals(endpoints, options.limits)
    low, high = _compute_best_interval(tests, options, means, best_index, direction)
    del tests, endpoints  # the paired tests need as much memory again
    # Gupta's subset selection: a truly best function is excluded only if one of its N - 1 true nulls is rejected.
    pvalues, subgroup_notes = _test_against_row(best_index, method, statistics, options, direction)
    notes += subgroup_notes
    n_observed = statistics.moments.count_points()
    worse_endpoints = lows if direction == HIGH else -highs
    # With missing values, a function can have the best mean by chance on a few points, and then excludes no other.
    # So also test against the function that has the best confidence limit on its worse side.
    if (n_observed < statistics.n_points).any() and worse_endpoints.max() > worse_endpoints[best_index]:
        other_pvalues, _ = _test_against_row(int(worse_endpoints.argmax()), method, statistics, options, direction)
        pvalues = np.minimum(pvalues, other_pvalues)
    pvalues = np.minimum(pvalues * max(1, len(means) - 1), 1)
    if paired_ranks is None:
        paired_ranks = should_pair(statistics, options)
    if paired_ranks:
        ranks = rank_by_pairs(method, statistics, options, direction)
    else:
        ranks = rank_by_intervals(lows, highs, direction)
    return Selection(
        index=best_index,
        low=low,
        high=high,
        contenders=pvalues > options.delta,
        means=means,
        lows=lows,
        highs=highs,
        best_ranks=ranks.best,
        worst_ranks=ranks.worst,
        paired_ranks=paired_ranks,
        pvalues=pvalues,
        greater_is_better=direction == HIGH,
        labels=statistics.matrix.labels,
        n_points=statistics.n_points,
        n_observed=n_observed,
        **build_guarantee_fields(method, options, notes),
    )


def _test_against_row(
    baseline_index: int, method: FixedListMethod, statistics: MatrixStatistics, options: BoundOptions, direction: Side
) -> tuple[Floats, tuple[str, ...]]:
    """Return each function's unadjusted p-value against being as good as function `baseline_index`, and any notes."""
    baseline = read_baseline_row(statistics.matrix, baseline_index)
    statistics.check_differences(baseline, options)
    differences, tests = build_baseline_tests(method, statistics, options, baseline)
    n_baseline_points = statistics.moments.count_points()[baseline_index]
    notes = describe_inseparable_rows(statistics.moments, differences.moments, n_baseline_points, "winner")
    return tests.compute_pvalues(direction, 0.0), notes


def _compute_best_interval(
    tests: MarginalTests, options: BoundOptions, means: Floats, best_index: int, direction: Side
) -> Range:
    """Return a confidence interval for the true mean of the selected function, `best_index`."""
    # Half of delta bounds the worse side. It is corrected for all functions, since the selection depends on the data.
    half_options = options._replace(delta=options.delta / 2, alternative=ALTERNATIVE_FOR[direction])
    [worse_endpoint] = compute_simultaneous_endpoint(
        tests, half_options, flip_side(direction), slice(best_index, best_index + 1)
    )
    # The other half bounds the truly best function, which does not depend on the data and so needs no correction.
    better_endpoints = tests.compute_endpoints(direction, half_options.delta, ALL_ROWS)
    if tests.is_constant is not None and math.isinf(get_limit(options.limits, direction)):
        better_endpoints = np.where(tests.is_constant, means, better_endpoints)
    if direction == HIGH:
        endpoints = worse_endpoint, better_endpoints.max()
    else:
        endpoints = better_endpoints.min(), worse_endpoint
    low, high = (min(max(float(endpoint), options.limits[0]), options.limits[1]) for endpoint in endpoints)
    return low, high
