# The loops that accumulate moments over vector lanes. NaN marks a missing value, and is skipped.

# Adding and then subtracting this rounds a scaled entry to a multiple of 2^-36. A chunk of those sums exactly.
cdef double GRID = 98304.0


cdef struct LaneAccumulators:  # a MomentAccumulator per lane. Powers are taken about `approx_mean`
    f64v count
    f64v low
    f64v high
    f64v scale
    f64v approx_mean
    f64v total
    f64v error
    f64v m2
    f64v m3
    f64v n_at_limits
    f64v n_zeros


cdef inline double f64_extract(f64v values, int lane) noexcept nogil:
    return (<double*>&values)[lane]


cdef inline bint can_be_at_limits(double low, double high, RangeLimits limits) noexcept nogil:
    return low in (limits.low, 0, limits.high) and high in (limits.low, 0, limits.high)


cdef inline void find_range(
    const f64v* packed, Py_ssize_t width, Py_ssize_t step, LaneAccumulators* lanes
) noexcept nogil:
    """Find the extrema and counts of `width` vectors, `step` apart. `lanes.approx_mean` receives their naive sum."""
    cdef f64v x
    cdef f64v zero = f64_splat(0)
    cdef f64v one = f64_splat(1)
    cdef f64v low = f64_splat(INFINITY)
    cdef f64v high = -low
    cdef f64v count = zero
    cdef f64v total = zero
    cdef Py_ssize_t i
    for i in range(width):
        x = packed[i * step]
        low, high = vec_min(x, low), vec_max(x, high)
        count = count + f64_select_eq(x, x, one, zero)
        total = total + f64_replace_nan(x, zero)
    lanes.low = low
    lanes.high = high
    lanes.count = count
    lanes.approx_mean = total


cdef inline void sum_powers(
    const f64v* packed, Py_ssize_t width, Py_ssize_t step, PrefetchTarget next_chunk, RangeLimits limits,
    LaneAccumulators* lanes
) noexcept nogil:
    """Accumulate the scaled totals and powers of `width` vectors, `step` apart.

    `find_range` must have filled `lanes`.
    """
    cdef f64v x, coarse, delta, at_limit
    cdef f64v zero = f64_splat(0)
    cdef f64v one = f64_splat(1)
    cdef f64v grid = f64_splat(GRID)
    cdef f64v scale = zero
    cdef f64v total = zero
    cdef f64v error = zero
    cdef f64v m2 = zero
    cdef f64v m3 = zero
    cdef f64v n_at_limits = zero
    cdef f64v n_zeros = zero
    cdef f64v low_limit = f64_splat(limits.low)
    cdef f64v high_limit = f64_splat(limits.high)
    cdef bint should_count_limits = False
    cdef Py_ssize_t i
    for i in range(F64_LANES):
        (<double*>&scale)[i] = compute_scale(f64_extract(lanes.low, i), f64_extract(lanes.high, i))
        should_count_limits |= can_be_at_limits(f64_extract(lanes.low, i), f64_extract(lanes.high, i), limits)
    # Clamp the mean, since the naive sum may have overflowed.
    cdef f64v approx_mean = vec_min(vec_max(lanes.approx_mean / lanes.count, lanes.low), lanes.high) * scale
    for i in range(width):
        prefetch_diagonal(next_chunk, i)
        x = packed[i * step] * scale
        delta = f64_select_eq(x, x, x - approx_mean, zero)
        x = f64_replace_nan(x, zero)
        coarse = (x + grid) - grid
        total = total + coarse
        error = error + (x - coarse)
        m2 = m2 + delta * delta
        m3 = m3 + delta * delta * delta
    if should_count_limits:
        for i in range(width):
            x = packed[i * step]
            at_limit = f64_select_eq(x, low_limit, one, f64_select_eq(x, high_limit, one, zero))
            n_at_limits = n_at_limits + at_limit
            n_zeros = n_zeros + f64_select_eq(x, zero, one - at_limit, zero)
    lanes.scale = scale
    lanes.approx_mean = approx_mean
    lanes.total = total
    lanes.error = error
    lanes.m2 = m2
    lanes.m3 = m3
    lanes.n_at_limits = n_at_limits
    lanes.n_zeros = n_zeros


