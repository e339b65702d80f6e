"""Tests of the `plot` method of each result."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import compute_bounds

import radc

VALUES = np.random.default_rng(0).random((30, 500))


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_bounds_plot_shows_best_means_and_endpoints(ax):
    result = radc.bounds(VALUES, axis=1, value_range=(0, 1), method="union")
    assert result.plot(ax, top=4, best="lowest") is ax
    rows = np.argsort(result.mean)[:4]
    assert [label.get_text() for label in ax.get_yticklabels()] == [str(row) for row in rows]
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), result.mean[rows])
    for lines, endpoints in zip(ax.collections, (result.low, result.high), strict=True):
        np.testing.assert_array_equal([segment[1, 0] for segment in lines.get_segments()], endpoints[rows])
    assert result.plot(best="highest").lines[0].get_xdata()[0] == result.mean.max()


def test_plot_uses_literal_labels_and_arrows_for_open_sides(ax):
    frame = pd.DataFrame(VALUES[:2].T, columns=[r"$\nonsense{$", "_hidden"])
    radc.bounds(frame, value_range=(0, 1), alternative="greater", axis=0, functions="whole-class").plot(
        ax
    ).figure.canvas.draw()
    assert {label.get_text() for label in ax.get_yticklabels()} == set(frame.columns)
    assert len(ax.texts) == 2


def test_complexity_plot_shows_running_mean_and_interval(ax):
    result = radc.complexity(VALUES, axis=1, rng=0)
    assert result.plot(ax) is ax
    counts, means = ax.lines[0].get_data()
    np.testing.assert_allclose(means, result.draws.cumsum()[counts - 1] / counts)
    vertices = ax.collections[0].get_paths()[0].vertices
    assert set(vertices[vertices[:, 0] == 2000, 1]) == set(result.confidence_interval())


def test_complexity_plot_without_draws_or_interval(ax):
    assert radc.complexity([[1, 1], [1, 2]], axis=1).plot(ax).lines[0].get_ydata()[0] == 0.25
    assert not radc.oracle_complexity(lambda signs: abs(signs.mean(axis=1)), 9, n_resamples=1).plot().collections


def test_comparison_plot_marks_significant_functions(ax):
    result = radc.beats(VALUES, 0.46, axis=1, value_range=(0, 1), greater_is_better=True)
    result.plot(ax, top=30).figure.canvas.draw()
    significant, others, benchmark = (set(line.get_xdata()) for line in ax.lines)
    assert (significant, others) == (set(result.mean[result.significant]), set(result.mean[~result.significant]))
    assert benchmark == {0.46}


def get_plotted_endpoints(ax):
    return [[segment[1, 0] for segment in lines.get_segments()] for lines in ax.collections]


def test_selection_plot_shows_intervals_and_contender_divider(ax):
    result = radc.best_of(VALUES * np.linspace(0.7, 1, 30)[:, None], axis=1, value_range=(0, 1), greater_is_better=True)
    assert result.plot(ax) is ax
    order, (contenders, others, divider) = np.argsort(-result.means), ax.lines
    assert set(contenders.get_xdata()) == set(result.means[result.contenders])
    assert set(others.get_xdata()) == set(result.means[~result.contenders])
    np.testing.assert_array_equal(get_plotted_endpoints(ax), [result.lows[order], result.highs[order]])
    assert divider.get_ydata()[0] == max(contenders.get_ydata()) + 0.5
    assert len(result.plot(top=3).get_yticklabels()) == 3


@pytest.mark.parametrize("method", ["union", "sign-flip", "auto"])
@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_bounds_plot_shows_both_extremes_by_default(ax, method, alternative):
    result = compute_bounds(VALUES, axis=1, value_range=(0, 1), method=method, alternative=alternative, rng=0)
    plotted_means, ranked = result.plot(ax, top=5).lines[-1].get_xdata(), np.sort(result.mean)[::-1]
    np.testing.assert_array_equal(plotted_means, ranked[[0, 1, 2, -2, -1]])


def test_long_labels_preserve_axes_width_and_stay_distinct(ax):
    frame = pd.DataFrame(VALUES[:12].T, columns=[f"{'W' * 50}{k:02}{'W' * 48}" for k in range(12)])
    options, direction = {"axis": 0, "value_range": (0, 1)}, {"greater_is_better": True}
    for result in (
        radc.bounds(frame, **options, functions="whole-class"),
        radc.best_of(frame, **options, **direction),
        radc.beats(frame, 0.45, **options, **direction),
    ):
        result_ax = result.plot()
        result_ax.figure.canvas.draw()
        assert result_ax.get_position().width > 0.25
        assert len({label.get_text() for label in result_ax.get_yticklabels()}) == 12


def test_empty_stream_plot_has_no_labels(ax):
    radc.Stream(functions="whole-class").bounds().plot(ax).figure.canvas.draw()
    assert not ax.get_yticklabels()


def test_all_missing_function_keeps_axis_limits_finite(ax):
    values = np.vstack([VALUES[:3], np.full(500, np.nan)])
    options, direction = {"axis": 1, "method": "sign-flip", "nan_policy": "omit"}, {"greater_is_better": True}
    for result in (
        radc.bounds(values, **options),
        radc.best_of(values, **options, **direction),
        radc.beats(values, 0.45, **options, **direction),
    ):
        result_ax = result.plot()
        result_ax.figure.canvas.draw()
        assert 0.3 < result_ax.get_xlim()[0] < result_ax.get_xlim()[1] < 0.7


@pytest.mark.parametrize("n_functions", [21, 58, 3000])
def test_top_functions_are_labeled_without_overlap(n_functions):
    scores = np.random.default_rng(0).random((n_functions, 300))
    result = radc.best_of(scores, axis=1, greater_is_better=True, value_range=(0, 1))
    ax = result.plot()
    ax.figure.canvas.draw()
    labels = ax.get_yticklabels()
    assert [label.get_text() for label in labels[:10]] == [str(row) for row in np.argsort(-result.means)[:10]]
    boxes = [label.get_window_extent() for label in labels]
    assert not any(upper.overlaps(lower) for upper, lower in itertools.pairwise(boxes))
