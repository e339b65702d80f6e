"""radc against NumPy over shapes, dtypes and structures."""

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse

from benches import classes
from benches.baselines import time_enumeration, time_sampling
from benches.classes import make_neuron_matrix, make_normal_matrix
from benches.measure import format_number, print_comparison, print_header, print_row

SHAPES = [(20, 100), (100, 250), (1000, 100), (1000, 1000), (10_000, 1000), (200_000, 50), (500, 20_000), (8, 200_000)]
DTYPES = {
    "float64": lambda values: values,
    "float32": lambda values: values.astype(np.float32),
    "int8": lambda values: (10 * values).astype(np.int8),
    "bool": lambda values: values > 0,
}


def make_sparse_matrix(density: float, binary: bool, shape: tuple[int, int] = (20_000, 2000)) -> scipy.sparse.csr_array:
    uniform = np.random.default_rng(0).random(shape, np.float32)
    return scipy.sparse.csr_array((uniform < density) * (np.float32(1) if binary else uniform))


STRUCTURES = {
    "points in rows, 10,000 x 1,000": lambda: time_sampling(np.asfortranarray(make_normal_matrix())),
    "correlated, 10,000 x 1,000": lambda: time_sampling(make_neuron_matrix(10_000, 1000)),
    "one fine parameter, 10,000 x 1,000": lambda: time_sampling(make_neuron_matrix(10_000, 1000, rank=1)),
    "all rows nearly tied, 10,000 x 1,000": lambda: time_sampling(
        np.tile(make_normal_matrix(2), (5000, 1)) + 1e-6 * make_normal_matrix()
    ),
    "100 x 400,000, 500 draws": lambda: time_sampling(make_normal_matrix(100, 400_000), 500),
    "100 draws, 10,000 x 1,000": lambda: time_sampling(make_normal_matrix(), 100),
    "10 draws, 10,000 x 1,000": lambda: time_sampling(make_normal_matrix(), 10),
    "CSR, 1% ones, 20,000 x 2,000": lambda: time_sampling(make_sparse_matrix(0.01, binary=True)),
    "CSR, 1% real, 20,000 x 2,000": lambda: time_sampling(make_sparse_matrix(0.01, binary=False)),
    "CSR, 3% real, 32 x 1,000,000, 256 draws": lambda: time_sampling(
        make_sparse_matrix(0.03, binary=False, shape=(32, 10**6)), 256
    ),
    "stumps on the cancer data": lambda: time_sampling(classes.load_cancer_stumps()),
    "S&P 500 rules": lambda: time_sampling(classes.load_trading_rules()),
    "exact, 32 x 26": lambda: time_enumeration(make_normal_matrix(32, 26)),
    "exact, 20,000 x 20": lambda: time_enumeration(make_normal_matrix(20_000, 20)),
    "exact, 500,000 x 16": lambda: time_enumeration(make_normal_matrix(500_000, 16)),
    "exact, correlated, 1,000 x 24": lambda: time_enumeration(make_neuron_matrix(1000, 24)),
}


def main() -> None:
    print_header("Functions x points", *DTYPES)
    shapes = {}
    for shape in SHAPES:
        name = "{:,} x {:,}".format(*shape)
        values = make_normal_matrix(*shape)
        shapes[name] = [np.divide(*time_sampling(convert(values))) for convert in DTYPES.values()]
        print_row(name, *(format_number(ratio, 2) for ratio in shapes[name]))
    print_header("Case", "NumPy or SciPy", "radc", "Ratio")
    structures = {name: print_comparison(name, *time_case()) for name, time_case in STRUCTURES.items()}

    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 5), layout="constrained")
    for dtype, ratios, marker in zip(DTYPES, np.transpose(list(shapes.values())), "osD^", strict=True):
        left.plot(ratios, list(shapes), marker, label=dtype)
    right.plot(list(structures.values()), list(structures), "o", color="C4")
    for ax, title in [(left, "Shapes and dtypes, 2,000 draws"), (right, "Structures")]:
        ax.set(xscale="log", xlabel="times NumPy's speed (slower left of the line)", title=title)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.axvline(1, color="black", linewidth=0.8)
        ax.invert_yaxis()
        ax.grid(alpha=0.3)
    left.legend()
    figure.savefig("sweep.png")
    print("\nSaved sweep.png")
