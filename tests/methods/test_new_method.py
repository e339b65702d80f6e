"""A new method needs only its own module and an entry in the registry."""

import math
import types

import numpy as np
import pytest

import radc
from radc._methods.intervals import compute_endpoints_at_radius
from radc._methods.protocols import Assumptions
from radc._methods.registry import METHODS

VALUES = np.random.default_rng(0).permutation(1000) < [[100], [300]]
ONE_SIDED_RADIUS = math.sqrt(math.log(2 / 0.05) / 2000)
TWO_SIDED_RADIUS = math.sqrt(math.log(4 / 0.05) / 2000)


def validate_options(options, n_points):
    if math.isinf(options.width):
        raise ValueError("Hoeffding needs a range")


def describe_assumptions(options):
    return Assumptions("the list is fixed")


def compute_deviation_bound(statistics, options):
    alpha = options.delta / (len(options.sides) * statistics.n_functions)
    return options.width * math.sqrt(-math.log(alpha) / (2 * statistics.n_points))


def compute_endpoints(statistics, options):
    return compute_endpoints_at_radius(statistics.moments, options, compute_deviation_bound(statistics, options))


def compute_excess_bound(statistics, options, best_index, direction):
    return 2 * compute_deviation_bound(statistics, options._replace(alternative="two-sided"))


@pytest.fixture(autouse=True)
def registered_method(monkeypatch):
    module = types.SimpleNamespace(
        NAME="hoeffding",
        PROVED=True,
        REQUIRED_OBJECTIVE=None,
        validate_options=validate_options,
        describe_assumptions=describe_assumptions,
        compute_endpoints=compute_endpoints,
        compute_deviation_bound=compute_deviation_bound,
        compute_excess_bound=compute_excess_bound,
    )
    monkeypatch.setitem(METHODS, module.NAME, module)


def test_bounds_uses_custom_endpoints_and_assumption():
    result = radc.bounds(VALUES, axis=1, method="hoeffding", alternative="less")
    assert result.high == pytest.approx(np.array([0.1, 0.3]) + ONE_SIDED_RADIUS)
    assert result.low.tolist() == [0, 0]
    assert "provided that the list is fixed.\nMethod hoeffding (proved)" in repr(result)


def test_max_deviation_and_excess_risk_accept_proved_method():
    assert radc.max_deviation(VALUES, axis=1, method="hoeffding").bound == pytest.approx(TWO_SIDED_RADIUS)
    assert radc.excess_risk(VALUES, axis=1, method="hoeffding").bound == pytest.approx(2 * TWO_SIDED_RADIUS)


def test_stream_accepts_proved_method():
    stream = radc.Stream(method="hoeffding", looks=[1000])
    stream.update(VALUES, axis=1)
    assert stream.max_deviation().bound == pytest.approx(TWO_SIDED_RADIUS)
    assert stream.bounds().low == pytest.approx(np.array([0.1, 0.3]) - TWO_SIDED_RADIUS)


def test_custom_method_raises_value_error():
    with pytest.raises(ValueError, match="Hoeffding needs a range"):
        radc.bounds([[0.5, 0.7]], axis=1, method="hoeffding")


def test_best_of_rejects_method_without_marginal_tests():
    with pytest.raises(ValueError, match="one of 'auto', 'union', 'sign-flip'; got 'hoeffding'"):
        radc.best_of([[True, False]], axis=1, greater_is_better=True, method="hoeffding")


def test_complexity_input_rejects_method_without_complexity_functions():
    with pytest.raises(ValueError, match="method='hoeffding' needs the matrix itself"):
        radc.max_deviation(radc.complexity(VALUES, axis=1, rng=0), method="hoeffding")
