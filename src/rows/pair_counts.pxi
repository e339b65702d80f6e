# The counts of the sign tests of all pairs of two-valued rows, and a prefilter for their p-values.


@cython.final
cdef class PairCounts(Kernel):
    """Add to `counts[i, j]` the number of bits that row i of `left` shares with row j of `right`.

    `counts` is a square uint32 matrix with a row for each lane of the bits. An item is a pair of row blocks. If `right`
    is `left`, the counts are symmetric and each is computed once.
    """

    cdef const uint32_t* left
    cdef const uint32_t* right
    cdef uint32_t* counts
    cdef Py_ssize_t n_blocks, n_words

    def __init__(self, left, right, counts):
        if left.shape != right.shape:
            raise ValueError(f"left and right must have the same shape, got {left.shape} and {right.shape}")
        self.left = hold_bits(left, "left", self.arena)
        self.right = hold_bits(right, "right", self.arena)
        self.n_blocks = len(left)
        self.n_words = left.shape[1]
        cdef Py_ssize_t n_rows = self.n_blocks * BIT_BLOCK_ROWS
        self.counts = <uint32_t*>self.arena.hold_buffer(counts, "counts", np.dtype(np.uint32), n_rows * n_rows)
        self.set_work_size(self.n_blocks * self.n_blocks, 1, (100 + 16 * self.n_words) * (1 if left is right else 2))

    def get_result(self):
        return None

    cdef process_items(self, WorkerContext context):
        with nogil:
            while context.fetch_next_range():
                self.count_block_pair(context.first // self.n_blocks, context.first % self.n_blocks)
                context.advance_items(1)

    cdef void count_block_pair(self, Py_ssize_t left_block, Py_ssize_t right_block) noexcept nogil:
        cdef bint is_symmetric = self.left == self.right
        if is_symmetric and left_block > right_block:
            return
        cdef uint32_t[BIT_BLOCK_ROWS][BIT_BLOCK_ROWS] tile
        cdef Py_ssize_t n_rows = self.n_blocks * BIT_BLOCK_ROWS
        cdef uint32_t* out = self.counts + (left_block * n_rows + right_block) * BIT_BLOCK_ROWS
        cdef uint32_t* mirrored = self.counts + (right_block * n_rows + left_block) * BIT_BLOCK_ROWS
        cdef Py_ssize_t step, word, i, j
        memset(tile, 0, sizeof(tile))
        for step in range(divide_ceil(self.n_words, COUNTED_WORDS)):
            word = step * COUNTED_WORDS
            for i in range(BIT_BLOCK_ROWS):
                prefetch(out + i * n_rows)
                prefetch(mirrored + i * n_rows)
                add_common_bits(
                    self.left + (left_block * self.n_words + word) * BIT_BLOCK_ROWS + i,
                    self.right + (right_block * self.n_words + word) * BIT_BLOCK_ROWS,
                    min(<Py_ssize_t>COUNTED_WORDS, self.n_words - word), tile[i]
                )
        for i in range(BIT_BLOCK_ROWS):
            for j in range(BIT_BLOCK_ROWS):
                out[i * n_rows + j] += tile[i][j]
        if is_symmetric and left_block < right_block:
            for j in range(BIT_BLOCK_ROWS):
                for i in range(BIT_BLOCK_ROWS):
                    mirrored[j * n_rows + i] += tile[i][j]


@cython.final
cdef class SignTestPrefilter(Kernel):
    """Compare the sign test's p-value for `wins[i, j]` against `wins[j, i]` with the normal tails at two scores.

    The result is two bool matrices: the p-values that are at most the tail at `high_score`, and the others that may be
    at most the tail at `low_score`. With a lead d in n points, the p-value lies between the tails at (d - 2) / sqrt(n)
    and at d sqrt((1 + (2 ln 2 - 1) d^2 / n^2) / n). See "The leaderboard" in docs/proofs.md.

    `wins` is a square uint32 matrix of whole row blocks, with entries below 2^31. An item is a row block.
    """

    cdef const int32_t* wins
    cdef object masks
    cdef uint8_t* out
    cdef Py_ssize_t n_rows
    cdef double low_score, high_score

    def __init__(self, wins, double low_score, double high_score):
        self.n_rows = round_up(len(wins), BIT_BLOCK_ROWS)
        self.wins = <int32_t*>self.arena.hold_buffer(wins, "wins", np.dtype(np.uint32), self.n_rows * self.n_rows)
        self.low_score = max(low_score, 0.0)
        self.high_score = high_score
        self.masks = np.empty((2, self.n_rows, self.n_rows), bool)
        self.out = <uint8_t*>get_data_pointer(self.masks)
        self.scratch_bytes = BIT_BLOCK_ROWS * (self.n_rows + BIT_BLOCK_ROWS) * sizeof(int32_t)
        self.set_work_size(self.n_rows // BIT_BLOCK_ROWS, 1, 2 * BIT_BLOCK_ROWS * self.n_rows)

    def get_result(self):
        return self.masks

    cdef process_items(self, WorkerContext context):
        cdef int32_t* losses = <int32_t*>context.arena.allocate(self.scratch_bytes)
        cdef Py_ssize_t n_rows = self.n_rows
        cdef Py_ssize_t stride = n_rows + BIT_BLOCK_ROWS  # a power of two would map the rows to one cache set
        cdef const int32_t* column_block
        cdef Py_ssize_t i, j
        with nogil:
            while context.fetch_next_range():
                column_block = self.wins + context.first * BIT_BLOCK_ROWS
                for j in range(n_rows):
                    prefetch(column_block + (j + PREFETCH_DISTANCE) * n_rows)
                    prefetch(column_block + (j + PREFETCH_DISTANCE) * n_rows + BIT_BLOCK_ROWS - 1)
                    for i in range(BIT_BLOCK_ROWS):
                        losses[i * stride + j] = column_block[j * n_rows + i]
                for i in range(BIT_BLOCK_ROWS):
                    self.classify_row(context.first * BIT_BLOCK_ROWS + i, losses + i * stride)
                context.advance_items(1)

    cdef void classify_row(self, Py_ssize_t row, const int32_t* losses) noexcept nogil:
        cdef Py_ssize_t j
        cdef Py_ssize_t n_rows = self.n_rows
        cdef const int32_t* wins = self.wins + row * n_rows
        cdef uint8_t* is_below = self.out + row * n_rows
        cdef uint8_t* is_undecided = is_below + n_rows * n_rows
        cdef double low_square = self.low_score * self.low_score
        cdef double high_square = self.high_score * self.high_score
        cdef double lead, count
        cdef bint is_certain, is_possible
        for j in range(n_rows):
            lead = <double>wins[j] - losses[j]
            count = <double>wins[j] + losses[j]
            # Signed squares make each test one comparison, which vectorizes. 0.3863 exceeds 2 ln 2 - 1.
            is_certain = (lead - 2) * fabs(lead - 2) > high_square * count
            is_possible = (
                lead * fabs(lead) * (count * count + 0.3863 * lead * lead) > low_square * count * count * count
            )
            is_below[j] = is_certain
            is_undecided[j] = is_possible & (is_certain ^ 1)
