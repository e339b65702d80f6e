"""Bound the true error of fitted models from their training errors alone, and compare with held-out errors.

The task is to tell whether a person saw a doctor in a year. The records of the RAND Health Insurance Experiment, as
shipped in statsmodels, serve as the population, and points are drawn from them independently.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from statsmodels.datasets import randhie

import radc

N_POINTS = 15_000
LEAF_COUNTS = [2, 4, 8, 16, 32, 64, 128]

if __name__ == "__main__":
    dataset = randhie.load_pandas().data
    features = dataset.drop(columns="mdvis").to_numpy()
    labels = dataset["mdvis"].to_numpy() > 0
    train, held_out = np.random.default_rng(0).integers(len(dataset), size=(2, N_POINTS))

    models = {"linear": LogisticRegression(max_iter=1000)}
    for n_leaves in LEAF_COUNTS:
        models[f"{n_leaves} leaves"] = DecisionTreeClassifier(max_leaf_nodes=n_leaves, random_state=0)

    table = pd.DataFrame(columns=["training error", "certified bound", "held-out error"], dtype=float)
    for name, model in models.items():
        errors = model.fit(features[train], labels[train]).predict(features) != labels
        n_patterns = radc.growth.of(model, features[train])  # the patterns of the model's class on these points
        # Multiplying by the number of models makes all the bounds hold at once, so selecting the lowest is valid.
        result = radc.bounds(errors[train], n_patterns=len(models) * n_patterns, alternative="less")
        table.loc[name] = result.mean[0], result.high[0], errors[held_out].mean()
    print(table.round(3))

    _, ax = plt.subplots(layout="constrained")
    for color, (column, values) in zip(["C0", "C3", "C2"], table.items(), strict=True):
        ax.plot(values[:1], "s", values[1:], "o-", color=color)[1].set_label(column)
    ax.set(ylabel="error rate", title=f"95% bounds from {N_POINTS:,} training points, with no test set")
    ax.tick_params(axis="x", rotation=30)
    ax.legend()
    ax.figure.savefig("certify_fitted.png")
    print("Saved certify_fitted.png")
