# Conversion of entries of any dtype and stride to the lane type, float64 or int16.

ctypedef char bool_t
ctypedef long double long_double

ctypedef fused entry:
    bool_t
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float
    double
    long_double


cdef enum Layout:  # of the output
    ROW_MAJOR
    POINT_MAJOR
    FLAT


cdef struct Span:  # up to STAGE_POINTS points of one block of rows
    const char* base_pointer
    Py_ssize_t n_rows
    Py_ssize_t width
    Py_ssize_t row_stride
    Py_ssize_t point_stride
    const double* center
    Py_ssize_t n_full_points  # leading points at which a whole block may be loaded, even if `n_rows` is smaller
    # An entry converts to (entry * pre_scale - center * pre_scale) * post_scale, with no intermediate overflow.
    double pre_scale
    double post_scale


cdef inline void convert_entry(entry value, double center, Span span, number* out) noexcept nogil:
    cdef entry low_part
    if entry is bool_t:
        value = min(<uint8_t>value, <uint8_t>1)  # NumPy treats any nonzero byte as True
    if number is int16_t:
        out[0] = <int16_t>value
    elif entry is int64_t or entry is uint64_t:
        # Both parts convert exactly, so a large common offset cancels before any rounding.
        low_part = value % 2048
        out[0] = (
            (<double>(value - low_part) * span.pre_scale - center * span.pre_scale + <int>low_part * span.pre_scale)
            * span.post_scale
        )
    else:
        out[0] = <double>((value * span.pre_scale - center * span.pre_scale) * span.post_scale)


cdef void convert_rows(const entry* base_pointer, Span span, number* rows) noexcept nogil:
    """Fill rows[row][STAGE_POINTS]. Padding rows repeat the last row, since zeros could exceed negative sums."""
    cdef Py_ssize_t row, i
    cdef Py_ssize_t block_rows = CACHE_LINE_BYTES // sizeof(number)
    cdef Py_ssize_t step = span.point_stride // <Py_ssize_t>sizeof(entry)
    cdef const entry* source
    if step == 1:  # a separate loop, which the compiler vectorizes
        for row in range(block_rows):
            source = <const entry*>(<const char*>base_pointer + min(row, span.n_rows - 1) * span.row_stride)
            for i in range(span.width):
                convert_entry[entry, number](source[i], span.center[i], span, rows + row * STAGE_POINTS + i)
    else:  # point by point, since each point may lie in another page
        for i in range(span.width):
            for row in range(block_rows):
                source = <const entry*>(<const char*>base_pointer + min(row, span.n_rows - 1) * span.row_stride)
                prefetch(source + (i + PACK_PREFETCH_DISTANCE) * step)
                convert_entry[entry, number](source[i * step], span.center[i], span, rows + row * STAGE_POINTS + i)
    for row in range(block_rows):
        for i in range(span.width, round_up(span.width, block_rows)):
            rows[row * STAGE_POINTS + i] = 0


cdef void convert_packed(const entry* base_pointer, Span span, number* packed) noexcept nogil:
    """Fill packed[point][row] from a block whose rows are adjacent in memory. Padding rows repeat the last row."""
    cdef Py_ssize_t block_rows = CACHE_LINE_BYTES // sizeof(number)
    if span.n_rows == block_rows:  # constants, so that each loop is compiled for its own case
        convert_points[entry, number](<entry*>base_pointer, span, 0, span.width, block_rows, True, packed)
    else:
        convert_points[entry, number](<entry*>base_pointer, span, 0, span.n_full_points, span.n_rows, True, packed)
        convert_points[entry, number](
            <entry*>base_pointer, span, span.n_full_points, span.width, span.n_rows, False, packed
        )
    memset(packed + span.width * block_rows, 0, (round_up(span.width, block_rows) - span.width) * CACHE_LINE_BYTES)


