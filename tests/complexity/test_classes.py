"""Draw-by-draw comparison of the built-in classes with explicit matrices and oracles."""

import math
import pickle

import numpy as np
import pytest
import scipy.sparse
from helpers import CLASS_NAMES, measure_peak_bytes

import radc
from radc import classes

RNG = np.random.default_rng(0)
SCAN_CLASS_NAMES = ["thresholds", "stumps", "intervals"]
DUAL_NORMS = {1: np.inf, 2: 2, np.inf: 1}
FEATURE_GENERATORS = {
    "distinct": lambda n_points: RNG.standard_normal((n_points, 3)),
    "tied": lambda n_points: RNG.integers(-2, 3, (n_points, 4)).astype(np.int8),
    "binary": lambda n_points: RNG.random((n_points, 5)) < 0.3,
    "constant": lambda n_points: np.full((n_points, 2), 7.5),
    "signed zeros": lambda n_points: RNG.choice([-0.0, 0.0, 1.0], (n_points, 1)),
    "huge integers": lambda n_points: 2**62 + RNG.integers(0, 9, (n_points, 2)),
}


def build_class_matrix(name, points):
    rows = []
    for feature in points.T:
        above = np.vstack([np.ones(len(feature), bool), feature > np.unique(feature)[:, None]])
        between = (above[:, None] & ~above).reshape(-1, len(feature))
        rows.append({"thresholds": above, "stumps": np.vstack([above, ~above]), "intervals": between}[name])
    return np.vstack(rows)


def make_scan_oracle(name, feature):
    order = feature.argsort()
    cut_indices = np.flatnonzero(np.diff(feature[order], append=np.inf))

    def compute_supremum(signs):
        sums = np.pad(signs[:, order].cumsum(axis=1)[:, cut_indices], [(0, 0), (1, 0)])
        above = sums[:, -1] - sums.min(axis=1)
        max_subarray_sum = (sums - np.minimum.accumulate(sums, axis=1)).max(axis=1)
        return {"thresholds": above, "stumps": np.maximum(above, sums.max(axis=1)), "intervals": max_subarray_sum}[
            name
        ] / len(order)

    return compute_supremum


def sample_complexity(function_class, n_draws=300, **options):
    return radc.complexity(function_class, method="monte-carlo", n_resamples=n_draws, rng=3, **options)


def assert_matches_oracle(function_class, compute_supremum, n_draws=300):
    expected = radc.oracle_complexity(compute_supremum, function_class.n_points, n_resamples=n_draws, rng=3).draws
    np.testing.assert_allclose(sample_complexity(function_class, n_draws).draws, expected, rtol=1e-11, atol=1e-14)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("kind", FEATURE_GENERATORS)
@pytest.mark.parametrize("name", SCAN_CLASS_NAMES)
def test_scan_draws_match_explicit_matrix(name, kind):
    for n_points, n_draws, absolute in [(1, 5, False), (45, 2600, False), (60, 513, True)]:
        points = FEATURE_GENERATORS[kind](n_points)
        actual = sample_complexity(getattr(classes, name)(points), n_draws, absolute=absolute)
        expected = sample_complexity(build_class_matrix(name, points), n_draws, absolute=absolute, axis=1)
        np.testing.assert_allclose(actual.draws, expected.draws, rtol=1e-12, atol=1e-15)
        np.testing.assert_allclose(actual.confidence_interval(), expected.confidence_interval(), rtol=1e-9)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("n_values", [2, 50, 10**9])
@pytest.mark.parametrize("name", SCAN_CLASS_NAMES)
def test_scan_matches_oracle_across_chunks(name, n_values):
    feature = RNG.integers(0, n_values, 17_000).astype(float)
    assert_matches_oracle(getattr(classes, name)(feature), make_scan_oracle(name, feature), 40)


