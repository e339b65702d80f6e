# The norms of a linear ball. A "power" is a norm of order 1, 2 or infinity, squared for order 2 so that parts merge.

cdef enum:
    NIBBLE_VALUES = 16  # A point's 8-bit code, and a draw's index in its group, are each split into two nibbles.
    NIBBLE_VECTORS = NIBBLE_VALUES // F64_LANES
    GROUP_VECTORS = GROUP_DRAWS // F64_LANES


cdef validate_norm_order(double order):
    if order not in (1, 2, INFINITY):
        raise ValueError(f"order must be 1, 2 or inf, got {order}")


cdef inline f64v accumulate_power(f64v powers, f64v x, double order) noexcept nogil:
    """Return `powers` extended by the entries `x`. The maximum ignores NaN."""
    if order == 2:
        return powers + x * x
    return powers + f64_abs(x) if order == 1 else vec_max(f64_abs(x), powers)


cdef inline double compute_span_power(const f64v* entries, Py_ssize_t width, double order) noexcept nogil:
    """Return the power of `width` entries that are zero-padded to a whole cache line, or NaN if one is NaN."""
    cdef f64v[F64V_PER_LINE] powers, sums
    cdef Py_ssize_t line, v
    for v in range(F64V_PER_LINE):
        powers[v] = sums[v] = f64_splat(0)
    for line in range(divide_ceil(width, F64_BLOCK_ROWS)):
        for v in range(F64V_PER_LINE):
            powers[v] = accumulate_power(powers[v], entries[line * F64V_PER_LINE + v], order)
            if order == INFINITY:
                sums[v] += f64_abs(entries[line * F64V_PER_LINE + v])
    for v in range(1, F64V_PER_LINE):
        powers[0] = accumulate_power(powers[0], powers[v], INFINITY if order == INFINITY else 1)
        sums[0] += sums[v]
    if order == INFINITY:
        return NAN if isnan(f64_reduce_add(sums[0])) else f64_reduce_max(powers[0])
    return f64_reduce_add(powers[0])


def compute_row_powers(values, double scale, double order):
    """Return the power of each row of `scale * values`, a dense tile."""
    validate_norm_order(order)
    cdef Arena arena = Arena()
    cdef DenseReader reader = DenseReader.create(create_matrix_view(values, scale, arena), False)
    powers = np.zeros(reader.n_rows)
    cdef double* out = get_data_pointer(powers)
    cdef const f64v* entries
    cdef Py_ssize_t block, step, width, row
    with nogil:
        for block in range(divide_ceil(reader.n_rows, F64_BLOCK_ROWS)):
            for step in range(divide_ceil(reader.n_points, STAGE_POINTS)):
                width = reader.stage_rows(block * F64_BLOCK_ROWS, step * STAGE_POINTS)
                for row in range(reader.count_block_rows(block * F64_BLOCK_ROWS)):
                    entries = <f64v*>reader.get_staged_row(row)
                    if order == INFINITY:  # a constant order removes the branches from the inner loop
                        out[row] = compute_max_or_nan(out[row], compute_span_power(entries, width, INFINITY))
                    elif order == 2:
                        out[row] += compute_span_power(entries, width, 2)
                    else:
                        out[row] += compute_span_power(entries, width, 1)
            out += F64_BLOCK_ROWS
    return powers


cdef inline void flush_buckets(f64v* buckets, f64v* powers, double order) noexcept nogil:
    """Transform each group's `buckets` along the high nibble, accumulate the sums in `powers`, and zero the buckets."""
    cdef f64v[NIBBLE_VALUES] sums
    cdef Py_ssize_t group, v, k, index
    for group in range(GROUPS):
        for v in range(NIBBLE_VECTORS):
            index = group * GROUP_VECTORS + v
            for k in range(NIBBLE_VALUES):
                sums[k] = buckets[index + k * NIBBLE_VECTORS]
                buckets[index + k * NIBBLE_VECTORS] = f64_splat(0)
            apply_butterflies(&sums[0], NIBBLE_VALUES)
            for k in range(NIBBLE_VALUES):
                powers[index + k * NIBBLE_VECTORS] = accumulate_power(
                    powers[index + k * NIBBLE_VECTORS], sums[k], order
                )


