# Sums of even powers along rows, from which a polynomial bounds the sums of log cosh at any rate.

cdef enum:
    N_POWERS = 10  # Even powers summed per row. With more, the accumulators would not fit in the AVX2 registers.
    # A table entry has the N_POWERS sums of a pattern of bool entries, and then their maximum square.
    POWER_VECTORS = N_POWERS // F64_LANES + 1
    PATTERN_POINTS = 4  # Points per pattern. The tables of STAGE_POINTS points then take about an L1 cache.
    N_PATTERNS = 1 << PATTERN_POINTS
    STAGE_TABLES = STAGE_POINTS // PATTERN_POINTS
    POWER_TABLE_ROWS = 1024  # The maximum number of rows that share the tables of a stage.
    MIN_POWER_TABLE_ROWS = 64  # With fewer rows, building the tables costs more than it saves.


cdef inline void merge_powers(const f64v* left, const f64v* right, f64v* out) noexcept nogil:
    """Write the table entry for the union of the points of `left` and `right` to `out`."""
    cdef double max_square = max((<double*>left)[N_POWERS], (<double*>right)[N_POWERS])
    cdef int v
    for v in range(POWER_VECTORS):
        out[v] = left[v] + right[v]
    (<double*>out)[N_POWERS] = max_square


cdef void build_power_tables(MatrixView source, Py_ssize_t first_point, f64v* tables) noexcept nogil:
    """Fill tables[STAGE_TABLES][N_PATTERNS] for the stage at `first_point`. Bit k of a pattern is its point k."""
    cdef f64v[2][POWER_VECTORS] terms  # the table entries of one point, if it is false and if it is true
    cdef f64v* table
    cdef double* powers
    cdef double x
    cdef Py_ssize_t i, point, value, k, pattern, n_patterns
    memset(terms, 0, sizeof(terms))
    for i in range(min(<Py_ssize_t>STAGE_POINTS, round_up(source.n_points - first_point, PATTERN_POINTS))):
        point = first_point + i
        for value in range(2):
            x = (value - (source.center[point] if source.center else 0)) if point < source.n_points else 0
            powers = <double*>terms[value]
            powers[0] = powers[N_POWERS] = (x * source.scale) * (x * source.scale)
            for k in range(1, N_POWERS):
                powers[k] = powers[k // 2] * powers[(k - 1) // 2]
        table = tables + i // PATTERN_POINTS * N_PATTERNS * POWER_VECTORS
        n_patterns = 1 << (i % PATTERN_POINTS)
        if n_patterns == 1:
            memset(table, 0, POWER_VECTORS * sizeof(f64v))
        for pattern in range(n_patterns):
            merge_powers(table + pattern * POWER_VECTORS, terms[1], table + (n_patterns + pattern) * POWER_VECTORS)
            merge_powers(table + pattern * POWER_VECTORS, terms[0], table + pattern * POWER_VECTORS)


cdef void add_table_powers(
    const int16_t* packed, Py_ssize_t width, Py_ssize_t row_count, const f64v* tables, f64v* totals,
    PrefetchTarget later_block
) noexcept nogil:
    """Merge the powers of `width` points of a packed block of bool rows into totals[row][POWER_VECTORS]."""
    cdef int16_t[STAGE_TABLES][I16_BLOCK_ROWS] offsets
    cdef f64v[POWER_VECTORS] sums
    cdef f64v maxima
    cdef const f64v* powers
    cdef int16_t pattern
    cdef Py_ssize_t table, row, k
    cdef Py_ssize_t n_tables = divide_ceil(width, PATTERN_POINTS)
    for table in range(n_tables):
        for row in range(I16_BLOCK_ROWS):
            pattern = <int16_t>(table * N_PATTERNS)
            for k in range(PATTERN_POINTS):
                pattern += packed[(table * PATTERN_POINTS + k) * I16_BLOCK_ROWS + row] << k
            offsets[table][row] = pattern * POWER_VECTORS
    for row in range(row_count):
        prefetch_row_share(later_block, 0, row)
        maxima = f64_splat(0)
        for k in range(POWER_VECTORS):
            sums[k] = f64_splat(0)
        for table in range(n_tables):
            powers = tables + offsets[table][row]
            maxima = vec_max(maxima, powers[POWER_VECTORS - 1])
            for k in range(POWER_VECTORS):
                sums[k] += powers[k]
        (<double*>sums)[N_POWERS] = f64_extract(maxima, N_POWERS % F64_LANES)
        merge_powers(totals + row * POWER_VECTORS, sums, totals + row * POWER_VECTORS)


@cython.final
cdef class PowerSums(EvenFunctionSums):
    """The sums of x^2, x^4, ..., x^20, and then the maximum of x^2.

    For a sparse row the maximum also covers the terms of the zeros that its entries replace. So it bounds every term
    that was added or subtracted.
    """

    cdef bint uses_tables

    def __init__(self, values, center, center_residual, double scale):
        self.initialize_sums(values, center, center_residual, scale, N_POWERS + 1, 0.5)
        self.uses_tables = (
            self.source.kind == c"b" and self.source.n_rows >= MIN_POWER_TABLE_ROWS
            and not (self.source.is_sparse or self.source.mask or self.source.center_residual)
        )
        if self.uses_tables:
            self.set_work_size(self.source.n_rows, POWER_TABLE_ROWS // 4, self.source.n_points * 0.2 + 20)

    cdef void add_terms(
        self, double* entries, Py_ssize_t width, double sign, double* out, Py_ssize_t step
    ) noexcept nogil:
        cdef f64v[N_POWERS] totals
        cdef f64v x2, x4, x6, x8, x10
        cdef f64v max_square = f64_splat(0)
        cdef Py_ssize_t v, k
        fill_doubles(entries + width, round_up(width, F64_LANES) - width, 0)
        for k in range(N_POWERS):
            totals[k] = f64_splat(0)
        for v in range(divide_ceil(width, F64_LANES)):
            x2 = (<f64v*>entries)[v] * (<f64v*>entries)[v]
            x4 = x2 * x2
            x6 = x4 * x2
            x8 = x4 * x4
            x10 = x4 * x6
            max_square = vec_max(max_square, x2)
            totals[0] += x2
            totals[1] += x4
            totals[2] += x6
            totals[3] += x8
            totals[4] += x10
            totals[5] += x6 * x6
            totals[6] += x6 * x8
            totals[7] += x8 * x8
            totals[8] += x8 * x10
            totals[9] += x10 * x10
        for k in range(N_POWERS):
            out[k * step] += sign * f64_reduce_add(totals[k])
        out[N_POWERS * step] = max(out[N_POWERS * step], f64_reduce_max(max_square))

    cdef process_items(self, WorkerContext context):
        """Process rows. A bool entry has two possible terms, so those of a few points come from a lookup table."""
        if not self.uses_tables:
            return EvenFunctionSums.process_items(self, context)
        cdef DenseReader reader = DenseReader.create(self.source, True)
        cdef Py_ssize_t entry_bytes = POWER_VECTORS * sizeof(f64v)
        cdef f64v* tables = <f64v*>context.arena.allocate(STAGE_TABLES * N_PATTERNS * entry_bytes)
        cdef f64v* totals = <f64v*>context.arena.allocate(POWER_TABLE_ROWS * entry_bytes)
        cdef Py_ssize_t row_count, step, block, width, row, k
        cdef Span span
        with nogil:
            while context.fetch_next_range():
                row_count = min(<Py_ssize_t>POWER_TABLE_ROWS, <Py_ssize_t>(context.end - context.first))
                memset(totals, 0, row_count * entry_bytes)
                for step in range(divide_ceil(reader.n_points, STAGE_POINTS)):
                    build_power_tables(self.source, step * STAGE_POINTS, tables)
                    for block in range(divide_ceil(row_count, I16_BLOCK_ROWS)):
                        row = block * I16_BLOCK_ROWS
                        width = reader.stage_into(
                            context.first + row, step * STAGE_POINTS, reader.rows, reader.packed, False, True
                        )
                        span = get_span(self.source, context.first + row + 2 * I16_BLOCK_ROWS, step * STAGE_POINTS, 0)
                        add_table_powers(
                            <int16_t*>reader.packed, width, reader.count_block_rows(context.first + row), tables,
                            totals + row * POWER_VECTORS,
                            PrefetchTarget(span.base_pointer, span.row_stride, span.point_stride, I16_BLOCK_ROWS - 1)
                        )
                for k in range(self.n_sums):
                    for row in range(row_count):
                        self.out[k * reader.n_rows + context.first + row] = (<double*>(totals + row * POWER_VECTORS))[k]
                context.advance_items(row_count)
