/* The innermost loops. Each is instantiated for every size of tile, so its sums stay in registers.
 */
#include "panel.h"

#define EACH_SUM(tokens, width)                                                                    \
    UNROLL                                                                                         \
    for (int t = 0; t < (tokens); t++)                                                             \
    UNROLL for (int v = 0; v < (width); v++)

/* Adds one group of columns to sums. */
INLINE void add_group(struct scheme scheme, const union panel *panel, int64_t group,
                      const struct activations *const in[], int tokens, floats sums[][PANEL_WIDTH])
{
    const int steps = scheme.group / 4;
    words dots[BYTE_TILE_TOKENS][PANEL_WIDTH];
    EACH_SUM(tokens, PANEL_WIDTH)
    dots[t][v] = splat_word(&in[t]->start[group]);
    const words(*weights)[PANEL_WIDTH] = panel->bytes + group * steps;
    UNROLL
    for (int64_t s = 0; s < steps; s++) {
        EACH_SUM(tokens, PANEL_WIDTH)
        dots[t][v] = dot_step(dots[t][v], weights[s][v],
                              splat_word(in[t]->bytes + group * scheme.group + 4 * s), scheme.wide);
    }
    EACH_SUM(tokens, PANEL_WIDTH)
    {
        floats scale = panel->scale[group][v];
        if (scheme.block_scale)
            scale *= in[t]->scale[group];
        sums[t][v] = mul_add(dot_finish(dots[t][v], scheme.wide), scale, sums[t][v]);
        if (scheme.minimums)
            sums[t][v] = mul_add(panel->minimum[group][v], splat(in[t]->sum[group]), sums[t][v]);
    }
}

INLINE void byte_tile(struct scheme scheme, const union panel *panel, int64_t columns,
                      const void *const inputs[], int tokens, floats out[][PANEL_WIDTH])
{
    const struct activations *in[BYTE_TILE_TOKENS];
    floats sums[BYTE_TILE_TOKENS][PANEL_WIDTH];
    EACH_SUM(tokens, PANEL_WIDTH)
    {
        in[t] = inputs[t];
        sums[t][v] = splat(0);
    }
    for (int64_t group = 0; group < columns / scheme.group; group++)
        add_group(scheme, panel, group, in, tokens, sums);
    EACH_SUM(tokens, PANEL_WIDTH)
    out[t][v] = scheme.block_scale ? out[t][v] + sums[t][v]
                                   : mul_add(sums[t][v], splat(in[t]->scale[0]), out[t][v]);
}

#define BYTE_TILES(id)                                                                             \
    static void tiles_##id(const union panel *panel, int64_t columns, const void *const in[],      \
                           int64_t tokens, floats out[][PANEL_WIDTH])                              \
    {                                                                                              \
        WITH_CONSTANT_SIZE(tokens, BYTE_TILE_TOKENS,                                               \
                           byte_tile(schemes[id], panel, columns, in, size, out));                 \
    }

BYTE_TILES(BLOCKS)
BYTE_TILES(WIDE_BLOCKS)
BYTE_TILES(CHUNKS_WITH_MINIMUMS)
BYTE_TILES(CHUNKS_OF_16)

void multiply_bytes(enum scheme_id scheme, const union panel *panel, int64_t columns,
                    const void *const in[], int64_t tokens, floats out[][PANEL_WIDTH])
{
    static __typeof__(&tiles_BLOCKS) const tiles[SCHEME_COUNT] = {
        [BLOCKS] = tiles_BLOCKS,
        [WIDE_BLOCKS] = tiles_WIDE_BLOCKS,
        [CHUNKS_WITH_MINIMUMS] = tiles_CHUNKS_WITH_MINIMUMS,
        [CHUNKS_OF_16] = tiles_CHUNKS_OF_16,
    };
    tiles[scheme](panel, columns, in, tokens, out);
}

INLINE void float_tile(const struct float_product *p, int64_t first, int width,
                       const void *const inputs[], int tokens)
{
    const float *in[TILE_TOKENS];
    floats sums[TILE_TOKENS][FLOAT_TILE_WIDTH];
    floats *out = p->out + first;
    const int64_t out_stride = p->out_stride;
    EACH_SUM(tokens, width)
    {
        in[t] = inputs[t];
        sums[t][v] = p->add ? out[t * out_stride + v] : splat(0);
    }
    const floats *column = p->panel + first;
    for (int64_t c = 0; c < p->columns; c++, column += p->width) {
        EACH_SUM(tokens, width)
        sums[t][v] = mul_add(column[v], splat(in[t][c]), sums[t][v]);
    }
    EACH_SUM(tokens, width)
    out[t * out_stride + v] = sums[t][v];
}

/* Covers the panel from vector first on with tiles of one width. Returns where they end. */
INLINE int64_t float_tiles(const struct float_product *p, int64_t first, int width,
                           const void *const in[], int64_t tokens)
{
    for (; first + width <= p->width; first += width)
        WITH_CONSTANT_SIZE(tokens, TILE_TOKENS, float_tile(p, first, width, in, size));
    return first;
}

void multiply_floats(const struct float_product *product, const void *const in[], int64_t tokens)
{
    int64_t done = float_tiles(product, 0, FLOAT_TILE_WIDTH, in, tokens);
    if (FLOAT_TILE_WIDTH > 2)
        done = float_tiles(product, done, 2, in, tokens);
    float_tiles(product, done, 1, in, tokens);
}
