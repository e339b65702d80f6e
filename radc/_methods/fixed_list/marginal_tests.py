"""Confidence limits and p-values for each function's mean, before any multiplicity correction.

See "A fixed list" in docs/proofs.md.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from radc._methods.fixed_list.max_statistic import Correlation
from radc._methods.intervals import compute_distance_to, shift_means
from radc._methods.options import HIGH, LOW, Side, flip_side, get_limit
from radc._methods.sample_statistics import SampleStatistics
from radc._reductions.moments import Moments
from radc._stats import binomial, gaffke
from radc._typing import Array, Floats, Range

ALL_ROWS = slice(0, None)
type Rows = slice | Array
# For each unbounded side of the range: each row's extrapolated limit, in standard deviations from its mean.
type Extrapolated = dict[Side, Floats]


class MarginalTests(NamedTuple):
    """A test of each function's mean."""

    n_functions: int
    # (side, alpha, rows) -> the confidence limits of `rows` on `side`, each with failure probability `alpha`.
    compute_endpoints: Callable[[Side, float, Rows], Floats]
    # (side, null_mean) -> the p-values against a true mean at `null_mean` or beyond it on `side`.
    compute_pvalues: Callable[[Side, float], Floats]
    correlation: Correlation | None = None  # If None, the correction is Bonferroni's or Holm's.
    # In the best function's interval, these rows contribute their mean on an unbounded side.
    is_constant: Array | None = None
    # (endpoints of each side) -> notes on why some are infinite.
    describe_infinite_endpoints: Callable[[list[Floats]], tuple[str, ...]] = lambda endpoints: ()


def build_value_tests(statistics: SampleStatistics, limits: Range, extrapolated: Extrapolated) -> MarginalTests:
    """Return Gaffke's tests for values within `limits`, using `extrapolated` on the sides where they are infinite.

    For a row whose values all equal one of the two limits, these are exactly the Clopper-Pearson tests.
    """
    moments = statistics.moments
    gaffke_tests = _build_gaffke_tests(statistics, limits, extrapolated)
    is_two_valued = (moments.n_at_limits == moments.n_points) & (moments.n_at_limits > 0)
    if not (0 < limits[1] - limits[0] < math.inf and is_two_valued.any()):
        return gaffke_tests

    def compute_endpoints(side: Side, alpha: float, rows: Rows) -> Floats:
        is_binomial = is_two_valued[rows]
        if is_binomial.all():
            endpoints = np.empty(len(is_binomial))
        else:
            endpoints = gaffke_tests.compute_endpoints(side, alpha, rows)
        binomial_moments = moments.select_rows(rows).select_rows(is_binomial)
        endpoints[is_binomial] = _compute_binomial_endpoints(binomial_moments, limits, side, alpha)
        return endpoints

    def compute_pvalues(side: Side, null_mean: float) -> Floats:
        pvalues = np.empty(len(is_two_valued)) if is_two_valued.all() else gaffke_tests.compute_pvalues(side, null_mean)
        pvalues[is_two_valued] = _compute_binomial_pvalues(moments.select_rows(is_two_valued), limits, side, null_mean)
        return pvalues

    return MarginalTests(gaffke_tests.n_functions, compute_endpoints, compute_pvalues)


def build_difference_tests(
    differences: SampleStatistics, max_difference: float, width: float, extrapolated: Extrapolated
) -> MarginalTests:
    """Return Gaffke's tests for `differences` in [-`width`, `width`].

    A row whose only values are 0 and plus or minus `max_difference` gets its p-value from the sign test.
    """
    moments = differences.moments
    gaffke_tests = _build_gaffke_tests(differences, (-width, width), extrapolated)
    uses_sign_test = (moments.n_at_limits > 0) & (max_difference > 0)
    if not uses_sign_test.any():
        return gaffke_tests

    def compute_pvalues(side: Side, null_mean: float) -> Floats:
        assert null_mean == 0
        sign_moments = moments.select_rows(uses_sign_test)
        others_are_zeros = np.count_nonzero(moments.n_at_limits) == len(sign_moments.mean)
        pvalues = np.ones(len(uses_sign_test)) if others_are_zeros else gaffke_tests.compute_pvalues(side, null_mean)
        net_wins = np.rint(-side * sign_moments.mean / max_difference * sign_moments.n_points)
        pvalues[uses_sign_test] = binomial.compute_binomial_sf(
            (sign_moments.n_at_limits + net_wins) / 2, sign_moments.n_at_limits, 0.5
        )
        return pvalues

    return gaffke_tests._replace(compute_pvalues=compute_pvalues)


def build_effective_size_tests(
    statistics: SampleStatistics, limits: Range, extrapolated: Extrapolated, effective_sizes: Floats
) -> MarginalTests:
    """Return Gaffke's tests with the fractional `effective_sizes` as sample sizes, also for two-valued rows.

    The minimum p-value for an extrapolated limit still uses the actual number of points.
    """
    return _build_gaffke_tests(statistics, limits, extrapolated, effective_sizes)


def restrict_tests(is_tested: Array, tests: MarginalTests) -> MarginalTests:
    """Return `tests` with infinite limitpoints and p-values of 1 for the rows where `is_tested` is False."""
    return tests._replace(
        compute_endpoints=lambda side, alpha, rows: np.where(
            is_tested[rows], tests.compute_endpoints(side, alpha, rows), side * np.inf
        ),
        compute_pvalues=lambda side, null_mean: np.where(is_tested, tests.compute_pvalues(side, null_mean), 1.0),
    )


def _count_at_far_limit(moments: Moments, limits: Range, side: Side) -> Floats:
    """Count the entries of each two-valued row that equal the range limit opposite `side`."""
    fraction = compute_distance_to(moments, side, get_limit(limits, side)) / (limits[1] - limits[0])
    return np.asarray(np.rint(fraction * moments.n_points))


