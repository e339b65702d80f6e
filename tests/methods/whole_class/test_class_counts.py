"""Tests of `max_deviation` on the built-in 0/1 classes, which count their own patterns."""

import dask.array as da
import formulas
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import radc
from radc import classes
from radc._engine.threads import ExecutionContext
from radc._reductions.prefix_scan import FeatureSorter
from radc._stats import betting

CLASS_NAMES = ["thresholds", "stumps", "intervals"]
POINTS = np.random.default_rng(0).standard_normal((800, 25))
CONTAINERS = {
    "NumPy": np.array,
    "list": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "Polars": lambda values: pl.from_numpy(values, orient="row"),
    "sparse": scipy.sparse.coo_array,
    "Dask": lambda values: da.from_array(values, (25, 2)),
}


def count_patterns(function_class):
    with ExecutionContext(None, False) as context:
        return FeatureSorter(function_class.matrix, context).count_patterns(function_class.kind)


def list_unique_patterns(name, points):
    patterns = []
    for feature in points.T:
        above = feature > np.append(-np.inf, feature)[:, None]
        between = (above[:, None] & ~above).reshape(-1, len(feature))
        patterns += {"thresholds": [above], "stumps": [above, ~above], "intervals": [between]}[name]
    return np.unique(np.vstack(patterns), axis=0)


@pytest.mark.parametrize("name", CLASS_NAMES)
def test_count_equals_brute_force_for_one_feature_and_bounds_it_for_several(name):
    rng = np.random.default_rng(1)
    for _ in range(40):
        points = rng.integers(0, rng.integers(1, 9), (rng.integers(1, 15), rng.integers(1, 4)))
        per_feature = [len(list_unique_patterns(name, feature[:, None])) for feature in points.T]
        n_shared = 1 if name == "intervals" else 2
        count = count_patterns(getattr(classes, name)(points))
        assert count == n_shared + sum(per_feature) - n_shared * len(per_feature)
        assert count >= len(list_unique_patterns(name, points))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("values", "n_distinct"),
    [([0.0, -0.0, 5e-324, -1.0], 3), ([0, 2**62, 2**62 + 1, 2**62 + 2], 4), ([False, True], 2)],
)
@pytest.mark.usefixtures("small_tiles")
def test_distinct_values_are_counted_exactly(values, n_distinct, container):
    points = np.random.default_rng(2).choice(np.array(values), (60, 5))
    assert count_patterns(classes.thresholds(CONTAINERS[container](points))) == 2 + 5 * (n_distinct - 1)


@pytest.mark.parametrize(
    "options", [{"method": "exact"}, {"n_resamples": 8}, {"method": "monte-carlo"}, {"rtol": 0.01}]
)
@pytest.mark.parametrize("name", CLASS_NAMES)
def test_complexity_pass_gives_the_same_count(name, options):
    function_class = getattr(classes, name)(POINTS[:24].round(1))
    assert radc.complexity(function_class, rng=0, **options)._estimate.n_patterns == count_patterns(function_class)


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("n_points", [1, 15, 16, 17, 255, 256, 900])
def test_counting_matches_a_matrix_with_every_mean(n_points, alternative):
    options = {"method": "counting", "alternative": alternative, "autocorrelated": False}
    expected = radc.max_deviation(np.tri(n_points + 1, n_points, -1, dtype=bool), axis=1, **options).bound
    assert radc.max_deviation(classes.thresholds(range(n_points)), **options).bound == pytest.approx(expected, rel=1e-9)


def test_counting_matches_the_formula():
    means = np.arange(60) / 60
    expected = max(
        formulas.compute_counting_upper_limit(mean, mean * (1 - mean), 60, 2 + 2 * 3 * 59, 0.025) - mean
        for mean in means.tolist()
    )
    actual = radc.max_deviation(classes.stumps(POINTS[:60, :3]), method="counting").bound
    assert actual == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize("n_distinct", [1, 40, 100_003])
def test_search_finds_the_maximum_margin_and_skips_most_means(n_distinct, monkeypatch):
    n_points = 100_003
    means = np.arange(n_points + 1) / n_points
    compute_margins = betting.compute_margins
    with ExecutionContext(None, False) as context:
        sd = np.sqrt(means * (1 - means))
        margins = compute_margins(1 - means, sd, n_points, n_distinct + 1, 0.025, betting.MAX_BET, context.run_kernel)
    batch_sizes = []

    def record_batch_size(distance_to_limit, *arguments):
        batch_sizes.append(len(distance_to_limit))
        return compute_margins(distance_to_limit, *arguments)

    monkeypatch.setattr(betting, "compute_margins", record_batch_size)
    function_class = classes.thresholds(np.arange(n_points) % n_distinct)
    actual = radc.max_deviation(function_class, method="counting", autocorrelated=False).bound
    assert actual == pytest.approx(margins.max(), rel=1e-10)
    assert sum(batch_sizes) < n_points / 2