@pytest.mark.parametrize("name", SCAN_CLASS_NAMES)
def test_scan_does_not_overflow_on_points_sorted_by_sign(name):
    """Maximize the prefix sum of the first draw, which overflows the SIMD accumulators unless they are flushed."""
    recorded_signs = []
    radc.oracle_complexity(
        lambda signs: recorded_signs.append(signs[0]) or np.ones(len(signs)), 10**6, n_resamples=1, rng=3
    )
    feature = recorded_signs[0] + RNG.random(10**6).round(5)
    assert_matches_oracle(getattr(classes, name)(feature), make_scan_oracle(name, feature), 3)


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("kind", FEATURE_GENERATORS)
@pytest.mark.parametrize("name", SCAN_CLASS_NAMES)
def test_scan_class_with_few_points_is_enumerated(name, kind, absolute):
    for n_points in (1, 6, 17):
        points = FEATURE_GENERATORS[kind](n_points)
        actual = radc.complexity(getattr(classes, name)(points), absolute=absolute)
        expected = radc.complexity(build_class_matrix(name, points), axis=1, method="exact", absolute=absolute)
        assert (actual.method, actual.value) == ("exact", pytest.approx(expected.value, rel=1e-13))


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("norm", DUAL_NORMS)
@pytest.mark.parametrize("shape", [(1, 1), (90, 7), (40, 700), (40_000, 3)])
def test_linear_class_matches_oracle(norm, shape):
    points = RNG.standard_normal(shape) + 3
    points[:, -1] = 1
    ball = classes.linear(points, radius=2.5, norm=norm)
    n_draws = 2100 if shape[0] < 100 else 20
    assert_matches_oracle(
        ball, lambda signs: 2.5 * np.linalg.norm(signs @ points, DUAL_NORMS[norm], 1) / shape[0], n_draws
    )
    point_bounds = 2.5 * np.linalg.norm(points, DUAL_NORMS[norm], axis=1)
    assert sample_complexity(ball, 8)._estimate.subgaussian_sigma == pytest.approx(
        np.linalg.norm(point_bounds) / shape[0], rel=1e-12
    )


def generate_sparse_points(dtype):
    """Return points whose features have 0, 1, 2, a few, and more than one reader batch of entries."""
    rng = np.random.default_rng(1)
    points = np.zeros((4500, 60))
    for feature, entry_count in enumerate([0, 1, 2, 0, 1, 3, 17, 4500, 300, 1, 2] * 3):
        points[rng.choice(4500, entry_count, replace=False), feature] = rng.uniform(-100, 100, entry_count)
    return points.astype(dtype)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("norm", DUAL_NORMS)
@pytest.mark.parametrize(("dtype", "n_draws"), [(float, 2100), (np.float32, 5), (np.int8, 300), (bool, 300)])
def test_sparse_linear_class_matches_oracle(norm, dtype, n_draws):
    points = generate_sparse_points(dtype)
    assert_matches_oracle(
        classes.linear(scipy.sparse.csr_array(points), norm=norm),
        lambda signs: np.linalg.norm(signs @ points, DUAL_NORMS[norm], 1) / len(points),
        n_draws,
    )


@pytest.mark.parametrize("norm", DUAL_NORMS)
@pytest.mark.parametrize("factor", [1, 1e-300, 1e300])
def test_sparse_linear_draws_are_independent_of_workers_and_scale(norm, factor, monkeypatch):
    points = scipy.sparse.random_array((200, 5000), density=0.005, rng=0)
    expected = factor * sample_complexity(classes.linear(points.toarray(), norm=norm)).draws
    monkeypatch.setattr("radc._tuning.SPARSE_BALL_ENTRIES", 300)
    monkeypatch.setattr("radc._tuning.THREAD_START_NS", 100)
    ball = classes.linear(factor * points, norm=norm)
    assert len({sample_complexity(ball, workers=workers).draws.tobytes() for workers in (1, 2, 5)}) == 1
    np.testing.assert_allclose(sample_complexity(ball).draws, expected, rtol=1e-12)


def test_sparse_linear_draw_near_zero_keeps_its_digits():
    points = scipy.sparse.csr_array(([1, 1 + 2.0**-40], ([0, 1], [0, 0])), shape=(16, 16))
    assert set(16 * sample_complexity(classes.linear(points)).draws) == {2.0**-40, 2 + 2.0**-40}


