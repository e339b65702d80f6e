"""Checks on row and column labels.

Point labels can reveal a time index, or duplicates, as when repeated evaluations on the same items are stacked. Entries
are matched by position, so two labeled inputs are rejected if their labels contradict that alignment.
"""

import contextlib
import datetime
import re
import warnings
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
lazy import pandas

from radc._inputs.arrays import is_instance
from radc._typing import Array

TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def is_time_index(labels: Any) -> bool:
    """Return whether `labels`, or one of their levels, are dates, times, durations or periods.

    The type of the first non-missing label is tested, since these dtypes differ among containers and backends.
    """
    if labels is None:
        return False
    for index in range(len(labels)):  # iterating an Index would convert all of it
        if not _is_missing_label(label := labels[index]):
            return _is_time_label(label)
    return False


def _is_missing_label(label: Any) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_missing_label, label)) and not _is_time_label(label)
    return label is None or (isinstance(label, float) and label != label) or type(label).__name__ == "NAType"


def _is_time_label(label: Any) -> bool:
    if isinstance(label, (int, str)):
        return False
    if isinstance(label, tuple):
        return any(map(_is_time_label, label))
    if is_instance(label, "pandas", "Interval"):
        return _is_time_label(label.left)
    return (
        isinstance(label, TIME_TYPES)
        or is_instance(label, "pandas", "Period")
        or is_instance(label, "cftime", "datetime")
    )


def list_grouping_keys(labels: Sequence[Hashable]) -> list[Sequence[Hashable]]:
    """Return each point's key for each grouping that `list_label_orders` tries."""
    levels = _split_levels(labels) if isinstance(labels[0], tuple) else [labels]
    if len(levels) == 1:
        return levels
    return [list(zip(*levels[:omitted], *levels[omitted + 1 :], strict=True)) for omitted in range(len(levels))]


def list_label_orders(labels: Any) -> list[Array]:
    """Return one permutation of the points for each grouping by duplicate `labels`.

    `labels` is a pandas Index, any other sequence, or None. One level of a MultiIndex may only number the repetitions,
    so each level is omitted in turn.
    """
    if labels is None or isinstance(labels, range) or (getattr(labels, "nlevels", 0) == 1 and labels.is_unique):
        return []
    if isinstance(labels, list | tuple) and not isinstance(labels[0], tuple) and len(set(labels)) == len(labels):
        return []
    levels = [_factorize_labels(level) for level in _split_levels(labels)]
    if any(codes.max() == len(codes) - 1 for codes in levels):  # one level is already unique
        return []
    if len(levels) == 1:
        return [_sort_by_codes(levels)]
    return [_sort_by_codes(levels[:omitted] + levels[omitted + 1 :]) for omitted in range(len(levels))]


def _sort_by_codes(levels: list[Array]) -> Array:
    """Return `np.lexsort(levels)` for non-negative codes. NumPy uses a radix sort only for keys of up to 16 bits."""
    return np.lexsort(
        [
            (codes >> shift).astype(np.uint16)
            for codes in levels
            for shift in range(0, int(codes.max()).bit_length() or 1, 16)
        ]
    )


def _split_levels(labels: Any) -> list[Any]:
    if hasattr(labels, "nlevels"):
        return [labels.get_level_values(level) for level in range(labels.nlevels)]
    lengths = {len(label) if isinstance(label, tuple) else 0 for label in labels}
    return list(zip(*labels, strict=True)) if len(lengths) == 1 and lengths != {0} else [labels]


def _factorize_labels(labels: Any) -> Array:
    """Encode `labels` as integers from 0, in order of first appearance, since they may not be sortable."""
    if hasattr(labels, "factorize"):
        return np.asarray(labels.factorize(use_na_sentinel=False)[0])
    code_by_label: dict[Any, int] = {}
    return np.array([code_by_label.setdefault(label, len(code_by_label)) for label in labels])


# pandas infers no format for a two-digit year, and then parses each label separately, which is 100 times slower.
SHORT_YEAR_PATTERN = re.compile(
    r"\w{1,3}(?P<separator>[-/. ])\w{1,3}(?P=separator)\d\d(?P<time> \d\d?(:\d\d){1,2}(?P<am_pm> [AP]M)?)?"
)
SHORT_YEAR_FORMATS = ("%m %d %y", "%d %m %y", "%y %m %d", "%d %b %y", "%b %d %y", "%y %b %d")


def get_index(vector: Any) -> Any:
    """Return the index of `vector` if it is a pandas Series or a 1-D DataArray, and otherwise None."""
    if is_instance(vector, "xarray", "DataArray") and vector.ndim == 1:
        return vector.indexes.get(vector.dims[0])
    return vector.index if is_instance(vector, "pandas", "Series") else None


def get_row_names(rows: Sequence[Any]) -> list[Hashable] | None:
    """Return the name of each vector in `rows`, or its index if it is unnamed. Return None if all are unnamed."""
    names = [getattr(row, "name", None) if _has_user_name(row) else None for row in rows]
    is_named = [name is not None and not (isinstance(name, str) and name == "") for name in names]
    if not any(is_named):
        return None
    return [name if is_named[row_index] else row_index for row_index, name in enumerate(names)]


def _has_user_name(row: Any) -> bool:
    """Return whether `row` has a `name` attribute that users set. The name of a Dask array is a hash."""
    return hasattr(row, "name") and not is_instance(row, "dask.array", "Array")


