"""Tests of `radc.growth.of` with the points themselves, in each container that scikit-learn accepts."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import radc
from radc import growth

# The features have 2, 3, 0 and 1 splits. The second has no zero.
POINTS = np.array([[0, 1, 0, 0], [2, 2, 0, 1], [2, 3, 0, 1], [5, 4, 0, 0], [0, 4, 0, 1], [5, 1, 0, 0]])
LABELS = np.arange(6) % 2
COLUMNS = dict(zip("abcd", POINTS.T, strict=True))
CONTAINERS = {
    **{dtype: POINTS.astype(dtype) for dtype in ("uint8", "int64", "float16", "float32", ">f8", "longdouble", "O")},
    **{name: scipy.sparse.coo_array(POINTS).asformat(name) for name in ("csr", "csc", "coo", "lil", "dok", "bsr")},
    "csr_matrix": scipy.sparse.csr_matrix(POINTS.astype(np.float32)),
    "fortran": np.asfortranarray(POINTS, np.float32),
    "list": POINTS.tolist(),
    "list of arrays": list(POINTS),
    "pandas": pd.DataFrame(COLUMNS),
    "pandas nullable": pd.DataFrame(COLUMNS, dtype="Int64"),
    "pandas sparse": pd.DataFrame(COLUMNS).astype(pd.SparseDtype(int, 0)),
    "polars": pl.DataFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
}


def fit_stump(points, labels=LABELS, **parameters):
    """Fit a two-class tree of depth 1, whose count is 4 times its number of splits."""
    return DecisionTreeClassifier(max_depth=1, **parameters).fit(points, labels)


@pytest.mark.parametrize("container", CONTAINERS)
def test_count_is_independent_of_container(container):
    points = CONTAINERS[container]
    tree, linear_model = fit_stump(points), Perceptron().fit(points, LABELS)
    serialized = pickle.dumps((points, tree))
    assert growth.of(tree, points) == 4 * 6
    assert growth.of(linear_model, points) == growth.linear(6, 4, n_classes=2)
    assert pickle.dumps((points, tree)) == serialized


@pytest.mark.parametrize("array_api_dispatch", [False, True])
def test_tree_accepts_tensor(array_api_dispatch, monkeypatch):
    points = pytest.importorskip("torch").asarray(POINTS)
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    tree = fit_stump(points)
    with sklearn.config_context(array_api_dispatch=array_api_dispatch):
        assert growth.of(tree, points) == 4 * 6


@pytest.mark.parametrize("estimator_type", [LogisticRegression, SGDClassifier, RidgeClassifier, Perceptron, LinearSVC])
def test_linear_count_depends_only_on_number_of_points(estimator_type):
    model = estimator_type(random_state=0).fit(POINTS, np.arange(6) % 3)
    assert growth.of(model, np.tile(POINTS, (5, 1))) == growth.linear(30, 4, n_classes=3)


MIXED_COLUMNS = {
    "size": [1.5, None, 2.5, 1.5, 4.0, 4.0],
    "city": ["a", "b", None, "c", "d", "a"],
    "zone": [7, 8, 9] * 2,
}
MIXED_CONTAINERS = {
    "pandas text": pd.DataFrame(MIXED_COLUMNS),
    "pandas category": pd.DataFrame(MIXED_COLUMNS).astype(
        {"size": "Float64", "city": pd.CategoricalDtype(list("abcdxyz")), "zone": "category"}
    ),
    "polars text": pl.DataFrame(MIXED_COLUMNS),
    "polars category": pl.DataFrame(MIXED_COLUMNS).cast({"city": pl.Categorical}),
    "arrow": pa.table(MIXED_COLUMNS),
    "object array": pd.DataFrame(MIXED_COLUMNS).to_numpy(),
}


@pytest.mark.parametrize("n_training_points", [2, 6])
@pytest.mark.parametrize("container", MIXED_CONTAINERS)
def test_count_includes_missing_values_and_unseen_categories(container, n_training_points):
    points = MIXED_CONTAINERS[container]
    tree = fit_stump(points[:n_training_points], LABELS[:n_training_points], categorical_features=[1, 2])
    assert growth.of(tree, points) == 4 * ((2 * 3 - 1) + (2**4 - 1) + (2**2 - 1))
    if container == "object array":  # with categorical features, predict accepts a list and fit does not
        assert growth.of(tree, points.tolist()) == growth.of(tree, points)


def test_none_and_nan_are_distinct_categories():
    points = np.array([*"abcd", None, np.nan], dtype=object)[:, None]
    tree = fit_stump(points, categorical_features=[0])
    assert (tree.predict(points) == LABELS).all()
    assert growth.of(tree, points) == 4 * (2**5 - 1)


def test_float32_conversion_merges_numbers_but_not_categories():
    points = 2**40 + np.arange(6)[:, None]
    assert fit_stump(points).get_n_leaves() == 1
    assert growth.of(fit_stump(points), points) == 4
    assert growth.of(fit_stump(points, categorical_features=[0]), points) == 4 * (2**5 - 1)


@pytest.mark.parametrize("density", [0, 0.3, 0.9, 1])
def test_sparse_count_matches_distinct_values(density):
    rng = np.random.default_rng(0)
    points = scipy.sparse.random_array((6, 40), density=density, format="csr", rng=rng)
    points.data = rng.choice([-2, -1, -0.0, 0, 1e-60, 1, 1 + 1e-12, 2], points.nnz)
    n_splits = sum(len(set(feature)) - 1 for feature in points.toarray().astype(np.float32).T.tolist())
    tree = fit_stump(points)
    assert growth.of(tree, points) == growth.of(tree, points.toarray()) == 4 * max(1, n_splits)


def test_duplicate_sparse_entries_are_not_modified():
    tree = fit_stump(POINTS[:, :1])
    structure = np.zeros(4, np.int32), np.array([0, 2, 4], np.int32)
    points = scipy.sparse.csr_array((np.array([1.0, 2, 2, 1]), *structure))
    assert growth.of(tree, points) == 4
    assert points.data.tolist() == [1, 2, 2, 1]
    with pytest.raises(ValueError, match="duplicate sparse entries"):
        growth.of(tree, scipy.sparse.csr_array((np.float32([1, 2, 2, 1]), *structure)))


def test_sparse_points_are_not_densified():
    points = scipy.sparse.eye_array(200_000, format="csr")
    assert growth.of(fit_stump(points[:6], max_features=1), points) == 4 * 200_000


def test_dense_points_are_sorted_in_blocks():
    points = (np.arange(20_000)[:, None] % np.arange(1, 501)).astype(np.float32)
    tree = fit_stump(points[:6])
    growth.of(tree, points[:6])  # resolves the lazy imports
    tracemalloc.start()
    try:
        assert growth.of(tree, points) == 4 * sum(range(500))
        assert tracemalloc.get_traced_memory()[1] < points.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "model",
    [Perceptron(), DecisionTreeClassifier(max_depth=1), DecisionTreeClassifier(max_depth=1, categorical_features=[0])],
    ids=["linear", "tree", "categorical tree"],
)
def test_mismatched_points_raise(model):
    frame = pd.DataFrame(COLUMNS)
    model.fit(frame, LABELS)
    for points in (frame.rename(columns={"a": "z"}), frame[list("dcba")], frame[list("abc")]):
        with pytest.raises(ValueError, match=r"points must have the features.*feature names"):
            growth.of(model, points)
    model.fit(POINTS, LABELS)
    with pytest.raises(ValueError, match=r"points must have the features.*6 features.*expecting 4"):
        growth.of(model, POINTS.T)
    for points in (LABELS, POINTS[:0], POINTS[:, :, None], [], "6"):
        with pytest.raises(ValueError, match="points must be an integer, or 2-D"):
            growth.of(model, points)
    with pytest.raises(ValueError, match="points must be rectangular"):
        growth.of(model, [[1, 2, 3, 4], [1]])


def test_values_that_predict_rejects_raise():
    tree = fit_stump(POINTS)
    with pytest.raises(ValueError, match="points contains infinity"):
        growth.of(tree, POINTS + np.inf)
    with pytest.raises(ValueError, match="sparse and contains NaN"):
        growth.of(tree, scipy.sparse.csr_array(POINTS + np.nan))


def test_number_of_points_is_accepted_by_position_and_keyword():
    tree = fit_stump(POINTS)
    assert growth.of(tree, 6) == growth.of(tree, np.int8(6)) == growth.of(tree, n_points=6) == 4 * 2 * 6 * 4
    for arguments in ({}, {"points": POINTS, "n_points": 6}):
        with pytest.raises(TypeError, match="exactly one of points and n_points"):
            growth.of(tree, **arguments)
    for number in (6.0, True):
        with pytest.raises(TypeError, match="points must be an integer"):
            growth.of(tree, number)


def test_count_from_points_is_rejected_for_more_points():
    with pytest.raises(ValueError, match="counted for 6 points"):
        radc.bounds(np.zeros(7, bool), n_patterns=growth.of(fit_stump(POINTS), POINTS))


def test_bound_covers_error_on_random_labels_with_ties_and_missing_values():
    rng = np.random.default_rng(1)
    for _ in range(20):
        points, labels = rng.choice([0, 1, 2, np.nan], size=(300, 6)), rng.integers(2, size=300)
        tree = DecisionTreeClassifier(max_leaf_nodes=8, categorical_features=[0], random_state=0).fit(points, labels)
        errors = tree.predict(points) != labels
        assert radc.bounds(errors, n_patterns=growth.of(tree, points), alternative="less").high[0] >= 0.5


def test_tied_pixel_values_tighten_digits_bound():
    points, digits = load_digits(return_X_y=True)
    tree = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0).fit(points, digits == 3)
    n_splits = sum(len(set(feature)) - 1 for feature in points.T.tolist())
    assert growth.of(tree, points) == 429 * n_splits**7 * 2**8
    errors = tree.predict(points) != (digits == 3)
    for argument, expected in [(len(points), 0.172), (points, 0.117)]:
        result = radc.bounds(errors, n_patterns=growth.of(tree, argument), alternative="less", autocorrelated=False)
        assert result.high[0] == pytest.approx(expected, abs=0.001)
