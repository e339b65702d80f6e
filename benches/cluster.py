"""Two 40 GB matrices, generated block by block on two worker processes."""

import resource
import sys
import time

import dask.array
import distributed

import radc
from benches.measure import format_duration, format_number, print_header, print_row

SHAPE = (2_500_000, 2000)
BLOCK_ROWS = 10_000


def get_peak_rss_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def run_benchmark(name: str, axis: int) -> None:
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB", "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster, distributed.Client(cluster) as client:
        values = dask.array.random.default_rng(0).random(SHAPE, chunks=(BLOCK_ROWS, -1))
        worker_ids = client.run(lambda dask_worker: dask_worker.id)
        start = time.perf_counter()
        radc.complexity(values, axis=axis, rng=0)
        elapsed_seconds = time.perf_counter() - start
        assert client.run(lambda dask_worker: dask_worker.id) == worker_ids, "a worker was restarted"
        byte_counts = values.nbytes, max(client.run(get_peak_rss_bytes).values()), get_peak_rss_bytes()
        print_row(
            name,
            format_duration(elapsed_seconds),
            *(f"{format_number(n_bytes / 1e9, 2)} GB" for n_bytes in byte_counts),
        )


def main() -> None:
    print_header("Rows are", "Time, with generating it", "Matrix", "Peak resident memory of a worker", "Of the client")
    run_benchmark("functions", axis=1)
    run_benchmark("points", axis=0)
