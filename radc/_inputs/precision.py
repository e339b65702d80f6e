"""The machine epsilon of the user's data, which conversion to a common dtype would hide."""

import functools
import sys
from typing import Any

import numpy as np

from radc._inputs.arrays import is_instance, is_list, to_array

PYTHON_NUMBERS = frozenset({float, int, bool})


@functools.cache
def get_epsilon(dtype: np.dtype[Any]) -> float:
    """Return the machine epsilon of a floating dtype, and 0 for any other."""
    return float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0


def find_max_epsilon(values: Any, scan_scalars: bool) -> float:
    """Return the largest machine epsilon among the arrays, tensors and NumPy scalars in `values`.

    Nested lists and object arrays are searched only if `scan_scalars` is true, since that visits every entry.
    """
    if is_list(values):
        if isinstance(values, range):
            return 0.0
        types = set(map(type, values)) - PYTHON_NUMBERS
        if not scan_scalars:
            types -= {list, tuple}
        if not types:
            return 0.0
        if all(issubclass(item_type, np.number) for item_type in types):
            return max(get_epsilon(np.dtype(item_type)) for item_type in types)
        return max(find_max_epsilon(item, scan_scalars) for item in values if type(item) in types)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        if dtype.kind == "O" and scan_scalars and values.ndim:
            return find_max_epsilon(list(np.asarray(values)), scan_scalars)
        return get_epsilon(dtype)
    if is_instance(values, "torch", "Tensor"):
        return sys.modules["torch"].finfo(values.dtype).eps if values.is_floating_point() else 0.0
    is_series = is_instance(values, "pandas", "Series") or is_instance(values, "polars", "Series")
    if is_series or is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return get_epsilon(to_array(getattr(values, "iloc", values)[:0], "values").dtype)
    return 0.0
