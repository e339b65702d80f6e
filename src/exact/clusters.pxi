# The search of a subtree whose rows are too similar for the prefilter to separate.
# The rows are partitioned into clusters, each close to the segment between two of its rows, the endpoints. Under any
# signs, a row's sum is at most the larger sum of the endpoints plus the cluster's residual, which on a smooth curve is
# quadratic in the segment's length. The endpoints' int16 sums select the leaves where a cluster is summed in float64.

cdef enum:
    # Quantized sums lie within this of 0, so that they fit in int16 after adding MAX_RESIDUAL and CLUSTER_MARGIN.
    CLUSTER_RANGE = 32000
    CLUSTER_MARGIN = 3  # two quantized sums each err by at most 1, and the comparison is strict
    CHUNK_ROWS = 16  # rows summed at once at one leaf
    CHUNK_VECTORS = CHUNK_ROWS // F64_LANES
    CHUNK_TABLE_POINTS = 5  # a chunk has two tables over this many points, and a third over the remaining points
    CHUNK_TABLE_SIZE = 32
    REDUCED_LEAVES = 1 + (F64_LANES > 1)  # leaves whose lanes are reduced at once: a 128-bit lane
    NODE_VECTORS = N_LEAVES // I16_LANES
    NODE_MASKS = N_LEAVES // 64
    MAX_NODES = 1 << (SUBTREE_DEPTH - NODE_POINTS)
    MAX_SUBTREE_LEAVES = 1 << SUBTREE_DEPTH


cdef struct Cluster:
    Py_ssize_t first  # the cluster is the range [first, first + count) of the search's rows
    Py_ssize_t count
    Py_ssize_t[2] endpoints  # indices into the search's rows
    double residual  # the maximum amount by which a row's sum exceeds the sums of both endpoints


cdef struct QuantizedRow:  # a row's quantized sum is the sum of one element of each field
    i16v[NODE_VECTORS] by_leaf
    int16_t[MAX_NODES] by_node
    int max_by_leaf


