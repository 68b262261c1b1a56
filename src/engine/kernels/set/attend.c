#include "attend.h"

#include "columns.h"
#include "functions.h"
#include "prefetch.h"

#include <math.h>

enum { MASKED = 0xfc00 }; /* Minus infinity in half precision. */

/* One past the last of mask[from, to) that is not masked, or from. */
static int64_t visible_end(const ggml_fp16_t *mask, int64_t from, int64_t to)
{
    while (to - from >= LANES && !any_above(load_halves(mask + to - LANES), splat(-INFINITY)))
        to -= LANES;
    while (to > from && mask[to - 1] == MASKED)
        to--;
    return to;
}

int64_t visible_cells(const struct attention *a, struct span tokens)
{
    if (!a->mask)
        return a->keys->ne[1];
    int64_t end = 0;
    for (int64_t token = tokens.end - 1; token >= tokens.begin; token--)
        end = visible_end(tensor_row(a->mask, token, 0, 0), end, a->keys->ne[1]);
    return end;
}

static struct span cells_of(const struct job *job, int64_t block)
{
    return (struct span){ block * CELLS, min64((block + 1) * CELLS, job->cells) };
}

/* Fills job->mask. Returns the tokens, counted from the job's first, that see any of the cells. */
static struct span copy_mask(const struct attention *a, const struct job *job, struct span cells)
{
    const int64_t count = cells.end - cells.begin;
    struct span seeing = { INT64_MAX, 0 };
    for (int64_t t = 0; t < job->tokens.end - job->tokens.begin; t++) {
        ggml_fp16_t *copy = job->mask[t];
        const ggml_fp16_t *row = a->mask ? tensor_row(a->mask, job->tokens.begin + t, 0, 0) : NULL;
        if (row && count == CELLS)
            memcpy(copy, row + cells.begin, sizeof *job->mask);
        else
            for (int64_t c = 0; c < CELLS; c++)
                copy[c] = c >= count ? MASKED : row ? row[cells.begin + c] : 0;
        if (visible_end(copy, 0, CELLS) > 0)
            seeing = (struct span){ min64(seeing.begin, t), t + 1 };
    }
    return seeing;
}

/* Walks through the job's heads of some cells in the order of memory. Reading head by head would
 * touch a different page for every cell. */
struct cache_prefetcher {
    uintptr_t row;
    size_t stride, width, done; /* The last is how much of `row` has been asked for. */
    int64_t rows, lines_in_slice;
};

static struct cache_prefetcher prefetcher_of(const struct ggml_tensor *cache, const struct job *job,
                                             int64_t block)
{
    const struct span cells = cells_of(job, block);
    const int64_t heads = job->heads.end - job->heads.begin;
    const bool interleaved = cache->nb[2] < cache->nb[1];
    return (struct cache_prefetcher){
        .row = (uintptr_t)tensor_row(cache, 0, job->heads.begin, 0) +
               (size_t)cells.begin * cache->nb[1],
        .stride = cache->nb[1],
        .width = (size_t)heads * cache->nb[2],
        .rows = interleaved ? cells.end - cells.begin : 0,
        .lines_in_slice = divide_up(LANES * (int64_t)cache->nb[2], CACHE_LINE),
    };
}

INLINE void prefetch_rows(struct cache_prefetcher *p)
{
    for (int64_t i = 0; i < p->lines_in_slice && p->rows > 0; i++) {
        prefetch_line(p->row + p->done);
        p->done += CACHE_LINE;
        if (p->done >= p->width)
            p->rows--, p->row += p->stride, p->done = 0;
    }
}

/* One cell in each lane. */
static void unpack_keys(const struct attention *a, const struct job *job, int64_t head,
                        struct span cells, struct cache_prefetcher *ahead)
{
    const char *rows = tensor_row(a->keys, cells.begin, head, 0);
    size_t stride = a->keys->nb[1];
    if (cells.begin + CELLS > a->keys->ne[1]) {
        const size_t size = (size_t)a->key_size * sizeof(ggml_fp16_t);
        memset(job->last_keys, 0, CELLS * size);
        for (int64_t c = 0; c < cells.end - cells.begin; c++)
            memcpy(job->last_keys + c * a->key_size, rows + (size_t)c * stride, size);
        rows = (const char *)job->last_keys;
        stride = size;
    }
    for (size_t v = 0; v < CELL_VECTORS; v++) {
        prefetch_rows(ahead);
        load_half_columns(rows + v * LANES * stride, stride, a->key_size, job->panel + v,
                          CELL_VECTORS);
    }
}

