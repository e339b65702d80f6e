"""The "sign-flip" method: marginal intervals at an alpha calibrated to the functions' correlation.

It does not require a range. See "A correlated list" in docs/proofs.md.
"""

import functools
import math

import numpy as np

from radc._inputs import Matrix
from radc._methods.fixed_list import extrapolation, marginal_tests, multiple_testing, time_series
from radc._methods.fixed_list.extrapolation import MIN_POINTS, has_too_few_points, mark_degenerate_rows
from radc._methods.fixed_list.marginal_tests import Extrapolated, MarginalTests
from radc._methods.fixed_list.max_statistic import describe_correlation
from radc._methods.intervals import Endpoints
from radc._methods.options import HIGH, LOW, BoundOptions, Side, get_limit
from radc._methods.protocols import Assumptions
from radc._methods.sample_statistics import MatrixStatistics
from radc._reductions.standardize import standardize_rows
from radc._stats import gaffke
from radc._typing import Array, Floats

NAME = "sign-flip"
PROVED = False
REQUIRED_OBJECTIVE = None

MAX_SIGN_FLIP_POINTS = 10**7  # The method processes whole rows, each of which must fit in memory.
# A call raises ValueError if more than this fraction of the functions, and more than one, get no interval.
MAX_UNTESTED_FRACTION = 0.01
VALUE_RANGE_HINT = "Pass a value_range with two finite limits, known before the data were seen"


def validate_options(options: BoundOptions, n_points: int) -> None:
    """Raise ValueError if `n_points` exceeds `MAX_SIGN_FLIP_POINTS`."""
    if n_points > MAX_SIGN_FLIP_POINTS:
        raise ValueError(
            f"method={NAME!r} takes at most {MAX_SIGN_FLIP_POINTS:,} points, got {n_points:,}: average blocks of "
            'consecutive points first, or use method="union"'
        )


def validate_pairing(options: BoundOptions, needed_by: str) -> None:
    """Accept any `options`, since limits are also extrapolated for differences."""


def validate_rows(statistics: MatrixStatistics, options: BoundOptions) -> None:
    """Raise ValueError if too many rows of `statistics` cannot be tested."""
    _prepare_rows(mark_degenerate_rows(statistics, options), options)


def describe_assumptions(options: BoundOptions) -> Assumptions:
    clauses = [options.describe_points("a stationary series" if options.autocorrelated else "i.i.d.")]
    if options.autocorrelated:
        clauses += [
            "its memory is much shorter than the sample",
            "no rare events come in clusters that nearly every function's sample lacks",
        ]
    if math.isinf(options.width):
        subject = "function, and no difference between two," if options.is_paired else "function"
        clauses.append(f"no {subject} has rare large values that the sample lacks")
    return multiple_testing.describe_assumptions(options, clauses)


def compute_endpoints(statistics: MatrixStatistics, options: BoundOptions) -> Endpoints:
    return multiple_testing.compute_simultaneous_endpoints(build_tests(statistics, options), options)


def build_tests(statistics: MatrixStatistics, options: BoundOptions) -> MarginalTests:
    """Return the test of each function's mean, with extrapolated limits on the unbounded sides of the range."""
    marked = mark_degenerate_rows(statistics, options)
    limits = statistics.declared_range or options.limits
    extrapolated, series = _prepare_rows(marked, options)
    if series is None:
        tests = _add_correlation(marginal_tests.build_value_tests(statistics, limits, extrapolated), marked, options)
    else:
        tests = time_series.build_series_tests(series, marked, limits, extrapolated, options)
    return tests._replace(
        is_constant=(marked.moments.sd == 0) & ~has_too_few_points(statistics.moments),
        describe_infinite_endpoints=functools.partial(_describe_infinite_endpoints, marked, series, options),
    )


def build_paired_tests(differences: MatrixStatistics, max_difference: float, options: BoundOptions) -> MarginalTests:
    """Return the test of each row of `differences`, whose entries are at most `max_difference` in magnitude."""
    marked = mark_degenerate_rows(differences, options)
    extrapolated = {}
    if math.isinf(options.width):
        tails = extrapolation.compute_tails(marked)
        extrapolated = extrapolation.extrapolate_difference_limits(marked.moments, tails, marked.moments.sd)
        del tails  # it holds three floats per function, and the time series path is close to its memory limit
    if options.autocorrelated:
        series = time_series.describe_series(marked)
        return time_series.build_series_tests(series, marked, (-max_difference, max_difference), extrapolated, options)
    tests = marginal_tests.build_difference_tests(differences, max_difference, options.width, extrapolated)
    return _add_correlation(tests, marked, options)


def _add_correlation(tests: MarginalTests, statistics: MatrixStatistics, options: BoundOptions) -> MarginalTests:
    """Return `tests` with the correlation of the rows of `statistics`, if there are enough points to estimate it."""
    if statistics.n_points < MIN_POINTS:
        return tests
    moments = statistics.moments
    # Missing values are filled with zeros, so rescale each row to keep a mean square of 1.
    zero_filled_moments = moments._replace(sd=moments.sd * np.sqrt(moments.n_points / statistics.n_points))
    flip_rows = functools.partial(standardize_rows, statistics.matrix, zero_filled_moments, statistics.baseline)
    correlation = describe_correlation(flip_rows, statistics.n_points, moments.sd == 0, options, statistics.context)
    return tests._replace(correlation=correlation)


