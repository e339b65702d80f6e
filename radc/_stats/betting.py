"""A union bound over a class's patterns on the sample, valid for sufficiently small bets.

See "The counting bound" in docs/proofs.md. src/stats/counting.pxi solves its equation.
"""

import math

from radc import _kernels
from radc._typing import Floats, KernelRunner

# The theorem needs bets <= sqrt(2) - 1, or 1 - 1/sqrt(2) for differences. It is known to fail only above 1/2.
MAX_BET = 0.4142
MAX_BET_ON_DIFFERENCES = 0.2928


def count_bets(max_bet: float, n_points: int, alpha: float) -> int:
    """Return the number of bets, which halve from `max_bet` down to about the optimal bet for a fair coin.

    The count must not depend on the data.
    """
    return 1 + max(0, math.floor(math.log2(max_bet * math.sqrt(n_points / (8 * (2 - math.log(alpha)))))))


def compute_margins(
    distance_to_limit: Floats,
    sd: Floats,
    n_points: int,
    n_patterns: int,
    alpha: float,
    max_bet: float,
    run_kernel: KernelRunner,
) -> Floats:
    """Return each row's upper confidence limit minus its sample mean, for a class with `n_patterns` patterns.

    `distance_to_limit` is the upper range limit minus the sample mean. It, `sd` and the result are in units of the
    range's width.
    """
    log_wealth = math.log(n_patterns) - math.log(alpha)
    n_bets = count_bets(max_bet, n_points, alpha)
    kernel = _kernels.active.RowSolver("counting_margin", distance_to_limit, sd, n_points, log_wealth, max_bet, n_bets)
    return run_kernel(kernel)
