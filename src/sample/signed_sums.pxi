# The entry point for random and given signs. It iterates over a tile's blocks, and passes each chunk to a SignOperator.


@cython.final
cdef class SignedSums(Kernel):
    """The signed sums of `scale * (row - center)`, and statistics of the spread of the rows and columns.

    `sums[0]` is each sign vector's maximum of sum plus offset, and `sums[1]` is that of the negated vector. With
    `per_row`, `sums[vector, row]` is the sum itself, so that the results for two ranges of points can be added.

    The center is `center + center_residual` if given, else zero if `absolute`, else the mean of a few rows. Sums of
    bytes are not centered, since they are exact without it and then fit in int16 lanes.

    With `shared`, eligible float64 rows are prefiltered. A sum below a shared maximum may then be skipped.
    """

    cdef MatrixView source
    cdef SignOperator sign_operator
    cdef SharedMaxima shared
    cdef bint absolute, per_row, is_uncentered, may_use_int16
    cdef const double* offsets
    cdef object sums, squares, columns
    cdef double* row_sums  # these two point into `sums` and `squares`, if `per_row`
    cdef double* row_squares
    cdef double max_squared_norm
    cdef cython.pymutex merge_lock

    def __init__(
        self, values, SignOperator sign_operator not None, double scale, bint absolute, center=None,
        center_residual=None, offsets=None,
        bint per_row=False, SharedMaxima shared=None,
    ):
        cdef MatrixView source = create_matrix_view(values, scale, self.arena)
        sign_operator.validate_point_count(source.n_points)
        if shared is not None and shared.n_vectors != sign_operator.n_vectors:
            raise ValueError(f"shared must have {sign_operator.n_vectors} sign vectors, got {shared.n_vectors}")
        self.sign_operator = sign_operator
        self.absolute = absolute
        self.per_row = per_row
        self.offsets = self.arena.hold_doubles(offsets, "offsets", source.n_rows)
        self.is_uncentered = (
            source.itemsize == 1 and scale == 1 and sign_operator.n_vectors and offsets is None
            and (center is None or not absolute)
        )
        self.source = center_view(source, center, center_residual, absolute, self.arena)
        if self.is_uncentered:
            self.move_center_to_residual()
        self.may_use_int16 = (
            offsets is None and source.n_rows > F64_BLOCK_ROWS and (self.is_uncentered or source.is_sparse)
        )
        cdef Py_ssize_t max_points = (
            MAX_PREFILTER_POINTS if sign_operator.max_bucket_points else MAX_LOOKUP_PREFILTER_POINTS
        )
        cdef bint can_prefilter = not (per_row or source.is_sparse or self.is_uncentered or self.offsets)
        if can_prefilter and source.n_rows >= I16_BLOCK_ROWS and source.n_points <= max_points:
            self.shared = shared
        if not source.is_sparse:
            sign_operator.prepare_tables(
                source.n_rows, CHUNK_POINTS if self.shared is None else MAX_PREFILTER_POINTS, self.shared is not None
            )
        self.columns = create_filled_array(2, source.n_points, -INFINITY)
        if per_row:
            self.sums = np.empty((sign_operator.n_vectors, source.n_rows))
            self.squares = np.empty(source.n_rows)
            self.row_sums = get_data_pointer(self.sums)
            self.row_squares = get_data_pointer(self.squares)
        else:
            self.sums = create_filled_array(2, sign_operator.n_vectors, -INFINITY)
        cdef double row_ns = source.mean_row_entries * (0.4 + sign_operator.entry_ns) * (8 if source.is_sparse else 1)
        row_ns += 10 + 0.15 * sign_operator.n_accumulators
        self.scratch_bytes = 24 * source.n_points + 96 * sign_operator.n_accumulators
        if self.shared is not None:
            self.scratch_bytes += 8 * I16_BLOCK_ROWS * source.n_points
            self.set_work_size(source.n_rows, I16_BLOCK_ROWS, row_ns)
        elif self.may_use_int16:
            self.set_work_size(source.n_rows, I16_BLOCK_ROWS, row_ns / 3)
        else:
            self.set_work_size(source.n_rows, F64_BLOCK_ROWS, row_ns)

    cdef move_center_to_residual(self):
        """Move the whole center to the residual, rounded to the grid that int16 statistics require."""
        cdef Py_ssize_t i
        cdef double* residual = <double*>self.arena.allocate_zeros(self.source.n_points * sizeof(double))
        if self.source.center:
            for i in range(self.source.n_points):
                residual[i] = (
                    self.source.center[i] + (self.source.center_residual[i] if self.source.center_residual else 0)
                )
                residual[i] = rint(residual[i] * CENTER_ROWS) / CENTER_ROWS
        self.source.center_residual = residual
        self.source.center = (
            <double*>self.arena.allocate_zeros(self.source.n_points * 8) if self.source.is_sparse else NULL
        )

    cdef process_items(self, WorkerContext context):
        """Process blocks, and continue in float64 once a block overflows int16. Both paths give identical sums."""
        if self.shared is not None:
            Int16Prefilter(self, False).process_blocks(context)
        elif self.may_use_int16:
            SignedSumsWorker(self, True).process_blocks(context)
        if context.fetch_next_range():
            SignedSumsWorker(self, False).process_blocks(context)

    def get_result(self):
        result = summarize_columns(self.source, self.columns, self.absolute, self.max_squared_norm)
        if self.source.is_sparse and not self.is_uncentered and result["is_safe"]:
            self.subtract_residual_sums()
        result["sums"] = self.sums
        result["columns"] = self.columns
        result["row_squares"] = self.squares if self.per_row else self.max_squared_norm
        return result

    cdef subtract_residual_sums(self):
        """Subtract the signed sums of the center's residual, which sparse rows still contain.

        Sums are linear in the rows.
        """
        row = np.asarray(<double[:self.source.n_points]><double*>self.source.center_residual)
        if not (self.sign_operator.n_vectors and row.any()):
            return
        cdef SignedSums residual_kernel = SignedSums(row[None], self.sign_operator, 1, True)
        residual_kernel.run_worker(None, 1)
        self.sums -= residual_kernel.sums[0, :, None] if self.per_row else residual_kernel.sums


