"""Weighted complexity: the `offsets` parameter."""

import formulas
import numpy as np
import pytest
import scipy.sparse
from helpers import SMALL_MATRIX, compute_excess_risk, compute_max_deviation
from reference import EDGE_CASE_GENERATORS, enumerate_signs, generate_reference_signs

import radc

OFFSETS = [-1 / 4, 0, 1 / 8]


def compute_reference_suprema(values, offsets, signs, absolute):
    means = values.astype(float) @ signs.T / values.shape[1]
    return ((abs(means) if absolute else means) + offsets[:, None]).max(axis=0)


def test_weighted_complexity_matches_formula():
    assert radc.complexity(SMALL_MATRIX, axis=1, offsets=OFFSETS).value == formulas.compute_complexity(
        SMALL_MATRIX, False, OFFSETS
    )
    assert radc.complexity(SMALL_MATRIX, axis=1, offsets=OFFSETS, absolute=True).value == formulas.compute_complexity(
        SMALL_MATRIX, True, OFFSETS
    )
    assert str(radc.complexity(SMALL_MATRIX, axis=1, offsets=OFFSETS)).endswith("signed, weighted")


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("is_tiled", [False, True])
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("kind", ["normal", "bool", "small integers", "mostly zero", "two values"])
def test_weighted_complexity_matches_matrix_product(kind, absolute, is_tiled, request, monkeypatch):
    if is_tiled:
        request.getfixturevalue("small_tiles")
        monkeypatch.setattr("radc._tuning.TREE_TILE_ROWS", 10)
    rng = np.random.default_rng(0)
    values, offsets, signs = (
        EDGE_CASE_GENERATORS[kind](rng, (75, 130)),
        rng.normal(-3, 0.05, 75),
        generate_reference_signs(1, 130, 300),
    )
    options = {"offsets": offsets, "absolute": absolute}
    suprema, negated_sign_suprema = (
        compute_reference_suprema(values, offsets, sign * signs, absolute) for sign in (1, -1)
    )
    exact = compute_reference_suprema(values[:, :14], offsets, enumerate_signs(14), absolute).mean()
    for data in (values, scipy.sparse.csr_array(values)):
        actual = radc.complexity(data, axis=1, n_resamples=300, rng=1, **options)
        np.testing.assert_allclose(actual.draws, (suprema + negated_sign_suprema) / 2, rtol=1e-12)
        np.testing.assert_allclose(radc.suprema(data, signs, axis=1, **options), suprema, rtol=1e-12)
        assert radc.complexity(data[:, :14], axis=1, method="exact", **options).value == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize(
    ("magnitude", "offset"), [(1, 1.7e308), (1e-300, 1), (1e300, 1e-300), (1e-300, 1e-300), (0, -1e308)]
)
@pytest.mark.parametrize("method", ["exact", "monte-carlo"])
def test_offsets_of_extreme_magnitude_match_reference(method, magnitude, offset):
    values, offsets = magnitude * SMALL_MATRIX, offset * np.array([0.5, 1, 0.75])
    signs = enumerate_signs(4) if method == "exact" else generate_reference_signs(0, 4, 64)
    expected = sum(
        compute_reference_suprema(values, offsets, sign * signs, False) / (2 * len(signs)) for sign in (1, -1)
    ).sum()
    result = radc.complexity(values, axis=1, offsets=offsets, method=method, n_resamples=64, rng=0)
    assert result.value == pytest.approx(expected, rel=1e-12, abs=0)
    assert offsets.max() <= result.confidence_interval().low <= result.confidence_interval().high < np.inf


def test_confidence_interval_covers_negative_exact_value():
    offsets = np.subtract(OFFSETS, 5)
    exact = radc.complexity(SMALL_MATRIX, axis=1, offsets=offsets).value
    for options in ({"n_resamples": 1}, {"n_resamples": 500}, {"rtol": 1e-3}):
        low, high = radc.complexity(
            SMALL_MATRIX, axis=1, offsets=offsets, method="monte-carlo", rng=0, **options
        ).confidence_interval()
        assert offsets.max() <= low <= exact <= high < 0


@pytest.mark.parametrize("call", [radc.true_complexity, compute_max_deviation, compute_excess_risk])
def test_bounds_reject_weighted_complexity(call):
    with pytest.raises(ValueError, match="no bound takes a weighted"):
        call(radc.complexity(SMALL_MATRIX > 0, axis=1, offsets=[0, 0, 0]), axis=1)


@pytest.mark.parametrize(
    ("offsets", "message"),
    [([1, 2, 3, 4], "each of the 3 functions"), (1.0, "1-D"), ([0, -np.inf, 0], r"offsets\[1\] is -inf")],
)
def test_invalid_offsets_raise_value_error(offsets, message):
    with pytest.raises(ValueError, match=message):
        radc.complexity(SMALL_MATRIX, axis=1, offsets=offsets)
