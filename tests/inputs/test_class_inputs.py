"""Input containers and pickling of the built-in classes."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import torch
import xarray as xr
from helpers import CLASS_NAMES

import radc
from radc import classes

CONTAINERS = {
    "Fortran": np.asfortranarray,
    "big-endian": lambda values: values.astype(">f8"),
    "float16": lambda values: values.astype(np.float16),
    "int8": lambda values: values.astype(np.int8),
    "list": lambda values: values.tolist(),
    "pandas": pd.DataFrame,
    "Polars": lambda values: pl.from_numpy(values, orient="row"),
    "sparse": scipy.sparse.coo_array,
    "Dask": lambda values: da.from_array(values, (70, 50)),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", CLASS_NAMES)
def test_draws_are_independent_of_container_and_tiling(name, container, request, capsys):
    rng = np.random.default_rng(0)
    points = rng.integers(-2, 3, (150, 60)) * (rng.random((150, 60)) < 0.04).astype(float)
    data = points @ points.T if name == "kernel" else points
    expected = radc.complexity(getattr(classes, name)(data), n_resamples=300, rng=3)
    request.getfixturevalue("small_tiles")
    actual = radc.complexity(getattr(classes, name)(CONTAINERS[container](data)), n_resamples=300, rng=3, progress=True)
    np.testing.assert_allclose(actual.draws, expected.draws, rtol=1e-12)
    assert actual._estimate.subgaussian_sigma == pytest.approx(expected._estimate.subgaussian_sigma, rel=1e-12)
    assert "100%" in capsys.readouterr().err


PICKLED_CONTAINERS = CONTAINERS | {
    "NumPy": np.array,
    "strided": lambda values: np.repeat(values, 2, axis=1)[:, ::2],
    "object": lambda values: values.astype(object),
    "masked": np.ma.MaskedArray,
    "mixed pandas": lambda values: pd.DataFrame(values).astype({0: "Float32"}),
    "Arrow": lambda values: pa.table({str(index): column for index, column in enumerate(values.T)}),
    "xarray": xr.DataArray,
    "tensor": torch.tensor,
    "float8 tensor": lambda values: torch.tensor(values).to(torch.float8_e4m3fn),
    "sparse tensor": lambda values: torch.tensor(values).to_sparse(),
    "Dask with a lambda": lambda values: da.from_array(values, 25).map_blocks(lambda block: block + 0),
}


@pytest.mark.parametrize("is_tiled", [False, True])
@pytest.mark.parametrize("container", PICKLED_CONTAINERS)
@pytest.mark.parametrize("name", ["stumps", "linear", "kernel"])
def test_pickle_preserves_draws(name, container, is_tiled, monkeypatch):
    if is_tiled:
        monkeypatch.setattr("radc._tuning.SHORT_COLUMN_ROWS", 8)
        monkeypatch.setattr("radc._tuning.LIST_ENTRIES", 1000)
    points = np.random.default_rng(0).normal(size=(50, 30))
    data = points @ points.T + 40 * np.eye(50) if name == "kernel" else points
    if container == "int8":
        data = data.clip(max=127)
    original = getattr(classes, name)(PICKLED_CONTAINERS[container](data))
    serialized = pickle.dumps(original)
    restored = pickle.loads(pickle.dumps(pickle.loads(serialized)))
    expected, actual = (
        radc.complexity(function_class, n_resamples=16, rng=3) for function_class in (original, restored)
    )
    np.testing.assert_array_equal(actual.draws, expected.draws)
    assert restored.matrix.epsilon == original.matrix.epsilon
    assert list(restored.matrix.labels) == list(original.matrix.labels)
    index_bytes = 8 * data.size if "sparse" in container else 0
    assert len(serialized) < 1.5 * data.nbytes + index_bytes


def test_pickle_preserves_one_dimensional_points():
    original = classes.thresholds([0.3, 0.1, 0.7])
    assert radc.complexity(pickle.loads(pickle.dumps(original))).value == radc.complexity(original).value
