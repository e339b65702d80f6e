"""The int16 prefilter, which must leave every draw unchanged on every dispatch target."""

import numpy as np
import pytest
from reference import EDGE_CASE_GENERATORS, assert_draws_match, compute_reference_draws, generate_reference_signs

import radc
from radc import _tuning

pytestmark = pytest.mark.usefixtures("target")


def draw_normal(rng, *shape):
    return rng.standard_normal(shape)


def make_duplicate_generator(n_copies, noise=0.0):
    return lambda rng, n, m: (
        draw_normal(rng, n // n_copies + 1, m)[rng.permutation(n) // n_copies] + noise * draw_normal(rng, n, m)
    )


PREFILTER_EDGE_CASES = {
    "lognormal norms": lambda rng, n, m: draw_normal(rng, n, m) * np.exp(draw_normal(rng, n, 1)),
    "increasing norms": lambda rng, n, m: draw_normal(rng, n, m) * np.linspace(0.1, 1, n)[:, None],
    "Student's t": lambda rng, n, m: rng.standard_t(3, (n, m)),
    "one huge column": lambda rng, n, m: draw_normal(rng, n, m) * np.append(1e4, np.ones(m - 1)),
    "huge two-valued column": lambda rng, n, m: np.c_[1e4 * (draw_normal(rng, n) > 0), draw_normal(rng, n, m - 1)],
    "random walk": lambda rng, n, m: draw_normal(rng, n, m).cumsum(axis=0),
    "5 copies": make_duplicate_generator(5),
    "30 copies": make_duplicate_generator(30),
    "100 near copies": make_duplicate_generator(100, 1e-6),
    "two rows": lambda rng, n, m: draw_normal(rng, 2, m)[rng.integers(2, size=n)],
    "constant": lambda rng, n, m: np.ones((n, m)),
    "one outlier per row": lambda rng, n, m: draw_normal(rng, n, m) * (1e-14 + np.eye(m)[rng.integers(m, size=n)]),
    "late outlier": lambda rng, n, m: draw_normal(rng, n, m) * np.where(np.arange(n) == n - 99, 1e12, 1)[:, None],
    "underflowing rows": lambda rng, n, m: draw_normal(rng, n, m) * np.where(np.arange(n) < n / 2, 1, 1e-170)[:, None],
} | {
    name: lambda rng, n, m, generate=generate: generate(rng, (n, m)) for name, generate in EDGE_CASE_GENERATORS.items()
}


def compute_draws(values, n_draws=2000, **options):
    return radc.complexity(values, method="monte-carlo", n_resamples=n_draws, rng=5, **{"axis": 1} | options).draws


@pytest.mark.parametrize(("shape", "order"), [((1061, 37), "C"), ((1100, 333), "F")])
@pytest.mark.parametrize("kind", PREFILTER_EDGE_CASES)
def test_edge_cases_match_reference(kind, shape, order):
    assert_draws_match(
        np.asarray(PREFILTER_EDGE_CASES[kind](np.random.default_rng(0), *shape), order=order), n_draws=130
    )


@pytest.mark.parametrize("n_points", [1, 7, 8, 63, 64, 65, 128, 129, 319, 320, 1024, 1921, 2048, 2049, 4096, 4097])
def test_draws_match_reference_at_boundary_widths(n_points, monkeypatch):
    monkeypatch.setattr(_tuning, "MIN_PREFILTER_ROWS", 1)
    values = np.random.default_rng(1).standard_normal((150, n_points), np.float32)
    for data in (values, np.asfortranarray(values, float), values[:, ::-1], values[:33], values[:31]):
        assert_draws_match(data, n_draws=20)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f8", "g", "i2", "u4", "i8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_prefilter_and_float64_paths_run_for_each_dtype_and_layout(dtype, order, block_counter):
    values = np.asarray(500 + 50 * draw_normal(np.random.default_rng(2), 3000, 100), dtype, order=order)
    expected, magnitude = compute_reference_draws(values, generate_reference_signs(5, 100, 600))
    np.testing.assert_allclose(compute_draws(values, 600), expected, rtol=0, atol=1e-12 * magnitude)
    n_prefiltered, n_unfiltered = block_counter()
    assert n_prefiltered > n_unfiltered > 0


def test_near_duplicate_rows_fall_back_to_float64(block_counter):
    assert_draws_match(make_duplicate_generator(1000, 1e-6)(np.random.default_rng(3), 2000, 100), n_draws=600)
    n_prefiltered, n_unfiltered = block_counter()
    assert n_unfiltered > 5 * n_prefiltered


def test_error_margin_keeps_maxima_reordered_by_quantization(block_counter):
    """Pair each row with a near duplicate that differs by less than the int16 quantization error."""
    rng = np.random.default_rng(5)
    rows = draw_normal(rng, 2000, 400)
    assert_draws_match(np.vstack([rows, rows + 3e-3 * draw_normal(rng, 2000, 400)]), n_draws=500)
    assert block_counter()[0] > 250


@pytest.mark.parametrize("n_points", [300, 1000])  # the scatter-add and gather paths, respectively
def test_rows_correlated_with_signs_do_not_overflow(n_points):
    rng = np.random.default_rng(6)
    values = rng.choice([-1.0, 1.0], (3200, n_points))
    matches_sign = rng.random((40, n_points)) < np.linspace(0.8, 1, 40)[:, None]
    values[::80] = generate_reference_signs(5, n_points, 1500)[-40:] * np.where(matches_sign, 1, -1)
    assert_draws_match(values, n_draws=1500)


def test_suprema_are_accurate_with_correlated_quantization_errors(block_counter):
    """Use rows proportional to `signs`, whose quantization errors accumulate instead of canceling."""
    rng = np.random.default_rng(7)
    signs = rng.choice([-1.0, 1.0], (64, 1000))
    amplitudes = 1 - 0.003 * rng.random((64, 5, 1))
    values = np.vstack([*(amplitudes * signs[:, None]), 0.1 * draw_normal(rng, 2000, 1000)])[rng.permutation(2320)]
    # The largest row sets the scale factor, so each iteration shifts the quantized values by a quarter of a step.
    for scale in 1 + np.arange(4) / 130:
        data = np.vstack([values, np.full((32, 1000), scale)])
        np.testing.assert_allclose(radc.suprema(data, signs, axis=1), amplitudes.max(axis=(1, 2)), rtol=1e-12)
    assert block_counter()[0] > 200


@pytest.mark.parametrize("kind", ["normal", "lognormal norms", "5 copies", "smooth", "late outlier", "cauchy"])
def test_results_are_bitwise_independent_of_workers(kind, monkeypatch):
    monkeypatch.setattr(_tuning, "THREAD_START_NS", 100)
    values = PREFILTER_EDGE_CASES[kind](np.random.default_rng(8), 4001, 330)
    signs = generate_reference_signs(0, 330, 70)
    for data in (values, values.astype(">f8")):
        draws = [compute_draws(data, workers=workers) for workers in (1, 2, 7)]
        maxima = [radc.suprema(data, signs, axis=1, workers=workers) for workers in (1, 2, 7)]
        np.testing.assert_array_equal(draws[1:], draws[:-1])
        np.testing.assert_array_equal(maxima[1:], maxima[:-1])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("absolute", [False, True])
def test_tile_statistics_match_float64_path(order, absolute, monkeypatch):
    rng = np.random.default_rng(9)
    for values in (
        draw_normal(rng, 1100, 77),
        rng.random((1100, 77)) > 0.5,
    ):  # sigma from row norms, then column ranges
        data = np.asarray(values, float, order=order)
        prefiltered = radc.complexity(data, axis=1, absolute=absolute, rng=0)
        with monkeypatch.context() as patch:
            patch.setattr(_tuning, "MIN_PREFILTER_ROWS", 10**9)
            unfiltered = radc.complexity(data, axis=1, absolute=absolute, rng=0)
        assert prefiltered._estimate.subgaussian_sigma == pytest.approx(
            unfiltered._estimate.subgaussian_sigma, rel=1e-13
        )
        assert prefiltered._estimate.data_range == unfiltered._estimate.data_range


@pytest.mark.parametrize("non_finite_value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("index", [(0, 0), (1501, 64), (1999, 76)])
def test_non_finite_error_reports_index(non_finite_value, index):
    values = draw_normal(np.random.default_rng(10), 2000, 77)
    values[index] = non_finite_value
    for data in (values, np.asfortranarray(values)):
        with pytest.raises(ValueError, match=rf"values\[{index[0]}, {index[1]}\] is"):
            compute_draws(data)


@pytest.mark.parametrize("n_draws", [20, 1500])
@pytest.mark.parametrize("spread", [3, 12, 100])
def test_long_int8_rows_match_reference(spread, n_draws):
    values = (spread * draw_normal(np.random.default_rng(11), 70, 6000)).clip(-128, 127).astype(np.int8)
    values[50] = 7 * generate_reference_signs(5, 6000, n_draws)[-1]  # each bucket fits int16, but their sum does not
    assert_draws_match(values, n_draws=n_draws)
