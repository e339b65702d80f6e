# The data layout for exact enumeration.
# The search fixes the signs of the last points first. The first SUBTREE_DEPTH points span a subtree of nodes, and the
# first NODE_POINTS span a node's leaves: N_COLUMNS columns of F64_BLOCK_ROWS leaves. Points 0 to 2 select a leaf within
# its column.

cdef enum:
    MAX_EXACT_POINTS = 40
    SUBTREE_DEPTH = 16
    NODE_POINTS = 8
    COLUMN_POINTS = 3  # so that a column of float64 leaves fills a cache line
    N_COLUMNS = 32  # so that one int16 leaf per column fills a cache line
    N_LEAVES = 256


cdef struct Tree:
    Py_ssize_t n_rows
    int depth  # number of points, zero-padded to NODE_POINTS
    Py_ssize_t stride  # the depth, zero-padded to whole cache lines and to SUBTREE_DEPTH
    double* by_row  # n_rows x stride
    double* offsets  # n_rows


cdef dict build_tree(
    Tree* tree, MatrixView source, bint mirrored, const double* offsets, bint should_sort, Arena arena
):
    """Copy the rows into `tree`, followed by their negations if `mirrored`.

    Return the result of `summarize_columns`.
    """
    cdef DenseReader reader = DenseReader.create(source, False)
    cdef TileStatistics statistics = TileStatistics.create(source, False)
    cdef Py_ssize_t row, i
    cdef Py_ssize_t n_input_rows = source.n_rows
    cdef double max_squared_norm = 0
    tree.n_rows = n_input_rows * (1 + mirrored)
    tree.depth = max(<int>source.n_points, NODE_POINTS)
    tree.stride = max(round_up(tree.depth, F64_BLOCK_ROWS), SUBTREE_DEPTH)
    tree.by_row = <double*>arena.allocate(tree.n_rows * (tree.stride + 1) * sizeof(double))
    tree.offsets = tree.by_row + tree.n_rows * tree.stride
    with nogil:
        for row in range(n_input_rows):
            if row % F64_BLOCK_ROWS == 0:
                statistics.pack_chunk(reader, row, 0)
            for i in range(tree.stride):
                tree.by_row[row * tree.stride + i] = (
                    (<double*>reader.rows)[row % F64_BLOCK_ROWS * STAGE_POINTS + i] if i < source.n_points else 0
                )
            tree.offsets[row] = offsets[row] if offsets else 0
            max_squared_norm = compute_max_or_nan(max_squared_norm, statistics.squares[row % F64_BLOCK_ROWS])
        if should_sort and tree.depth > NODE_POINTS:
            sort_points_by_spread(tree, n_input_rows)
        if mirrored:
            memcpy(tree.offsets + n_input_rows, tree.offsets, n_input_rows * sizeof(double))
            for i in range(n_input_rows * tree.stride):
                tree.by_row[n_input_rows * tree.stride + i] = -tree.by_row[i]
    columns = create_filled_array(2, source.n_points, -INFINITY)
    statistics.merge_columns(get_data_pointer(columns))
    return summarize_columns(source, columns, mirrored, max_squared_norm)


cdef void sort_points_by_spread(Tree* tree, Py_ssize_t n_rows) noexcept nogil:
    """Sort the points by increasing spread. The search fixes the last points first, and a large spread prunes best."""
    cdef double[MAX_EXACT_POINTS] spreads, entries
    cdef int[MAX_EXACT_POINTS] order
    cdef Py_ssize_t row, i, index
    fill_doubles(spreads, MAX_EXACT_POINTS, 0)
    for row in range(n_rows):
        for i in range(tree.depth):
            spreads[i] += fabs(tree.by_row[row * tree.stride + i])
    for i in range(tree.depth):
        index = i
        while index and spreads[order[index - 1]] > spreads[i]:
            order[index] = order[index - 1]
            index = index - 1
        order[index] = <int>i
    for row in range(n_rows):
        memcpy(entries, tree.by_row + row * tree.stride, tree.depth * sizeof(double))
        for i in range(tree.depth):
            tree.by_row[row * tree.stride + i] = entries[order[i]]


cdef inline double compute_l1_distance(
    const f64v* row, const f64v* other, const f64v* weights, int n_points
) noexcept nogil:
    """Return the L1 distance between `row` and `other` over the points whose weight is 1."""
    cdef f64v total = f64_splat(0)
    cdef int v
    for v in range(divide_ceil(n_points, F64_LANES)):
        total += f64_abs(row[v] - other[v]) * weights[v]
    return f64_reduce_add(total)
