"""The map-reduce interface for computing a result from the tiles of a matrix, and the choice of tile shapes.

Tile boundaries affect rounding, so they never depend on the number of workers.
"""

import bisect
import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from radc import _tuning
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._typing import Array

ROW_MULTIPLE = 32  # This many rows fill the vector lanes in any dtype.
POINT_MULTIPLE = 48  # User-supplied signs are packed this many to a word.


class Tile(NamedTuple):
    matrix: Matrix
    rows: range
    points: range
    context: ExecutionContext  # Provides the threads for a kernel on this tile.

    def read_dense(self) -> Array:
        return self.matrix.read_dense(self.rows, self.points)

    def get_kernel_input(self) -> Any:
        """Return the entries as the kernels take them: a dense array, or CSR arrays with index ranges."""
        return self.matrix.get_kernel_input(self.rows, self.points)


class PartialReduction(NamedTuple):
    """The callbacks of a reduction for rows that are split into ranges of points."""

    map_tile: Callable[[Tile], Any]  # Maps a tile to a partial state.
    # Combines the states of the same rows on earlier and later points. It may overwrite the later state.
    combine_partials: Callable[[Any, Any], Any]
    finalize_partial: Callable[[Any, range], Any]  # Maps the state of a row range on all points to a result.
    n_words: int  # The size of a partial state, in 8-byte words per row.
    # If states also hold per-point statistics, this moves them from a later row range into the first.
    merge_column_stats: Callable[[Any, Any], tuple[Any, Any]] | None = None


class Reduction(NamedTuple):
    """Callbacks that map tiles to results and merge them. It may go to a Dask worker, so must not hold the matrix."""

    map_tile: Callable[[Tile], Any]  # Maps a tile of whole rows to a result.
    merge_results: Callable[[Any, Any], Any]  # Merges the results of two row ranges, in either order.
    partial: PartialReduction | None = None
    is_multithreaded: bool = False  # Its kernel is multithreaded and copies nothing, so one tile may span all rows.
    always_partial: bool = False  # It builds a partial state even for whole rows, so it needs the partial tile shape.
    is_dense: bool = False  # It copies each tile into a dense array.
    tile_entries: int | None = None  # The maximum number of entries per tile. The default is TILE_ENTRIES.
    rows: range | None = None  # The only rows that it reads, if it ignores the others.


class FusedReduction(NamedTuple):
    """A reduction that runs within another computation's first pass over a matrix."""

    reduction: Reduction
    callback: Callable[[Any], None]  # Called once with the result, after the matrix has been validated.


def build_entrywise_reduction(
    map_tile: Callable[[Tile], Any], merge_results: Callable[[Any, Any], Any], **options: Any
) -> Reduction:
    """Build a reduction that applies `merge_results` to the outputs of `map_tile` along both axes."""
    return Reduction(
        map_tile, merge_results, PartialReduction(map_tile, merge_results, _get_partial_state, 0), **options
    )


def _get_partial_state(partial_state: Any, rows: range) -> Any:
    return partial_state


def build_scatter_reduction(map_tile: Callable[[Tile], dict[range, Array]], ufunc: np.ufunc) -> Reduction:
    """Build a reduction whose tiles contribute to slices of one array.

    `map_tile` returns slices keyed by index range, and `ufunc` combines them. `merge_slices_into_array` builds the
    array from the result.
    """
    merge_results = functools.partial(_merge_slices, ufunc)
    return Reduction(
        map_tile,
        merge_results,
        PartialReduction(
            map_tile, merge_results, _get_partial_state, 0, functools.partial(_move_slices_to_first, ufunc)
        ),
    )


def _merge_slices(ufunc: np.ufunc, left: dict[range, Array], right: dict[range, Array]) -> dict[range, Array]:
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks that the assembled array is finite
        return left | right | {indices: ufunc(left[indices], right[indices]) for indices in left.keys() & right}


def _move_slices_to_first(ufunc: np.ufunc, first: dict[range, Array], later: dict[range, Array]) -> tuple[Any, Any]:
    return _merge_slices(ufunc, first, later), {}


