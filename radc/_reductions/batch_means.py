"""Batch means of a time series: the means of blocks of consecutive points, nearly independent under short memory."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy import scipy.fft

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import Reduction, Tile, join_in_row_order, slice_optional
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, to_matrix
from radc._inputs.vectors import Baseline
from radc._reductions.moments import Moments
from radc._reductions.standardize import DerivedRows, Tails, standardize_rows
from radc._stats import effective_size
from radc._typing import Floats

MIN_BLOCKS = 64  # Halving leaves at least this many.
HALVING_CORRELATION = 0.5  # If the lag-1 block correlation exceeds this, the number of blocks is halved.
ROUNDING_NOISE = 1e-12  # Block means up to this fraction of their row's magnitude are treated as 0.


class BatchMeans(NamedTuple):
    """Block statistics of each standardized row."""

    moments: Moments  # Their `n_points` is each row's number of blocks.
    tails: Tails
    correlation: Floats  # The lag-1 correlation of the blocks.
    drift: Floats  # The ratio of low-frequency power to that expected under short memory, at least 1.
    aligned: DerivedRows  # Block sums with missing values set to 0, so that a column is the same time in every row.
    n_aligned: int


def count_blocks(n_points: Floats) -> Floats:
    """Return the largest power of two whose square is at most `128 * n_points`, clipped to [64, `n_points`]."""
    exponents = np.frexp(128 * n_points)[1] - 1  # exactly floor(log2)
    return np.minimum(n_points, np.maximum(MIN_BLOCKS, 2.0 ** (exponents // 2)))


def _reduce_block_counts(n_blocks: Floats, n_halvings: int) -> Floats:
    """Halve `n_blocks` `n_halvings` times, but not below `MIN_BLOCKS`."""
    return np.asarray(np.maximum(n_blocks / 2**n_halvings, np.minimum(n_blocks, MIN_BLOCKS)))


def _build_block_sums(rows: DerivedRows, counts: Floats, n_blocks: Floats, noise_floors: Floats) -> DerivedRows:
    width = max(1, int(n_blocks.max()))
    return rows.map_rows(functools.partial(_sum_blocks, counts, n_blocks, noise_floors, width))


def _sum_blocks(
    counts: Floats, n_blocks: Floats, noise_floors: Floats, width: int, scores: Floats, rows: range
) -> Floats:
    counts, n_blocks, noise_floors = (
        np.ascontiguousarray(slice_optional(vector, rows)) for vector in (counts, n_blocks, noise_floors)
    )
    return _kernels.active.sum_blocks(scores, counts, n_blocks, width, noise_floors)[0]


def _compute_level_correlations(
    finest_counts: Floats, noise_floors: Floats, n_levels: int, sums: Floats, rows: range
) -> Floats:
    """Return each row's lag-1 block correlation after 0 to `n_levels - 1` halvings.

    Blocks are nested, so `sums` at the finest level determine all the others.
    """
    finest_counts = slice_optional(finest_counts, rows)
    noise_floors = slice_optional(noise_floors, rows)
    levels = (_reduce_block_counts(finest_counts, n_halvings) for n_halvings in range(n_levels))
    return np.column_stack(
        [
            _kernels.active.sum_blocks(sums, finest_counts, level_counts, sums.shape[1], noise_floors)[1]
            for level_counts in levels
        ]
    )


class _BlockStatistics(NamedTuple):
    """Block statistics of a range of rows. Spectra are summed per tile, since all of them may not fit in memory."""

    tables: dict[int, Floats]  # By first row: the sd, skewness, two extreme scores, tails and drift of each row.
    spectrum_sum: Floats
    n_spectra: int
    n_frequencies: int  # The number of frequencies that every summed spectrum has.


def _compute_periodograms(sums: Floats, n_blocks: Floats) -> Floats:
    """Return the squares of each row's lowest non-constant DCT-II coefficients, padded with zeros."""
    powers = np.zeros((len(sums), effective_size.N_FREQUENCIES))
    for count in np.unique(n_blocks[n_blocks > 1]).astype(int):
        rows = slice(None) if (n_blocks == count).all() else n_blocks == count
        coefficients = scipy.fft.dct(sums[rows, :count], norm="ortho")[:, 1 : effective_size.N_FREQUENCIES + 1]
        powers[rows, : coefficients.shape[1]] = np.square(coefficients)
    return powers


