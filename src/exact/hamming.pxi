# Exact enumeration for two-valued rows: the Hamming distance from every sign vector to its nearest row.
# A row is a code with one bit per point. The lowest CELL_POINTS bits select a byte lane, the next bits a cell (a cache
# line) of the cache-resident cube, and the remaining bits a cube, so that the transform never crosses lanes.

cdef enum:
    MAX_DISTANCE = 64  # exceeds any distance, and cannot wrap around in a byte


cdef void transform_distances(u8v* cells, int n_bits) noexcept nogil:
    """Apply the distance transform d[x] = min(d[x], d[x ^ bit] + 1) to `cells`. `n_bits` must be even.

    Each step handles two bits, and completes each quarter first, while it is in the cache.
    """
    cdef Py_ssize_t k
    cdef Py_ssize_t quarter = <Py_ssize_t>(CACHE_LINE_BYTES // sizeof(u8v)) << (n_bits - 2)
    cdef u8v a, b, c, d, e, f, g, h
    cdef u8v one = u8_splat(1)
    if n_bits > 2:
        for k in range(4):
            transform_distances(cells + k * quarter, n_bits - 2)
    for k in range(quarter):
        a = cells[k]
        b = cells[quarter + k]
        c = cells[2 * quarter + k]
        d = cells[3 * quarter + k]
        e = u8_min(a, b + one)
        f = u8_min(b, a + one)
        g = u8_min(c, d + one)
        h = u8_min(d, c + one)
        cells[k] = u8_min(e, g + one)
        cells[quarter + k] = u8_min(f, h + one)
        cells[2 * quarter + k] = u8_min(g, e + one)
        cells[3 * quarter + k] = u8_min(h, f + one)


cdef uint64_t sum_bytes(const uint8_t* cells, Py_ssize_t n_bytes) noexcept nogil:
    """Return the sum of `cells`. Four entries of at most 40 fit in a byte, which avoids most of the widening."""
    cdef Py_ssize_t k
    cdef Py_ssize_t quarter = n_bytes // 4
    cdef uint32_t total = 0
    for k in range(quarter):
        total += <uint8_t>(cells[k] + cells[quarter + k] + cells[2 * quarter + k] + cells[3 * quarter + k])
    return total


@cython.final
cdef class Hamming(Kernel):
    """The sum, over all sign vectors, of the distance to the nearest of the distinct `codes`.

    With `limits`, only one of each pair of opposite sign vectors counts. A vector with popcount k is replaced by its
    opposite if its distance exceeds the opposite's by more than `limits[k]`. The selected popcounts are also summed.
    """

    cdef const uint64_t* codes
    cdef Py_ssize_t n_codes
    cdef int n_points, n_bits  # a cube has 2^(CELL_POINTS + n_bits) sign vectors
    cdef uint8_t* lane_distances  # [64][64]: the distance from each pattern of CELL_POINTS bits to each lane's pattern
    cdef int8_t* lane_limits  # [n_points + 1][64], indexed by the popcount outside the lane's bits; NULL without limits
    cdef int64_t distances, popcount

    def __init__(self, codes, int n_points, limits):
        cdef int pattern, lane
        cdef int free_bits = n_points - CELL_POINTS - (limits is not None)
        if free_bits < 2 or n_points > MAX_EXACT_POINTS:
            raise ValueError(
                f"n_points must be between {n_points - free_bits + 2} and {MAX_EXACT_POINTS}, got {n_points}"
            )
        if limits is not None and len(limits) != n_points + 1:
            raise ValueError(f"limits must have {n_points + 1} elements, got {len(limits)}")
        self.codes = <uint64_t*>self.arena.hold_buffer(codes, "codes", UINT64, len(codes))
        self.n_codes = len(codes)
        self.n_points = n_points
        # About as many cells as rows: each cube must process every row, and a larger cube exceeds the cache.
        self.n_bits = 2 * min(free_bits // 2, 8, max(4, <int>rint(log(self.n_codes) / log(4.0) - 0.3)))
        self.set_work_size(1LL << (free_bits - self.n_bits), 1, (4 << self.n_bits) + 2 * self.n_codes)
        self.scratch_bytes = 2 * CACHE_LINE_BYTES << self.n_bits
        self.lane_distances = <uint8_t*>self.arena.allocate(CACHE_LINE_BYTES * CACHE_LINE_BYTES)
        for pattern in range(CACHE_LINE_BYTES):
            for lane in range(CACHE_LINE_BYTES):
                self.lane_distances[pattern * CACHE_LINE_BYTES + lane] = count_bits(pattern ^ lane)
        if limits is not None:
            self.lane_limits = <int8_t*>self.arena.allocate((n_points + 1) * CACHE_LINE_BYTES)
            for pattern in range(n_points + 1 - CELL_POINTS):
                for lane in range(CACHE_LINE_BYTES):
                    self.lane_limits[pattern * CACHE_LINE_BYTES + lane] = limits[pattern + count_bits(lane)]

    def get_result(self):
        return self.distances, self.popcount

    cdef process_items(self, WorkerContext context):
        cdef Py_ssize_t n_bytes = CACHE_LINE_BYTES << self.n_bits
        cdef uint8_t* cube = <uint8_t*>context.arena.allocate(2 * n_bytes if self.lane_limits else n_bytes)
        cdef int64_t distances = 0
        cdef int64_t popcount = 0
        with nogil:
            while context.fetch_next_range():
                self.fill_cube(context.first, 0, cube)
                if self.lane_limits:
                    self.fill_cube(context.first, (1ULL << self.n_points) - 1, cube + n_bytes)
                    self.select_better_vectors(context.first, cube, cube + n_bytes)
                    popcount += sum_bytes(cube + n_bytes, n_bytes)
                distances += sum_bytes(cube, n_bytes)
                context.advance_items(1)
        fetch_add(&self.distances, distances)
        fetch_add(&self.popcount, popcount)

    cdef void fill_cube(self, uint64_t prefix, uint64_t flip, uint8_t* cube) noexcept nogil:
        """Fill `cube` with the distance from each sign vector with high bits `prefix` to the nearest `code ^ flip`."""
        cdef const uint64_t* codes = self.codes
        cdef const uint8_t* lane_distances = self.lane_distances
        cdef int v
        cdef int n_bits = self.n_bits
        cdef Py_ssize_t row
        cdef uint64_t code
        cdef u8v* cell
        cdef u8v outer
        memset(cube, MAX_DISTANCE, CACHE_LINE_BYTES << n_bits)
        for row in range(self.n_codes):
            code = codes[row] ^ flip
            cell = <u8v*>(cube + (code >> CELL_POINTS & ((1ULL << n_bits) - 1)) * CACHE_LINE_BYTES)
            outer = u8_splat(count_bits((code >> (CELL_POINTS + n_bits)) ^ prefix))
            for v in range(<int>(CACHE_LINE_BYTES // sizeof(u8v))):
                cell[v] = u8_min(
                    cell[v], outer + (<const u8v*>(lane_distances + code % CACHE_LINE_BYTES * CACHE_LINE_BYTES))[v]
                )
        transform_distances(<u8v*>cube, n_bits)

    cdef void select_better_vectors(self, uint64_t prefix, uint8_t* direct, uint8_t* opposite) noexcept nogil:
        """Write the distance of each selected vector to `direct`, and its popcount to `opposite`."""
        cdef uint8_t[CACHE_LINE_BYTES] distances, counts
        cdef const uint8_t* lane_popcounts = self.lane_distances
        cdef const int8_t* limits
        cdef uint8_t outer, popcount, keep
        cdef uint8_t n_points = self.n_points
        cdef Py_ssize_t cell, lane
        for cell in range(1 << self.n_bits):
            outer = count_bits(prefix) + count_bits(cell)
            limits = self.lane_limits + outer * CACHE_LINE_BYTES
            for lane in range(CACHE_LINE_BYTES):
                keep = 255 if <int8_t>(direct[lane] - opposite[lane]) <= limits[lane] else 0
                popcount = outer + lane_popcounts[lane]
                distances[lane] = (direct[lane] & keep) | (opposite[lane] & ~keep)
                counts[lane] = (popcount & keep) | (<uint8_t>(n_points - popcount) & ~keep)
            memcpy(direct, distances, CACHE_LINE_BYTES)
            memcpy(opposite, counts, CACHE_LINE_BYTES)
            direct = direct + CACHE_LINE_BYTES
            opposite = opposite + CACHE_LINE_BYTES
