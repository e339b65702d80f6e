"""The statistics that the methods take as input, and the pass over the data that computes them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from radc import _kernels
from radc._complexity.estimate import Estimate, estimate_complexity
from radc._complexity.function_class import FunctionClass
from radc._complexity.implicit_class import ImplicitClass, require_range_within, resolve_complexity
from radc._engine.dispatch import is_split_by_rows
from radc._engine.reduction import Reduction
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.matrix import BOOL_RANGE
from radc._inputs.vectors import Baseline
from radc._methods.options import BoundOptions
from radc._methods.preconditions import InputDescription, check_preconditions, describe_input
from radc._reductions.autocorrelation import (
    Subsample,
    build_subsample_reduction,
    find_autocorrelation,
    join_subsample_tiles,
    read_subsamples,
    start_autocorrelation_check,
)
from radc._reductions.moments import (
    Moments,
    compute_row_moments,
    require_resolvable_means,
    require_within,
    require_zero_one,
)
from radc._reductions.prefix_scan import FeatureSorter
from radc._reductions.sums import Objective, build_mean_row_reduction
from radc._typing import Range


@dataclass(kw_only=True)
class SampleStatistics:
    """The moments and the complexity of a sample. A stream provides only these."""

    moments: Moments
    n_points: int
    declared_range: Range | None  # The range that the dtype implies.
    allow_missing: bool = False
    complexity: Estimate | None
    context: ExecutionContext

    @property
    def n_functions(self) -> int:
        return len(self.moments.mean)


@dataclass(kw_only=True)
class MatrixStatistics(SampleStatistics):
    """Sample statistics together with their matrix, for methods that need further passes over the data."""

    matrix: Matrix
    subsamples: Sequence[Subsample] = ()  # For the autocorrelation check.
    baseline: Baseline | None = None  # If given, `moments` are those of the rows minus the baseline.
    undifferenced: Moments | None = None  # The moments before `baseline` was subtracted.

    def get_max_difference(self, options: BoundOptions, other_is_bool: bool = True) -> float:
        """Return the maximum absolute difference between a row's value and that of another row or a benchmark."""
        return 1.0 if self.matrix.is_bool and other_is_bool else options.width

    def check_differences(self, baseline: Baseline, options: BoundOptions) -> None:
        """Check the preconditions again on the rows minus `baseline`, which can reveal more autocorrelation."""
        if options.autocorrelated is None:
            autocorrelation = find_autocorrelation(self.matrix, self.subsamples, baseline)
            check_preconditions(InputDescription(self.n_points, autocorrelation=autocorrelation), options)

    def subtract_baseline(self, baseline: Baseline, counted_values: Range | None = None) -> MatrixStatistics:
        """Return the statistics of the rows minus `baseline`. The moments count entries equal to `counted_values`."""
        moments, _ = compute_row_moments(self.matrix, counted_values, self.context, baseline)
        return dataclasses.replace(self, moments=moments, baseline=baseline, undifferenced=self.moments)


@dataclass(kw_only=True)
class ClassStatistics:
    """The pattern count and the complexity of a built-in 0/1 class."""

    n_patterns: int
    n_points: int
    complexity: Estimate | None
    context: ExecutionContext


def compute_statistics(
    matrix: Matrix,
    objective: Objective | None,
    options: BoundOptions,
    context: ExecutionContext,
    needs_means: bool = True,
) -> MatrixStatistics:
    """Validate `matrix` and compute its moments, and also its complexity unless `objective` is None."""
    # A Complexity stores the outcome of the check, since it may be passed to another bound.
    checks_autocorrelation = options.autocorrelated is None or objective is not None
    # These share one pass with the moments, since every pass recomputes a lazy matrix.
    fused_reductions: dict[str, Reduction] = {}
    if objective is not None and not objective.absolute and is_split_by_rows(matrix):
        fused_reductions["center"] = build_mean_row_reduction(_kernels.active.select_center_rows(matrix.n_functions))
    if checks_autocorrelation and matrix.is_lazy:
        fused_reductions["subsample"] = build_subsample_reduction(matrix)
    counted_values = options.get_counted_values(matrix.declared_range)
    moments, fused_results = compute_row_moments(
        matrix, counted_values, context, other_reductions=list(fused_reductions.values())
    )
    results = dict(zip(fused_reductions, fused_results, strict=True))

    if matrix.allow_missing and not moments.n_points.any():
        raise ValueError(f"{matrix.name} must have at least one value that is not missing")
    require_within(matrix, moments, options.value_range, context)
    if options.needs_zero_one:
        require_zero_one(matrix, moments, context)
    if needs_means:
        require_resolvable_means(matrix, moments)
    subsamples = []
    if checks_autocorrelation:
        subsamples = [join_subsample_tiles(matrix, results["subsample"])] if matrix.is_lazy else read_subsamples(matrix)
    autocorrelation = find_autocorrelation(matrix, subsamples)
    check_preconditions(InputDescription(matrix.n_points, autocorrelation=autocorrelation), options)

    complexity = None
    if objective is not None:
        center = results["center"].row if "center" in results else None
        complexity = estimate_complexity(
            matrix, objective, options.n_resamples, options.rng, context, center=center, checks_autocorrelation=False
        )
        complexity.autocorrelation = autocorrelation
    return MatrixStatistics(
        moments=moments,
        n_points=matrix.n_points,
        declared_range=matrix.declared_range,
        allow_missing=matrix.allow_missing,
        complexity=complexity,
        context=context,
        matrix=matrix,
        subsamples=subsamples,
    )


def compute_class_statistics(
    functions: FunctionClass, objective: Objective | None, options: BoundOptions, context: ExecutionContext
) -> ClassStatistics:
    """Validate a 0/1 class and count its patterns, and in the same pass its complexity unless `objective` is None."""
    require_range_within(BOOL_RANGE, options.limits, functions.name)
    complexity = None
    if objective is not None:
        complexity = read_complexity(functions, objective.absolute, options, context)
        assert complexity.n_patterns is not None
        n_patterns = complexity.n_patterns
    else:
        needs_check = options.autocorrelated is None
        fused_reductions, finish_check = start_autocorrelation_check(functions.matrix) if needs_check else ((), None)
        n_patterns = FeatureSorter(functions.matrix, context, fused_reductions).count_patterns(functions.kind)
        autocorrelation = finish_check() if finish_check else None
        check_preconditions(InputDescription(functions.n_points, autocorrelation=autocorrelation), options)
    return ClassStatistics(n_patterns=n_patterns, n_points=functions.n_points, complexity=complexity, context=context)


def read_complexity(data: ImplicitClass, absolute: bool, options: BoundOptions, context: ExecutionContext) -> Estimate:
    """Return the complexity of `data`, after checking it against the range and the preconditions in `options`."""
    complexity = resolve_complexity(data, absolute, options.limits, options.n_resamples, options.rng, context)
    check_preconditions(describe_input(complexity), options)
    return complexity
