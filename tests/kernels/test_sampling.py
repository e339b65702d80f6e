"""Both sign operators on every dispatch target, compared with the reference implementation."""

import numpy as np
import pytest
import scipy.sparse
from reference import EDGE_CASE_GENERATORS, assert_draws_match, compute_reference_draws, generate_reference_signs

import radc

pytestmark = pytest.mark.usefixtures("target")


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (9, 49), (131, 301), (333, 53), (71, 2407)])
@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_edge_cases_match_reference(kind, shape):
    assert_draws_match(EDGE_CASE_GENERATORS[kind](np.random.default_rng(0), shape))


@pytest.mark.parametrize("seed", range(30))
def test_random_shapes_match_reference(seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(list(EDGE_CASE_GENERATORS))
    shape = int(2 ** rng.uniform(0, 10)), int(2 ** rng.uniform(0, 11.5))
    assert_draws_match(EDGE_CASE_GENERATORS[kind](rng, shape), n_draws=int(rng.integers(1, 300)))


@pytest.mark.parametrize("n_rows", [5, 150])
@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_sparse_kernel_matches_reference(kind, n_rows):
    rng = np.random.default_rng(4)
    values = EDGE_CASE_GENERATORS[kind](rng, (n_rows, 333))
    values[:, 2:][rng.random((n_rows, 331)) < 0.97] = 0  # two columns stay dense, with their offset
    values[3] = 0
    assert_draws_match(scipy.sparse.csr_array(values), values)


def test_long_sparse_rows_do_not_overflow_integer_lanes():
    values = np.zeros((3, 70_000), np.int8)
    values[0], values[1, ::2] = 1, -1
    signs = np.ones((1, 70_000))
    assert radc.suprema(scipy.sparse.csr_array(values), signs, axis=1)[0] == 1
    assert_draws_match(scipy.sparse.csr_array(values), values, n_draws=3)


def test_zero_row_exceeds_tiny_negative_sums():
    values = 1e-20 * (np.random.default_rng(6).standard_normal((321, 300)) - 0.25)
    values[-1] = 0
    assert radc.suprema(values, np.ones((1, 300)), axis=1, workers=1)[0] == 0


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_64_bit_integers_are_centered_before_conversion(dtype):
    for kind in ("small integers", "thresholds"):
        small = EDGE_CASE_GENERATORS[kind](np.random.default_rng(8), (200, 150)).astype(np.int64) + 9
        large = small.astype(dtype) + dtype(np.iinfo(dtype).max - 1000)
        expected, _ = compute_reference_draws(small, generate_reference_signs(1, 150, 50))
        for data in (large, scipy.sparse.csr_array(large)):
            np.testing.assert_allclose(radc.complexity(data, axis=1, n_resamples=50, rng=1).draws, expected, rtol=1e-13)
        assert radc.complexity(large[:, :9], axis=1).value == pytest.approx(
            radc.complexity(small[:, :9], axis=1).value, rel=1e-13
        )
    assert_draws_match(np.random.default_rng(9).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (90, 60), dtype))


@pytest.mark.parametrize("kind", ["normal", "near ties", "duplicates", "one outlier", "bool", "thresholds"])
def test_seeded_draws_are_independent_of_workers_and_draw_count(kind):
    values = EDGE_CASE_GENERATORS[kind](np.random.default_rng(10), (1500, 400))
    for matrix in (
        values,
        values.reshape(6, -1),
        values[:5],
        scipy.sparse.csr_array(values * (np.arange(400) % 20 == 0)),
    ):
        results = [radc.complexity(matrix, axis=1, n_resamples=700, rng=3, workers=workers) for workers in (1, 2, 5)]
        for result in results[1:]:
            np.testing.assert_array_equal(result.draws, results[0].draws)
            assert result.confidence_interval() == results[0].confidence_interval()
        prefix_draws = radc.complexity(matrix, axis=1, n_resamples=259, rng=3).draws
        np.testing.assert_allclose(prefix_draws, results[0].draws[:259], rtol=0, atol=1e-13 * prefix_draws.max())


def test_multiple_draw_batches_match_reference():
    assert_draws_match(np.random.default_rng(11).standard_normal((300, 50)), n_draws=33_001, workers=2)


@pytest.mark.parametrize("n_draws", [1, 7, 256, 257, 512, 513, 1025, 2048, 2049, 8193])
@pytest.mark.parametrize("kind", ["normal", "bool"])
def test_draws_match_reference_for_each_transform_size(kind, n_draws):
    assert_draws_match(EDGE_CASE_GENERATORS[kind](np.random.default_rng(1), (45, 300)), n_draws=n_draws)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_partial_states_of_point_ranges_are_additive(kind, order):
    assert_draws_match(
        np.asarray(EDGE_CASE_GENERATORS[kind](np.random.default_rng(2), (75, 200)), order=order), n_draws=300
    )


