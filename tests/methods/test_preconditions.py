"""Tests of the default check for autocorrelation between points."""

import datetime
import functools
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.signal
import scipy.sparse
import xarray as xr
from helpers import compute_excess_risk, compute_max_deviation

import radc

CALLS = {
    "bounds": functools.partial(radc.bounds, functions="fixed-list"),
    "max_deviation": compute_max_deviation,
    "excess_risk": compute_excess_risk,
    "true_complexity": radc.true_complexity,
    "best_of": functools.partial(radc.best_of, greater_is_better=True),
    "beats": functools.partial(radc.beats, benchmark=0, greater_is_better=True),
}
WIDE_RANGE = {"axis": 1, "value_range": (-1e9, 1e9)}


def generate_ar1(seed, coefficient, shape):
    return scipy.signal.lfilter([1], [1, -coefficient], np.random.default_rng(seed).standard_normal(shape))


@pytest.mark.parametrize("call", CALLS)
def test_overlapping_returns_raise_with_three_hints(call):
    totals = np.random.default_rng(0).standard_normal((200, 1020)).cumsum(axis=1)
    values = totals[:, 20:] - totals[:, :-20]
    with pytest.raises(ValueError, match=r"row 0 of values|row 0 of losses") as exc_info:
        CALLS[call](values, **WIDE_RANGE)
    assert all(word in str(exc_info.value) for word in ("autocorrelated=True", "cluster", "autocorrelated=False"))
    assert CALLS[call](values, autocorrelated=False, **WIDE_RANGE).proved


@pytest.mark.parametrize("n_points", [1000, 50_000])
@pytest.mark.parametrize(
    "convert", [np.asarray, pd.DataFrame, scipy.sparse.csr_array, lambda values: da.from_array(values, (7, 700))]
)
def test_reported_correlation_is_independent_of_container(convert, n_points):
    values = np.random.default_rng(1).standard_normal((40, n_points))
    values[38] = generate_ar1(2, 0.6, n_points)
    messages = []
    for data in (values, convert(values)):
        with pytest.raises(ValueError, match=r"row 38.*correlation of 0\.[56]") as exc_info:
            radc.bounds(data, method="union", **WIDE_RANGE)
        messages.append(str(exc_info.value).partition("neighboring")[2])
    assert messages[0] == messages[1]


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_rejection_rule_matches_documentation(scale):
    """The generated autocorrelations lie on both sides of both rejection thresholds."""
    n_rejections = 0
    for seed in range(60):
        row = generate_ar1(seed, *[(0.115, 4000), (0.21, 800)][seed % 2])
        z = np.clip(row - row.mean(), -row.std(), row.std())
        z -= z.mean()
        products = z[1:] * z[:-1]
        is_dependent = products.sum() > max(5.5 * np.linalg.norm(products), 0.1 * z @ z)
        try:
            radc.bounds(row * scale, value_range=(-9 * scale, 9 * scale), method="union")
        except ValueError:
            assert is_dependent
            n_rejections += 1
        else:
            assert not is_dependent
    assert 15 < n_rejections < 45


def test_autocorrelated_differences_raise():
    common = 30 * np.random.default_rng(3).standard_normal(2000)
    values = common + generate_ar1(4, 0.8, (5, 2000))
    assert radc.bounds(values, method="union", **WIDE_RANGE).n_points == 2000
    for call in (radc.best_of, functools.partial(radc.beats, benchmark=common)):
        with pytest.raises(ValueError, match="the difference between row"):
            call(values, greater_is_better=True, **WIDE_RANGE)


@pytest.mark.parametrize("distribution", ["standard_normal", "standard_cauchy", "lognormal", "rare"])
def test_independent_points_are_accepted(distribution):
    rng = np.random.default_rng(5)
    for n_points in [1, 2, 5, 30, 250, 1000, 5000] * 10:
        shape = 32, n_points
        values = rng.random(shape) < 0.01 if distribution == "rare" else getattr(rng, distribution)(size=shape)
        assert radc.bounds(values, method="union", **WIDE_RANGE).n_points == n_points


