"""Vector arguments with one entry per point or per function: targets, benchmarks and offsets."""

from typing import Any, Literal, NamedTuple

import numpy as np

from radc._inputs.arrays import convert_objects, count_items, is_list, to_array
from radc._inputs.labels import get_index, require_aligned
from radc._inputs.matrix import Argument, Matrix, from_array
from radc._inputs.sparse import SparseMatrix
from radc._typing import Array, Floats


class Baseline(NamedTuple):
    """A function that is subtracted from every row: a benchmark, or one of the rows."""

    values: Floats
    is_bool: bool
    indices: Array | None = None  # If sparse, the sorted point indices of `values`.

    def to_dense(self, points: range) -> Floats:
        if self.indices is None:
            return self.values[points.start : points.stop]
        row = np.zeros(len(points))
        offsets, entries = self.slice_sparse(points)
        row[offsets] = entries
        return row

    def get_values_at(self, points: Array) -> Floats:
        """Return the values at the indices `points`, which need not be sorted."""
        if self.indices is None:
            return self.values[points]
        offsets = self.indices.searchsorted(points)
        is_stored = np.append(self.indices, -1)[offsets] == points
        values: Floats = np.append(self.values, 0)[offsets]
        return np.where(is_stored, values, 0.0)

    def slice_sparse(self, points: range) -> tuple[Array, Floats]:
        """Return the indices of the nonzero entries in `points`, relative to `points.start`, and their values."""
        if self.indices is None:
            offsets = np.flatnonzero(self.to_dense(points)).astype(np.int64)
            return offsets, self.to_dense(points)[offsets]
        stored_slice = slice(*self.indices.searchsorted([points.start, points.stop]))
        return self.indices[stored_slice] - points.start, self.values[stored_slice]


def read_baseline_row(matrix: Matrix, index: int) -> Baseline:
    """Return row `index` of `matrix`. A sparse row stays sparse, since one dense row could exhaust memory."""
    rows = range(index, index + 1)
    if isinstance(matrix, SparseMatrix):
        row = matrix.slice_sparse(rows, matrix.points)
        return Baseline(row.data.astype(np.float64), matrix.is_bool, row.indices.astype(np.int64))
    return Baseline(np.array(matrix.read_dense(rows, matrix.points)[0], np.float64), matrix.is_bool)


def to_vector(vector: Any, name: str, matrix: Matrix, entry_kind: Literal["point", "function"]) -> Baseline:
    length, names = (
        (matrix.n_points, matrix.point_names) if entry_kind == "point" else (matrix.n_functions, matrix.function_names)
    )
    allow_missing = matrix.allow_missing
    missing_hint = matrix.missing_hint if name == "benchmark" else ""  # nan_policy applies to no other vector
    shape_message = f"{name} must be 1-D with one entry for each of the {length} {entry_kind}s"
    if is_list(vector) and count_items(vector) != length:  # a range may be too long to convert
        raise ValueError(f"{shape_message}, got {count_items(vector)}")
    array = to_array(vector, name, allow_missing, missing_hint)
    if array.shape != (length,):
        raise ValueError(f"{shape_message}, got shape {array.shape}")
    row = from_array(
        convert_objects(array, name, allow_missing, missing_hint)[None], Argument(name, allow_missing=allow_missing)
    )
    array = row.read_dense(range(1), range(length))[0]
    with np.errstate(over="ignore", invalid="ignore"):
        values: Floats = array.astype(np.float64)
        is_invalid = np.isinf(values) if allow_missing else ~np.isfinite(values)
        if array.dtype.kind in "iu":
            is_invalid |= values.astype(array.dtype) != array
    if is_invalid.any():
        hint = missing_hint if np.isnan(values[is_invalid.argmax()]) else ""
        raise ValueError(
            f"{name} must be finite, and integers exact in float64, but {name}[{is_invalid.argmax()}] is "
            f"{array[is_invalid.argmax()]}{hint}"
        )
    require_aligned(get_index(vector), names, f"{name} has the {entry_kind}s of {matrix.name}")
    return Baseline(values, row.is_bool)
