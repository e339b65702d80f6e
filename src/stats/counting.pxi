# The counting bound on one mean: the smallest null mean at which the average wealth of several bets reaches the target.
# Each lane holds a row. Values are in units of the range, oriented toward the range limit above the row.
# See "The counting bound" in docs/proofs.md.

cdef enum:
    MAX_BETS = 24  # 10^12 points need 17


# A two-point distribution with the row's mean and variance: one atom at the limit, and one below.
cdef struct BettingProblem:
    f64v distance_to_limit  # from the mean
    f64v distance_to_low_atom  # from the mean
    f64v n_at_limit  # number of points at each atom
    f64v n_at_low_atom
    f64v margin_estimate  # the unit of the root search
    f64v target  # The logarithm of the total wealth that the bets must reach.
    double max_bet
    int n_bets


cdef inline f64v f64_log1p(f64v x) noexcept nogil:
    cdef f64v one = f64_splat(1)
    cdef f64v total = one + x
    return f64_log(total) + (x - (total - one)) / total


cdef f64v compute_wealth_residual(const void* problem, f64v scaled_margin) noexcept nogil:
    cdef const BettingProblem* betting = <BettingProblem*>problem
    cdef f64v margin = scaled_margin * betting.margin_estimate
    cdef f64v bet = f64_splat(betting.max_bet)
    cdef f64v max_log_wealth = f64_splat(-INFINITY)
    cdef f64v total = f64_splat(0)
    cdef f64v[MAX_BETS] log_wealths
    cdef int k
    for k in range(betting.n_bets):
        log_wealths[k] = betting.n_at_limit * f64_log1p(bet * (margin - betting.distance_to_limit))
        log_wealths[k] += betting.n_at_low_atom * f64_log1p(bet * (margin + betting.distance_to_low_atom))
        max_log_wealth = vec_max(max_log_wealth, log_wealths[k])
        bet = bet * f64_splat(0.5)
    if betting.n_bets > 1:
        for k in range(betting.n_bets):
            total += f64_exp(log_wealths[k] - max_log_wealth)
        max_log_wealth += f64_log(total)
    return max_log_wealth / betting.target - f64_splat(1)


cdef f64v compute_counting_margin(const f64v* row) noexcept nogil:
    """Return the upper confidence limit minus the mean.

    `row` has the distance to the limit and the sd, then four values that are equal in all lanes: the number of points,
    the target log wealth, the maximum bet and the number of bets.
    """
    cdef f64v zero = f64_splat(0)
    cdef f64v distance_to_limit = row[0]
    cdef f64v variance = row[1] * row[1]
    cdef f64v n_points = row[2]
    cdef f64v bet = row[4]
    cdef BettingProblem betting
    betting.max_bet = f64_reduce_max(bet)
    betting.n_bets = min(<int>f64_reduce_max(row[5]), MAX_BETS)
    betting.distance_to_limit = distance_to_limit
    betting.distance_to_low_atom = f64_select_lt(zero, distance_to_limit, variance / distance_to_limit, zero)
    betting.n_at_limit = (
        n_points
        * f64_select_lt(
            zero, betting.distance_to_low_atom,
            betting.distance_to_low_atom / (betting.distance_to_low_atom + distance_to_limit), zero
        )
    )
    betting.n_at_low_atom = (
        n_points
        * f64_select_lt(
            zero, betting.distance_to_low_atom, distance_to_limit / (betting.distance_to_low_atom + distance_to_limit),
            f64_splat(1)
        )
    )
    betting.target = row[3] + f64_log(f64_splat(betting.n_bets))
    betting.margin_estimate = f64_splat(INFINITY)
    for _ in range(betting.n_bets):
        betting.margin_estimate = vec_min(
            betting.margin_estimate, betting.target / (bet * n_points) + bet * variance * f64_splat(0.5)
        )
        bet *= f64_splat(0.5)
    # If even the limit is not rejected, the bracket is empty.
    cdef f64v limit = distance_to_limit / betting.margin_estimate
    cdef f64v infeasible = f64_select_lt(compute_wealth_residual(&betting, limit), zero, limit, zero)
    cdef f64v root = find_conservative_root(
        compute_wealth_residual, &betting, vec_max(infeasible, vec_min(limit, f64_splat(1))), limit, infeasible
    )
    return f64_select_lt(root, limit, root * betting.margin_estimate, distance_to_limit)
