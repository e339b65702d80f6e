"""Symmetrization and Bousquet's inequality. See "The Rademacher bound" in docs/proofs.md."""

from radc._complexity.estimate import Estimate
from radc._methods.intervals import Endpoints, compute_endpoints_at_radius
from radc._methods.options import HIGH, BoundOptions, Side
from radc._methods.sample_statistics import MatrixStatistics, SampleStatistics
from radc._methods.whole_class import assumptions
from radc._reductions.sums import SIGNED
from radc._stats import concentration

NAME = "rademacher"
PROVED = True
REQUIRED_OBJECTIVE = SIGNED

# The fractions of delta in a bound on the deviation.
DELTA_FRACTION_MC = 0.05
DELTA_FRACTION_COMPLEXITY = 0.30
DELTA_FRACTION_VARIANCE = 0.05
DELTA_FRACTION_DEVIATION = 0.60
# A bound on excess risk allocates this fraction to the Monte Carlo error, and the rest to concentration.
EXCESS_DELTA_FRACTION_MC = 0.1

describe_assumptions = assumptions.describe_assumptions


def validate_options(options: BoundOptions, n_points: int) -> None:
    assumptions.require_finite_range(options, NAME)


def compute_deviation_from_complexity(
    complexity: Estimate, options: BoundOptions, max_sd: float | None = None
) -> float:
    """Bound the maximum deviation, given `complexity` and the maximum sample standard deviation `max_sd`.

    If `max_sd` is None, use the maximum that the range allows.
    """
    delta = options.delta
    width = options.width
    n_points = complexity.n_points
    if width == 0:
        return 0.0
    # Values are divided by the width of the range, so one point changes the signed complexity by at most 1/2.
    empirical_upper = complexity.compute_mc_interval(DELTA_FRACTION_MC * delta)[1] / width
    true_upper = concentration.compute_true_complexity_endpoint(
        empirical_upper, HIGH, 0.5, 1, n_points, DELTA_FRACTION_COMPLEXITY * delta
    )
    sample_variance = 0.25 if max_sd is None else (max_sd / width) ** 2
    variance_upper = concentration.compute_variance_bound(sample_variance, n_points, DELTA_FRACTION_VARIANCE * delta)
    alpha = DELTA_FRACTION_DEVIATION * delta / len(options.sides)
    return width * concentration.compute_deviation_bound(true_upper, variance_upper, n_points, alpha)


def compute_excess_from_complexity(complexity: Estimate, options: BoundOptions) -> float:
    empirical_upper = complexity.compute_mc_interval(EXCESS_DELTA_FRACTION_MC * options.delta)[1]
    alpha = (1 - EXCESS_DELTA_FRACTION_MC) * options.delta
    return concentration.compute_mcdiarmid_bound(empirical_upper, options.width, complexity.n_points, alpha)


def compute_deviation_bound(statistics: SampleStatistics, options: BoundOptions) -> float:
    assert statistics.complexity is not None
    return compute_deviation_from_complexity(statistics.complexity, options, float(statistics.moments.sd.max()))


def compute_endpoints(statistics: SampleStatistics, options: BoundOptions) -> Endpoints:
    return compute_endpoints_at_radius(statistics.moments, options, compute_deviation_bound(statistics, options))


def compute_excess_bound(
    statistics: MatrixStatistics, options: BoundOptions, best_index: int, direction: Side
) -> float:
    assert statistics.complexity is not None
    return compute_excess_from_complexity(statistics.complexity, options)
