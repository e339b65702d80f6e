"""The result of `beats`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes
lazy from pandas import DataFrame

from radc._docstrings import insert_shared_docs
from radc._results import formatting, plots
from radc._results.base import GuaranteedResult, build_frame, build_n_observed_column
from radc._typing import Array, Floats
from radc._validation import check_count, compute_delta


@insert_shared_docs
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(GuaranteedResult):
    """Which functions' true means are better than a benchmark's. `beats` returns it.

    Attributes
    ----------
    pvalues : ndarray, shape (n_functions,)
        One-sided and adjusted. If you call a function better whenever its p-value is at most some level, the chance
        of any false call is at most that level.
    significant : ndarray of bool, shape (n_functions,)
        True where the p-value is at most ``1 - confidence_level``.
    mean : ndarray, shape (n_functions,)
        Each function's sample mean.
    benchmark : float
        The benchmark, or its sample mean.
    greater_is_better : bool
        Whether better means higher.
    $labels
    $n_observed
        If the benchmark has a value at each point, only the points that both have count, and the p-values compare
        the two on those shared points.
    $terms

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [300, 100]
    >>> radc.beats(errors, 0.2, axis=0, greater_is_better=False).significant
    array([False,  True])
    """

    pvalues: Floats
    mean: Floats
    benchmark: float
    greater_is_better: bool
    labels: Sequence[Hashable]
    n_points: int
    n_observed: Array
    _is_paired: bool = False  # the benchmark has a value at each point

    @property
    def significant(self) -> Array:
        return self.pvalues <= compute_delta(self.confidence_level) * (1 + 1e-14)  # 1 - 0.9 falls just short of 0.1

    def _rank_rows(self, count: int) -> Array:
        return np.lexsort((-self.mean if self.greater_is_better else self.mean, self.pvalues))[:count]

    def __repr__(self) -> str:
        n_significant = int(self.significant.sum())
        side = "above" if self.greater_is_better else "below"
        statement = f"the true mean of any so shown lies {side} the benchmark's, all at once"
        if self._is_paired and (self.n_observed < self.n_points).any():
            statement = statement.replace(", all", " on their shared points, all")
        rows = self._rank_rows(formatting.MAX_PRINTED_ROWS)
        cells = [(f"{self.mean[row]:.4g}", formatting.format_upper(self.pvalues[row], 2)) for row in rows]
        count_column = build_n_observed_column(self.n_observed, self.n_points)
        return formatting.wrap_lines(
            f"Shown to beat the benchmark (mean {self.benchmark:.4g}): {n_significant} of {len(self.mean)}.",
            formatting.format_confidence_statement(self, statement),
            "The lowest adjusted p-values:",
            *formatting.format_table(self.labels, rows, ("mean", "p-value"), cells, **count_column),
            formatting.format_assumptions(self),
            formatting.format_method(self, formatting.format_shape(len(self.mean), self.n_points)),
        )

    def to_frame(self) -> DataFrame:
        """Return a pandas table with a row for each function.

        Returns
        -------
        pandas.DataFrame
            The columns are mean, pvalue and significant, and n_observed if values are missing.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [300, 100]
        >>> list(radc.beats(errors, 0.2, axis=0, greater_is_better=False).to_frame())
        ['mean', 'pvalue', 'significant']
        """
        count_column = build_n_observed_column(self.n_observed, self.n_points)
        return build_frame(
            self.labels, mean=self.mean, pvalue=self.pvalues, significant=self.significant, **count_column
        )

    @insert_shared_docs
    def plot(self, ax: Axes | None = None, *, top: int = 15) -> Axes:
        """Draw the sample means of the functions with the lowest p-values, beside the benchmark.

        Parameters
        ----------
        $ax
        top : int, default 15
            The number of functions to draw.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> errors = np.random.default_rng(0).permutation(1000)[:, None] < [300, 100]
        >>> radc.beats(errors, 0.2, axis=0, greater_is_better=False).plot().get_xlabel()
        'mean'
        """
        rows = self._rank_rows(check_count("top", top))
        ax = plots.get_axes(ax)
        is_significant = self.significant[rows]
        plots.draw_marked_means(
            ax, self.mean[rows], is_significant, marked_label="beats it", unmarked_label="not shown to beat it"
        )
        ax.axvline(self.benchmark, color="black", linewidth=0.8, label="benchmark")
        title = (
            f"{self.significant.sum()} of {len(self.mean)} are shown to beat the benchmark\n"
            f"at {formatting.format_percent(self.confidence_level)} confidence ({self.method})"
        )
        plots.set_row_labels(ax, self.labels, rows, title)
        right = ax.secondary_yaxis("right")
        right.set_yticks(np.arange(len(rows)), [formatting.format_upper(pvalue, 2) for pvalue in self.pvalues[rows]])
        right.set_ylabel("adjusted p-value")
        ax.legend()
        return ax