@pytest.mark.parametrize(("n_points", "tighter_method"), [(800, "counting"), (40, "rademacher")])
def test_auto_takes_the_tighter_bound_after_splitting_delta(n_points, tighter_method):
    function_class = classes.stumps(np.tile(POINTS[:n_points, :1] > 0, 100))
    options = {"rng": 0, "n_resamples": 500}
    by_method = {
        method: radc.max_deviation(function_class, method=method, confidence_level=level, **options).bound
        for method, level in [("rademacher", 0.96), ("counting", 0.99)]
    }
    result = radc.max_deviation(function_class, **options)
    assert min(by_method, key=by_method.get) == tighter_method
    assert result.bound == pytest.approx(by_method[tighter_method], rel=1e-9)
    assert result.method == "rademacher+counting"


@pytest.mark.parametrize("method", ["auto", "counting"])
@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@pytest.mark.parametrize("label_noise", [None, 0.0, 0.3])
def test_coverage_on_stumps_and_their_losses(label_noise, alternative, method):
    rng = np.random.default_rng(3)
    n_values, n_points, n_trials = 50, 300, 60
    domain = np.arange(n_values)
    patterns = list_unique_patterns("stumps", domain[:, None]).astype(float)
    # With `label_noise` None every label is 0, so the losses are the class itself.
    positive_rate = (
        np.zeros(n_values) if label_noise is None else np.where(domain % 20 < 9, 1 - label_noise, label_noise)
    )
    true_means = np.abs(patterns - positive_rate).mean(axis=1)
    options = {"method": method, "alternative": alternative, "confidence_level": 0.8, "n_resamples": 64, "rng": rng}
    ratios = []
    for _ in range(n_trials):
        points = rng.integers(0, n_values, n_points)
        labels = rng.random(n_points) < positive_rate[points]
        deviations = true_means - np.abs(patterns[:, points] - labels).mean(axis=1)
        deviation = (deviations if alternative == "less" else np.abs(deviations)).max()
        ratios.append(deviation / radc.max_deviation(classes.stumps(points), **options).bound)
    assert np.mean(np.array(ratios) > 1) <= 0.2
    assert max(ratios) > 0.4  # The bound is not vacuous.


@pytest.mark.parametrize("method", ["auto", "counting"])
def test_result_names_the_class_and_counting_margin_ignores_range_functions_and_workers(method):
    function_class = classes.stumps(POINTS)
    result = radc.max_deviation(function_class, method=method, rng=0)
    assert "stumps on 25 features x 800 points" in " ".join(str(result).split())
    assert result.notes == ()
    assert (result.complexity is None) == (method == "counting")
    for options in ({"value_range": (-1, 3)}, {"functions": "fixed-list"}, {"workers": 1}):
        assert radc.max_deviation(function_class, method=method, rng=0, **options).bound == result.bound


@pytest.mark.parametrize("method", ["auto", "counting"])
@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (POINTS, {"value_range": (0, 0.5)}, "stumps on 25 features reach 1"),
        (POINTS, {"value_range": (0, np.inf)}, "finite"),
        (POINTS, {"n_patterns": 5}, "n_patterns needs the matrix"),
        (POINTS, {"autocorrelated": True}, "assumes independent points"),
        (POINTS.cumsum(axis=0), {}, "do not look independent"),
        (da.from_array(POINTS.cumsum(axis=0), 300), {}, "do not look independent"),
        (pd.DataFrame(POINTS, pd.date_range("2020", periods=800)), {}, "autocorrelated is required"),
        ([1, np.nan], {}, "must be finite"),
    ],
)
def test_invalid_input_raises(points, options, message, method):
    with pytest.raises(ValueError, match=message):
        radc.max_deviation(classes.stumps(points), method=method, **options)


def test_ball_complexity_and_excess_risk_do_not_use_the_count():
    stumps = classes.stumps(POINTS)
    ball = classes.linear(POINTS, radius=0.01)
    complexity = radc.complexity(stumps, rng=0)
    for call, data in [(radc.max_deviation, ball), (radc.max_deviation, complexity), (radc.excess_risk, stumps)]:
        assert call(data, value_range=(-1, 1), rng=0).method == "rademacher"
        with pytest.raises(ValueError, match="needs the matrix itself, or max_deviation of thresholds"):
            call(data, value_range=(-1, 1), method="counting")
