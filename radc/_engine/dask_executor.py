"""Execution of reductions on a Dask array. Dask's scheduler reduces each block on the worker that holds it."""

import contextlib
import functools
import itertools
import math
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import dask
lazy import dask.array
lazy import distributed

from radc import _tuning
from radc._engine import local_executor
from radc._engine.reduction import Reduction, intersect_ranges, split_evenly
from radc._engine.threads import CancellationToken, ExecutionContext
from radc._inputs import Matrix
from radc._inputs.arrays import compute_dask_array
from radc._inputs.dask import DaskMatrix, wrap_dask_block
from radc._typing import Array


class ClusterCancellationToken(CancellationToken):
    """A cancellation token that polls an event on the scheduler, since canceling a future does not stop its task.

    The event is set while the call runs. Clearing it stops the tasks and also removes it from the scheduler.
    """

    def __init__(self, client: Any) -> None:
        self._running_event = distributed.Event(f"radc-{uuid.uuid4().hex}", client)
        self._running_event.set()
        self._next_poll_time = 0.0

    def set_cancelled(self) -> None:
        self._running_event.clear()

    def check_cancelled(self) -> None:
        """Raise CancelledError if canceled. Poll at most every DASK_POLL_SECONDS, so a short task never polls."""
        if self._next_poll_time and time.monotonic() > self._next_poll_time:
            self._next_poll_time = 0.0
            self._requested = not self._running_event.is_set()
        self._next_poll_time = self._next_poll_time or time.monotonic() + _tuning.DASK_POLL_SECONDS
        super().check_cancelled()


@dataclass(frozen=True)
class _TaskConfig:
    """The settings that all tasks of one call share."""

    reductions: Sequence[Reduction]
    name: str
    n_workers: int
    cancellation_token: CancellationToken
    n_entries: int
    call_id: str

    def __dask_tokenize__(self) -> str:
        return self.call_id


# Lets a task that runs in the caller's process update the progress bar.
_contexts_by_call_id: dict[str, ExecutionContext] = {}


def _wrap_in_object_array(result: Any) -> Array:
    """Wrap `result` as one block of a Dask array, so that only Dask's public array interface is needed."""
    wrapped = np.empty((1, 1), object)
    wrapped[0, 0] = result
    return wrapped


def _reduce_block(
    block: Any, config: _TaskConfig, block_offsets: tuple[list[int], list[int]], block_id: tuple[int, ...] = ()
) -> Array:
    first_rows, first_points = block_offsets
    execute = local_executor.run_reductions if len(first_points) == 1 else local_executor.accumulate_partials
    matrix = wrap_dask_block(block, config.name).with_offset(first_rows[block_id[0]], first_points[block_id[1]])
    with ExecutionContext(config.n_workers, parent_token=config.cancellation_token) as context:
        result = execute(matrix, config.reductions, context)
    if caller_context := _contexts_by_call_id.get(config.call_id):
        caller_context.report_progress(matrix.n_functions * matrix.n_points / config.n_entries)
        caller_context.show_progress()
    return _wrap_in_object_array(result)


def _combine_blocks(wrapped_results: Array, config: _TaskConfig, combine: Callable[..., Any]) -> Array:
    return _wrap_in_object_array(functools.reduce(functools.partial(combine, config.reductions), wrapped_results.flat))


def _finalize_block(wrapped: Array, config: _TaskConfig) -> Array:
    return _wrap_in_object_array(local_executor.finalize_partials(config.reductions, wrapped[0, 0]))


def _merge_results(reductions: Sequence[Reduction], left: list[Any], right: list[Any]) -> list[Any]:
    return [reduction.merge_results(a, b) for reduction, a, b in zip(reductions, left, right, strict=True)]


def _to_ranges(lengths: Sequence[int]) -> list[range]:
    return [range(*limits) for limits in itertools.pairwise([0, *itertools.accumulate(lengths)])]


def group_chunks(lengths: Sequence[int], max_size: int) -> list[range]:
    """Group consecutive chunks of `lengths` into index ranges of at most `max_size`. Longer chunks stay whole."""
    groups: list[range] = []
    for chunk in filter(None, _to_ranges(lengths)):
        if groups and chunk.stop - groups[-1].start <= max_size:
            groups[-1] = range(groups[-1].start, chunk.stop)
        else:
            groups.append(chunk)
    return groups


