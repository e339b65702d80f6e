"""Dask arrays. Each block is validated against the declared shape and dtype whenever it is computed."""

import functools
import itertools
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import cloudpickle  # type: ignore[import-untyped]
lazy import scipy.sparse

from radc._inputs.arrays import compute_dask_array, is_instance, to_array
from radc._inputs.matrix import Argument, Matrix, fill_masked_with_nan, from_array, to_relative_slice
from radc._inputs.sparse import SparseMatrix, from_sparse, require_no_missing_policy
from radc._typing import Array


class DaskMatrix(Matrix):
    """A lazy matrix. `array` has one row per function, and its blocks are NumPy or SciPy sparse arrays."""

    is_lazy = True

    def __init__(self, array: Any, argument: Argument) -> None:
        if np.isnan(array.shape).any():
            raise ValueError(f"{argument.name} has unknown chunk sizes: call .compute_chunk_sizes() first")
        super().__init__(argument, array.shape, array.dtype, self._compute_tile)
        if self.is_1d:
            array = array[:, None]
        # Blocks with and without missing values need one dtype, or concatenation could cast a NaN.
        dtype = np.promote_types(array.dtype, np.float32) if argument.allow_missing else array.dtype
        check_block = functools.partial(_check_block, argument, array.dtype, array.chunks)
        checked = array.map_blocks(check_block, meta=np.empty((0, 0), dtype))
        self.array = checked.T if self.transposed else checked

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "array"}

    def _export_data(self) -> Any:
        """Serialize the graph with cloudpickle, as Dask does, since graphs often contain lambdas."""
        return cloudpickle.dumps(self.array)

    def _import_data(self, data: Any) -> None:
        self.array = pickle.loads(data)
        self._fetch = self._compute_tile

    def _compute_tile(self, rows: slice, columns: slice) -> Array:
        tile = compute_dask_array((self.array.T if self.transposed else self.array)[rows, columns])
        return np.asarray(tile if isinstance(tile, np.ndarray) else tile.toarray())

    def slice_points(self, points: range) -> Matrix:
        """Compute all rows at the contiguous range `points` into memory."""
        block = compute_dask_array(self.array[:, to_relative_slice(points, self.points)])
        return self._copy_metadata_to(wrap_dask_block(block, self.name))

    def iterate_chunks(self, points: range, n_bytes: int) -> Iterator[Matrix]:
        start = points.start
        min_points = n_bytes / (self.n_functions * self.dtype.itemsize)
        for end in itertools.accumulate(self.array.chunks[1]):
            if start + min_points <= end < points.stop:
                yield self.slice_points(range(start, end))
                start = end
        yield self.slice_points(range(start, points.stop))


def wrap_dask_block(block: Any, name: str) -> Matrix | SparseMatrix:
    return (from_array if isinstance(block, np.ndarray) else from_sparse)(block, Argument(name))


def _check_block(
    argument: Argument,
    dtype: np.dtype[Any],
    chunks: tuple[tuple[int, ...], ...],
    block: Any,
    block_id: tuple[int, ...] = (),
) -> Any:
    name = argument.name
    if is_instance(block, "scipy.sparse", "sparray", "spmatrix"):
        require_no_missing_policy(argument)
        block = scipy.sparse.csr_array(block)  # Dask can slice and concatenate this format
    else:
        block = to_array(block, f"a block of {name}", argument.allow_missing, argument.missing_hint)
    shape = tuple(sizes[k] for sizes, k in zip(chunks, block_id, strict=True))
    if block.shape != shape:
        raise ValueError(
            f"block {block_id} of {name} has shape {block.shape}, but the array declares {shape}: pass chunks= to "
            "map_blocks, or call .compute_chunk_sizes()"
        )
    if not (dtype.kind == block.dtype.kind == "f" or np.can_cast(block.dtype, dtype)):  # the kernels accept any float
        raise TypeError(
            f"block {block_id} of {name} has dtype {block.dtype}, but the array declares {dtype}: pass dtype= to "
            "map_blocks"
        )
    if argument.allow_missing:
        block = fill_masked_with_nan(block)
        dtype = np.promote_types(dtype, np.float32)
    return block.astype(np.promote_types(dtype, block.dtype), copy=False)
