"""Execution of reductions on an in-memory matrix. Partial states combine in point order, for any thread count."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from radc import _tuning
from radc._engine.reduction import Reduction, Tile, compute_tile_shape, split_range
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix

type PartialsByRows = dict[range, Any]  # The partial states of one reduction, keyed by row range.


class _Task(NamedTuple):
    reduction_index: int
    tile: Tile
    is_partial: bool


def run_reductions(matrix: Matrix, reductions: Sequence[Reduction], context: ExecutionContext) -> list[Any]:
    """Return the result of each of `reductions` on all of `matrix`."""
    full_shape = matrix.n_functions, matrix.n_points
    if len(reductions) == 1 and compute_tile_shape(matrix, reductions[0], is_partial=False) == full_shape:
        return [reductions[0].map_tile(Tile(matrix, matrix.rows, matrix.points, context))]
    results: dict[int, Any] = {}

    def merge_result(task: _Task, output: Any) -> None:
        reduction = reductions[task.reduction_index]
        if reduction.partial and task.is_partial:
            output = reduction.partial.finalize_partial(output, task.tile.rows)
        if task.reduction_index in results:
            output = reduction.merge_results(results[task.reduction_index], output)
        results[task.reduction_index] = output

    _read_tiles(matrix, reductions, context, None, merge_result)
    return list(results.values())


def accumulate_partials(
    matrix: Matrix, reductions: Sequence[Reduction], context: ExecutionContext, earlier: Sequence[PartialsByRows] = ()
) -> list[PartialsByRows]:
    """Return the partial states of each of `reductions` on `matrix`, combined with those in `earlier`.

    The states in `earlier` are popped, so that they can be freed.
    """
    partials: list[PartialsByRows] = [{} for _ in reductions]

    def store_partial(task: _Task, partial_state: Any) -> None:
        partial_reduction = reductions[task.reduction_index].partial
        partials_by_rows = partials[task.reduction_index]
        if partials_by_rows and partial_reduction and partial_reduction.merge_column_stats:
            first_rows = next(iter(partials_by_rows))
            partials_by_rows[first_rows], partial_state = partial_reduction.merge_column_stats(
                partials_by_rows[first_rows], partial_state
            )
        partials_by_rows[task.tile.rows] = partial_state

    _read_tiles(matrix, reductions, context, earlier, store_partial)
    return partials


def _read_tiles(
    matrix: Matrix,
    reductions: Sequence[Reduction],
    context: ExecutionContext,
    earlier: Sequence[PartialsByRows] | None,
    on_rows_done: Callable[[_Task, Any], None],
) -> None:
    """Map every tile, and call `on_rows_done` once per reduction and row range with its output on all points.

    If `earlier` is not None, the outputs are partial states even if one tile spans all points.
    """
    n_rows = matrix.n_functions
    n_points = matrix.n_points
    shapes = [compute_tile_shape(matrix, reduction, earlier is not None) for reduction in reductions]
    n_tasks = sum(-(-n_rows // rows) * -(-n_points // points) for rows, points in shapes)
    use_threaded_kernels = n_tasks == len(reductions) and n_rows >= _tuning.MIN_THREADED_KERNEL_ROWS * len(reductions)
    tile_context = context if use_threaded_kernels else ExecutionContext(1, parent_token=context.token)
    accumulated = None

    def iterate_tasks() -> Iterator[_Task]:
        for reduction_index, (tile_rows, tile_points) in enumerate(shapes):
            is_partial = earlier is not None or tile_points < n_points
            for rows in split_range(matrix.rows, tile_rows):
                for points in split_range(matrix.points, tile_points):
                    yield _Task(reduction_index, Tile(matrix, rows, points, tile_context), is_partial)

    def run_task(task: _Task) -> tuple[_Task, Any]:
        reduction = reductions[task.reduction_index]
        tile = task.tile
        if not (reduction.partial and task.is_partial):
            return task, reduction.map_tile(tile)
        partial_state = reduction.partial.map_tile(tile)
        if earlier and tile.points.start == matrix.points.start:
            partial_state = reduction.partial.combine_partials(
                earlier[task.reduction_index].pop(tile.rows), partial_state
            )
        return task, partial_state

    def collect_output(task: _Task, result: Any) -> None:
        nonlocal accumulated
        partial_reduction = reductions[task.reduction_index].partial
        rows = task.tile.rows
        points = task.tile.points
        if partial_reduction and points.start > matrix.points.start:
            accumulated = partial_reduction.combine_partials(accumulated, result)
        else:
            accumulated = result
        if points.stop == matrix.points.stop:
            on_rows_done(task, accumulated)
        context.report_progress(0 if use_threaded_kernels else len(rows) * len(points) / (n_rows * n_points))

    n_threads = 1 if use_threaded_kernels else min(n_tasks, _count_tile_threads(matrix, reductions, shapes, context))
    with context.scale_progress(1 / len(reductions)):
        context.map_in_order(
            run_task, iterate_tasks(), lambda task_and_output: collect_output(*task_and_output), n_threads
        )


def _count_tile_threads(
    matrix: Matrix, reductions: Sequence[Reduction], shapes: list[tuple[int, int]], context: ExecutionContext
) -> int:
    """Choose the thread count from estimates of the total time and of the memory per task, given tile `shapes`."""
    work_ns = task_bytes = 0.0
    for reduction, (rows, points) in zip(reductions, shapes, strict=True):
        density = 1 if reduction.is_dense else matrix.density
        n_words = reduction.partial.n_words if reduction.partial else 0
        row_ns = matrix.n_points * min(1, 8 * density) + n_words
        work_ns += matrix.n_functions * row_ns * (4 if reduction.is_dense else 1)
        copy_bytes = 0 if reduction.is_multithreaded and matrix.is_view else 16 * rows * points * density
        state_bytes = 8 * n_words * rows * _tuning.MAX_PENDING_TASKS * (points < matrix.n_points)
        scratch_bytes = (48 + n_words / 64) * min(points, _tuning.TILE_POINTS / density)  # tile statistics and signs
        task_bytes = max(task_bytes, copy_bytes + state_bytes + scratch_bytes)
    return context.count_threads(work_ns, task_bytes)


def combine_partials(
    reductions: Sequence[Reduction], left: Sequence[PartialsByRows], right: Sequence[PartialsByRows]
) -> list[PartialsByRows]:
    """Combine the partial states `left` and `right`. Neither is modified, since Dask may rerun a task on them."""
    return [
        {rows: reduction.partial.combine_partials(earlier[rows], copy.deepcopy(later[rows])) for rows in earlier}
        for reduction, earlier, later in zip(reductions, left, right, strict=True)
        if reduction.partial
    ]


def finalize_partials(reductions: Sequence[Reduction], partials: Sequence[PartialsByRows]) -> list[Any]:
    return [
        functools.reduce(
            reduction.merge_results,
            (
                reduction.partial.finalize_partial(partial_state, rows)
                for rows, partial_state in partials_by_rows.items()
            ),
        )
        for reduction, partials_by_rows in zip(reductions, partials, strict=True)
        if reduction.partial
    ]
