# The center row, which is subtracted before summation: a common offset would otherwise swamp the rows' differences.


def select_center_rows(Py_ssize_t n_rows):
    """Return the rows that the center averages: evenly spaced, and 2^k in number so that integer means are exact."""
    if n_rows < 1:
        raise ValueError(f"n_rows must be >= 1, got {n_rows}")
    cdef Py_ssize_t count = CENTER_ROWS
    while count > n_rows:
        count //= 2
    cdef Py_ssize_t step = n_rows // count
    return range(step // 2, step // 2 + count * step, step)


cdef MatrixView slice_center_rows(MatrixView source) except *:
    rows = select_center_rows(source.n_rows)
    cdef Py_ssize_t first = rows.start
    if source.is_sparse:
        source.indptr.first += first * source.row_stride * (8 if source.indptr.is_int64 else 4)
    else:
        source.data += first * source.row_stride
    source.n_rows = len(rows)
    source.row_stride = source.row_stride * <Py_ssize_t>rows.step
    return source


cdef compute_mean(MatrixView source, double* mean):
    """Write the mean of the rows minus `source.center` to `mean`.

    Without a center, deviations from the first row are summed, so that the mean of a constant column is exact.
    """
    cdef Arena arena = Arena()
    cdef Py_ssize_t i
    cdef Py_ssize_t n_points = source.n_points
    cdef double* deviations = <double*>arena.allocate_zeros(n_points * sizeof(double))
    cdef MatrixView first_row = source
    memset(mean, 0, n_points * sizeof(double))
    if not source.center:
        first_row.n_rows = 1
        first_row.scale = 1
        add_rows(first_row, mean)
        source.center = mean
    source.scale = compute_scale(0, source.n_rows) / 2  # so that no sum overflows
    add_rows(source, deviations)
    cdef double half_factor = 0.5 / (source.n_rows * source.scale)
    for i in range(n_points):
        check_signals(i)
        mean[i] = (mean[i] + deviations[i] * half_factor) + deviations[i] * half_factor


cdef add_rows(MatrixView source, double* totals):
    if source.is_sparse:
        return add_sparse_rows(source, totals)
    cdef DenseReader reader = DenseReader.create(source, source.itemsize == 1 and not source.mask)
    cdef Py_ssize_t block, step, width, row, row_count
    with nogil:
        for block in range(divide_ceil(reader.n_rows, reader.block_rows)):
            row_count = reader.count_block_rows(block * reader.block_rows)
            for step in range(divide_ceil(reader.n_points, STAGE_POINTS)):
                width = reader.stage_rows(block * reader.block_rows, step * STAGE_POINTS)
                if reader.use_int16:
                    add_byte_rows(reader, row_count, step * STAGE_POINTS, width, totals)
                else:
                    for row in range(row_count):
                        add_doubles(reader.get_staged_row(row), width, totals + step * STAGE_POINTS)


cdef inline void add_doubles(const double* entries, Py_ssize_t width, double* totals) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        totals[i] += entries[i]


cdef inline void prefetch_row_share(PrefetchTarget target, Py_ssize_t first_point, Py_ssize_t row) noexcept nogil:
    """Prefetch part of a stage of `target`. The calls for all the rows of an int16 block cover the stage."""
    cdef Py_ssize_t i
    for i in range(STAGE_POINTS // I16_BLOCK_ROWS):
        prefetch_diagonal(target, first_point + row * (STAGE_POINTS // I16_BLOCK_ROWS) + i)


cdef inline void add_byte_rows(
    DenseReader reader, Py_ssize_t row_count, Py_ssize_t first_point, Py_ssize_t width, double* totals
) noexcept nogil:
    """Sum the staged rows in int16, which is exact, and then apply the view's center and scale."""
    cdef const int16_t* rows = <int16_t*>reader.rows
    cdef const double* center = get_span(reader.source, 0, first_point, width).center
    cdef double scale = reader.source.scale
    cdef int16_t[STAGE_POINTS] sums
    cdef Py_ssize_t row, i
    memset(sums, 0, sizeof(sums))
    for row in range(row_count):
        prefetch_row_share(reader.next_chunk, reader.staged_offset, row)
        for i in range(width):
            sums[i] += rows[row * STAGE_POINTS + i]
    for i in range(width):
        totals[first_point + i] += (sums[i] - row_count * center[i]) * scale


cdef add_sparse_rows(MatrixView source, double* totals):
    cdef SparseReader reader = SparseReader.create(source)
    cdef int32_t* counts = <int32_t*>reader.arena.allocate_zeros(source.n_points * sizeof(int32_t))
    cdef Py_ssize_t row, k, i
    with nogil:
        for row in range(source.n_rows):
            reader.start_rows(row, 1)
            while reader.read_batch():
                for k in range(reader.batch.count):
                    i = reader.batch.points[k]
                    totals[i] += reader.batch.entries[k] - (source.center[i] * source.scale if source.center else 0)
                    counts[i] += 1
        if source.center:
            for i in range(source.n_points):
                check_signals(i)
                totals[i] -= source.center[i] * source.scale * (source.n_rows - counts[i])


def compute_mean_row(values, center=None):
    """Return the mean of the rows of `values` minus `center`. It is NaN in columns with a non-finite entry."""
    cdef Arena arena = Arena()
    cdef MatrixView source = create_matrix_view(values, 1, arena)
    source.center = arena.hold_doubles(center, "center", source.n_points)
    mean = np.empty(source.n_points)
    compute_mean(source, get_data_pointer(mean))
    return mean


cdef Py_ssize_t find_dense_columns(MatrixView source, int32_t* points) except -1 nogil:
    """Write the points at which over half of the sparse rows store an entry to `points`, and return their number."""
    cdef Py_ssize_t row, k, i
    cdef Py_ssize_t count = 0
    cdef IndexRange stored_range
    memset(points, 0, source.n_points * sizeof(int32_t))  # the buffer first holds the counts
    for row in range(source.n_rows):
        stored_range = find_stored_range(&source, row)
        for k in range(stored_range.first, stored_range.end):
            check_signals(k)
            points[get_stored_point(&source, k)] += 1
    for i in range(source.n_points):
        if 2 * <Py_ssize_t>points[i] > source.n_rows:
            points[count] = <int32_t>i
            count += 1
    return count


cdef MatrixView center_view(
    MatrixView source, center_array, center_residual, bint default_to_zero, Arena arena
) except *:
    """Return the view of `source` minus `center_array` and `center_residual`.

    If `center_array` is None, the center is zero with `default_to_zero`, and otherwise the mean of the center rows.

    A sparse view subtracts the center only in columns that are over half full, so that its entry count at most doubles.
    In any other column the zeros are as far from the center as the center is from zero, so keeping that part in the
    residual loses no accuracy.
    """
    cdef Py_ssize_t i, k
    cdef Py_ssize_t n_bytes = source.n_points * sizeof(double)
    cdef double* center_data = arena.hold_doubles(center_array, "center", source.n_points)
    if center_array is None and not default_to_zero:
        center_data = <double*>arena.allocate(n_bytes)
        compute_mean(slice_center_rows(source), center_data)
    if not source.is_sparse:
        source.center = center_data
        if center_residual is not None:
            source.center_residual = arena.hold_doubles(
                center_residual * source.scale, "center_residual", source.n_points
            )
        return source
    cdef int32_t* densified = <int32_t*>arena.allocate(source.n_points * sizeof(int32_t))
    cdef double* center = <double*>arena.allocate_zeros(n_bytes)
    cdef double* residual = <double*>arena.allocate_zeros(n_bytes)
    cdef MatrixView center_rows = slice_center_rows(source)
    with nogil:
        if find_dense_columns(center_rows, densified):  # a cheap test on a few rows avoids most full passes
            source.n_densified = find_dense_columns(source, densified)
        if center_data:
            for i in range(source.n_points):
                check_signals(i)
                residual[i] = center_data[i] * source.scale
            for k in range(source.n_densified):
                center[densified[k]] = center_data[densified[k]]
                residual[densified[k]] = 0
    source.densified = densified
    source.center = center
    source.center_residual = residual
    return source
