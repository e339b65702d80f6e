# Thresholds, stumps and intervals. Each function selects a range of a feature's sorted points, so its signed sum is a
# difference of two prefix sums of the signs. Each lane holds one draw. See "Built-in classes" in docs/kernels.md.

cdef enum:
    SCAN_VECTORS = SCAN_DRAWS // I16_LANES
    SCAN_SLICES = GROUP_DRAWS // SCAN_DRAWS  # A group's draws are scanned in this many slices.
    IS_CUT = 2 * GROUP_DRAWS  # This bit of a code is set if the next point has a larger value.
    SENTINEL_SUM = 2 * SCAN_POINTS  # Exceeds the magnitude of any prefix sum within a chunk.


cdef struct ChunkPrefixSums:  # Prefix sums of one chunk. Extrema are taken only at cuts between unequal values.
    i16v[SCAN_VECTORS] total
    i16v[SCAN_VECTORS] min_sum
    i16v[SCAN_VECTORS] max_sum
    i16v[SCAN_VECTORS] max_subarray_sum  # maximum of the prefix sum at a cut minus that at an earlier cut
    i16v[SCAN_VECTORS] max_drawdown


cdef struct PrefixSumState:  # The same over all chunks so far, including the empty prefix.
    double[SCAN_DRAWS] total
    double[SCAN_DRAWS] min_sum
    double[SCAN_DRAWS] max_sum
    double[SCAN_DRAWS] max_subarray_sum
    double[SCAN_DRAWS] max_drawdown


cdef inline void scan_chunk(
    const uint16_t* codes, Py_ssize_t count, const i16v** signs_by_code, bint track_subarrays, ChunkPrefixSums* out
) noexcept nogil:
    """Scan `count` codes into `out`. The subarray sums are computed only if `track_subarrays`."""
    cdef ChunkPrefixSums chunk_sums
    cdef const i16v* signs
    cdef Py_ssize_t point, v
    for v in range(SCAN_VECTORS):
        chunk_sums.total[v] = i16_splat(0)
        chunk_sums.max_subarray_sum[v] = i16_splat(0)
        chunk_sums.max_drawdown[v] = i16_splat(0)
        chunk_sums.min_sum[v] = i16_splat(SENTINEL_SUM)
        chunk_sums.max_sum[v] = i16_splat(-SENTINEL_SUM)
    for point in range(count):
        signs = signs_by_code[codes[point] % IS_CUT]
        for v in range(SCAN_VECTORS):
            chunk_sums.total[v] += signs[v]
        if codes[point] < IS_CUT:
            continue
        for v in range(SCAN_VECTORS):
            chunk_sums.min_sum[v] = i16_min(chunk_sums.min_sum[v], chunk_sums.total[v])
            chunk_sums.max_sum[v] = i16_max(chunk_sums.max_sum[v], chunk_sums.total[v])
            if track_subarrays:
                chunk_sums.max_subarray_sum[v] = i16_max(
                    chunk_sums.max_subarray_sum[v], chunk_sums.total[v] - chunk_sums.min_sum[v]
                )
                chunk_sums.max_drawdown[v] = i16_max(
                    chunk_sums.max_drawdown[v], chunk_sums.max_sum[v] - chunk_sums.total[v]
                )
    out[0] = chunk_sums


cdef inline void merge_chunk_sums(PrefixSumState* state, const ChunkPrefixSums* chunk_sums) noexcept nogil:
    cdef double low, high
    cdef Py_ssize_t k
    cdef bint has_cut = (<int16_t*>chunk_sums.min_sum)[0] != SENTINEL_SUM
    if has_cut:
        for k in range(SCAN_DRAWS):
            low = state.total[k] + (<int16_t*>chunk_sums.min_sum)[k]
            high = state.total[k] + (<int16_t*>chunk_sums.max_sum)[k]
            state.max_subarray_sum[k] = max(
                state.max_subarray_sum[k], <double>(<int16_t*>chunk_sums.max_subarray_sum)[k], high - state.min_sum[k]
            )
            state.max_drawdown[k] = max(
                state.max_drawdown[k], <double>(<int16_t*>chunk_sums.max_drawdown)[k], state.max_sum[k] - low
            )
            state.min_sum[k] = min(state.min_sum[k], low)
            state.max_sum[k] = max(state.max_sum[k], high)
    for k in range(SCAN_DRAWS):
        state.total[k] += (<int16_t*>chunk_sums.total)[k]


