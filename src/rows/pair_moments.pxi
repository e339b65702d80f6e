# Moments of the differences between pairs of rows. A packed block is compared with many baselines while in the cache.

# If the largest difference lies between the inverse of this and this, no cube overflows or loses precision.
cdef double MAX_UNSCALED = 2.0**200


cdef struct ShiftedSums:  # per lane, the extrema of the differences and the sums of their powers about `shift`
    f64v shift
    f64v low
    f64v high
    f64v total
    f64v m2
    f64v m3


cdef ShiftedSums sum_difference_powers(const f64v* packed, const double* baseline, Py_ssize_t width) noexcept nogil:
    """Sum `width` points of one vector of a packed block minus `baseline`, in one pass. A NaN makes `total` NaN.

    The shift is the first difference. It is within sqrt(width) standard deviations of the mean, which bounds the
    cancellation in the central moments.
    """
    cdef f64v difference, delta, square
    cdef f64v shift = packed[0] - f64_splat(baseline[0])
    cdef f64v low = shift
    cdef f64v high = shift
    cdef f64v total = f64_splat(0)
    cdef f64v m2 = total
    cdef f64v m3 = total
    cdef Py_ssize_t i
    for i in range(width):
        difference = packed[i * (F64_BLOCK_ROWS // F64_LANES)] - f64_splat(baseline[i])
        low, high = vec_min(difference, low), vec_max(difference, high)
        delta = difference - shift
        square = delta * delta
        total = total + delta
        m2 = m2 + square
        m3 = m3 + square * delta
    return ShiftedSums(shift, low, high, total, m2, m3)


cdef inline bint are_sums_accurate(const ShiftedSums* sums) noexcept nogil:
    """Return whether no lane of `sums` has a missing value or differences that need scaling."""
    cdef double magnitude
    cdef int lane
    for lane in range(F64_LANES):
        magnitude = max(-f64_extract(sums.low, lane), f64_extract(sums.high, lane))
        if isnan(f64_extract(sums.total, lane)) or magnitude > MAX_UNSCALED or 0 < magnitude < 1 / MAX_UNSCALED:
            return False
    return True


cdef inline MomentAccumulator center_sums(const ShiftedSums* sums, int lane, double count) noexcept nogil:
    """Return the accumulator of one lane of `sums` over `count` points, without the counts at the limits."""
    cdef double shift = f64_extract(sums.shift, lane)
    cdef double total = f64_extract(sums.total, lane)
    cdef double offset = total / count
    cdef double m2 = max(0.0, f64_extract(sums.m2, lane) - total * offset)
    cdef MomentAccumulator state = MomentAccumulator(
        count=count,
        low=f64_extract(sums.low, lane),
        high=f64_extract(sums.high, lane),
        scale=1,
        total=shift * count,
        error=0,
        m2=m2,
        m3=f64_extract(sums.m3, lane) - offset * (3 * m2 + total * offset),
        n_at_limits=0,
        n_zeros=0,
    )
    state.error = fma(shift, count, -state.total) + total
    return rescale_accumulator(state, compute_scale(state.low, state.high))


cdef inline void count_differences_at_limits(
    const double* packed, const double* baseline, RangeLimits limits, MomentAccumulator* state
) noexcept nogil:
    """Fill the two counts of `state` from one lane of `packed` minus `baseline`, unless a difference is neither."""
    cdef Py_ssize_t i
    cdef Py_ssize_t n_at_limits = 0
    cdef double difference
    cdef bint is_at_limit
    for i in range(<Py_ssize_t>state.count):
        difference = packed[i * F64_BLOCK_ROWS] - baseline[i]
        is_at_limit = (difference == limits.low) | (difference == limits.high)
        n_at_limits += is_at_limit
        if is_at_limit + (difference == 0) == 0:
            return
    state.n_at_limits = n_at_limits
    state.n_zeros = state.count - n_at_limits


@cython.final
cdef class PairMoments(Kernel):
    """Merge into `states` the accumulators of `values[j] - baselines[i]` for j > i, in `np.triu_indices` order.

    `baselines` is a float64 copy of the first rows of `values`, and `low` and `high` are the limits of a difference.
    Zeros are empty accumulators. An item is a row block and up to PAIRED_BASELINES baselines.
    """

    cdef MatrixView source
    cdef const double* baselines
    cdef MomentAccumulator* states
    cdef RangeLimits limits
    cdef Py_ssize_t n_baselines, n_blocks

    def __init__(self, values, baselines, double low, double high, states):
        self.source = create_matrix_view(values, 1, self.arena)
        self.n_baselines = len(baselines)
        if self.n_baselines >= self.source.n_rows:
            raise ValueError(f"baselines must have fewer rows than values, got {self.n_baselines} and {len(values)}")
        self.baselines = self.arena.hold_doubles(baselines, "baselines", self.n_baselines * self.source.n_points)
        cdef Py_ssize_t n_pairs = self.get_pair_index(self.n_baselines, self.n_baselines + 1)
        self.states = <MomentAccumulator*>self.arena.hold_doubles(states, "states", n_pairs * ACCUMULATOR_WORDS)
        self.limits = RangeLimits(low, high)
        self.n_blocks = divide_ceil(self.source.n_rows, F64_BLOCK_ROWS)
        cdef Py_ssize_t n_items = self.n_blocks * divide_ceil(self.n_baselines, PAIRED_BASELINES)
        self.set_work_size(n_items, 1, n_pairs * (30 + 0.25 * self.source.n_points) / max(1, n_items))

    def get_result(self):
        return None

    cdef inline Py_ssize_t get_pair_index(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        return first * (2 * self.source.n_rows - first - 1) // 2 + second - first - 1

    cdef process_items(self, WorkerContext context):
        cdef DenseReader reader = DenseReader.create(self.source, False)
        cdef f64v* scratch = <f64v*>context.arena.allocate(CHUNK_POINTS * sizeof(f64v))
        cdef Py_ssize_t first_row, end_row, first_baseline, end_baseline, step, width, index, v
        with nogil:
            while context.fetch_next_range():
                first_row = context.first % self.n_blocks * F64_BLOCK_ROWS
                end_row = first_row + reader.count_block_rows(first_row)
                first_baseline = context.first // self.n_blocks * PAIRED_BASELINES
                end_baseline = min(first_baseline + PAIRED_BASELINES, self.n_baselines, end_row - 1)
                if first_baseline < end_baseline:
                    for step in range(divide_ceil(self.source.n_points, CHUNK_POINTS)):
                        width = reader.pack_chunk(first_row, step * CHUNK_POINTS)
                        for index in range(first_baseline, end_baseline):
                            for v in range(divide_ceil(end_row - first_row, F64_LANES)):
                                self.accumulate_vector(
                                    <f64v*>reader.packed + v, first_row + v * F64_LANES, index, step * CHUNK_POINTS,
                                    width, scratch
                                )
                context.advance_items(1)

    cdef void accumulate_vector(
        self, const f64v* packed, Py_ssize_t first_row, Py_ssize_t index, Py_ssize_t first_point, Py_ssize_t width,
        f64v* scratch
    ) noexcept nogil:
        """Merge one chunk of the rows in a vector, minus baseline `index`, into the states of their pairs."""
        cdef const double* baseline = self.baselines + index * self.source.n_points + first_point
        cdef ShiftedSums sums = sum_difference_powers(packed, baseline, width)
        cdef bint is_accurate = are_sums_accurate(&sums)
        cdef LaneAccumulators lanes
        cdef MomentAccumulator state
        cdef Py_ssize_t i, lane, pair
        if not is_accurate:
            for i in range(width):
                scratch[i] = packed[i * (F64_BLOCK_ROWS // F64_LANES)] - f64_splat(baseline[i])
            find_range(scratch, width, 1, &lanes)
            sum_powers(scratch, width, 1, PrefetchTarget(<char*>scratch, 0, 0, 0), self.limits, &lanes)
        for lane in range(max(0, index + 1 - first_row), min(<Py_ssize_t>F64_LANES, self.source.n_rows - first_row)):
            if is_accurate:
                state = center_sums(&sums, lane, width)
                count_differences_at_limits(<const double*>packed + lane, baseline, self.limits, &state)
            else:
                state = extract_accumulator(&lanes, lane)
            pair = self.get_pair_index(index, first_row + lane)
            self.states[pair] = merge_pair(self.states[pair], state)
