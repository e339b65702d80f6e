# Packing of a dense view by blocks of rows and chunks of points, so that no other kernel handles dtypes or strides.


cdef struct PrefetchTarget:  # the entries that will be packed next
    const char* base_pointer
    Py_ssize_t row_stride
    Py_ssize_t point_stride
    Py_ssize_t last_row


cdef inline void prefetch_diagonal(PrefetchTarget next_chunk, Py_ssize_t point) noexcept nogil:
    """Prefetch along a diagonal. Calls for all points of a chunk touch every cache line of the next chunk."""
    prefetch(
        next_chunk.base_pointer + (point & next_chunk.last_row) * next_chunk.row_stride
        + point * next_chunk.point_stride
    )


cdef struct PrefetchCursor:  # iterates over the cache lines of the next block, as contiguous segments
    const char* start
    Py_ssize_t offset
    Py_ssize_t segment_bytes
    Py_ssize_t segment_stride
    Py_ssize_t n_segments
    Py_ssize_t lines_per_step  # cache lines prefetched per step


cdef inline void prefetch_next_block(PrefetchCursor* cursor) noexcept nogil:
    if cursor.n_segments > 0:
        for _ in range(cursor.lines_per_step):
            prefetch(cursor.start + cursor.offset)
            cursor.offset += CACHE_LINE_BYTES
            if cursor.offset >= cursor.segment_bytes:
                cursor.start += cursor.segment_stride
                cursor.offset = 0
                cursor.n_segments -= 1


