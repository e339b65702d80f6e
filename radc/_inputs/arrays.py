"""Conversion of array-likes to NumPy arrays without loss of masks or precision, and shallow snapshots of them."""

import sys
import weakref
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
lazy import pyarrow
lazy import pyarrow.compute

from radc._typing import Array

OMIT_HINT = '. To leave missing values out, pass nan_policy="omit" to best_of, to beats, or to bounds for a fixed list'
MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this magnitude
HOST_DEVICES = (1, 3, 11)  # DLPack device types: CPU, CUDA pinned host memory, ROCm pinned host memory


def is_instance(values: object, module: str, *names: str) -> bool:
    """Return whether `values` is an instance of one of the classes `names` in `module`.

    `module` is not imported: if it is not loaded, no instance can exist.
    """
    if module in sys.modules:
        for name in names:
            if isinstance(values, getattr(sys.modules[module], name, ())):
                return True
    return False


def has_exact_type(value: object, module: str, *names: str) -> bool:
    """Return whether the type of `value` is one of the classes `names` in `module`, excluding subclasses."""
    return module in sys.modules and any(type(value) is getattr(sys.modules[module], name, None) for name in names)


def is_low_precision_float(tensor: Any) -> bool:
    """Return whether `tensor` holds floats of under 32 bits. These are upcast: NumPy lacks bfloat16 and float8."""
    return bool(tensor.is_floating_point() and tensor.element_size() < 4)


def require_host_memory(values: Any, name: str) -> Any:
    """Return `values`, or raise TypeError if it is on a GPU or another device."""
    if is_instance(values, "torch", "Tensor"):
        is_on_device = values.device.type != "cpu"
    else:
        is_on_device = hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] not in HOST_DEVICES
    if is_on_device:
        device = getattr(values, "device", "unnamed")
        raise TypeError(f"{name} is on a GPU or other device ({device}): move it to the CPU first, as with .cpu()")
    return values


def compute_dask_array(array: Any) -> Any:
    """Compute the Dask `array` and return its value."""
    try:
        return array.compute()
    except RuntimeError as error:  # Dask's thread pool shuts down with the main thread, which a caller may outlive
        if "cannot schedule new futures" not in str(error):
            raise
        return array.compute(scheduler="synchronous")


def is_encoded(arrow_type: Any) -> bool:
    """Return whether a column of `arrow_type` needs `decode_arrow_column`."""
    return is_instance(arrow_type, "pyarrow", "RunEndEncodedType", "Bool8Type") or arrow_type == "null"


def decode_arrow_column(column: Any) -> Any:
    """Convert an Arrow `column` to a primitive type. Run-end encoding hides nulls from `null_count`."""
    if not is_encoded(column.type):
        return column
    if pyarrow.types.is_run_end_encoded(column.type):
        return decode_arrow_column(pyarrow.compute.run_end_decode(column))
    storage_type = getattr(column.type, "storage_type", column.type)
    return column.cast(storage_type).cast("bool")  # as in pandas, an all-null column is treated as bool


def to_array(values: Any, name: str, allow_missing: bool = False, missing_hint: str = "") -> Array:
    """Convert `values` to a new array object, whose shape and dtype the user cannot reassign.

    Missing values other than NaN are masked if `allow_missing` is true. Otherwise they raise an error whose message
    ends with `missing_hint`.
    """
    if is_instance(values, "xarray", "DataArray"):
        values = values.data
    if is_instance(values, "dask.array", "Array"):
        values = compute_dask_array(values)  # NumPy's own conversion would drop a mask
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        values = decode_arrow_column(values)
    elif is_instance(getattr(values, "dtype", None), "pandas", "ArrowDtype") and is_encoded(values.dtype.pyarrow_dtype):
        values = decode_arrow_column(pyarrow.array(values))
    values = require_host_memory(values, name)
    if is_instance(values, "torch", "Tensor"):
        if is_instance(values, "torch.masked", "MaskedTensor"):  # its mask is True for valid entries
            data, present = (to_array(tensor, name) for tensor in (values.get_data(), values.get_mask()))
            return to_array(np.ma.MaskedArray(data, ~present), name, allow_missing, missing_hint)
        if values.is_nested:
            return to_array(values.unbind(), name, allow_missing, missing_hint)
        values = values.dequantize() if values.is_quantized else values.detach().to_dense()
        return np.asarray((values.float() if is_low_precision_float(values) else values).numpy(force=True))
    if is_list(values):
        return from_list(values, name, allow_missing, missing_hint)
    if _is_masked(values, name, [], allow_missing, missing_hint):
        return np.ma.MaskedArray(np.asarray(values), np.ma.getmaskarray(values).view())
    # pandas would cast the NaN of a sparse bool or integer column to a number.
    needs_objects = getattr(values, "hasnans", False) and not isinstance(values.dtype, np.dtype)
    return np.asarray(values, object if needs_objects else None).view()


