"""Results that bound true means: all of them, their largest deviation, or the winner's excess."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from matplotlib.axes import Axes
lazy from pandas import DataFrame

from radc._docstrings import insert_shared_docs
from radc._results import formatting, plots
from radc._results.base import GuaranteedResult, ScalarResult, build_frame, build_n_observed_column, sort_rows_by_mean
from radc._results.complexity import Complexity
from radc._results.formatting import format_label
from radc._typing import Array, Floats
from radc._validation import check_choice, check_count


@insert_shared_docs
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bounds(GuaranteedResult):
    """Intervals for the true means of all the functions, which hold at once. `bounds` returns it.

    Attributes
    ----------
    mean, low, high : ndarray, shape (n_functions,)
        Each function's sample mean, and the endpoints of its interval. A function with no points has the mean NaN.
    $labels
    $used_complexity
    $n_observed
    $terms

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [100, 300]
    >>> radc.bounds(errors, axis=0, method="union").high.round(3)
    array([0.123, 0.334])
    """

    mean: Floats
    low: Floats
    high: Floats
    labels: Sequence[Hashable]
    complexity: Complexity | None
    n_points: int
    n_observed: Array

    def _sort_rows(self, *, highest: bool) -> Array:
        """Return the row indices sorted by mean, without functions that have no points, unless none has any."""
        return sort_rows_by_mean(self.mean, highest=highest)[: np.count_nonzero(self.n_observed) or None]

    def __repr__(self) -> str:
        count = formatting.MAX_PRINTED_ROWS
        highest = self.alternative == "greater"
        order = self._sort_rows(highest=highest)
        if self.alternative == "two-sided":
            location = "within its interval"
            shown = "lowest and highest"
            rows = order if len(order) <= 2 * count else np.append(order[:count], order[-count:])
        else:
            location = "at or above its lower limit" if highest else "at or below its upper limit"
            shown = formatting.format_direction(highest)
            rows = order[:count]
        cells = [formatting.format_interval(self.mean[row], self.low[row], self.high[row]) for row in rows]
        count_column = build_n_observed_column(self.n_observed, self.n_points)
        table = formatting.format_table(self.labels, rows, ("mean", "low", "high"), cells, **count_column)
        if len(rows) < len(order):
            table.insert(1 + count, "  ...")
        return formatting.wrap_lines(
            formatting.format_confidence_statement(self, f"every true mean lies {location}, all at once"),
            *([f"The {shown} sample means:"] if len(rows) < len(order) else []),
            *table,
            formatting.format_assumptions(self),
            formatting.format_method(self, formatting.format_shape(len(self.mean), self.n_points)),
        )

    def to_frame(self) -> DataFrame:
        """Return a pandas table with a row for each function.

        Returns
        -------
        pandas.DataFrame
            The columns are mean, low and high, and n_observed if values are missing.

        Examples
        --------
        >>> import radc
        >>> radc.bounds([[0, 1], [1, 1]], axis=1, value_range=(0, 1), functions="whole-class").to_frame()
           mean  low  high
        0   0.5  0.0   1.0
        1   1.0  0.0   1.0
        """
        return build_frame(
            self.labels,
            mean=self.mean,
            low=self.low,
            high=self.high,
            **build_n_observed_column(self.n_observed, self.n_points),
        )

    @insert_shared_docs
    def plot(self, ax: Axes | None = None, *, top: int = 15, best: Literal["lowest", "highest"] | None = None) -> Axes:
        """Draw the functions with the highest and the lowest sample means, with their intervals.

        Parameters
        ----------
        $ax
        top : int, default 15
            The number of functions to draw.
        best : {"lowest", "highest"}, optional
            Draw only the lowest or the highest means. By default both are drawn.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [100, 300]
        >>> radc.bounds(errors, axis=0, functions="fixed-list").plot().get_xlabel()
        'mean'
        """
        if best is not None:
            check_choice("best", best, ("lowest", "highest"))
        order = self._sort_rows(highest=best != "lowest")
        top = check_count("top", top)
        ax = plots.get_axes(ax)
        rows = order[:top]
        shown = f"The {min(top, len(order))} {best} of"
        if best is None and top < len(order):
            n_lowest = max(1, top // 2)
            n_highest = max(1, top - n_lowest)
            rows = np.append(order[:n_highest], order[-n_lowest:])
            shown = f"The {n_highest} highest and {n_lowest} lowest of"
            ax.axhline(n_highest - 0.5, color="black", linestyle=":", linewidth=0.8)
        elif best is None:
            shown = "All"
        ax.plot(self.mean[rows], np.arange(len(rows)), "o", color="C0", zorder=3)
        low = np.where(self.alternative == "less", -np.inf, self.low[rows])
        high = np.where(self.alternative == "greater", np.inf, self.high[rows])
        plots.draw_intervals(ax, self.mean[rows], low, high)
        title = (
            f"{shown} {len(order)} sample means\n"
            f"simultaneous {formatting.format_percent(self.confidence_level)} intervals ({self.method})"
        )
        plots.set_row_labels(ax, self.labels, rows, title)
        return ax


@insert_shared_docs
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MaxDeviation(GuaranteedResult, ScalarResult):
    """How far any function's true mean may lie from its sample mean. `max_deviation` returns it.

    Attributes
    ----------
    bound : float
        That distance, which ``float(result)`` also gives.
    $used_complexity
    $sizes
    $terms

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> points = np.random.default_rng(0).random(1000)
    >>> float(radc.max_deviation(radc.classes.thresholds(points), rng=0)) < 0.15
    True
    """

    bound: float
    complexity: Complexity | None
    n_functions: int | None
    n_points: int
    _class_name: str | None = None  # "counting" computes no complexity that could name a built-in class.

    def __float__(self) -> float:
        return self.bound

    def __repr__(self) -> str:
        side = {"two-sided": "from", "less": "above", "greater": "below"}[self.alternative]
        statement = f"no true mean lies more than {formatting.format_upper(self.bound)} {side} its sample mean"
        return _format_scalar_result(
            self, formatting.format_confidence_statement(self, statement), class_name=self._class_name
        )


@insert_shared_docs
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExcessRisk(GuaranteedResult, ScalarResult):
    """How much worse the function with the best sample mean may truly be than the best. `excess_risk` returns it.

    Attributes
    ----------
    bound : float
        That difference of true means, which ``float(result)`` also gives.
    index, label, mean
        The winner's index, label and sample mean. They are None if the bound came from a `Complexity`.
    greater_is_better : bool
        Whether the best mean is the highest.
    $used_complexity
    $sizes
    $terms

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [300, 100]
    >>> radc.excess_risk(errors, axis=0, functions="fixed-list").index
    1
    """

    bound: float
    index: int | None = None
    label: Hashable = None
    mean: float | None = None
    greater_is_better: bool
    complexity: Complexity | None
    n_functions: int | None
    n_points: int

    def __float__(self) -> float:
        return self.bound

    def __repr__(self) -> str:
        best = formatting.format_direction(self.greater_is_better)
        winner = f"The winner is the function with the {best} sample mean."
        if self.mean is not None:
            winner = f"The winner is function {format_label(self.label)} (sample mean {self.mean:.4g}, the {best})."
        quantity, side = ("mean", "below") if self.greater_is_better else ("risk", "above")
        bound = formatting.format_upper(self.bound)
        statement = f"the winner's true {quantity} is at most {bound} {side} the best in the class"
        return _format_scalar_result(self, formatting.format_confidence_statement(self, statement), winner)


def _format_scalar_result(result: MaxDeviation | ExcessRisk, *answer: str, class_name: str | None = None) -> str:
    if result.complexity is not None:
        class_name = result.complexity.class_name
    subject = formatting.format_shape(class_name or result.n_functions, result.n_points)
    return formatting.wrap_lines(
        *answer, formatting.format_assumptions(result), formatting.format_method(result, subject)
    )
