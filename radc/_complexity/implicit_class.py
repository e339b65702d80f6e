"""Inputs that a bound accepts in place of a matrix: the estimate of a Complexity, or a built-in class."""

import dataclasses

from radc._complexity.estimate import Estimate, estimate_complexity
from radc._complexity.function_class import FunctionClass
from radc._complexity.oracle import ORACLE_ROUNDING, compute_sigma_from_range
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._reductions.sums import Objective
from radc._stats.concentration import compute_max_influence
from radc._typing import Range, Seed

type ImplicitClass = Estimate | FunctionClass

RANGE_RULE = "values must lie within value_range {}"


def get_class_assumptions(data: Matrix | ImplicitClass | None) -> tuple[str, ...] | None:
    """Return the unchecked assumptions of `data` if it is a built-in class or an oracle's, and otherwise None."""
    if data is None or isinstance(data, Matrix) or data.n_functions is not None:
        return None
    return () if data.assumption is None else (data.assumption,)


def resolve_complexity(
    given: ImplicitClass, absolute: bool, value_range: Range, n_resamples: int, rng: Seed, context: ExecutionContext
) -> Estimate:
    """Return the complexity of `given`, computed if necessary, after checking it against `value_range`."""
    if isinstance(given, FunctionClass):
        given = estimate_complexity(given, Objective(absolute), n_resamples, rng, context)
    return _check_complexity(given, absolute, value_range)


def require_unweighted(estimate: Estimate) -> None:
    """Raise ValueError if `estimate` is weighted or comes from a Stream."""
    if estimate.max_offset is not None:
        raise ValueError("no bound takes a weighted Complexity: compute it without offsets")
    if estimate.is_streamed:
        raise ValueError(
            "no bound takes a Stream's Complexity, since its number of points may have been chosen from the data: "
            "use the Stream's own bounds() or max_deviation()"
        )


def require_range_within(data_range: Range, value_range: Range, class_name: str | None) -> None:
    """Raise ValueError unless `value_range` contains `data_range`. `class_name` is None for a matrix's Complexity."""
    lowest, highest = data_range
    low, high = value_range
    if lowest < low or highest > high:
        subject = "this Complexity's data" if class_name is None else f"those of {class_name}"
        outlier = lowest if lowest < low else highest
        raise ValueError(f"{RANGE_RULE.format(value_range)}, but {subject} reach {outlier:.12g}")


def _check_complexity(estimate: Estimate, absolute: bool, value_range: Range) -> Estimate:
    """Raise ValueError unless `estimate` can replace its matrix, and its values may lie within `value_range`."""
    require_unweighted(estimate)
    if absolute and not estimate.absolute:
        raise ValueError("this needs an absolute Complexity, but this one is signed: compute it with absolute=True")
    if estimate.data_range is not None:
        require_range_within(estimate.data_range, value_range, estimate.class_name)
        return estimate
    rule = RANGE_RULE.format(value_range)
    low, high = value_range
    if estimate.declared_range is not None:
        if min(estimate.declared_range) < low or max(estimate.declared_range) > high:
            raise ValueError(f"{rule}, but the oracle declared {estimate.declared_range}: pass that range, or none")
        return estimate
    if estimate.draws.max() > (1 + ORACLE_ROUNDING) * compute_max_influence(value_range, estimate.absolute):
        raise ValueError(f"{rule}, but no such class gives a draw of {estimate.draws.max():.6g}")
    return dataclasses.replace(
        estimate, subgaussian_sigma=compute_sigma_from_range(value_range, estimate.absolute, estimate.n_points)
    )
