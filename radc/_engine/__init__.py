"""Execution of any `Reduction` over a matrix, on local threads or on Dask.

A tile is the input of one kernel call: a range of rows at a contiguous range of points.
"""
