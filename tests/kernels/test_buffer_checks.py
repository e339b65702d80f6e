"""Kernel entry points reject arrays that they would misread or read out of bounds."""

import functools
import pickle

import numpy as np
import pytest

from radc import _kernels

kernels = _kernels.active

N_ROWS = 4
N_POINTS = 12
VALUES = np.arange(N_ROWS * N_POINTS, dtype=np.float64).reshape(N_ROWS, N_POINTS)
PER_ROW = np.ones(N_ROWS)
PER_POINT = np.ones(N_POINTS)
STATES = np.zeros((N_ROWS, 10))
CODES = np.zeros((8, N_POINTS), np.uint16)
ORDERS = np.arange(N_POINTS, dtype=np.int64)[None]
IS_CUT = np.ones((1, N_POINTS), np.uint8)


def build_operator(n_points=N_POINTS):
    return kernels.HadamardOperator([np.zeros(2 * n_points, np.uint64)], 8)


def build_signed_sums(values=VALUES, sign_operator=None, **options):
    return kernels.SignedSums(values, sign_operator or build_operator(), 1, True, **options)


def build_sparse_input(**overrides):
    """Return the kernel input of a CSR matrix with ones on its diagonal."""
    fields = {
        "data": np.ones(N_ROWS),
        "indices": np.arange(N_ROWS, dtype=np.int32),
        "indptr": np.arange(N_ROWS + 1, dtype=np.int32),
        "rows": range(N_ROWS),
        "points": range(N_POINTS),
    }
    return tuple((fields | overrides).values())


def standardize_rows(values=VALUES, **overrides):
    arguments = {"baseline": None, "means": PER_ROW, "residuals": PER_ROW, "sds": PER_ROW, "flips": None}
    return kernels.standardize_rows(values, fill_value=0, **(arguments | overrides))


def sum_blocks(**overrides):
    arguments = {"scores": VALUES, "counts": N_POINTS * PER_ROW, "n_blocks": 2 * PER_ROW, "floors": PER_ROW}
    return kernels.sum_blocks(width=2, **(arguments | overrides))


def compute_sparse_mean(**overrides):
    return kernels.compute_mean_row(build_sparse_input(**overrides))


# Each case is a function, the keyword of a buffer whose length the other arguments determine, and a valid buffer.
FIXED_LENGTH_CASES = [
    (build_signed_sums, "center", PER_POINT),
    (build_signed_sums, "offsets", PER_ROW),
    (standardize_rows, "baseline", PER_POINT),
    (standardize_rows, "means", PER_ROW),
    (standardize_rows, "residuals", PER_ROW),
    (standardize_rows, "sds", PER_ROW),
    (standardize_rows, "flips", PER_POINT),
    (sum_blocks, "counts", N_POINTS * PER_ROW),
    (sum_blocks, "n_blocks", PER_ROW),
    (sum_blocks, "floors", PER_ROW),
    (compute_sparse_mean, "indices", np.arange(N_ROWS, dtype=np.int64)),
    (functools.partial(kernels.compute_mean_row, VALUES), "center", PER_POINT),
    (functools.partial(kernels.BranchAndBound, VALUES, 1, True, None), "offsets", PER_ROW),
    (functools.partial(kernels.merge_accumulators, right=STATES.copy()), "left", STATES),
    (functools.partial(kernels.compute_draws, absolute=True, n_points=1, scale_factor=1), "sums", np.ones((2, 3))),
    (
        functools.partial(kernels.solve_catoni_interval, PER_ROW, variance=1, alpha=0.1, planned_draws=0),
        "counts",
        PER_ROW,
    ),
    (
        functools.partial(kernels.RowMoments, VALUES, low=0, high=1, as_accumulators=False, with_counts=False),
        "baseline",
        PER_POINT,
    ),
]
ALL_CASES = [
    *FIXED_LENGTH_CASES,
    (sum_blocks, "scores", VALUES),
    (compute_sparse_mean, "indptr", np.arange(N_ROWS + 1, dtype=np.int32)),
    (kernels.compute_mean_and_error, "vector", PER_ROW),
    (functools.partial(kernels.compute_group_moments, mean=0, scale=1), "draws", PER_ROW),
    (functools.partial(kernels.finalize_accumulators, with_counts=False), "states", STATES),
    (functools.partial(kernels.LogCosh, VALUES, None, None, 1), "rates", PER_ROW),
    (functools.partial(kernels.Hamming, n_points=N_POINTS, limits=None), "codes", np.arange(3, dtype=np.uint64)),
    (functools.partial(kernels.LookupTableOperator, n_vectors=1), "words", np.zeros((1, 64), np.uint64)),
]


