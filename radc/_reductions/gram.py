"""Validation of a Gram matrix, up to the rounding error of its dtype."""

import functools
import itertools
import math
from typing import Any, NamedTuple, NoReturn

import numpy as np

from radc import _tuning
from radc._engine.reduction import (
    Reduction,
    Tile,
    build_entrywise_reduction,
    build_scatter_reduction,
    intersect_ranges,
    merge_slices_into_array,
    slice_optional,
    split_range,
)
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, SparseMatrix
from radc._inputs.matrix import to_relative_slice
from radc._reductions.invalid_entries import (
    raise_non_finite,
)
from radc._reductions.point_norms import PointNorms, compute_norms_with_rescaling, get_rounding_tolerance
from radc._typing import Floats

FLOAT32_ROUNDING = 8 * float(np.finfo(np.float32).eps)
MIN_LOCATED_ASYMMETRY = 1e-12  # Relative to a block's entries. A smaller asymmetry is within the tolerance.


class _BlockComparison(NamedTuple):
    asymmetry: float  # The maximum of |K[i, j] - K[j, i]| over the block.
    row: int  # The indices of that maximum.
    column: int
    diagonal: Floats  # The diagonal entries of K in the block.
    max_magnitude: float


def build_gram_reductions(gram: Matrix) -> list[Reduction]:
    """Build the reductions that validate a lazy `gram` in one pass, without pairing a block with its transpose."""
    probes = np.random.default_rng(0).standard_normal((gram.n_points, _tuning.SYMMETRY_PROBES))
    return [
        build_scatter_reduction(functools.partial(_map_symmetry_probes, probes), np.add),
        build_entrywise_reduction(_map_max_magnitude, np.maximum),
    ]


def compute_kernel_norms(gram: Matrix, context: ExecutionContext, results: list[Any]) -> PointNorms:
    """Validate `gram`, and return the square roots of its diagonal.

    `results` are those of `build_gram_reductions` if `gram` is lazy, and otherwise empty.
    """
    if gram.is_lazy:
        slices, max_magnitude = results
        table = merge_slices_into_array(slices, np.add, (gram.n_points, 1 + _tuning.SYMMETRY_PROBES))
        diagonal, residuals = table[:, 0], table[:, 1:]
        is_finite = math.isfinite(max_magnitude)
    else:
        comparisons = _compare_blocks(gram, context)
        diagonal = np.concatenate([comparison.diagonal for comparison in comparisons])
        max_magnitude = max(comparison.max_magnitude for comparison in comparisons)
        is_finite = all(math.isfinite(comparison.asymmetry) for comparison in comparisons)
    if not is_finite:
        raise_non_finite(gram, context)
    magnitude = float(np.abs(diagonal).max())
    # No entry of a positive semi-definite matrix exceeds its diagonal's maximum. This check comes first, since the
    # other tolerances are relative to the diagonal, which in a distance matrix is zero or rounding error.
    if max_magnitude > 2 * magnitude:
        raise_indefinite(gram)
    min_index = int(diagonal.argmin())
    if diagonal[min_index] < -get_rounding_tolerance(gram) * magnitude:
        location = gram.describe_entry(min_index, min_index)
        raise ValueError(
            f"{gram.name} must have no negative entry on its diagonal, but {location} is {diagonal[min_index]}"
        )
    # Kernels of distances lose digits to cancellation, so this allows more than rounding. It is safe to, since only the
    # symmetric part of a matrix enters a draw.
    tolerance = math.sqrt(get_rounding_tolerance(gram)) * magnitude
    if gram.is_lazy:
        comparisons = _compare_worst_row(gram, residuals, tolerance)
    worst = max(comparisons, key=lambda comparison: comparison.asymmetry, default=None)
    if worst is not None and worst.asymmetry > tolerance:
        raise ValueError(
            f"{gram.name} must be symmetric, but {gram.describe_entry(worst.row, worst.column)} and "
            f"{gram.describe_entry(worst.column, worst.row)} differ by {worst.asymmetry:.6g}"
        )
    return compute_norms_with_rescaling(
        lambda scale_factor: (np.sqrt(np.maximum(diagonal, 0) / scale_factor), magnitude / scale_factor), gram, context
    )


