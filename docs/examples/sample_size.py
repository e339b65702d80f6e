"""Complexity against sample size for three classes, with upper bounds.

The points are the UCI Breast Cancer Wisconsin data (Wolberg, Mangasarian and Street), as shipped in scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer

import radc


def build_thresholds(feature: np.ndarray) -> np.ndarray:
    """Return the patterns of all classifiers sign(x > t) on `feature`: one for each interval between its values."""
    thresholds = np.append(-np.inf, np.unique(feature))
    return np.where(feature > thresholds[:, None], np.int8(1), np.int8(-1))


def build_stumps(points: np.ndarray) -> np.ndarray:
    """Return the threshold patterns of every feature of `points`."""
    return np.vstack([build_thresholds(feature) for feature in points.T])


def compute_ball_complexity(points: np.ndarray) -> radc.Complexity:
    """Estimate the complexity of the unit ball of linear functions on `points`, whose supremum is a norm."""
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    n_points = len(points)
    return radc.oracle_complexity(lambda signs: np.linalg.norm(signs @ directions, axis=1) / n_points, n_points, rng=0)


if __name__ == "__main__":
    points = np.random.default_rng(0).permutation(load_breast_cancer().data)
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    sample_sizes = [8, 16, 32, 64, 128, 256, 512]
    curves = {}
    for name, build_class in [("thresholds", lambda sample: build_thresholds(sample[:, 0])), ("stumps", build_stumps)]:
        classes = [build_class(points[:n_points]) for n_points in sample_sizes]
        curves[name] = [radc.complexity(values, axis=1, rng=0).value for values in classes]
        curves[f"{name}: Massart"] = [radc.massart_bound(values, axis=1) for values in classes]
    curves["linear ball"] = [compute_ball_complexity(points[:n_points]).value for n_points in sample_sizes]
    curves["linear ball: Jensen"] = [
        n_points**-0.5 for n_points in sample_sizes
    ]  # Massart's lemma needs a finite class

    _, ax = plt.subplots(layout="constrained")
    print(f"{'points':22}" + "".join(f"{n_points:7}" for n_points in sample_sizes))
    for k, (name, curve) in enumerate(curves.items()):
        print(f"{name:22}" + "".join(f"{value:7.3f}" for value in curve))
        ax.loglog(sample_sizes, curve, "--" if k % 2 else "o-", color=f"C{k // 2}", label=name)
    ax.set_xticks(sample_sizes, map(str, sample_sizes))
    ax.set_xticks([], minor=True)
    ax.set(xlabel="points", ylabel="empirical Rademacher complexity", title="Complexities and their upper bounds")
    ax.legend()
    ax.figure.savefig("sample_size.png")
    print("Saved sample_size.png")