@cython.internal
cdef class SignedSumsWorker:
    """The per-thread state of a SignedSums, for one lane type."""

    cdef Arena arena
    cdef SignedSums kernel
    cdef SignOperator sign_operator
    cdef DenseReader reader
    cdef SparseReader sparse_reader
    cdef TileStatistics statistics
    cdef Chunk chunk
    cdef PrefetchCursor cursor
    cdef RunningExtrema extrema
    cdef void* sums
    cdef double max_squared_norm
    cdef Py_ssize_t block_rows
    cdef bint has_results

    def __cinit__(self, SignedSums kernel, bint use_int16):
        self.kernel = kernel
        self.sign_operator = kernel.sign_operator
        self.block_rows = I16_BLOCK_ROWS if use_int16 else F64_BLOCK_ROWS
        self.chunk.use_int16 = use_int16
        self.statistics = TileStatistics.create(kernel.source, use_int16 and not kernel.source.is_sparse)
        self.arena = Arena()
        self.chunk.cursor = &self.cursor
        if kernel.source.is_sparse:
            self.sparse_reader = SparseReader.create(kernel.source)
            self.chunk.batch = &self.sparse_reader.batch
        else:
            self.reader = DenseReader.create(kernel.source, use_int16)
            self.chunk.packed = self.reader.packed

    cdef process_blocks(self, WorkerContext context):
        cdef Arena arena = self.arena
        cdef bint is_one_chunk = self.kernel.source.n_points <= CHUNK_POINTS or self.kernel.shared is not None
        cdef bint shares_buckets = is_one_chunk and not (self.kernel.per_row or self.chunk.batch)
        cdef Py_ssize_t n_accumulators = 0 if self.kernel.per_row else self.sign_operator.n_accumulators
        cdef Py_ssize_t n_bytes = self.sign_operator.count_scratch_lines(shares_buckets) * CACHE_LINE_BYTES
        self.sums = arena.allocate(n_bytes + CACHE_LINE_BYTES)
        self.extrema.offsets = <f64v*>(<char*>self.sums + n_bytes) if self.kernel.offsets else NULL
        self.extrema.maxima = arena.allocate(n_accumulators // N_LANES128 * sizeof(f64v))
        self.extrema.minima = arena.allocate(n_accumulators // N_LANES128 * sizeof(f64v))
        cdef double* sums = get_data_pointer(self.kernel.sums)
        cdef double* columns = get_data_pointer(self.kernel.columns)
        with nogil:
            memset(self.sums, 0, n_bytes)
            if self.chunk.use_int16:
                reset_extrema(<i16v*>self.extrema.maxima, <i16v*>self.extrema.minima, n_accumulators)
            else:
                reset_extrema(<f64v*>self.extrema.maxima, <f64v*>self.extrema.minima, n_accumulators)
            while context.fetch_next_range() and self.process_block(context):
                self.has_results = True
                context.advance_items(self.block_rows)
            if self.chunk.use_int16:
                reduce_extrema_lanes(<i16v*>self.extrema.maxima, <i16v*>self.extrema.minima, n_accumulators)
            else:
                reduce_extrema_lanes(<f64v*>self.extrema.maxima, <f64v*>self.extrema.minima, n_accumulators)
            with self.kernel.merge_lock:
                self.statistics.merge_columns(columns)
                self.kernel.max_squared_norm = compute_max_or_nan(self.kernel.max_squared_norm, self.max_squared_norm)
                if n_accumulators and self.has_results:
                    self.merge_thread_extrema(sums)

    cdef int process_block(self, WorkerContext context) except -1 nogil:
        """Process one block. Return False if its sums might have overflowed int16 lanes."""
        cdef Py_ssize_t row
        cdef Py_ssize_t first_row = context.first
        cdef Py_ssize_t row_count = min(self.block_rows, self.kernel.source.n_rows - first_row)
        if not (self.add_sparse(context, row_count) if self.chunk.batch else self.add_dense(context, row_count)):
            return False
        if self.kernel.offsets:
            for row in range(F64_BLOCK_ROWS):
                (<double*>self.extrema.offsets)[row] = self.kernel.offsets[first_row + min(row, row_count - 1)]
        if not self.sign_operator.add_chunk(self.chunk, NULL if self.kernel.per_row else &self.extrema, self.sums):
            return False
        for row in range(row_count):
            self.max_squared_norm = compute_max_or_nan(self.max_squared_norm, self.statistics.squares[row])
        if self.kernel.per_row:
            self.store_row_sums(first_row, row_count)
        return True

    cdef int add_dense(self, WorkerContext context, Py_ssize_t row_count) except -1 nogil:
        """Add all chunks of the block except the last, which stays packed. Return whether the lane type suffices."""
        cdef Py_ssize_t step
        cdef Py_ssize_t first_row = context.first
        cdef Py_ssize_t n_chunks = divide_ceil(self.reader.n_points, CHUNK_POINTS)
        self.chunk.may_overflow = False
        for step in range(n_chunks):
            self.chunk.first_point = step * CHUNK_POINTS
            self.chunk.width = self.reader.get_chunk_width(step * CHUNK_POINTS)
            self.chunk.is_first = step == 0
            self.chunk.is_last = step == n_chunks - 1
            self.chunk.next_chunk = self.reader.locate_next_chunk(first_row, step * CHUNK_POINTS)
            self.statistics.pack_chunk(self.reader, first_row, step * CHUNK_POINTS, False)
            self.cursor = self.reader.create_prefetch_cursor(
                first_row + self.block_rows if self.chunk.is_last else first_row, self.block_rows,
                (step + 1) % n_chunks * CHUNK_POINTS, CHUNK_POINTS, self.sign_operator.n_prefetch_steps,
            )
            if not self.chunk.is_last:
                self.sign_operator.add_chunk(self.chunk, NULL, self.sums)
                context.poll_interrupt(F64_BLOCK_ROWS * CHUNK_POINTS * self.sign_operator.entry_ns)
        self.chunk.may_overflow = self.chunk.use_int16 and not self.statistics.can_sums_fit_int16(row_count)
        return (
            not self.chunk.may_overflow or self.statistics.can_buckets_fit_int16(self.sign_operator.max_bucket_points)
        )

    cdef int add_sparse(self, WorkerContext context, Py_ssize_t row_count) except -1 nogil:
        """Add all batches except the last.

        Return False if int16 lanes meet a non-integer entry or too large an L1 norm.
        """
        cdef const SparseBatch* batch = self.chunk.batch
        cdef double[I16_BLOCK_ROWS] norms
        cdef Py_ssize_t lane, k
        cdef bint fits = True
        fill_doubles(norms, I16_BLOCK_ROWS, 0)
        self.sparse_reader.start_rows(context.first, row_count if self.kernel.per_row else self.block_rows)
        while self.sparse_reader.read_batch():
            if self.chunk.use_int16:
                for lane in range(batch.first_lane, batch.end_lane):
                    for k in range(batch.lane_offsets[lane], batch.lane_offsets[lane + 1]):
                        norms[lane] += fabs(batch.entries[k])
                        fits &= batch.entries[k] == rint(batch.entries[k])
                    fits &= norms[lane] <= I16_MAX
            if not fits:
                return False
            self.statistics.update_from_batch(batch, row_count)
            self.chunk.is_first = batch.is_first
            self.chunk.is_last = batch.is_last
            if not batch.is_last:
                self.sign_operator.add_chunk(self.chunk, NULL, self.sums)
                context.poll_interrupt(8 * BATCH_ENTRIES * self.sign_operator.entry_ns)
        return True

    cdef void store_row_sums(self, Py_ssize_t first_row, Py_ssize_t row_count) noexcept nogil:
        cdef Py_ssize_t vector_index, row, accumulator
        cdef Py_ssize_t n_rows = self.kernel.source.n_rows
        cdef double* out = self.kernel.row_sums + first_row
        for vector_index in range(self.sign_operator.n_vectors):
            accumulator = get_accumulator_index(
                vector_index, self.sign_operator.group_bits, self.sign_operator.bucket_bits
            )
            for row in range(row_count):
                out[vector_index * n_rows + row] = get_lane_value(
                    self.sums, accumulator * self.block_rows + row, self.chunk.use_int16
                )
        memcpy(self.kernel.row_squares + first_row, self.statistics.squares, row_count * sizeof(double))
        memset(self.sums, 0, self.sign_operator.n_accumulators * CACHE_LINE_BYTES)

    cdef void merge_thread_extrema(self, double* max_values) noexcept nogil:
        cdef Py_ssize_t vector_index, lane
        cdef Py_ssize_t n_vectors = self.sign_operator.n_vectors
        cdef int group_bits = self.sign_operator.group_bits
        cdef int bucket_bits = self.sign_operator.bucket_bits
        cdef bint use_int16 = self.chunk.use_int16
        cdef double* opposite = max_values + n_vectors
        cdef RunningExtrema extrema = self.extrema
        for vector_index in range(n_vectors):
            lane = (
                get_accumulator_index(vector_index, group_bits, bucket_bits)
                * ((I16_LANES if use_int16 else F64_LANES) // N_LANES128)
            )
            max_values[vector_index] = max(max_values[vector_index], get_lane_value(extrema.maxima, lane, use_int16))
            opposite[vector_index] = max(opposite[vector_index], -get_lane_value(extrema.minima, lane, use_int16))


def compute_draws(sums, bint absolute, Py_ssize_t n_points, double scale_factor):
    """Return the draws for the `sums` of SignedSums. A signed draw averages sigma and -sigma, so the center cancels."""
    cdef Py_ssize_t k
    cdef Py_ssize_t count = sums.shape[1]
    draws = np.empty(count)
    cdef const double* max_values = validate_doubles(sums, "sums", 2 * count)
    cdef double* out = get_data_pointer(draws)
    cdef double first, second
    for k in range(count):
        first = max_values[k]
        second = max_values[count + k]
        first = max(first, second) if absolute else (first + second) / 2
        out[k] = first / n_points * scale_factor + 0.0  # adding 0.0 removes negative zeros
    return draws
