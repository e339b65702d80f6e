# Sums of log cosh along rows: the logarithm of E exp(sigma.row).

cdef enum:
    COSH_TERMS = 11  # In the Taylor series, the next term is below 3e-17 for arguments up to 2...
    FEW_COSH_TERMS = 7  # ...and after this many, for arguments up to 0.6.
    COSH_VECTORS = 4  # Vectors evaluated at once, to hide the latency of Horner's rule.

cdef double[COSH_TERMS + 1] COSH_SERIES = 1 / np.append(1, np.cumprod(np.arange(1.0, 2 * COSH_TERMS + 1)))[::2]


cdef inline double sum_log_cosh_series(const f64v* row, Py_ssize_t width, double rate, int n_terms) noexcept nogil:
    """Return the sum of log cosh, with arguments clipped to 2. A product of polynomials needs only one logarithm."""
    cdef f64v[COSH_VECTORS] squares, series
    cdef f64v product = f64_splat(1)
    cdef double total = 1
    cdef Py_ssize_t step, v, k
    for step in range(divide_ceil(width, COSH_VECTORS * F64_LANES)):
        for v in range(COSH_VECTORS):
            squares[v] = row[step * COSH_VECTORS + v] * rate
            squares[v] = squares[v] * squares[v]
            if n_terms == COSH_TERMS:
                squares[v] = vec_min(squares[v], f64_splat(4))
            series[v] = f64_splat(COSH_SERIES[n_terms])
        for k in range(n_terms):
            for v in range(COSH_VECTORS):
                series[v] = series[v] * squares[v] + COSH_SERIES[n_terms - 1 - k]
        for v in range(1, COSH_VECTORS):
            series[0] *= series[v]
        product *= series[0]
    for k in range(F64_LANES):
        total *= f64_extract(product, k)
    return log(total)


cdef double sum_log_cosh(const double* row, Py_ssize_t width, double rate, double max_abs) noexcept nogil:
    """Sum log cosh(rate * entry) over up to STAGE_POINTS zero-padded entries of magnitude <= `max_abs`."""
    if max_abs * rate <= 0.6:
        return sum_log_cosh_series(<const f64v*>row, width, rate, FEW_COSH_TERMS)
    cdef double magnitude
    cdef double total = sum_log_cosh_series(<const f64v*>row, width, rate, COSH_TERMS)
    cdef Py_ssize_t i
    if max_abs * rate > 2:
        for i in range(width):
            magnitude = fabs(row[i] * rate)
            if magnitude > 2:
                total += magnitude + log1p(exp(-2 * magnitude)) - (2 + log1p(exp(-4.0)))
    return total


@cython.final
cdef class LogCosh(EvenFunctionSums):
    """The sums of log cosh(rate * x) for each of `rates`, in the rows where the bool array `is_selected` is true."""

    cdef const double* rates

    def __init__(self, values, center, center_residual, double scale, rates, is_selected=None):
        self.rates = self.arena.hold_doubles(rates, "rates", len(rates))
        self.initialize_sums(values, center, center_residual, scale, len(rates), 0.3 * len(rates))
        if is_selected is not None:
            self.is_selected = <uint8_t*>self.arena.hold_buffer(
                is_selected, "is_selected", np.dtype(bool), self.source.n_rows
            )

    cdef void add_terms(
        self, double* entries, Py_ssize_t width, double sign, double* out, Py_ssize_t step
    ) noexcept nogil:
        cdef f64v magnitudes = f64_splat(0)
        cdef Py_ssize_t k
        fill_doubles(entries + width, round_up(width, COSH_VECTORS * F64_LANES) - width, 0)
        for k in range(divide_ceil(width, F64_LANES)):
            magnitudes = vec_max(magnitudes, f64_abs((<f64v*>entries)[k]))
        for k in range(self.n_sums):
            out[k * step] += sign * sum_log_cosh(entries, width, self.rates[k], f64_reduce_max(magnitudes))
