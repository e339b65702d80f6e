# A row's extrema and first three moments over a range of points. The accumulators of two ranges can be merged.

cdef struct MomentAccumulator:
    double count  # the number of entries that are not NaN
    double low
    double high
    double scale  # a power of two that brings the entries near 1, so that no cube overflows or underflows
    double total  # With `error`, this is the sum of the scaled entries to twice float64's precision.
    double error
    double m2  # sums of squared and cubed deviations of the scaled entries from their mean
    double m3
    double n_at_limits  # entries equal to one of the RangeLimits
    double n_zeros  # other zeros. Both counts may be too low if some entry is neither

cdef enum:
    ACCUMULATOR_WORDS = 10
    N_MOMENTS = 7  # values that `write_row_moments` writes per row


cdef struct RangeLimits:  # the limits of the declared range, or NaN if there is none
    double low
    double high


cdef struct SplitMean:  # in the accumulator's scale
    double rounded
    double residual


cdef inline double compute_scale(double low, double high) noexcept nogil:
    """Return the power of two that scales max(-low, high) into [1/2, 1), within the range of float64."""
    # Frexp and ldexp would cost more than a short row.
    cdef int64_t exponent = cast_to_bits(max(-low, high)) >> 52 & 2047
    return cast_to_double(max(1, min(2045 - exponent, 2023)) << 52)


cdef inline MomentAccumulator accumulate_constant(double value, double count, RangeLimits limits) noexcept nogil:
    """Return the accumulator of `count` entries equal to `value`, which must be -1, 0 or 1 for an exact total."""
    cdef double scale = 0.5 if value else compute_scale(0, 0)
    cdef double n_at_limits = count if value == limits.low or value == limits.high else 0
    return MomentAccumulator(
        count, value, value, scale, value * scale * count, 0, 0, 0, n_at_limits, 0 if value else count - n_at_limits
    )


cdef inline SplitMean compute_split_mean(MomentAccumulator state) noexcept nogil:
    cdef double approx_mean = (state.total + state.error) / state.count
    cdef double correction = (fma(-approx_mean, state.count, state.total) + state.error) / state.count
    return SplitMean(rounded=approx_mean + correction, residual=correction - ((approx_mean + correction) - approx_mean))


cdef inline MomentAccumulator rescale_accumulator(MomentAccumulator state, double scale) noexcept nogil:
    cdef double ratio = scale / state.scale
    state.scale = scale
    state.total = state.total * ratio
    state.error = state.error * ratio
    state.m2 = state.m2 * ratio * ratio
    state.m3 = state.m3 * ratio * ratio * ratio
    return state


cdef MomentAccumulator merge_pair(MomentAccumulator a, MomentAccumulator b) noexcept nogil:
    """Merge `a` and `b`: Knuth's TwoSum for the totals, and the updates of Chan and Pebay for the moments."""
    if a.count == 0 or b.count == 0:
        return a if a.count else b
    cdef double scale = min(a.scale, b.scale)
    cdef double count = a.count + b.count
    a, b = rescale_accumulator(a, scale), rescale_accumulator(b, scale)
    cdef SplitMean left = compute_split_mean(a), right = compute_split_mean(b)
    cdef double delta = (right.rounded - left.rounded) + (right.residual - left.residual)
    cdef double total = a.total + b.total
    cdef double added = total - a.total
    cdef double between = delta * delta * a.count * b.count / count
    return MomentAccumulator(
        count=count,
        low=min(a.low, b.low),
        high=max(a.high, b.high),
        scale=scale,
        total=total,
        error=a.error + b.error + ((a.total - (total - added)) + (b.total - added)),
        m2=a.m2 + b.m2 + between,
        m3=a.m3 + b.m3
        + delta * (between * (a.count - b.count) + 3 * (a.count * b.m2 - b.count * a.m2)) / count,
        n_at_limits=a.n_at_limits + b.n_at_limits,
        n_zeros=a.n_zeros + b.n_zeros,
    )


cdef void write_row_moments(MomentAccumulator state, double* out, Py_ssize_t step) noexcept nogil:
    """Write the mean, its residual, the sd, the skewness, two scores and the count at the range limits, `step` apart.

    The scores are the distances of the row's extrema from its mean, in standard deviations, or 0 for a constant row.
    """
    cdef SplitMean center = compute_split_mean(state)
    cdef double sd = sqrt(state.m2 / state.count)
    cdef double inverse_scale = 1 / state.scale
    cdef int k
    for k in range(N_MOMENTS):
        out[k * step] = 0
    out[0] = center.rounded * inverse_scale if state.count else NAN
    if state.low < state.high and state.count:
        out[step] = center.residual * inverse_scale
        out[2 * step] = sd * inverse_scale
        out[3 * step] = state.m3 / state.m2 / sd
        out[4 * step] = ((center.rounded - state.low * state.scale) + center.residual) / sd
        out[5 * step] = ((state.high * state.scale - center.rounded) - center.residual) / sd
    out[6 * step] = state.n_at_limits if state.n_at_limits + state.n_zeros == state.count else NAN


cdef MomentAccumulator* validate_accumulators(array, str name, Py_ssize_t n_rows) except? NULL:
    return <MomentAccumulator*>validate_doubles(array, name, n_rows * ACCUMULATOR_WORDS)


def merge_accumulators(left, right):
    """Merge the accumulators of the same rows over two ranges of points into `right`, and return it."""
    cdef Py_ssize_t n_rows = len(right)
    cdef const MomentAccumulator* left_states = validate_accumulators(left, "left", n_rows)
    cdef MomentAccumulator* right_states = validate_accumulators(right, "right", n_rows)
    cdef Py_ssize_t row
    with nogil:
        for row in range(n_rows):
            right_states[row] = merge_pair(left_states[row], right_states[row])
    return right