def _compute_binomial_endpoints(moments: Moments, limits: Range, side: Side, alpha: float) -> Floats:
    """Return the Clopper-Pearson endpoints on `side` for two-valued rows, mapped onto `limits` and rounded outward."""
    near_limit = get_limit(limits, side)
    far_limit = get_limit(limits, flip_side(side))
    min_probability = binomial.compute_lower_endpoints(
        _count_at_far_limit(moments, limits, side), moments.n_points, alpha
    )
    return np.nextafter(near_limit + (far_limit - near_limit) * min_probability, side * np.inf)


def _compute_binomial_pvalues(moments: Moments, limits: Range, side: Side, null_mean: float) -> Floats:
    """Return the binomial p-values of two-valued rows against a true mean at `null_mean` or beyond it on `side`."""
    near_limit = get_limit(limits, side)
    far_limit = get_limit(limits, flip_side(side))
    probability = (null_mean - near_limit) / (far_limit - near_limit)
    if probability < 0:
        return np.zeros(len(moments.mean))
    return binomial.compute_binomial_sf(
        _count_at_far_limit(moments, limits, side), moments.n_points, min(probability, 1)
    )


def _build_gaffke_tests(
    statistics: SampleStatistics, limits: Range, extrapolated: Extrapolated, effective_sizes: Floats | None = None
) -> MarginalTests:
    moments = statistics.moments if effective_sizes is None else statistics.moments._replace(n_points=effective_sizes)
    compute_endpoints = functools.partial(_compute_gaffke_endpoints, statistics, moments, limits, extrapolated)
    compute_pvalues = functools.partial(_compute_gaffke_pvalues, statistics, moments, limits, extrapolated)
    tests = MarginalTests(statistics.n_functions, compute_endpoints, compute_pvalues)
    return restrict_tests(statistics.moments.n_points > 0, tests) if statistics.allow_missing else tests


class OneSidedProblem(NamedTuple):
    """The input of Gaffke's bound: rows that are reflected if necessary, so that the range limit is above the mean."""

    shape: gaffke.Shape
    distance_to_limit: Floats  # From each row's mean, in units of `scale_factor`.
    scale_factor: Floats | float  # Stored separately, because its product with the distance could overflow.

    def compute_endpoints(self, moments: Moments, side: Side, alpha: float, statistics: SampleStatistics) -> Floats:
        """Return the confidence limits on `side` of the means in `moments`, each with failure probability `alpha`."""
        margins = self.distance_to_limit * gaffke.compute_margins(self.shape, alpha, statistics.context.run_kernel)
        margins *= self.scale_factor
        return shift_means(moments, side, margins)

    def compute_pvalues(self, moments: Moments, side: Side, null_mean: float, statistics: SampleStatistics) -> Floats:
        """Return the p-values against a true mean at `null_mean` or beyond it on `side`."""
        null_distance = compute_distance_to(moments, side, null_mean) / self.scale_factor / self.distance_to_limit
        return gaffke.compute_pvalues(self.shape, null_distance, statistics.context.run_kernel)


def reflect_moments(moments: Moments, relative_sd: Floats, side: Side) -> gaffke.Shape:
    """Convert `moments` to a `Shape` in which `side` is the upper side.

    `relative_sd` is each row's standard deviation divided by the distance from its mean to the range limit.
    """
    scores = {LOW: moments.low_score, HIGH: moments.high_score}
    return gaffke.Shape(relative_sd, side * moments.skewness, scores[flip_side(side)], scores[side], moments.n_points)


def _orient_to_side(moments: Moments, side: Side, limits: Range, extrapolated: Floats | None) -> OneSidedProblem:
    """Build the problem for `side` from its `extrapolated` limits or, if they are None, from `limits`."""
    if extrapolated is not None:
        scale_factor = np.where(moments.sd > 0, moments.sd, 1)
        return OneSidedProblem(reflect_moments(moments, 1 / extrapolated, side), extrapolated, scale_factor)
    distance_to_limit = np.maximum(compute_distance_to(moments, side, get_limit(limits, side)), 0)
    relative_sd = np.where(distance_to_limit > 0, moments.sd / distance_to_limit, 0)
    return OneSidedProblem(reflect_moments(moments, relative_sd, side), distance_to_limit, 1.0)


def _compute_gaffke_endpoints(
    statistics: SampleStatistics,
    moments: Moments,
    limits: Range,
    extrapolated: Extrapolated,
    side: Side,
    alpha: float,
    rows: Rows,
) -> Floats:
    moments = moments if rows is ALL_ROWS else moments.select_rows(rows)
    row_limits = extrapolated[side][rows] if side in extrapolated else None
    with np.errstate(all="ignore"):
        problem = _orient_to_side(moments, side, limits, row_limits)
        endpoints = problem.compute_endpoints(moments, side, alpha, statistics)
    if row_limits is None:
        return endpoints
    n_points = np.broadcast_to(statistics.moments.n_points, statistics.n_functions)[rows]
    return np.where(alpha < gaffke.compute_min_pvalue(n_points), side * np.inf, endpoints)


def _compute_gaffke_pvalues(
    statistics: SampleStatistics,
    moments: Moments,
    limits: Range,
    extrapolated: Extrapolated,
    side: Side,
    null_mean: float,
) -> Floats:
    with np.errstate(all="ignore"):  # 0 / 0 and inf / inf give NaN, whose p-value is 1
        problem = _orient_to_side(moments, side, limits, extrapolated.get(side))
        pvalues = problem.compute_pvalues(moments, side, null_mean, statistics)
    if side in extrapolated:
        return np.maximum(pvalues, gaffke.compute_min_pvalue(statistics.moments.n_points))
    return pvalues
