"""Dask arrays, on the local schedulers and on a cluster of two worker processes."""

import collections
import functools
import os
import threading

import dask.array as da
import dask.callbacks
import distributed
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import assert_same_results, compute_bounds, compute_max_deviation, measure_peak_bytes, run_python
from reference import assert_draws_match, assert_exact_matches, compute_reference_draws, generate_reference_signs

import radc
from radc import _tuning
from radc._engine.threads import count_workers

VALUES = np.random.default_rng(0).random((150, 110)) * 100
WIDE_VALUES = np.random.default_rng(1).random((70, 3001)) * 100


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(processes=True, **options) as local_cluster:
        yield local_cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as cluster_client:
        yield cluster_client


@pytest.mark.parametrize("chunks", [-1, (4, -1), (-1, 30), ((0, 100, 1, 49), (7, 103))])
def test_results_are_independent_of_chunks(chunks):
    with da.core.config.set(scheduler="synchronous" if chunks == (4, -1) else "threads"):
        assert_same_results(da.from_array(VALUES, chunks), VALUES)


def test_big_endian_and_sparse_blocks_match_numpy():
    assert_same_results(da.from_array(VALUES.T.astype(">f8"), (50, 60)), VALUES, axis=0)
    sparse = VALUES * (VALUES < 5)
    expected = radc.bounds(sparse, axis=1, value_range=(0, 5), rng=0, functions="whole-class").high
    blocks = da.from_array(sparse, (40, -1)).map_blocks(scipy.sparse.csr_matrix)
    np.testing.assert_allclose(
        radc.bounds(blocks, axis=1, value_range=(0, 5), rng=0, functions="whole-class").high, expected, rtol=1e-12
    )


def test_exact_method_matches_reference():
    for values in (VALUES[:, :12], VALUES[:, :16] > 50):
        assert_exact_matches(da.from_array(values, (40, 5)), values)


def test_unknown_chunks_and_masked_blocks_raise_value_error():
    array = da.from_array(VALUES, (40, 50))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        radc.complexity(array[array[:, 0] > 50], axis=1)
    with pytest.raises(ValueError, match="masked"):
        radc.complexity(da.ma.masked_greater(array, 99.99), axis=1)


def test_cluster_results_match_numpy(client):
    assert_same_results(da.from_array(VALUES, (60, 70)), VALUES)
    actual = radc.complexity(da.from_array(VALUES, (3, -1)), axis=1, rng=1)
    np.testing.assert_allclose(actual.draws, radc.complexity(VALUES, axis=1, rng=1).draws, rtol=1e-12)
    assert_draws_match(da.from_array(WIDE_VALUES, (30, 700)), WIDE_VALUES)


def test_blocks_are_not_transferred_from_workers(client, capsys):
    client_pid = os.getpid()

    class UnpicklableArray(np.ndarray):
        def __reduce_ex__(self, protocol):
            raise AssertionError("a block was sent away")

    def make_block(block_id=None):
        assert os.getpid() != client_pid
        return np.random.default_rng(block_id).random((400, 100)).view(UnpicklableArray)

    array = da.map_blocks(make_block, chunks=((400,) * 6, (100,)), meta=np.empty((0, 0)))
    values = np.vstack([np.random.default_rng((k, 0)).random((400, 100)) for k in range(6)])
    result = radc.bounds(array, axis=1, value_range=(0, 1), rng=0, progress=True, functions="whole-class")
    np.testing.assert_allclose(
        result.high, radc.bounds(values, axis=1, value_range=(0, 1), rng=0, functions="whole-class").high, rtol=1e-12
    )
    assert "sampling: 100%" in capsys.readouterr().err


def test_cluster_error_reports_index(client):
    values = VALUES.copy()
    values[131, 77] = 101
    with pytest.raises(ValueError, match=r"values\[131, 77\] is 101"):
        radc.bounds(da.from_array(values, (40, 50)), axis=1, value_range=(0, 100), functions="whole-class")
    values[131, 77] = np.nan
    with pytest.raises(ValueError, match=r"values\[131, 77\] is NaN"):
        radc.complexity(da.from_array(values, (40, 50)), axis=1)


