"""Classes defined by an oracle or a sampler, and the Massart and contraction upper bounds."""

import decimal
import math

import dask.array as da
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
from helpers import SMALL_MATRIX, compute_excess_risk, compute_max_deviation, measure_peak_bytes
from reference import EDGE_CASE_GENERATORS, generate_reference_signs, list_intervals

import radc
from radc._complexity import massart


def compute_interval_supremum(signs):
    """Return the maximum subarray sum of each row of `signs`, divided by the number of points."""
    max_sum = suffix_sum = np.zeros(len(signs))
    for column in signs.T:
        suffix_sum = np.maximum(suffix_sum + column, 0)
        max_sum = np.maximum(max_sum, suffix_sum)
    return max_sum / signs.shape[1]


@pytest.mark.parametrize("absolute", [False, True])
def test_oracle_draws_match_explicit_matrix(absolute):
    options = {"absolute": absolute, "n_resamples": 2700, "rng": 1}
    oracle_result = radc.oracle_complexity(compute_interval_supremum, 60, value_range=(0, 1), **options)
    np.testing.assert_allclose(
        oracle_result.draws, radc.complexity(list_intervals(60), axis=1, **options).draws, rtol=1e-14
    )
    assert oracle_result._estimate.subgaussian_sigma == pytest.approx((1 if absolute else 0.5) / math.sqrt(60))
    assert "an oracle x 60 points" in str(oracle_result)


def test_l2_ball_oracle_gives_expected_draws_and_bounds():
    points = np.random.default_rng(0).standard_normal((200, 5))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    result = radc.oracle_complexity(lambda signs: np.linalg.norm(signs @ points, axis=1) / 200, 200, rng=2)
    np.testing.assert_allclose(
        result.draws, np.linalg.norm(generate_reference_signs(2, 200, 2000) @ points, axis=1) / 200
    )
    assert 1 / math.sqrt(2 * 200) < result.value < 1 / math.sqrt(200)  # Khintchine's and Jensen's inequalities
    with pytest.raises(ValueError, match="pass value_range"):
        result.confidence_interval()
    true_complexity = radc.true_complexity(result, axis=1, value_range=(-1, 1))
    assert (
        true_complexity.low < true_complexity.empirical.confidence_interval().low < result.value < true_complexity.high
    )
    with pytest.raises(ValueError, match="no such class"):
        radc.true_complexity(result, axis=1, value_range=(0, 0.01))


def test_oracle_may_mutate_signs():
    def mutate_signs_oracle(signs):
        suprema = compute_interval_supremum(signs)
        signs[:] = 0
        return suprema

    expected = radc.oracle_complexity(compute_interval_supremum, 30, rng=0).value
    assert radc.oracle_complexity(mutate_signs_oracle, 30, value_range=(0, 1), rng=0).value == expected


@pytest.mark.parametrize(
    ("supremum", "message"),
    [
        (lambda signs: 0.5, "one value for each row"),
        (lambda signs: np.full(len(signs), np.nan), "finite"),
        (lambda signs: ["a"] * len(signs), "real numbers"),
        (lambda signs: 30 * compute_interval_supremum(signs), "divided by n_points"),
        (lambda signs: -compute_interval_supremum(-signs), "must return a maximum"),
        (None, "must be a function"),
    ],
)
def test_invalid_oracle_raises(supremum, message):
    with pytest.raises((ValueError, TypeError), match=message):
        radc.oracle_complexity(supremum, 30, value_range=(0, 1))


@pytest.mark.parametrize("n_points", [10, 100])
def test_expected_complexity_matches_closed_form(n_points):
    def draw_bernoulli_values(rng):
        return [np.zeros(n_points), rng.random(n_points) < 0.5]

    result = radc.expected_complexity(draw_bernoulli_values, axis=1, n_samples=200, n_resamples=100, rng=0)
    assert abs(float(result) - math.comb(2 * n_points, n_points) / 4**n_points / 2) < 3.5 * result.standard_error
    assert result.standard_error == pytest.approx(result.samples.std(ddof=1) / 200**0.5)
    assert (
        result.value
        == radc.expected_complexity(
            draw_bernoulli_values, axis=1, n_samples=200, n_resamples=100, rng=0, workers=1
        ).value
    )


