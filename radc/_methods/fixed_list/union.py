"""The "union" method: an exact interval for each function, with the Bonferroni correction.

See "A fixed list" in docs/proofs.md.
"""

from radc._inputs.vectors import read_baseline_row
from radc._methods.fixed_list import marginal_tests, multiple_testing
from radc._methods.fixed_list.marginal_tests import ALL_ROWS, MarginalTests
from radc._methods.intervals import Endpoints, compute_max_margin
from radc._methods.options import BoundOptions, Side
from radc._methods.protocols import Assumptions
from radc._methods.sample_statistics import MatrixStatistics, SampleStatistics
from radc._validation import require_finite, require_range

NAME = "union"
PROVED = True
REQUIRED_OBJECTIVE = None


def validate_options(options: BoundOptions, n_points: int) -> None:
    """Raise ValueError unless `options.value_range` has at least one finite limit."""
    require_range(options.value_range)


def validate_pairing(options: BoundOptions, needed_by: str) -> None:
    """Raise ValueError, naming the caller `needed_by`, unless both limits of `options.value_range` are finite."""
    hint = ": differences between functions have no limit otherwise. Clip the values to a range set in advance"
    require_finite(options.value_range, f"{needed_by} with method={NAME!r}", hint)


def validate_rows(statistics: MatrixStatistics, options: BoundOptions) -> None:
    """Accept any `statistics`, since the test is valid for every row within the range."""


def describe_assumptions(options: BoundOptions) -> Assumptions:
    return multiple_testing.describe_assumptions(options, [options.describe_points()])


def build_tests(statistics: SampleStatistics, options: BoundOptions) -> MarginalTests:
    return marginal_tests.build_value_tests(statistics, statistics.declared_range or options.limits, {})


def build_paired_tests(differences: SampleStatistics, max_difference: float, options: BoundOptions) -> MarginalTests:
    return marginal_tests.build_difference_tests(differences, max_difference, options.width, {})


def compute_endpoints(statistics: SampleStatistics, options: BoundOptions) -> Endpoints:
    return multiple_testing.compute_simultaneous_endpoints(build_tests(statistics, options), options)


def compute_deviation_bound(statistics: SampleStatistics, options: BoundOptions) -> float:
    return compute_max_margin(compute_endpoints(statistics, options), statistics.moments, options.limits)


def compute_excess_bound(
    statistics: MatrixStatistics, options: BoundOptions, best_index: int, direction: Side
) -> float:
    """Bound how much worse the true mean of function `best_index` is than the best true mean in `direction`.

    Only the N - 1 comparisons with the truly best function must hold, so `options.delta` is divided by N - 1.
    """
    n_others = statistics.n_functions - 1
    if n_others == 0 or options.width == 0:
        return 0.0
    differences = statistics.subtract_baseline(read_baseline_row(statistics.matrix, best_index))
    paired_tests = build_paired_tests(differences, options.width, options)
    excess_bounds = direction * paired_tests.compute_endpoints(direction, options.delta / n_others, ALL_ROWS)
    excess_bounds[best_index] = 0
    return min(float(excess_bounds.max()), options.width)