def test_cluster_worker_uses_only_its_thread_count(client):
    assert client.submit(count_workers, None).result() == 1


@pytest.mark.parametrize("chunks", [(-1, 500), (40, 1100), (-1, 200), ((69, 1), (1000, 0, 1, 2000))])
def test_point_chunks_match_numpy(chunks):
    assert_same_results(da.from_array(WIDE_VALUES, chunks), WIDE_VALUES)
    for values in (WIDE_VALUES > 50, WIDE_VALUES.astype(np.int8), 1e9 + WIDE_VALUES):
        assert_draws_match(da.from_array(values, chunks), values)
        actual, expected = (radc.complexity(data, axis=1, rng=0) for data in (da.from_array(values, chunks), values))
        assert actual.confidence_interval() == pytest.approx(expected.confidence_interval(), rel=1e-7)


def test_sparse_point_chunks_match_reference():
    values = WIDE_VALUES * (WIDE_VALUES < 5)
    assert_draws_match(da.from_array(values.T, (700, 40)).map_blocks(scipy.sparse.csr_matrix), values, axis=0)


def make_counted_array(values, chunks):
    counts = collections.Counter()

    def count_block(block, block_id=None):
        counts[block_id] += 1
        return block

    return da.from_array(values, chunks).map_blocks(count_block, meta=values[:0, :0]), counts


@pytest.mark.parametrize("chunks", [(10, -1), (-1, 20_000), (10, 20_000), (21, 4000)])
def test_blocks_are_computed_at_most_twice(chunks):
    values = np.random.default_rng(2).random((40, 100_000))
    calls = [
        functools.partial(radc.complexity, axis=1),
        lambda data: radc.complexity(data, axis=1, n_resamples=20_000, absolute=True),
    ]
    calls += [
        lambda data, call=call: call(data, axis=1, value_range=(0, 1))
        for call in (radc.true_complexity, compute_max_deviation)
    ]
    for method in ("auto", "counting", "mcdiarmid", "union"):
        calls.append(lambda data, method=method: compute_bounds(data, method, axis=1, value_range=(0, 1)))
    for call in calls:
        array, counts = make_counted_array(values, chunks)
        call(array)
        assert 1 <= max(counts.values()) <= 2


def test_dask_signs_are_computed_once():
    signs = generate_reference_signs(0, 110, 3000)
    array, counts = make_counted_array(signs, (500, 40))
    np.testing.assert_array_equal(radc.suprema(VALUES, array, axis=1), radc.suprema(VALUES, signs, axis=1))
    assert set(counts.values()) == {1}


def test_state_above_memory_limit_adds_passes(monkeypatch):
    monkeypatch.setattr("radc._tuning.MAX_RETAINED_BYTES", 8 * 256 * 30)
    array, counts = make_counted_array(WIDE_VALUES, (-1, 1000))
    assert_draws_match(array, WIDE_VALUES)
    counts.clear()
    radc.complexity(array, axis=1, absolute=True, n_resamples=256)
    assert set(counts.values()) == {3}


def test_memory_is_independent_of_point_count():
    array = da.random.default_rng(0).random((100_000, 500), chunks=(2000, -1))
    with da.core.config.set(num_workers=2):
        assert measure_peak_bytes(lambda: radc.complexity(array, axis=0)) < array.nbytes / 3


def test_block_with_undeclared_shape_or_dtype_raises():
    array = da.from_array(VALUES, (40, 50))
    for call in (radc.complexity, functools.partial(radc.bounds, value_range=(0, 100), method="union")):
        for change_shape in (lambda block: block[:, ::2], lambda block: block[1:], np.ravel):
            with pytest.raises(ValueError, match="pass chunks= to map_blocks"):
                call(array.map_blocks(change_shape, meta=VALUES[:0, :0]), axis=1)
        with pytest.raises(TypeError, match="has dtype float64, but the array declares bool"):
            call(array.map_blocks(lambda block: block / 100, dtype=bool), axis=1)
    with pytest.raises(ValueError, match="pass chunks="):
        radc.complexity(array[:, :10].map_blocks(lambda block: block[:, :5]), axis=1)


