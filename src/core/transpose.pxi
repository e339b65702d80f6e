# Transposition between the row-major layout [row][point] and the packed layout [point][row].


cdef inline void transpose_within_lanes128(vector* rows) noexcept nogil:
    """Transpose within each 128-bit lane. `rows` has one vector for each element of a 128-bit lane."""
    cdef int k, iteration
    cdef int count = get_lane_count(rows) // N_LANES128
    cdef vector[8] interleaved
    for iteration in range(3):
        if 1 << iteration < count:
            for k in range(count // 2):
                interleaved[2 * k] = <vector>unpack_low(rows[k], rows[count // 2 + k])
                interleaved[2 * k + 1] = <vector>unpack_high(rows[k], rows[count // 2 + k])
            for k in range(count):
                rows[k] = interleaved[k]


cdef inline void transpose_lanes128(vector* rows) noexcept nogil:
    """Transpose N_LANES128 vectors as a square matrix of 128-bit lanes."""
    cdef int k
    cdef vector[4] shuffled
    for _ in range(N_LANES128 // 2):
        for k in range(N_LANES128 // 2):
            shuffled[k] = <vector>even_lanes128(rows[2 * k], rows[2 * k + 1])
            shuffled[N_LANES128 // 2 + k] = <vector>odd_lanes128(rows[2 * k], rows[2 * k + 1])
        for k in range(N_LANES128):
            rows[k] = shuffled[k]


cdef inline void transpose_square(const vector* source, int source_step, vector* out, int out_step) noexcept nogil:
    """Transpose a square matrix with one vector for each lane from `source` to `out`."""
    cdef int lane128, k
    cdef int per_lane128 = get_lane_count(out) // N_LANES128
    cdef vector[I16_BLOCK_ROWS] square
    cdef vector[4] lanes128
    for lane128 in range(N_LANES128):
        for k in range(per_lane128):
            square[lane128 * per_lane128 + k] = source[(lane128 * per_lane128 + k) * source_step]
        transpose_within_lanes128(&square[lane128 * per_lane128])
    for k in range(per_lane128):
        for lane128 in range(N_LANES128):
            lanes128[lane128] = square[lane128 * per_lane128 + k]
        transpose_lanes128(&lanes128[0])
        for lane128 in range(N_LANES128):
            out[(lane128 * per_lane128 + k) * out_step] = lanes128[lane128]


cdef void transpose_stage(vector* rows, vector* packed, Py_ssize_t width, bint to_packed) noexcept nogil:
    """Copy `width` points, rounded up to whole cache lines, between rows[row][STAGE_POINTS] and packed[point][row]."""
    cdef int v
    cdef int n_lanes = get_lane_count(rows)
    cdef int vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef int per_row = STAGE_POINTS // n_lanes
    for _ in range(round_up(width, get_block_rows(rows)) // n_lanes):
        for v in range(vectors_per_line):
            if to_packed:
                transpose_square(rows + v * STAGE_POINTS, per_row, packed + v, vectors_per_line)
            else:
                transpose_square(packed + v, vectors_per_line, rows + v * STAGE_POINTS, per_row)
        rows = rows + 1
        packed = packed + n_lanes * vectors_per_line