cdef inline MomentAccumulator extract_accumulator(const LaneAccumulators* lanes, int lane) noexcept nogil:
    cdef MomentAccumulator state = MomentAccumulator(
        f64_extract(lanes.count, lane), f64_extract(lanes.low, lane), f64_extract(lanes.high, lane),
        f64_extract(lanes.scale, lane),
        f64_extract(lanes.total, lane), f64_extract(lanes.error, lane), 0, 0,
        f64_extract(lanes.n_at_limits, lane), f64_extract(lanes.n_zeros, lane),
    )
    cdef SplitMean mean = compute_split_mean(state)
    cdef double shift = (mean.rounded - f64_extract(lanes.approx_mean, lane)) + mean.residual
    state.m2 = max(0.0, f64_extract(lanes.m2, lane) - state.count * shift * shift)
    state.m3 = f64_extract(lanes.m3, lane) - shift * (3 * state.m2 + state.count * shift * shift)
    return state


cdef void accumulate_block(
    DenseReader reader, Py_ssize_t first_row, RangeLimits limits, MomentAccumulator* states
) noexcept nogil:
    """Write an accumulator for each row of a block to `states`."""
    cdef Py_ssize_t step, width, v, lane
    cdef Py_ssize_t row_count = reader.count_block_rows(first_row)
    cdef Py_ssize_t vectors_per_line = F64_BLOCK_ROWS // F64_LANES
    cdef PrefetchTarget next_chunk
    cdef LaneAccumulators lanes
    memset(states, 0, row_count * sizeof(MomentAccumulator))
    for step in range(divide_ceil(reader.n_points, CHUNK_POINTS)):
        width = reader.pack_chunk(first_row, step * CHUNK_POINTS)
        next_chunk = reader.locate_next_chunk(first_row, step * CHUNK_POINTS)
        for v in range(divide_ceil(row_count, F64_LANES)):
            find_range(<f64v*>reader.packed + v, width, vectors_per_line, &lanes)
            sum_powers(<f64v*>reader.packed + v, width, vectors_per_line, next_chunk, limits, &lanes)
            for lane in range(min(<Py_ssize_t>F64_LANES, row_count - v * F64_LANES)):
                states[v * F64_LANES + lane] = merge_pair(
                    states[v * F64_LANES + lane], extract_accumulator(&lanes, lane)
                )


cdef const uint32_t* pack_baseline(const double* baseline, Py_ssize_t n_points, Arena arena) except? NULL:
    """Return the bits of `baseline` in one word per 32 points, or NULL if an entry is neither 0 nor 1."""
    cdef uint32_t* words = <uint32_t*>arena.allocate(divide_ceil(n_points, 32) * sizeof(uint32_t))
    cdef Py_ssize_t word, k
    cdef uint32_t ones, others
    for word in range(divide_ceil(n_points, 32)):
        ones = others = 0
        for k in range(min(32, n_points - 32 * word)):
            ones |= <uint32_t>(baseline[32 * word + k] == 1) << k
            others |= <uint32_t>(baseline[32 * word + k] != 0) << k
        if ones != others:
            return NULL
        words[word] = ones
    return words