def test_concurrent_calls_unregister_callbacks(capsys):
    def run_calls():
        for progress in (False, True) * 5:
            radc.complexity(da.from_array(VALUES, (20, -1)), axis=1, progress=progress)

    threads = [threading.Thread(target=run_calls) for _ in range(4)]
    for thread_method in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            thread_method(thread)
    assert not dask.callbacks.Callback.active
    assert "sampling: 100%" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_keyboard_interrupt_cancels_running_blocks():
    """Check that the process exits: Dask joins its threads at exit, so an uncanceled task would block for an hour."""
    code = """
        import signal, numpy, dask.array, radc
        array = dask.array.from_array(numpy.random.default_rng(0).random((40_000, 1000)), (20_000, -1))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 1.5)
        try:
            radc.complexity(array, axis=1, absolute=True, n_resamples=10**8)
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code).stdout == "stopped\n"


def test_dask_call_succeeds_after_main_thread_exits():
    code = """
        import threading, numpy, dask.array, radc
        def call_after_main():
            threading.main_thread().join()
            print(radc.complexity(dask.array.ones((100, 100), chunks=50), axis=1).value)
        threading.Thread(target=call_after_main).start()
    """
    assert run_python(code).stdout == "0.0\n"


@pytest.mark.parametrize("dtype", [float, bool])
def test_enumeration_computes_blocks_at_most_twice(dtype):
    values = (np.random.default_rng(3).random((800_000, 11)) < 0.01).astype(dtype)
    expected = radc.complexity(values, axis=1)
    for call in (
        radc.complexity,
        lambda *args, axis: radc.bounds(*args, axis=axis, value_range=(0, 1), functions="whole-class").complexity,
    ):
        array, counts = make_counted_array(values, (100_000, -1))
        actual = call(array, axis=1)
        assert (actual.method, actual.value) == ("exact", pytest.approx(expected.value, rel=1e-12))
        assert max(counts.values()) <= 2


def test_progress_bar_preserves_user_callbacks():
    completed_keys = []
    with dask.callbacks.Callback(posttask=lambda key, *_: completed_keys.append(key)):
        radc.complexity(da.from_array(VALUES, (20, -1)), axis=1, absolute=True, progress=True)
    assert len(completed_keys) >= 8


def test_failed_call_releases_scheduler_events(client):
    with pytest.raises(ValueError, match="is NaN"):
        radc.complexity(da.from_array(VALUES * np.nan, (40, 50)), axis=1)
    assert client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.extensions["events"]._events)) == []


@pytest.mark.parametrize("scheduler", ["threads", "cluster"])
def test_query_planning_results_match_numpy(scheduler):
    code = f"""
        import dask.array, distributed, numpy, radc
        if {scheduler!r} == "cluster":
            client = distributed.Client(processes=False, dashboard_address="127.0.0.1:0")
        values = numpy.random.default_rng(0).random((70, 3001))
        for method in ("rademacher", "sign-flip"):
            inputs = values.T, dask.array.from_array(values.T, (700, 30))
            limits = [radc.bounds(data, axis=0, value_range=(0, 1), method=method, rng=0).high for data in inputs]
            print(numpy.allclose(*limits))
    """
    assert run_python(code, DASK_ARRAY__QUERY_PLANNING="True").stdout == "True\nTrue\n"


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda values: da.from_array(values, (-1, 200))])
def test_short_tiles_share_running_maxima(convert, block_counter, monkeypatch):
    monkeypatch.setattr(_tuning, "TILE_ENTRIES", 20_000)
    values = np.random.default_rng(4).standard_normal((100, 6000)).astype(">f8" if convert is pd.DataFrame else "f8")
    draws = radc.complexity(convert(values), axis=0, method="monte-carlo", n_resamples=2000, rng=5).draws
    np.testing.assert_allclose(
        draws, compute_reference_draws(values.T, generate_reference_signs(5, 100, 2000))[0], 1e-12
    )
    n_prefiltered, n_unfiltered = block_counter()
    assert n_prefiltered > n_unfiltered
