# The loops of the Monte Carlo interval, whose draws come in independent groups.
# See "The Monte Carlo error" in docs/proofs.md.


def compute_group_moments(draws, double mean, double scale):
    """Return each group's count, sum and sum of squared deviations of `(draws - mean) / scale`. No group is empty."""
    cdef const double* entries = validate_doubles(draws, "draws", len(draws))
    cdef Py_ssize_t group, count, k, first
    cdef Py_ssize_t n_draws = len(draws)
    cdef Py_ssize_t n_groups = n_draws // ROUND_DRAWS * GROUPS + min(n_draws % ROUND_DRAWS, GROUPS)
    table = np.empty((3, n_groups))
    cdef double* out = get_data_pointer(table)
    cdef double[GROUP_DRAWS] scaled
    cdef double total, square
    with nogil:
        for group in range(n_groups):
            first = group // GROUPS * ROUND_DRAWS + group % GROUPS
            count = min(divide_ceil(n_draws - first, GROUPS), GROUP_DRAWS)
            total = 0
            square = 0
            for k in range(count):
                scaled[k] = (entries[first + k * GROUPS] / 2 - mean / 2) / scale * 2
                total += scaled[k]
            for k in range(count):
                square += (scaled[k] - total / count) * (scaled[k] - total / count)
            out[group] = count
            out[n_groups + group] = total
            out[2 * n_groups + group] = square
    return table


def solve_catoni_interval(sums, counts, double variance, double alpha, double planned_draws):
    """Return limits for x, from independent `sums` with means `counts * x` and variances <= `counts * variance`.

    The limits are tuned for `planned_draws` or, if that is 0, for the sum of `counts`.
    """
    cdef const double* totals = validate_doubles(sums, "sums", len(sums))
    cdef const double* group_counts = validate_doubles(counts, "counts", len(sums))
    cdef Py_ssize_t group
    cdef Py_ssize_t n_groups = len(sums)
    cdef double n_draws = 0
    cdef double max_count = 0
    cdef double total = 0
    cdef double target = -log(alpha)
    for group in range(n_groups):
        n_draws = n_draws + group_counts[group]
        max_count = max(max_count, group_counts[group])
        total = total + totals[group]
    cdef double rate = target / (planned_draws or n_draws)
    cdef double bet = rate * (0.5 + rate * max_count)
    for group in range(n_groups):
        target += log1p(17.0 / 16 * bet * group_counts[group])
    return (
        -solve_catoni_limit(totals, group_counts, n_groups, -1, sqrt(bet / variance), target, -total / n_draws),
        solve_catoni_limit(totals, group_counts, n_groups, 1, sqrt(bet / variance), target, total / n_draws),
    )


cdef double solve_catoni_limit(
    const double* sums, const double* counts, Py_ssize_t n_groups, int sign, double steepness, double target, double x
) noexcept nogil:
    """Return Catoni's upper limit for `sign * sums`.

    The equation is concave, so Newton's method ascends from the mean `x`.
    """
    cdef double left_side, slope, y, clipped, step
    cdef Py_ssize_t group
    while True:
        left_side = slope = 0
        for group in range(n_groups):
            y = steepness * (counts[group] * x - sign * sums[group])
            clipped = max(y, -0.5)
            left_side = left_side + log1p(clipped) + 2 * (y - clipped)
            slope = slope + counts[group] / (1 + clipped)
        step = (target - 2 * left_side) / (2 * steepness * slope)
        x += max(step, 0.0)
        if not step > 1e-14 * fabs(x):
            return x
