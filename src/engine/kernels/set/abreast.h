/* The two streams abreast. Each has 256 bits and goes through the same steps, so AVX-512 holds both
 * in one vector, and AVX2 takes one after the other. `apart` is the distance to the second. */
#pragma once

#include "simd.h"

#ifdef AVX512

enum { ABREAST = 2 };
#define OF_EACH(first, second) _mm512_inserti64x4(_mm512_castsi256_si512(first), second, 1)

INLINE raw for_each(__m256i x)
{
    return _mm512_broadcast_i64x4(x);
}

INLINE floats halves_of_each(int16_t first, int16_t second)
{
    return _mm512_cvtph_ps(_mm256_set_m128i(_mm_set1_epi16(second), _mm_set1_epi16(first)));
}

INLINE raw permute_quarters(raw x, bool upper)
{
    return _mm512_permutexvar_epi64(
        for_each(upper ? _mm256_setr_epi64x(2, 3, 2, 3) : _mm256_setr_epi64x(0, 1, 0, 1)) |
            _mm512_setr_epi64(0, 0, 0, 0, 4, 4, 4, 4),
        x);
}

INLINE raw dot_rows(raw sums, raw weights, raw activations, bool wide)
{
    (void)wide;
    return _mm512_dpbusd_epi32(sums, weights, activations);
}

#else

enum { ABREAST = 1 };
#define OF_EACH(first, second) ((void)(second), (first))

INLINE raw for_each(__m256i x)
{
    return x;
}

INLINE floats halves_of_each(int16_t first, int16_t second)
{
    (void)second;
    return _mm256_cvtph_ps(_mm_set1_epi16(first));
}

INLINE raw permute_quarters(raw x, bool upper)
{
    return upper ? _mm256_permute4x64_epi64(x, 0xee) : _mm256_permute4x64_epi64(x, 0x44);
}

INLINE raw dot_rows(raw sums, raw weights, raw activations, bool wide)
{
    if (wide) /* No zero point, so nothing to cancel. */
        return (raw)wide_products(weights, activations);
    return _mm256_add_epi32(sums, (raw)widen_pairs(_mm256_maddubs_epi16(weights, activations)));
}

#endif

INLINE raw rows32(const char *at, size_t apart)
{
    return OF_EACH(load32(at), load32(at + (ABREAST - 1) * apart));
}

/* In both halves of each row's share. */
INLINE raw rows16(const char *at, size_t apart)
{
    return OF_EACH(_mm256_broadcastsi128_si256(load16(at)),
                   _mm256_broadcastsi128_si256(load16(at + (ABREAST - 1) * apart)));
}

INLINE raw rows16_widened(const char *at, size_t apart)
{
    return OF_EACH(_mm256_cvtepi8_epi16(load16(at)),
                   _mm256_cvtepi8_epi16(load16(at + (ABREAST - 1) * apart)));
}

INLINE floats rows_half(const char *at, size_t apart)
{
    int16_t first = 0, second = 0;
    memcpy(&first, at, sizeof first);
    memcpy(&second, at + (ABREAST - 1) * apart, sizeof second);
    return halves_of_each(first, second);
}
