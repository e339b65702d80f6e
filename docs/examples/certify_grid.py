"""Which model of a scikit-learn grid is best, which are indistinguishable from it, and which beat a simple one?

The data are the UCI optical digits (Alpaydin and Kaynak), as shipped in scikit-learn.
"""

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import radc


def compute_held_out_errors() -> pd.DataFrame:
    """Return a column for each model and a row for each held-out digit: True where the model is wrong.

    GridSearchCV keeps only mean scores, and each of its folds also trains the other folds' models. The bounds need
    each point's loss, on points that no model has seen. So fit every candidate on one training set, and predict
    the rest.
    """
    train_x, test_x, train_y, test_y = train_test_split(*load_digits(return_X_y=True), test_size=1200, random_state=0)
    grid = {"components": [6, 8, 12, 16, 24, 32], "k": [2, 3, 4, 5, 7, 9, 12, 15], "weights": ["uniform", "distance"]}
    errors = {}
    for parameters in ParameterGrid(grid):
        model = make_pipeline(
            PCA(parameters["components"], svd_solver="full"),
            KNeighborsClassifier(parameters["k"], weights=parameters["weights"]),
        )
        model.fit(train_x, train_y)
        # Any bounded loss works, such as the Brier score; then pass its value_range below.
        errors["pca={components} k={k} {weights}".format(**parameters)] = model.predict(test_x) != test_y
    return pd.DataFrame(errors)


if __name__ == "__main__":
    errors = compute_held_out_errors()
    # No model was fitted, tuned or picked on the held-out points, so the method "union" is proved to hold.
    best = radc.best_of(errors, axis=0, greater_is_better=False)
    print(best, end="\n\n")
    print(radc.excess_risk(errors, axis=0, method="union"), end="\n\n")

    # A benchmark may be a number or, as here, another model's loss at each point. Choose it before looking.
    baseline_errors = errors.pop("pca=8 k=5 uniform")
    comparison = radc.beats(errors, baseline_errors, axis=0, greater_is_better=False)
    print(comparison)

    ax = best.plot()
    ax.set_xlabel("error rate on new digits")
    ax.figure.set_size_inches(7, 6)
    ax.figure.savefig("certify_grid.png")
    print("Saved certify_grid.png")
