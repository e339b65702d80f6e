# Exact enumeration for real values: fix signs depth first, and prune the rows that cannot attain the maximum.


@cython.final
cdef class BranchAndBound(Kernel):
    """The mean, over all sign vectors, of the maximum signed sum plus offset of `scale * (row - center)`.

    The center is as for SignedSums. With `absolute`, the negated rows are included. With `prefix`, the last `n_fixed`
    signs are its bits, and the result holds the individual maxima, in an order that depends only on the shape. The
    search is skipped if the result's "is_safe" is false.
    """

    cdef Tree tree
    cdef dict result
    cdef int n_fixed
    cdef int64_t first_prefix
    cdef double* means  # for each task
    cdef double* maxima

    def __init__(self, values, double scale, bint absolute, center, offsets, prefix=None, int n_fixed=0):
        cdef MatrixView source = center_view(
            create_matrix_view(values, scale, self.arena), center, None, absolute, self.arena
        )
        if source.n_points > MAX_EXACT_POINTS:
            raise ValueError(f"values must have at most {MAX_EXACT_POINTS} points, got {source.n_points}")
        cdef int max_fixed = max(source.n_points - NODE_POINTS, 0)
        if not 0 <= n_fixed <= max_fixed:
            raise ValueError(f"n_fixed must be between 0 and {max_fixed}, got {n_fixed}")
        cdef const double* row_offsets = self.arena.hold_doubles(offsets, "offsets", source.n_rows)
        self.result = build_tree(&self.tree, source, absolute, row_offsets, prefix is None, self.arena)
        # Negated rows give sigma and -sigma the same maximum, so the last sign can stay fixed.
        cdef int n_constant = absolute and self.tree.depth > NODE_POINTS
        if prefix is None:
            self.n_fixed = max(n_constant, min(self.tree.depth - SUBTREE_DEPTH, MAX_FIXED_SIGNS))
            self.result["maxima"] = np.zeros(1 << (self.n_fixed - n_constant))
            self.means = get_data_pointer(self.result["maxima"])
        else:
            self.n_fixed = n_fixed
            self.first_prefix = prefix
            self.result["maxima"] = np.zeros(1 << (self.tree.depth - n_fixed))
            self.means = <double*>self.arena.allocate(8)
            self.maxima = get_data_pointer(self.result["maxima"])
        cdef double task_ns = ldexp(1 + self.tree.n_rows / 1000.0, self.tree.depth - self.n_fixed)
        self.set_work_size(1 if self.maxima else len(self.result["maxima"]), 1, task_ns + 20 * self.tree.n_rows)
        self.scratch_bytes = self.tree.n_rows * (130 + 12 * max(1, self.tree.depth - self.n_fixed - SUBTREE_DEPTH + 1))
        if can_cluster_rows(&self.tree, self.n_fixed):
            self.scratch_bytes += 28 * self.tree.n_rows + 14 * MAX_SUBTREE_LEAVES
        if not self.result["is_safe"]:
            self.n_items = 0

    def get_result(self):
        """Return the result. Without a prefix, "maxima" holds the means over equal subsets of the sign vectors."""
        return self.result

    cdef process_items(self, WorkerContext context):
        cdef TreeSearch search = TreeSearch(self, context)
        with nogil:
            while context.fetch_next_range():
                self.means[context.first] = search.compute_task_mean(self.n_fixed, self.first_prefix + context.first)
                context.advance_items(1)


cdef inline bint can_cluster_rows(const Tree* tree, int n_fixed) noexcept:
    return tree.n_rows >= MIN_CLUSTERED_CANDIDATES and tree.depth - n_fixed >= MIN_CLUSTERED_POINTS


