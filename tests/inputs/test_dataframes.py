"""DataFrames and other labeled containers."""

import datetime
import decimal
import functools
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
import xarray as xr
from helpers import assert_same_results, compute_bounds, compute_excess_risk

import radc

VALUES = np.random.default_rng(0).integers(0, 100, (6, 90))
VALUES[5] %= 2
NAMES = ["a", "b", "c", "d", "e", "flag"]


def make_pandas_frame(*dtypes):
    return pd.DataFrame(VALUES.T, columns=NAMES).astype(dict(zip(NAMES, dtypes, strict=False)))


def make_polars_frame(*dtypes):
    return pl.DataFrame(VALUES.T, schema=NAMES, orient="row").cast(dict(zip(NAMES, dtypes, strict=False)))


FRAMES = {
    "pandas": make_pandas_frame(),
    "pandas mixed": make_pandas_frame("int8", "uint64", "float16", "float32", "float64", "bool"),
    "pandas nullable": make_pandas_frame("Int8", "UInt16", "Int64", "Float32", "Float64", "boolean"),
    "pandas sparse": make_pandas_frame(pd.SparseDtype(float, 0), pd.SparseDtype(int, 0)),
    "pandas objects": make_pandas_frame("int8", "float32", "int64", "int64", "int64", "bool").astype(object),
    "pandas arrow": make_pandas_frame("int8[pyarrow]", "double[pyarrow]", *["int64"] * 3, "bool[pyarrow]"),
    "arrow": pa.table(make_pandas_frame("int8", "float32", "uint64", "int64", "float16", "bool")),
    "arrow batch": pa.record_batch(make_pandas_frame()),
    "arrow decimals": pa.table(make_pandas_frame()).cast(pa.schema([(name, pa.decimal128(30, 2)) for name in NAMES])),
    "xarray": xr.DataArray(VALUES.T, {"rule": NAMES}, ("day", "rule")),
    "xarray on dask": xr.DataArray(VALUES.T, {"rule": NAMES}, ("day", "rule")).chunk(50),
    "polars": make_polars_frame(),
    "polars mixed": make_polars_frame(pl.Int8, pl.UInt64, pl.Decimal(9, 2), pl.Float32, pl.Int128, pl.Boolean),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frame_requires_axis_and_provides_labels(kind):
    with pytest.raises(ValueError, match="axis is required"):
        radc.complexity(FRAMES[kind])
    result = radc.bounds(FRAMES[kind], value_range=(0, 100), axis=0, functions="whole-class")
    assert list(result.labels) == list(result.to_frame().index) == NAMES
    np.testing.assert_array_equal(result.to_frame()[["mean", "low", "high"]].T, [result.mean, result.low, result.high])
    assert radc.excess_risk(FRAMES[kind], functions="whole-class", value_range=(0, 100), axis=0).label == "flag"


def test_multiindex_labels_and_index_names_are_preserved():
    index = pd.MultiIndex.from_product([["knn", "ridge"], [1, 2, 3]], names=["model", "size"])
    result = radc.bounds(pd.DataFrame(VALUES, index=index), value_range=(0, 100), axis=1, functions="whole-class")
    assert result.labels[4] == ("ridge", 2)
    assert result.to_frame().loc["ridge"].shape == (3, 3)
    pd.testing.assert_index_equal(pickle.loads(pickle.dumps(result)).to_frame().index, index)
    named_frame = pd.DataFrame(VALUES.T, columns=pd.Index(NAMES, name="rule"))
    assert (
        radc.bounds(named_frame, value_range=(0, 100), axis=0, functions="whole-class").to_frame().index.name == "rule"
    )


def test_bool_frame_matches_bool_array():
    expected = radc.bounds(VALUES > 50, axis=1, method="union").high
    frame = pd.DataFrame(VALUES.T > 50)
    for data in (frame, frame.astype("boolean"), pl.DataFrame(VALUES.T > 50)):
        np.testing.assert_array_equal(radc.bounds(data, method="union", axis=0).high, expected)


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("column", [["1", "2"], [datetime.datetime(2020, 1, 1)] * 2, [datetime.timedelta(1)] * 2])
def test_text_or_date_column_error_names_column(make_frame, column):
    with pytest.raises(TypeError, match="column 'odd'"):
        radc.complexity(make_frame({"fine": [1.0, 2.0], "odd": column}), axis=0)


def test_categorical_or_object_column_error_names_column():
    for column in (pd.Categorical([1, 2]), [decimal.Decimal(1), "2"], [1j, 2]):
        with pytest.raises(TypeError, match="column 'odd'"):
            radc.complexity(pd.DataFrame({"fine": [1, 2], "odd": column}), axis=0)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"fine": [1.0, 2.0], "gap": [1.0, np.nan]}),
        pd.DataFrame({"fine": [1, 2], "gap": pd.array([1, None], "Int64")}),
        pd.DataFrame({"fine": [1.0, 2.0], "gap": pd.array([1, None], "Float32")}),
        pd.DataFrame({"fine": [True, False], "gap": pd.array([True, None], "boolean")}),
        pd.DataFrame({"fine": [True, False], "gap": pd.array([True, None], "bool[pyarrow]")}),
        pd.DataFrame({"fine": [1, 2], "gap": pd.array([1, None], "int64[pyarrow]")}),
        pd.DataFrame({"fine": [1, 2], "gap": pd.arrays.SparseArray([1, np.nan], dtype=pd.SparseDtype(int, np.nan))}),
        pd.DataFrame({"gap": pd.arrays.SparseArray([True, np.nan], dtype=pd.SparseDtype(bool, np.nan))}),
        pd.DataFrame({"fine": [1, 2], "gap": [1, np.nan]}, dtype=object),
        pa.table({"fine": [True, False], "gap": [True, None]}),
        pl.DataFrame({"fine": [1, 2], "gap": [1, None]}),
        pl.DataFrame({"fine": [1.0, 2.0], "gap": [1.0, np.nan]}),
    ],
)
def test_missing_value_error_names_column(frame, axis):
    for call in (
        radc.complexity,
        radc.massart_bound,
        lambda *args, axis: radc.bounds(*args, value_range=(0, 2), axis=axis, functions="whole-class"),
    ):
        with pytest.raises(ValueError, match=r"missing value.*column 'gap'"):
            call(frame, axis=axis)


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_large_integers_are_exact_or_rejected(make_frame):
    large_integers = [2**60, 2**60 + 1]
    assert radc.complexity(make_frame({"small": [0, 0], "wide": large_integers}), axis=1).value == 0.25
    assert radc.complexity(make_frame({"real": [1e300, 1e300], "small": [0, 1]}), axis=1).value == 0.25
    with pytest.raises(ValueError, match=r"would round.*column 'wide'"):
        radc.complexity(make_frame({"real": [0.0, 0.0], "wide": large_integers}), axis=1)


