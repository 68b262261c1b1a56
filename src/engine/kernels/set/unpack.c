/* Unpacks each of ggml's types of weights into a panel. */
#include "blocks.h"
#include "columns.h"
#include "panel.h"

INLINE floats low_half(words x)
{
    floats low, high;
    split_halves(x, &low, &high);
    return low;
}

INLINE floats byte_of(words x, int index)
{
    return to_floats(x >> (8 * index) & 0xff);
}

INLINE floats signed_byte_of(words x, int index)
{
    return to_floats((words)((ints)(x << (24 - 8 * index)) >> 24));
}

/* Moves bit from of each word to bit to. */
INLINE words move_bit(words x, int from, int to)
{
    return from > to ? x >> (from - to) : x << (to - from);
}

/* The scale that begins a block. */
INLINE floats leading_scale(const char *block, size_t stride)
{
    words head[4];
    load_columns4(block, stride, head);
    return low_half(head[0]);
}

/* 32 weights in 16 bytes: the first half in the low nibbles, the second in the high ones. */
INLINE void load_nibbles(const char *bytes, size_t stride, words out[8])
{
    words packed[4];
    load_columns4(bytes, stride, packed);
    UNROLL
    for (int i = 0; i < 4; i++) {
        out[i] = packed[i] & NIBBLES;
        out[i + 4] = packed[i] >> 4 & NIBBLES;
    }
}

/* Bit i of bits is the fifth bit of weight i. */
INLINE void add_fifth_bits(words weights[8], words bits)
{
    static const uint8_t first_bytes[16] = { 0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12 };
    UNROLL
    for (unsigned i = 0; i < 8; i++) {
        words flags = pick_bytes(bits, repeat16(first_bytes) + i / 2 * EACH_BYTE);
        weights[i] = add_16_where(weights[i], flags, (words){ 0 } + (0x08040201U << i % 2 * 4));
    }
}

INLINE void store_block(union panel *panel, int64_t block, int vector, const words weights[8])
{
    UNROLL
    for (int i = 0; i < 8; i++)
        panel->bytes[8 * block + i][vector] = weights[i];
}

static void unpack_q4_0(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    for (int64_t b = 0; b < columns / BLOCK; b++, row += sizeof(struct q4_0)) {
        words weights[8];
        panel->scale[b][v] = leading_scale(row, stride);
        load_nibbles(FIELD(row, q4_0, nibbles), stride, weights);
        store_block(panel, b, v, weights);
    }
}

static void unpack_q5_0(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    for (int64_t b = 0; b < columns / BLOCK; b++, row += sizeof(struct q5_0)) {
        words head[4], weights[8];
        load_columns4(row, stride, head);
        panel->scale[b][v] = low_half(head[0]);
        load_nibbles(FIELD(row, q5_0, nibbles), stride, weights);
        add_fifth_bits(weights, head[0] >> 16 | head[1] << 16);
        store_block(panel, b, v, weights);
    }
}

static void unpack_q8_0(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    for (int64_t b = 0; b < columns / BLOCK; b++, row += sizeof(struct q8_0)) {
        words weights[8];
        panel->scale[b][v] = leading_scale(row, stride);
        load_columns8(FIELD(row, q8_0, bytes), stride, weights);
        UNROLL
        for (int i = 0; i < 8; i++)
            weights[i] ^= (uint32_t)WIDE_ZERO * EACH_BYTE;
        store_block(panel, b, v, weights);
    }
}

INLINE void unpack_k_head(const char *row, size_t stride, float zero, union panel *panel, int v)
{
    words head[4];
    floats scale_factor, minimum_factor;
    load_columns4(row, stride, head);
    split_halves(head[0], &scale_factor, &minimum_factor);
    const words scales[2] = { head[1] & 0x3f3f3f3f,
                              (head[3] & NIBBLES) | (head[1] >> 2 & 0x30303030) };
    const words minimums[2] = { head[2] & 0x3f3f3f3f,
                                (head[3] >> 4 & NIBBLES) | (head[2] >> 2 & 0x30303030) };
    UNROLL
    for (int b = 0; b < 8; b++) {
        floats scale = scale_factor * byte_of(scales[b / 4], b % 4);
        floats minimum = -minimum_factor * byte_of(minimums[b / 4], b % 4);
        panel->scale[b][v] = scale;
        panel->minimum[b][v] = zero > 0 ? mul_add(scale, splat(zero), minimum) : minimum;
    }
}

