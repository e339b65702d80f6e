"""One interval per function, from its mean, its variance and the class's pattern count.

See "The counting bound" in docs/proofs.md.
"""

import math

import numpy as np

from radc._inputs.vectors import read_baseline_row
from radc._methods.intervals import Endpoints, compute_distance_to, compute_max_margin, shift_means
from radc._methods.options import NOT_FITTED, BoundOptions, Side, get_limit
from radc._methods.protocols import Assumptions
from radc._methods.sample_statistics import ClassStatistics, MatrixStatistics, SampleStatistics
from radc._methods.whole_class import assumptions
from radc._stats import betting
from radc._typing import Floats

NAME = "counting"
PROVED = True
REQUIRED_OBJECTIVE = None

SEARCH_BRANCHING = 16  # The search over the means of a 0/1 class splits each interval into this many.


def validate_options(options: BoundOptions, n_points: int) -> None:
    assumptions.require_finite_range(options, NAME)


def describe_assumptions(options: BoundOptions) -> Assumptions:
    if options.n_patterns is None:
        assumption = assumptions.format_assumption(
            options, "every pattern of a whole class that was fixed before the data"
        )
        hint = f'If {NOT_FITTED}, method="union" is narrower.'
        is_whole_class = options.functions == "whole-class" or options.class_conditions is not None
        return Assumptions(assumption, () if is_whole_class else (hint,))
    n_digits = math.log10(options.n_patterns)
    count = f"{options.n_patterns:,}" if n_digits < 12 else f"10^{math.ceil(10 * n_digits) / 10}"
    return Assumptions(
        f"{options.describe_points()} and each function belongs to a class that was fixed before the data and takes "
        f"at most {count} patterns on these points, counting every member that could have been chosen"
    )


def compute_margins(statistics: SampleStatistics, options: BoundOptions, side: Side) -> Floats:
    """Return the distance from each mean to its confidence limit on `side`."""
    width = options.width or 1.0
    distance_to_limit = np.maximum(compute_distance_to(statistics.moments, side, get_limit(options.limits, side)), 0)
    return width * betting.compute_margins(
        distance_to_limit / width,
        statistics.moments.sd / width,
        statistics.n_points,
        options.n_patterns or statistics.n_functions,
        options.delta / len(options.sides),
        betting.MAX_BET,
        statistics.context.run_kernel,
    )


def compute_endpoints(statistics: SampleStatistics, options: BoundOptions) -> Endpoints:
    return Endpoints(
        {
            side: shift_means(statistics.moments, side, compute_margins(statistics, options, side))
            for side in options.sides
        }
    )


def compute_deviation_bound(statistics: SampleStatistics, options: BoundOptions) -> float:
    return compute_max_margin(compute_endpoints(statistics, options), statistics.moments, options.limits)


def compute_deviation_from_count(statistics: ClassStatistics, options: BoundOptions) -> float:
    """Return the maximum margin of a 0/1 function over all sample means k/m, which also covers the class's 0/1 losses.

    The values are 0 or 1 whatever `options.value_range` allows, and the two sides mirror each other. The margin may
    have several local maxima in k. The upper limit increases with k, so the margin at the end of an interval of k,
    plus the interval's length over m, bounds every margin in it. Branch and bound on that finds the exact maximum.
    """
    n_points = statistics.n_points
    max_margin = 0.0
    stride = 1
    while stride <= n_points:
        stride *= SEARCH_BRANCHING
    ends = np.array([n_points])  # Each interval holds the k in (end - stride, end].
    while stride > 1:
        stride //= SEARCH_BRANCHING
        ends = (ends[:, None] - stride * np.arange(SEARCH_BRANCHING)).ravel()
        ends = ends[ends >= 0]
        distance_to_limit = (n_points - ends) / n_points
        margins = betting.compute_margins(
            distance_to_limit,
            np.sqrt(distance_to_limit * (ends / n_points)),
            n_points,
            statistics.n_patterns,
            options.delta / len(options.sides),
            betting.MAX_BET,
            statistics.context.run_kernel,
        )
        max_margin = max(max_margin, float(margins.max()))
        ends = ends[margins + stride / n_points > max_margin]
    return max_margin


def compute_excess_bound(
    statistics: MatrixStatistics, options: BoundOptions, best_index: int, direction: Side
) -> float:
    """Return the largest confidence limit for any row's mean difference from row `best_index`, in `direction`.

    The truly best function has the pattern of some row, so this limit also covers its difference.
    """
    width = options.width
    if width == 0:
        return 0.0
    differences = statistics.subtract_baseline(read_baseline_row(statistics.matrix, best_index)).moments
    mean_differences = direction * differences.mean / width
    margins = betting.compute_margins(
        1 - mean_differences,
        differences.sd / width,
        statistics.n_points,
        statistics.n_functions,
        options.delta,
        betting.MAX_BET_ON_DIFFERENCES,
        statistics.context.run_kernel,
    )
    return width * min(float((mean_differences + margins).max()), 1)
