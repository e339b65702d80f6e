"""Tests of `radc.Stream`."""

import concurrent.futures
import itertools
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from helpers import compute_excess_risk, compute_max_deviation, measure_peak_bytes
from reference import EDGE_CASE_GENERATORS

import radc
from radc import _tuning
from radc._api.stream import DEFAULT_LOOKS
from radc._reductions.streaming import RunningSums

VALUES = np.random.default_rng(0).random((300, 1500)) ** 3


@pytest.fixture(
    autouse=True, params=[0, 100_000, _tuning.STREAM_BUFFER_BYTES], ids=["unbuffered", "small buffer", "default buffer"]
)
def _buffer_size(request, monkeypatch):
    monkeypatch.setattr(_tuning, "STREAM_BUFFER_BYTES", request.param)


def build_stream(values, split_indices, convert=np.asarray, **options):
    functions = None if options.get("method") == "union" else "whole-class"
    stream = radc.Stream(**{"value_range": (0, 1), "rng": 1, "functions": functions} | options)
    for start, end in itertools.pairwise([0, *split_indices, values.shape[1]]):
        stream.update(convert(values[:, start:end]), axis=1)
    return stream


def assert_same_complexity(stream, values, n_resamples=256):
    actual = stream.complexity()
    expected = radc.complexity(values, axis=1, method="monte-carlo", n_resamples=n_resamples, rng=1)
    np.testing.assert_allclose(actual.draws, expected.draws, rtol=1e-11)
    assert actual.confidence_interval() == pytest.approx(expected.confidence_interval(), rel=1e-7, abs=0)


@pytest.mark.parametrize("split_indices", [[], [1, 2, 3, 99, 100, 100, 1499], range(7, 1500, 211)])
@pytest.mark.parametrize("kind", ["normal", "bool", "small integers", "offset 1e9", "mostly zero", "1e-300", "1e300"])
def test_draws_are_independent_of_batch_boundaries(kind, split_indices):
    values = EDGE_CASE_GENERATORS[kind](np.random.default_rng(2), (300, 1500))
    assert_same_complexity(build_stream(values, split_indices, value_range=(-1e305, 1e305)), values)


def test_draws_are_independent_of_container_and_dtype():
    values = np.rint(VALUES**9 * 100)
    converters = itertools.cycle(
        [np.float32, np.uint8, scipy.sparse.csc_array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist, np.asfortranarray]
    )
    stream = build_stream(values, range(100, 1500, 100), lambda batch: next(converters)(batch), value_range=(0, 100))
    assert_same_complexity(stream, values)
    assert_same_complexity(
        build_stream(values, [700], lambda batch: da.from_array(batch, 200), value_range=(0, 100)), values
    )
    assert_same_complexity(build_stream(values, [700], value_range=(0, 100), n_resamples=9000), values, 9000)


def test_default_looks_grow_geometrically():
    assert (len(DEFAULT_LOOKS), DEFAULT_LOOKS[:4]) == (104, (100, 125, 157, 196))
    assert DEFAULT_LOOKS[-1] <= 10**12 < 1.25 * DEFAULT_LOOKS[-1]


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@pytest.mark.parametrize("method", ["auto", "rademacher", "counting", "union"])
@pytest.mark.parametrize("values", [VALUES, VALUES > 0.5])
def test_bounds_match_last_look_at_adjusted_delta(values, method, alternative):
    options = {"method": method, "alternative": alternative}
    stream = build_stream(values, [150, 160, 1300], looks=[100, 500, 1000, 2000], **options)
    options |= {"value_range": (0, 1), "confidence_level": 1 - 0.05 / 4, "n_resamples": 256, "rng": 1}
    actual = stream.bounds()
    expected = radc.bounds(values[:, :1000], axis=1, **options, functions=None if method == "union" else "whole-class")
    np.testing.assert_allclose(
        [actual.mean, actual.low, actual.high], [expected.mean, expected.low, expected.high], rtol=1e-9
    )
    assert stream.max_deviation().bound == pytest.approx(
        compute_max_deviation(values[:, :1000], axis=1, **options).bound
    )
    assert (stream.n_points, actual.n_points, stream.max_deviation().n_points) == (1500, 1000, 1000)
    assert actual.confidence_level == 0.95


