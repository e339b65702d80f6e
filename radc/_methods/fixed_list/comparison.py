"""Tests of every function against a baseline row or a constant.

See "The winner and a benchmark" in docs/proofs.md.
"""

import numpy as np

from radc import _kernels
from radc._inputs.vectors import Baseline
from radc._methods.fixed_list import multiple_testing
from radc._methods.fixed_list.marginal_tests import MarginalTests
from radc._methods.fixed_list.protocol import FixedListMethod
from radc._methods.options import HIGH, LOW, BoundOptions, Side, flip_side
from radc._methods.protocols import build_guarantee_fields
from radc._methods.sample_statistics import MatrixStatistics
from radc._reductions.moments import Moments
from radc._results.comparison import Comparison
from radc._typing import Alternative

# Showing that a function is good takes the confidence limit on its worse side.
ALTERNATIVE_FOR: dict[Side, Alternative] = {HIGH: "greater", LOW: "less"}


def build_baseline_tests(
    method: FixedListMethod, statistics: MatrixStatistics, options: BoundOptions, baseline: Baseline
) -> tuple[MatrixStatistics, MarginalTests]:
    """Return the statistics of each row minus `baseline`, and the tests of the mean differences."""
    max_difference = statistics.get_max_difference(options, baseline.is_bool)
    differences = statistics.subtract_baseline(baseline, (-max_difference, max_difference))
    return differences, method.build_paired_tests(differences, max_difference, options)


def describe_inseparable_rows(
    rows: Moments, differences: Moments, n_baseline_points: int, baseline_name: str
) -> tuple[str, ...]:
    """Return a note if any of `rows` has other points than the baseline, and equals it on the shared ones."""
    if np.ndim(rows.n_points) == 0:  # missing values are not allowed
        return ()
    n_shared = differences.n_points
    has_other_points = (n_shared < rows.n_points) | (n_shared < n_baseline_points)
    is_equal = (n_shared == 0) | ((differences.mean == 0) & (differences.sd == 0))
    count = np.count_nonzero(has_other_points & is_equal & (rows.n_points > 0))
    note = (
        f"{count} of the functions cannot be separated from the {baseline_name}, whatever the means, since they "
        "agree with it on all shared points. To compare subgroups of one model, use their intervals from radc.bounds."
    )
    return (note,) if count else ()


def compare_with_benchmark(
    method: FixedListMethod,
    statistics: MatrixStatistics,
    options: BoundOptions,
    benchmark: Baseline | float,
    direction: Side,
) -> Comparison:
    """Test whether each true mean lies beyond `benchmark` in `direction`, and adjust the p-values for multiplicity."""
    notes: tuple[str, ...] = ()
    if isinstance(benchmark, Baseline):
        method.validate_rows(statistics, options._replace(alternative="two-sided"))
        statistics.check_differences(benchmark, options)
        tested_statistics, tests = build_baseline_tests(method, statistics, options, benchmark)
        pvalues = tests.compute_pvalues(flip_side(direction), 0.0)
        n_observed = statistics.n_points - int(np.isnan(benchmark.values).sum())
        notes = describe_inseparable_rows(statistics.moments, tested_statistics.moments, n_observed, "benchmark")
        benchmark, _ = _kernels.active.compute_mean_and_error(benchmark.values)
    else:
        tested_statistics = statistics
        tests = method.build_tests(statistics, options)
        pvalues = tests.compute_pvalues(flip_side(direction), benchmark)
    return Comparison(
        pvalues=multiple_testing.adjust_pvalues(tests, pvalues, direction),
        mean=statistics.moments.mean.copy(),  # a view would keep the other moments alive
        benchmark=benchmark,
        greater_is_better=direction == HIGH,
        labels=statistics.matrix.labels,
        n_points=statistics.n_points,
        n_observed=tested_statistics.moments.count_points(),
        _is_paired=options.is_paired,
        **build_guarantee_fields(method, options, notes),
    )
