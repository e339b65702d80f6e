# Gaffke's bound on one mean, from five sample statistics and an upper range limit. Each lane holds a row.
# Values are relative to the sample mean, in units of its distance to the limit. The notation is that of "A fixed list"
# in docs/proofs.md.

cdef double MAX_LOG_S = 200  # bound on |ln s| in the search


# Among all distributions with a row's moments and extrema, this one maximizes the product.
cdef struct ThreePointDistribution:
    f64v[3] points
    f64v[3] weights  # they sum to the number of points
    f64v variance
    f64v m3
    f64v n_points
    f64v target  # the value that the root search must attain


cdef struct Tilt:
    f64v[3] g
    f64v t
    f64v margin  # e, the null mean that this tilt tests
    f64v complement  # 1 - e


cdef inline void compute_distribution(ThreePointDistribution* distribution, const f64v* row) noexcept nogil:
    """Fill `distribution` from `row`: sd, skewness, distances in sds to the minimum and maximum, and count."""
    cdef f64v zero = f64_splat(0)
    cdef f64v one = f64_splat(1)
    cdef f64v sd = row[0]
    cdef f64v skewness = row[1]
    cdef f64v n_points = row[4]
    # In standard units the variance is 1. Any distribution suits a constant row, since its points are all 0.
    cdef f64v low = -f64_select_lt(zero, row[3], row[2], one), high = f64_select_lt(zero, row[3], row[3], one)
    # If `inner` is below `cutoff`, a third point would consist of rounding error.
    cdef f64v inner = -low * high - one
    cdef f64v cutoff = f64_splat(1e-9) * (-low * high)
    cdef f64v x = vec_min(vec_max((low + high - skewness) / inner, -one / high), -one / low)
    x = f64_select_lt(cutoff, inner, x, zero)
    cdef f64v at_low = f64_select_lt(cutoff, inner, (one + x * high) / (x - low), high) / (high - low)
    cdef f64v at_high = f64_select_lt(cutoff, inner, (one + x * low) / (high - x), -low) / (high - low)
    distribution.points[0] = vec_min(one, low * sd)
    distribution.points[1] = vec_min(one, x * sd)
    distribution.points[2] = vec_min(one, high * sd)
    distribution.weights[0] = n_points * at_low
    distribution.weights[2] = n_points * at_high
    distribution.weights[1] = n_points * f64_select_lt(cutoff, inner, one - at_low - at_high, zero)
    distribution.variance = sd * sd
    distribution.m3 = skewness * sd * sd * sd
    distribution.n_points = n_points


cdef inline void compute_tilt(Tilt* tilt, const ThreePointDistribution* distribution, f64v s) noexcept nogil:
    """Compute the exponential tilt at `s`. The mean is 0, so e is a sum of positive terms, and nothing cancels."""
    cdef f64v weighted
    cdef f64v one = f64_splat(1)
    cdef f64v total = one / s
    cdef f64v squares = f64_splat(0)
    cdef f64v complement_sum = squares
    cdef int k
    for k in range(3):
        tilt.g[k] = one / ((one - distribution.points[k]) + s)
        weighted = distribution.weights[k] * tilt.g[k]
        total = total + weighted
        squares = squares + weighted * distribution.points[k] * distribution.points[k]
        complement_sum += weighted * (one - distribution.points[k])
    tilt.t = total / (distribution.n_points + one)
    tilt.margin = (squares / (one + s) + one / s) / total
    tilt.complement = complement_sum / total


