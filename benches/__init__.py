"""Benchmarks. Run `python -m benches --help` from the checkout."""

import os

# These variables force an older, slower OpenBLAS kernel, which would inflate radc's speedups.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