def _map_block_statistics(
    map_tile: Callable[[Tile], Floats], n_blocks: Floats, correlation: Floats, max_correlation: float, tile: Tile
) -> _BlockStatistics:
    sums = map_tile(tile)
    n_functions = len(n_blocks)
    n_blocks = slice_optional(n_blocks, tile.rows)
    correlation = slice_optional(correlation, tile.rows)
    moments, *_ = ExecutionContext(1).run_kernel(
        _kernels.active.RowMoments(sums, None, math.nan, math.nan, False, False)
    )
    variance = effective_size.compute_block_variance(moments[2], correlation)
    is_pooled = (variance > 0) & (correlation <= max_correlation)
    spectra = _compute_periodograms(sums, n_blocks)
    spectra /= np.where(is_pooled, variance, np.inf)[:, None]
    drift = effective_size.compute_row_drift_bound(spectra, n_functions)
    table = np.vstack([moments[2:6], _kernels.active.describe_tails(sums).T, drift])
    n_frequencies = int(n_blocks[is_pooled].min(initial=effective_size.N_FREQUENCIES + 1)) - 1
    return _BlockStatistics({tile.rows.start: table}, spectra.sum(axis=0), int(is_pooled.sum()), n_frequencies)


def _merge_block_statistics(left: _BlockStatistics, right: _BlockStatistics) -> _BlockStatistics:
    return _BlockStatistics(
        left.tables | right.tables,
        left.spectrum_sum + right.spectrum_sum,
        left.n_spectra + right.n_spectra,
        min(left.n_frequencies, right.n_frequencies),
    )


def _compute_block_statistics(
    sums: DerivedRows, n_blocks: Floats, correlation: Floats, max_correlation: float, context: ExecutionContext
) -> Floats:
    """Return a contiguous row for each of the sd, skewness, two extreme scores, three tail statistics and drift."""
    map_tile = functools.partial(_map_block_statistics, sums.map_tile, n_blocks, correlation, max_correlation)
    reduction = Reduction(map_tile, _merge_block_statistics, is_dense=True, tile_entries=_tuning.SCORE_TILE_ENTRIES)
    [result] = run_reductions(sums.matrix, [reduction], context)
    table = np.ascontiguousarray(join_in_row_order(result.tables, axis=1))
    if result.n_spectra:
        mean_spectrum = result.spectrum_sum[: result.n_frequencies] / result.n_spectra
        pooled_drift = effective_size.compute_pooled_drift_bound(mean_spectrum, result.n_spectra)
        np.maximum(table[-1], pooled_drift, out=table[-1], where=table[0] > 0)
    return table


def compute_batch_means(
    matrix: Matrix, moments: Moments, baseline: Baseline | None, max_correlation: float, context: ExecutionContext
) -> BatchMeans:
    """Compute the batch means of the rows of `matrix` minus `baseline`, whose `moments` are given.

    Missing values are dropped from each row. Rows whose block correlation exceeds `max_correlation` are excluded from
    the pooled spectrum. See "A time series" in docs/proofs.md.
    """
    counts = np.full(matrix.n_functions, moments.n_points, np.float64)
    with np.errstate(all="ignore"):
        noise_floors = np.where(moments.sd > 0, ROUNDING_NOISE * moments.compute_magnitudes() / moments.sd, np.inf)
    finest_counts = count_blocks(counts)
    context.start_stage("reading")
    sums = _build_block_sums(
        standardize_rows(matrix, moments, baseline, fill_value=math.nan), counts, finest_counts, noise_floors
    )
    # If the block sums are too large to retain, each step below recomputes them.
    if 8 * matrix.n_functions * finest_counts.max() <= _tuning.MAX_RETAINED_BYTES / 2:
        sums = DerivedRows(to_matrix(sums.gather_rows(context), 1), Tile.read_dense)

    n_levels = 1 + max(0, int(math.log2(max(1, finest_counts.max()) / MIN_BLOCKS)))
    compute_correlations = functools.partial(_compute_level_correlations, finest_counts, noise_floors, n_levels)
    correlations = sums.map_rows(compute_correlations).gather_rows(context)
    n_halvings = 0
    while (
        (correlations[:, n_halvings] > HALVING_CORRELATION)
        & (_reduce_block_counts(finest_counts, n_halvings) > MIN_BLOCKS)
    ).any():
        n_halvings += 1
    n_blocks = _reduce_block_counts(finest_counts, n_halvings)
    aligned = sums = _build_block_sums(sums, finest_counts, n_blocks, noise_floors) if n_halvings else sums

    correlation = correlations[:, n_halvings].copy()
    del correlations  # it has a column for each level
    *fields, below, above, spike_fraction, drift = _compute_block_statistics(
        sums, n_blocks, correlation, max_correlation, context
    )
    full_counts = np.broadcast_to(float(matrix.n_points), matrix.n_functions)
    n_aligned = np.broadcast_to(_reduce_block_counts(count_blocks(full_counts[:1]), n_halvings), full_counts.shape)
    if (counts < full_counts).any():
        aligned = _build_block_sums(standardize_rows(matrix, moments, baseline), full_counts, n_aligned, noise_floors)
    zeros = np.broadcast_to(0.0, matrix.n_functions)
    block_moments = Moments._make([zeros, zeros, *fields, zeros, n_blocks, (-math.inf, math.inf)])
    return BatchMeans(
        block_moments, Tails(below, above, spike_fraction), correlation, drift, aligned, int(n_aligned[0])
    )
