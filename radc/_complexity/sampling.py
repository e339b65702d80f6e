"""The Monte Carlo interval of some draws, and sampling until that interval meets a tolerance.

See "The Monte Carlo error" in docs/proofs.md.
"""

import bisect
import os
import warnings

import numpy as np

from radc import _kernels, _tuning
from radc._engine.reduction import round_up
from radc._reductions.draws import Draws, Sampler
from radc._reductions.signs import PILOT_DRAWS, ROUND_DRAWS
from radc._stats import monte_carlo
from radc._typing import Range

MAX_RTOL_DRAWS = monte_carlo.MAX_PLANNED_DRAWS
RTOL_ALPHA = (1 - 0.95) / 2  # The same bits as in the default `confidence_interval()`.
PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__)) + os.sep


def compute_draw_interval(draws: Draws, alpha: float, min_value: float) -> Range:
    """Return confidence limits for the expectation of `draws`, which is known to be at least `min_value`."""
    low, high = monte_carlo.compute_interval(draws.draws, draws.subgaussian_sigma, alpha, draws.planned_draws)
    return max(low, min_value), max(high, min_value)


def sample_to_tolerance(sample: Sampler, min_draws: int, rtol: float, min_value: float) -> Draws:
    """Return at least `min_draws` draws, and enough that the 95% interval is within `rtol` of their mean.

    A pilot run fixes the number of draws for which the interval is tuned. The interval then holds after every whole
    round, so it is valid to stop at the first one that is narrow enough.
    """
    pilot = sample(PILOT_DRAWS)
    n_planned = monte_carlo.estimate_draw_count(pilot.draws, pilot.subgaussian_sigma, rtol, ROUND_DRAWS)
    draws = np.empty(0)

    def select_first_draws(count: int) -> Draws:
        return pilot._replace(draws=draws[:count].copy(), planned_draws=n_planned)

    def is_within_tolerance(count: int) -> bool:
        value, _ = _kernels.active.compute_mean_and_error(draws[:count])
        low, high = compute_draw_interval(select_first_draws(count), RTOL_ALPHA, min_value)
        return max(value - low, high - value) <= rtol * abs(value)

    first_unchecked = round_up(min_draws, ROUND_DRAWS)
    target_count = round_up(max(min_draws, min(n_planned / 4, MAX_RTOL_DRAWS)), ROUND_DRAWS)
    while True:
        draws = np.concatenate([draws, sample(range(len(draws), target_count)).draws])
        if is_within_tolerance(target_count):
            counts = range(first_unchecked, target_count + 1, ROUND_DRAWS)
            return select_first_draws(counts[bisect.bisect_left(counts[:-1], True, key=is_within_tolerance)])
        if target_count >= MAX_RTOL_DRAWS:
            low, high = compute_draw_interval(select_first_draws(target_count), RTOL_ALPHA, min_value)
            message = (
                f"rtol={rtol} was not reached within the cap of {MAX_RTOL_DRAWS} draws: after {target_count} draws the "
                f"95% interval is [{low:.6g}, {high:.6g}]. It is valid, but wider than requested"
            )
            warnings.warn(message, RuntimeWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))
            return select_first_draws(target_count)
        first_unchecked = target_count + ROUND_DRAWS
        target_count = min(round_up(target_count * _tuning.DRAWS_GROWTH, ROUND_DRAWS), MAX_RTOL_DRAWS)
