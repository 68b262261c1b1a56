/* The vector types, and every operation that differs between AVX-512 and AVX2. Each file of this
 * folder is compiled once for each of them. */
#pragma once

#include "../node.h"

#ifdef EMULATED_AVX512 /* For the tests, on processors that lack it. */
#include EMULATED_AVX512
#else
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#ifdef AVX512
#define IN_SET(name) avx512_##name
#define X86(name) _mm512_##name
enum { LANES = 16 };
typedef __m512i raw;
#else
#define IN_SET(name) avx2_##name
#define X86(name) _mm256_##name
enum { LANES = 8 };
typedef __m256i raw;
#endif

typedef float floats __attribute__((vector_size(LANES * 4)));
typedef uint32_t words __attribute__((vector_size(LANES * 4)));
typedef int32_t ints __attribute__((vector_size(LANES * 4)));

INLINE floats load(const float *from)
{
    return X86(loadu_ps)(from);
}

INLINE void store(float *to, floats x)
{
    X86(storeu_ps)(to, x);
}

INLINE floats splat(float x)
{
    return X86(set1_ps)(x);
}

INLINE words splat_word(const void *from)
{
    int32_t word = 0;
    memcpy(&word, from, sizeof word);
    return (words)X86(set1_epi32)(word);
}

/* a * b + c, rounded once. */
INLINE floats mul_add(floats a, floats b, floats c)
{
    return X86(fmadd_ps)(a, b, c);
}

/* Both return b if either is NaN. */
INLINE floats larger(floats a, floats b)
{
    return X86(max_ps)(a, b);
}

INLINE floats smaller(floats a, floats b)
{
    return X86(min_ps)(a, b);
}

INLINE floats to_floats(words x)
{
    return X86(cvtepi32_ps)((raw)x);
}

/* Each byte of index picks one of the 16 bytes of table in its own 128 bits. */
INLINE words pick_bytes(words table, words index)
{
    return (words)X86(shuffle_epi8)((raw)table, (raw)index);
}

INLINE __m128i load16(const void *from)
{
    return _mm_loadu_si128(from);
}

INLINE __m256i load32(const void *from)
{
    return _mm256_loadu_si256(from);
}

#ifdef AVX512

INLINE __mmask16 first_lanes(int64_t count)
{
    return (__mmask16)((1U << count) - 1);
}

