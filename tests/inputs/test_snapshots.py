"""Input snapshots: mutating a container after validation must not change the shape that a kernel receives."""

import threading
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import torch
import xarray as xr

import radc
from radc import classes
from radc._inputs import to_matrix
from radc._inputs.matrix import Argument, Matrix
from radc._inputs.vectors import to_vector
from radc._reductions.signs import RandomSigns


def make_points(row_count=60):
    return np.random.default_rng(0).integers(-3, 4, (row_count, 4)).astype(float)


def compute_draws(function_class):
    return radc.complexity(function_class, n_resamples=16, rng=0).draws


def set_attribute(array, name, value):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        setattr(array, name, value)


def make_multi_block_frame(points):
    return pd.DataFrame(points).astype({0: np.float32, 1: np.int64})


def eliminate_entries(sparse):
    sparse.data[::2] = 0
    sparse.eliminate_zeros()


def mask_and_reshape(masked):
    masked[0, 0] = np.ma.masked
    set_attribute(masked, "shape", (4, -1))


def make_bfloat16(points):
    return torch.tensor(points, dtype=torch.bfloat16)


MUTATIONS = {
    "pandas insert": (make_multi_block_frame, lambda frame: frame.insert(0, "new", 1.0)),
    "pandas append": (make_multi_block_frame, lambda frame: frame.loc.__setitem__(60, 1)),
    "pandas pop": (make_multi_block_frame, lambda frame: frame.pop(0)),
    "pandas write": (pd.DataFrame, lambda frame: frame.iloc.__setitem__(slice(30), 9.0)),
    "pandas Series": (lambda x: pd.Series(x[:, 0]), lambda series: series.pop(0)),
    "Polars insert": (pl.DataFrame, lambda frame: frame.insert_column(0, pl.Series("new", np.ones(len(frame))))),
    "Polars drop": (pl.DataFrame, lambda frame: frame.drop_in_place("column_0")),
    "Polars extend": (pl.DataFrame, lambda frame: frame.extend(frame.clone())),
    "Polars Series": (lambda x: pl.Series(x[:, 0]), lambda series: series.append(series.clone())),
    "NumPy shape": (np.array, lambda array: set_attribute(array, "shape", (4, -1))),
    "NumPy dtype": (np.array, lambda array: set_attribute(array, "dtype", np.int8)),
    "NumPy resize": (np.array, lambda array: array.resize(array.shape[::-1])),
    "float16 shape": (lambda x: x.astype(np.float16), lambda array: set_attribute(array, "shape", (4, -1))),
    "object shape": (lambda x: x.astype(object), lambda array: set_attribute(array, "shape", (4, -1))),
    "masked": (np.ma.MaskedArray, mask_and_reshape),
    "xarray": (xr.DataArray, lambda array: set_attribute(array.data, "shape", (4, -1))),
    "sparse resize": (scipy.sparse.csc_array, lambda sparse: sparse.resize(5, 2)),
    "sparse eliminate_zeros": (scipy.sparse.csc_array, eliminate_entries),
    "sparse indices": (scipy.sparse.csc_array, lambda sparse: sparse.indices.fill(10**9)),
    "tensor t_": (torch.tensor, lambda tensor: tensor.t_()),
    "tensor share_memory_": (torch.tensor, lambda tensor: tensor.share_memory_()),
    "bfloat16 t_": (make_bfloat16, lambda tensor: tensor.t_()),
    "bfloat16 resize_": (make_bfloat16, lambda tensor: tensor.resize_(3, 2)),
    "bfloat16 set_": (make_bfloat16, lambda tensor: tensor.set_(torch.ones(3, 9, dtype=torch.bfloat16))),
    "list clear": (np.ndarray.tolist, list.clear),
    "list row append": (np.ndarray.tolist, lambda rows: [row.append(1.0) for row in rows]),
    "array row shape": (lambda x: [row.copy() for row in x], lambda rows: set_attribute(rows[0], "shape", (2, 2))),
    "tensor row resize_": (lambda x: list(map(torch.tensor, x)), lambda rows: rows[0].resize_(2)),
    "Dask setitem": (da.from_array, lambda array: array.__setitem__(slice(30), 9.0)),
}


@pytest.fixture(params=["eager", "tiled"])
def conversion(request, monkeypatch):
    if request.param == "tiled":
        monkeypatch.setattr("radc._tuning.SHORT_COLUMN_ROWS", 8)
        monkeypatch.setattr("radc._tuning.LIST_ENTRIES", 100)


@pytest.mark.usefixtures("conversion")
@pytest.mark.parametrize("case", MUTATIONS)
def test_class_ignores_mutation(case):
    convert, mutate = MUTATIONS[case]
    expected = compute_draws(classes.linear(convert(make_points())))
    container = convert(make_points())
    function_class = classes.linear(container)
    mutate(container)
    np.testing.assert_array_equal(compute_draws(function_class), expected)


