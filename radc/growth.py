"""Upper bounds on the number of patterns of a class of classifiers on a sample, for `n_patterns` in `radc.bounds`.

A pattern is the list of points at which a classifier errs. Each count here is an upper bound that holds for any
labels, and for the 0/1 loss alone. The class is the one fixed before the data were seen: count every feature that the
fit could have used, and the cap on its size, not what the fitted model came to use. The features must not have been
fitted on these points. `of` reads all that from a scikit-learn model, and gives a tree a smaller count from its points.

To choose among several classes, add their counts. Sums and products of counts, and of a count and an integer, keep a
count's checks: `radc.bounds` rejects them for values other than 0 and 1, or for more points than any part allows.

>>> import radc
>>> radc.growth.stumps(569, 30) + radc.growth.linear(569, 1, n_classes=2)
35220
"""

import math
from collections.abc import Callable
from numbers import Number
from typing import Any

from radc._docstrings import insert_shared_docs
from radc._pattern_count import PatternCount, format_integer
from radc._sklearn.models import HELD_OUT_HINT, LinearSpec, TreeSpec, describe_classifier
from radc._sklearn.points import check_points, count_categorical_splits, count_splits
from radc._validation import MAX_POINTS, check_count, check_integer

__all__ = ["linear", "of", "stumps", "trees", "vc"]

_MAX_BITS = 2**28  # A count with more bits would take over 32 MB.
_MAX_EXACT_BITS = 50_000  # With more bits, exact arithmetic could take a second.


@insert_shared_docs
def of(model: Any, points: Any = None, *, n_points: int | None = None) -> int:
    """Count the patterns of the class that a scikit-learn classifier was fitted within.

    Parameters
    ----------
    model : fitted scikit-learn classifier
        A DecisionTreeClassifier or ExtraTreeClassifier with ``max_leaf_nodes`` or ``max_depth``, or a
        LogisticRegression, LinearSVC, SGDClassifier, RidgeClassifier or Perceptron. Its ``classes_`` must be all the
        labels that there are.
    points : array-like, sparse matrix or table of shape (n_points, n_features), or int
        The points of the bound, as passed to ``model.predict``. A tree's count then holds for these points alone.
        Their number instead gives a count that holds for any values, which is larger for a tree.
    n_points : int, optional
        The number of points, as an alternative to `points`.

    Returns
    -------
    $count

    Raises
    ------
    TypeError
        If the model is of any other type, subclasses included. Unless exactly one of `points` and `n_points` is given.
    ValueError
        If the model is not fitted, predicts several outputs or labels, or is a tree with no cap or too large a one. If
        a constructor parameter that scikit-learn 1.10 does not have is set to a non-default value. If `points` has
        other features than the model. If a tree with categorical features is given a number of points, and was not
        fitted on that many points of positive weight.

    See Also
    --------
    trees, linear : The counts themselves.

    Notes
    -----
    A tree has at most ``min(max_leaf_nodes, 2**max_depth)`` leaves, and is counted as in `trees`, with s the sum of
    the splits of its features. A numeric feature with u distinct float32 values has ``u - 1`` splits, or ``2 u - 1``
    if it also has missing values, which can go to either child. A categorical feature with k distinct values has
    ``2**(k - 1) - 1``. k includes the missing value, and categories that the fit did not see.

    Given only the number of points m, a numeric feature counts as ``2 m`` splits. k is then read from the model, plus
    one for the missing value, so a tree with categorical features must have been fitted on exactly the points of the
    bound.

    The caps and ``categorical_features`` must have been fixed in advance. For a search's ``best_estimator_``, add the
    counts over the whole grid.

    For a pipeline, pass the last step and its input. That is valid if the earlier steps were fixed in advance. They may
    be followed by fitted ones that shift and multiply each feature or one-hot encode every category: then pass the
    number of points, since rounding after a fitted step can merge values. Nothing else is covered: not PCA, feature
    selection, fitted imputers or target encoding.

    Examples
    --------
    >>> import radc
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> points = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> model = DecisionTreeClassifier(max_depth=1).fit(points, [0, 0, 1, 1])
    >>> radc.growth.of(model, points)
    8
    >>> radc.growth.of(model, len(points))
    64
    """
    if (points is None) == (n_points is None):
        raise TypeError("pass exactly one of points and n_points")
    spec = describe_classifier(model)
    if isinstance(points, Number):
        points, n_points = None, check_integer("points", points)
    elif points is not None:
        n_points = check_points(model, points)
    n_points = check_count("n_points", n_points, MAX_POINTS)
    if isinstance(spec, LinearSpec):
        return linear(n_points, spec.n_features, n_classes=spec.n_classes)
    n_splits = _bound_splits(spec, n_points) if points is None else count_splits(points, list(spec.category_counts))
    return PatternCount.from_count(_count_trees(spec.max_leaves, n_splits, spec.n_classes), n_points)


