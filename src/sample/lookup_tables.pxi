# The operator for given signs: all signed sums of six points are tabulated once, and each sign vector looks one up.
# Layout, with one cache line per element:
#     packed[point]        tables[TABLES][2^TABLE_POINTS]        sums[accumulator]


cdef void build_tables(const vector* packed, Py_ssize_t width, vector* tables) noexcept nogil:
    """Tabulate the signed sums of the first `width` points of `packed`. Further points count as zero."""
    cdef int table, v, bit, k
    cdef int vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef vector[TABLE_POINTS] points
    cdef vector step
    for table in range(TABLES):
        for v in range(vectors_per_line):
            tables[v] = vec_zero(packed)
            for bit in range(TABLE_POINTS):
                points[bit] = vec_zero(packed)
                if table * TABLE_POINTS + bit < width:
                    points[bit] = packed[(table * TABLE_POINTS + bit) * vectors_per_line + v]
                tables[v] -= points[bit]
            for bit in range(TABLE_POINTS):
                step = points[bit] + points[bit]
                for k in range(1 << bit):
                    tables[((1 << bit) + k) * vectors_per_line + v] = tables[k * vectors_per_line + v] + step
        tables += vectors_per_line << TABLE_POINTS


cdef void accumulate_lookups(
    const vector* tables, const uint64_t* words, Py_ssize_t n_accumulators, vector* sums
) noexcept nogil:
    """Add to each accumulator in `sums` the entries of `tables` that its word selects, six bits per table."""
    cdef int table, v
    cdef int vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef vector[I16_BLOCK_ROWS] total
    cdef const vector* table_entry
    cdef Py_ssize_t accumulator
    cdef uint64_t word
    for accumulator in range(n_accumulators):
        word = words[accumulator]
        for v in range(vectors_per_line):
            total[v] = tables[(word & 63) * vectors_per_line + v]
        for table in range(1, TABLES):
            table_entry = (
                <const vector*>(<const char*>tables + (word >> (TABLE_POINTS * (table - 1)) & (63 * CACHE_LINE_BYTES)))
            )
            for v in range(vectors_per_line):
                total[v] += table_entry[(table << TABLE_POINTS) * vectors_per_line + v]
        for v in range(vectors_per_line):
            sums[accumulator * vectors_per_line + v] += total[v]


