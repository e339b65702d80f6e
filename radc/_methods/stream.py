"""The state of a Stream, and its bounds. See "Points that keep arriving" in docs/proofs.md."""

import bisect
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

import numpy as np

from radc._complexity.estimate import Estimate
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.matrix import BOOL_RANGE
from radc._methods.dispatch import build_bounds, build_result_fields
from radc._methods.options import BoundOptions
from radc._methods.preconditions import InputDescription, check_preconditions, describe_input
from radc._methods.protocols import ProvedMethod
from radc._methods.registry import METHODS
from radc._methods.sample_statistics import SampleStatistics
from radc._methods.stream_buffer import BatchBuffer
from radc._methods.stream_subsample import StreamSubsample
from radc._reductions.autocorrelation import find_autocorrelation, select_checked_rows
from radc._reductions.moments import Moments, require_resolvable_means, require_within, require_zero_one
from radc._reductions.signs import RandomSigns
from radc._reductions.streaming import RunningSums
from radc._results.bounds import Bounds, MaxDeviation
from radc._validation import MAX_POINTS, require_range


class StreamConfig(NamedTuple):
    """The settings of a stream, which are fixed before it receives any data."""

    options: BoundOptions
    method_name: str  # A key of METHODS, since a module cannot be pickled.
    looks: tuple[int, ...]
    has_range: bool  # Without a value_range, the batches must be bool.
    workers: int | None

    @property
    def method(self) -> ProvedMethod:
        return cast(ProvedMethod, METHODS[self.method_name])

    def get_last_look(self, n_points: int) -> int:
        """Return the largest look that is at most `n_points`, or 0 if there is none."""
        n_reached = bisect.bisect_right(self.looks, n_points)
        return self.looks[n_reached - 1] if n_reached else 0

    def get_notes(self, n_points: int) -> tuple[str, ...]:
        if n_points < self.looks[-1]:
            return ()
        return (f"The last look, at {self.looks[-1]} points, has passed, so the bounds will not change again.",)


class LookStatistics(NamedTuple):
    """The statistics of the points up to one look."""

    moments: Moments
    complexity: Estimate | None


class StreamState(NamedTuple):
    """The state of a stream. Updates return a new one, so a failed or interrupted update leaves the old one intact."""

    running: RunningSums
    subsample: StreamSubsample | None  # None after the last look that needs the autocorrelation check.
    buffer: BatchBuffer = BatchBuffer()
    labels: Sequence[Hashable] = range(0)
    is_bool: bool = False
    last_look: LookStatistics | None = None

    @property
    def n_points(self) -> int:
        return self.running.n_points + self.buffer.n_points


def create_state(options: BoundOptions) -> StreamState:
    running = RunningSums(RandomSigns(options.rng), options.n_resamples)
    return StreamState(running, StreamSubsample() if options.autocorrelated is None else None)


def add_batch(state: StreamState, config: StreamConfig, batch: Matrix) -> StreamState:
    """Validate `batch`, and return `state` with it buffered or accumulated."""
    n_previous_points = state.n_points
    state = _validate_batch(state, config, batch)
    last_look = config.get_last_look(n_previous_points + batch.n_points)
    check_preconditions(describe_input(batch)._replace(n_points=last_look), config.options)
    state_bytes = 8 * config.options.n_resamples * batch.n_functions
    small_batch = BatchBuffer.from_batch(batch, config.options.limits, state_bytes, config.options.needs_zero_one)
    if small_batch is None:
        state = _accumulate_batch(flush_buffer(state, config), config, batch)
    else:
        state = _append_to_buffer(state, config, small_batch)
    if state.subsample is None:
        return state
    subsample = state.subsample.append_batch(batch, n_previous_points)
    return state._replace(subsample=_check_looks(subsample, config, batch, n_previous_points))


def _check_looks(
    subsample: StreamSubsample, config: StreamConfig, batch: Matrix, n_previous_points: int
) -> StreamSubsample | None:
    """Run the autocorrelation check at each look that `batch` passes. Return None if no later look needs it."""
    start_index = bisect.bisect_right(config.looks, n_previous_points)
    end_index = bisect.bisect_right(config.looks, n_previous_points + batch.n_points)
    previous_look = config.get_last_look(n_previous_points)
    for look in config.looks[start_index:end_index]:
        if subsample.has_points_in(range(previous_look, look)):
            autocorrelation = find_autocorrelation(
                batch, subsample.iterate_subsamples(select_checked_rows(batch), look)
            )
            check_preconditions(InputDescription(look, autocorrelation=autocorrelation), config.options)
        if subsample.is_complete_at(look) or look == config.looks[-1]:
            return None
        previous_look = look
    return subsample


def commit_state(state: StreamState) -> StreamState:
    """Mark `state` as the one that a failed update must leave intact."""
    return state._replace(running=state.running._replace(is_committed=True))


def flush_buffer(state: StreamState, config: StreamConfig) -> StreamState:
    """Accumulate the buffered batches of `state`."""
    if not state.buffer.batches:
        return state
    return _accumulate_batch(state._replace(buffer=BatchBuffer()), config, state.buffer.concatenate_batches())


