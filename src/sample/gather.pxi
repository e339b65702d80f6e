# The inverse loop order of the scatter-add: a few buckets stay in registers and gather their points. This avoids the
# stores, but the points must first be sorted by bucket, so it is used only for many rows.
#
# Layout of a group's schedule for one chunk, for each batch of GATHERED_BUCKETS buckets:
#     iterations that add, iterations that subtract | per iteration, a point offset per bucket | the bucket offsets
# Buckets with similar point counts share a batch, and unused iterations point to the reader's cache line of zeros.

cdef enum:
    OFFSET_UNIT_BYTES = 8  # the unit of schedule offsets: an addressing mode can scale by it, and offsets fit in uint16
    OFFSET_UNITS_PER_LINE = 8


cdef inline Py_ssize_t get_max_schedule_length(Py_ssize_t n_points, int n_buckets) noexcept nogil:
    """Return an upper bound on a schedule's length: in the worst case each point adds an iteration."""
    return GATHERED_BUCKETS * n_points + 2 * n_buckets


cdef void sort_buckets(const int* counts, int n_buckets, int min_count, int* order) noexcept nogil:
    """Counting-sort the buckets by points added, then by points subtracted. Counts up to `min_count` compare equal."""
    cdef int[COUNT_BINS * COUNT_BINS + 1] offsets
    cdef int[GROUP_DRAWS] keys
    cdef int bucket, key, n_added, n_subtracted
    memset(offsets, 0, sizeof(offsets))
    for bucket in range(n_buckets):
        n_added = min(max(counts[2 * bucket] - min_count, 0), COUNT_BINS - 1)
        n_subtracted = min(max(counts[2 * bucket + 1] - min_count, 0), COUNT_BINS - 1)
        if n_added % 2:  # alternate the direction, so that neighbors stay similar where n_added increases
            n_subtracted = COUNT_BINS - 1 - n_subtracted
        keys[bucket] = n_added * COUNT_BINS + n_subtracted
        offsets[keys[bucket] + 1] += 1
    for key in range(COUNT_BINS * COUNT_BINS):
        offsets[key + 1] += offsets[key]
    for bucket in range(n_buckets):
        order[offsets[keys[bucket]]] = bucket
        offsets[keys[bucket]] += 1


cdef uint16_t* write_schedule(
    const uint16_t* codes, int n_points, int n_buckets, int zero_line, uint16_t* out
) noexcept nogil:
    """Write one group's schedule to `out`, and return a pointer past its end. Line `zero_line` must hold zeros."""
    cdef int[2 * GROUP_DRAWS] counts  # for each bucket and sign
    cdef (uint16_t*)[2 * GROUP_DRAWS] next_offsets
    cdef int[GROUP_DRAWS] order
    cdef int i, k, batch, sign, bucket_sign_index, n_iterations
    cdef uint16_t* header
    memset(counts, 0, sizeof(counts))
    for i in range(n_points):
        counts[2 * (codes[i] & (n_buckets - 1)) + (codes[i] >> 8 & 1)] += 1
    sort_buckets(counts, n_buckets, max(0, n_points // (2 * n_buckets) - COUNT_BINS // 2), order)
    for batch in range(n_buckets // GATHERED_BUCKETS):
        header = out
        out += 2
        for sign in range(2):
            n_iterations = 0
            for k in range(GATHERED_BUCKETS):
                bucket_sign_index = 2 * order[batch * GATHERED_BUCKETS + k] + sign
                n_iterations = max(n_iterations, counts[bucket_sign_index])
                next_offsets[bucket_sign_index] = out + k
            for k in range(n_iterations * GATHERED_BUCKETS):
                out[k] = zero_line * OFFSET_UNITS_PER_LINE
            header[sign] = n_iterations
            out += n_iterations * GATHERED_BUCKETS
        for k in range(GATHERED_BUCKETS):
            out[k] = order[batch * GATHERED_BUCKETS + k] * OFFSET_UNITS_PER_LINE
        out += GATHERED_BUCKETS
    for i in range(n_points):
        bucket_sign_index = 2 * (codes[i] & (n_buckets - 1)) + (codes[i] >> 8 & 1)
        next_offsets[bucket_sign_index][0] = i * OFFSET_UNITS_PER_LINE
        next_offsets[bucket_sign_index] += GATHERED_BUCKETS
    return out


cdef inline void accumulate_l1_norms(const i16v* buckets, int n_buckets, i16v* norms) noexcept nogil:
    """Add the magnitudes of `buckets` to each lane's L1 norm, which becomes negative on overflow."""
    cdef int k, v
    for k in range(n_buckets):
        for v in range(I16V_PER_LINE):
            norms[v] = i16_add_saturated(norms[v], i16_abs(buckets[k * I16V_PER_LINE + v]))


cdef inline const uint16_t* accumulate_scheduled_rows(
    const char* packed, const uint16_t* schedule, int n_iterations, bint should_subtract, vector* sums
) noexcept nogil:
    cdef int k, v
    cdef int vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef const vector* cache_line
    for _ in range(n_iterations):
        for k in range(GATHERED_BUCKETS):
            cache_line = <const vector*>(packed + <size_t>schedule[k] * OFFSET_UNIT_BYTES)
            for v in range(vectors_per_line):
                if should_subtract:
                    sums[k * vectors_per_line + v] -= cache_line[v]
                else:
                    sums[k * vectors_per_line + v] += cache_line[v]
        schedule += GATHERED_BUCKETS
    return schedule


cdef const uint16_t* gather_buckets(
    Chunk chunk, const uint16_t* schedule, int n_buckets, vector* buckets, i16v* norms
) noexcept nogil:
    """Add `chunk` to one group's `buckets`, which a first chunk overwrites. Return the next group's schedule.

    If the sums may overflow, also write the buckets' L1 `norms`.
    """
    cdef vector[GATHERED_BUCKETS * I16_BLOCK_ROWS] sums  # a scalar build has I16_BLOCK_ROWS vectors per line
    cdef int k, v, n_subtracting
    cdef int vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef PrefetchCursor cursor = chunk.cursor[0]  # a local copy stays in registers
    cdef vector* bucket
    cdef i16v[I16V_PER_LINE] local_norms
    for v in range(I16V_PER_LINE):
        local_norms[v] = i16_splat(0)
    for _ in range(n_buckets // GATHERED_BUCKETS):
        prefetch_next_block(&cursor)
        for v in range(GATHERED_BUCKETS * vectors_per_line):
            sums[v] = vec_zero(buckets)
        n_subtracting = schedule[1]
        schedule = accumulate_scheduled_rows(<const char*>chunk.packed, schedule + 2, schedule[0], False, &sums[0])
        schedule = accumulate_scheduled_rows(<const char*>chunk.packed, schedule, n_subtracting, True, &sums[0])
        for k in range(GATHERED_BUCKETS):
            bucket = <vector*>(<char*>buckets + <size_t>schedule[k] * OFFSET_UNIT_BYTES)
            if not chunk.is_first:
                for v in range(vectors_per_line):
                    sums[k * vectors_per_line + v] += bucket[v]
            for v in range(vectors_per_line):
                bucket[v] = sums[k * vectors_per_line + v]
        if vector is i16v:
            if chunk.may_overflow:
                accumulate_l1_norms(sums, GATHERED_BUCKETS, local_norms)
        schedule += GATHERED_BUCKETS
    chunk.cursor[0] = cursor
    for v in range(I16V_PER_LINE):
        norms[v] = local_norms[v]
    return schedule
