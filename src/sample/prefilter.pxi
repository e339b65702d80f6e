# The int16 prefilter. Nearly every signed sum is below the running maximum, and int16 lanes show that four times as
# fast as float64 lanes. A block of I16_BLOCK_ROWS rows is therefore stored in both types, and only candidate sums are
# computed from the float64 copy:
#
#     int16 block --operator--> quantized sums --above the maximum minus a margin?--> one float64 dot product each
#
# A block with too many candidates goes through the operator in float64 instead. Invariant: both paths round the entries
# to one grid, on which every sum is exact, so the result is bit-identical for any path and any number of threads.
# docs/kernels.md has the proof.

cdef enum:
    SUB_BLOCKS = 4  # float64 blocks per int16 block
    MAX_SIGN_WORDS = MAX_PREFILTER_POINTS // 64  # maximum number of words in a sign vector


@cython.final
cdef class SharedMaxima:
    """Sums that some row attains, which set the thresholds for all threads and tiles of one reduction.

    Threads write them without a lock. A lost update only lowers a threshold, and results come from each thread's
    extrema.
    """

    cdef Arena arena
    cdef int64_t* sums  # [n_vectors][2], as float64 bits: the maximum for the vector and for its negation
    cdef Py_ssize_t n_vectors
    cdef readonly int64_t n_prefiltered, n_unfiltered  # block counts

    def __cinit__(self, Py_ssize_t n_vectors):
        self.arena = Arena()
        self.n_vectors = n_vectors
        sums = create_filled_array(n_vectors, 2, -INFINITY)
        self.sums = <int64_t*>self.arena.hold_doubles(sums, "sums", 2 * n_vectors)

    cdef inline double update_maximum(self, Py_ssize_t index, double total) noexcept nogil:
        """Update the shared maximum at `index` with `total`, and return it."""
        cdef double current = cast_to_double(load_relaxed(self.sums + index))
        if total > current:
            store_relaxed(self.sums + index, cast_to_bits(total))
            return total
        return current


cdef inline void check_thresholds(const i16v* sums, RunningExtrema extrema, Py_ssize_t accumulator) noexcept nogil:
    """Refine the `sums` outside their thresholds. That is rare, so all of them are tested with one comparison."""
    cdef i16v shift, top
    cdef i16v excess = i16_splat(0)
    cdef i16v[UPDATE_WIDTH * I16V_PER_LINE] packed
    cdef int k, v
    for k in range(UPDATE_WIDTH):
        shift = i16_splat_pair(extrema.thresholds[accumulator + k].shift)
        top = sums[k] + shift
        for v in range(1, I16V_PER_LINE):
            top = <i16v>vec_max(top, sums[v * UPDATE_WIDTH + k] + shift)
        excess = <i16v>vec_max(
            excess, i16_positive_if_gt(top, i16_splat_pair(extrema.thresholds[accumulator + k].limit))
        )
    if i16_cmpgt_mask(excess, i16_splat(0)):
        for k in range(UPDATE_WIDTH):  # copy here, so that the sums stay in registers on the common path
            for v in range(I16V_PER_LINE):
                packed[k * I16V_PER_LINE + v] = sums[v * UPDATE_WIDTH + k]
        (<Int16Prefilter>extrema.prefilter).refine_sums(packed, accumulator)


cdef inline uint32_t mask_candidate_rows(const i16v* cache_line, Thresholds thresholds) noexcept nogil:
    cdef uint32_t rows = 0
    cdef int v
    for v in range(I16V_PER_LINE):
        rows |= (
            i16_cmpgt_mask(
                cache_line[v] + i16_splat_pair(thresholds.shift), i16_splat_pair(thresholds.limit)
            ) << (v * I16_LANES)
        )
    return rows


cdef inline bint is_prefilter_aborted(void* prefilter) noexcept nogil:
    return (<Int16Prefilter>prefilter).is_over_budget


