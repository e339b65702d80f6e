# Cython declarations for simd.h. Vectors are declared as scalars, so that Cython accepts their arithmetic operators.

cdef extern from "core/simd.h" nogil:
    ctypedef unsigned char u8v
    ctypedef short i16v
    ctypedef int i32v
    ctypedef unsigned int u32v
    ctypedef long long i64v
    ctypedef double f64v
    enum:
        F64_LANES
        I16_LANES
        I32_LANES
        N_LANES128

    # These seven also accept i16v, which Cython cannot declare, so generic code casts their result to `vector`.
    # `vec_max` and `vec_min` return their second argument if either is NaN.
    f64v vec_max(f64v, f64v)
    f64v vec_min(f64v, f64v)
    f64v vec_sub_fma(f64v, f64v)
    f64v unpack_low(f64v, f64v)
    f64v unpack_high(f64v, f64v)
    f64v even_lanes128(f64v, f64v)
    f64v odd_lanes128(f64v, f64v)
    i16v i16_max "vec_max" (i16v, i16v)
    i16v i16_min "vec_min" (i16v, i16v)
    u8v u8_splat(int)
    u8v u8_min(u8v, u8v)
    i16v i16_splat(int)
    i16v i16_splat_pair(uint32_t)  # broadcasts a word that holds the value twice, which needs no shuffle
    i16v i16_abs(i16v)
    i16v i16_positive_if_gt(i16v, i16v)  # positive in exactly the lanes where a > b
    i16v i16_add_saturated(i16v, i16v)  # for magnitudes: a sum above 32,767 turns negative and stays negative
    i32v i16_dot(i16v, i16v)
    i32v i32_splat(int)
    i32v i32_set_bit_indices(uint32_t bits, int32_t[256][8] table)
    void i32_store(int32_t* unaligned, i32v)
    u32v u32_splat(uint32_t)
    i64v i64_splat(long long)
    i64v f64_to_bits(f64v)
    f64v f64_from_bits(i64v)
    f64v f64_splat(double)
    f64v f64_load(const double* unaligned)
    f64v f32_widen(const float* unaligned)
    f64v f64_signs(uint64_t bits, f64v* table)
    f64v f64_abs(f64v)
    f64v f64_negate_by_bit(f64v, const uint64_t* words, int bit)  # negates the lanes whose word has `bit` set
    f64v f64_select_eq(f64v x, f64v y, f64v if_true, f64v if_false)
    f64v f64_select_lt(f64v x, f64v y, f64v if_true, f64v if_false)
    f64v f64_fraction(f64v)
    f64v f64_exponent(f64v)
    f64v f64_power_of_two(f64v)
    uint32_t i16_cmpgt_mask(i16v, i16v)  # bit k is set if a > b in lane k
    int count_trailing_zeros(uint64_t)  # the argument must be nonzero
    int64_t fetch_add(int64_t* counter, int64_t amount)
    int64_t load_relaxed(const int64_t*)
    void store_relaxed(int64_t*, int64_t)
    void prefetch(const void*)  # into the L2 cache
    void prefetch_l1(const void*)  # into the L1 cache

# Rows occupy float64 lanes or, if their entries are bytes, int16 lanes.
ctypedef fused vector:
    i16v
    f64v

ctypedef fused number:
    int16_t
    double


cdef inline int get_lane_count(const vector* type_tag) noexcept nogil:
    return sizeof(vector) // (sizeof(double) if vector is f64v else sizeof(int16_t))


cdef inline int get_block_rows(const vector* type_tag) noexcept nogil:
    return F64_BLOCK_ROWS if vector is f64v else I16_BLOCK_ROWS


cdef inline void add_to_lane(vector* packed, Py_ssize_t lane, double term) noexcept nogil:
    if vector is f64v:
        (<double*>packed)[lane] += term
    else:
        (<int16_t*>packed)[lane] += <int16_t>term


cdef inline vector vec_zero(const vector* type_tag) noexcept nogil:
    if vector is f64v:
        return f64_splat(0)
    else:
        return i16_splat(0)


cdef inline double f64_reduce_add(f64v values) noexcept nogil:
    for _ in range(N_LANES128 // 2):
        values = even_lanes128(values, values) + odd_lanes128(values, values)
    return (<double*>&values)[0] + ((<double*>&values)[1] if F64_LANES > 1 else -0.0)


cdef inline double f64_reduce_max(f64v values) noexcept nogil:
    for _ in range(N_LANES128 // 2):
        values = vec_max(even_lanes128(values, values), odd_lanes128(values, values))
    values = vec_max(unpack_low(values, values), unpack_high(values, values))
    return (<double*>&values)[0]


cdef inline f64v f64_replace_nan(f64v values, f64v if_false) noexcept nogil:
    return f64_select_eq(values, values, values, if_false)


cdef inline double compute_max_or_nan(double a, double b) noexcept nogil:
    return a if a > b or isnan(a) else b


cdef inline int64_t cast_to_bits(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline double cast_to_double(int64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, sizeof(bits))
    return value


cdef inline int count_bits(uint64_t word) noexcept nogil:
    # Compilers reduce this pattern to one popcount instruction where the target has it.
    word -= (word >> 1) & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL)
    return <int>((((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56)