def merge_slices_into_array(slices: dict[range, Array], ufunc: np.ufunc, shape: tuple[int, ...]) -> Array:
    """Accumulate the `slices` of a scatter reduction with `ufunc` into a zero-initialized array of `shape`."""
    result = np.zeros(shape)
    with np.errstate(over="ignore", invalid="ignore"):
        for indices in sorted(slices, key=operator.attrgetter("start", "stop")):
            target = slice_optional(result, indices)
            ufunc(target, slices[indices], out=target)
    return result


def build_per_row_reduction(map_tile: Callable[[Tile], Array], **options: Any) -> Reduction:
    """Build a reduction whose `map_tile` returns an entry or a vector per row, for `join_in_row_order` to join."""
    return Reduction(functools.partial(map_keyed_by_first_row, map_tile), operator.or_, **options)


def map_keyed_by_first_row(map_tile: Callable[[Tile], Any], tile: Tile) -> dict[int, Any]:
    return {tile.rows.start: map_tile(tile)}


def join_in_row_order(arrays_by_first_row: dict[int, Array], axis: int = 0) -> Array:
    arrays = [arrays_by_first_row[first] for first in sorted(arrays_by_first_row)]
    return np.concatenate(arrays, axis) if len(arrays) > 1 else arrays[0]


def slice_optional(vector: Any, indices: range) -> Any:
    """Return the entries of `vector` at `indices`, or None if `vector` is None."""
    return None if vector is None else vector[indices.start : indices.stop]


def intersect_ranges(selected: range, window: range) -> range:
    """Return the elements of `selected` that lie in the contiguous range `window`."""
    return selected[bisect.bisect_left(selected, window.start) : bisect.bisect_left(selected, window.stop)]


def split_range(indices: range, size: int) -> Iterator[range]:
    return (indices[first : first + size] for first in range(0, len(indices), size))


def split_evenly(indices: range, max_size: int) -> Iterator[range]:
    """Split `indices` into as many ranges as `split_range(indices, max_size)`, but of nearly equal length."""
    return split_range(indices, math.ceil(len(indices) / math.ceil(len(indices) / max_size)))


def round_up(count: float, multiple: int) -> int:
    return max(1, math.ceil(count / multiple)) * multiple


def compute_even_split_size(count: int, max_size: float, multiple: int) -> int:
    """Return a chunk size, rounded up to `multiple`, that splits `count` into chunks of up to about `max_size`.

    It aims for an even number of equal chunks, which balances best among threads.
    """
    return count if count <= max_size else round_up(count / round_up(count / max_size, 2), multiple)


def compute_tile_shape(matrix: Matrix, reduction: Reduction, is_partial: bool) -> tuple[int, int]:
    """Return the row and point counts of a tile. If `is_partial` is true, even short rows use partial states."""
    n_rows = matrix.n_functions
    n_points = matrix.n_points
    is_partial = is_partial or reduction.always_partial
    density = 1.0 if reduction.is_dense else matrix.density
    is_copied = reduction.is_dense or not matrix.is_view
    max_entries = reduction.tile_entries or _tuning.TILE_ENTRIES
    if reduction.partial and (is_partial or n_points > _tuning.TILE_POINTS):
        row_entries = min(max(reduction.partial.n_words, _tuning.STATE_ROW_ENTRIES), _tuning.TILE_POINTS)
        max_points = max(_tuning.TILE_POINTS, row_entries / density)
        if is_partial or n_points > max_points:
            # Row boundaries do not depend on `n_points`, so that the states of a stream's batches align.
            max_rows = min(_tuning.STATE_BYTES / (8 * reduction.partial.n_words + 1), _tuning.STATE_ROWS)
            rows = compute_even_split_size(n_rows, max_rows, ROW_MULTIPLE)
            if is_copied or not reduction.is_multithreaded:
                max_points = min(max_points, 2 * max_entries / (rows * density))
            return rows, compute_even_split_size(n_points, max_points, POINT_MULTIPLE)
    if reduction.is_multithreaded and not is_copied:
        return n_rows, n_points
    max_rows = max_entries / max(1, n_points * density)
    return compute_even_split_size(n_rows, max_rows, ROW_MULTIPLE if max_rows > 2 * ROW_MULTIPLE else 1), n_points
