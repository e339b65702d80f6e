# The operator for random signs. Entry u of the Walsh-Hadamard transform of a group's buckets is the sum of the points
# with the signs of draw u. Layout: buckets[group][bucket], with one cache line per bucket.

cdef enum:
    MIN_BUCKET_BITS = 5  # with fewer than 32 buckets, the rounding error in one could exceed 1e-12


cdef inline void apply_butterfly_level(vector* values, int radix, int half) noexcept nogil:
    cdef int pair, k
    cdef vector difference
    if half < radix:
        for pair in range(radix // 2):
            k = pair + (pair & -half)
            if half & FUSED_LEVELS:
                difference = <vector>vec_sub_fma(values[k], values[k + half])
            else:
                difference = values[k] - values[k + half]
            values[k] += values[k + half]
            values[k + half] = difference


cdef inline void apply_butterflies(vector* values, int radix) noexcept nogil:
    # Unrolled by hand, since compilers do not unroll a loop around loops of this size.
    apply_butterfly_level(values, radix, 1)
    apply_butterfly_level(values, radix, 2)
    apply_butterfly_level(values, radix, 4)
    apply_butterfly_level(values, radix, 8)


cdef inline void transform_levels(
    vector* buckets, int n_buckets, int radix, int stride, PrefetchCursor* cursor
) noexcept nogil:
    """Apply the transform levels that combine `radix` buckets at distance `stride`."""
    cdef int v, k
    cdef int vector_stride = stride * (CACHE_LINE_BYTES // sizeof(vector))
    cdef vector[16] values
    for _ in range(n_buckets // (radix * stride)):
        for v in range(vector_stride):
            if cursor and v % 2 == 0:
                prefetch_next_block(cursor)
            for k in range(radix):
                values[k] = buckets[k * vector_stride + v]
            apply_butterflies(&values[0], radix)
            for k in range(radix):
                buckets[k * vector_stride + v] = values[k]
        buckets += radix * vector_stride


cdef inline void transform_last_levels(
    vector* buckets, int n_buckets, RunningExtrema extrema, Py_ssize_t accumulator, bint should_clear
) noexcept nogil:
    """Apply the levels that combine adjacent buckets, and update `extrema` directly from the registers."""
    cdef int step, v, k
    cdef int vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef vector[UPDATE_WIDTH * I16_BLOCK_ROWS] values  # a scalar build has I16_BLOCK_ROWS vectors per line
    for step in range(n_buckets // UPDATE_WIDTH):
        for v in range(vectors_per_line):
            for k in range(UPDATE_WIDTH):
                values[v * UPDATE_WIDTH + k] = buckets[k * vectors_per_line + v]
            apply_butterflies(&values[v * UPDATE_WIDTH], UPDATE_WIDTH)
        if should_clear:
            for k in range(UPDATE_WIDTH * vectors_per_line):
                buckets[k] = vec_zero(buckets)
        update_extrema(&values[0], extrema, accumulator + step * UPDATE_WIDTH)
        buckets += UPDATE_WIDTH * vectors_per_line


cdef void transform_buckets(
    vector* buckets, int n_buckets, const RunningExtrema* extrema, Py_ssize_t accumulator,
    PrefetchCursor* shared_cursor, bint should_clear
) noexcept nogil:
    """Transform a group's `buckets`, update `extrema` from `accumulator` on, and zero the buckets if `should_clear`.

    If `extrema` is NULL, the sums are left in `buckets`. Each inner call has a constant radix, so that its loops unroll
    into registers.
    """
    cdef int stride = UPDATE_WIDTH
    cdef PrefetchCursor cursor = shared_cursor[0]  # a local copy stays in registers
    if n_buckets >= RADIX * UPDATE_WIDTH:
        transform_levels(buckets, n_buckets, RADIX, UPDATE_WIDTH, &cursor)
        stride *= RADIX
    if n_buckets == 8 * stride:
        transform_levels(buckets, n_buckets, 8, stride, &cursor)
    elif n_buckets == 4 * stride:
        transform_levels(buckets, n_buckets, 4, stride, NULL)
    elif n_buckets == 2 * stride:
        transform_levels(buckets, n_buckets, 2, stride, NULL)
    shared_cursor[0] = cursor
    if not extrema:
        transform_levels(buckets, n_buckets, UPDATE_WIDTH, 1, NULL)
    elif extrema.offsets:
        transform_last_levels(buckets, n_buckets, extrema[0], accumulator, should_clear)
    elif vector is i16v and extrema.thresholds:
        transform_last_levels(
            buckets, n_buckets, RunningExtrema(NULL, NULL, NULL, extrema.thresholds, extrema.prefilter), accumulator,
            should_clear
        )
    else:  # a constant NULL lets the maxima and minima share their shuffles
        transform_last_levels(
            buckets, n_buckets, RunningExtrema(extrema.maxima, extrema.minima, NULL, NULL, NULL), accumulator,
            should_clear
        )


cdef inline bint has_overflowed(const i16v* norms) noexcept nogil:
    cdef uint32_t negative = 0
    cdef int v
    for v in range(I16V_PER_LINE):
        negative |= i16_cmpgt_mask(i16_splat(0), norms[v])
    return negative != 0


@cython.final
cdef class HadamardOperator(SignOperator):
    """Random sign vectors. `words` has one array per round of 2,048 draws: two uint64 per point, 16 bits per group.

    The first few draws of a group depend only on the low bits of the codes, and so need fewer buckets.
    """

    cdef uint16_t* codes  # [n_groups][n_points]
    cdef uint16_t** schedules  # for each chunk, concatenated over the groups. NULL if the scatter-add is used
    # For the prefilter: 32 bit rows per group. The signs of draw u are row u % 16 xor row 16 + u // 16.
    cdef uint64_t* sign_bits
    cdef Py_ssize_t n_points, n_groups, chunk_points

    def __init__(self, list words, Py_ssize_t n_vectors):
        cdef Py_ssize_t i, step, group, round_index
        cdef Py_ssize_t n_points = len(words[0]) // 2 if words else 0
        cdef const uint16_t* by_point
        if not 0 <= n_vectors <= ROUND_DRAWS * len(words):
            raise ValueError(f"n_vectors must be between 0 and {ROUND_DRAWS * len(words)}, got {n_vectors}")
        self.n_vectors = n_vectors
        self.n_points = n_points
        self.n_groups = GROUPS * len(words)
        self.group_bits = count_bits(GROUPS - 1)
        self.bucket_bits = MIN_BUCKET_BITS
        while GROUPS << self.bucket_bits < n_vectors and self.bucket_bits < 8:
            self.bucket_bits += 1
        self.n_accumulators = self.n_groups << self.bucket_bits
        self.entry_ns = 0.6 * len(words)
        cdef double mean_points = n_points / <double>(1 << self.bucket_bits)
        # Bernstein's inequality, with failure probability 1e-31.
        self.max_bucket_points = mean_points + 12 * sqrt(mean_points) + 48
        self.codes = <uint16_t*>self.arena.allocate(self.n_groups * n_points * sizeof(uint16_t))
        for round_index in range(len(words)):
            by_point = <uint16_t*>validate_buffer(words[round_index], "words", UINT64, 2 * n_points)
            for step in range(divide_ceil(n_points, POLL_POINTS)):
                with nogil:
                    for group in range(GROUPS):
                        for i in range(step * POLL_POINTS, min((step + 1) * POLL_POINTS, n_points)):
                            self.codes[(round_index * GROUPS + group) * n_points + i] = by_point[i * GROUPS + group]
                PyErr_CheckSignals()

    cdef validate_point_count(self, Py_ssize_t n_points):
        if self.n_groups and n_points != self.n_points:
            raise ValueError(f"sign_operator has signs for {self.n_points} points, but values has {n_points}")

    cdef Py_ssize_t count_scratch_lines(self, bint shares_buckets) noexcept nogil:
        return 1 << self.bucket_bits if shares_buckets else self.n_accumulators

    cdef prepare_tables(self, Py_ssize_t n_rows, Py_ssize_t chunk_points, bint for_prefilter):
        cdef Py_ssize_t group
        cdef Py_ssize_t n_words = divide_ceil(self.n_points, 64)
        if chunk_points != self.chunk_points:
            self.schedules = NULL
        self.chunk_points = chunk_points
        cdef Py_ssize_t min_rows = MIN_GATHER_ROWS if self.n_points <= CHUNK_POINTS else MIN_LONG_GATHER_ROWS
        if not self.schedules and self.n_points >= MIN_GATHER_POINTS and n_rows >= min_rows:
            self.build_schedules()
        if for_prefilter and not self.sign_bits:
            self.sign_bits = <uint64_t*>self.arena.allocate_zeros(self.n_groups * 32 * n_words * sizeof(uint64_t))
            for group in range(self.n_groups):
                tabulate_signs(self.codes + group * self.n_points, self.n_points, self.sign_bits + group * 32 * n_words)

    cdef build_schedules(self):
        """Sort the points of each chunk by bucket. The worst-case length is far above the usual, so each is copied."""
        cdef Py_ssize_t index, group, n_bytes
        cdef int n_buckets = 1 << self.bucket_bits
        cdef Py_ssize_t max_width = min(self.chunk_points, self.n_points)
        cdef Py_ssize_t n_chunks = divide_ceil(self.n_points, self.chunk_points)
        cdef Arena scratch_arena = Arena()
        cdef uint16_t* scratch = <uint16_t*>scratch_arena.allocate(
            self.n_groups * get_max_schedule_length(max_width, n_buckets) * sizeof(uint16_t)
        )
        cdef uint16_t* end
        cdef uint16_t** schedules = <uint16_t**>self.arena.allocate(n_chunks * sizeof(uint16_t*))
        for index in range(n_chunks):
            end = scratch
            with nogil:
                for group in range(self.n_groups):
                    end = write_schedule(
                        self.codes + group * self.n_points + index * max_width,
                        min(max_width, self.n_points - index * max_width), n_buckets, round_up(max_width, STAGE_POINTS),
                        end,
                    )
            n_bytes = (end - scratch) * sizeof(uint16_t)
            schedules[index] = <uint16_t*>memcpy(self.arena.allocate(n_bytes), scratch, n_bytes)
        self.schedules = schedules
        # The transform, which follows only the last chunk, takes about as many steps as the gather.
        self.n_prefetch_steps = (2 if n_chunks == 1 else 1) * self.n_accumulators // GATHERED_BUCKETS

    cdef bint add_chunk(self, Chunk chunk, const RunningExtrema* extrema, void* sums) noexcept nogil:
        if chunk.use_int16:
            return add_by_transform(self, chunk, extrema, <i16v*>sums)
        return add_by_transform(self, chunk, extrema, <f64v*>sums)

    cdef void write_signs(self, Py_ssize_t accumulator, Py_ssize_t n_words, uint64_t* words) noexcept nogil:
        cdef const uint64_t* rows = self.sign_bits + (accumulator >> self.bucket_bits) * 32 * n_words
        cdef Py_ssize_t k
        cdef Py_ssize_t u = accumulator & ((1 << self.bucket_bits) - 1)
        for k in range(n_words):
            words[k] = rows[(u & 15) * n_words + k] ^ rows[(16 + (u >> 4)) * n_words + k]


cdef void tabulate_signs(const uint16_t* codes, Py_ssize_t n_points, uint64_t* rows) noexcept nogil:
    """Write a group's 32 bit rows. The sign bit of draw u is the code's bit 8 xor the parity of `code & u`."""
    cdef Py_ssize_t word, quarter, u, bit
    cdef Py_ssize_t n_words = divide_ceil(n_points, 64)
    cdef uint64_t[9] planes  # bit planes of 64 codes
    cdef uint64_t four_bits
    cdef uint64_t[16] quarters  # four codes each
    for word in range(n_words):
        memset(quarters, 0, sizeof(quarters))
        memcpy(quarters, codes + 64 * word, min(n_points - 64 * word, 64) * sizeof(uint16_t))
        for bit in range(9):
            planes[bit] = 0
            for quarter in range(16):  # the multiplication moves the four bits to the top of the word
                four_bits = (quarters[quarter] >> bit & 0x0001000100010001ULL) * 0x1000200040008000ULL >> 60
                planes[bit] |= four_bits << 4 * quarter
        rows[word] = planes[8]
        for u in range(1, 16):
            rows[u * n_words + word] = rows[(u & (u - 1)) * n_words + word] ^ planes[count_trailing_zeros(u)]
            rows[(16 + u) * n_words + word] = (
                rows[(16 + (u & (u - 1))) * n_words + word] ^ planes[4 + count_trailing_zeros(u)]
            )


cdef bint add_by_transform(
    HadamardOperator self, Chunk chunk, const RunningExtrema* extrema, vector* buckets
) noexcept nogil:
    """Add `chunk` to each group's `buckets` and, after the last chunk, transform them. See `SignOperator.add_chunk`."""
    cdef int group
    cdef int n_buckets = 1 << self.bucket_bits
    cdef const uint16_t* codes = self.codes + chunk.first_point
    cdef const uint16_t* schedule = self.schedules[chunk.first_point // self.chunk_points] if self.schedules else NULL
    cdef i16v[I16V_PER_LINE] norms  # each lane's L1 norm of the buckets, which bounds every signed sum
    memset(norms, 0, CACHE_LINE_BYTES)
    for group in range(self.n_groups):
        if chunk.batch:
            scatter_add_sparse(chunk.batch, codes + group * self.n_points, n_buckets - 1, buckets)
        elif schedule:
            schedule = gather_buckets(chunk, schedule, n_buckets, buckets, norms)
        else:
            scatter_add_dense(chunk, codes + group * self.n_points, group, n_buckets - 1, buckets)
            if chunk.may_overflow:
                memset(norms, 0, CACHE_LINE_BYTES)
                accumulate_l1_norms(<i16v*>buckets, n_buckets, norms)
        if chunk.is_last:
            if chunk.may_overflow and has_overflowed(norms):
                return False
            transform_buckets(buckets, n_buckets, extrema, group * n_buckets, chunk.cursor, not schedule)
            if extrema and extrema.thresholds and is_prefilter_aborted(extrema.prefilter):
                return False
        if not (extrema and chunk.is_first):  # otherwise all groups reuse the first buckets, which stay in the L1 cache
            buckets += n_buckets * (CACHE_LINE_BYTES // sizeof(vector))
    return True
