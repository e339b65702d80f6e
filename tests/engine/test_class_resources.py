"""Peak memory and pass counts of the built-in classes."""

import collections
import functools
import threading

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from helpers import measure_peak_bytes

import radc
from radc import _tuning, classes
from radc._engine.dispatch import split_row_batches
from radc._engine.threads import ExecutionContext
from radc._inputs import to_matrix
from radc._reductions import hamming

POINTS = np.random.default_rng(0).standard_normal((240, 60))
GRAM = POINTS @ POINTS.T


def make_counted_array(values, chunks, convert=np.array):
    """Return a Dask array that copies each block from `values`, and a counter of computations per block."""
    counts, lock = collections.Counter(), threading.Lock()

    def compute_block(block_info=None):
        location = tuple(block_info[None]["array-location"])
        with lock:
            counts[location] += 1
        return convert(values[tuple(slice(*limits) for limits in location)])

    chunks = da.core.normalize_chunks(chunks, values.shape)
    name = f"counted-{id(counts)}"
    return da.map_blocks(compute_block, chunks=chunks, meta=np.empty((0, 0), values.dtype), name=name), counts


def set_memory_limit(monkeypatch, n_bytes):
    monkeypatch.setattr(_tuning, "MAX_RETAINED_BYTES", n_bytes)
    monkeypatch.setattr(_tuning, "DASK_TREE_BYTES", 2 * n_bytes)


def assert_pass_count(name, values, chunks, expected_passes, convert=np.array, **options):
    options = {"n_resamples": 40, "rng": 0} | options
    array, counts = make_counted_array(values, chunks, convert)
    actual = radc.complexity(getattr(classes, name)(array), **options)
    expected = radc.complexity(getattr(classes, name)(values), **options)
    assert max(counts.values()) == expected_passes
    np.testing.assert_allclose(actual.draws, expected.draws, rtol=1e-11)
    np.testing.assert_allclose(actual.confidence_interval(), expected.confidence_interval(), rtol=1e-9)


@pytest.mark.parametrize("method", ["auto", "counting"])
@pytest.mark.parametrize("n_points", [10, 240])
def test_pattern_count_needs_no_extra_pass(n_points, method, monkeypatch):
    set_memory_limit(monkeypatch, 20 * 8 * n_points)
    array, counts = make_counted_array(POINTS[:n_points], (-1, 7))
    actual = radc.max_deviation(classes.stumps(array), method=method, rng=0)
    assert set(counts.values()) == {1}
    assert actual.bound == radc.max_deviation(classes.stumps(POINTS[:n_points]), method=method, rng=0).bound


@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("chunks", "expected_passes"), [((50, -1), 3), ((-1, 7), 1), ((70, 15), 1), ((70, 30), 2), (((0, 240), (0, 60)), 3)]
)
@pytest.mark.parametrize("name", ["stumps", "linear"])
def test_pass_count_with_limit_of_20_features(name, chunks, expected_passes, convert, monkeypatch):
    set_memory_limit(monkeypatch, 20 * 8 * (240 if name == "stumps" else 40))
    monkeypatch.setattr(_tuning, "SCANNED_ENTRIES", 1000)
    if name == "linear" and chunks[0] == (0, 240):
        chunks = ((0, 200, 40), chunks[1])
    assert_pass_count(name, POINTS, chunks, expected_passes, convert)


@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize("chunks", [-1, (50, -1), (-1, 50), (70, 45), (60, 60)])
@pytest.mark.usefixtures("small_tiles")
def test_kernel_class_takes_one_pass(chunks, convert, monkeypatch):
    set_memory_limit(monkeypatch, 10_000)
    noise = 1 + 1e-15 * np.random.default_rng(1).standard_normal(GRAM.shape)
    assert_pass_count("kernel", GRAM * noise, chunks, 1, convert)


def test_scans_reuse_loaded_features(monkeypatch):
    assert_pass_count("stumps", POINTS, (50, -1), 1, rtol=0.02)
    set_memory_limit(monkeypatch, 20 * 8 * 38)
    assert_pass_count("intervals", POINTS[:38], (10, -1), 3)  # enumerates the patterns, then samples


@pytest.mark.parametrize("factor", [1e-300, 1e-170, 1e150, 1e300])
@pytest.mark.parametrize("name", ["linear", "kernel"])
def test_dask_norm_balls_are_rescaled(name, factor):
    values = factor * (GRAM if name == "kernel" else POINTS)
    actual = radc.complexity(getattr(classes, name)(da.from_array(values, (100, 50))), n_resamples=40, rng=0)
    expected = radc.complexity(getattr(classes, name)(values), n_resamples=40, rng=0)
    np.testing.assert_allclose(actual.draws, expected.draws, rtol=1e-11)


