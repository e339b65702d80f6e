"""The inequalities behind the Rademacher bounds, on a known distribution.

    E max (true mean - sample mean)  <=  E max (ghost mean - sample mean)  <=  2 * complexity

The class is 1[x <= t] for 101 thresholds, and x is uniform on [0, 1], so each true mean is t.
"""

import functools

import matplotlib.pyplot as plt
import numpy as np

import radc

THRESHOLDS = np.linspace(0, 1, 101)


def draw_values(n_points: int, rng: np.random.Generator) -> np.ndarray:
    return rng.random(n_points) <= THRESHOLDS[:, None]


def draw_means(n_points: int, rng: np.random.Generator) -> np.ndarray:
    """Return the functions' means on 1,000 samples of `n_points`, from the counts between adjacent thresholds."""
    return rng.multinomial(n_points, np.diff(THRESHOLDS, prepend=0), size=1000).cumsum(axis=1) / n_points


def compute_inequality_terms(n_points: int, rng: np.random.Generator) -> list[float]:
    sample = draw_means(n_points, rng)
    ghost = draw_means(n_points, rng)
    complexity = radc.expected_complexity(functools.partial(draw_values, n_points), axis=1, rng=rng)
    return [(THRESHOLDS - sample).max(axis=1).mean(), (ghost - sample).max(axis=1).mean(), 2 * complexity.value]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    sample_sizes = [10, 20, 50, 100, 300, 1000]
    names = [
        "expected maximum deviation",
        "expected maximum discrepancy against a ghost sample",
        "twice the complexity",
    ]
    table = np.array([compute_inequality_terms(n_points, rng) for n_points in sample_sizes])
    print("points  " + "  <=  ".join(names))
    for n_points, row in zip(sample_sizes, table, strict=True):
        print(
            f"{n_points:6}  " + "  <=  ".join(f"{value:{len(name)}.4f}" for value, name in zip(row, names, strict=True))
        )

    _, ax = plt.subplots(layout="constrained")
    ax.loglog(sample_sizes, table[:, ::-1], "o-", label=names[::-1])
    ax.set(xlabel="points", ylabel="expected value", title="Symmetrization, for thresholds on uniform points")
    ax.set_ylim(0.008, 0.5)
    ax.legend(loc="lower left")
    ax.figure.savefig("symmetrization.png")
    print("Saved symmetrization.png")