def test_empty_and_lazy_frames_raise():
    for frame in (pd.DataFrame(), pl.DataFrame(), pa.table({}), pd.DataFrame(columns=[1, 2])):
        with pytest.raises(ValueError, match="must not be empty"):
            radc.complexity(frame, axis=0)
    with pytest.raises(TypeError, match="collect"):
        radc.complexity(FRAMES["polars"].lazy(), axis=0)


def test_reordered_targets_raise_value_error():
    targets = pd.Series(np.arange(90))
    options = {"lipschitz": 1, "absolute": True, "axis": 0, "rng": 0}
    assert radc.contraction_bound(FRAMES["pandas"], targets, **options) == pytest.approx(
        radc.contraction_bound(VALUES.T, pl.Series(targets.tolist()), **options)
    )
    with pytest.raises(ValueError, match="another order"):
        radc.contraction_bound(FRAMES["pandas"], targets[::-1], **options)


def test_labels_are_printed_as_plain_text():
    frame = pd.DataFrame({"two\nlines \x1b[31m{0}%s": [0.0, 0.5]})
    best_of, beats = (functools.partial(call, greater_is_better=True) for call in (radc.best_of, radc.beats))
    for call in (compute_bounds, compute_excess_risk, best_of, functools.partial(beats, benchmark=0)):
        assert r"two\nlines \x1b[31m{0}%s" in str(call(frame, value_range=(0, 1), axis=0))


@pytest.mark.parametrize("kind", FRAMES)
def test_frame_results_match_ndarray(kind, monkeypatch):
    assert_same_results(FRAMES[kind], VALUES, axis=0)
    monkeypatch.setattr("radc._tuning.TILE_ENTRIES", 200)
    monkeypatch.setattr("radc._tuning.WHOLE_TABLE_BYTES", 0)
    assert_same_results(FRAMES[kind], VALUES, axis=0)
    assert_same_results(FRAMES[kind], VALUES.T, axis=1)


