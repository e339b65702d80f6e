"""The norms of a ball's points, which give its range and the sub-Gaussian parameter of its draws."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import (
    Reduction,
    Tile,
    build_scatter_reduction,
    merge_slices_into_array,
    split_range,
)
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, SparseMatrix
from radc._reductions.invalid_entries import (
    MIN_MAGNITUDE,
    RESCALE,
    NotFiniteError,
    raise_non_finite,
    retry_with_rescaling,
)
from radc._typing import Floats

MAX_SUMMATION_TOLERANCE = 2.0**-7


class PointNorms(NamedTuple):
    norms: Floats  # The unit ball's maximum at each point, for the matrix divided by `scale_factor`.
    scale_factor: float


def get_rounding_tolerance(matrix: Matrix) -> float:
    """Return the relative error in the norm of a vector that was normalized in the dtype of `matrix`.

    Rounding the squares, their sum, its root and the quotients adds at most 1.5 epsilon. The allowance for summation
    error is capped, since a bound widens its range by this tolerance.
    """
    return 1e-12 + max(1.5 * matrix.epsilon, min(8 * matrix.epsilon, MAX_SUMMATION_TOLERANCE))


def build_norm_reductions(dual_order: float, scale_factor: float = 1.0) -> list[Reduction]:
    """Build the reductions that compute the points' norms of order `dual_order` in one pass over a lazy matrix."""
    return [
        build_scatter_reduction(functools.partial(_map_powers, dual_order, scale_factor), get_norm_ufunc(dual_order))
    ]


def compute_dual_norms(
    features: Matrix, dual_order: float, context: ExecutionContext, results: list[Any]
) -> PointNorms:
    """Compute each point's norm of order `dual_order`.

    `results` are those of `build_norm_reductions(dual_order)` if `features` is lazy, and otherwise empty.
    """

    def compute_norms(scale_factor: float) -> tuple[Floats, float]:
        if features.is_lazy:
            [slices] = (
                results
                if scale_factor == 1
                else run_reductions(features, build_norm_reductions(dual_order, scale_factor), context)
            )
            powers = merge_slices_into_array(slices, get_norm_ufunc(dual_order), (features.n_points,))
        else:
            powers = _compute_powers(dual_order, scale_factor, Tile(features, features.rows, features.points, context))
        norms = np.sqrt(powers) if dual_order == 2 else powers
        return norms, float(norms.max())

    return compute_norms_with_rescaling(compute_norms, features, context)


def compute_norms_with_rescaling(
    compute_norms: Callable[[float], tuple[Floats, float]], matrix: Matrix, context: ExecutionContext
) -> PointNorms:
    """Call `compute_norms(scale_factor)` with a scale factor at which sums of the norms can be squared safely.

    `compute_norms` returns the norms and the magnitude of the entries.
    """

    def compute_checked_norms(scale_factor: float) -> tuple[Floats, float]:
        norms, magnitude = compute_norms(scale_factor)
        if not magnitude < (math.inf if scale_factor == RESCALE else 1 / MIN_MAGNITUDE):
            raise NotFiniteError
        return norms, max(magnitude, math.ulp(0))  # a magnitude of zero may be an underflowed square

    return PointNorms(*(retry_with_rescaling(compute_checked_norms) or raise_non_finite(matrix, context)))


def _map_powers(dual_order: float, scale_factor: float, tile: Tile) -> dict[range, Floats]:
    return {tile.points: _compute_powers(dual_order, scale_factor, tile)}


def _compute_powers(dual_order: float, scale_factor: float, tile: Tile) -> Floats:
    """Compute the norm of each point of `tile` divided by `scale_factor`, squared if `dual_order` is 2."""
    if isinstance(tile.matrix, SparseMatrix):
        return _compute_sparse_powers(tile.matrix, tile, dual_order, scale_factor)
    powers: list[Floats] = []
    batches = list(split_range(tile.points, _tuning.NORMED_POINTS))
    n_threads = min(len(batches), tile.context.count_threads(len(tile.rows) * len(tile.points), 2**24))
    tile.context.map_in_order(
        functools.partial(_compute_dense_powers, tile, dual_order, scale_factor), batches, powers.append, n_threads
    )
    return np.concatenate(powers)


def _compute_dense_powers(tile: Tile, dual_order: float, scale_factor: float, points: range) -> Floats:
    powers = np.zeros(len(points))
    for rows in split_range(tile.rows, max(1, _tuning.TILE_ENTRIES // len(points))):
        tile.context.report_progress(0)
        terms = _kernels.active.compute_row_powers(tile.matrix.read_dense(rows, points).T, 1 / scale_factor, dual_order)
        with np.errstate(over="ignore"):
            powers = get_norm_ufunc(dual_order)(powers, terms)
    return powers


def _compute_sparse_powers(matrix: SparseMatrix, tile: Tile, dual_order: float, scale_factor: float) -> Floats:
    powers = np.zeros(len(tile.points))
    for rows in split_range(tile.rows, max(1, int(_tuning.TILE_ENTRIES / (len(tile.points) * matrix.density)))):
        csr = matrix.slice_sparse(rows, tile.points)
        for batch in split_range(range(csr.nnz), _tuning.TILE_ENTRIES):  # the rows may be denser than the mean
            tile.context.report_progress(0)
            with np.errstate(over="ignore", invalid="ignore"):
                entries = csr.data[batch.start : batch.stop].astype(np.float64) / scale_factor
                terms = np.square(entries) if dual_order == 2 else np.abs(entries)
                get_norm_ufunc(dual_order).at(powers, csr.indices[batch.start : batch.stop], terms)
    return powers


def get_norm_ufunc(dual_order: float) -> np.ufunc:
    """Return the ufunc that merges two partial norms of `dual_order`, which are squared for order 2."""
    return np.maximum if dual_order == math.inf else np.add