def test_bounds_before_first_look_equal_value_range():
    assert radc.Stream(functions="whole-class", value_range=(0, 1)).bounds().mean.shape == (0,)
    with pytest.raises(ValueError, match="no points yet"):
        radc.Stream(functions="whole-class").complexity()
    stream = build_stream(VALUES[:3, :99], [], value_range=(-1, 2))
    result = stream.bounds()
    np.testing.assert_array_equal([result.mean, result.low, result.high], np.tile([[np.nan], [-1], [2]], 3))
    assert (result.n_points, stream.max_deviation().bound, stream.complexity().n_points) == (0, 3, 99)
    assert "nan" in str(result)
    stream.update(VALUES[:3, :1], axis=1)
    assert stream.bounds().n_points == 100


def test_coverage_under_optional_stopping():
    """Fixed-sample intervals recomputed at each of `looks` would fail to cover at least once in most runs."""
    rng, looks, n_misses, n_naive_misses = np.random.default_rng(3), range(20, 620, 20), 0, 0
    for _ in range(40):
        stream = radc.Stream(method="union", looks=looks, confidence_level=0.8, n_resamples=1)
        indicators = rng.random((1, 600)) < 0.5
        results = []
        for end in looks:
            stream.update(indicators[:, end - 20 : end], axis=1)
            results.append(stream.bounds())
        n_misses += any(not result.low[0] <= 0.5 <= result.high[0] for result in results)
        results = (radc.bounds(indicators[:, :end], axis=1, method="union", confidence_level=0.8) for end in looks)
        n_naive_misses += any(not result.low[0] <= 0.5 <= result.high[0] for result in results)
    assert n_misses <= 8 < 16 < n_naive_misses


def get_state_snapshot(stream):
    return stream.n_points, stream.complexity().draws.tolist(), stream.bounds().high.tolist(), stream.bounds().labels


def build_frame_with_entry(value):
    frame = pd.DataFrame(VALUES[:3, :400].T, columns=list("abc"))
    frame.iloc[399, 2] = value
    return frame


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (build_frame_with_entry(1.5), r"within value_range \(0.0, 1.0\), but batch\[399, 2\] \(column 'c'\) is 1.5"),
        (build_frame_with_entry(np.nan), r"batch\[399, 2\] \(column 'c'\) is NaN"),
        (build_frame_with_entry(0)[["a", "c", "b"]], r"column 1 \('c'\) of batch should be 'b'"),
        (build_frame_with_entry(0)[["a", "b"]], "the stream's 3 functions, got 2"),
    ],
)
def test_rejected_batch_leaves_state_unchanged(batch, message):
    stream = radc.Stream(functions="whole-class", value_range=(0, 1))
    stream.update(build_frame_with_entry(0)[:110], axis=0)
    initial_state = get_state_snapshot(stream)
    with pytest.raises(ValueError, match=message):
        stream.update(batch, axis=0)
    assert get_state_snapshot(stream) == initial_state


