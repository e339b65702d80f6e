"""Methods for a list of functions fixed in advance: a marginal test of each mean, plus a multiplicity correction.

Leaderboards and comparisons with a benchmark use the same tests.
"""
