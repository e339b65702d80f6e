"""Array dtypes and layouts, sparse formats, and invalid input."""

import decimal
import fractions

import numpy as np
import pytest
import scipy.sparse
from helpers import assert_same_results, collect_public_results, measure_peak_bytes
from reference import assert_draws_match, assert_exact_matches

import radc

DTYPES = [np.dtype(code) for code in "?bBhHiIlLqQefdg"]


def make_counts(shape=(70, 130), density=1.0):
    rng = np.random.default_rng(0)
    return rng.integers(0, 100, shape) * (rng.random(shape) < density)


def copy_unaligned(values):
    copy = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    copy[:] = values
    return copy


def copy_read_only(values):
    copy = values.copy()
    copy.setflags(write=False)
    return copy


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda values: values.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "byte-swapped": lambda values: values.astype(values.dtype.newbyteorder()),
    "unaligned": copy_unaligned,
    "read-only": copy_read_only,
}


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dtypes_and_layouts_match_reference(dtype, layout):
    values = ((make_counts() - 50 * (dtype.kind in "if")) / (7 if dtype.kind == "f" else 1)).astype(dtype)
    data = LAYOUTS[layout](values)
    assert_draws_match(data, values)
    assert_exact_matches(data[:, :9], values[:, :9])
    means = radc.bounds(data, axis=1, value_range=(-50, 100), method="union").mean
    np.testing.assert_allclose(means, values.astype(float).mean(axis=1), atol=1e-13)
    np.testing.assert_array_equal(data, values)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.longdouble])
def test_results_are_independent_of_dtype(dtype):
    assert_same_results(make_counts().astype(dtype), make_counts())


def test_bool_input_matches_float_input():
    flags = make_counts() > 40
    for data in (flags, (flags * np.uint8(77)).view(bool)):
        result, expected = radc.complexity(data, axis=1, rng=0), radc.complexity(flags * 1.0, axis=1, rng=0)
        np.testing.assert_array_equal(result.draws, expected.draws)
        assert result.confidence_interval() == pytest.approx(expected.confidence_interval(), rel=1e-12)


def test_containers_match_ndarray(tmp_path):
    values = make_counts()
    np.save(tmp_path / "values.npy", values)
    objects = values.astype(object)
    objects[0, :2] = decimal.Decimal(int(values[0, 0])), fractions.Fraction(int(values[0, 1]))
    memory_map = np.load(tmp_path / "values.npy", mmap_mode="r")
    for data in (values.tolist(), tuple(values), memoryview(values), np.ma.array(values), objects, memory_map):
        assert_same_results(data, values)
    assert_same_results(values.T, values, axis=0)
    assert_draws_match(np.broadcast_to(values[:, :1], values.shape))


@pytest.mark.parametrize("density", [0, 0.04, 0.5])
@pytest.mark.parametrize(
    "name", ["bsr_array", "coo_array", "csc_array", "csr_array", "dok_array", "lil_matrix", "csr_matrix"]
)
def test_sparse_formats_match_dense(name, density):
    values = make_counts(density=density)
    assert_same_results(getattr(scipy.sparse, name)(values), values)
    assert_same_results(getattr(scipy.sparse, name)(values.T), values, axis=0)


def test_dia_format_and_sparse_enumeration_match_dense():
    assert_same_results(scipy.sparse.dia_array(3 * np.eye(60) + np.eye(60, k=4)), 3 * np.eye(60) + np.eye(60, k=4))
    for values in (make_counts((3000, 15), 0.05), make_counts((3000, 15), 0.05) > 0):
        assert_exact_matches(scipy.sparse.csr_array(values[:600]), values[:600])


def test_duplicate_sparse_entries_are_summed_without_mutating_input():
    rng = np.random.default_rng(1)
    data, indices = rng.integers(0, 20, 350).astype(float), rng.integers(0, 12, 350) * 11
    matrix = scipy.sparse.csr_array((data.copy(), indices.copy(), np.arange(0, 351, 5)), shape=(70, 130))
    assert_same_results(matrix, matrix.toarray())
    assert_same_results(matrix.tocoo(), matrix.toarray())
    np.testing.assert_array_equal([matrix.data, matrix.indices], [data, indices])


