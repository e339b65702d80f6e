"""Validation and conversion of the arguments that several public functions share."""

from typing import Any

from radc._complexity.function_class import FunctionClass
from radc._complexity.implicit_class import ImplicitClass, get_class_assumptions
from radc._inputs import Matrix, to_matrix
from radc._methods.options import HIGH, LOW, SIDES, BoundOptions, Side
from radc._methods.preconditions import InputDescription, check_preconditions, describe_input
from radc._results.complexity import Complexity
from radc._typing import Alternative, Axis, Functions, Range, Seed
from radc._validation import (
    check_choice,
    check_count,
    check_flag,
    check_patterns,
    check_range,
    check_rng,
    compute_delta,
)


def convert_with_nan_policy(values: Any, axis: Axis, nan_policy: str) -> Matrix:
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    return to_matrix(values, axis, allow_missing=nan_policy == "omit")


def check_direction(greater_is_better: bool) -> Side:
    return HIGH if check_flag("greater_is_better", greater_is_better) else LOW


def convert_matrix_or_class(values: Any, axis: Axis, name: str = "values") -> Matrix | FunctionClass:
    if not isinstance(values, FunctionClass):
        return to_matrix(values, axis, name)
    if axis is not None:
        raise ValueError("a built-in class takes no axis, since it has a row for each point: leave axis out")
    return values


def convert_bound_input(values: Any, axis: Axis, name: str = "values") -> Matrix | ImplicitClass:
    return values._estimate if isinstance(values, Complexity) else convert_matrix_or_class(values, axis, name)


def validate_bound_options(
    data: Matrix | ImplicitClass | None,
    value_range: Range | None,
    confidence_level: float,
    n_resamples: int,
    rng: Seed,
    method: str,
    *,
    alternative: Alternative = "two-sided",
    autocorrelated: bool | None = False,
    functions: Functions | None = None,
    n_patterns: int | None = None,
) -> BoundOptions:
    """Validate a bound's options and preconditions. `value_range` defaults to the declared range of `data`."""
    check_choice("alternative", alternative, SIDES)
    if value_range is None and data is not None:
        value_range = data.declared_range
    if functions is not None:
        check_choice("functions", functions, ("fixed-list", "whole-class"))
        if n_patterns is not None:
            raise ValueError(
                f"pass functions or n_patterns, not both: n_patterns is for some members of a class, such as a fitted "
                f"model, and functions={functions!r} says that they are something else"
            )
    if n_patterns is not None:
        n_patterns = check_patterns(n_patterns, 0)
    description = InputDescription(0) if data is None else describe_input(data)
    options = BoundOptions(
        value_range=None if value_range is None else check_range(value_range),
        delta=compute_delta(confidence_level),
        confidence_level=float(confidence_level),
        alternative=alternative,
        n_resamples=check_count("n_resamples", n_resamples),
        rng=check_rng(rng),
        autocorrelated=None if autocorrelated is None else check_flag("autocorrelated", autocorrelated),
        method=method,
        functions=functions if description.is_listed else None,
        n_patterns=n_patterns,
        omit_missing=isinstance(data, Matrix) and data.allow_missing,
        class_conditions=get_class_assumptions(data),
    )
    check_preconditions(description, options)
    return options
