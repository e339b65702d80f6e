"""`true_complexity(method="subsampling")`: its formula, coverage, inputs, errors, threads and memory."""

import math

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import scipy.stats
from helpers import measure_peak_bytes
from sklearn.datasets import load_breast_cancer

import radc
from radc import _tuning
from radc._inputs import to_matrix
from radc._inputs.subset import select_subset
from radc._methods.whole_class import subsampling

VALUES = np.random.default_rng(0).integers(4, size=(300, 40)) * (np.random.default_rng(1).random((300, 40)) < 0.2)
CANCER_FEATURES = load_breast_cancer().data[:, :3]
MATRIX = {"axis": 0, "value_range": (0, 3)}


def compute_interval(values, **options):
    defaults = {"method": "subsampling", "autocorrelated": False, "rng": 0, "n_resamples": 256}
    result = radc.true_complexity(values, **defaults | options)
    return result.low, result.high


@pytest.fixture(params=["copied", "gathered"])
def subset_mode(request, monkeypatch):
    if request.param == "gathered":
        monkeypatch.setattr(_tuning, "COPIED_SUBSET_ENTRIES", 0)
        monkeypatch.setattr(_tuning, "CONCURRENT_SUBSET_ENTRIES", 0)
        monkeypatch.setattr(_tuning, "TILE_ENTRIES", 500)


@pytest.fixture
def subset_estimates(monkeypatch):
    """Record each subset and its estimate."""
    estimates = []
    estimate_complexity = subsampling.estimate_complexity

    def record_estimate(subset, *arguments, **options):
        estimate = estimate_complexity(subset, *arguments, **options)
        estimates.append((subset, estimate))
        return estimate

    monkeypatch.setattr(subsampling, "estimate_complexity", record_estimate)
    return estimates


@pytest.mark.parametrize(("absolute", "influence"), [(False, 1.5), (True, 3)])
@pytest.mark.parametrize(("alternative", "alpha"), [("two-sided", 0.05), ("less", 0.1), ("greater", 0.1)])
def test_endpoints_follow_formula(subset_estimates, absolute, influence, alternative, alpha):
    options = {"absolute": absolute, "alternative": alternative, "confidence_level": 0.9, **MATRIX}
    low, high = compute_interval(VALUES, **options)
    value = radc.complexity(VALUES, axis=0, absolute=absolute, n_resamples=256, rng=0).value
    complexities = [estimate.value for _, estimate in subset_estimates]
    assert len(complexities) == 32
    margin = scipy.stats.t(31).isf(alpha) * np.std(complexities, ddof=1)
    expected_low = 0 if alternative == "less" else value - margin - influence / 300
    expected_high = math.inf if alternative == "greater" else value + margin - influence * math.log(alpha) / 300
    assert (low, high) == pytest.approx((expected_low, expected_high), rel=1e-12)


def test_subsets_are_distinct_halves_without_replacement(subset_estimates):
    compute_interval(np.arange(101), value_range=(0, 100))
    subsets = {frozenset(subset.read_dense(subset.rows, subset.points)[0]) for subset, _ in subset_estimates}
    assert len(subsets) == 32
    assert set(map(len, subsets)) == {50}


def test_spread_includes_monte_carlo_error(subset_estimates):
    """The halves of identical points differ only in their signs, and are small enough to enumerate."""
    result = radc.true_complexity(
        np.tile([False, True], (44, 1)), axis=0, method="subsampling", autocorrelated=False, n_resamples=64, rng=0
    )
    assert result.empirical.method == "monte-carlo"
    assert {len(estimate.draws) for _, estimate in subset_estimates} == {64}
    assert np.std([estimate.value for _, estimate in subset_estimates]) > result.empirical.standard_error


def test_exact_complexity_has_exact_subsets(subset_estimates):
    result = radc.true_complexity(np.tri(20, dtype=bool), axis=1, method="subsampling", autocorrelated=False)
    assert result.empirical.method == "exact"
    assert {len(estimate.draws) for _, estimate in subset_estimates} == {0}


@pytest.mark.parametrize("make_rng", [int, np.random.default_rng])
def test_interval_is_clipped_to_proved_interval_of_same_seed(make_rng):
    options = {"n_resamples": 8192, "confidence_level": 1 - 1e-12, "axis": 0}
    values = np.outer(np.arange(60) < 18, [False, True])
    proved = compute_interval(values, method="rademacher", rng=make_rng(3), **options)
    assert compute_interval(values, rng=make_rng(3), **options) == proved
    assert compute_interval(values, rng=make_rng(4), **options) != proved


def test_result_is_labeled_asymptotic():
    proved, result = (
        radc.true_complexity(VALUES, rng=0, **MATRIX, **options) for options in [{}, {"method": "subsampling"}]
    )
    assert (proved.method, proved.proved) == ("rademacher", True)
    assert (result.method, result.proved) == ("subsampling", False)
    assert result.assumption.startswith(proved.assumption)
    assert "large enough" in result.assumption
    assert "Method subsampling (asymptotic)" in repr(result)
    assert result.empirical.value == proved.empirical.value
    assert proved.low < result.low < result.high < proved.high


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda values: values.astype(np.float16),
        lambda values: values.astype(">f8"),
        lambda values: values.astype(np.uint8),
        lambda values: values.repeat(2, axis=0)[::2],
        np.ndarray.tolist,
        scipy.sparse.coo_array,
        scipy.sparse.csc_matrix,
        pd.DataFrame,
        pl.DataFrame,
        lambda values: pa.table({str(index): column for index, column in enumerate(values.T)}),
    ],
)
@pytest.mark.parametrize("absolute", [False, True])
def test_containers_give_same_interval(convert, absolute, subset_mode):
    expected = compute_interval(VALUES.T.astype(float), axis=1, value_range=(0, 3), absolute=absolute)
    assert compute_interval(convert(VALUES), absolute=absolute, **MATRIX) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("kind", ["thresholds", "stumps", "intervals", "linear", "kernel"])
