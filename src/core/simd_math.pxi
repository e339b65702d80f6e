# Vector logarithm and exponential, accurate to about two ulps. The C library has only scalar versions.

cdef enum:
    LOG_TERMS = 11  # In the series for atanh, the next term is below 1e-18 of the sum.
    EXP_TERMS = 14  # In the Taylor series, the next term is below 5e-18.

cdef double LN2_HIGH = 0.693147180369123816490  # the first 32 bits of ln 2
cdef double LN2_LOW = 1.90821492927058770002e-10  # ln 2 - LN2_HIGH
cdef double ROUNDING_CONSTANT = 1.5 * 2.0**52  # adding and then subtracting it rounds to an integer


cdef inline f64v f64_round(f64v x) noexcept nogil:
    return (x + f64_splat(ROUNDING_CONSTANT)) - f64_splat(ROUNDING_CONSTANT)


cdef inline f64v f64_log(f64v x) noexcept nogil:
    """Return ln(x), or NaN unless x > 0.

    With x = 2^k f and f within a factor sqrt(2) of 1, ln f = 2 atanh((f - 1) / (f + 1)).
    """
    cdef f64v one = f64_splat(1)
    cdef f64v fraction = f64_fraction(x)
    cdef f64v k = f64_exponent(x)
    cdef f64v series = f64_splat(0)
    cdef int term
    k = f64_select_lt(f64_splat(M_SQRT2), fraction, k + one, k)
    fraction = f64_select_lt(f64_splat(M_SQRT2), fraction, fraction * f64_splat(0.5), fraction)
    cdef f64v ratio = (fraction - one) / (fraction + one)
    cdef f64v square = ratio * ratio
    for term in range(LOG_TERMS):
        series = series * square + f64_splat(2.0 / (2 * (LOG_TERMS - term) - 1))
    cdef f64v result = k * f64_splat(LN2_HIGH) + (ratio * series + k * f64_splat(LN2_LOW))
    return f64_select_lt(f64_splat(0), x, f64_select_lt(x, f64_splat(INFINITY), result, x), f64_splat(NAN))


cdef inline f64v f64_exp(f64v x) noexcept nogil:
    """Return exp(x) for x <= 709. The result is 0 for x < -708, and NaN for NaN."""
    cdef f64v k = f64_round(x * f64_splat(M_LOG2E))
    cdef f64v series = f64_splat(1)
    cdef f64v reduced = (x - k * f64_splat(LN2_HIGH)) - k * f64_splat(LN2_LOW)
    cdef int term
    for term in range(EXP_TERMS - 1):
        series = series * (reduced * f64_splat(1.0 / (EXP_TERMS - 1 - term))) + f64_splat(1)
    return f64_select_lt(x, f64_splat(-708), f64_splat(0), series * f64_power_of_two(k))


cdef inline f64v f64_sqrt(f64v x) noexcept nogil:
    cdef int lane
    for lane in range(F64_LANES):
        (<double*>&x)[lane] = sqrt((<double*>&x)[lane])
    return x