@pytest.mark.usefixtures("small_tiles")
def test_tiles_with_different_scales_merge_accurately():
    values = np.random.default_rng(3).standard_normal((100, 200))
    for scales in ([0, 1e-300, 1e-300, 0], [1e-300, 1, 1e300, 1e200], [1e85, 1e95, 0, 1e90]):
        for scaled in (values * np.repeat(scales, 50), values * np.repeat(scales, 25)[:, None]):
            assert_draws_match(scaled)
            max_abs = np.abs(scaled).max()
            actual, expected = (
                radc.complexity(data, axis=1, rng=0).confidence_interval() for data in (scaled, scaled / max_abs)
            )
            assert np.divide(actual, max_abs) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("magnitude", "n_points"), [(1, 31_680), (1, 40_000), (127, 258), (127, 259), (16, 2047), (16, 2048)]
)
def test_sums_at_int16_limit_do_not_overflow(magnitude, n_points):
    """Make each row proportional to one sign vector, so that its signed sum equals its L1 norm."""
    signs = generate_reference_signs(0, n_points, 20)
    values = (magnitude * signs).astype(np.int8)
    np.testing.assert_array_equal(radc.suprema(values, signs, axis=1), magnitude)
    np.testing.assert_array_equal(
        radc.complexity(values, axis=1, absolute=True, n_resamples=20, rng=0).draws, magnitude
    )
    np.testing.assert_array_equal(radc.suprema(np.ones(values.shape, bool), np.ones((1, n_points)), axis=1), 1)


@pytest.mark.parametrize("n_rows", [3, 77])
def test_padding_lanes_do_not_mask_negative_sums(n_rows):
    """Make every sum negative, so that an unmasked zero padding lane would be the maximum."""
    values = -1 - np.random.default_rng(6).random((n_rows, 300))
    mostly_zero = values * (np.arange(300) % 20 == np.arange(n_rows)[:, None] % 20)
    for matrix in (values, np.asfortranarray(values), values.astype(np.int8)):
        assert radc.suprema(matrix, np.ones((1, 300)), axis=1)[0] <= -1
    for matrix in (mostly_zero, mostly_zero.astype(int)):
        assert radc.suprema(scipy.sparse.csr_array(matrix), np.ones((1, 300)), axis=1)[0] <= -1 / 20


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("kind", ["normal", "bool", "full int8", "offset 1e9", "mostly zero"])
def test_subgaussian_sigma_matches_formula(kind, absolute):
    for shape in ((32, 2500), (16, 9)):  # few enough rows that the center is the mean of all of them
        values = EDGE_CASE_GENERATORS[kind](np.random.default_rng(7), shape)
        centered = values.astype(float) - (0 if absolute else values.astype(np.longdouble).mean(axis=0))
        column_bounds = abs(centered).max(axis=0) if absolute else np.ptp(centered, axis=0) / 2
        expected = np.sqrt(min(2 * (centered**2).sum(axis=1).max(), (column_bounds**2).sum())) / shape[1]
        for data in (values, np.asfortranarray(values), scipy.sparse.csr_array(values)):
            actual = radc.complexity(
                data, axis=1, absolute=absolute, method="monte-carlo", n_resamples=1
            )._estimate.subgaussian_sigma
            assert actual == pytest.approx(expected, rel=1e-7)


def test_sum_of_million_equal_terms_is_accurate():
    values = np.full((2, 10**6), 0.1) * [[1], [-1]]
    for data in (values, scipy.sparse.csr_array(np.pad(values, ((0, 7), (0, 0))))):
        assert radc.suprema(data, np.ones((1, 10**6)), axis=1)[0] == pytest.approx(0.1, rel=1e-13, abs=0)


@pytest.mark.parametrize("large_row_index", [0, 33, 199])
@pytest.mark.parametrize("magnitude", [32_767, 32_768, 0.5])
def test_int16_overflow_in_any_row_matches_reference(large_row_index, magnitude):
    rng = np.random.default_rng(12)
    dense = rng.integers(-2, 3, (200, 600)).astype(np.int8)
    dense[large_row_index] = 127 * generate_reference_signs(5, 600, 1)[0]
    assert_draws_match(dense)
    sparse = (rng.random((200, 600)) < 0.02) * 1.0
    sparse[large_row_index] = magnitude * (np.arange(600) == 7)
    assert_draws_match(scipy.sparse.csr_array(sparse), sparse)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_long_sparse_rows_with_dense_columns_match_reference(index_type):
    rng = np.random.default_rng(13)
    values = rng.standard_normal((9, 30_000)) * (rng.random((9, 30_000)) < 0.02)
    values[:7, ::6] = 1e6 + rng.standard_normal((7, 5000))
    matrix = scipy.sparse.csr_array(values)
    matrix.indices, matrix.indptr = matrix.indices.astype(index_type), matrix.indptr.astype(index_type)
    assert_draws_match(matrix, values)
