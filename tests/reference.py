"""Reference implementations of the kernels, and the edge cases on which both are compared."""

import numpy as np

import radc


def enumerate_signs(n_points):
    return (np.arange(2**n_points)[:, None] >> np.arange(n_points) & 1) * 2.0 - 1


def generate_reference_signs(seed, n_points, n_draws):
    """Generate signs from their definition: draw u of a group has the signs D * (-1)^popcount(u & code)."""

    class Key(np.random.bit_generator.ISeedSequence):
        def generate_state(self, n_words, dtype=None):
            return np.random.default_rng(seed).bit_generator.random_raw(4)

    parity = np.array([byte.bit_count() % 2 for byte in range(256)])
    signs = np.empty((n_draws, n_points))
    for draw in range(n_draws):
        if draw % 2048 == 0:
            words = np.random.PCG64DXSM(Key()).jumped(draw // 2048).random_raw(2 * n_points)
            by_group = words.view(np.uint16).reshape(n_points, 8).T.astype(int)
        code, flip, u = by_group[draw % 8] % 256, by_group[draw % 8] // 256 % 2, draw % 2048 // 8
        signs[draw] = (1 - 2 * flip) * (1 - 2 * parity[u & code])
    return signs


def compute_reference_draws(values, signs, absolute=False):
    """Return the draws of `values` under `signs`, and the magnitude that their error is measured against."""
    wide = np.asarray(values).astype(np.longdouble) / 4  # no overflow where long double is double
    if not absolute:
        wide = wide - wide[0]
        wide = wide - (wide / len(wide)).sum(axis=0)
    wide /= wide.shape[1]
    scores = wide.astype(float) @ signs.T
    draws = abs(scores).max(axis=0) if absolute else (scores.max(axis=0) - scores.min(axis=0)) / 2
    return 4 * draws, 4 * float(abs(wide).sum(axis=1).max())


def assert_draws_match(container, values=None, n_draws=70, **options):
    """Compare the draws and suprema of `container` with the reference on the same `values` as an array."""
    values = np.asarray(container) if values is None else values
    options.setdefault("axis", 1)
    signs = generate_reference_signs(5, values.shape[1], n_draws)
    for absolute in (False, True):
        expected, size = compute_reference_draws(values, signs, absolute)
        result = radc.complexity(
            container, absolute=absolute, method="monte-carlo", n_resamples=n_draws, rng=5, **options
        )
        np.testing.assert_allclose(result.draws, expected, rtol=0, atol=1e-12 * size)
    expected = (values.astype(float) / values.shape[1] @ signs.T).max(axis=0)
    np.testing.assert_allclose(radc.suprema(container, signs, **options), expected, rtol=0, atol=1e-12 * size)


def assert_exact_matches(container, values=None, **options):
    values = np.asarray(container) if values is None else values
    options.setdefault("axis", 1)
    for absolute in (False, True):
        draws, size = compute_reference_draws(values, enumerate_signs(values.shape[1]), absolute)
        result = radc.complexity(container, absolute=absolute, method="exact", **options)
        assert abs(result.value - (draws / len(draws)).sum()) <= 1e-12 * size


def list_intervals(n_points):
    """Return all 0/1 intervals on `n_points` points, the empty one included."""
    points = np.arange(n_points)
    rows = [(first <= points) & (points <= last) for first in points for last in points[first:]]
    return np.array([np.zeros(n_points, bool), *rows])


def _add_outlier(values):
    values[len(values) // 2] *= 1e7
    return values


def _add_spikes(values):
    values[:, ::97] *= 1e6
    return values


EDGE_CASE_GENERATORS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "float32": lambda rng, shape: rng.standard_normal(shape, np.float32),
    "near ties": lambda rng, shape: (
        rng.standard_normal((3, shape[1]))[rng.integers(3, size=shape[0])] + 1e-9 * rng.standard_normal(shape)
    ),
    "duplicates": lambda rng, shape: rng.standard_normal((45, shape[1]))[rng.integers(45, size=shape[0])],
    "equal norms": lambda rng, shape: rng.choice([-0.3, 0.3], shape),
    "offset 1e9": lambda rng, shape: 1e9 + rng.standard_normal(shape),
    "row scales": lambda rng, shape: rng.standard_normal(shape) * 10.0 ** rng.uniform(-200, 200, (shape[0], 1)),
    "column scales": lambda rng, shape: rng.standard_normal(shape) * 10.0 ** rng.uniform(-12, 12, shape[1]),
    "one outlier": lambda rng, shape: _add_outlier(rng.standard_normal(shape)),
    "spikes": lambda rng, shape: _add_spikes(rng.standard_normal(shape)),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "1e-300": lambda rng, shape: 1e-300 * rng.standard_normal(shape),
    "1e300": lambda rng, shape: 1e300 * rng.standard_normal(shape),
    "largest doubles": lambda rng, shape: 1.7e308 * rng.uniform(-1, 1, shape),
    "all negative": lambda rng, shape: -5 - rng.random(shape),
    "improving rows": lambda rng, shape: np.linspace(0, 1, shape[0])[:, None] * rng.standard_normal(shape[1]),
    "smooth": lambda rng, shape: np.tanh(rng.standard_normal((shape[0], 3)) @ rng.standard_normal((3, shape[1]))),
    "fine grid": lambda rng, shape: np.tanh(np.linspace(-2, 2, shape[0])[:, None] - rng.standard_normal(shape[1])),
    "constant rows": lambda rng, shape: np.repeat(rng.standard_normal((shape[0], 1)), shape[1], axis=1),
    "bool": lambda rng, shape: rng.random(shape) < 0.4,
    "plus or minus one": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "two values": lambda rng, shape: rng.choice([-0.2, 1.3], shape, p=[0.7, 0.3]),
    "small integers": lambda rng, shape: rng.integers(-9, 10, shape, dtype=np.int8),
    "full int8": lambda rng, shape: rng.choice(np.array([-128, 127, 3], np.int8), shape),
    "integers of mixed size": lambda rng, shape: (
        rng.integers(-2, 3, shape) * np.where(np.arange(shape[0]) < 40, 30, 1)[:, None]
    ),
    "thresholds": lambda rng, shape: rng.random(shape[1]) < np.linspace(0, 1, shape[0])[:, None],
    "large steps": lambda rng, shape: np.where(rng.random(shape[1]) < np.linspace(0, 1, shape[0])[:, None], 2**40, -7),
    "mostly zero": lambda rng, shape: rng.standard_normal(shape) * (rng.random(shape) < 0.03),
}