@cython.final
cdef class SparseSumNorms(Kernel):
    """For each draw of a round, the power of the vector of the signed sums of the finite sparse rows `scale * values`.

    `words` has the round's codes, as in HadamardOperator. Here the lanes hold draws, so that a row's sums are reduced
    in the L1 cache. An entry adds its signs under the 16 low nibbles of a draw to the bucket of its code's high nibble,
    which leaves four levels of the transform. The tile is one work item, since the order of the rows affects rounding.
    """

    cdef MatrixView source
    cdef const uint16_t* codes  # [point][group]
    cdef double order
    cdef f64v* nibble_signs  # [flip bit][low nibble of the code][low nibble of the draw]
    cdef f64v* buckets  # [group][high nibble of the code][low nibble of the draw]
    cdef f64v* powers  # [group][draw]

    def __init__(self, values, words, double scale, double order):
        validate_norm_order(order)
        self.source = create_matrix_view(values, scale, self.arena)
        if not self.source.is_sparse:
            raise TypeError("values must be a sparse matrix for this kernel, got a dense array")
        self.codes = <uint16_t*>self.arena.hold_buffer(words, "words", UINT64, 2 * self.source.n_points)
        self.order = order
        self.buckets = <f64v*>self.arena.allocate_zeros(ROUND_DRAWS * sizeof(double))
        self.powers = <f64v*>self.arena.allocate_zeros(ROUND_DRAWS * sizeof(double))
        self.nibble_signs = <f64v*>self.arena.allocate(2 * GROUP_DRAWS * sizeof(double))
        cdef unsigned i
        for i in range(2 * GROUP_DRAWS):
            (<double*>self.nibble_signs)[i] = SIGNS[is_negative((i & GROUP_DRAWS) | (i >> 4 & 15), i & 15)]
        self.set_work_size(1, 1, self.source.n_rows * (10 + 20 * self.source.mean_row_entries))

    def get_result(self):
        return np.asarray(<double[:GROUPS, :GROUP_DRAWS]><double*>self.powers).T.flatten()

    cdef process_items(self, WorkerContext context):
        cdef SparseReader reader = SparseReader.create(self.source)
        cdef const SparseBatch* batch = &reader.batch
        cdef f64v constant = f64_splat(0)  # the power of the rows with one entry, which no sign changes
        cdef IndexRange stored_range
        cdef Py_ssize_t row, v
        cdef double merge_order = INFINITY if self.order == INFINITY else 1
        with nogil:
            for row in range(self.source.n_rows):
                stored_range = find_stored_range(&self.source, row)
                if stored_range.first == stored_range.end:
                    continue
                reader.start_rows(row, 1)
                if stored_range.end - stored_range.first == 1:
                    reader.read_batch()
                    constant = accumulate_power(constant, f64_splat(batch.entries[0]), self.order)
                    continue
                while reader.read_batch():
                    self.add_batch(batch)
                    context.poll_interrupt(300 + 20 * batch.count)
                if self.order == INFINITY:  # a constant order removes the branches from the inner loop
                    flush_buckets(self.buckets, self.powers, INFINITY)
                elif self.order == 2:
                    flush_buckets(self.buckets, self.powers, 2)
                else:
                    flush_buckets(self.buckets, self.powers, 1)
            for v in range(GROUPS * GROUP_VECTORS):
                self.powers[v] = accumulate_power(self.powers[v], constant, merge_order)
            context.advance_items(1)

    cdef void add_batch(self, const SparseBatch* batch) noexcept nogil:
        cdef const uint16_t* codes = self.codes
        cdef const f64v* nibble_signs = self.nibble_signs
        cdef f64v* buckets = self.buckets
        cdef const uint16_t* point_codes
        cdef const f64v* signs
        cdef f64v* bucket
        cdef f64v value
        cdef Py_ssize_t k, group, code, v
        for k in range(batch.count):
            value = f64_splat(batch.entries[k])
            point_codes = codes + GROUPS * <Py_ssize_t>batch.points[k]
            for group in range(GROUPS):
                code = point_codes[group]
                signs = nibble_signs + ((code >> 4 & 16) | (code & 15)) * NIBBLE_VECTORS
                bucket = buckets + group * GROUP_VECTORS + (code >> 4 & 15) * NIBBLE_VECTORS
                for v in range(NIBBLE_VECTORS):
                    bucket[v] += value * signs[v]
