"""Massart's deterministic upper bound on the empirical complexity, with the lemma's free parameter optimized.

The bound is a function of the moment generating function of each row's signed mean. One pass computes the rows' even
power sums, which bound that function at any rate through a polynomial above ln cosh. Only rows with entries outside
the polynomial's domain are read again. See "Bounds on a complexity" in docs/proofs.md.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import (
    PartialReduction,
    Reduction,
    Tile,
    map_keyed_by_first_row,
    slice_optional,
    split_range,
)
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.arrays import MAX_EXACT_INTEGER
from radc._reductions.invalid_entries import NotFiniteError, raise_non_finite, retry_with_rescaling
from radc._reductions.sums import build_mean_row_reduction
from radc._typing import Array, Floats

NEIGHBORS = np.array([1 - 1e-4, 1, 1 + 1e-4])  # Values at these multiples of x give the slope and curvature at x.
# With y = x^2, these coefficients of y, ..., y^10 give y times the Hermite interpolant of ln(cosh x) / y, with simple
# nodes at 0 and MAX_SQUARE and double nodes at 0.13, 0.48, 0.92 and 1.29. That function's tenth derivative is positive,
# so the polynomial is at least ln cosh x for y <= MAX_SQUARE. It is larger by a fraction of at most 2e-10.
COEFFICIENTS = np.array(
    [
        0.5, -0.08333332950111282, 0.022222128962189194, -0.006745147853697511, 0.0021826581757206876,
        -0.0007264435718250508, 0.00023498317588133117, -6.594218414409934e-05, 1.3265261239640838e-05,
        -1.341963990657705e-06,
    ]
)  # fmt: skip
MAX_SQUARE = 1.44
DEGREES = np.arange(1.0, len(COEFFICIENTS) + 1)
MAX_NORM_EXPONENT = 20  # If the largest row norm is within a factor 2^20 of 1, its powers stay within float64's range.


class CenteredRows(NamedTuple):
    """The transformation `(row - center - center_residual) / scale_factor`."""

    center: Floats | None
    center_residual: Floats | None
    scale_factor: float = 1.0

    def get_kernel_arguments(self, tile: Tile) -> tuple[Any, Floats | None, Floats | None, float]:
        return (
            tile.get_kernel_input(),
            slice_optional(self.center, tile.points),
            slice_optional(self.center_residual, tile.points),
            1 / self.scale_factor,
        )


class RowPowers(NamedTuple):
    by_first_row: dict[int, Floats]  # The results of the PowerSums kernel. Joining them would double their memory.
    max_norm: float


def compute_massart_bound(matrix: Matrix, absolute: bool, context: ExecutionContext) -> float:
    """Return an upper bound on the signed or `absolute` complexity of `matrix`."""
    compacted, _ = matrix.drop_empty_points()
    centered = CenteredRows(None, None) if absolute else compute_center(compacted, context)
    powers, scale_factor = compute_scaled_powers(compacted, centered, context) or raise_non_finite(matrix, context)
    radius = powers.max_norm / matrix.n_points * scale_factor
    if radius in (0, math.inf):
        return radius
    n_copies = 2 if absolute else 1  # each row and its negative
    centered = centered._replace(scale_factor=scale_factor)
    normalize_powers(powers)

    def compute_log_totals(rates: Floats) -> Floats:
        return compute_log_product_sums(compacted, centered, powers, rates, context) + math.log(n_copies)

    factor = compute_smooth_maximum_bound(compute_log_totals, n_copies * matrix.n_functions)
    return radius * factor * (1 + 1e-13)  # rounding must not take a tight bound below the true value


def compute_center(matrix: Matrix, context: ExecutionContext) -> CenteredRows:
    """Return the transformation that subtracts the mean row of `matrix`."""
    center = run_reductions(matrix, [build_mean_row_reduction(matrix.rows)], context)[0].row
    # The fractional part of a mean of large integers is rounded, so a second pass computes the residual.
    if matrix.dtype.kind in "iu" and np.abs(center).max() >= MAX_EXACT_INTEGER / 2**20:
        return CenteredRows(
            center, run_reductions(matrix, [build_mean_row_reduction(matrix.rows, center)], context)[0].row
        )
    return CenteredRows(center, None)


def compute_scaled_powers(
    matrix: Matrix, centered: CenteredRows, context: ExecutionContext
) -> tuple[RowPowers, float] | None:
    """Return the rows' power sums and a scale factor at which they are in range, or None if `matrix` is not finite."""

    def compute_powers(scale_factor: float) -> tuple[RowPowers, float]:
        map_tile = functools.partial(_map_power_sums, centered._replace(scale_factor=scale_factor))
        partial = PartialReduction(map_tile, _merge_powers, lambda sums, rows: {rows.start: sums}, len(DEGREES) + 1)
        reduction = Reduction(functools.partial(map_keyed_by_first_row, map_tile), operator.or_, partial, True)
        [by_first_row] = run_reductions(matrix, [reduction], context)
        max_squares = [float(sums[0].max()) for sums in by_first_row.values()]
        if not all(map(math.isfinite, max_squares)):
            raise NotFiniteError
        max_norm = math.sqrt(max(0.0, *max_squares))
        return RowPowers(by_first_row, max_norm), max(max_norm, math.ulp(0))  # zero may be an underflowed square

    result = retry_with_rescaling(compute_powers)
    if result is None:
        return None
    exponent = math.frexp(result[0].max_norm)[1]
    if abs(exponent) <= MAX_NORM_EXPONENT:
        return result
    scale_factor = 2.0 ** min(max(exponent + math.log2(result[1]), -1022), 1022)
    del result  # so that only one set of sums is in memory
    return compute_powers(scale_factor)[0], scale_factor


