"""The interface of a method, and the result fields that follow from it.

A method is a module that defines a protocol's members, without `self`. It implements `ProvedMethod`,
`fixed_list.protocol.FixedListMethod` or both, and mypy checks this at its entry in `registry.METHODS`.
"""

from typing import Any, NamedTuple, Protocol

from radc._methods.intervals import Endpoints
from radc._methods.options import BoundOptions, Side
from radc._methods.sample_statistics import MatrixStatistics, SampleStatistics
from radc._reductions.sums import Objective


class Assumptions(NamedTuple):
    assumption: str  # The clause that follows "provided that" in a printed result.
    notes: tuple[str, ...] = ()


class Method(Protocol):
    """The members that both protocols share."""

    @property
    def NAME(self) -> str:
        """The `method` attribute of a result."""

    @property
    def PROVED(self) -> bool:
        """Whether the guarantee holds at any sample size. If so, the method must implement `ProvedMethod`."""

    @property
    def REQUIRED_OBJECTIVE(self) -> Objective | None:
        """The objective of the complexity that the statistics must include, if any."""

    def validate_options(self, options: BoundOptions, n_points: int, /) -> None:
        """Raise ValueError if `options` or `n_points` is unsupported. This runs before the data are read."""

    def describe_assumptions(self, options: BoundOptions, /) -> Assumptions:
        """Return the assumptions of the guarantee under `options`."""

    def compute_endpoints(self, statistics: MatrixStatistics, options: BoundOptions, /) -> Endpoints:
        """Return simultaneous confidence limits for all true means, on each of `options.sides`."""


class ProvedMethod(Method, Protocol):
    """A finite-sample method for independent points, whose endpoints do not need the matrix.

    To accept a Complexity or a built-in class, it also defines `compute_deviation_from_complexity` and
    `compute_excess_from_complexity`. Both take an `Estimate` and the options, and return the bound. To use the
    pattern count of a built-in 0/1 class, it defines `compute_deviation_from_count`, which takes `ClassStatistics`.
    """

    def compute_endpoints(self, statistics: SampleStatistics, options: BoundOptions, /) -> Endpoints: ...

    def compute_deviation_bound(self, statistics: SampleStatistics, options: BoundOptions, /) -> float:
        """Bound the maximum distance from a sample mean to its true mean, on `options.sides`."""

    def compute_excess_bound(
        self, statistics: MatrixStatistics, options: BoundOptions, best_index: int, direction: Side, /
    ) -> float:
        """Bound the excess risk of row `best_index`, which has the best sample mean in `direction`."""


def build_guarantee_fields(method: Method, options: BoundOptions, notes: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return the fields of a `GuaranteedResult` for `method` and `options`, with `notes` before the method's notes."""
    assumptions = method.describe_assumptions(options)
    looks_clause = f"; it holds at all {options.n_looks} looks at once" if options.n_looks > 1 else ""
    return {
        "method": method.NAME,
        "confidence_level": options.confidence_level,
        "alternative": options.alternative,
        "value_range": options.value_range,
        "assumption": assumptions.assumption + looks_clause,
        "proved": method.PROVED,
        "notes": notes + assumptions.notes,
    }
