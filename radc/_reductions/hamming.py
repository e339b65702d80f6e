"""The exact complexity of a two-valued matrix, from Hamming distances to the nearest row."""

import functools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import Reduction, Tile, split_range
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._typing import Array


class PackedBinaryRows(NamedTuple):
    """The distinct rows. Bit i of a code is set where the row has the value `high` at point i."""

    low: Any  # The two values, as scalars of the matrix's dtype.
    high: Any
    codes: Array

    def unpack_rows(self, n_points: int) -> Array:
        bits = self.codes[:, None] >> np.arange(n_points, dtype=np.uint64) & np.uint64(1)
        return np.asarray(np.where(bits, self.high, self.low))


class _PackedTiles(NamedTuple):
    other_values: frozenset[Any]  # Values other than the matrix's first. Two of them mean that it is not binary.
    codes: dict[int, Array]  # Keyed by the index of the tile's first row.

    def merge_tiles(self, other: _PackedTiles) -> _PackedTiles:
        return _PackedTiles(self.other_values | other.other_values, self.codes | other.codes)


def _encode_tile(first_value: Any, tile: Tile) -> _PackedTiles:
    entries = tile.read_dense()
    is_other = entries != first_value
    other = entries.flat[is_other.argmax()]
    if (is_other & (entries != other)).any():
        return _PackedTiles(frozenset({0, 1}), {})
    packed = np.zeros((len(entries), 8), np.uint8)
    packed[:, : -(-len(tile.points) // 8)] = np.packbits(is_other, axis=1, bitorder="little")
    return _PackedTiles(frozenset({other} - {first_value}), {tile.rows.start: packed.view(np.uint64).ravel()})


class _CodeSet:
    """A set of row codes, stored as a table of all possible codes or an array of the rows, whichever is smaller.

    Threads may insert concurrently, since they write disjoint slices of the array, and only True to the table.
    """

    def __init__(self, n_rows: int, n_points: int) -> None:
        self._is_table = 2**n_points <= 8 * n_rows
        self._buffer: Array = np.zeros(2**n_points, bool) if self._is_table else np.empty(n_rows, np.uint64)

    def insert_codes(self, tiles: _PackedTiles) -> _PackedTiles:
        """Insert the codes of `tiles`, and return `tiles` without them."""
        for first_row, codes in tiles.codes.items():
            if self._is_table:
                self._buffer[codes.view(np.int64)] = True
            else:
                self._buffer[first_row : first_row + len(codes)] = codes
        return tiles._replace(codes={})

    def extract_distinct(self) -> Array:
        """Return the distinct codes in increasing order. Compact the array in place, since np.unique would copy it."""
        if self._is_table:
            return np.flatnonzero(self._buffer).astype(np.int64, copy=False).view(np.uint64)
        codes = self._buffer
        codes.sort()
        n_distinct = 1
        for indices in split_range(range(1, len(codes)), _tuning.TILE_ENTRIES):
            batch = codes[indices.start : indices.stop]
            distinct = batch[batch != codes[indices.start - 1 : indices.stop - 1]]
            codes[n_distinct : n_distinct + len(distinct)] = distinct
            n_distinct += len(distinct)
        return codes[:n_distinct]


def pack_binary_rows(matrix: Matrix, context: ExecutionContext) -> PackedBinaryRows | None:
    """Pack each distinct row of `matrix` into a code. Return None for more than two values, or a non-finite one."""
    first_row = np.zeros(1, bool) if matrix.is_bool else matrix.read_dense(range(1), matrix.points)[0]
    if len(set(first_row.tolist())) > 2:
        return None
    first_value = first_row[0]
    code_set = _CodeSet(matrix.n_functions, matrix.n_points)
    # A Dask task may run in another process, so it returns its codes.
    map_tile = functools.partial(_encode_tile, first_value)
    reduction = Reduction(
        map_tile if matrix.is_lazy else lambda tile: code_set.insert_codes(map_tile(tile)), _PackedTiles.merge_tiles
    )
    [result] = run_reductions(matrix, [reduction._replace(is_dense=True)], ExecutionContext(context.requested_workers))
    result = code_set.insert_codes(result)
    other = next(iter(result.other_values), first_value)
    if len(result.other_values) > 1 or not (math.isfinite(first_value) and math.isfinite(other)):
        return None
    codes = code_set.extract_distinct()
    if other < first_value:
        codes ^= np.uint64(2**matrix.n_points - 1)
        return PackedBinaryRows(other, first_value, codes)
    return PackedBinaryRows(first_value, other, codes)


def estimate_transform_seconds(n_rows: int, n_points: int) -> float:
    """Estimate the single-core time to sort `n_rows` codes and run the transform, which slows with more rows."""
    return 3e-10 * 2.0**n_points * (1 + n_rows / 2**18) + 1e-7 * n_rows


def compute_complexity(packed: PackedBinaryRows, n_points: int, absolute: bool, context: ExecutionContext) -> float:
    """Compute the exact complexity of `packed` by a distance transform. See "Two values" in docs/kernels.md.

    With m = `n_points`, s the sum of the signs and d their distance from the nearest row, the supremum is `((high +
    low) * s + (high - low) * (m - 2 * d)) / (2 * m)`.
    """
    low, high = (Fraction(*value.item().as_integer_ratio()) for value in (packed.low, packed.high))
    value_sum = high + low
    width = high - low
    limits = None
    if absolute:  # take the better of sigma and -sigma, so only half of the sign vectors are visited
        sums = range(-n_points, n_points + 1, 2)
        limits = [max(-64, min(64, math.floor(value_sum * total / width))) for total in sums]
    total_distance, n_positive = context.run_kernel(_kernels.active.Hamming(packed.codes, n_points, limits))
    n_vectors = 2 ** (n_points - absolute)
    mean_sum = Fraction(2 * n_positive, n_vectors) - n_points if absolute else 0
    return float((value_sum * mean_sum + width * (n_points - Fraction(2 * total_distance, n_vectors))) / (2 * n_points))
