# The tuning constants of the kernels, each with its reason. Those of the Python layers are in radc/_tuning.py.

cdef enum:
    # Packed layout. One cache line holds one point of a block of rows.
    CACHE_LINE_BYTES = 64  # Also the size of the widest vector.
    F64_BLOCK_ROWS = 8  # Rows in a cache line of float64 lanes.
    I16_BLOCK_ROWS = 32  # Rows in a cache line of int16 lanes.
    F64V_PER_LINE = 8 // F64_LANES  # Vectors in a cache line, for each lane type.
    I16V_PER_LINE = 32 // I16_LANES

    # Reading
    CHUNK_POINTS = 1920  # Points packed at once: 120 KiB, for the L2 cache. A multiple of STAGE_POINTS and WORD_POINTS.
    STAGE_POINTS = 128  # Points converted and transposed at once: 8 KiB, for the L1 cache.
    PREFETCH_DISTANCE = 16  # In point-major input, prefetch this many points ahead.
    PACK_PREFETCH_DISTANCE = 32  # The same while packing, which takes less time for each point.
    BATCH_ENTRIES = 4096  # Stored entries of sparse rows converted at once: 52 KiB.
    CENTER_ROWS = 32  # A center averages at most this many rows, so CENTER_ROWS * center is an integer for bytes.
    LEAF_ENTRIES = 32  # Entries in a leaf of a baseline's segment tree. Copying them costs as much as two merges.

    # Scatter-add and Hadamard transform
    RADIX = 8 + 8 * (N_LANES128 // 4)  # Vectors transformed at once: half of the vector registers.
    # Accumulators whose extrema are updated at once. It takes about as many registers.
    UPDATE_WIDTH = 4 + 12 * (N_LANES128 // 4)
    # Bit mask of the transform levels that subtract on the FMA units. More would stall AVX2.
    FUSED_LEVELS = 2 + 13 * (N_LANES128 // 4)
    GATHERED_BUCKETS = 2 * N_LANES128  # Buckets gathered at once: eight vector registers.
    MIN_GATHER_POINTS = 320  # With fewer points, too many buckets are empty for the gather to be faster.
    MIN_GATHER_ROWS = 640  # With fewer rows, sorting the points by bucket costs more than it saves.
    MIN_LONG_GATHER_ROWS = 96  # The same for several chunks, where the scatter-add is slower and the sort is faster.
    COUNT_BINS = 16  # Distinct bucket sizes that this counting sort distinguishes.

    # Int16 prefilter for sampling
    MAX_PREFILTER_POINTS = 4096  # With more points, the margin is too wide and a block's copy exceeds the caches.
    # With given signs and more points, the grid's rounding error could exceed 1e-12.
    MAX_LOOKUP_PREFILTER_POINTS = 2048
    # The L1 norm of 256 buckets rarely exceeds this multiple of the row's L2 norm. The mean is 12.8.
    BUCKET_NORM_RATIO = 15
    PERMUTED_RANGES = 64  # Row ranges visited in permuted order. More would defeat the hardware prefetcher.
    MIN_ADJACENT_RANGE_ROWS = 512  # Minimum range length in point-major input, where rows share cache lines and pages.
    MAX_BACKOFF_BLOCKS = 32  # After repeated over-budget blocks, retry the prefilter once in this many blocks.

    # Prefix scan for the built-in classes
    SCAN_DRAWS = 64  # Draws scanned at once: their sign table is 16 KiB, for the L1 cache.
    SCAN_POINTS = 4096  # Points scanned before int16 sums are flushed to float64. Three times this must fit in int16.

    # Given signs
    TABLE_POINTS = 6  # A lookup table holds the 64 signed sums of this many points, shared by all sign vectors.
    TABLES = 8  # Lookup tables in use at once: 32 KiB, an L1 cache.
    WORD_POINTS = 48  # TABLES * TABLE_POINTS: the points whose signs one word holds.
    BATCH_VECTORS = 64  # Sign vectors applied to a stored entry at once. Their sums stay in registers.

    # Enumeration
    MAX_FIXED_SIGNS = 12  # Maximum number of signs fixed per task, since each task restarts the pruning.
    # Rows that may bypass the prefilter: outliers that would coarsen its quantization, or all rows if there are so few.
    MAX_UNFILTERED_ROWS = 8
    OUTLIER_RATIO = 16  # A row is an outlier if its L1 norm is this many times the mean norm.
    # With this many prefilter candidates per column of 8 leaves, most are near ties, so the rows are clustered.
    MIN_TIED_ROWS = 36
    MIN_CLUSTERED_CANDIDATES = 96  # With fewer candidates per node, the prefilter is faster even with near ties.
    MIN_CLUSTERED_POINTS = 13  # With fewer free points, clustering the rows costs more than it saves.
    TIE_CHECK_NODES = 16  # Count the candidates per column once in this many nodes.
    MAX_CLUSTERS = 1024  # Each cluster costs a pass over the leaves, as does each prefilter candidate.
    MAX_RESIDUAL = 512  # In quantized units. A cluster with a larger residual is a candidate at too many leaves.
    MAX_ASPECT_RATIO = 4  # A large cluster is split if its length exceeds this multiple of its residual.
    PREFILTERED_LEAF_ROWS = 32  # A prefiltered search costs about as much per leaf as summing this many rows.
    CELL_POINTS = 6  # The 64 sign patterns of this many points fill the byte lanes of one cache line.

    # Pairs of rows
    PAIRED_BASELINES = 32  # Baselines compared with one packed block. Packing it costs as much as two of them.

    # Bools as bits
    BIT_BLOCK_ROWS = 16  # Rows in a cache line of 32-bit words.
    BIT_PANEL_ROWS = 64  # Rows packed at once: a cache line of point-major input.
    BIT_PANEL_WORDS = 64  # Words of each row packed at once: 16 KiB in all, for the L1 cache.
    ADDER_WORDS = 16  # Words that the carry-save adders reduce to one population count.
    COUNTED_WORDS = 192  # Words counted at once: 24 KiB for two blocks, for the L1 cache. Above 496, bytes overflow.

    # Signal handling
    POLL_INTERVAL_NS = 20_000_000  # Time between two checks for signals.
    CLOCK_INTERVAL_NS = 50_000  # Estimated work between two clock reads. Cache misses can make it 100 times longer.
    POLL_POINTS = 1 << 20  # Points processed between two checks for signals in setup loops.

cdef double MAX_MAGNITUDE = 2.0**450  # Values up to this magnitude can be squared and summed without overflow.

POINTS_PER_WORD = WORD_POINTS
ROWS_PER_BIT_BLOCK = BIT_BLOCK_ROWS
VECTORS_PER_BATCH = BATCH_VECTORS


cdef inline Py_ssize_t divide_ceil(Py_ssize_t count, Py_ssize_t divisor) noexcept nogil:
    return (count + divisor - 1) // divisor


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t divisor) noexcept nogil:
    return divide_ceil(count, divisor) * divisor
