"""Reductions of a matrix that the engine runs tile by tile: Monte Carlo draws, the exact complexity, moments."""
