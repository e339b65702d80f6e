"""The max-statistic correction, calibrated by sign flips.

For correlated functions it is less conservative than Bonferroni's. See "A correlated list" in docs/proofs.md.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from radc._engine.threads import ExecutionContext
from radc._methods.options import HIGH, LOW, BoundOptions, Side
from radc._reductions.signs import FLIPS_DRAW, RandomSigns
from radc._reductions.standardize import DerivedRows, apply_cosine_transform, compute_max_cosines
from radc._stats import step_down
from radc._typing import Array, Floats


class Correlation(NamedTuple):
    """The resampling distribution of the functions' maximum statistic, computed on demand."""

    is_constant: Array  # A constant row has no correlation to estimate, so it keeps the Bonferroni alpha.
    n_columns: int
    compute_group_maxima: Callable[[Array], Floats]  # `compute_max_cosines`, given each function's group index.
    compute_overall_maxima: Callable[[], Floats]  # The same for one group of all non-constant functions.


def describe_correlation(
    flip_rows: Callable[[Floats], DerivedRows],
    n_columns: int,
    is_constant: Array,
    options: BoundOptions,
    context: ExecutionContext,
) -> Correlation:
    """Return a `Correlation` for rows of length `n_columns`, without reading the data yet.

    `flip_rows(signs)` must return the rows, standardized to mean 0 and mean square 1, multiplied by `signs`.
    """
    signs = RandomSigns(options.rng)

    def compute_group_maxima(groups: Array) -> Floats:
        [flips] = signs.generate_vectors(range(FLIPS_DRAW, FLIPS_DRAW + 1), n_columns)
        return compute_max_cosines(
            flip_rows(flips).map_rows(apply_cosine_transform), groups, signs, options.n_resamples, context
        )

    @functools.cache
    def compute_overall_maxima() -> Floats:
        return compute_group_maxima(np.where(is_constant, np.int8(-1), np.int8(0)))[:, 0]

    return Correlation(is_constant, n_columns, compute_group_maxima, compute_overall_maxima)


def calibrate_alpha(correlation: Correlation, options: BoundOptions) -> float:
    """Return the alpha per endpoint of a non-constant function, for a family-wise error rate of `options.delta`."""
    is_varying = ~correlation.is_constant
    uncorrected_alpha = options.delta / len(options.sides)
    bonferroni_alpha = uncorrected_alpha / len(is_varying)
    if not is_varying.any():
        return bonferroni_alpha
    upward, downward = correlation.compute_overall_maxima()
    maxima_by_side = {LOW: upward, HIGH: downward}  # a lower confidence limit fails when the sample mean is high
    maxima = functools.reduce(np.maximum, (maxima_by_side[side] for side in options.sides))
    alpha = step_down.compute_alpha_from_maxima(maxima, correlation.n_columns, options.delta * float(is_varying.mean()))
    return min(max(alpha, bonferroni_alpha), uncorrected_alpha)


def compute_romano_wolf_pvalues(correlation: Correlation, pvalues: Floats, order: Array, direction: Side) -> Floats:
    """Return the Romano-Wolf step-down adjustment of `pvalues[order]`, which must be in ascending order."""
    if correlation.is_constant.all():
        return step_down.adjust_holm(pvalues[order])
    groups = np.empty(len(order), np.int8)
    groups[order] = step_down.split_into_groups(len(order))
    groups[correlation.is_constant] = -1
    upward, downward = correlation.compute_group_maxima(groups)
    maxima = upward if direction == HIGH else downward
    return step_down.adjust_romano_wolf(
        pvalues[order], maxima, correlation.n_columns, int(correlation.is_constant.sum())
    )
