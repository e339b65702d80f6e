"""The maximum signed mean over the rows, for each sign vector that the user supplies."""

import functools
import operator
from typing import Any

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import run_reductions
from radc._engine.reduction import (
    Reduction,
    Tile,
    intersect_ranges,
    join_in_row_order,
    round_up,
    slice_optional,
    split_range,
)
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._reductions.invalid_entries import raise_invalid_entry, raise_non_finite, retry_with_rescaling
from radc._reductions.sums import Objective, SumSettings, build_sums_reduction, create_shared_maxima
from radc._typing import Array, Floats


def compute_suprema(matrix: Matrix, signs: Matrix, objective: Objective, context: ExecutionContext) -> Floats:
    suprema = []
    batch_size = max(1, 2 * _tuning.MAX_RETAINED_BYTES // matrix.n_points)  # three copies of the bits are held
    for selected_rows in split_range(signs.rows, batch_size):
        [packed_tiles] = run_reductions(
            signs,
            [Reduction(functools.partial(_pack_signs, selected_rows), operator.or_, is_dense=True, rows=selected_rows)],
            context,
        )
        if sum(map(len, packed_tiles.values())) < len(selected_rows):
            raise_invalid_entry(signs, _is_invalid_sign, "hold only +1 and -1", context)
        compute = functools.partial(_compute_max_sums, matrix, join_in_row_order(packed_tiles), objective, context)
        sums, scale_factor = retry_with_rescaling(compute, objective.offsets) or raise_non_finite(matrix, context)
        with np.errstate(over="ignore"):
            suprema.append(sums / matrix.n_points * scale_factor + 0.0)  # no negative zeros
    return np.concatenate(suprema)


def _compute_max_sums(
    matrix: Matrix, packed: Array, objective: Objective, context: ExecutionContext, scale_factor: float
) -> tuple[Floats, float]:
    offset_sums = objective.scale_offsets(scale_factor, matrix.n_points)
    settings = SumSettings(matrix.n_functions, True, scale_factor, None, offset_sums)  # absolute=True: no centering
    reductions = [
        build_sums_reduction(
            settings,
            functools.partial(_build_lookup_operator, _to_words(slice_optional(packed, rows)), len(rows)),
            len(rows),
            create_shared_maxima(matrix.n_functions, len(rows)),
        )
        for rows in split_range(range(len(packed)), _tuning.BATCH_VECTORS)
    ]
    results = run_reductions(matrix, reductions, context)
    sums = np.hstack([result.sums for result in results])
    return sums.max(axis=0) if objective.absolute else sums[0], results[0].extent.max_distance


def _is_invalid_sign(entries: Array) -> Array:
    return np.abs(entries) != 1


def _pack_signs(selected_rows: range, tile: Tile) -> dict[int, Array]:
    """Pack the `selected_rows` in `tile` into bits. Return an empty dict if an entry is neither +1 nor -1."""
    rows = intersect_ranges(selected_rows, tile.rows)
    if not rows or _is_invalid_sign(signs := tile._replace(rows=rows).read_dense()).any():
        return {}
    return {rows.start: np.packbits(signs > 0, axis=1, bitorder="little")}


def _to_words(packed: Array) -> Array:
    """Convert `packed` to a row of words for each POINTS_PER_WORD points, with a column for each sign vector."""
    word_size = _kernels.active.POINTS_PER_WORD // 8
    words = np.zeros(
        (packed.shape[1] // word_size + 2, round_up(len(packed), _kernels.active.VECTORS_PER_BATCH), 8), np.uint8
    )
    for byte in range(word_size):
        column = packed[:, byte::word_size].T
        words[: len(column), : len(packed), byte] = column
    return words.view(np.uint64)[..., 0]


def _build_lookup_operator(words: Array, n_vectors: int, points: range) -> Any:
    word_size = _kernels.active.POINTS_PER_WORD
    first, bit_offset = divmod(points.start, word_size)
    words = words[first : first + -(-len(points) // word_size) + 1]
    if bit_offset:  # a Dask chunk may start inside a word
        words = words[:-1] >> np.uint64(bit_offset) | words[1:] << np.uint64(word_size - bit_offset)
    return _kernels.active.LookupTableOperator(words, n_vectors)
