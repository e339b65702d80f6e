"""The textbook bound: twice the absolute complexity, plus McDiarmid's inequality.

It is two-sided without splitting delta. See the end of "The Rademacher bound" in docs/proofs.md.
"""

from radc._complexity.estimate import Estimate
from radc._methods.intervals import Endpoints, compute_endpoints_at_radius
from radc._methods.options import BoundOptions, Side
from radc._methods.sample_statistics import MatrixStatistics, SampleStatistics
from radc._methods.whole_class import assumptions
from radc._reductions.sums import ABSOLUTE
from radc._stats import concentration

NAME = "mcdiarmid"
PROVED = True
REQUIRED_OBJECTIVE = ABSOLUTE

DELTA_FRACTION_MC = 0.1  # The deviation and the complexity each get half of the remaining delta.

describe_assumptions = assumptions.describe_assumptions


def validate_options(options: BoundOptions, n_points: int) -> None:
    assumptions.require_finite_range(options, NAME)


def compute_deviation_from_complexity(complexity: Estimate, options: BoundOptions) -> float:
    empirical_upper = complexity.compute_mc_interval(DELTA_FRACTION_MC * options.delta)[1]
    alpha = (1 - DELTA_FRACTION_MC) * options.delta / 2
    return concentration.compute_mcdiarmid_bound(empirical_upper, options.width, complexity.n_points, alpha)


def compute_excess_from_complexity(complexity: Estimate, options: BoundOptions) -> float:
    """Return twice the deviation bound: the empirically and the truly best function may deviate in opposite ways."""
    return 2 * compute_deviation_from_complexity(complexity, options)


def compute_deviation_bound(statistics: SampleStatistics, options: BoundOptions) -> float:
    assert statistics.complexity is not None
    return compute_deviation_from_complexity(statistics.complexity, options)


def compute_endpoints(statistics: SampleStatistics, options: BoundOptions) -> Endpoints:
    return compute_endpoints_at_radius(statistics.moments, options, compute_deviation_bound(statistics, options))


def compute_excess_bound(
    statistics: MatrixStatistics, options: BoundOptions, best_index: int, direction: Side
) -> float:
    return 2 * compute_deviation_bound(statistics, options)
