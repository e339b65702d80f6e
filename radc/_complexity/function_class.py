"""Built-in classes, whose patterns are listed as a matrix only if the points are few enough to enumerate."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from radc._engine.reduction import FusedReduction
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.matrix import BOOL_RANGE, Argument, from_array
from radc._reductions import balls, exact, prefix_scan
from radc._reductions.draws import Sampler
from radc._reductions.point_norms import get_rounding_tolerance
from radc._reductions.signs import RandomSigns
from radc._reductions.sums import Objective
from radc._typing import Range, Seed

DUAL_ORDER = {1: math.inf, 2: 2, math.inf: 1}


@dataclass(frozen=True, eq=False, repr=False)
class FunctionClass:
    """A class of functions on a sample. The functions of `radc.classes` return it, and the name is for annotations.

    It shares dense data, and copies sparse data.

    Attributes
    ----------
    kind : str
        The name of the function that returned it.
    n_points : int
        The number of points.
    is_ball : bool
        True for a linear or kernel ball. The other classes have the values 0 and 1.

    Examples
    --------
    >>> import radc
    >>> radc.classes.stumps([1, 2]).kind
    'stumps'
    """

    kind: str  # The name of the function that made it.
    matrix: Matrix  # Its rows are the features, or those of the Gram matrix.
    radius: float = 1.0
    norm: float = 2

    n_functions = None  # A class has infinitely many.

    @property
    def n_points(self) -> int:
        return self.matrix.n_points

    @property
    def is_ball(self) -> bool:
        return self.kind in ("linear", "kernel")

    @property
    def declared_range(self) -> Range | None:
        """The range of its values. A ball has none, since a range must be known before the points are seen."""
        return None if self.is_ball else BOOL_RANGE

    @property
    def name(self) -> str:
        if self.kind == "kernel":
            return f"a kernel ball of radius {self.radius:g}"
        n_features = self.matrix.n_functions
        kind = f"a linear L{self.norm:g} ball of radius {self.radius:g}" if self.is_ball else self.kind
        return f"{kind} on {n_features} feature{'s' * (n_features != 1)}"

    @property
    def assumption(self) -> str | None:
        """The assumption of its complexity that radc cannot check, if any."""
        return "the Gram matrix is positive semi-definite" if self.kind == "kernel" else None

    @property
    def range_tolerance(self) -> float:
        """The fraction by which rounding may take its values beyond their range."""
        return get_rounding_tolerance(self.matrix) if self.is_ball else 0.0

    def __repr__(self) -> str:
        return f"FunctionClass: {self.name} x {self.n_points} point{'s' * (self.n_points != 1)}"


def prepare_class(
    functions: FunctionClass,
    objective: Objective,
    n_resamples: int,
    rng: Seed,
    context: ExecutionContext,
    method: str,
    fused_reductions: Sequence[FusedReduction],
) -> tuple[Matrix | Sampler, prefix_scan.FeatureSorter | None]:
    """Return the patterns of `functions` if they are to be enumerated, and otherwise a sampler.

    Also return the sorter of a 0/1 class, which can then count the patterns without another pass.
    `fused_reductions` share the first pass over `functions.matrix`.
    """
    matrix = functions.matrix
    if method == "exact":
        if functions.is_ball:
            raise ValueError(f'method="exact" cannot list the functions of {functions.name}: use method="monte-carlo"')
        exact.check_exact_limit(functions.n_points)
    if functions.kind == "linear":
        dual = DUAL_ORDER[functions.norm]
        return balls.make_linear_sampler(
            matrix, functions.radius, dual, RandomSigns(rng), context, fused_reductions
        ), None
    if functions.kind == "kernel":
        return balls.make_kernel_sampler(matrix, functions.radius, RandomSigns(rng), context, fused_reductions), None

    sorter = prefix_scan.FeatureSorter(matrix, context, fused_reductions)
    if method != "monte-carlo" and functions.n_points <= exact.MAX_EXACT_POINTS:
        ranks = prefix_scan.compute_ranks(sorter)
        patterns = prefix_scan.list_patterns(functions.kind, ranks)
        if method == "exact" or exact.should_enumerate(patterns, objective, n_resamples):
            return patterns, sorter
        # Sample from the ranks, so that the features are not read again.
        sorter = prefix_scan.FeatureSorter(from_array(ranks, Argument(matrix.name)), context, ())
    sampler = functools.partial(
        prefix_scan.sample_scan_draws, functions.kind, sorter, objective.absolute, RandomSigns(rng), context
    )
    return sampler, sorter
