"""Results that hold a complexity."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from radc import _kernels
from radc._complexity.estimate import Estimate
from radc._docstrings import insert_shared_docs
from radc._results import formatting, plots
from radc._results.base import FrozenResult, GuaranteedResult, ScalarResult
from radc._results.serialization import convert_scalar
from radc._typing import Floats
from radc._validation import compute_delta


class ConfidenceInterval(NamedTuple):
    """The two endpoints of an interval, as a named tuple.

    Attributes
    ----------
    low, high : float
        The lower and the upper endpoint.

    Examples
    --------
    >>> import radc
    >>> radc.complexity([[1, 1], [1, 2]], axis=1).confidence_interval()
    ConfidenceInterval(low=0.25, high=0.25)
    """

    low: float
    high: float

    def to_dict(self) -> dict[str, Any]:
        """Return the endpoints by name, in types that strict JSON accepts.

        Returns
        -------
        dict
            An infinite endpoint is None.

        Examples
        --------
        >>> import radc
        >>> radc.complexity([[1, 1], [1, 2]], axis=1).confidence_interval().to_dict()
        {'low': 0.25, 'high': 0.25}
        """
        return {name: convert_scalar(endpoint) for name, endpoint in self._asdict().items()}


@insert_shared_docs
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Complexity(FrozenResult, ScalarResult):
    """An empirical Rademacher complexity. `complexity` and `oracle_complexity` return it.

    Attributes
    ----------
    value : float
        The complexity, which ``float(result)`` also gives.
    standard_error : float
        That of the Monte Carlo mean, or 0 if the value is exact.
    method : {"exact", "monte-carlo"}
        How the value was found.
    absolute, weighted : bool
        Whether the maximum was of absolute values, and whether it had offsets.
    $sizes
    class_name : str or None
        The built-in class in words, if it is one.
    n_resamples : int
        The number of draws, or 0 if the value is exact.
    draws : ndarray, shape (n_resamples,)
        Their mean is `value`. A signed draw averages the maxima under a sign vector and its opposite, so the draws'
        quantiles are no null distribution: for a test, use `beats`. Any three draws are independent, but not all are.

    Examples
    --------
    >>> import radc
    >>> radc.complexity([[1, 1], [1, 2]], axis=1)
    Rademacher complexity 0.25 (exact): 2 functions x 2 points, signed
    """

    value: float
    standard_error: float
    draws: Floats
    absolute: bool
    n_functions: int | None
    n_points: int
    class_name: str | None = None
    _estimate: Estimate  # What the bounds take in place of the matrix.

    @property
    def method(self) -> Literal["exact", "monte-carlo"]:
        return "monte-carlo" if len(self.draws) else "exact"

    @property
    def weighted(self) -> bool:
        return self._estimate.max_offset is not None

    @property
    def n_resamples(self) -> int:
        return len(self.draws)

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        method = "exact"
        if self.n_resamples:
            draws = formatting.format_count(self.n_resamples, "Monte Carlo draw")
            method = f"standard error {self.standard_error:.2g}, {draws}"
        shape = formatting.format_shape(self.class_name or self.n_functions, self.n_points)
        subject = f"{shape}, {formatting.format_objective(self.absolute)}{', weighted' * self.weighted}"
        answer = formatting.format_headline(f"Rademacher complexity {self.value:.6g} ({method})", subject)
        if self._estimate.assumption is not None:
            return formatting.wrap_lines(answer, f"This holds provided that {self._estimate.assumption}.")
        return answer

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """Return a proved interval for the Monte Carlo error.

        It holds at any number of draws, and after stopping at `rtol`.
        It covers the complexity on this sample, and assumes nothing of the data. For the distribution's complexity,
        see `true_complexity`.

        Parameters
        ----------
        confidence_level : float, default 0.95
            The probability, over the signs, that the interval covers the empirical complexity.

        Returns
        -------
        ConfidenceInterval
            Both endpoints are the value if that is exact.

        Raises
        ------
        ValueError
            If this came from an oracle that was given no ``value_range``.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> low, high = radc.complexity(np.eye(100), axis=1, rng=0).confidence_interval(0.99)
        >>> low < 0.01 < high
        True
        """
        return ConfidenceInterval(*self._estimate.compute_mc_interval(compute_delta(confidence_level) / 2))

    @insert_shared_docs
    def plot(self, ax: Axes | None = None, *, confidence_level: float = 0.95) -> Axes:
        """Draw the running estimate within its interval, against the number of draws.

        Parameters
        ----------
        $ax
        confidence_level : float, default 0.95
            That of the interval at each number of draws.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> radc.complexity(np.tri(100), axis=1, rng=0).plot().get_xlabel()
        'draws'
        """
        alpha = compute_delta(confidence_level) / 2
        ax = plots.get_axes(ax)
        ax.set(xlabel="draws", ylabel=f"{formatting.format_objective(self.absolute)} Rademacher complexity")
        if self.method == "exact":
            ax.axhline(self.value, label=f"exact: {self.value:.4g}")
            ax.set_xticks([])
        else:
            counts = np.unique(np.geomspace(max(1, self.n_resamples // 100), self.n_resamples, 200).round().astype(int))
            means = [_kernels.active.compute_mean_and_error(self.draws[:count])[0] for count in counts]
            [line] = ax.plot(counts, means, marker="o", markevery=[-1], label=f"estimate: {self.value:.4g}")
            if self._estimate.subgaussian_sigma is not None:
                endpoints = [
                    dataclasses.replace(self._estimate, draws=self.draws[:count]).compute_mc_interval(alpha)
                    for count in counts
                ]
                label = f"{formatting.format_percent(confidence_level)} interval at each number of draws"
                low, high = np.transpose(endpoints)
                ax.fill_between(counts, low, high, color=line.get_color(), alpha=0.2, linewidth=0, label=label)
            ax.set_xscale("log")
        ax.legend()
        return ax


def build_complexity(estimate: Estimate) -> Complexity:
    return Complexity(
        value=estimate.value,
        standard_error=estimate.standard_error,
        draws=estimate.draws,
        absolute=estimate.absolute,
        n_functions=estimate.n_functions,
        n_points=estimate.n_points,
        class_name=estimate.class_name,
        _estimate=estimate,
    )


@insert_shared_docs
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrueComplexity(GuaranteedResult):
    """An interval for the complexity with respect to the distribution. `true_complexity` returns it.

    Attributes
    ----------
    low, high : float
        The endpoints of the interval.
    empirical : Complexity
        The complexity on the sample.
    $terms

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> result = radc.true_complexity(np.tri(200, dtype=bool), axis=1, autocorrelated=False, rng=0)
    >>> result.low < result.empirical.value < result.high
    True
    """

    low: float
    high: float
    empirical: Complexity

    def __repr__(self) -> str:
        low, high = formatting.format_lower(self.low), formatting.format_upper(self.high)
        endpoints = {
            "two-sided": f"lies in [{low}, {high}]",
            "less": f"is at most {high}",
            "greater": f"is at least {low}",
        }
        empirical = self.empirical
        objective = formatting.format_objective(empirical.absolute)
        return formatting.wrap_lines(
            formatting.format_confidence_statement(self, f"the true complexity {endpoints[self.alternative]}"),
            f"On this sample the {objective} complexity is {empirical.value:.6g} ({empirical.method}).",
            formatting.format_assumptions(self),
            formatting.format_method(
                self, formatting.format_shape(empirical.class_name or empirical.n_functions, empirical.n_points)
            ),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExpectedComplexity(FrozenResult, ScalarResult):
    """A simulated estimate of the true complexity. `expected_complexity` returns it.

    Attributes
    ----------
    value, standard_error : float
        The mean of `samples`, which ``float(result)`` also gives, and its standard error.
    absolute : bool
        Whether the maximum was of absolute values.
    n_points : int
        The number of points in each sample.
    samples : ndarray, shape (n_samples,)
        The empirical complexity of each simulated sample.

    Examples
    --------
    >>> import radc
    >>> radc.expected_complexity(lambda rng: [[1, 1], [1, 2]], axis=1, n_samples=3)
    True Rademacher complexity 0.25, standard error 0: 3 simulated samples of 2 points, signed
    """

    value: float
    standard_error: float
    absolute: bool
    n_points: int
    samples: Floats

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        samples = formatting.format_count(len(self.samples), "simulated sample")
        points = formatting.format_count(self.n_points, "point")
        return formatting.format_headline(
            f"True Rademacher complexity {self.value:.6g}, standard error {self.standard_error:.2g}",
            f"{samples} of {points}, {formatting.format_objective(self.absolute)}",
        )
