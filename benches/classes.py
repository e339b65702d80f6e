"""The matrices that the benchmarks share. The real ones are those of the examples."""

import numpy as np


def make_normal_matrix(n_functions: int = 10_000, n_points: int = 1000) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n_functions, n_points))


def make_neuron_matrix(n_functions: int, n_points: int, rank: int = 4) -> np.ndarray:
    """Return the outputs of `n_functions` random tanh neurons with `rank` inputs at `n_points` points."""
    return np.tanh(make_normal_matrix(n_functions, rank) @ np.random.default_rng(1).standard_normal((rank, n_points)))


def load_digit_errors() -> np.ndarray:
    from docs.examples.certify_grid import compute_held_out_errors

    return np.ascontiguousarray(compute_held_out_errors().T)


def load_cancer_stumps() -> np.ndarray:
    from sklearn.datasets import load_breast_cancer

    from docs.examples.sample_size import build_stumps

    return build_stumps(load_breast_cancer().data)


def load_trading_rules() -> np.ndarray:
    from docs.examples.trading_rules import compute_rule_returns

    return np.array(compute_rule_returns().dropna().T, order="C")


def make_crossover_returns(n_functions: int, n_points: int) -> np.ndarray:
    """Return the last `n_points` daily S&P 500 returns of `n_functions` moving-average rules, in grid order."""
    from arch.data import sp500

    prices = sp500.load()["Adj Close"]
    max_window = int(np.sqrt(2 * n_functions)) + 2
    averages = np.array([prices.rolling(window).mean().shift()[-n_points:] for window in range(1, max_window + 1)])
    fast, slow = (windows[:n_functions] for windows in np.triu_indices(max_window, 1))
    return np.sign(averages[fast] - averages[slow]) * prices.pct_change().to_numpy()[-n_points:]


def _load_health_data(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """Return standardized features of `n_points` people in the RAND Health Insurance Experiment, and their labels.

    A label is true if the person visited a doctor.
    """
    from statsmodels.datasets import randhie

    table = randhie.load_pandas().data.sample(n_points, random_state=0)
    features = table.drop(columns="mdvis").to_numpy()
    return (features - features.mean(axis=0)) / features.std(axis=0), table["mdvis"].to_numpy() > 0


def make_model_losses(n_functions: int, n_points: int) -> np.ndarray:
    """Return the Brier losses of `n_functions` ridge models on `n_points` held-out points.

    The models form regularization paths of 20 penalties. Each path is fitted to 100 other points.
    """
    features, labels = _load_health_data(n_points + 5000)
    features = np.column_stack([features, np.ones(len(features))])
    penalties = np.geomspace(0.1, 300, 20)[:, None, None] * np.eye(features.shape[1])
    paths = []
    for train in n_points + np.random.default_rng(0).integers(5000, size=(n_functions // 20, 100)):
        paths.append(
            np.linalg.solve(features[train].T @ features[train] + penalties, features[train].T @ labels[train])
        )
    return (np.clip(np.vstack(paths) @ features[:n_points].T, 0, 1) - labels[:n_points]) ** 2


def make_random_features(n_functions: int, n_points: int) -> np.ndarray:
    """Return `n_functions` random Fourier features of `n_points` rows of the health data."""
    features, _ = _load_health_data(n_points)
    phases = np.random.default_rng(1).uniform(0, 2 * np.pi, (n_functions, 1))
    return np.cos(make_normal_matrix(n_functions, features.shape[1]) @ features.T / 3 + phases)
