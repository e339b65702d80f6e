"""pandas, Polars and Arrow tables. Their columns are cast to a common dtype one tile at a time."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
lazy import pandas
lazy import polars
lazy import pyarrow

from radc import _tuning
from radc._inputs.arrays import MAX_EXACT_INTEGER, convert_objects, decode_arrow_column, is_encoded, is_instance
from radc._inputs.matrix import Argument, Matrix, check_layout, check_tile_shape, from_array
from radc._inputs.precision import find_max_epsilon, get_epsilon
from radc._typing import Array

# The column names that pandas, Polars and Arrow give an unnamed index that was saved to a file.
SAVED_INDEX_PATTERN = re.compile(r"|Unnamed: \d+(\.\d+|_level_\d+)?|_duplicated_\d+|__index_level_\d+__")
RESET_INDEX_NAMES = ("index", "level_0")  # Such a column is treated as an index only if it holds unique integers.


def _build_non_numeric_error(name: str, column: Hashable, dtype: object) -> TypeError:
    return TypeError(f"{name} must hold real numbers, but column {column!r} has dtype {dtype}: drop or convert it")


def _build_missing_value_error(argument: Argument, column: Hashable, row: int) -> ValueError:
    return ValueError(
        f"{argument.name} must have no missing values, but column {column!r} has one in row {row}"
        f"{argument.missing_hint}"
    )


def _reject_saved_index(name: str, columns: Sequence[Hashable], read_column: Callable[[int], Array]) -> None:
    for column_number, column in enumerate(columns):
        if type(column) is int or (type(column) is str and column and column[0] not in "Uil_"):
            continue  # much faster than the tests below, on the usual labels of a wide table
        label = column[0] if isinstance(column, tuple) else column
        if not isinstance(label, str):
            continue
        if label in RESET_INDEX_NAMES:
            entries = read_column(column_number)
            is_index = entries.dtype.kind in "iu" and len(np.unique(entries)) == len(entries) > 2
        else:
            is_index = SAVED_INDEX_PATTERN.fullmatch(label) is not None
        if is_index:
            raise ValueError(
                f"{name} has a column {column!r} that looks like a saved index, not data: drop it, as with "
                "pandas.read_csv(..., index_col=0) or to_csv(index=False), or rename it if it is data"
            )


def _join_columns(
    argument: Argument,
    shape: tuple[int, int],
    names: Sequence[Hashable],
    dtypes: Sequence[np.dtype[Any]],
    fetch_tile: Callable[[slice, slice, np.dtype[Any]], Array],
    has_missing: bool,
) -> Matrix:
    """Build a Matrix that reads the columns through `fetch_tile`, in the common NumPy type of `dtypes`.

    Object columns hold decimals or 128-bit integers, and are read as float64. If `has_missing` is true, tiles are read
    as floats.
    """
    distinct_dtypes = _deduplicate_dtypes(dtypes)
    numeric_dtypes = [np.dtype(np.float64) if dtype.kind == "O" else dtype for dtype in distinct_dtypes]
    common_dtype = np.result_type(*numeric_dtypes) if numeric_dtypes else np.dtype(np.float64)
    tile_dtype = np.promote_types(common_dtype, np.float32) if has_missing else common_dtype
    may_round = None
    if tile_dtype == np.float64 and any(dtype.kind != "f" for dtype in distinct_dtypes):
        may_round = np.array([dtype.kind != "f" for dtype in dtypes])

    def fetch_unrounded(rows: slice, columns: slice) -> Array:
        tile = fetch_tile(rows, columns, tile_dtype)
        if may_round is not None and may_round[columns].any():
            max_abs = np.maximum(np.fmax.reduce(tile), -np.fmin.reduce(tile))
            is_rounded = (max_abs >= MAX_EXACT_INTEGER) & may_round[columns]
            if is_rounded.any():
                raise ValueError(
                    f"{argument.name} is read as float64, which would round the integers from 2**53 up in column "
                    f"{names[columns][int(is_rounded.argmax())]!r}: subtract an offset from it, or convert it to float "
                    "yourself"
                )
        return tile

    if _is_converted_eagerly(shape, tile_dtype.itemsize):
        check_layout(argument, shape, common_dtype)  # fail before the conversion
        array = fetch_unrounded(slice(0, shape[0], 1), slice(0, shape[1], 1))
        check_tile_shape(argument.name, array.shape, shape)
        matrix = from_array(array, argument, common_dtype)
    else:
        matrix = Matrix(argument, shape, common_dtype, fetch_unrounded)
    matrix.epsilon = max(map(get_epsilon, numeric_dtypes))
    matrix.column_names = names
    return matrix


def _is_converted_eagerly(shape: tuple[int, int], itemsize: int) -> bool:
    return shape[0] <= _tuning.SHORT_COLUMN_ROWS and 0 < shape[0] * shape[1] * itemsize <= _tuning.WHOLE_TABLE_BYTES


def _is_full_slice(indices: slice, length: int) -> bool:
    return len(range(length)[indices]) == length


def _deduplicate_dtypes(dtypes: Sequence[Any]) -> list[Any]:
    """Return the distinct `dtypes`. Most wide tables have one, and `count` is several times faster than hashing."""
    return list(dtypes[:1] if dtypes and dtypes.count(dtypes[0]) == len(dtypes) else dict.fromkeys(dtypes))


def _map_dtypes(dtypes: Sequence[Any], numpy_dtypes: dict[Any, Any]) -> list[np.dtype[Any]]:
    """Return `numpy_dtypes[dtype]` for each of `dtypes`, without hashing them if there is only one."""
    if len(numpy_dtypes) == 1:
        return [*numpy_dtypes.values()] * len(dtypes)
    return [numpy_dtypes[dtype] for dtype in dtypes]


def from_pandas(frame: Any, argument: Argument) -> Matrix:
    name = argument.name
    # Per block, a snapshot costs as much as an eager conversion, which makes it unnecessary within one call.
    if argument.is_retained or not _is_converted_eagerly(frame.shape, np.dtype(np.float64).itemsize):
        frame = frame.copy(deep=False)
    column_index = frame.columns
    row_index = frame.index
    names = column_index.tolist()
    dtypes = frame.dtypes.tolist()
    distinct_dtypes = _deduplicate_dtypes(dtypes)
    if any(map(_is_encoded_in_pandas, distinct_dtypes)):
        return from_pandas(_decode_frame(frame), argument)
    _reject_saved_index(name, names, lambda column_number: frame.iloc[:, column_number].to_numpy())
    numpy_dtypes = {}
    for dtype in distinct_dtypes:
        # Nullable and Arrow dtypes have `numpy_dtype`, and sparse dtypes have `subtype`.
        numpy_dtypes[dtype] = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        if not isinstance(numpy_dtypes[dtype], np.dtype) or not {dtype.kind, numpy_dtypes[dtype].kind} <= set("biufO"):
            raise _build_non_numeric_error(name, names[dtypes.index(dtype)], dtype)
    may_hold_nulls = not all(isinstance(dtype, np.dtype) and dtype.kind != "O" for dtype in numpy_dtypes)
    has_missing = may_hold_nulls and argument.allow_missing
    # A cast would turn missing values into numbers.
    if not (has_missing or all(isinstance(dtype, np.dtype) for dtype in numpy_dtypes)):
        for column, values in frame.items():
            if values.hasnans:
                raise _build_missing_value_error(argument, column, int(values.isna().to_numpy().argmax()))
    column_dtypes = _map_dtypes(dtypes, numpy_dtypes)
    if np.dtype(object) in numpy_dtypes.values():
        column_dtypes = [
            _infer_object_dtype(frame, k, argument) if dtype.kind == "O" else dtype
            for k, dtype in enumerate(column_dtypes)
        ]

    def fetch_tile(rows: slice, columns: slice, common_dtype: np.dtype[Any]) -> Array:
        subframe = frame if _is_full_slice(columns, len(names)) else frame.iloc[:, columns]
        subframe = subframe if _is_full_slice(rows, len(frame)) else subframe.iloc[rows]
        if not has_missing:
            return np.asarray(subframe.to_numpy(common_dtype))
        return np.array([values.to_numpy(common_dtype, na_value=np.nan) for _, values in subframe.items()]).T

    matrix = _join_columns(argument, (len(row_index), len(names)), names, column_dtypes, fetch_tile, has_missing)
    if not matrix.is_view and dtypes.count(matrix.dtype) == len(dtypes) and _has_single_block(frame):
        matrix = from_array(frame.to_numpy(), argument)
    if argument.is_retained:
        matrix.guards += (frame,)  # while the snapshot exists, pandas copies a block before it writes to it
        objects = (frame.iloc[:, column_number] for column_number, dtype in enumerate(dtypes) if dtype.kind == "O")
        matrix.epsilon = max([matrix.epsilon, *(find_max_epsilon(column, scan_scalars=True) for column in objects)])
    matrix.row_names = row_index
    matrix.column_names = column_index
    return matrix


def _is_encoded_in_pandas(dtype: Any) -> bool:
    return is_instance(dtype, "pandas", "ArrowDtype") and is_encoded(dtype.pyarrow_dtype)


def _decode_frame(frame: Any) -> Any:
    frame = frame.copy(deep=False)
    for column_number, dtype in enumerate(frame.dtypes):
        if _is_encoded_in_pandas(dtype):
            column = decode_arrow_column(pyarrow.array(frame.iloc[:, column_number]))
            frame.isetitem(column_number, pandas.arrays.ArrowExtensionArray(column))
    return frame


def _has_single_block(frame: Any) -> bool:
    """Return whether `frame.to_numpy()` is a view rather than a copy."""
    return np.shares_memory(frame.iloc[:1].to_numpy(), frame.iloc[:1, 0].to_numpy())


def _infer_object_dtype(frame: Any, column_number: int, argument: Argument) -> np.dtype[Any]:
    """Return the numeric dtype of an object column. The converted data is discarded, to bound memory use."""

    def format_index(index: list[int]) -> str:
        return f"{[*index, column_number]} (column {frame.columns[column_number]!r})"

    return convert_objects(
        frame.iloc[:, column_number].to_numpy(object),
        argument.name,
        argument.allow_missing,
        argument.missing_hint,
        format_index=format_index,
    ).dtype


def _to_single_column_argument(argument: Argument, length: int) -> Argument:
    """Validate a 1-D container of `length` entries, and return `argument` for reading it as a one-column table."""
    check_layout(argument, (length,), np.dtype(np.float64))
    return argument._replace(axis=0)


def from_pandas_series(series: Any, argument: Argument) -> Matrix:
    return from_pandas(series.to_frame(), _to_single_column_argument(argument, len(series)))


def _deduplicate_polars_dtypes(dtypes: list[Any]) -> list[Any]:
    """Return the distinct Polars `dtypes`. Comparison is slow, and the class identifies a float or integer dtype."""
    is_uniform = len(set(map(type, dtypes))) == 1 and (dtypes[0].is_float() or dtypes[0].is_integer())
    return dtypes[:1] if is_uniform else _deduplicate_dtypes(dtypes)


def from_polars(frame: Any, argument: Argument) -> Matrix:
    frame = frame.clone()  # methods such as insert_column and extend modify the original in place
    if isinstance(frame, polars.Series):
        argument = _to_single_column_argument(argument, len(frame))
        frame = frame.to_frame(frame.name or "0")
    names = frame.columns
    dtypes = frame.dtypes
    distinct_dtypes = _deduplicate_polars_dtypes(dtypes)
    if polars.Null in distinct_dtypes:  # as in pandas, an all-null column is treated as bool
        return from_polars(frame.cast({polars.Null: polars.Boolean}), argument)
    _reject_saved_index(argument.name, names, lambda column_number: frame.to_series(column_number).to_numpy())
    numpy_dtypes = {}
    for dtype in distinct_dtypes:
        if not (dtype.is_numeric() or dtype == polars.Boolean):
            raise _build_non_numeric_error(argument.name, names[dtypes.index(dtype)], dtype)
        has_numpy_dtype = not dtype.is_decimal() and "128" not in str(dtype)
        numpy_dtypes[dtype] = polars.Series(dtype=dtype).to_numpy().dtype if has_numpy_dtype else np.dtype(object)
    are_floats = all(dtype.is_float() for dtype in numpy_dtypes)  # `to_numpy` then converts nulls to NaN
    null_columns = [] if are_floats else [column for column in frame.get_columns() if column.null_count()]
    if null_columns and not argument.allow_missing:
        raise _build_missing_value_error(argument, null_columns[0].name, null_columns[0].is_null().arg_max())

    def fetch_tile(rows: slice, columns: slice, common_dtype: np.dtype[Any]) -> Array:
        subframe = frame if _is_full_slice(columns, len(names)) else frame[:, columns]
        subframe = subframe if _is_full_slice(rows, len(frame)) else subframe[rows]
        target_dtype = polars.Series(np.empty(0, common_dtype)).dtype
        return np.asarray((subframe if set(numpy_dtypes) == {target_dtype} else subframe.cast(target_dtype)).to_numpy())

    column_dtypes = _map_dtypes(dtypes, numpy_dtypes)
    return _join_columns(argument, frame.shape, names, column_dtypes, fetch_tile, bool(null_columns))


def _get_numpy_dtype(column: Any) -> Any:
    """Return the NumPy dtype of an Arrow `column`, or None if it is not numeric."""
    empty = decode_arrow_column(column[:0])
    if pyarrow.types.is_dictionary(empty.type) or pyarrow.types.is_nested(empty.type):
        return None
    dtype = np.asarray(empty).dtype
    return dtype if dtype.kind in "biuf" or pyarrow.types.is_decimal(empty.type) else None


def _read_arrow_labels(column: Any) -> Any:
    """Return an index column as a list. Only pandas can decode its extension types, such as periods."""
    return column.to_pandas().tolist() if isinstance(column.type, pyarrow.ExtensionType) else column.to_pylist()


def from_arrow(table: Any, argument: Argument) -> Matrix:
    if not is_instance(table, "pyarrow", "Table", "RecordBatch"):
        argument = _to_single_column_argument(argument, len(table))
        table = pyarrow.table({"0": table})
    index_metadata = (table.schema.pandas_metadata or {}).get("index_columns", [])
    levels = [level for level in index_metadata if level in table.schema.names]
    data = table.select([k for k, name in enumerate(table.schema.names) if name not in levels]) if levels else table
    names = data.schema.names
    columns = data.columns
    _reject_saved_index(argument.name, names, lambda column_number: np.asarray(columns[column_number]))
    types = data.schema.types
    numpy_dtypes = {
        arrow_type: _get_numpy_dtype(columns[types.index(arrow_type)]) for arrow_type in _deduplicate_dtypes(types)
    }
    for arrow_type, dtype in numpy_dtypes.items():
        if dtype is None:
            raise _build_non_numeric_error(argument.name, names[types.index(arrow_type)], arrow_type)
    dtypes = _map_dtypes(types, numpy_dtypes)
    needs_decoding = any(map(is_encoded, numpy_dtypes))

    def decode_columns(selected: list[Any]) -> Iterator[Any]:
        """Decode the `selected` columns lazily, since a fully decoded table could exhaust memory."""
        return map(decode_arrow_column, selected) if needs_decoding else iter(selected)

    has_missing = False
    for name, column in zip(names, decode_columns(columns), strict=True):
        has_missing |= column.null_count > 0
        if has_missing and not argument.allow_missing:
            raise _build_missing_value_error(argument, name, int(np.asarray(column.is_null()).argmax()))

    def fetch_tile(rows: slice, selected: slice, common_dtype: np.dtype[Any]) -> Array:
        subtable = data.select(range(len(names))[selected])[rows.start : rows.stop]
        arrays = (  # bools with nulls would become Python objects
            column.cast("uint8") if column.null_count and column.type == "bool" else column
            for column in decode_columns(subtable.columns)
        )
        return np.array([column.to_numpy(zero_copy_only=False)[:: rows.step] for column in arrays], common_dtype).T

    matrix = _join_columns(argument, (len(table), len(names)), names, dtypes, fetch_tile, has_missing)
    if levels:
        index = [_read_arrow_labels(table.column(level)) for level in levels]
        matrix.row_names = index[0] if len(levels) == 1 else list(zip(*index, strict=True))
    elif index_metadata and isinstance(bounds := index_metadata[0], dict):  # a RangeIndex is stored only as metadata
        labels = range(bounds["start"], bounds["stop"], bounds["step"])
        matrix.row_names = labels if len(labels) == len(table) else None
    return matrix
