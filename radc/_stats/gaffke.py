"""Gaffke's bound on one mean, computed from five sample statistics and an upper range limit.

Distances are measured from the sample mean, in units of its distance to the range limit. See "A fixed list" in
docs/proofs.md. src/stats/gaffke.pxi solves the equations.
"""

import math
from typing import NamedTuple

import numpy as np

from radc import _kernels
from radc._typing import Floats, KernelRunner

MIN_TAIL_POINTS = 3  # No limit is extrapolated from a tail with fewer effective points.
TAIL_EXTRAPOLATION_FACTOR = 40  # Controls how far beyond the maximum a limit lies. Tuned on simulations.


class Shape(NamedTuple):
    """Each row's statistics. The scores are the extremes' distances from the mean in standard deviations.

    Both scores are 0 for a constant row.
    """

    sd: Floats
    skewness: Floats
    low_score: Floats
    high_score: Floats
    n_points: Floats | int


def compute_margins(shape: Shape, alpha: float, run_kernel: KernelRunner) -> Floats:
    """Return each row's upper confidence limit minus its sample mean, with failure probability `alpha`."""
    return run_kernel(_kernels.active.RowSolver("gaffke_margin", *shape, -math.log(alpha)))


def compute_pvalues(shape: Shape, null_distance: Floats, run_kernel: KernelRunner) -> Floats:
    """Return the p-values against a true mean that is at least `null_distance` above the sample mean."""
    return run_kernel(_kernels.active.RowSolver("gaffke_pvalue", *shape, null_distance))


def extrapolate_limit(high_score: Floats, tail_count: Floats, n_rows: int) -> Floats:
    """Return an extrapolated upper range limit, in standard deviations above the mean.

    It is a multiple of the row's maximum, `high_score`. The factor increases as `tail_count`, the effective number of
    points in the row's excess over its mean, decreases. The limit is infinite if `tail_count` is below
    `MIN_TAIL_POINTS`.
    """
    has_enough_points = tail_count >= MIN_TAIL_POINTS * (1 - 1e-9)  # three equal points must count as three
    exponent = 1 / np.where(has_enough_points, tail_count, 1)
    return np.where(has_enough_points, high_score * (TAIL_EXTRAPOLATION_FACTOR * n_rows) ** exponent, np.inf)


def compute_min_pvalue(n_points: Floats | int) -> Floats:
    """Return the minimum p-value of a sign test on `n_points` points.

    It is the floor for p-values that use an extrapolated limit, because the true distribution may exceed that limit.
    """
    return np.asarray(np.exp2(-np.minimum(n_points, 1074.0)))  # 2^-1074 is the smallest float64