@pytest.mark.parametrize("case", ["pandas insert", "Polars insert"])
def test_stumps_ignore_column_added_to_long_table(case):
    convert, mutate = MUTATIONS[case]
    points = make_points(20_000)
    table = convert(points)
    function_class = classes.stumps(table)
    mutate(table)
    np.testing.assert_array_equal(compute_draws(function_class), compute_draws(classes.stumps(points)))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("attribute", [("shape", (4, 60)), ("dtype", np.int8)])
def test_kernel_input_ignores_reassigned_attribute(axis, attribute):
    values = make_points()
    matrix = to_matrix(values, axis)
    set_attribute(values, *attribute)
    expected = make_points() if axis else make_points().T
    np.testing.assert_array_equal(matrix.get_kernel_input(matrix.rows, matrix.points), expected, strict=True)


def test_kernel_input_ignores_reshaped_mask():
    values = np.ma.masked_less(make_points(), 0)
    matrix = to_matrix(values, 1, allow_missing=True)
    set_attribute(values, "shape", (4, 60))
    np.testing.assert_array_equal(matrix.get_kernel_input(matrix.rows, matrix.points).mask, make_points() < 0)


@pytest.mark.parametrize("index", [10**9, -(10**9)])
def test_overwritten_sparse_indices_stay_in_bounds(target, index):
    dense = np.zeros((40, 100))
    dense[:, [0, 50, 99]] = 1
    values = scipy.sparse.csr_array(dense)
    matrix = to_matrix(values, 1)
    values.indices[1::3] = index
    values.indptr.fill(10**9)
    expected = dense * (np.arange(100) != 50)  # the overwritten index is clamped to the last point
    np.testing.assert_array_equal(matrix.read_dense(matrix.rows, matrix.points), expected)
    assert matrix.slice_sparse(matrix.rows, matrix.points).indices.tolist() == [0, 99, 99] * 40
    signs = RandomSigns(0).build_operator(range(16), None, matrix.points)
    kernel = target.SignedSums(matrix.get_kernel_input(matrix.rows, matrix.points), signs, 1, False)
    kernel.run_worker(None, 1)
    assert np.isfinite(kernel.get_result()["sums"]).all()


def test_vector_is_copied():
    benchmark = np.arange(4.0)
    baseline = to_vector(benchmark, "benchmark", to_matrix(make_points(), 1), "point")
    benchmark.resize(2, refcheck=False)
    np.testing.assert_array_equal(baseline.values, np.arange(4.0))


@pytest.mark.parametrize("dtype", [np.float64, np.float16, object])
def test_shared_array_cannot_be_reallocated(dtype, monkeypatch):
    monkeypatch.setattr("radc._tuning.LIST_ENTRIES", 100)
    points = make_points().astype(dtype)
    function_class = classes.linear(points)
    with pytest.raises(ValueError, match="cannot resize"):
        points.resize((2, 2), refcheck=False)
    del function_class
    points.resize((2, 2), refcheck=False)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_shared_tensor_storage_cannot_be_reallocated(dtype):
    tensor = torch.tensor(make_points(), dtype=dtype)
    function_class = classes.linear(tensor)
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.untyped_storage().resize_(0)
    np.testing.assert_allclose(compute_draws(function_class), compute_draws(classes.linear(make_points())), 1e-12)


@pytest.mark.parametrize(
    ("mutate", "message"),
    [(list.pop, "changed shape"), (lambda row: row.__setitem__(0, 0.5), "changed dtype from int64 to float64")],
)
def test_changed_rows_of_large_list_raise(mutate, message, monkeypatch):
    monkeypatch.setattr("radc._tuning.LIST_ENTRIES", 100)
    rows = make_points().astype(np.int64).tolist()
    function_class = classes.linear(rows)
    for row in rows:
        mutate(row)
    with pytest.raises(RuntimeError, match=f"points {message}"):
        compute_draws(function_class)


@pytest.mark.parametrize("shape", [(2, 4), (3, 3), (6,), (2, 3, 1)])
def test_tile_of_wrong_shape_raises(shape):
    matrix = Matrix(Argument("values"), (2, 3), np.dtype(float), lambda rows, columns: np.zeros(shape))
    with pytest.raises(RuntimeError, match="values changed shape"):
        matrix.get_kernel_input(matrix.rows, matrix.points)


def test_reshape_from_another_thread_gives_result_for_one_shape():
    values = np.random.default_rng(0).normal(size=(40, 3000))
    shapes = [(40, 3000), (3000, 40)]
    expected = {radc.complexity(values.reshape(shape), axis=1, n_resamples=16, rng=0).value for shape in shapes}
    stop = threading.Event()

    def reshape_until_stopped():
        while not stop.wait(1e-5):
            values.resize(values.shape[::-1])

    thread = threading.Thread(target=reshape_until_stopped)
    thread.start()
    try:
        actual = {radc.complexity(values, axis=1, n_resamples=16, rng=0).value for _ in range(50)}
    finally:
        stop.set()
        thread.join()
    assert actual <= expected