/* One of a cell's values in each lane. */
static void unpack_values(const struct attention *a, const struct job *job, int64_t head,
                          struct span cells, struct cache_prefetcher *ahead)
{
    const char *row = tensor_row(a->values, cells.begin, head, 0);
    const size_t stride = a->values->nb[1];
    const int64_t size = a->value_size;
    floats *out = job->panel;
    for (int64_t c = 0; c < cells.end - cells.begin; c++, row += stride) {
        if (c % LANES == 0)
            prefetch_rows(ahead);
        for (int64_t i = 0; i < size; i += LANES)
            *out++ = load_halves(row + 2 * i);
    }
}

/* ALiBi scales the mask by a slope for each query head. */
static float slope_of(const struct attention *a, int64_t head)
{
    const int64_t power = (int64_t)1 << ilogbf((float)a->queries->ne[2]);
    const float step = head < power ? (float)(head + 1) : (float)(head - power) + 0.5F;
    return exp2f(-a->alibi * step / (float)power);
}

/* Turns one query's scores into the weights of the values. */
INLINE void weigh(const struct attention *a, floats scores[CELL_VECTORS], const ggml_fp16_t *mask,
                  float slope, struct gathered *g)
{
    floats s[CELL_VECTORS];
    floats top = splat(-INFINITY);
    UNROLL
    for (int64_t v = 0; v < CELL_VECTORS; v++) {
        floats bias = load_halves(mask + v * LANES);
        s[v] = a->softcap != 0 ? hyperbolic_tangent(scores[v]) * (a->softcap * LOG2_E) : scores[v];
        /* A masked cell may hold anything, so its score is replaced, not added to. */
        s[v] =
            where_equal(bias, splat(-INFINITY), bias, mul_add(bias, splat(slope * LOG2_E), s[v]));
        top = larger(top, s[v]);
    }
    if (any_above(top, g->top)) {
        top = splat(largest_of(top));
        floats shrink = power_of_2(g->top - top);
        g->top = top;
        g->total *= shrink;
        for (int64_t v = 0; v < a->value_size / LANES; v++)
            g->values[v] *= shrink;
    }
    floats total = g->total;
    top = g->top;
    UNROLL
    for (int v = 0; v < CELL_VECTORS; v++) {
        scores[v] = power_of_2(s[v] - top);
        total += scores[v];
    }
    g->total = total;
}

/* The job's queries for one of its heads and some of its tokens. */
static struct span queries_of(const struct attention *a, const struct job *job, int64_t head,
                              struct span tokens)
{
    const int64_t first = (head - job->heads.begin) * (job->tokens.end - job->tokens.begin);
    return (struct span){ (first + tokens.begin) * a->sharing, (first + tokens.end) * a->sharing };
}

/* product's out is that of query 0. */
static void multiply_queries(struct float_product product, const float *in, int64_t in_stride,
                             struct span queries)
{
    product.out += queries.begin * product.out_stride;
    for (int64_t q = queries.begin; q < queries.end; q += TILE_TOKENS) {
        const void *rows[TILE_TOKENS];
        const int64_t count = min64(TILE_TOKENS, queries.end - q);
        for (int64_t i = 0; i < count; i++)
            rows[i] = in + (q + i) * in_stride;
        multiply_floats(&product, rows, count);
        product.out += count * product.out_stride;
    }
}

static void score_head(const struct attention *a, const struct job *job, int64_t head,
                       struct span tokens)
{
    const struct span queries = queries_of(a, job, head, tokens);
    const struct float_product product = {
        job->panel, CELL_VECTORS, a->key_size, job->scores[0], CELL_VECTORS, false,
    };
    multiply_queries(product, job->queries, a->key_size, queries);
    for (int64_t t = tokens.begin, q = queries.begin; t < tokens.end; t++) {
        for (int64_t i = 0; i < a->sharing; i++, q++) {
            float slope = a->alibi > 0 ? slope_of(a, head * a->sharing + i) : 1;
            weigh(a, job->scores[q], job->mask[t], slope, gathered_at(a, job->gathered, q));
        }
    }
}

void attend_block(const struct attention *a, const struct job *job, int64_t block,
                  int64_t next_block)
{
    const struct span cells = cells_of(job, block);
    const struct span tokens = copy_mask(a, job, cells);
    if (tokens.begin >= tokens.end)
        return;

    struct cache_prefetcher ahead = prefetcher_of(a->values, job, block);
    for (int64_t head = job->heads.begin; head < job->heads.end; head++) {
        unpack_keys(a, job, head, cells, &ahead);
        score_head(a, job, head, tokens);
    }

    const struct float_product product = {
        .panel = job->panel,
        .width = a->value_size / LANES,
        .columns = cells.end - cells.begin,
        .out = gathered_at(a, job->gathered, 0)->values,
        .out_stride = a->gathered_width,
        .add = true,
    };
    ahead = prefetcher_of(a->keys, job, next_block);
    for (int64_t head = job->heads.begin; head < job->heads.end; head++) {
        unpack_values(a, job, head, cells, &ahead);
        multiply_queries(product, (const float *)job->scores, CELLS,
                         queries_of(a, job, head, tokens));
    }
}
