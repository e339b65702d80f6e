"""Read the hypothesis class of a fitted scikit-learn classifier, for `radc.growth.of`.

Only parameters and fitted attributes are read. `predict` is never called, since its valid inputs depend on the dtypes
and the array namespace of the training data.
"""

import inspect
import operator
from typing import Any, NamedTuple

from radc._inputs.arrays import has_exact_type, is_instance

HELD_OUT_HINT = 'test the fitted model on held-out points, with radc.bounds(errors, functions="fixed-list")'

# Of these, max_depth, max_leaf_nodes and categorical_features define the class. The others only select a member of it.
_TREE_PARAMETERS = """
    categorical_features ccp_alpha class_weight criterion max_depth max_features max_leaf_nodes min_impurity_decrease
    min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst random_state splitter"""
# Under any values of these, a linear model predicts the label with the largest affine score.
_LINEAR_PARAMETERS = "class_weight fit_intercept max_iter random_state tol"
_PERCEPTRON_PARAMETERS = f"""{_LINEAR_PARAMETERS}
    alpha early_stopping eta0 l1_ratio n_iter_no_change n_jobs penalty shuffle validation_fraction verbose warm_start"""

# The supported estimators by module, each with its constructor parameters as reviewed in scikit-learn 1.10.
# Add a parameter only after checking that the count holds for all its values.
REVIEWED_PARAMETERS = {
    "sklearn.tree": {"DecisionTreeClassifier": _TREE_PARAMETERS, "ExtraTreeClassifier": _TREE_PARAMETERS},
    "sklearn.linear_model": {
        "LogisticRegression": f"{_LINEAR_PARAMETERS} C alpha dual intercept_scaling l1_ratio solver verbose warm_start",
        "SGDClassifier": f"{_PERCEPTRON_PARAMETERS} average epsilon learning_rate loss power_t",
        "RidgeClassifier": f"{_LINEAR_PARAMETERS} alpha copy_X positive solver",
        "Perceptron": _PERCEPTRON_PARAMETERS,
    },
    "sklearn.svm": {"LinearSVC": f"{_LINEAR_PARAMETERS} C dual intercept_scaling loss multi_class penalty verbose"},
}


class LinearSpec(NamedTuple):
    """The sizes that define a class of linear classifiers."""

    n_features: int
    n_classes: int


class TreeSpec(NamedTuple):
    """The sizes that define a class of trees, and those of the sample that one was fitted on."""

    n_features: int
    n_classes: int
    max_leaves: int
    category_counts: dict[int, int]  # index of a categorical feature -> its distinct non-missing training values
    n_training_points: int  # excludes points of weight 0


def describe_classifier(model: Any) -> LinearSpec | TreeSpec:
    """Return the class that `model` was fitted within, or raise if radc cannot count it."""
    reviewed_parameters = _get_reviewed_parameters(model)
    is_tree = has_exact_type(model, "sklearn.tree", *REVIEWED_PARAMETERS["sklearn.tree"])
    if not hasattr(model, "tree_" if is_tree else "coef_"):  # a failed fit can leave classes_ set
        raise ValueError("model must be fitted, since its count depends on its features and labels: call .fit() first")
    _check_unreviewed_parameters(model, reviewed_parameters)
    if model.n_outputs_ > 1 if is_tree else _is_multilabel(model):
        raise ValueError(
            f"model must predict one label, not several outputs or labels: fit a model for each, or {HELD_OUT_HINT}"
        )
    n_features, n_classes = model.n_features_in_, model.classes_.shape[0]  # the array API has no len()
    if not is_tree:
        return LinearSpec(n_features, n_classes)
    n_training_points = int(model.tree_.n_node_samples[0])
    return TreeSpec(n_features, n_classes, _get_max_leaves(model), _get_category_counts(model), n_training_points)


def _get_reviewed_parameters(model: Any) -> list[str]:
    """Raise TypeError for an unsupported type. That includes subclasses, which can override `fit` and `predict`."""
    for module, estimators in REVIEWED_PARAMETERS.items():
        if has_exact_type(model, module, *estimators):
            return estimators[type(model).__name__].split()
    hint = f"Count its class with another function of radc.growth, or {HELD_OUT_HINT}"
    if is_instance(model, "sklearn.pipeline", "Pipeline"):
        hint = f"Pass its last step if help(radc.growth.of) allows the earlier ones, or {HELD_OUT_HINT}"
    elif hasattr(model, "best_estimator_"):
        hint = f"A search picks its caps on these points, so add the counts over its whole grid, or {HELD_OUT_HINT}"
    supported = ", ".join(name for estimators in REVIEWED_PARAMETERS.values() for name in estimators)
    raise TypeError(f"model must be exactly one of scikit-learn's {supported}; got {type(model).__name__}. {hint}")


def _check_unreviewed_parameters(model: Any, reviewed_parameters: list[str]) -> None:
    """Raise ValueError if an unreviewed parameter has a non-default value, since it can enlarge the class."""
    # Unlike ==, a comparison of reprs is defined for arrays and NaN.
    defaults = {name: repr(parameter.default) for name, parameter in inspect.signature(type(model)).parameters.items()}
    for name, value in model.get_params(deep=False).items():
        if name not in reviewed_parameters and repr(value) != defaults.get(name):
            raise ValueError(
                f"{type(model).__name__} has {name}={value!r}, and radc has not reviewed the effect of {name} on the "
                f"count: fit the model with the default value of {name}, or {HELD_OUT_HINT}"
            )


def _is_multilabel(model: Any) -> bool:
    """Return whether a linear model was fitted on several labels per point, which only RidgeClassifier accepts."""
    if not has_exact_type(model, "sklearn.linear_model", "RidgeClassifier"):
        return False
    return _get_private_attribute(model, "_label_binarizer.y_type_") not in ("binary", "multiclass")


def _get_category_counts(tree: Any) -> dict[int, int]:
    """Return the number of categories by feature index. `is_categorical_` resolves `categorical_features` to a mask."""
    if tree.is_categorical_ is None:
        return {}
    counts = _get_private_attribute(tree, "tree_._n_categories")
    return {index: int(counts[index]) for index in tree.is_categorical_.nonzero()[0].tolist()}


def _get_private_attribute(model: Any, path: str) -> Any:
    """Return the attribute at the dotted `path`. Raise ValueError if it is absent, as no default would be valid."""
    try:
        return operator.attrgetter(path)(model)
    except AttributeError as error:
        raise ValueError(
            f"this {type(model).__name__} has no attribute {path}, which its count depends on: {HELD_OUT_HINT}"
        ) from error


def _get_max_leaves(tree: Any) -> int:
    limits = []
    if tree.max_leaf_nodes is not None:
        limits.append(int(tree.max_leaf_nodes))
    if tree.max_depth is not None:
        limits.append(2 ** min(int(tree.max_depth), 64))  # 2**64 leaves already exceed the limit on a count's bits
    if not limits:
        raise ValueError(
            "a tree with no cap can fit any labels: set max_leaf_nodes or max_depth before you see the points and fit "
            f"it again, or {HELD_OUT_HINT}"
        )
    if tree.get_n_leaves() > min(limits):
        raise ValueError(f"this tree has {tree.get_n_leaves()} leaves, more than its caps allow: fit it again")
    return min(limits)
