"""The preconditions of every guarantee: how the functions were chosen, and whether the points look independent.

The check takes a description of the input and not its container, so a new input type cannot bypass it.
"""

from typing import NamedTuple

from radc._complexity.function_class import FunctionClass
from radc._complexity.implicit_class import ImplicitClass
from radc._inputs import Matrix
from radc._inputs.labels import is_time_index
from radc._methods.options import BoundOptions
from radc._reductions.autocorrelation import Autocorrelation
from radc._validation import check_patterns

SELECTION_REQUIRED = """\
radc must be told how the functions were chosen, since no data can show it. Pass one of:
  functions="fixed-list"    if no function was fitted, tuned or picked on these points, as on a test set
  functions="whole-class"   if they are every pattern that a class fixed in advance takes on these points
  n_patterns=count          if they are any members of a fixed class, such as a model that was fitted on these points;
                            radc.growth.of gives the count. It needs the matrix, and excess_risk does not take it
A model that is too large to count needs held-out points."""
TIME_SERIES_HINT = (
    "If they are a time series, pass autocorrelated=True to best_of, to beats, or to bounds for a fixed list"
)
POSITION_HINT = (
    f"{TIME_SERIES_HINT}. If they come in clusters, average each cluster first. If they are independent and were only "
    "sorted, pass autocorrelated=False"
)
LABEL_HINT = (
    "If they are several runs on the same points, or clusters, average the points of each label first. If they were "
    "drawn independently and the labels only describe them, pass autocorrelated=False"
)


class InputDescription(NamedTuple):
    """The input properties that the preconditions depend on. The defaults describe an unread matrix."""

    n_points: int
    is_listed: bool = True  # The user listed the functions. False for a built-in class or an oracle.
    has_values: bool = True  # Each function's values are available, and not only their complexity.
    has_time_index: bool = False
    autocorrelation: Autocorrelation | None = None


def describe_input(data: Matrix | ImplicitClass) -> InputDescription:
    """Describe `data` without reading its values."""
    if isinstance(data, Matrix):
        return InputDescription(data.n_points, has_time_index=is_time_index(data.point_names))
    if isinstance(data, FunctionClass):
        return InputDescription(
            data.n_points, is_listed=False, has_values=False, has_time_index=is_time_index(data.matrix.point_names)
        )
    return InputDescription(
        data.n_points,
        is_listed=data.n_functions is not None,
        has_values=False,
        has_time_index=data.has_time_index,
        autocorrelation=data.autocorrelation,
    )


def check_preconditions(description: InputDescription, options: BoundOptions) -> None:
    """Raise ValueError unless a guarantee with `options` can hold for the input in `description`.

    This runs before the input is read, so that a missing option fails immediately, and again after each pass over the
    data.
    """
    if options.n_patterns is not None:
        if not description.has_values:
            raise ValueError("n_patterns needs the matrix itself, not a Complexity or a built-in class")
        check_patterns(options.n_patterns, description.n_points)
    elif description.is_listed and options.functions is None and options.method == "auto":
        raise ValueError(SELECTION_REQUIRED)
    if options.autocorrelated is not None:
        return
    if description.has_time_index:
        raise ValueError(
            "autocorrelated is required, since the points are labeled with dates or times, and dependence that is too "
            f"weak to detect can void the guarantee. {TIME_SERIES_HINT}. If they are independent, pass "
            "autocorrelated=False"
        )
    if description.autocorrelation is not None:
        subject, correlation, is_sorted_by_label = description.autocorrelation
        sort_clause = " once they are sorted by their labels, which repeat" if is_sorted_by_label else ""
        raise ValueError(
            f"the points do not look independent: in {subject}, neighboring points have a correlation of "
            f"{correlation:.2f}{sort_clause}. {LABEL_HINT if is_sorted_by_label else POSITION_HINT}"
        )
