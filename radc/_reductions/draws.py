"""Monte Carlo draws of the complexity, and the sub-Gaussian parameter that bounds their error."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import is_split_by_rows, run_reductions
from radc._engine.reduction import FusedReduction, Reduction
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._reductions.invalid_entries import raise_non_finite, retry_with_rescaling
from radc._reductions.signs import RandomSigns
from radc._reductions.sums import (
    Objective,
    Sums,
    SumSettings,
    build_mean_row_reduction,
    build_sums_reduction,
    compute_column_square,
    create_shared_maxima,
)
from radc._typing import Array, Floats, Range


class Draws(NamedTuple):
    draws: Floats
    subgaussian_sigma: float  # A draw is sub-Gaussian with this standard deviation.
    data_range: Range | None  # The range of the data includes this range.
    planned_draws: int | None = None  # With `rtol`, the number of draws for which the interval is tuned.


type Sampler = Callable[[range], Draws]  # Computes the draws with the given indices.


def build_draw_reductions(
    settings: SumSettings, signs: RandomSigns, draws: range, point_indices: Array | None
) -> list[Reduction]:
    """Build a reduction for each batch of `draws`.

    `point_indices` are the points' original indices, if empty points were dropped.
    """
    reductions: list[Reduction] = []
    for first in range(0, len(draws), _tuning.BATCH_VECTORS):
        batch = draws[first : first + _tuning.BATCH_VECTORS]
        build_operator = functools.partial(signs.build_operator, batch, point_indices)
        shared_maxima = create_shared_maxima(settings.n_functions, len(batch))
        reductions.append(
            build_sums_reduction(settings, build_operator, len(batch), shared_maxima, keeps_columns=not reductions)
        )
    return reductions


def to_draws(results: Sequence[Sums], absolute: bool, scale_factor: float, n_points: int) -> Draws:
    """Convert `results`, one per batch and in units of `scale_factor`, to draws."""
    first = results[0]
    sums = first.sums if len(results) == 1 else np.hstack([result.sums for result in results])
    # Take the better of convex concentration and McDiarmid's inequality. See "The Monte Carlo error" in docs/proofs.md.
    variance_proxy = min(2 * first.row_squares, compute_column_square(absolute, first))
    draws = _kernels.active.compute_draws(sums, absolute, n_points, scale_factor)
    return Draws(draws, math.sqrt(variance_proxy) / n_points * scale_factor, first.extent.data_range)


def sample_draws(
    matrix: Matrix,
    objective: Objective,
    signs: RandomSigns,
    context: ExecutionContext,
    center: Floats | None,
    fused_reductions: Sequence[FusedReduction],
    draws: range,
) -> Draws:
    """Compute the draws of `matrix` whose indices are `draws`.

    `center` is the mean of the center rows, if an earlier pass computed it. `fused_reductions` share the pass over a
    lazy matrix.
    """
    compacted, point_indices = matrix.drop_empty_points() if objective.targets is None else (matrix, None)
    if objective.absolute:
        center = objective.targets
    elif center is None and not matrix.is_view:
        center = _compute_shared_center(compacted, signs, draws, context)

    def compute_sums(scale_factor: float) -> tuple[list[Sums], float]:
        settings = SumSettings(
            matrix.n_functions,
            objective.absolute,
            scale_factor,
            center,
            objective.scale_offsets(scale_factor, matrix.n_points),
        )
        context.start_stage("sampling")
        reductions = build_draw_reductions(settings, signs, draws, point_indices)
        results = run_reductions(compacted, reductions + [fused.reduction for fused in fused_reductions], context)
        for fused in reversed(fused_reductions):
            fused.callback(results.pop())
        return results, results[0].extent.max_distance

    results, scale_factor = retry_with_rescaling(compute_sums, objective.offsets) or raise_non_finite(matrix, context)
    return to_draws(results, objective.absolute, scale_factor, matrix.n_points)


def _compute_shared_center(
    matrix: Matrix, signs: RandomSigns, draws: range, context: ExecutionContext
) -> Floats | None:
    """Compute the center in advance if a tile cannot, or if every tile would copy the same rows. Else return None."""
    rows = _kernels.active.select_center_rows(matrix.n_functions)
    if not matrix.is_lazy:
        is_single_tile = matrix.n_points <= _tuning.TILE_POINTS
        return _kernels.active.compute_mean_row(matrix.read_dense(rows, matrix.points)) if is_single_tile else None
    if not is_split_by_rows(
        matrix, build_draw_reductions(SumSettings(matrix.n_functions, False, 1), signs, draws, None)
    ):
        return None
    context.start_stage("centering")
    center: Floats = run_reductions(matrix, [build_mean_row_reduction(rows)], context)[0].row
    return center
