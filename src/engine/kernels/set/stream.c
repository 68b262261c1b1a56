#include "stream.h"

#include "abreast.h"
#include "blocks.h"

enum { AHEAD = 4096 }; /* Bytes: a page, so that its translation is fetched in time too. */

INLINE raw each_byte(int value)
{
    return X86(set1_epi8)((char)value);
}

INLINE raw each_quad(int64_t a, int64_t b, int64_t c, int64_t d)
{
    return for_each(_mm256_setr_epi64x(a, b, c, d));
}

/* Moves bit from of each byte to bit to, and keeps the bits of mask. */
INLINE raw bits_of(raw x, int from, int to, int mask)
{
    const uint8_t shift = (uint8_t)(from > to ? from - to : to - from);
    return (from > to ? X86(srli_epi16)(x, shift) : X86(slli_epi16)(x, shift)) & each_byte(mask);
}

INLINE raw nibbles_at(const char *from, size_t apart)
{
    return X86(srlv_epi64)(rows16(from, apart), each_quad(0, 0, 4, 4)) & each_byte(0x0f);
}

INLINE bool has_small_blocks(enum ggml_type type)
{
    return type == GGML_TYPE_Q4_0 || type == GGML_TYPE_Q8_0;
}

INLINE size_t size_of(enum ggml_type type)
{
    return type == GGML_TYPE_Q4_0   ? sizeof(struct q4_0)
           : type == GGML_TYPE_Q8_0 ? sizeof(struct q8_0)
           : type == GGML_TYPE_Q4_K ? sizeof(struct q4_k)
           : type == GGML_TYPE_Q5_K ? sizeof(struct q5_k)
                                    : sizeof(struct q6_k);
}

/* The 32 weights at `at` or, in a K type, its block b. */
INLINE raw weights_at(enum ggml_type type, const char *at, size_t apart, int b)
{
    switch (type) {
    case GGML_TYPE_Q4_0:
        return nibbles_at(FIELD(at, q4_0, nibbles), apart);
    case GGML_TYPE_Q8_0:
        return rows32(FIELD(at, q8_0, bytes), apart) ^ each_byte(WIDE_ZERO);
    case GGML_TYPE_Q4_K:
        return bits_of(rows32(FIELD(at, q4_k, nibbles) + b / 2 * 32, apart), b % 2 * 4, 0, 0x0f);
    case GGML_TYPE_Q5_K:
        return bits_of(rows32(FIELD(at, q5_k, nibbles) + b / 2 * 32, apart), b % 2 * 4, 0, 0x0f) |
               bits_of(rows32(FIELD(at, q5_k, fifth_bits), apart), b, 4, 0x10);
    default:
        return bits_of(rows32(FIELD(at, q6_k, nibbles) + b / 4 * 64 + b % 2 * 32, apart),
                       b / 2 % 2 * 4, 0, 0x0f) |
               bits_of(rows32(FIELD(at, q6_k, top_bits) + b / 4 * 32, apart), b % 4 * 2, 4, 0x30);
    }
}

INLINE void add_block(enum ggml_type type, const char *at, size_t apart,
                      const struct activations *const in[], int64_t b, int tokens, floats sums[])
{
    const raw weights = weights_at(type, at, apart, 0);
    const floats scale = rows_half(at, apart);
    UNROLL
    for (int t = 0; t < tokens; t++) {
        raw dots = dot_rows(X86(set1_epi32)(in[t]->lane_start[b]), weights,
                            for_each(load32(in[t]->bytes + b * BLOCK)), type == GGML_TYPE_Q8_0);
        sums[t] = X86(fmadd_ps)(X86(cvtepi32_ps)(dots), scale * in[t]->scale[b], sums[t]);
    }
}

/* A chunk of a K type: a weight is scale_factor * scale * byte - shortfall_factor * shortfall. */
struct k_scales {
    raw scales, shortfalls;
    floats scale_factor, shortfall_factor;
};

INLINE struct k_scales k_scales_at(enum ggml_type type, const char *at, size_t apart)
{
    if (type == GGML_TYPE_Q6_K) {
        raw scales = rows16_widened(FIELD(at, q6_k, scales), apart);
        floats factor = rows_half(FIELD(at, q6_k, factor), apart);
        return (struct k_scales){ scales, scales, factor, factor * 32 };
    }
    /* Bytes 0 to 7 of each half become the scales, and bytes 8 to 15 the minimums. */
    const raw head = rows16(at, apart);
    const raw low =
        X86(srlv_epi32)(X86(shuffle_epi32)(head, 0xed), each_quad(0, 4LL << 32, 0, 4LL << 32));
    const raw high = X86(srli_epi32)(X86(shuffle_epi32)(head, 0xa5), 2);
    const raw bytes = (low & for_each(_mm256_set1_epi64x(0x0f0f0f0f3f3f3f3f))) |
                      (high & for_each(_mm256_set1_epi64x(0x3030303000000000)));
    const int64_t first = 0x0009000900080008, next = 0x0002000200020002;
    const raw twice = each_quad(first, first + next, first + 2 * next, first + 3 * next);
    return (struct k_scales){ bytes, X86(shuffle_epi8)(bytes, twice | X86(set1_epi16)(-0x8000)),
                              rows_half(at, apart),
                              rows_half(FIELD(at, k_head, minimum_factor), apart) };
}

