"""The assumptions that all whole-class methods share."""

from radc._methods.options import NOT_FITTED, BoundOptions
from radc._methods.protocols import Assumptions
from radc._validation import require_finite


def require_finite_range(options: BoundOptions, method_name: str) -> None:
    require_finite(options.value_range, f"method={method_name!r}", ': method="union" accepts one infinite limit')


def format_assumption(
    options: BoundOptions, class_description: str = "a whole class that was fixed before the data"
) -> str:
    """Format the assumption for `options`. `class_description` applies unless the functions are a fixed list."""
    points_clause = options.describe_points()
    if options.class_conditions is not None:
        *first, last = points_clause, "the class was fixed before the data", *options.class_conditions
        return f"{', '.join(first)}, and {last}"
    if options.functions == "fixed-list":
        return f"{points_clause} and {NOT_FITTED}"
    fixed_list_clause = "" if options.functions == "whole-class" else f", or else {NOT_FITTED}"
    return f"{points_clause} and the functions are {class_description}{fixed_list_clause}"


def describe_assumptions(options: BoundOptions) -> Assumptions:
    return Assumptions(format_assumption(options))
