"""The interface of a method for a fixed list."""

from typing import Protocol

from radc._methods.fixed_list.marginal_tests import MarginalTests
from radc._methods.options import BoundOptions
from radc._methods.protocols import Method
from radc._methods.sample_statistics import MatrixStatistics


class FixedListMethod(Method, Protocol):
    """A method that tests each function separately, and is valid only for a list that was fixed in advance."""

    def build_tests(self, statistics: MatrixStatistics, options: BoundOptions, /) -> MarginalTests:
        """Build a test of each function's mean from `statistics`."""

    def build_paired_tests(
        self, differences: MatrixStatistics, max_difference: float, options: BoundOptions, /
    ) -> MarginalTests:
        """Build a test of each row's mean in `differences`, whose absolute values are at most `max_difference`."""

    def validate_pairing(self, options: BoundOptions, needed_by: str, /) -> None:
        """Raise ValueError, naming the feature `needed_by`, if differences cannot be tested under `options`."""

    def validate_rows(self, statistics: MatrixStatistics, options: BoundOptions, /) -> None:
        """Raise ValueError if the method is unreliable on these rows. Calls that test only differences need this."""
