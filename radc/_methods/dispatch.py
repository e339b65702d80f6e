"""The steps of `bounds`, `max_deviation` and `excess_risk`: select a method, apply it, and build the result."""

from collections.abc import Hashable, Sequence
from typing import Any

from radc._complexity.estimate import Estimate
from radc._complexity.function_class import FunctionClass
from radc._complexity.implicit_class import ImplicitClass
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._methods.intervals import Endpoints, to_intervals
from radc._methods.options import HIGH, BoundOptions, Side
from radc._methods.protocols import Method, build_guarantee_fields
from radc._methods.registry import (
    METHODS,
    filter_methods,
    is_proved,
    select_complexity_method,
    select_count_method,
    select_method,
)
from radc._methods.sample_statistics import (
    SampleStatistics,
    compute_class_statistics,
    compute_statistics,
    read_complexity,
)
from radc._reductions.argmax import find_best_row
from radc._results.bounds import Bounds, ExcessRisk, MaxDeviation
from radc._results.complexity import build_complexity


def compute_bounds(matrix: Matrix, options: BoundOptions, context: ExecutionContext) -> Bounds:
    method = select_method(METHODS, options, matrix.n_points)
    statistics = compute_statistics(matrix, method.REQUIRED_OBJECTIVE, options, context)
    return build_bounds(method.compute_endpoints(statistics, options), statistics, method, options, matrix.labels)


def compute_max_deviation(
    data: Matrix | ImplicitClass, options: BoundOptions, context: ExecutionContext
) -> MaxDeviation:
    if isinstance(data, Matrix):
        method = select_method(filter_methods(is_proved), options, data.n_points)
        statistics = compute_statistics(data, method.REQUIRED_OBJECTIVE, options, context)
        bound = method.compute_deviation_bound(statistics, options)
        fields = build_result_fields(method, options, statistics.complexity)
    elif (
        isinstance(data, FunctionClass) and not data.is_ball and (module := select_count_method(options, data.n_points))
    ):
        class_statistics = compute_class_statistics(data, module.REQUIRED_OBJECTIVE, options, context)
        bound = module.compute_deviation_from_count(class_statistics, options)
        fields = build_result_fields(module, options, class_statistics.complexity) | {"_class_name": data.name}
    else:
        module = select_complexity_method(options, data.n_points)
        estimate = read_complexity(data, module.REQUIRED_OBJECTIVE.absolute, options, context)
        bound = module.compute_deviation_from_complexity(estimate, options.widen_range(estimate.range_tolerance))
        fields = build_result_fields(module, options, estimate)
    return MaxDeviation(bound=bound, n_functions=data.n_functions, n_points=data.n_points, **fields)


def compute_excess_risk(
    data: Matrix | ImplicitClass, options: BoundOptions, direction: Side, context: ExecutionContext
) -> ExcessRisk:
    if isinstance(data, Matrix):
        method = select_method(filter_methods(is_proved), options, data.n_points)
        statistics = compute_statistics(data, method.REQUIRED_OBJECTIVE, options, context)
        best_index = find_best_row(data, statistics.moments, direction, context)
        bound = method.compute_excess_bound(statistics, options, best_index, direction)
        fields = build_result_fields(method, options, statistics.complexity)
        fields.update(index=best_index, label=data.labels[best_index], mean=float(statistics.moments.mean[best_index]))
    else:
        module = select_complexity_method(options, data.n_points)
        estimate = read_complexity(data, module.REQUIRED_OBJECTIVE.absolute, options, context)
        bound = module.compute_excess_from_complexity(estimate, options.widen_range(estimate.range_tolerance))
        fields = build_result_fields(module, options, estimate)
    return ExcessRisk(
        bound=bound, greater_is_better=direction == HIGH, n_functions=data.n_functions, n_points=data.n_points, **fields
    )


def build_bounds(
    endpoints: Endpoints,
    statistics: SampleStatistics,
    method: Method,
    options: BoundOptions,
    labels: Sequence[Hashable],
) -> Bounds:
    low, high = to_intervals(endpoints, options.limits)
    return Bounds(
        mean=statistics.moments.mean.copy(),  # A view would keep the other moments in memory.
        low=low,
        high=high,
        labels=labels,
        n_points=statistics.n_points,
        n_observed=statistics.moments.count_points(),
        **build_result_fields(method, options, statistics.complexity, endpoints.notes),
    )


def build_result_fields(
    method: Method, options: BoundOptions, estimate: Estimate | None, notes: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Return the guarantee fields of a result, and its `complexity` field, which wraps `estimate`."""
    complexity = None if estimate is None else build_complexity(estimate)
    return {"complexity": complexity, **build_guarantee_fields(method, options, notes)}
