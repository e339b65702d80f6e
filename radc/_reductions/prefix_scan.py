"""Draws and pattern counts for thresholds, stumps and intervals, whose functions select a range of a sorted feature.

The features are the matrix's rows. See "Built-in classes" in docs/kernels.md.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from radc import _kernels, _tuning
from radc._engine.dispatch import load_rows, run_reductions, split_row_batches
from radc._engine.reduction import FusedReduction, split_range
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.matrix import BOOL_RANGE, Argument, to_relative_slice
from radc._reductions.draws import Draws
from radc._reductions.invalid_entries import raise_non_finite
from radc._reductions.signs import ROUND_DRAWS, RandomSigns
from radc._typing import Array


class FeatureSorter:
    """Sorts the features in batches. A lazy matrix that fits one batch is cached, and so computed once."""

    def __init__(
        self, features: Matrix, context: ExecutionContext, fused_reductions: Sequence[FusedReduction] = ()
    ) -> None:
        self.features = features
        self._context = context
        self._fused_reductions = fused_reductions
        self._cached: Matrix | None = None
        self._feature_counts: Counter[int] = Counter()  # The number of features with each number of distinct values.

    def visit_batches(self, visit: Callable[[range, Array, Array], None]) -> None:
        """Call `visit(rows, orders, is_boundary)` for each batch of features.

        The first call also runs the fused reductions.
        """
        reductions = [fused.reduction for fused in self._fused_reductions]
        results: list[Any] = []
        feature_counts: Counter[int] = Counter()
        for loaded_rows in split_row_batches(self.features):
            loaded = self._cached or load_rows(self.features, loaded_rows)
            if loaded_rows == self.features.rows:
                self._cached = loaded
            for rows in split_range(loaded_rows, max(1, _tuning.SCANNED_ENTRIES // loaded.n_points)):
                batch = _sort_features(loaded, rows, self._context) or raise_non_finite(self.features, self._context)
                feature_counts.update(batch[1].sum(axis=1).tolist())
                visit(rows, *batch)
            if reductions:
                partials = run_reductions(
                    loaded,
                    reductions,
                    ExecutionContext(self._context.requested_workers, parent_token=self._context.token),
                )
                if results:
                    partials = [
                        reduction.merge_results(result, partial)
                        for reduction, result, partial in zip(reductions, results, partials, strict=True)
                    ]
                results = partials
            del loaded  # free this batch before the next is computed
        fused_reductions, self._fused_reductions = self._fused_reductions, ()
        for fused, result in zip(fused_reductions, results, strict=True):
            fused.callback(result)
        self._feature_counts = feature_counts

    def count_patterns(self, name: str) -> int:
        """Bound the number of patterns of class `name`. This sorts the features unless `visit_batches` already has.

        See "The counting bound" in docs/proofs.md.
        """
        if not self._feature_counts:
            self.visit_batches(lambda rows, orders, is_boundary: None)
        counts = self._feature_counts.items()
        if name == "intervals":
            return 1 + sum(n_features * math.comb(n_distinct + 1, 2) for n_distinct, n_features in counts)
        n_cuts = sum(n_features * (n_distinct - 1) for n_distinct, n_features in counts)
        return 2 + (2 * n_cuts if name == "stumps" else n_cuts)


def sample_scan_draws(
    name: str, sorter: FeatureSorter, absolute: bool, signs: RandomSigns, context: ExecutionContext, draws: range
) -> Draws:
    features = sorter.features
    n_points = features.n_points
    sums = np.zeros((2, len(draws)))

    def scan_batch(rows: range, orders: Array, is_boundary: Array) -> None:
        for batch in split_range(draws, ROUND_DRAWS):
            kernel = _kernels.active.PrefixScan(
                orders, is_boundary, signs.generate_codes(batch, features.points), len(batch), name
            )
            batch_sums = sums[:, to_relative_slice(batch, draws)]
            with context.scale_progress(len(rows) / features.n_functions * len(batch) / len(draws)):
                np.maximum(batch_sums, context.run_kernel(kernel), out=batch_sums)

    context.start_stage("sampling")
    sorter.visit_batches(scan_batch)
    # McDiarmid's inequality over the signs, as for the explicit matrix, in which each column has a 0 and a 1.
    subgaussian_sigma = (1 if absolute else 0.5) / math.sqrt(n_points)
    return Draws(_kernels.active.compute_draws(sums, absolute, n_points, 1), subgaussian_sigma, BOOL_RANGE)


def compute_ranks(sorter: FeatureSorter) -> Array:
    """Return each point's dense rank in each feature, for up to 255 points. Ranks and values define the same class."""
    ranks = np.empty((sorter.features.n_functions, sorter.features.n_points), np.uint8)

    def store_ranks(rows: range, orders: Array, is_boundary: Array) -> None:
        np.put_along_axis(
            ranks[rows.start : rows.stop], orders, is_boundary.cumsum(axis=1, dtype=np.uint8) - is_boundary, axis=1
        )

    sorter.visit_batches(store_ranks)
    return ranks


def list_patterns(name: str, ranks: Array) -> Matrix:
    """Return a matrix with a row for each function of class `name`, evaluated on `ranks`.

    Rows are generated as they are read, and some may repeat.
    """
    n_points = ranks.shape[1]
    # A function is 1 where start <= rank < stop.
    starts, stops = np.triu_indices(int(ranks.max()) + 2)
    is_threshold = stops == stops[-1]
    is_member = {"thresholds": is_threshold, "stumps": is_threshold | (starts == 0), "intervals": starts <= stops}[name]
    starts = starts[is_member, None].astype(np.uint8)
    stops = stops[is_member, None].astype(np.uint8)
    functions = range(len(ranks) * len(starts))

    def read_patterns(rows: slice, points: slice) -> Array:
        selected_rows = functions[rows]
        feature, pattern = np.divmod(
            np.arange(selected_rows.start, selected_rows.stop, selected_rows.step), len(starts)
        )
        point_ranks = ranks[feature, points]
        return (starts[pattern] <= point_ranks) & (point_ranks < stops[pattern])

    return Matrix(Argument(name), (len(functions), n_points), np.dtype(bool), read_patterns)


def _sort_features(features: Matrix, rows: range, context: ExecutionContext) -> tuple[Array, Array] | None:
    """Return the argsort of each of `rows`, and a mask of the last element of each group of ties in that order.

    Return None if a value is not finite.
    """
    values = features.read_dense(rows, features.points)
    orders = np.empty(values.shape, np.int64)
    is_boundary = np.ones(values.shape, np.uint8)
    kind: Literal["stable", "quicksort"] = "stable" if values.itemsize == 1 else "quicksort"  # a radix sort for bytes

    def sort_batch(indices: range) -> bool:
        batch = slice(indices.start, indices.stop)
        unsorted = np.ascontiguousarray(values[batch])
        orders[batch] = unsorted.argsort(kind=kind)
        ascending = np.sort(unsorted, kind=kind)  # faster than indexing by `orders`
        is_boundary[batch, :-1] = ascending[:, 1:] != ascending[:, :-1]
        return bool(np.isfinite(ascending[:, [0, -1]]).all())  # NaN is sorted last

    is_finite: list[bool] = []
    batches = list(split_range(range(len(rows)), max(1, _tuning.SORTED_ENTRIES // features.n_points)))
    n_threads = min(len(batches), context.count_threads(30 * values.size, 24 * features.n_points))
    context.map_in_order(sort_batch, batches, is_finite.append, n_threads)
    return (orders, is_boundary) if all(is_finite) else None