def test_large_sparse_matrix_is_not_densified():
    rng = np.random.default_rng(2)
    matrix = scipy.sparse.coo_array((rng.random(5000), rng.integers(100_000, size=(2, 5000))), shape=(100_000, 100_000))

    def run_calls():
        for method in ("rademacher", "mcdiarmid", "union"):
            radc.bounds(matrix, axis=1, value_range=(0, 2), method=method, n_resamples=50, workers=2)
        radc.excess_risk(matrix, axis=1, value_range=(0, 2), method="union")
        radc.best_of(matrix, axis=1, value_range=(0, 2), greater_is_better=True)
        radc.massart_bound(matrix, axis=1)

    assert measure_peak_bytes(run_calls) < 100e6


@pytest.mark.parametrize("order", ["C", "F"])
def test_dense_matrix_is_not_copied(order):
    values = np.asarray(np.random.default_rng(3).random((20_000, 1000), np.float32), order=order)

    def run_calls():
        for method in ("rademacher", "mcdiarmid", "union", "sign-flip"):
            radc.bounds(values, axis=1, value_range=(0, 1), method=method, n_resamples=300, workers=2)
        radc.excess_risk(values, axis=1, value_range=(0, 1), method="union")

    # Trigger the lazy SciPy imports before measuring.
    radc.bounds(values[:2], axis=1, method="sign-flip")
    radc.bounds([[0, 1]], axis=1, value_range=(0, 1), functions="whole-class")
    assert measure_peak_bytes(run_calls) < values.nbytes / 3


CALLS = {
    "exact": lambda values: radc.complexity(values[:, :20], axis=1),
    "complexity": lambda values: radc.complexity(values, axis=1),
    "absolute": lambda values: radc.complexity(values, axis=1, absolute=True),
    "suprema": lambda values: radc.suprema(values, np.ones((1, values.shape[1])), axis=1),
    "massart": lambda values: radc.massart_bound(values, axis=1),
    "union": lambda values: radc.bounds(values, axis=1, value_range=(0, 100), method="union"),
    "sign-flip": lambda values: radc.bounds(values, axis=1, method="sign-flip"),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("row", [0, 1, 69])
@pytest.mark.parametrize(("non_finite_value", "text"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "-inf")])
def test_non_finite_error_reports_index(non_finite_value, text, row, call):
    values = make_counts(density=0.04).astype(float)
    values[row, 17] = non_finite_value
    for data in (values, values.astype(np.float16), np.asfortranarray(values), scipy.sparse.csr_array(values)):
        with pytest.raises(ValueError, match=rf"values must be finite.* values\[{row}, 17\] is {text}"):
            CALLS[call](data)


def test_error_index_uses_input_orientation():
    values = np.zeros((100, 3))
    values[60, 2] = np.nan
    with pytest.raises(ValueError, match=r"values\[60, 2\] is NaN"):
        radc.complexity(values, axis=0)


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="long double is double here")
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("exponent", [309, 400])
def test_long_double_overflow_raises_value_error(call, exponent):
    values = make_counts().astype(np.longdouble)
    values[0, 3] = np.longdouble(10) ** exponent
    with pytest.raises(ValueError, match=r"finite in float64.* values\[0, 3\]"):
        CALLS[call](values)


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), ValueError, r"values\[1, 0\] is masked"),
        ([np.ma.array([1, 2]), np.ma.masked_equal([3, 4], 4)], ValueError, r"values\[1, 1\] is masked"),
        (np.zeros((0, 3)), ValueError, "values must not be empty"),
        ([[]], ValueError, "values must not be empty"),
        ([[1, 2], [3]], ValueError, "values must be rectangular, not ragged"),
        ([1, 2], ValueError, "has no axis 1"),
        (np.zeros((2, 2, 2)), ValueError, "values must be 2-D"),
        (3.0, ValueError, "values must be 2-D"),
        ([[1j, 2]], TypeError, "values must hold real numbers, got complex"),
        (scipy.sparse.csr_array([[1j, 2]]), TypeError, "values must hold real numbers, got complex"),
        ([["1", "2"]], TypeError, "values must hold real numbers, got text"),
        (np.zeros((2, 2), "M8[D]"), TypeError, "values must hold real numbers, got dates"),
        ([[1, None]], TypeError, r"values\[0, 1\] is None"),
        ({"a": [1, 2]}, TypeError, "got dict"),
        ([[2**70, 0], [2**70 + 1, 0]], ValueError, r"values\[1, 0\] is \d+, which float64 would round"),
        ([[2**63, -1], [2**63 + 1, -1]], ValueError, r"values\[1, 0\] is \d+, which float64 would round"),
        ([[2**60 + 1, 0.5]], ValueError, r"values\[0, 0\] is \d+, which float64 would round"),
        ([np.array([2**60 + 1, 0]), np.zeros(2)], ValueError, "which float64 would round"),
        (np.broadcast_to(1.0, (10**12, 10**6)), ValueError, "at most 1,000,000,000 functions"),
        (np.broadcast_to(1.0, (2, 10**13)), ValueError, "1,000,000,000,000 points"),
        ([[1, 10**400]], ValueError, "values must be finite"),
    ],
)
def test_invalid_values_raise(values, error, message):
    with pytest.raises(error, match=message):
        radc.complexity(values, axis=1)


