# The work queue. Each thread enters a kernel once, and fetches ranges of items from a shared atomic counter.

cdef extern from "<time.h>" nogil:
    cdef struct timespec:
        long tv_sec
        long tv_nsec
    int timespec_get(timespec*, int)
    int TIME_UTC


cdef double get_time_ns() noexcept nogil:
    cdef timespec now
    timespec_get(&now, TIME_UTC)
    return now.tv_sec * 1e9 + now.tv_nsec


cdef inline int check_signals(Py_ssize_t point) except -1 nogil:
    """Check for signals every POLL_POINTS points of a setup loop. A sparse matrix may have 10^9 points."""
    if point % POLL_POINTS == POLL_POINTS - 1:
        with gil:
            PyErr_CheckSignals()
    return 0


cdef class Kernel:
    """A computation over items, such as rows. Any number of threads call `run_worker`, and `get_result` follows.

    Invariant: no result depends on which thread processed which item.
    """

    cdef Arena arena
    cdef readonly double work_ns  # A rough estimate, used only to choose the number of threads.
    cdef readonly Py_ssize_t scratch_bytes  # Allocation per thread, where that can be large.
    cdef readonly int64_t max_threads  # Further threads would find the queue empty.
    cdef int64_t n_items, n_assigned
    cdef Py_ssize_t grain_size  # The length of a fetched range is a multiple of this.
    cdef double item_ns

    def __cinit__(self):
        self.arena = Arena()

    cdef void set_work_size(self, int64_t n_items, Py_ssize_t grain_size, double item_ns) noexcept:
        """Queue `n_items`, which take about `item_ns` each, in multiples of `grain_size`."""
        self.n_items = n_items
        self.grain_size = grain_size
        self.item_ns = item_ns
        self.work_ns = n_items * item_ns
        self.max_threads = divide_ceil(n_items, grain_size)

    def run_worker(self, on_progress, int n_threads):
        """Process items until the queue is empty.

        `on_progress`, unless None, is called periodically with the fraction of all items that this thread completed
        since the last call. An exception from it stops the thread.
        """
        cdef WorkerContext context = WorkerContext.__new__(WorkerContext)
        context.kernel = self
        context.arena = Arena()
        context.on_progress = on_progress
        context.n_threads = n_threads
        context.last_poll_ns = get_time_ns()
        if context.fetch_next_range():  # a thread that finds the queue empty allocates nothing
            self.process_items(context)
            context.report_progress()

    cdef process_items(self, WorkerContext context):
        """Process items while `context.fetch_next_range()` is true."""
        raise NotImplementedError


@cython.final
@cython.internal
cdef class WorkerContext:
    """The state of one thread in a kernel's work queue."""

    cdef Kernel kernel
    cdef Arena arena  # The thread's scratch memory.
    cdef object on_progress
    cdef int n_threads
    cdef int64_t first, end  # The items that are fetched and not yet processed.
    cdef int64_t n_unreported
    cdef double work_since_clock_ns
    cdef double last_poll_ns  # The time of the last check for signals.

    cdef bint fetch_next_range(self) noexcept nogil:
        """Fetch a range if the current one is exhausted, and return whether item `first` is to be processed.

        Ranges shrink as the queue drains, so that the threads finish together.
        """
        if self.first < self.end:
            return True
        cdef int64_t n_remaining = self.kernel.n_items - load_relaxed(&self.kernel.n_assigned)
        cdef int64_t range_length = min(
            n_remaining // (2 * self.n_threads), <int64_t>(POLL_INTERVAL_NS / self.kernel.item_ns)
        )
        range_length = max(range_length // self.kernel.grain_size, 1) * self.kernel.grain_size
        self.first = fetch_add(&self.kernel.n_assigned, range_length)
        self.end = min(self.first + range_length, self.kernel.n_items)
        return self.first < self.end

    cdef int advance_items(self, int64_t n_done) except -1 nogil:
        self.n_unreported += min(n_done, self.end - self.first)
        self.first += n_done
        return self.poll_interrupt(n_done * self.kernel.item_ns)

    cdef int poll_interrupt(self, double work_ns) except -1 nogil:
        """Count `work_ns` toward the next check for signals. Long items must also call this internally."""
        self.work_since_clock_ns += work_ns
        if self.work_since_clock_ns > CLOCK_INTERVAL_NS:
            self.work_since_clock_ns = 0
            if fabs(get_time_ns() - self.last_poll_ns) > POLL_INTERVAL_NS:  # the clock may be set back
                with gil:
                    self.report_progress()
        return 0

    cdef report_progress(self):
        progress_fraction = self.n_unreported / <double>self.kernel.n_items
        self.n_unreported = 0
        PyErr_CheckSignals()
        if self.on_progress is not None:
            self.on_progress(progress_fraction)
        self.last_poll_ns = get_time_ns()
