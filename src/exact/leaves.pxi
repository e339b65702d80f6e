# The float64 leaves of a node, as leaves[column][leaf]. Invariant: every value that reaches the result is summed here.

cdef enum:
    BATCH_ROWS = 32  # rows merged into the leaves at once: a cache line of int16 lanes
    STRIP_COLUMNS = 2 * N_LANES128  # columns whose leaves stay in registers together
    N_STRIPS = N_COLUMNS // STRIP_COLUMNS

cdef f64v[COLUMN_POINTS * F64V_PER_LINE] LANE_SIGNS  # the signs of three points, over the eight lanes of a cache line
cdef f64v[F64_BLOCK_ROWS * F64V_PER_LINE] LANE_FLIPS  # cache line k has -1 in lane k, and 1 in the others


cdef void fill_lane_signs() noexcept:
    cdef int point, lane
    for lane in range(F64_BLOCK_ROWS):
        for point in range(F64_BLOCK_ROWS):
            (<double*>LANE_FLIPS)[point * F64_BLOCK_ROWS + lane] = -1 if lane == point else 1
        for point in range(COLUMN_POINTS):
            (<double*>LANE_SIGNS)[point * F64_BLOCK_ROWS + lane] = 1 if lane >> point & 1 else -1


fill_lane_signs()


cdef struct LeafPartialSums:  # a row's leaf is the sum of one element of each field
    f64v[F64V_PER_LINE] within_column
    f64v[4 * F64V_PER_LINE] by_column  # includes the row's sum over all points outside the node


cdef inline f64v compute_three_point_sums(const double* entries, int v) noexcept nogil:
    return (
        LANE_SIGNS[v] * f64_splat(entries[0])
        + LANE_SIGNS[F64V_PER_LINE + v] * f64_splat(entries[1])
        + LANE_SIGNS[2 * F64V_PER_LINE + v] * f64_splat(entries[2])
    )


cdef inline void tabulate_partial_sums(
    LeafPartialSums* partial_sum, const double* row, double score, const f64v* signs
) noexcept nogil:
    """Fill `partial_sum` for `row`.

    `score` is the row's sum over the points above the subtree, and `signs` are the subtree's signs above the node.
    """
    cdef f64v middle
    cdef f64v outside = f64_splat(0)
    cdef int v
    for v in range(F64V_PER_LINE):
        outside += (<const f64v*>(row + NODE_POINTS))[v] * signs[v]
    cdef f64v base = f64_splat(score + f64_reduce_add(outside))
    cdef f64v sixth = f64_splat(row[6])
    cdef f64v seventh = f64_splat(row[7])
    for v in range(F64V_PER_LINE):
        partial_sum.within_column[v] = compute_three_point_sums(row, v)
        middle = compute_three_point_sums(row + COLUMN_POINTS, v) + base
        partial_sum.by_column[v] = middle - (seventh + sixth)
        partial_sum.by_column[F64V_PER_LINE + v] = middle - (seventh - sixth)
        partial_sum.by_column[2 * F64V_PER_LINE + v] = middle + (seventh - sixth)
        partial_sum.by_column[3 * F64V_PER_LINE + v] = middle + (seventh + sixth)


cdef void update_leaves(
    f64v* leaves, const LeafPartialSums* partial_sums, const uint32_t* columns, int n_prefiltered, int count,
    bint is_first
) noexcept nogil:
    """Merge up to BATCH_ROWS rows into `leaves`: prefiltered rows into their candidate strips, and the others into all.

    BATCH_ROWS entries of `columns` must be readable.
    """
    cdef f64v[STRIP_COLUMNS * F64V_PER_LINE] top
    cdef i16v[2 * I16V_PER_LINE] halves  # the low 16 bits of each row's mask, then the high 16 bits
    cdef uint32_t[N_STRIPS] by_strip  # a bit for each row
    cdef uint32_t bits
    cdef uint32_t prefiltered_mask = (1ULL << n_prefiltered) - 1
    cdef uint32_t unfiltered_mask = (1ULL << count) - 1 - prefiltered_mask
    cdef const LeafPartialSums* partial_sum
    cdef int strip, j, v, column
    cdef i16v strip_bits
    for j in range(BATCH_ROWS):
        (<uint16_t*>halves)[j] = <uint16_t>columns[j]
        (<uint16_t*>halves)[BATCH_ROWS + j] = <uint16_t>(columns[j] >> 16)
    for strip in range(N_STRIPS):
        bits = 0
        for v in range(I16V_PER_LINE):
            strip_bits = halves[strip * STRIP_COLUMNS // 16 * I16V_PER_LINE + v] >> (strip * STRIP_COLUMNS % 16)
            strip_bits &= i16_splat((1 << STRIP_COLUMNS) - 1)
            bits |= i16_cmpgt_mask(strip_bits, i16_splat(0)) << (v * I16_LANES)
        by_strip[strip] = bits & prefiltered_mask | unfiltered_mask
    for strip in range(N_STRIPS):
        for v in range(STRIP_COLUMNS * F64V_PER_LINE):
            top[v] = f64_splat(-INFINITY) if is_first else leaves[v]
        bits = by_strip[strip]
        while bits:
            partial_sum = partial_sums + count_trailing_zeros(bits)
            bits = bits & (bits - 1)
            for column in range(STRIP_COLUMNS):
                for v in range(F64V_PER_LINE):
                    top[column * F64V_PER_LINE + v] = vec_max(
                        partial_sum.within_column[v]
                        + f64_splat((<double*>partial_sum.by_column)[strip * STRIP_COLUMNS + column]),
                        top[column * F64V_PER_LINE + v],
                    )
        for v in range(STRIP_COLUMNS * F64V_PER_LINE):
            leaves[v] = top[v]
        leaves += STRIP_COLUMNS * F64V_PER_LINE


cdef inline double sum_leaves(const f64v* leaves) noexcept nogil:
    cdef f64v[4] totals
    cdef int k, v
    for v in range(4):
        totals[v] = leaves[v]
    for k in range(1, N_LEAVES // F64_LANES // 4):
        for v in range(4):
            totals[v] += leaves[4 * k + v]
    return f64_reduce_add((totals[0] + totals[1]) + (totals[2] + totals[3]))


cdef inline void merge_maxima(double* maxima, const double* leaves, Py_ssize_t n_leaves) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n_leaves):
        maxima[i] = max(maxima[i], leaves[i])
