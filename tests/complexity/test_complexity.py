"""Public API of `complexity` and `suprema`: results, confidence intervals, the stopping rule and options."""

import dataclasses
import gc
import pickle
import weakref

import numpy as np
import pytest
from helpers import SMALL_MATRIX, compute_bounds, compute_excess_risk
from reference import EDGE_CASE_GENERATORS, generate_reference_signs

import radc
from radc import _tuning
from radc._complexity import sampling
from radc._stats import monte_carlo


def test_monte_carlo_result_attributes():
    values = np.random.default_rng(0).standard_normal((24, 120))
    result = radc.complexity(values, axis=1, n_resamples=500, rng=1)
    assert (result.method, result.absolute, result.n_functions, result.n_points) == ("monte-carlo", False, 24, 120)
    assert result.n_resamples == len(result.draws) == 500
    assert float(result) == result.value == pytest.approx(result.draws.mean(), rel=1e-14)
    assert result.standard_error == pytest.approx(result.draws.std(ddof=1) / 500**0.5, rel=1e-12)
    assert "24 functions x 120 points, signed" in str(result)
    interval = result.confidence_interval()
    assert result.confidence_interval(0.99).low < interval.low < result.value < interval.high


def test_exact_result_has_no_draws():
    result = radc.complexity(SMALL_MATRIX, axis=1, absolute=True)
    assert (result.method, result.standard_error, result.n_resamples, len(result.draws)) == ("exact", 0, 0, 0)
    assert result.confidence_interval() == (0.46875, 0.46875)


def test_results_are_frozen_picklable_and_release_input():
    values = np.random.default_rng(0).random((50, 100))
    values_ref = weakref.ref(values)
    results = [
        call(values, axis=1, value_range=(0, 1)) for call in (compute_bounds, radc.true_complexity, compute_excess_risk)
    ]
    results += [
        radc.max_deviation(values > 0.5, functions="whole-class", axis=1),
        radc.best_of(values > 0.5, axis=1, greater_is_better=True),
    ]
    results += [radc.beats(values, 0.5, axis=1, greater_is_better=True, method="sign-flip")]
    results += [
        radc.complexity(values, axis=1),
        radc.expected_complexity(lambda rng: SMALL_MATRIX, axis=1, n_samples=2),
    ]
    del values
    gc.collect()
    assert values_ref() is None
    for result in results:
        restored = pickle.loads(pickle.dumps(result))
        assert repr(restored) == repr(result)
        with pytest.raises(dataclasses.FrozenInstanceError):
            restored.value = 0
        assert not any(field.flags.writeable for field in vars(restored).values() if isinstance(field, np.ndarray))


def test_generator_advances_and_seed_is_reproducible():
    values, generator = np.tri(64), np.random.default_rng(3)
    first, second = (radc.complexity(values, axis=1, rng=generator).value for _ in range(2))
    assert first == radc.complexity(values, axis=1, rng=3).value != second


@pytest.mark.parametrize(
    ("shape", "dtype", "method"),
    [
        ((100, 24), float, "exact"),
        ((100, 28), float, "monte-carlo"),
        ((100, 28), bool, "exact"),
        ((100, 34), bool, "monte-carlo"),
        ((100_000, 20), float, "monte-carlo"),
        ((2_000_000, 4), float, "exact"),
    ],
)
def test_auto_method_depends_on_shape_and_dtype(shape, dtype, method):
    assert radc.complexity(np.zeros(shape, dtype), axis=1, n_resamples=10).method == method


@pytest.mark.parametrize("n_resamples", [1, 20, 400])
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("kind", EDGE_CASE_GENERATORS)
def test_confidence_interval_covers_exact_value(kind, absolute, n_resamples):
    values = EDGE_CASE_GENERATORS[kind](np.random.default_rng(2), (40, 12))
    exact = radc.complexity(values, axis=1, absolute=absolute).value
    for seed in range(3):
        result = radc.complexity(
            values, axis=1, absolute=absolute, method="monte-carlo", n_resamples=n_resamples, rng=seed
        )
        low, high = result.confidence_interval(0.999)
        assert 0 <= low <= exact * (1 + 1e-12)
        assert exact * (1 - 1e-12) <= high


@pytest.mark.parametrize("scale", [1e-300, 1e-150, 1e150, 1e300, 4e307])
def test_result_scales_with_input(scale):
    values = np.random.default_rng(3).standard_normal((60, 80))
    for absolute in (False, True):
        unscaled, scaled = (radc.complexity(values * factor, axis=1, absolute=absolute, rng=0) for factor in (1, scale))
        expected = [unscaled.value, unscaled.standard_error, *unscaled.confidence_interval()]
        actual = np.array([scaled.value, scaled.standard_error, *scaled.confidence_interval()])
        np.testing.assert_allclose(actual / scale, expected, rtol=1e-11)