def test_expected_complexity_validates_each_sample():
    with pytest.raises(ValueError, match="same number of points"):
        radc.expected_complexity(lambda rng: np.eye(rng.integers(2, 9)), axis=1, rng=0)
    with pytest.raises(ValueError, match=r"draw_values\(rng\)\[0, 1\] is NaN"):
        radc.expected_complexity(lambda rng: [[0, np.nan]], axis=1)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_massart_bound_is_at_least_complexity(kind, absolute):
    values = EDGE_CASE_GENERATORS[kind](np.random.default_rng(1), (50, 9))
    assert radc.massart_bound(values, axis=1, absolute=absolute) >= radc.complexity(
        values, axis=1, absolute=absolute
    ).value * (1 - 1e-12)


def compute_reference_massart_bound(values, absolute=False):
    centered = np.asarray(values, float) if absolute else values - values.mean(axis=0)
    max_norm = np.linalg.norm(centered, axis=1).max()

    def compute_bound(log_rate):
        arguments = math.exp(log_rate) / max_norm * centered
        log_products = (np.logaddexp(arguments, -arguments) - math.log(2)).sum(axis=1)
        return scipy.special.logsumexp(log_products, b=1 + absolute) / math.exp(log_rate)

    result = scipy.optimize.minimize_scalar(compute_bound, bounds=(-1, 12), options={"xatol": 1e-7})
    return result.fun * max_norm / values.shape[1]


MASSART_GENERATORS = {kind: EDGE_CASE_GENERATORS[kind] for kind in ("normal", "cauchy", "mostly zero", "bool")} | {
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),  # only some rows are in the polynomial's domain
    "rare events": lambda rng, shape: rng.random(shape) < 0.01,
    "bytes": lambda rng, shape: rng.integers(256, size=shape, dtype=np.uint8),
}


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("kind", MASSART_GENERATORS)
def test_massart_bound_matches_formula(kind, absolute, request, monkeypatch):
    values = MASSART_GENERATORS[kind](np.random.default_rng(2), (70, 301))
    expected = compute_reference_massart_bound(values, absolute)
    inputs = [values, np.asfortranarray(values), scipy.sparse.csr_array(values)]
    bounds = [radc.massart_bound(data, axis=1, absolute=absolute) for data in inputs]
    request.getfixturevalue("small_tiles")
    monkeypatch.setattr("radc._tuning.POLYNOMIAL_ROWS", 9)
    inputs.append(da.from_array(values, (40, 200)))
    bounds += [radc.massart_bound(data, axis=1, absolute=absolute) for data in inputs]
    assert expected * (1 - 1e-12) <= min(bounds) <= max(bounds) <= expected * (1 + 1e-9)


def test_massart_bound_is_zero_for_equal_rows():
    row = np.random.default_rng(2).standard_normal(300)
    assert radc.massart_bound([row], axis=1) == radc.massart_bound([row] * 3, axis=1) == 0


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("exponent", [-1040, -1000, -520, -300, -60, -22, 15, 60, 300, 520, 1020])
def test_massart_bound_scales_with_input(exponent, convert):
    rng = np.random.default_rng(3)
    values = rng.integers(-8, 8, (32, 200)) * (rng.random((32, 200)) < 0.2)
    expected = math.ldexp(radc.massart_bound(values, axis=1), exponent)
    actual = radc.massart_bound(convert(np.ldexp(values, exponent)), axis=1)
    assert actual == pytest.approx(expected, rel=1e-9, abs=math.ulp(0) * 4)


def test_massart_bound_is_invariant_to_float_offset():
    values = np.random.default_rng(4).integers(-64, 64, (64, 300)) / 64
    assert radc.massart_bound(values + 1e9, axis=1) == pytest.approx(radc.massart_bound(values, axis=1), rel=1e-9)


