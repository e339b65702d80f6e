"""The exact complexity, over all 2^m sign vectors. See "Exact enumeration" in docs/kernels.md."""

import functools
import math
from typing import NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import Reduction, Tile, slice_optional
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._reductions import hamming
from radc._reductions.invalid_entries import Extent, raise_non_finite, retry_with_rescaling
from radc._reductions.sums import Objective
from radc._typing import Array, Floats, Range

MAX_EXACT_POINTS = 40
AUTO_SECONDS = 0.5  # "auto" enumerates if that would take one core at most this long.


class Exact(NamedTuple):
    value: float
    data_range: Range  # The range of the data includes this range.


def estimate_search_seconds(n_rows: int, n_points: int) -> float:
    """Estimate the single-core time of branch and bound on `n_rows` by `n_points` values that prune poorly."""
    return 2e-11 * (n_rows + 40) * 2.0**n_points + 1.5e-7 * n_rows


def should_enumerate(matrix: Matrix, objective: Objective, n_draws: int) -> bool:
    """Return whether `method="auto"` should enumerate, not take `n_draws` draws of two sign vectors each."""
    if matrix.n_points > MAX_EXACT_POINTS:
        return False
    is_binary = matrix.is_bool and objective.offsets is None and objective.targets is None
    estimate_seconds = hamming.estimate_transform_seconds if is_binary else estimate_search_seconds
    seconds = estimate_seconds(matrix.n_functions, matrix.n_points)
    return seconds <= AUTO_SECONDS or 2**matrix.n_points <= 2 * n_draws


def check_exact_limit(n_points: int) -> None:
    if n_points > MAX_EXACT_POINTS:
        raise ValueError(
            f'method="exact" takes at most {MAX_EXACT_POINTS} points, got {n_points}: use method="monte-carlo", whose '
            "confidence_interval() bounds its error (and check axis)"
        )


def enumerate_signs(
    matrix: Matrix, objective: Objective, context: ExecutionContext, center: Floats | None = None
) -> Exact:
    """Compute the exact complexity of `matrix`.

    `center` is the mean of the center rows, if an earlier pass computed it.
    """
    n_rows = matrix.n_functions
    n_points = matrix.n_points
    rows = matrix
    check_exact_limit(n_points)
    if matrix.is_lazy and 8 * n_rows * n_points <= _tuning.MAX_RETAINED_BYTES:
        rows = matrix.slice_points(matrix.points)
    packed = hamming.pack_binary_rows(rows, context) if _should_pack_bits(rows, objective) else None
    context.start_stage("enumerating")
    # Branch and bound is faster for few points, and for one or two distinct rows, which prune well.
    if packed is not None and len(packed.codes) > 2 and n_points >= _tuning.HAMMING_POINTS:
        value = hamming.compute_complexity(packed, n_points, objective.absolute, context)
        return Exact(value, (float(packed.low), float(packed.high)))
    center = objective.targets if objective.absolute else center
    max_tree_rows = _tuning.TREE_ROWS if n_points >= _tuning.MIN_THREADED_TREE_POINTS else _tuning.TREE_TILE_ROWS
    if packed is not None:
        compute = functools.partial(_search_one_tree, packed.unpack_rows(n_points), objective, center, context)
    elif n_rows * (1 + objective.absolute) <= max_tree_rows:
        compute = functools.partial(
            _search_one_tree, rows.read_dense(rows.rows, rows.points), objective, center, context
        )
    else:
        if center is None and not objective.absolute:
            center = _kernels.active.compute_mean_row(
                rows.read_dense(_kernels.active.select_center_rows(n_rows), rows.points)
            )
        compute = functools.partial(_search_many_trees, rows, objective, center, context)
    (mean, data_range), scale_factor = retry_with_rescaling(compute, objective.offsets) or raise_non_finite(
        matrix, context
    )
    return Exact(mean / n_points * scale_factor, data_range)


def _should_pack_bits(matrix: Matrix, objective: Objective) -> bool:
    if objective.offsets is not None or objective.targets is not None or matrix.n_functions <= 2:
        return False
    if matrix.is_lazy and matrix.n_points <= _tuning.MERGED_POINTS:  # a failed check would cost an extra pass
        return matrix.is_bool
    return estimate_search_seconds(matrix.n_functions, matrix.n_points) > _tuning.MIN_BIT_PACKING_SECONDS


def _search_one_tree(
    values: Array, objective: Objective, center: Floats | None, context: ExecutionContext, scale_factor: float
) -> tuple[Exact, float]:
    offsets = objective.scale_offsets(scale_factor, values.shape[1])
    result = context.run_kernel(
        _kernels.active.BranchAndBound(values, 1 / scale_factor, objective.absolute, center, offsets)
    )
    extent = Extent.from_kernel_result(result)
    return Exact(math.fsum(result["maxima"]) / len(result["maxima"]), extent.data_range), extent.max_distance


def _search_many_trees(
    matrix: Matrix, objective: Objective, center: Floats | None, context: ExecutionContext, scale_factor: float
) -> tuple[Exact, float]:
    """Search one tree per tile of `matrix` and merge their maxima, for each assignment of the last few signs."""
    n_points = matrix.n_points
    offsets = objective.scale_offsets(scale_factor, n_points)
    # For the absolute objective, sigma and -sigma give the same maximum, so the last sign can stay fixed.
    n_constant = objective.absolute and n_points >= _tuning.HAMMING_POINTS
    n_fixed = max(n_points - _tuning.MERGED_POINTS, n_constant)
    n_prefixes = 2 ** (n_fixed - n_constant)

    def search_tile(prefix: int, tile: Tile) -> tuple[Floats, Extent]:
        tile_offsets = slice_optional(offsets, tile.rows)
        kernel = _kernels.active.BranchAndBound(
            tile.read_dense(), 1 / scale_factor, objective.absolute, center, tile_offsets, prefix, n_fixed
        )
        result = tile.context.run_kernel(kernel)
        return result["maxima"], Extent.from_kernel_result(result)

    means = []
    for prefix in range(n_prefixes):
        tile_entries = _tuning.TREE_TILE_ROWS * n_points
        reduction = Reduction(
            functools.partial(search_tile, prefix), _merge_trees, is_dense=True, tile_entries=tile_entries
        )
        with context.scale_progress(1 / n_prefixes):
            [(maxima, extent)] = run_reductions(matrix, [reduction], context)
        means.append(maxima.mean())
    return Exact(math.fsum(means) / n_prefixes, extent.data_range), extent.max_distance


def _merge_trees(left: tuple[Floats, Extent], right: tuple[Floats, Extent]) -> tuple[Floats, Extent]:
    return np.maximum(left[0], right[0]), left[1].merge_extent(right[1])
