/* Rounds activations to bytes, with the scales of ggml's Q8_0 (by block) or Q8_K (by chunk). */
#include "panel.h"

INLINE float largest_magnitude(const float *values, int64_t count)
{
    floats top = splat(0);
    for (int64_t i = 0; i < count; i += LANES)
        top = larger(top, (floats)((words)load(values + i) & 0x7fffffff));
    return largest_of(top);
}

INLINE __m256i round_block(const float *values, float factor)
{
    __m256i part[4];
    UNROLL
    for (int64_t i = 0; i < 4; i++)
        part[i] = _mm256_cvtps_epi32(_mm256_loadu_ps(values + 8 * i) * factor);
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(part[0], part[1]),
                                       _mm256_packs_epi32(part[2], part[3]));
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* The pair sums that dot_start() wants: of the first 16 bytes in word 0, of the last 16 in word 1,
 * and of all in word 2. */
INLINE __m128i pair_sums_of(__m256i bytes)
{
    __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4e));
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xb1));
    __m128i first = _mm256_castsi256_si128(sums);
    __m128i last = _mm256_extracti128_si256(sums, 1);
    return _mm_unpacklo_epi64(_mm_unpacklo_epi32(first, last), _mm_add_epi16(first, last));
}

void quantize_chunk(const struct format *format, const float *values, int64_t columns,
                    struct activations *out)
{
    const struct scheme scheme = schemes[format->scheme];
    const int64_t blocks = columns / BLOCK;
    float factors[CHUNK / BLOCK];
    if (scheme.block_scale) {
        for (int64_t b = 0; b < blocks; b++) {
            float scale = largest_magnitude(values + b * BLOCK, BLOCK) / 127;
            factors[b] = scale > 0 ? 1 / scale : 0;
            out->scale[b] = _mm_cvtph_ps(_mm_cvtps_ph(_mm_set_ss(scale), 0))[0];
        }
    } else {
        float top = largest_magnitude(values, columns);
        factors[0] = top > 0 ? 127 / top : 0;
        out->scale[0] = top > 0 ? 1 / factors[0] : 0;
    }
    for (int64_t b = 0; b < blocks; b++) {
        __m256i bytes = round_block(values + b * BLOCK, factors[scheme.block_scale ? b : 0]);
        memcpy(out->bytes + b * BLOCK, &bytes, sizeof bytes);
        __m128i pair_sums = pair_sums_of(bytes);
        __m128i starts = dot_start(pair_sums, format->zero);
        if (scheme.group == 16)
            _mm_storeu_si64(&out->start[2 * b], starts);
        else
            out->start[b] = (uint32_t)_mm_extract_epi32(starts, 2);
        __m128i sums = _mm_madd_epi16(pair_sums, _mm_set1_epi16(1));
        if (scheme.minimums)
            out->sum[b] = _mm_cvtepi32_ps(sums)[2];
        if (scheme.block_scale)
            out->lane_start[b] = _mm_extract_epi32(sums, 2) * -(format->zero / 8);
        else
            _mm_storeu_si32(&out->sums_of_16[2 * b], _mm_packs_epi32(sums, sums));
    }
}
