"""Tests of the per-function results of `best_of`: intervals, p-values and ranks."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.sparse
import scipy.stats
from statsmodels.stats.multitest import multipletests

import radc
from radc._methods.fixed_list import ranks

TRUE_MEANS = np.linspace(0.3, 0.7, 25)
SCORES = np.random.default_rng(0).random((25, 1500)) < TRUE_MEANS[:, None]


@pytest.mark.parametrize("method", ["union", "sign-flip"])
@pytest.mark.parametrize("greater_is_better", [False, True])
def test_large_table_ranks_follow_from_bounds_intervals(method, greater_is_better, monkeypatch):
    monkeypatch.setattr(ranks, "MAX_PAIRED_FUNCTIONS", 24)
    options = {"axis": 1, "method": method, "rng": 0}
    result = radc.best_of(SCORES, greater_is_better=greater_is_better, **options)
    bounds = radc.bounds(SCORES, **options)
    np.testing.assert_array_equal([result.lows, result.highs], [bounds.low, bounds.high])
    is_above = bounds.low[:, None] > bounds.high
    is_better = is_above if greater_is_better else is_above.T
    np.testing.assert_array_equal(result.best_ranks, 1 + is_better.sum(axis=0))
    np.testing.assert_array_equal(result.worst_ranks, 25 - is_better.sum(axis=1))
    assert result.best_ranks.max() > 15
    assert not result.paired_ranks
    assert "not from paired tests" in " ".join(str(result).split())


def test_pvalues_match_paired_tests_against_best():
    result = radc.best_of(SCORES, axis=1, greater_is_better=True)
    winner = SCORES[result.index]
    unadjusted_pvalues = [radc.beats([winner], row, axis=1, greater_is_better=True).pvalues[0] for row in SCORES]
    np.testing.assert_allclose(result.pvalues, np.minimum(24 * np.array(unadjusted_pvalues), 1), rtol=1e-12)
    np.testing.assert_array_equal(result.contenders, result.pvalues > 0.05)


def compute_holm_ranks(compute_pvalue, n_functions):
    """Return the best and worst ranks. `compute_pvalue(i, j)` tests the null hypothesis that i is no better than j."""
    pairs = np.argwhere(~np.eye(n_functions, dtype=bool))
    winners, losers = pairs[multipletests([compute_pvalue(*pair) for pair in pairs], method="holm")[0]].T
    return 1 + np.bincount(losers, minlength=n_functions), n_functions - np.bincount(winners, minlength=n_functions)


def test_binary_ranks_match_holm_adjusted_sign_tests():
    def compute_pvalue(i, j):
        wins, losses = (SCORES[i] > SCORES[j]).sum(), (SCORES[i] < SCORES[j]).sum()
        return scipy.stats.binom.sf(wins - 1, wins + losses, 0.5)

    best, worst = compute_holm_ranks(compute_pvalue, 25)
    for data in (SCORES, scipy.sparse.csr_array(SCORES), da.from_array(SCORES, (7, 400)), SCORES.astype(np.float32)):
        result = radc.best_of(data, axis=1, greater_is_better=True, value_range=(0, 1))
        np.testing.assert_array_equal([result.best_ranks, result.worst_ranks], [best, worst])
    as_losses = radc.best_of(~SCORES.T, axis=0, greater_is_better=False, method="sign-flip")
    np.testing.assert_array_equal([as_losses.best_ranks, as_losses.worst_ranks], [best, worst])


@pytest.mark.parametrize("missing_fraction", [0, 0.3])
def test_continuous_ranks_match_holm_adjusted_beats(missing_fraction):
    rng = np.random.default_rng(2)
    scores = 0.6 * rng.random(900) + 0.3 * rng.random((8, 900)) + np.linspace(0, 0.1, 8)[:, None]
    scores[rng.random(scores.shape) < missing_fraction] = np.nan
    options = {"greater_is_better": True, "value_range": (0, 1), "nan_policy": "omit"}
    result = radc.best_of(scores, axis=1, **options)
    expected = compute_holm_ranks(lambda i, j: radc.beats(scores[i], scores[j], **options).pvalues[0], 8)
    np.testing.assert_array_equal([result.best_ranks, result.worst_ranks], expected)
    assert 4 < result.best_ranks[0] < 8


TIED_MEANS = np.repeat([0.6, 0.45, 0.3], [3, 4, 1])[:, None]


def draw_with_missing_values(rng):
    return np.where(rng.random((8, 400)) < np.linspace(0, 0.6, 8)[:, None], np.nan, rng.random((8, 400)) < TIED_MEANS)


POPULATIONS = {
    "binary": (lambda rng: rng.random((8, 400)) < TIED_MEANS, {}),
    "shared noise": (
        lambda rng: rng.beta(5 * TIED_MEANS, 5 - 5 * TIED_MEANS, (8, 200)) + rng.random(200),
        {"value_range": (0, 2)},
    ),
    "missing values": (draw_with_missing_values, {"value_range": (0, 1), "nan_policy": "omit"}),
    "no range": (lambda rng: 3 * TIED_MEANS + rng.standard_t(5, (8, 400)), {"method": "sign-flip"}),
    "time series": (
        lambda rng: 5 * TIED_MEANS + scipy.signal.lfilter([1], [1, -0.5], rng.standard_normal((8, 600))),
        {"autocorrelated": True},
    ),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_rank_intervals_have_simultaneous_coverage(name):
    """The rank interval of a tied function must cover all the ranks of its tie group."""
    draw, options = POPULATIONS[name]
    min_true_ranks = 1 + (TIED_MEANS.T > TIED_MEANS).sum(axis=1)
    max_true_ranks = (TIED_MEANS.T >= TIED_MEANS).sum(axis=1)
    rng, n_misses, widths = np.random.default_rng(1), 0, []
    for _ in range(100):
        result = radc.best_of(
            draw(rng), axis=1, greater_is_better=True, confidence_level=0.8, n_resamples=50, rng=0, **options
        )
        n_misses += ((min_true_ranks < result.best_ranks) | (result.worst_ranks < max_true_ranks)).any()
        widths.append(result.worst_ranks - result.best_ranks)
    assert n_misses <= 20
    assert np.mean(widths) < 4.5  # the trivial interval has width 7


@pytest.mark.parametrize("method", ["union", "sign-flip"])
@pytest.mark.parametrize("greater_is_better", [False, True])
def test_single_point_best_does_not_retain_inferior_contender(method, greater_is_better):
    scores = (np.random.default_rng(3).random((3, 1000)) < [[0.9], [0.1], [1]]).astype(float)
    scores[2, 1:] = np.nan
    options = {"value_range": (0, 1), "nan_policy": "omit", "method": method, "greater_is_better": greater_is_better}
    result = radc.best_of(scores if greater_is_better else 1 - scores, axis=1, **options)
    assert (result.index, result.contenders.tolist()) == (2, [True, False, True])
    header, *rows = [line.split() for line in str(result).splitlines() if line.startswith("  ")]
    assert [header[-1], *(row[-1] for row in rows)] == ["n_observed", "1", "1000", "1000"]


def test_best_mean_with_missing_values_can_be_non_contender():
    rng = np.random.default_rng(4)
    scores = np.array([np.where(np.arange(4000) < 60, 1, rng.random(4000) < 0.7), np.full(4000, np.nan)])
    scores[1, :60] = rng.permutation(60) >= 14
    result = radc.best_of(scores, axis=1, greater_is_better=True, value_range=(0, 1), nan_policy="omit")
    assert (result.index, result.contenders.tolist(), result.best_ranks.tolist()) == (1, [True, False], [1, 2])


def test_frame_and_printed_table_match_result():
    names = [f"model {k}" for k in range(25)]
    result = radc.best_of(pd.DataFrame(SCORES.T, columns=names), axis=0, greater_is_better=True)
    frame = result.to_frame()
    for column in ("mean", "contender", "low", "high", "best_rank", "worst_rank", "pvalue"):
        np.testing.assert_array_equal(frame[column], getattr(result, f"{column}s"))
    printed_labels = [
        " ".join(line.split()[:2]) for line in str(result).splitlines() if line.strip().startswith("model")
    ]
    assert printed_labels == list(frame["mean"].nlargest(10).index)
    assert "The ranks hold jointly, and come from paired tests" in " ".join(str(result).split())


@pytest.mark.parametrize("options", [{}, {"autocorrelated": True}, {"autocorrelated": True, "value_range": (-99, 99)}])
@pytest.mark.parametrize("greater_is_better", [False, True])
def test_pvalue_cutoff_does_not_change_ranks(options, greater_is_better, monkeypatch):
    rng = np.random.default_rng(5)
    means = np.linspace(0, 5 if "value_range" in options else 1.2, 12)[:, None]
    tables = [means + rng.gamma(shape, shape**-0.5, (12, 600)) * sign for shape in (1, 4, 100) for sign in (1, -1)]
    options = options | {"method": "sign-flip", "greater_is_better": greater_is_better, "n_resamples": 50, "rng": 0}

    def compute_all_ranks():
        return [radc.best_of(table, axis=1, **options).to_frame()[["best_rank", "worst_rank"]] for table in tables]

    prefiltered_ranks = np.array(compute_all_ranks())
    monkeypatch.setattr(ranks, "PVALUE_CUTOFF_FACTOR", np.inf)
    np.testing.assert_array_equal(prefiltered_ranks, compute_all_ranks())
    assert prefiltered_ranks[..., 0].max() > 1
