/* SIMD vector types and one-line lane operations. The compiler's target flags set the vector width.
 * Arithmetic needs no wrapper: `a + b` on these types is already a vector add.
 * A "lane128" is a 128-bit lane of a vector, within which shuffles are cheapest. */
#ifndef RADC_SIMD_H
#define RADC_SIMD_H
#include <math.h>
#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "radc packs lanes into words in little-endian order"
#endif

/* 1. Types. The scalar build, for compilers without vector extensions, has one lane per vector. */
#if defined(RADC_SCALAR) || !defined(__GNUC__)
#define SCALAR_LANES
#define VECTOR_BYTES 16
#define VECTOR
#define UNALIGNED
#define prefetch(address) ((void)0)
#define prefetch_l1(address) ((void)0)
#define splat(type, x) ((type)(x))
#define vec_select(mask, a, b) ((mask) ? (a) : (b))
#define f64_abs(a) fabs(a)
#define f64_load(address) (*(address))
#define f32_widen(address) ((double)*(address))
#define i16_splat_pair(word) ((int16_t)(word))
#define f64_negate_by_bit(a, words, bit) (*(words) >> (bit) & 1 ? -(a) : (a))
#else
#if defined(__AVX512BW__)
#define VECTOR_BYTES 64
#define X86(operation) _mm512_##operation
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(operation) _mm256_##operation
#else
#define VECTOR_BYTES 16
#if defined(__SSE2__)
#define X86(operation) _mm_##operation
#endif
#endif
#define VECTOR __attribute__((vector_size(VECTOR_BYTES), may_alias))
#define UNALIGNED __attribute__((aligned(4)))
#define prefetch(address) __builtin_prefetch(address, 0, 2)
#define prefetch_l1(address) __builtin_prefetch(address, 0, 3)
#define splat(type, x) ((x) - (type){0})
#define vec_select(mask, a, b) ((__typeof__(a))(((i64v)(mask) & (i64v)(a)) | (~(i64v)(mask) & (i64v)(b))))
#define f64_abs(a) ((f64v)((i64v)(a) & INT64_MAX))
#define i16_splat_pair(word) ((i16v)splat(i32v, (int32_t)(word)))
typedef uint64_t unaligned_u64v VECTOR UNALIGNED;
#define f64_load(address) ((f64v)*(const unaligned_u64v *)(address))
#if VECTOR_BYTES == 64
#define f32_widen(address) _mm512_cvtps_pd(_mm256_loadu_ps(address))
#elif VECTOR_BYTES == 32
#define f32_widen(address) _mm256_cvtps_pd(_mm_loadu_ps(address))
#else
#define f32_widen(address) ((f64v){(address)[0], (address)[1]})
#endif
#define f64_negate_by_bit(a, words, bit) \
    ((f64v)((i64v)(a) ^ ((i64v)(*(const unaligned_u64v *)(words) << (63 - (bit))) & INT64_MIN)))
#endif

typedef uint8_t u8v VECTOR;
typedef int16_t i16v VECTOR;
typedef int32_t i32v VECTOR;
typedef int32_t unaligned_i32v VECTOR UNALIGNED;
typedef uint32_t u32v VECTOR;
typedef long long i64v VECTOR;
typedef double f64v VECTOR;

#define u8_splat(x) splat(u8v, (uint8_t)(x))
#define i16_splat(x) splat(i16v, (int16_t)(x))
#define i32_splat(x) splat(i32v, (int32_t)(x))
#define u32_splat(x) splat(u32v, (uint32_t)(x))
#define i64_splat(x) splat(i64v, (long long)(x))
#define f64_splat(x) splat(f64v, (double)(x))
#define f64_select_eq(x, y, a, b) vec_select((x) == (y), a, b)
#define f64_select_lt(x, y, a, b) vec_select((x) < (y), a, b)

/* A positive, normal x equals its fraction, in [1, 2), times 2 to its exponent. Integers are converted through the low
 * bits of 2^52, since not every target has a conversion instruction. */
