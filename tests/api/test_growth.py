"""Tests of the counts of `radc.growth` against brute-force enumeration of patterns."""

import functools
import importlib
import inspect
import itertools
import math
import operator
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.optimize
import sklearn
from sklearn import linear_model
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

import radc
from radc import growth
from radc._sklearn.models import REVIEWED_PARAMETERS

TREE_TYPES = [DecisionTreeClassifier, ExtraTreeClassifier]
ESTIMATOR_NAMES = [(module, name) for module, estimators in REVIEWED_PARAMETERS.items() for name in estimators]


def enumerate_splits(points, categorical_features):
    """Yield every split as a mask of the points that go to the right child."""
    for index, feature in enumerate(points.T):
        values = np.unique(feature[~np.isnan(feature)])
        if index in categorical_features:
            subsets = [values[list(mask)] for mask in itertools.product((False, True), repeat=len(values))]
        else:
            subsets = [values[start:] for start in range(len(values) + 1)]
        for subset, missing_go_right in itertools.product(subsets, (False, True)):
            yield np.where(np.isnan(feature), missing_go_right, np.isin(feature, subset))


def enumerate_tree_patterns(points, n_leaves, n_classes, categorical_features=()):
    """Return the predictions on `points` of all trees with at most `n_leaves` leaves."""
    patterns = {(label,) * len(points) for label in range(n_classes)}
    for n_left in range(1, n_leaves):
        left, right = (
            np.array(list(enumerate_tree_patterns(points, count, n_classes, categorical_features)))
            for count in (n_left, n_leaves - n_left)
        )
        for split in enumerate_splits(points, categorical_features):
            patterns.update(map(tuple, np.where(split, right, left[:, None]).reshape(-1, len(points)).tolist()))
    return patterns


@pytest.mark.parametrize(("n_points", "n_features"), [(1, 1), (2, 3), (6, 1), (6, 2)])
def test_stump_and_tree_counts_bound_enumerated_patterns(n_points, n_features):
    points = np.random.default_rng(0).random((n_points, n_features))
    n_patterns = len(enumerate_tree_patterns(points, 2, 2))
    assert n_patterns <= growth.stumps(n_points, n_features) <= n_features * n_patterns
    for n_leaves, n_classes in [(1, 3), (2, 2), (3, 2), (3, 3), (4, 2)]:
        count = growth.trees(n_points, n_features, n_leaves=n_leaves, n_classes=n_classes)
        assert len(enumerate_tree_patterns(points, n_leaves, n_classes)) <= count
        n_shapes = [1, 1, 2, 5][n_leaves - 1]
        assert count == n_shapes * max(1, n_features * (n_points - 1)) ** (n_leaves - 1) * n_classes**n_leaves


@pytest.mark.parametrize(("n_points", "n_features"), [(1, 1), (3, 5), (6, 1), (6, 2), (7, 3)])
def test_linear_count_equals_separable_labelings(n_points, n_features):
    points = np.column_stack([np.random.default_rng(1).standard_normal((n_points, n_features)), np.ones(n_points)])
    n_separable = 0
    for labels in itertools.product((-1, 1), repeat=n_points):
        margins = {"A_ub": -np.array(labels)[:, None] * points, "b_ub": -np.ones(n_points)}
        n_separable += scipy.optimize.linprog(np.zeros(n_features + 1), bounds=(None, None), **margins).success
    assert growth.linear(n_points, n_features, n_classes=2) == n_separable


@pytest.mark.parametrize("n_intervals", [0, 1, 2, 5])
def test_vc_count_equals_interval_union_patterns(n_intervals):
    n_runs = (sum(label for label, _ in itertools.groupby(labels)) for labels in itertools.product((0, 1), repeat=8))
    assert growth.vc(8, 2 * n_intervals) == sum(count <= n_intervals for count in n_runs)


