"""Checks that no kernel reads uninitialized scratch memory, which the sanitizers do not detect."""

import numpy as np
import pytest
import scipy.sparse
from reference import assert_draws_match, assert_exact_matches

import radc

VECTOR_BOUNDARY_SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda values: values.repeat(2, axis=1)[:, ::2],
    "sparse": scipy.sparse.csr_array,
}

# A maximum can silently discard NaN, and a zero weight cancels a large value, so test both poison bytes.
pytestmark = pytest.mark.parametrize("poison", [0xFF, 0x7F], ids=["NaN", "huge"])


def generate_matrices(layout, dtype, point_counts):
    rng = np.random.default_rng(0)
    for n_functions in VECTOR_BOUNDARY_SIZES:
        for n_points in point_counts:
            shape = n_functions, n_points
            values = (rng.integers(0, 9, shape) * (rng.random(shape) < (0.2 if layout == "sparse" else 0.6))).astype(
                dtype
            )
            yield LAYOUTS[layout](values), values


@pytest.mark.parametrize("layout", LAYOUTS)
def test_enumeration_ignores_uninitialized_memory(target, poison, layout):
    target.poison_memory(poison)
    for data, values in generate_matrices(layout, float, range(1, 14)):
        assert_exact_matches(data, values, axis=1)


@pytest.mark.parametrize("dtype", [float, np.int8, bool])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_draws_and_moments_ignore_uninitialized_memory(target, poison, layout, dtype):
    target.poison_memory(poison)
    for data, values in generate_matrices(layout, dtype, [*VECTOR_BOUNDARY_SIZES, 129]):
        assert_draws_match(data, values, n_draws=9, axis=1)
        means = radc.bounds(data, axis=1, value_range=(0, 9), method="union").mean
        np.testing.assert_allclose(means, values.mean(axis=1), rtol=1e-15)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_massart_bound_ignores_uninitialized_memory(target, poison, layout):
    for data, values in generate_matrices(layout, float, [1, 3, 5, 9]):
        target.poison_memory(0)
        expected = radc.massart_bound(values, axis=1)
        target.poison_memory(poison)
        assert radc.massart_bound(data, axis=1) == pytest.approx(expected, rel=1e-9)


def test_result_is_independent_of_previous_call(target, poison):
    target.poison_memory(poison)
    radc.complexity(100 * np.ones((8, 8)), axis=1, absolute=True)
    actual = radc.complexity(np.arange(24.0).reshape(3, 8) % 5, axis=0, absolute=True)
    assert actual.value == pytest.approx(25 / 12, rel=1e-15)
