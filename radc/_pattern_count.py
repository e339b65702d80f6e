"""The integer type that `radc.growth` returns."""

import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any


class PatternCount(int):
    """A count from `radc.growth`. It is valid only for the 0/1 loss, on up to `n_points` points.

    Its sum or product with another count, or with a non-negative integer, is also a PatternCount.
    """

    n_points: int
    # Between the priorities of NumPy scalars and arrays, so that a scalar left operand defers to this class.
    __array_priority__ = -1.0

    @classmethod
    def from_count(cls, count: int, n_points: int) -> PatternCount:
        tagged = cls(count)
        tagged.n_points = n_points
        return tagged

    def __repr__(self) -> str:
        return format_integer(self)

    def _apply_operation(self, operation: Callable[[Any, Any], Any], other: Any) -> Any:
        if not isinstance(other, Integral):
            return operation(int(self), other)
        result = operation(int(self), int(other))
        if int(other) < 0:
            return result
        n_points = min(self.n_points, other.n_points) if isinstance(other, PatternCount) else self.n_points
        return PatternCount.from_count(result, n_points)

    def __add__(self, other: Any) -> Any:
        return self._apply_operation(operator.add, other)

    def __mul__(self, other: Any) -> Any:
        return self._apply_operation(operator.mul, other)

    __radd__ = __add__
    __rmul__ = __mul__


def _wrap_int_operation(operation: Callable[[Any, Any], Any], is_reflected: bool) -> Callable[[int, Any], Any]:
    return lambda count, other: operation(other, int(count)) if is_reflected else operation(int(count), other)


# NumPy scalars defer these operations too, and the methods of `int` would return NotImplemented for them.
for _name in ("sub", "truediv", "floordiv", "mod", "pow"):
    setattr(PatternCount, f"__r{_name}__", _wrap_int_operation(getattr(operator, _name), is_reflected=True))
for _name in ("lt", "le", "eq", "ne", "ge", "gt"):
    setattr(PatternCount, f"__{_name}__", _wrap_int_operation(getattr(operator, _name), is_reflected=False))


def format_integer(number: int) -> str:
    """Format `number` in decimal, or as a power of 2 if it is huge, since Python limits `str` to 4,300 digits."""
    return int.__repr__(number) if number.bit_length() < 2000 else f"about {'-' * (number < 0)}2**{number.bit_length()}"
