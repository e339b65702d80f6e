"""Methods for every pattern that a fixed class takes on the sample, and the true complexity.

Their guarantees must hold even if the rows depend on the sample, as a class's patterns do.
"""
