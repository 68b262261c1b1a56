#include "stream.h"

#include "blocks.h"

enum { AHEAD = 4096 }; /* Bytes: a page, so that its translation is fetched in time too. */

INLINE __m256i each_byte(int value)
{
    return _mm256_set1_epi8((char)value);
}

INLINE __m256 half_at(const char *from)
{
    int16_t half = 0;
    memcpy(&half, from, sizeof half);
    return _mm256_cvtph_ps(_mm_set1_epi16(half));
}

INLINE __m256i word_at(const void *from)
{
    return _mm256_broadcastd_epi32(_mm_loadu_si32(from));
}

/* Moves bit from of each byte to bit to, and keeps the bits of mask. */
INLINE __m256i bits_of(__m256i x, int from, int to, int mask)
{
    return (from > to ? _mm256_srli_epi16(x, from - to) : _mm256_slli_epi16(x, to - from)) &
           each_byte(mask);
}

INLINE __m256i nibbles_at(const char *from)
{
    return _mm256_srlv_epi64(_mm256_broadcastsi128_si256(load16(from)),
                             _mm256_setr_epi64x(0, 0, 4, 4)) &
           each_byte(0x0f);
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
INLINE __m256i weights_at(enum ggml_type type, const char *at, int b)
{
    switch (type) {
    case GGML_TYPE_Q4_0:
        return nibbles_at(FIELD(at, q4_0, nibbles));
    case GGML_TYPE_Q8_0:
        return load32(FIELD(at, q8_0, bytes)) ^ each_byte(WIDE_ZERO);
    case GGML_TYPE_Q4_K:
        return bits_of(load32(FIELD(at, q4_k, nibbles) + b / 2 * 32), b % 2 * 4, 0, 0x0f);
    case GGML_TYPE_Q5_K:
        return bits_of(load32(FIELD(at, q5_k, nibbles) + b / 2 * 32), b % 2 * 4, 0, 0x0f) |
               bits_of(load32(FIELD(at, q5_k, fifth_bits)), b, 4, 0x10);
    default:
        return bits_of(load32(FIELD(at, q6_k, nibbles) + b / 4 * 64 + b % 2 * 32), b / 2 % 2 * 4, 0,
                       0x0f) |
               bits_of(load32(FIELD(at, q6_k, top_bits) + b / 4 * 32), b % 4 * 2, 4, 0x30);
    }
}

INLINE void add_block(enum ggml_type type, const char *at, const struct activations *const in[],
                      int64_t b, int tokens, __m256 sums[])
{
    const __m256i weights = weights_at(type, at, 0);
    const __m256 scale = half_at(at);
    UNROLL
    for (int t = 0; t < tokens; t++) {
        __m256i dots = dot32(word_at(&in[t]->lane_start[b]), weights,
                             load32(in[t]->bytes + b * BLOCK), type == GGML_TYPE_Q8_0);
        sums[t] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots), scale * in[t]->scale[b], sums[t]);
    }
}

/* A chunk of a K type: a weight is scale_factor * scale * byte - shortfall_factor * shortfall. */
struct k_scales {
    __m256i scales, shortfalls;
    __m256 scale_factor, shortfall_factor;
};

INLINE struct k_scales k_scales_at(enum ggml_type type, const char *at)
{
    if (type == GGML_TYPE_Q6_K) {
        __m256i scales = _mm256_cvtepi8_epi16(load16(FIELD(at, q6_k, scales)));
        __m256 factor = half_at(FIELD(at, q6_k, factor));
        return (struct k_scales){ scales, scales, factor, factor * 32 };
    }
    /* Bytes 0 to 7 of each half become the scales, and bytes 8 to 15 the minimums. */
    const __m256i head = _mm256_broadcastsi128_si256(load16(at));
    const __m256i low = _mm256_srlv_epi32(_mm256_shuffle_epi32(head, 0xed),
                                          _mm256_setr_epi32(0, 0, 0, 4, 0, 0, 0, 4));
    const __m256i high = _mm256_srli_epi32(_mm256_shuffle_epi32(head, 0xa5), 2);
    const __m256i bytes = (low & _mm256_set1_epi64x(0x0f0f0f0f3f3f3f3f)) |
                          (high & _mm256_set1_epi64x(0x3030303000000000));
    const int64_t first = 0x0009000900080008, next = 0x0002000200020002;
    const __m256i twice =
        _mm256_setr_epi64x(first, first + next, first + 2 * next, first + 3 * next);
    return (struct k_scales){ bytes, _mm256_shuffle_epi8(bytes, twice | _mm256_set1_epi16(-0x8000)),
                              half_at(at), half_at(FIELD(at, k_head, minimum_factor)) };
}

