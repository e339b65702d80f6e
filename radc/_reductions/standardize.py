"""Standardized rows, and the statistics computed from them: tail weights and maximum cosines with random signs.

`sign-flip` estimates the correlation between rows from the cosines.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy import scipy.fft

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import (
    Reduction,
    Tile,
    build_per_row_reduction,
    join_in_row_order,
    slice_optional,
    split_range,
)
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, to_matrix
from radc._inputs.vectors import Baseline
from radc._reductions.moments import Moments
from radc._reductions.signs import RandomSigns
from radc._reductions.sums import SumSettings, build_sums_reduction, create_shared_maxima
from radc._typing import Array, Floats

COSINE_POINTS = 2**16  # A longer transform could use many times a row's memory, and block signals for seconds.


class DerivedRows(NamedTuple):
    """Rows that `map_tile` derives from `matrix`, one tile of whole rows at a time."""

    matrix: Matrix
    map_tile: Callable[[Tile], Floats]

    def map_rows(self, transform: Callable[[Floats, range], Floats]) -> DerivedRows:
        """Return these rows with `transform(values, row_indices)` applied to each tile."""
        read = self.map_tile  # the closure may be pickled, so it must not capture the matrix
        return DerivedRows(self.matrix, lambda tile: transform(read(tile), tile.rows))

    def gather_rows(self, context: ExecutionContext) -> Floats:
        reduction = build_per_row_reduction(self.map_tile, is_dense=True, tile_entries=_tuning.SCORE_TILE_ENTRIES)
        [tiles] = run_reductions(self.matrix, [reduction], context)
        return join_in_row_order(tiles)


def standardize_rows(
    matrix: Matrix, moments: Moments, baseline: Baseline | None, flips: Floats | None = None, fill_value: float = 0
) -> DerivedRows:
    """Standardize the rows of `matrix` minus `baseline`, whose `moments` are given, and multiply them by `flips`.

    Constant rows become zeros, and missing values become `fill_value`.
    """

    def standardize_tile(tile: Tile) -> Floats:
        subtracted = None if baseline is None else baseline.to_dense(tile.points)
        mean, residual, sd = (
            slice_optional(field, tile.rows) for field in (moments.mean, moments.residual, moments.sd)
        )
        return _kernels.active.standardize_rows(tile.read_dense(), subtracted, mean, residual, sd, flips, fill_value)

    return DerivedRows(matrix, standardize_tile)


class Tails(NamedTuple):
    below: Floats  # The effective number of deviations r below each row's mean: (sum r)^2 / sum r^2.
    above: Floats  # The same for deviations above the mean.
    spike_fraction: Floats  # The fraction of the row's sum of squares in its three largest terms.


def find_tails(scores: DerivedRows, context: ExecutionContext) -> Tails:
    context.start_stage("reading")
    return Tails(
        *scores.map_rows(lambda rows, row_indices: _kernels.active.describe_tails(rows)).gather_rows(context).T
    )


def apply_cosine_transform(rows: Array, row_indices: range) -> Array:
    """Apply the orthonormal DCT-II, which preserves correlations between `rows` and spreads spikes over the columns.

    float32 suffices, since sqrt(m) times a cosine is needed only to about 0.01. Long rows are transformed in chunks of
    `COSINE_POINTS` points, and the last chunk includes the remainder.
    """
    rows = rows.astype(np.float32, copy=False)
    if rows.shape[1] < 2 * COSINE_POINTS:
        return scipy.fft.dct(rows, norm="ortho", overwrite_x=True)
    for chunk in np.hsplit(rows, range(COSINE_POINTS, rows.shape[1] - COSINE_POINTS + 1, COSINE_POINTS)):
        chunk[:] = scipy.fft.dct(chunk, norm="ortho")
    return rows


def compute_max_cosines(
    rows: DerivedRows, group_indices: Array, signs: RandomSigns, n_draws: int, context: ExecutionContext
) -> Floats:
    """Compute the maximum cosine between each draw's signs and the `rows` of each group.

    The result has shape (2, n_groups, n_draws), with the negated signs at index 1. The rows must have a mean square of
    1. `group_indices` gives each row's group from 0, or -1 to exclude the row. An empty group gets -inf.
    """
    group_sizes = np.bincount(group_indices[group_indices >= 0]).tolist()
    batches = list(split_range(range(n_draws), _tuning.BATCH_VECTORS))
    shared_maxima = [[create_shared_maxima(group_size, len(draws)) for group_size in group_sizes] for draws in batches]

    def compute_tile_cosines(tile: Tile) -> Floats:
        entries = read_rows(tile)
        masks = [slice_optional(group_indices, tile.rows) == group for group in range(len(group_sizes))]
        rows_by_group = {
            group: entries if mask.all() else entries[mask] for group, mask in enumerate(masks) if mask.any()
        }
        cosines = np.full((2, len(group_sizes), n_draws), -np.inf)
        for draws, group_maxima in zip(batches, shared_maxima, strict=True):
            # Short rows fit in one tile, so all the groups can share one operator.
            build_operator = functools.lru_cache(1)(functools.partial(signs.build_operator, draws, None))
            for group, group_rows in rows_by_group.items():
                reduction = build_sums_reduction(
                    SumSettings(len(group_rows), absolute=True, scale_factor=1),
                    build_operator,
                    len(draws),
                    group_maxima[group],
                )
                [result] = run_reductions(to_matrix(group_rows, 1), [reduction], tile.context)
                cosines[:, group, draws.start : draws.stop] = result.sums / entries.shape[1]
        return cosines

    read_rows = rows.map_tile  # the closure may be pickled, so it must not capture the matrix
    # A tile needs enough rows of each group to fill the SIMD lanes.
    tile_entries = 2 * _tuning.SCORE_TILE_ENTRIES * (1 if len(group_sizes) == 1 else 2)
    context.start_stage("sampling")
    reduction = Reduction(compute_tile_cosines, np.maximum, is_dense=True, tile_entries=tile_entries)
    cosines: Floats = run_reductions(rows.matrix, [reduction], context)[0]
    return cosines