/* Block b's scales, one for each pair of its weights. */
INLINE raw block_scales(enum ggml_type type, raw scales, int b)
{
    if (type != GGML_TYPE_Q6_K)
        return X86(shuffle_epi8)(scales, X86(set1_epi16)((int16_t)(b - 0x8000)));
    const int16_t low = (int16_t)(0x0100 + 0x0404 * (b % 4)), high = (int16_t)(low + 0x0202);
    return X86(shuffle_epi8)(permute_quarters(scales, b >= 4),
                             for_each(_mm256_set_m128i(_mm_set1_epi16(high), _mm_set1_epi16(low))));
}

INLINE void add_chunk(enum ggml_type type, const char *at, size_t apart,
                      const struct activations *const in[], int tokens, floats sums[])
{
    const struct k_scales k = k_scales_at(type, at, apart);
    raw dots[STREAM_TILE_TOKENS] = { 0 };
    UNROLL
    for (int b = 0; b < CHUNK / BLOCK; b++) {
        const raw weights = weights_at(type, at, apart, b),
                  scales = block_scales(type, k.scales, b);
        UNROLL
        for (int t = 0; t < tokens; t++) {
            raw pairs = X86(maddubs_epi16)(weights, for_each(load32(in[t]->bytes + b * BLOCK)));
            dots[t] = X86(add_epi32)(dots[t], X86(madd_epi16)(pairs, scales));
#ifndef AVX512
            __asm__("" : "+x"(dots[t])); /* A tree of sums would not fit the registers. */
#endif
        }
    }
    UNROLL
    for (int t = 0; t < tokens; t++) {
        raw shortfall = X86(madd_epi16)(k.shortfalls, for_each(load32(in[t]->sums_of_16)));
        floats sum = X86(fmsub_ps)(X86(cvtepi32_ps)(dots[t]), k.scale_factor,
                                   X86(cvtepi32_ps)(shortfall) * k.shortfall_factor);
        sums[t] = X86(fmadd_ps)(sum, X86(set1_ps)(in[t]->scale[0]), sums[t]);
    }
}

INLINE void prefetch(const char *at, size_t size)
{
    UNROLL
    for (size_t line = 0; line < size; line += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)at + AHEAD + line));
}

/* One row of each stream. */
INLINE void multiply_rows(enum ggml_type type, const struct streams *s, int64_t row,
                          const struct route *routes, int tokens)
{
    const char *at = s->matrix + (size_t)row * s->stride;
    const size_t apart = (size_t)s->distance * s->stride;
    floats sums[2 / ABREAST][STREAM_TILE_TOKENS] = { 0 };
    size_t offset = 0;
    for (int64_t left = s->columns; left > 0; left -= CHUNK, offset += s->chunk_step) {
        const struct activations *in[STREAM_TILE_TOKENS];
        UNROLL
        for (int t = 0; t < tokens; t++)
            in[t] = (const struct activations *)(routes[t].in + offset);
        const int64_t steps = has_small_blocks(type) ? min64(left, CHUNK) / BLOCK : 1;
        for (int64_t b = 0; b < steps; b++, at += size_of(type)) {
            prefetch(at, size_of(type));
            prefetch(at + apart, size_of(type));
            UNROLL
            for (size_t r = 0; r < 2 / ABREAST; r++) {
                if (has_small_blocks(type))
                    add_block(type, at + r * apart, apart, in, b, tokens, sums[r]);
                else
                    add_chunk(type, at + r * apart, apart, in, tokens, sums[r]);
            }
        }
    }
    UNROLL
    for (int t = 0; t < tokens; t++) {
        __m256 each[2];
        UNROLL
        for (size_t r = 0; r < 2 / ABREAST; r++)
            memcpy(&each[r], &sums[r][t], sizeof sums[r][t]);
        __m256 both = _mm256_hadd_ps(each[0], each[1]);
        __m128 half = _mm256_castps256_ps128(both) + _mm256_extractf128_ps(both, 1);
        routes[t].out[row] = half[0] + half[1];
        routes[t].out[row + s->distance] = half[2] + half[3];
    }
}

#define STREAMS_OF(type)                                                                           \
    static void streams_##type(const struct streams *s, const struct route *routes,                \
                               int64_t tokens)                                                     \
    {                                                                                              \
        for (int64_t row = s->rows.begin; row < s->rows.end; row++)                                \
            for (int64_t t = 0; t < tokens; t += STREAM_TILE_TOKENS)                               \
                WITH_CONSTANT_SIZE(min64(tokens - t, STREAM_TILE_TOKENS), STREAM_TILE_TOKENS,      \
                                   multiply_rows(GGML_TYPE_##type, s, row, routes + t, size));     \
    }

STREAMS_OF(Q4_0)
STREAMS_OF(Q8_0)
STREAMS_OF(Q4_K)
STREAMS_OF(Q5_K)
STREAMS_OF(Q6_K)

/* Q5_0's fifth bits are cheaper to place in a panel. */
streamer *streamer_of(enum ggml_type type)
{
    static streamer *const streamers[GGML_TYPE_COUNT] = {
        [GGML_TYPE_Q4_0] = streams_Q4_0, [GGML_TYPE_Q8_0] = streams_Q8_0,
        [GGML_TYPE_Q4_K] = streams_Q4_K, [GGML_TYPE_Q5_K] = streams_Q5_K,
        [GGML_TYPE_Q6_K] = streams_Q6_K,
    };
    return streamers[type];
}