@pytest.mark.parametrize(
    ("read_table", "column"),
    [
        (pd.read_csv, "Unnamed: 0"),
        (pl.read_csv, ""),
        (pyarrow.csv.read_csv, ""),
        (lambda _: make_pandas_frame()[::2].reset_index(), "index"),
        (lambda _: make_polars_frame().with_row_index(), "index"),
        (lambda _: pl.from_arrow(pa.table(make_pandas_frame().iloc[[0, 5, 2]])), "__index_level_0__"),
    ],
)
def test_saved_index_column_raises_value_error(read_table, column):
    table = read_table(io.BytesIO(make_pandas_frame().to_csv().encode()))
    for axis in (0, 1):
        with pytest.raises(ValueError, match=f"column '{column}' that looks like a saved index"):
            radc.complexity(table, axis=axis)


def test_float_column_named_index_is_accepted():
    assert radc.bounds(
        pd.DataFrame({"index": [0.1, 0.2, 0.3]}), value_range=(0, 1), axis=0, functions="whole-class"
    ).labels == ("index",)


@pytest.mark.parametrize("index", [None, "day"])
def test_arrow_table_excludes_pandas_index_column(index):
    frame = make_pandas_frame().rename_axis(index)[VALUES[0] > 30]
    assert_same_results(pa.table(frame), frame.to_numpy().T, axis=0)
    assert (
        list(radc.bounds(pa.table(frame), value_range=(0, 100), axis=1, functions="whole-class").labels)
        == frame.index.tolist()
    )


def test_xarray_accepts_dimension_name_as_axis():
    assert_same_results(FRAMES["xarray"], VALUES, axis="day")
    assert_same_results(FRAMES["xarray"].T, VALUES, axis="day")
    with pytest.raises(ValueError, match=r"out of \('day', 'rule'\); got 'days'"):
        radc.complexity(FRAMES["xarray"], axis="days")
    with pytest.raises(TypeError, match="to_dataarray"):
        radc.complexity(FRAMES["xarray"].to_dataset("rule"), axis=0)


def test_series_list_requires_common_index():
    rows = [pd.Series(row) for row in VALUES]
    assert_same_results(rows, VALUES)
    for misaligned_row in (rows[3][::-1], rows[3].set_axis(range(1, 91))):
        for convert in (list, lambda series: [xr.DataArray(row) for row in series]):
            with pytest.raises(ValueError, match=r"values\[0\] and values\[3\] have indexes that differ"):
                radc.complexity(convert([*rows[:3], misaligned_row]), axis=1)


def test_sparse_series_with_nan_raises_value_error():
    series_with_nan = pd.Series(pd.arrays.SparseArray([1, np.nan, 0], dtype=pd.SparseDtype(int, np.nan)))
    with pytest.raises(ValueError, match="NaN"):
        radc.complexity([series_with_nan, series_with_nan], axis=1)
    with pytest.raises(ValueError, match=r"offsets\[1\] is nan"):
        radc.complexity(np.eye(3), axis=1, offsets=series_with_nan)


def test_shifted_or_reordered_vector_raises_value_error():
    frame = make_pandas_frame().set_axis(pd.date_range("2020-01-01", periods=90))
    options = {"autocorrelated": False, "value_range": (0, 100), "greater_is_better": True, "axis": 0}
    expected = radc.beats(frame, VALUES[0], **options).pvalues
    for benchmark in (frame["a"], pd.Series(VALUES[0]), pa.array(VALUES[0])):
        np.testing.assert_array_equal(radc.beats(frame, benchmark, **options).pvalues, expected)
    with pytest.raises(ValueError, match="benchmark has the points of values in another order, or shifted"):
        radc.beats(frame, frame["a"].shift(1, "D"), **options)
    with pytest.raises(ValueError, match="offsets has the functions of values in another order"):
        radc.complexity(frame, offsets=frame.mean().sort_values(), axis=0)


def test_best_of_frame_marks_contenders():
    table = pd.DataFrame(np.random.default_rng(0).permutation(200)[:, None] < [150, 149, 20], columns=list("abc"))
    frame = radc.best_of(table, axis=0, greater_is_better=True).to_frame()
    assert frame["contender"].to_dict() == {"a": True, "b": True, "c": False}