def _map_power_sums(centered: CenteredRows, tile: Tile) -> Any:
    return tile.context.run_kernel(_kernels.active.PowerSums(*centered.get_kernel_arguments(tile)))


def _merge_powers(earlier: Floats, later: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # sums that are out of range are recomputed
        later[:-1] += earlier[:-1]
    np.maximum(earlier[-1], later[-1], out=later[-1])
    return later


def normalize_powers(powers: RowPowers) -> None:
    """Convert the arrays of `powers` in place to those of the rows divided by `powers.max_norm`."""
    factors = powers.max_norm ** -np.append(DEGREES, 1)[:, None]
    for sums in powers.by_first_row.values():
        sums *= factors  # twice, since for subnormal data the squared factors overflow
        sums *= factors


def compute_log_product_sums(
    matrix: Matrix, centered: CenteredRows, powers: RowPowers, rates: Floats, context: ExecutionContext
) -> Floats:
    """Return an upper bound on `ln(sum_j prod_i cosh(rate * D[j, i]))` for each of the decreasing `rates`.

    D is `matrix` transformed by `centered` and divided by `powers.max_norm`, and `powers` must be normalized.
    """
    coefficients = COEFFICIENTS * np.square(rates)[:, None] ** DEGREES
    needs_pass = np.empty(matrix.n_functions, bool)
    parts = []
    for first_row, sums in sorted(powers.by_first_row.items()):
        for rows in split_range(range(sums.shape[1]), _tuning.POLYNOMIAL_ROWS):
            batch = sums[:, rows.start : rows.stop]
            is_outside = batch[-1] > MAX_SQUARE / rates[0] ** 2
            needs_pass[first_row + rows.start : first_row + rows.stop] = is_outside
            parts.append(_compute_log_sum_exp(coefficients @ batch[:-1], is_outside))
    if needs_pass.any():
        map_tile = functools.partial(_map_log_cosh, centered, rates / powers.max_norm, needs_pass)
        reduce_rows = functools.partial(_reduce_selected_rows, needs_pass)
        # A partial state is copied, since Dask may rerun a task on it.
        partial = PartialReduction(map_tile, np.add, lambda sums, rows: reduce_rows(sums.copy(), rows), len(rates))
        reduction = Reduction(lambda tile: reduce_rows(map_tile(tile), tile.rows), np.logaddexp, partial, True)
        parts += run_reductions(matrix, [reduction], context)
    return functools.reduce(np.logaddexp, parts)


def _compute_log_sum_exp(terms: Floats, is_excluded: Array) -> Floats:
    """Return `ln(sum(exp(row)))` for each row of `terms`, without the columns `is_excluded`. Overwrite `terms`."""
    n_excluded = np.count_nonzero(is_excluded)
    if n_excluded == len(is_excluded):
        return np.full(len(terms), -math.inf)
    if n_excluded:
        np.copyto(terms, -math.inf, where=is_excluded)
    maxima = terms.max(axis=1)
    terms -= maxima[:, None]
    log_sums: Floats = maxima + np.log(np.exp(terms, out=terms).sum(axis=1))
    return log_sums


def _map_log_cosh(centered: CenteredRows, rates: Floats, is_selected: Array, tile: Tile) -> Any:
    return tile.context.run_kernel(
        _kernels.active.LogCosh(*centered.get_kernel_arguments(tile), rates, slice_optional(is_selected, tile.rows))
    )


def _reduce_selected_rows(is_selected: Array, log_products: Floats, rows: range) -> Floats:
    return _compute_log_sum_exp(log_products, ~slice_optional(is_selected, rows))


def compute_smooth_maximum_bound(compute_log_totals: Callable[[Floats], Floats], n_rows: int) -> float:
    """Minimize `ln(sum_j prod_i cosh(s D[j, i])) / s` over s, for `n_rows` rows of D with norm at most 1.

    `compute_log_totals(rates)` returns the numerator at each of the decreasing `rates`. Every s gives a valid bound and
    may cost a pass over the matrix, so this uses Newton's method.
    """
    best = lemma_rate = math.sqrt(2 * math.log(n_rows))  # the lemma's bound, and also the s in its proof
    # The bound is convex in x = lemma_rate / s, with its minimum below sqrt(2).
    low = 0.0
    x = 0.95
    high = 1.5
    while high - low > 1e-6:
        rates = lemma_rate / (x * NEIGHBORS)
        left, middle, right = (compute_log_totals(rates) / rates).tolist()
        best = min(best, middle)
        slope = (right - left) / 2e-4
        curvature = (right - 2 * middle + left) / 1e-8
        if slope * slope <= 2e-10 * curvature * middle:  # the step would improve the bound by under 1e-10
            break
        low, high = (low, x) if slope > 0 else (x, high)
        # Minimize the curve a x + b / x + c with this slope and curvature, which is exact for Gaussian tails.
        step = x / math.sqrt(1 + 2 * slope / curvature) if curvature > max(0, -2 * slope) else math.nan
        x = step if low < step < high else (low + high) / 2 if low else high / 16
    return float(best)
