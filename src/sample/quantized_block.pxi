# The prefilter's block storage: a float64 copy [row][point] for exact sums of single rows, and a packed int16 copy
# [point][row]. One pass over the input writes both.

cdef enum:
    WORD_ROWS = 4  # int16 entries in a 64-bit lane
    QUANTIZED_ROWS = 4 + 4 * (F64_LANES // 8)  # Rows processed at once: whole words, and whole squares to transpose.
    SIGN_POINTS = 64  # The points in a word of sign bits.

ctypedef fused real:
    float
    double

cdef f64v[16] LANE_SIGN_TABLE


cdef void fill_lane_sign_table() noexcept:
    cdef int bits, lane
    for bits in range(16):
        for lane in range(F64_LANES):
            (<double*>&LANE_SIGN_TABLE[bits])[lane] = SIGNS[bits >> lane & 1]


fill_lane_sign_table()


cdef struct RowNorms:  # each norm is the sum of a vector's lanes
    f64v[I16_BLOCK_ROWS] squares
    # Sum of the largest magnitude in each word: 1 to 4 times the maximum L1 norm of its rows.
    f64v[F64_BLOCK_ROWS] l1_bounds


cdef struct BlockOutputs:  # output pointers for a block, at some point offset
    f64v* copies  # [I16_BLOCK_ROWS][pitch]
    Py_ssize_t pitch
    f64v* packed
    f64v* max_values  # column maxima and minima
    f64v* min_values
    RowNorms* row_norms


cdef inline f64v f64_load_real(const real* entries) noexcept nogil:
    if real is float:
        return f32_widen(entries)
    else:
        return f64_load(entries)


cdef inline const real* advance_pointer(const real* entries, Py_ssize_t n_bytes) noexcept nogil:
    return <const real*>(<const char*>entries + n_bytes)


cdef inline void load_row_major(
    const real* entries, Py_ssize_t row_stride, const double* center, bint should_prefetch, f64v* squares, f64v* x
) noexcept nogil:
    """Load a centered vector from each of QUANTIZED_ROWS contiguous rows into `x`. `squares` has one vector per row."""
    cdef int k
    for k in range(QUANTIZED_ROWS):
        if should_prefetch:
            prefetch_l1(entries + 2 * PREFETCH_DISTANCE)
        x[k] = f64_load_real(entries) - f64_load(center)
        squares[k] += x[k] * x[k]
        entries = advance_pointer(entries, row_stride)


cdef inline void load_point_major(
    const real* base_pointer, Py_ssize_t point_stride, const double* center, f64v* squares, f64v* x
) noexcept nogil:
    """Load as `load_row_major` does, from input whose points are contiguous. `squares` has one lane per row."""
    cdef f64v[F64_BLOCK_ROWS] points
    cdef const real* entries
    cdef int k, v
    for v in range(QUANTIZED_ROWS // F64_LANES):
        entries = base_pointer + v * F64_LANES
        for k in range(F64_LANES):
            prefetch_l1(advance_pointer(entries, PREFETCH_DISTANCE * point_stride) + F64_LANES - 1)
            points[k] = f64_load_real(entries) - f64_splat(center[k])
            squares[v] += points[k] * points[k]
            entries = advance_pointer(entries, point_stride)
        transpose_square(&points[0], 1, x + v * F64_LANES, 1)


cdef inline i64v quantize_to_words(const f64v* x, f64v scale) noexcept nogil:
    """Quantize WORD_ROWS vectors into one. Adding 1.5 * 2^k puts the integer part at bit 52 - k, with no shuffle."""
    return (
        f64_to_bits(x[0] * scale + f64_splat(1.5 * 2.0**52)) & i64_splat(0xFFFFLL)
        | f64_to_bits(x[1] * scale + f64_splat(1.5 * 2.0**36 + 0.5)) & i64_splat(0xFFFFLL << 16)
        | f64_to_bits(x[2] * scale + f64_splat(1.5 * 2.0**20 + 0.5)) & i64_splat(0xFFFFLL << 32)
        | f64_to_bits(x[3] * scale + f64_splat(1.5 * 2.0**52)) << 48
    )


cdef inline void store_rows(const f64v* x, int row, double scale, BlockOutputs out, f64v* words) noexcept nogil:
    """Copy and quantize one vector of each of QUANTIZED_ROWS centered rows, and update the statistics, in registers."""
    cdef f64v high, low
    cdef int k
    for k in range(QUANTIZED_ROWS):
        out.copies[(row + k) * out.pitch] = x[k]
    for k in range(QUANTIZED_ROWS // WORD_ROWS):
        high = vec_max(vec_max(x[0], x[1]), vec_max(x[2], x[3]))
        low = vec_min(vec_min(x[0], x[1]), vec_min(x[2], x[3]))
        out.max_values[0] = vec_max(out.max_values[0], high)
        out.min_values[0] = vec_min(out.min_values[0], low)
        out.row_norms.l1_bounds[row // WORD_ROWS + k] += vec_max(high, -low)
        words[row // WORD_ROWS + k] = f64_from_bits(quantize_to_words(x, f64_splat(scale)))
        x += WORD_ROWS


cdef inline void quantize_block(
    const real* base_pointer, Span span, bint is_transposed, double scale, BlockOutputs out
) noexcept nogil:
    """Quantize `span` in memory order, by whole cache lines, since lines at a stride of 2^k evict each other."""
    cdef RowNorms row_norms = out.row_norms[0]
    cdef f64v[F64V_PER_LINE] max_values, min_values  # local copies stay in registers
    cdef f64v[F64V_PER_LINE * F64_BLOCK_ROWS] words  # [vector of the points][word of the rows]
    cdef f64v[I16_BLOCK_ROWS] by_lane  # sums of squares for point-major input
    cdef f64v[QUANTIZED_ROWS] x
    cdef Py_ssize_t stride = span.point_stride if is_transposed else span.row_stride
    cdef Py_ssize_t row_bytes = sizeof(real) if is_transposed else stride
    cdef Py_ssize_t point_bytes = stride if is_transposed else sizeof(real)
    cdef const real* rows
    cdef BlockOutputs local_out
    cdef int step, row, v, k
    cdef int n_vectors = 1 if is_transposed else F64V_PER_LINE  # vectors of points per iteration
    memset(by_lane, 0, I16_BLOCK_ROWS * sizeof(double))
    for _ in range(divide_ceil(span.width, n_vectors * F64_LANES)):
        for v in range(n_vectors):
            max_values[v] = out.max_values[v]
            min_values[v] = out.min_values[v]
        rows = base_pointer
        for step in range(I16_BLOCK_ROWS // QUANTIZED_ROWS):
            row = step * QUANTIZED_ROWS
            for v in range(n_vectors):
                if is_transposed:
                    load_point_major(rows, stride, span.center, &by_lane[row // F64_LANES], x)
                else:
                    k = v * F64_LANES
                    load_row_major(rows + k, stride, span.center + k, v == 0, &row_norms.squares[row], x)
                local_out = BlockOutputs(out.copies + v, out.pitch, NULL, &max_values[v], &min_values[v], &row_norms)
                store_rows(x, row, scale, local_out, &words[v * F64_BLOCK_ROWS])
            rows = advance_pointer(rows, QUANTIZED_ROWS * row_bytes)
        for v in range(n_vectors):
            out.max_values[v] = max_values[v]
            out.min_values[v] = min_values[v]
            for k in range(F64V_PER_LINE):  # words are transposed in the same way as float64 entries
                transpose_square(
                    &words[v * F64_BLOCK_ROWS + k * F64_LANES], 1, out.packed + v * F64_BLOCK_ROWS + k, F64V_PER_LINE
                )
        base_pointer = advance_pointer(base_pointer, n_vectors * F64_LANES * point_bytes)
        span.center += n_vectors * F64_LANES
        out = advance_outputs(out, n_vectors * F64_LANES)
    if is_transposed:
        for row in range(I16_BLOCK_ROWS):
            (<double*>&row_norms.squares[row])[0] += (<double*>by_lane)[row]
    out.row_norms[0] = row_norms


cdef inline BlockOutputs advance_outputs(BlockOutputs out, Py_ssize_t n_points) noexcept nogil:
    cdef Py_ssize_t v = n_points // F64_LANES
    return BlockOutputs(
        out.copies + v, out.pitch, out.packed + v * F64_BLOCK_ROWS, out.max_values + v, out.min_values + v,
        out.row_norms
    )


cdef void quantize_floats(
    const real* base_pointer, Span span, bint is_transposed, double scale, BlockOutputs out
) noexcept nogil:
    if is_transposed:  # a constant, so that each loop is compiled for its own layout
        quantize_block(base_pointer, span, True, scale, out)
    else:
        quantize_block(base_pointer, span, False, scale, out)


@cython.final
@cython.internal
cdef class QuantizedBlock:
    """A per-thread copy of a block of I16_BLOCK_ROWS rows."""

    cdef Arena arena
    cdef DenseReader reader
    cdef TileStatistics statistics
    cdef f64v* copies  # [I16_BLOCK_ROWS][pitch], zero-padded
    cdef Py_ssize_t pitch  # an odd number of cache lines, so that rows do not evict each other
    cdef f64v* packed  # the operator's input, with the layout of DenseReader.packed
    cdef double* staged  # [I16_BLOCK_ROWS][STAGE_POINTS]
    cdef const double* center
    cdef RowNorms* row_norms
    # Leading points that bypass the reader, if the input is float32 or float64 with a contiguous axis.
    cdef Py_ssize_t n_unstaged
    cdef double max_squared_norm  # over the rows of the block
    cdef double max_l2_norm  # upper bound on the rows' L2 norms
    cdef double max_l1_norm  # upper bound on the rows' L1 norms
    cdef double rounding_constant  # adding and then subtracting it rounds to the block's grid

    def __cinit__(self, DenseReader reader, TileStatistics statistics):
        cdef MatrixView source = reader.source
        cdef bint is_direct = source.kind == c"f" and source.itemsize <= 8 and source.scale == 1 and not source.mask
        self.arena = Arena()
        self.reader = reader
        self.statistics = statistics
        if is_direct and source.itemsize in (source.point_stride, source.row_stride):
            self.n_unstaged = source.n_points // F64_BLOCK_ROWS * F64_BLOCK_ROWS
        self.center = (
            source.center if source.center else <double*>self.arena.allocate_zeros(source.n_points * sizeof(double))
        )
        self.pitch = (round_up(source.n_points, SIGN_POINTS) + F64_BLOCK_ROWS) // F64_LANES
        self.packed = <f64v*>self.arena.allocate_zeros((round_up(source.n_points, STAGE_POINTS) + 1) * CACHE_LINE_BYTES)
        self.copies = <f64v*>self.arena.allocate_zeros(I16_BLOCK_ROWS * self.pitch * sizeof(f64v))
        self.staged = <double*>self.arena.allocate(I16_BLOCK_ROWS * STAGE_POINTS * sizeof(double))
        self.row_norms = <RowNorms*>self.arena.allocate(sizeof(RowNorms))

    cdef void read_block(self, Py_ssize_t first_row, double scale) noexcept nogil:
        """Copy the block at `first_row`, update the statistics, and quantize it into `packed` with `scale`."""
        cdef Span span = get_span(self.reader.source, first_row, 0, self.n_unstaged)
        cdef Py_ssize_t sub_block
        cdef Py_ssize_t point = self.n_unstaged
        cdef BlockOutputs out = BlockOutputs(
            self.copies, self.pitch, self.packed, <f64v*>self.statistics.max_values, <f64v*>self.statistics.min_values,
            self.row_norms
        )
        memset(self.row_norms, 0, sizeof(RowNorms))
        span.center = self.center
        if self.reader.source.itemsize == 4:
            quantize_floats(<float*>span.base_pointer, span, self.reader.rows_adjacent, scale, out)
        else:
            quantize_floats(<double*>span.base_pointer, span, self.reader.rows_adjacent, scale, out)
        span.row_stride = STAGE_POINTS * sizeof(double)
        span.center = ZERO_CENTER
        while point < self.reader.n_points:
            for sub_block in range(SUB_BLOCKS):
                span.width = self.reader.stage_into(
                    first_row + sub_block * F64_BLOCK_ROWS, point,
                    self.staged + sub_block * F64_BLOCK_ROWS * STAGE_POINTS, self.reader.rows, True, False
                )
            quantize_floats(self.staged, span, False, scale, advance_outputs(out, point))
            point += span.width
        self.update_norm_bounds()

    cdef void update_norm_bounds(self) noexcept nogil:
        cdef Py_ssize_t row
        self.max_squared_norm = self.max_l1_norm = 0
        for row in range(I16_BLOCK_ROWS):
            self.max_squared_norm = compute_max_or_nan(
                self.max_squared_norm, f64_reduce_add(self.row_norms.squares[row])
            )
            if row % WORD_ROWS == 0:
                self.max_l1_norm = max(self.max_l1_norm, f64_reduce_add(self.row_norms.l1_bounds[row // WORD_ROWS]))
        self.max_l2_norm = min(sqrt(self.max_squared_norm + 1e-300), self.max_l1_norm)  # tiny squares underflow
        self.max_l1_norm = min(self.max_l1_norm, sqrt(<double>self.reader.n_points) * self.max_l2_norm)
        # Each entry must be below 1/3 of the rounding constant, and each sum below 4/3 of it.
        self.rounding_constant = 1.5 / compute_scale(0, max(0.51 * self.max_l1_norm, 2.01 * self.max_l2_norm))

    cdef inline double compute_signed_sum(self, Py_ssize_t row, const uint64_t* signs) noexcept nogil:
        """Return the exact signed sum of `row` on the grid.

        Adding the rounding constant leaves a value's number of grid steps in its low bits.
        """
        cdef Py_ssize_t word, v
        cdef Py_ssize_t per_word = SIGN_POINTS // F64_LANES
        cdef Py_ssize_t n_words = divide_ceil(self.reader.n_points, SIGN_POINTS)
        cdef f64v lane_signs
        cdef const f64v* entries = self.copies + row * self.pitch
        cdef f64v rounding_constant = f64_splat(self.rounding_constant)
        cdef i64v[2] totals  # two accumulators hide the latency of the addition
        cdef int64_t steps = -n_words * SIGN_POINTS * cast_to_bits(self.rounding_constant)
        totals[0] = i64_splat(0)
        totals[1] = i64_splat(0)
        for word in range(n_words):
            for v in range(per_word):
                lane_signs = f64_signs(signs[word] >> (v * F64_LANES), LANE_SIGN_TABLE)
                totals[v % 2] += f64_to_bits(entries[v] * lane_signs + rounding_constant)
            entries += per_word
        totals[0] += totals[1]
        for v in range(F64_LANES):
            steps += (<long long*>totals)[v]
        return steps * (self.rounding_constant / ROUNDING_CONSTANT)

    cdef void pack_on_grid(self, Py_ssize_t first_row) noexcept nogil:
        """Pack F64_BLOCK_ROWS rows from `first_row` as float64, rounded to the grid."""
        cdef Py_ssize_t v, sub_block, k
        cdef f64v rounding_constant = f64_splat(self.rounding_constant)
        cdef f64v[F64_BLOCK_ROWS] square
        for v in range(divide_ceil(self.reader.n_points, F64_LANES)):
            for sub_block in range(F64V_PER_LINE):
                for k in range(F64_LANES):
                    square[k] = (
                        (self.copies[(first_row + sub_block * F64_LANES + k) * self.pitch + v] + rounding_constant)
                        - rounding_constant
                    )
                transpose_square(&square[0], 1, self.packed + v * F64_BLOCK_ROWS + sub_block, F64V_PER_LINE)
