"""Reference implementations of the manual's formulas in mpmath, which share no code with radc.

The tests' golden values come from these functions. Single letters are the symbols of the manual: `m` is the number of
points, `c` the width of the value range, and `r` the empirical complexity unless it is assigned locally.
"""

import itertools

import mpmath
from mpmath import exp, log, mpf, sqrt

mpmath.mp.dps = 30


def find_root(function, low, high):
    """Return the root of `function` by bisection. It must change sign once between `low` and `high`."""
    low, high = mpf(low), mpf(high)
    is_increasing = function(high) > 0
    for _ in range(75):
        middle = (low + high) / 2
        low, high = (low, middle) if (function(middle) > 0) == is_increasing else (middle, high)
    return (low + high) / 2


def to_floats(*numbers):
    return [float(number) for number in numbers]


def compute_moments(row):
    """Return the mean and the second and third central moments of `row`."""
    row = [mpf(float(x)) for x in row]
    mean = mpmath.fsum(row) / len(row)
    return mean, *(mpmath.fsum((x - mean) ** power for x in row) / len(row) for power in (2, 3))


def compute_complexity(rows, absolute=False, offsets=None):
    """Return the empirical Rademacher complexity of `rows`, by enumerating all sign vectors."""
    m, total = len(rows[0]), 0
    for signs in itertools.product((-1, 1), repeat=m):
        means = [mpmath.fdot(signs, map(float, row)) / m for row in rows]
        total += max((abs(t) if absolute else t) + o for t, o in zip(means, offsets or [0] * len(rows), strict=True))
    return total / 2**m


def compute_massart_bound(rows, absolute):
    """Return the log-cosh form of Massart's bound on the complexity of `rows`."""
    m, rows = len(rows[0]), [[mpf(float(x)) for x in row] for row in rows]
    center = [0 if absolute else sum(column) / len(rows) for column in zip(*rows, strict=True)]

    def evaluate_bound(s):
        products = (
            mpmath.fprod(mpmath.cosh(s * (x - u) / m) for x, u in zip(row, center, strict=True)) for row in rows
        )
        return log((1 + absolute) * sum(products)) / s

    return evaluate_bound(find_root(lambda s: mpmath.diff(evaluate_bound, s), 0.1, 200))


def compute_catoni_upper_limit(sums, counts, v, alpha, planned_draw_count=None):
    """Return the upper confidence limit for x, given `sums` with means `counts * x` and variances <= `counts * v`."""
    r = log(1 / mpf(alpha)) / (planned_draw_count or sum(counts))
    k = r * (mpf(1) / 2 + r * max(counts))

    def compute_residual(x):
        ys = (sqrt(k / v) * (count * x - total) for total, count in zip(sums, counts, strict=True))
        left = 2 * sum(log(1 + y) if y >= -0.5 else 2 * y + 1 - log(2) for y in ys)
        return left - log(1 / mpf(alpha)) - sum(log(1 + 17 * k * count / 16) for count in counts)

    return find_root(compute_residual, -1000, 1000)


def compute_catoni_interval(sums, *arguments):
    """Return both confidence limits. `arguments` are passed to `compute_catoni_upper_limit`."""
    return -compute_catoni_upper_limit([-total for total in sums], *arguments), compute_catoni_upper_limit(
        sums, *arguments
    )


