"""Exact binomial confidence limits and tests. See "A fixed list" in docs/proofs.md."""

import math
from typing import Any

import numpy as np
lazy from scipy.special import betainc, betaincinv

from radc import _tuning
from radc._typing import Array, Floats

N_BISECTIONS = 60  # Enough to shrink a bracket whose endpoints have a ratio of e^100 to float64 precision.


def _deduplicate_counts(n_successes: Floats, n_trials: Any) -> tuple[Floats, Any, Array]:
    """Return the unique (`n_successes`, `n_trials`) pairs as two arrays, and each row's index into them.

    The incomplete beta function is slow, so callers evaluate it once per unique pair.
    """
    if np.ndim(n_trials) == 0:
        unique_successes, inverse = np.unique(n_successes, return_inverse=True)
        return unique_successes, np.full(len(unique_successes), float(n_trials)), inverse
    pairs, inverse = np.unique(n_successes + 1j * n_trials, return_inverse=True)
    return pairs.real, pairs.imag, inverse


def _evaluate_sf(n_successes: Floats, n_trials: Any, probability: Floats | float) -> Floats:
    sf: Floats = betainc(np.maximum(n_successes, 1), n_trials - n_successes + 1, probability)
    return np.where(n_successes > 0, sf, 1.0)


def compute_binomial_sf(n_successes: Floats, n_trials: Any, probability: float) -> Floats:
    """Return P(Binomial(`n_trials`, `probability`) >= `n_successes`)."""
    if len(n_successes) <= _tuning.REPEATED_COUNT_ROWS:
        return _evaluate_sf(n_successes, n_trials, probability)
    n_successes, n_trials, inverse = _deduplicate_counts(n_successes, n_trials)
    return _evaluate_sf(n_successes, n_trials, probability)[inverse]


def compute_lower_endpoints(n_successes: Floats, n_trials: Any, alpha: float) -> Floats:
    """Return the Clopper-Pearson lower limits: the probabilities at which `compute_binomial_sf` equals `alpha`.

    SciPy's `betaincinv` is inaccurate for some arguments, so each result is verified with the survival function.
    """
    unique_successes, n_trials, inverse = _deduplicate_counts(np.maximum(n_successes, 1), n_trials)
    endpoints: Floats = betaincinv(unique_successes, n_trials - unique_successes + 1, alpha * (1 - 2e-11))
    sf_ratio = _evaluate_sf(unique_successes, n_trials, endpoints) / alpha
    is_inaccurate = ~((sf_ratio > 1 - 1e-10) & (sf_ratio <= 1))
    if is_inaccurate.any():
        endpoints[is_inaccurate] = _bisect_sf(unique_successes[is_inaccurate], n_trials[is_inaccurate], alpha)
    return np.where(n_successes > 0, endpoints[inverse], 0.0)


def _bisect_sf(n_successes: Floats, n_trials: Floats, alpha: float) -> Floats:
    """Bisect on a log scale, and return the bracket endpoint at which the survival function is at most `alpha`."""
    neg_log_alpha = -math.log(alpha)
    infeasible = n_successes / n_trials
    # The Chernoff bound shows that the survival function is at most `alpha` here.
    feasible = infeasible * np.exp(-np.sqrt(2 * neg_log_alpha / n_successes) - neg_log_alpha / n_successes)
    for _ in range(N_BISECTIONS):
        midpoint = np.sqrt(feasible) * np.sqrt(infeasible)
        is_feasible = _evaluate_sf(n_successes, n_trials, midpoint) <= alpha
        feasible = np.where(is_feasible, midpoint, feasible)
        infeasible = np.where(is_feasible, infeasible, midpoint)
    return feasible
