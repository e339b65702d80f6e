# The lag-1 autocorrelation check. It runs inside every call of `complexity`, so the usual block takes two short passes.
#
# `packed` holds one block of rows: F64V_PER_LINE vectors for each checked point, segment after segment. Points are
# adjacent only within a segment. NaN marks a missing value, and the points on either side of it are adjacent.

cdef struct Segments:
    Py_ssize_t count
    Py_ssize_t length


cdef struct Clipping:  # Entry x of each lane becomes min(max(x, low), high) - mean.
    f64v mean
    f64v low
    f64v high
    f64v n_points


def find_autocorrelated_row(
    values, baseline, Py_ssize_t n_segments, Py_ssize_t segment_length, double min_score, double min_correlation
):
    """Return the index and correlation of the first row of `values - baseline` that exceeds both thresholds, or None.

    The check reads `n_segments` evenly spaced segments of `segment_length` points. Each row is centered, clipped to one
    standard deviation and centered again. With z the result and p the products of adjacent z, the score is
    sum(p) / sqrt(sum(p^2)) and the correlation is sum(p) / sum(z^2).
    """
    cdef Arena arena = Arena()
    cdef MatrixView source = create_matrix_view(values, 1, arena)
    if not 0 < segment_length <= source.n_points:
        raise ValueError(f"segment_length must be between 1 and {source.n_points}, got {segment_length}")
    if n_segments < 1:
        raise ValueError(f"n_segments must be >= 1, got {n_segments}")
    source.center = arena.hold_doubles(baseline, "baseline", source.n_points)
    cdef DenseReader reader = DenseReader.create(source, False)
    cdef Segments segments = Segments(n_segments, segment_length)
    cdef f64v* packed = <f64v*>arena.allocate((n_segments * segment_length + STAGE_POINTS) * CACHE_LINE_BYTES)
    cdef double[F64_BLOCK_ROWS] scores, correlations
    cdef Py_ssize_t first_row, row
    for first_row in range(0, source.n_rows, F64_BLOCK_ROWS):
        with nogil:
            pack_segments(reader, first_row, segments, packed)
            score_packed_block(packed, segments, min_correlation, scores, correlations)
        for row in range(reader.count_block_rows(first_row)):
            if scores[row] > min_score and correlations[row] > min_correlation:
                return first_row + row, correlations[row]
    return None


cdef void pack_segments(DenseReader reader, Py_ssize_t first_row, Segments segments, f64v* packed) noexcept nogil:
    """Pack the segments of one block. Points staged beyond a segment's end are overwritten by the next segment."""
    cdef Py_ssize_t segment, start, step
    for segment in range(segments.count):
        start = segment * (reader.n_points - segments.length) // max(segments.count - 1, 1)
        for step in range(divide_ceil(segments.length, STAGE_POINTS)):
            reader.stage_into(
                first_row, start + step * STAGE_POINTS, reader.rows,
                packed + (segment * segments.length + step * STAGE_POINTS) * F64V_PER_LINE, False, True,
            )


cdef void score_packed_block(
    f64v* packed, Segments segments, double min_correlation, double* scores, double* correlations
) noexcept nogil:
    """Write each row's score and correlation, or zeros if no row of the block can exceed `min_correlation`."""
    cdef Clipping[F64V_PER_LINE] clipping
    cdef f64v[F64V_PER_LINE] clipped_means
    cdef Py_ssize_t n_points = segments.count * segments.length
    cdef bint may_exceed
    if find_clipping(packed, n_points, False, clipping):
        may_exceed = can_exceed_correlation(packed, segments, False, clipping, min_correlation, clipped_means)
    else:
        normalize_lanes(packed, n_points)
        find_clipping(packed, n_points, True, clipping)
        may_exceed = can_exceed_correlation(packed, segments, True, clipping, min_correlation, clipped_means)
    if may_exceed:
        compute_lag_statistics(packed, segments, clipping, clipped_means, scores, correlations)
    else:
        fill_doubles(scores, F64_BLOCK_ROWS, 0)
        fill_doubles(correlations, F64_BLOCK_ROWS, 0)


cdef inline bint find_clipping(
    const f64v* packed, Py_ssize_t n_points, bint is_normalized, Clipping* clipping
) noexcept nogil:
    """Find each row's mean and standard deviation. Return False if the rows must be normalized first.

    That is the case for NaN, for squares that overflow or underflow, and for constant rows, which look like underflow.
    """
    cdef f64v zero = f64_splat(0)
    cdef f64v shifted, mean, sd
    cdef f64v[F64V_PER_LINE] shift, sums, squares, counts
    cdef Py_ssize_t i, v
    for v in range(F64V_PER_LINE):
        shift[v] = zero if is_normalized else packed[v]  # without it, a large offset would cancel the variance
        counts[v] = f64_splat(0 if is_normalized else n_points)
        sums[v] = zero
        squares[v] = zero
    for i in range(n_points):
        for v in range(F64V_PER_LINE):
            shifted = packed[i * F64V_PER_LINE + v] - shift[v]
            if is_normalized:
                counts[v] = counts[v] + f64_select_eq(shifted, shifted, f64_splat(1), zero)
                shifted = f64_replace_nan(shifted, zero)
            sums[v] = sums[v] + shifted
            squares[v] = squares[v] + shifted * shifted
    cdef bint is_in_range = True
    for v in range(F64V_PER_LINE):
        mean = sums[v] / counts[v]
        sd = squares[v] / counts[v] - mean * mean
        for i in range(F64_LANES):
            is_in_range &= 1 / MAX_MAGNITUDE < f64_extract(sd, i) < MAX_MAGNITUDE  # the score sums fourth powers
            (<double*>&sd)[i] = sqrt(f64_extract(sd, i))
        mean = mean + shift[v]
        clipping[v] = Clipping(mean, mean - sd, mean + sd, counts[v])
    return is_in_range


