"""Per-call threading: task distribution, cancellation on KeyboardInterrupt, and progress reporting.

Python's thread and process pool modules cannot be imported after the main thread exits. SciPy and loky need them, and
the first call may come that late, so both are imported here.
"""

import _thread
import collections
import concurrent.futures.thread
import contextlib
import functools
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import loky

from radc import _tuning
from radc._validation import check_flag, check_workers, import_optional

_active_contexts: set[ExecutionContext] = set()  # The active contexts with workers=None.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_active_contexts.clear)


@functools.lru_cache(1)
def _count_cores(cache_key: object) -> int:
    """Return the number of usable cores. Unlike os.cpu_count, loky respects affinity masks and container CPU quotas."""
    return int(loky.cpu_count())


def count_workers(requested: int | None) -> int:
    if requested is not None and requested > 0:
        return requested
    # Reading the quota takes as long as starting a thread, so it is cached for up to a second.
    n_cores = _count_cores((int(time.monotonic()), os.process_cpu_count(), os.environ.get("LOKY_MAX_CPU_COUNT")))
    if requested is not None:
        return n_cores
    # OpenMP allows a list, one count for each level of nesting.
    omp_limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if omp_limit.isdecimal() and int(omp_limit) > 0:
        n_cores = min(n_cores, int(omp_limit))
    # Thread pools do not set OMP_NUM_THREADS, so concurrent calls divide the cores among themselves.
    return max(1, n_cores // max(1, len(_active_contexts)))


class CancellationToken:
    """A cancellation flag. Unlike a threading.Event, it can be pickled into a Dask graph.

    It also counts as set if `parent` is set.
    """

    _requested = False
    parent: CancellationToken | None = None

    def set_cancelled(self) -> None:
        self._requested = True

    def clear_cancelled(self) -> None:
        self._requested = False

    def check_cancelled(self) -> None:
        if self._requested:
            raise concurrent.futures.CancelledError
        if self.parent is not None:
            self.parent.check_cancelled()


def _pop_root_exception(errors: list[BaseException | None]) -> BaseException:
    """Clear `errors` and return the exception that canceled the other workers.

    Left in the list, it would form a reference cycle that keeps the arrays of the failed work alive.
    """
    raised = [error for error in errors if error is not None]
    errors.clear()
    return min(raised, key=lambda error: isinstance(error, concurrent.futures.CancelledError))


class ExecutionContext:
    """The threads, cancellation token and progress bar of one call. No thread outlives it, so it is fork-safe.

    KeyboardInterrupt can be raised between any two bytecodes of the calling thread. Inside a lock implemented in
    Python, such as that of a Future, an Event or Thread.start, it can leave the lock held permanently. So only C locks
    are used here.
    """

    _progress_bar: Any = None
    _progress_weight = 1.0

    def __init__(
        self, requested: int | None, progress: bool = False, parent_token: CancellationToken | None = None
    ) -> None:
        self.requested_workers = None if requested is None else check_workers(requested)
        self.token = CancellationToken()
        self.token.parent = parent_token
        if progress is not False and check_flag("progress", progress):
            tqdm = import_optional("tqdm.auto", "progress", "progress=True").tqdm
            self._progress_bar = tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")
            self._caller_thread_id = _thread.get_ident()
            self._pending_progress = collections.deque[float]()

    def __enter__(self) -> Self:
        if self.requested_workers is None:
            _active_contexts.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _active_contexts.discard(self)
        if self._progress_bar is not None:
            self.show_progress()
            self._progress_bar.close()

    def start_stage(self, stage: str) -> None:
        if self._progress_bar is not None:
            self._pending_progress.clear()
            self._progress_bar.set_description(stage, refresh=False)
            self._progress_bar.reset(1)

    def report_progress(self, fraction: float) -> None:
        """Report `fraction` of the stage as done, from any thread. Raise CancelledError if the call is canceled."""
        self.token.check_cancelled()
        if self._progress_bar is not None:
            self._pending_progress.append(fraction * self._progress_weight)
            # An interrupt could leave tqdm's lock held, blocking other threads.
            if _thread.get_ident() == self._caller_thread_id:
                self.show_progress()

    def show_progress(self) -> None:
        with contextlib.suppress(IndexError):  # the queue is empty
            while self._progress_bar is not None:
                self._progress_bar.update(min(self._pending_progress.pop(), 1 - self._progress_bar.n))

    @contextlib.contextmanager
    def scale_progress(self, fraction: float) -> Iterator[None]:
        """Multiply the progress that is reported inside the `with` block by `fraction`."""
        previous_weight = self._progress_weight
        self._progress_weight *= fraction
        try:
            yield
        finally:
            self._progress_weight = previous_weight

    def count_threads(self, work_ns: float, bytes_per_thread: float) -> int:
        """Return the thread count that minimizes the time for `work_ns`, within the worker and memory limits."""
        # Threads start sequentially, so n threads take work_ns / n + n * THREAD_START_NS. This n minimizes that.
        optimal_threads = math.sqrt(work_ns / _tuning.THREAD_START_NS)
        if optimal_threads < 2:
            return 1
        max_threads_in_memory = _tuning.ALL_THREADS_BYTES / (bytes_per_thread + _tuning.THREAD_SCRATCH_BYTES)
        return max(1, int(min(count_workers(self.requested_workers), optimal_threads, max_threads_in_memory)))

    def run_kernel(self, kernel: Any) -> Any:
        """Run `kernel` on as many threads as its work justifies, and return its result."""
        n_threads = self.count_threads(kernel.work_ns, kernel.scratch_bytes)
        if n_threads == 1:
            kernel.run_worker(self.report_progress, 1)
        else:
            self.run_on_threads(
                lambda: kernel.run_worker(self.report_progress, n_threads), min(n_threads, kernel.max_threads)
            )
        return kernel.get_result()

    def run_on_threads(self, function: Callable[[], None], n_threads: int) -> None:
        """Call `function` on `n_threads` threads, including this one, and wait. An exception cancels the rest.

        A worker runs only while it holds its lock, and the caller finishes by acquiring every lock. So the caller never
        waits for a worker that died or has not started. Nothing here allocates after a MemoryError.
        """
        locks = [_thread.RLock() for _ in range(n_threads - 1)]
        errors: list[BaseException | None] = [None] * len(locks)

        def run_worker(index: int, lock: _thread.RLock) -> None:
            if lock.acquire(False):
                try:
                    function()
                except BaseException as error:
                    errors[index] = error
                    self.token.set_cancelled()
                finally:
                    lock.release()

        def wait_for_workers() -> None:
            for lock in locks:
                while not lock.acquire(timeout=0.1):  # Windows cannot interrupt a wait that has no timeout
                    pass

        try:
            # No thread can start during shutdown, so the caller does all the work.
            with contextlib.suppress(RuntimeError):
                for index_and_lock in enumerate(locks):
                    _thread.start_new_thread(run_worker, index_and_lock)
            function()
            wait_for_workers()
        except BaseException as error:
            self.token.set_cancelled()
            wait_for_workers()
            self.token.clear_cancelled()  # the call may continue, for example to retry with rescaling
            if not (any(errors) and isinstance(error, concurrent.futures.CancelledError)):
                raise
        if any(errors):
            self.token.clear_cancelled()
            raise _pop_root_exception(errors)

    def map_in_order[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        collect_result: Callable[[Result], None],
        n_threads: int,
    ) -> None:
        """Apply `function` to `tasks` on `n_threads` threads, and call `collect_result` serially in task order."""
        indexed_tasks = enumerate(tasks)
        pending_results = {}
        n_collected = 0
        task_lock = _thread.allocate_lock()
        collect_lock = _thread.allocate_lock()

        def fetch_next_task() -> tuple[int, Task] | None:
            with task_lock:
                return next(indexed_tasks, None)

        def run_worker_loop() -> None:
            nonlocal n_collected
            for index, task in iter(fetch_next_task, None):
                self.report_progress(0)
                while (
                    index >= n_collected + _tuning.MAX_PENDING_TASKS * n_threads
                ):  # results hold memory until collected
                    time.sleep(1e-4)
                    self.report_progress(0)
                pending_results[index] = function(task)
                with collect_lock:
                    while n_collected in pending_results:
                        collect_result(pending_results.pop(n_collected))
                        n_collected += 1

        self.run_on_threads(run_worker_loop, n_threads)
