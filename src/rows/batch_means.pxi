# Sums over blocks of consecutive points of a time series, for the method of batch means.


def sum_blocks(scores, counts, n_blocks, Py_ssize_t width, floors):
    """Split the `counts` non-NaN entries of each row of `scores` into `n_blocks` time blocks of nearly equal length.

    Return each block's sum divided by the mean block length, padded with NaN to `width`, and each row's correlation
    between adjacent blocks. A row whose sums are all at most `floors[row]` in magnitude becomes zeros.
    """
    cdef Py_ssize_t row, k, count, n_row_blocks, scaled_position, end
    cdef Py_ssize_t n_rows = scores.shape[0]
    cdef Py_ssize_t n_points = scores.shape[1]
    sums = np.empty((n_rows, width))
    correlations = np.zeros(n_rows)
    cdef const double* entries
    cdef const double* first_entry = validate_doubles(scores, "scores", n_rows * n_points)
    cdef const double* row_counts = validate_doubles(counts, "counts", n_rows)
    cdef const double* row_blocks = validate_doubles(n_blocks, "n_blocks", n_rows)
    cdef const double* row_floors = validate_doubles(floors, "floors", n_rows)
    cdef double* out = get_data_pointer(sums)
    cdef double* rho = get_data_pointer(correlations)
    cdef double total, previous, max_abs, squares, products, factor
    cdef bint is_present
    for row in range(n_rows):
        if not (0 <= row_counts[row] <= n_points and 0 <= row_blocks[row] < width + 1):
            raise ValueError(
                f"counts must be between 0 and {n_points}, and n_blocks between 0 and {width}, "
                f"got {row_counts[row]} and {row_blocks[row]} in row {row}"
            )
    with nogil:
        for row in range(n_rows):
            entries = first_entry + row * n_points
            count = <Py_ssize_t>row_counts[row]
            n_row_blocks = <int>row_blocks[row]
            factor = n_row_blocks / <double>count
            scaled_position = 0
            end = 0
            previous = max_abs = squares = products = 0
            for k in range(n_row_blocks):
                total = 0
                end = end + count  # point i is in block floor(i * n_row_blocks / count)
                while scaled_position < end:
                    is_present = entries[0] == entries[0]
                    total = total + (entries[0] if is_present else 0)
                    scaled_position = scaled_position + is_present * n_row_blocks
                    entries += 1
                out[k] = total = total * factor
                max_abs = max(max_abs, fabs(total))
                squares = squares + total * total
                products = products + total * previous
                previous = total
            fill_doubles(out + n_row_blocks, width - n_row_blocks, NAN)
            if max_abs > row_floors[row]:
                rho[row] = products / squares
            else:
                fill_doubles(out, n_row_blocks, 0)
            out += width
    return sums, correlations