cdef void normalize_lanes(f64v* packed, Py_ssize_t n_points) noexcept nogil:
    """Map the range of each row to [-1, 1]. A constant row becomes NaN."""
    cdef f64v low, high, middle, radius
    cdef Py_ssize_t i, v
    for v in range(F64V_PER_LINE):
        low = f64_splat(INFINITY)
        high = f64_splat(-INFINITY)
        for i in range(n_points):
            low = vec_min(packed[i * F64V_PER_LINE + v], low)
            high = vec_max(packed[i * F64V_PER_LINE + v], high)
        middle = low * f64_splat(0.5) + high * f64_splat(0.5)
        radius = high * f64_splat(0.5) - low * f64_splat(0.5)
        for i in range(n_points):
            packed[i * F64V_PER_LINE + v] = (packed[i * F64V_PER_LINE + v] - middle) / radius


cdef inline f64v clip_entries(f64v entries, const Clipping* clipping) noexcept nogil:
    """Clip and center `entries`. NaN stays NaN."""
    return vec_min(clipping.high, vec_max(clipping.low, entries)) - clipping.mean


cdef inline bint can_exceed_correlation(
    const f64v* packed, Segments segments, bint allow_missing, const Clipping* clipping, double min_correlation,
    f64v* clipped_means,
) noexcept nogil:
    """Write the means of the clipped rows, and return whether any row's correlation may exceed `min_correlation`.

    Centering n clipped entries at their mean u subtracts n u^2 from the sums of squares and of products. The first and
    last entry of a segment, which have one neighbor each, add at most |u| standard deviations each to the products.
    """
    cdef f64v zero = f64_splat(0)
    cdef f64v clipped, centering, excess
    cdef f64v[F64V_PER_LINE] sums, squares, products, previous
    cdef Py_ssize_t i, v
    for v in range(F64V_PER_LINE):
        sums[v] = zero
        squares[v] = zero
        products[v] = zero
    for _ in range(segments.count):
        for v in range(F64V_PER_LINE):
            previous[v] = zero
        for i in range(segments.length):
            for v in range(F64V_PER_LINE):
                clipped = clip_entries(packed[i * F64V_PER_LINE + v], &clipping[v])
                if allow_missing:
                    products[v] = products[v] + f64_replace_nan(clipped, zero) * previous[v]
                    previous[v] = f64_replace_nan(clipped, previous[v])
                    clipped = f64_replace_nan(clipped, zero)
                else:
                    products[v] = products[v] + clipped * previous[v]
                    previous[v] = clipped
                sums[v] = sums[v] + clipped
                squares[v] = squares[v] + clipped * clipped
        packed += segments.length * F64V_PER_LINE
    cdef bint can_exceed = False
    for v in range(F64V_PER_LINE):
        clipped_means[v] = sums[v] / clipping[v].n_points
        centering = sums[v] * clipped_means[v]
        excess = products[v] - centering - f64_splat(min_correlation) * (squares[v] - centering)
        excess = excess + f64_splat(segments.count) * f64_abs(clipped_means[v]) * (clipping[v].high - clipping[v].low)
        can_exceed |= f64_reduce_max(f64_replace_nan(excess, zero)) > 0
    return can_exceed


cdef void compute_lag_statistics(
    const f64v* packed, Segments segments, const Clipping* clipping, const f64v* clipped_means, double* scores,
    double* correlations,
) noexcept nogil:
    cdef f64v zero = f64_splat(0)
    cdef f64v centered, product, previous, products, squared_products, squares
    cdef Py_ssize_t v, segment, i
    for v in range(F64V_PER_LINE):
        products = zero
        squared_products = zero
        squares = zero
        for segment in range(segments.count):
            previous = zero
            for i in range(segment * segments.length, (segment + 1) * segments.length):
                centered = clip_entries(packed[i * F64V_PER_LINE + v], &clipping[v]) - clipped_means[v]
                product = f64_replace_nan(centered, zero) * previous
                previous = f64_replace_nan(centered, previous)
                products = products + product
                squared_products = squared_products + product * product
                squares = squares + f64_replace_nan(centered * centered, zero)
        for i in range(F64_LANES):
            scores[v * F64_LANES + i] = f64_extract(products, i) / sqrt(f64_extract(squared_products, i))
            correlations[v * F64_LANES + i] = f64_extract(products, i) / f64_extract(squares, i)
