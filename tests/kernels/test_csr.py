"""Validation and slicing of CSR arrays, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.sparse

import radc

INDEX_DTYPES = [np.int32, np.int64]
TILES = [
    (range(9), range(40)),
    (range(1, 9, 3), range(7, 31)),
    (range(4, 5), range(39, 40)),
    (range(9), range(5, 5)),
]


def make_dense(dtype):
    rng = np.random.default_rng(0)
    dense = rng.integers(1, 100, (9, 40)) * (rng.random((9, 40)) < 0.3)
    dense[4] = 0
    return dense.astype(dtype)


def to_csr_arrays(dense, index_dtype):
    csr = scipy.sparse.csr_array(dense)
    return csr.data, csr.indices.astype(index_dtype), csr.indptr.astype(index_dtype)


@pytest.mark.parametrize("index_dtype", INDEX_DTYPES)
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.float32, np.int64, np.float64, np.longdouble])
def test_tiles_match_dense_slices(target, dtype, index_dtype):
    dense = make_dense(dtype)
    for rows, points in TILES:
        tile = (*to_csr_arrays(dense, index_dtype), rows, points)
        expected = dense[rows][:, points.start : points.stop]
        np.testing.assert_array_equal(target.densify_csr(tile), expected, strict=True)
        copied = scipy.sparse.csr_array(target.copy_csr(tile), shape=expected.shape)
        np.testing.assert_array_equal(copied.toarray(), expected, strict=True)


@pytest.mark.parametrize("index_dtype", INDEX_DTYPES)
def test_out_of_range_indices_are_clamped(target, index_dtype):
    data, indices, indptr = to_csr_arrays(make_dense(float), index_dtype)
    is_interior = ~np.isin(np.arange(len(indices)), [*indptr, *(indptr - 1)])
    indices[is_interior] = np.resize([10**9, -(10**9)], is_interior.sum())
    tile = data, indices, indptr, range(9), range(40)
    np.testing.assert_array_equal(target.copy_csr(tile)[1], np.where(is_interior, 39, indices))
    assert np.count_nonzero(target.densify_csr(tile)[:, 39]) == 8


@pytest.mark.parametrize("index_dtype", INDEX_DTYPES)
@pytest.mark.parametrize(
    ("indices", "indptr", "expected"),
    [
        ([0, 4, 0, 2], [0, 2, 2, 4], True),
        ([], [0, 0], True),
        ([0, 5, 0, 2], [0, 2, 2, 4], False),
        ([0, 4, -1, 2], [0, 2, 2, 4], False),
        ([0, 4, 2, 2], [0, 2, 2, 4], False),
        ([0, 9, 2, 3], [0, 4], False),
        ([0, 1, 2, 3], [0, 3, 2, 4], False),
        ([0, 1, 2, 3], [0, 10**9, 4], False),
        ([0, 1, 2, 3], [-1, 4], False),
    ],
)
def test_canonical_format_is_detected(target, indices, indptr, expected, index_dtype):
    assert target.is_canonical_csr(np.array(indices, index_dtype), np.array(indptr, index_dtype), 5) is expected


@pytest.mark.parametrize(("index", "message"), [(40, "indices must be < 40"), (-1, "indices must be >= 0")])
def test_complexity_rejects_out_of_range_index(index, message):
    csr = scipy.sparse.csr_array(make_dense(float))
    csr.indices[3] = index
    with pytest.raises(ValueError, match=message):
        radc.complexity(csr, axis=1)


@pytest.mark.parametrize(("name", "dtype"), [("data", ">f8"), ("indices", np.int16), ("indptr", np.int64)])
def test_complexity_accepts_reassigned_array_dtype(name, dtype):
    csr = scipy.sparse.csr_array(make_dense(float))
    expected = radc.complexity(csr, axis=1, method="monte-carlo", rng=0).draws
    setattr(csr, name, getattr(csr, name).astype(dtype))
    np.testing.assert_array_equal(radc.complexity(csr, axis=1, method="monte-carlo", rng=0).draws, expected)