@pytest.mark.parametrize("norm", DUAL_NORMS)
def test_sparse_linear_class_without_entries_has_zero_draws(norm):
    assert not sample_complexity(classes.linear(scipy.sparse.csr_array((30, 40)), norm=norm)).draws.any()


@pytest.mark.parametrize("order", [1, 2, np.inf])
@pytest.mark.parametrize("layout", ["C", "F"])
def test_row_powers_match_numpy_and_propagate_nan(target, layout, order):
    values = np.asarray(np.random.default_rng(2).standard_normal((19, 301)), order=layout)
    values[3, 0] = values[18, 300] = np.nan
    expected = np.linalg.norm(values / 4, order, axis=1) ** (2 if order == 2 else 1)
    np.testing.assert_allclose(target.compute_row_powers(values, 0.25, order), expected, rtol=1e-14)


def test_norm_kernels_reject_invalid_arguments(target):
    csr = scipy.sparse.eye_array(3, format="csr")
    tile = csr.data, csr.indices, csr.indptr, range(3), range(3)
    with pytest.raises(ValueError, match="order must be 1, 2 or inf"):
        target.compute_row_powers(np.eye(3), 1, 3)
    with pytest.raises(ValueError, match="words must have 6 elements"):
        target.SparseSumNorms(tile, np.zeros(4, np.uint64), 1, 2)
    with pytest.raises(TypeError, match="must be a sparse matrix"):
        target.SparseSumNorms(np.eye(3), np.zeros(6, np.uint64), 1, 2)


def test_linear_class_matches_oracle_on_million_points():
    points = RNG.standard_normal((10**6, 2), np.float32)
    assert_matches_oracle(classes.linear(points), lambda signs: np.linalg.norm(signs @ points, axis=1) / 10**6, 3)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("n_points", [1, 30, 700])
def test_linear_kernel_matches_linear_class(n_points):
    points = RNG.standard_normal((n_points, 6))
    actual = sample_complexity(classes.kernel(points @ points.T, radius=3), 2100)
    expected = sample_complexity(classes.linear(points, radius=3), 2100)
    np.testing.assert_allclose(actual.draws, expected.draws, rtol=1e-11)
    np.testing.assert_allclose(actual.confidence_interval(), expected.confidence_interval(), rtol=1e-9)


@pytest.mark.parametrize("name", CLASS_NAMES)
def test_draws_are_independent_of_workers_and_rtol(name, monkeypatch):
    monkeypatch.setattr("radc._tuning.SCANNED_ENTRIES", 20_000)
    points = RNG.standard_normal((600, 600))
    data = points @ points.T if name == "kernel" else points
    data.setflags(write=False)
    function_class = getattr(classes, name)(data)
    assert len({sample_complexity(function_class, workers=workers).draws.tobytes() for workers in (1, 2, 5)}) == 1
    result = radc.complexity(function_class, rtol=0.02, rng=3)
    low, high = result.confidence_interval()
    assert 0.98 * result.value <= low < high <= 1.02 * result.value
    np.testing.assert_allclose(result.draws[:300], sample_complexity(function_class).draws, rtol=1e-12)


@pytest.mark.parametrize("factor", [1e-300, 1e-170, 1e150, 1e300])
def test_norm_ball_draws_scale_with_input(factor):
    points = RNG.standard_normal((50, 4))
    gram = points @ points.T
    for norm in DUAL_NORMS:
        expected = factor * sample_complexity(classes.linear(points, norm=norm)).draws
        np.testing.assert_allclose(
            sample_complexity(classes.linear(factor * points, norm=norm)).draws, expected, rtol=1e-12
        )
    expected = math.sqrt(factor) * sample_complexity(classes.kernel(gram)).draws
    np.testing.assert_allclose(sample_complexity(classes.kernel(factor * gram)).draws, expected, rtol=1e-11)


def test_linear_class_memory_is_bounded_for_many_features():
    points = RNG.standard_normal((20, 30_000))
    assert (
        measure_peak_bytes(lambda: radc.complexity(classes.linear(points), workers=2)) < 40e6
    )  # untiled sums take 480 MB