def compute_quadratic_tolerance(gram: Matrix, norms: Floats) -> float:
    """Return how far below zero rounding can take sigma' K sigma. `norms` are the square roots of the diagonal.

    In the worst case every entry's error is aligned with the signs. Below float32 precision that bound would accept
    clearly indefinite matrices, so it is capped at a multiple of the trace, which random signs almost never exceed.
    """
    rounding = min(get_rounding_tolerance(gram), max(1.5 * gram.epsilon, FLOAT32_ROUNDING))
    worst_case = float(norms.sum()) ** 2
    return min(rounding * worst_case, max(16 * rounding * float(norms @ norms), 2 * FLOAT32_ROUNDING * worst_case))


def raise_indefinite(gram: Matrix, evidence: str = "some of its entries are far larger than its diagonal") -> NoReturn:
    raise ValueError(
        f"{gram.name} must be positive semi-definite, as a kernel's values are and distances are not, but {evidence}"
    ) from None


def _map_symmetry_probes(probes: Floats, tile: Tile) -> dict[range, Floats]:
    """Return the terms that `tile` adds to a table whose columns are the diagonal of K, then (K - K') @ `probes`."""
    rows, columns = tile.rows, tile.points
    values = _read_float64(tile.matrix, rows, columns)
    by_row = np.zeros((len(rows), 1 + probes.shape[1]))
    by_column = np.zeros((len(columns), 1 + probes.shape[1]))
    if overlap := intersect_ranges(rows, columns):
        by_row[to_relative_slice(overlap, rows), 0] = values.diagonal(rows.start - columns.start)
    with np.errstate(over="ignore", invalid="ignore"):
        by_row[:, 1:] = values @ slice_optional(probes, columns)
        by_column[:, 1:] = -(values.T @ slice_optional(probes, rows))
        return {rows: by_row + by_column} if rows == columns else {rows: by_row, columns: by_column}


def _map_max_magnitude(tile: Tile) -> float:
    return _compute_max_magnitude(_read_float64(tile.matrix, tile.rows, tile.points))


def _compare_blocks(gram: Matrix, context: ExecutionContext) -> list[_BlockComparison]:
    """Split the upper triangle of `gram` into square blocks, and compare each with the transposed block."""
    block_size = _tuning.SYMMETRY_BLOCK_POINTS if gram.is_view else _tuning.COPIED_SYMMETRY_BLOCK_POINTS
    if isinstance(gram, SparseMatrix):
        block_size = max(block_size, round(block_size / math.sqrt(max(gram.density, 1 / gram.n_points))))
    block_ranges = itertools.combinations_with_replacement(split_range(gram.points, block_size), 2)
    comparisons: list[_BlockComparison] = []
    n_threads = context.count_threads(gram.density * gram.n_points**2, 32 * block_size**2 * gram.density)
    context.map_in_order(functools.partial(_compare_block, gram), block_ranges, comparisons.append, n_threads)
    return comparisons


def _compare_worst_row(gram: Matrix, residuals: Floats, tolerance: float) -> list[_BlockComparison]:
    """Compare the row with the largest `residuals` to its column, unless no residual suggests an asymmetry.

    A row's residuals are normal, with a standard deviation of at least its largest asymmetry. If that exceeds
    `tolerance`, each is below `tolerance / 8` with probability under 0.1.
    """
    magnitudes = np.abs(residuals).max(axis=1)
    row = int(magnitudes.argmax())
    if magnitudes[row] <= tolerance / 8:
        return []
    return [_compare_block(gram, (range(row, row + 1), gram.points))]


def _compare_block(gram: Matrix, block_range: tuple[range, range]) -> _BlockComparison:
    rows, columns = block_range
    upper = _read_float64(gram, rows, columns)
    max_magnitude = _compute_max_magnitude(upper)
    with np.errstate(all="ignore"):
        differences = upper - _read_float64(gram, columns, rows).T
    asymmetry = _compute_max_magnitude(differences)
    index = int(abs(differences).argmax()) if asymmetry > MIN_LOCATED_ASYMMETRY * max_magnitude else 0
    row, column = divmod(index, len(columns))
    diagonal = upper.diagonal().copy() if rows == columns else np.empty(0)
    return _BlockComparison(asymmetry, rows[row], columns[column], diagonal, max_magnitude)


def _read_float64(gram: Matrix, rows: range, columns: range) -> Any:
    """Read `rows` and `columns` of `gram` as a float64 array, which is sparse if `gram` is."""
    read: Any = gram.slice_sparse if isinstance(gram, SparseMatrix) else gram.read_dense
    with np.errstate(over="ignore"):
        return read(rows, columns).astype(np.float64, copy=False)


def _compute_max_magnitude(values: Any) -> float:
    return float(np.maximum(values.max(), -values.min()))