@cython.final
@cython.internal
cdef class Int16Prefilter(SignedSumsWorker):
    """The per-thread state for dense float64 rows with the int16 prefilter."""

    cdef SharedMaxima shared
    cdef QuantizedBlock rows
    cdef Py_ssize_t first_row
    cdef int64_t range_rows, n_ranges, range_step
    cdef double scale  # int16 units per data unit
    cdef double margin  # bound on the quantization error of a sum, in int16 units
    cdef Thresholds* thresholds
    cdef bint are_thresholds_stale, is_over_budget
    cdef double n_dots, max_dots  # Dot products in this block, and the count at which the prefilter saves no time.
    # Blocks to skip before the next attempt: now, and after the next over-budget block.
    cdef int backoff_blocks, next_backoff_blocks

    def __cinit__(self, SignedSums kernel, bint use_int16):
        cdef SignOperator sign_operator = kernel.sign_operator
        cdef double n_points = kernel.source.n_points
        self.shared = kernel.shared
        self.block_rows = I16_BLOCK_ROWS
        self.rows = QuantizedBlock(self.reader, self.statistics)
        self.chunk.packed = self.rows.packed
        self.chunk.width = kernel.source.n_points
        self.chunk.is_first = self.chunk.is_last = True
        self.thresholds = <Thresholds*>self.arena.allocate(sign_operator.n_accumulators * sizeof(Thresholds))
        self.margin = n_points / 2 + 2
        if sign_operator.max_bucket_points:  # for random signs: Hoeffding's inequality, with failure probability 1e-31
            self.margin = min(self.margin, 6 * sqrt(n_points) + 2)
        cdef double dot_ns = 40 + n_points / 13
        self.max_dots = (
            I16_BLOCK_ROWS * (n_points * sign_operator.entry_ns + 0.15 * sign_operator.n_accumulators) / dot_ns
        )
        self.next_backoff_blocks = 1
        self.range_rows = round_up(kernel.source.n_rows // PERMUTED_RANGES + 1, I16_BLOCK_ROWS)
        if self.reader.rows_adjacent:
            self.range_rows = max(self.range_rows, MIN_ADJACENT_RANGE_ROWS)
        self.n_ranges = kernel.source.n_rows // self.range_rows
        self.range_step = <int64_t>(0.618 * self.n_ranges)  # golden-ratio steps are the most evenly spread
        while gcd(self.range_step, self.n_ranges) > 1:
            self.range_step += 1

    cdef process_blocks(self, WorkerContext context):
        SignedSumsWorker.process_blocks(self, context)
        if self.are_thresholds_stale:  # publish this thread's extrema for later tiles
            self.update_thresholds()

    cdef int process_block(self, WorkerContext context) except -1 nogil:
        cdef Py_ssize_t next_row = self.get_first_row(context.first + I16_BLOCK_ROWS)
        self.first_row = self.get_first_row(context.first)
        self.rows.read_block(self.first_row, self.scale)
        self.max_squared_norm = compute_max_or_nan(self.max_squared_norm, self.rows.max_squared_norm)
        if not self.rows.max_squared_norm <= MAX_MAGNITUDE * MAX_MAGNITUDE * MAX_PREFILTER_POINTS:
            return True  # the caller raises an error, or retries with rescaling
        self.cursor = self.reader.create_prefetch_cursor(
            next_row, I16_BLOCK_ROWS, 0, self.reader.n_points, self.sign_operator.n_prefetch_steps
        )
        self.chunk.next_chunk = self.reader.locate_next_chunk(next_row - F64_BLOCK_ROWS, 0)
        if self.should_prefilter() and self.try_prefilter():
            fetch_add(&self.shared.n_prefiltered, 1)
        else:
            self.process_in_float64()
            fetch_add(&self.shared.n_unfiltered, 1)
        return True

    cdef inline Py_ssize_t get_first_row(self, int64_t item) noexcept nogil:
        """Map `item` to a row. Row ranges are permuted, since along a parameter grid each would set new maxima."""
        cdef int64_t range_index = item // self.range_rows
        if range_index < self.n_ranges:
            item += (range_index * self.range_step % self.n_ranges - range_index) * self.range_rows
        return min(item, self.reader.n_rows - I16_BLOCK_ROWS)  # the last block overlaps the previous one

    cdef bint should_prefilter(self) noexcept nogil:
        """Return whether to try the prefilter. In random order, block k updates about one maximum in k."""
        cdef int64_t n_seen = load_relaxed(&self.shared.n_prefiltered) + load_relaxed(&self.shared.n_unfiltered)
        self.backoff_blocks -= 1
        return self.backoff_blocks < 0 and n_seen * self.max_dots > 2.5 * self.sign_operator.n_vectors

    cdef bint try_prefilter(self) noexcept nogil:
        """Run the prefilter on the current block, and return whether it completed."""
        cdef double max_abs_sum = self.rows.max_l1_norm
        if self.sign_operator.max_bucket_points:  # by the Cauchy-Schwarz inequality, no bucket can then overflow
            max_abs_sum = min(
                max_abs_sum,
                max(<double>BUCKET_NORM_RATIO, sqrt(self.sign_operator.max_bucket_points)) * self.rows.max_l2_norm
            )
        # Minus the quantization error.
        cdef double usable_range = I16_MAX - max(self.margin, self.sign_operator.max_bucket_points / 2 + 1)
        cdef double max_scale = usable_range / max(max_abs_sum, 1e-200)
        if not 0 < self.scale <= max_scale:
            self.scale = max_scale / 1.05  # headroom for later blocks
            self.are_thresholds_stale = True
            self.rows.read_block(self.first_row, self.scale)
        if self.are_thresholds_stale:
            self.update_thresholds()
        cdef RunningExtrema extrema = RunningExtrema(NULL, NULL, NULL, self.thresholds, <void*>self)
        cdef Chunk chunk = self.chunk
        chunk.use_int16 = True
        chunk.may_overflow = self.rows.max_l1_norm * self.scale + chunk.width / 2.0 > I16_MAX
        self.n_dots = 0
        self.is_over_budget = False
        cdef bint is_done = self.sign_operator.add_chunk(chunk, &extrema, self.sums)
        if is_done and self.n_dots <= self.max_dots:
            self.next_backoff_blocks = 1
        else:
            self.backoff_blocks = self.next_backoff_blocks
            self.next_backoff_blocks = min(2 * self.next_backoff_blocks, MAX_BACKOFF_BLOCKS)
        if not is_done:
            memset(self.sums, 0, self.sign_operator.count_scratch_lines(True) * CACHE_LINE_BYTES)
        return is_done

    cdef void update_thresholds(self) noexcept nogil:
        cdef Py_ssize_t accumulator, lane
        reduce_extrema_lanes(<f64v*>self.extrema.maxima, <f64v*>self.extrema.minima, self.sign_operator.n_accumulators)
        for accumulator in range(self.sign_operator.n_accumulators):
            lane = accumulator * (F64_LANES // N_LANES128)
            self.set_thresholds(accumulator, (<double*>self.extrema.maxima)[lane], (<double*>self.extrema.minima)[lane])
        self.are_thresholds_stale = False

    cdef inline void set_thresholds(self, Py_ssize_t accumulator, double max_sum, double min_sum) noexcept nogil:
        """Update the shared maxima of `accumulator` with `max_sum` and `min_sum`, and then its thresholds."""
        # Swapping the bit counts inverts the mapping.
        cdef Py_ssize_t vector_index = get_accumulator_index(
            accumulator, self.sign_operator.bucket_bits, self.sign_operator.group_bits
        )
        cdef int high = I16_MAX, low = -I16_MAX  # no sum exceeds these, as a padding accumulator requires
        if vector_index < self.sign_operator.n_vectors:
            high = self.compute_threshold(self.shared.update_maximum(2 * vector_index, max_sum))
            low = -self.compute_threshold(self.shared.update_maximum(2 * vector_index + 1, -min_sum))
        if low > high:  # every sum is a candidate
            low, high = -32768, -32768
        self.thresholds[accumulator] = Thresholds(
            <uint16_t>(-32768 - low) * 0x10001U, <uint16_t>(high - low - 32768) * 0x10001U
        )

    cdef inline int compute_threshold(self, double maximum) noexcept nogil:
        return <int>min(max(maximum * self.scale - self.margin, <double>-I16_MAX), <double>I16_MAX)

    cdef void refine_sums(self, const i16v* packed, Py_ssize_t first_accumulator) noexcept nogil:
        """Compute in float64 those sums of UPDATE_WIDTH accumulators that are outside their thresholds."""
        cdef Py_ssize_t accumulator
        cdef Py_ssize_t n_accumulators = self.sign_operator.n_accumulators
        if self.is_over_budget:
            return
        for accumulator in range(first_accumulator, first_accumulator + UPDATE_WIDTH):
            if mask_candidate_rows(packed, self.thresholds[accumulator]):
                self.refine_accumulator(packed, accumulator)
            packed += I16V_PER_LINE
        # Abort if the remaining accumulators would exceed the budget at this rate.
        self.is_over_budget = (
            self.n_dots * (n_accumulators - first_accumulator / 2)
            > self.max_dots * (n_accumulators / 8 + first_accumulator)
        )

    cdef inline void refine_accumulator(self, const i16v* cache_line, Py_ssize_t accumulator) noexcept nogil:
        cdef uint64_t[MAX_SIGN_WORDS] signs
        cdef Py_ssize_t row
        cdef Py_ssize_t n_words = divide_ceil(self.reader.n_points, 64)
        cdef double* high = <double*>self.extrema.maxima + accumulator * (F64_LANES // N_LANES128)
        cdef double* low = <double*>self.extrema.minima + accumulator * (F64_LANES // N_LANES128)
        cdef double total
        self.set_thresholds(accumulator, -INFINITY, INFINITY)  # another thread may have updated the shared maxima
        cdef uint32_t rows = mask_candidate_rows(cache_line, self.thresholds[accumulator])
        if rows:
            self.sign_operator.write_signs(accumulator, n_words, signs)
        while rows:
            row = find_max_abs_row(<const int16_t*>cache_line, rows)  # its sum may eliminate the other candidates
            total = self.rows.compute_signed_sum(row, signs)
            high[0] = max(high[0], total)
            low[0] = min(low[0], total)
            self.set_thresholds(accumulator, total, total)
            rows &= mask_candidate_rows(cache_line, self.thresholds[accumulator]) & ~(1U << row)
            self.n_dots += 1

    cdef void process_in_float64(self) noexcept nogil:
        cdef Py_ssize_t sub_block
        self.cursor.lines_per_step = divide_ceil(self.cursor.lines_per_step, SUB_BLOCKS)
        for sub_block in range(SUB_BLOCKS):
            self.rows.pack_on_grid(sub_block * F64_BLOCK_ROWS)
            self.sign_operator.add_chunk(self.chunk, &self.extrema, self.sums)
        self.are_thresholds_stale = True


cdef inline int find_max_abs_row(const int16_t* sums, uint32_t rows) noexcept nogil:
    """Return the row in the bit mask `rows` whose sum has the largest magnitude."""
    cdef int row
    cdef int best = count_trailing_zeros(rows)
    while rows & (rows - 1):
        rows &= rows - 1
        row = count_trailing_zeros(rows)
        if sums[row] * sums[row] > sums[best] * sums[best]:
            best = row
    return best
