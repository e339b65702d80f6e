"""The signed-sums reduction behind sampling and `suprema`, and the mean row on which it centers the matrix.

For each sign vector and its negation, the reduction computes the maximum signed sum over the rows. The same pass
measures the row norms and column ranges that the Monte Carlo interval needs. The kernels subtract the mean of some rows
before they sum, and compute it themselves if one tile has every row.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.reduction import PartialReduction, Reduction, Tile, intersect_ranges, slice_optional, split_range
from radc._reductions.invalid_entries import RESCALE, Extent, NotFiniteError
from radc._typing import Floats


class Objective(NamedTuple):
    """The quantity to maximize over the rows: the signed mean or its absolute value, plus a per-row offset."""

    absolute: bool = False
    offsets: Floats | None = None
    targets: Floats | None = None  # If given, the absolute objective applies to the rows minus `targets`.

    def scale_offsets(self, scale_factor: float, n_points: int) -> Floats | None:
        """Return the offsets on the scale of the signed sums: times `n_points`, divided by `scale_factor`."""
        if self.offsets is None:
            return None
        if np.abs(self.offsets).max() > RESCALE * scale_factor:
            raise NotFiniteError
        return self.offsets / scale_factor * n_points


SIGNED = Objective(absolute=False)
ABSOLUTE = Objective(absolute=True)


class Sums(NamedTuple):
    """Signed sums and spread of a range of centered rows. All fields but `extent` are in units of the scale factor.

    A final result covers all the points, and keeps only maxima over the rows. A partial state covers a range of points,
    and keeps per-row values, so that partial states can be added.
    """

    sums: Floats  # Final: [2, vector], the maxima for each vector and its negation. Partial: [vector, row].
    row_squares: Any  # The rows' squared distances from the center. A final result has only their maximum.
    column_square: float  # The sum of squared half-widths, over the columns in which every row has been seen.
    columns: tuple[Floats, ...]  # For each chunk of the other columns: the maxima, then the negated minima.
    extent: Extent


class SumSettings(NamedTuple):
    """The settings that all the reductions of one call share."""

    n_functions: int
    absolute: bool
    scale_factor: float
    center: Floats | None = None  # Defaults to zero if `absolute`, and otherwise to the mean of the center rows.
    offset_sums: Floats | None = None
    center_residual: Floats | None = None  # The rounding error of `center` in float64.


class SharedMaxima:
    """Running maxima that set the prefilter's thresholds in all tiles of a reduction. Pickling resets them."""

    def __init__(self, n_vectors: int) -> None:
        self.n_vectors = n_vectors
        self.maxima = _kernels.active.SharedMaxima(n_vectors)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedMaxima, (self.n_vectors,)


def create_shared_maxima(n_functions: int, n_vectors: int) -> SharedMaxima | None:
    """Return maxima for `n_vectors` sign vectors, or None if `n_functions` is too small for the int16 prefilter."""
    return SharedMaxima(n_vectors) if n_functions >= _tuning.MIN_PREFILTER_ROWS else None


def build_sums_reduction(
    settings: SumSettings,
    build_operator: Callable[[range], Any],
    n_vectors: int,
    shared_maxima: SharedMaxima | None,
    keeps_columns: bool = False,
) -> Reduction:
    """Build the reduction of the signed sums under `n_vectors` sign vectors.

    `build_operator(points)` returns the sign operator for a range of points. Only one reduction of a call needs
    `keeps_columns`.
    """
    map_partial = functools.partial(_map_sums, settings, build_operator, shared_maxima, keeps_columns, True)
    map_whole_rows = functools.partial(_map_sums, settings, build_operator, shared_maxima, keeps_columns, False)
    finalize = functools.partial(_reduce_rows, settings.offset_sums)
    partial = PartialReduction(map_partial, _append_points, finalize, n_vectors, _merge_column_stats)
    return Reduction(map_whole_rows, _merge_rows, partial, is_multithreaded=True)


def _map_sums(
    settings: SumSettings,
    build_operator: Callable[[range], Any],
    shared_maxima: SharedMaxima | None,
    keeps_columns: bool,
    as_partial: bool,
    tile: Tile,
) -> Sums:
    kernels = _kernels.active
    has_every_row = len(tile.rows) == settings.n_functions
    center = center_residual = offsets = None
    if settings.center is not None:
        center = slice_optional(settings.center, tile.points)
        center_residual = slice_optional(settings.center_residual, tile.points)
    elif not settings.absolute and (not has_every_row or len(tile.points) > _tuning.CENTER_POINTS):
        center = _compute_center(tile._replace(rows=kernels.select_center_rows(settings.n_functions)))
    if settings.offset_sums is not None:
        offsets = slice_optional(settings.offset_sums, tile.rows)
    inverse_scale = 1 / settings.scale_factor
    maxima = shared_maxima.maxima if shared_maxima else None
    kernel = kernels.SignedSums(
        tile.get_kernel_input(),
        build_operator(tile.points),
        inverse_scale,
        settings.absolute,
        center,
        center_residual,
        offsets,
        as_partial,
        maxima,
    )
    result = tile.context.run_kernel(kernel)
    if has_every_row or not keeps_columns:
        return Sums(
            result["sums"], result["row_squares"], result["column_square"], (), Extent.from_kernel_result(result)
        )
    return Sums(result["sums"], result["row_squares"], 0.0, (result["columns"],), Extent.from_kernel_result(result))