def test_gathered_class_equals_copied_class(kind, convert, monkeypatch):
    points = VALUES[:, :4] / 6
    functions = getattr(radc.classes, kind)(convert(points @ points.T if kind == "kernel" else points))
    value_range = (-1, 1) if kind in ("linear", "kernel") else None
    expected = compute_interval(functions, value_range=value_range)
    monkeypatch.setattr(_tuning, "COPIED_SUBSET_ENTRIES", 0)
    assert compute_interval(functions, value_range=value_range) == pytest.approx(expected, rel=1e-12)


def test_classes_equal_their_explicit_forms(subset_mode):
    feature = VALUES[:, 0]
    explicit = compute_interval(feature[:, None] > np.arange(-1, 4), axis=0)
    assert compute_interval(radc.classes.thresholds(feature)) == pytest.approx(explicit, rel=1e-12)
    points = VALUES[:, :4] / 6
    linear = compute_interval(radc.classes.linear(points), value_range=(-1, 1))
    assert compute_interval(radc.classes.kernel(points @ points.T), value_range=(-1, 1)) == pytest.approx(linear)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_long_gathered_rows_equal_copied_rows(convert, monkeypatch):
    values = convert(np.random.default_rng(0).random((3, 70_000)) < 0.1)
    expected = compute_interval(values, axis=1)
    monkeypatch.setattr(_tuning, "COPIED_SUBSET_ENTRIES", 0)
    assert compute_interval(values, axis=1) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array, lambda values: values.astype(">i2")])
def test_select_subset_matches_numpy(convert, subset_mode):
    rows, points = np.array([1, 2, 7, 30, 39]), np.arange(5, 300, 7)
    subset = select_subset(to_matrix(convert(VALUES), 0), rows, points)
    expected = VALUES.T[np.ix_(rows, points)]
    np.testing.assert_array_equal(subset.read_dense(range(1, 5), range(3, 20)), expected[1:5, 3:20])


def test_result_depends_on_seed_but_not_workers(subset_mode, monkeypatch):
    monkeypatch.setattr(_tuning, "THREAD_START_NS", 1)
    assert len({compute_interval(VALUES, workers=workers, **MATRIX) for workers in (1, 2, 5, None)}) == 1
    assert compute_interval(VALUES, rng=1, **MATRIX) != compute_interval(VALUES, **MATRIX)


def test_progress_bar_completes(capsys):
    assert compute_interval(VALUES, progress=True, **MATRIX) == compute_interval(VALUES, **MATRIX)
    assert "subsampling: 100%" in capsys.readouterr().err


def test_large_matrix_is_not_copied():
    values = np.broadcast_to(np.random.default_rng(0).random(4000), (4000, 4000))  # a half is 64 MB
    peak_bytes = measure_peak_bytes(lambda: compute_interval(values, axis=1, value_range=(0, 1), workers=2))
    assert peak_bytes < 2**25


@pytest.mark.parametrize(
    ("make_values", "options", "message"),
    [
        (lambda: radc.complexity(VALUES, axis=0), {"value_range": (0, 3)}, "needs the points"),
        (
            lambda: radc.oracle_complexity(lambda signs: signs.mean(axis=1), 30, value_range=(0, 1)),
            {},
            "needs the points",
        ),
        (lambda: da.from_array(VALUES), MATRIX, "in memory"),
        (lambda: radc.classes.stumps(da.from_array(VALUES)), {}, "in memory"),
        (lambda: VALUES[:19], MATRIX, "at least 20 points, got 19"),
        (lambda: VALUES, {"method": "bootstrap", **MATRIX}, "method must be"),
    ],
)
def test_unsupported_input_raises(make_values, options, message):
    values = make_values()
    with pytest.raises(ValueError, match=message):
        compute_interval(values, **options)


def draw_cancer_stumps(rng, n_points):
    return radc.classes.stumps(rng.choice(CANCER_FEATURES, n_points))


def draw_rare_events(rng, n_points):
    return rng.random((n_points, 10)) < 0.2 / n_points


def draw_spikes(rng, n_points):
    is_spike = rng.random((n_points, 1)) < 1 / n_points
    return np.where(is_spike, rng.integers(2, size=(n_points, 10)), 0.001 * rng.random((n_points, 10)))


def draw_shattered(rng, n_points):
    """The unit L-infinity ball shatters the points whose diagonal entry is true."""
    return radc.classes.linear(np.diag(rng.random(n_points) < 0.1), norm=math.inf)


@pytest.mark.parametrize("n_points", [subsampling.MIN_POINTS, 200])
@pytest.mark.parametrize(
    ("draw_sample", "axis", "value_range"),
    [
        (draw_cancer_stumps, None, (0, 1)),
        (draw_rare_events, 0, (0, 1)),
        (draw_spikes, 0, (0, 1)),
        (draw_shattered, None, (-1, 1)),
    ],
)
def test_coverage(draw_sample, axis, value_range, n_points):
    rng = np.random.default_rng(0)
    expected = radc.expected_complexity(
        lambda rng: draw_sample(rng, n_points), axis=axis, n_samples=500, n_resamples=256, rng=rng
    ).value
    intervals = [
        compute_interval(draw_sample(rng, n_points), axis=axis, value_range=value_range, rng=rng, workers=1)
        for _ in range(60)
    ]
    assert sum(not low <= expected <= high for low, high in intervals) <= scipy.stats.binom(60, 0.05).isf(0.05)
