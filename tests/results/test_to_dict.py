"""Tests that every result converts to strict JSON, with its public attributes and nothing else."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

import radc

ERRORS = np.random.default_rng(0).random((300, 3)) < [0.1, 0.2, 0.5]
OPTIONS = {"axis": 0, "functions": "whole-class", "rng": 0}
BUILDERS = {
    "Bounds": lambda: radc.bounds(ERRORS, **OPTIONS),
    "Comparison": lambda: radc.beats(ERRORS, 0.3, axis=0, greater_is_better=False),
    "Complexity": lambda: radc.complexity(ERRORS, axis=0, rng=0),
    "ConfidenceInterval": lambda: radc.complexity(ERRORS, axis=0, rng=0).confidence_interval(),
    "ExcessRisk": lambda: radc.excess_risk(ERRORS, **OPTIONS),
    "ExpectedComplexity": lambda: radc.expected_complexity(lambda rng: rng.random((4, 2)), axis=0, n_samples=3, rng=0),
    "MaxDeviation": lambda: radc.max_deviation(radc.classes.stumps(np.random.default_rng(0).random(99)), rng=0),
    "Selection": lambda: radc.best_of(ERRORS, axis=0, greater_is_better=False),
    "TrueComplexity": lambda: radc.true_complexity(ERRORS, axis=0, rng=0),
}


def round_trip(result):
    converted = result.to_dict()
    assert json.loads(json.dumps(converted, allow_nan=False)) == converted
    return converted


def test_every_result_type_has_a_builder():
    assert {name for name in radc.__all__ if isinstance(getattr(radc, name), type)} == {*BUILDERS, "Stream"}


@pytest.mark.parametrize("type_name", BUILDERS)
def test_dict_holds_public_attributes_except_draws(type_name):
    result = BUILDERS[type_name]()
    assert type(result).__name__ == type_name
    converted = round_trip(result)
    public_names = {name for name in dir(result) if not name.startswith("_") and not callable(getattr(result, name))}
    assert set(converted) == public_names - {"draws"}
    for name, value in converted.items():
        attribute = getattr(result, name)
        assert value == (attribute.to_dict() if isinstance(value, dict) else np.asarray(attribute).tolist())


def test_non_finite_numbers_become_none():
    values = np.column_stack([np.random.default_rng(0).random(200), np.full(200, np.nan)])
    result = radc.bounds(values, axis=0, method="sign-flip", alternative="less", nan_policy="omit", rng=0)
    converted = round_trip(result)
    assert converted["mean"] == [result.mean[0], None]
    assert converted["low"] == [None, None]
    assert converted["high"] == [result.high[0], None]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("<b>a</b>\n", "<b>a</b>\n"),
        (np.str_("a"), "a"),
        (np.int64(7), 7),
        (np.True_, True),
        (np.float32(0.5), 0.5),
        (np.inf, None),
        (None, None),
        (("tree", 3), "('tree', 3)"),
        (datetime.date(2020, 1, 2), "2020-01-02"),
        (np.timedelta64(5, "ns"), "5 nanoseconds"),
    ],
)
def test_labels_become_json_scalars(label, expected):
    table = pd.DataFrame(ERRORS, columns=pd.Index([label, "b", "c"], dtype=object))
    converted = round_trip(radc.best_of(table, axis=0, greater_is_better=False))
    assert converted["labels"] == [expected, "b", "c"]
    assert converted["label"] == expected
    assert type(converted["label"]) is type(expected)


def test_function_class_is_public():
    assert isinstance(radc.classes.kernel(np.eye(2)), radc.classes.FunctionClass)
