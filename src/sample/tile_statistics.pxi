# The statistics of a tile that the Monte Carlo interval needs, computed while its entries are staged.

cdef enum:
    I16_MAX = 32767


cdef inline void update_tile_statistics(
    const vector* rows, Py_ssize_t width, const vector* center, vector* max_values, vector* min_values, void* totals
) noexcept nogil:
    """Update the column extrema from rows[row][STAGE_POINTS], and add to one vector of `totals` per row.

    With u the center, float64 rows add (x - u)^2. Int16 rows add x * (16 x - 32 u) = 16 ((x - u)^2 - u^2), whose sum
    over a chunk fits in int32, unlike that of the square.
    """
    cdef Py_ssize_t v, row
    cdef Py_ssize_t n_lanes = get_lane_count(rows)
    cdef vector x, high, low, center_vector
    cdef f64v[I16_BLOCK_ROWS] sums  # a local copy stays in registers
    memcpy(sums, totals, get_block_rows(rows) * sizeof(f64v))
    for v in range(divide_ceil(width, n_lanes)):
        high = max_values[v]
        low = min_values[v]
        center_vector = center[v]
        for row in range(get_block_rows(rows)):
            x = rows[row * (STAGE_POINTS // n_lanes) + v]
            high, low = <vector>vec_max(high, x), <vector>vec_min(low, x)
            if vector is f64v:
                sums[row] += (x - center_vector) * (x - center_vector)
            else:
                (<i32v*>sums)[row] += i16_dot(x, x * i16_splat(CENTER_ROWS // 2) - center_vector)
        max_values[v], min_values[v] = high, low
    memcpy(totals, sums, get_block_rows(rows) * sizeof(f64v))


cdef inline void update_packed_statistics(
    const f64v* packed, Py_ssize_t width, f64v* max_values, f64v* min_values, f64v* totals
) noexcept nogil:
    """Do the same from packed[point][row] with a center of zero, which spares point-major input a transposition."""
    cdef Py_ssize_t step, k, v
    cdef f64v[F64_BLOCK_ROWS] highs, lows, transposed
    cdef f64v[2 * F64V_PER_LINE] squares  # for even and for odd points, which hides the latency of the addition
    cdef f64v x
    for v in range(2 * F64V_PER_LINE):
        squares[v] = f64_splat(0)
    for step in range(divide_ceil(width, F64_LANES)):
        for k in range(F64_LANES):
            for v in range(F64V_PER_LINE):
                x = packed[step * F64_BLOCK_ROWS + k * F64V_PER_LINE + v]
                squares[k % 2 * F64V_PER_LINE + v] += x * x
                highs[k] = vec_max(highs[k], x) if v else x
                lows[k] = vec_min(lows[k], x) if v else x
        transpose_square(&highs[0], 1, &transposed[0], 1)
        x = max_values[step]
        for k in range(F64_LANES):
            x = vec_max(x, transposed[k])
        max_values[step] = x
        transpose_square(&lows[0], 1, &transposed[0], 1)
        x = min_values[step]
        for k in range(F64_LANES):
            x = vec_min(x, transposed[k])
        min_values[step] = x
    for k in range(F64_BLOCK_ROWS):
        (<double*>&totals[k])[0] += (<double*>squares)[k] + (<double*>squares)[F64_BLOCK_ROWS + k]


@cython.final
@cython.internal
cdef class TileStatistics:
    """Per-thread column minima and maxima, and each row's squared distance from the center's residual."""

    cdef Arena arena
    cdef Py_ssize_t n_points
    cdef bint use_int16
    cdef double residual_squared_norm
    cdef char* center_residual  # these three have one element per point, padded to whole vectors
    cdef char* max_values
    cdef char* min_values
    cdef void* totals  # a vector for each row of the block
    cdef double[I16_BLOCK_ROWS] squares  # for each row of the current block

    @staticmethod
    cdef TileStatistics create(MatrixView source, bint use_int16):
        """Create empty statistics. With `use_int16`, the residual must be a multiple of 1 / CENTER_ROWS."""
        cdef TileStatistics self = TileStatistics.__new__(TileStatistics)
        cdef Py_ssize_t i, count
        cdef Py_ssize_t n_bytes = (
            divide_ceil(source.n_points, I16_BLOCK_ROWS if use_int16 else F64_BLOCK_ROWS) * CACHE_LINE_BYTES
        )
        self.arena = Arena()
        self.n_points = source.n_points
        self.use_int16 = use_int16
        self.max_values = <char*>self.arena.allocate_zeros(
            (2 if source.is_sparse else 3) * n_bytes + I16_BLOCK_ROWS * CACHE_LINE_BYTES
        )
        self.min_values = self.max_values + n_bytes
        self.totals = self.max_values + 2 * n_bytes
        with nogil:
            if use_int16:
                for i in range(source.n_points):
                    (<int16_t*>self.max_values)[i] = -I16_MAX
                    (<int16_t*>self.min_values)[i] = I16_MAX
            else:
                for i in range(divide_ceil(source.n_points, POLL_POINTS)):
                    count = min(source.n_points - i * POLL_POINTS, <Py_ssize_t>POLL_POINTS)
                    fill_doubles(<double*>self.max_values + i * POLL_POINTS, count, -INFINITY)
                    fill_doubles(<double*>self.min_values + i * POLL_POINTS, count, INFINITY)
                    check_signals(count - 1)
            if source.is_sparse:
                self.center_residual = <char*>source.center_residual
            else:
                self.center_residual = <char*>self.totals + I16_BLOCK_ROWS * CACHE_LINE_BYTES
            if source.center_residual and (use_int16 or source.is_sparse):
                for i in range(source.n_points):
                    self.residual_squared_norm += source.center_residual[i] * source.center_residual[i]
                    if use_int16:
                        (<int16_t*>self.center_residual)[i] = <int16_t>(CENTER_ROWS * source.center_residual[i])
            elif source.center_residual:
                memcpy(self.center_residual, source.center_residual, source.n_points * sizeof(double))
        return self

    cdef void pack_chunk(
        self, DenseReader reader, Py_ssize_t first_row, Py_ssize_t first_point, bint needs_rows=True
    ) noexcept nogil:
        """Pack a chunk as `DenseReader.pack_chunk` does, and update the statistics.

        If `needs_rows`, the last stage is also left in `reader.rows`.
        """
        cdef Py_ssize_t step, width, offset, row, lane, total
        cdef Py_ssize_t n_bytes = CACHE_LINE_BYTES // reader.block_rows
        needs_rows |= self.use_int16 or not reader.rows_adjacent or reader.source.center_residual != NULL
        if first_point == 0:
            fill_doubles(self.squares, I16_BLOCK_ROWS, self.residual_squared_norm)
        memset(self.totals, 0, reader.block_rows * sizeof(f64v))
        for step in range(divide_ceil(reader.get_chunk_width(first_point), STAGE_POINTS)):
            width = reader.stage_span(first_row, first_point + step * STAGE_POINTS, needs_rows, True)
            offset = (first_point + step * STAGE_POINTS) * n_bytes
            center_residual = self.center_residual + offset
            max_values = self.max_values + offset
            min_values = self.min_values + offset
            if not needs_rows:
                update_packed_statistics(
                    <f64v*>reader.packed + step * STAGE_POINTS * F64V_PER_LINE, width, <f64v*>max_values,
                    <f64v*>min_values, <f64v*>self.totals,
                )
            elif self.use_int16:
                update_tile_statistics(
                    <i16v*>reader.rows, width, <i16v*>center_residual, <i16v*>max_values, <i16v*>min_values, self.totals
                )
            else:
                update_tile_statistics(
                    <f64v*>reader.rows, width, <f64v*>center_residual, <f64v*>max_values, <f64v*>min_values, self.totals
                )
        for row in range(reader.count_block_rows(first_row)):
            if self.use_int16:
                total = 0
                for lane in range(<int>(sizeof(i32v) // sizeof(int32_t))):
                    total += (<int32_t*>(<i32v*>self.totals + row))[lane]
                self.squares[row] += total / <double>(CENTER_ROWS // 2)
            else:
                self.squares[row] += f64_reduce_add((<f64v*>self.totals)[row])

    cdef void update_from_batch(self, const SparseBatch* batch, int n_rows) noexcept nogil:
        """Update the statistics from a sparse `batch`. Lanes from `n_rows` on are padding."""
        cdef const double* center_residual = <double*>self.center_residual
        cdef double* max_values = <double*>self.max_values
        cdef double* min_values = <double*>self.min_values
        cdef Py_ssize_t lane, k, i
        cdef double x, square
        if batch.is_first:
            fill_doubles(self.squares, I16_BLOCK_ROWS, self.residual_squared_norm)
        for lane in range(batch.first_lane, min(batch.end_lane, n_rows)):
            square = 0
            for k in range(batch.lane_offsets[lane], batch.lane_offsets[lane + 1]):
                i = batch.points[k]
                x = batch.entries[k]
                max_values[i], min_values[i] = max(max_values[i], x), min(min_values[i], x)
                square += x * (x - 2 * center_residual[i])
            self.squares[lane] += square

    cdef bint can_sums_fit_int16(self, int n_rows) noexcept nogil:
        """Return whether all signed sums of byte rows fit in int16.

        No signed sum exceeds its row's L1 norm, which both the distances and the column extrema bound.
        """
        cdef Py_ssize_t i
        cdef Py_ssize_t total = 0
        cdef double square = 0
        for i in range(n_rows):
            square = max(square, self.squares[i])
        if (sqrt(square) + sqrt(self.residual_squared_norm)) * sqrt(<double>self.n_points) <= I16_MAX:
            return True
        for i in range(self.n_points):
            total += self.get_max_abs(i)
        return total <= I16_MAX

    cdef bint can_buckets_fit_int16(self, double max_bucket_points) noexcept nogil:
        """Return whether any sum of `max_bucket_points` byte entries fits in int16."""
        cdef Py_ssize_t i
        cdef int max_abs = 0
        for i in range(self.n_points):
            max_abs = max(max_abs, self.get_max_abs(i))
        return 0 < max_abs * max_bucket_points <= I16_MAX

    cdef inline int get_max_abs(self, Py_ssize_t point) noexcept nogil:
        return max(<int>(<int16_t*>self.max_values)[point], -<int>(<int16_t*>self.min_values)[point])

    cdef void merge_columns(self, double* columns) noexcept nogil:
        """Merge the extrema into `columns`: row 0 holds the maxima, and row 1 the negated minima."""
        cdef Py_ssize_t i
        cdef double* negated_minima = columns + self.n_points
        for i in range(self.n_points):
            columns[i] = max(columns[i], get_lane_value(self.max_values, i, self.use_int16))
            negated_minima[i] = max(negated_minima[i], -get_lane_value(self.min_values, i, self.use_int16))


cdef inline double get_lane_value(const void* lanes, Py_ssize_t index, bint use_int16) noexcept nogil:
    return (<int16_t*>lanes)[index] if use_int16 else (<double*>lanes)[index]


cdef dict summarize_columns(MatrixView source, columns, bint absolute, double square):
    """Center `columns` in place, and return their summary statistics. `square` is the maximum squared row norm."""
    cdef double* maxima = get_data_pointer(columns)
    cdef double* negated_minima = maxima + source.n_points
    cdef double half_inverse_scale = 0.5 / source.scale  # halved values cannot overflow
    cdef double center, width
    cdef double max_value = -INFINITY
    cdef double min_value = INFINITY
    cdef double max_abs_center = 0
    cdef double max_abs = 0
    cdef double squared_width_sum = 0
    cdef Py_ssize_t i
    cdef Py_ssize_t n_densified = 0
    with nogil:
        for i in range(source.n_points):
            check_signals(i)
            if n_densified < source.n_densified and source.densified[n_densified] == i:
                n_densified += 1
            elif source.is_sparse:  # the column contains a zero, since a full column would be densified
                maxima[i], negated_minima[i] = max(maxima[i], 0.0), max(negated_minima[i], 0.0)
            center = source.center[i] / 2 if source.center else 0
            max_value = max(max_value, center + maxima[i] * half_inverse_scale)
            min_value = min(min_value, center - negated_minima[i] * half_inverse_scale)
            max_abs_center = max(max_abs_center, fabs(center))
            if source.center_residual:
                maxima[i], negated_minima[i] = (
                    maxima[i] - source.center_residual[i], negated_minima[i] + source.center_residual[i]
                )
            width = max(maxima[i], negated_minima[i]) if absolute else (maxima[i] + negated_minima[i]) / 2
            max_abs = max(max_abs, maxima[i], negated_minima[i])
            squared_width_sum = squared_width_sum + width * width
    # Covers the rounding errors above.
    cdef double tolerance = 4 * DBL_EPSILON * max(max_value, -min_value, max_abs_center) + 1e-322
    min_value, max_value = 2 * (min_value + tolerance), 2 * (max_value - tolerance)
    is_safe = max_abs <= MAX_MAGNITUDE and isfinite(square) and isfinite(min_value) and isfinite(max_value)
    return {
        "column_square": squared_width_sum,
        "data_range": (min_value, max_value),
        "largest": max_abs / source.scale,
        "is_safe": is_safe,
    }