def _prepare_rows(
    statistics: MatrixStatistics, options: BoundOptions
) -> tuple[Extrapolated, time_series.SeriesStatistics | None]:
    """Return the extrapolated limits of the unbounded sides and, if `options.autocorrelated`, the block statistics.

    Raise ValueError if too many rows of `statistics` cannot be tested.
    """
    moments = statistics.moments
    unbounded_sides = _find_unbounded_sides(statistics, options)
    if (unbounded_sides or options.autocorrelated) and has_too_few_points(moments).all():
        purpose = "for a time series" if options.autocorrelated else "to do without a range"
        hint = "" if options.autocorrelated else f". {VALUE_RANGE_HINT}"
        raise ValueError(
            f'method="sign-flip" needs at least {MIN_POINTS} points {purpose}, got {np.max(moments.n_points):.0f} '
            f"(check axis){hint}"
        )
    extrapolated = {}
    if unbounded_sides:
        limits = extrapolation.extrapolate_value_limits(moments, extrapolation.compute_tails(statistics))
        extrapolated = {side: limits[side] for side in unbounded_sides}
    series = time_series.describe_series(statistics) if options.autocorrelated else None
    is_outlier_dominated = np.zeros(statistics.n_functions, bool)
    for side in unbounded_sides:
        is_outlier_dominated |= np.isinf(extrapolated[side])
        if series is not None:
            is_outlier_dominated |= np.isinf(series.extrapolated[side])
    is_highly_autocorrelated = np.zeros(statistics.n_functions, bool)
    if series is not None:
        is_highly_autocorrelated = series.is_highly_autocorrelated
    _check_untestable_count(statistics.matrix, is_outlier_dominated & (moments.sd > 0), is_highly_autocorrelated)
    return extrapolated, series


def _find_unbounded_sides(statistics: MatrixStatistics, options: BoundOptions) -> list[Side]:
    """Return the sides whose range limit is infinite, or an empty list if none of them is in `options.sides`."""
    limits = statistics.declared_range or options.limits
    sides: list[Side] = [side for side in (LOW, HIGH) if math.isinf(get_limit(limits, side))]
    return [] if set(sides).isdisjoint(options.sides) else sides


def _check_untestable_count(matrix: Matrix, is_outlier_dominated: Array, is_highly_autocorrelated: Array) -> None:
    """Raise ValueError, naming the more frequent cause, if the two masks flag too many functions of `matrix`."""
    n_untestable = np.count_nonzero(is_outlier_dominated | is_highly_autocorrelated)
    n_functions = matrix.n_functions
    if n_untestable <= max(1, MAX_UNTESTED_FRACTION * n_functions) and n_untestable < n_functions:
        return
    if is_highly_autocorrelated.sum() >= is_outlier_dominated.sum():
        example = matrix.describe_function(int(is_highly_autocorrelated.argmax()))
        raise ValueError(
            f"autocorrelated=True needs a series much longer than its memory, but {example} changes too slowly for its "
            f"length ({is_highly_autocorrelated.sum()} of the {n_functions} functions do). Pass changes or returns, "
            "not levels, and leave out functions whose history is short"
        )
    example = matrix.describe_function(int(is_outlier_dominated.argmax()))
    raise ValueError(
        f'method="sign-flip" cannot do without a range here: a few points dominate {is_outlier_dominated.sum()} of '
        f"the {n_functions} functions, such as {example}. {VALUE_RANGE_HINT}"
    )


def _describe_infinite_endpoints(
    statistics: MatrixStatistics,
    series: time_series.SeriesStatistics | None,
    options: BoundOptions,
    endpoints: list[Floats],
) -> tuple[str, ...]:
    """Return one note per cause of infinite `endpoints`. Each function counts under the first cause that applies."""
    is_unexplained = np.isinf(np.stack(endpoints)).any(axis=0)
    bonferroni_alpha = options.delta / (len(options.sides) * statistics.n_functions)
    min_pvalue = gaffke.compute_min_pvalue(statistics.moments.n_points)
    causes: dict[str, Array | bool] = {
        f"has under {MIN_POINTS} points": has_too_few_points(statistics.moments),
        "is constant": statistics.moments.sd == 0,
        "changes too slowly for its length": False if series is None else series.is_highly_autocorrelated,
        "has too few points for this confidence": bonferroni_alpha < min_pvalue,
        "is dominated by a few points": True,
    }
    outcome = "an infinite limit" if math.isinf(options.width) else "the whole range"
    notes = []
    for cause, applies in causes.items():
        rows = is_unexplained & applies
        if rows.any():
            example = statistics.matrix.describe_function(int(rows.argmax()))
            notes.append(f"A function that {cause} gets {outcome}: {rows.sum()} here, such as {example}.")
            is_unexplained = is_unexplained & ~rows
    return tuple(notes)