@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.usefixtures("small_tiles")
def test_dask_point_norms_match_numpy(norm, monkeypatch):
    set_memory_limit(monkeypatch, 10_000)
    actual = radc.complexity(classes.linear(da.from_array(POINTS, (70, 45)), norm=norm), n_resamples=40, rng=0)
    norms = np.linalg.norm(POINTS, {1: np.inf, 2: 2, np.inf: 1}[norm], axis=1)
    assert actual._estimate.subgaussian_sigma == pytest.approx(np.linalg.norm(norms) / len(POINTS), rel=1e-12)


@pytest.mark.parametrize("name", ["linear", "stumps", "kernel", "listed"])
def test_dask_peak_memory_is_bounded(name, monkeypatch):
    limit = 2**21
    set_memory_limit(monkeypatch, limit)
    for constant, value in {"STATE_BYTES": 2**17, "TILE_ENTRIES": 2**15, "SCANNED_ENTRIES": 2**15}.items():
        monkeypatch.setattr(_tuning, constant, value)
    row = np.random.default_rng(2).random(2000)
    values = np.broadcast_to(1.0, (2000, 2000)) if name == "kernel" else np.broadcast_to(row, (2000, 2000))
    array, _ = make_counted_array(values, (50, -1) if name != "stumps" else (250, 200))
    if name == "listed":
        call = functools.partial(radc.complexity, array, axis=0, absolute=True)
    else:
        call = functools.partial(radc.complexity, getattr(classes, name)(array))
    array[:1, :1].compute()  # Dask imports distributed on its first computation, which would count toward the peak
    with dask.config.set(num_workers=2):
        assert measure_peak_bytes(lambda: call(n_resamples=128, workers=1)) < 4 * limit  # the matrix takes 15 * limit


@pytest.mark.parametrize(
    ("name", "n_points"), [("linear", 240), ("kernel", 240), ("stumps", 240), ("stumps", 12), ("stumps", 38)]
)
def test_autocorrelation_check_adds_no_pass(name, n_points, monkeypatch):
    set_memory_limit(monkeypatch, 20 * 8 * n_points)
    array, counts = make_counted_array(GRAM if name == "kernel" else POINTS[:n_points], (50, -1))
    functions = getattr(classes, name)(array)
    counts.clear()
    radc.complexity(functions, n_resamples=40, rng=0)
    assert set(counts.values()) == {1 if name != "stumps" else len(split_row_batches(functions.matrix))}


def test_sparse_linear_ball_does_not_copy_its_entries(monkeypatch):
    monkeypatch.setattr(_tuning, "TILE_ENTRIES", 2**14)
    points = scipy.sparse.random_array((4000, 2000), density=0.2, rng=0)
    ball = classes.linear(points)
    assert measure_peak_bytes(lambda: radc.complexity(ball, n_resamples=8, workers=1)) < points.data.nbytes / 2


def test_exact_intervals_do_not_store_repeated_patterns(monkeypatch):
    monkeypatch.setattr(_tuning, "TILE_ENTRIES", 2**16)
    points = np.random.default_rng(3).random((16, 10_000))  # 1.5 million patterns, whose codes would take 12 MB
    assert measure_peak_bytes(lambda: radc.complexity(classes.intervals(points), method="exact", workers=1)) < 4e6


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("n_points", [10, 16, 30])
@pytest.mark.usefixtures("small_tiles")
def test_pack_binary_rows_returns_unpack_rows(n_points, is_lazy):
    rng = np.random.default_rng(4)
    values = rng.choice([-1.0, 2.0], (2000, n_points))[rng.integers(2000, size=3000)]
    values[0, 0] = 2.0  # the higher value comes first, so the codes are inverted
    matrix = to_matrix(da.from_array(values, (700, 7)) if is_lazy else values, 1)
    actual = hamming.pack_binary_rows(matrix, ExecutionContext(2)).unpack_rows(n_points)
    assert sorted(actual.tolist()) == np.unique(values, axis=0).tolist()


def test_pack_binary_rows_stores_one_word_per_row(monkeypatch):
    monkeypatch.setattr(_tuning, "TILE_ENTRIES", 2**14)
    matrix = to_matrix(np.random.default_rng(5).integers(2, size=(200_000, 30), dtype=bool), 1)
    assert (
        measure_peak_bytes(lambda: hamming.pack_binary_rows(matrix, ExecutionContext(1))) < 1.3 * 8 * matrix.n_functions
    )