def compute_monte_carlo_interval(draws, s2, alpha, planned_draw_count=None):
    """Return the confidence interval for the mean of grouped `draws` with variance proxy `s2`."""
    groups = {}
    for t, draw in enumerate(draws):
        groups.setdefault(8 * (t // 2048) + t % 8, []).append(draw)
    counts, sums = [len(group) for group in groups.values()], [mpmath.fsum(group) for group in groups.values()]
    min_variance, variances = 2 * s2 * sqrt(log(20 / mpf(alpha)) / (planned_draw_count or len(draws))), [s2 / 2]
    if min_variance < s2 / 2 and max(counts) > 1:
        squares = [len(group) * compute_moments(group)[1] for group in groups.values()]
        variance_interval = compute_catoni_interval(
            squares, [count - 1 for count in counts], 4 * s2**2, alpha / 20, planned_draw_count
        )
        variances = [min(max(v, min_variance), s2 / 2) for v in variance_interval]
    lows, highs = zip(
        *(compute_catoni_interval(sums, counts, v, 0.9 * alpha, planned_draw_count) for v in variances), strict=True
    )
    return min(lows), max(highs)


def compute_true_complexity_interval(r, beta, c, m, alpha):
    """Return the confidence interval for the true complexity, given the self-bounding constant `beta`."""
    radius, divergence_bound = min(beta, c) * sqrt(log(1 / mpf(alpha)) / (2 * m)), beta * log(1 / mpf(alpha)) / m
    low, high = (
        find_root(lambda u: u - r + r * log(r / u) - divergence_bound, r, bracket_limit)
        for bracket_limit in (1e-20, 100)
    )
    return max(r - radius, low), min(r + radius, high)


def compute_variance_bound(variance, c, m, alpha):
    """Return an upper confidence limit for the maximum true variance, given the maximum sample `variance`."""
    p = 2 * mpf(variance) * m / ((m - 1) * c**2)
    if p >= 0.5:
        return mpf(c) ** 2 / 4
    q = find_root(
        lambda q: p * log(p / q) + (1 - p) * log((1 - p) / (1 - q)) - log(1 / mpf(alpha)) / (m // 2), p, 0.9999
    )
    return c**2 * min(0.25, q / 2)


def compute_rademacher_bound(r, variance, c, m, delta, sides=2):
    _, r1 = compute_true_complexity_interval(r, c / 2, c, m, 0.3 * delta)
    v, rate = compute_variance_bound(variance, c, m, 0.05 * delta), log(sides / mpf(0.6 * delta)) / m
    return min(c, 2 * r1 + min(sqrt(2 * (v + 4 * c * r1) * rate) + c * rate / 3, c * sqrt(rate / 2)))


def compute_mcdiarmid_bound(r, c, m, delta):
    return 2 * r + 3 * c * sqrt(log(2 / mpf(0.9 * delta)) / (2 * m))


def compute_excess_risk_bound(r, c, m, delta):
    return 2 * r + 3 * c * sqrt(log(1 / mpf(0.9 * delta)) / (2 * m))


def compute_binomial_sf(n_successes, m, probability):
    """Return P(X >= `n_successes`) for X ~ Binomial(`m`, `probability`)."""
    probability = mpf(probability)
    return mpmath.fsum(
        mpmath.binomial(m, k) * probability**k * (1 - probability) ** (m - k) for k in range(n_successes, m + 1)
    )


def compute_clopper_pearson_interval(n_successes, m, alpha):
    """Return the interval for `n_successes` in `m` trials. Both limits use the lower tail, which has fewer terms."""
    low = (
        find_root(lambda p: 1 - compute_binomial_sf(m - n_successes + 1, m, 1 - p) - alpha, 0, 1) if n_successes else 0
    )
    return low, find_root(
        lambda p: compute_binomial_sf(m - n_successes, m, 1 - p) - alpha, 0, 1
    ) if n_successes < m else 1


def _build_gaffke_tilt(row, limit, effective_size=None):
    """Return the mean of `row`, and a function that maps ln s to the margin e and the p-value bound P."""
    m, (mean, v, m3) = effective_size or len(row), compute_moments(row)
    low, high, b = float(min(row)) - mean, float(max(row)) - mean, limit - mean
    q = -low * high - v
    if q <= 1e-9 * -low * high:
        x, low_mass = 0, high / (high - low) if high > low else 1
        high_mass = 1 - low_mass
    else:
        x = min(max(((low + high) * v - m3) / q, -v / high), -v / low)
        low_mass, high_mass = (v + x * high) / ((x - low) * (high - low)), (v + x * low) / ((high - x) * (high - low))
    points, weights = (low, x, high, b), (m * low_mass, m * (1 - low_mass - high_mass), m * high_mass, 1)

    def evaluate_tilt(log_s):
        g = [1 / (b - y + exp(log_s)) for y in points]
        t = mpmath.fdot(weights, g) / (m + 1)
        e = b - sum(w * factor * (b - y) for w, factor, y in zip(weights, g, points, strict=True)) / (t * (m + 1))
        top = g[3] / t - 1
        u2 = top**2 + m * t**2 * (v + e**2) / (1 - t * (m3 - 3 * e * v - e**3) / (v + e**2)) ** 2
        peak = max(1, u2, 2 * mpmath.pi * (u2 - 1.5 * max(top, 1 - g[0] / t) ** 2))
        return e, mpmath.fprod((factor / t) ** w for factor, w in zip(g, weights, strict=True)) / sqrt(peak)

    return mean, evaluate_tilt


def compute_gaffke_upper_limit(row, limit, alpha, effective_size=None):
    mean, evaluate_tilt = _build_gaffke_tilt(row, limit, effective_size)
    return mean + evaluate_tilt(find_root(lambda log_s: evaluate_tilt(log_s)[1] - alpha, -25, 25))[0]


def compute_gaffke_interval(row, low, high, alpha):
    return -compute_gaffke_upper_limit(-row, -low, alpha), compute_gaffke_upper_limit(row, high, alpha)


def compute_gaffke_pvalue(row, limit, null, effective_size=None):
    """Return the p-value of `row` for the null hypothesis that its true mean is >= `null`."""
    mean, evaluate_tilt = _build_gaffke_tilt(row, limit, effective_size)
    if null <= mean + (limit - mean) / ((effective_size or len(row)) + 1):
        return mpf(1)
    return evaluate_tilt(find_root(lambda log_s: mean + evaluate_tilt(log_s)[0] - null, -25, 25))[1]


def extrapolate_limit(row, n_functions):
    mean = compute_moments(row)[0]
    excesses = [max(float(x) - mean, 0) for x in row]
    return mean + max(excesses) * (40 * n_functions) ** (mpmath.fdot(excesses, excesses) / sum(excesses) ** 2)


def compute_cosine_sf(cosine, n_columns):
    """Return Student's survival function at `cosine`, as the incomplete beta function of the squared sine."""
    half = mpmath.betainc(mpf(n_columns - 1) / 2, 0.5, 0, 1 - mpf(cosine) ** 2, regularized=True) / 2
    return half if cosine >= 0 else 1 - half


def compute_counting_upper_limit(mean, variance, m, n_patterns, alpha, max_bet=0.4142):
    """Return the counting bound's upper confidence limit for values <= 1 with the given `mean` and `variance`."""
    mean, variance = mpf(mean), mpf(variance)
    n_bets = 1 + max(0, int(mpmath.floor(log(max_bet * sqrt(m / (8 * (log(1 / mpf(alpha)) + 2))), 2))))
    q, x0 = (variance / (variance + (1 - mean) ** 2), mean - variance / (1 - mean)) if variance else (0, mean)

    def compute_residual(mu):
        bets = (mpf(max_bet) / 2**k for k in range(n_bets))
        wealth = sum(((1 + bet * (mu - 1)) ** q * (1 + bet * (mu - x0)) ** (1 - q)) ** m for bet in bets) / n_bets
        return log(wealth) - log(n_patterns / mpf(alpha))

    return find_root(compute_residual, mean, 1) if compute_residual(mpf(1)) > 0 else mpf(1)


def compute_counting_interval(mean, variance, low, high, *arguments):
    mean, variance = (mpf(mean) - low) / (high - low), mpf(variance) / (high - low) ** 2
    endpoints = (
        1 - compute_counting_upper_limit(1 - mean, variance, *arguments),
        compute_counting_upper_limit(mean, variance, *arguments),
    )
    return [low + (high - low) * endpoint for endpoint in endpoints]


def compute_batch_means(row, n_blocks):
    """Return the `n_blocks` centered block sums of `row`, scaled to means, and their lag-1 autocorrelation."""
    mean, sums = compute_moments(row)[0], [0] * n_blocks
    for i, x in enumerate(row):
        sums[i * n_blocks // len(row)] += (float(x) - mean) * n_blocks / len(row)
    return sums, mpmath.fdot(sums[:-1], sums[1:]) / mpmath.fdot(sums, sums)


def compute_inflated_batch_means(rows, counts):
    """Return the batch means of each of `rows`, inflated for autocorrelation. `counts` holds the block counts."""
    batch_means = [compute_batch_means(row, n_blocks) for row, n_blocks in zip(rows, counts, strict=True)]
    average = sum(rho for _, rho in batch_means) / len(batch_means)
    return [[(1 + max(0, rho, average)) * y for y in sums] for sums, rho in batch_means]


def compute_chi_squared_sf(value, degrees):
    return mpmath.gammainc(mpf(degrees) / 2, mpf(value) / 2, mpmath.inf, regularized=True)


def _compute_band_power_bound(spectrum, degrees, alpha):
    def solve_quantile(n):
        return find_root(lambda x: compute_chi_squared_sf(x, n) - alpha, 0, 10 * n + 100)

    return max(1, *(degrees * sum(spectrum[:width]) / solve_quantile(degrees * width) for width in (1, 4, 16)))


def compute_effective_sizes(rows, counts):
    """Return each row's effective sample size and the shared peak, for rows that all get an interval."""
    n_functions, ratios, spectra, spiked_ratios, spiked_peaks = len(rows), [], [], [], []
    for row, n_blocks in zip(rows, counts, strict=True):
        (sums, rho), (mean, variance, _) = compute_batch_means(row, n_blocks), compute_moments(row)
        squares = sorted(y**2 for y in sums)
        block_variance = sum(squares) / n_blocks * (1 + max(0, rho)) ** 2
        ratios.append(block_variance * len(row) / n_blocks / variance)
        cosines = [mpmath.cospi(mpf(i) / (2 * n_blocks)) for i in range(4 * n_blocks)]
        basis = ([cosines[j * (2 * k + 1) % len(cosines)] for k in range(n_blocks)] for j in range(1, min(64, *counts)))
        spectra.append([2 * mpmath.fdot(sums, basis_vector) ** 2 / n_blocks / block_variance for basis_vector in basis])
        if sum(squares[-3:]) > sum(squares) * 2 / 3:
            spiked_ratios.append(ratios[-1])
            spiked_peaks.append(max(abs(float(x) - mean) for x in row))
    rank = max(2, n_functions // 100 + 1)
    shared_ratio, shared_peak = (sorted([0] * rank + values)[-rank] for values in (spiked_ratios, spiked_peaks))
    median = (sorted(ratios)[n_functions // 2] + sorted(ratios)[(n_functions - 1) // 2]) / 2
    pooled = [sum(column) / n_functions for column in zip(*spectra, strict=True)]
    contrast = sum(((a - b) / (a + b)) ** 2 for a, b in itertools.pairwise(pooled)) / (len(pooled) - 1)
    pooled_drift = _compute_band_power_bound(pooled, min(n_functions, max(1, 1 / contrast - 1)), 0.05)
    effective_sizes = []
    for row, n_blocks, ratio, spectrum in zip(rows, counts, ratios, spectra, strict=True):
        drift = max(pooled_drift, _compute_band_power_bound(spectrum, 1, mpf(0.05) / n_functions))
        short_range = max(1, median, shared_ratio, ratio / (1 + sqrt(mpf(6) / n_blocks)))
        effective_sizes.append(max(1, len(row) / (short_range * (1 + 6 * (drift - 1)))))
    return effective_sizes, shared_peak


def compute_series_upper_limit(row, sums, n_functions, alpha, effective_size, shared_peak=0, limit=None):
    """Return the upper confidence limit of `row`, given its inflated batch means `sums` and its `effective_size`."""
    m, n_blocks, mean = len(row), len(sums), compute_moments(row)[0]
    block_limit = extrapolate_limit(sums, n_functions)
    if limit is None:
        point_limit = max(extrapolate_limit(row, n_functions), mean + shared_peak)
        return max(
            mean + compute_gaffke_upper_limit(sums, block_limit, alpha),
            compute_gaffke_upper_limit(row, point_limit, alpha, effective_size),
        )
    inflation = max(sums) / max(compute_batch_means(row, n_blocks)[0])
    block_limit = min(block_limit, inflation * (limit - mean) * -(-m // n_blocks) * n_blocks / m)
    return min(
        limit,
        max(
            mean + compute_gaffke_upper_limit(sums, block_limit, alpha),
            compute_gaffke_upper_limit(row, limit, alpha, effective_size),
        ),
    )


def compute_paired_limit_distances(differences):
    """Return the distance from the mean of each of `differences` to both of its extrapolated range limits."""
    n_functions, spikes, row_distances = len(differences), [], []
    for row in differences:
        mean = compute_moments(row)[0]
        squares = sorted((float(x) - mean) ** 2 for x in row)
        spikes.append(sqrt(squares[-1]) if sum(squares[-3:]) > sum(squares) * 2 / 3 else 0)
        row_distances.append(
            max(extrapolate_limit([side * x for x in row], n_functions) - side * mean for side in (-1, 1))
        )
    shared_distance = sorted(spikes)[-max(2, n_functions // 100 + 1)] if n_functions > 1 else 0
    return [max(shared_distance, distance) for distance in row_distances]
