"""The result of `best_of`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes
lazy from pandas import DataFrame

from radc._docstrings import insert_shared_docs
from radc._results import formatting, plots
from radc._results.base import GuaranteedResult, build_frame, build_n_observed_column, sort_rows_by_mean
from radc._results.formatting import format_label, format_short_labels
from radc._typing import Array, Floats
from radc._validation import check_count

MAX_TABLE_ROWS = 10


@insert_shared_docs
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(GuaranteedResult):
    """A leaderboard: the winner, the functions that may be as good, and all the ranks. `best_of` returns it.

    The winner's interval and the contenders each hold at the confidence level on their own. So do all the intervals in
    `lows` and `highs` jointly, and all the ranks jointly. A p-value holds for one function named in advance.

    With missing values, contenders, p-values and paired ranks compare each pair on its shared points, while intervals
    concern each function's mean where it is observed. So a function with the best such mean can be ruled out.

    Attributes
    ----------
    index, label, mean
        The winner's index, label and sample mean.
    low, high : float
        The winner's own interval, which covers both its true mean and the best true mean. It is not the table's
        ``lows[index]`` and ``highs[index]``, which must hold together with every other function's.
    contenders : ndarray of bool, shape (n_functions,)
        True for each function that may truly be the best. With missing values, the best is one that no other beats on
        their shared points.
    means, lows, highs : ndarray, shape (n_functions,)
        The table: each function's sample mean, and the endpoints of its two-sided interval.
    best_ranks, worst_ranks : ndarray of int, shape (n_functions,)
        The range of each function's true rank, where 1 is the best. A true rank is 1 plus the number of functions that
        are better; tied functions' ranges cover all the ranks that they share. The ranks are corrected for all the
        pairs, so a function that is no contender may have a best rank of 1.
    paired_ranks : bool
        True if the ranks come from paired tests. Otherwise they come from `lows` and `highs`, and are usually wider.
        The argument of `best_of` with this name decides, or by default the size of the table.
    pvalues : ndarray, shape (n_functions,)
        Each function's p-value against being as good as the winner, adjusted for the choice of the winner. With missing
        values it is the smaller of that and the one against the function with the best pessimistic limit.
    greater_is_better : bool
        Whether the best mean is the highest.
    $labels
    $n_observed
    $terms

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [300, 100, 102]
    >>> radc.best_of(errors, axis=0, greater_is_better=False).contenders
    array([False,  True,  True])
    """

    index: int
    low: float
    high: float
    contenders: Array
    means: Floats
    lows: Floats
    highs: Floats
    best_ranks: Array
    worst_ranks: Array
    paired_ranks: bool
    pvalues: Floats
    greater_is_better: bool
    labels: Sequence[Hashable]
    n_points: int
    n_observed: Array

    @property
    def label(self) -> Hashable:
        return self.labels[self.index]

    @property
    def mean(self) -> float:
        return float(self.means[self.index])

    def _rank_rows(self) -> Array:
        order = sort_rows_by_mean(self.means, highest=self.greater_is_better)
        return np.append(self.index, order[order != self.index])

    @property
    def _has_missing(self) -> bool:
        return bool((self.n_observed < self.n_points).any())

    def __repr__(self) -> str:
        mean, low, high = formatting.format_interval(self.mean, self.low, self.high)
        ranked = self._rank_rows()
        contenders = ranked[self.contenders[ranked]]
        names = format_short_labels(self.labels, contenders[: formatting.MAX_PRINTED_ROWS], formatting.LINE_WIDTH // 2)
        best = "a function that no other truly beats on their shared points" if self._has_missing else "the truly best"
        rows = ranked[:MAX_TABLE_ROWS]
        header = "mean", "lows", "highs", "rank", "p-value"
        count_column = build_n_observed_column(self.n_observed, self.n_points)
        return formatting.wrap_lines(
            f"Best of {len(self.means)}: function {format_label(self.label)}, with the "
            f"{formatting.format_direction(self.greater_is_better)} sample mean, {mean}.",
            formatting.format_confidence_statement(
                self, f"its true mean and the best one lie in [low, high] = [{low}, {high}]"
            ),
            f"At that confidence {best} is among {formatting.format_count(len(contenders), 'contender')}: "
            f"{', '.join(names)}{', ...' * (len(contenders) > len(names))}",
            *formatting.format_table(
                self.labels, rows, header, [self._format_cells(row) for row in rows], **count_column
            ),
            self._describe_table(),
            formatting.format_assumptions(self),
            formatting.format_method(self, formatting.format_shape(len(self.means), self.n_points)),
        )

    def _format_cells(self, row: int) -> tuple[str, ...]:
        interval = formatting.format_interval(self.means[row], self.lows[row], self.highs[row])
        return (
            *interval,
            f"{self.best_ranks[row]} to {self.worst_ranks[row]}",
            formatting.format_upper(self.pvalues[row], 2),
        )

    def _describe_table(self) -> str:
        source = "paired tests" if self.paired_ranks else "those intervals, not from paired tests (see paired_ranks)"
        text = (
            "The table's lows and highs hold jointly, so they differ from the winner's own low and high. "
            f"The ranks hold jointly, and come from {source}. A p-value holds for one function named in advance."
        )
        if self._has_missing:
            paired = "contenders, ranks" if self.paired_ranks else "contenders"
            text += (
                f" With missing values, {paired} and p-values compare on shared points, while intervals concern the "
                "means where observed."
            )
        return text

    def to_frame(self) -> DataFrame:
        """Return a pandas table with a row for each function, in the order of the input.

        Returns
        -------
        pandas.DataFrame
            The columns are mean, contender, low, high, best_rank, worst_rank and pvalue, and n_observed if values are
            missing. Its low and high are the table's `lows` and `highs`.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [300, 100]
        >>> radc.best_of(errors, axis=0, greater_is_better=False).to_frame().round(3)
           mean  contender    low   high  best_rank  worst_rank  pvalue
        0   0.3      False  0.268  0.334          2           2     0.0
        1   0.1       True  0.080  0.123          1           1     1.0
        """
        return build_frame(
            self.labels,
            mean=self.means,
            contender=self.contenders,
            low=self.lows,
            high=self.highs,
            best_rank=self.best_ranks,
            worst_rank=self.worst_ranks,
            pvalue=self.pvalues,
            **build_n_observed_column(self.n_observed, self.n_points),
        )

    @insert_shared_docs
    def plot(self, ax: Axes | None = None, *, top: int | None = None) -> Axes:
        """Draw each function's interval, best first, with a line below the last contender.

        Parameters
        ----------
        $ax
        top : int, optional
            Draw only this many functions, and label each. By default all are drawn. If they are over 20, the top
            ten get half of the height and a label each, and ten of the others get one.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [300, 100]
        >>> radc.best_of(errors, axis=0, greater_is_better=False).plot().get_xlabel()
        'mean'
        """
        ranked = self._rank_rows()
        ax = plots.get_axes(ax)
        rows = ranked if top is None else ranked[: check_count("top", top)]
        means = self.means[rows]
        is_contender = self.contenders[rows]
        legend_label = "may be the best" + (" on shared points" if self._has_missing else "")
        plots.draw_marked_means(ax, means, is_contender, marked_label=legend_label, unmarked_label="ruled out")
        plots.draw_intervals(ax, means, self.lows[rows], self.highs[rows], is_contender)
        last = np.flatnonzero((self.contenders & (self.n_observed > 0))[ranked]).max(initial=-1)
        if last + 1 < len(rows):
            ax.axhline(last + 0.5, color="black", linestyle="--", linewidth=0.8, label="last contender")
        title = (
            f"{self.contenders.sum()} of {len(self.means)} {legend_label}\n"
            f"simultaneous {formatting.format_percent(self.confidence_level)} intervals ({self.method})"
        )
        plots.set_row_labels(ax, self.labels, rows, title, label_all=top is not None)
        ax.legend(loc="lower right" if self.greater_is_better else "lower left", fontsize="small")
        return ax