cdef inline void fill_masked_with_nan(
    double* entries, const uint8_t* mask, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    if stride == 1:  # a separate loop, which the compiler vectorizes
        for i in range(count):
            entries[i] = NAN if mask[i] else entries[i]
    else:
        for i in range(count):
            entries[i] = NAN if mask[i * stride] else entries[i]


@cython.final
@cython.internal
cdef class DenseReader:
    """A per-thread reader into float64 lanes or, with `use_int16`, of unmodified bytes into int16 lanes."""

    cdef Arena arena
    cdef MatrixView source
    cdef Py_ssize_t n_rows, n_points, block_rows
    cdef bint use_int16, rows_adjacent
    cdef void* rows  # [block_rows][STAGE_POINTS]: the last staged span
    # The last packed chunk: a cache line per point, padded to a multiple of STAGE_POINTS, then a line of zeros.
    cdef char* packed
    # `stage_rows` maintains these two: the next chunk, and the offset within the current one.
    cdef PrefetchTarget next_chunk
    cdef Py_ssize_t staged_offset

    @staticmethod
    cdef DenseReader create(MatrixView source, bint use_int16):
        if source.is_sparse:
            raise TypeError("values must be a dense array for this kernel, got a sparse matrix")
        cdef DenseReader self = DenseReader.__new__(DenseReader)
        self.arena = Arena()
        self.source = source
        self.use_int16 = use_int16
        self.n_rows = source.n_rows
        self.n_points = source.n_points
        self.block_rows = I16_BLOCK_ROWS if use_int16 else F64_BLOCK_ROWS
        self.rows_adjacent = source.row_stride == source.itemsize != source.point_stride
        cdef Py_ssize_t n_lines = round_up(self.get_chunk_width(0), STAGE_POINTS)
        self.rows = self.arena.allocate((STAGE_POINTS + n_lines + 1) * CACHE_LINE_BYTES)
        self.packed = <char*>self.rows + STAGE_POINTS * CACHE_LINE_BYTES
        memset(self.packed + n_lines * CACHE_LINE_BYTES, 0, CACHE_LINE_BYTES)
        return self

    cdef inline Py_ssize_t get_chunk_width(self, Py_ssize_t first_point) noexcept nogil:
        return min(<Py_ssize_t>CHUNK_POINTS, self.n_points - first_point)

    cdef inline Py_ssize_t count_block_rows(self, Py_ssize_t first_row) noexcept nogil:
        return min(self.block_rows, self.n_rows - first_row)

    cdef inline Py_ssize_t stage_span(
        self, Py_ssize_t first_row, Py_ssize_t first_point, bint as_rows, bint as_packed
    ) noexcept nogil:
        """Read up to STAGE_POINTS points of a block into `rows`, `packed` or both. Return the number of points."""
        cdef void* packed = self.packed + first_point % CHUNK_POINTS * CACHE_LINE_BYTES
        return self.stage_into(first_row, first_point, self.rows, packed, as_rows, as_packed)

    cdef Py_ssize_t stage_into(
        self, Py_ssize_t first_row, Py_ssize_t first_point, void* rows, void* packed, bint as_rows, bint as_packed
    ) noexcept nogil:
        """Stage into the given buffers, and return the number of points.

        The buffer that is not requested may be used as scratch. The points are zero-padded to a multiple of
        `block_rows`.
        """
        cdef Py_ssize_t width = min(<Py_ssize_t>STAGE_POINTS, self.n_points - first_point)
        cdef Span span = get_span(self.source, first_row, first_point, width)
        span.n_rows = self.count_block_rows(first_row)
        cdef bint is_point_major = self.rows_adjacent and span.n_rows == self.block_rows
        if self.rows_adjacent and not is_point_major and self.source.point_stride > 0 and not self.source.mask:
            # A whole block's load runs into later points, so it must end no later than the last point's rows do.
            is_point_major = True
            span.n_full_points = self.n_points - first_point - divide_ceil(
                (self.block_rows - span.n_rows) * self.source.itemsize, self.source.point_stride
            )
            span.n_full_points = max(min(span.n_full_points, width), 0)
        cdef bint needs_transpose = as_rows if is_point_major else as_packed
        cdef void* out = packed if is_point_major else rows
        if self.use_int16:
            convert_span(
                self.source.kind, self.source.itemsize, span, POINT_MAJOR if is_point_major else ROW_MAJOR,
                <int16_t*>out
            )
            if needs_transpose:
                transpose_stage(<i16v*>rows, <i16v*>packed, span.width, not is_point_major)
        else:
            convert_span(
                self.source.kind, self.source.itemsize, span, POINT_MAJOR if is_point_major else ROW_MAJOR, <double*>out
            )
            if self.source.mask:
                self.apply_mask(first_row, first_point, span, is_point_major, <double*>out)
            if needs_transpose:
                transpose_stage(<f64v*>rows, <f64v*>packed, span.width, not is_point_major)
        return span.width

    cdef void apply_mask(
        self, Py_ssize_t first_row, Py_ssize_t first_point, Span span, bint is_point_major, double* out
    ) noexcept nogil:
        cdef Py_ssize_t row, i
        cdef Py_ssize_t row_stride = self.source.mask_row_stride
        cdef Py_ssize_t point_stride = self.source.mask_point_stride
        cdef const uint8_t* mask = self.source.mask + first_row * row_stride + first_point * point_stride
        if is_point_major:
            for i in range(span.width):
                fill_masked_with_nan(out + i * F64_BLOCK_ROWS, mask + i * point_stride, row_stride, F64_BLOCK_ROWS)
        else:
            for row in range(F64_BLOCK_ROWS):
                fill_masked_with_nan(
                    out + row * STAGE_POINTS, mask + min(row, span.n_rows - 1) * row_stride, point_stride, span.width
                )

    cdef inline Py_ssize_t stage_rows(self, Py_ssize_t first_row, Py_ssize_t first_point) noexcept nogil:
        """Stage into `rows`, for a caller that iterates along each block and calls `get_staged_row` for every row."""
        self.staged_offset = first_point % CHUNK_POINTS
        self.next_chunk = self.locate_next_chunk(first_row, first_point - self.staged_offset)
        return self.stage_span(first_row, first_point, True, False)

    cdef inline double* get_staged_row(self, Py_ssize_t row) noexcept nogil:
        """Return a staged row, and prefetch a fraction of the next chunk, since CPUs drop long bursts of prefetches."""
        cdef Py_ssize_t i
        for i in range(STAGE_POINTS // F64_BLOCK_ROWS):
            prefetch_diagonal(self.next_chunk, self.staged_offset + row * (STAGE_POINTS // F64_BLOCK_ROWS) + i)
        return <double*>self.rows + row * STAGE_POINTS

    cdef Py_ssize_t pack_chunk(self, Py_ssize_t first_row, Py_ssize_t first_point) noexcept nogil:
        """Read one chunk of a block into `packed`, and return its width."""
        cdef Py_ssize_t step
        cdef Py_ssize_t width = self.get_chunk_width(first_point)
        for step in range(divide_ceil(width, STAGE_POINTS)):
            self.stage_span(first_row, first_point + step * STAGE_POINTS, False, True)
        return width

    cdef PrefetchTarget locate_next_chunk(self, Py_ssize_t first_row, Py_ssize_t first_point) noexcept nogil:
        """Return the chunk that follows the one at `first_row` and `first_point`, for prefetching."""
        first_point += CHUNK_POINTS
        if first_point >= self.n_points:
            first_row = first_row + self.block_rows
            first_point = 0
        if self.rows_adjacent:  # a block straddles two cache lines, and the previous block has loaded the first
            first_row += self.block_rows - 1
        cdef Span span = get_span(self.source, first_row, first_point, 0)
        return PrefetchTarget(
            span.base_pointer, span.row_stride, span.point_stride, 0 if self.rows_adjacent else self.block_rows - 1
        )

    cdef PrefetchCursor create_prefetch_cursor(
        self, Py_ssize_t first_row, Py_ssize_t n_rows, Py_ssize_t first_point, Py_ssize_t n_points, Py_ssize_t n_steps
    ) noexcept nogil:
        """Return a cursor that covers a submatrix in `n_steps` steps. It is empty unless one axis is contiguous."""
        cdef MatrixView source = self.source
        n_points = min(n_points, self.n_points - first_point)
        cdef const char* start = source.data + first_row * source.row_stride + first_point * source.point_stride
        cdef PrefetchCursor cursor = PrefetchCursor(start, 0, n_points * source.itemsize, source.row_stride, n_rows, 0)
        if self.rows_adjacent:  # the previous block has loaded the shared cache line
            cursor = PrefetchCursor(
                start + CACHE_LINE_BYTES - 1, 0, n_rows * source.itemsize, source.point_stride, n_points, 0
            )
        elif source.point_stride != source.itemsize:
            cursor.n_segments = 0
        cursor.lines_per_step = divide_ceil(
            cursor.n_segments * divide_ceil(cursor.segment_bytes, CACHE_LINE_BYTES), n_steps
        )
        return cursor
