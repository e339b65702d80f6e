"""Inequalities, as pure functions of numbers. docs/proofs.md states and proves them.

Throughout, m is the number of points, n is the number of draws, and `alpha` is a failure probability.
"""
