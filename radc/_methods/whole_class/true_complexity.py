"""An interval for the complexity with respect to the distribution. See "The true complexity" in docs/proofs.md."""

import math

from radc._complexity.implicit_class import ImplicitClass
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._methods.options import HIGH, LOW, BoundOptions, Side, get_limit
from radc._methods.protocols import build_guarantee_fields
from radc._methods.sample_statistics import compute_statistics, read_complexity
from radc._methods.whole_class import rademacher, subsampling
from radc._reductions.sums import Objective
from radc._results.complexity import TrueComplexity, build_complexity
from radc._stats.concentration import compute_max_influence, compute_true_complexity_endpoint

ALPHA_FRACTION_MC = 0.1  # Of each endpoint's alpha. The concentration inequality gets the rest.


def compute_true_complexity(
    data: Matrix | ImplicitClass, absolute: bool, options: BoundOptions, context: ExecutionContext
) -> TrueComplexity:
    subset_source = subsampling.require_subsets(data) if options.method == subsampling.NAME else None
    if isinstance(data, Matrix):
        empirical = compute_statistics(data, Objective(absolute), options, context, needs_means=False).complexity
    else:
        empirical = read_complexity(data, absolute, options, context)
    assert empirical is not None
    alpha = options.delta / len(options.sides)
    mc_interval = empirical.compute_mc_interval(ALPHA_FRACTION_MC * alpha)
    widened = options.widen_range(empirical.range_tolerance)
    max_influence = compute_max_influence(widened.limits, empirical.absolute)
    endpoints: dict[Side, float] = {LOW: 0.0, HIGH: math.inf}
    for side in options.sides:
        endpoints[side] = compute_true_complexity_endpoint(
            get_limit(mc_interval, side),
            side,
            max_influence,
            widened.width,
            empirical.n_points,
            (1 - ALPHA_FRACTION_MC) * alpha,
        )
    fields = build_guarantee_fields(rademacher, options)
    if subset_source is not None:
        low, high = subsampling.compute_interval(subset_source, empirical, max_influence, alpha, options, context)
        if LOW in options.sides:
            endpoints[LOW] = max(endpoints[LOW], low)
        if HIGH in options.sides:
            endpoints[HIGH] = min(endpoints[HIGH], high)
        assumption = f"{fields['assumption']}; and that {subsampling.ASSUMPTION}"
        fields |= {"method": subsampling.NAME, "proved": False, "assumption": assumption}
    return TrueComplexity(low=endpoints[LOW], high=endpoints[HIGH], empirical=build_complexity(empirical), **fields)