def test_massart_polynomial_is_tight_upper_bound_on_log_cosh():
    with decimal.localcontext(prec=50):
        for square in map(decimal.Decimal, np.linspace(0, massart.MAX_SQUARE, 1441)[1:]):
            log_cosh = ((square.sqrt().exp() + (-square.sqrt()).exp()) / 2).ln()
            polynomial = sum(decimal.Decimal(c) * square**k for k, c in enumerate(massart.COEFFICIENTS, 1))
            assert -1e-15 < polynomial / log_cosh - 1 < 2e-10


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", [bool, float])
@pytest.mark.parametrize("shape", [(5, 3), (64, 1), (70, 131), (1100, 258)])
def test_power_sums_match_numpy(target, shape, dtype, layout):
    rng = np.random.default_rng(5)
    values = np.asarray(rng.random(shape) < 0.3, dtype, order=layout)
    for center in (None, rng.random(shape[1])):
        squares = np.square((values - (0 if center is None else center)) / 2)
        expected = [*((squares**degree).sum(axis=1) for degree in range(1, 11)), squares.max(axis=1)]
        kernel = target.PowerSums(values, center, None, 0.5)
        kernel.run_worker(None, 1)
        np.testing.assert_allclose(kernel.get_result(), expected, rtol=1e-13)


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8])
def test_mean_row_of_bytes_matches_numpy(target, dtype, layout):
    values = np.random.default_rng(6).integers(-3, 3, (70, 131)).astype(dtype, order=layout)
    np.testing.assert_allclose(target.compute_mean_row(values), values.mean(axis=0), atol=1e-13)


def test_massart_bound_memory_per_function_is_bounded():
    values = np.random.default_rng(7).standard_normal((200_000, 8))  # most rows need the direct evaluation
    assert measure_peak_bytes(lambda: radc.massart_bound(values, axis=1)) < 15 * 8 * len(values)


@pytest.mark.parametrize("n_points", [12, 200])
@pytest.mark.parametrize("absolute", [False, True])
def test_contraction_bound_matches_formula_and_exceeds_loss_complexity(absolute, n_points):
    rng = np.random.default_rng(3)
    predictions, targets = rng.standard_normal((40, n_points)), 1 + rng.standard_normal(n_points)
    bound = radc.contraction_bound(predictions, targets, axis=1, lipschitz=3, absolute=absolute, rng=0)
    residual_complexity = radc.complexity(predictions - targets, axis=1, absolute=absolute, rng=0)
    assert bound == pytest.approx(3 * (1 + absolute) * residual_complexity.confidence_interval(0.9).high)
    assert bound > radc.complexity(3 * abs(predictions - targets), axis=1, absolute=absolute, rng=1).value


def test_absolute_contraction_bound_depends_on_targets():
    """Check a case where ignoring `targets` gives a bound of 0, although the losses have complexity 0.375."""
    assert radc.contraction_bound(np.zeros((1, 4)), np.ones(4), axis=1, lipschitz=1, absolute=True) == 0.75


@pytest.mark.parametrize(
    ("targets", "lipschitz", "message"),
    [
        ([1, 2, 3], 1, "one entry for each of the 4 points"),
        ([1, 2, np.nan, 4], 1, r"targets\[2\] is nan"),
        ([1, 2, 3, 2**60 + 1], 1, r"exact in float64, but targets\[3\]"),
        (list("abcd"), 1, "targets must hold real numbers"),
        ([1, 2, 3, 4], -1, "lipschitz must"),
    ],
)
def test_invalid_contraction_arguments_raise(targets, lipschitz, message):
    with pytest.raises((ValueError, TypeError), match=message):
        radc.contraction_bound(SMALL_MATRIX, targets, axis=1, lipschitz=lipschitz)


def test_oracle_complexity_gives_generalization_bounds():
    oracle_result = radc.oracle_complexity(compute_interval_supremum, 400, value_range=(0, 1), rng=0)
    matrix_result = radc.complexity(list_intervals(60), axis=1, rng=0)
    for result in (oracle_result, matrix_result):
        deviation, risk = (
            radc.max_deviation(result, functions="whole-class", autocorrelated=False),
            radc.excess_risk(result, functions="whole-class", autocorrelated=False),
        )
        assert 2 * result.value < deviation.bound == float(deviation) < risk.bound
        assert (risk.index, risk.label, risk.mean, risk.n_functions) == (None, None, None, result.n_functions)
    assert "the function with the lowest sample mean" in str(radc.excess_risk(oracle_result))
    assert "an oracle x 400 points" in str(radc.max_deviation(oracle_result))
    assert radc.max_deviation(oracle_result, value_range=(-1, 1)).bound > radc.max_deviation(oracle_result).bound


