"""Dispatch of reductions to the local or the Dask executor, by matrix type."""

from collections.abc import Sequence
from typing import Any

from radc import _tuning
from radc._engine import dask_executor, local_executor
from radc._engine.reduction import Reduction, split_evenly
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.dask import DaskMatrix


def run_reductions(matrix: Matrix, reductions: Sequence[Reduction], context: ExecutionContext) -> list[Any]:
    """Return the result of each of `reductions` on `matrix`. On Dask they share one pass over the array."""
    if isinstance(matrix, DaskMatrix):
        return dask_executor.run_reductions(matrix, reductions, context)
    return local_executor.run_reductions(matrix, reductions, context)


def split_row_batches(matrix: Matrix) -> list[range]:
    """Split the rows of `matrix` into ranges for `load_rows`.

    On Dask each range takes at most MAX_RETAINED_BYTES, or is a single row. A row chunk is split only if it exceeds
    that limit, since its blocks are then recomputed for each range.
    """
    if not isinstance(matrix, DaskMatrix):
        return [matrix.rows]
    max_rows = max(1, _tuning.MAX_RETAINED_BYTES // (matrix.n_points * matrix.array.itemsize))
    groups = dask_executor.group_chunks(matrix.array.chunks[0], max_rows)
    return [rows for group in groups for rows in split_evenly(group, max_rows)]


def load_rows(matrix: Matrix, rows: range) -> Matrix:
    """Return an in-memory matrix that holds `rows`, a range from `split_row_batches`, at their original indices."""
    return dask_executor.load_submatrix(matrix, rows, matrix.points) if isinstance(matrix, DaskMatrix) else matrix


def is_split_by_rows(matrix: Matrix, reductions: Sequence[Reduction] = ()) -> bool:
    """Return whether `reductions` would run on separate row blocks of `matrix`, which share no state."""
    return isinstance(matrix, DaskMatrix) and dask_executor.is_split_by_rows(matrix, reductions)