cdef void accumulate_bools(
    const MatrixView* source, Py_ssize_t first_row, const uint32_t* baseline, RangeLimits limits, uint32_t* scratch,
    MomentAccumulator* states
) noexcept nogil:
    """Write an accumulator for each row of a panel of bools minus the bits of `baseline`, which may be NULL.

    Population counts determine all the moments. `scratch` has BIT_PANEL_WORDS words for each row of a panel and of
    one more block.
    """
    cdef Py_ssize_t block_stride = BIT_PANEL_WORDS * BIT_BLOCK_ROWS
    cdef Py_ssize_t n_rows = min(<Py_ssize_t>BIT_PANEL_ROWS, source.n_rows - first_row)
    cdef Py_ssize_t total_words = divide_ceil(source.n_points, 32)
    cdef uint32_t* masks = scratch + BIT_PANEL_WORDS * BIT_PANEL_ROWS  # lane 0 is all ones, and lane 1 the baseline
    cdef uint32_t[2][BIT_PANEL_ROWS] counts
    cdef Py_ssize_t step, first_word, n_words, word, block, lane, row, n_above, n_below
    cdef Py_ssize_t n_baseline_ones = 0
    cdef uint32_t baseline_word
    memset(counts, 0, sizeof(counts))
    for step in range(divide_ceil(total_words, BIT_PANEL_WORDS)):
        first_word = step * BIT_PANEL_WORDS
        n_words = min(<Py_ssize_t>BIT_PANEL_WORDS, total_words - first_word)
        pack_panel(source, first_row, first_word, scratch, block_stride)
        for word in range(round_up(n_words, ADDER_WORDS)):
            baseline_word = baseline[first_word + word] if baseline and word < n_words else 0
            masks[word * BIT_BLOCK_ROWS] = <uint32_t>-1 if word < n_words else 0
            masks[word * BIT_BLOCK_ROWS + 1] = baseline_word
            n_baseline_ones += count_bits(baseline_word)
        for block in range(divide_ceil(n_rows, BIT_BLOCK_ROWS)):
            for lane in range(2 if baseline else 1):
                add_common_bits(
                    masks + lane, scratch + block * block_stride, round_up(n_words, ADDER_WORDS),
                    &counts[lane][block * BIT_BLOCK_ROWS]
                )
    for row in range(n_rows):
        n_above = counts[0][row] - counts[1][row]
        n_below = n_baseline_ones - counts[1][row]
        states[row] = merge_pair(
            merge_pair(accumulate_constant(1, n_above, limits), accumulate_constant(-1, n_below, limits)),
            accumulate_constant(0, source.n_points - n_above - n_below, limits)
        )


cdef MomentAccumulator accumulate_entries(double* entries, Py_ssize_t count, RangeLimits limits) noexcept nogil:
    """Return the accumulator of `count` <= BATCH_ENTRIES contiguous `entries` of one row.

    `entries` must be aligned to a cache line, and is padded in place to whole vectors.
    """
    cdef Py_ssize_t width = divide_ceil(count, F64_LANES)
    cdef LaneAccumulators lanes
    fill_doubles(entries + count, width * F64_LANES - count, NAN)
    find_range(<f64v*>entries, width, 1, &lanes)
    lanes.low, lanes.high = f64_splat(-f64_reduce_max(-lanes.low)), f64_splat(f64_reduce_max(lanes.high))
    lanes.count = f64_splat(f64_reduce_add(lanes.count))
    lanes.approx_mean = f64_splat(f64_reduce_add(lanes.approx_mean))
    sum_powers(<f64v*>entries, width, 1, PrefetchTarget(<char*>entries, 0, 0, 0), limits, &lanes)
    lanes.total = f64_splat(f64_reduce_add(lanes.total))
    lanes.error = f64_splat(f64_reduce_add(lanes.error))
    lanes.m2 = f64_splat(f64_reduce_add(lanes.m2))
    lanes.m3 = f64_splat(f64_reduce_add(lanes.m3))
    lanes.n_at_limits = f64_splat(f64_reduce_add(lanes.n_at_limits))
    lanes.n_zeros = f64_splat(f64_reduce_add(lanes.n_zeros))
    return extract_accumulator(&lanes, 0)


def compute_mean_and_error(vector):
    """Return the mean of the contiguous float64 `vector` and its standard error, with no intermediate overflow."""
    cdef const double* entries = validate_doubles(vector, "vector", len(vector))
    cdef Py_ssize_t first, count
    cdef Py_ssize_t length = len(vector)
    cdef Arena arena = Arena()
    cdef double* batch = <double*>arena.allocate((min(length, BATCH_ENTRIES) + F64_BLOCK_ROWS) * sizeof(double))
    cdef MomentAccumulator state = accumulate_constant(0, 0, RangeLimits(NAN, NAN))
    for first in range(0, length, BATCH_ENTRIES):
        count = min(length - first, BATCH_ENTRIES)
        state = merge_pair(
            state, accumulate_entries(<double*>memcpy(batch, entries + first, count * 8), count, RangeLimits(NAN, NAN))
        )
    if not (isfinite(state.low) and isfinite(state.high)):
        return state.low + state.high, INFINITY
    cdef double error = sqrt(state.m2 / length / (length - 1)) / state.scale if state.low < state.high else 0
    return compute_split_mean(state).rounded / state.scale, error if length > 1 else INFINITY