def test_huge_constant_column_preserves_precision_of_tiny_columns():
    values = np.random.default_rng(3).standard_normal((60, 80))
    values[:, 0] = 0
    unscaled = radc.complexity(values, axis=1, rng=0)
    values *= 1e-300
    values[:, 0] = 1e300
    np.testing.assert_allclose(radc.complexity(values, axis=1, rng=0).draws * 1e300, unscaled.draws, rtol=1e-11)


def test_rtol_interval_coverage():
    values = np.random.default_rng(5).standard_normal((6, 14))
    exact = radc.complexity(values, axis=1).value
    results = [
        radc.complexity(values, axis=1, method="monte-carlo", n_resamples=50, rtol=0.1, rng=seed) for seed in range(100)
    ]
    assert sum(not low <= exact <= high for low, high in (result.confidence_interval() for result in results)) <= 5


def test_exact_method_rejects_more_than_40_points():
    with pytest.raises(ValueError, match=r"at most 40 points, got 41.*monte-carlo"):
        radc.complexity(np.eye(41), axis=1, method="exact")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("absolute", "yes"),
        ("method", "gray"),
        ("method", ["exact"]),
        ("n_resamples", 0),
        ("n_resamples", 2.5),
        ("n_resamples", True),
        ("n_resamples", 10**12),
        ("rtol", 0),
        ("rtol", np.nan),
        ("rtol", "1%"),
        ("axis", 2),
        ("axis", "columns"),
        ("rng", "seed"),
        ("rng", -1),
        ("workers", 0),
        ("workers", -2),
        ("workers", 1.5),
        ("workers", 10**6),
        ("progress", "bar"),
    ],
)
def test_invalid_option_error_names_parameter(name, value):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must"):
        radc.complexity(SMALL_MATRIX, **{"axis": 1} | {name: value})


@pytest.mark.parametrize(
    ("signs", "message"),
    [
        ([[1, 1, 1, 1], [1, -1, 0, 1]], r"only \+1 and -1, but signs\[1, 2\] is 0"),
        ([[1, 1, np.nan, 1]], r"signs\[0, 2\] is NaN"),
        ([[True, False, True, True]], r"signs\[0, 1\] is False"),
        ([[1, 1, 1]], "signs must have one column for each of the 4 points, got 3"),
        ([1, 1, 1, 1], "signs must be 2-D"),
    ],
)
def test_invalid_signs_raise_value_error(signs, message):
    with pytest.raises(ValueError, match=message):
        radc.suprema(SMALL_MATRIX, signs, axis=1)


def test_suprema_accepts_any_sign_dtype_and_layout(monkeypatch):
    values, signs = np.random.default_rng(6).standard_normal((50, 70)) + 3, generate_reference_signs(0, 70, 600)
    expected = abs(values @ signs.T).max(axis=0) / 70
    monkeypatch.setattr(_tuning, "MAX_RETAINED_BYTES", 7000)
    for converted_signs in (signs.astype(np.int8), np.asfortranarray(signs, np.float16), signs.tolist()):
        np.testing.assert_allclose(radc.suprema(values.T, converted_signs, axis=0, absolute=True), expected, rtol=1e-12)


def test_seeded_draws_match_golden_values():
    assert radc.complexity(np.tri(64), axis=1, n_resamples=4, rng=7).draws.tolist() == [
        0.109375,
        0.0625,
        0.0625,
        0.1171875,
    ]


@pytest.mark.parametrize("shape", [(2, 2), (2, 4), (30, 100)])
@pytest.mark.parametrize("absolute", [False, True])
def test_confidence_interval_scales_near_float64_max(absolute, shape):
    values = np.random.default_rng(3).choice([-1.0, 1.0], shape)
    options = {"absolute": absolute, "method": "monte-carlo", "rng": 0}
    small, large = (
        radc.complexity(values * factor, axis=1, **options).confidence_interval() for factor in (1, 1.7e308)
    )
    assert np.divide(large, 1.7e308) == pytest.approx(small, rel=1e-11)


def test_estimate_variance_matches_independent_draws():
    values = np.random.default_rng(8).standard_normal((20, 60))
    results = [radc.complexity(values, axis=1, n_resamples=512, rng=seed) for seed in range(1500)]
    independent_variance = np.mean([result.standard_error**2 for result in results])
    assert np.var([result.value for result in results]) / independent_variance == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("n_resamples", [300, 2000])
