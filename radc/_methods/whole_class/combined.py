"""The default for a whole class: the minimum of the Rademacher and counting bounds, with delta split between them."""

import numpy as np

from radc._methods.intervals import Endpoints, compute_max_margin, shift_means
from radc._methods.options import BoundOptions, Side
from radc._methods.sample_statistics import ClassStatistics, MatrixStatistics, SampleStatistics
from radc._methods.whole_class import assumptions, counting, rademacher

NAME = "rademacher+counting"
PROVED = True
REQUIRED_OBJECTIVE = rademacher.REQUIRED_OBJECTIVE

DELTA_FRACTION_RADEMACHER = 0.8
DELTA_FRACTION_COUNTING = 0.2

describe_assumptions = counting.describe_assumptions


def validate_options(options: BoundOptions, n_points: int) -> None:
    assumptions.require_finite_range(options, "auto")


def _split_delta(options: BoundOptions) -> tuple[BoundOptions, BoundOptions]:
    rademacher_options = options.with_delta(DELTA_FRACTION_RADEMACHER * options.delta)
    counting_options = options.with_delta(DELTA_FRACTION_COUNTING * options.delta)
    return rademacher_options, counting_options


def compute_endpoints(statistics: SampleStatistics, options: BoundOptions) -> Endpoints:
    rademacher_options, counting_options = _split_delta(options)
    radius = rademacher.compute_deviation_bound(statistics, rademacher_options)
    by_side = {}
    for side in options.sides:
        margins = np.minimum(counting.compute_margins(statistics, counting_options, side), radius)
        by_side[side] = shift_means(statistics.moments, side, margins)
    return Endpoints(by_side)


def compute_deviation_bound(statistics: SampleStatistics, options: BoundOptions) -> float:
    return compute_max_margin(compute_endpoints(statistics, options), statistics.moments, options.limits)


def compute_deviation_from_count(statistics: ClassStatistics, options: BoundOptions) -> float:
    assert statistics.complexity is not None
    rademacher_options, counting_options = _split_delta(options)
    rademacher_bound = rademacher.compute_deviation_from_complexity(statistics.complexity, rademacher_options)
    return min(rademacher_bound, counting.compute_deviation_from_count(statistics, counting_options))


def compute_excess_bound(
    statistics: MatrixStatistics, options: BoundOptions, best_index: int, direction: Side
) -> float:
    rademacher_options, counting_options = _split_delta(options)
    rademacher_bound = rademacher.compute_excess_bound(statistics, rademacher_options, best_index, direction)
    counting_bound = counting.compute_excess_bound(statistics, counting_options, best_index, direction)
    return min(rademacher_bound, counting_bound)
