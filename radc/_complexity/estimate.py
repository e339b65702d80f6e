"""The main computation: the empirical complexity of a matrix or a built-in class, by enumeration or by sampling."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from radc import _kernels
from radc._complexity.function_class import FunctionClass, prepare_class
from radc._complexity.sampling import compute_draw_interval, sample_to_tolerance
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.labels import is_time_index
from radc._reductions import exact
from radc._reductions.autocorrelation import Autocorrelation, start_autocorrelation_check
from radc._reductions.draws import Draws, Sampler, sample_draws
from radc._reductions.signs import RandomSigns
from radc._reductions.sums import Objective
from radc._typing import Floats, Range, Seed


@dataclass(slots=True, kw_only=True)
class Estimate:
    """An empirical complexity, with everything that a bound needs in place of the matrix. `Complexity` wraps it."""

    value: float
    standard_error: float
    draws: Floats  # Empty if the value is exact.
    subgaussian_sigma: float | None  # The square root of a draw's variance proxy. None for an oracle with no range.
    planned_draws: int | None = None  # With `rtol`, the number of draws for which the interval is tuned.
    absolute: bool
    max_offset: float | None = None  # None unless it is weighted.

    n_points: int
    n_functions: int | None = None  # None for a built-in class or an oracle.
    class_name: str | None = None
    n_patterns: int | None = None  # An upper bound on the number of patterns of a built-in 0/1 class.
    assumption: str | None = None  # What the value rests on, if radc could not check it.

    declared_range: Range | None = None  # The range that the dtype implies, or that an oracle was given.
    data_range: Range | None = None  # The values reach at least this low and this high. None for an oracle.
    range_tolerance: float = 0.0  # By this fraction a ball's values may exceed a range that contains `data_range`.
    has_time_index: bool = False
    autocorrelation: Autocorrelation | None = None
    is_streamed: bool = False  # Its number of points may have been chosen from the data.

    @classmethod
    def from_draws(cls, draws: Draws, absolute: bool, n_points: int) -> Self:
        value, standard_error = _kernels.active.compute_mean_and_error(draws.draws)
        return cls(
            value=value,
            standard_error=0.0 if draws.subgaussian_sigma == 0 else standard_error,  # even one draw is then exact
            draws=draws.draws,
            subgaussian_sigma=draws.subgaussian_sigma,
            planned_draws=draws.planned_draws,
            absolute=absolute,
            n_points=n_points,
            data_range=draws.data_range,
        )

    def compute_mc_interval(self, alpha: float) -> Range:
        """Return confidence limits for the Monte Carlo error, each of which fails with probability `alpha`."""
        if not len(self.draws):
            return self.value, self.value
        if self.subgaussian_sigma is None:
            raise ValueError("a rigorous interval needs the range of the values: pass value_range to oracle_complexity")
        draws = Draws(self.draws, self.subgaussian_sigma, None, self.planned_draws)
        return compute_draw_interval(draws, alpha, self.max_offset or 0.0)


def estimate_complexity(
    functions: Matrix | FunctionClass,
    objective: Objective,
    n_resamples: int,
    rng: Seed,
    context: ExecutionContext,
    method: str = "auto",
    rtol: float | None = None,
    center: Floats | None = None,
    checks_autocorrelation: bool = True,
) -> Estimate:
    """Enumerate the signs if `method` is "exact", or if it is "auto" and that is fast. Otherwise sample them.

    `center` is the mean of the center rows, if an earlier pass found it. The autocorrelation check never raises here:
    its outcome stays in the estimate, for the bounds.
    """
    matrix = functions if isinstance(functions, Matrix) else functions.matrix
    has_time_index = is_time_index(matrix.point_names)
    # With a time index the bounds require `autocorrelated`, and never use the outcome of the check.
    needs_check = checks_autocorrelation and not has_time_index
    fused_reductions, finish_check = start_autocorrelation_check(matrix) if needs_check else ((), None)

    # Choose between enumerating a matrix and calling a sampler.
    source: Matrix | Sampler
    sorter = None
    if isinstance(functions, FunctionClass):
        source, sorter = prepare_class(functions, objective, n_resamples, rng, context, method, fused_reductions)
    elif method == "exact" or (method == "auto" and exact.should_enumerate(matrix, objective, n_resamples)):
        source = matrix
    else:
        source = functools.partial(sample_draws, matrix, objective, RandomSigns(rng), context, center, fused_reductions)

    # Run the reduction.
    max_offset = None if objective.offsets is None else float(objective.offsets.max())
    min_value = max_offset or 0.0
    if isinstance(source, Matrix):
        value, data_range = exact.enumerate_signs(source, objective, context, center)
        estimate = Estimate(
            value=max(value, min_value),  # only rounding could make it lower
            standard_error=0.0,
            draws=np.empty(0),
            subgaussian_sigma=0.0,
            absolute=objective.absolute,
            n_points=matrix.n_points,
            data_range=data_range,
        )
    else:
        draws = (
            source(range(n_resamples)) if rtol is None else sample_to_tolerance(source, n_resamples, rtol, min_value)
        )
        estimate = Estimate.from_draws(draws, objective.absolute, matrix.n_points)

    # Record what the bounds need to know of the input.
    estimate.max_offset = max_offset
    estimate.n_functions = functions.n_functions
    estimate.declared_range = functions.declared_range
    estimate.has_time_index = has_time_index
    estimate.autocorrelation = finish_check() if finish_check else None
    if isinstance(functions, FunctionClass):
        estimate.class_name = functions.name
        estimate.n_patterns = None if sorter is None else sorter.count_patterns(functions.kind)
        estimate.assumption = functions.assumption
        estimate.range_tolerance = functions.range_tolerance
        estimate.data_range = functions.declared_range or estimate.data_range
    return estimate
