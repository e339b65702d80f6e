"""Selection of the best function, and tests against a benchmark."""

from typing import Any, Literal

import numpy as np

from radc._api.validation import check_direction, convert_with_nan_policy, validate_bound_options
from radc._docstrings import insert_shared_docs
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix
from radc._inputs.arrays import to_array
from radc._inputs.vectors import Baseline, to_vector
from radc._methods.fixed_list.comparison import ALTERNATIVE_FOR, compare_with_benchmark
from radc._methods.fixed_list.ranks import MAX_PAIRED_FUNCTIONS
from radc._methods.fixed_list.selection import select_best_function
from radc._methods.options import BoundOptions
from radc._methods.registry import filter_methods, is_fixed_list, select_method
from radc._methods.sample_statistics import compute_statistics
from radc._results.comparison import Comparison
from radc._results.selection import Selection
from radc._typing import Axis, Range, Seed
from radc._validation import check_flag, check_number


@insert_shared_docs
def best_of(
    values: Any,
    *,
    greater_is_better: bool,
    value_range: Range | None = None,
    method: Literal["auto", "union", "sign-flip"] = "auto",
    autocorrelated: bool | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    paired_ranks: bool | None = None,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Selection:
    """Select the best function, find those that may be as good, and bound each function's mean and rank.

    No function may have been fitted, tuned or picked on these points, as for models on a test set.

    Parameters
    ----------
    $values
    $greater_is_better
    $value_range
        For other data "union" needs it, with two finite limits.
    $list_method
    $autocorrelated
    $nan_policy
    paired_ranks : bool, optional
        Whether the ranks come from paired tests of all pairs, which are narrower than ranks from the intervals. By
        default they do within the limits in the notes. False skips the pairs. True tests them on any number of points,
        for up to 4,096 functions. No other result depends on it.
    $confidence_level
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    Selection
        Four statements, each of which holds with probability `confidence_level` on its own. The winner's interval
        covers both its true mean and the best one. A truly best function is among the contenders. All the functions'
        intervals hold jointly, and so do all their ranges of ranks, each set on its own.

        With missing values, contenders, p-values and paired ranks compare each pair on its shared points, while
        intervals concern each function's mean where it is observed. So a function with the best such mean can be
        ruled out.

    Raises
    ------
    $bad_input
    $bad_sample
    $bad_tails
    ValueError
        If `paired_ranks` is True and there are more than 4,096 functions.

    See Also
    --------
    beats : Tests against a benchmark that was chosen in advance.
    excess_risk : How much worse than the best the winner may be.
    bounds : The intervals alone. It describes the methods.

    Notes
    -----
    1. The winner has the best sample mean. With missing values, a function with few points can win.
    2. Each function is tested against the winner on their differences at each point. That has far more power than
       checking whether two intervals overlap. The test is Gaffke's [1]_, whose proof is a preprint [2]_. On pass/fail
       scores it is the exact sign test. With missing values each function is also tested against the one with the
       highest lower confidence limit (for losses, the lowest upper limit), and the smaller p-value is used.
    3. Each p-value is multiplied by the number of other functions. Those above ``1 - confidence_level`` mark the
       contenders, which are a subset selection in the sense of [3]_.
    4. A function's best rank is 1 plus the number that are shown to beat it, and its worst rank mirrors that. With
       paired ranks, every ordered pair gets the paired test, under Holm's rule. Otherwise one function beats another if
       their intervals do not overlap. Ranks are paired by default for N functions and m points if N <= 4,096 and either
       every value is at a limit of the range (pass/fail scores) or N^2 m <= 2^33. With no finite range, or with
       ``autocorrelated=True``, the limits are N <= 256 and N m <= 2^23.

    References
    ----------
    $gaffke
    .. [3] S. S. Gupta, "On some multiple decision (selection and ranking) rules", Technometrics 7, 1965.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> errors = np.random.default_rng(0).random((5000, 3)) < [0.3, 0.1, 0.105]
    >>> result = radc.best_of(errors, axis=0, greater_is_better=False)
    >>> result.low < 0.1 < result.high, result.contenders.tolist()
    (True, [False, True, True])
    """
    matrix = convert_with_nan_policy(values, axis, nan_policy)
    direction = check_direction(greater_is_better)
    if paired_ranks is not None:
        paired_ranks = check_flag("paired_ranks", paired_ranks)
    if paired_ranks and matrix.n_functions > MAX_PAIRED_FUNCTIONS:
        raise ValueError(
            f"paired_ranks=True takes at most {MAX_PAIRED_FUNCTIONS:,} functions, got {matrix.n_functions:,} (check "
            "axis): leave paired_ranks out to rank them by their intervals"
        )
    options = validate_bound_options(
        matrix,
        value_range,
        confidence_level,
        n_resamples,
        rng,
        method,
        autocorrelated=autocorrelated,
        functions="fixed-list",
    )
    selected_method = select_method(filter_methods(is_fixed_list), options, matrix.n_points)
    selected_method.validate_pairing(options, "best_of")
    options = options._replace(is_paired=True)
    with ExecutionContext(workers, progress) as context:
        return select_best_function(
            selected_method, compute_statistics(matrix, None, options, context), options, direction, paired_ranks
        )


@insert_shared_docs
def beats(
    values: Any,
    benchmark: Any,
    *,
    greater_is_better: bool,
    value_range: Range | None = None,
    method: Literal["auto", "union", "sign-flip"] = "auto",
    autocorrelated: bool | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Test which functions truly beat a benchmark, with p-values adjusted for trying them all.

    Neither the benchmark nor any function may have been fitted, tuned or picked on these points.

    Parameters
    ----------
    $values
    benchmark : float or array_like, shape (n_points,)
        A number, or the benchmark's value at each point in the same order. It must lie within `value_range`.
    $greater_is_better
    $value_range
        For other data "union" needs it. One limit may be infinite if the benchmark is a number.
    $list_method
    $autocorrelated
    $nan_policy
    $confidence_level
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    Comparison
        With probability at least `confidence_level`, every function that is marked ``significant`` has a better true
        mean than the benchmark. With missing values that is its mean where it is observed or, if the benchmark has a
        value at each point, on the points that the two share.

    Raises
    ------
    $bad_input
    $bad_sample
    $bad_tails
    ValueError
        If `benchmark` lies outside the range, or its length or labels do not match the points.

    See Also
    --------
    best_of : Tests against the winner.

    Notes
    -----
    1. Each function gets a one-sided p-value against being no better than the benchmark. If that has a value at each
       point, the test is on the differences. The test is Gaffke's [1]_, whose proof is a preprint [2]_. On pass/fail
       scores it is the exact binomial or sign test.
    2. The p-values are sorted and adjusted step by step. "union" uses Holm's rule [3]_. "sign-flip" uses Romano and
       Wolf's [4]_, which gains from correlation.

    References
    ----------
    $gaffke
    .. [3] S. Holm, "A simple sequentially rejective multiple test procedure", Scandinavian Journal of Statistics 6,
           1979.
    .. [4] J. P. Romano and M. Wolf, "Stepwise multiple testing as formalized data snooping", Econometrica 73, 2005.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> returns = np.random.default_rng(0).standard_normal((2000, 3)) + [0, 0.2, 0]
    >>> radc.beats(returns, 0, axis=0, greater_is_better=True, method="sign-flip", rng=0).significant
    array([False,  True, False])
    """
    matrix = convert_with_nan_policy(values, axis, nan_policy)
    direction = check_direction(greater_is_better)
    alternative = ALTERNATIVE_FOR[direction]
    options = validate_bound_options(
        matrix,
        value_range,
        confidence_level,
        n_resamples,
        rng,
        method,
        alternative=alternative,
        autocorrelated=autocorrelated,
        functions="fixed-list",
    )
    selected_method = select_method(filter_methods(is_fixed_list), options, matrix.n_points)
    checked_benchmark = _check_benchmark(benchmark, matrix, options)
    if isinstance(checked_benchmark, Baseline):
        selected_method.validate_pairing(options, "a benchmark series")
        options = options._replace(is_paired=True)
    with ExecutionContext(workers, progress) as context:
        return compare_with_benchmark(
            selected_method, compute_statistics(matrix, None, options, context), options, checked_benchmark, direction
        )


def _check_benchmark(benchmark: Any, matrix: Matrix, options: BoundOptions) -> Baseline | float:
    """Validate `benchmark` against the range in `options`, and return it as a number or one value per point."""
    if getattr(benchmark, "ndim", None) == 0:
        benchmark = to_array(benchmark, "benchmark").item()
    low, high = options.limits
    if isinstance(benchmark, str) or not hasattr(benchmark, "__len__"):
        number = check_number("benchmark", benchmark)
        if not low <= number <= high:
            raise ValueError(f"benchmark must lie within value_range {options.value_range}, got {number}")
        return number
    series = to_vector(benchmark, "benchmark", matrix, "point")
    if np.isnan(series.values).all():
        raise ValueError("benchmark must have at least one value that is not missing")
    is_outside = (series.values < low) | (series.values > high)
    if is_outside.any():
        index = int(is_outside.argmax())
        raise ValueError(
            f"benchmark must lie within value_range {options.value_range}, but benchmark[{index}] is "
            f"{series.values[index]}"
        )
    return series
