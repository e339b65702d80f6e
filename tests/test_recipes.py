"""Coverage tests of the guide's recipes on populations with known means. The miss rate must be at most 5%."""

import pathlib
import types

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
from helpers import run_examples
from sklearn.tree import DecisionTreeClassifier

import radc

NORMAL = scipy.stats.norm
UNIT_BALL_OPTIONS = {"value_range": (-1, 1), "rng": 0}


@pytest.fixture(scope="module")
def guide():
    page = pathlib.Path(__file__).parents[1] / "docs/guide.md"
    return types.SimpleNamespace(**run_examples(page.read_text("utf-8"), page.name))


def estimate_miss_rate(is_miss, n_samples=200):
    rng = np.random.default_rng(0)
    return np.mean([is_miss(rng) for _ in range(n_samples)])


def is_uncovered(result, truth):
    return ((truth < result.low) | (result.high < truth)).any()


def draw_sphere_points(rng, n_points, n_features):
    points = rng.standard_normal((n_points, n_features))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def test_leaderboard_coverage(guide):
    truth = np.array([0.6, 0.68, 0.74, 0.75])

    def find_misses(rng):
        ranking = guide.rank_models(np.ma.array(rng.random((500, 4)) < truth, mask=rng.random((500, 4)) < 0.05))
        return ((truth < ranking.lows) | (ranking.highs < truth)).any(), not ranking.contenders[3]

    assert estimate_miss_rate(lambda rng: find_misses(rng)[0], 1000) <= 0.05
    assert estimate_miss_rate(lambda rng: find_misses(rng)[1]) <= 0.05


def test_recall_precision_subgroup_coverage(guide):
    recall = NORMAL.cdf(1)
    expected = np.array([recall, 0.3 * recall / (0.3 * recall + 0.7 * (1 - recall)), recall])

    def is_miss(rng):
        truth, in_group = rng.random((2, 500)) < 0.3
        return is_uncovered(
            guide.compute_rate_bounds(truth, rng.standard_normal(500) + 2 * truth > 1, in_group), expected
        )

    assert estimate_miss_rate(is_miss, 1000) <= 0.05


@pytest.mark.parametrize(("pairs", "min_rate", "max_rate"), [("disjoint", 0, 0.05), ("overlapping", 0.6, 1)])
def test_auc_coverage_requires_disjoint_pairs(guide, pairs, min_rate, max_rate):
    def is_miss(rng):
        positives, negatives = rng.normal(1, 1, 200), rng.normal(0, 1, 300)
        if pairs == "overlapping":
            positives, negatives = rng.choice(positives, 20_000), rng.choice(negatives, 20_000)
        return is_uncovered(guide.compute_auc_bounds(positives, negatives), NORMAL.cdf(0.5**0.5))

    assert min_rate <= estimate_miss_rate(is_miss, 1000) <= max_rate


def test_elimination_keeps_best_model_and_saves_evaluations(guide):
    accuracies = np.append(np.linspace(0.3, 0.6, 12), [0.7] * 4)
    evaluation_counts = []

    def is_miss(rng):
        def evaluate_models(models, n_points):
            evaluation_counts.append(n_points * len(models))
            return rng.random((n_points, len(models))) < accuracies[models]

        return 15 not in guide.eliminate_models(evaluate_models, 16, [50, 100, 200, 400, 800], delta=0.2)

    assert estimate_miss_rate(is_miss) <= 0.2
    assert sum(evaluation_counts) / 200 < 0.5 * 16 * 800


def test_tuned_trials_require_held_out_points(guide):
    """Rank models of true accuracy 1/2: an example is 400 signs, and is correct if its weighted sum is positive."""

    def score_model(weights, examples):
        return examples @ weights > 0

    def search_models(examples):
        return [
            examples[:, :width].mean(axis=0) @ np.eye(width, 400) + 1e-9 * np.sqrt(np.arange(400))
            for width in (20, 400)
        ]

    def is_false_discovery(rng, is_held_out):
        examples = rng.choice([-1.0, 1.0], (200, 400))
        return (
            guide.tune_then_rank(
                search_models if is_held_out else lambda _: search_models(examples), score_model, examples
            ).low
            > 0.5
        )

    assert estimate_miss_rate(lambda rng: is_false_discovery(rng, True)) <= 0.05
    assert estimate_miss_rate(lambda rng: is_false_discovery(rng, False), 20) > 0.9


