"""Tests of printed results: each states its guarantee, its assumptions, and whether it is proved."""

import numpy as np
import pandas as pd
import pytest
from helpers import compute_excess_risk, compute_max_deviation

import radc
from radc._results.formatting import format_short_labels

ERRORS = np.random.default_rng(0).permutation(1000) < 10 * np.arange(30, 10, -1)[:, None]
RETURNS = np.random.default_rng(0).normal(0.1, 1, (20, 1000))


def test_bounds_output_states_guarantee_and_extreme_rows():
    lines = str(radc.bounds(ERRORS, axis=1, method="union", confidence_level=1 - 1e-12)).splitlines()
    assert lines[0].startswith("With 99.9999999999% confidence every true mean")
    assert "i.i.d. with values in [0, 1] and no function was fitted, tuned or picked on" in " ".join(lines[14:])
    assert lines[-1] == "Method union (proved): 20 functions x 1000 points."
    assert [line.split()[0] for line in lines[3:14]] == ["19", "18", "17", "16", "15", "...", "4", "3", "2", "1", "0"]
    for alternative, first_label in (("less", "19"), ("greater", "0")):
        lines = str(radc.bounds(ERRORS, axis=1, alternative=alternative, functions="whole-class")).splitlines()
        assert (lines[8], lines[3].split()[0]) == ("  ...", first_label)


@pytest.mark.parametrize(
    ("compute_result", "phrases"),
    [
        (lambda: radc.bounds(ERRORS, axis=1, functions="whole-class"), ["a whole class", "(proved)"]),
        (
            lambda: radc.bounds(RETURNS, axis=1, method="sign-flip"),
            ["rare large values that the sample lacks", "(asymptotic)"],
        ),
        (
            lambda: radc.bounds(RETURNS, axis=1, method="sign-flip", autocorrelated=True),
            ["memory is much shorter than the sample", "no rare events"],
        ),
        (
            lambda: radc.excess_risk(ERRORS, functions="whole-class", axis=1),
            ["function 19 (sample mean 0.11, the lowest)", "(proved)"],
        ),
        (
            lambda: radc.excess_risk(ERRORS, functions="whole-class", axis=1, greater_is_better=True),
            ["the highest)", "true mean is at most", "below the best"],
        ),
        (
            lambda: radc.true_complexity(ERRORS, axis=1, alternative="less"),
            ["the true complexity is at most", "proved"],
        ),
        (
            lambda: radc.max_deviation(ERRORS, functions="whole-class", axis=1, alternative="less"),
            ["above its sample mean", "(proved)"],
        ),
        (
            lambda: radc.best_of(ERRORS, axis=1, greater_is_better=False),
            ["function 19, with the lowest", "1 contender: 19"],
        ),
        (
            lambda: radc.beats(ERRORS, 0.2, axis=1, greater_is_better=False),
            ["(mean 0.2): 6 of 20", "lies below", "(proved)"],
        ),
        (lambda: radc.Stream(functions="whole-class").bounds(), ["all 104 looks at once"]),
    ],
)
def test_output_states_assumption(compute_result, phrases):
    result = compute_result()
    text = " ".join(str(result).split())
    assert [phrase for phrase in [*phrases, f"provided that {result.assumption}."] if phrase not in text] == []
    assert max(map(len, str(result).splitlines())) <= 100
    assert "provided" not in str(result).splitlines()[0]
    assert result.proved == (result.method != "sign-flip")


@pytest.mark.parametrize("offset", [0, 1e6, 1e12])
def test_printed_endpoints_are_rounded_outward(offset):
    result = radc.bounds(RETURNS[:8] + offset, axis=1, value_range=(offset - 9, offset + 9), method="union")
    for line in str(result).splitlines()[2:10]:
        row, _, low, high = map(float, line.split())
        assert result.low[int(row)] - 1e-2 < low <= result.low[int(row)]
        assert result.high[int(row)] <= high < result.high[int(row)] + 1e-2


def test_scalar_results_support_format_spec():
    simulated = radc.expected_complexity(lambda rng: ERRORS, axis=1, n_samples=2)
    for result in [
        simulated,
        *(call(ERRORS, axis=1) for call in (radc.complexity, compute_max_deviation, compute_excess_risk)),
    ]:
        assert f"{result:.3f} {result:>9.1%}" == f"{float(result):.3f} {float(result):>9.1%}"
        assert f"{result}" == str(result)
        assert max(map(len, str(result).splitlines())) <= 100


GRID = [
    f"HistGradientBoostingClassifier(learning_rate={rate}, loss=log_loss, max_depth={depth}, validation_fraction=0.15)"
    for rate in (0.1, 0.01, 0.3, 0.03)
    for depth in range(2, 7)
]


def test_short_labels_keep_distinguishing_text():
    for label, short_label in zip(GRID, format_short_labels(GRID, range(20), 30), strict=True):
        assert len(short_label) <= 30
        assert label.split(",")[0].partition("learning_")[2] in short_label
        assert label.split(", max_")[1][:7] in short_label
    labels_without_separators = [f"{'a' * 40}{number}{'b' * 40}" for number in range(3)]
    assert [(len(text), text[-3:]) for text in format_short_labels(labels_without_separators, [2, 0], 30)] == [
        (30, "[2]"),
        (30, "[0]"),
    ]


def test_long_labels_fit_line_width():
    table = pd.DataFrame(ERRORS.T, columns=GRID)
    for result in (
        radc.best_of(table, axis=0, greater_is_better=False),
        radc.beats(table, 0.2, axis=0, greater_is_better=False),
        radc.bounds(table, axis=0, functions="fixed-list"),
    ):
        assert max(map(len, str(result).splitlines())) <= 100
        assert any("rate=0.03" in line and "depth=6" in line and " 0.11 " in line for line in str(result).splitlines())
