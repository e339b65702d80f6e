"""Statistics of all pairs of rows. A pair needs both rows at the same points, so these read ranges of points."""

import functools
from collections.abc import Iterator

import numpy as np
lazy import scipy.sparse

from radc import _kernels, _tuning
from radc._engine.reduction import round_up, split_range
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, SparseMatrix
from radc._inputs.matrix import Argument, from_array
from radc._inputs.vectors import read_baseline_row
from radc._reductions.moments import ACCUMULATOR_WORDS, Moments, join_moments
from radc._typing import Array, Floats, Range

BITS_PER_WORD = 32
MAX_COUNTED_POINTS = 2**31 - 1  # The kernels count in 32 bits.


def _iterate_loaded_chunks(matrix: Matrix, points: range, context: ExecutionContext) -> Iterator[tuple[Matrix, range]]:
    """Yield in-memory matrices of all rows, each with a range of its own points, which together cover `points`."""
    if not matrix.is_lazy:
        yield matrix, points
        return
    itemsize = np.promote_types(matrix.dtype, np.float32).itemsize if matrix.allow_missing else matrix.dtype.itemsize
    for chunk_points in split_range(points, max(1, _tuning.PAIRED_CHUNK_BYTES // (matrix.n_functions * itemsize))):
        context.report_progress(0)
        chunk = matrix.slice_points(chunk_points)
        yield chunk, chunk.points


def count_pair_wins(matrix: Matrix, better: float, worse: float, has_missing: bool, context: ExecutionContext) -> Array:
    """Count, as `wins[i, j]`, the points at which row i equals `better` and row j equals `worse`.

    Every entry of `matrix` must be one of those two distinct values, or missing. The result is padded with zeros to
    whole row blocks. Its dtype is uint32 for up to MAX_COUNTED_POINTS points, and otherwise uint64.
    """
    partial_wins = (
        _count_wins_at(matrix, points, better, worse, has_missing, context)
        for points in split_range(matrix.points, MAX_COUNTED_POINTS)
    )
    return functools.reduce(functools.partial(np.add, dtype=np.uint64), partial_wins)


def _count_wins_at(
    matrix: Matrix, points: range, better: float, worse: float, has_missing: bool, context: ExecutionContext
) -> Array:
    n_rows = matrix.n_functions
    counts = np.zeros((round_up(n_rows, _kernels.active.ROWS_PER_BIT_BLOCK),) * 2, np.uint32)
    # Without missing values, the points that two rows have in common at one value determine the counts of both orders.
    # That value is nonzero, so that sparse rows stay sparse.
    values = (better, worse) if has_missing else (better or worse,)
    for chunk, chunk_points in _iterate_loaded_chunks(matrix, points, context):
        with context.scale_progress(chunk.n_points / matrix.n_points):
            if isinstance(chunk, SparseMatrix) and chunk.density < _tuning.MAX_PAIRED_DENSITY and not has_missing:
                _add_sparse_counts(chunk, chunk_points, counts, context)
            else:
                _add_dense_counts(chunk, chunk_points, values, counts, context)
    counts[n_rows:] = counts[:, n_rows:] = 0
    if not has_missing:
        totals = counts.diagonal()[:n_rows].copy()
        common = counts[:n_rows, :n_rows]
        np.subtract(totals[:, None] if better else totals, common, out=common)
    return counts


def _flag_equal_entries(tile: Array, value: float) -> Array:
    """Return whether each entry of `tile` equals `value` once it is rounded to float64, as it is for the moments."""
    if tile.dtype.kind == "b" and value == 1:
        return tile
    flags: Array = tile.astype(np.float64, copy=False) == value if tile.itemsize > 4 else tile == tile.dtype.type(value)
    return flags


def _pack_points(matrix: Matrix, points: range, values: tuple[float, ...], context: ExecutionContext) -> list[Array]:
    """Return, for each of `values`, the bits that mark its entries in `matrix` at `points`."""
    n_rows = matrix.n_functions
    planes = [_kernels.active.allocate_bits(n_rows, len(points)) for _ in values]
    # A tile of a container that is converted by columns needs long rows, so tiles split the rows too.
    tile_rows = min(n_rows, _tuning.PACKED_TILE_ROWS)
    tile_points = round_up(_tuning.TILE_ENTRIES / tile_rows, BITS_PER_WORD)

    def pack_tile(ranges: tuple[range, range]) -> None:
        tile = matrix.read_dense(*ranges)
        first_block = (ranges[0].start - matrix.rows.start) // _kernels.active.ROWS_PER_BIT_BLOCK
        for bits, value in zip(planes, values, strict=True):
            flags = _flag_equal_entries(tile, value)
            _kernels.active.pack_bits(flags, bits[first_block:], ranges[1].start - points.start)

    tiles = [(rows, part) for rows in split_range(matrix.rows, tile_rows) for part in split_range(points, tile_points)]
    work_ns = n_rows * len(points) * matrix.dtype.itemsize * _tuning.PACKED_BYTE_NS
    n_threads = min(len(tiles), context.count_threads(work_ns, 16 * _tuning.TILE_ENTRIES))
    context.map_in_order(pack_tile, tiles, lambda _: None, n_threads)
    return planes


def _add_dense_counts(
    matrix: Matrix, counted_points: range, values: tuple[float, ...], counts: Array, context: ExecutionContext
) -> None:
    """Add to `counts[i, j]` the points at which row i equals the first of `values` and row j the last."""
    for points in split_range(counted_points, _tuning.PACKED_BITS // len(counts)):
        planes = _pack_points(matrix, points, values, context)
        with context.scale_progress(len(points) / matrix.n_points):
            context.run_kernel(_kernels.active.PairCounts(planes[0], planes[-1], counts))


def _add_sparse_counts(matrix: SparseMatrix, counted_points: range, counts: Array, context: ExecutionContext) -> None:
    """Add to `counts[i, j]` the points at which rows i and j are both nonzero.

    A point costs a sparse product the square of its number of entries, so points with many are packed into bits.
    """
    n_rows = matrix.n_functions
    for points in split_range(counted_points, int(_tuning.TILE_ENTRIES / (n_rows * matrix.density))):
        tile = matrix.slice_sparse(matrix.rows, points)
        _, columns, column_counts = np.unique(tile.indices, return_inverse=True, return_counts=True)
        flags = scipy.sparse.csr_array((tile.data != 0, columns, tile.indptr), (n_rows, len(column_counts)))
        is_packed = column_counts > max(1, n_rows * _tuning.MAX_PAIRED_DENSITY)
        if is_packed.any():
            dense = from_array(flags[:, is_packed].toarray(), Argument(matrix.name))
            with context.scale_progress(0):
                _add_dense_counts(dense, dense.points, (1,), counts, context)
        remaining = flags[:, ~is_packed].astype(np.uint32)
        transposed = remaining.T.tocsr()
        for first in range(0, n_rows, _tuning.PACKED_TILE_ROWS):
            product = (remaining[first : first + _tuning.PACKED_TILE_ROWS] @ transposed).tocoo()
            counts[first + product.row, product.col] += product.data
            context.report_progress(product.shape[0] * len(points) / (n_rows * matrix.n_points))


def _accumulate_sparse_pairs(
    matrix: SparseMatrix, first_rows: range, range_limits: Range, context: ExecutionContext
) -> Floats:
    """Return the accumulators for `compute_pair_moments`, in time proportional to the stored entries of each pair."""
    states = []
    for row in first_rows:
        baseline = read_baseline_row(matrix, row).slice_sparse(matrix.points)
        later_rows = matrix.get_kernel_input(matrix.rows[row + 1 :], matrix.points)
        states.append(
            context.run_kernel(_kernels.active.RowMoments(later_rows, baseline, *range_limits, True, False))[0]
        )
    return np.concatenate(states)


def compute_pair_moments(matrix: Matrix, first_rows: range, range_limits: Range, context: ExecutionContext) -> Moments:
    """Compute the moments of row j minus row i for each i in `first_rows` and j > i, in `np.triu_indices` order."""
    n_pairs = sum(matrix.n_functions - 1 - row for row in first_rows)
    states = np.zeros((n_pairs, ACCUMULATOR_WORDS))
    tile_points = max(_tuning.MIN_PAIRED_TILE_POINTS, _tuning.TILE_ENTRIES // matrix.n_functions)
    for chunk, chunk_points in _iterate_loaded_chunks(matrix, matrix.points, context):
        if isinstance(chunk, SparseMatrix) and chunk.density < _tuning.MAX_PAIRED_DENSITY:
            with context.scale_progress(chunk.n_points / matrix.n_points / len(first_rows)):
                states = _kernels.active.merge_accumulators(
                    states, _accumulate_sparse_pairs(chunk, first_rows, range_limits, context)
                )
            continue
        for points in split_range(chunk_points, tile_points):
            values = chunk.read_dense(chunk.rows[first_rows.start :], points)
            baselines = np.ascontiguousarray(values[: len(first_rows)], np.float64)
            with context.scale_progress(len(points) / matrix.n_points):
                context.run_kernel(_kernels.active.PairMoments(values, baselines, *range_limits, states))
    return join_moments({0: _kernels.active.finalize_accumulators(states, matrix.allow_missing)}, matrix.n_points)