static void unpack_q4_k(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    (void)columns;
    unpack_k_head(row, stride, 0, panel, v);
    for (int64_t pair = 0; pair < 4; pair++) {
        words packed[8];
        load_columns8(FIELD(row, q4_k, nibbles) + 32 * pair, stride, packed);
        UNROLL
        for (int i = 0; i < 8; i++) {
            panel->bytes[16 * pair + i][v] = packed[i] & NIBBLES;
            panel->bytes[16 * pair + 8 + i][v] = packed[i] >> 4 & NIBBLES;
        }
    }
}

static void unpack_q5_k(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    (void)columns;
    words bits[8];
    unpack_k_head(row, stride, 16, panel, v);
    load_columns8(FIELD(row, q5_k, fifth_bits), stride, bits);
    for (int64_t pair = 0; pair < 4; pair++) {
        words packed[8];
        load_columns8(FIELD(row, q5_k, nibbles) + 32 * pair, stride, packed);
        UNROLL
        for (int i = 0; i < 8; i++) {
            panel->bytes[16 * pair + i][v] = (packed[i] & NIBBLES) | (bits[i] << 4 & 0x10101010);
            panel->bytes[16 * pair + 8 + i][v] =
                (packed[i] >> 4 & NIBBLES) | (bits[i] << 3 & 0x10101010);
            bits[i] >>= 2;
        }
    }
}

static void unpack_q6_k(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    (void)columns;
    words scales[4], tail[4];
    load_columns4(FIELD(row, q6_k, scales), stride, scales);
    load_columns4(row + sizeof(struct q6_k) - 16, stride, tail);
    floats factor = low_half(tail[3] >> 16);
    UNROLL
    for (int g = 0; g < 16; g++)
        panel->scale[g][v] = factor * signed_byte_of(scales[g / 4], g % 4);
    for (int64_t half = 0; half < 2; half++) {
        words top[8], packed[8];
        load_columns8(FIELD(row, q6_k, top_bits) + 32 * half, stride, top);
        UNROLL
        for (int p = 0; p < 2; p++) {
            load_columns8(FIELD(row, q6_k, nibbles) + 32 * (2 * half + p), stride, packed);
            UNROLL
            for (int i = 0; i < 8; i++) {
                panel->bytes[8 * (4 * half + p) + i][v] =
                    (packed[i] & NIBBLES) | (move_bit(top[i], 2 * p, 4) & 0x30303030);
                panel->bytes[8 * (4 * half + p + 2) + i][v] =
                    (packed[i] >> 4 & NIBBLES) | (move_bit(top[i], 2 * p + 4, 4) & 0x30303030);
            }
        }
    }
}

static void unpack_f16(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    load_half_columns(row, stride, columns, &panel->values[0][v], PANEL_WIDTH);
}

static void unpack_bf16(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    for (int64_t c = 0; c < columns; c += 16) {
        words pairs[8];
        load_columns8(row + 2 * c, stride, pairs);
        UNROLL
        for (int64_t i = 0; i < 8; i++) {
            panel->values[c + 2 * i][v] = (floats)(pairs[i] << 16);
            panel->values[c + 2 * i + 1][v] = (floats)(pairs[i] & 0xffff0000);
        }
    }
}

static void unpack_f32(const char *row, size_t stride, int64_t columns, union panel *panel, int v)
{
    for (int64_t c = 0; c < columns; c += 8) {
        words values[8];
        load_columns8(row + 4 * c, stride, values);
        UNROLL
        for (int i = 0; i < 8; i++)
            panel->values[c + i][v] = (floats)values[i];
    }
}

const struct format *format_of(enum ggml_type type)
{
    static const struct format formats[GGML_TYPE_COUNT] = {
        [GGML_TYPE_F32] = { unpack_f32, .is_float = true },
        [GGML_TYPE_F16] = { unpack_f16, .is_float = true },
        [GGML_TYPE_BF16] = { unpack_bf16, .is_float = true },
        [GGML_TYPE_Q4_0] = { unpack_q4_0, .scheme = BLOCKS, .zero = 8 },
        [GGML_TYPE_Q5_0] = { unpack_q5_0, .scheme = BLOCKS, .zero = 16 },
        [GGML_TYPE_Q8_0] = { unpack_q8_0, .scheme = WIDE_BLOCKS, .zero = WIDE_ZERO },
        [GGML_TYPE_Q4_K] = { unpack_q4_k, .scheme = CHUNKS_WITH_MINIMUMS, .zero = 0 },
        [GGML_TYPE_Q5_K] = { unpack_q5_k, .scheme = CHUNKS_WITH_MINIMUMS, .zero = 16 },
        [GGML_TYPE_Q6_K] = { unpack_q6_k, .scheme = CHUNKS_OF_16, .zero = 32 },
    };
    return formats[type].unpack ? &formats[type] : NULL;
}