def _bound_splits(tree: TreeSpec, n_points: int) -> int:
    """Bound the splits of any `n_points` points, summed over the features. A split and its mirror image count once."""
    # The class is fixed before the data, so it splits on every category, also those absent from the training points.
    if tree.category_counts and tree.n_training_points != n_points:
        raise ValueError(
            f"a tree with categorical_features must be fitted on exactly the n_points={n_points} points of the bound, "
            f"since their categories are read from it, but it was fitted on {tree.n_training_points} points of "
            "positive weight: pass the points themselves instead of their number"
        )
    n_numeric_splits = (tree.n_features - len(tree.category_counts)) * 2 * n_points
    # The missing value acts as one more category.
    return n_numeric_splits + sum(count_categorical_splits(count + 1) for count in tree.category_counts.values())


def stumps(n_points: int, n_features: int) -> int:
    """Count the patterns of two-class decision stumps, which compare one feature with a threshold.

    With m points and p features the count is ``2 + 2 p (m - 1)``: two constant classifiers, and two orientations of
    each cut between neighboring points. It does not cover features with missing values, or splits on subsets of
    categories: for those, use `of`.

    Parameters
    ----------
    n_points : int
        The number of points in the sample.
    n_features : int
        The number of features that the fit could choose from.

    Returns
    -------
    int
        The count. `radc.bounds` rejects it for values other than 0 and 1, or for more points.

    Raises
    ------
    ValueError
        If an argument is below 1 or above 10**12.

    See Also
    --------
    trees : Deeper trees, and more than two classes.

    Examples
    --------
    >>> import radc
    >>> radc.growth.stumps(4, 1)
    8
    """
    n_points, n_features = _check_sizes(n_points, n_features)
    return PatternCount.from_count(2 + 2 * n_features * (n_points - 1), n_points)


@insert_shared_docs
def trees(n_points: int, n_features: int, *, n_leaves: int, n_classes: int) -> int:
    """Count the patterns of decision trees whose splits compare one feature with a threshold.

    With m points, p features, at most L leaves and K classes, the count is ``Catalan(L - 1) * s**(L - 1) * K**L`` for
    ``s = max(1, p (m - 1))``: the shapes, the splits and the leaves' labels.

    Parameters
    ----------
    n_points : int
        The number of points in the sample.
    n_features : int
        The number of features that the fit could choose from. For missing values or splits on subsets of categories,
        use `of`.
    n_leaves : int
        The cap on the number of leaves, such as scikit-learn's ``max_leaf_nodes``. It is not the depth: a depth of d
        allows ``2**d`` leaves. If you chose it by looking at these points, multiply the count by
        ``n_leaves * (n_leaves + 1)``.
    n_classes : int
        The number of labels that a leaf can predict.

    Returns
    -------
    $count

    Raises
    ------
    ValueError
        If an argument is below 1 or above 10**12, or the count would have over 2**28 bits.

    See Also
    --------
    of : The count of a fitted scikit-learn tree, from its own caps.
    stumps : A smaller count for two leaves and two classes.

    Examples
    --------
    >>> import radc
    >>> radc.growth.trees(100, 3, n_leaves=3, n_classes=2)
    1411344
    """
    n_points, n_features = _check_sizes(n_points, n_features)
    n_leaves = check_count("n_leaves", n_leaves, MAX_POINTS)
    n_classes = check_count("n_classes", n_classes, MAX_POINTS)
    return PatternCount.from_count(_count_trees(n_leaves, n_features * (n_points - 1), n_classes), n_points)


def _count_trees(n_leaves: int, n_splits: int, n_classes: int) -> int:
    """Bound the patterns of trees with at most `n_leaves` leaves, whose nodes each choose among `n_splits` splits."""
    n_internal_nodes = n_leaves - 1
    n_splits = max(1, n_splits)  # with no split, the constant classifiers remain

    def compute_exact() -> int:
        n_shapes = math.comb(2 * n_internal_nodes, n_internal_nodes) // n_leaves
        return int(n_shapes * n_splits**n_internal_nodes * n_classes**n_leaves)

    n_bits = n_internal_nodes * math.log2(4 * n_splits) + n_leaves * math.log2(n_classes)  # Catalan(n) is at most 4^n
    return _compute_or_round_up(compute_exact, n_bits)