@pytest.mark.parametrize("call", [compute_max_deviation, compute_excess_risk, radc.true_complexity])
def test_value_range_inconsistent_with_oracle_raises_value_error(call):
    oracle_result = radc.oracle_complexity(compute_interval_supremum, 400, value_range=(0, 1), rng=0)
    for value_range in ((0, 0.9), (0.5, 2)):
        with pytest.raises(ValueError, match=r"the oracle declared \(0.0, 1.0\)"):
            call(oracle_result, axis=1, value_range=value_range)
    with pytest.raises(ValueError, match="value_range is required"):
        call(radc.oracle_complexity(compute_interval_supremum, 40), axis=1)


@pytest.mark.parametrize("call", [compute_max_deviation, compute_excess_risk])
def test_complexity_input_requires_compatible_method(call):
    signed, absolute = (
        radc.complexity(SMALL_MATRIX > 0, axis=1, absolute=is_absolute) for is_absolute in (False, True)
    )
    with pytest.raises(ValueError, match="needs an absolute Complexity"):
        call(signed, axis=1, method="mcdiarmid")
    with pytest.raises(ValueError, match="needs the matrix itself"):
        call(signed, axis=1, method="union")
    with pytest.raises(ValueError, match="must be 2-D"):
        call(0.25, axis=1, value_range=(0, 1))
    assert call(absolute, axis=1, method="mcdiarmid").bound == call(SMALL_MATRIX > 0, axis=1, method="mcdiarmid").bound
    assert call(absolute, axis=1).bound >= call(signed, axis=1).bound


@pytest.mark.parametrize("n_points", [5, 100])
@pytest.mark.parametrize("value_range", [(0, 1), (1, 2), (1, 1)])
def test_complexity_with_data_at_range_limit_is_accepted(n_points, value_range):
    values = np.ones((3, n_points))
    actual = radc.excess_risk(
        radc.complexity(values, axis=1, rng=0), functions="whole-class", axis=1, value_range=value_range
    )
    assert actual.bound == radc.excess_risk(values, axis=1, value_range=value_range, method="rademacher", rng=0).bound


@pytest.mark.parametrize("n_points", [5, 100])
@pytest.mark.parametrize("outlier", [-0.5, 1.5])
def test_complexity_with_data_outside_range_raises_value_error(n_points, outlier):
    values = np.random.default_rng(0).random((3, n_points))
    values[1, 2] = outlier
    with pytest.raises(ValueError, match=f"data reach {outlier}$"):
        radc.max_deviation(radc.complexity(values, axis=1, rng=0), functions="whole-class", axis=1, value_range=(0, 1))


@pytest.mark.parametrize("n_functions", [1, 3])
def test_massart_bound_is_zero_for_equal_int64_rows(n_functions):
    assert radc.massart_bound([[2**62 + 1, 2**62 + 3]] * n_functions, axis=1) == 0


@pytest.mark.parametrize("offset", [2**40, 2**62])
def test_massart_bound_is_invariant_to_integer_offset(offset):
    values = np.random.default_rng(4).integers(5, size=(7, 30))
    assert radc.massart_bound(values + offset, axis=1) == pytest.approx(radc.massart_bound(values, axis=1), rel=1e-9)


def test_oracle_results_state_true_maximum_assumption():
    oracle_result = radc.oracle_complexity(compute_interval_supremum, 400, value_range=(0, 1), rng=0)
    assert "the oracle returns the true maximum" in str(oracle_result)
    for call in (compute_max_deviation, compute_excess_risk, radc.true_complexity):
        assert "the oracle returns the true maximum" in call(oracle_result).assumption


def test_contraction_bound_accepts_only_signed_complexity():
    predictions = np.random.default_rng(5).standard_normal((40, 200))
    expected = radc.contraction_bound(predictions, np.ones(200), axis=1, lipschitz=3, rng=0)
    signed, stream = radc.complexity(predictions, axis=1, rng=0), radc.Stream(functions="whole-class")
    assert radc.contraction_bound(signed, lipschitz=3) == expected
    stream.update(predictions > 0, axis=1)
    unsupported = [
        radc.complexity(predictions, axis=1, **options) for options in ({"absolute": True}, {"offsets": np.ones(40)})
    ]
    for complexity, absolute in [(signed, True), *((result, False) for result in [*unsupported, stream.complexity()])]:
        with pytest.raises(ValueError, match="Complexity"):
            radc.contraction_bound(complexity, lipschitz=1, absolute=absolute)
    with pytest.raises(ValueError, match="targets is required"):
        radc.contraction_bound(predictions, axis=1, lipschitz=1, absolute=True)
