"""Missing-value errors, which suggest `nan_policy` only for the arguments that it applies to."""

import warnings
from decimal import Decimal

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


def replace_nan_with_none(values):
    return np.where(np.isnan(values), None, values)


CONTAINERS = {
    "NumPy": np.array,
    "masked": np.ma.masked_invalid,
    "masked rows": lambda x: list(np.ma.masked_invalid(x)),
    "object": replace_nan_with_none,
    "list": lambda x: replace_nan_with_none(x).tolist(),
    "nullable pandas": lambda x: pd.DataFrame(x).astype("Float64"),
    "object pandas": lambda x: pd.DataFrame(replace_nan_with_none(x)),
    "Polars": lambda x: pl.DataFrame(x).fill_nan(None).cast(pl.Int64),
    "Arrow": lambda x: pa.Table.from_pandas(pd.DataFrame(x)),
    "xarray": xr.DataArray,
    "sparse": scipy.sparse.csr_array,
    "tensor": torch.tensor,
    "Dask": da.from_array,
    "masked Dask": lambda x: da.from_array(np.ma.masked_invalid(x)),
}


def make_values_with_nan(n_points):
    values = np.eye(n_points)
    values[2, 2] = np.nan
    return values


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("name", "n_points"), [("stumps", 4), ("intervals", 30), ("linear", 4), ("kernel", 4)])
def test_class_suggests_imputation(name, n_points, container):
    with pytest.raises((TypeError, ValueError), match="Impute") as error:
        radc.complexity(getattr(classes, name)(CONTAINERS[container](make_values_with_nan(n_points))))
    assert "nan_policy" not in str(error.value)


@pytest.mark.parametrize("container", CONTAINERS)
def test_values_suggest_nan_policy(container):
    with pytest.raises((TypeError, ValueError), match='nan_policy="omit"'):
        radc.complexity(CONTAINERS[container](make_values_with_nan(4)), axis=1)


CALLS = {
    "offsets": lambda vector: radc.complexity(np.eye(3), axis=1, offsets=vector),
    "signs": lambda vector: radc.suprema(np.eye(3), [vector], axis=1),
}


@pytest.mark.parametrize("vector", [[1, None, 1], np.ma.masked_less([1, -1, 1], 0), [1, np.nan, 1]])
@pytest.mark.parametrize("name", CALLS)
def test_other_arguments_have_no_hint(name, vector):
    with pytest.raises((TypeError, ValueError), match=f"{name} must") as error:
        CALLS[name](vector)
    assert "nan_policy" not in str(error.value)


@pytest.mark.parametrize("nan", [float("nan"), np.float32("nan"), Decimal("nan")])
@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist, pd.DataFrame])
def test_omitting_nan_from_objects_emits_no_warning(convert, nan):
    values = np.random.default_rng(0).random((200, 3))
    objects = values.astype(object)
    values[::7, 1] = np.nan
    objects[::7, 1] = nan
    options = {"axis": 0, "nan_policy": "omit", "value_range": (0, 1), "functions": "fixed-list", "rng": 0}
    with warnings.catch_warnings(action="error"):
        actual = radc.bounds(convert(objects), **options)
    np.testing.assert_allclose(actual.low, radc.bounds(values, **options).low, rtol=1e-12)
