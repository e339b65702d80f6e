"""The true complexity, estimated as the mean of the empirical one over simulated samples."""

from collections.abc import Callable

import numpy as np

from radc._complexity.estimate import estimate_complexity
from radc._complexity.function_class import FunctionClass
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._reductions.sums import Objective
from radc._typing import Floats, Seed


def simulate_complexity(
    draw_class: Callable[[np.random.Generator], Matrix | FunctionClass],
    n_samples: int,
    objective: Objective,
    n_resamples: int,
    rng: Seed,
    workers: int | None,
    context: ExecutionContext,
) -> tuple[Floats, int]:
    """Return the complexities of `n_samples` results of `draw_class`, and their common number of points."""
    generator = np.random.default_rng(rng)
    # Signs have their own generator, so the samples do not depend on which of them are enumerated.
    signs_rng = np.random.default_rng(generator.integers(2**63, size=2).tolist())
    samples = np.empty(n_samples)
    point_counts = set()
    context.start_stage("simulating")
    for index in range(n_samples):
        functions = draw_class(generator)
        point_counts.add(functions.n_points)
        if len(point_counts) > 1:
            raise ValueError(f"draw_values must always return the same number of points, got {sorted(point_counts)}")
        with ExecutionContext(workers) as sample_context:
            estimate = estimate_complexity(
                functions, objective, n_resamples, signs_rng, sample_context, checks_autocorrelation=False
            )
        samples[index] = estimate.value
        context.report_progress(1 / n_samples)
    return samples, point_counts.pop()
