"""Concentration inequalities that bound the true complexity, and from it the deviations and the excess risk.

See "The true complexity" and "The Rademacher bound" in docs/proofs.md.
"""

import math
from collections.abc import Callable

from radc._typing import Range


def _find_convex_root(function: Callable[[float], float], derivative: Callable[[float], float], x: float) -> float:
    """Find a root of the convex `function` by Newton's method.

    From an `x` at which `function` is positive, the iterates approach the root without crossing it.
    """
    while (value := function(x)) > 0 and abs(step := value / derivative(x)) > 1e-15 * abs(x):
        x -= step
    return x


def compute_max_influence(value_range: Range, absolute: bool) -> float:
    """Return the maximum that one point in `value_range` can add to m times the empirical complexity."""
    low, high = value_range
    return max(abs(low), abs(high)) if absolute else (high - low) / 2


def compute_true_complexity_endpoint(
    value: float, side: int, beta: float, width: float, n_points: int, alpha: float
) -> float:
    """Return a confidence limit for the true complexity, with failure probability `alpha`.

    It is the tighter of McDiarmid's inequality and the inequality for self-bounding functions. `value` is the empirical
    complexity, `beta` is one point's maximum influence, and `side` is 1 for the upper limit or -1 for the lower.
    """
    radius = min(beta, width) * math.sqrt(-math.log(alpha) / (2 * n_points))
    self_bounding_term = beta * (-math.log(alpha) / n_points)
    if radius == 0 or value == math.inf:
        return value
    if value <= 1e-200 * self_bounding_term:
        return min(value + radius, self_bounding_term) if side > 0 else 0.0
    ratio = self_bounding_term / value

    def compute_residual(x: float) -> float:  # x = ln(true / empirical)
        return math.expm1(x) - x - ratio

    if side > 0:
        log_ratio = _find_convex_root(compute_residual, math.expm1, math.log1p(ratio + math.sqrt(2 * ratio)))
        return min(value + radius, value * math.exp(log_ratio))
    log_ratio = _find_convex_root(compute_residual, math.expm1, -ratio - math.sqrt(2 * ratio))
    return max(value - radius, value * math.exp(log_ratio))


def compute_variance_bound(sample_variance: float, n_points: int, alpha: float) -> float:
    """Return an upper confidence limit for the maximum true variance of variables in [0, 1].

    It applies Hoeffding's bound for U-statistics to `sample_variance`.
    """
    if n_points == 1:
        return 0.25
    observed = 2 * sample_variance * n_points / (n_points - 1)

    def compute_residual(q: float) -> float:
        """Return KL(`observed`, `q`) minus its critical value, in a form that is accurate for `q` near `observed`."""
        success_term = -observed * math.log1p((q - observed) / observed) if observed > 1e-300 else 0.0
        return success_term + (1 - observed) * math.log1p((q - observed) / (1 - q)) + math.log(alpha) / (n_points // 2)

    if observed >= 0.5 or compute_residual(0.5) <= 0:
        return 0.25
    return _find_convex_root(compute_residual, lambda q: (q - observed) / (q * (1 - q)), 0.5) / 2


def compute_deviation_bound(complexity: float, variance: float, n_points: int, alpha: float) -> float:
    """Return the one-sided deviation bound for values in [0, 1]: the tighter of Bousquet's and McDiarmid's.

    `complexity` and `variance` are upper bounds on the true complexity and on every true variance.
    """
    rate = -math.log(alpha) / n_points
    bousquet = math.sqrt(2 * (variance + 4 * complexity) * rate) + rate / 3
    return min(1.0, 2 * complexity + min(bousquet, math.sqrt(rate / 2)))


def compute_mcdiarmid_bound(complexity: float, width: float, n_points: int, alpha: float) -> float:
    """Return twice the empirical `complexity`, plus McDiarmid's term for bounded differences of 3 * `width` / m."""
    return 2 * complexity + width * (3 * math.sqrt(-math.log(alpha) / (2 * n_points)))
