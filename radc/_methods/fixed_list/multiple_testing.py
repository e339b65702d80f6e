"""Multiplicity corrections that make the marginal tests hold simultaneously for all functions."""

import numpy as np

from radc._methods.fixed_list.marginal_tests import ALL_ROWS, MarginalTests
from radc._methods.fixed_list.max_statistic import calibrate_alpha, compute_romano_wolf_pvalues
from radc._methods.intervals import Endpoints
from radc._methods.options import NOT_FITTED, BoundOptions, Side
from radc._methods.protocols import Assumptions
from radc._stats import step_down
from radc._typing import Floats


def describe_assumptions(options: BoundOptions, method_clauses: list[str]) -> Assumptions:
    """Join `method_clauses` and the assumptions that all fixed-list methods share into one statement."""
    clauses = [*method_clauses, NOT_FITTED]
    missing_value_caveat = ""
    if options.omit_missing:
        iid_clause = "" if options.autocorrelated else ", or else i.i.d. along with them"
        clauses.append(f"the positions of missing values are fixed in advance or unrelated to the values{iid_clause}")
        missing_value_caveat = (
            ". Each true mean is the function's mean where it is observed, and each comparison of two is on the points "
            "that they share. A function that was stopped after a loss, or listed after a good start, is not covered"
        )
    *first_clauses, last_clause = clauses
    conjunction = "; and " if len(first_clauses) > 1 else " and "
    return Assumptions("; ".join(first_clauses) + conjunction + last_clause + missing_value_caveat)


def compute_simultaneous_endpoint(
    tests: MarginalTests, options: BoundOptions, side: Side, rows: slice = ALL_ROWS
) -> Floats:
    """Return the endpoints of `rows` on `side`, corrected for all functions and all of `options.sides`."""
    bonferroni_alpha = options.delta / (len(options.sides) * tests.n_functions)
    if tests.correlation is None:
        return tests.compute_endpoints(side, bonferroni_alpha, rows)
    endpoints = tests.compute_endpoints(side, calibrate_alpha(tests.correlation, options), rows)
    constant_rows = np.flatnonzero(tests.correlation.is_constant[rows])
    if len(constant_rows):
        endpoints[constant_rows] = tests.compute_endpoints(side, bonferroni_alpha, rows.start + constant_rows)
    return endpoints


def compute_simultaneous_endpoints(tests: MarginalTests, options: BoundOptions) -> Endpoints:
    """Return simultaneous endpoints for all functions on each of `options.sides`, with notes on the infinite ones."""
    endpoints = {side: compute_simultaneous_endpoint(tests, options, side) for side in options.sides}
    return Endpoints(endpoints, tests.describe_infinite_endpoints(list(endpoints.values())))


def adjust_pvalues(tests: MarginalTests, pvalues: Floats, direction: Side) -> Floats:
    """Adjust `pvalues` by the Romano-Wolf procedure if `tests` has a correlation, and otherwise by Holm's."""
    order = np.argsort(pvalues, kind="stable")
    adjusted = np.empty(len(pvalues))
    if tests.correlation is None:
        adjusted[order] = step_down.adjust_holm(pvalues[order])
    else:
        adjusted[order] = compute_romano_wolf_pvalues(tests.correlation, pvalues, order, direction)
    return adjusted
