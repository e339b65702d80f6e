# Moments of a sparse row minus a baseline. Between the row's stored entries the differences are the negated baseline,
# whose accumulators are precomputed in a segment tree. The time is therefore proportional to the row's stored entries
# for any baseline density, and no subtraction can cancel.


@cython.final
@cython.internal
cdef class Baseline:
    """A baseline's nonzero `entries` at increasing `indices`, and the segment tree of their accumulators."""

    cdef Arena arena
    cdef IndexArray indices
    cdef const double* entries
    cdef Py_ssize_t count, n_leaves
    cdef MomentAccumulator* tree  # node k merges nodes 2k and 2k + 1, and the leaves start at n_leaves

    @staticmethod
    cdef Baseline create(indices, entries, RangeLimits limits):
        cdef Baseline self = Baseline.__new__(Baseline)
        self.arena = Arena()
        self.count = len(entries)
        self.n_leaves = len(entries) // LEAF_ENTRIES
        self.indices = hold_index_array(indices, "baseline indices", self.count, self.arena)
        self.entries = self.arena.hold_doubles(entries, "baseline entries", self.count)
        self.tree = <MomentAccumulator*>self.arena.allocate(2 * self.n_leaves * sizeof(MomentAccumulator))
        cdef double* negated = <double*>self.arena.allocate(LEAF_ENTRIES * sizeof(double))
        cdef Py_ssize_t node, k
        with nogil:
            for node in range(self.n_leaves):
                for k in range(LEAF_ENTRIES):
                    negated[k] = -self.entries[node * LEAF_ENTRIES + k]
                self.tree[self.n_leaves + node] = accumulate_entries(negated, LEAF_ENTRIES, limits)
            for node in range(self.n_leaves - 1, 0, -1):
                self.tree[node] = merge_pair(self.tree[2 * node], self.tree[2 * node + 1])
        return self


cdef struct DifferenceAccumulator:  # the partial state of one row
    MomentAccumulator state
    RangeLimits limits
    double* buffer  # up to BATCH_ENTRIES differences that are not yet in `state`
    Py_ssize_t n_buffered


cdef inline void flush_differences(DifferenceAccumulator* row) noexcept nogil:
    if row.n_buffered:
        row.state = merge_pair(row.state, accumulate_entries(row.buffer, row.n_buffered, row.limits))
        row.n_buffered = 0


cdef inline void push_difference(DifferenceAccumulator* row, double difference) noexcept nogil:
    row.buffer[row.n_buffered] = difference
    row.n_buffered += 1
    if row.n_buffered == BATCH_ENTRIES:
        flush_differences(row)


cdef void add_baseline_range(
    DifferenceAccumulator* row, Baseline baseline, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    """Accumulate the baseline's entries from `first` to `end`, at which the row is zero."""
    cdef Py_ssize_t k
    cdef Py_ssize_t left = divide_ceil(first, LEAF_ENTRIES)
    cdef Py_ssize_t right = end // LEAF_ENTRIES
    if left < right:
        for k in range(first, left * LEAF_ENTRIES):
            push_difference(row, -baseline.entries[k])
        first = right * LEAF_ENTRIES
        left = left + baseline.n_leaves
        right = right + baseline.n_leaves
        while left < right:
            if left & 1:
                row.state = merge_pair(row.state, baseline.tree[left])
            if right & 1:
                row.state = merge_pair(row.state, baseline.tree[right - 1])
            left, right = (left + 1) // 2, right // 2
    for k in range(first, end):
        push_difference(row, -baseline.entries[k])


cdef int accumulate_sparse_row(
    SparseReader reader, Py_ssize_t index, Baseline baseline, RangeLimits limits, double* scratch,
    WorkerContext context, MomentAccumulator* out
) except -1 nogil:
    cdef DifferenceAccumulator row = DifferenceAccumulator(accumulate_constant(0, 0, limits), limits, scratch, 0)
    cdef const SparseBatch* batch = &reader.batch
    cdef Py_ssize_t k, position, is_shared
    cdef Py_ssize_t n_covered = 0
    cdef Py_ssize_t n_zeros = reader.source.n_points - baseline.count
    reader.start_rows(index, 1)
    while reader.read_batch():
        n_zeros -= batch.count
        if not batch.is_last:
            context.poll_interrupt(CLOCK_INTERVAL_NS)
        if not baseline.count and batch.count:
            row.state = merge_pair(row.state, accumulate_entries(batch.entries, batch.count, limits))
            continue
        for k in range(batch.count):
            position = find_lower_bound(baseline.indices, IndexRange(n_covered, baseline.count), batch.points[k])
            add_baseline_range(&row, baseline, n_covered, position)
            is_shared = position < baseline.count and get_index(baseline.indices, position) == batch.points[k]
            push_difference(&row, batch.entries[k] - (baseline.entries[position] if is_shared else 0))
            n_covered = position + is_shared
            n_zeros = n_zeros + is_shared
    add_baseline_range(&row, baseline, n_covered, baseline.count)
    flush_differences(&row)
    out[0] = merge_pair(row.state, accumulate_constant(0, n_zeros, limits))
    return 0
