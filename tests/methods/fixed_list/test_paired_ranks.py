"""Tests of the paired ranks of `best_of`, and of their kernels, against slow references."""

import itertools
import math
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from helpers import measure_peak_bytes
from statsmodels.stats.multitest import multipletests

import radc
from radc import _tuning
from radc._methods.fixed_list import ranks
from radc._reductions import pairs
from radc._stats.step_down import mark_holm_rejections

OPTIONS = {"axis": 1, "greater_is_better": True, "value_range": (0, 1), "autocorrelated": False}
LAYOUTS = {
    "row-major": np.ascontiguousarray,
    "point-major": np.asfortranarray,
    "strided": lambda flags: np.repeat(flags, 2, axis=1)[:, ::2],
    "reversed": lambda flags: np.asfortranarray(flags[:, ::-1])[:, ::-1],
    "any nonzero byte": lambda flags: (flags * np.uint8(128)).view(bool),
    "any nonzero byte, point-major": lambda flags: np.asfortranarray(flags * np.uint8(130)).view(bool),
}


def draw_leaderboard(n_functions, n_points, seed=0):
    rng = np.random.default_rng(seed)
    difficulties = 2 * rng.standard_normal(n_points)
    return rng.standard_normal((n_functions, n_points)) + difficulties < 0.7 * rng.standard_normal((n_functions, 1))


def compute_exact_ranks(scores, delta=Fraction(1, 20)):
    """Return the best and worst ranks of 0/1 `scores` with NaN, by sign tests and Holm's rule in exact arithmetic."""
    wins = ((scores == 1).astype(float) @ (scores == 0).T).astype(int).tolist()
    tests = []
    for i, j in itertools.permutations(range(len(scores)), 2):
        n_discordant = wins[i][j] + wins[j][i]
        if wins[i][j] > wins[j][i]:
            tail = sum(math.comb(n_discordant, k) for k in range(wins[j][i] + 1))
            tests.append((Fraction(tail, 2**n_discordant), i, j))
    best, worst = np.full(len(scores), 1), np.full(len(scores), len(scores))
    for n_rejected, (pvalue, i, j) in enumerate(sorted(tests)):
        if pvalue * (len(scores) * (len(scores) - 1) - n_rejected) > delta:
            break
        best[j] += 1
        worst[i] -= 1
    return [best, worst]


def compute_ranks(values, **options):
    result = radc.best_of(values, **OPTIONS | options)
    assert result.paired_ranks
    return [result.best_ranks, result.worst_ranks]


@pytest.fixture
def small_tiles(monkeypatch):
    sizes = {
        "TILE_ENTRIES": 2**11,
        "PACKED_BITS": 2**14,
        "PACKED_TILE_ROWS": 16,
        "PAIRED_CHUNK_BYTES": 2**14,
        "SIGN_TEST_BATCH_PAIRS": 200,
        "MOMENT_BATCH_PAIRS": 40,
        "MIN_PAIRED_TILE_POINTS": 100,
        "THREAD_START_NS": 1,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(_tuning, name, size)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 100), (17, 33), (40, 2049), (131, 7000)])
def test_pair_counts_match_matrix_product(target, layout, shape):
    flags = np.random.default_rng(0).random((2, *shape)) < 0.7
    flags[:, 0] = True  # the largest count in every adder
    left, right = planes = [target.allocate_bits(*shape) for _ in flags]
    for bits, plane_flags in zip(planes, flags, strict=True):
        target.pack_bits(LAYOUTS[layout](plane_flags), bits, 0)
    for other_bits, other_flags in [(left, flags[0]), (right, flags[1])]:
        counts = np.ones((len(left) * target.ROWS_PER_BIT_BLOCK,) * 2, np.uint32)
        target.PairCounts(left, other_bits, counts).run_worker(None, 1)
        np.testing.assert_array_equal(counts[: shape[0], : shape[0]], 1 + flags[0].astype(float) @ other_flags.T)