cdef inline void convert_points(
    const entry* base_pointer, Span span, Py_ssize_t first, Py_ssize_t end, int n_rows, bint loads_block, number* packed
) noexcept nogil:
    """Convert the points from `first` to `end`. With `loads_block`, entries beyond `n_rows` are loaded and replaced."""
    cdef Py_ssize_t row, i
    cdef Py_ssize_t block_rows = CACHE_LINE_BYTES // sizeof(number)
    cdef number[I16_BLOCK_ROWS] converted  # a local array cannot alias the input, so the loop vectorizes
    cdef number[I16_BLOCK_ROWS] is_padding
    cdef const entry* source
    cdef double center
    cdef number last
    for row in range(block_rows):
        is_padding[row] = row >= n_rows
    for i in range(first, end):
        source = <const entry*>(<const char*>base_pointer + i * span.point_stride)
        center = span.center[i]
        # A block usually straddles two cache lines. Prefetching also keeps compilers from vectorizing across the
        # points, which is several times slower.
        prefetch_l1(<const char*>source + PACK_PREFETCH_DISTANCE * span.point_stride)
        prefetch_l1(<const char*>(source + block_rows - 1) + PACK_PREFETCH_DISTANCE * span.point_stride)
        for row in range(block_rows):
            convert_entry[entry, number](
                source[row if loads_block else min(row, n_rows - 1)], center, span, converted + row
            )
        convert_entry[entry, number](source[n_rows - 1], center, span, &last)
        for row in range(block_rows):
            packed[i * block_rows + row] = last if is_padding[row] != 0 else converted[row]


cdef inline void convert_flat(const entry* first, Span span, number* out) noexcept nogil:
    """Convert contiguous entries without centering: the stored entries of a sparse row."""
    cdef Py_ssize_t i
    for i in range(span.width):
        convert_entry[entry, number](first[i], 0, span, out + i)


cdef inline void convert_to_layout(const entry* base_pointer, Span span, Layout layout, number* out) noexcept nogil:
    if layout == POINT_MAJOR:
        convert_packed[entry, number](<entry*>base_pointer, span, out)
    elif layout == ROW_MAJOR:
        convert_rows[entry, number](<entry*>base_pointer, span, out)
    elif number is double:
        convert_flat[entry, number](<entry*>base_pointer, span, out)


cdef inline void convert_span(char kind, Py_ssize_t itemsize, Span span, Layout layout, number* out) noexcept nogil:
    """Convert `span`, whose dtype has `kind` and `itemsize`.

    Int16 output requires bytes, and is not centered or scaled.
    """
    if kind == c"b":
        convert_to_layout[bool_t, number](<bool_t*>span.base_pointer, span, layout, out)
    elif itemsize == 1 and kind == c"i":
        convert_to_layout[int8_t, number](<int8_t*>span.base_pointer, span, layout, out)
    elif itemsize == 1:
        convert_to_layout[uint8_t, number](<uint8_t*>span.base_pointer, span, layout, out)
    elif number is double:
        if kind == c"f" and itemsize == 8:
            convert_to_layout[double, number](<double*>span.base_pointer, span, layout, out)
        elif kind == c"f" and itemsize == 4:
            convert_to_layout[float, number](<float*>span.base_pointer, span, layout, out)
        elif kind == c"f":
            convert_to_layout[long_double, number](<long_double*>span.base_pointer, span, layout, out)
        elif kind == c"i" and itemsize == 2:
            convert_to_layout[int16_t, number](<int16_t*>span.base_pointer, span, layout, out)
        elif kind == c"i" and itemsize == 4:
            convert_to_layout[int32_t, number](<int32_t*>span.base_pointer, span, layout, out)
        elif kind == c"i":
            convert_to_layout[int64_t, number](<int64_t*>span.base_pointer, span, layout, out)
        elif itemsize == 2:
            convert_to_layout[uint16_t, number](<uint16_t*>span.base_pointer, span, layout, out)
        elif itemsize == 4:
            convert_to_layout[uint32_t, number](<uint32_t*>span.base_pointer, span, layout, out)
        else:
            convert_to_layout[uint64_t, number](<uint64_t*>span.base_pointer, span, layout, out)
