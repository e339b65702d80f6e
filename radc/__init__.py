"""Rademacher complexity of a class of functions, and the confidence bounds that follow from it.

It is fast because a draw of signs does not cost a pass over the points: they are scatter-added into 256 buckets, whose
Walsh-Hadamard transform is 256 draws at once. A call goes down these layers, and imports point the same way:

    _api -> _methods -> _results -> _complexity -> _reductions -> _stats -> _engine -> _inputs -> _kernels

>>> import radc
>>> radc.complexity([[1, 1], [1, 2]], axis=1).value
0.25
"""

from radc import classes, growth
from radc._api.bounds import bounds, excess_risk, max_deviation, true_complexity
from radc._api.complexity import complexity, expected_complexity, oracle_complexity, suprema
from radc._api.config import show_config
from radc._api.selection import beats, best_of
from radc._api.stream import Stream
from radc._api.upper_bounds import contraction_bound, massart_bound
from radc._results.bounds import Bounds, ExcessRisk, MaxDeviation
from radc._results.comparison import Comparison
from radc._results.complexity import Complexity, ConfidenceInterval, ExpectedComplexity, TrueComplexity
from radc._results.selection import Selection

__version__ = "0.5.0"

__all__ = [
    "Bounds",
    "Comparison",
    "Complexity",
    "ConfidenceInterval",
    "ExcessRisk",
    "ExpectedComplexity",
    "MaxDeviation",
    "Selection",
    "Stream",
    "TrueComplexity",
    "beats",
    "best_of",
    "bounds",
    "classes",
    "complexity",
    "contraction_bound",
    "excess_risk",
    "expected_complexity",
    "growth",
    "massart_bound",
    "max_deviation",
    "oracle_complexity",
    "show_config",
    "suprema",
    "true_complexity",
]
