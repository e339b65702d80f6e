"""The effective sample size of a time series: the number of independent points whose mean has the same variance.

The estimate allows for drift and for spikes. Drift is measured from a row's spectrum: the squared cosine coefficients
of its blocks, divided by the variance that short memory predicts. Spikes are rare large values that occur in some rows,
and that the other rows' samples may lack by chance.

The constants are tuned on simulations. See "A time series" in docs/proofs.md.
"""

import numpy as np
lazy from scipy.special import chdtri

from radc._typing import Array, Floats

N_FREQUENCIES = 63  # The length of a spectrum. 64 blocks have this many non-constant cosines.
BAND_WIDTHS = (1, 4, 16)  # Each band is this many of the lowest frequencies.
BAND_ALPHA = 0.05  # The failure probability of the lower confidence bound on a band's mean power.
DRIFT_GAIN = 6  # A drift on the time scale of the whole series adds far more variance to the mean than to any cosine.
MIN_SPIKE_FRACTION = 2 / 3  # In a row with a spike, the three largest squares exceed this fraction of the total.


def compute_chi_squared_isf(alpha: float, df: float) -> float:
    """Return the value that a chi-squared variable exceeds with probability `alpha`. `df` may be fractional."""
    return float(chdtri(df, alpha))


def compute_block_variance(block_sd: Floats, correlation: Floats) -> Floats:
    """Return the long-run variance of one block, given the lag-1 `correlation` of the blocks."""
    return np.asarray(np.square(block_sd * (1 + np.maximum(correlation, 0))))


def _compute_band_power_bound(spectra: Floats, df: float, alpha: float) -> Floats:
    """Return, for each of `spectra`, the maximum of 1 and the lower confidence limits of its bands' mean powers."""
    bound = np.ones(spectra.shape[:-1])
    for width in BAND_WIDTHS:
        scale = df / compute_chi_squared_isf(alpha, df * width)
        bound = np.maximum(bound, scale * spectra[..., :width].sum(axis=-1))
    return bound


def compute_row_drift_bound(spectra: Floats, n_functions: int) -> Floats:
    """Return a lower bound on the low-frequency power of each of `spectra`, Bonferroni-corrected for `n_functions`."""
    return _compute_band_power_bound(spectra, 1, BAND_ALPHA / n_functions)


def compute_pooled_drift_bound(mean_spectrum: Floats, n_rows: int) -> float:
    """Return a lower bound on the low-frequency power of `mean_spectrum`, the mean of `n_rows` spectra.

    Correlated rows give fewer degrees of freedom than `n_rows`. For independent chi-squared variables a and b with nu
    degrees each, ((a - b) / (a + b))^2 has mean 1 / (nu + 1), so adjacent frequencies estimate nu.
    """
    lower, higher = mean_spectrum[:-1], mean_spectrum[1:]
    contrasts = np.divide(higher - lower, higher + lower, out=np.zeros(len(lower)), where=higher + lower > 0)
    mean_square = float(np.square(contrasts).mean())
    df = n_rows if mean_square * (n_rows + 1) <= 1 else max(1, 1 / mean_square - 1)
    return float(_compute_band_power_bound(mean_spectrum, df, BAND_ALPHA))


def find_shared_value(values: Floats, spike_fraction: Floats) -> float:
    """Return the r-th largest of `values` among the rows with a spike, or 0 if fewer than r rows have one.

    For N rows, r = max(2, N // 100 + 1), so that one outlying row does not widen every interval.
    """
    rank = max(2, len(values) // 100 + 1)
    candidates = values[spike_fraction > MIN_SPIKE_FRACTION]
    return float(np.partition(candidates, -rank)[-rank]) if len(candidates) >= rank else 0.0


def estimate_effective_sizes(
    n_points: Floats | int,
    n_blocks: Floats,
    block_variance: Floats,
    spike_fraction: Floats,
    drift: Floats,
    is_tested: Array,
) -> Floats:
    """Return each row's effective sample size, between 1 and `n_points`.

    `block_variance` is in units of the points' variance. Rows that are not tested must have a `spike_fraction` of 0.
    They get the size 1, and do not affect the other rows' estimates.
    """
    if not is_tested.any():
        return np.ones(len(is_tested))
    variance_ratio = block_variance * n_points / np.maximum(n_blocks, 1)  # long-run variance / point variance
    min_ratio = max(1, float(np.median(variance_ratio[is_tested])), find_shared_value(variance_ratio, spike_fraction))
    # A single row's estimate is noisy, so shrink it by one standard error.
    variance_ratio /= 1 + np.sqrt(6 / np.maximum(n_blocks, 1))
    effective_sizes = n_points / (np.maximum(variance_ratio, min_ratio) * (1 + DRIFT_GAIN * (drift - 1)))
    return np.where(is_tested, np.maximum(effective_sizes, 1), 1.0)