@pytest.mark.parametrize("call", [compute_max_deviation, compute_excess_risk])
def test_unsupported_autocorrelated_error_names_alternatives(call):
    with pytest.raises(ValueError, match="which bounds, best_of and beats take"):
        call([[True, False]] * 2, axis=1, autocorrelated=True)


def test_omitted_range_error_mentions_sign_flip():
    with pytest.raises(ValueError, match=r"value_range is required.*sign-flip"):
        radc.bounds([0.1, 0.2], functions="fixed-list")


def generate_repeated_runs(n_questions, spread=1, n_runs=10):
    rng = np.random.default_rng(6)
    difficulty = spread * rng.standard_normal((n_questions, 1))
    return [pd.DataFrame(difficulty + rng.standard_normal((n_questions, 3))) for _ in range(n_runs)]


STACK_FUNCTIONS = {
    "numbers": pd.concat,
    "text": lambda runs: pd.concat(runs).rename(index="q{}".format),
    "mixed labels": lambda runs: pd.concat(runs).rename(index={0: "first", 1: None}),
    "levels": lambda runs: pd.concat(runs, keys=range(len(runs))),
    "shuffled": lambda runs: pd.concat(runs).sample(frac=1, random_state=0),
    "Series": lambda runs: pd.concat(runs)[0],
    "xarray": lambda runs: xr.DataArray(pd.concat(runs)),
    "Arrow": lambda runs: pa.Table.from_pandas(pd.concat(runs)),
    "Arrow with levels": lambda runs: pa.Table.from_pandas(pd.concat(runs, keys=range(len(runs)))),
}


@pytest.mark.parametrize("n_questions", [200, 4000])
@pytest.mark.parametrize("stack", STACK_FUNCTIONS)
def test_stacked_runs_raise(stack, n_questions):
    options = WIDE_RANGE | {"axis": 0, "method": "union"}
    stacked = STACK_FUNCTIONS[stack](generate_repeated_runs(n_questions))
    with pytest.raises(ValueError, match=r"correlation of 0\.[345]\d once they are sorted by their labels"):
        radc.bounds(stacked, **options)
    assert radc.bounds(stacked, autocorrelated=False, **options).n_points == 10 * n_questions
    independent = STACK_FUNCTIONS[stack](generate_repeated_runs(n_questions, spread=0))
    assert radc.bounds(independent, **options).n_points == 10 * n_questions


def test_stacked_runs_are_detected_in_differences():
    stacked = pd.concat(generate_repeated_runs(200))
    common = 30 * np.random.default_rng(7).standard_normal(2000)
    with pytest.raises(ValueError, match=r"the difference between.*sorted by their labels"):
        radc.beats(stacked.add(common, axis=0), common, greater_is_better=True, **WIDE_RANGE | {"axis": 0})


@pytest.mark.parametrize("batch_points", [1, 7, 5000])
def test_stream_rejects_clustered_points_at_look(batch_points):
    values = np.random.default_rng(8).random((50, 500)).repeat(10, axis=1)
    stream = radc.Stream(functions="whole-class", value_range=(0, 1))
    unchecked = radc.Stream(functions="whole-class", value_range=(0, 1), autocorrelated=False)
    unchecked.update(values, axis=1)
    assert unchecked.n_points == 5000

    def update_in_batches():
        for start in range(0, 5000, batch_points):
            stream.update(values[:, start : start + batch_points], axis=1)

    with pytest.raises(ValueError, match=r"do not look independent: in row \d+ of batch"):
        update_in_batches()
    assert stream.n_points == 99 // batch_points * batch_points
    assert stream.bounds().n_points == 0


def test_stream_check_ends_at_first_look_with_4096_points():
    rng = np.random.default_rng(9)
    stream = radc.Stream(functions="whole-class", value_range=(0, 1), looks=[1000, 10_000, 20_000])
    stream.update(rng.random((3, 1000)), axis=1)
    stream.update(rng.random((3, 400)).repeat(10, axis=1), axis=1)
    with pytest.raises(ValueError, match="do not look independent"):
        stream.update(rng.random((3, 5000)), axis=1)
    stream = radc.Stream(functions="whole-class", value_range=(0, 1), looks=[1000, 10_000, 20_000])
    stream.update(rng.random((3, 4096)), axis=1)
    stream.update(rng.random((3, 2000)).repeat(10, axis=1), axis=1)
    assert stream.bounds().n_points == 20_000
    with pytest.raises(ValueError, match="assumes independent points"):
        radc.Stream(functions="whole-class", autocorrelated=True)


