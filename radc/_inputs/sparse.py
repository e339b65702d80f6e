"""SciPy sparse arrays and matrices of any format."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from radc import _kernels, _tuning
from radc._inputs.arrays import MAX_EXACT_INTEGER, lock_buffer
from radc._inputs.matrix import Argument, Matrix, check_layout, check_tile_shape, to_relative_slice
from radc._typing import Array
from radc._validation import MAX_SPARSE_POINTS


def require_no_missing_policy(argument: Argument) -> None:
    if argument.allow_missing:
        raise ValueError(
            f'nan_policy="omit" needs dense input, since an entry that a sparse {argument.name} does not store could '
            "be zero or missing: convert it with .toarray(), and set the missing values to NaN"
        )


def from_sparse(values: Any, argument: Argument) -> SparseMatrix:
    require_no_missing_policy(argument)
    shape = values.shape
    transposed = check_layout(argument, shape, values.dtype)
    if shape[not transposed] >= MAX_SPARSE_POINTS:
        raise ValueError(f"a sparse {argument.name} must have fewer than 2**31 points, got shape {values.shape}")
    by_function = values.reshape(1, -1) if len(shape) == 1 else values.T if transposed else values
    csr = csr_array(by_function)  # a new object, with its own flags
    expected_shape = (1, *shape) if len(shape) == 1 else shape[::-1] if transposed else shape
    check_tile_shape(argument.name, csr.shape, expected_shape)
    if by_function.format == "csr":
        _copy_shared_arrays(csr, argument.is_retained)
    if not _is_readable(csr):
        csr.check_format()  # raises for invalid indices, and converts to native dtypes
        csr = csr.copy()
        csr.sum_duplicates()  # in the data's own dtype, as toarray() does
    return SparseMatrix(csr, argument, shape)


def _copy_shared_arrays(csr: csr_array, is_retained: bool) -> None:
    """Copy the arrays that `csr` shares with the user's matrix, which `eliminate_zeros` rewrites in place.

    Unless `is_retained` is true, `data` and `indices` stay shared, since the kernels clamp every index that they read.
    So does `indptr` if it exceeds MAX_RETAINED_BYTES.
    """
    copies_indptr = is_retained or csr.indptr.nbytes <= _tuning.MAX_RETAINED_BYTES
    csr.indptr = csr.indptr.copy() if copies_indptr else csr.indptr.view()
    csr.indices = csr.indices.copy() if is_retained else csr.indices.view()
    csr.data = csr.data.copy() if is_retained else csr.data.view()


def _is_readable(csr: csr_array) -> bool:
    """Return whether the kernels can read `csr` without conversion."""
    return (
        csr.data.dtype.isnative
        and csr.indices.dtype == csr.indptr.dtype
        and csr.indices.dtype in (np.int32, np.int64)
        and csr.data.flags.contiguous
        and csr.indices.flags.contiguous
        and csr.indptr.flags.contiguous
        and _kernels.active.is_canonical_csr(csr.indices, csr.indptr, csr.shape[1])
    )


def _select_tile(csr: csr_array, rows: slice, points: slice) -> tuple[Any, ...]:
    """Return `csr[rows, points]` as the kernels take it: the arrays of `csr`, and the index ranges to read."""
    n_rows, n_points = csr.shape
    return csr.data, csr.indices, csr.indptr, range(n_rows)[rows], range(n_points)[points]


def _fetch_dense(csr: csr_array, transposed: bool, rows: slice, columns: slice) -> Array:
    densify = _kernels.active.densify_csr
    return densify(_select_tile(csr, columns, rows)).T if transposed else densify(_select_tile(csr, rows, columns))


class SparseMatrix(Matrix):
    """A sparse matrix. `csr` has one row per function, sorted indices and no duplicate entries.

    `shape` is the shape of the user's array, if it differs from `csr.shape`.
    """

    def __init__(self, csr: csr_array, argument: Argument, shape: tuple[int, ...] | None = None) -> None:
        super().__init__(argument, shape or csr.shape, csr.dtype, lambda i, j: _fetch_dense(csr, transposed, i, j))
        transposed = self.transposed  # a closure over `self` would keep `csr` alive until a garbage collection
        self.csr = csr
        self.guards = tuple(map(lock_buffer, (csr.data, csr.indices, csr.indptr)))
        n_stored = csr.nnz
        is_wide_integer = self.dtype.kind in "iu" and self.dtype.itemsize == 8 and n_stored > 0
        # Values that float64 would round must be centered first, which only the dense reader does.
        fits_float64 = self.dtype.itemsize <= 8 and not (
            is_wide_integer and max(-int(csr.data.min()), int(csr.data.max())) > MAX_EXACT_INTEGER
        )
        n_entries = max(1, self.n_functions * self.n_points)
        if fits_float64 and n_stored <= _tuning.MAX_SPARSE_DENSITY * n_entries:
            self.is_view = True
            self.density = max(1, n_stored) / n_entries

    def _export_data(self) -> Any:
        return self.csr  # pickle stores it once, although the state also has it as an attribute

    def _import_data(self, data: Any) -> None:
        self._fetch = functools.partial(_fetch_dense, data, self.transposed)

    def get_kernel_input(self, rows: range, points: range) -> Any:
        if not self.is_view:
            return self.read_dense(rows, points)
        return _select_tile(self.csr, to_relative_slice(rows, self.rows), to_relative_slice(points, self.points))

    def slice_sparse(self, rows: range, points: range) -> csr_array:
        """Return a copy of the entries at `rows` and `points` as a CSR array."""
        tile = _select_tile(self.csr, to_relative_slice(rows, self.rows), to_relative_slice(points, self.points))
        return csr_array(_kernels.active.copy_csr(tile), shape=(len(rows), len(points)))

    def slice_points(self, points: range) -> Matrix:
        csr = self.csr if points == self.points else self.slice_sparse(self.rows, points)
        return self._copy_metadata_to(SparseMatrix(csr, Argument(self.name)))

    def drop_empty_points(self) -> tuple[Matrix, Array | None]:
        if not self.is_view or self.csr.nnz > _tuning.MIN_ENTRIES_PER_POINT * self.n_points:
            return self, None
        # Include point 0, so that at least one point remains.
        kept_points, new_indices = _compute_unique_inverse(np.append(self.csr.indices, np.int32(0)))
        csr_arrays = self.csr.data, new_indices[:-1], self.csr.indptr
        csr = csr_array(csr_arrays, shape=(self.n_functions, len(kept_points)))
        return self._copy_metadata_to(SparseMatrix(csr, Argument(self.name))), kept_points


def _compute_unique_inverse(indices: Array) -> tuple[Array, Array]:
    """Compute `np.unique(indices, return_inverse=True)` in chunks, so that signals are handled between them."""
    keys = indices.astype(np.int64)
    keys <<= 32  # the low 32 bits hold the original index
    keys |= np.arange(len(keys), dtype=np.int32)
    inverse = np.empty(len(keys), indices.dtype)
    distinct = []
    n_distinct = 0
    previous_index = -1
    for chunk in _sort_in_chunks(keys):
        sorted_indices = chunk >> 32
        is_new = sorted_indices > np.concatenate([[previous_index], sorted_indices[:-1]])
        inverse[chunk & 0xFFFFFFFF] = n_distinct - 1 + is_new.cumsum()
        distinct.append(sorted_indices[is_new])
        n_distinct += len(distinct[-1])
        previous_index = sorted_indices[-1]
    return np.concatenate(distinct), inverse


def _sort_in_chunks(keys: Array) -> Iterator[Array]:
    """Sort `keys` in place, and yield the sorted chunks in ascending order."""
    if len(keys) <= _tuning.SORTED_INDICES:
        keys.sort()
        yield keys
        return
    middle = len(keys) // 2
    keys.partition(middle)
    yield from _sort_in_chunks(keys[:middle])
    yield from _sort_in_chunks(keys[middle:])
