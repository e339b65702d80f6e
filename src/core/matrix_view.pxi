# A view of a dense or sparse tile in the user's memory.

cdef double[STAGE_POINTS] ZERO_CENTER


cdef struct IndexArray:  # `indptr` or `indices` of a CSR matrix
    const char* first
    bint is_int64


cdef struct MatrixView:  # an entry is read as (entry - center) * scale
    const char* data
    char kind  # NumPy's dtype.kind
    Py_ssize_t itemsize
    Py_ssize_t n_rows
    Py_ssize_t n_points
    Py_ssize_t row_stride  # in bytes or, for a sparse view, in elements of `indptr`
    Py_ssize_t point_stride
    double mean_row_entries  # mean number of stored entries per row
    double scale
    const double* center  # n_points, or NULL
    # n_points, or NULL: the part of the center that readers do not subtract, already scaled.
    const double* center_residual

    const uint8_t* mask  # or NULL. Masked entries are read as NaN
    Py_ssize_t mask_row_stride
    Py_ssize_t mask_point_stride

    bint is_sparse
    IndexArray indptr
    IndexArray indices
    Py_ssize_t first_point  # the column index of point 0
    const int32_t* densified  # points whose implicit zeros are read as stored entries; only these are centered
    Py_ssize_t n_densified


cdef struct IndexRange:  # a half-open range of stored entries
    Py_ssize_t first
    Py_ssize_t end


cdef IndexArray hold_index_array(array, str name, Py_ssize_t length, Arena arena) except *:
    """Return a view of `array`, which must have `length` int32 or int64 elements. `arena` keeps it alive."""
    cdef bint is_int64 = array.itemsize == 8
    return IndexArray(<char*>arena.hold_buffer(array, name, INT64 if is_int64 else INT32, length), is_int64)


cdef validate_sparse_ranges(IndexArray indptr, Py_ssize_t n_rows, Py_ssize_t n_stored, rows, points):
    """Raise ValueError unless `rows` and `points` are valid for a CSR matrix with `n_rows` and `n_stored` entries.

    This takes constant time. The input layer has checked that `indptr` and each row's indices are sorted.
    """
    if not rows or rows.step < 1 or rows.start < 0 or rows[len(rows) - 1] >= n_rows:
        raise ValueError(f"rows must be a nonempty, increasing range within range({n_rows}), got {rows}")
    if points.start < 0 or points.step != 1:
        raise ValueError(f"points must be a range with start >= 0 and step 1, got {points}")
    if get_index(indptr, n_rows) > n_stored:
        raise ValueError(f"indptr[-1] must be <= len(data) = {n_stored}, got {get_index(indptr, n_rows)}")


cdef MatrixView create_matrix_view(values, double scale, Arena arena) except *:
    """Return a view of `values`, which `arena` keeps alive.

    `values` is a 2-D array, possibly masked, or (data, indices, indptr, rows, points): a CSR matrix with sorted
    indices, and the ranges to read.
    """
    cdef MatrixView source
    cdef Py_buffer view
    memset(&source, 0, sizeof(MatrixView))
    source.scale = scale
    source.is_sparse = isinstance(values, tuple)
    if source.is_sparse:
        values, indices, indptr, rows, points = values
        source.indptr = hold_index_array(indptr, "indptr", len(indptr), arena)
        source.indices = hold_index_array(indices, "indices", len(values), arena)
        source.data = <char*>arena.hold_buffer(values, "data", values.dtype, len(values))
        validate_sparse_ranges(source.indptr, len(indptr) - 1, len(values), rows, points)
        source.indptr.first += <Py_ssize_t>rows.start * (8 if source.indptr.is_int64 else 4)
        source.itemsize = values.itemsize
        source.n_rows = len(rows)
        source.row_stride = rows.step
        source.n_points = len(points)
        source.first_point = points.start
        source.mean_row_entries = min(<double>len(values) / (len(indptr) - 1), <double>source.n_points)
    else:
        arena.references.append(values)
        PyObject_GetBuffer(values, &view, PyBUF_STRIDES)
        if view.ndim != 2 or (view.shape[1] > 1 and view.strides[1] % view.itemsize):
            PyBuffer_Release(&view)
            raise ValueError(
                f"values must be 2-D with strides of whole elements, got shape {values.shape}, strides {values.strides}"
            )
        source.data = <char*>view.buf
        source.itemsize = view.itemsize
        source.n_rows = view.shape[0]
        source.row_stride = view.strides[0]
        source.n_points = view.shape[1]
        source.point_stride = view.strides[1]
        source.mean_row_entries = source.n_points
        PyBuffer_Release(&view)
        if type(values) is not np.ndarray and hasattr(values, "mask"):
            if values.mask.shape != values.shape:
                raise ValueError(f"values.mask must have shape {values.shape}, got {values.mask.shape}")
            PyObject_GetBuffer(values.mask, &view, PyBUF_STRIDES)
            source.mask = <uint8_t*>view.buf
            source.mask_row_stride = view.strides[0]
            source.mask_point_stride = view.strides[1]
            PyBuffer_Release(&view)
    dtype = values.dtype
    source.kind = ord(dtype.kind)
    cdef bint is_supported = source.kind in (c"b", c"i", c"u") or (source.kind == c"f" and source.itemsize >= 4)
    if not (is_supported and dtype.isnative):
        raise TypeError(f"values must have a native bool, integer or float dtype other than float16, got {dtype}")
    return source


cdef inline Span get_span(MatrixView source, Py_ssize_t row, Py_ssize_t point, Py_ssize_t width) noexcept nogil:
    cdef const double* center = source.center + point if source.center else &ZERO_CENTER[0]
    return Span(
        base_pointer=source.data + row * source.row_stride + point * source.point_stride,
        n_rows=1,
        width=width,
        row_stride=source.row_stride,
        point_stride=source.point_stride,
        center=center,
        n_full_points=width,
        pre_scale=min(source.scale, 1.0),
        post_scale=max(source.scale, 1.0),
    )


cdef inline Py_ssize_t get_index(IndexArray array, Py_ssize_t index) noexcept nogil:
    return (<const int64_t*>array.first)[index] if array.is_int64 else (<const int32_t*>array.first)[index]


cdef inline Py_ssize_t find_lower_bound(IndexArray array, IndexRange bounds, Py_ssize_t value) noexcept nogil:
    """Return the first index in `bounds` at which the sorted `array` is >= `value`, or `bounds.end`."""
    cdef Py_ssize_t middle
    if bounds.first == bounds.end or get_index(array, bounds.first) >= value:
        return bounds.first
    if get_index(array, bounds.end - 1) < value:
        return bounds.end
    while bounds.first < bounds.end:
        middle = (bounds.first + bounds.end) // 2
        if get_index(array, middle) < value:
            bounds.first = middle + 1
        else:
            bounds.end = middle
    return bounds.first


cdef inline IndexRange find_stored_range(const MatrixView* source, Py_ssize_t row) noexcept nogil:
    """Return the range of the stored entries of `row` that lie within the points of `source`."""
    cdef Py_ssize_t index = row * source.row_stride
    cdef IndexRange stored_range = IndexRange(get_index(source.indptr, index), get_index(source.indptr, index + 1))
    stored_range.first = find_lower_bound(source.indices, stored_range, source.first_point)
    stored_range.end = find_lower_bound(source.indices, stored_range, source.first_point + source.n_points)
    return stored_range
