# Packing of a bool view into bits, and population counts on vectors.
#
# The layout is bits[block][word][BIT_BLOCK_ROWS]: a cache line holds the same 32 points of a block of rows, so each
# lane counts for its own row and nothing is summed across lanes. Bit k of a word is its k-th point. Bits past the last
# point are zero, and the lanes past the last row are unspecified.


cdef inline uint32_t pack_contiguous_word(const uint8_t* flags) noexcept nogil:
    """Return the bits of 32 adjacent bytes. NumPy treats any nonzero byte as True."""
    cdef uint64_t low_bits = 0x7F7F7F7F7F7F7F7FULL
    cdef uint64_t octet
    cdef uint32_t word = 0
    cdef int k
    for k in range(4):
        memcpy(&octet, flags + 8 * k, 8)
        octet = (((octet & low_bits) + low_bits) | octet) & ~low_bits
        word |= <uint32_t>((octet * 0x0002040810204081ULL) >> 56) << (8 * k)  # gathers the top bit of each byte
    return word


cdef inline uint32_t pack_strided_word(const uint8_t* flags, Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    cdef uint32_t word = 0
    cdef Py_ssize_t k
    for k in range(min(count, 32)):
        word |= <uint32_t>(flags[k * stride] != 0) << k
    return word


cdef inline void pack_adjacent_rows(
    const uint8_t* flags, Py_ssize_t stride, Py_ssize_t n_rows, uint32_t* out, Py_ssize_t block_stride
) noexcept nogil:
    """Pack 32 points, `stride` bytes apart, of `n_rows` adjacent rows. It reads up to a cache line at each point."""
    cdef u8v[4 * BIT_PANEL_ROWS] storage  # enough for the scalar build, whose vectors are bytes
    cdef u8v loaded, octet
    cdef const uint8_t* octets = <uint8_t*>storage  # [4][BIT_PANEL_ROWS]
    cdef Py_ssize_t v, part, k, block, lane, row
    for k in range(32):
        prefetch(flags + (32 + k) * stride + n_rows - 1)
        prefetch(flags + (32 + k) * stride)
    for v in range(divide_ceil(round_up(n_rows, BIT_BLOCK_ROWS), sizeof(u8v))):
        for part in range(4):
            octet = u8_splat(0)
            for k in range(8):
                memcpy(&loaded, flags + (8 * part + 7 - k) * stride + v * sizeof(u8v), sizeof(u8v))
                octet = octet + octet + u8_min(loaded, u8_splat(1))
            storage[part * (BIT_PANEL_ROWS // sizeof(u8v)) + v] = octet
    for block in range(divide_ceil(n_rows, BIT_BLOCK_ROWS)):
        for lane in range(BIT_BLOCK_ROWS):
            row = block * BIT_BLOCK_ROWS + lane
            out[block * block_stride + lane] = (
                octets[row]
                | <uint32_t>octets[BIT_PANEL_ROWS + row] << 8
                | <uint32_t>octets[2 * BIT_PANEL_ROWS + row] << 16
                | <uint32_t>octets[3 * BIT_PANEL_ROWS + row] << 24
            )


cdef void pack_panel(
    const MatrixView* source, Py_ssize_t first_row, Py_ssize_t first_word, uint32_t* out, Py_ssize_t block_stride
) noexcept nogil:
    """Pack up to BIT_PANEL_ROWS rows and BIT_PANEL_WORDS words. Blocks of `out` are `block_stride` words apart."""
    cdef Py_ssize_t stride = source.point_stride
    cdef Py_ssize_t n_rows = min(<Py_ssize_t>BIT_PANEL_ROWS, source.n_rows - first_row)
    cdef Py_ssize_t n_remaining = source.n_points - 32 * first_word
    cdef Py_ssize_t n_words = min(<Py_ssize_t>BIT_PANEL_WORDS, divide_ceil(n_remaining, 32))
    cdef const uint8_t* panel = <const uint8_t*>source.data + first_row * source.row_stride + 32 * first_word * stride
    cdef const uint8_t* flags
    cdef uint32_t* row_out
    cdef Py_ssize_t row, word
    cdef Py_ssize_t n_packed = 0
    if source.row_stride == 1 and stride > 1:
        # A load may pass the last row, so the final points, where it could leave the array, use the scalar loop.
        n_packed = min(n_words, max(0, n_remaining - divide_ceil(BIT_PANEL_ROWS, stride)) // 32)
        for word in range(n_packed):
            pack_adjacent_rows(panel + 32 * word * stride, stride, n_rows, out + word * BIT_BLOCK_ROWS, block_stride)
    for row in range(n_rows):
        flags = panel + row * source.row_stride
        row_out = out + row // BIT_BLOCK_ROWS * block_stride + row % BIT_BLOCK_ROWS
        for word in range(n_packed, n_words):
            if stride == 1 and 32 * word + 32 <= n_remaining:
                prefetch(flags + source.row_stride + 32 * word)
                row_out[word * BIT_BLOCK_ROWS] = pack_contiguous_word(flags + 32 * word)
            else:
                row_out[word * BIT_BLOCK_ROWS] = pack_strided_word(
                    flags + 32 * word * stride, stride, n_remaining - 32 * word
                )


cdef uint32_t* hold_bits(bits, str name, Arena arena) except NULL:
    """Keep `bits` alive, and return its data. It must come from `allocate_bits`."""
    cdef uint32_t* data = <uint32_t*>arena.hold_buffer(
        bits, name, np.dtype(np.uint32), len(bits) * bits.shape[1] * BIT_BLOCK_ROWS
    )
    if <size_t>data % CACHE_LINE_BYTES or bits.shape[1] % ADDER_WORDS:
        raise ValueError(f"{name} must be aligned and padded by allocate_bits, got shape {bits.shape}")
    return data


def allocate_bits(Py_ssize_t n_rows, Py_ssize_t n_points):
    """Return zeroed bits[block][word][BIT_BLOCK_ROWS], aligned to a cache line and padded to ADDER_WORDS words."""
    cdef Py_ssize_t n_words = round_up(divide_ceil(n_points, 32), ADDER_WORDS)
    cdef Py_ssize_t size = round_up(n_rows, BIT_BLOCK_ROWS) * n_words
    storage = np.zeros(size + BIT_BLOCK_ROWS, np.uint32)
    cdef Py_ssize_t offset = (-<size_t>get_data_pointer(storage) & (CACHE_LINE_BYTES - 1)) // sizeof(uint32_t)
    return storage[offset : offset + size].reshape(-1, n_words, BIT_BLOCK_ROWS)


def pack_bits(flags, bits, Py_ssize_t first_point):
    """Pack the 2-D bool array `flags` into `bits`, starting at `first_point`, which must be a multiple of 32."""
    cdef Arena arena = Arena()
    cdef MatrixView source = create_matrix_view(flags, 1, arena)
    cdef uint32_t* out = hold_bits(bits, "bits", arena)
    cdef Py_ssize_t block_stride = bits.shape[1] * BIT_BLOCK_ROWS
    cdef Py_ssize_t panel, step
    if source.kind != c"b" or source.is_sparse or source.mask:
        raise TypeError("flags must be a dense bool array without a mask")
    if first_point % 32 or not (
        0 <= first_point <= 32 * bits.shape[1] - source.n_points and source.n_rows <= len(bits) * BIT_BLOCK_ROWS
    ):
        raise ValueError(f"flags of shape {flags.shape} do not fit bits of shape {bits.shape} at point {first_point}")
    out += first_point // 32 * BIT_BLOCK_ROWS
    with nogil:
        for step in range(divide_ceil(source.n_points, 32 * BIT_PANEL_WORDS)):
            for panel in range(divide_ceil(source.n_rows, BIT_PANEL_ROWS)):
                pack_panel(
                    &source, panel * BIT_PANEL_ROWS, step * BIT_PANEL_WORDS,
                    out + panel * (BIT_PANEL_ROWS // BIT_BLOCK_ROWS) * block_stride
                    + step * BIT_PANEL_WORDS * BIT_BLOCK_ROWS,
                    block_stride
                )


cdef inline u32v count_bits_per_byte(u32v words) noexcept nogil:
    words = words - ((words >> 1) & u32_splat(0x55555555))
    words = (words & u32_splat(0x33333333)) + ((words >> 2) & u32_splat(0x33333333))
    return (words + (words >> 4)) & u32_splat(0x0F0F0F0F)


cdef inline u32v sum_bytes_per_word(u32v words) noexcept nogil:
    words = (words & u32_splat(0x00FF00FF)) + ((words >> 8) & u32_splat(0x00FF00FF))
    return (words & u32_splat(0xFFFF)) + (words >> 16)


cdef inline u32v add_carry_save(u32v* digit, u32v a, u32v b) noexcept nogil:
    """Add `a` and `b` to `digit` at each bit position, and return the carries."""
    cdef u32v parity = a ^ b
    cdef u32v carries = (a & b) | (parity & digit[0])
    digit[0] = digit[0] ^ parity
    return carries


cdef inline u32v add_four_words(u32v* digits, const uint32_t* row, const u32v* lanes) noexcept nogil:
    """Add four words of `row` AND `lanes` to the two lowest `digits`, and return the carries of weight 4."""
    cdef Py_ssize_t step = CACHE_LINE_BYTES // sizeof(u32v)
    cdef u32v first = add_carry_save(digits, u32_splat(row[0]) & lanes[0], u32_splat(row[BIT_BLOCK_ROWS]) & lanes[step])
    cdef u32v second = add_carry_save(
        digits, u32_splat(row[2 * BIT_BLOCK_ROWS]) & lanes[2 * step],
        u32_splat(row[3 * BIT_BLOCK_ROWS]) & lanes[3 * step]
    )
    return add_carry_save(digits + 1, first, second)


cdef inline u32v add_eight_words(u32v* digits, const uint32_t* row, const u32v* lanes) noexcept nogil:
    cdef u32v first = add_four_words(digits, row, lanes)
    cdef u32v second = add_four_words(digits, row + 4 * BIT_BLOCK_ROWS, lanes + 4 * CACHE_LINE_BYTES // sizeof(u32v))
    return add_carry_save(digits + 2, first, second)


cdef void add_common_bits(
    const uint32_t* row, const uint32_t* block, Py_ssize_t n_words, uint32_t* counts
) noexcept nogil:
    """Add to `counts` the number of bits that each row of `block` shares with `row`, which is one lane of a block.

    `n_words` must be a multiple of ADDER_WORDS, and at most COUNTED_WORDS. A tree of carry-save adders (Harley and
    Seal) stays in registers, and leaves one population count for every ADDER_WORDS words.
    """
    cdef u32v[4] digits  # the binary digits of a counter at each bit position
    cdef u32v first, second, sixteens, remainder, total
    cdef const u32v* lanes
    cdef const uint32_t* words
    cdef Py_ssize_t v, k
    cdef Py_ssize_t vectors_per_line = CACHE_LINE_BYTES // sizeof(u32v)
    for v in range(vectors_per_line):
        lanes = <const u32v*>block + v
        words = row
        sixteens = u32_splat(0)
        remainder = u32_splat(0)
        for k in range(4):
            digits[k] = u32_splat(0)
        for _ in range(n_words // ADDER_WORDS):
            first = add_eight_words(digits, words, lanes)
            second = add_eight_words(digits, words + 8 * BIT_BLOCK_ROWS, lanes + 8 * vectors_per_line)
            sixteens = sixteens + count_bits_per_byte(add_carry_save(&digits[3], first, second))
            words += ADDER_WORDS * BIT_BLOCK_ROWS
            lanes += ADDER_WORDS * vectors_per_line
        for k in range(4):
            remainder = remainder + remainder + count_bits_per_byte(digits[3 - k])
        memcpy(&total, <char*>counts + v * sizeof(u32v), sizeof(u32v))
        total = total + (sum_bytes_per_word(sixteens) << 4) + sum_bytes_per_word(remainder)
        memcpy(<char*>counts + v * sizeof(u32v), &total, sizeof(u32v))