@pytest.mark.usefixtures("small_tiles")
def test_results_are_independent_of_tiling(monkeypatch):
    matrices = [
        make_counts().astype(">f4"),
        make_counts().astype(np.uint8),
        scipy.sparse.csr_array(make_counts(density=0.04)),
    ]
    matrices.append(scipy.sparse.csr_array(make_counts((70, 700), 0.2)))
    tiled_results = [collect_public_results(matrix, matrix.shape[1]) for matrix in matrices]
    monkeypatch.undo()
    for matrix, tiled in zip(matrices, tiled_results, strict=True):
        np.testing.assert_allclose(tiled, collect_public_results(matrix, matrix.shape[1]), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("large", [2**63, 2**62, -(2**63)])
def test_lists_of_64_bit_integers_are_not_rounded(large):
    for data in ([[large, 1], [large + 1, 1]], np.array([[large, 1], [large + 1, True]], object)):
        assert radc.complexity(data, axis=1).value == 0.25


def make_sparse_matrix(shape, n_stored):
    rng = np.random.default_rng(4)
    coordinates = rng.integers(shape[0], size=n_stored), rng.integers(shape[1], size=n_stored)
    return scipy.sparse.csr_array((rng.random(n_stored), coordinates), shape=shape)


@pytest.mark.parametrize("first_dense_row", [0, 1, 100])
def test_sparse_matrix_with_dense_rows_is_not_densified(first_dense_row):
    """Include the case where the dense rows are those sampled to compute the center."""
    matrix = scipy.sparse.lil_array((6400, 5000))
    matrix[first_dense_row::100] = np.random.default_rng(5).random(matrix[first_dense_row::100].shape)
    matrix = matrix.tocsr()
    assert measure_peak_bytes(lambda: radc.complexity(matrix, axis=1, workers=2)) < 20e6


def test_empty_sparse_columns_use_no_memory():
    matrix = make_sparse_matrix((100, 10**9), 1000)
    radc.massart_bound([[0, 1], [1, 0]], axis=1)  # trigger the lazy SciPy import before measuring
    assert (
        measure_peak_bytes(
            lambda: (
                radc.bounds(matrix, axis=1, value_range=(0, 2), functions="whole-class"),
                radc.massart_bound(matrix, axis=1),
            )
        )
        < 5e6
    )
    small_matrix = make_sparse_matrix((40, 20_000), 300)
    assert_draws_match(small_matrix, small_matrix.toarray())
    assert radc.massart_bound(small_matrix, axis=1) == pytest.approx(
        radc.massart_bound(small_matrix.toarray(), axis=1), rel=1e-9
    )
    sparse, dense = (
        radc.complexity(data, axis=1, rng=0).confidence_interval() for data in (small_matrix, small_matrix.toarray())
    )
    assert sparse == pytest.approx(dense, rel=1e-12)
    small_matrix.data[-1] = np.nan
    with pytest.raises(ValueError, match=rf"values\[39, {small_matrix.indices[-1]}\] is NaN"):
        radc.complexity(small_matrix, axis=1)


def test_long_sparse_rows_match_reference():
    matrix = make_sparse_matrix((3, 600_000), 120_000)
    assert_draws_match(matrix, matrix.toarray(), n_draws=9)
