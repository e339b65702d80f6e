# Scratch memory, and validated pointers to the data of arrays.
# Python allocates the scratch memory, so that it is freed with its owner and is visible to tracemalloc.

from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize

cdef int poison_byte = -1

cdef object FLOAT64 = np.dtype(np.float64)
cdef object UINT64 = np.dtype(np.uint64)
cdef object INT64 = np.dtype(np.int64)
cdef object INT32 = np.dtype(np.int32)


def poison_memory(byte):
    """Fill all new scratch memory with `byte`, so that tests detect uninitialized reads. None disables this."""
    global poison_byte
    poison_byte = -1 if byte is None else byte


@cython.final
@cython.internal
cdef class Arena:
    """The owner of scratch memory and of input arrays, which stay valid until it is deallocated."""

    cdef list references

    def __cinit__(self):
        self.references = []

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        """Return `n_bytes` of uninitialized memory, aligned to a cache line."""
        owner = PyBytes_FromStringAndSize(NULL, n_bytes + CACHE_LINE_BYTES)
        self.references.append(owner)
        cdef char* start = PyBytes_AsString(owner)
        if poison_byte >= 0:
            memset(start, poison_byte, n_bytes + CACHE_LINE_BYTES)
        return start + (-<size_t>start & (CACHE_LINE_BYTES - 1))

    cdef void* allocate_zeros(self, Py_ssize_t n_bytes) except NULL:
        cdef char* start = <char*>self.allocate(n_bytes)
        cdef Py_ssize_t step
        cdef Py_ssize_t step_bytes = 8 * POLL_POINTS
        for step in range(divide_ceil(n_bytes, step_bytes)):  # the first touch of gigabytes takes seconds
            memset(start + step * step_bytes, 0, min(step_bytes, n_bytes - step * step_bytes))
            PyErr_CheckSignals()
        return start

    cdef void* hold_buffer(self, array, str name, dtype, Py_ssize_t length) except? NULL:
        """Keep `array` alive, and return its data as `validate_buffer` does."""
        self.references.append(array)
        return validate_buffer(array, name, dtype, length)

    cdef double* hold_doubles(self, array, str name, Py_ssize_t length) except? NULL:
        """Keep the float64 `array` alive and return its validated data, or return NULL if `array` is None."""
        return NULL if array is None else <double*>self.hold_buffer(array, name, FLOAT64, length)


cdef void* validate_buffer(array, str name, dtype, Py_ssize_t length) except? NULL:
    """Return the data of the argument `name`, which must be a C-contiguous array of `length` elements of `dtype`.

    The caller keeps `array` alive. A typed memoryview takes several times as long, which small calls would notice.
    """
    actual_dtype = array.dtype
    if actual_dtype is not dtype and actual_dtype != dtype:
        raise TypeError(f"{name} must have dtype {dtype}, got {actual_dtype}")
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef void* data = view.buf
    cdef bint is_contiguous = PyBuffer_IsContiguous(&view, c"C")
    cdef bint has_length = view.len == length * view.itemsize
    PyBuffer_Release(&view)
    if not is_contiguous:
        raise ValueError(f"{name} must be C-contiguous, got strides {array.strides}")
    if not has_length:
        raise ValueError(f"{name} must have {length} elements, got shape {array.shape}")
    return data


cdef inline double* validate_doubles(array, str name, Py_ssize_t length) except? NULL:
    return <double*>validate_buffer(array, name, FLOAT64, length)


cdef double* get_data_pointer(array) except? NULL:
    """Return the data of an output `array` that the kernel itself allocated. Arguments need `validate_buffer`."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef double* data = <double*>view.buf
    PyBuffer_Release(&view)
    return data


cdef inline void fill_doubles(double* entries, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        entries[i] = value


cdef create_filled_array(Py_ssize_t n_rows, Py_ssize_t n_columns, double value):
    """Return the equivalent of `np.full`, which adds a microsecond to small calls and is not interruptible."""
    table = np.empty((n_rows, n_columns))
    cdef double* entries = get_data_pointer(table)
    cdef Py_ssize_t step
    cdef Py_ssize_t count = n_rows * n_columns
    for step in range(divide_ceil(count, POLL_POINTS)):
        fill_doubles(entries + step * POLL_POINTS, min(count - step * POLL_POINTS, POLL_POINTS), value)
        PyErr_CheckSignals()
    return table
