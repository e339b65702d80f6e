"""The textbook classes of functions, on your points.

Each is accepted as `values` in `complexity`, `true_complexity`, `max_deviation`, `excess_risk`, `expected_complexity`
and the signed `contraction_bound`, with no ``axis`` or ``offsets``. A seed gives the draws that the listed matrix or an
oracle would get. The bounds treat a class as they treat its `Complexity`, except that `max_deviation` also counts the
patterns of thresholds, stumps and intervals.

>>> import radc
>>> radc.complexity(radc.classes.thresholds([0.3, 0.1, 0.7]))
Rademacher complexity 0.333333 (exact): thresholds on 1 feature x 3 points, signed
"""

import numbers
from typing import Any

from radc._complexity.function_class import DUAL_ORDER, FunctionClass
from radc._docstrings import insert_shared_docs
from radc._inputs import Matrix, to_matrix
from radc._validation import check_non_negative

__all__ = ["FunctionClass", "intervals", "kernel", "linear", "stumps", "thresholds"]

POINTS_HINT = ". Impute the missing values, or drop the points that have them"
GRAM_HINT = ". Impute or drop the points with missing values, and compute gram again"


def _convert_points(points: Any) -> Matrix:
    return to_matrix(points, 0, "points", POINTS_HINT, is_retained=True)


@insert_shared_docs
def thresholds(points: Any) -> FunctionClass:
    """Define the functions that are 1 where one feature exceeds t, and else 0, for any feature and any t.

    Parameters
    ----------
    $points

    Returns
    -------
    FunctionClass
        Its range is (0, 1). Equal values are never split.

    Examples
    --------
    >>> import radc
    >>> radc.complexity(radc.classes.thresholds([1, 2])).value
    0.375
    """
    return FunctionClass("thresholds", _convert_points(points))


@insert_shared_docs
def stumps(points: Any) -> FunctionClass:
    """Define the `thresholds` and their complements: the decision trees with one split, with the values 0 and 1.

    Parameters
    ----------
    $points

    Returns
    -------
    FunctionClass
        Its range is (0, 1). Stumps with the values -1 and 1 have twice its signed complexity.

    Examples
    --------
    >>> import radc
    >>> radc.complexity(radc.classes.stumps([1, 2])).value
    0.5
    """
    return FunctionClass("stumps", _convert_points(points))


@insert_shared_docs
def intervals(points: Any) -> FunctionClass:
    """Define the functions that are 1 where one feature lies in (s, t], and else 0, the empty interval included.

    Parameters
    ----------
    $points

    Returns
    -------
    FunctionClass
        Its range is (0, 1). Equal values are never split.

    Examples
    --------
    >>> import radc
    >>> radc.complexity(radc.classes.intervals([1, 2, 3, 4])).value
    0.421875
    """
    return FunctionClass("intervals", _convert_points(points))


@insert_shared_docs
def linear(points: Any, *, radius: float = 1, norm: float = 2) -> FunctionClass:
    """Define the functions ``w @ x`` whose weights w have a norm of at most `radius`. They have no intercept.

    Parameters
    ----------
    $points
    $radius
    norm : {1, 2, inf}, default 2
        The order of the weights' norm: 1 for the lasso, and 2 for ridge regression or a support vector machine.

    Returns
    -------
    FunctionClass
        Its values reach plus and minus `radius` times the largest dual norm of a point. A bound needs a ``value_range``
        that holds those, and that was known before the points were seen. It cannot be enumerated.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> radc.complexity(radc.classes.linear(np.eye(16), radius=2)).value
    0.5
    """
    if isinstance(norm, bool) or not isinstance(norm, numbers.Real) or norm not in DUAL_ORDER:
        raise ValueError(f"norm must be 1, 2 or inf, got {norm!r}")
    return FunctionClass("linear", _convert_points(points), check_non_negative("radius", radius), float(norm))


@insert_shared_docs
def kernel(gram: Any, *, radius: float = 1) -> FunctionClass:
    """Define the functions whose norm in a kernel's function space is at most `radius`.

    Parameters
    ----------
    gram : array_like, shape (n_points, n_points)
        The kernel's value at each pair of points, in any container. radc rejects one that is not symmetric, or that it
        finds to be negative on its diagonal or in a draw. Beyond that, it must be positive semi-definite.
    $radius

    Returns
    -------
    FunctionClass
        Its values reach plus and minus `radius` times the root of the largest diagonal entry. A bound needs a
        ``value_range`` that holds those, and that was known before the points were seen. It cannot be enumerated.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> radc.complexity(radc.classes.kernel(np.eye(16))).value
    0.25
    """
    matrix = to_matrix(gram, 1, "gram", GRAM_HINT, allow_1d=False, is_retained=True)
    if matrix.n_functions != matrix.n_points:
        raise ValueError(
            f"gram must be square, with a row and a column for each point; got {matrix.n_functions, matrix.n_points}"
        )
    return FunctionClass("kernel", matrix, check_non_negative("radius", radius))
