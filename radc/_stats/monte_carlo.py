"""A Catoni-style confidence interval for the draws' expectation. See "The Monte Carlo error" in docs/proofs.md.

Draws form independent groups, and any three draws of one group are independent. `subgaussian_sigma` is the square root
of a draw's sub-Gaussian variance proxy. The loops are in src/stats/catoni.pxi.
"""

import math

import numpy as np

from radc import _kernels
from radc._typing import Floats, Range

ALPHA_FRACTION_VARIANCE = 0.05  # Each confidence limit of the variance gets this fraction of alpha, the mean the rest.
MAX_VARIANCE = 0.5  # The maximum variance of `draw / subgaussian_sigma`.
MAX_FOURTH_MOMENT = 4.0  # The maximum fourth moment, on the same scale.
MAX_PLANNED_DRAWS = 2**23


def compute_interval(draws: Floats, subgaussian_sigma: float, alpha: float, planned_draws: int | None = None) -> Range:
    """Return confidence limits for the expectation of `draws`, each with failure probability `alpha`.

    If `planned_draws` is given, the limits hold simultaneously after every whole number of rounds.
    """
    mean, _ = _kernels.active.compute_mean_and_error(draws)
    if subgaussian_sigma == 0:
        return mean, mean
    if math.isinf(mean) or math.isinf(subgaussian_sigma):  # a difference of finite floats can overflow
        return -math.inf, math.inf
    solve_interval = _kernels.active.solve_catoni_interval
    counts, sums, squares = _kernels.active.compute_group_moments(draws, mean, subgaussian_sigma)
    min_variance = 2 * math.sqrt(-math.log(ALPHA_FRACTION_VARIANCE * alpha) / (planned_draws or len(draws)))
    variances = {MAX_VARIANCE}
    if min_variance < MAX_VARIANCE and len(draws) > len(counts):
        variance_interval = solve_interval(
            squares, counts - 1, MAX_FOURTH_MOMENT, ALPHA_FRACTION_VARIANCE * alpha, planned_draws or 0
        )
        variances = {min(max(endpoint, min_variance), MAX_VARIANCE) for endpoint in variance_interval}
    # Limits tuned to a data-dependent variance are not valid, so cover both endpoints of the variance's interval.
    mean_alpha = (1 - 2 * ALPHA_FRACTION_VARIANCE) * alpha
    intervals = [solve_interval(sums, counts, variance, mean_alpha, planned_draws or 0) for variance in variances]
    lows, highs = zip(*intervals, strict=True)
    low = math.nextafter(mean + subgaussian_sigma * min(lows), -math.inf)
    high = math.nextafter(mean + subgaussian_sigma * max(highs), math.inf)
    return low, high


def estimate_draw_count(pilot: Floats, subgaussian_sigma: float, rtol: float, min_draws: int) -> int:
    """Estimate from the `pilot` draws how many draws bring the 95% confidence limits within `rtol` of the mean."""
    n_draws = min_draws
    if subgaussian_sigma > 0:
        mean = float(np.mean(pilot / subgaussian_sigma))
        variance = float(np.var(pilot / subgaussian_sigma))
        tolerance = rtol * abs(mean)
        while n_draws < MAX_PLANNED_DRAWS and math.sqrt(8 * (variance + 5 / math.sqrt(n_draws)) / n_draws) > tolerance:
            n_draws *= 2
    return n_draws
