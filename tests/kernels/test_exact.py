"""Exact enumeration on every dispatch target, compared with brute force and published values."""

import numpy as np
import pytest
import scipy.sparse
from helpers import SMALL_MATRIX
from reference import EDGE_CASE_GENERATORS, assert_exact_matches, enumerate_signs, list_intervals

import radc
from radc import _tuning
from radc._reductions import exact, hamming

pytestmark = pytest.mark.usefixtures("target")
FOUR_VECTORS = np.array([[1, 0], [0, -1], [1, 1], [-1, 0]])


def test_exact_matches_published_values():
    assert radc.complexity([[1, 1], [1, 2]], axis=1).value == 1 / 4
    assert radc.complexity(FOUR_VECTORS, axis=1).value == 5 / 8
    assert radc.complexity(FOUR_VECTORS, axis=1, absolute=True).value == 3 / 4
    assert radc.complexity(FOUR_VECTORS, axis=0).value == 3 / 16
    assert (
        radc.complexity(SMALL_MATRIX, axis=1).value,
        radc.complexity(SMALL_MATRIX, axis=1, absolute=True).value,
    ) == (0.25, 0.46875)


@pytest.mark.parametrize("n_points", [1, 3, 8, 13, 16])
def test_hypercube_and_cross_polytope_match_closed_form(n_points):
    assert radc.complexity(enumerate_signs(n_points) > 0, axis=1, method="exact").value == 1 / 2
    cross_polytope = np.vstack([np.eye(n_points), -np.eye(n_points)])
    assert radc.complexity(cross_polytope, axis=1).value == pytest.approx(1 / n_points, rel=1e-15)


@pytest.mark.parametrize("method", ["exact", "monte-carlo"])
def test_single_distinct_row_has_zero_complexity(method):
    row = 1e9 + np.random.default_rng(0).standard_normal(40)
    for values in ([row], [row] * 3, [row > 1e9] * 500):
        result = radc.complexity(values, axis=1, method=method)
        assert (result.value, result.standard_error, result.confidence_interval()) == (0, 0, (0, 0))


@pytest.mark.parametrize(("n_points", "expected_sum"), [(10, 3150), (20, 4913835), (24, 87479539)])
def test_interval_class_matches_oeis(n_points, expected_sum, monkeypatch):
    """Compare both the distance transform and the tree search with OEIS A276691."""
    assert radc.complexity(list_intervals(n_points), axis=1).value == expected_sum / (n_points * 2**n_points)
    monkeypatch.setattr(hamming, "pack_binary_rows", lambda *_: None)
    assert radc.complexity(list_intervals(n_points), axis=1, method="exact").value == expected_sum / (
        n_points * 2**n_points
    )


def test_interval_class_on_32_points_matches_golden_value():
    assert radc.complexity(list_intervals(32), axis=1, method="exact").value == 26431617730 / (32 * 2**32)


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (5, 8), (40, 9), (300, 13), (67, 15)])
@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_edge_cases_match_reference(kind, shape):
    assert_exact_matches(EDGE_CASE_GENERATORS[kind](np.random.default_rng(1), shape))


@pytest.mark.parametrize("value_pair", [(0, 1), (-1, 1), (-3.5, -1.25), (1e9, 1e9 + 1), (-1, 0.01), (0, 1e-300)])
@pytest.mark.parametrize("shape", [(3, 14), (90, 15), (40, 17)])
def test_distance_transform_matches_reference(value_pair, shape, monkeypatch):
    calls, compute_complexity = [], hamming.compute_complexity
    monkeypatch.setattr(exact, "estimate_search_seconds", lambda *_: 1)
    monkeypatch.setattr(hamming, "compute_complexity", lambda *args: calls.append(1) or compute_complexity(*args))
    assert_exact_matches(np.random.default_rng(2).choice(value_pair, shape))
    assert len(calls) == 2


def test_third_value_in_last_entry_is_detected():
    values = np.random.default_rng(3).choice([0.0, 1.0], (20_000, 9))
    values[-1, -1] = 50
    assert_exact_matches(values)
    values[-1, -1] = np.nan
    with pytest.raises(ValueError, match=r"values\[19999, 8\] is NaN"):
        radc.complexity(values, axis=1)


def test_constant_columns_are_pruned_at_40_points():
    """Use rows that differ in only 10 columns: constant columns do not contribute to the signed complexity."""
    rng = np.random.default_rng(5)
    values = np.hstack([rng.standard_normal((50, 10)), np.tile(rng.standard_normal(30), (50, 1))])
    expected = radc.complexity(values[:, :10], axis=1).value * 10 / 40
    assert radc.complexity(values, axis=1, method="exact").value == pytest.approx(expected, rel=1e-13)


def test_exact_value_is_independent_of_workers():
    values = np.random.default_rng(6).standard_normal((200, 19))
    for matrix in (values, values > 0):
        assert (
            len({radc.complexity(matrix, axis=1, method="exact", workers=workers).value for workers in (1, 2, 5)}) == 1
        )


@pytest.fixture
def small_trees(monkeypatch):
    for name, value in {"TREE_ROWS": 24, "TREE_TILE_ROWS": 24, "MERGED_POINTS": 13}.items():
        monkeypatch.setattr(_tuning, name, value)


@pytest.mark.usefixtures("small_trees")
@pytest.mark.parametrize("shape", [(70, 3), (49, 9), (60, 15)])
@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_multiple_trees_match_reference(kind, shape):
    assert_exact_matches(EDGE_CASE_GENERATORS[kind](np.random.default_rng(4), shape))


