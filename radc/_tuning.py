"""Tuning constants of the Python layers, each with its reason. None changes a result beyond rounding.

The constants of the kernels are in src/core/tuning.pxi.
"""

# Reading containers
LIST_ENTRIES = 2**22  # Convert a list of up to this many entries at once: 32 MB, plus 32 MB to validate them.
SORT_BLOCK_ENTRIES = 2**20  # growth.of sorts dense features in blocks of about this many entries: 4 MB per copy.
SHORT_COLUMN_ROWS = 2**14  # Slicing a table has a cost per column, so convert one with up to this many rows eagerly...
WHOLE_TABLE_BYTES = 144 * 2**20  # ...if the converted array takes at most this many bytes.
MAX_SPARSE_DENSITY = 0.25  # Above this fraction of stored entries, dense tiles are faster.
MIN_ENTRIES_PER_POINT = 0.2  # With fewer stored entries per point, dropping the empty points is faster.
SORTED_INDICES = 2**21  # Sort this many sparse indices at once, which takes about a tenth of a second.
GATHERED_POINTS = 2**15  # Read this many points at once when the selected points are scattered across a matrix.

# Tiles
TILE_ENTRIES = 2**20  # The maximum number of entries in a copied tile, so that it fits in the L3 cache.
SCORE_TILE_ENTRIES = 2**19  # The same limit for standardized rows, which several steps read in sequence.
TILE_POINTS = 31_680  # At this width bools cannot overflow int16 lanes, and rounding in a bucket stays below 1e-12.
STATE_BYTES = 2**22  # The maximum size of the partial state of a tile, so that it fits in the L3 cache.
STATE_ROWS = 992  # The maximum number of rows per partial state, so that small states still give parallel tiles.
# The minimum mean number of stored entries per row of a sparse tile, to amortize combining its state.
STATE_ROW_ENTRIES = 512
# The limit on any array that outlives a task: packed signs, a gathered matrix, the partial state of a block.
MAX_RETAINED_BYTES = 2**26

# Threads
THREAD_START_NS = 90_000  # The time to start a thread, allocate its scratch memory and merge its result.
THREAD_SCRATCH_BYTES = 2**18  # The fixed per-thread allocation of every kernel.
# The budget for all threads of a call. With a converted table, it fits the memory limit.
ALL_THREADS_BYTES = 96 * 2**20
MAX_PENDING_TASKS = 2  # The maximum number of running or uncollected tasks per thread.
PAIRED_ENTRY_NS = 0.15  # Below the true time per entry, since threads that process short pairs wait for the GIL.
MIN_THREADED_KERNEL_ROWS = 64  # With fewer rows per reduction, parallelize across reductions, not within kernels.

# Sampling
BATCH_VECTORS = 8192  # The buckets and running extrema of this many sign vectors fit in the L2 cache.
CENTER_POINTS = 4096  # With more points, the center is worth computing on several threads, before the kernel starts.
CENTER_ENTRY_NS = 2  # The time for each entry of the center rows.
MIN_PREFILTER_ROWS = 1024  # With fewer rows, the running maxima change too often for the int16 prefilter to help.
SIGN_POINTS = 2**16  # Generate random words for this many points at once, since they are much larger than the signs.
MAX_SKIPPED_POINTS = 2048  # To skip more points, advancing the bit generator is faster than generating words.
ORACLE_SIGNS = 2**21  # Pass an oracle this many signs at once, which is 16 MB.
DRAWS_GROWTH = 1.2  # With `rtol`, grow the draw count by this factor, so that at most a sixth of the draws are wasted.

# Subsampling
COPIED_SUBSET_ENTRIES = 2**21  # Copy a subset of up to this many entries, 16 MB. Gather a larger one tile by tile.
CONCURRENT_SUBSET_ENTRIES = 2**18  # Up to this many entries, parallelize across subsets, not within kernels.

# Built-in classes
SCANNED_ENTRIES = 2**21  # Sort this many feature entries, or at least one feature, before each prefix scan.
SORTED_ENTRIES = 2**15  # A thread sorts this many entries, or at least one feature, at once.
NORMED_POINTS = 2048  # A thread computes the norms of this many points at once.
MAX_SPARSE_BALL_ROW_ENTRIES = 512  # With more entries per feature on average, storing each feature's sums is faster.
SPARSE_BALL_ENTRIES = 2**16  # The stored entries per tile of a sparse linear ball, which take a few milliseconds.
SYMMETRY_BLOCK_POINTS = 256  # Compare Gram matrix blocks of this order with their transposes, within the L2 cache...
COPIED_SYMMETRY_BLOCK_POINTS = 1024  # ...or of this order, if each block must be copied from its container.
SYMMETRY_PROBES = 8  # Test the symmetry of a lazy Gram matrix by its products with this many random vectors.

# Enumeration
MIN_BIT_PACKING_SECONDS = 1e-3  # For a faster search, testing for a two-valued matrix costs more than it saves.
HAMMING_POINTS = 14  # With fewer points, searching the distinct rows is as fast as the distance transform.
TREE_ROWS = 2**17  # One tree takes at most this many rows, since it copies them.
TREE_TILE_ROWS = 2**14  # Rows per tree, if there are more than TREE_ROWS, or too few points to parallelize one tree.
MIN_THREADED_TREE_POINTS = 18  # The minimum number of points at which one tree has enough sign vectors to parallelize.
MERGED_POINTS = 20  # Several trees merge their maxima over this many free signs at once, which is 8 MB.

# Streams
STREAM_BUFFER_BYTES = 2**22  # Buffer small batches up to this total size.
STREAM_BUFFER_BATCHES = 32  # Flush after this many batches.
UPDATE_BYTES = 2**20  # Copying this many bytes takes as long as the Python overhead of one update.

# Dask
MAX_DASK_RESULTS = 32  # The maximum number of results sent to the caller. Any more are merged on the workers.
DASK_TREE_BYTES = 2**27  # If the states of a local reduction tree would exceed this, keep one running state instead.
DASK_POLL_SECONDS = 0.25  # The interval between a cluster task's cancellation checks, which query the scheduler.

# Paired ranks
PAIRED_CHUNK_BYTES = 2**25  # Compute this much of a lazy matrix at once. Concatenating its blocks doubles that.
PACKED_BITS = 2**26  # Pack this many entries before counting their pairs: 8 MB, for the L3 cache.
PACKED_TILE_ROWS = 256  # Rows per packed tile, and per sparse product. A multiple of the kernels' BIT_PANEL_ROWS.
PACKED_BYTE_NS = 0.05  # The time to pack one byte of input.
MAX_PAIRED_DENSITY = 0.02  # Below this fraction of stored entries, pairs are faster on sparse rows than on dense tiles.
SIGN_TEST_BATCH_PAIRS = 2**19  # Evaluate the undecided sign tests among this many pairs at once: at most 64 MB.
MOMENT_BATCH_PAIRS = 2**17  # Test this many pairs at once by their moments, which takes about 50 MB.
MIN_PAIRED_TILE_POINTS = 1024  # With fewer points per tile, merging the accumulators of its pairs is a notable cost.

# Exact tests
REPEATED_COUNT_ROWS = 200  # With more rows, it is faster to evaluate each distinct count only once.

# Massart's bound
POLYNOMIAL_ROWS = 2**13  # Evaluate the polynomial for this many rows at once, so that its terms fit in the L2 cache.
