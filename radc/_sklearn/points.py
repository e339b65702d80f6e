"""Validate the points of a fitted scikit-learn classifier, and count the ways in which a tree can split them."""

from typing import Any

import numpy as np
lazy from scipy.sparse import issparse
lazy from sklearn import config_context  # type: ignore[import-untyped]
lazy from sklearn.preprocessing import OrdinalEncoder  # type: ignore[import-untyped]
lazy from sklearn.utils import _safe_indexing, check_array  # type: ignore[import-untyped]
lazy from sklearn.utils.validation import validate_data  # type: ignore[import-untyped]

from radc._inputs.arrays import build_ragged_error
from radc._tuning import SORT_BLOCK_ENTRIES
from radc._typing import Array


def check_points(model: Any, points: Any) -> int:
    """Return the number of `points`. Raise ValueError if their features differ from those of `model`."""
    try:
        shape = np.shape(points)
    except ValueError as error:
        raise build_ragged_error("points") from error
    if len(shape) != 2 or shape[0] == 0:
        raise ValueError(
            "points must be an integer, or 2-D with a row for each point and at least one row; got "
            f"{type(points).__name__} of shape {tuple(shape)}"
        )
    try:
        validate_data(model, points, reset=False, skip_check_array=True)
    except ValueError as error:
        raise ValueError(f"points must have the features that model was fitted on. {error}") from None
    return int(shape[0])


def count_splits(points: Any, categorical_indices: list[int]) -> int:
    """Count the partitions of `points` into two non-empty sets that a tree node can make, summed over the features."""
    with config_context(array_api_dispatch=False):  # trees compute in NumPy
        if not categorical_indices:
            return _count_numeric_splits(points)
        if not hasattr(points, "shape"):
            points = np.asarray(points, object)  # as in predict, so that numbers beside text stay numbers
        # The model's own encoder would merge unseen categories with the missing value, but its class separates them.
        encoder = OrdinalEncoder().fit(_safe_indexing(points, categorical_indices, axis=1))
        n_splits = sum(count_categorical_splits(len(categories)) for categories in encoder.categories_)
        if numeric_indices := sorted(set(range(points.shape[1])) - set(categorical_indices)):
            n_splits += _count_numeric_splits(_safe_indexing(points, numeric_indices, axis=1))
        return n_splits


def count_categorical_splits(n_values: int) -> int:
    """Count the partitions of `n_values` >= 1 distinct values into two non-empty sets.

    This also applies to the random splitter. Its hash has only 2**32 seeds, but it hashes ordinal codes, which are
    fitted on the points, so the seeds do not index a fixed class.
    """
    return (1 << (n_values - 1)) - 1


def _count_numeric_splits(points: Any) -> int:
    """Count the splits of numeric features, after the conversion to float32 that a tree's `predict` applies."""
    values = check_array(
        points.copy() if issparse(points) else points,  # SciPy's conversions sum duplicate entries in place
        dtype=np.float32,
        accept_sparse="csr",
        ensure_all_finite="allow-nan",
        input_name="points",
    )
    if issparse(values):  # a DataFrame of sparse columns also converts to CSR
        return _count_sparse_splits(values)
    block_width = max(1, SORT_BLOCK_ENTRIES // len(values))
    starts = range(0, values.shape[1], block_width)
    return sum(_count_dense_splits(values[:, start : start + block_width]) for start in starts)


def _count_dense_splits(values: Array) -> int:
    features = values.T.copy()
    features.sort()  # NaN sorts last, and compares false
    n_thresholds = np.count_nonzero(features[:, 1:] > features[:, :-1], axis=1)
    is_partly_missing = np.isnan(features[:, -1]) & ~np.isnan(features[:, 0])
    # Missing values can go to either side of each threshold, or be split from all the other values.
    return int(np.where(is_partly_missing, 2 * n_thresholds + 1, n_thresholds).sum())


def _count_sparse_splits(values: Any) -> int:
    """Count the splits of a float32 CSR matrix, which is modified in place."""
    n_entries = values.nnz
    values.sum_duplicates()
    if values.nnz != n_entries:
        raise ValueError(
            "points has duplicate sparse entries, which SciPy sums and a tree does not: call points.sum_duplicates() "
            "before predict and radc.growth.of"
        )
    if np.isnan(values.data).any():
        raise ValueError("points is sparse and contains NaN, which a tree accepts only in dense input")
    values.eliminate_zeros()
    keys = values.indices.astype(np.int64)  # the feature index, then the bits of the value
    keys <<= 32
    keys |= values.data.view(np.uint32)
    keys.sort()
    n_distinct_nonzeros = np.count_nonzero(keys[1:] != keys[:-1]) + (keys.size > 0)
    # A feature has one threshold for each distinct nonzero value, or one fewer if it has no zero.
    return int(n_distinct_nonzeros - np.count_nonzero(np.bincount(values.indices) == values.shape[0]))
