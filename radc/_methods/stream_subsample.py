"""The points that a Stream stores for the autocorrelation check. All classes here are immutable."""

import bisect
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from radc._inputs import Matrix
from radc._inputs.labels import list_grouping_keys, list_label_orders
from radc._reductions.autocorrelation import MAX_CHECKED_POINTS, Subsample, gather_points, select_checked_rows
from radc._typing import Array


class StoredPoints(NamedTuple):
    """The checked functions' values at up to MAX_CHECKED_POINTS points."""

    batches: tuple[Array, ...] = ()
    indices: tuple[int, ...] = ()  # Each point's index in the stream.
    labels: tuple[Hashable, ...] = ()

    @property
    def remaining_capacity(self) -> int:
        return MAX_CHECKED_POINTS - len(self.indices)

    def append_points(self, values: Array, indices: Sequence[int], labels: Sequence[Hashable]) -> StoredPoints:
        return StoredPoints((*self.batches, values), (*self.indices, *indices), (*self.labels, *labels))

    def select_points_before(self, look: int) -> tuple[list[Array], tuple[Hashable, ...]]:
        """Return the values (as a list for `np.hstack`) and the labels of the points with an index below `look`."""
        count = bisect.bisect_left(self.indices, look)
        return [np.hstack(self.batches)[:, :count]] if count else [], self.labels[:count]


class RepeatedLabels(NamedTuple):
    """For one grouping of the labels: the keys of the first points, and later points that repeat one of them."""

    keys: frozenset[Hashable]
    points: StoredPoints = StoredPoints()


class StreamSubsample(NamedTuple):
    """The first points of a stream, and later points that repeat their labels."""

    first: StoredPoints = StoredPoints()
    repeats: tuple[RepeatedLabels, ...] = ()  # Empty until `first` is full, and if any of its points has no label.

    @property
    def stores(self) -> list[StoredPoints]:
        return [self.first, *(repeats.points for repeats in self.repeats)]

    def has_points_in(self, indices: range) -> bool:
        return any(
            bisect.bisect_left(store.indices, indices.start) < bisect.bisect_left(store.indices, indices.stop)
            for store in self.stores
        )

    def is_complete_at(self, look: int) -> bool:
        """Return whether a check at `look` sees every point that will ever be stored."""
        return all(not store.remaining_capacity and store.indices[-1] < look for store in self.stores)

    def append_batch(self, batch: Matrix, first_index: int) -> StreamSubsample:
        """Store those points of `batch` that the check needs. `first_index` is the stream index of its first point."""
        rows = select_checked_rows(batch)
        names = batch.point_names
        first, repeats = self
        leading = batch.points[: first.remaining_capacity]
        if leading:
            indices = range(first_index, first_index + len(leading))
            labels = () if names is None else names[: len(leading)]
            first = first.append_points(np.array(batch.read_dense(rows, leading)), indices, labels)
            if len(first.labels) == MAX_CHECKED_POINTS:
                repeats = tuple(RepeatedLabels(frozenset(keys)) for keys in list_grouping_keys(first.labels))
        if names is None or not any(group.points.remaining_capacity for group in repeats):
            return StreamSubsample(first, repeats)

        labels = names.tolist() if hasattr(names, "tolist") else list(names)
        updated = list(repeats)
        for grouping, (group, keys) in enumerate(zip(repeats, list_grouping_keys(labels), strict=False)):
            is_repeat = map(group.keys.__contains__, keys[len(leading) :])
            matches = itertools.compress(batch.points[len(leading) :], is_repeat)
            points = np.fromiter(itertools.islice(matches, group.points.remaining_capacity), np.int64)
            if len(points):
                values = gather_points(batch, rows, points)
                stored = group.points.append_points(
                    values, (first_index + points).tolist(), [labels[i] for i in points]
                )
                updated[grouping] = group._replace(points=stored)
        return StreamSubsample(first, tuple(updated))

    def iterate_subsamples(self, rows: range, look: int) -> Iterator[Subsample]:
        """Yield the points before `look`: the first ones in their own order, and then all of them sorted by label."""
        [values], labels = self.first.select_points_before(look)
        yield Subsample(rows, values, None, 1)
        if len(self.first.labels) < len(self.first.indices):
            return
        for store in [group.points for group in self.repeats] or [StoredPoints()]:
            later_values, later_labels = store.select_points_before(look)
            for order in list_label_orders(labels + later_labels):
                yield Subsample(rows, np.hstack([values, *later_values])[:, order], None, 1, is_sorted_by_label=True)