def is_list(values: object) -> bool:
    return isinstance(values, Sequence) and not isinstance(values, (str, bytes, memoryview))


def from_list(rows: Sequence[Any], name: str, allow_missing: bool, missing_hint: str, first_row: int = 0) -> Array:
    """Convert the sequence `rows` to an array. `first_row` is the index of `rows[0]` in the user's list."""
    if isinstance(rows, range) and max(abs(rows.start), abs(rows.stop), abs(rows.step)) < 2**62:
        return rows.start + rows.step * np.arange(len(rows), dtype=np.int64)  # iterating could take hours
    has_masks = False
    if set(map(type, rows)) - {list, tuple, np.ndarray, float, int, bool}:
        for row_index, row in enumerate(rows, first_row):
            _is_masked(row, name, [row_index], allow_missing, missing_hint)
        rows = [to_array(row, name, allow_missing, missing_hint) if _is_container(row) else row for row in rows]
        has_masks = any(hasattr(row, "mask") for row in rows)
    try:
        array = np.ma.stack(rows) if has_masks else np.asarray(rows)
    except ValueError as error:
        raise build_ragged_error(name) from error
    if array.dtype == np.float64 and not has_masks and (np.abs(array) >= MAX_EXACT_INTEGER).any():
        array = np.array(rows, object)  # NumPy may have silently rounded integers
    return convert_objects(array, name, allow_missing, missing_hint, first_row)


def _is_container(row: Any) -> bool:
    """Return whether `np.asarray` on the enclosing list could lose the mask or precision of `row`."""
    return hasattr(row, "shape") or isinstance(row, range) or is_instance(row, "pyarrow", "Array", "ChunkedArray")


