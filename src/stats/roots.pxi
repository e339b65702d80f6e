# Root finding in each lane. Every result is on the side of the root where its bound is valid.

cdef double ROOT_MARGIN = 1e-11  # the search aims this far into the feasible side, and accepts twice as far

ctypedef f64v (*ResidualFunction)(const void*, f64v) noexcept nogil


cdef inline f64v find_conservative_root(
    ResidualFunction compute_residual, const void* problem, f64v x, f64v feasible, f64v infeasible
) noexcept nogil:
    """Return an x near the root with `compute_residual(problem, x) >= 0`, or `feasible` if none is found.

    The residual must increase from `infeasible` to `feasible`, ideally with a slope near 1. A secant step that does not
    reduce it is followed by a bisection. A converged lane keeps its x, so no lane depends on another.
    """
    cdef f64v zero = f64_splat(0)
    cdef f64v one = f64_splat(1)
    cdef f64v margin = f64_splat(ROOT_MARGIN)
    cdef f64v slope = f64_select_lt(infeasible, feasible, one, -one)
    cdef f64v last_x = x
    cdef f64v last_residual = f64_splat(INFINITY)
    cdef f64v residual, is_active, step, middle
    cdef int iteration
    for iteration in range(80):
        residual = f64_replace_nan(compute_residual(problem, x) - margin, f64_splat(-INFINITY))
        feasible, infeasible = (
            f64_select_lt(residual, -margin, feasible, x), f64_select_lt(residual, -margin, x, infeasible)
        )
        is_active = f64_select_lt(f64_splat(1e-14) * f64_abs(x), f64_abs(feasible - infeasible), one, zero)
        is_active = f64_select_lt(margin, f64_abs(residual), is_active, zero)
        if f64_reduce_max(is_active) == 0:
            break
        if iteration:
            slope = (residual - last_residual) / (x - last_x)
        step = x - residual / slope
        middle = (feasible + infeasible) * f64_splat(0.5)
        step = f64_select_lt((step - feasible) * (step - infeasible), zero, step, middle)
        step = f64_select_lt(f64_abs(residual), f64_abs(last_residual), step, middle)
        last_x = x
        last_residual = residual
        x = f64_select_lt(zero, is_active, step, x)
    return feasible
