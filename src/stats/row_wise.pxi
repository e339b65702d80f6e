# A kernel that solves one scalar equation per row, on any number of threads.

cdef enum:
    N_ARGUMENTS = 6  # Every formula takes this many columns.

ctypedef f64v (*Formula)(const f64v*) noexcept nogil


@cython.final
cdef class RowSolver(Kernel):
    """The formula `name`, applied to each row of `columns`. A column is a float64 vector or a scalar."""

    cdef Formula formula
    cdef (const double*)[N_ARGUMENTS] columns  # NULL for a scalar
    cdef double[N_ARGUMENTS] scalars
    cdef object results
    cdef double* out

    def __init__(self, str name, *columns):
        if name == "gaffke_margin":
            self.formula = compute_gaffke_margin
        elif name == "gaffke_pvalue":
            self.formula = compute_gaffke_pvalue
        elif name == "counting_margin":
            self.formula = compute_counting_margin
        else:
            raise KeyError(name)
        if len(columns) != N_ARGUMENTS:
            raise TypeError(f"{name} takes {N_ARGUMENTS} columns, got {len(columns)}")
        self.results = np.empty(len(columns[0]))
        self.out = get_data_pointer(self.results)
        for k, column in enumerate(columns):
            if isinstance(column, np.ndarray):
                self.columns[k] = self.arena.hold_doubles(column, "each column", len(self.results))
            else:
                self.scalars[k] = column
        self.set_work_size(len(self.results), F64_BLOCK_ROWS, 50)

    def get_result(self):
        return self.results

    cdef process_items(self, WorkerContext context):
        cdef f64v[N_ARGUMENTS] row
        cdef f64v results
        cdef Py_ssize_t k, lane, count
        for k in range(N_ARGUMENTS):
            row[k] = f64_splat(self.scalars[k])
        with nogil:
            while context.fetch_next_range():
                count = min(context.end - context.first, F64_LANES)
                for k in range(N_ARGUMENTS):
                    if self.columns[k]:
                        for lane in range(F64_LANES):  # padding lanes repeat the last row
                            (<double*>&row[k])[lane] = self.columns[k][context.first + min(lane, count - 1)]
                results = self.formula(row)
                memcpy(self.out + context.first, &results, count * sizeof(double))
                context.advance_items(F64_LANES)
