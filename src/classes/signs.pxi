# The explicit signs that the Hadamard transform assigns to points. See "Sampling by transform" in docs/kernels.md.

cdef inline bint is_negative(unsigned code, unsigned draw_index) noexcept nogil:
    """Return whether a point with `code` has the sign -1 in draw `draw_index` of its group."""
    cdef unsigned bits = code & (draw_index | GROUP_DRAWS)
    bits ^= bits >> 8
    bits ^= bits >> 4
    bits ^= bits >> 2
    return (bits ^ (bits >> 1)) & 1


def compute_signed_totals(const double[:, ::1] terms, const uint16_t[:, ::1] codes):
    """Return, for each draw, the sum over the points of `terms[draw, point]` times the draw's sign at that point.

    The first draw is the first of a round, and `codes` has one row per group of each round.
    """
    cdef Py_ssize_t n_groups = divide_ceil(terms.shape[0], ROUND_DRAWS) * GROUPS
    if codes.shape[0] < n_groups or codes.shape[1] != terms.shape[1]:
        raise ValueError(
            f"codes must have at least {n_groups} rows and {terms.shape[1]} columns, "
            f"got shape ({codes.shape[0]}, {codes.shape[1]})"
        )
    totals = np.empty(terms.shape[0])
    cdef double* out = get_data_pointer(totals)
    cdef double[2 * GROUP_DRAWS] sign_table
    cdef double even, odd
    cdef Py_ssize_t n_points = terms.shape[1]
    cdef const uint16_t* group_codes
    cdef Py_ssize_t draw, point
    cdef unsigned mask
    with nogil:
        for point in range(2 * GROUP_DRAWS):
            sign_table[point] = 1 - 2 * is_negative(point, GROUP_DRAWS - 1)
        for draw in range(terms.shape[0]):
            group_codes = &codes[draw // (GROUPS * GROUP_DRAWS) * GROUPS + draw % GROUPS, 0]
            mask = draw // GROUPS % GROUP_DRAWS | GROUP_DRAWS
            even = 0  # two accumulators hide the latency of the addition
            odd = 0
            for point in range(1, n_points, 2):
                even += terms[draw, point - 1] * sign_table[group_codes[point - 1] & mask]
                odd += terms[draw, point] * sign_table[group_codes[point] & mask]
            if n_points % 2:
                even += terms[draw, n_points - 1] * sign_table[group_codes[n_points - 1] & mask]
            out[draw] = even + odd
    return totals
