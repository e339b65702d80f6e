"""The empirical complexity of a matrix, a built-in class or an oracle. `estimate.py` has the main computation."""
