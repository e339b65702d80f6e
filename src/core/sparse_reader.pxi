# Conversion of sparse rows in batches, so that no other kernel handles their dtypes.


cdef struct SparseBatch:  # up to BATCH_ENTRIES stored entries of a block, with one lane per row
    Py_ssize_t count
    double* entries
    int32_t* points
    uint8_t* lanes
    int first_lane  # the range of lanes that have entries in this batch
    int end_lane
    int[I16_BLOCK_ROWS + 1] lane_offsets  # the offset of each lane's first entry
    bint is_first  # whether this is the first batch of the block
    bint is_last


@cython.final
@cython.internal
cdef class SparseReader:
    """A per-thread reader. After `start_rows`, each `read_batch` puts the next entries of those rows in `batch`."""

    cdef Arena arena
    cdef MatrixView source
    cdef SparseBatch batch
    cdef Py_ssize_t first_row, next_densified
    cdef int lane, n_lanes
    cdef IndexRange unread  # the remaining entries of the row in `lane`
    cdef bint has_begun

    @staticmethod
    cdef SparseReader create(MatrixView source):
        cdef SparseReader self = SparseReader.__new__(SparseReader)
        self.arena = Arena()
        self.source = source
        # The extra F64_BLOCK_ROWS entries allow padding to a whole vector.
        self.batch.entries = <double*>self.arena.allocate((BATCH_ENTRIES + F64_BLOCK_ROWS) * sizeof(double))
        self.batch.points = <int32_t*>self.arena.allocate(BATCH_ENTRIES * sizeof(int32_t))
        self.batch.lanes = <uint8_t*>self.arena.allocate(BATCH_ENTRIES)
        return self

    cdef void start_rows(self, Py_ssize_t first_row, int n_lanes) noexcept nogil:
        """Start reading `n_lanes` rows at `first_row`. Lanes past the last row repeat it, as in a dense block."""
        self.first_row = first_row
        self.n_lanes = n_lanes
        self.has_begun = False
        self.start_lane(0)

    cdef inline void start_lane(self, int lane) noexcept nogil:
        self.lane = lane
        self.next_densified = 0
        self.unread = find_stored_range(&self.source, min(self.first_row + lane, self.source.n_rows - 1))

    cdef bint read_batch(self) noexcept nogil:
        """Fill `batch`, or return False if no entries remain. Rows without stored entries still yield one batch."""
        cdef SparseBatch* batch = &self.batch
        if self.lane == self.n_lanes:
            return False
        batch.count = 0
        batch.first_lane = self.lane
        batch.is_first = not self.has_begun
        self.has_begun = True
        while self.lane < self.n_lanes and batch.count < BATCH_ENTRIES:
            batch.lane_offsets[self.lane] = batch.count
            batch.end_lane = self.lane + 1
            if self.source.n_densified:
                self.read_densified()
            else:
                self.read_stored(min(BATCH_ENTRIES - batch.count, self.unread.end - self.unread.first))
            memset(batch.lanes + batch.lane_offsets[self.lane], self.lane, batch.count - batch.lane_offsets[self.lane])
            if self.unread.first == self.unread.end and self.next_densified == self.source.n_densified:
                self.start_lane(self.lane + 1)
        batch.lane_offsets[batch.end_lane] = batch.count
        batch.is_last = self.lane == self.n_lanes
        return True

    cdef inline void read_stored(self, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t k
        cdef Py_ssize_t first = self.unread.first
        cdef Py_ssize_t first_point = self.source.first_point
        cdef IndexArray indices = self.source.indices
        cdef int32_t* points = self.batch.points + self.batch.count
        cdef Span span = get_span(self.source, 0, 0, count)
        span.base_pointer += first * self.source.itemsize
        convert_span(self.source.kind, self.source.itemsize, span, FLAT, self.batch.entries + self.batch.count)
        cdef uint32_t last_point = <uint32_t>(self.source.n_points - 1)
        for k in range(count):  # The clamp keeps the scatter in bounds if another thread rewrites the indices.
            points[k] = <int32_t>min(<uint32_t>(get_index(indices, first + k) - first_point), last_point)
        self.batch.count = self.batch.count + count
        self.unread.first = first + count

    cdef void read_densified(self) noexcept nogil:
        """Merge the row's stored entries with the densified points, until the row ends or the batch is full."""
        cdef SparseBatch* batch = &self.batch
        cdef Py_ssize_t point, position, n_before
        cdef double stored
        cdef double scale = self.source.scale
        while batch.count < BATCH_ENTRIES and self.next_densified < self.source.n_densified:
            point = self.source.densified[self.next_densified]
            position = self.source.first_point + point
            n_before = find_lower_bound(self.source.indices, self.unread, position) - self.unread.first
            if n_before:
                self.read_stored(min(BATCH_ENTRIES - batch.count, n_before))
                continue
            if self.unread.first < self.unread.end and get_index(self.source.indices, self.unread.first) == position:
                self.source.scale = 1  # the center must be subtracted before scaling up
                self.read_stored(1)
                self.source.scale = scale
                stored = batch.entries[batch.count - 1]
            else:
                batch.points[batch.count] = <int32_t>point
                stored = 0
                batch.count += 1
            convert_entry[double, double](
                stored, self.source.center[point], get_span(self.source, 0, 0, 1), batch.entries + batch.count - 1
            )
            self.next_densified += 1
        self.read_stored(min(BATCH_ENTRIES - batch.count, self.unread.end - self.unread.first))
