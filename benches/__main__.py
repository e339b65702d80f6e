"""Print radc's speed, memory and interval widths, as ratios within one run."""

import argparse
import importlib
import platform

import numpy as np

import radc

BENCHMARKS = {
    "headline": "against NumPy at the headline size, with threads, targets and the cost of a call",
    "sweep": "against NumPy over shapes, dtypes and structures; saves sweep.png",
    "real_data": "against NumPy on trading rules, model losses and random features, in both layouts",
    "built_in": "the built-in classes against oracles in NumPy",
    "other_libraries": "against every alternative that is installed",
    "selection": "beats and best_of against arch's SPA, StepM and MCS; the last part of other_libraries",
    "functions": "each public function against complexity, and the cost of a stream",
    "scaling": "time and working memory at ten times the headline size",
    "exact_large": "exact enumeration on 32 and 40 points, which takes minutes",
    "coverage": "each bound's width and miss rate",
    "true_complexity": "the width and miss rate of both intervals for the true complexity",
    "cluster": "40 GB Dask arrays on two worker processes",
}

if __name__ == "__main__":
    listing = "\n".join(f"  {name:16} {text}" for name, text in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "python -m benches", description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", nargs="?", default="headline", choices=BENCHMARKS)
    name = parser.parse_args().benchmark
    print(f"{platform.machine()}, Python {platform.python_version()}, NumPy {np.__version__}")
    radc.show_config()
    importlib.import_module(f"benches.{name}").main()