@pytest.mark.usefixtures("small_trees")
def test_multiple_trees_accept_sparse_input_and_report_nan_index():
    values = EDGE_CASE_GENERATORS["mostly zero"](np.random.default_rng(4), (200, 11))
    assert_exact_matches(scipy.sparse.csr_array(values), values)
    values[131, 4] = np.nan
    with pytest.raises(ValueError, match=r"values\[131, 4\] is NaN"):
        radc.complexity(values, axis=1)


def generate_prefilter_edge_cases(rng, n_rows, n_points):
    normal, shape = rng.standard_normal, (n_rows, n_points)
    gaussian, integers = normal(shape), rng.integers(3, size=shape) * 1.0
    repeated = gaussian[rng.integers(min(n_rows, 4), size=n_rows)]
    yield from (gaussian, integers, repeated, 0 * gaussian, np.tanh(normal((n_rows, 2)) @ normal((2, n_points))))
    for noise in (1e-3, 1e-4, 1e-7, 1e-11):  # near ties, from about one int16 quantization step to far below it
        yield from (integers + noise * gaussian, repeated + noise * normal(shape))
    yield from (1e-305 * gaussian, 1e290 * gaussian)
    yield from (gaussian * np.exp(4 * normal((n_rows, 1))), gaussian * np.exp(4 * normal(n_points)))
    for n_outliers in (3, 12):
        yield np.vstack([gaussian, 1e4 * normal((n_outliers, n_points))])
    spikes = np.eye(n_points)[rng.integers(n_points, size=n_rows)] * rng.choice([-1, 1], (n_rows, 1))
    yield spikes + 1e-4 * gaussian  # one sign flip then spans the prefilter's full range


def assert_objectives_match_brute_force(values, rng):
    """Check the signed, absolute and offset complexities of `values` against all sign vectors."""
    n_rows, n_points = values.shape
    magnitude = np.abs(values).mean(axis=1).max() or 1.0
    means = (values / (magnitude * n_points)) @ enumerate_signs(n_points).T
    for absolute, offsets in [(False, np.zeros(n_rows)), (True, 0), (False, rng.random(n_rows) / 4)]:
        expected = (np.abs(means) if absolute else means + offsets[:, None]).max(axis=0).mean()
        scaled_offsets = magnitude * offsets if np.any(offsets) else None
        actual = radc.complexity(values, axis=1, method="exact", absolute=absolute, offsets=scaled_offsets)
        assert actual.value / magnitude == pytest.approx(expected, abs=1e-14, rel=0)


@pytest.mark.parametrize("shape", [(1, 5), (2, 1), (3, 7), (17, 8), (300, 9), (64, 12), (200, 13), (33, 16), (9, 18)])
def test_prefilter_never_discards_maximum(shape):
    rng = np.random.default_rng(7)
    for values in generate_prefilter_edge_cases(rng, *shape):
        assert_objectives_match_brute_force(values, rng)


def generate_curve(rng, n_rows, n_points):
    return np.tanh(np.linspace(-3, 3, n_rows)[:, None] * rng.standard_normal(n_points))


def generate_clusters(rng, n_rows, n_points, n_clusters, noise):
    centers = rng.standard_normal((n_clusters, n_points))
    return centers[rng.integers(n_clusters, size=n_rows)] + noise * rng.standard_normal((n_rows, n_points))


NEAR_TIE_GENERATORS = {
    "curve": generate_curve,
    "shuffled curve": lambda rng, *shape: rng.permutation(generate_curve(rng, *shape)),
    "noisy curve": lambda rng, *shape: generate_curve(rng, *shape) + 1e-3 * rng.standard_normal(shape),
    "tiny curve": lambda rng, *shape: 1e-305 * generate_curve(rng, *shape),
    "curve with outliers": lambda rng, n_rows, n_points: np.vstack(
        [generate_curve(rng, n_rows, n_points), 1e3 * np.eye(n_points)[:2]]
    ),
    "two tight clusters": lambda rng, *shape: generate_clusters(rng, *shape, n_clusters=2, noise=1e-7),
    "many tight clusters": lambda rng, *shape: generate_clusters(rng, *shape, n_clusters=25, noise=1e-5),
    "wide clusters": lambda rng, *shape: generate_clusters(rng, *shape, n_clusters=6, noise=2e-3),
    "repeated rows": lambda rng, *shape: generate_clusters(rng, *shape, n_clusters=12, noise=0),
}


@pytest.mark.parametrize("shape", [(1500, 13), (500, 14)])
@pytest.mark.parametrize("kind", NEAR_TIE_GENERATORS)
def test_cluster_search_never_discards_maximum(kind, shape):
    rng = np.random.default_rng(8)
    assert_objectives_match_brute_force(NEAR_TIE_GENERATORS[kind](rng, *shape), rng)


@pytest.mark.parametrize("kind", ["shuffled curve", "two tight clusters", "wide clusters"])
def test_cluster_search_matches_brute_force_across_subtrees_trees_and_workers(kind, monkeypatch):
    values = NEAR_TIE_GENERATORS[kind](np.random.default_rng(9), 900, 18)
    offsets = values[:, 0] ** 2 / 50  # near ties remain, since similar rows have similar offsets
    low_sums = values[:, :9] @ enumerate_signs(9).T / 18 + offsets[:, None]
    high_sums = values[:, 9:] @ enumerate_signs(9).T / 18
    expected = np.mean([(low_sums + column[:, None]).max(axis=0).mean() for column in high_sums.T])
    for tree_rows in (900, 450):
        monkeypatch.setattr(_tuning, "TREE_ROWS", tree_rows)
        monkeypatch.setattr(_tuning, "TREE_TILE_ROWS", tree_rows)
        [actual] = {
            radc.complexity(values, axis=1, method="exact", offsets=offsets, workers=workers).value
            for workers in (1, 3)
        }
        assert actual == pytest.approx(expected, abs=1e-14, rel=0)
