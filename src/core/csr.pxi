# Validation and slicing of CSR arrays. SciPy's slicing has a large fixed cost, visits every stored entry of the
# selected rows, and writes out of bounds if another thread rewrites the indices during the call.


def is_canonical_csr(indices, indptr, Py_ssize_t n_points):
    """Return whether `indptr` is valid for `indices`, and each row's indices increase within `range(n_points)`."""
    cdef Arena arena = Arena()
    cdef Py_ssize_t n_stored = len(indices)
    cdef Py_ssize_t n_rows = len(indptr) - 1
    cdef IndexArray points = hold_index_array(indices, "indices", n_stored, arena)
    cdef IndexArray offsets = hold_index_array(indptr, "indptr", n_rows + 1, arena)
    cdef Py_ssize_t row, first, end, k
    cdef bint is_invalid = False
    with nogil:
        for row in range(n_rows):
            first = get_index(offsets, row)
            end = get_index(offsets, row + 1)
            is_invalid |= not 0 <= first <= end <= n_stored
            if is_invalid:
                break
            if first < end:
                is_invalid |= get_index(points, first) < 0 or get_index(points, end - 1) >= n_points
            for k in range(first + 1, end):
                is_invalid |= get_index(points, k - 1) >= get_index(points, k)
    return not is_invalid


cdef inline Py_ssize_t get_stored_point(const MatrixView* source, Py_ssize_t offset) noexcept nogil:
    """Return the point of the stored entry at `offset`, clamped in case another thread rewrites the indices."""
    return min(<size_t>(get_index(source.indices, offset) - source.first_point), <size_t>(source.n_points - 1))


def densify_csr(tuple values not None):
    """Return the sparse tile `values`, as `create_matrix_view` takes it, as a dense array of the same dtype."""
    cdef Arena arena = Arena()
    cdef MatrixView source = create_matrix_view(values, 1, arena)
    dense = np.zeros((source.n_rows, source.n_points), values[0].dtype)
    cdef char* out = <char*>get_data_pointer(dense)
    with nogil:  # A constant item size lets the compiler replace memcpy with one move.
        if source.itemsize == 8:
            scatter_stored_entries(source, 8, out)
        elif source.itemsize == 4:
            scatter_stored_entries(source, 4, out)
        elif source.itemsize == 1:
            scatter_stored_entries(source, 1, out)
        else:
            scatter_stored_entries(source, source.itemsize, out)
    return dense


cdef inline void scatter_stored_entries(MatrixView source, Py_ssize_t itemsize, char* out) noexcept nogil:
    cdef IndexRange stored
    cdef Py_ssize_t row, k
    for row in range(source.n_rows if source.n_points else 0):  # the clamp needs at least one point
        stored = find_stored_range(&source, row)
        for k in range(stored.first, stored.end):
            memcpy(
                out + (row * source.n_points + get_stored_point(&source, k)) * itemsize, source.data + k * itemsize,
                itemsize
            )


def copy_csr(tuple values not None):
    """Return the `(data, indices, indptr)` of a copy of the sparse tile `values`."""
    cdef Arena arena = Arena()
    cdef MatrixView source = create_matrix_view(values, 1, arena)
    cdef IndexRange* stored = <IndexRange*>arena.allocate(source.n_rows * sizeof(IndexRange))
    indptr = np.zeros(source.n_rows + 1, np.int64)
    cdef int64_t* offsets = <int64_t*>get_data_pointer(indptr)
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(source.n_rows):
            stored[row] = find_stored_range(&source, row)
            offsets[row + 1] = offsets[row] + max(0, stored[row].end - stored[row].first)
    cdef Py_ssize_t n_stored = offsets[source.n_rows]
    data = np.empty(n_stored, values[0].dtype)
    indices = np.empty(n_stored, np.int32)
    cdef char* entries = <char*>get_data_pointer(data)
    cdef int32_t* points = <int32_t*>get_data_pointer(indices)
    cdef Py_ssize_t count
    with nogil:
        for row in range(source.n_rows):
            count = offsets[row + 1] - offsets[row]
            memcpy(
                entries + offsets[row] * source.itemsize, source.data + stored[row].first * source.itemsize,
                count * source.itemsize
            )
            for k in range(count):
                points[offsets[row] + k] = <int32_t>get_stored_point(&source, stored[row].first + k)
    # SciPy converts `indices` to the dtype of `indptr`.
    return data, indices, indptr.astype(np.int32) if n_stored < 2**31 else indptr
