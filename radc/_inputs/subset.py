"""Submatrices at scattered indices. A small one is copied, and a large one is gathered one tile at a time."""

import functools
from typing import Any

lazy from scipy.sparse import csr_array

from radc import _tuning
from radc._inputs.matrix import Argument, Matrix, from_array, to_relative_slice
from radc._inputs.sparse import SparseMatrix, from_sparse
from radc._typing import Array

type Indices = range | Array  # Strictly increasing.


def select_subset(source: Matrix, rows: Indices, points: Array) -> Matrix:
    """Return the submatrix of the in-memory `source` at `rows` and `points`."""
    argument = Argument(source.name)
    shape = len(rows), len(points)
    is_small = shape[0] * shape[1] * source.density <= _tuning.COPIED_SUBSET_ENTRIES
    subset: Matrix
    if isinstance(source, SparseMatrix) and source.is_view:
        subset = _SparseSubset(source, rows, points)
        if is_small:
            subset = from_sparse(subset.slice_sparse(subset.rows, subset.points), argument)
    else:
        subset = Matrix(argument, shape, source.dtype, functools.partial(_gather_dense, source, rows, points))
        if is_small:
            subset = from_array(subset.read_dense(subset.rows, subset.points), argument)
    return source._copy_metadata_to(subset)


def _compute_span(indices: Indices) -> range:
    """Return a range that contains `indices`."""
    return indices if isinstance(indices, range) else range(int(indices[0]), int(indices[-1]) + 1)


def _index_span(span: Any, rows: Indices, points: Array) -> Any:
    """Index `span`, the dense or sparse tile over the spans of `rows` and `points`."""
    return (span if isinstance(rows, range) else span[rows - rows[0]])[:, points - points[0]]


def _gather_dense(source: Matrix, rows: Indices, points: Array, row_slice: slice, point_slice: slice) -> Any:
    rows, points = rows[row_slice], points[point_slice]
    return _index_span(source.read_dense(_compute_span(rows), _compute_span(points)), rows, points)


class _SparseSubset(SparseMatrix):
    """A submatrix whose tiles are sparse copies. It is not a view, and has no `csr`."""

    def __init__(self, source: SparseMatrix, rows: Indices, points: Array) -> None:
        read_slices = functools.partial(_gather_dense, source, rows, points)
        Matrix.__init__(self, Argument(source.name), (len(rows), len(points)), source.dtype, read_slices)
        self.density = source.density
        self._source = source
        self._source_rows = rows
        self._source_points = points

    def slice_sparse(self, rows: range, points: range) -> csr_array:
        source_rows = self._source_rows[to_relative_slice(rows, self.rows)]
        source_points = self._source_points[to_relative_slice(points, self.points)]
        span = self._source.slice_sparse(_compute_span(source_rows), _compute_span(source_points))
        tile: csr_array = _index_span(span, source_rows, source_points)
        return tile

    def get_kernel_input(self, rows: range, points: range) -> Any:
        tile = self.slice_sparse(rows, points)
        tile.sort_indices()
        return tile.data, tile.indices, tile.indptr, range(len(rows)), range(len(points))
