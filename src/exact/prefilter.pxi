# An int16 copy of a subtree's rows. It only selects the rows and columns of a node to evaluate in float64.
# The thresholds are the quantized leaves of the previous node's candidates, minus a margin for the quantization error.
# Invariant: the quantized leaf of a row that attains the true maximum is above its threshold.

cdef enum:
    # Quantized sums lie within half of this of 0, so that they fit in int16 after subtracting a row's steps.
    QUANTIZED_RANGE = 21000
    MARGIN = 10  # two quantized sums each err by at most SUBTREE_DEPTH / 4 + 1 / 2, and the comparison is strict

cdef int32_t[256][8] SET_BITS  # for each byte, the indices of its set bits
# For each point that selects a column, 1 in the columns where its sign is +1.
cdef i16v[(NODE_POINTS - COLUMN_POINTS) * I16V_PER_LINE] COLUMN_BITS


cdef void fill_prefilter_tables() noexcept:
    cdef int byte, bit, column
    for byte in range(256):
        for bit in range(8):
            if byte >> bit & 1:
                SET_BITS[byte][count_bits(byte & ((1 << bit) - 1))] = bit
    for bit in range(NODE_POINTS - COLUMN_POINTS):
        for column in range(N_COLUMNS):
            (<int16_t*>COLUMN_BITS)[bit * N_COLUMNS + column] = column >> bit & 1


fill_prefilter_tables()


