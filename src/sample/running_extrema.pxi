# The running maximum and minimum of each draw's signed sums.
# Layout: one 128-bit lane per accumulator. Reducing the vectors of a few draws to 128 bits each costs less than storing
# whole vectors and, unlike a comparison with a scalar, has no branch whose prediction depends on the row order.


# An accumulator's two thresholds as one comparison. Each word holds its value twice, for `i16_splat_pair`.
cdef struct Thresholds:
    uint32_t shift  # added to a sum, it wraps values below the lower threshold around to the top
    uint32_t limit  # a shifted sum above this is outside the thresholds


cdef struct RunningExtrema:  # the extrema that a block updates, indexed by accumulator
    void* maxima
    void* minima
    const f64v* offsets  # one cache line with the offsets of the block's rows, or NULL
    const Thresholds* thresholds  # or NULL. If set, sums are compared with these and the extrema are not updated
    void* prefilter


cdef inline void merge_extrema(vector* upper, vector* lower, vector* maxima, vector* minima) noexcept nogil:
    """Reduce N_LANES128 vectors to 128 bits each, and merge them into one vector each of `maxima` and `minima`."""
    cdef int iteration, k
    cdef vector a, b, c, d
    for iteration in range(N_LANES128 // 2):
        for k in range(N_LANES128 >> (iteration + 1)):
            a = upper[2 * k]
            b = upper[2 * k + 1]
            c = lower[2 * k]
            d = lower[2 * k + 1]
            upper[k] = <vector>vec_max(even_lanes128(a, b), odd_lanes128(a, b))
            lower[k] = <vector>vec_min(even_lanes128(c, d), odd_lanes128(c, d))
    maxima[0], minima[0] = <vector>vec_max(maxima[0], upper[0]), <vector>vec_min(minima[0], lower[0])


cdef inline void update_extrema(const vector* sums, RunningExtrema extrema, Py_ssize_t accumulator) noexcept nogil:
    """Update the extrema of UPDATE_WIDTH accumulators from sums[vector within the cache line][accumulator]."""
    cdef vector[4] upper, lower
    cdef vector top, bottom
    cdef int step, k, v
    cdef vector* maxima = <vector*>extrema.maxima + accumulator // N_LANES128
    cdef vector* minima = <vector*>extrema.minima + accumulator // N_LANES128
    cdef vector* offsets = <vector*>extrema.offsets
    if vector is i16v:
        if extrema.thresholds:
            check_thresholds(sums, extrema, accumulator)
            return
    for step in range(UPDATE_WIDTH // N_LANES128):
        for k in range(N_LANES128):
            for v in range(<int>(CACHE_LINE_BYTES // sizeof(vector))):
                top = bottom = sums[v * UPDATE_WIDTH + step * N_LANES128 + k]
                if offsets:
                    top += offsets[v]
                    bottom -= offsets[v]
                upper[k] = <vector>vec_max(upper[k], top) if v else top
                lower[k] = <vector>vec_min(lower[k], bottom) if v else bottom
        merge_extrema(&upper[0], &lower[0], maxima + step, minima + step)


cdef void reset_extrema(vector* maxima, vector* minima, Py_ssize_t n_accumulators) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n_accumulators // N_LANES128):
        if vector is f64v:
            maxima[k], minima[k] = f64_splat(-INFINITY), f64_splat(INFINITY)
        else:
            maxima[k], minima[k] = i16_splat(-32768), i16_splat(32767)


cdef void reduce_extrema_lanes(vector* maxima, vector* minima, Py_ssize_t n_accumulators) noexcept nogil:
    """Reduce each accumulator's 128-bit lane, so that all its elements hold the extremum."""
    cdef Py_ssize_t k
    for k in range(n_accumulators // N_LANES128):
        for _ in range(count_bits(get_lane_count(maxima) // N_LANES128 - 1)):
            maxima[k] = <vector>vec_max(unpack_low(maxima[k], maxima[k]), unpack_high(maxima[k], maxima[k]))
            minima[k] = <vector>vec_min(unpack_low(minima[k], minima[k]), unpack_high(minima[k], minima[k]))
