# Scatter-add (a count sketch): each point is added, with its sign, to one bucket of buckets[bucket][row].
# A point has a uint16 code for each group. The low byte is the bucket index, and bit 8 is set if the sign is -1.

cdef enum:
    ROUND_DRAWS = 2048
    GROUP_DRAWS = 256
    GROUPS = 8  # Groups per round. Each prefetches an eighth of the next chunk.

cdef double[2] SIGNS = [1, -1]
cdef i16v[2] I16_SIGNS
I16_SIGNS[0] = i16_splat(1)
I16_SIGNS[1] = i16_splat(-1)


cdef inline void scatter_add_point(
    const vector* cache_line, uint64_t code, size_t mask, vector* buckets
) noexcept nogil:
    cdef int v
    cdef int vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef vector* bucket = buckets + (code & mask) * vectors_per_line
    cdef vector sign
    if vector is f64v:
        sign = f64_splat(SIGNS[code >> 8 & 1])
    else:
        sign = I16_SIGNS[code >> 8 & 1]
    for v in range(vectors_per_line):
        bucket[v] += sign * cache_line[v]


cdef void scatter_add_dense(Chunk chunk, const uint16_t* codes, int group, size_t mask, vector* buckets) noexcept nogil:
    """Add the points of `chunk` to `buckets`. Loads and stores are the bottleneck, so each load reads four codes."""
    cdef const vector* packed = <const vector*>chunk.packed
    cdef Py_ssize_t step, i
    cdef Py_ssize_t vectors_per_line = CACHE_LINE_BYTES // sizeof(vector)
    cdef uint64_t[2] words
    for step in range(chunk.width // GROUPS):
        prefetch_diagonal(chunk.next_chunk, step * GROUPS + group % GROUPS)
        memcpy(words, codes, sizeof(words))
        for i in range(GROUPS):
            scatter_add_point(packed + i * vectors_per_line, words[i // 4] >> (i % 4 * 16), mask, buckets)
        packed = packed + GROUPS * vectors_per_line
        codes = codes + GROUPS
    for i in range(chunk.width % GROUPS):
        scatter_add_point(packed + i * vectors_per_line, codes[i], mask, buckets)


cdef void scatter_add_sparse(
    const SparseBatch* batch, const uint16_t* codes, size_t mask, vector* buckets
) noexcept nogil:
    """Add each sparse row's entries to its lane of `buckets`.

    One loop covers all rows, since row ends would mispredict.
    """
    cdef Py_ssize_t k, code
    for k in range(batch.count):
        code = codes[batch.points[k]]
        add_to_lane(
            buckets, (code & mask) * get_block_rows(buckets) + batch.lanes[k], SIGNS[code >> 8 & 1] * batch.entries[k]
        )