def test_large_counts_round_up_and_raise_past_limit():
    exact = math.log2(math.comb(10**6, 9000))
    assert exact < math.log2(growth.vc(10**6, 9000)) < exact + 12
    exact = math.log2(math.comb(19_998, 9999) // 10_000) + 9999 * math.log2(10 * (10**8 - 1)) + 10_000
    assert exact < math.log2(growth.trees(10**8, 10, n_leaves=10_000, n_classes=2)) < exact + 25
    assert repr(growth.linear(10**9, 10**6, n_classes=2)).startswith("about 2**")
    assert growth.vc(100, 10**100) == 2**100
    for call in (lambda: growth.vc(10**12, 10**11), lambda: growth.trees(10**12, 10**12, n_leaves=10**12, n_classes=2)):
        with pytest.raises(ValueError, match="radc counts up to"):
            call()


@pytest.mark.parametrize("invalid_size", [0, -1, 2.5, True, "3", 10**5000], ids=type)
def test_invalid_size_raises(invalid_size):
    count_trees = functools.partial(growth.trees, n_leaves=2, n_classes=2)
    for call in (growth.stumps, functools.partial(growth.linear, n_classes=2), count_trees):
        with pytest.raises((TypeError, ValueError), match="n_features must"):
            call(10, invalid_size)
    with pytest.raises((TypeError, ValueError), match="n_points must"):
        growth.vc(invalid_size, 1)


def test_growth_count_requires_binary_loss_unlike_int():
    errors, count = np.random.default_rng(2).random(500) < 0.1, pickle.loads(pickle.dumps(growth.stumps(500, 4)))
    expected = radc.bounds(errors, n_patterns=count).high
    for values in (errors * 1.0, errors.astype(int).tolist()):
        assert radc.bounds(values, value_range=(0, 1), n_patterns=count).high == pytest.approx(expected)
    with pytest.raises(ValueError, match="0/1 loss alone"):
        radc.bounds(2 * errors, value_range=(0, 2), n_patterns=count)
    assert radc.bounds(2 * errors, value_range=(0, 2), n_patterns=int(count)).high == pytest.approx(2 * expected)


FEATURES = np.random.default_rng(3).standard_normal((60, 4))
LABELS = np.arange(60) % 3


@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize(("n_leaves", "n_classes"), [(2, 2), (2, 3), (3, 2), (4, 2)])
def test_fitted_tree_count_covers_missing_values(n_features, n_leaves, n_classes):
    points = FEATURES[:6, :n_features].copy()
    points[0, 0] = points[1, -1] = np.nan
    tree = DecisionTreeClassifier(max_leaf_nodes=n_leaves).fit(points, np.arange(6) % n_classes)
    count = growth.of(tree, 6)
    assert len(enumerate_tree_patterns(points, n_leaves, n_classes)) <= count
    assert count == [1, 2, 5][n_leaves - 2] * (12 * n_features) ** (n_leaves - 1) * n_classes**n_leaves


def test_stump_count_excludes_missing_values():
    points = np.append(np.nan, np.arange(7.0))[:, None]
    assert len(enumerate_tree_patterns(points, 2, 2)) > growth.stumps(8, 1)
    assert "does not cover features with missing values" in growth.stumps.__doc__


@pytest.mark.parametrize(("n_points", "n_features", "n_classes"), [(9, 1, 3), (12, 1, 4), (10, 2, 3), (8, 1, 8)])
def test_multiclass_linear_count_bounds_sampled_patterns(n_points, n_features, n_classes):
    rng = np.random.default_rng(4)
    points = np.column_stack([rng.standard_normal((n_points, n_features)), np.ones(n_points)])
    predicted = (points @ rng.standard_cauchy((50_000, n_features + 1, n_classes))).argmax(axis=2)
    n_patterns = len(np.unique((predicted == np.arange(n_points) % n_classes) @ 2 ** np.arange(n_points)))
    count = growth.linear(n_points, n_features, n_classes=n_classes)
    n_tests, dimension = (n_classes - 1) * n_points, (n_classes - 1) * (n_features + 1)
    assert n_patterns <= count == sum(math.comb(n_tests, subset_size) for subset_size in range(dimension + 1))
    assert n_features > 1 or n_patterns > growth.linear(n_points, n_features, n_classes=2)
    with pytest.raises(ValueError, match=f"counted for {n_points} points"):
        radc.bounds(np.zeros(n_points + 1, bool), n_patterns=count)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_fitted_linear_model_count_matches_formula(n_classes):
    estimator_types = [
        getattr(linear_model, name) for name in ("LogisticRegression", "SGDClassifier", "RidgeClassifier")
    ]
    for estimator_type in [*estimator_types, linear_model.Perceptron, LinearSVC]:
        assert growth.of(estimator_type().fit(FEATURES, LABELS % n_classes), 60) == growth.linear(
            60, 4, n_classes=n_classes
        )


@pytest.mark.parametrize("tree_type", TREE_TYPES)
def test_tree_count_uses_tighter_size_limit(tree_type):
    def count_patterns(**size_limits):
        return growth.of(tree_type(**size_limits).fit(FEATURES, LABELS), 60)

    assert (
        count_patterns(max_depth=2)
        == count_patterns(max_leaf_nodes=4)
        == count_patterns(max_depth=2, max_leaf_nodes=9)
        == 5 * 480**3 * 3**4
    )
    assert count_patterns(max_depth=1000, max_leaf_nodes=4) == count_patterns(max_depth=2)
    assert radc.bounds(np.zeros(60, bool), n_patterns=count_patterns(max_depth=20)).high == 1


@pytest.mark.parametrize(
    ("build_model", "message"),
    [
        (lambda: DecisionTreeClassifier().fit(FEATURES, LABELS), "no cap.*held-out"),
        (lambda: DecisionTreeClassifier(max_depth=50).fit(FEATURES, LABELS), "counts up to.*held-out"),
        (lambda: DecisionTreeClassifier().fit(FEATURES, LABELS).set_params(max_depth=1), "more than its caps"),
        (lambda: DecisionTreeClassifier(max_depth=2), "must be fitted"),
        (lambda: DecisionTreeClassifier(max_depth=2).fit(FEATURES, FEATURES > 0), "several outputs"),
        (lambda: linear_model.RidgeClassifier().fit(FEATURES, FEATURES[:, :2] > 0), "several outputs or labels"),
        (lambda: DecisionTreeRegressor(max_depth=2).fit(FEATURES, LABELS), "got DecisionTreeRegressor.*held-out"),
        (lambda: RandomForestClassifier(1, max_depth=2).fit(FEATURES, LABELS), "got RandomForest"),
        (lambda: type("Own", (LinearSVC,), {})().fit(FEATURES, LABELS), "got Own"),
        (lambda: make_pipeline(LinearSVC()).fit(FEATURES, LABELS), "last step"),
        (lambda: GridSearchCV(LinearSVC(), {"C": [1]}).fit(FEATURES, LABELS), "whole grid"),
    ],
)
def test_unsupported_model_raises(build_model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        growth.of(build_model(), 60)


def test_n_classes_is_required():
    with pytest.raises(TypeError, match="n_classes"):
        growth.linear(10, 2)
    with pytest.raises(TypeError, match="n_classes"):
        growth.trees(10, 2, n_leaves=2)


@pytest.mark.parametrize("tree_type", TREE_TYPES)
@pytest.mark.parametrize("seed", range(5))
def test_categorical_tree_bound_covers_error_on_random_labels(tree_type, seed):
    rng = np.random.default_rng(seed)
    points, labels = rng.integers(200, size=(500, 1)), rng.integers(2, size=500)
    tree = tree_type(max_leaf_nodes=2, categorical_features=[0], random_state=0).fit(points, labels)
    count = growth.of(tree, 500)
    assert count == 4 * (2 ** len(np.unique(points)) - 1)
    assert radc.bounds(tree.predict(points) != labels, n_patterns=count, alternative="less").high[0] >= 0.5


# The values of each feature, and the indices of the categorical features.
SPLIT_CASES = {
    "numeric ties": ([[0, 0, 1, 1, 2, 3], [1, 0, 2, 0, 1, 1]], []),
    "numeric missing": ([[0, np.nan, 1, 1, 2, np.nan], [np.nan, 4, 2, 0, 1, 3]], []),
    "distinct categories": ([[5, 0, 9, 2, 7, 3]], [0]),
    "missing category": ([[5, 0, np.nan, 2, 7, 3]], [0]),
    "one category and missing": ([[1, 1, np.nan, 1, np.nan, 1]], [0]),
    "only missing": ([[np.nan] * 6], [0]),
    "two categorical": ([[0, 0, 1, 1, 2, np.nan], [0, 1, 0, 1, np.nan, 1]], [0, 1]),
    "mixed": ([[0, 1, np.nan, 1, 2, 0], [3, 3, 1, 2, 0, np.nan]], [1]),
}


@pytest.mark.parametrize("tree_type", TREE_TYPES)
@pytest.mark.parametrize(("n_leaves", "n_classes"), [(2, 2), (3, 2), (2, 3), (3, 3)])
@pytest.mark.parametrize("case", SPLIT_CASES)
def test_tree_count_bounds_enumerated_patterns(tree_type, n_leaves, n_classes, case):
    columns, categorical_features = SPLIT_CASES[case]
    points, rng = np.array(columns, dtype=float).T, np.random.default_rng(5)
    patterns = enumerate_tree_patterns(points, n_leaves, n_classes, categorical_features)
    tree = tree_type(max_leaf_nodes=n_leaves, categorical_features=categorical_features)
    if n_classes > 2 and categorical_features:
        tree.set_params(splitter="random")  # splitter="best" supports categories for two classes only
    for seed in range(6):
        tree.set_params(random_state=seed).fit(points, rng.permutation(6) % n_classes)
        assert tuple(tree.predict(points)) in patterns  # the enumeration matches scikit-learn's splits
        assert len(patterns) <= growth.of(tree, points) <= growth.of(tree, 6)


@pytest.mark.parametrize("tree_type", TREE_TYPES)
@pytest.mark.parametrize("seed", range(25))
def test_count_from_points_matches_enumerated_splits(tree_type, seed):
    rng = np.random.default_rng(seed)
    points, training_points = rng.integers(rng.integers(1, 7, size=2), size=(2, 7, 2)).astype(float)
    points[rng.random((7, 2)) < rng.choice([0, 0.3, 1], size=2, p=[0.4, 0.5, 0.1])] = np.nan
    categorical_features = np.flatnonzero(rng.random(2) < 0.5).tolist()
    n_splits = 0
    for index in range(2):
        splits = enumerate_splits(points[:, [index]], [0] if index in categorical_features else [])
        n_splits += len({tuple(split ^ split[0]) for split in splits}) - 1  # excludes mirror images and the empty split
    for n_leaves, n_shapes in [(2, 1), (3, 2)]:
        patterns = enumerate_tree_patterns(points, n_leaves, 2, categorical_features)
        tree = tree_type(max_leaf_nodes=n_leaves, categorical_features=categorical_features, random_state=seed)
        for fit_points in (points, training_points):  # the second fit leaves categories unseen
            assert tuple(tree.fit(fit_points, rng.permutation(7) % 2).predict(points)) in patterns
            expected = n_shapes * max(1, n_splits) ** (n_leaves - 1) * 2**n_leaves
            assert len(patterns) <= growth.of(tree, points) == expected


@pytest.mark.parametrize("tree_type", TREE_TYPES)
def test_categorical_stump_count_is_tight_within_factor_two(tree_type):
    points = np.append(np.arange(9.0), np.nan)[:, None]
    tree = tree_type(max_depth=1, categorical_features=[0]).fit(points, np.arange(10) % 2)
    n_patterns = len(enumerate_tree_patterns(points, 2, 2, [0]))
    assert n_patterns == 2**10 <= growth.of(tree, 10) <= 2 * n_patterns


def test_best_splitter_attains_every_subset_of_categories():
    points = np.arange(6)[:, None]
    for labels in list(itertools.product((0, 1), repeat=6))[1:-1]:
        tree = DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(points, labels)
        assert tuple(tree.predict(points)) == labels
        assert growth.of(tree, 6) >= 2**6


TEXT_COLUMNS = {"size": FEATURES[:, 0], "city": list("abcde") * 12}


@pytest.mark.parametrize("tree_type", TREE_TYPES)
@pytest.mark.parametrize(
    ("points", "categorical_features"),
    [
        (pd.DataFrame(TEXT_COLUMNS), [1]),
        (pd.DataFrame(TEXT_COLUMNS), [False, True]),
        (pd.DataFrame(TEXT_COLUMNS), ["city"]),
        (pd.DataFrame(TEXT_COLUMNS).astype({"city": "category"}), "from_dtype"),
        (pl.DataFrame(TEXT_COLUMNS).cast({"city": pl.Categorical}), "from_dtype"),
        (pd.DataFrame(TEXT_COLUMNS).to_numpy(), np.array([1])),
    ],
    ids=["indices", "mask", "names", "pandas dtype", "polars dtype", "object array"],
)
def test_text_categories_give_expected_count(tree_type, points, categorical_features):
    tree = tree_type(max_leaf_nodes=3, categorical_features=categorical_features).fit(points, LABELS % 2)
    expected = 2 * (2 * 60 + 2**5 - 1) ** 2 * 2**3
    assert growth.of(tree, 60) == growth.of(pickle.loads(pickle.dumps(tree)), 60) == expected
    assert (
        growth.of(tree.set_params(categorical_features=None), 60) == expected
    )  # the count depends on the fitted state


@pytest.mark.parametrize("tree_type", TREE_TYPES)
@pytest.mark.parametrize(
    "parameters",
    [
        {"categorical_features": "from_dtype"},
        {"categorical_features": [False] * 4},
        {"monotonic_cst": [1, 0, -1, 0]},
        {"class_weight": {0: 1, 1: 5}, "ccp_alpha": 0.1, "max_features": 1, "min_samples_leaf": 9},
    ],
)
def test_numeric_tree_count_ignores_other_parameters(tree_type, parameters):
    assert growth.of(tree_type(max_depth=1, **parameters).fit(FEATURES, LABELS % 2), 100) == 4 * 2 * 100 * 4


@pytest.mark.parametrize("missing_values", [[None], [np.nan], [None, np.nan]], ids=str)
def test_count_covers_each_missing_marker_in_text_categories(missing_values):
    points = np.array([*"abcd", *missing_values], dtype=object)[:, None]
    labels = np.arange(len(points)) % 2
    tree = DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(points, labels)
    assert (tree.predict(points) == labels).all()
    assert growth.of(tree, len(points)) >= 4 * (2 ** (len(points) - 1) - 1)


def test_random_splitter_count_scales_to_many_categories():
    points = np.arange(60_000)[:, None]
    tree = ExtraTreeClassifier(max_depth=1, categorical_features=[0]).fit(points, points[:, 0] % 2)
    assert 2**60_002 <= growth.of(tree, 60_000) <= 2**60_010


@pytest.mark.parametrize("tree_type", TREE_TYPES)
@pytest.mark.parametrize("n_points", [59, 61])
def test_categorical_tree_fitted_on_other_points_raises(tree_type, n_points):
    tree = tree_type(max_depth=1, categorical_features=[0]).fit(LABELS[:, None], LABELS % 2)
    with pytest.raises(ValueError, match=f"n_points={n_points} .* fitted on 60 points"):
        growth.of(tree, n_points)


def test_failed_fit_raises():
    tree = DecisionTreeClassifier(max_depth=1, categorical_features=[0])
    with pytest.raises(ValueError, match="binary classification"):
        tree.fit(LABELS[:, None], LABELS)
    with pytest.raises(ValueError, match="must be fitted"):
        growth.of(tree, 60)


def test_absent_private_attribute_raises():
    ridge = linear_model.RidgeClassifier().fit(FEATURES, LABELS)
    del ridge._label_binarizer
    with pytest.raises(ValueError, match=r"no attribute _label_binarizer.*held-out"):
        growth.of(ridge, 60)


@pytest.mark.parametrize("estimator_type", [linear_model.LogisticRegression, linear_model.RidgeClassifier])
def test_array_api_model_count_matches_formula(estimator_type, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    solver = "svd" if estimator_type is linear_model.RidgeClassifier else "lbfgs"
    expected = growth.linear(60, 4, n_classes=3)
    with sklearn.config_context(array_api_dispatch=True):
        model = estimator_type(solver=solver).fit(torch.asarray(FEATURES), torch.asarray(LABELS))
        assert isinstance(model.coef_, torch.Tensor)
        assert growth.of(model, 60) == growth.of(model, torch.asarray(FEATURES)) == expected
    assert growth.of(model, 60) == growth.of(model, torch.asarray(FEATURES)) == expected


@pytest.mark.parametrize(("module", "name"), ESTIMATOR_NAMES)
def test_all_installed_parameters_are_reviewed(module, name):
    parameters = inspect.signature(getattr(importlib.import_module(module), name)).parameters
    assert sorted(REVIEWED_PARAMETERS[module][name].split()) == sorted(parameters)


@pytest.mark.parametrize(("module", "name"), ESTIMATOR_NAMES)
@pytest.mark.parametrize(("default", "value"), [(None, np.arange(2)), ("auto", "all"), (np.nan, 0.5), (False, True)])
def test_unreviewed_parameter_must_have_default_value(module, name, default, value, monkeypatch):
    estimator_type = getattr(importlib.import_module(module), name)
    model = estimator_type(**{"max_depth": 2} if module == "sklearn.tree" else {}).fit(FEATURES, LABELS)
    expected = growth.of(model, 60)

    # Simulate a scikit-learn release that adds a constructor parameter.
    signature = inspect.signature(estimator_type.__init__)
    parameter = inspect.Parameter("interactions", inspect.Parameter.KEYWORD_ONLY, default=default)
    signature = signature.replace(parameters=[*signature.parameters.values(), parameter])
    monkeypatch.setattr(estimator_type.__init__, "__signature__", signature, raising=False)

    model.interactions = pickle.loads(pickle.dumps(default))
    assert growth.of(model, 60) == expected
    model.interactions = value
    with pytest.raises(ValueError, match=f"{name} has interactions=.*not reviewed.*held-out"):
        growth.of(model, 60)


@pytest.mark.parametrize("operation", [operator.add, operator.mul])
@pytest.mark.parametrize("other", [8, np.int64(8), np.uint8(200), growth.stumps(900, 2)], ids=type)
@pytest.mark.parametrize(
    "count",
    [growth.stumps(500, 4), growth.linear(500, 8, n_classes=2), growth.linear(500, 90, n_classes=2)],
    ids=["small", "medium", "large"],
)
def test_count_sum_and_product_preserve_validation(operation, other, count):
    for result in (operation(count, other), operation(other, count)):
        assert result == operation(int(count), int(other))
        with pytest.raises(ValueError, match="counted for 500 points"):
            radc.bounds(np.zeros(501, bool), n_patterns=result)
        with pytest.raises(ValueError, match="0/1 loss alone"):
            radc.bounds(np.full(500, 0.5), value_range=(0, 1), n_patterns=result)


def test_count_supports_integer_operations():
    count = growth.stumps(4, 1)
    assert (np.int64(9) - count, np.float64(2) / count, np.float64(0.5) * count, 2**count) == (1, 0.25, 4, 256)
    assert np.int64(7) < count == np.int64(8)
    assert (np.arange(2) * count).tolist() == [0, 8]
    assert {count: np.log2(count)}[8] == 3
    with pytest.raises(ValueError, match="at least 1"):
        radc.bounds([True], n_patterns=0 * count)