@pytest.mark.parametrize("name", CLASS_NAMES)
def test_bounds_on_class_match_its_complexity_and_report_class_name(name):
    points = RNG.standard_normal((200, 3)).astype(np.float32)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    function_class = getattr(classes, name)(points @ points.T if name == "kernel" else points)
    options = {"rng": 1} | ({} if name in SCAN_CLASS_NAMES else {"value_range": (-1, 1)})
    signed = radc.complexity(function_class, rng=1)
    for call in (radc.max_deviation, radc.excess_risk, radc.true_complexity):
        method_option = {"method": "rademacher"} if call is radc.max_deviation and name in SCAN_CLASS_NAMES else {}
        text = " ".join(str(call(function_class, **options, **method_option)).split())
        assert text == " ".join(str(call(pickle.loads(pickle.dumps(signed)), **options)).split())
        assert name in text
        assert "oracle" not in text + str(signed)
        assert ("semi-definite" in text) == (name == "kernel")
    absolute = radc.complexity(function_class, absolute=True, rng=1)
    bounds = [radc.max_deviation(source, method="mcdiarmid", **options).bound for source in (function_class, absolute)]
    assert bounds[0] == bounds[1]
    assert radc.contraction_bound(function_class, lipschitz=2, rng=1) == radc.contraction_bound(signed, lipschitz=2)
    simulated = radc.expected_complexity(lambda rng: function_class, n_samples=3, rng=0)
    assert simulated.value == pytest.approx(signed.value, rel=0.03)


def test_signed_contraction_bound_does_not_require_targets():
    predictions = RNG.standard_normal((100, 5))
    options = {"axis": 0, "lipschitz": 2, "rng": 0}
    assert radc.contraction_bound(predictions, **options) == radc.contraction_bound(
        predictions, np.arange(100), **options
    )


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("non_finite_value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", CLASS_NAMES)
def test_non_finite_entry_raises_value_error(name, non_finite_value, convert):
    for n_points in (8, 60):
        values = np.eye(n_points)
        values[5, 2] = non_finite_value
        with pytest.raises(ValueError, match=r"must be finite.*\[5, 2\] is (NaN|-?inf)"):
            radc.complexity(getattr(classes, name)(convert(values)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: classes.kernel(np.ones((3, 4))), "square"),
        (lambda: classes.kernel(np.ones(3)), "2-D"),
        (lambda: radc.complexity(classes.kernel(np.eye(600) + 0.01 * np.eye(600, k=599))), r"symmetric.*\[0, 599\]"),
        (lambda: radc.complexity(classes.kernel(np.diag([1, -0.1]))), r"diagonal.*\[1, 1\]"),
        (lambda: radc.complexity(classes.kernel(1 - np.eye(50))), "positive semi-definite"),
        (lambda: radc.complexity(classes.kernel([[1, 1e300], [1e300, 1]])), "positive semi-definite"),
        (lambda: radc.complexity(classes.linear([1e300], radius=1e300)), "finite in float64"),
        (lambda: classes.linear([1], norm=3), "norm must be"),
        (lambda: classes.linear([1], radius=-1), "radius"),
        (lambda: classes.stumps(np.ones((0, 3))), "empty"),
        (lambda: radc.complexity(classes.linear([1]), method="exact"), "cannot list"),
        (lambda: radc.complexity(classes.stumps(range(41)), method="exact"), "at most 40 points"),
        (lambda: radc.complexity(classes.stumps([1]), axis=0), "no axis"),
        (lambda: radc.complexity(classes.stumps([1]), offsets=[0]), "offsets"),
        (lambda: radc.max_deviation(classes.linear([1, 2])), "value_range"),
        (lambda: radc.max_deviation(classes.linear([1, 1.001]), value_range=(-1, 1)), "ball.*reach -1.00"),
        (lambda: radc.max_deviation(classes.stumps([1]), value_range=(0, 0.5)), "value_range"),
        (lambda: radc.max_deviation(classes.stumps([1]), method="union"), "needs the matrix"),
        (lambda: radc.contraction_bound(classes.stumps([1]), [0], lipschitz=1, absolute=True), "signed form"),
        (lambda: radc.bounds(classes.stumps([1]), functions="whole-class"), "needs listed functions"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