def count_items(sequence: Any) -> int:
    """Return the length of `sequence`. Unlike `len`, this does not overflow for a very long range."""
    if isinstance(sequence, range):
        return max(0, -((sequence.start - sequence.stop) // sequence.step))
    return len(sequence)


def build_ragged_error(name: str) -> ValueError:
    return ValueError(f"{name} must be rectangular, not ragged: every row needs the same length")


def _is_masked(values: Any, name: str, outer_index: list[int], allow_missing: bool, missing_hint: str) -> bool:
    """Return whether `values` has a masked entry.

    Unless `allow_missing` is true, raise ValueError for one, since conversion would silently drop the mask.
    `outer_index` is the index of `values` in the user's container.
    """
    if not (is_instance(values, "numpy.ma", "MaskedArray") and np.ma.is_masked(values)):
        return False
    if allow_missing:
        return True
    index = [int(k) for k in np.unravel_index(np.ma.getmaskarray(values).argmax(), values.shape)]
    raise ValueError(f"{name} must have no masked entries, but {name}{outer_index + index} is masked{missing_hint}")


def _find_missing(objects: Array) -> Array:
    pandas_na = getattr(sys.modules.get("pandas"), "NA", None)

    def is_missing(entry: Any) -> bool:
        return entry is None or entry is pandas_na or (isinstance(entry, (Real, Decimal)) and entry != entry)

    # A ufunc would emit a RuntimeWarning, since comparing NaN sets the floating-point invalid flag.
    missing: Array = np.fromiter(map(is_missing, np.asarray(objects).flat), bool, objects.size).reshape(objects.shape)
    return missing | np.ma.getmaskarray(objects)


def convert_objects(
    array: Array,
    name: str,
    allow_missing: bool,
    missing_hint: str,
    first_row: int = 0,
    format_index: Callable[[list[int]], str] = str,
) -> Array:
    """Convert an object `array` to a numeric dtype. Return any other array unchanged.

    Error messages add `first_row` to the row index, and format the index with `format_index`.
    """
    if array.dtype.kind != "O":
        return array

    def describe_entry(index: Sequence[int]) -> str:
        return name + format_index([first_row + index[0], *index[1:]])

    if allow_missing and (missing := _find_missing(array)).any():
        present = convert_objects(np.where(missing, False, np.asarray(array)), name, False, "", first_row, format_index)
        return np.ma.MaskedArray(present, missing)
    entry_types = set(map(type, array.flat))
    real_types = {entry_type for entry_type in entry_types if issubclass(entry_type, (Real, Decimal, np.bool_))} - {
        np.timedelta64
    }
    if invalid_types := entry_types - real_types:
        index, entry = next((index, entry) for index, entry in np.ndenumerate(array) if type(entry) in invalid_types)
        description = f"{describe_entry(index)} is {entry!r:.40}" if index else f"got {type(entry).__name__}"
        hint = missing_hint if _find_missing(np.array([entry, None], object))[0] else ""
        raise TypeError(
            f"{name} must be a rectangular array of real numbers, with no missing value, but {description}{hint}"
        )
    if entry_types <= {bool, np.bool_}:
        return array.astype(bool)
    if all(issubclass(entry_type, (Integral, np.bool_)) for entry_type in entry_types):
        min_value, max_value = min(map(int, array.flat)), max(map(int, array.flat))
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min_value and max_value <= np.iinfo(dtype).max:
                return array.astype(dtype)
    try:
        numbers = array.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} must be finite in float64, but holds a larger number") from None
    for large_index in np.argwhere((np.abs(numbers) >= MAX_EXACT_INTEGER) & np.isfinite(numbers)).tolist():
        if int(entry := array[tuple(large_index)]) != int(numbers[tuple(large_index)]):
            raise ValueError(
                f"{describe_entry(large_index)} is {entry}, which float64 would round: subtract an offset, or "
                "convert to float yourself"
            )
    return numbers


def create_snapshot(vector: Any) -> Any:
    """Return a shallow copy of `vector` if it is an array, tensor or Series, and otherwise `vector` itself.

    The copy shares the user's values, but later changes to the user's object cannot alter its shape.
    """
    if isinstance(vector, np.ndarray):
        return vector.view()
    if is_instance(vector, "torch", "Tensor") and not is_instance(vector, "torch.masked", "MaskedTensor"):
        tensor = vector.detach()
        if tensor.is_cpu and str(tensor.layout) == "torch.strided" and not tensor.is_quantized:
            # PyTorch does not resize a storage that NumPy has viewed. The alias is bool, since NumPy lacks some dtypes.
            tensor.new_empty(0, dtype=bool).set_(tensor.untyped_storage()).numpy()
        return tensor
    if is_instance(vector, "pandas", "Series") or is_instance(vector, "xarray", "DataArray"):
        return vector.copy(deep=False)
    if is_instance(vector, "polars", "Series"):
        return vector.clone()
    return vector.copy() if is_instance(vector, "dask.array", "Array") else vector


def lock_buffer(array: np.ndarray[Any, Any]) -> weakref.ref[Any]:
    """Return a weak reference to the array that owns the memory of `array`.

    While the reference exists, NumPy raises ValueError on `resize(refcheck=False)`, which would free that memory.
    """
    while isinstance(array.base, np.ndarray):
        array = array.base
    return weakref.ref(array)