def test_bit_kernels_reject_mismatched_buffers(target):
    bits = target.allocate_bits(16, 512)
    for shape, first_point in [((17, 512), 0), ((16, 512), 32), ((16, 8), 5), ((16, 8), -32)]:
        with pytest.raises(ValueError, match="do not fit"):
            target.pack_bits(np.ones(shape, bool), bits, first_point)
    with pytest.raises(TypeError, match="bool"):
        target.pack_bits(np.ones((2, 2)), bits, 0)
    with pytest.raises(ValueError, match="counts must have 256"):
        target.PairCounts(bits, bits, np.zeros((15, 15), np.uint32))
    with pytest.raises(ValueError, match="wins must have 256"):
        target.SignTestPrefilter(np.zeros((15, 15), np.uint32), 1, 2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("baseline_kind", ["none", "bool", "fraction"])
@pytest.mark.parametrize("shape", [(2, 31), (70, 2100)])
def test_bool_moments_match_float_moments(target, layout, baseline_kind, shape):
    flags = draw_leaderboard(*shape)
    baseline = None if baseline_kind == "none" else flags[0].astype(float)
    if baseline_kind == "fraction":
        baseline[-1] = 0.5
    tables = []
    for values in (LAYOUTS[layout](flags), flags.astype(float)):
        kernel = target.RowMoments(values, baseline, -1, 1, False, True)
        kernel.run_worker(None, 1)
        tables.append(kernel.get_result())
    np.testing.assert_allclose(tables[0][0], tables[1][0], rtol=1e-11, atol=1e-13)
    assert tables[0][1:] == tables[1][1:]


@pytest.mark.parametrize("kind", ["uniform", "outlier first", "offset", "graded", "missing", "tiny", "huge"])
@pytest.mark.parametrize("shape", [(2, 1), (43, 2000)])
def test_pair_moments_match_moments_of_differences(target, kind, shape):
    rng = np.random.default_rng(0)
    uniform = rng.random(shape)
    values = {
        "uniform": uniform,
        "outlier first": np.asfortranarray(uniform * np.where(np.arange(shape[1]), 1e-6, 1)),
        "offset": 1e-9 * uniform + rng.random((shape[0], 1)),
        "graded": np.where(np.arange(shape[0])[:, None] % 3, uniform > 0.5, np.rint(2 * uniform) / 2),
        "missing": np.where(rng.random(shape) < 0.0005, np.nan, uniform),
        "tiny": 1e-150 * uniform,
        "huge": 1e150 * uniform,
    }[kind]
    values[-1] = values[0]
    first, second = np.triu_indices(shape[0], 1)
    states = np.zeros((len(first), 10))
    target.PairMoments(values, np.ascontiguousarray(values[:-1]), -1, 1, states).run_worker(None, 1)
    reference = target.RowMoments(values[second] - values[first], None, -1, 1, False, True)
    reference.run_worker(None, 1)
    actual, expected = target.finalize_accumulators(states, True)[0], reference.get_result()[0]
    assert (abs((actual[0] - expected[0]) + (actual[1] - expected[1])) <= 1e-11 * expected[2]).all()
    np.testing.assert_allclose(actual[2], expected[2], rtol=1e-9)
    np.testing.assert_allclose(actual[3:], expected[3:], rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("alpha", [0.49, 0.025, 1e-4, 3e-9, 1e-20])
@pytest.mark.parametrize("offset", [0, 5000])
def test_sign_test_prefilter_brackets_pvalues(target, alpha, offset):
    wins = np.repeat(offset + np.arange(256, dtype=np.uint32)[:, None] * (5 if offset else 1), 256, axis=1)
    pvalues = scipy.stats.binom.sf(wins - 1.0, wins + wins.T, 0.5)
    kernel = target.SignTestPrefilter(wins, *scipy.stats.norm.isf([alpha, alpha / 2]))
    kernel.run_worker(None, 1)
    is_below, is_undecided = kernel.get_result()
    assert pvalues[is_below].max() <= alpha / 2
    assert pvalues[~is_below & ~is_undecided].min() > alpha
    assert is_undecided.mean() < 0.1


@pytest.mark.parametrize("seed", range(20))
def test_holm_rejections_match_statsmodels(seed):
    rng = np.random.default_rng(seed)
    pvalues = rng.permutation(np.append(rng.uniform(0.3, 1.6 + seed / 20, 100) * 0.05 / 200, np.ones(100)))
    is_rejected = np.zeros(200, bool)
    batches = ((indices, pvalues[indices]) for indices in np.array_split(np.arange(200), 7))
    mark_holm_rejections(batches, is_rejected, 200, 0.05)
    np.testing.assert_array_equal(is_rejected, multipletests(pvalues, method="holm")[0])


@pytest.mark.usefixtures("small_tiles")
def test_pass_fail_ranks_match_exact_sign_tests():
    scores = draw_leaderboard(45, 700)
    expected = compute_exact_ranks(scores)
    assert expected[0].max() > 30
    containers = [scores.astype(dtype) for dtype in (bool, np.uint8, ">i4", np.int64, np.float16, np.longdouble)]
    containers += [np.asfortranarray(scores), pd.DataFrame(scores), scipy.sparse.csr_array(scores)]
    containers += [
        da.from_array(scores, (20, 300)),
        da.from_array(scores, (20, 300)).map_blocks(scipy.sparse.csr_array),
    ]
    for values in containers:
        np.testing.assert_array_equal(compute_ranks(values, workers=3), expected)
    np.testing.assert_array_equal(compute_ranks(~scores, greater_is_better=False), expected)
    for low, high in [(-1, 0), (-1, 1), (0.1, 0.7)]:
        np.testing.assert_array_equal(compute_ranks(np.where(scores, high, low), value_range=(low, high)), expected)


@pytest.mark.usefixtures("small_tiles")
def test_ranks_with_missing_values_match_exact_sign_tests():
    passed = draw_leaderboard(37, 900)
    is_missing = np.random.default_rng(1).random(passed.shape) < np.linspace(0, 1, 37)[:, None]
    scores = np.where(is_missing, np.nan, passed)
    expected = compute_exact_ranks(scores)
    assert expected[0].max() > 15
    masked = np.ma.array(passed, mask=is_missing)
    for values in (scores, masked, pd.DataFrame(scores).astype("boolean"), da.from_array(scores, (20, 400))):
        np.testing.assert_array_equal(compute_ranks(values, nan_policy="omit"), expected)
    np.testing.assert_array_equal(compute_ranks(1 - scores, nan_policy="omit", greater_is_better=False), expected)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("greater_is_better", [False, True])
def test_sparse_ranks_match_exact_sign_tests(sign, greater_is_better, monkeypatch):
    monkeypatch.setattr(_tuning, "MAX_PAIRED_DENSITY", 0.1)  # points with up to 3 entries use the sparse product
    flags = np.random.default_rng(2).random((30, 3000)) < np.linspace(0, 0.06, 30)[:, None]
    flags[::2, :20] = True
    values = scipy.sparse.csr_array(sign * flags.astype(float))
    values.data[::9] = 0  # explicit zeros
    flags = values.toarray() != 0
    expected = compute_exact_ranks(flags if (sign > 0) == greater_is_better else ~flags)
    actual = compute_ranks(values, value_range=sorted([0, sign]), greater_is_better=greater_is_better)
    np.testing.assert_array_equal(actual, expected)
    assert expected[0].max() > 15


@pytest.mark.usefixtures("small_tiles")
def test_sparse_continuous_ranks_match_dense_ranks():
    rng = np.random.default_rng(5)
    scores = (rng.random((12, 8000)) < np.linspace(0, 0.03, 12)[:, None]) * rng.uniform(0.5, 1, (12, 8000))
    expected = compute_ranks(scores)
    assert expected[0].max() > 5
    np.testing.assert_array_equal(compute_ranks(scipy.sparse.csr_array(scores)), expected)


@pytest.mark.parametrize("value", [1, 0.9])
def test_wide_sparse_table_is_ranked_by_its_stored_entries(value):
    n_points = 2**31 - 1
    points = np.random.default_rng(6).integers(n_points, size=200)
    values = scipy.sparse.csr_array((np.full(200, value), (np.ones(200, int), points)), (2, n_points))
    np.testing.assert_array_equal(compute_ranks(values), [[2, 1], [2, 1]])


def test_counts_beyond_32_bit_limit_are_summed(monkeypatch):
    monkeypatch.setattr(pairs, "MAX_COUNTED_POINTS", 130)
    scores = draw_leaderboard(20, 500)
    np.testing.assert_array_equal(compute_ranks(scores), compute_exact_ranks(scores))


@pytest.mark.parametrize("options", [{}, {"value_range": None, "method": "sign-flip"}, {"nan_policy": "omit"}])
def test_continuous_ranks_are_independent_of_tiles(options, request, monkeypatch):
    rng = np.random.default_rng(3)
    scores = 0.5 * rng.random(600) + 0.3 * rng.random((14, 600)) + np.linspace(0, 0.2, 14)[:, None]
    if "nan_policy" in options:
        scores[rng.random(scores.shape) < 0.2] = np.nan
    expected = compute_ranks(scores, **options)
    assert 5 < expected[0].max() < 14
    request.getfixturevalue("small_tiles")
    monkeypatch.setattr(ranks, "MAX_POOLED_ENTRIES", 100)
    for values in (scores, da.from_array(scores, (7, 600))):
        np.testing.assert_array_equal(compute_ranks(values, paired_ranks=True, workers=3, **options), expected)


@pytest.mark.parametrize(
    ("shape", "value", "options", "is_paired"),
    [
        ((4096, 40), 1, {}, True),
        ((4097, 40), 1, {}, False),
        ((64, 2**21 + 1), 1, {}, True),
        ((2048, 2048), 0.5, {}, True),
        ((2048, 2049), 0.5, {}, False),
        ((2048, 2049), 0.5, {"paired_ranks": True}, True),
        ((3, 40), 1, {"paired_ranks": False}, False),
        ((256, 40), 1, {"autocorrelated": True}, True),
        ((257, 40), 1, {"autocorrelated": True}, False),
    ],
)
def test_paired_ranks_default_depends_on_table(shape, value, options, is_paired):
    values = np.broadcast_to(np.float32(value), shape)
    assert radc.best_of(values, **OPTIONS | options).paired_ranks is is_paired


def test_paired_ranks_option_changes_only_ranks():
    scores = draw_leaderboard(30, 500)
    paired, unpaired = (radc.best_of(scores, paired_ranks=flag, **OPTIONS).to_frame() for flag in (True, False))
    pd.testing.assert_frame_equal(*(frame.drop(columns=["best_rank", "worst_rank"]) for frame in (paired, unpaired)))
    assert (paired.worst_rank - paired.best_rank).mean() < (unpaired.worst_rank - unpaired.best_rank).mean()


def test_invalid_paired_ranks_raises():
    with pytest.raises(ValueError, match="at most 4,096 functions, got 4,097"):
        radc.best_of(np.zeros((4097, 5), bool), paired_ranks=True, **OPTIONS)
    with pytest.raises(TypeError, match="paired_ranks"):
        radc.best_of(np.zeros((3, 5), bool), paired_ranks="auto", **OPTIONS)


@pytest.mark.parametrize(("shape", "dtype"), [((4096, 300), bool), ((40, 10**6), bool), ((1500, 40), float)])
def test_paired_ranks_stay_within_memory_limit(shape, dtype):
    rng = np.random.default_rng(4)
    values = rng.random(shape, np.float32) * rng.uniform(0.6, 1, (shape[0], 1)).astype(np.float32)
    values = values > 0.5 if dtype is bool else values
    assert measure_peak_bytes(lambda: compute_ranks(values)) < 160 * 2**20
