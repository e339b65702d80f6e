# The entry point for row moments.


@cython.final
cdef class RowMoments(Kernel):
    """The moments of each row minus `baseline`, which for sparse rows is a pair (indices, entries).

    `low` and `high` are the limits of the declared range, or NaN. With `as_accumulators`, the table holds the
    accumulators, which can be merged with those of other points.
    """

    cdef MatrixView source
    cdef Baseline baseline
    cdef RangeLimits limits
    cdef object table
    cdef double* out
    cdef const MomentAccumulator* input_states  # accumulators to finalize instead of reading `source`, or NULL
    cdef const uint32_t* baseline_bits  # with `use_bits`, the baseline, or NULL if there is none
    cdef bint as_accumulators, use_bits, with_counts
    cdef double min_value, max_value, min_count
    cdef cython.pymutex merge_lock

    def __init__(self, values, baseline, double low, double high, bint as_accumulators, bint with_counts):
        self.source = create_matrix_view(values, 1, self.arena)
        self.limits = RangeLimits(low, high)
        self.as_accumulators = as_accumulators
        self.with_counts = with_counts
        self.min_value = INFINITY
        self.max_value = -INFINITY
        self.min_count = INFINITY
        if self.source.is_sparse:
            indices, entries = baseline or (np.empty(0, np.int64), np.empty(0))
            self.baseline = Baseline.create(indices, entries, self.limits)
        else:
            self.source.center = self.arena.hold_doubles(baseline, "baseline", self.source.n_points)
            self.use_bits = self.source.kind == c"b" and not self.source.mask and self.source.n_points <= 0x7FFFFFFF
            if self.use_bits and baseline is not None:
                self.baseline_bits = pack_baseline(self.source.center, self.source.n_points, self.arena)
                self.use_bits = self.baseline_bits != NULL
        cdef Py_ssize_t n_rows = self.source.n_rows
        self.table = (
            np.empty((n_rows, ACCUMULATOR_WORDS)) if as_accumulators else np.empty((N_MOMENTS + with_counts, n_rows))
        )
        self.out = get_data_pointer(self.table)
        cdef double entry_ns = 0.05 if self.use_bits else 10 if self.source.is_sparse and baseline else 0.5
        self.set_work_size(
            n_rows, BIT_PANEL_ROWS if self.use_bits else F64_BLOCK_ROWS, 50 + self.source.mean_row_entries * entry_ns
        )

    def get_result(self):
        """Return the table, the extrema over all rows, and the minimum count of non-NaN entries in a row."""
        return self.table, self.min_value, self.max_value, self.min_count

    cdef process_items(self, WorkerContext context):
        cdef MomentAccumulator[BIT_PANEL_ROWS] states
        cdef double min_value = INFINITY
        cdef double max_value = -INFINITY
        cdef double min_count = INFINITY
        cdef Py_ssize_t row, row_count
        cdef Py_ssize_t n_rows = self.source.n_rows
        cdef DenseReader reader = (
            None if self.source.is_sparse or self.input_states or self.use_bits
            else DenseReader.create(self.source, False)
        )
        cdef SparseReader sparse_reader = SparseReader.create(self.source) if self.source.is_sparse else None
        cdef Py_ssize_t scratch_bytes = self.source.is_sparse * (BATCH_ENTRIES + F64_BLOCK_ROWS) * sizeof(double)
        if self.use_bits:
            scratch_bytes = BIT_PANEL_WORDS * (BIT_PANEL_ROWS + BIT_BLOCK_ROWS) * sizeof(uint32_t)
        cdef double* scratch = <double*>context.arena.allocate(scratch_bytes)
        with nogil:
            while context.fetch_next_range():
                row_count = min(self.grain_size, n_rows - context.first)
                if self.input_states:
                    memcpy(states, self.input_states + context.first, row_count * sizeof(MomentAccumulator))
                elif self.source.is_sparse:
                    for row in range(row_count):
                        accumulate_sparse_row(
                            sparse_reader, context.first + row, self.baseline, self.limits, scratch, context,
                            states + row
                        )
                elif self.use_bits:
                    accumulate_bools(
                        &self.source, context.first, self.baseline_bits, self.limits, <uint32_t*>scratch, states
                    )
                else:
                    accumulate_block(reader, context.first, self.limits, states)
                for row in range(row_count):
                    self.write_row(context.first + row, states[row])
                    min_count = min(min_count, states[row].count)
                    if states[row].count:
                        min_value, max_value = min(min_value, states[row].low), max(max_value, states[row].high)
                context.advance_items(self.grain_size)
            with self.merge_lock:
                self.min_value, self.max_value = min(self.min_value, min_value), max(self.max_value, max_value)
                self.min_count = min(self.min_count, min_count)

    cdef inline void write_row(self, Py_ssize_t row, MomentAccumulator state) noexcept nogil:
        if self.as_accumulators:
            (<MomentAccumulator*>self.out)[row] = state
            return
        write_row_moments(state, self.out + row, self.source.n_rows)
        if self.with_counts:
            self.out[N_MOMENTS * self.source.n_rows + row] = state.count


def finalize_accumulators(states, bint with_counts):
    """Return the result of RowMoments for all the points that the accumulators in `states` cover."""
    cdef RowMoments kernel = RowMoments(states, None, NAN, NAN, False, with_counts)
    kernel.input_states = validate_accumulators(states, "states", len(states))
    kernel.run_worker(None, 1)
    return kernel.get_result()
