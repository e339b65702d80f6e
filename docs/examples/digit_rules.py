"""How well can simple rules fit noise, and so how far can the best rule's error be trusted?

A rule looks at one pixel of a handwritten digit, and says whether the digit is even. The data are the UCI optical
digits (Alpaydin and Kaynak), as shipped in scikit-learn. The bounds take them to be independent draws.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import radc


def compute_rule_errors() -> np.ndarray:
    """Return a row for each digit and a column for each rule: True where the rule is wrong."""
    pixels, digits = load_digits(return_X_y=True)
    is_dark = (pixels[:, :, None] > np.arange(16)).reshape(len(pixels), -1)  # a pixel is one of 0 to 16
    predicts_even = np.hstack([is_dark, ~is_dark])
    return predicts_even != (digits % 2 == 0)[:, None]


def plot_complexity_curve(errors: np.ndarray) -> None:
    sample_sizes = np.geomspace(10, len(errors), 12).round().astype(int)
    results = [radc.true_complexity(errors[:n_points], axis=0, rng=0) for n_points in sample_sizes]
    _, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    ax.semilogx(sample_sizes, [result.empirical.value for result in results], "o-", label="on this sample")
    lows = [result.low for result in results]
    highs = [result.high for result in results]
    ax.fill_between(sample_sizes, lows, highs, alpha=0.2, label="95% interval for the true complexity")
    ax.set(
        xlabel="digits", ylabel="Rademacher complexity", ylim=(0, 0.7), title="More points are harder to fit by luck"
    )
    ax.legend()
    ax.figure.savefig("digit_rules.png")


if __name__ == "__main__":
    errors = compute_rule_errors()
    print(radc.complexity(errors[:24], axis=0))
    print(radc.complexity(errors, axis=0, rng=0), end="\n\n")
    print(radc.true_complexity(errors, axis=0, rng=0), end="\n\n")
    deviation = radc.max_deviation(errors, functions="whole-class", axis=0, alternative="less", rng=0)
    print(deviation, end="\n\n")
    min_error = errors.mean(axis=0).min()
    error_bound = np.ceil(1000 * (min_error + deviation.bound)) / 1000  # a bound is rounded outward
    print(f"So the best rule, which errs on {min_error:.1%} of these digits, truly errs on at most {error_bound:.1%}.")
    plot_complexity_curve(errors)
    print("Saved digit_rules.png")
