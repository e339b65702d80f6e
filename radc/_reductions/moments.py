"""Moments of each row, computed without copying the matrix."""

import contextlib
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from radc import _kernels
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import PartialReduction, Reduction, Tile, join_in_row_order
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.arrays import MAX_EXACT_INTEGER
from radc._inputs.vectors import Baseline
from radc._reductions.invalid_entries import NotFiniteError, raise_invalid_entry, raise_non_finite, raise_out_of_range
from radc._typing import Array, Floats, Range

ACCUMULATOR_WORDS = 10


class Moments(NamedTuple):
    """Row statistics. Every field but the last has an entry per row. Variances divide by the number of points."""

    mean: Floats
    residual: Floats  # The rounding error of `mean`. With a large common offset, only this distinguishes rows.
    sd: Floats
    skewness: Floats
    low_score: Floats  # (mean - minimum) / sd, or 0 for a constant row.
    high_score: Floats  # (maximum - mean) / sd, or 0 for a constant row.
    n_at_limits: Floats  # The number of entries equal to a range limit. NaN unless all other entries are zero.
    n_points: Any  # An integer or, if missing values are allowed, a count for each row.
    data_range: Range  # The extremes of the whole matrix.

    def select_rows(self, rows: slice | Array) -> Moments:
        return Moments._make(field[rows] if isinstance(field, np.ndarray) else field for field in self)

    def negate_rows(self, is_negated: Array) -> Moments:
        """Return the moments after negating the rows where `is_negated` is True. The limits must be symmetric."""
        signs = np.where(is_negated, -1.0, 1.0)
        magnitude = max(-self.data_range[0], self.data_range[1])
        return self._replace(
            mean=signs * self.mean,
            residual=signs * self.residual,
            skewness=signs * self.skewness,
            low_score=np.where(is_negated, self.high_score, self.low_score),
            high_score=np.where(is_negated, self.low_score, self.high_score),
            data_range=(-magnitude, magnitude),
        )

    def count_points(self) -> Array:
        return np.full(len(self.mean), self.n_points, np.int64)

    def compute_magnitudes(self) -> Floats:
        """Return the approximate maximum absolute value of each row."""
        half_sd = self.sd / 2
        half_mean = self.mean / 2
        return (
            np.maximum(np.abs(half_mean - half_sd * self.low_score), np.abs(half_mean + half_sd * self.high_score))
            * 1.999
        )


def compute_row_moments(
    matrix: Matrix,
    range_limits: Range | None,
    context: ExecutionContext,
    baseline: Baseline | None = None,
    other_reductions: Sequence[Reduction] = (),
) -> tuple[Moments, list[Any]]:
    """Return the moments of the rows minus `baseline`, and the results of `other_reductions`, in one pass."""
    context.start_stage("reading")
    with contextlib.suppress(NotFiniteError):
        tile_moments, *results = run_reductions(
            matrix, [build_moments_reduction(range_limits, baseline, matrix.allow_missing), *other_reductions], context
        )
        return join_moments(tile_moments, matrix.n_points), results
    raise_non_finite(matrix, context)


def build_moments_reduction(
    range_limits: Range | None, baseline: Baseline | None = None, allow_missing: bool = False
) -> Reduction:
    """Build a reduction for the moments of the rows minus `baseline`. Pass its result to `join_moments`."""
    map_tile = functools.partial(_map_moments, range_limits or (math.nan, math.nan), baseline, allow_missing)
    partial = PartialReduction(
        functools.partial(map_tile, True),
        _merge_accumulators,
        functools.partial(_finalize_accumulators, allow_missing),
        ACCUMULATOR_WORDS,
    )
    return Reduction(functools.partial(map_tile, False), operator.or_, partial, is_multithreaded=True)


def _map_moments(
    range_limits: Range, baseline: Baseline | None, allow_missing: bool, as_partial: bool, tile: Tile
) -> Any:
    values = tile.get_kernel_input()
    subtracted = None
    if baseline is not None:
        subtracted = (
            baseline.to_dense(tile.points) if isinstance(values, np.ndarray) else baseline.slice_sparse(tile.points)
        )
    result = tile.context.run_kernel(
        _kernels.active.RowMoments(values, subtracted, *range_limits, as_partial, allow_missing)
    )
    table, lowest, highest, min_points = result
    if (min_points < len(tile.points) and not allow_missing) or lowest == -math.inf or highest == math.inf:
        raise NotFiniteError
    return table if as_partial else {tile.rows.start: result}


def _merge_accumulators(left: Floats, right: Floats) -> Floats:
    return _kernels.active.merge_accumulators(left, right)


def _finalize_accumulators(allow_missing: bool, accumulators: Floats, rows: range) -> dict[int, Any]:
    return {rows.start: _kernels.active.finalize_accumulators(accumulators, allow_missing)}


def join_moments(by_first_row: dict[int, Any], n_points: int) -> Moments:
    tables, lows, highs, _ = zip(*by_first_row.values(), strict=True)
    table = join_in_row_order(dict(zip(by_first_row, tables, strict=True)), axis=1)
    fields = [*table, n_points][: len(Moments._fields) - 1]  # with missing values, `table` ends in the counts
    return Moments._make([*fields, (min(lows), max(highs))])


def require_within(matrix: Matrix, moments: Moments, value_range: Range | None, context: ExecutionContext) -> None:
    lowest, highest = moments.data_range
    if value_range is not None and (lowest < value_range[0] or highest > value_range[1]):
        raise_out_of_range(matrix, value_range, context)


def require_zero_one(matrix: Matrix, moments: Moments, context: ExecutionContext) -> None:
    """Raise ValueError unless every entry is 0 or 1. `moments` must have counted those two values."""
    if (moments.n_at_limits != moments.n_points).any():
        rule = "be 0 or 1, since a count from radc.growth holds for the 0/1 loss alone"
        raise_invalid_entry(matrix, lambda entries: (entries != 0) & (entries != 1), rule, context)


def require_resolvable_means(matrix: Matrix, moments: Moments) -> None:
    """Raise ValueError if `matrix` holds integers so large for their range that float64 cannot resolve the means."""
    lowest, highest = moments.data_range
    magnitude = max(-lowest, highest)
    if matrix.dtype.kind in "iu" and magnitude >= MAX_EXACT_INTEGER and highest - lowest < magnitude / 2**10:
        raise ValueError(
            f"{matrix.name} holds integers near {magnitude:.3g}, whose means float64 cannot resolve: subtract a common "
            "offset from them and from value_range first"
        )