def test_keyboard_interrupt_leaves_state_unchanged(monkeypatch):
    stream, original_method = build_stream(VALUES[:, :110], []), RunningSums.append_points
    initial_state = get_state_snapshot(stream)

    def raise_interrupt(running_sums, *arguments):
        if running_sums.n_points > 110:
            raise KeyboardInterrupt
        return original_method(running_sums, *arguments)

    monkeypatch.setattr(RunningSums, "append_points", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        stream.update(np.tile(VALUES, 2), axis=1)
    assert get_state_snapshot(stream) == initial_state


@pytest.mark.parametrize("convert", [np.array, scipy.sparse.csr_array, pd.DataFrame])
def test_batch_memory_can_be_reused_after_update(convert):
    values = VALUES[:20, :400] * (VALUES[:20, :400] > 0.6)
    stream = radc.Stream(functions="whole-class", value_range=(0, 1), rng=1)
    for chunk in np.hsplit(values, 4):
        batch = convert(chunk.copy())
        stream.update(batch, axis=1)
        (batch.data if convert is scipy.sparse.csr_array else getattr(batch, "iloc", batch))[:] = 0.5
    assert_same_complexity(stream, values)


@pytest.mark.parametrize(
    ("batch", "value_range", "message"),
    [
        (scipy.sparse.csr_array([[1.0, 0.0]]), (0.5, 1), r"batch\[0, 1\] is 0.0"),
        ([[0.5, -0.1]], (0, 1), r"batch\[0, 1\] is -0.1"),
        ([[0.5, np.inf]], (0, np.inf), r"batch\[0, 1\] is inf"),
        ([[2**53 - 1, 2**53]], (0, 2**54), "cannot resolve"),
    ],
)
def test_invalid_batch_raises_in_same_update(batch, value_range, message):
    stream = radc.Stream(value_range=value_range, method="union")
    with pytest.raises(ValueError, match=message):
        stream.update(batch, axis=1)
    assert stream.n_points == 0


def test_small_batches_use_bounded_memory():
    stream, small_batch, medium_batch = (
        radc.Stream(functions="whole-class", value_range=(0, 1)),
        VALUES[:2, :3],
        VALUES[:100],
    )
    assert measure_peak_bytes(lambda: any(stream.update(small_batch, axis=1) for _ in range(600))) < 600_000
    assert len(stream._state.buffer.batches) < 32
    stream = radc.Stream(functions="whole-class", value_range=(0, 1))
    assert measure_peak_bytes(lambda: any(stream.update(medium_batch, axis=1) for _ in range(31))) < 16 * 2**20


def test_bool_batch_sets_range_and_requires_bool_batches():
    stream = radc.Stream(functions="whole-class")
    with pytest.raises(ValueError, match="value_range is required"):
        stream.update(VALUES, axis=1)
    stream.update(VALUES > 0.5, axis=1)
    with pytest.raises(TypeError, match="batch must be bool"):
        stream.update(VALUES, axis=1)


@pytest.mark.parametrize("call", [radc.true_complexity, compute_max_deviation, compute_excess_risk])
def test_stream_complexity_is_rejected_by_bounds(call):
    stream = build_stream(VALUES, [])
    for result in (stream.complexity(), stream.bounds().complexity):
        with pytest.raises(ValueError, match="no bound takes a Stream's Complexity"):
            call(result, axis=1, value_range=(0, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"looks": []},
        {"looks": [5, 5]},
        {"looks": [0]},
        {"looks": 7},
        {"looks": [1.5]},
        {"looks": itertools.count(1)},
        {"method": "mcdiarmid"},
        {"method": "sign-flip"},
        {"value_range": (0, np.inf)},
    ],
)
def test_invalid_option_raises(options):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(options))} must"):
        radc.Stream(functions="whole-class", **options)


def test_state_has_constant_size_and_is_picklable():
    stream = build_stream(VALUES, [], autocorrelated=False)
    pickled_bytes = len(pickle.dumps(stream))
    assert pickled_bytes < 304 * 8 * (256 + 25) + 20_000
    assert measure_peak_bytes(lambda: [stream.update(VALUES, axis=1) for _ in range(30)]) < 8 * pickled_bytes
    assert len(pickle.dumps(stream)) < pickled_bytes + 1000
    restored = pickle.loads(pickle.dumps(stream))
    restored.update(VALUES, axis=1)
    assert_same_complexity(restored, np.tile(VALUES, 32))


def test_concurrent_updates_are_all_accumulated():
    stream = radc.Stream(functions="whole-class", value_range=(0, 1), rng=1)
    with concurrent.futures.ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda batch: stream.update(batch, axis=1), [VALUES] * 12))
    assert_same_complexity(stream, np.tile(VALUES, 12))


def test_output_reports_last_look_passed():
    stream = build_stream(VALUES[:3, :150], [], looks=[100, 200])
    assert "not change again" not in f"{stream} {stream.bounds()} {stream.max_deviation()}"
    stream.update(VALUES[:3, :50], axis=1)
    for printable in (stream, stream.bounds(), stream.max_deviation()):
        assert "The last look, at 200 points, has passed, so the bounds will not change again" in str(printable)