@cython.final
@cython.internal
cdef class TreeSearch:
    """The per-thread state of the depth-first search.

    Above the subtrees, a row is pruned once it trails the best row by at least their L1 distance on the free points.
    """

    cdef WorkerContext context
    cdef Tree tree
    cdef SubtreePrefilter prefilter
    cdef Candidates[2] candidates  # for the even and the odd nodes
    cdef double* scores  # one list per level: the surviving rows' sums over the fixed points
    cdef int32_t* survivors  # the corresponding row indices
    cdef double* weights  # MAX_EXACT_POINTS: 1 for the points whose signs are still free, else 0
    cdef f64v* leaves
    cdef LeafPartialSums* partial_sums  # BATCH_ROWS
    cdef double* maxima  # output for the next subtree's leaves, or NULL
    cdef ClusterSearch cluster_search  # None if the tree is too small

    def __cinit__(self, BranchAndBound kernel, WorkerContext context):
        cdef Arena arena = context.arena
        cdef Py_ssize_t length = max(1, kernel.tree.depth - kernel.n_fixed - SUBTREE_DEPTH + 1) * kernel.tree.n_rows
        self.context = context
        self.tree = kernel.tree
        self.maxima = kernel.maxima
        self.prefilter = create_prefilter(kernel.tree.n_rows, arena)
        for iteration in range(2):
            self.candidates[iteration].rows = <int32_t*>arena.allocate(self.prefilter.capacity * sizeof(int32_t))
            self.candidates[iteration].columns = <uint32_t*>arena.allocate_zeros(
                self.prefilter.capacity * sizeof(uint32_t)
            )
        self.scores = <double*>arena.allocate(8 * length)
        self.survivors = <int32_t*>arena.allocate(4 * length)
        self.weights = <double*>arena.allocate(8 * MAX_EXACT_POINTS)
        self.leaves = <f64v*>arena.allocate(8 * N_LEAVES)
        self.partial_sums = <LeafPartialSums*>arena.allocate(BATCH_ROWS * sizeof(LeafPartialSums))
        if can_cluster_rows(&kernel.tree, kernel.n_fixed):
            self.cluster_search = ClusterSearch(context, kernel.tree.n_rows)
            self.cluster_search.tree = kernel.tree
            self.cluster_search.weights = <f64v*>self.weights

    cdef inline const f64v* get_row(self, Py_ssize_t index) noexcept nogil:
        return <const f64v*>(self.tree.by_row + index * self.tree.stride)

    cdef double compute_task_mean(self, int n_fixed, int64_t prefix) except? -1e308 nogil:
        cdef Py_ssize_t index
        cdef int bit
        cdef int n_free = self.tree.depth - n_fixed
        cdef const double* fixed
        cdef double score
        for index in range(self.tree.n_rows):
            fixed = <const double*>self.get_row(index) + n_free
            score = self.tree.offsets[index]
            for bit in range(n_fixed):
                score += fixed[bit] if prefix >> bit & 1 else -fixed[bit]
            self.survivors[index] = <int32_t>index
            self.scores[index] = score
        return self.search_subtree(n_free, self.survivors, self.scores, self.tree.n_rows)

    cdef double search_subtree(self, int n_free, int32_t* rows, double* scores, Py_ssize_t count) except? -1e308 nogil:
        """Return the mean over the `n_free` free signs.

        `rows` and `scores` are pruned in place, and the children's follow.
        """
        cdef const double* point = self.tree.by_row + n_free - 1
        cdef double total = 0
        cdef Py_ssize_t k, side
        cdef Py_ssize_t stride = self.tree.stride
        count = self.prune_rows(n_free, rows, scores, count)
        if count == 1 and not self.maxima:
            return scores[0]  # the free signs average out
        if n_free <= SUBTREE_DEPTH:
            if self.maxima:
                fill_doubles(self.maxima, 1 << n_free, -INFINITY)
            total = self.compute_subtree_mean(n_free, rows, scores, count, self.maxima, self.cluster_search is not None)
            if self.maxima:
                self.maxima += 1 << n_free
            return total
        for side in range(2):
            for k in range(count):
                rows[count + k] = rows[k]
                scores[count + k] = scores[k] + (2 * side - 1) * point[rows[k] * stride]
            total += self.search_subtree(n_free - 1, rows + count, scores + count, count)
        return total / 2

    cdef Py_ssize_t prune_rows(self, int n_free, int32_t* rows, double* scores, Py_ssize_t count) noexcept nogil:
        """Remove the rows that cannot exceed the best row under any `n_free` signs, and return the new count."""
        cdef Py_ssize_t k, first
        cdef Py_ssize_t best_index = 0
        cdef Py_ssize_t n_kept = 0
        cdef double best_score = scores[0]
        cdef uint64_t kept
        for k in range(count):
            if scores[k] > best_score:
                best_index = k
                best_score = scores[k]
        cdef const f64v* best_row = self.get_row(rows[best_index])
        for k in range(MAX_EXACT_POINTS):
            self.weights[k] = k < n_free
        for first in range(0, count, 64):  # a mask first, since a branch for each row would often be mispredicted
            kept = 1ULL << (best_index - first) if first <= best_index < first + 64 else 0
            for k in range(first, min(first + 64, count)):
                kept |= <uint64_t>(
                    best_score - scores[k]
                    < compute_l1_distance(self.get_row(rows[k]), best_row, <f64v*>self.weights, n_free)
                ) << (k - first)
            while kept:
                k = first + count_trailing_zeros(kept)
                rows[n_kept] = rows[k]
                scores[n_kept] = scores[k]
                n_kept += 1
                kept &= kept - 1
        return n_kept

    cdef void quantize_rows(self, int32_t* rows, double* scores, Py_ssize_t count, int n_outliers_left) noexcept nogil:
        """Quantize the rows minus their mean into the prefilter.

        Up to `n_outliers_left` outliers are moved to the end of `rows` and excluded.
        """
        cdef f64v[SUBTREE_DEPTH] center, steps
        cdef const f64v* weights = <f64v*>self.weights
        cdef Py_ssize_t k, v
        cdef Py_ssize_t outlier_index = 0
        cdef Py_ssize_t n_vectors = SUBTREE_DEPTH // F64_LANES
        cdef double norm
        cdef double bottom = 0
        cdef double top = 0
        cdef double total = 0
        cdef double max_norm = 0
        memset(center, 0, SUBTREE_DEPTH * sizeof(double))
        for k in range(count):
            for v in range(n_vectors):
                center[v] += self.get_row(rows[k])[v] * f64_splat(1.0 / count)
        for k in range(count):
            norm = compute_l1_distance(self.get_row(rows[k]), center, weights, SUBTREE_DEPTH)
            bottom = min(bottom, scores[k] - scores[0] - norm)
            top = max(top, scores[k] - scores[0] + norm)
            total += norm
            if norm > max_norm:
                max_norm = norm
                outlier_index = k
        if n_outliers_left >= 0 and max_norm * count > OUTLIER_RATIO * total:
            rows[outlier_index], rows[count - 1] = rows[count - 1], rows[outlier_index]
            scores[outlier_index], scores[count - 1] = scores[count - 1], scores[outlier_index]
            # With too many outliers, excluding some would not refine the quantization, so all are restored.
            self.quantize_rows(
                rows, scores, count - 1 if n_outliers_left else count + MAX_UNFILTERED_ROWS, n_outliers_left - 1
            )
            return
        cdef double scale = QUANTIZED_RANGE / max(top - bottom, 1e-300)
        for k in range(count):
            for v in range(n_vectors):
                steps[v] = f64_round((self.get_row(rows[k])[v] - center[v]) * weights[v] * f64_splat(2 * scale))
            quantize_row(&self.prefilter, k, steps, (scores[k] - scores[0] - bottom) * scale - QUANTIZED_RANGE // 2)
        self.prefilter.count = count
        pad_prefilter(&self.prefilter)

    cdef double compute_subtree_mean(
        self, int n_free, int32_t* rows, double* scores, Py_ssize_t count, double* maxima, bint may_cluster
    ) except? -1e308 nogil:
        """Return the mean over a subtree, and merge its leaves into `maxima` unless that is NULL.

        In Gray-code order, consecutive nodes differ in one sign and share candidates. The prefilter runs one node ahead
        of the leaves, so that neither stalls on the other's most recent stores. With `may_cluster`, near ties among the
        candidates restart the subtree as a search by clusters.
        """
        cdef SubtreePrefilter* prefilter = &self.prefilter
        cdef Candidates* candidates = self.candidates
        cdef Py_ssize_t k, node, point
        cdef Py_ssize_t n_nodes = 1 << (n_free - NODE_POINTS)
        cdef f64v[F64V_PER_LINE] signs  # signs of the subtree's points above the node
        cdef double total = 0
        cdef Py_ssize_t min_candidates = MIN_CLUSTERED_CANDIDATES  # to try clustering
        for k in range(F64V_PER_LINE):
            signs[k] = -(<f64v*>(self.weights + NODE_POINTS))[k]
        prefilter.count = candidates[0].count = candidates[1].count = 0
        if count > MAX_UNFILTERED_ROWS:
            self.quantize_rows(rows, scores, count, MAX_UNFILTERED_ROWS)
            initialize_candidates(prefilter, candidates + 1)
            prefilter_node(prefilter, candidates[1], candidates)
        for node in range(n_nodes):
            if may_cluster and node % TIE_CHECK_NODES == 1 and 2 * node < n_nodes:
                if candidates[1].count >= min_candidates and has_near_ties(candidates[1]):
                    if self.partition_rows(n_free, rows, scores, count, candidates[1].count):
                        return self.compute_mean_by_clusters(count, maxima)
                    min_candidates = 2 * candidates[1].count
            point = count_trailing_zeros(node + 1)  # the point whose sign the next node flips
            if prefilter.count and node + 1 < n_nodes:
                flip_sign(prefilter, NODE_POINTS + point, -1 if (node + 1) >> (point + 1) & 1 else 1)
                prefilter_node(prefilter, candidates[node % 2], candidates + (node + 1) % 2)
            total += self.sum_node_leaves(rows, scores, count, candidates[node % 2], signs)
            if maxima:
                merge_maxima(maxima + (node ^ node >> 1) * N_LEAVES, <double*>self.leaves, N_LEAVES)
            for k in range(F64V_PER_LINE):
                signs[k] *= LANE_FLIPS[point % F64_BLOCK_ROWS * F64V_PER_LINE + k]
        self.context.poll_interrupt(n_nodes * (100 + 20 * candidates[0].count + count // 8))
        return total / (n_nodes * N_LEAVES)

    cdef bint partition_rows(
        self, int n_free, const int32_t* rows, const double* scores, Py_ssize_t count, Py_ssize_t n_candidates
    ) except -1 nogil:
        """Cluster the prefiltered rows, and return whether the clusters cost less than `n_candidates` per node."""
        self.cluster_search.n_free = n_free
        memcpy(self.cluster_search.rows, rows, count * sizeof(int32_t))
        memcpy(self.cluster_search.scores, scores, count * sizeof(double))
        return self.cluster_search.partition_rows(
            self.prefilter.count, min(n_candidates - MIN_CLUSTERED_CANDIDATES // 2, MAX_CLUSTERS)
        )

    cdef double compute_mean_by_clusters(self, Py_ssize_t count, double* maxima) except? -1e308 nogil:
        """Return the mean over a subtree after `partition_rows`, and merge its leaves into `maxima` unless NULL."""
        cdef Py_ssize_t index, n_listed
        cdef Py_ssize_t n_leaves = 1 << self.cluster_search.n_free
        cdef double* leaves = self.cluster_search.maxima
        cdef double total = 0
        cdef Cluster* cluster
        fill_doubles(leaves, n_leaves, -INFINITY)
        if count > self.prefilter.count:  # the outliers
            self.merge_row_range(self.prefilter.count, count - self.prefilter.count)
        self.cluster_search.compute_thresholds()
        for index in range(self.cluster_search.n_clusters):
            cluster = self.cluster_search.clusters + index
            n_listed = self.cluster_search.list_leaves(cluster)
            # The prefilter can separate the rows of a tight cluster, since it then quantizes only their differences.
            if n_listed * cluster.count > n_leaves * (PREFILTERED_LEAF_ROWS + cluster.count // 64):
                self.merge_row_range(cluster.first, cluster.count)
            elif n_listed:
                self.cluster_search.merge_listed_leaves(cluster, n_listed)
        if maxima:
            merge_maxima(maxima, leaves, n_leaves)
        for index in range(n_leaves // N_LEAVES):
            total += sum_leaves(<f64v*>(leaves + index * N_LEAVES))
        return total / n_leaves

    cdef int merge_row_range(self, Py_ssize_t first, Py_ssize_t count) except -1 nogil:
        """Merge the rows [first, first + count) of `cluster_search` into its maxima, at every leaf."""
        self.compute_subtree_mean(
            self.cluster_search.n_free, self.cluster_search.rows + first, self.cluster_search.scores + first, count,
            self.cluster_search.maxima, False
        )
        return 0

    cdef inline double sum_node_leaves(
        self, const int32_t* rows, const double* scores, Py_ssize_t count, Candidates candidates, const f64v* signs
    ) noexcept nogil:
        """Return the sum of a node's leaves, from `candidates` and, in every column, the unfiltered rows."""
        cdef Py_ssize_t batch, first, j, k, length, n_prefiltered
        cdef Py_ssize_t n_leaf_rows = candidates.count + count - self.prefilter.count
        cdef LeafPartialSums* partial_sums = self.partial_sums
        cdef Tree tree = self.tree
        for batch in range(divide_ceil(n_leaf_rows, BATCH_ROWS)):
            first = batch * BATCH_ROWS
            length = min(n_leaf_rows - batch * BATCH_ROWS, BATCH_ROWS)
            for j in range(first, first + length):
                k = candidates.rows[j] if j < candidates.count else count + j - n_leaf_rows
                tabulate_partial_sums(partial_sums + j - first, tree.by_row + rows[k] * tree.stride, scores[k], signs)
            n_prefiltered = min(max(candidates.count - first, 0), length)
            update_leaves(self.leaves, partial_sums, candidates.columns + first, n_prefiltered, length, batch == 0)
        return sum_leaves(self.leaves)
