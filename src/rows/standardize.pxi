# Standardized rows, and statistics of their tails.


def standardize_rows(values, baseline, means, residuals, sds, flips, double fill_value):
    """Return `(values - baseline - mean) / sd * flips`, with `fill_value` for NaN. Rows whose sd is 0 become zeros.

    With `flips` the result is float32, since it is used only to estimate the rows' correlation.
    """
    cdef Arena arena = Arena()
    cdef MatrixView source = create_matrix_view(values, 1, arena)
    source.center = arena.hold_doubles(baseline, "baseline", source.n_points)
    cdef DenseReader reader = DenseReader.create(source, False)
    scores = np.empty((source.n_rows, source.n_points), np.float64 if flips is None else np.float32)
    cdef void* out = get_data_pointer(scores)
    cdef const double* mean = validate_doubles(means, "means", source.n_rows)
    cdef const double* residual = validate_doubles(residuals, "residuals", source.n_rows)
    cdef const double* sd = validate_doubles(sds, "sds", source.n_rows)
    cdef const double* signs = arena.hold_doubles(flips, "flips", source.n_points)
    cdef double[STAGE_POINTS] ones
    cdef Py_ssize_t block, step, width, row, first, point, offset
    cdef const double* entries
    cdef SplitMean row_mean
    fill_doubles(ones, STAGE_POINTS, 1)
    with nogil:
        for block in range(divide_ceil(source.n_rows, F64_BLOCK_ROWS)):
            for step in range(divide_ceil(source.n_points, STAGE_POINTS)):
                first = block * F64_BLOCK_ROWS
                point = step * STAGE_POINTS
                width = reader.stage_rows(first, point)
                for row in range(first, first + reader.count_block_rows(first)):
                    entries = reader.get_staged_row(row - first)
                    offset = row * source.n_points + point
                    row_mean = SplitMean(mean[row], residual[row])
                    if signs:
                        standardize_span(
                            entries, width, row_mean, sd[row], signs + point, fill_value, <float*>out + offset
                        )
                    else:
                        standardize_span(entries, width, row_mean, sd[row], &ones[0], fill_value, <double*>out + offset)
    return scores


cdef inline void standardize_span(
    const double* entries, Py_ssize_t width, SplitMean mean, double sd, const double* flips, double fill_value,
    real* out
) noexcept nogil:
    cdef double scale = compute_scale(0, sd) if sd > 0 else 0  # neither a deviation nor 1 / sd can then overflow
    cdef double score
    cdef double factor = 1 / (sd * scale) if sd > 0 else 0
    cdef Py_ssize_t i
    for i in range(width):
        score = ((entries[i] * scale - mean.rounded * scale) - mean.residual * scale) * factor * flips[i]
        out[i] = <real>(score if score == score else fill_value)


cdef struct TailSums:  # the sums of one vector of rows
    f64v[2] totals  # negative parts, then positive parts
    f64v[2] squares
    f64v[3] top_squares  # in decreasing order


def describe_tails(scores):
    """Return three statistics for each row of `scores`. NaN counts as 0, and a statistic whose denominator is 0 is 0.

    The first is the effective count of the negative parts r, (sum r)^2 / sum r^2, and the second is that of the
    positive parts. The third is the fraction of the sum of squares that the three largest squares contribute.
    """
    cdef Arena arena = Arena()
    cdef DenseReader reader = DenseReader.create(create_matrix_view(scores, 1, arena), False)
    result = np.empty((reader.n_rows, 3))
    cdef double* out = get_data_pointer(result)
    cdef TailSums[F64_BLOCK_ROWS] sums
    cdef TailSums* row_sums
    cdef Py_ssize_t block, step, width, v, row, side, lane
    cdef double total, square
    with nogil:
        for block in range(divide_ceil(reader.n_rows, F64_BLOCK_ROWS)):
            memset(sums, 0, F64_BLOCK_ROWS // F64_LANES * sizeof(TailSums))
            for step in range(divide_ceil(reader.n_points, CHUNK_POINTS)):
                width = reader.pack_chunk(block * F64_BLOCK_ROWS, step * CHUNK_POINTS)
                for v in range(F64_BLOCK_ROWS // F64_LANES):
                    add_tails(sums + v, <f64v*>reader.packed + v, width)
            for row in range(reader.count_block_rows(block * F64_BLOCK_ROWS)):
                row_sums = sums + row // F64_LANES
                lane = row % F64_LANES
                for side in range(2):
                    total = f64_extract(row_sums.totals[side], lane)
                    square = f64_extract(row_sums.squares[side], lane)
                    out[side] = total * total / square if square else 0
                total = f64_extract(row_sums.top_squares[0] + row_sums.top_squares[1] + row_sums.top_squares[2], lane)
                out[2] = total / f64_extract(row_sums.squares[0] + row_sums.squares[1], lane) if total else 0
                out += 3
    return result


cdef inline void add_tails(TailSums* sums, const f64v* packed, Py_ssize_t width) noexcept nogil:
    cdef TailSums row_sums = sums[0]  # a local copy stays in registers
    cdef f64v below, above, square
    cdef f64v zero = f64_splat(0)
    cdef Py_ssize_t i, k
    for i in range(width):
        below = vec_min(packed[i * (F64_BLOCK_ROWS // F64_LANES)], zero)
        above = vec_max(packed[i * (F64_BLOCK_ROWS // F64_LANES)], zero)
        row_sums.totals[0] = row_sums.totals[0] + below
        row_sums.squares[0] = row_sums.squares[0] + below * below
        row_sums.totals[1] = row_sums.totals[1] + above
        row_sums.squares[1] = row_sums.squares[1] + above * above
        square = below * below + above * above
        for k in range(3):
            row_sums.top_squares[k], square = (
                vec_max(row_sums.top_squares[k], square), vec_min(row_sums.top_squares[k], square)
            )
    sums[0] = row_sums