@pytest.mark.parametrize(("function", "name", "array"), ALL_CASES)
def test_wrong_dtype_raises_type_error(function, name, array):
    function(**{name: array})
    with pytest.raises(TypeError, match=f"{name} must have dtype .*, got int16"):
        function(**{name: array.astype(np.int16)})


@pytest.mark.parametrize(("function", "name", "array"), ALL_CASES)
def test_strided_buffer_raises_value_error(function, name, array):
    with pytest.raises(ValueError, match=f"{name} must be C-contiguous"):
        function(**{name: np.repeat(array, 2, axis=-1)[..., ::2]})


@pytest.mark.parametrize(("function", "name", "array"), FIXED_LENGTH_CASES)
def test_short_buffer_raises_value_error(function, name, array):
    with pytest.raises(ValueError, match=f"{name} must have {array.size} elements"):
        function(**{name: array[:-1]})


def test_unpickled_dtype_is_accepted():
    assert kernels.compute_mean_and_error(pickle.loads(pickle.dumps(PER_ROW))) == (1, 0)


@pytest.mark.parametrize("dtype", [np.float16, np.complex64, np.dtype(np.float64).newbyteorder()])
def test_unsupported_matrix_dtype_raises_type_error(dtype):
    with pytest.raises(TypeError, match="values must have a native"):
        kernels.compute_mean_row(VALUES.astype(dtype))


def test_dense_kernel_rejects_sparse_input():
    with pytest.raises(TypeError, match="values must be a dense array"):
        standardize_rows(build_sparse_input())


def test_row_solver_rejects_wrong_column_count():
    with pytest.raises(TypeError, match="takes 6 columns, got 9"):
        kernels.RowSolver("gaffke_margin", *[PER_ROW] * 9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.compute_mean_row(PER_ROW), "values must be 2-D"),
        (lambda: kernels.compute_mean_row(np.ma.array(VALUES)), "values.mask must have shape"),
        (lambda: compute_sparse_mean(rows=range(N_ROWS + 1)), "rows must be"),
        (lambda: compute_sparse_mean(points=range(0, N_POINTS, 2)), "points must be"),
        (lambda: compute_sparse_mean(indptr=2 * np.arange(N_ROWS + 1)), r"indptr\[-1\] must be <= len\(data\) = 4"),
        (lambda: kernels.select_center_rows(0), "n_rows must be >= 1"),
        (lambda: build_signed_sums(sign_operator=build_operator(5)), "signs for 5 points, but values has 12"),
        (
            lambda: build_signed_sums(np.ones((2, 49)), kernels.LookupTableOperator(np.zeros((1, 64), np.uint64), 1)),
            "signs for 48 points, but values has 49",
        ),
        (lambda: build_signed_sums(shared=kernels.SharedMaxima(7)), "shared must have 8 sign vectors"),
        (lambda: build_signed_sums(center=PER_POINT, center_residual=PER_ROW), "center_residual must have 12"),
        (lambda: kernels.HadamardOperator([np.zeros(4, np.uint64)], 2049), "n_vectors must be between 0 and 2048"),
        (lambda: kernels.HadamardOperator([np.zeros(n, np.uint64) for n in (4, 2)], 1), "words must have 4 elements"),
        (lambda: kernels.LookupTableOperator(np.zeros((1, 63), np.uint64), 1), "must be a multiple of 64"),
        (lambda: kernels.compute_signed_totals(VALUES, CODES[:2]), "codes must have at least 8 rows"),
        (lambda: kernels.PrefixScan(ORDERS, IS_CUT, CODES[:2], 8, "stumps"), "is_cut and codes must have shapes"),
        (lambda: kernels.PrefixScan(ORDERS, IS_CUT, CODES, 2049, "stumps"), "n_draws must be between 0 and 2048"),
        (lambda: kernels.BranchAndBound(VALUES, 1, True, None, None, 0, 5), "n_fixed must be between 0 and 4"),
        (lambda: kernels.Hamming(np.zeros(1, np.uint64), 7, None), "n_points must be between 8 and 40"),
        (lambda: kernels.Hamming(np.zeros(1, np.uint64), 12, [0]), "limits must have 13 elements"),
        (lambda: kernels.RowSolver("gaffke_margin", PER_POINT, *[PER_ROW] * 5), "column must have 12 elements"),
        (lambda: sum_blocks(n_blocks=3 * PER_ROW), "n_blocks between 0 and 2"),
        (lambda: kernels.find_autocorrelated_row(VALUES, PER_ROW, 1, 4, 0, 0), "baseline must have 12 elements"),
        (lambda: kernels.find_autocorrelated_row(VALUES, None, 0, 4, 0, 0), "n_segments must be >= 1"),
    ],
)
def test_inconsistent_shapes_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