#define f64_from_bits(a) (((union { i64v bits; f64v value; }){.bits = (a)}).value)
#define f64_to_bits(a) (((union { f64v value; i64v bits; }){.value = (a)}).bits)
#define f64_fraction(a) f64_from_bits((f64_to_bits(a) & 0x000FFFFFFFFFFFFF) | 0x3FF0000000000000)
#define f64_exponent(a) (f64_from_bits(f64_to_bits(a) >> 52 | 0x4330000000000000) - (0x1p52 + 1023))
#define f64_power_of_two(k) f64_from_bits((f64_to_bits((k) + (0x1p52 + 1023)) & 2047) << 52)

/* 2. Operations that have no vector operator in C. Those without a type prefix accept f64v and i16v. */
#if defined(X86)
#include <immintrin.h>
#define integer_op(operation, a, b) ((__typeof__(a))X86(operation)((i64v)(a), (i64v)(b)))
#define generic_op(f64_op, i16_op, a, b) \
    _Generic(a, f64v: X86(f64_op)((f64v)(a), (f64v)(b)), default: integer_op(i16_op, a, b))
#define vec_max(a, b) generic_op(max_pd, max_epi16, a, b)
#define vec_min(a, b) generic_op(min_pd, min_epi16, a, b)
#define unpack_low(a, b) generic_op(unpacklo_pd, unpacklo_epi16, a, b)
#define unpack_high(a, b) generic_op(unpackhi_pd, unpackhi_epi16, a, b)
#define u8_min(a, b) integer_op(min_epu8, a, b)
#define i16_dot(a, b) ((i32v)integer_op(madd_epi16, a, b))
#define i16_positive_if_gt(a, b) integer_op(subs_epi16, a, b)
#define i16_add_saturated(a, b) integer_op(adds_epu16, a, b)
#if VECTOR_BYTES > 16
#define i16_abs(a) ((i16v)X86(abs_epi16)((i64v)(a)))
#else
#define i16_abs(a) vec_max(a, -(a))
#endif
#if VECTOR_BYTES == 64
#define i16_cmpgt_mask(a, b) ((uint32_t)_mm512_cmpgt_epi16_mask((i64v)(a), (i64v)(b)))
#elif VECTOR_BYTES == 32
#define extract_lane128(a, k) _mm256_extracti128_si256((i64v)(a), k)
#define i16_cmpgt_mask(a, b) \
    ((uint32_t)_mm_movemask_epi8(_mm_packs_epi16(extract_lane128((a) > (b), 0), extract_lane128((a) > (b), 1))))
#else
#define i16_cmpgt_mask(a, b) ((uint32_t)_mm_movemask_epi8(_mm_packs_epi16((i64v)((a) > (b)), (i64v){0})))
#endif
#else
#if defined(SCALAR_LANES)
#define i16_cmpgt_mask(a, b) ((uint32_t)((a) > (b)))
#define i16_dot(a, b) ((i32v)(a) * (b))
#define unpack(a, b, half) (a)
#else
#define lane_bits(mask, k) ((uint64_t)((i64v)((mask) & (i16v){1, 2, 4, 8, 16, 32, 64, 128}))[k])
#define i16_cmpgt_mask(a, b) \
    ((uint32_t)((lane_bits((a) > (b), 0) | lane_bits((a) > (b), 1)) * 0x0001000100010001 >> 48))
