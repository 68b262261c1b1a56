/* The parts of a matrix product. A panel is a few rows of weights, unpacked with one row in each
 * lane. A tile multiplies a panel by a few tokens, broadcasting the tokens' values. No sum crosses
 * lanes or tokens, so a token's result is the same whichever tokens share its tile. */
#pragma once

#include "simd.h"

enum {
    PANEL_WIDTH = 2, /* In vectors. */
    PANEL_ROWS = PANEL_WIDTH * LANES,
    BLOCK = 32,  /* Columns come in multiples of this. */
    CHUNK = 256, /* The most columns in a panel of bytes. */
    FLOAT_CHUNK = 128,
    FEW_TOKENS = 16, /* Up to here, a token gets the same result as it would alone. */
    TILE_TOKENS = 6,
    BYTE_TILE_TOKENS = LANES == 16 ? 6 : 4,
    FLOAT_TILE_WIDTH = LANES == 16 ? 4 : 2,
};

/* A weight is scale * (byte - zero) + minimum. Scales and minimums belong to groups of columns. */
union panel {
    struct {
        words bytes[CHUNK / 4][PANEL_WIDTH];
        floats scale[CHUNK / 16][PANEL_WIDTH];
        floats minimum[CHUNK / 16][PANEL_WIDTH];
    };
    floats values[FLOAT_CHUNK][PANEL_WIDTH];
};

/* One chunk of one token, rounded to bytes as ggml rounds it. */
struct activations {
    _Alignas(BLOCK) int8_t bytes[CHUNK];
    uint32_t start[CHUNK / 16];            /* Each group's dot_start(). */
    float scale[CHUNK / BLOCK];            /* Of each block, or only of the whole chunk. */
    float sum[CHUNK / BLOCK];              /* Of each block's bytes. */
    union {                                /* For stream.c. */
        int32_t lane_start[CHUNK / BLOCK]; /* An eighth of what cancels a block's zero point. */
        int16_t sums_of_16[CHUNK / 16];
    };
};

/* One token's way through a matrix. */
struct route {
    const char *in; /* Its first chunk. */
    float *out;
};

/* How a type of weights meets the activations. */
struct scheme {
    int group;        /* Columns that share a weight scale: 16 or 32. */
    bool block_scale; /* Activations have a scale for each block, not one for the chunk. */
    bool minimums;
    bool wide;
};

enum scheme_id { BLOCKS, WIDE_BLOCKS, CHUNKS_WITH_MINIMUMS, CHUNKS_OF_16, SCHEME_COUNT };

static const struct scheme schemes[SCHEME_COUNT] = {
    [BLOCKS] = { .group = 32, .block_scale = true },
    [WIDE_BLOCKS] = { .group = 32, .block_scale = true, .wide = true },
    [CHUNKS_WITH_MINIMUMS] = { .group = 32, .minimums = true },
    [CHUNKS_OF_16] = { .group = 16 },
};

struct format {
    /* Fills one of the panel's vectors from LANES rows, stride bytes apart. */
    void (*unpack)(const char *row, size_t stride, int64_t columns, union panel *panel, int vector);
    bool is_float; /* If so, it fills values, and the rest of this struct is unused. */
    enum scheme_id scheme;
    int zero;
};

/* Calls with size as a constant. A loop would do, but it compiles many times slower. */
#define WITH_CONSTANT_SIZE(tokens, most, call)                                                     \
    do {                                                                                           \
        SIZE_CASE(1, tokens, most, call)                                                           \
        SIZE_CASE(2, tokens, most, call)                                                           \
        SIZE_CASE(3, tokens, most, call)                                                           \
        SIZE_CASE(4, tokens, most, call)                                                           \
        SIZE_CASE(5, tokens, most, call)                                                           \
        SIZE_CASE(6, tokens, most, call)                                                           \
    } while (0)
#define SIZE_CASE(n, tokens, most, call)                                                           \
    if ((n) <= (most) && (tokens) == (n)) {                                                        \
        enum { size = (n) };                                                                       \
        call;                                                                                      \
    }

#define format_of IN_SET(format_of)
#define quantize_chunk IN_SET(quantize_chunk)
#define multiply_bytes IN_SET(multiply_bytes)
#define multiply_floats IN_SET(multiply_floats)

/* NULL for a type that has no unpacking. */
const struct format *format_of(enum ggml_type type);

void quantize_chunk(const struct format *format, const float *values, int64_t columns,
                    struct activations *out);

/* Adds panel times token to out[token], for 1 to BYTE_TILE_TOKENS tokens. Each of in points to a
 * struct activations. */
void multiply_bytes(enum scheme_id scheme, const union panel *panel, int64_t columns,
                    const void *const in[], int64_t tokens, floats out[][PANEL_WIDTH]);

/* The sum over c of panel[c * width + v] * in[token][c] goes to out[token * out_stride + v]. */
struct float_product {
    const floats *panel;
    int64_t width, columns;
    floats *out;
    int64_t out_stride;
    bool add; /* To what out holds. */
};

/* For 1 to TILE_TOKENS tokens. Each of in points to floats. */
void multiply_floats(const struct float_product *product, const void *const in[], int64_t tokens);
