"""Error messages and rounding tolerances of the built-in classes."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist

import radc
from radc import classes

POINTS = np.random.default_rng(0).standard_normal((300, 20))
CONTAINERS = {
    "array": np.asarray,
    "sparse": scipy.sparse.csr_array,
    "Dask": lambda values: da.from_array(values, (110, 70)),
}
DISTANCES = cdist(POINTS, POINTS)
NOISE = np.random.default_rng(1).standard_normal(DISTANCES.shape)
ROUNDED_DISTANCES = {
    "symmetric": DISTANCES,
    "float64": DISTANCES * (1 + 1e-15 * NOISE),
    "float32": (DISTANCES * (1 + 1e-7 * NOISE)).astype(np.float32),
    "negative diagonal": DISTANCES + 1e-7 * NOISE,
    "integers": np.rint(DISTANCES * (1 + 0.01 * NOISE)).astype(np.uint8),
    "negated": -DISTANCES * (1 + 1e-15 * NOISE),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("rounding", ROUNDED_DISTANCES)
def test_distance_matrix_raises_indefinite_error(rounding, container):
    gram = CONTAINERS[container](ROUNDED_DISTANCES[rounding])
    with pytest.raises(ValueError, match=r"positive semi-definite.*distances are not"):
        radc.complexity(classes.kernel(gram), n_resamples=1, rng=0)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        ((3, 250), 1e-5, r"symmetric.*\[3, 250\].*differ by 1e-05"),
        ((250, 3), 0.5, r"symmetric.*\[3, 250\].*differ by 0.5"),
        ((120, 120), -0.1, r"diagonal.*\[120, 120\]"),
        ((250, 3), np.nan, r"finite.*\[250, 3\] is NaN"),
        ((3, 250), np.inf, r"finite.*\[3, 250\] is inf"),
    ],
)
def test_invalid_gram_entry_error_reports_index(index, value, message, container):
    gram = np.eye(300)
    gram[index] = value
    with pytest.raises(ValueError, match=message):
        radc.complexity(classes.kernel(CONTAINERS[container](gram)), n_resamples=8)


@pytest.mark.parametrize("name", ["linear", "stumps"])
def test_dask_nan_error_reports_index(name):
    points = POINTS.copy()
    points[250, 3] = np.nan
    with pytest.raises(ValueError, match=r"points\[250, 3\] is NaN"):
        radc.complexity(getattr(classes, name)(CONTAINERS["Dask"](points)), n_resamples=8)


@pytest.mark.parametrize("n_features", [2, 3, 20])
@pytest.mark.parametrize("name", ["linear", "kernel"])
def test_range_check_tolerates_only_float16_rounding(name, n_features):
    points = POINTS[:, :n_features].astype(np.float16)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    values = points @ points.T if name == "kernel" else points
    options = {"value_range": (-1, 1), "n_resamples": 64, "rng": 0}
    assert radc.max_deviation(getattr(classes, name)(values), **options).bound < 1
    with pytest.raises(ValueError, match="value_range"):
        radc.max_deviation(getattr(classes, name)(values, radius=1.01), **options)


def test_definiteness_check_tolerates_only_float16_rounding():
    gram = np.exp(-(DISTANCES**2) / 1e4)  # approximately rank 1, so rounding makes it indefinite
    expected = radc.complexity(classes.kernel(gram), rng=0).value
    assert radc.complexity(classes.kernel(gram.astype(np.float16)), rng=0).value == pytest.approx(expected, rel=1e-2)
    with pytest.raises(ValueError, match="sigma' K sigma is -"):
        radc.complexity(classes.kernel((1 - 0.1 * np.eye(300)).astype(np.float16)), rng=0)


@pytest.mark.parametrize("bound_function", [radc.max_deviation, radc.excess_risk])
def test_bound_covers_values_within_range_tolerance(bound_function):
    points = np.random.default_rng(0).choice([-1.005, 1.005], 1000).astype(np.float16)
    actual = bound_function(radc.classes.linear(points), value_range=(-1, 1), rng=0)
    exact_limit = float(points.max())
    expected = bound_function(radc.classes.linear(points.astype(float)), value_range=(-exact_limit, exact_limit), rng=0)
    assert expected.bound <= actual.bound < 1.01 * expected.bound
    assert actual.value_range == (-1, 1)