/* For the tail of a row: count is less than LANES, and the other lanes read as zero. */
INLINE floats load_first(const float *from, int64_t count)
{
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

INLINE void store_first(float *to, floats x, int64_t count)
{
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

INLINE floats load_halves(const void *from)
{
    return _mm512_cvtph_ps(load32(from));
}

INLINE void store_halves(void *to, floats x)
{
    _mm256_storeu_si256(to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

/* Reads each word as two half-precision numbers. */
INLINE void split_halves(words x, floats *low, floats *high)
{
    const __m512i order =
        _mm512_set_epi16(31, 29, 27, 25, 23, 21, 19, 17, 15, 13, 11, 9, 7, 5, 3, 1, 30, 28, 26, 24,
                         22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
    __m512i sorted = _mm512_permutexvar_epi16(order, (raw)x);
    *low = _mm512_cvtph_ps(_mm512_castsi512_si256(sorted));
    *high = _mm512_cvtph_ps(_mm512_extracti64x4_epi64(sorted, 1));
}

INLINE words repeat16(const void *from)
{
    return (words)_mm512_broadcast_i32x4(load16(from));
}

INLINE float sum_of(floats x)
{
    return _mm512_reduce_add_ps(x);
}

INLINE float largest_of(floats x)
{
    return _mm512_reduce_max_ps(x);
}

INLINE bool any_above(floats x, floats limit)
{
    return _mm512_cmp_ps_mask(x, limit, _CMP_GT_OQ) != 0;
}

/* Lane by lane, a == b ? then : otherwise. */
INLINE floats where_equal(floats a, floats b, floats then, floats otherwise)
{
    return _mm512_mask_mov_ps(otherwise, _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ), then);
}

/* Adds 16 to each byte of x whose byte of flags has the one bit that its byte of bit has. */
INLINE words add_16_where(words x, words flags, words bit)
{
    __mmask64 set = _mm512_test_epi8_mask((raw)flags, (raw)bit);
    return (words)_mm512_mask_add_epi8((raw)x, set, (raw)x, _mm512_set1_epi8(16));
}

/* Byte products. The weights are unsigned, with a known zero point, and the activations signed. A
 * sum starts at dot_start(), which cancels the zero point, takes up to eight steps of four bytes a
 * lane, and is read by dot_finish(). Weights that need all eight bits are called wide. */
enum { WIDE_ZERO = 128 };

/* pair_sums holds, in two 16-bit halves a word, the sums of the activations that fall in the first
 * and the second half of each step. */
INLINE __m128i dot_start(__m128i pair_sums, int zero)
{
    return _mm_madd_epi16(pair_sums, _mm_set1_epi16((int16_t)-zero));
}

INLINE words dot_step(words sum, words weights, words activations, bool wide)
{
    (void)wide;
#ifdef EMULATED_AVX512
    return (words)_mm512_dpbusd_epi32((raw)sum, (raw)weights, (raw)activations);
#else
    /* With the intrinsic, GCC 12 copies the sum to another register and back at every step. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(activations));
    return sum;
#endif
}

INLINE floats dot_finish(words sum, bool wide)
{
    (void)wide;
    return to_floats(sum);
}

#else

INLINE __m256i first_lanes(int64_t count)
{
    return (__m256i)((ints){ 0, 1, 2, 3, 4, 5, 6, 7 } < (int32_t)count);
}

INLINE floats load_first(const float *from, int64_t count)
{
    return _mm256_maskload_ps(from, first_lanes(count));
}

INLINE void store_first(float *to, floats x, int64_t count)
{
    _mm256_maskstore_ps(to, first_lanes(count), x);
}

INLINE floats load_halves(const void *from)
{
    return _mm256_cvtph_ps(load16(from));
}

INLINE void store_halves(void *to, floats x)
{
    _mm_storeu_si128(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE words repeat16(const void *from)
{
    return (words)_mm256_broadcastsi128_si256(load16(from));
}

INLINE void split_halves(words x, floats *low, floats *high)
{
    static const uint8_t order[16] = { 0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15 };
    __m256i sorted = _mm256_permute4x64_epi64((raw)pick_bytes(x, repeat16(order)), 0xd8);
    *low = _mm256_cvtph_ps(_mm256_castsi256_si128(sorted));
    *high = _mm256_cvtph_ps(_mm256_extracti128_si256(sorted, 1));
}

INLINE float sum_of(floats x)
{
    x += _mm256_permute2f128_ps(x, x, 1);
    x += _mm256_permute_ps(x, 0x4e);
    return x[0] + x[1];
}

INLINE float largest_of(floats x)
{
    x = larger(x, _mm256_permute2f128_ps(x, x, 1));
    x = larger(x, _mm256_permute_ps(x, 0x4e));
    return larger(x, _mm256_permute_ps(x, 0xb1))[0];
}

INLINE bool any_above(floats x, floats limit)
{
    return _mm256_movemask_ps((floats)(x > limit)) != 0;
}

INLINE floats where_equal(floats a, floats b, floats then, floats otherwise)
{
    return _mm256_blendv_ps(otherwise, then, (floats)(a == b));
}

INLINE words add_16_where(words x, words flags, words bit)
{
    return x | ((words)_mm256_cmpeq_epi8((raw)(flags & bit), (raw)bit) & 0x10101010);
}

/* Without VNNI, narrow weights are summed in 16 bits. The sums may wrap on the way, but the total
 * fits once the zero point is cancelled: at most 16 products of 16 * 127, or 8 of 32 * 127. Wide
 * weights would saturate, so they stay signed and lend their signs to the activations. */
enum { WIDE_ZERO = 0 };

INLINE __m128i dot_start(__m128i pair_sums, int zero)
{
    return _mm_mullo_epi16(pair_sums, _mm_set1_epi16((int16_t)-zero));
}

INLINE words widen_pairs(raw pairs)
{
    return (words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

INLINE words wide_products(raw w, raw a)
{
    return widen_pairs(_mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(a, w)));
}

INLINE words dot_step(words sum, words weights, words activations, bool wide)
{
    raw w = (raw)weights;
    raw a = (raw)activations;
    if (wide)
        sum += wide_products(w, a);
    else
        sum = (words)_mm256_add_epi16((raw)sum, _mm256_maddubs_epi16(w, a));
    /* Stops the compiler from reordering the sum into a tree, which does not fit the registers. */
    __asm__("" : "+x"(sum));
    return sum;
}

INLINE floats dot_finish(words sum, bool wide)
{
    return to_floats(wide ? sum : widen_pairs((raw)sum));
}

#endif
