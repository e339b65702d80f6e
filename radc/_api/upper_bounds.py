"""Upper bounds on an empirical complexity: Massart's deterministic one, and the contraction bound for losses."""

from typing import Any

from radc._api.validation import convert_matrix_or_class
from radc._complexity.estimate import Estimate, estimate_complexity
from radc._complexity.function_class import FunctionClass
from radc._complexity.implicit_class import require_unweighted
from radc._complexity.massart import compute_massart_bound
from radc._docstrings import insert_shared_docs
from radc._engine.threads import ExecutionContext
from radc._inputs import Matrix, to_matrix
from radc._inputs.vectors import to_vector
from radc._reductions.sums import SIGNED, Objective
from radc._results.complexity import Complexity
from radc._typing import Axis, Seed
from radc._validation import check_count, check_flag, check_non_negative, check_rng, compute_delta


@insert_shared_docs
def massart_bound(values: Any, *, absolute: bool = False, axis: Axis = None) -> float:
    """Compute a deterministic upper bound on the empirical Rademacher complexity, with no random signs.

    Parameters
    ----------
    $values
    $absolute
    $axis

    Returns
    -------
    float
        A number that the empirical complexity cannot exceed.

    Raises
    ------
    $bad_input

    See Also
    --------
    complexity : The value itself, which is far smaller if the functions are alike.

    Notes
    -----
    For N functions on m points, let ``D[j]`` be function j minus the mean function, divided by m. The result is the
    smaller of Massart's ``max_j ||D[j]|| * sqrt(2 ln N)`` and the minimum over s of
    ``ln(sum_j prod_i cosh(s D[j, i])) / s``. The absolute form takes the functions and their negatives. The lemma in
    [1]_ is stated for sums, and so lacks the factor 1/m.

    References
    ----------
    .. [1] P. Massart, "Some applications of concentration inequalities to statistics", Annales de la Faculte des
           Sciences de Toulouse 9, 2000.

    Examples
    --------
    >>> import radc
    >>> round(radc.massart_bound([[1, 0, 1, 1], [0, 1, 1, 0], [0, 0, 0, 1]], axis=1), 4)
    0.3279
    """
    absolute = check_flag("absolute", absolute)
    matrix = to_matrix(values, axis)
    with ExecutionContext(None) as context:
        return compute_massart_bound(matrix, absolute, context)


@insert_shared_docs
def contraction_bound(
    predictions: Any,
    targets: Any = None,
    *,
    lipschitz: float,
    absolute: bool = False,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    axis: Axis = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> float:
    """Bound the empirical complexity of a class of losses from above, through the class of predictions.

    The losses are ``phi(prediction - target)``, for any function phi whose slope is at most `lipschitz`.

    Parameters
    ----------
    predictions : array_like, shape (n_points, n_functions) or (n_functions, n_points), or Complexity
        Each function's prediction at each point, in any container that `complexity` takes. For the signed form it may
        also be a class from `radc.classes`, or their signed `Complexity`, such as an oracle's.
    targets : array_like, shape (n_points,), optional
        The target at each point, in the same order. Only the absolute form needs it.
    lipschitz : float
        A Lipschitz constant of phi over the residuals that occur.
    absolute : bool, default False
        Bound the absolute complexity of the losses. That needs ``phi(0) = 0``.
    $confidence_level
    $n_resamples
    $axis
    $rng
    $workers
    $progress

    Returns
    -------
    float
        The bound. Only the Monte Carlo error can make it fail: nothing is assumed of the data.

    Raises
    ------
    $bad_input
    ValueError
        If `targets` is needed and missing, or does not match the points, or a `Complexity` is absolute or weighted.

    See Also
    --------
    oracle_complexity : The complexity of predictions that cannot be listed.

    Notes
    -----
    The signed bound is `lipschitz` times the upper Monte Carlo limit of the predictions' complexity. It also holds if
    phi differs from point to point, as a margin loss does with the label. The absolute bound is twice `lipschitz` times
    that of ``predictions - targets``. It is the contraction inequality of [1]_, which is stated for absolute values of
    sums, without the factor 1/m.

    References
    ----------
    .. [1] M. Ledoux and M. Talagrand, "Probability in Banach Spaces", Springer, 1991, chapter 4.

    Examples
    --------
    >>> import radc
    >>> radc.contraction_bound([[0, 0, 0, 0]], [1, 1, 1, 1], axis=1, lipschitz=1, absolute=True)
    0.75
    """
    lipschitz = check_non_negative("lipschitz", lipschitz)
    delta = compute_delta(confidence_level)
    n_resamples = check_count("n_resamples", n_resamples)
    rng = check_rng(rng)
    absolute = check_flag("absolute", absolute)
    with ExecutionContext(workers, progress) as context:
        if isinstance(predictions, Complexity):
            estimate = _check_signed(predictions._estimate, absolute)
        else:
            functions = convert_matrix_or_class(predictions, axis, "predictions")
            objective = _check_objective(functions, targets, absolute)
            estimate = estimate_complexity(
                functions, objective, n_resamples, rng, context, checks_autocorrelation=False
            )
    return (2 if absolute else 1) * lipschitz * estimate.compute_mc_interval(delta)[1] if lipschitz else 0.0


def _check_objective(functions: Matrix | FunctionClass, targets: Any, absolute: bool) -> Objective:
    """Return the objective. Only the absolute one subtracts `targets`, which leave a signed complexity unchanged."""
    if isinstance(functions, FunctionClass):
        if absolute:
            raise ValueError("a built-in class serves only the signed form: call contraction_bound with absolute=False")
        return SIGNED
    if targets is None:
        if absolute:
            raise ValueError("targets is required for the absolute form: give one for each point")
        return SIGNED
    checked = to_vector(targets, "targets", functions, "point").values
    return Objective(absolute=True, targets=checked) if absolute else SIGNED


def _check_signed(result: Estimate, absolute: bool) -> Estimate:
    require_unweighted(result)
    if absolute or result.absolute:
        raise ValueError(
            "a Complexity serves only the signed form, since the absolute one needs the residuals: compute it and call "
            "contraction_bound with absolute=False"
        )
    return result