#define i16_widen(a, k) ((i32v){(a)[k], (a)[k + 1], (a)[k + 2], (a)[k + 3]})
#define i16_dot(a, b) (i16_widen(a, 0) * i16_widen(b, 0) + i16_widen(a, 4) * i16_widen(b, 4))
#define i16_unpack(a, b, k) ((i16v){a[k], b[k], a[k + 1], b[k + 1], a[k + 2], b[k + 2], a[k + 3], b[k + 3]})
#define unpack(a, b, k) _Generic(a, f64v: (f64v){(a)[k], (b)[k]}, default: i16_unpack(((i16v)(a)), ((i16v)(b)), 4 * k))
#endif
#define vec_max(a, b) vec_select((a) > (b), a, b)
#define vec_min(a, b) vec_select((a) < (b), a, b)
#define unpack_low(a, b) unpack(a, b, 0)
#define unpack_high(a, b) unpack(a, b, 1)
#define u8_min(a, b) vec_min(a, b)
#define i16_abs(a) ((i16v)vec_max(a, -(a)))
#define i16_positive_if_gt(a, b) ((i16v)((a) > (b)) & 1)
#define i16_add_saturated(a, b) ((i16v)(((a) + (b)) | (((a) | (b)) & INT16_MIN)))
#endif

/* The indices of the set bits among the lowest I32_LANES, in the first lanes. `table` lists them for each byte. */
#if defined(X86) && VECTOR_BYTES == 64
#define LANE_INDICES ((i64v)(i32v){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#define i32_set_bit_indices(bits, table) ((i32v)_mm512_mask_compress_epi32(LANE_INDICES, bits, LANE_INDICES))
#else
#define i32_set_bit_indices(bits, table) (*(const unaligned_i32v *)(table)[bits])
#endif

/* -1 in the lanes whose bits are set among the lowest F64_LANES, else 1. `table` covers up to four lanes. */
#if defined(X86) && VECTOR_BYTES == 64
#define f64_signs(bits, table) _mm512_mask_blend_pd((uint8_t)(bits), f64_splat(1), f64_splat(-1))
#else
#define f64_signs(bits, table) (table)[(bits) & ((1 << F64_LANES) - 1)]
#endif
#define i32_store(address, a) (*(unaligned_i32v *)(address) = (a))

/* The even-numbered 128-bit lanes of a followed by those of b, and likewise the odd-numbered ones. */
#if VECTOR_BYTES == 64
#define even_lanes128(a, b) ((__typeof__(a))_mm512_shuffle_i64x2((i64v)(a), (i64v)(b), 0x88))
#define odd_lanes128(a, b) ((__typeof__(a))_mm512_shuffle_i64x2((i64v)(a), (i64v)(b), 0xDD))
#elif VECTOR_BYTES == 32
#define even_lanes128(a, b) ((__typeof__(a))_mm256_permute2x128_si256((i64v)(a), (i64v)(b), 0x20))
#define odd_lanes128(a, b) ((__typeof__(a))_mm256_permute2x128_si256((i64v)(a), (i64v)(b), 0x31))
#else
#define even_lanes128(a, b) (a)
#define odd_lanes128(a, b) (b)
#endif

/* Exactly a - b, but on the FMA units, which are otherwise idle while the adders compute a transform. */
#if defined(__FMA__) && defined(X86)
#define vec_sub_fma(a, b) _Generic(a, f64v: X86(fnmadd_pd)((f64v)(b), f64_splat(1), (f64v)(a)), default: (a) - (b))
#else
#define vec_sub_fma(a, b) ((a) - (b))
#endif

/* 3. Scalar and atomic operations on words. fetch_add adds to a counter, and returns its previous value. */
#if defined(__GNUC__)
#define count_trailing_zeros(word) __builtin_ctzll(word)
#define fetch_add(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)
#define load_relaxed(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define store_relaxed(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#else
#include <intrin.h>
static inline int count_trailing_zeros(uint64_t word) {
    unsigned long index;
    return _BitScanForward64(&index, word), (int)index;
}
#define fetch_add(counter, amount) _InterlockedExchangeAdd64(counter, amount)
#define load_relaxed(word) __iso_volatile_load64(word)
#define store_relaxed(word, value) __iso_volatile_store64(word, value)
#endif

enum { I16_LANES = sizeof(i16v) / sizeof(int16_t), I32_LANES = sizeof(i32v) / sizeof(int32_t) };
enum { F64_LANES = sizeof(f64v) / sizeof(double), N_LANES128 = VECTOR_BYTES / 16 };
#endif
