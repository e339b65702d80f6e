"""The complexity of a class that is known only through a function that maximizes over it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from radc import _tuning
from radc._complexity.estimate import Estimate
from radc._engine.reduction import split_range
from radc._engine.threads import ExecutionContext
from radc._inputs.arrays import to_array
from radc._reductions.draws import Draws
from radc._reductions.signs import GROUP_DRAWS, RandomSigns
from radc._stats.concentration import compute_max_influence
from radc._typing import Floats, Range, Seed

type Oracle = Callable[[Floats], Any]

ORACLE_ASSUMPTION = "the oracle returns the true maximum, not that of a greedy or approximate search"
ORACLE_ROUNDING = 1e-4  # The relative error that is allowed for, since an oracle may work in float32.


def compute_sigma_from_range(value_range: Range, absolute: bool, n_points: int) -> float:
    """Return a draw's sub-Gaussian sigma by McDiarmid's inequality, from `value_range` alone."""
    return compute_max_influence(value_range, absolute) / math.sqrt(n_points)


def sample_oracle(
    supremum: Oracle,
    n_points: int,
    absolute: bool,
    value_range: Range | None,
    n_draws: int,
    rng: Seed,
    context: ExecutionContext,
) -> Estimate:
    """Estimate the complexity from `n_draws` pairs of opposite sign vectors, which `supremum` gets in batches."""
    signs = RandomSigns(rng)
    draws = np.empty(n_draws)
    batch_size = max(1, min(_tuning.ORACLE_SIGNS // n_points, max(GROUP_DRAWS, n_draws // 100)))
    context.start_stage("sampling")
    for batch in split_range(range(n_draws), batch_size):
        vectors = signs.generate_vectors(batch, n_points)
        opposites = -vectors  # before the oracle can change its argument
        plus = _call_oracle(supremum, vectors, value_range)
        minus = _call_oracle(supremum, opposites, value_range)
        averages = plus / 2 + minus / 2
        if (averages < -ORACLE_ROUNDING * max(np.abs(plus).max(), np.abs(minus).max())).any():
            raise ValueError("supremum must return a maximum, but its values at sigma and -sigma have a negative sum")
        draws[batch.start : batch.stop] = np.maximum(np.maximum(plus, minus) if absolute else averages, 0)
        context.report_progress(len(batch) / n_draws)
    sigma = math.inf if value_range is None else compute_sigma_from_range(value_range, absolute, n_points)
    estimate = Estimate.from_draws(Draws(draws, sigma, None), absolute, n_points)
    estimate.subgaussian_sigma = None if value_range is None else sigma
    estimate.assumption = ORACLE_ASSUMPTION
    estimate.declared_range = value_range
    return estimate


def _call_oracle(supremum: Oracle, signs: Floats, value_range: Range | None) -> Floats:
    """Return `supremum(signs)`. Raise if no class within `value_range` can give that result."""
    sign_means = signs.mean(axis=1)
    maxima = to_array(supremum(signs), "the result of supremum")
    if maxima.dtype.kind not in "biuf":
        raise TypeError(f"supremum must return real numbers, got dtype {maxima.dtype}")
    if maxima.shape != sign_means.shape:
        raise ValueError(
            f"supremum must return one value for each row of signs, shape {sign_means.shape}; got {maxima.shape}"
        )
    maxima = maxima.astype(np.float64)
    if not np.isfinite(maxima).all():
        raise ValueError(f"supremum must return finite values, got {maxima[~np.isfinite(maxima)][0]}")
    if value_range is not None:
        low, high = value_range
        excess = np.abs(maxima - (low / 2 + high / 2) * sign_means) - (high - low) / 2
        if excess.max() > ORACLE_ROUNDING * compute_max_influence(value_range, absolute=True):
            raise ValueError(
                f"supremum returned {maxima[excess.argmax()]}, which no function within value_range {value_range} can "
                "reach for those signs. Is it divided by n_points?"
            )
    return maxima
