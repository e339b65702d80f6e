"""The validated options of a bound."""

import math
from typing import Final, Literal, NamedTuple

from radc._pattern_count import PatternCount
from radc._typing import Alternative, Functions, Range, Seed

type Side = Literal[-1, 1]  # Below or above the sample mean. As a `direction`, it is the side that is better.
LOW: Final = -1
HIGH: Final = 1
SIDES: dict[Alternative, tuple[Side, ...]] = {"two-sided": (LOW, HIGH), "less": (HIGH,), "greater": (LOW,)}
NO_LIMITS = (-math.inf, math.inf)
NOT_FITTED = "no function was fitted, tuned or picked on these points"


def flip_side(side: Side) -> Side:
    return LOW if side == HIGH else HIGH


def get_limit(limits: Range, side: Side) -> float:
    low, high = limits
    return high if side == HIGH else low


class BoundOptions(NamedTuple):
    value_range: Range | None
    confidence_level: float
    delta: float  # The failure probability that this bound may use.
    alternative: Alternative
    n_resamples: int
    rng: Seed
    method: str  # The `method` argument, which may be "auto".
    autocorrelated: bool | None = False  # None enables the autocorrelation check.
    n_looks: int = 1  # A stream's bound holds at all its looks simultaneously, and `delta` is per look.
    functions: Functions | None = None  # How the functions were chosen, if the caller specified it.
    n_patterns: int | None = None  # The class's pattern count, if the functions are only some of its members.
    omit_missing: bool = False
    is_paired: bool = False  # The guarantee also depends on differences between functions.
    class_conditions: tuple[str, ...] | None = None  # The assumptions behind an implicit class's complexity.

    def widen_range(self, tolerance: float) -> BoundOptions:
        """Return the options for values that may exceed the range by the relative `tolerance`."""
        low, high = self.limits
        return self._replace(value_range=(low / (1 - tolerance), high / (1 - tolerance)))

    def with_delta(self, delta: float) -> BoundOptions:
        return self._replace(delta=delta)

    @property
    def sides(self) -> tuple[Side, ...]:
        return SIDES[self.alternative]

    @property
    def limits(self) -> Range:
        return self.value_range or NO_LIMITS

    @property
    def width(self) -> float:
        low, high = self.limits
        return high - low

    @property
    def needs_zero_one(self) -> bool:
        """Whether the values must be 0 or 1: a count from `radc.growth` is valid only for the 0/1 loss."""
        return isinstance(self.n_patterns, PatternCount)

    def get_counted_values(self, declared_range: Range | None) -> Range | None:
        """Return the two values whose occurrences the moments must count."""
        return (0.0, 1.0) if self.needs_zero_one else declared_range or self.value_range

    def describe_points(self, distribution: str = "i.i.d.") -> str:
        """Format the assumption on the points' `distribution` and range."""
        range_clause = (
            "" if self.value_range is None else " with values in [{:.15g}, {:.15g}]".format(*self.value_range)
        )
        return f"the points are {distribution}{range_clause}"
