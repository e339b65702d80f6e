"""Range limits extrapolated from each function's tails, for use where `value_range` has no finite limit.

The constants are tuned on simulations. See "With no range" under "A correlated list" and under "The winner and a
benchmark" in docs/proofs.md.
"""

import dataclasses
import math

import numpy as np

from radc._methods.fixed_list.marginal_tests import Extrapolated
from radc._methods.options import HIGH, LOW, BoundOptions
from radc._methods.sample_statistics import MatrixStatistics
from radc._reductions.moments import Moments
from radc._reductions.standardize import Tails, find_tails, standardize_rows
from radc._stats import effective_size, gaffke
from radc._typing import Array, Floats

MIN_POINTS = 30  # Fewer points cannot estimate a function's tails or its correlation with other functions.
ROUNDING_NOISE = 2.0**-33  # The relative error that cancellation in a few operations can leave in a constant row.


def has_too_few_points(moments: Moments) -> Array:
    """Return a mask of the rows of `moments` that have fewer than `MIN_POINTS` observed points."""
    return np.broadcast_to(moments.n_points < MIN_POINTS, moments.mean.shape)


def mark_degenerate_rows(statistics: MatrixStatistics, options: BoundOptions) -> MatrixStatistics:
    """Return `statistics` with `sd` set to 0 in the rows that have too few points.

    If the range in `options` is unbounded, also mark the nearly constant rows. Their rounding noise would otherwise be
    mistaken for a tiny, precisely estimated spread.
    """
    moments = statistics.moments
    is_constant = has_too_few_points(moments)
    if math.isinf(options.width):
        magnitudes = (statistics.undifferenced or moments).compute_magnitudes()
        if statistics.baseline is not None:
            magnitudes = np.maximum(magnitudes, np.fmax.reduce(np.abs(statistics.baseline.values), initial=0))
        half_ranges = (moments.low_score + moments.high_score) * (moments.sd / 2)
        is_constant = is_constant | (half_ranges <= ROUNDING_NOISE / 2 * magnitudes)
    return dataclasses.replace(statistics, moments=moments._replace(sd=np.where(is_constant, 0, moments.sd)))


def compute_tails(statistics: MatrixStatistics) -> Tails:
    """Compute the tail statistics of the standardized rows, in one pass over `statistics.matrix`."""
    return find_tails(standardize_rows(statistics.matrix, statistics.moments, statistics.baseline), statistics.context)


def extrapolate_value_limits(moments: Moments, tails: Tails) -> Extrapolated:
    """Extrapolate a limit on each side from `moments` and `tails`.

    It is infinite for a constant or outlier-dominated row.
    """
    return {
        LOW: gaffke.extrapolate_limit(moments.low_score, tails.below, len(moments.mean)),
        HIGH: gaffke.extrapolate_limit(moments.high_score, tails.above, len(moments.mean)),
    }


def extrapolate_difference_limits(moments: Moments, tails: Tails, sds: Floats) -> Extrapolated:
    """Extrapolate symmetric limits for differences whose standard deviations, in the data's units, are `sds`.

    Either tail may be the heavy one, so both sides get the farther limit. A spike that occurs in several differences
    may be absent from the others by chance, so every limit is at least as far from the mean as that spike.
    """
    with np.errstate(all="ignore"):
        max_deviations = np.maximum(moments.low_score, moments.high_score) * sds
        shared_spike = effective_size.find_shared_value(max_deviations, tails.spike_fraction)
        limits = np.fmax(np.maximum(*extrapolate_value_limits(moments, tails).values()), shared_spike / sds)
    return {LOW: limits, HIGH: limits}
