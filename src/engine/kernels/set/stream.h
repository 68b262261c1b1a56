/* Products with a few tokens, which are bound by memory. Unpacking a panel would cost more than it
 * saves, so the rows are read as they lie, in two long streams that the processor can prefetch.
 * Every token goes through the same steps, so its result does not depend on the others. */
#pragma once

#include "panel.h"

enum { STREAM_TILE_TOKENS = LANES == 16 ? 6 : 4 };

struct streams {
    const char *matrix;
    size_t stride;
    int64_t columns;
    struct span rows;  /* Of the first stream. */
    int64_t distance;  /* In rows, to the second. */
    size_t chunk_step; /* Bytes from one of a token's struct activations to the next. */
};

typedef void streamer(const struct streams *s, const struct route *routes, int64_t tokens);

#define streamer_of IN_SET(streamer_of)

/* NULL for a type that goes through panels whatever the number of tokens. */
streamer *streamer_of(enum ggml_type type);