def _compute_center(tile: Tile) -> Floats:
    """Return the mean of the tile's rows, on several threads if they are long.

    In a table with a row for each point, each of their entries lies in a cache line of its own.
    """
    n_entries = len(tile.rows) * len(tile.points)
    n_threads = tile.context.count_threads(n_entries * _tuning.CENTER_ENTRY_NS, 0) if tile.matrix.density == 1 else 1
    if n_threads == 1:
        return _kernels.active.compute_mean_row(tile.get_kernel_input())
    means: list[Floats] = []
    batches = list(split_range(tile.points, _tuning.CENTER_POINTS // 2))
    tile.context.map_in_order(
        lambda points: _kernels.active.compute_mean_row(tile._replace(points=points).get_kernel_input()),
        batches,
        means.append,
        min(n_threads, len(batches)),
    )
    return np.concatenate(means)


def _append_points(earlier: Sums, later: Sums) -> Sums:
    return Sums(
        sums=np.add(earlier.sums, later.sums, out=later.sums),
        row_squares=earlier.row_squares + later.row_squares,
        column_square=earlier.column_square + later.column_square,
        columns=earlier.columns + later.columns,
        extent=earlier.extent.merge_extent(later.extent),
    )


def _merge_column_stats(first: Sums, later: Sums) -> tuple[Sums, Sums]:
    return first._replace(columns=_merge_columns(first.columns, later.columns)), later._replace(columns=())


def _reduce_rows(offset_sums: Floats | None, partial_sums: Sums, rows: range) -> Sums:
    """Finalize `partial_sums`, which cover all the points, by taking maxima over `rows`."""
    if offset_sums is None:
        sums = np.array([partial_sums.sums.max(axis=1), -partial_sums.sums.min(axis=1)])
    else:
        sums = np.array(
            [(slice_optional(offset_sums, rows) + sign * partial_sums.sums).max(axis=1) for sign in (1, -1)]
        )
    return partial_sums._replace(sums=sums, row_squares=partial_sums.row_squares.max())


def _merge_rows(left: Sums, right: Sums) -> Sums:
    return Sums(
        sums=np.maximum(left.sums, right.sums),
        row_squares=max(left.row_squares, right.row_squares),
        column_square=left.column_square,
        columns=_merge_columns(left.columns, right.columns),
        extent=left.extent.merge_extent(right.extent),
    )


def _merge_columns(*columns: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """Merge the column extrema of several row ranges into one chunk, since their chunk boundaries may differ."""
    joined = [np.hstack(chunks) if len(chunks) > 1 else chunks[0] for chunks in columns if chunks]
    return (functools.reduce(np.maximum, joined),) if joined else ()


def compute_column_square(absolute: bool, *results: Sums) -> float:
    """Return the sum of the columns' squared half-widths, from `results` that together cover every row.

    A column's half-width is half of its range or, if `absolute`, its maximum distance from the center.
    """
    total = results[0].column_square
    if results[0].columns:
        [extremes] = _merge_columns(*(result.columns for result in results))
        total += float(np.square(extremes.max(axis=0) if absolute else extremes.mean(axis=0)).sum())
    return total


class Mean(NamedTuple):
    """The mean of `n_rows` rows."""

    n_rows: int
    chunks: list[Floats]  # The mean on consecutive ranges of points.

    @property
    def row(self) -> Floats:
        return np.concatenate(self.chunks)


def build_mean_row_reduction(rows: range, center: Floats | None = None) -> Reduction:
    """Build a reduction for the mean of `rows` minus `center`."""
    map_tile = functools.partial(_map_mean_row, rows, center)
    return Reduction(
        map_tile,
        _merge_means,
        PartialReduction(map_tile, _concatenate_means, lambda partial_sums, rows: partial_sums, 0),
        rows=rows,
    )


def _map_mean_row(selected_rows: range, center: Floats | None, tile: Tile) -> Mean:
    rows = intersect_ranges(selected_rows, tile.rows)
    if not rows:
        return Mean(0, [])
    values = tile._replace(rows=rows).get_kernel_input()
    return Mean(len(rows), [_kernels.active.compute_mean_row(values, slice_optional(center, tile.points))])


def _concatenate_means(left: Mean, right: Mean) -> Mean:
    return Mean(left.n_rows, left.chunks + right.chunks)


def _merge_means(left: Mean, right: Mean) -> Mean:
    if not (left.n_rows and right.n_rows):
        return left if left.n_rows else right
    a = left.row
    b = right.row
    n_rows = left.n_rows + right.n_rows
    with np.errstate(invalid="ignore"):  # the reduction that uses the center reports non-finite entries
        return Mean(n_rows, [2 * (a / 2 + (b / 2 - a / 2) * (right.n_rows / n_rows))])
