"""Plotting code that results share. Each function is drawn at its own height, counted from the top."""

import functools
from collections.abc import Hashable, Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from radc._results.formatting import format_short_labels
from radc._typing import Array, Floats
from radc._validation import import_optional

N_TOP_ROWS = 10
MAX_LABEL_LENGTH = 26  # characters: longer ones would squeeze the axes


def get_axes(ax: Axes | None) -> Axes:
    return (
        import_optional("matplotlib.pyplot", "plot", "plot()").subplots(layout="constrained")[1] if ax is None else ax
    )


def set_row_labels(ax: Axes, labels: Sequence[Hashable], rows: Array, title: str, *, label_all: bool = True) -> None:
    """Label height k with `labels[rows[k]]`. Unless `label_all`, label only the top and a sample of a long list."""
    heights = np.arange(len(rows))
    if not label_all and len(rows) > 2 * N_TOP_ROWS:
        spaced = np.linspace(N_TOP_ROWS - 1, len(rows) - 1, N_TOP_ROWS + 1).astype(int)
        heights = np.append(heights[:N_TOP_ROWS], spaced[1:])
        # The labeled rows are evenly spaced, and the others are compressed between them.
        ranks = [-1, *heights, len(rows)]
        tick_indices = np.arange(len(ranks))
        to_height = functools.partial(np.interp, xp=ranks, fp=tick_indices)
        to_rank = functools.partial(np.interp, xp=tick_indices, fp=ranks)
        ax.set_yscale("function", functions=(to_height, to_rank))
        ax.axhspan(N_TOP_ROWS - 0.9, len(rows), color="0.95", zorder=0)
        ax.set_ylabel(
            f"the first {N_TOP_ROWS}, then the other {len(rows) - N_TOP_ROWS} closer together", fontsize="small"
        )
    ax.set_yticks(heights, format_short_labels(labels, rows[heights], MAX_LABEL_LENGTH), parse_math=False, usetex=False)
    ax.margins(x=0.1)
    ax.set(xlabel="mean", ylim=(max(len(rows), 1) - 0.5, -0.5))
    ax.set_title(title, fontsize="medium")


def draw_marked_means(ax: Axes, means: Floats, is_marked: Array, *, marked_label: str, unmarked_label: str) -> None:
    """Draw `means` as dots, which are filled where `is_marked`. The two labels go in the legend."""
    size = float(np.clip(200 / len(means), 3.5, 6))
    for is_selected, legend_label, color, fill in (
        (is_marked, marked_label, "C0", "full"),
        (~is_marked, unmarked_label, "dimgrey", "none"),
    ):
        if is_selected.any():
            heights = np.flatnonzero(is_selected)
            ax.plot(
                means[is_selected],
                heights,
                "o",
                color=color,
                fillstyle=fill,
                label=legend_label,
                markersize=size,
                zorder=3,
            )


def draw_intervals(ax: Axes, means: Floats, low: Floats, high: Floats, is_marked: Array | None = None) -> None:
    """Draw a line from `low` to `high`, gray unless `is_marked`. An infinite limitpoint is drawn as an arrow."""
    heights = np.arange(len(means))
    colors = np.where(np.ones(len(means), bool) if is_marked is None else is_marked, "C0", "grey")
    for endpoints, edge in ((low, 0.01), (high, 0.99)):
        finite = np.where(np.isfinite(endpoints), endpoints, means)
        ax.hlines(
            heights,
            means,
            finite,
            colors=colors.tolist(),
            linewidth=np.clip(150 / np.where(heights < N_TOP_ROWS, 1, len(means)), 0.3, 2),
            alpha=0.6,
        )
        unbounded = heights[~np.isfinite(endpoints) & np.isfinite(means)]
        for height in unbounded[:: 1 + len(unbounded) // 200]:  # more would overlap, and each is slow to draw
            arrow = {"arrowstyle": "->", "color": colors[height], "alpha": 0.4}
            tip = (edge, height)
            tail = (means[height], height)
            ax.annotate("", tip, tail, xycoords=ax.get_yaxis_transform(), textcoords="data", arrowprops=arrow)
