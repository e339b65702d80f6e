# The iteration over dense and sparse centered rows that the kernels of Massart's bound share.


@cython.internal
cdef class EvenFunctionSums(Kernel):
    """For each of several even functions and each row, the sum over `scale * (entry - center - center_residual)`."""

    cdef MatrixView source
    cdef object sums
    cdef double* out
    cdef double* zero_row_sums  # for each function, the sum for a sparse row with no stored entries
    cdef const uint8_t* is_selected  # or NULL for all rows. The sums of the other rows are 0
    cdef Py_ssize_t n_sums

    cdef initialize_sums(self, values, center, center_residual, double scale, Py_ssize_t n_sums, double entry_ns):
        self.source = center_view(
            create_matrix_view(values, scale, self.arena), center, center_residual, True, self.arena
        )
        self.n_sums = n_sums
        self.sums = create_filled_array(n_sums, self.source.n_rows, 0)
        self.out = get_data_pointer(self.sums)
        self.zero_row_sums = <double*>self.arena.allocate_zeros(n_sums * sizeof(double))
        self.set_work_size(self.source.n_rows, F64_BLOCK_ROWS, self.source.mean_row_entries * entry_ns + 20)
        cdef f64v[STAGE_POINTS] padded
        cdef Py_ssize_t first, width
        if self.source.is_sparse:
            for first in range(0, self.source.n_points, STAGE_POINTS):
                width = min(<Py_ssize_t>STAGE_POINTS, self.source.n_points - first)
                memcpy(padded, self.source.center_residual + first, width * sizeof(double))
                self.add_terms(<double*>padded, width, 1, self.zero_row_sums, 1)

    def get_result(self):
        return self.sums

    cdef void add_terms(
        self, double* entries, Py_ssize_t width, double sign, double* out, Py_ssize_t step
    ) noexcept nogil:
        """Add `sign` times the sum of function k to `out[k * step]`. `entries` is aligned, and may be padded."""

    cdef inline bint has_selected_row(self, Py_ssize_t first_row, Py_ssize_t row_count) noexcept nogil:
        cdef Py_ssize_t row
        for row in range(first_row, first_row + row_count):
            if not self.is_selected or self.is_selected[row]:
                return True
        return False

    cdef process_items(self, WorkerContext context):
        if self.source.is_sparse:
            return self.process_sparse_items(context)
        cdef DenseReader reader = DenseReader.create(self.source, False)
        cdef Py_ssize_t step, width, row, row_count, i
        cdef double* entries
        with nogil:
            while context.fetch_next_range():
                row_count = reader.count_block_rows(context.first)
                if self.has_selected_row(context.first, row_count):
                    for step in range(divide_ceil(reader.n_points, STAGE_POINTS)):
                        width = reader.stage_rows(context.first, step * STAGE_POINTS)
                        for row in range(row_count):
                            entries = reader.get_staged_row(row)
                            if not self.has_selected_row(context.first + row, 1):
                                continue
                            if self.source.center_residual:
                                for i in range(width):
                                    entries[i] -= self.source.center_residual[step * STAGE_POINTS + i]
                            self.add_terms(entries, width, 1, self.out + context.first + row, reader.n_rows)
                context.advance_items(F64_BLOCK_ROWS)

    cdef process_sparse_items(self, WorkerContext context):
        cdef SparseReader reader = SparseReader.create(self.source)
        with nogil:
            while context.fetch_next_range():
                if self.has_selected_row(context.first, 1):
                    self.sum_sparse_row(reader, context.first)
                context.advance_items(1)

    cdef void sum_sparse_row(self, SparseReader reader, Py_ssize_t row) noexcept nogil:
        """Start from `zero_row_sums`, and replace the term of a zero for each stored entry."""
        cdef const SparseBatch* batch = &reader.batch
        cdef f64v[STAGE_POINTS] stored, zero_terms
        cdef Py_ssize_t step, first, width, i
        cdef Py_ssize_t n_rows = self.source.n_rows
        for i in range(self.n_sums):
            self.out[i * n_rows + row] = self.zero_row_sums[i]
        reader.start_rows(row, 1)
        while reader.read_batch():
            for step in range(divide_ceil(batch.count, STAGE_POINTS)):
                first = step * STAGE_POINTS
                width = min(<Py_ssize_t>STAGE_POINTS, batch.count - first)
                for i in range(width):
                    (<double*>zero_terms)[i] = self.source.center_residual[batch.points[first + i]]
                    (<double*>stored)[i] = batch.entries[first + i] - (<double*>zero_terms)[i]
                self.add_terms(<double*>stored, width, 1, self.out + row, n_rows)
                self.add_terms(<double*>zero_terms, width, -1, self.out + row, n_rows)
