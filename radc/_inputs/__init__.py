"""Conversion of every supported container to a validated Matrix. No library is imported to detect its types."""

from typing import Any

import numpy as np

from radc._inputs.arrays import OMIT_HINT, is_instance
from radc._inputs.dask import DaskMatrix
from radc._inputs.dataframes import from_arrow, from_pandas, from_pandas_series, from_polars
from radc._inputs.matrix import Argument, Matrix, from_array
from radc._inputs.sequences import from_anything, from_tensor
from radc._inputs.sparse import SparseMatrix, from_sparse
from radc._typing import Axis
from radc._validation import check_integer

__all__ = ["Matrix", "SparseMatrix", "to_matrix"]

CONTAINERS = (  # (module, class names, conversion function)
    ("pandas", ["DataFrame"], from_pandas),
    ("pandas", ["Series"], from_pandas_series),
    ("polars", ["DataFrame", "Series"], from_polars),
    ("pyarrow", ["Table", "RecordBatch", "Array", "ChunkedArray"], from_arrow),
    ("scipy.sparse", ["sparray", "spmatrix"], from_sparse),
    ("torch", ["Tensor"], from_tensor),
    ("dask.array", ["Array"], DaskMatrix),
)
UNSUPPORTED_CONTAINERS = (  # (module, class name, hint for the error message)
    ("polars", "LazyFrame", "call .collect() first"),
    ("dask.dataframe", "DataFrame", "pass its .to_dask_array(lengths=True), and state axis"),
    ("xarray", "Dataset", "pass one of its variables, or its .to_dataarray()"),
    ("radc.classes", "FunctionClass", "this needs listed functions, so use complexity or max_deviation"),
)


def to_matrix(values: Any, axis: Axis = None, name: str = "values", missing_hint: str = "", **flags: bool) -> Matrix:
    """Convert `values` to a Matrix whose points lie along `axis`. The other parameters are fields of Argument.

    `missing_hint` defaults to OMIT_HINT for "values", the only matrix argument that `nan_policy` applies to.
    """
    if type(values) is not np.ndarray and is_instance(values, "xarray", "DataArray"):
        return _from_xarray(values, axis, name, missing_hint, flags)
    axis_number = axis if axis is None or type(axis) is int else check_integer("axis", axis)
    if axis_number not in (None, 0, 1, -1, -2):
        raise ValueError(f"axis must be 0 or 1 (or -2 or -1), the axis of the points; got {axis}")
    argument = Argument(name, axis_number, missing_hint or (OMIT_HINT if name == "values" else ""), **flags)
    if type(values) is np.ndarray and values.dtype.kind != "O":
        return from_array(values, argument)
    for module, class_names, read_container in CONTAINERS:
        if is_instance(values, module, *class_names):
            return read_container(values, argument)
    for module, class_name, hint in UNSUPPORTED_CONTAINERS:
        if is_instance(values, module, class_name):
            raise TypeError(f"{name} is a {module} {class_name}: {hint}")
    return from_anything(values, argument)


def _from_xarray(array: Any, axis: Axis, name: str, missing_hint: str, flags: dict[str, bool]) -> Matrix:
    if isinstance(axis, str) and axis not in array.dims:
        raise ValueError(f"axis must name the axis of the points, out of {array.dims}; got {axis!r}")
    matrix = to_matrix(
        array.data, array.get_axis_num(axis) if isinstance(axis, str) else axis, name, missing_hint, **flags
    )
    indexes = [array.indexes.get(dimension) for dimension in array.dims]
    matrix.row_names, matrix.column_names = [*indexes, None][:2]
    return matrix
