"""An asymptotic interval for the true complexity, from random subsets. See "The true complexity" in docs/proofs.md."""

import dataclasses
import math

import numpy as np
lazy from scipy.special import stdtrit

from radc import _kernels, _tuning
from radc._complexity.estimate import Estimate, estimate_complexity
from radc._complexity.function_class import FunctionClass
from radc._complexity.implicit_class import ImplicitClass
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.subset import select_subset
from radc._methods.options import BoundOptions
from radc._reductions.sums import Objective
from radc._typing import Range

NAME = "subsampling"
N_SUBSETS = 32
MIN_POINTS = 20  # The smallest sample size at which the tests check the coverage.
ASSUMPTION = "the sample is large enough for its random halves to show how the complexity varies"


def require_subsets(data: Matrix | ImplicitClass) -> Matrix | FunctionClass:
    """Return `data`, or raise ValueError if subsets of its points cannot be drawn."""
    if isinstance(data, Estimate):
        raise ValueError(
            'method="subsampling" needs the points, which a Complexity of a matrix or of an oracle does not hold: pass '
            'the matrix or the built-in class as values, or use method="rademacher"'
        )
    if _get_matrix(data).is_lazy:
        raise ValueError(
            f'method="subsampling" reads values {N_SUBSETS} more times, so it needs them in memory: call .compute() on '
            'the Dask array, or use method="rademacher"'
        )
    if data.n_points < MIN_POINTS:
        raise ValueError(
            f'method="subsampling" needs at least {MIN_POINTS} points, got {data.n_points}: use method="rademacher"'
        )
    return data


def compute_interval(
    data: Matrix | FunctionClass,
    empirical: Estimate,
    max_influence: float,
    alpha: float,
    options: BoundOptions,
    context: ExecutionContext,
) -> Range:
    """Return confidence limits for the true complexity, each with the asymptotic failure probability `alpha`."""
    complexities = np.array(_compute_subset_complexities(data, empirical, options, context))
    _, standard_error = _kernels.active.compute_mean_and_error(complexities)
    margin = max(0.0, -float(stdtrit(N_SUBSETS - 1, alpha))) * math.sqrt(N_SUBSETS) * standard_error
    point_influence = max_influence / data.n_points
    # No subset shows an event that the sample lacks, whose expected count may be up to ln(1 / alpha).
    return empirical.value - margin - point_influence, empirical.value + margin - math.log(alpha) * point_influence


def _compute_subset_complexities(
    data: Matrix | FunctionClass, empirical: Estimate, options: BoundOptions, context: ExecutionContext
) -> list[float]:
    """Return the complexities of N_SUBSETS random halves of the points of `data`.

    If `empirical` was sampled, so is each subset, with as many draws and its own signs, even where enumeration is
    faster. The spread of the results then includes a Monte Carlo error, which is larger on half of the points.
    """
    method = "monte-carlo" if len(empirical.draws) else "exact"
    objective = Objective(empirical.absolute)
    subset_size = data.n_points // 2
    n_threads = _count_subset_threads(_get_matrix(data), subset_size, options.n_resamples, context)
    subset_workers = context.requested_workers if n_threads == 1 else 1

    def compute_complexity(seed: list[int]) -> float:
        generator = np.random.default_rng(seed)
        points = generator.choice(data.n_points, subset_size, replace=False, shuffle=False)
        points.sort()
        subset: Matrix | FunctionClass
        if isinstance(data, Matrix):
            subset = select_subset(data, data.rows, points)
        else:
            rows = points if data.kind == "kernel" else data.matrix.rows
            subset = dataclasses.replace(data, matrix=select_subset(data.matrix, rows, points))
        subset_context = ExecutionContext(subset_workers, parent_token=context.token)
        estimate = estimate_complexity(
            subset, objective, options.n_resamples, generator, subset_context, method, checks_autocorrelation=False
        )
        context.report_progress(1 / N_SUBSETS)
        return estimate.value

    seeds = np.random.default_rng(options.rng).integers(2**63, size=(N_SUBSETS, 2)).tolist()
    complexities: list[float] = []
    context.start_stage("subsampling")
    context.map_in_order(compute_complexity, seeds, complexities.append, n_threads)
    return complexities


def _count_subset_threads(matrix: Matrix, subset_size: int, n_resamples: int, context: ExecutionContext) -> int:
    """Return the number of subsets to process at once. It is 1 for large subsets, whose kernels are multithreaded."""
    n_entries = matrix.n_functions * subset_size * matrix.density
    if n_entries > _tuning.CONCURRENT_SUBSET_ENTRIES:
        return 1
    work_ns = N_SUBSETS * (n_entries + matrix.n_functions * n_resamples / 8)
    # Copies of the entries, then indices and signs, draws, and the partial states of a tile.
    n_bytes = 32 * n_entries + 64 * (matrix.n_points + n_resamples) + _tuning.MAX_PENDING_TASKS * _tuning.STATE_BYTES
    return min(N_SUBSETS, context.count_threads(work_ns, n_bytes))


def _get_matrix(data: Matrix | FunctionClass) -> Matrix:
    return data if isinstance(data, Matrix) else data.matrix
