"""The endpoints of confidence intervals, as the methods return them."""

from typing import NamedTuple

import numpy as np

from radc._methods.options import HIGH, LOW, BoundOptions, Side, get_limit
from radc._reductions.moments import Moments
from radc._typing import Floats, Range


class Endpoints(NamedTuple):
    """One confidence limit per function, for each requested side."""

    by_side: dict[Side, Floats]
    notes: tuple[str, ...] = ()  # Caveats to report in the result.


def compute_distance_to(moments: Moments, side: Side, point: Floats | float) -> Floats:
    """Return the signed distance from each mean to `point`, positive if `point` lies on `side` of the mean."""
    with np.errstate(over="ignore"):
        differences = (point - moments.mean) - moments.residual
    return differences if side == HIGH else -differences


def shift_means(moments: Moments, side: Side, margins: Floats | float) -> Floats:
    """Shift the means toward `side` by `margins`, and round outward."""
    with np.errstate(over="ignore"):
        shifts = moments.residual + margins if side == HIGH else moments.residual - margins
        return np.nextafter(moments.mean + shifts, side * np.inf)


def compute_endpoints_at_radius(moments: Moments, options: BoundOptions, radius: float) -> Endpoints:
    """Return endpoints at the distance `radius` from every mean, on each of `options.sides`."""
    return Endpoints({side: shift_means(moments, side, radius) for side in options.sides})


def to_intervals(endpoints: Endpoints, limits: Range) -> tuple[Floats, Floats]:
    """Clip `endpoints` to `limits`, and return (lower, upper). A side that was not requested gets the range limit."""
    clipped = {side: np.minimum(np.maximum(values, limits[0]), limits[1]) for side, values in endpoints.by_side.items()}
    for side in (LOW, HIGH):
        if side not in clipped:
            clipped[side] = np.full_like(next(iter(clipped.values())), get_limit(limits, side))
    return clipped[LOW], clipped[HIGH]


def compute_max_margin(endpoints: Endpoints, moments: Moments, limits: Range) -> float:
    """Return the maximum distance from a mean to one of its `endpoints`, after clipping to `limits`."""
    low, high = to_intervals(endpoints, limits)
    return max(
        float(compute_distance_to(moments, side, low if side == LOW else high).max()) for side in endpoints.by_side
    )