def test_stream_rejects_repeated_runs_in_batches():
    def count_streamed_points(runs):
        stream = radc.Stream(functions="whole-class", value_range=(-99, 99))
        for run in runs:
            stream.update(run, axis=0)
        return stream.n_points

    assert count_streamed_points(generate_repeated_runs(200, spread=0)) == 2000
    with pytest.raises(ValueError, match="sorted by their labels"):
        count_streamed_points(generate_repeated_runs(200))


def compute_reference_statistics(row, n_segments, length):
    starts = [k * (len(row) - length) // max(n_segments - 1, 1) for k in range(n_segments)]
    segments = [row[start : start + length] for start in starts]
    mean, sd = np.nanmean(segments), np.nanstd(segments)
    clipped = np.clip(np.array(segments) - mean, -sd, sd)
    observed = [z[~np.isnan(z)] for z in clipped - np.nanmean(clipped)]
    products = np.concatenate([z[1:] * z[:-1] for z in observed])
    return products.sum() / np.linalg.norm(products), products.sum() / sum(z @ z for z in observed)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n_points", "n_segments", "length"), [(50, 1, 50), (3001, 1, 3001), (5003, 8, 512)])
@pytest.mark.parametrize("case", ["gaussian", "skewed", "offset", "missing", "constant neighbors"])
def test_kernel_matches_reference_at_both_thresholds(target, case, n_points, n_segments, length, order):
    row = generate_ar1(0, 0.5, n_points)
    row = {"skewed": np.exp(3 * row), "offset": 1e6 + row}.get(case, row)
    if case == "missing":
        row[::7] = np.nan
    values = np.tile(np.ones(n_points) if case == "constant neighbors" else np.arange(n_points) % 2, (19, 1)) * 1.0
    values[10] = row
    score, correlation = compute_reference_statistics(row, n_segments, length)

    def find_row(*thresholds):
        return target.find_autocorrelated_row(np.asarray(values, order=order), None, n_segments, length, *thresholds)

    assert find_row(score - 1e-6, correlation - 1e-6) == (10, pytest.approx(correlation))
    assert find_row(score + 1e-6, correlation - 1e-6) is None
    assert find_row(score - 1e-6, correlation + 1e-6) is None


def test_outliers_do_not_hide_autocorrelation():
    row = generate_ar1(0, 0.6, 400)
    row[[100, 101, 300]] = 25, 20, -25
    z = row - row.mean()
    assert (z[1:] * z[:-1]).sum() < 5.5 * np.linalg.norm(z[1:] * z[:-1])
    with pytest.raises(ValueError, match="do not look independent"):
        radc.bounds(row, method="union", value_range=(-99, 99))


def build_gram_class(points):
    return radc.classes.kernel(np.exp(-np.square(np.subtract.outer(points[:, 0], points[:, 0]))))


IMPLICIT_INPUTS = {
    "thresholds": radc.classes.thresholds,
    "stumps on Dask": lambda points: radc.classes.stumps(da.from_array(points, (100, 1))),
    "sparse intervals": lambda points: radc.classes.intervals(scipy.sparse.csr_array(points)),
    "linear": radc.classes.linear,
    "linear on Dask": lambda points: radc.classes.linear(da.from_array(points, (100, 1))),
    "kernel": build_gram_class,
    "Complexity of a class": lambda points: radc.complexity(radc.classes.stumps(points)),
    "Complexity": lambda points: radc.complexity(points, axis=0),
    "Complexity with rtol": lambda points: radc.complexity(points, axis=0, rtol=0.5),
    "Complexity on Dask": lambda points: radc.complexity(da.from_array(points, (100, 1)), axis=0),
    "pickled Complexity": lambda points: pickle.loads(pickle.dumps(radc.complexity(points, axis=0))),
    "Complexity of a result": lambda points: (
        radc.bounds(points, axis=0, method="rademacher", value_range=(-99, 99), autocorrelated=False).complexity
    ),
}


@pytest.mark.parametrize("call", ["max_deviation", "excess_risk", "true_complexity"])
@pytest.mark.parametrize("kind", IMPLICIT_INPUTS)
def test_classes_and_complexities_are_checked(kind, call):
    bound = functools.partial(CALLS[call], value_range=(-99, 99), n_resamples=64)
    dependent = IMPLICIT_INPUTS[kind](generate_ar1(0, 0.98, (2, 500)).T)
    with pytest.raises(ValueError, match="do not look independent"):
        bound(dependent)
    assert bound(dependent, autocorrelated=False).proved
    assert bound(IMPLICIT_INPUTS[kind](generate_ar1(0, 0, (2, 500)).T)).proved


def test_complexity_of_stacked_runs_is_rejected():
    stacked = pd.concat(generate_repeated_runs(200))
    for data in (radc.complexity(stacked, axis=0), radc.classes.stumps(stacked)):
        with pytest.raises(ValueError, match="sorted by their labels"):
            compute_max_deviation(data, value_range=(-99, 99))


DAYS = pd.date_range("2020-01-01", periods=120)
TIME_INDEXES = {
    "dates": DAYS,
    "time zone": DAYS.tz_localize("UTC"),
    "periods": DAYS.to_period("D"),
    "durations": DAYS - DAYS[0],
    "date objects": pd.Index([None, *DAYS.date[1:]]),
    "time objects": pd.Index([datetime.time(minute=k // 2, second=k % 2) for k in range(120)]),
    "Arrow dates": pd.Index(DAYS.date, dtype="date32[pyarrow]"),
    "categories": pd.CategoricalIndex(DAYS),
    "level": pd.MultiIndex.from_product([["a", "b"], DAYS[:60]]),
}


@pytest.mark.parametrize("index", TIME_INDEXES)
def test_time_index_requires_autocorrelated(index):
    frame = pd.DataFrame(np.random.default_rng(0).random((120, 2)), TIME_INDEXES[index])
    options = {"axis": 0, "value_range": (0, 1)}
    calls = [functools.partial(call, frame, **options) for call in CALLS.values()]
    for data in (frame[0], [frame[0], frame[1]], pa.Table.from_pandas(frame)):
        calls.append(functools.partial(CALLS["bounds"], data, **options | {"axis": int(isinstance(data, list))}))
    for data in (
        radc.complexity(frame, axis=0),
        radc.classes.stumps(frame),
        radc.complexity(radc.classes.stumps(frame)),
    ):
        calls.append(functools.partial(compute_max_deviation, data, value_range=(0, 1)))
    calls.append(
        lambda **extra_options: radc.Stream(method="union", value_range=(0, 1), **extra_options).update(frame, axis=0)
    )
    for call in calls:
        with pytest.raises(ValueError, match="autocorrelated is required"):
            call()
        call(autocorrelated=False)


def test_time_labels_of_functions_need_no_option():
    values = xr.DataArray(np.random.default_rng(0).random((120, 50)), {"day": DAYS}, ["day", "site"])
    assert CALLS["bounds"](values, axis="site", value_range=(0, 1)).n_points == 50
    with pytest.raises(ValueError, match="autocorrelated is required"):
        CALLS["bounds"](values.chunk(), axis="day", value_range=(0, 1))


@pytest.mark.parametrize("layout", ["batches", "levels", "shuffled", "one batch"])
@pytest.mark.parametrize("n_questions", [4000, 10_000])
def test_stream_detects_repeated_runs_on_many_questions(n_questions, layout):
    def count_streamed_points(spread):
        runs = generate_repeated_runs(n_questions, spread, n_runs=4)
        batches = {
            "batches": runs,
            "levels": [pd.concat([run], keys=[number]) for number, run in enumerate(runs)],
            "shuffled": [run.sample(frac=1, random_state=number) for number, run in enumerate(runs)],
            "one batch": [pd.concat(runs)],
        }[layout]
        stream = radc.Stream(method="union", value_range=(-99, 99), n_resamples=1)
        for batch in batches:
            stream.update(batch, axis=0)
        return stream.n_points

    assert count_streamed_points(spread=0) == 4 * n_questions
    with pytest.raises(ValueError, match="sorted by their labels"):
        count_streamed_points(spread=1)