def _validate_batch(state: StreamState, config: StreamConfig, batch: Matrix) -> StreamState:
    """Raise unless `batch` has the stream's functions, and return `state` with any metadata that it sets.

    The first batch sets the number of functions and the dtype. The first batch with labels sets the labels.
    """
    labels = batch.labels
    if not state.n_points:
        require_range(config.options.value_range if config.has_range else batch.declared_range)
        running = state.running._replace(range_limits=config.options.get_counted_values(batch.declared_range))
        state = state._replace(running=running, labels=labels, is_bool=batch.is_bool)
    if len(labels) != len(state.labels):
        raise ValueError(f"batch must have the stream's {len(state.labels)} functions, got {len(labels)} (check axis)")
    if state.is_bool and not batch.is_bool:
        raise TypeError(f"batch must be bool, as the first was, got dtype {batch.dtype}: convert it with .astype(bool)")
    if state.n_points + batch.n_points > MAX_POINTS:
        raise ValueError(f"a Stream takes at most {MAX_POINTS:,} points, got {state.n_points + batch.n_points:,}")
    if isinstance(state.labels, range):  # no batch has had labels yet
        return state._replace(labels=labels)
    if not isinstance(labels, range) and labels != state.labels:
        for index, (expected_label, batch_label) in enumerate(zip(state.labels, labels, strict=True)):
            if str(expected_label) != str(batch_label):  # Arrow and Polars convert labels to strings
                raise ValueError(
                    f"batch must have the stream's labels in the same order, but {batch.describe_function(index)} "
                    f"should be {expected_label!r}"
                )
    return state


def _append_to_buffer(state: StreamState, config: StreamConfig, small_batch: BatchBuffer) -> StreamState:
    if not state.buffer.can_append(small_batch):
        state = flush_buffer(state, config)
    state = state._replace(buffer=state.buffer.append_buffer(small_batch))
    return flush_buffer(state, config) if state.buffer.is_full else state


def _accumulate_batch(state: StreamState, config: StreamConfig, batch: Matrix) -> StreamState:
    """Add `batch` to the running sums, split at the last look that it reaches: the guarantee covers only looks."""
    n_before_look = max(0, config.get_last_look(state.n_points + batch.n_points) - state.n_points)
    with ExecutionContext(config.workers) as context:
        if n_before_look:
            state, moments = _add_points(state, config, batch, batch.points[:n_before_look], context)
            needs_complexity = config.method.REQUIRED_OBJECTIVE is not None
            state = state._replace(
                last_look=LookStatistics(moments, compute_complexity(state) if needs_complexity else None)
            )
        if n_before_look < batch.n_points:
            state, _ = _add_points(state, config, batch, batch.points[n_before_look:], context)
    return state


def _add_points(
    state: StreamState, config: StreamConfig, batch: Matrix, points: range, context: ExecutionContext
) -> tuple[StreamState, Moments]:
    running = state.running.append_points(batch, points, context)
    moments = running.compute_moments()
    require_within(batch, moments, config.options.value_range, context)
    if config.options.needs_zero_one:
        require_zero_one(batch, moments, context)
    require_resolvable_means(batch, moments)
    return state._replace(running=running), moments


def compute_complexity(state: StreamState) -> Estimate:
    """Estimate the complexity on the accumulated points of `state`, excluding buffered ones."""
    estimate = Estimate.from_draws(state.running.compute_draws(), False, state.running.n_points)
    estimate.n_functions = len(state.labels)
    estimate.is_streamed = True
    return estimate


def _build_statistics(look: LookStatistics, is_bool: bool, context: ExecutionContext) -> SampleStatistics:
    return SampleStatistics(
        moments=look.moments,
        n_points=look.moments.n_points,
        declared_range=BOOL_RANGE if is_bool else None,
        complexity=look.complexity,
        context=context,
    )


def compute_last_bounds(state: StreamState, config: StreamConfig) -> Bounds:
    method = config.method
    n_functions = len(state.labels)
    if state.last_look is None:
        low, high = config.options.limits
        return Bounds(
            mean=np.full(n_functions, math.nan),
            low=np.full(n_functions, low),
            high=np.full(n_functions, high),
            labels=state.labels,
            n_points=0,
            n_observed=np.zeros(n_functions, np.int64),
            **build_result_fields(method, config.options, None),
        )
    with ExecutionContext(config.workers) as context:
        statistics = _build_statistics(state.last_look, state.is_bool, context)
        endpoints = method.compute_endpoints(statistics, config.options)
    endpoints = endpoints._replace(notes=endpoints.notes + config.get_notes(statistics.n_points))
    return build_bounds(endpoints, statistics, method, config.options, state.labels)


def compute_last_deviation(state: StreamState, config: StreamConfig) -> MaxDeviation:
    method = config.method
    look = state.last_look
    bound = config.options.width
    if look is not None:
        with ExecutionContext(config.workers) as context:
            bound = method.compute_deviation_bound(_build_statistics(look, state.is_bool, context), config.options)
    n_points = 0 if look is None else look.moments.n_points
    estimate = None if look is None else look.complexity
    return MaxDeviation(
        bound=bound,
        n_functions=len(state.labels),
        n_points=n_points,
        **build_result_fields(method, config.options, estimate, config.get_notes(n_points)),
    )
