"""Recovery from a kernel's report of invalid input: rescale the data, or locate the invalid entry and raise.

Kernels detect only that some entry is non-finite or too large. Very large or small data are recomputed with another
scale factor, which keeps their sums within float64. Otherwise a second pass finds the entry for the error message.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from radc._engine.dispatch import run_reductions
from radc._engine.reduction import Tile, build_entrywise_reduction
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, SparseMatrix
from radc._typing import Array, Floats, Range

RESCALE = 2.0**600  # One of the scale factors 1 / RESCALE, 1 and RESCALE suits any finite data.
MIN_MAGNITUDE = 2.0**-400  # The square of a smaller value could lose precision.


class NotFiniteError(ValueError):
    """A kernel encountered NaN, infinity or overflow."""


class Extent(NamedTuple):
    """The range and magnitude of a set of entries."""

    data_range: Range  # The range of the entries includes this range.
    max_distance: float  # Their maximum distance from the center.

    @classmethod
    def from_kernel_result(cls, result: dict[str, Any]) -> Extent:
        """Read the extent from a kernel's `result`. Raise NotFiniteError if the scaled entries were unsafe to sum."""
        if not result["is_safe"]:
            raise NotFiniteError
        return cls(result["data_range"], result["largest"])

    def merge_extent(self, other: Extent) -> Extent:
        lows, highs = zip(self.data_range, other.data_range, strict=True)
        return Extent((min(lows), max(highs)), max(self.max_distance, other.max_distance))


def retry_with_rescaling[Result](
    compute: Callable[[float], tuple[Result, float]], offsets: Floats | None = None, scale_factor: float = 1.0
) -> tuple[Result, float] | None:
    """Call `compute(scale_factor)` with other scale factors until it neither overflows nor underflows.

    `compute` returns a result and the magnitude of the data, to which `offsets` also contribute. Return the result and
    its scale factor, or None if the data are not finite.
    """
    while scale_factor <= RESCALE:
        try:
            result, magnitude = compute(scale_factor)
        except NotFiniteError:
            scale_factor *= RESCALE
            continue
        if offsets is not None:
            magnitude = max(magnitude, float(np.abs(offsets).max()))
        if scale_factor != 1 or not 0 < magnitude < MIN_MAGNITUDE:
            return result, scale_factor
        scale_factor = 1 / RESCALE
    return None


def raise_non_finite(matrix: Matrix, context: ExecutionContext) -> NoReturn:
    """Raise ValueError for the first non-finite entry of `matrix`.

    Call this outside the `except` block, where the exception context would keep the failed pass's arrays alive.
    """
    is_invalid = functools.partial(_is_outside, -sys.float_info.max, sys.float_info.max, not matrix.allow_missing)
    rule = "be finite in float64" + ("" if matrix.allow_missing else ", with no NaN, inf or missing value")
    raise_invalid_entry(matrix, is_invalid, rule, context)


def raise_out_of_range(matrix: Matrix, value_range: Range, context: ExecutionContext) -> NoReturn:
    raise_invalid_entry(
        matrix, functools.partial(_is_outside, *value_range, False), f"lie within value_range {value_range}", context
    )


def _is_outside(low: float, high: float, include_nan: bool, entries: Array) -> Array:
    promoted: Array = entries.astype(np.promote_types(entries.dtype, np.float64), copy=False)
    return (promoted < low) | (promoted > high) | (include_nan and promoted != promoted)


class _Entry(NamedTuple):
    function: int
    point: int
    text: str


def raise_invalid_entry(
    matrix: Matrix, is_invalid: Callable[[Array], Array], rule: str, context: ExecutionContext
) -> NoReturn:
    """Raise ValueError with `rule`, and the value and location of the first entry for which `is_invalid` is true."""
    search = build_entrywise_reduction(
        functools.partial(_find_first_invalid, is_invalid), lambda left, right: sorted(left + right)[:1]
    )
    [entries] = run_reductions(matrix, [search], ExecutionContext(context.requested_workers))
    if not entries:
        raise ValueError(f"{matrix.name} must {rule}, and so must differences between functions: rescale the values")
    [entry] = entries
    location = matrix.describe_entry(entry.function, entry.point)
    hint = matrix.missing_hint if entry.text == "NaN" else ""
    raise ValueError(f"{matrix.name} must {rule}, but {location} is {entry.text}{hint}")


def _find_first_invalid(is_invalid: Callable[[Array], Array], tile: Tile) -> list[_Entry]:
    """Return a list of the first entry of `tile` for which `is_invalid` is true, or an empty list."""
    values: Any
    if isinstance(tile.matrix, SparseMatrix):
        values = tile.matrix.slice_sparse(tile.rows, tile.points)
        row, point = _find_first_invalid_sparse(is_invalid, values)
    else:
        values = tile.read_dense()
        row, point = divmod(int(is_invalid(values).argmax()), len(tile.points))
    value = values[row, point]
    if not is_invalid(np.array([value]))[0]:
        return []
    # float32(0.1) exceeds 0.1, and must not print as if it did not.
    text = "NaN" if value != value else str(value.item() if value.dtype.itemsize <= 8 else value)
    return [_Entry(tile.rows[row], tile.points[point], text)]


def _find_first_invalid_sparse(is_invalid: Callable[[Array], Array], values: Any) -> tuple[int, int]:
    """Return the indices of the first invalid entry of the CSR array `values`, or (0, 0).

    No row is converted to dense, since even one could exhaust memory.
    """
    candidates = []
    invalid_offsets = np.flatnonzero(is_invalid(values.data))
    if len(invalid_offsets):
        offset = invalid_offsets[0]
        candidates.append((int(np.searchsorted(values.indptr, offset, side="right")) - 1, int(values.indices[offset])))
    has_implicit_zero = np.diff(values.indptr) < values.shape[1]
    if is_invalid(np.zeros(1))[0] and has_implicit_zero.any():
        row = int(has_implicit_zero.argmax())
        points = values.indices[values.indptr[row] : values.indptr[row + 1]]
        first_zero = int(np.count_nonzero(points == np.arange(len(points))))
        candidates.append((row, first_zero))
    return min(candidates, default=(0, 0))
