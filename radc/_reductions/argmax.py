"""Selection of the row with the best mean. Ties are broken by value, so the row order does not matter."""

import functools
from typing import Any, NamedTuple

import numpy as np
lazy import scipy.sparse

from radc._engine.dispatch import run_reductions
from radc._engine.reduction import Reduction, Tile
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, SparseMatrix
from radc._reductions.moments import Moments
from radc._typing import Array


class _Candidates(NamedTuple):
    indices: Array
    values: Any  # A dense or sparse row for each index.


def _find_first_true(flags: Any) -> Any:
    """Return the index of the first True in each row of `flags`, or the row length if there is none."""
    if isinstance(flags, np.ndarray):
        return np.where(flags.any(axis=1), flags.argmax(axis=1), flags.shape[1])
    flags.sort_indices()
    return np.where(np.diff(flags.indptr), np.pad(flags.indices, (0, 1))[flags.indptr[:-1]], flags.shape[1])


def _select_lexicographic_best(direction: int, indices: Array, values: Any) -> list[_Candidates]:
    """Select the row of `values` that is lexicographically best in `direction`, by pairwise comparison.

    Of two equal rows, the first is selected.
    """
    while len(indices) > 1:
        first = np.arange(0, len(indices), 2)
        second = np.minimum(first + 1, len(indices) - 1)
        left, right = values[first], values[second]
        second_is_better = direction * (_find_first_true(left > right) - _find_first_true(right > left)) > 0
        selected = np.where(second_is_better, second, first)
        indices = indices[selected]
        values = values[selected]
    return [_Candidates(indices, values)]


def _select_best_in_tile(tied_rows: Array, direction: int, tile: Tile) -> list[_Candidates]:
    indices = tied_rows[slice(*tied_rows.searchsorted([tile.rows.start, tile.rows.stop]))]
    if not len(indices):
        return []
    read = tile.matrix.slice_sparse if isinstance(tile.matrix, SparseMatrix) else tile.matrix.read_dense
    values: Any = read(range(indices[0], indices[-1] + 1), tile.points)
    values = values[indices - indices[0]]
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":  # NaN compares as the worst value
        values = np.where(np.isnan(values), -direction * np.inf, values)
    return _select_lexicographic_best(direction, indices, values)


def _merge_candidates(direction: int, left: list[_Candidates], right: list[_Candidates]) -> list[_Candidates]:
    if not (left and right):
        return left + right
    indices, rows = zip(*sorted(left + right, key=lambda candidates: candidates.indices[0]), strict=True)
    if all(isinstance(row, np.ndarray) for row in rows):
        return _select_lexicographic_best(direction, np.concatenate(indices), np.concatenate(rows))
    return _select_lexicographic_best(
        direction, np.concatenate(indices), scipy.sparse.vstack([scipy.sparse.csr_array(row) for row in rows], "csr")
    )


def find_best_row(matrix: Matrix, moments: Moments, direction: int, context: ExecutionContext) -> int:
    """Return the index of the row with the highest mean, or the lowest if `direction` is -1.

    Of tied rows, return the one that is better at the first point where they differ.
    """
    rounded_best = (np.fmax if direction > 0 else np.fmin).reduce(moments.mean)  # an all-missing row's mean is NaN
    with np.errstate(over="ignore"):
        margins = direction * ((moments.mean - rounded_best) + moments.residual)
    tolerance = 1e-17 * moments.sd  # rounding error in the residuals must not break a tie
    tied_rows = np.flatnonzero(margins >= np.fmax.reduce(margins) - tolerance)
    if len(tied_rows) == 1:
        return int(tied_rows[0])
    read = functools.partial(_select_best_in_tile, tied_rows, direction)
    merge = functools.partial(_merge_candidates, direction)
    [[best]] = run_reductions(matrix, [Reduction(read, merge, rows=range(tied_rows[0], tied_rows[-1] + 1))], context)
    return int(best.indices[0])
