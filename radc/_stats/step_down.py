"""Control of the family-wise error rate: the Holm and Romano-Wolf step-down procedures, and a single-step alpha.

The step-down procedures take p-values in ascending order. The resampled statistics are cosines, which Student's t
distribution converts to p-values. See "The winner and a benchmark" and "A correlated list" in docs/proofs.md.
"""

import math
from collections.abc import Iterable

import numpy as np
lazy from scipy.special import stdtr

from radc._typing import Array, Floats

MAX_GROUPS = 16  # The Romano-Wolf procedure steps down through at most this many groups of rows.

type PValueBatch = tuple[Array, Floats]  # The indices of some hypotheses, and their p-values.


def compute_student_sf(t: Floats | float, df: int) -> Floats:
    """Return the survival function at `t` of Student's t distribution with `df` degrees of freedom."""
    return np.asarray(stdtr(df, -t))


def compute_cosine_sf(cosine: Floats, n_columns: int) -> Floats:
    """Return the probability that a random direction's cosine with a fixed one exceeds `cosine`.

    The direction is uniformly distributed in `n_columns` dimensions.
    """
    cosine = np.clip(cosine, -1, 1)
    with np.errstate(divide="ignore"):
        return compute_student_sf(cosine * np.sqrt((n_columns - 1) / ((1 - cosine) * (1 + cosine))), n_columns - 1)


def compute_alpha_from_maxima(maxima: Floats, n_columns: int, delta: float) -> float:
    """Return the alpha per endpoint that gives a family-wise error rate of `delta`.

    `maxima` holds each draw's maximum cosine over the rows.
    """
    rank = math.floor(delta * (1 + 1e-14) * (len(maxima) + 1))  # 1 - 0.9 rounds to slightly less than 0.1
    return float(compute_cosine_sf(np.partition(maxima, -rank)[-rank], n_columns)) if rank else 0.0


def _multiply_by_remaining_count(pvalues: Floats) -> Floats:
    return pvalues * np.arange(len(pvalues), 0, -1)


def _make_monotone(adjusted: Floats) -> Floats:
    return np.minimum(np.maximum.accumulate(adjusted), 1)


def adjust_holm(pvalues: Floats) -> Floats:
    """Return Holm's adjustment of the ascending `pvalues`."""
    return _make_monotone(_multiply_by_remaining_count(pvalues))


def compute_holm_alpha_range(n_hypotheses: int, delta: float) -> tuple[float, float]:
    """Return the lowest and the highest alpha of Holm's procedure, if at most half of `n_hypotheses` are rejected."""
    return delta / n_hypotheses, delta / (n_hypotheses // 2 + 1)


def mark_holm_rejections(batches: Iterable[PValueBatch], is_rejected: Array, n_hypotheses: int, delta: float) -> None:
    """Run Holm's procedure on the two orders of each pair, of which at most one is rejected, and fill `is_rejected`.

    Only the p-values within `compute_holm_alpha_range` are stored. `batches` may omit those above it, and those below
    it that are marked in `is_rejected` by the time it is exhausted.
    """
    min_alpha, max_alpha = compute_holm_alpha_range(n_hypotheses, delta)
    undecided = []
    for indices, pvalues in batches:
        is_rejected[indices[pvalues <= min_alpha]] = True
        is_undecided = (min_alpha < pvalues) & (pvalues <= max_alpha)
        undecided.append((indices[is_undecided].astype(np.int32), pvalues[is_undecided]))
    sorted_pvalues = np.concatenate([np.empty(0), *(pvalues for _, pvalues in undecided)])
    sorted_pvalues.sort()
    n_remaining = n_hypotheses - np.count_nonzero(is_rejected)
    alpha = 0.0
    while (next_alpha := delta / (n_remaining - sorted_pvalues.searchsorted(alpha, "right"))) > alpha:
        alpha = next_alpha
    for indices, pvalues in undecided:
        is_rejected[indices[pvalues <= alpha]] = True


def split_into_groups(n_rows: int) -> Array:
    """Return a group index for each of `n_rows` sorted rows. Groups are contiguous and near-equal, the larger first."""
    n_groups = min(MAX_GROUPS, n_rows)
    return np.repeat(np.arange(n_groups, dtype=np.int8), n_rows // n_groups + (np.arange(n_groups) < n_rows % n_groups))


def adjust_romano_wolf(pvalues: Floats, maxima: Floats, n_columns: int, n_constant: int) -> Floats:
    """Return the Romano-Wolf adjustment of the ascending `pvalues`.

    `maxima[group, draw]` is the draw's maximum cosine over a group of `split_into_groups`. It excludes the `n_constant`
    constant rows, which get the Bonferroni correction.
    """
    groups = split_into_groups(len(pvalues))
    adjusted = np.empty(len(pvalues))
    running_maxima = np.full(maxima.shape[1], -np.inf)
    min_pvalues = np.ones(maxima.shape[1])
    for group in range(groups[-1], -1, -1):
        if group < len(maxima):
            is_larger = maxima[group] > running_maxima
            running_maxima[is_larger] = maxima[group, is_larger]
            min_pvalues[is_larger] = compute_cosine_sf(running_maxima[is_larger], n_columns)
        in_group = groups == group
        n_as_extreme = np.searchsorted(np.sort(min_pvalues), pvalues[in_group], "right")
        adjusted[in_group] = (1 + n_as_extreme) / (len(min_pvalues) + 1)
    return _make_monotone(np.clip(adjusted + n_constant * pvalues, pvalues, _multiply_by_remaining_count(pvalues)))