/* Block b's scales, one for each pair of its weights. */
INLINE __m256i block_scales(enum ggml_type type, __m256i scales, int b)
{
    if (type != GGML_TYPE_Q6_K)
        return _mm256_shuffle_epi8(scales, _mm256_set1_epi16((int16_t)(b - 0x8000)));
    const int16_t low = (int16_t)(0x0100 + 0x0404 * (b % 4)), high = (int16_t)(low + 0x0202);
    return _mm256_shuffle_epi8(b < 4 ? _mm256_permute4x64_epi64(scales, 0x44)
                                     : _mm256_permute4x64_epi64(scales, 0xee),
                               _mm256_setr_epi16(low, low, low, low, low, low, low, low, high, high,
                                                 high, high, high, high, high, high));
}

INLINE void add_chunk(enum ggml_type type, const char *at, const struct activations *const in[],
                      int tokens, __m256 sums[])
{
    const struct k_scales k = k_scales_at(type, at);
    __m256i dots[STREAM_TILE_TOKENS] = { 0 };
    UNROLL
    for (int b = 0; b < CHUNK / BLOCK; b++) {
        const __m256i weights = weights_at(type, at, b), scales = block_scales(type, k.scales, b);
        UNROLL
        for (int t = 0; t < tokens; t++) {
            __m256i pairs = _mm256_maddubs_epi16(weights, load32(in[t]->bytes + b * BLOCK));
            dots[t] = _mm256_add_epi32(dots[t], _mm256_madd_epi16(pairs, scales));
            __asm__("" : "+x"(dots[t])); /* A tree of sums would not fit the registers. */
        }
    }
    UNROLL
    for (int t = 0; t < tokens; t++) {
        __m256i shortfall = _mm256_madd_epi16(k.shortfalls, load32(in[t]->sums_of_16));
        __m256 sum = _mm256_fmsub_ps(_mm256_cvtepi32_ps(dots[t]), k.scale_factor,
                                     _mm256_cvtepi32_ps(shortfall) * k.shortfall_factor);
        sums[t] = _mm256_fmadd_ps(sum, _mm256_set1_ps(in[t]->scale[0]), sums[t]);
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
    __m256 sums[2][STREAM_TILE_TOKENS] = { 0 };
    size_t offset = 0;
    for (int64_t left = s->columns; left > 0; left -= CHUNK, offset += s->chunk_step) {
        const struct activations *in[STREAM_TILE_TOKENS];
        UNROLL
        for (int t = 0; t < tokens; t++)
            in[t] = (const struct activations *)(routes[t].in + offset);
        const int64_t steps = has_small_blocks(type) ? min64(left, CHUNK) / BLOCK : 1;
        for (int64_t b = 0; b < steps; b++, at += size_of(type)) {
            UNROLL
            for (size_t r = 0; r < 2; r++) {
                prefetch(at + r * apart, size_of(type));
                if (has_small_blocks(type))
                    add_block(type, at + r * apart, in, b, tokens, sums[r]);
                else
                    add_chunk(type, at + r * apart, in, tokens, sums[r]);
            }
        }
    }
    UNROLL
    for (int t = 0; t < tokens; t++) {
        __m256 both = _mm256_hadd_ps(sums[0][t], sums[1][t]);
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