@cython.final
@cython.internal
cdef class ClusterSearch:
    """The per-thread state of the search by clusters. Bit `i` of a leaf's index is set if point `i` has the sign +1."""

    cdef Tree tree
    cdef WorkerContext context
    cdef int n_free
    cdef const f64v* weights  # 1 for the first `n_free` points, else 0
    cdef int32_t* rows  # indices into the tree, sorted by cluster
    cdef double* scores  # the corresponding sums over the fixed points
    cdef double* distances  # from each row to the first endpoint of its cluster
    cdef double* second_distances  # and to the second
    cdef Cluster* clusters
    cdef Py_ssize_t n_clusters
    cdef double[SUBTREE_DEPTH] origin  # subtracted from the rows before quantization
    cdef double origin_score
    cdef double scale
    cdef i16v* thresholds  # for each leaf, the maximum quantized sum of all endpoints
    cdef int16_t[MAX_NODES] min_thresholds  # for each node
    cdef uint64_t* masks  # nonzero masks of 64 leaves each
    cdef uint16_t* mask_offsets  # the index of the first leaf of each mask
    cdef uint16_t* listed_leaves
    cdef f64v* tables
    cdef double* maxima  # for each leaf

    def __cinit__(self, WorkerContext context, Py_ssize_t n_rows):
        cdef Arena arena = context.arena
        self.context = context
        self.rows = <int32_t*>arena.allocate(n_rows * sizeof(int32_t))
        self.scores = <double*>arena.allocate(3 * n_rows * sizeof(double))
        self.distances = self.scores + n_rows
        self.second_distances = self.distances + n_rows
        self.clusters = <Cluster*>arena.allocate(MAX_CLUSTERS * sizeof(Cluster))
        self.thresholds = <i16v*>arena.allocate(MAX_SUBTREE_LEAVES * sizeof(int16_t))
        self.masks = <uint64_t*>arena.allocate(MAX_SUBTREE_LEAVES // 64 * sizeof(uint64_t))
        self.mask_offsets = <uint16_t*>arena.allocate(MAX_SUBTREE_LEAVES // 64 * sizeof(uint16_t))
        self.listed_leaves = <uint16_t*>arena.allocate((MAX_SUBTREE_LEAVES + 8) * sizeof(uint16_t))
        self.tables = <f64v*>arena.allocate(4 * CHUNK_TABLE_SIZE * CHUNK_ROWS * sizeof(double))
        self.maxima = <double*>arena.allocate(MAX_SUBTREE_LEAVES * sizeof(double))

    cdef inline const double* get_row(self, Py_ssize_t k) noexcept nogil:
        return self.tree.by_row + self.rows[k] * self.tree.stride

    cdef Py_ssize_t compute_distances(self, Cluster* cluster, Py_ssize_t pivot, double* out) noexcept nogil:
        """Write the L1 distances, scores included, from row `pivot` to `out`, and return the farthest row's index."""
        cdef const f64v* pivot_row = <const f64v*>self.get_row(pivot)
        cdef Py_ssize_t k
        for k in range(cluster.first, cluster.first + cluster.count):
            out[k] = fabs(self.scores[k] - self.scores[pivot]) + compute_l1_distance(
                <const f64v*>self.get_row(k), pivot_row, self.weights, SUBTREE_DEPTH
            )
        return find_farthest_row(cluster, out)

    cdef double compute_residual(self, Cluster* cluster, double limit) noexcept nogil:
        """Return the residual of `cluster`, or a lower bound on it that exceeds `limit`."""
        cdef const f64v* start = <const f64v*>self.get_row(cluster.endpoints[0])
        cdef const f64v* end = <const f64v*>self.get_row(cluster.endpoints[1])
        cdef double start_score = self.scores[cluster.endpoints[0]]
        cdef double score_change = self.scores[cluster.endpoints[1]] - start_score
        cdef f64v[SUBTREE_DEPTH] projection
        cdef double fraction  # any value in [0, 1] gives a valid bound
        cdef double residual = 0
        cdef Py_ssize_t k, v
        for k in range(cluster.first, cluster.first + cluster.count):
            fraction = self.distances[k] / max(self.distances[k] + self.second_distances[k], 1e-300)
            for v in range(SUBTREE_DEPTH // F64_LANES):
                projection[v] = start[v] + (end[v] - start[v]) * f64_splat(fraction)
            residual = max(
                residual,
                self.scores[k] - start_score - fraction * score_change
                + compute_l1_distance(<const f64v*>self.get_row(k), projection, self.weights, SUBTREE_DEPTH),
            )
            if residual > limit:
                break
        return residual

    cdef void split_cluster(self, Cluster* cluster) noexcept nogil:
        """Move the rows that are closer to the second endpoint into a new cluster, whose first endpoint it becomes."""
        cdef Cluster* added = self.clusters + self.n_clusters
        cdef Py_ssize_t end = cluster.first + cluster.count
        cdef Py_ssize_t k = cluster.first
        added.first = end
        while k < added.first:
            if self.second_distances[k] < self.distances[k]:
                added.first -= 1
                self.distances[k] = self.second_distances[k]
                self.swap_rows(k, added.first)
            else:
                k += 1
        added.count = end - added.first
        cluster.count -= added.count
        self.n_clusters += 1

    cdef inline void swap_rows(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        self.rows[i], self.rows[j] = self.rows[j], self.rows[i]
        self.scores[i], self.scores[j] = self.scores[j], self.scores[i]
        self.distances[i], self.distances[j] = self.distances[j], self.distances[i]
        self.second_distances[i] = self.second_distances[j]

    cdef void choose_quantization(self, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        """Set `origin` to the midpoint of the rows `start` and `end`, and `scale` to fit the first `count` rows."""
        cdef f64v[SUBTREE_DEPTH] midpoint
        cdef double radius = 1e-300
        cdef Py_ssize_t k
        for k in range(SUBTREE_DEPTH):
            self.origin[k] = (self.get_row(start)[k] + self.get_row(end)[k]) / 2
        memcpy(midpoint, self.origin, sizeof(self.origin))
        self.origin_score = (self.scores[start] + self.scores[end]) / 2
        for k in range(count):
            radius = max(
                radius,
                fabs(self.scores[k] - self.origin_score)
                + compute_l1_distance(<const f64v*>self.get_row(k), midpoint, self.weights, SUBTREE_DEPTH),
            )
        self.scale = CLUSTER_RANGE / radius

    cdef bint partition_rows(self, Py_ssize_t count, Py_ssize_t max_clusters) except -1 nogil:
        """Partition the first `count` rows, and return whether `max_clusters` clusters were enough."""
        cdef Cluster* cluster = self.clusters
        cdef Py_ssize_t max_rows = round_up(<Py_ssize_t>sqrt(count), CHUNK_ROWS)  # balances the int16 and float64 work
        cdef double length
        cluster.first = 0
        cluster.count = count
        self.n_clusters = 1
        cdef Py_ssize_t start = self.compute_distances(cluster, 0, self.distances)
        self.choose_quantization(count, start, self.compute_distances(cluster, start, self.distances))
        while cluster < self.clusters + self.n_clusters:
            self.context.poll_interrupt(10 * cluster.count)
            cluster.endpoints[0] = cluster.first
            while self.distances[cluster.endpoints[0]] > 0:
                cluster.endpoints[0] += 1
            cluster.endpoints[1] = find_farthest_row(cluster, self.distances)
            length = self.distances[cluster.endpoints[1]]
            self.compute_distances(cluster, cluster.endpoints[1], self.second_distances)
            cluster.residual = self.compute_residual(cluster, MAX_RESIDUAL / self.scale)
            # The parts of a cluster that is about as wide as it is long would be candidates at the same leaves.
            if length == 0 or cluster.residual * self.scale <= MAX_RESIDUAL and (
                cluster.count <= max_rows or length <= MAX_ASPECT_RATIO * cluster.residual
            ):
                cluster += 1
            elif self.n_clusters < max_clusters:
                self.split_cluster(cluster)
            else:
                return False
        return True

    cdef void quantize_endpoints(self, Cluster* cluster, QuantizedRow* out) noexcept nogil:
        cdef double[SUBTREE_DEPTH] entries
        cdef const double* row
        cdef double score
        cdef int side, i
        for side in range(2):
            row = self.get_row(cluster.endpoints[side])
            score = (self.scores[cluster.endpoints[side]] - self.origin_score) * self.scale
            for i in range(self.n_free):
                entries[i] = (row[i] - self.origin[i]) * self.scale
            out[side].max_by_leaf = quantize_signed_sums(entries, NODE_POINTS, 0, <int16_t*>out[side].by_leaf)
            quantize_signed_sums(entries + NODE_POINTS, self.n_free - NODE_POINTS, score, out[side].by_node)

    cdef int compute_thresholds(self) except -1 nogil:
        cdef QuantizedRow[2] endpoints
        cdef Py_ssize_t index, node, v
        cdef Py_ssize_t n_nodes = 1 << (self.n_free - NODE_POINTS)
        cdef i16v* thresholds = self.thresholds
        cdef i16v first, second
        cdef int16_t minimum
        for v in range(n_nodes * NODE_VECTORS):
            thresholds[v] = i16_splat(-32768)
        for index in range(self.n_clusters):
            self.context.poll_interrupt(20 * n_nodes)
            self.quantize_endpoints(self.clusters + index, endpoints)
            for node in range(n_nodes):
                first = i16_splat(endpoints[0].by_node[node])
                second = i16_splat(endpoints[1].by_node[node])
                for v in range(NODE_VECTORS):
                    thresholds[node * NODE_VECTORS + v] = i16_max(
                        i16_max(endpoints[0].by_leaf[v] + first, endpoints[1].by_leaf[v] + second),
                        thresholds[node * NODE_VECTORS + v],
                    )
        for node in range(n_nodes):
            minimum = 32767
            for v in range(N_LEAVES):
                minimum = min(minimum, (<int16_t*>thresholds)[node * N_LEAVES + v])
            self.min_thresholds[node] = minimum
        return 0

    cdef Py_ssize_t list_leaves(self, Cluster* cluster) noexcept nogil:
        """List the leaves at which a row of `cluster` may attain the maximum, and return their number."""
        cdef QuantizedRow[2] endpoints
        cdef int margin = <int>(cluster.residual * self.scale) + CLUSTER_MARGIN
        cdef const i16v* thresholds = self.thresholds
        cdef uint64_t* masks = self.masks
        cdef uint16_t* mask_offsets = self.mask_offsets
        cdef Py_ssize_t node, word, i, v
        cdef Py_ssize_t n_masks = 0
        cdef i16v first, second
        cdef uint64_t[NODE_MASKS] bits
        cdef uint16_t* out = self.listed_leaves
        self.quantize_endpoints(cluster, endpoints)
        for node in range(1 << (self.n_free - NODE_POINTS)):
            if margin + max(
                endpoints[0].by_node[node] + endpoints[0].max_by_leaf,
                endpoints[1].by_node[node] + endpoints[1].max_by_leaf,
            ) <= self.min_thresholds[node]:
                continue
            first = i16_splat(endpoints[0].by_node[node] + margin)
            second = i16_splat(endpoints[1].by_node[node] + margin)
            for word in range(NODE_MASKS):
                bits[word] = 0
                for i in range(64 // I16_LANES):
                    v = word * (64 // I16_LANES) + i
                    bits[word] |= <uint64_t>i16_cmpgt_mask(
                        i16_max(endpoints[0].by_leaf[v] + first, endpoints[1].by_leaf[v] + second),
                        thresholds[node * NODE_VECTORS + v],
                    ) << (i * I16_LANES)
            for word in range(NODE_MASKS):
                masks[n_masks] = bits[word]
                mask_offsets[n_masks] = <uint16_t>(node * N_LEAVES + word * 64)
                n_masks += bits[word] != 0
        for i in range(n_masks):
            out = list_mask_bits(masks[i], mask_offsets[i], out)
        return out - self.listed_leaves

    cdef int merge_listed_leaves(self, Cluster* cluster, Py_ssize_t n_listed) except -1 nogil:
        """Merge the float64 sums of the rows of `cluster` into `maxima`, at the first `n_listed` listed leaves."""
        cdef f64v[(SUBTREE_DEPTH + 1) * CHUNK_VECTORS] by_point  # the last "point" holds the scores
        cdef f64v* tables = self.tables
        cdef const uint16_t* listed_leaves = self.listed_leaves
        cdef double* maxima = self.maxima
        cdef Py_ssize_t chunk, i, k, v
        cdef size_t[REDUCED_LEAVES] leaves
        cdef f64v[REDUCED_LEAVES] tops
        cdef f64v top
        self.listed_leaves[n_listed] = listed_leaves[n_listed - 1]  # pad to a multiple of REDUCED_LEAVES
        for chunk in range(divide_ceil(cluster.count, CHUNK_ROWS)):
            self.context.poll_interrupt(500 + 5 * n_listed)
            for i in range(CHUNK_ROWS):
                k = cluster.first + min(chunk * CHUNK_ROWS + i, cluster.count - 1)
                for v in range(SUBTREE_DEPTH):
                    (<double*>by_point)[v * CHUNK_ROWS + i] = self.get_row(k)[v]
                (<double*>by_point)[SUBTREE_DEPTH * CHUNK_ROWS + i] = self.scores[k]
            for i in range(3):
                tabulate_chunk_sums(
                    by_point + i * CHUNK_TABLE_POINTS * CHUNK_VECTORS,
                    CHUNK_TABLE_POINTS if i < 2 else self.n_free - 2 * CHUNK_TABLE_POINTS,
                    NULL if i < 2 else by_point + SUBTREE_DEPTH * CHUNK_VECTORS,
                    tables + i * CHUNK_TABLE_SIZE * CHUNK_VECTORS,
                )
            for i in range(divide_ceil(n_listed, REDUCED_LEAVES)):
                for k in range(REDUCED_LEAVES):
                    leaves[k] = listed_leaves[i * REDUCED_LEAVES + k]
                    tops[k] = compute_chunk_maxima(tables, leaves[k])
                top = f64_reduce_max_pair(tops[0], tops[REDUCED_LEAVES - 1])
                for k in range(REDUCED_LEAVES):
                    maxima[leaves[k]] = max(maxima[leaves[k]], (<double*>&top)[k])
        return 0


cdef inline Py_ssize_t find_farthest_row(Cluster* cluster, const double* distances) noexcept nogil:
    cdef Py_ssize_t k
    cdef Py_ssize_t farthest = cluster.first
    cdef double max_distance = 0
    for k in range(cluster.first, cluster.first + cluster.count):
        if distances[k] > max_distance:
            max_distance = distances[k]
            farthest = k
    return farthest


cdef int quantize_signed_sums(const double* entries, int n_points, double offset, int16_t* out) noexcept nogil:
    """Write `offset` plus each signed sum of `n_points` `entries` to `out`, rounded, and return the maximum."""
    cdef double[N_LEAVES] sums
    cdef Py_ssize_t point, i
    cdef int maximum = -32768
    sums[0] = offset
    for point in range(n_points):
        for i in range(1 << point):
            sums[(1 << point) + i] = sums[i] + entries[point]
            sums[i] -= entries[point]
    for i in range(1 << n_points):
        out[i] = <int16_t><int>rint(sums[i])
        maximum = max(maximum, out[i])
    return maximum


cdef inline void tabulate_chunk_sums(const f64v* by_point, int n_points, const f64v* offsets, f64v* out) noexcept nogil:
    """Write `offsets` (0 if NULL) plus each signed sum over `n_points` points to `out`, for CHUNK_ROWS rows."""
    cdef Py_ssize_t point, i, v
    cdef f64v entry, partial_sum
    for v in range(CHUNK_VECTORS):
        out[v] = offsets[v] if offsets else f64_splat(0)
    for point in range(n_points):
        for i in range(1 << point):
            for v in range(CHUNK_VECTORS):
                entry = by_point[point * CHUNK_VECTORS + v]
                partial_sum = out[i * CHUNK_VECTORS + v]
                out[((1 << point) + i) * CHUNK_VECTORS + v] = partial_sum + entry
                out[i * CHUNK_VECTORS + v] = partial_sum - entry


cdef inline f64v compute_chunk_maxima(const f64v* tables, size_t leaf) noexcept nogil:
    """Return each lane's maximum sum at `leaf`, from the three `tables` of a chunk."""
    cdef const f64v* low = tables + leaf % CHUNK_TABLE_SIZE * CHUNK_VECTORS
    cdef const f64v* middle = tables + (CHUNK_TABLE_SIZE + leaf // CHUNK_TABLE_SIZE % CHUNK_TABLE_SIZE) * CHUNK_VECTORS
    cdef const f64v* high = tables + (2 * CHUNK_TABLE_SIZE + (leaf >> 2 * CHUNK_TABLE_POINTS)) * CHUNK_VECTORS
    cdef f64v top = low[0] + middle[0] + high[0]
    cdef int v
    for v in range(1, CHUNK_VECTORS):
        top = vec_max(low[v] + middle[v] + high[v], top)
    return top


cdef inline f64v f64_reduce_max_pair(f64v first, f64v second) noexcept nogil:
    """Return the maximum of `first` in lane 0 and, if there is a lane 1, the maximum of `second` in it."""
    cdef f64v values = vec_max(unpack_low(first, second), unpack_high(first, second))
    for _ in range(N_LANES128 // 2):
        values = vec_max(even_lanes128(values, values), odd_lanes128(values, values))
    return values


cdef inline uint16_t* list_mask_bits(uint64_t bits, int first, uint16_t* out) noexcept nogil:
    """Append `first` plus the index of each set bit to `out`, and return the new end. It may write 8 entries past that.

    A branch for each bit would often be mispredicted.
    """
    cdef uint16_t* end = out + count_bits(bits)
    cdef int i
    while out < end:
        for i in range(8):
            out[i] = <uint16_t>(first + count_trailing_zeros(bits | 1ULL << 63))
            bits &= bits - 1
        out += 8
    return end