def test_safe_threshold_controls_false_negative_rate(guide):
    rng, grid = np.random.default_rng(0), np.linspace(0, 1.5, 16)
    false_negative_rates = NORMAL.cdf([guide.find_safe_threshold(rng.normal(2, 1, 800), grid) - 2 for _ in range(300)])
    assert (false_negative_rates > 0.1).mean() <= 0.05
    assert false_negative_rates.mean() > 0.07


def test_sharpe_recipes_accept_zero_returns(guide):
    returns = np.random.default_rng(0).normal(0.002, 0.01, (1000, 4)) * [1, 0, 1, 1]
    result = guide.compute_sharpe_bounds(returns)
    assert result.mean[1] == 0
    assert result.low[1] <= 0 < result.low[0]
    assert 0 < guide.compute_haircut(returns) < 1


def test_sharpe_coverage_on_skewed_autocorrelated_returns(guide):
    def is_miss(rng):
        noise = scipy.signal.lfilter([0.91**0.5], [1, -0.3], 1 - rng.gamma(4, 0.25, (1100, 10)), axis=0)[100:]
        return is_uncovered(guide.compute_sharpe_bounds(0.15 + noise), 0.3)  # the noise has a standard deviation of 1/2

    assert estimate_miss_rate(is_miss) <= 0.05


def test_haircut_coverage(guide):
    def is_miss(rng):
        returns = rng.standard_normal((500, 20))
        return (returns.mean(axis=0) / returns.std(axis=0)).max() > guide.compute_haircut(returns)

    assert estimate_miss_rate(is_miss) <= 0.05


def test_cluster_coverage(guide):
    def is_miss(rng):
        clusters = np.repeat(np.arange(80), rng.integers(1, 20, 80))
        losses = 0.8 * rng.random((80, 3))[clusters] + 0.2 * rng.random((len(clusters), 3))
        return is_uncovered(guide.compute_cluster_bounds(pd.DataFrame(losses), clusters), 0.5)

    assert estimate_miss_rate(is_miss, 400) <= 0.05
    with pytest.raises(ValueError, match="every row needs a cluster"):
        guide.compute_cluster_bounds(pd.DataFrame([0.1, 0.2]), pd.Series(["a", None]))


def test_stream_coverage_under_optional_stopping(guide):
    truth = np.array([0.1, 0.3, 0.5])

    def is_miss(rng):
        return is_uncovered(guide.sample_until(0.08, lambda: rng.random((200, 3)) < truth), truth)

    assert estimate_miss_rate(is_miss) <= 0.05


def test_sample_until_raises_after_last_look(guide):
    batches = iter(np.random.default_rng(0).random((3, 200, 3)) < 0.5)  # a fourth request raises StopIteration
    with pytest.raises(RuntimeError, match=r"above tolerance=0\.001 at the last look, 500"):
        guide.sample_until(0.001, lambda: next(batches), looks=[100, 500])


@pytest.mark.parametrize(("tolerance", "expected_look"), [(0.3, 100), (0.1, 500)])
def test_sample_until_returns_first_look_within_tolerance(guide, tolerance, expected_look):
    rng = np.random.default_rng(0)
    assert guide.sample_until(tolerance, lambda: rng.random((200, 3)) < 0.5, looks=[100, 500]).n_points == expected_look


def test_linear_ball_coverage():
    def is_miss(rng):
        points = draw_sphere_points(rng, 200, 20)  # the true mean is 0
        return (
            np.linalg.norm(points.mean(axis=0))
            > radc.max_deviation(radc.classes.linear(points), **UNIT_BALL_OPTIONS).bound
        )

    assert estimate_miss_rate(is_miss, 40) <= 0.05


