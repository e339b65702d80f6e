"""Nested lists, lists of vectors, object arrays, PyTorch tensors and other array-likes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy import scipy.sparse

from radc import _tuning
from radc._inputs.arrays import (
    MAX_EXACT_INTEGER,
    build_ragged_error,
    convert_objects,
    count_items,
    create_snapshot,
    from_list,
    is_instance,
    is_list,
    is_low_precision_float,
    lock_buffer,
    require_host_memory,
    to_array,
)
from radc._inputs.labels import get_row_names, get_shared_index
from radc._inputs.matrix import Argument, Matrix, check_layout, from_array, is_readable
from radc._inputs.precision import find_max_epsilon
from radc._inputs.sparse import from_sparse
from radc._typing import Array

ALL = slice(None)


def from_anything(values: Any, argument: Argument) -> Matrix:
    if is_list(values):
        values = values.copy() if isinstance(values, list) else values
        matrix = _from_rows(values, argument)
        if not matrix.is_1d:
            matrix.row_names = get_row_names(values)
            matrix.column_names = get_shared_index(values, argument.name)
    else:
        matrix = _from_array_like(values, argument)
    matrix.epsilon = max(matrix.epsilon, find_max_epsilon(values, scan_scalars=argument.is_retained))
    return matrix


def _from_array_like(values: Any, argument: Argument) -> Matrix:
    name = argument.name
    allow_missing = argument.allow_missing
    hint = argument.missing_hint
    array = to_array(values, name, allow_missing, hint)
    if array.dtype.kind == "O" and array.ndim == 2 and array.size > _tuning.LIST_ENTRIES:
        matrix = _convert_lazily(
            lambda rows, columns: convert_objects(array[rows, columns], name, allow_missing, hint, rows.start),
            array.shape,
            argument,
        )
        matrix.guards = (lock_buffer(array),)
        return matrix
    return from_array(convert_objects(array, name, allow_missing, hint), argument)


def _from_rows(rows: Sequence[Any], argument: Argument) -> Matrix:
    n_rows = count_items(rows)
    is_2d = n_rows > 0 and (is_list(rows[0]) or getattr(rows[0], "ndim", 0) == 1)
    shape = (n_rows, count_items(rows[0])) if is_2d else (n_rows,)
    if max(shape) > _tuning.LIST_ENTRIES:  # enforce the size limits before any conversion
        check_layout(argument, shape, np.dtype(np.float64))
    if is_2d and any(count_items(row) != shape[-1] for row in rows if type(row) is range):
        raise build_ragged_error(argument.name)
    if not is_2d or math.prod(shape) <= _tuning.LIST_ENTRIES:
        return from_array(from_list(rows, argument.name, argument.allow_missing, argument.missing_hint), argument)
    # Copying rows that are lists would duplicate the data. If one shrinks, reading it raises an error.
    rows = [row if type(row) in (list, tuple) else create_snapshot(row) for row in rows]
    n_columns = len(rows[0])
    if any(not hasattr(row, "__len__") or len(row) != n_columns for row in rows):
        raise build_ragged_error(argument.name)

    def convert_tile(row_slice: slice, columns: slice) -> Array:
        sliced_rows = [getattr(row, "iloc", row)[columns] for row in rows[row_slice]]
        return from_list(sliced_rows, argument.name, argument.allow_missing, argument.missing_hint, row_slice.start)

    matrix = _convert_lazily(convert_tile, (len(rows), n_columns), argument)
    matrix.guards = tuple(lock_buffer(row) for row in rows if isinstance(row, np.ndarray))
    return matrix


def _convert_lazily(
    convert_tile: Callable[[slice, slice], Array], shape: tuple[int, ...], argument: Argument
) -> Matrix:
    """Build a Matrix that calls `convert_tile` on each read, since a full copy could exhaust memory.

    An initial pass determines the common dtype.
    """
    n_rows, n_columns = shape
    batch_rows = max(1, _tuning.LIST_ENTRIES // n_columns)
    dtypes = set()
    max_abs_integer = 0
    for start in range(0, n_rows, batch_rows):
        batch = convert_tile(slice(start, start + batch_rows), ALL)
        from_array(batch, argument._replace(axis=1))  # rejects strings, and rows that are not 1-D
        dtypes.add(batch.dtype)
        if batch.dtype.kind in "iu":
            max_abs_integer = max(max_abs_integer, int(batch.max()), -int(batch.min()))
    common_dtype = np.result_type(*dtypes)
    if common_dtype.kind == "f" and max_abs_integer > MAX_EXACT_INTEGER:
        raise ValueError(
            f"{argument.name} mixes floats with integers up to {max_abs_integer}, which float64 would round: subtract "
            "an offset, or convert to float yourself"
        )

    def fetch_tile(rows: slice, columns: slice) -> Array:
        tile = convert_tile(rows, columns)
        if tile.dtype.kind not in {"b": "b", "f": "biuf"}.get(common_dtype.kind, "biu"):  # the cast would truncate
            raise RuntimeError(
                f"{argument.name} changed dtype from {common_dtype} to {tile.dtype} after it was validated"
            )
        return tile.astype(common_dtype, copy=False)

    return Matrix(argument, shape, common_dtype, fetch_tile)


def from_tensor(tensor: Any, argument: Argument) -> Matrix:
    tensor = require_host_memory(tensor, argument.name)
    if is_instance(tensor, "torch.masked", "MaskedTensor") or tensor.is_nested or tensor.is_mkldnn:
        return from_anything(tensor, argument)
    if "sparse" in str(tensor.layout):
        matrix = _from_sparse_tensor(tensor.detach(), argument)
    elif is_low_precision_float(tensor) or (argument.is_retained and not tensor.is_quantized):
        matrix = _from_tensor_tiles(create_snapshot(tensor), argument)
    else:
        return from_anything(tensor, argument)
    matrix.epsilon = find_max_epsilon(tensor, scan_scalars=False)
    return matrix


def _from_tensor_tiles(tensor: Any, argument: Argument) -> Matrix:
    """Build a Matrix that converts each tile of `tensor` when it is read.

    This upcasts low-precision floats without a full copy. It also keeps no NumPy view between calls, which would dangle
    once `share_memory_` moved the storage.
    """
    tensor_2d = tensor[:, None] if tensor.ndim == 1 else tensor
    dtype = to_array(tensor.new_empty(0), argument.name).dtype
    matrix = Matrix(argument, tuple(tensor.shape), dtype, lambda i, j: to_array(tensor_2d[i, j], argument.name))
    matrix.is_view = not (is_low_precision_float(tensor) or tensor.is_neg()) and is_readable(tensor.numpy())
    return matrix


def _from_sparse_tensor(tensor: Any, argument: Argument) -> Matrix:
    shape = tuple(tensor.shape)
    check_layout(argument, shape, np.dtype(np.float32))
    coo_tensor = tensor.to_sparse_coo().coalesce()
    data = to_array(coo_tensor.values(), argument.name)
    indices = coo_tensor.indices().numpy()
    if coo_tensor.dense_dim():  # a hybrid tensor stores dense rows, or one dense matrix
        stored, *inner = data.nonzero()
        data = data[stored, *inner]
        indices = [*indices[:, stored], *inner]
    return from_sparse(scipy.sparse.coo_array((data, tuple(indices)), shape=shape), argument)
