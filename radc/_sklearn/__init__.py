"""Inspection of fitted scikit-learn classifiers and their inputs, for `radc.growth.of`."""
