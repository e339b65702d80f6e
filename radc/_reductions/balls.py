"""Monte Carlo draws for norm balls of linear functions and of kernel functions.

A draw is a norm of the rows' signed sums, where the rows are the features or the rows of the Gram matrix.
See "Built-in classes" in docs/kernels.md.
"""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import (
    FusedReduction,
    Reduction,
    Tile,
    build_entrywise_reduction,
    split_range,
)
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, SparseMatrix
from radc._reductions.draws import Draws
from radc._reductions.gram import (
    build_gram_reductions,
    compute_kernel_norms,
    compute_quadratic_tolerance,
    raise_indefinite,
)
from radc._reductions.invalid_entries import (
    NotFiniteError,
)
from radc._reductions.point_norms import (
    PointNorms,
    build_norm_reductions,
    compute_dual_norms,
    get_norm_ufunc,
    get_rounding_tolerance,
)
from radc._reductions.signs import ROUND_DRAWS, RandomSigns
from radc._reductions.sums import Sums, SumSettings, build_sums_reduction
from radc._typing import Floats


class NormReduction(NamedTuple):
    """The functions that reduce the rows' signed sums to one number per draw."""

    finalize: Callable[[range, Sums, range], Floats]  # Takes the draw indices, partial sums and row indices.
    merge: Callable[[Floats, Floats], Floats]
    is_additive: bool  # `finalize` is linear, so it also applies to sums over a subset of the points.


def make_linear_sampler(
    features: Matrix,
    radius: float,
    dual_order: float,
    signs: RandomSigns,
    context: ExecutionContext,
    fused_reductions: Sequence[FusedReduction],
) -> Callable[[range], Draws]:
    """Return a sampler for the linear functions of `features` whose weights have a norm of at most `radius`.

    `dual_order` is the order of the dual norm.
    """
    reduction = NormReduction(
        functools.partial(_compute_norm_terms, dual_order), get_norm_ufunc(dual_order), is_additive=False
    )
    has_short_sparse_rows = (
        isinstance(features, SparseMatrix)
        and features.is_view
        and features.density * features.n_points <= _tuning.MAX_SPARSE_BALL_ROW_ENTRIES
    )
    reader = _BallReader(
        features,
        build_norm_reductions(dual_order) if features.is_lazy else [],
        functools.partial(compute_dual_norms, features, dual_order, context),
        functools.partial(_make_sparse_reductions, features, dual_order, signs)
        if has_short_sparse_rows
        else functools.partial(_make_sum_reductions, features, reduction, signs),
        fused_reductions,
        context,
    )

    def sample_draws(draws: range) -> Draws:
        totals, point_norms = reader.reduce_sums(draws)
        return _to_draws(
            np.sqrt(totals) if dual_order == 2 else totals,
            point_norms.norms,
            point_norms.scale_factor,
            radius,
            features,
        )

    return sample_draws


def make_kernel_sampler(
    gram: Matrix,
    radius: float,
    signs: RandomSigns,
    context: ExecutionContext,
    fused_reductions: Sequence[FusedReduction],
) -> Callable[[range], Draws]:
    """Return a sampler for the kernel functions of norm at most `radius`, given the Gram matrix `gram`."""
    reduction = NormReduction(functools.partial(_compute_quadratic_terms, signs), operator.add, is_additive=True)
    reader = _BallReader(
        gram,
        build_gram_reductions(gram) if gram.is_lazy else [],
        functools.partial(compute_kernel_norms, gram, context),
        functools.partial(_make_sum_reductions, gram, reduction, signs),
        fused_reductions,
        context,
    )

    def sample_draws(draws: range) -> Draws:
        quadratic_forms, point_norms = reader.reduce_sums(draws)
        if quadratic_forms.min() < -compute_quadratic_tolerance(gram, point_norms.norms):
            raise_indefinite(
                gram, f"sigma' K sigma is {quadratic_forms.min() * point_norms.scale_factor:.6g} for some signs sigma"
            )
        return _to_draws(
            np.sqrt(np.maximum(quadratic_forms, 0)),
            point_norms.norms,
            math.sqrt(point_norms.scale_factor),
            radius,
            gram,
        )

    return sample_draws


def _to_draws(norms: Floats, point_norms: Floats, scale_factor: float, radius: float, matrix: Matrix) -> Draws:
    """Convert `norms` and `point_norms`, both in units of `scale_factor`, to the draws of a ball of `radius`.

    A ball contains each function's negative, so its signed and absolute complexities are equal.
    """
    max_value = radius * (float(point_norms.max()) * scale_factor)
    if math.isinf(max_value):
        raise ValueError(f"the class's values must be finite in float64: rescale {matrix.name}, or the radius")
    range_limit = max_value * (1 - get_rounding_tolerance(matrix))  # normalized points can exceed norm 1
    subgaussian_sigma = math.sqrt(np.square(point_norms).sum()) / matrix.n_points * scale_factor * radius
    return Draws(norms / matrix.n_points * scale_factor * radius, subgaussian_sigma, (-range_limit, range_limit))