cdef void add_by_bits(
    const SparseBatch* batch, const uint64_t* words, Py_ssize_t n_accumulators, vector* sums
) noexcept nogil:
    """Add each stored entry with the signs of BATCH_VECTORS vectors.

    Sparse rows have too few entries to amortize tables.
    """
    cdef Py_ssize_t lane, k, v
    cdef Py_ssize_t block = get_block_rows(sums)
    cdef f64v[BATCH_VECTORS] totals
    cdef const uint64_t* bits
    cdef uint32_t point
    for lane in range(batch.first_lane, batch.end_lane):
        memset(totals, 0, BATCH_VECTORS * sizeof(double))
        for k in range(batch.lane_offsets[lane], batch.lane_offsets[lane + 1]):
            point = batch.points[k]
            bits = words + point // WORD_POINTS * n_accumulators
            for v in range(BATCH_VECTORS // F64_LANES):
                totals[v] -= f64_negate_by_bit(f64_splat(batch.entries[k]), bits + v * F64_LANES, point % WORD_POINTS)
        for k in range(BATCH_VECTORS):
            add_to_lane(sums, k * block + lane, (<double*>totals)[k])


@cython.final
cdef class LookupTableOperator(SignOperator):
    """Given sign vectors. Bit i of `words[k, vector]` is set if the sign at point `WORD_POINTS * k + i` is +1.

    `words.shape[1]` is a multiple of BATCH_VECTORS.
    """

    cdef const uint64_t* words
    cdef Py_ssize_t n_words  # per accumulator

    def __init__(self, words, Py_ssize_t n_vectors):
        self.n_words, self.n_accumulators = words.shape
        self.n_vectors = n_vectors
        self.words = <uint64_t*>self.arena.hold_buffer(words, "words", UINT64, self.n_words * self.n_accumulators)
        if self.n_accumulators % BATCH_VECTORS or not 0 <= n_vectors <= self.n_accumulators:
            raise ValueError(
                f"words.shape[1] must be a multiple of {BATCH_VECTORS} and >= n_vectors = {n_vectors} >= 0, "
                f"got {self.n_accumulators}"
            )
        self.entry_ns = (self.n_accumulators + 2 * (1 << TABLE_POINTS)) / 200.0

    cdef validate_point_count(self, Py_ssize_t n_points):
        cdef Py_ssize_t max_points = self.n_words * WORD_POINTS
        if n_points > max_points:
            raise ValueError(f"sign_operator has signs for {max_points} points, but values has {n_points}")

    cdef Py_ssize_t count_scratch_lines(self, bint shares_buckets) noexcept nogil:
        return self.n_accumulators + (TABLES << TABLE_POINTS)

    cdef bint add_chunk(self, Chunk chunk, const RunningExtrema* extrema, void* sums) noexcept nogil:
        if chunk.use_int16:
            add_by_tables(self, chunk, extrema, <i16v*>sums)
        else:
            add_by_tables(self, chunk, extrema, <f64v*>sums)
        return not (extrema and extrema.thresholds and is_prefilter_aborted(extrema.prefilter))

    cdef void write_signs(self, Py_ssize_t accumulator, Py_ssize_t n_words, uint64_t* words) noexcept nogil:
        cdef Py_ssize_t k, first, shift
        cdef uint64_t low, high
        cdef uint64_t mask = (1ULL << WORD_POINTS) - 1
        for k in range(n_words):  # each output word spans two input words of WORD_POINTS bits
            first = 64 * k // WORD_POINTS
            shift = 64 * k % WORD_POINTS
            low = self.words[min(first, self.n_words - 1) * self.n_accumulators + accumulator] & mask
            high = self.words[min(first + 1, self.n_words - 1) * self.n_accumulators + accumulator]
            words[k] = ~(low >> shift | high << (WORD_POINTS - shift))


cdef void add_by_tables(
    LookupTableOperator self, Chunk chunk, const RunningExtrema* extrema, vector* sums
) noexcept nogil:
    cdef Py_ssize_t step, first, k, v
    cdef Py_ssize_t n_accumulators = self.n_accumulators
    cdef Py_ssize_t vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef vector[UPDATE_WIDTH * I16_BLOCK_ROWS] values  # a scalar build has I16_BLOCK_ROWS vectors per line
    cdef vector* tables = sums + n_accumulators * vectors_per_line
    if chunk.batch:
        for step in range(n_accumulators // BATCH_VECTORS):
            add_by_bits(
                chunk.batch, self.words + step * BATCH_VECTORS, n_accumulators,
                sums + step * BATCH_VECTORS * vectors_per_line
            )
    else:
        for step in range(divide_ceil(chunk.width, WORD_POINTS)):
            first = step * WORD_POINTS
            build_tables(<const vector*>chunk.packed + first * vectors_per_line, chunk.width - first, tables)
            accumulate_lookups(
                tables, self.words + (chunk.first_point + first) // WORD_POINTS * n_accumulators, n_accumulators, sums
            )
    if extrema:
        for step in range(n_accumulators // UPDATE_WIDTH):
            for v in range(vectors_per_line):
                for k in range(UPDATE_WIDTH):
                    values[v * UPDATE_WIDTH + k] = sums[(step * UPDATE_WIDTH + k) * vectors_per_line + v]
            update_extrema(&values[0], extrema[0], step * UPDATE_WIDTH)
        memset(sums, 0, n_accumulators * CACHE_LINE_BYTES)
