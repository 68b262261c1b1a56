/* Attention over one block of cache cells, with a running softmax for each query. */
#pragma once

#include "panel.h"

enum {
    CELLS = FLOAT_TILE_WIDTH * LANES == 64 ? 64 : 32, /* In a block. */
    CELL_VECTORS = CELLS / LANES,
};

/* What a query has gathered so far. Scores are in powers of 2. */
struct gathered {
    floats top;      /* The largest score, in every lane. */
    floats total;    /* The lanes add up to the sum of 2^(score - top). */
    floats values[]; /* The sum of 2^(score - top) * value. */
};

/* One FLASH_ATTN_EXT node. The tensors' dimensions are values, tokens or cells, and heads. */
struct attention {
    const struct ggml_tensor *node, *queries, *keys, *values, *mask, *sinks;
    int64_t key_size, value_size;
    int64_t sharing;        /* Query heads for each head of the cache. */
    int64_t gathered_width; /* Of a struct gathered, in vectors. */
    float softcap, alibi;
};

/* Some tokens, for some heads of the cache. Its queries are in the order of cache head, token and
 * query head. The buffers belong to one thread. */
struct job {
    struct span heads, tokens;
    int64_t cells;    /* Those from here on are masked for all its tokens. */
    floats *gathered; /* One struct gathered for each query. */
    float *queries;   /* Scaled. */
    floats (*scores)[CELL_VECTORS];
    ggml_fp16_t (*mask)[CELLS];
    floats *panel;
    ggml_fp16_t *last_keys;
};

INLINE struct gathered *gathered_at(const struct attention *a, floats *all, int64_t query)
{
    return (struct gathered *)(all + query * a->gathered_width);
}

#define visible_cells IN_SET(visible_cells)
#define attend_block IN_SET(attend_block)

/* One past the last cell that any of these tokens sees. */
int64_t visible_cells(const struct attention *a, struct span tokens);

/* Adds a block to what the job's queries have gathered, and prefetches next_block. A masked cell
 * adds exactly nothing. */
void attend_block(const struct attention *a, const struct job *job, int64_t block,
                  int64_t next_block);