class _BallReader:
    """Validates a matrix on first use, and reduces its signed sums. For a lazy matrix, both use the same pass."""

    def __init__(
        self,
        matrix: Matrix,
        validation_reductions: Sequence[Reduction],
        compute_point_norms: Callable[[list[Any]], PointNorms],
        make_sum_reductions: Callable[[float, range], list[Reduction]],
        fused_reductions: Sequence[FusedReduction],
        context: ExecutionContext,
    ) -> None:
        """Store the steps of a pass over `matrix`.

        `compute_point_norms` takes the results of `validation_reductions`. `make_sum_reductions` takes a scale factor
        and the draw indices.
        """
        self._matrix = matrix
        self._validation_reductions = validation_reductions
        self._compute_point_norms = compute_point_norms
        self._make_sum_reductions = make_sum_reductions
        self._fused_reductions = fused_reductions
        self._context = context
        self._point_norms: PointNorms | None = None

    def reduce_sums(self, draws: range) -> tuple[Floats, PointNorms]:
        totals: list[Floats] = []
        if self._point_norms is None:
            self._point_norms, totals = self._run_first_pass(draws)
        if not totals or self._point_norms.scale_factor != 1:
            self._context.start_stage("sampling")
            totals = run_reductions(
                self._matrix, self._make_sum_reductions(self._point_norms.scale_factor, draws), self._context
            )
        return np.concatenate(totals), self._point_norms

    def _run_first_pass(self, draws: range) -> tuple[PointNorms, list[Floats]]:
        """Return the point norms and, if the matrix is lazy and nothing overflows, the unscaled totals of `draws`."""
        reductions = [*self._validation_reductions, *(fused.reduction for fused in self._fused_reductions)]
        results: list[Any] = []
        self._context.start_stage("sampling" if self._matrix.is_lazy else "reading")
        if self._matrix.is_lazy:
            with contextlib.suppress(NotFiniteError):
                results = run_reductions(
                    self._matrix, reductions + self._make_sum_reductions(1.0, draws), self._context
                )
        if reductions and not results:
            results = run_reductions(self._matrix, reductions, self._context)
        point_norms = self._compute_point_norms(results[: len(self._validation_reductions)])
        fused_results = results[len(self._validation_reductions) : len(reductions)]
        for fused, result in zip(self._fused_reductions, fused_results, strict=True):
            fused.callback(result)
        return point_norms, results[len(reductions) :]


def _make_sum_reductions(
    matrix: Matrix, reduction: NormReduction, signs: RandomSigns, scale_factor: float, draws: range
) -> list[Reduction]:
    settings = SumSettings(matrix.n_functions, absolute=True, scale_factor=scale_factor)  # no centering
    reductions = []
    for batch in split_range(draws, ROUND_DRAWS):
        build_operator = functools.partial(signs.build_operator, batch, None)
        partial = build_sums_reduction(settings, build_operator, len(batch), None).partial
        assert partial is not None
        partial = partial._replace(
            finalize_partial=functools.partial(reduction.finalize, batch), merge_column_stats=None
        )
        read = functools.partial(_reduce_tile, partial.map_tile, partial.finalize_partial)
        if reduction.is_additive and matrix.is_lazy:  # each block's sums are reduced at once, in one pass
            reductions.append(
                build_entrywise_reduction(read, reduction.merge, is_multithreaded=True, always_partial=True)
            )
        else:
            reductions.append(Reduction(read, reduction.merge, partial, is_multithreaded=True, always_partial=True))
    return reductions


def _make_sparse_reductions(
    features: Matrix, dual_order: float, signs: RandomSigns, scale_factor: float, draws: range
) -> list[Reduction]:
    """Build the reductions of a linear ball whose kernel never stores a sparse row's signed sums."""
    return [
        Reduction(
            functools.partial(_map_sparse_norms, dual_order, signs, scale_factor, batch),
            get_norm_ufunc(dual_order),
            # Each tile generates the signs of all the points, so it takes at least as many entries.
            tile_entries=max(_tuning.SPARSE_BALL_ENTRIES, features.n_points),
        )
        for batch in split_range(draws, ROUND_DRAWS)
    ]


def _map_sparse_norms(dual_order: float, signs: RandomSigns, scale_factor: float, draws: range, tile: Tile) -> Any:
    words = signs.generate_words(draws.start // ROUND_DRAWS, tile.points)
    kernel = _kernels.active.SparseSumNorms(tile.get_kernel_input(), words, 1 / scale_factor, dual_order)
    return tile.context.run_kernel(kernel)[: len(draws)]


def _reduce_tile(read: Callable[[Tile], Sums], finalize: Callable[[Sums, range], Any], tile: Tile) -> Any:
    return finalize(read(tile), tile.rows)


def _compute_norm_terms(dual_order: float, draws: range, partial_sums: Sums, rows: range) -> Floats:
    return _kernels.active.compute_row_powers(partial_sums.sums, 1, dual_order)


def _compute_quadratic_terms(signs: RandomSigns, draws: range, partial_sums: Sums, rows: range) -> Floats:
    """Sum the terms of sigma' K sigma that belong to `rows`. Row i of a Gram matrix takes the sign of point i."""
    return _kernels.active.compute_signed_totals(
        np.ascontiguousarray(partial_sums.sums), signs.generate_codes(draws, rows)
    )
