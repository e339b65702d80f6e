"""Confidence bounds on every true mean, on their largest deviation, on excess risk and on the true complexity."""

from typing import Any, Literal

from radc._api.validation import check_direction, convert_bound_input, convert_with_nan_policy, validate_bound_options
from radc._docstrings import insert_shared_docs
from radc._engine.threads import ExecutionContext
from radc._methods.dispatch import compute_bounds, compute_excess_risk, compute_max_deviation
from radc._methods.whole_class.true_complexity import compute_true_complexity
from radc._results.bounds import Bounds, ExcessRisk, MaxDeviation
from radc._results.complexity import TrueComplexity
from radc._typing import Alternative, Axis, Functions, Range, Seed
from radc._validation import check_choice, check_flag, require_finite


@insert_shared_docs
def bounds(
    values: Any,
    *,
    functions: Functions | None = None,
    value_range: Range | None = None,
    method: Literal["auto", "rademacher", "counting", "mcdiarmid", "union", "sign-flip"] = "auto",
    n_patterns: int | None = None,
    autocorrelated: bool | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Bounds:
    """Compute confidence intervals for every function's true mean that hold all at once, and so for any you pick.

    A bound is true only for functions that were chosen in the way that it assumes, and no data can show how they were.
    So say it, with `functions` or `n_patterns`. A model that is too large to count needs held-out points.

    Parameters
    ----------
    $values
    $functions
    $value_range
        Other data need it, except with "sign-flip". With "union" and "sign-flip" one limit may be infinite.
    method : {"auto", "rademacher", "counting", "mcdiarmid", "union", "sign-flip"}, default "auto"
        "union" and "sign-flip" hold only for a fixed list, where they are narrower. The others also hold for a whole
        class. All but "sign-flip" are proved for i.i.d. points within `value_range`. See the Notes.
    $n_patterns
    $autocorrelated
    $nan_policy
    $confidence_level
    $alternative
        The other endpoint is then that of the range.
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    Bounds
        Each function's sample ``mean``, and the ``low`` and ``high`` endpoints of its interval. With probability at
        least `confidence_level` over the sample and the signs, every interval holds its true mean.

    Raises
    ------
    $bad_input
    $bad_sample
    $bad_tails

    See Also
    --------
    best_of : The same intervals for a fixed list, with ranks and paired tests.
    max_deviation : One number for all the functions.
    Stream : For points that keep arriving.

    Notes
    -----
    Choose the method before you look at the data.

    "rademacher"
        Gives all the functions one width: twice an upper bound on the true complexity, plus a term for the
        fluctuation of the largest deviation [3]_. It gains when the functions are alike.
    "counting"
        Gives each function its own width, from its variance and the number of functions or patterns. Coq has checked
        its proof for finite classes and distributions, and radc's manual says what that leaves out.
    "auto"
        For a fixed list it is "union", or "sign-flip" if ``autocorrelated=True``. With `n_patterns` it is "counting".
        For a whole class it spends 80% of the failure probability on "rademacher" and 20% on "counting", and takes the
        better at each endpoint.
    "mcdiarmid"
        Is the textbook bound: twice the absolute complexity, plus three of McDiarmid's terms. It is the widest.
    "union"
        Gives each function Gaffke's interval [1]_, with a Bonferroni correction. On two-valued data that is Clopper
        and Pearson's exact interval. On other data its proof is a preprint [2]_.
    "sign-flip"
        Gives the same intervals, with the smaller correction that the functions' correlation allows. With no range it
        extrapolates one from each function's tails. A time series is tested at an effective sample size and in
        blocks, and keeps the wider result.
        The guarantee is asymptotic, and fails if a function has rare large values that the sample lacks.

    References
    ----------
    $gaffke
    .. [3] O. Bousquet, "A Bennett concentration inequality and its application to suprema of empirical processes",
           Comptes Rendus Mathematique 334, 2002.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> errors = np.random.default_rng(0).random((5000, 50)) < 0.1
    >>> result = radc.bounds(errors, axis=0, functions="fixed-list")
    >>> bool(np.all((result.low < 0.1) & (0.1 < result.high)))
    True
    """
    matrix = convert_with_nan_policy(values, axis, nan_policy)
    options = validate_bound_options(
        matrix,
        value_range,
        confidence_level,
        n_resamples,
        rng,
        method,
        alternative=alternative,
        autocorrelated=autocorrelated,
        functions=functions,
        n_patterns=n_patterns,
    )
    with ExecutionContext(workers, progress) as context:
        return compute_bounds(matrix, options, context)


@insert_shared_docs
def max_deviation(
    values: Any,
    *,
    functions: Functions | None = None,
    value_range: Range | None = None,
    method: Literal["auto", "rademacher", "counting", "mcdiarmid", "union"] = "auto",
    n_patterns: int | None = None,
    autocorrelated: bool | None = None,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> MaxDeviation:
    """Bound the distance between sample mean and true mean by one number, for all the functions at once.

    Parameters
    ----------
    $values
        It may also be a class from `radc.classes`, or a `Complexity`. Thresholds, stumps and intervals take every
        method but "union". For a ball or a `Complexity`, "auto" is "rademacher", and the only other method is
        "mcdiarmid", for which a `Complexity` must be absolute.
    $functions
        A built-in class and an oracle ignore it.
    $value_range
        A 0/1 class or a `Complexity` has its declared range, and other data need it.
    method : {"auto", "rademacher", "counting", "mcdiarmid", "union"}, default "auto"
        All are proved for i.i.d. points. "union" holds only if no function was fitted, tuned or picked on these
        points, and the others also for every pattern of a fixed class. "auto" is as in `bounds`.
    $n_patterns
    $independent
    $confidence_level
    $alternative
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    MaxDeviation
        With probability at least `confidence_level`, no true mean lies further than its ``bound`` from its sample mean.

    Raises
    ------
    $bad_input
    $bad_sample

    See Also
    --------
    bounds : An interval for each function, which is narrower for those that vary little. It describes the methods.

    Notes
    -----
    The expected largest deviation is at most twice the true Rademacher complexity. "rademacher" bounds that complexity
    from the sample, and adds a term for the deviation's fluctuation [1]_. The term is larger for a `Complexity`, which
    does not keep the variances. "counting" and "union" give the largest half-width in `bounds`.

    Thresholds, stumps and intervals count their patterns from each feature's distinct values. "counting" then gives
    the largest half-width that any 0/1 function could have. So it holds for the class's 0/1 losses under any labels,
    as "rademacher" and "auto" do.

    References
    ----------
    .. [1] O. Bousquet, "A Bennett concentration inequality and its application to suprema of empirical processes",
           Comptes Rendus Mathematique 334, 2002.

    Examples
    --------
    Linear functions with weights in the unit ball, on 10,000 points of the unit sphere:

    >>> import numpy as np
    >>> import radc
    >>> points = np.random.default_rng(0).standard_normal((10_000, 5))
    >>> points /= np.linalg.norm(points, axis=1, keepdims=True)
    >>> def supremum(signs):
    ...     return np.linalg.norm(signs @ points, axis=1) / len(points)
    >>> ball = radc.oracle_complexity(supremum, len(points), value_range=(-1, 1), rng=0)
    >>> round(radc.max_deviation(ball).bound, 2)
    0.06
    """
    data = convert_bound_input(values, axis)
    options = validate_bound_options(
        data,
        value_range,
        confidence_level,
        n_resamples,
        rng,
        method,
        alternative=alternative,
        autocorrelated=autocorrelated,
        functions=functions,
        n_patterns=n_patterns,
    )
    with ExecutionContext(workers, progress) as context:
        return compute_max_deviation(data, options, context)


@insert_shared_docs
def excess_risk(
    losses: Any,
    *,
    functions: Functions | None = None,
    value_range: Range | None = None,
    greater_is_better: bool = False,
    method: Literal["auto", "rademacher", "counting", "mcdiarmid", "union"] = "auto",
    autocorrelated: bool | None = None,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> ExcessRisk:
    """Bound how much worse the function with the best sample mean truly is than the best in the class.

    Parameters
    ----------
    losses : array_like, shape (n_points, n_functions) or (n_functions, n_points), or Complexity
        Each function's loss at each point, in any container that `complexity` takes.
        It may also be a class from `radc.classes`, or a `Complexity`. "auto" is then "rademacher", "mcdiarmid" needs a
        class or an absolute `Complexity`, and the other methods need the matrix.
    $functions
        A built-in class and an oracle ignore it.
    $value_range
        A 0/1 class or a `Complexity` has its declared range, and other data need it. Both limits must be finite.
    greater_is_better : bool, default False
        True if the values are scores or gains.
    method : {"auto", "rademacher", "counting", "mcdiarmid", "union"}, default "auto"
        All are proved for i.i.d. points. "union" holds only if no function was fitted, tuned or picked on these
        points, and the others also for every pattern of a fixed class. "auto" is as in `bounds`.
    $independent
    $confidence_level
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    ExcessRisk
        With probability at least `confidence_level`, the winner's true mean is within its ``bound`` of the best.

    Raises
    ------
    $bad_input
    $bad_sample

    See Also
    --------
    best_of : For a fixed list, the winner's own interval and the functions that may be better.

    Notes
    -----
    "rademacher" gives twice the signed complexity plus three of McDiarmid's terms, as in [1]_, whose definition of the
    complexity is radc's. "mcdiarmid" gives twice its `max_deviation`. "counting" and "union" bound each other
    function's advantage over the winner from their differences at each point, so they gain if the best are alike.

    References
    ----------
    .. [1] S. Shalev-Shwartz and S. Ben-David, "Understanding Machine Learning", Cambridge University Press, 2014,
           chapter 26.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> errors = np.random.default_rng(0).random((5000, 3)) < [0.3, 0.1, 0.2]
    >>> result = radc.excess_risk(errors, axis=0, functions="fixed-list")
    >>> result.index, result.bound
    (1, 0.0)
    """
    data = convert_bound_input(losses, axis, "losses")
    direction = check_direction(greater_is_better)
    options = validate_bound_options(
        data,
        value_range,
        confidence_level,
        n_resamples,
        rng,
        method,
        alternative="less",
        autocorrelated=autocorrelated,
        functions=functions,
    )
    require_finite(options.value_range, "excess_risk", ": differences between functions have no limit otherwise")
    with ExecutionContext(workers, progress) as context:
        return compute_excess_risk(data, options, direction, context)


@insert_shared_docs
def true_complexity(
    values: Any,
    *,
    value_range: Range | None = None,
    absolute: bool = False,
    method: Literal["rademacher", "subsampling"] = "rademacher",
    autocorrelated: bool | None = None,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> TrueComplexity:
    """Compute a confidence interval for the true Rademacher complexity: the empirical one's mean over samples.

    Parameters
    ----------
    $values
        It may also be a class from `radc.classes`, or a `Complexity`, whose signed or absolute form is then kept.
    $value_range
        A 0/1 class or a `Complexity` has its declared range, and other data need it. Both limits must be finite.
    $absolute
    method : {"rademacher", "subsampling"}, default "rademacher"
        "rademacher" is proved at any sample size. "subsampling" is asymptotic, never wider and often several times
        narrower. It computes 32 more complexities, and needs a matrix in memory or a built-in class, on at least 20
        points.
    $independent
    $confidence_level
    $alternative
        The other endpoint is then 0 or infinity.
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    TrueComplexity
        If the points are i.i.d. and the class was fixed before them, the true complexity lies between its ``low`` and
        ``high`` with probability at least `confidence_level`. With "subsampling" that is asymptotic.

    Raises
    ------
    $bad_input
    $bad_sample

    See Also
    --------
    expected_complexity : An estimate from fresh samples, if you can simulate them.

    Notes
    -----
    "rademacher" starts from the interval for the Monte Carlo error. It widens each side by McDiarmid's inequality or by
    that for self-bounding functions [1]_, whichever gives less. That book's Rademacher averages lack the factor 1/m.

    "subsampling" is a t interval from the complexities of 32 random halves of the points. It is widened for events that
    the sample lacks, and clipped to the proved interval.

    References
    ----------
    .. [1] S. Boucheron, G. Lugosi and P. Massart, "Concentration Inequalities", Oxford University Press, 2013,
           chapter 6.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> thresholds = np.tri(1000, dtype=bool)
    >>> result = radc.true_complexity(thresholds, axis=1, autocorrelated=False, rng=0)
    >>> round(result.low, 2), round(result.high, 2)
    (0.02, 0.04)
    """
    data = convert_bound_input(values, axis)
    absolute = check_flag("absolute", absolute)
    check_choice("method", method, ("rademacher", "subsampling"))
    options = validate_bound_options(
        data,
        value_range,
        confidence_level,
        n_resamples,
        rng,
        method,
        alternative=alternative,
        autocorrelated=autocorrelated,
    )
    require_finite(options.value_range, "true_complexity")
    with ExecutionContext(workers, progress) as context:
        return compute_true_complexity(data, absolute, options, context)