def load_submatrix(matrix: DaskMatrix, rows: range, points: range) -> Matrix:
    """Compute `rows` and `points` into local memory. They keep their indices, and sparse blocks stay sparse."""
    values = compute_dask_array(matrix.array[rows.start : rows.stop, points.start : points.stop])
    return wrap_dask_block(values, matrix.name).with_offset(rows.start, points.start)


def _count_state_words(matrix: DaskMatrix, reductions: Sequence[Reduction]) -> int:
    """Return the number of 8-byte words that `reductions` keep per row between chunks of points."""
    return sum(reduction.partial.n_words if reduction.partial else matrix.n_points for reduction in reductions)


def _compute_chunk_layout(matrix: DaskMatrix, reductions: Sequence[Reduction]) -> tuple[list[int], int]:
    """Return the widths of the point chunks, and the maximum number of rows that one pass reads from a block.

    Short chunks are merged, since a row's entries in one take less memory than its partial state would.
    """
    n_words = _count_state_words(matrix, reductions)
    widths = [0]
    for size in filter(None, matrix.array.chunks[1]):
        if widths[-1] < max(1, n_words / 2):
            widths[-1] += size
        else:
            widths.append(size)
    if n_words >= matrix.n_points:
        widths = [matrix.n_points]
    if matrix.array.numblocks[1] == 1:
        return widths, matrix.n_functions
    return widths, max(1, _tuning.MAX_RETAINED_BYTES // (8 * max(1, min(n_words, matrix.n_points))))


def is_split_by_rows(matrix: DaskMatrix, reductions: Sequence[Reduction]) -> bool:
    """Return whether some task of `reductions` would receive only a subset of the rows of `matrix`."""
    _, max_rows = _compute_chunk_layout(matrix, reductions)
    return bool(min(max(matrix.array.chunks[0]), max_rows) < matrix.n_functions)


def run_reductions(matrix: DaskMatrix, reductions: Sequence[Reduction], context: ExecutionContext) -> list[Any]:
    """Return the result of each of `reductions` on `matrix`.

    A block whose partial states would be too large is read in several passes, one range of rows in each.
    """
    widths, max_rows = _compute_chunk_layout(matrix, reductions)
    rows_by_reduction = [reduction.rows or matrix.rows for reduction in reductions]
    row_chunks = [
        rows
        for rows in _to_ranges(matrix.array.chunks[0])
        if any(intersect_ranges(required_rows, rows) for required_rows in rows_by_reduction)
    ]
    row_ranges = [list(split_evenly(rows, max_rows)) for rows in row_chunks]
    client = _get_current_client()
    # A reduction tree keeps a state for each of its levels, and two more while it combines a pair.
    state_bytes = 8 * _count_state_words(matrix, reductions) * max(len(ranges[0]) for ranges in row_ranges)
    if client is None and len(widths) > 1 and state_bytes * (math.log2(len(widths)) + 2) > _tuning.DASK_TREE_BYTES:
        results = (_reduce_sequentially(matrix, rows, reductions, context) for rows in itertools.chain(*row_ranges))
        return functools.reduce(functools.partial(_merge_results, reductions), results)
    n_entries = matrix.n_functions * matrix.n_points
    cancellation_token = CancellationToken() if client is None else ClusterCancellationToken(client)
    config = _TaskConfig(
        reductions, matrix.name, context.requested_workers or 1, cancellation_token, n_entries, uuid.uuid4().hex
    )

    def iterate_results() -> Iterator[list[Any]]:
        for pass_ranges in itertools.zip_longest(*row_ranges):
            pass_rows = list(filter(None, pass_ranges))
            wrapped_results = _build_pass_graph(matrix, config, pass_rows, widths)
            fraction = sum(map(len, pass_rows)) / matrix.n_functions
            if client is None:
                yield from compute_dask_array(wrapped_results).flat
            else:
                yield from _compute_on_cluster(wrapped_results, client, context, fraction).flat

    try:
        if client is None:
            _contexts_by_call_id[config.call_id] = context
        merged = functools.reduce(functools.partial(_merge_results, reductions), iterate_results())
    finally:
        _contexts_by_call_id.pop(config.call_id, None)
        cancellation_token.set_cancelled()
    context.report_progress(1)
    return merged


def _reduce_sequentially(
    matrix: DaskMatrix, rows: range, reductions: Sequence[Reduction], context: ExecutionContext
) -> list[Any]:
    """Return the result of each of `reductions` on `rows`, using one running state in this process.

    Each batch of blocks has its own graph. In a single graph, Dask would compute blocks ahead without limit.
    """
    # The factor 2 allows for the copy that concatenating the blocks makes.
    max_points = _tuning.MAX_RETAINED_BYTES // (2 * len(rows) * matrix.array.itemsize)
    state: list[local_executor.PartialsByRows] = []
    for points in group_chunks(matrix.array.chunks[1], max_points):
        with context.scale_progress(len(rows) * len(points) / (matrix.n_functions * matrix.n_points)):
            state = _accumulate_into(
                reductions,
                state,
                local_executor.accumulate_partials(load_submatrix(matrix, rows, points), reductions, context),
            )
    return local_executor.finalize_partials(reductions, state)


def _accumulate_into(
    reductions: Sequence[Reduction],
    earlier: list[local_executor.PartialsByRows],
    later: list[local_executor.PartialsByRows],
) -> list[local_executor.PartialsByRows]:
    """Combine states like `local_executor.combine_partials`, but overwrite `later`. `earlier` may be empty."""
    for reduction, earlier_partials, later_partials in zip(reductions, earlier, later, strict=False):
        assert reduction.partial is not None
        for rows, partial_state in earlier_partials.items():
            later_partials[rows] = reduction.partial.combine_partials(partial_state, later_partials[rows])
    return later


def _get_current_client() -> Any:
    """Return the distributed Client that Dask would compute with, or None."""
    if "distributed" not in sys.modules:
        return None
    scheduler = dask.config.get("scheduler", None)
    if isinstance(scheduler, distributed.Client):
        return scheduler
    with contextlib.suppress(ValueError):  # no client exists
        return distributed.get_client() if scheduler in (None, "distributed", "dask.distributed") else None
    return None


def _build_pass_graph(matrix: DaskMatrix, config: _TaskConfig, pass_rows: list[range], widths: list[int]) -> Any:
    """Build a Dask object array of at most MAX_DASK_RESULTS results, which together cover `pass_rows`."""
    array = matrix.array
    if pass_rows != _to_ranges(array.chunks[0]):
        array = dask.array.concatenate([array[rows.start : rows.stop] for rows in pass_rows])
    block_offsets = [rows.start for rows in pass_rows], [points.start for points in _to_ranges(widths)]
    wrapped_results = _map_to_object_blocks(
        array.rechunk((tuple(map(len, pass_rows)), tuple(widths))),
        _reduce_block,
        config=config,
        block_offsets=block_offsets,
    )
    # Combine results pairwise, so that few are in memory at once.
    while wrapped_results.shape[1] > 1:
        wrapped_results = _map_to_object_blocks(
            wrapped_results.rechunk((1, 2), method="tasks"),
            _combine_blocks,
            config=config,
            combine=local_executor.combine_partials,
        )
    if len(widths) > 1:
        wrapped_results = _map_to_object_blocks(wrapped_results, _finalize_block, config=config)
    while wrapped_results.shape[0] > _tuning.MAX_DASK_RESULTS:
        wrapped_results = _map_to_object_blocks(
            wrapped_results.rechunk((2, 1), method="tasks"), _combine_blocks, config=config, combine=_merge_results
        )
    return wrapped_results


def _map_to_object_blocks(array: Any, function: Callable[..., Array], **options: Any) -> Any:
    chunks = tuple((1,) * count for count in array.numblocks)
    return array.map_blocks(function, chunks=chunks, meta=np.empty((0, 0), object), **options)


def _compute_on_cluster(wrapped_results: Any, client: Any, context: ExecutionContext, fraction: float) -> Array:
    persisted = wrapped_results.persist()
    futures = distributed.futures_of(persisted)
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            if future.status != "finished":
                future.result()
            context.report_progress(fraction / len(futures))
        return np.concatenate(client.gather(futures))
    finally:
        client.cancel(futures)
