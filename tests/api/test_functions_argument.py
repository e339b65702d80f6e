"""Tests of the `functions` argument: each value allows only the methods that are valid for it."""

import functools

import numpy as np
import pytest
import scipy.sparse

import radc

ERRORS = np.random.default_rng(0).random((6, 400)) < 0.2
NOT_FITTED_ASSUMPTION = "no function was fitted, tuned or picked on these points"


@pytest.mark.parametrize("n_functions", [1, 3])
def test_omitted_functions_argument_raises(n_functions):
    errors = np.zeros((2000, n_functions), bool)
    complexity = radc.complexity(errors, axis=0)
    calls = [radc.Stream, functools.partial(radc.bounds, errors, axis=0)]
    for call in (radc.max_deviation, radc.excess_risk):
        calls += [functools.partial(call, errors, axis=0), functools.partial(call, complexity)]
    for call in calls:
        with pytest.raises(ValueError, match=r'(?s)"fixed-list".*"whole-class".*n_patterns=.*held-out points'):
            call()
        call(method="rademacher")


@pytest.mark.parametrize("call", [radc.max_deviation, radc.excess_risk])
def test_functions_selects_method_for_each_input_type(call):
    stumps = radc.classes.stumps(np.random.default_rng(0).random(400))
    oracle = radc.oracle_complexity(lambda signs: (signs @ ERRORS.T).max(axis=1) / 400, 400, value_range=(0, 1))
    for functions, expected in [("fixed-list", "union"), ("whole-class", "rademacher+counting")]:
        assert call(ERRORS, axis=1, functions=functions).method == expected
        assert radc.Stream(functions=functions).bounds().method == expected
        assert call(radc.complexity(ERRORS, axis=1), functions=functions).method == "rademacher"
        for argument in (stumps, radc.complexity(stumps), oracle):
            assert str(call(argument, functions=functions, rng=0)) == str(call(argument, rng=0))
    with pytest.raises(ValueError, match="functions must be one of"):
        call(stumps, functions="list")
    with pytest.raises(ValueError, match="assumes independent points"):
        call(ERRORS, axis=1, functions="fixed-list", autocorrelated=True)


def test_n_patterns_without_matrix_raises():
    for argument in (radc.classes.stumps([1, 2]), radc.complexity(ERRORS, axis=1)):
        with pytest.raises(ValueError, match="n_patterns needs the matrix"):
            radc.max_deviation(argument, n_patterns=10)


def test_stream_with_n_patterns_matches_bounds_at_each_look():
    count = radc.growth.stumps(400, 3)
    stream = radc.Stream(n_patterns=count, looks=[200, 400], confidence_level=0.9)
    for look in (200, 400):
        stream.update(ERRORS[:, look - 200 : look], axis=1)
        expected = radc.bounds(ERRORS[:, :look], axis=1, n_patterns=count)
        np.testing.assert_allclose(stream.bounds().high, expected.high, rtol=1e-12)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_stream_with_growth_count_rejects_other_values_and_later_looks(convert):
    stream = radc.Stream(n_patterns=radc.growth.stumps(250, 3), value_range=(0, 1), looks=[200, 400])
    stream.update(convert(ERRORS[:, :300] * 1.0), axis=1)
    with pytest.raises(ValueError, match="must be 0 or 1"):
        stream.update(convert(ERRORS[:, :10] * 0.5), axis=1)
    with pytest.raises(ValueError, match="counted for 250 points, but there are 400"):
        stream.update(convert(ERRORS[:, 300:] * 1.0), axis=1)
    assert (stream.n_points, stream.bounds().n_points) == (300, 200)


@pytest.mark.parametrize("autocorrelated", [None, False, True])
def test_fixed_list_default_method_depends_on_autocorrelated(autocorrelated):
    options = {"axis": 1, "autocorrelated": autocorrelated, "rng": 0}
    expected = radc.bounds(ERRORS, method="sign-flip" if autocorrelated else "union", **options)
    actual = radc.bounds(ERRORS, functions="fixed-list", **options)
    np.testing.assert_array_equal([actual.low, actual.high], [expected.low, expected.high])
    selection = radc.best_of(ERRORS, greater_is_better=False, **options)
    comparison = radc.beats(ERRORS, 0.5, greater_is_better=False, **options)
    assert actual.method == selection.method == comparison.method == expected.method


def test_omitted_range_does_not_select_sign_flip():
    values, direction = ERRORS * 0.5, {"greater_is_better": True}
    for call, extra_options in [
        (radc.bounds, {"functions": "fixed-list"}),
        (radc.best_of, direction),
        (radc.beats, direction | {"benchmark": 0}),
    ]:
        with pytest.raises(ValueError, match="value_range is required"):
            call(values, axis=1, **extra_options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "union"}, "only for functions=.fixed-list"),
        ({"method": "sign-flip"}, "only for functions=.fixed-list"),
        ({"method": "sign-flip", "autocorrelated": True}, "only for functions=.fixed-list"),
        ({"autocorrelated": True}, "for a fixed list"),
        ({"nan_policy": "omit"}, "needs a fixed list"),
        ({"n_patterns": 6}, "not both"),
        ({"n_patterns": 6, "functions": "fixed-list"}, "not both"),
        ({"functions": "list"}, "functions must be one of"),
    ],
)
def test_whole_class_rejects_incompatible_options(options, message):
    with pytest.raises(ValueError, match=message):
        radc.bounds(ERRORS, axis=1, **{"functions": "whole-class"} | options)


def test_assumption_excludes_fitting_unless_whole_class():
    results = [radc.Stream(method="counting").bounds(), radc.best_of(ERRORS, axis=1, greater_is_better=True)]
    results += [call(ERRORS, axis=1, functions="fixed-list") for call in (radc.max_deviation, radc.excess_risk)]
    results.append(radc.true_complexity(ERRORS, axis=1))
    for method in ("rademacher", "counting", "mcdiarmid", "union", "sign-flip"):
        results += [
            radc.bounds(ERRORS, axis=1, method=method, functions=functions) for functions in (None, "fixed-list")
        ]
    assert all(NOT_FITTED_ASSUMPTION in result.assumption for result in results)
    assert NOT_FITTED_ASSUMPTION not in str(radc.bounds(ERRORS, axis=1, functions="whole-class"))
