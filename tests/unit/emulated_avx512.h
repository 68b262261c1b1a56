/* SIMDe's portable AVX-512 under the intrinsics' own names, and the few that it lacks. */
#pragma once

#include <immintrin.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

union halves {
    __m512 floats;
    __m512i words;
    __m256 half[2];
    __m256i half_words[2];
    float lane[16];
};

#define OF_FLOATS(x) ((union halves){ .floats = (x) })
#define OF_WORDS(x) ((union halves){ .words = (x) })
#define JOINED(low, high) ((union halves){ .half = { (low), (high) } }.floats)

#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_permute_ps
#undef _mm512_cvtps_ph
#define _mm512_permute_ps(x, order)                                                                \
    JOINED(_mm256_permute_ps(OF_FLOATS(x).half[0], order),                                         \
           _mm256_permute_ps(OF_FLOATS(x).half[1], order))
#define _mm512_cvtps_ph(x, mode)                                                                   \
    _mm256_set_m128i(_mm256_cvtps_ph(OF_FLOATS(x).half[1], mode),                                  \
                     _mm256_cvtps_ph(OF_FLOATS(x).half[0], mode))
#define _mm512_cvtph_ps(x)                                                                         \
    JOINED(_mm256_cvtph_ps(_mm256_castsi256_si128(x)),                                             \
           _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1)))
#undef _mm512_shuffle_epi32
#define _mm512_shuffle_epi32(x, order) ((__m512i)_mm512_permute_ps((__m512)(x), order))
#define _mm512_cvtepi32_ps(x)                                                                      \
    JOINED(_mm256_cvtepi32_ps(OF_WORDS(x).half_words[0]),                                          \
           _mm256_cvtepi32_ps(OF_WORDS(x).half_words[1]))

#define OVER_LANES(start, step)                                                                    \
    ({                                                                                             \
        union halves v = (start);                                                                  \
        for (int i = 0; i < 16; i++)                                                               \
            step;                                                                                  \
        v;                                                                                         \
    })
#define _mm512_maskz_loadu_ps(mask, from)                                                          \
    OVER_LANES((union halves){ 0 }, v.lane[i] = (mask) >> i & 1 ? (from)[i] : 0).floats
#define _mm512_mask_storeu_ps(to, mask, x)                                                         \
    OVER_LANES(OF_FLOATS(x), if ((mask) >> i & 1)(to)[i] = v.lane[i])
#define _mm512_reduce_add_ps(x) OVER_LANES(OF_FLOATS(x), v.lane[0] += i ? v.lane[i] : 0).lane[0]
#define _mm512_reduce_max_ps(x)                                                                    \
    OVER_LANES(OF_FLOATS(x), v.lane[0] = __builtin_fmaxf(v.lane[0], v.lane[i])).lane[0]
