"""Tests that paired comparisons report subgroups of one model, which they cannot separate."""

import numpy as np
import pytest

import radc

OPTIONS = {"axis": 0, "nan_policy": "omit"}
METHODS = [
    {"value_range": (0, 1)},
    {"value_range": (0, 1), "method": "sign-flip", "rng": 0},
    {"method": "sign-flip", "rng": 0},
]


def make_slices(is_overlapping):
    """Return one model's scores on two subgroups, with accuracies near 50% and 95%."""
    rng = np.random.default_rng(0)
    position = rng.random(2000)
    correct = rng.random(2000) < np.where(position < 0.5, 0.5, 0.95)
    is_member = np.column_stack([position < 0.5 + 0.03 * is_overlapping, position >= 0.5])
    return np.where(is_member, correct[:, None], np.nan), correct


def has_subgroup_note(result):
    is_noted = any("radc.bounds" in note for note in result.notes)
    assert is_noted == ("radc.bounds" in repr(result))
    return is_noted


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("is_overlapping", [False, True])
def test_slices_get_a_note_and_bounds_separate_them(is_overlapping, method):
    slices, correct = make_slices(is_overlapping)
    selection = radc.best_of(slices, greater_is_better=True, **OPTIONS, **method)
    assert selection.contenders.all()
    assert has_subgroup_note(selection)
    comparison = radc.beats(slices, correct, greater_is_better=True, **OPTIONS, **method)
    assert not comparison.significant.any()
    assert has_subgroup_note(comparison)
    intervals = radc.bounds(slices, functions="fixed-list", **OPTIONS, **method)
    assert intervals.high[0] < intervals.low[1]


def test_distinct_models_duplicates_and_empty_functions_get_no_note():
    rng = np.random.default_rng(0)
    scores = np.where(rng.random((500, 2)) < 0.1, np.nan, rng.random((500, 2)) < [0.9, 0.5])
    scores = np.column_stack([scores, scores[:, 0], np.full(500, np.nan)])
    options = {"value_range": (0, 1), "greater_is_better": True, **OPTIONS}
    assert not has_subgroup_note(radc.best_of(scores, **options))
    assert not has_subgroup_note(radc.beats(scores, rng.random(500) < 0.5, **options))
    assert not has_subgroup_note(radc.beats(make_slices(True)[0], 0.7, **options))