cdef inline int32_t* list_bits(uint32_t bits, int first, int32_t* out) noexcept nogil:
    """Append `first` plus the index of each set bit to `out`, and return the new end. It may write a vector past that.

    A branch for each bit would often be mispredicted.
    """
    cdef uint32_t lane_bits
    cdef int k
    for k in range(32 // I32_LANES):
        lane_bits = bits >> (k * I32_LANES) & ((1 << I32_LANES) - 1)
        i32_store(out, i32_set_bit_indices(lane_bits, SET_BITS) + i32_splat(first + k * I32_LANES))
        out += count_bits(lane_bits)
    return out


cdef struct SubtreePrefilter:  # a step is the change in a quantized sum when a point's sign goes from -1 to +1
    Py_ssize_t count  # the number of rows
    Py_ssize_t capacity  # maximum number of rows, a multiple of I16_BLOCK_ROWS
    int16_t* best  # [capacity]: each row's maximum over the first leaves of this node's columns
    int16_t* steps  # [SUBTREE_DEPTH][capacity]; unused for the points that select a column
    i16v* first_lines  # [capacity][N_COLUMNS]: the first leaf of each column, minus `best`
    uint32_t* column_steps  # [capacity][4]: the steps within a column, twice in each word for `i16_splat_pair`
    i16v* thresholds  # [leaf within the column][N_COLUMNS]
    uint32_t* masks  # one bit per row, set if it may exceed a threshold
    int32_t* listed_rows  # [capacity]: the indices of those rows


cdef struct Candidates:  # the rows that may attain a maximum at one node
    Py_ssize_t count
    int32_t* rows  # indices into the prefilter
    uint32_t* columns  # one bit per column in which the row is a candidate


cdef SubtreePrefilter create_prefilter(Py_ssize_t n_rows, Arena arena) except *:
    cdef Py_ssize_t capacity = round_up(n_rows + I16_BLOCK_ROWS, I16_BLOCK_ROWS)
    return SubtreePrefilter(
        count=0,
        capacity=capacity,
        best=<int16_t*>arena.allocate(capacity * 2),
        steps=<int16_t*>arena.allocate(SUBTREE_DEPTH * capacity * 2),
        first_lines=<i16v*>arena.allocate(capacity * CACHE_LINE_BYTES),
        column_steps=<uint32_t*>arena.allocate(capacity * 16),
        thresholds=<i16v*>arena.allocate(F64_BLOCK_ROWS * CACHE_LINE_BYTES),
        masks=<uint32_t*>arena.allocate(capacity // 8),
        listed_rows=<int32_t*>arena.allocate(capacity * 4),
    )


cdef inline void quantize_row(SubtreePrefilter* prefilter, Py_ssize_t k, const f64v* steps, double mean) noexcept nogil:
    """Store row `k`. `steps` are integers and `mean` is the row's mean over the subtree, both in quantized units."""
    cdef int16_t[SUBTREE_DEPTH] int_steps
    cdef int p, v
    cdef int total = 0
    cdef int gain = 0
    cdef i16v cache_line
    for p in range(SUBTREE_DEPTH):
        int_steps[p] = <int16_t><int>(<double*>steps)[p]
    for p in range(SUBTREE_DEPTH):
        total += int_steps[p]
        if COLUMN_POINTS <= p < NODE_POINTS:
            gain += max(int_steps[p], 0)
        else:
            prefilter.steps[p * prefilter.capacity + k] = int_steps[p]
    prefilter.best[k] = <int16_t>(<int>rint(mean - 0.5 * total) + gain)
    for p in range(COLUMN_POINTS):
        prefilter.column_steps[4 * k + p] = <uint16_t>int_steps[p] * 0x10001U
    for v in range(I16V_PER_LINE):
        cache_line = i16_splat(-gain)
        for p in range(NODE_POINTS - COLUMN_POINTS):
            cache_line += COLUMN_BITS[p * I16V_PER_LINE + v] * i16_splat(int_steps[COLUMN_POINTS + p])
        prefilter.first_lines[k * I16V_PER_LINE + v] = cache_line


cdef inline void pad_prefilter(SubtreePrefilter* prefilter) noexcept nogil:
    """Fill the padding lanes so that they never reach a threshold."""
    cdef Py_ssize_t k, p
    for k in range(prefilter.count, round_up(prefilter.count, I16_BLOCK_ROWS)):
        prefilter.best[k] = -32768
        for p in range(SUBTREE_DEPTH):
            prefilter.steps[p * prefilter.capacity + k] = 0


cdef inline void flip_sign(SubtreePrefilter* prefilter, int point, int new_sign) noexcept nogil:
    cdef const i16v* steps = <i16v*>(prefilter.steps + point * prefilter.capacity)
    cdef i16v* best = <i16v*>prefilter.best
    cdef i16v sign = i16_splat(new_sign)
    cdef Py_ssize_t v
    for v in range(divide_ceil(prefilter.count, I16_LANES)):
        best[v] += steps[v] * sign


cdef void compute_leaf_thresholds(SubtreePrefilter* prefilter, Candidates candidates) noexcept nogil:
    cdef i16v[F64_BLOCK_ROWS] top, leaves
    cdef Py_ssize_t v, j, k, i
    for v in range(I16V_PER_LINE):
        for i in range(F64_BLOCK_ROWS):
            top[i] = i16_splat(-QUANTIZED_RANGE // 2 - MARGIN)
        for j in range(candidates.count):
            k = candidates.rows[j]
            leaves[0] = prefilter.first_lines[k * I16V_PER_LINE + v] + i16_splat(prefilter.best[k])
            for i in range(1, F64_BLOCK_ROWS):
                leaves[i] = (
                    leaves[i & (i - 1)] + i16_splat_pair(prefilter.column_steps[4 * k + count_trailing_zeros(i)])
                )
            for i in range(F64_BLOCK_ROWS):
                top[i] = <i16v>vec_max(leaves[i], top[i])
        for i in range(F64_BLOCK_ROWS):
            prefilter.thresholds[i * I16V_PER_LINE + v] = top[i] - i16_splat(MARGIN)


cdef inline i16v compute_min_threshold(const i16v* thresholds, i16v first, i16v second, i16v third) noexcept nogil:
    """Return the value that a column's first leaf must exceed for any of its leaves to exceed its threshold.

    Each of the steps `first`, `second` and `third` halves the eight `thresholds`.
    """
    cdef i16v[4] reduced
    cdef int i
    for i in range(4):
        reduced[i] = <i16v>vec_min(thresholds[2 * i], thresholds[2 * i + 1] - first)
    for i in range(2):
        reduced[i] = <i16v>vec_min(reduced[2 * i], reduced[2 * i + 1] - second)
    return <i16v>vec_min(reduced[0], reduced[1] - third)


cdef Py_ssize_t list_candidates(SubtreePrefilter* prefilter) noexcept nogil:
    """List the rows that exceed the minimum threshold over the columns at some leaf index, and return their number.

    This test is cheap, since each lane holds a row.
    """
    cdef i16v[F64_BLOCK_ROWS] min_values
    cdef const i16v* steps = <i16v*>prefilter.steps
    cdef const i16v* best = <i16v*>prefilter.best
    cdef int32_t* out = prefilter.listed_rows
    cdef uint32_t* masks = prefilter.masks
    cdef Py_ssize_t n_groups = divide_ceil(prefilter.count, I16_BLOCK_ROWS)
    cdef Py_ssize_t group, v, i
    cdef Py_ssize_t stride = prefilter.capacity // I16_LANES
    cdef uint32_t bits
    for i in range(F64_BLOCK_ROWS):
        min_values[i] = prefilter.thresholds[i * I16V_PER_LINE]
        for v in range(1, I16V_PER_LINE):
            min_values[i] = <i16v>vec_min(min_values[i], prefilter.thresholds[i * I16V_PER_LINE + v])
    i16_splat_minima(min_values)
    for group in range(n_groups):
        bits = 0
        for i in range(I16V_PER_LINE):
            v = group * I16V_PER_LINE + i
            bits |= i16_cmpgt_mask(
                best[v], compute_min_threshold(min_values, steps[v], steps[stride + v], steps[2 * stride + v])
            ) << (i * I16_LANES)
        masks[group] = bits
    for group in range(n_groups):  # a separate loop, since one long dependency chain would stall the CPU
        out = list_bits(masks[group], group * I16_BLOCK_ROWS, out)
    return out - prefilter.listed_rows


cdef inline void i16_splat_minima(i16v* vectors) noexcept nogil:
    """Replace each of F64_BLOCK_ROWS `vectors` with a broadcast of its minimum."""
    cdef i16v[F64_BLOCK_ROWS] reduced
    cdef int i, iteration
    if I16_LANES == 1:
        return
    for i in range(F64_BLOCK_ROWS):
        reduced[i] = vectors[i]
    for iteration in range(3):  # afterward, element i of each 128-bit lane holds that lane's minimum of vector i
        for i in range(4 >> iteration):
            reduced[i] = <i16v>vec_min(
                unpack_low(reduced[i], reduced[i + (4 >> iteration)]),
                unpack_high(reduced[i], reduced[i + (4 >> iteration)])
            )
    for iteration in range(N_LANES128 // 2):
        reduced[0] = <i16v>vec_min(even_lanes128(reduced[0], reduced[0]), odd_lanes128(reduced[0], reduced[0]))
    for i in range(F64_BLOCK_ROWS):
        vectors[i] = i16_splat((<int16_t*>reduced)[i])


cdef void filter_candidates(
    SubtreePrefilter* prefilter, const int32_t* listed_rows, Py_ssize_t count, Candidates* result
) noexcept nogil:
    """Write to `result` the `listed_rows` that exceed some threshold, each with its column mask."""
    cdef i16v[F64_BLOCK_ROWS * I16V_PER_LINE] thresholds  # a local copy stays in registers
    cdef i16v[COLUMN_POINTS] column_steps
    cdef const i16v* first_lines = prefilter.first_lines
    cdef const int16_t* best = prefilter.best
    cdef int32_t* candidates = result.rows
    cdef uint32_t* columns = result.columns
    cdef const uint32_t* all_column_steps = prefilter.column_steps
    cdef Py_ssize_t j, k, v
    cdef Py_ssize_t n_candidates = 0
    cdef uint32_t bits
    cdef i16v min_threshold
    for v in range(I16V_PER_LINE):
        for j in range(F64_BLOCK_ROWS):
            thresholds[v * F64_BLOCK_ROWS + j] = prefilter.thresholds[j * I16V_PER_LINE + v]
    for j in range(count):
        k = listed_rows[j]
        bits = 0
        for v in range(COLUMN_POINTS):
            column_steps[v] = i16_splat_pair(all_column_steps[4 * k + v])
        for v in range(I16V_PER_LINE):
            min_threshold = compute_min_threshold(
                &thresholds[v * F64_BLOCK_ROWS], column_steps[0], column_steps[1], column_steps[2]
            )
            bits |= (
                i16_cmpgt_mask(
                    first_lines[k * I16V_PER_LINE + v] + i16_splat(best[k]), min_threshold
                ) << (v * I16_LANES)
            )
        candidates[n_candidates] = <int32_t>k
        columns[n_candidates] = bits
        n_candidates += bits != 0
    result.count = n_candidates


cdef inline void prefilter_node(SubtreePrefilter* prefilter, Candidates previous, Candidates* result) noexcept nogil:
    compute_leaf_thresholds(prefilter, previous)
    filter_candidates(prefilter, prefilter.listed_rows, list_candidates(prefilter), result)
    if result.count > 2 * previous.count + 8:  # the thresholds were loose, and a second pass is cheaper than float64
        compute_leaf_thresholds(prefilter, result[0])
        filter_candidates(prefilter, result.rows, result.count, result)


cdef inline bint has_near_ties(Candidates candidates) noexcept nogil:
    cdef Py_ssize_t j
    cdef Py_ssize_t n_pairs = 0
    for j in range(candidates.count):
        n_pairs += count_bits(candidates.columns[j])
    return n_pairs >= MIN_TIED_ROWS * N_COLUMNS


cdef void initialize_candidates(SubtreePrefilter* prefilter, Candidates* initial) noexcept nogil:
    """Choose the rows for a subtree's first thresholds. Any rows are valid, and those with large sums filter better."""
    cdef Py_ssize_t k
    initial.count = min(prefilter.count, I16_BLOCK_ROWS)
    for k in range(prefilter.count):
        if k < I16_BLOCK_ROWS or prefilter.best[k] > prefilter.best[initial.rows[k % I16_BLOCK_ROWS]]:
            initial.rows[k % I16_BLOCK_ROWS] = <int32_t>k