@pytest.mark.parametrize("values", [[[1, 1], [-1, -1]], [[1, 0.9, 0.01], [-1, -0.9, 0], [0, 0, 0.1]]])
def test_interval_coverage_with_two_dominant_points(values, n_resamples):
    """Check coverage when both points get the same Hadamard code (1 group in 256), making a group's draws equal."""
    exact = radc.complexity(values, axis=1).value
    results = (
        radc.complexity(values, axis=1, method="monte-carlo", n_resamples=n_resamples, rng=seed) for seed in range(1500)
    )
    z_scores, miss_count = [], 0
    for result in results:
        low, high = result.confidence_interval(0.995)
        z_scores.append(abs(result.value - exact) / result.standard_error)
        miss_count += not low <= exact <= high
    assert miss_count <= 7 < np.sum(np.array(z_scores) > 3)  # a normal approximation would undercover


@pytest.mark.parametrize("rtol", [0.05, 0.01, 0.003])
def test_rtol_stops_at_first_converged_round(rtol):
    values = np.random.default_rng(4).standard_normal((30, 100))
    result = radc.complexity(values, axis=1, rtol=rtol, rng=5)
    np.testing.assert_allclose(
        result.draws, radc.complexity(values, axis=1, n_resamples=result.n_resamples, rng=5).draws
    )
    converged = []
    for draw_count in range(2048, result.n_resamples + 1, 2048):
        endpoints = monte_carlo.compute_interval(
            result.draws[:draw_count], result._estimate.subgaussian_sigma, 0.025, result._estimate.planned_draws
        )
        converged.append(np.abs(np.divide(endpoints, result.draws[:draw_count].mean()) - 1).max() <= rtol)
    assert converged.index(True) == len(converged) - 1
    assert result.confidence_interval() == pytest.approx(endpoints, rel=1e-12)
    assert result._estimate.planned_draws / 4 < result.n_resamples <= 2 * result._estimate.planned_draws


def test_rtol_respects_n_resamples_and_warns_at_draw_limit(monkeypatch):
    assert radc.complexity(np.tri(64), axis=1, n_resamples=5000, rtol=0.5).n_resamples == 6144
    assert radc.complexity(np.ones((3, 64)), axis=1, rtol=1e-9).n_resamples == 2048
    monkeypatch.setattr(sampling, "MAX_RTOL_DRAWS", 4096)
    with pytest.warns(
        RuntimeWarning, match="rtol=1e-09 was not reached within the cap of 4096 draws"
    ) as caught_warnings:
        assert radc.complexity(np.tri(64), axis=1, n_resamples=1000, rtol=1e-9).n_resamples == 4096
    assert caught_warnings[0].filename == __file__


def test_pilot_draws_are_disjoint_from_result_draws(monkeypatch):
    pilot_draws, estimate_draw_count = [], monte_carlo.estimate_draw_count
    monkeypatch.setattr(
        monte_carlo,
        "estimate_draw_count",
        lambda draws, *args: pilot_draws.append(draws) or estimate_draw_count(draws, *args),
    )
    result = radc.complexity(np.random.default_rng(0).random((5, 100)), axis=1, rtol=0.02, rng=0)
    assert len(pilot_draws[0]) == 2048
    assert not np.isin(pilot_draws[0], result.draws).any()


@pytest.mark.parametrize("n_points", [5, 100])
def test_non_finite_error_has_no_exception_context(n_points):
    values = np.random.default_rng(0).random((3, n_points))
    values[1, 2] = np.nan
    for call in (radc.complexity, radc.Stream(functions="whole-class", value_range=(0, 1)).update):
        with pytest.raises(ValueError, match=r"\[1, 2\] is NaN") as exc_info:
            call(values, axis=1)
        assert exc_info.value.__context__ is None


@pytest.mark.parametrize("values", [np.tri(100), radc.classes.stumps(np.arange(100))], ids=["matrix", "class"])
def test_rtol_warning_is_attributed_to_caller(values, monkeypatch):
    monkeypatch.setattr("radc._complexity.sampling.MAX_RTOL_DRAWS", 2048)
    with pytest.warns(RuntimeWarning, match="was not reached") as caught_warnings:
        radc.complexity(values, axis=1 if isinstance(values, np.ndarray) else None, rtol=1e-6, rng=0)
    assert caught_warnings[0].filename == __file__