def test_margin_bound_coverage_on_random_labels(guide):
    def is_miss(rng):
        points, labels = draw_sphere_points(rng, 500, 1000), rng.choice([-1, 1], 500)
        weights = labels @ points / np.linalg.norm(labels @ points)
        assert (labels * (points @ weights) > 0).mean() > 0.85  # although every classifier's true error is 1/2
        return guide.compute_margin_bound(radc.classes.linear(points), labels * (points @ weights), gamma=0.02) < 0.5

    assert estimate_miss_rate(is_miss, 10) <= 0.05


def test_margin_bound_of_stumps_uses_complexity_of_signed_votes(guide):
    points = np.random.default_rng(0).random((16, 2))
    votes = np.hstack([np.where(feature[:, None] >= feature, 1, -1) for feature in points.T])
    complexity = radc.complexity(np.hstack([votes, -votes]), axis=0, method="exact").value
    expected = 2 * complexity / 0.25 + 3 * np.sqrt(np.log(50) / 32)
    assert guide.compute_margin_bound(radc.classes.stumps(points), np.ones(16), gamma=0.25) == pytest.approx(expected)


def test_mean_ranks_keep_best_model_and_exclude_more_than_scores(guide):
    rng = np.random.default_rng(0)
    counts = []
    for _ in range(40):
        scores = pd.DataFrame(rng.uniform(0.5, 0.9, (60, 1)) + rng.normal(np.arange(8) / 200, 0.01, (60, 8)))
        contenders = guide.compare_mean_ranks(scores).contenders
        counts.append((contenders[7], contenders.sum(), guide.rank_models(scores).contenders.sum()))
    coverage, n_by_ranks, n_by_scores = np.mean(counts, axis=0)
    assert coverage >= 0.95
    assert n_by_ranks < n_by_scores / 2


def test_mean_ranks_can_disagree_with_mean_scores(guide):
    scores = pd.DataFrame({"steady": 0.5, "erratic": np.where(np.random.default_rng(0).random(200) < 0.2, 1, 0.49)})
    assert guide.rank_models(scores).label == "erratic"
    assert guide.compare_mean_ranks(scores).contenders.tolist() == [True, False]


def test_kernel_ball_coverage():
    def is_miss(rng):
        x = rng.standard_normal(100)
        gram = np.exp(-((x - x[:, None]) ** 2) / 2)
        # The largest deviation is the distance between the mean embeddings of the sample and of N(0, 1).
        squared = gram.mean() - 2 * (np.exp(-(x**2) / 4) / 2**0.5).mean() + 3**-0.5
        return squared**0.5 > radc.max_deviation(radc.classes.kernel(gram), **UNIT_BALL_OPTIONS).bound

    assert estimate_miss_rate(is_miss, 40) <= 0.05


def test_stumps_coverage():
    def is_miss(rng):
        features = rng.random((1000, 2))
        deviation = scipy.stats.ks_1samp(features, scipy.stats.uniform.cdf).statistic.max()
        return deviation > radc.max_deviation(radc.classes.stumps(features), rng=0).bound

    assert estimate_miss_rate(is_miss, 40) <= 0.05


def test_lookup_table_oracle_matches_explicit_matrix(guide):
    categories = np.random.default_rng(1).integers(6, size=50)
    patterns = np.arange(64)[:, None] >> categories & 1
    np.testing.assert_allclose(
        guide.compute_lookup_table_complexity(categories).draws, radc.complexity(patterns, axis=1, rng=0).draws
    )


def test_complexity_of_zero_one_loss_and_signed_encoding():
    rng = np.random.default_rng(2)
    predictions, labels = rng.random((30, 12)) < 0.4, rng.random(12) < 0.5
    class_complexity, loss, doubled = (
        radc.complexity(values, axis=1).value for values in (predictions, predictions != labels, 2 * predictions - 1)
    )
    assert [loss, doubled] == pytest.approx([class_complexity, 2 * class_complexity])


def test_fit_to_noise_underestimates_complexity(guide):
    points = np.random.default_rng(3).random((300, 5))
    fitted = guide.fit_to_noise(DecisionTreeClassifier(max_depth=1), points, 300)
    assert 0.5 < fitted / (2 * radc.complexity(radc.classes.stumps(points), rng=0).value) < 0.97