@cython.final
cdef class PrefixScan(Kernel):
    """The maximum signed sums of a class over some features, for the first `n_draws` of a round and their negations.

    `orders` sorts each feature's points, `is_cut` marks the last of each group of equal values in that order, and
    `codes` has one row per group of draws. An item is one group of draws on one feature.
    """

    cdef const int64_t[:, ::1] orders
    cdef const uint8_t[:, ::1] is_cut
    cdef const uint16_t[:, ::1] codes
    cdef bint has_complements, is_interval_class
    cdef Py_ssize_t n_draws, n_slices
    cdef const i16v** signs_by_code  # [slice][code]: a row of the sign table
    cdef list thread_maxima  # one array per thread

    def __init__(self, orders, is_cut, codes, Py_ssize_t n_draws, str name):
        self.orders = orders
        self.is_cut = is_cut
        self.codes = codes
        if is_cut.shape != orders.shape or codes.shape != (GROUPS, orders.shape[1]):
            raise ValueError(
                f"is_cut and codes must have shapes {orders.shape} and ({GROUPS}, {orders.shape[1]}), "
                f"got {is_cut.shape} and {codes.shape}"
            )
        if not 0 <= n_draws <= ROUND_DRAWS:
            raise ValueError(f"n_draws must be between 0 and {ROUND_DRAWS}, got {n_draws}")
        self.has_complements = name == "stumps"
        self.is_interval_class = name == "intervals"
        self.n_draws = n_draws
        self.n_slices = divide_ceil(n_draws, GROUPS * SCAN_DRAWS)
        self.thread_maxima = []
        self.tabulate_signs()
        self.set_work_size(len(orders) * GROUPS, 1, (2 + 2 * self.n_slices) * (orders.shape[1] + 50.0))

    cdef tabulate_signs(self):
        """Build the sign table.

        Within a slice, a code's low bits select a Hadamard row, and the other bits its sign.
        """
        cdef int16_t* table = <int16_t*>self.arena.allocate(2 * SCAN_DRAWS * SCAN_DRAWS * sizeof(int16_t))
        self.signs_by_code = <const i16v**>self.arena.allocate(SCAN_SLICES * IS_CUT * sizeof(void*))
        cdef unsigned code, index, slice_index, row
        for row in range(SCAN_DRAWS):
            for index in range(SCAN_DRAWS):
                table[row * SCAN_DRAWS + index] = 1 - 2 * is_negative(row, index)
                table[(SCAN_DRAWS + row) * SCAN_DRAWS + index] = 2 * is_negative(row, index) - 1
        for slice_index in range(SCAN_SLICES):
            for code in range(IS_CUT):
                row = code % SCAN_DRAWS + SCAN_DRAWS * is_negative(code, slice_index * SCAN_DRAWS)
                self.signs_by_code[slice_index * IS_CUT + code] = <i16v*>(table + row * SCAN_DRAWS)

    def get_result(self):
        """Return one row of maxima for the draws, and one for their negations."""
        by_group = np.max(self.thread_maxima, axis=0).reshape(2, GROUPS, GROUP_DRAWS)
        return by_group.transpose(0, 2, 1).reshape(2, -1)[:, :self.n_draws]

    cdef process_items(self, WorkerContext context):
        maxima = np.zeros((2, GROUPS * GROUP_DRAWS))  # every class contains the zero function
        self.thread_maxima.append(maxima)
        cdef double* best = get_data_pointer(maxima)
        cdef uint16_t* sorted_codes = <uint16_t*>context.arena.allocate(SCAN_POINTS * sizeof(uint16_t))
        cdef PrefixSumState* states = <PrefixSumState*>context.arena.allocate(SCAN_SLICES * sizeof(PrefixSumState))
        cdef Py_ssize_t group, slice_index
        with nogil:
            while context.fetch_next_range():
                group = context.first % GROUPS
                self.scan_feature(context.first // GROUPS, group, sorted_codes, states, context)
                for slice_index in range(self.n_slices):
                    self.update_extrema(states + slice_index, best + group * GROUP_DRAWS + slice_index * SCAN_DRAWS)
                context.advance_items(1)

    cdef int scan_feature(
        self, Py_ssize_t feature, Py_ssize_t group, uint16_t* sorted_codes, PrefixSumState* states,
        WorkerContext context
    ) except -1 nogil:
        cdef const int64_t* order = &self.orders[feature, 0]
        cdef const uint8_t* is_cut = &self.is_cut[feature, 0]
        cdef const uint16_t* codes = &self.codes[group, 0]
        cdef Py_ssize_t n_points = self.orders.shape[1]
        cdef Py_ssize_t chunk, first, count, k, slice_index
        cdef ChunkPrefixSums chunk_sums
        memset(states, 0, self.n_slices * sizeof(PrefixSumState))
        for chunk in range(divide_ceil(n_points, SCAN_POINTS)):
            first = chunk * SCAN_POINTS
            count = min(n_points - first, SCAN_POINTS)
            for k in range(count):
                sorted_codes[k] = codes[order[first + k]] % IS_CUT + IS_CUT * is_cut[first + k]
            for slice_index in range(self.n_slices):
                if self.is_interval_class:  # a constant flag specializes the loop for each case
                    scan_chunk(sorted_codes, count, self.signs_by_code + slice_index * IS_CUT, True, &chunk_sums)
                else:
                    scan_chunk(sorted_codes, count, self.signs_by_code + slice_index * IS_CUT, False, &chunk_sums)
                merge_chunk_sums(states + slice_index, &chunk_sums)
            context.poll_interrupt(count * self.item_ns / n_points)
        return 0

    cdef void update_extrema(self, const PrefixSumState* state, double* best) noexcept nogil:
        cdef double* opposite = best + GROUPS * GROUP_DRAWS
        cdef Py_ssize_t k
        for k in range(SCAN_DRAWS):  # suffixes, which all three classes contain
            best[k] = max(best[k], state.total[k] - state.min_sum[k])
            opposite[k] = max(opposite[k], state.max_sum[k] - state.total[k])
        if self.has_complements:
            for k in range(SCAN_DRAWS):
                best[k] = max(best[k], state.max_sum[k])
                opposite[k] = max(opposite[k], -state.min_sum[k])
        if self.is_interval_class:
            for k in range(SCAN_DRAWS):
                best[k] = max(best[k], state.max_subarray_sum[k])
                opposite[k] = max(opposite[k], state.max_drawdown[k])