def get_shared_index(rows: Sequence[Any], name: str) -> Any:
    """Return the index that all labeled vectors in `rows` share, or None if none is labeled."""
    labeled = ((row_index, get_index(row)) for row_index, row in enumerate(rows) if hasattr(row, "name"))
    indexes = {row_index: index for row_index, index in labeled if index is not None}
    first = min(indexes, default=0)
    for row_index, index in indexes.items():
        if not index.equals(indexes[first]):
            raise ValueError(
                f"{name}[{first}] and {name}[{row_index}] have indexes that differ, in order or in labels: "
                f"align them first, as with pandas.concat({name}, axis=1)"
            )
    return indexes.get(first)


def require_aligned(index: Any, names: Any, subject: str) -> None:
    """Raise ValueError if the pandas `index` contradicts positional alignment with the labels `names`.

    Either is None if its input is unlabeled. `subject` starts the error message.
    """
    if index is None or names is None:
        return
    if _has_label_conflict(index, names if isinstance(names, pandas.Index) else pandas.Index(names)):
        raise ValueError(
            f"{subject} in another order, or shifted, based on its labels: align them first, as with .reindex(), or "
            "pass its .to_numpy() to match them by position"
        )


def _has_label_conflict(first: Any, second: Any) -> bool:
    if first.dtype == second.dtype and first.equals(second):
        return False
    first_numbers = _to_numeric_index(first)
    second_numbers = _to_numeric_index(second)
    positions = pandas.RangeIndex(len(first))
    for default, other in ((first_numbers, second_numbers), (second_numbers, first_numbers)):
        if default is not None and default.equals(positions):
            # A default index conflicts only with consecutive numbers that are permuted or shifted.
            is_consecutive = other is not None and float(other.max()) - float(other.min()) == len(other) - 1
            return bool(is_consecutive and abs(other.min()) < len(other) and not other.equals(positions))
    if first_numbers is not None and second_numbers is not None:
        if first_numbers.equals(second_numbers):
            return False
        if first_numbers.isin(second_numbers).any():
            return True
    if first.dtype.kind == second.dtype.kind == "O" and first.tolist() == second.tolist():  # faster than parsing
        return False
    if (dates_match := _compare_as_dates(first, second)) is not None:
        return not dates_match
    if first.nlevels == second.nlevels > 1 and set(first) != set(second):
        return any(
            _has_label_conflict(first.get_level_values(k), second.get_level_values(k)) for k in range(first.nlevels)
        )
    # Compare as strings, since a round trip through a text file converts labels to strings.
    first_strings, second_strings = list(map(str, first)), list(map(str, second))
    return first_strings != second_strings and not (
        set(first_strings).isdisjoint(second_strings) and set(first).isdisjoint(second)
    )


def _to_numeric_index(labels: Any) -> Any:
    """Convert `labels` to a numeric Index, even from objects, strings or categories. Return None on failure."""
    if labels.nlevels > 1 or labels.dtype.kind in "bmM":
        return None
    try:
        numbers = pandas.to_numeric(labels.to_numpy())
    except ValueError, TypeError:
        return None
    return pandas.Index(numbers) if numbers.dtype.kind in "iuf" else None


def _compare_as_dates(first: Any, second: Any) -> bool | None:
    """Return whether any date parse of `first` equals one of `second`, or None if either has no parse."""
    if hasattr(second, "to_period") or hasattr(second, "asfreq"):  # parse the non-date index lazily
        first, second = second, first
    first_parses = list(_parse_dates(first))
    if not first_parses:
        return None
    result = None
    for second_dates in _parse_dates(second):
        if any(_has_equal_dates(first_dates, second_dates) for first_dates in first_parses):
            return True
        result = False
    return result


def _parse_dates(labels: Any) -> Iterator[Any]:
    """Yield each valid parse of `labels` as a PeriodIndex or DatetimeIndex."""
    if isinstance(labels, (pandas.PeriodIndex, pandas.DatetimeIndex)):
        yield labels
        return
    if labels.nlevels > 1 or (labels.dtype.kind in "biuf" and len(str(labels[0])) != len("20240131")):
        return
    strings = labels.astype(str)
    for options in _list_parsing_options(str(labels[0])):
        dates = None
        with contextlib.suppress(ValueError, TypeError), warnings.catch_warnings(action="ignore"):
            dates = pandas.to_datetime(strings, **options)
        if dates is not None:
            yield dates


def _list_parsing_options(example: str) -> list[dict[str, Any]]:
    """Return the sets of `pandas.to_datetime` keywords to try on labels formatted like `example`."""
    match = SHORT_YEAR_PATTERN.fullmatch(example)
    if match is None:
        return [{}, {"dayfirst": True}, {"utc": True}]
    time = ""
    if match["time"]:
        minute_format = "%M:%S" if match["time"].count(":") == 2 else "%M"
        time = f" %I:{minute_format} %p" if match["am_pm"] else f" %H:{minute_format}"
    return [{"format": date_format.replace(" ", match["separator"]) + time} for date_format in SHORT_YEAR_FORMATS]


def _has_equal_dates(first: Any, second: Any) -> bool:
    """Return whether `first` and `second` hold the same instants, or the same local times.

    Local times are compared at the period frequency if either is a PeriodIndex, and otherwise by day.
    """
    in_utc, local = (
        [getattr(dates, convert)(None) if getattr(dates, "tz", None) else dates for dates in (first, second)]
        for convert in ("tz_convert", "tz_localize")
    )
    if in_utc[0].equals(in_utc[1]) or local[0].equals(local[1]):
        return True
    frequency = next((dates.freq for dates in local if hasattr(dates, "asfreq")), "D")
    first, second = (
        dates.asfreq(frequency) if hasattr(dates, "asfreq") else dates.to_period(frequency) for dates in local
    )
    return bool(first.equals(second) and first.is_unique)
