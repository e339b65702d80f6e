"""Point-major input, and the gather on long rows."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from reference import assert_draws_match

import radc

pytestmark = pytest.mark.usefixtures("target")


def generate_values(shape, dtype):
    values = np.random.default_rng(0).integers(0, 100, shape)
    return values < 50 if dtype == "?" else (values / (7 if dtype[0] == "f" else 1)).astype(dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "u8", "f4", "f8", "g"])
@pytest.mark.parametrize("n_rows", [2, 7, 9, 31, 45])
def test_partial_blocks_match_reference(n_rows, dtype):
    table = np.asfortranarray(generate_values((n_rows + 3, 131), dtype))
    if table.dtype.kind == "f":
        table[n_rows:] = np.nan  # a block's load covers these entries, which must not reach the result
    for values in (table[:n_rows], np.asfortranarray(table[:n_rows]), table[:n_rows, ::-1]):
        assert_draws_match(values)


@pytest.mark.skipif(sys.platform != "linux", reason="calls mprotect")
@pytest.mark.parametrize("dtype", ["?", "f4", "f8"])
@pytest.mark.parametrize("n_rows", [2, 13])
def test_partial_blocks_are_not_read_past_the_buffer(n_rows, dtype):
    values = generate_values((140, n_rows), dtype)
    n_bytes = 8 * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, n_bytes + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + n_bytes), mmap.PAGESIZE, 0) == 0
    table = memory[n_bytes - values.nbytes : n_bytes].view(dtype).reshape(values.shape)
    table[:] = values
    assert_draws_match(table, values.T, axis=0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "i1", "f4", "f8"])
@pytest.mark.parametrize("n_points", [1921, 4500])
def test_gather_over_several_chunks_matches_reference(n_points, dtype, order):
    values = np.asarray(generate_values((101, n_points), dtype), order=order)
    assert_draws_match(values, n_draws=300)
    results = [radc.complexity(values, axis=1, rng=0, workers=workers) for workers in (1, 3)]
    np.testing.assert_array_equal(results[0].draws, results[1].draws)
    expected = radc.complexity(np.ascontiguousarray(values, float), axis=1, rng=0).confidence_interval()
    assert results[0].confidence_interval() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("bad_value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 9, 10])
def test_non_finite_entry_in_a_table_raises(row, bad_value):
    table = generate_values((300, 11), "f8")
    table[298, row] = bad_value
    with pytest.raises(ValueError, match=rf"values\[298, {row}\]"):
        radc.complexity(table, axis=0, absolute=True)
