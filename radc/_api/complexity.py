"""The complexity of a matrix, a built-in class, an oracle or a simulated distribution, and a matrix's suprema."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from radc import _kernels
from radc._api.validation import convert_matrix_or_class
from radc._complexity.estimate import estimate_complexity
from radc._complexity.function_class import FunctionClass
from radc._complexity.oracle import sample_oracle
from radc._complexity.simulation import simulate_complexity
from radc._docstrings import insert_shared_docs
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, to_matrix
from radc._inputs.vectors import to_vector
from radc._reductions.sums import SIGNED, Objective
from radc._reductions.suprema import compute_suprema
from radc._results.complexity import Complexity, ExpectedComplexity, build_complexity
from radc._typing import Axis, Floats, Range, Seed
from radc._validation import (
    MAX_ORACLE_POINTS,
    check_callable,
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_range,
    check_rng,
    require_finite,
)


@insert_shared_docs
def complexity(
    values: Any,
    *,
    absolute: bool = False,
    offsets: Any = None,
    method: Literal["auto", "exact", "monte-carlo"] = "auto",
    n_resamples: int = 2000,
    rtol: float | None = None,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Complexity:
    """Compute the empirical Rademacher complexity: how well the best of the functions can match random signs.

    Give each of the m points a fair sign, +1 or -1, and take the largest of the functions' signed means. The
    complexity is the expectation of that maximum, ``E max_j (1/m) sum_i sigma_i f_j(x_i)``.

    Parameters
    ----------
    $values
        It may also be a class from `radc.classes`, which takes no `axis` or `offsets`.
    $absolute
    $offsets
    method : {"auto", "exact", "monte-carlo"}, default "auto"
        "exact" covers all 2^m sign vectors and takes up to 40 points. "auto" enumerates when the shape and dtype
        promise about a quarter of a second or less, or when the draws would cover as many sign vectors.
    $n_resamples
    rtol : float, optional
        Continue, 2,048 draws at a time and to at least `n_resamples`, until both limits of the 95% interval are within
        this fraction of the value. At 2**23 draws it stops with a RuntimeWarning; the interval is still valid.
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    Complexity
        Its ``value``, and a ``confidence_interval()`` for the Monte Carlo error.

    Raises
    ------
    $bad_input

    See Also
    --------
    oracle_complexity : For a class that is too large to list.
    true_complexity : An interval for the mean of this number over samples.
    max_deviation : The bound on sample means that follows from it.

    Notes
    -----
    A Monte Carlo draw takes one sign vector, finds the largest signed mean under it and under its opposite, and
    averages the two. The value is the mean of the draws, which is unbiased.

    Definitions differ. That of [1]_ is twice the value here with ``absolute=True``. The weighted complexity of [2]_
    has no factor 1/m, and takes logarithms to base 2: divide its log2 weights by m to get `offsets`, and multiply the
    result by m.

    References
    ----------
    .. [1] P. L. Bartlett and S. Mendelson, "Rademacher and Gaussian complexities: risk bounds and structural
           results", Journal of Machine Learning Research 3, 2002.
    .. [2] J. Kuck, A. Sabharwal and S. Ermon, "Approximate inference via weighted Rademacher complexity", AAAI, 2018.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> radc.complexity([[1, 0], [0, -1], [1, 1], [-1, 0]], axis=1).value
    0.625
    >>> thresholds = np.tri(500, dtype=bool)
    >>> round(radc.complexity(thresholds, axis=1, rtol=0.02, rng=0).value, 2)
    0.03
    """
    check_choice("method", method, ("auto", "exact", "monte-carlo"))
    if rtol is not None and (rtol := check_number("rtol", rtol)) <= 0:
        raise ValueError(f"rtol must be positive, got {rtol}")
    n_resamples = check_count("n_resamples", n_resamples)
    rng = check_rng(rng)
    functions = convert_matrix_or_class(values, axis)
    objective = SIGNED if absolute is False and offsets is None else _check_objective(absolute, offsets, functions)
    with ExecutionContext(workers, progress) as context:
        return build_complexity(estimate_complexity(functions, objective, n_resamples, rng, context, method, rtol))


@insert_shared_docs
def suprema(
    values: Any,
    signs: Any,
    *,
    absolute: bool = False,
    offsets: Any = None,
    axis: Axis = None,
    workers: int | None = None,
) -> Floats:
    """Compute the largest signed mean, ``max_j (1/m) sum_i sigma_i f_j(x_i)``, for each given sign vector sigma.

    Parameters
    ----------
    $values
    signs : array_like, shape (n_vectors, n_points)
        A row of +1 and -1 for each sign vector. This shape holds whatever `axis` is.
    $absolute
    $offsets
    $axis
    $workers

    Returns
    -------
    ndarray, shape (n_vectors,)
        The maximum for each row of `signs`, in float64.

    Raises
    ------
    $bad_input
    ValueError
        If `signs` has another number of columns, or an entry other than +1 and -1.

    See Also
    --------
    complexity : The mean of these maxima over random signs. It is several times faster, since it chooses the signs.

    Examples
    --------
    >>> import radc
    >>> radc.suprema([[1, 1], [1, 2]], [[1, 1], [1, -1], [-1, -1]], axis=1)
    array([ 1.5,  0. , -1. ])
    """
    matrix = to_matrix(values, axis)
    vectors = to_matrix(signs, 1, "signs", allow_1d=False)
    if vectors.n_points != matrix.n_points:
        raise ValueError(f"signs must have one column for each of the {matrix.n_points} points, got {vectors.n_points}")
    objective = _check_objective(absolute, offsets, matrix)
    with ExecutionContext(workers) as context:
        return compute_suprema(matrix, vectors, objective, context)


@insert_shared_docs
def oracle_complexity(
    supremum: Callable[[Floats], Any],
    n_points: int,
    *,
    absolute: bool = False,
    value_range: Range | None = None,
    n_resamples: int = 2000,
    rng: Seed = None,
    progress: bool = False,
) -> Complexity:
    """Compute the empirical Rademacher complexity of an unlisted class, from a function that maximizes over it.

    Parameters
    ----------
    supremum : callable
        Takes a float64 array of shape (k, n_points) of +1 and -1, and returns the k values of
        ``max_f (1/m) sum_i sigma_i f(x_i)``, where m is `n_points`. Every bound rests on this being the true maximum.
        A greedy or approximate search gives too small a complexity, and radc cannot tell.
    n_points : int
        The number of points.
    $absolute
    value_range : (float, float), optional
        The lowest and highest value that any function can take. The Monte Carlo interval and the bounds need it.
    $n_resamples
    $rng
    $progress

    Returns
    -------
    Complexity
        It is accepted in place of the matrix in `max_deviation`, `excess_risk`, `true_complexity` and
        `contraction_bound`.

    Raises
    ------
    TypeError
        If `supremum` is not callable, or does not return real numbers.
    ValueError
        If it returns the wrong shape, or values that no maximum over functions within `value_range` can have.

    See Also
    --------
    complexity : For a class that is listed in a matrix.

    Notes
    -----
    `supremum` is called on batches of the sign vectors that `complexity` would use for the same seed, and on their
    opposites. A draw is the average of those two maxima, or the larger of them if `absolute`.

    Examples
    --------
    Linear functions with weights in the unit ball, on orthonormal points:

    >>> import numpy as np
    >>> import radc
    >>> points = np.eye(100)
    >>> result = radc.oracle_complexity(lambda signs: np.linalg.norm(signs @ points, axis=1) / 100, 100)
    >>> round(result.value, 6)
    0.1
    """
    check_callable("supremum", supremum)
    absolute = check_flag("absolute", absolute)
    n_points = check_count("n_points", n_points, MAX_ORACLE_POINTS)
    if value_range is not None:
        value_range = require_finite(check_range(value_range), "an oracle")
    rng = check_rng(rng)
    n_resamples = check_count("n_resamples", n_resamples)
    with ExecutionContext(1, progress) as context:
        return build_complexity(sample_oracle(supremum, n_points, absolute, value_range, n_resamples, rng, context))


@insert_shared_docs
def expected_complexity(
    draw_values: Callable[[np.random.Generator], Any],
    *,
    n_samples: int = 100,
    absolute: bool = False,
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> ExpectedComplexity:
    """Estimate the true Rademacher complexity, the mean of the empirical one, by simulating fresh samples.

    Parameters
    ----------
    draw_values : callable
        Takes a `numpy.random.Generator`, and returns the functions' values on a new sample, as a matrix of shape
        (n_points, n_functions) or its transpose, or as a class from `radc.classes`. The number of points must always be
        the same.
    n_samples : int, default 100
        The number of samples to simulate.
    $absolute
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    ExpectedComplexity
        The mean of the samples' complexities. Its standard error covers both the samples and the signs.

    Raises
    ------
    $bad_input
    ValueError
        If the number of points changes between samples.

    See Also
    --------
    true_complexity : A proved interval from one sample, for when you cannot simulate.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> def thresholds(rng):
    ...     return rng.random(50) < np.linspace(0, 1, 11)[:, None]
    >>> round(radc.expected_complexity(thresholds, axis=1, rng=0).value, 2)
    0.09
    """
    check_callable("draw_values", draw_values)
    objective = Objective(check_flag("absolute", absolute))
    n_samples = check_count("n_samples", n_samples)
    rng = check_rng(rng)
    n_resamples = check_count("n_resamples", n_resamples)

    def draw_class(generator: np.random.Generator) -> Matrix | FunctionClass:
        return convert_matrix_or_class(draw_values(generator), axis, "draw_values(rng)")

    with ExecutionContext(1, progress) as context:
        samples, n_points = simulate_complexity(draw_class, n_samples, objective, n_resamples, rng, workers, context)
    value, error = _kernels.active.compute_mean_and_error(samples)
    return ExpectedComplexity(
        value=value, standard_error=error, absolute=objective.absolute, n_points=n_points, samples=samples
    )


def _check_objective(absolute: bool, offsets: Any, functions: Matrix | FunctionClass) -> Objective:
    absolute = check_flag("absolute", absolute)
    if offsets is None:
        return Objective(absolute)
    if isinstance(functions, FunctionClass):
        raise ValueError("offsets needs one number for each function, so a built-in class takes none")
    return Objective(absolute, to_vector(offsets, "offsets", functions, "function").values)
