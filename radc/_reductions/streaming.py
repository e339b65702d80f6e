"""The state of a streamed sample. Sums and moments are accumulated, so its size is independent of the point count."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from radc import _tuning
from radc._engine import local_executor
from radc._engine.local_executor import PartialsByRows
from radc._engine.reduction import Reduction
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._reductions.draws import Draws, build_draw_reductions, to_draws
from radc._reductions.invalid_entries import MIN_MAGNITUDE, NotFiniteError, raise_non_finite, retry_with_rescaling
from radc._reductions.moments import Moments, build_moments_reduction, join_moments
from radc._reductions.signs import RandomSigns
from radc._reductions.sums import Sums, SumSettings, compute_column_square
from radc._typing import Array, Range


class RunningSums(NamedTuple):
    """Partial signed sums and moments of the points so far. `append_points` returns the next state.

    A committed state is never modified, so a failed update leaves it intact. The sums of an uncommitted state are
    released, so that an update in several steps holds two copies of them and not three.
    """

    signs: RandomSigns
    n_draws: int
    range_limits: Range | None = None  # The moments count the entries that equal these.
    n_functions: int = 0
    n_points: int = 0
    scale_factor: float = 1.0
    sums: Sequence[PartialsByRows] = ()
    accumulators: Sequence[PartialsByRows] = ()
    is_committed: bool = True

    def append_points(self, matrix: Matrix, points: range, context: ExecutionContext) -> RunningSums:
        """Return the state after appending `points` of `matrix`."""
        state = self._replace(n_functions=matrix.n_functions)
        with contextlib.suppress(NotFiniteError):
            for chunk in matrix.iterate_chunks(points, _tuning.MAX_RETAINED_BYTES):
                state = state._add_chunk(chunk, context)
            return state
        raise_non_finite(matrix, context)

    def _build_reductions(self, scale_factor: float, point_indices: Array | None = None) -> list[Reduction]:
        return build_draw_reductions(
            SumSettings(self.n_functions, False, scale_factor), self.signs, range(self.n_draws), point_indices
        )

    def _add_chunk(self, matrix: Matrix, context: ExecutionContext) -> RunningSums:
        shifted = matrix.with_offset(0, self.n_points)
        accumulators = local_executor.accumulate_partials(
            shifted,
            [build_moments_reduction(self.range_limits)],
            context,
            [dict(partials) for partials in self.accumulators],
        )
        compacted, point_indices = matrix.drop_empty_points()
        releases_sums = not self.is_committed and self._is_scale_final(accumulators, matrix)

        def add_sums(scale_factor: float) -> tuple[list[PartialsByRows], float]:
            earlier = [
                {rows: _rescale_sums(partial, self.scale_factor, scale_factor) for rows, partial in partials.items()}
                for partials in self.sums
            ]
            if releases_sums:
                for partials in self.sums:
                    partials.clear()
            if point_indices is None:
                sums = local_executor.accumulate_partials(
                    shifted, self._build_reductions(scale_factor), context, earlier
                )
            else:
                sums = local_executor.accumulate_partials(
                    compacted, self._build_reductions(scale_factor, self.n_points + point_indices), context, earlier
                )
            return sums, max(partial.extent.max_distance for partial in sums[0].values())

        (first, *others), scale_factor = retry_with_rescaling(
            add_sums, scale_factor=self.scale_factor
        ) or raise_non_finite(matrix, context)
        # Every row has now been seen in the new columns, so their extremes can be reduced to one number.
        column_square = compute_column_square(False, *first.values())
        first = {rows: partial._replace(columns=(), column_square=column_square) for rows, partial in first.items()}
        return self._replace(
            n_points=self.n_points + matrix.n_points,
            scale_factor=scale_factor,
            sums=[first, *others],
            accumulators=accumulators,
            is_committed=False,
        )

    def _is_scale_final(self, accumulators: Sequence[PartialsByRows], matrix: Matrix) -> bool:
        """Return whether adding `matrix` cannot need a retry with rescaling, which would read the sums again."""
        if matrix.dtype.kind != "f" and self.scale_factor == 1:
            return True
        [tile_moments] = local_executor.finalize_partials([build_moments_reduction(self.range_limits)], accumulators)
        low, high = join_moments(tile_moments, 0).data_range
        max_distance = max(partial.extent.max_distance for partial in self.sums[0].values())
        return max_distance >= MIN_MAGNITUDE and max(-low, high) * MIN_MAGNITUDE < self.scale_factor

    def compute_moments(self) -> Moments:
        return join_moments(
            local_executor.finalize_partials([build_moments_reduction(self.range_limits)], self.accumulators)[0],
            self.n_points,
        )

    def compute_draws(self) -> Draws:
        return to_draws(
            local_executor.finalize_partials(self._build_reductions(self.scale_factor), self.sums),
            False,
            self.scale_factor,
            self.n_points,
        )


def _rescale_sums(partial: Sums, old_scale: float, new_scale: float) -> Sums:
    if old_scale == new_scale:
        return partial
    ratio = old_scale / new_scale
    squares = {
        "row_squares": partial.row_squares * ratio * ratio,
        "column_square": partial.column_square * ratio * ratio,
    }
    return partial._replace(sums=partial.sums * ratio, **squares)
