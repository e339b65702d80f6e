"""`Matrix.epsilon` and the norm-ball tolerance, both set by the input's lowest-precision floating-point dtype."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import torch
import xarray as xr

import radc
from radc import classes

FLOAT16_EPSILON = 2**-10
BFLOAT16_EPSILON = 2**-7


def round_to_float16(values):
    return values.astype(np.float16)


def round_to_bfloat16(values):
    return torch.tensor(values).bfloat16()


def make_arrow_table(values):
    return pa.table({str(index): column for index, column in enumerate(values.T)})


FLOAT16_CONTAINERS = {
    "NumPy": np.array,
    "tensor": torch.tensor,
    "sparse tensor": lambda x: torch.tensor(x).to_sparse(),
    "pandas": pd.DataFrame,
    "mixed pandas": lambda x: pd.DataFrame(x).astype({0: float}),
    "object pandas": lambda x: pd.DataFrame(np.array([list(row) for row in x], object)),
    "Polars": pl.DataFrame,
    "mixed Polars": lambda x: pl.DataFrame(x).cast({"column_0": pl.Float64}),
    "Arrow": make_arrow_table,
    "xarray": xr.DataArray,
    "Dask": lambda x: da.from_array(x, 40),
    "mixed rows": lambda x: [x[0].astype(float), *x[1:]],
    "mixed scalars": lambda x: [[float(row[0]), *row[1:]] for row in x],
    "tensor rows": lambda x: list(torch.tensor(x)),
    "pandas rows": lambda x: [x[0].tolist(), *map(pd.Series, x[1:])],
    "Polars rows": lambda x: [x[0].tolist(), *map(pl.Series, x[1:])],
    "Arrow rows": lambda x: [x[0].tolist(), *map(pa.array, x[1:])],
}
LOW_PRECISION_CASES = {
    f"float16 {name}": (lambda x, convert=convert: convert(round_to_float16(x)), FLOAT16_EPSILON)
    for name, convert in FLOAT16_CONTAINERS.items()
} | {
    "bfloat16": (round_to_bfloat16, BFLOAT16_EPSILON),
    "bfloat16 rows": (lambda x: list(round_to_bfloat16(x)), BFLOAT16_EPSILON),
    "bfloat16 sparse": (lambda x: round_to_bfloat16(x).to_sparse(), BFLOAT16_EPSILON),
    "float8": (lambda x: torch.tensor(x).to(torch.float8_e4m3fn), 2**-3),
}
CASES = LOW_PRECISION_CASES | {
    "float64": (np.array, 2**-52),
    "list": (np.ndarray.tolist, 2**-52),
    "float32 sparse": (lambda x: scipy.sparse.csr_array(x, dtype=np.float32), 2**-23),
    "bool": (lambda x: x > 0, 0),
    "integer tensor": (lambda x: torch.tensor(x).int(), 0),
    "integer columns": (lambda x: pd.DataFrame(x > 0).astype({0: np.uint64, 1: np.int64}), 0),
}


def make_unit_vectors():
    vectors = np.random.default_rng(0).normal(size=(80, 5))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("case", CASES)
def test_epsilon_follows_coarsest_dtype(case):
    convert, expected = CASES[case]
    matrix = classes.linear(convert(make_unit_vectors())).matrix
    derived = [matrix.slice_points(range(3, 9)), matrix.with_offset(1, 1), *matrix.iterate_chunks(matrix.points, 100)]
    assert {view.epsilon for view in [matrix, *derived]} == {expected}


@pytest.mark.parametrize("case", LOW_PRECISION_CASES)
def test_rounded_unit_vectors_fit_unit_range(case):
    convert, epsilon = LOW_PRECISION_CASES[case]
    vectors = make_unit_vectors()
    result = radc.complexity(classes.linear(convert(vectors)), n_resamples=32, rng=0)
    expected = radc.complexity(classes.linear(vectors), n_resamples=32, rng=0)
    assert result.value == pytest.approx(expected.value, rel=epsilon)
    assert result._estimate.data_range[1] <= 1  # the bounds compare this with value_range


@pytest.mark.parametrize("seed", range(6))
def test_bfloat16_gaussian_gram_is_accepted(seed):
    points = np.random.default_rng(seed).normal(size=(200, 1))
    gram = np.exp(-0.01 * (points - points.T) ** 2)
    actual = radc.complexity(classes.kernel(round_to_bfloat16(gram)), rng=0).value
    assert actual == pytest.approx(radc.complexity(classes.kernel(gram), rng=0).value, rel=0.02)
