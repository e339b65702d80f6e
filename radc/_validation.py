"""Validation of keyword options and optional dependencies. Each error names the argument and the rule."""

import importlib
import math
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from radc._pattern_count import PatternCount, format_integer
from radc._typing import Range, Seed

# Input limits. They are far above realistic sizes: a larger call would only exhaust memory or time.
MAX_FUNCTIONS = 10**9
MAX_POINTS = 10**12
MAX_SPARSE_POINTS = 2**31  # a point index must fit in int32
MAX_ORACLE_POINTS = 2**31  # one sign vector then takes 17 GB
MAX_DRAWS = 2**31  # also the limit on simulated samples
MAX_LOOKS = 10**6
MAX_WORKERS = 4096


def import_optional(module: str, extra: str, needed_by: str) -> Any:
    """Import `module`, or raise an ImportError that names the `extra` and the feature `needed_by`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{needed_by} needs {package}, which is in the extra radc[{extra}]. Install it with: pip install {package}"
        ) from error


def check_flag(name: str, value: object) -> bool:
    if type(value) is not bool and not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_callable(name: str, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be a function, got {type(function).__name__}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_integer(name: str, value: Any) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    return int(value)


def check_non_negative(name: str, value: float) -> float:
    if (number := check_number(name, value)) < 0:
        raise ValueError(f"{name} must be >= 0, got {number}")
    return number


def check_count(name: str, value: object, max_count: int = MAX_DRAWS) -> int:
    count = value if type(value) is int else check_integer(name, value)
    if not 1 <= count <= max_count:
        raise ValueError(f"{name} must be at least 1 and at most {max_count}, got {format_integer(count)}")
    return count


def check_patterns(n_patterns: Any, n_points: int) -> int:
    """Validate that `n_patterns` is a positive integer. A PatternCount must cover `n_points`, and keeps its type."""
    count = n_patterns if isinstance(n_patterns, PatternCount) else check_integer("n_patterns", n_patterns)
    if isinstance(count, PatternCount) and count.n_points < n_points:
        raise ValueError(
            f"n_patterns was counted for {count.n_points} points, but there are {n_points}: count it again for "
            "these (and check axis)"
        )
    if count < 1:
        raise ValueError(f"n_patterns must be at least 1, got {format_integer(count)}")
    return count


def check_workers(workers: object) -> int | None:
    if workers is None:
        return None
    count = check_integer("workers", workers)
    if not 1 <= count <= MAX_WORKERS and count != -1:
        raise ValueError(f"workers must be from 1 to {MAX_WORKERS}, or None or -1 for every core; got {count}")
    return count


def check_number(name: str, value: Any) -> float:
    if type(value) not in (float, int) and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    if abs(value) > sys.float_info.max if isinstance(value, int) else not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    return float(value)


def check_rng(rng: Seed) -> Seed:
    """Validate `rng`. None and integer seeds are returned as is, since a Generator costs more than a small call."""
    if rng is None or (type(rng) is int and rng >= 0):
        return rng
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        error_type = TypeError if isinstance(error, TypeError) else ValueError
        raise error_type(f"rng must be a seed that numpy.random.default_rng takes, got {rng!r}: {error}") from None


def compute_delta(confidence_level: object) -> float:
    """Validate `confidence_level`, and return the failure probability `1 - confidence_level`."""
    confidence = check_number("confidence_level", confidence_level)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence_level must lie strictly between 0 and 1, such as 0.95; got {confidence}")
    if confidence < 0.5:
        raise ValueError(
            f"confidence_level must be at least 0.5, got {confidence}. You probably meant delta, the probability of "
            f"failure: pass confidence_level={1 - confidence:.15g}"
        )
    return 1 - confidence


def check_range(value_range: Any) -> Range:
    """Return `value_range` as validated floats. Either limit may be infinite, which `require_finite` rejects."""
    try:
        first, second = value_range
    except TypeError, ValueError:
        raise TypeError(f"value_range must be a pair (low, high), got {value_range!r}") from None
    low = -math.inf if first == -math.inf else check_number("the lower limit of value_range", first)
    high = math.inf if second == math.inf else check_number("the upper limit of value_range", second)
    # Integers beyond 2^53 round outward, so the range never shrinks.
    if abs(low) >= 2**53 and isinstance(first, Integral) and low > int(first):
        low = math.nextafter(low, -math.inf)
    if abs(high) >= 2**53 and isinstance(second, Integral) and high < int(second):
        high = math.nextafter(high, math.inf)
    if low > high or (high - low == math.inf and math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"value_range must have low <= high and a width that float64 holds, got {value_range!r}")
    return low, high


def require_range(value_range: Range | None) -> Range:
    if value_range is None or value_range == (-math.inf, math.inf):
        raise ValueError(
            "value_range is required: give the (low, high) that every value was known to lie in before the "
            "data were seen. The data's own minimum and maximum would void the guarantee. If no range is known, "
            'bounds, best_of and beats take method="sign-flip", whose guarantee is only asymptotic'
        )
    return value_range


def require_finite(value_range: Range | None, needed_by: str, hint: str = "") -> Range:
    low, high = require_range(value_range)
    if high - low == math.inf:
        raise ValueError(f"value_range must have two finite limits for {needed_by}, got {value_range}{hint}")
    return low, high
