"""The `axis` requirement, and rejection of inputs whose labels are not aligned by position."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr

import radc

VALUES = np.random.default_rng(0).random((40, 3))
DAYS = pd.date_range("2020-01-01", periods=40)
OPTIONS = {"autocorrelated": False, "value_range": (0, 1), "greater_is_better": True}
DATE_INDEXES = {
    "naive": DAYS,
    "time zone": DAYS.tz_localize("Asia/Tokyo"),
    "time zone with time of day": (DAYS + pd.Timedelta(hours=16)).tz_localize("America/New_York"),
    "period": DAYS.to_period("D"),
    "ISO string": DAYS.strftime("%Y-%m-%d"),
    "day first": DAYS.strftime("%d/%m/%Y"),
    "short year": DAYS.strftime("%d-%b-%y"),
    "short year and time": DAYS.strftime("%m/%d/%y 04:00 PM"),
    "YYYYMMDD integer": DAYS.strftime("%Y%m%d").astype(int),
    "date objects": pd.Index(DAYS.date),
}


@pytest.mark.parametrize(
    "convert",
    [np.asarray, np.ndarray.tolist, list, scipy.sparse.csr_array, da.from_array, pd.DataFrame, xr.DataArray],
)
def test_2d_input_requires_axis(convert):
    for call in (radc.complexity, radc.massart_bound, radc.bounds, radc.Stream(functions="whole-class").update):
        with pytest.raises(ValueError, match=r"axis is required.*3 functions at 40 points.*40 functions at 3 points"):
            call(convert(VALUES))


@pytest.mark.parametrize(
    "convert",
    [np.asarray, list, pd.Series, pl.Series, pa.array, xr.DataArray, da.from_array, scipy.sparse.coo_array],
)
def test_1d_input_is_single_function(convert):
    data, options = convert(VALUES[:, 0]), {"value_range": (0, 1), "method": "union"}
    expected = radc.bounds(VALUES[:, :1], axis=0, **options).high
    for axis in (None, 0, -1):
        np.testing.assert_allclose(radc.bounds(data, axis=axis, **options).high, expected, rtol=1e-12)
    with pytest.raises(ValueError, match="has no axis 1"):
        radc.bounds(data, axis=1, **options)
    with pytest.raises(ValueError, match="batch must be 2-D"):
        radc.Stream(functions="whole-class", value_range=(0, 1)).update(data)


def test_series_provides_label_and_index():
    series = pd.Series(VALUES[:, 0], DAYS, name="rule")
    assert radc.best_of(series, **OPTIONS).label == "rule"
    with pytest.raises(ValueError, match="another order"):
        radc.beats(series, series[::-1], **OPTIONS)


@pytest.mark.parametrize("convert", [pd.Series, xr.DataArray])
def test_series_list_provides_index(convert):
    point, stream = pd.Series(VALUES[0], list("abc")), radc.Stream(functions="whole-class", value_range=(0, 1))
    stream.update([convert(point)], axis=0)
    with pytest.raises(ValueError, match="the stream's labels in the same order"):
        stream.update([convert(point[::-1])], axis=0)
    rows = [pd.Series(column, DAYS) for column in VALUES.T]
    with pytest.raises(ValueError, match="another order"):
        radc.beats([*map(convert, rows)], rows[0][::-1], axis=1, **OPTIONS)


@pytest.mark.parametrize("benchmark_index", DATE_INDEXES)
@pytest.mark.parametrize("values_index", DATE_INDEXES)
def test_date_indexes_are_compared_across_types(values_index, benchmark_index):
    frame, benchmark = (
        pd.DataFrame(VALUES, DATE_INDEXES[values_index]),
        pd.Series(VALUES[:, 0] ** 3, DATE_INDEXES[benchmark_index]),
    )
    expected = radc.beats(VALUES, VALUES[:, 0] ** 3, axis=0, **OPTIONS).pvalues
    np.testing.assert_array_equal(radc.beats(frame, benchmark, axis=0, **OPTIONS).pvalues, expected)
    for values, series in ((frame, benchmark[::-1]), (frame.iloc[1:], benchmark.iloc[:-1])):
        with pytest.raises(ValueError, match="another order, or shifted"):
            radc.beats(values, series, axis=0, **OPTIONS)


@pytest.mark.parametrize("index", [range(1, 41), range(-3, 37), range(40, 0, -1), np.arange(1.0, 41)])
def test_shifted_or_reversed_range_index_raises_value_error(index):
    for values_index, benchmark_index in ((None, index), (index, None)):
        with pytest.raises(ValueError, match="another order, or shifted"):
            radc.beats(pd.DataFrame(VALUES, values_index), pd.Series(VALUES[:, 0], benchmark_index), axis=0, **OPTIONS)


def test_default_index_series_aligns_by_position_with_shuffled_frame():
    frame = pd.DataFrame(VALUES, np.random.default_rng(1).permutation(200)[:40])
    assert radc.beats(frame, pd.Series(VALUES[:, 0]), axis=0, **OPTIONS).pvalues[0] == 1


def test_tuple_labels_of_unequal_length_are_preserved():
    labels = [("a",), ("a", 1), "b"]
    frame = pd.DataFrame(VALUES, columns=pd.Index(labels, tupleize_cols=False))
    for columns in (frame, frame.iloc[:, :2]):
        assert list(radc.best_of(columns, axis=0, **OPTIONS).to_frame().index) == labels[: columns.shape[1]]


@pytest.mark.parametrize("dtype", [int, float, object, str, "category", "Int64", "string[pyarrow]"])
def test_numeric_labels_are_compared_across_dtypes(dtype):
    def run_beats(values_index, benchmark_index):
        return radc.beats(
            pd.DataFrame(VALUES, values_index), pd.Series(VALUES[:, 0], benchmark_index), axis=0, **OPTIONS
        )

    shuffled = pd.Index(np.random.default_rng(2).permutation(40))
    for values_index, benchmark_index in [
        (None, shuffled.astype(dtype)),
        (shuffled.astype(dtype), None),
        (range(1, 41), (shuffled + 1).astype(dtype)),
    ]:
        with pytest.raises(ValueError, match="another order"):
            run_beats(values_index, benchmark_index)
    for start in (0, 1):
        assert run_beats(np.arange(40.0) + start, pd.RangeIndex(start, start + 40).astype(dtype)).pvalues[0] == 1


@pytest.mark.parametrize("make_series", [pd.Series, xr.DataArray, lambda values, name: pl.Series(name, values)])
def test_series_names_in_list_become_labels(make_series):
    series_a, series_c = make_series(VALUES[:, 0], name="a"), make_series(VALUES[:, 2], name="c")
    assert list(radc.best_of([series_a, VALUES[:, 1], series_c], axis=1, **OPTIONS).labels) == ["a", 1, "c"]
    stream = radc.Stream(functions="whole-class", value_range=(0, 1))
    stream.update([series_a, series_c], axis=1)
    with pytest.raises(ValueError, match="labels in the same order"):
        stream.update([series_c, series_a], axis=1)


def test_huge_range_is_rejected_without_iteration():
    for call in (
        lambda: radc.complexity(range(10**13)),
        lambda: radc.complexity(range(10**30)),
        lambda: radc.complexity([range(10**13)] * 2, axis=1),
        lambda: radc.complexity([[1, 2], range(10**13)], axis=1),
        lambda: radc.complexity([[1, 2]], axis=1, offsets=range(10**13)),
    ):
        with pytest.raises(ValueError, match=r"at most|ragged|one entry for each"):
            call()
    assert radc.suprema([range(9, 0, -3), range(3)], [[1, 1, -1]], axis=1)[0] == 4
