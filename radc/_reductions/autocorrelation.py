"""The autocorrelation check, which tests a small subsample of a matrix for dependence between its points.

The rule is in the manual's reference, under "The autocorrelation check".
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.reduction import FusedReduction, Reduction, Tile, build_entrywise_reduction, intersect_ranges
from radc._inputs import Matrix, SparseMatrix
from radc._inputs.labels import list_label_orders
from radc._inputs.vectors import Baseline
from radc._typing import Array, Floats

# A row must exceed both. MIN_SCORE makes false positives very rare, and MIN_CORRELATION accepts weak dependence.
MIN_SCORE = 5.5
MIN_CORRELATION = 0.1

MAX_CHECKED_ROWS = 32
N_SEGMENTS = 8
SEGMENT_POINTS = 512
MAX_CHECKED_POINTS = N_SEGMENTS * SEGMENT_POINTS

type SubsampleTiles = dict[tuple[range, range], Array]  # Keyed by their rows and points.


class Subsample(NamedTuple):
    """The checked rows of a matrix. The kernel reads `n_segments` evenly spaced segments of `values`."""

    rows: range
    values: Array
    points: Array | None  # The point of each column of `values`, or None if column i is point i.
    n_segments: int
    is_sorted_by_label: bool = False


class Autocorrelation(NamedTuple):
    """Evidence against independent points."""

    subject: str  # The autocorrelated function, formatted for an error message.
    correlation: float
    is_sorted_by_label: bool


def find_autocorrelation(
    matrix: Matrix, subsamples: Iterable[Subsample], baseline: Baseline | None = None
) -> Autocorrelation | None:
    """Return the evidence of the first autocorrelated row of `subsamples` minus `baseline`, or None."""
    for rows, values, points, n_segments, is_sorted_by_label in subsamples:
        n_columns = values.shape[1]
        subtracted = None
        if baseline is not None:
            subtracted = baseline.to_dense(range(n_columns)) if points is None else baseline.get_values_at(points)
        length = n_columns if n_segments == 1 else SEGMENT_POINTS
        result = _kernels.active.find_autocorrelated_row(
            values, subtracted, n_segments, length, MIN_SCORE, MIN_CORRELATION
        )
        if result is not None:
            subject = matrix.describe_function(rows[result[0]])
            if baseline is not None:
                subject = f"the difference between {subject} and what it is compared with"
            return Autocorrelation(subject, result[1], is_sorted_by_label)
    return None


def start_autocorrelation_check(matrix: Matrix) -> tuple[list[FusedReduction], Callable[[], Autocorrelation | None]]:
    """Return the reductions that should share a pass over `matrix`, and a function that then finishes the check."""
    tiles: SubsampleTiles = {}

    def finalize_check() -> Autocorrelation | None:
        if matrix.n_points <= MIN_SCORE**2:  # a score is below the square root of the number of points
            return None
        return find_autocorrelation(matrix, [join_subsample_tiles(matrix, tiles)] if tiles else read_subsamples(matrix))

    return [FusedReduction(build_subsample_reduction(matrix), tiles.update)] if matrix.is_lazy else [], finalize_check


def select_checked_rows(matrix: Matrix) -> range:
    return matrix.rows[:: -(-matrix.n_functions // MAX_CHECKED_ROWS)]


def _select_segments(n_points: int) -> list[range]:
    """Return evenly spaced segments of equal length, or one segment if `n_points <= MAX_CHECKED_POINTS`."""
    if n_points <= MAX_CHECKED_POINTS:
        return [range(n_points)]
    starts = (k * (n_points - SEGMENT_POINTS) // (N_SEGMENTS - 1) for k in range(N_SEGMENTS))
    return [range(start, start + SEGMENT_POINTS) for start in starts]


def _concatenate_segments(segments: list[range]) -> Array:
    return np.concatenate([np.arange(segment.start, segment.stop) for segment in segments])


def read_subsamples(matrix: Matrix) -> list[Subsample]:
    """Return a subsample of `matrix` in point order, and one for each grouping of its repeated point labels."""
    rows = select_checked_rows(matrix)
    n_segments = 1 if matrix.n_points <= MAX_CHECKED_POINTS else N_SEGMENTS
    if n_segments == 1 or (matrix.is_view and not isinstance(matrix, SparseMatrix)):
        subsamples = [Subsample(rows, matrix.read_dense(rows, matrix.points), None, n_segments)]
    else:
        segments = _select_segments(matrix.n_points)
        values = np.hstack([matrix.read_dense(rows, segment) for segment in segments])
        subsamples = [Subsample(rows, values, _concatenate_segments(segments), n_segments)]
    if matrix.point_names is not None and not matrix.is_lazy:
        for order in list_label_orders(matrix.point_names):
            points = order[_concatenate_segments(_select_segments(matrix.n_points))]
            subsamples.append(Subsample(rows, gather_points(matrix, rows, points), points, n_segments, True))
    return subsamples


def gather_points(matrix: Matrix, rows: range, points: Array) -> Floats:
    values = np.empty((len(rows), len(points)))
    for chunk_index in np.unique(points // _tuning.GATHERED_POINTS).tolist():
        chunk = matrix.points[chunk_index * _tuning.GATHERED_POINTS :][: _tuning.GATHERED_POINTS]
        is_in_chunk = points // _tuning.GATHERED_POINTS == chunk_index
        values[:, is_in_chunk] = matrix.read_dense(rows, chunk)[:, points[is_in_chunk] - chunk.start]
    return values


def build_subsample_reduction(matrix: Matrix) -> Reduction:
    """Build a reduction that reads the subsample of a lazy `matrix`. Pass its result to `join_subsample_tiles`."""
    map_tile = functools.partial(_read_tile, select_checked_rows(matrix), _select_segments(matrix.n_points))
    return build_entrywise_reduction(map_tile, operator.or_)


def _read_tile(rows: range, segments: list[range], tile: Tile) -> SubsampleTiles:
    keys = ((intersect_ranges(rows, tile.rows), intersect_ranges(segment, tile.points)) for segment in segments)
    return {key: tile.matrix.read_dense(*key).copy() for key in keys if all(key)}


def join_subsample_tiles(matrix: Matrix, tiles: SubsampleTiles) -> Subsample:
    rows = select_checked_rows(matrix)
    segments = _select_segments(matrix.n_points)
    points = _concatenate_segments(segments)
    values = np.empty((len(rows), len(points)))
    for (tile_rows, tile_points), tile in tiles.items():
        first_row = rows.index(tile_rows[0])
        first_column = points.searchsorted(tile_points[0])
        values[first_row : first_row + len(tile_rows), first_column : first_column + len(tile_points)] = tile
    return Subsample(rows, values, points, len(segments))
