"""Documented limits on working memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import assert_same_results, measure_peak_bytes

import radc


def make_sparse_matrix(shape, n_stored, seed=0):
    rng = np.random.default_rng(seed)
    coordinates = rng.integers(shape[0], size=n_stored), rng.integers(shape[1], size=n_stored)
    return scipy.sparse.csr_array((rng.random(n_stored) / 2, coordinates), shape=shape)


@pytest.mark.parametrize(("n_batches", "n_points"), [(20, 10**6), (3, 2**30)])
def test_stream_memory_is_bounded_for_wide_sparse_batches(n_batches, n_points):
    batches = [make_sparse_matrix((20, n_points), 200, seed) for seed in range(n_batches)]
    stream = radc.Stream(functions="whole-class", value_range=(0, 1), rng=0)
    assert (
        measure_peak_bytes(lambda: [*(stream.update(batch, axis=1) for batch in batches), stream.complexity()]) < 20e6
    )
    assert stream.bounds().n_points > n_batches * n_points / 1.25
    if n_points < 2**30:
        expected = radc.complexity(scipy.sparse.hstack(batches), axis=1, n_resamples=256, rng=0)
        np.testing.assert_allclose(stream.complexity().draws, expected.draws, rtol=1e-11)


def test_memory_is_bounded_at_max_sparse_width():
    matrix, options = make_sparse_matrix((2, 2**31 - 1), 50), {"axis": 1, "value_range": (0, 1)}

    def run_calls():
        assert radc.best_of(matrix, greater_is_better=True, **options).index == matrix.sum(axis=1).argmax()
        assert radc.excess_risk(matrix, method="union", **options).bound < 1e-7
        with pytest.raises(ValueError, match=r"values\[0, 0\] is 0.0"):
            radc.bounds(matrix, axis=1, value_range=(1e-9, 1), functions="whole-class")

    assert measure_peak_bytes(run_calls) < 20e6


def test_memory_is_bounded_for_object_column_and_array_list():
    values = np.random.default_rng(0).random((30_000, 1000))
    frame = pd.DataFrame(values).astype({7: object})
    expected = radc.complexity(values, axis=0, n_resamples=64, rng=0).value
    for data in (frame, list(values)):
        results = []
        assert measure_peak_bytes(lambda: results.append(radc.complexity(data, axis=0, n_resamples=64, rng=0))) < 200e6  # noqa: B023
        assert results[0].value == pytest.approx(expected, rel=1e-12)


def test_large_lists_and_object_arrays_are_converted_in_chunks(monkeypatch):
    monkeypatch.setattr("radc._tuning.LIST_ENTRIES", 500)
    values = np.random.default_rng(1).integers(0, 100, (20, 90)) / np.where(np.arange(20) < 15, 1, 4)[:, None]
    rows = [row.astype(int) for row in values[:15]] + values[15:].tolist()
    for data in (rows, values.astype(object), [*map(pd.Series, values)]):
        assert_same_results(data, values)
    with pytest.raises(TypeError, match=r"values\[19, 0\] is None"):
        radc.complexity([*rows[:19], [None] * 90], axis=1)
    with pytest.raises(ValueError, match="float64 would round"):
        radc.complexity([[2**60 + 1] * 90, *rows], axis=1)
    with pytest.raises(ValueError, match="ragged"):
        radc.complexity([*rows, [1]], axis=1)


def test_memory_limit_is_shared_among_workers():
    values = np.broadcast_to(np.random.default_rng(2).random(64_000), (3000, 64_000))
    assert measure_peak_bytes(lambda: radc.complexity(values, axis=1, n_resamples=8192, workers=32)) < 200e6


@pytest.mark.parametrize("n_resamples", [8, 32, 256])
def test_stream_stores_eight_bytes_per_draw_and_function(n_resamples):
    stream = radc.Stream(functions="whole-class", value_range=(0, 1), n_resamples=n_resamples, looks=[200])
    stream.update(np.random.default_rng(3).random((4000, 200)), axis=1)
    assert len(pickle.dumps(stream)) < 4000 * (8 * n_resamples + 200) + 20_000


def test_row_tiles_share_column_extrema():
    batch = make_sparse_matrix((20_000, 200_000), 100_000)
    stream = radc.Stream(functions="whole-class", value_range=(0, 2), n_resamples=8, looks=[10**6], rng=0, workers=1)
    assert measure_peak_bytes(lambda: stream.update(batch, axis=1)) < 8 * 14 * 200_000 + 15e6
    expected = radc.complexity(batch, axis=1, n_resamples=8, rng=0)
    assert stream.complexity().confidence_interval() == pytest.approx(expected.confidence_interval(), rel=1e-9)


def test_sign_flip_memory_is_bounded_for_long_rows():
    values = np.random.default_rng(4).random((2, 999_983))  # a prime length is the worst case for the DCT
    options = {"axis": 1, "method": "sign-flip", "value_range": (0, 1), "workers": 1}
    radc.bounds(values[:, :99], **options)  # trigger lazy imports before measuring
    assert measure_peak_bytes(lambda: radc.bounds(values, **options)) < 8 * 4 * 999_983


@pytest.mark.parametrize("convert", [lambda batch: batch, lambda batch: batch > 0], ids=["float", "bool"])
def test_stream_update_across_look_holds_two_state_copies(convert):
    batch = convert(make_sparse_matrix((50_000, 150), 400_000))
    stream = radc.Stream(functions="whole-class", value_range=(0, 9), workers=1)

    def update_stream():
        for _ in range(3):
            stream.update(batch, axis=1)
            stream.bounds()

    assert measure_peak_bytes(update_stream) < 2 * 50_000 * (8 * 256 + 200) + 40e6