@insert_shared_docs
def linear(n_points: int, n_features: int, *, n_classes: int) -> int:
    """Count the patterns of linear classifiers with an intercept, such as logistic regressions and linear SVMs.

    With m points, p features and two classes the count is ``2 * sum(comb(m - 1, i) for i in range(p + 1))``. That is
    Cover's count for points in general position, and other points give fewer.

    With K > 2 classes, a point is right only if its label's score beats K - 1 others. Those are ``(K - 1) m`` linear
    tests on ``(K - 1)(p + 1)`` parameters, so the count is that of `vc` for so many points and that dimension.

    Parameters
    ----------
    n_points : int
        The number of points in the sample.
    n_features : int
        The number of features that the fit could use, without the intercept.
    n_classes : int
        The number of labels that there are.

    Returns
    -------
    $count

    Raises
    ------
    ValueError
        If an argument is below 1 or above 10**12, or the count would have over 2**28 bits.

    See Also
    --------
    of : The count of a fitted scikit-learn model, from its own features and labels.
    vc : Any class of a known VC dimension.

    Examples
    --------
    Lines in the plane can label four points in every way but the two forms of exclusive or:

    >>> import radc
    >>> radc.growth.linear(4, 2, n_classes=2)
    14
    """
    n_points, n_features = _check_sizes(n_points, n_features)
    n_other_classes = check_count("n_classes", n_classes, MAX_POINTS) - 1
    if n_other_classes == 1:
        return PatternCount.from_count(2 * _count_subsets(n_points - 1, n_features), n_points)
    return PatternCount.from_count(
        _count_subsets(n_other_classes * n_points, n_other_classes * (n_features + 1)), n_points
    )


@insert_shared_docs
def vc(n_points: int, dimension: int) -> int:
    """Count the patterns of a two-class family with a given Vapnik-Chervonenkis dimension.

    With m points and dimension d the count is ``sum(comb(m, i) for i in range(d + 1))``, by Sauer's lemma.

    Parameters
    ----------
    n_points : int
        The number of points in the sample.
    dimension : int
        The VC dimension, or any upper bound on it: the most points that the class can label in every possible way.

    Returns
    -------
    $count

    Raises
    ------
    ValueError
        If `n_points` is below 1 or above 10**12, `dimension` is negative, or the count would have over 2**28 bits.

    See Also
    --------
    linear : A smaller count for linear classifiers.

    Examples
    --------
    Intervals on a line have dimension 2:

    >>> import radc
    >>> radc.growth.vc(10, 2)
    56
    """
    n_points = check_count("n_points", n_points, MAX_POINTS)
    if (dimension := check_integer("dimension", dimension)) < 0:
        raise ValueError(f"dimension must be >= 0, got {format_integer(dimension)}")
    return PatternCount.from_count(_count_subsets(n_points, dimension), n_points)


def _check_sizes(n_points: int, n_features: int) -> tuple[int, int]:
    return check_count("n_points", n_points, MAX_POINTS), check_count("n_features", n_features, MAX_POINTS)


def _count_subsets(n_items: int, max_size: int) -> int:
    """Count the subsets of at most `max_size` of `n_items` items."""

    def compute_exact() -> int:
        total = term = 1
        for size in range(max_size):
            term = term * (n_items - size) // (size + 1)
            total += term
        return total

    if max_size >= n_items:
        return _compute_or_round_up(lambda: 1 << n_items, n_items)
    fraction = min(max(max_size, 1) / n_items, 0.5)  # the binary entropy bounds the sum
    n_bits = -n_items * (fraction * math.log(fraction) + (1 - fraction) * math.log1p(-fraction)) / math.log(2)
    return _compute_or_round_up(compute_exact, n_bits)


def _compute_or_round_up(compute_exact: Callable[[], int], n_bits: float) -> int:
    """Return `compute_exact()`, or a power of two above it if it is huge. `n_bits` bounds its base-2 logarithm."""
    if n_bits > _MAX_BITS:
        raise ValueError(
            f"this class has about 2**{n_bits:.3g} patterns, and radc counts up to 2**{_MAX_BITS}. Use a smaller "
            f"class, or {HELD_OUT_HINT}"
        )
    return compute_exact() if n_bits <= _MAX_EXACT_BITS else 2 << math.ceil(n_bits)