cdef f64v compute_log_pvalue_bound(const ThreePointDistribution* distribution, f64v s) noexcept nogil:
    """Return ln P, where P bounds Gaffke's p-value from above, for the null mean that the tilt at `s` tests."""
    cdef Tilt tilt
    compute_tilt(&tilt, distribution, s)
    cdef f64v one = f64_splat(1)
    cdef f64v t = tilt.t
    cdef f64v e = tilt.margin
    cdef f64v top = one / (s * t) - one
    cdef f64v product = f64_splat(0)
    cdef f64v max_term = vec_max(top, one - tilt.g[0] / t)  # g is smallest at the first point
    cdef f64v m2 = distribution.variance + e * e
    cdef f64v m3 = distribution.m3 - e * (f64_splat(3) * distribution.variance + e * e)
    cdef f64v shrink = one - t * m3 / m2
    cdef f64v squares = top * top + distribution.n_points * t * t * m2 / (shrink * shrink)
    cdef f64v peak = vec_max(
        f64_splat(2 * M_PI) * (squares - f64_splat(1.5) * max_term * max_term), vec_max(one, squares)
    )
    cdef int k
    for k in range(3):
        product += distribution.weights[k] * f64_log(tilt.g[k] / t)
    return product + f64_log((one + top) / f64_sqrt(peak))


cdef f64v compute_alpha_residual(const void* distribution, f64v log_s) noexcept nogil:
    """Return a residual that is positive where the bound on the p-value is below alpha."""
    return f64_log(
        -compute_log_pvalue_bound(
            <ThreePointDistribution*>distribution, f64_exp(log_s)
        ) / (<ThreePointDistribution*>distribution).target
    )


cdef f64v compute_gaffke_margin(const f64v* row) noexcept nogil:
    """Return the upper confidence limit minus the sample mean. `row` has the five statistics, then -ln(alpha)."""
    cdef f64v one = f64_splat(1)
    cdef f64v max_log_s = f64_splat(MAX_LOG_S)
    cdef ThreePointDistribution distribution
    cdef Tilt tilt
    compute_distribution(&distribution, row)
    distribution.target = row[5]
    # Roughly, -ln P is m V / (2 (1 + s)^2) from the sample, plus 1 / s from the limit.
    cdef f64v start = f64_sqrt(distribution.n_points * distribution.variance / (f64_splat(1.6) * distribution.target))
    start = f64_log(vec_max(start - one, f64_splat(0)) + one / (one + distribution.target))
    cdef f64v log_s = find_conservative_root(compute_alpha_residual, &distribution, start, -max_log_s, max_log_s)
    compute_tilt(&tilt, &distribution, f64_exp(log_s))
    return f64_select_lt(-max_log_s, log_s, vec_min(tilt.margin, one), one)


cdef f64v compute_null_residual(const void* problem, f64v log_s) noexcept nogil:
    """Return a residual that is positive where the tilt's null mean is below the target.

    That side is conservative, since its p-value is larger.
    """
    cdef const ThreePointDistribution* distribution = <ThreePointDistribution*>problem
    cdef Tilt tilt
    compute_tilt(&tilt, distribution, f64_exp(log_s))
    return f64_log(
        distribution.target
        * tilt.complement / vec_max(tilt.margin - f64_splat(1) / (distribution.n_points + 1), f64_splat(0))
    )


cdef f64v compute_gaffke_pvalue(const f64v* row) noexcept nogil:
    """Return the p-value for a true mean at least `row[5]` above the sample mean, or 1 if `row[5]` is NaN."""
    cdef f64v zero = f64_splat(0)
    cdef f64v one = f64_splat(1)
    cdef f64v max_log_s = f64_splat(MAX_LOG_S)
    cdef f64v null_margin = row[5]
    cdef f64v cutoff = one / (row[4] + one)
    cdef f64v middle = (cutoff + one) * f64_splat(0.5)
    cdef ThreePointDistribution distribution
    compute_distribution(&distribution, row)
    # The other lanes converge quickly.
    cdef f64v solved = f64_select_lt(cutoff, null_margin, f64_select_lt(null_margin, one, null_margin, middle), middle)
    distribution.target = (solved - cutoff) / (one - solved)
    cdef f64v log_s = find_conservative_root(
        compute_null_residual, &distribution, f64_log((distribution.variance + cutoff) / distribution.target),
        max_log_s, -max_log_s
    )
    cdef f64v pvalue = f64_select_lt(
        log_s, max_log_s, f64_exp(vec_min(compute_log_pvalue_bound(&distribution, f64_exp(log_s)), zero)), one
    )
    return f64_select_lt(cutoff, null_margin, f64_select_lt(null_margin, one, pvalue, zero), one)
