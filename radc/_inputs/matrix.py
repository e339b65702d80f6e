"""The common interface to all inputs: a matrix with one row per function, read one tile at a time."""

import copy
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from radc._inputs.arrays import lock_buffer
from radc._inputs.precision import get_epsilon
from radc._typing import Array, Range
from radc._validation import MAX_FUNCTIONS, MAX_POINTS

BOOL_RANGE = (0.0, 1.0)


class Argument(NamedTuple):
    """The options for reading one container argument. A 1-D container is read as a single column."""

    name: str  # The parameter name in error messages.
    axis: int | None = 1  # The axis of the points.
    missing_hint: str = ""  # The suffix of the error message for a missing value.
    allow_empty: bool = False
    allow_1d: bool = True
    allow_missing: bool = False  # If true, missing values are read as NaN, for any dtype.
    is_retained: bool = False  # The matrix outlives the call, as that of a built-in class does.


class Labels(tuple[Hashable, ...]):
    """A tuple of labels, with the name of their index or the names of its levels."""

    names: tuple[Hashable, ...] = ()


def check_layout(argument: Argument, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    """Validate `shape` and `dtype` for `argument`, and return whether the user's rows are the points."""
    name = argument.name
    axis = argument.axis
    if dtype.kind not in "biuf":
        kind_names = {"c": "complex numbers", "M": "dates", "m": "durations", "S": "text", "T": "text", "U": "text"}
        raise TypeError(
            f"{name} must hold real numbers, got {kind_names.get(dtype.kind, 'other objects')} (dtype {dtype})"
        )
    if len(shape) == 1 and argument.allow_1d:
        if axis in (1, -2):
            raise ValueError(f"{name} is 1-D, which is one function, so it has no axis {axis}: leave axis out")
        shape = (*shape, 1)
        axis = 0
    if len(shape) != 2:
        allowed = "2-D, or 1-D for one function" if argument.allow_1d else "2-D"
        hint = f": for a single row pass [{name}]" if len(shape) == 1 else ""
        raise ValueError(f"{name} must be {allowed}; got {len(shape)}-D {shape}{hint}")
    n_rows, n_columns = shape
    if axis is None and n_rows and n_columns:
        raise ValueError(
            f"axis is required, since {name} of shape {shape} can be read in two ways. Pass axis=0 if each row is a "
            f"point ({n_columns} functions at {n_rows} points), or axis=1 if each row is a function ({n_rows} "
            f"functions at {n_columns} points)"
        )
    transposed = axis in (0, -2)
    n_functions, n_points = shape[::-1] if transposed else shape
    if n_functions == 0 or (n_points == 0 and not argument.allow_empty):
        raise ValueError(f"{name} must not be empty, got shape {shape}")
    if n_functions > MAX_FUNCTIONS or n_points > MAX_POINTS:
        raise ValueError(
            f"{name} must have at most {MAX_FUNCTIONS:,} functions and {MAX_POINTS:,} points, got {n_functions:,} "
            f"functions and {n_points:,} points (check axis)"
        )
    return transposed


def is_readable(array: Array) -> bool:
    """Return whether the kernels can read `array` without conversion."""
    dtype = array.dtype
    strides = array.strides
    has_itemsize_strides = strides[0] % dtype.itemsize == strides[-1] % dtype.itemsize == 0
    return dtype.isnative and dtype.char != "e" and array.flags.aligned and has_itemsize_strides


def fill_masked_with_nan(array: Array) -> Array:
    """Convert a masked `array` to floats with NaN at its masked entries. Return any other array unchanged."""
    if not hasattr(array, "mask"):
        return array
    return np.where(array.mask, np.promote_types(array.dtype, np.float32).type("nan"), np.asarray(array))


def check_tile_shape(name: str, actual: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Raise RuntimeError unless `actual` equals `expected`. The kernels do no bounds checking."""
    if actual != expected:
        raise RuntimeError(
            f"{name} changed shape after it was validated: a read of shape {expected} returned shape {actual}. Pass a "
            "copy if it must change while radc uses it"
        )


def to_relative_slice(indices: range, parent: range) -> slice:
    return slice(indices.start - parent.start, indices.stop - parent.start, indices.step)


class Matrix:
    """A read-only matrix with one row per function and one column per point.

    `read_slices(rows, columns)` returns a 2-D slice of the user's data, in the user's orientation.

    `rows` and `points` are the index ranges of the functions and the points. They start at 0 unless this is a submatrix
    of a larger one: a Dask block, or a batch of a stream.
    """

    is_view = False  # The kernels can read its tiles without a copy.
    is_lazy = False  # Every pass recomputes its entries, so passes should be few.
    density = 1.0  # The fraction of its entries that the kernels read.
    _array: Array | None = None  # The whole matrix, if it is a view of a dense array.
    guards: tuple[object, ...] = ()  # References that keep the shared memory valid for as long as they exist.
    row_names: Any = None  # The labels of the rows and columns, in the user's orientation.
    column_names: Any = None

    def __init__(
        self,
        argument: Argument,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        read_slices: Callable[[slice, slice], Any],
    ) -> None:
        self.transposed = check_layout(argument, shape, dtype)
        self.is_1d = len(shape) == 1
        self.name = argument.name
        self.allow_missing = argument.allow_missing
        self.missing_hint = argument.missing_hint
        self.dtype = dtype
        # The epsilon of the user's least precise floating dtype. `dtype` may be more precise.
        self.epsilon = get_epsilon(dtype)
        self._fetch = read_slices
        n_rows, n_columns = (*shape, 1)[:2]
        self.n_functions, self.n_points = (n_columns, n_rows) if self.transposed else (n_rows, n_columns)
        self.rows = range(self.n_functions)
        self.points = range(self.n_points)
        self.is_bool = dtype.kind == "b"
        self.declared_range: Range | None = BOOL_RANGE if self.is_bool else None  # the range that the dtype implies

    def __copy__(self) -> Self:
        """Return a shallow copy. The default implementation would convert the data through `__getstate__`."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __getstate__(self) -> dict[str, Any]:
        """Replace `_fetch`, which is a closure, with the data."""
        state = {key: value for key, value in self.__dict__.items() if key not in ("_fetch", "_array", "guards")}
        return state | {"data": self._export_data()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        data = state.pop("data")
        self.__dict__.update(state)
        self._import_data(data)

    def _export_data(self) -> Any:
        return self._fetch_tile(self.rows, self.points)

    def _import_data(self, data: Any) -> None:
        """Restore `data`. `is_view` is unchanged, since it determines the tiling and so the rounding of results."""
        array = np.require(data, requirements="A")  # an out-of-band pickle buffer may be unaligned
        self._fetch = functools.partial(_slice_array, array.T if self.transposed else array)
        self._array = array if self.is_view else None

    @property
    def function_names(self) -> Any:
        return self.column_names if self.transposed else self.row_names

    @property
    def point_names(self) -> Any:
        return self.row_names if self.transposed else self.column_names

    @property
    def labels(self) -> Sequence[Hashable]:
        names = self.function_names
        if names is None:
            return range(self.n_functions)
        labels = Labels(names.tolist() if hasattr(names, "tolist") else names)
        labels.names = tuple(getattr(names, "names", ()))
        return labels

    def _fetch_tile(self, rows: range, points: range) -> Array:
        row_slice = to_relative_slice(rows, self.rows)
        point_slice = to_relative_slice(points, self.points)
        array: Array = self._fetch(point_slice, row_slice).T if self.transposed else self._fetch(row_slice, point_slice)
        check_tile_shape(self.name, array.shape, (len(rows), len(points)))
        return array

    def read_dense(self, rows: range, points: range) -> Array:
        """Return the entries at `rows` and `points` as a dense array that the kernels can read."""
        array: Array = self._fetch_tile(rows, points) if self._array is None else self.get_kernel_input(rows, points)
        if self.allow_missing:
            array = fill_masked_with_nan(array)
        if self._array is not None or is_readable(array):
            return array
        return array.astype(np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("="))

    def get_kernel_input(self, rows: range, points: range) -> Any:
        """Return a tile like `read_dense`, except that a masked array keeps its mask and sparse data stays sparse."""
        if self._array is None:
            return self.read_dense(rows, points)
        if rows == self.rows and points == self.points:
            return self._array
        return self._array[to_relative_slice(rows, self.rows), to_relative_slice(points, self.points)]

    def drop_empty_points(self) -> tuple[Matrix, Array | None]:
        """Drop the points without stored entries, if the matrix is sparse and has many.

        Return the resulting matrix and the original indices of its points, or `(self, None)` if nothing is dropped.
        """
        return self, None

    def with_offset(self, first_row: int, first_point: int) -> Self:
        """Return a shallow copy whose `rows` start at `first_row` and whose `points` start at `first_point`."""
        submatrix = copy.copy(self)
        submatrix.rows = range(first_row, first_row + self.n_functions)
        submatrix.points = range(first_point, first_point + self.n_points)
        return submatrix

    def slice_points(self, points: range) -> Matrix:
        """Return the submatrix of all rows at the contiguous range `points`."""
        if self.is_view:
            return self._copy_metadata_to(from_array(self.read_dense(self.rows, points), Argument(self.name)))
        shape = self.n_functions, len(points)
        subset = Matrix(Argument(self.name), shape, self.dtype, lambda i, j: self.read_dense(self.rows[i], points[j]))
        return self._copy_metadata_to(subset)

    def _copy_metadata_to(self, subset: Matrix) -> Matrix:
        """Copy `epsilon` and `missing_hint` to the derived matrix `subset`, and return it."""
        subset.epsilon = self.epsilon
        subset.missing_hint = self.missing_hint
        return subset

    def iterate_chunks(self, points: range, n_bytes: int) -> Iterator[Matrix]:
        """Yield in-memory submatrices that cover `points`. A lazy matrix is computed about `n_bytes` at a time."""
        yield self.slice_points(points)

    def describe_entry(self, function: int, point: int) -> str:
        """Format the entry at `function` and `point` as the user would index it."""
        if self.is_1d:
            return f"{self.name}[{point}]"
        row, column = (point, function) if self.transposed else (function, point)
        text = f"{self.name}[{row}, {column}]"
        if self.column_names is None:
            return text
        return f"{text} (column {_to_python_scalar(self.column_names[column])!r})"

    def describe_function(self, index: int) -> str:
        """Format the function at `index` for an error message."""
        if self.is_1d:
            return self.name
        label = "" if self.function_names is None else f" ({_to_python_scalar(self.function_names[index])!r})"
        return f"{'column' if self.transposed else 'row'} {index}{label} of {self.name}"


def from_array(array: Array, argument: Argument, dtype: np.dtype[Any] | None = None) -> Matrix:
    """Wrap `array` in a Matrix. `dtype` is the original dtype, if `array` was cast to float for missing values."""
    array = array.view()  # the user can reassign the shape, strides and dtype of the original
    array_2d = array[:, None] if array.ndim == 1 else array
    matrix = Matrix(
        argument, array.shape, array.dtype if dtype is None else dtype, functools.partial(_slice_array, array_2d)
    )
    matrix.guards = (lock_buffer(array),)
    if is_readable(array):
        matrix.is_view = True
        matrix._array = array_2d.T if matrix.transposed else array_2d
    return matrix


def _slice_array(array: Array, rows: slice, columns: slice) -> Array:
    return array[rows, columns]


def _to_python_scalar(label: Hashable) -> Hashable:
    """Convert `label` to a Python scalar if it is a NumPy scalar, whose repr would include its type."""
    return label.item() if isinstance(label, np.generic) else label
