# The interface from packed entries to signed sums: a Hadamard transform for random signs, lookup tables for given
# signs.

cdef struct Chunk:
    const void* packed
    Py_ssize_t first_point
    Py_ssize_t width
    PrefetchTarget next_chunk  # prefetched during the scatter-add
    PrefetchCursor* cursor  # prefetched during the gather
    const SparseBatch* batch  # For sparse rows, this replaces the fields above. NULL for dense rows.
    bint use_int16
    bint may_overflow  # each bucket fits in int16, but a signed sum may not
    bint is_first  # whether this is the first chunk of its block
    bint is_last


cdef class SignOperator:
    """A set of sign vectors, shared by all threads.

    Each thread has one accumulator, a cache line of sums, per vector.
    """

    cdef Arena arena
    cdef Py_ssize_t n_vectors, n_accumulators
    # Vectors are assigned round-robin to 2^group_bits groups of 2^bucket_bits accumulators.
    cdef int group_bits, bucket_bits
    cdef double entry_ns
    cdef Py_ssize_t n_prefetch_steps  # approximate number of `prefetch_next_block` calls per block
    # Upper bound on the points in a bucket. It is 0 for given signs, which use no buckets.
    cdef double max_bucket_points

    def __cinit__(self):
        self.arena = Arena()
        self.n_prefetch_steps = 1

    cdef validate_point_count(self, Py_ssize_t n_points):
        """Raise ValueError unless this operator has signs for `n_points` points."""
        raise NotImplementedError

    cdef Py_ssize_t count_scratch_lines(self, bint shares_buckets) noexcept nogil:
        """Return the number of zeroed cache lines that `add_chunk` needs.

        Groups can share their buckets if each block is a single chunk.
        """
        return 0

    cdef prepare_tables(self, Py_ssize_t n_rows, Py_ssize_t chunk_points, bint for_prefilter):
        """Build the tables whose cost `n_rows` dense rows amortize. Call this before any thread starts."""

    cdef bint add_chunk(self, Chunk chunk, const RunningExtrema* extrema, void* sums) noexcept nogil:
        """Add `chunk` to `sums`. `extrema` is given with the last chunk: update it, and clear `sums`.

        Return False, with `sums` incomplete, if they might overflow or if the prefilter aborts.
        """

    cdef void write_signs(self, Py_ssize_t accumulator, Py_ssize_t n_words, uint64_t* words) noexcept nogil:
        """Write one bit per point to `words`, set where the sign of `accumulator` is -1. The prefilter uses this."""


cdef inline Py_ssize_t get_accumulator_index(Py_ssize_t vector, int group_bits, int bucket_bits) noexcept nogil:
    """Map a sign vector to its accumulator. Vectors go round-robin to groups, whose accumulators are contiguous."""
    cdef Py_ssize_t offset = vector & ((1 << (group_bits + bucket_bits)) - 1)
    return vector - offset + ((offset & ((1 << group_bits) - 1)) << bucket_bits) + (offset >> group_bits)
