/* MUL_MAT and MUL_MAT_ID. The tokens that meet the same matrix form batches, and an item of work is
 * one batch times one panel's rows of its matrix. */
#include "../share.h"
#include "panel.h"
#include "prefetch.h"
#include "set.h"
#include "stream.h"

enum { BATCH_TOKENS = 264 }; /* Enough to repay the unpacking, and whole tiles. */

struct batch {
    const char *matrix;
    const struct route *routes;
    int64_t tokens;
};

struct workspace {
    union panel panel;
    floats sums[BATCH_TOKENS][PANEL_WIDTH];
};

struct product {
    const struct ggml_tensor *node, *weights, *input;
    const struct format *format;
    int64_t inputs;                  /* Rows of input. */
    int64_t panels;                  /* In one matrix. */
    int64_t chunk, chunks;           /* Columns in a chunk, and chunks in a row. */
    size_t weights_step, input_step; /* Bytes from one chunk to the next. */

    /* In the scratch buffer. */
    struct share *shares;
    int64_t *batch_count;
    struct batch *batches;
    struct route *routes;
    int64_t *expert_ends;
    struct activations *quantized; /* By chunk, then by row of input. */
    struct workspace *workspaces;
};

static bool takes(const struct ggml_tensor *node)
{
    const struct ggml_tensor *weights = node->src[0];
    bool hinted = node->op == GGML_OP_MUL_MAT && node->op_params[1] != GGML_HINT_NONE;
    return format_of(weights->type) && weights->nb[0] == ggml_type_size(weights->type) &&
           weights->ne[0] > 0 && weights->ne[0] % BLOCK == 0 && weights->ne[1] >= PANEL_ROWS &&
           has_float_rows(node->src[1]) && has_float_rows(node) && !hinted;
}

static struct product describe(const struct ggml_tensor *node, int threads, struct arena *arena)
{
    struct product p = { .node = node, .weights = node->src[0], .input = node->src[1] };
    p.format = format_of(p.weights->type);
    p.inputs = ggml_nrows(p.input);
    p.panels = divide_up(p.weights->ne[1], PANEL_ROWS);
    p.chunk = p.format->is_float ? FLOAT_CHUNK : CHUNK;
    p.chunks = divide_up(p.weights->ne[0], p.chunk);
    p.weights_step = ggml_row_size(p.weights->type, p.chunk);
    p.input_step = p.format->is_float ? FLOAT_CHUNK * sizeof(float)
                                      : (size_t)p.inputs * sizeof(struct activations);

    bool experts = node->op == GGML_OP_MUL_MAT_ID;
    int64_t routes = ggml_nrows(node);
    int64_t matrices = experts ? p.weights->ne[2] : node->ne[2] * node->ne[3];
    p.workspaces = arena_take(arena, threads, sizeof *p.workspaces);
    p.shares = arena_take(arena, threads, sizeof *p.shares);
    p.batch_count = arena_take(arena, 1, sizeof *p.batch_count);
    p.batches = arena_take(arena, matrices + routes / BATCH_TOKENS, sizeof *p.batches);
    p.routes = arena_take(arena, routes, sizeof *p.routes);
    p.expert_ends = arena_take(arena, experts ? matrices : 0, sizeof *p.expert_ends);
    p.quantized =
        arena_take(arena, p.format->is_float ? 0 : p.inputs * p.chunks, sizeof *p.quantized);
    return p;
}

static size_t scratch_size(const struct ggml_tensor *node, int threads)
{
    struct arena arena = arena_for_measuring();
    describe(node, threads, &arena);
    return arena.used;
}

static const char *input_at(const struct product *p, int64_t row)
{
    return p->format->is_float ? tensor_nth_row(p->input, row) : (char *)&p->quantized[row];
}

static void add_batches(const struct product *p, const char *matrix, struct span routes)
{
    int64_t tokens = routes.end - routes.begin;
    int64_t count = divide_up(tokens, BATCH_TOKENS);
    for (int64_t i = 0; i < count; i++) {
        struct span part = span_part(tokens, i, count);
        p->batches[(*p->batch_count)++] =
            (struct batch){ matrix, p->routes + routes.begin + part.begin, part.end - part.begin };
    }
}

/* Each plane of the input meets one matrix, which several planes may share. */
static void route_planes(const struct product *p)
{
    const int64_t *ne = p->node->ne;
    int64_t row = 0;
    for (int64_t i3 = 0; i3 < ne[3]; i3++) {
        for (int64_t i2 = 0; i2 < ne[2]; i2++) {
            for (int64_t i1 = 0; i1 < ne[1]; i1++, row++)
                p->routes[row] =
                    (struct route){ input_at(p, row), tensor_row(p->node, i1, i2, i3) };
            const char *matrix = tensor_row(p->weights, 0, i2 * p->weights->ne[2] / ne[2],
                                            i3 * p->weights->ne[3] / ne[3]);
            add_batches(p, matrix, (struct span){ row - ne[1], row });
        }
    }
}

static int32_t chosen_expert(const struct product *p, int64_t slot, int64_t token)
{
    const struct ggml_tensor *ids = p->node->src[2];
    int32_t expert = *(int32_t *)((char *)tensor_row(ids, token, 0, 0) + (size_t)slot * ids->nb[0]);
    GGML_ASSERT(expert >= 0 && expert < p->weights->ne[2]);
    return expert;
}

/* Each token names a few experts. A counting sort brings each expert's tokens together. */
static void route_experts(const struct product *p)
{
    const int64_t experts = p->weights->ne[2], slots = p->node->ne[1], tokens = p->node->ne[2];
    const int64_t input_slots = p->input->ne[1];
    int64_t *ends = p->expert_ends;
    memset(ends, 0, (size_t)experts * sizeof *ends);
    for (int64_t token = 0; token < tokens; token++)
        for (int64_t slot = 0; slot < slots; slot++)
            ends[chosen_expert(p, slot, token)]++;
    for (int64_t expert = 0, begin = 0; expert < experts; expert++) {
        struct span routes = { begin, begin + ends[expert] };
        add_batches(p, tensor_row(p->weights, 0, expert, 0), routes);
        ends[expert] = routes.begin;
        begin = routes.end;
    }
    for (int64_t token = 0; token < tokens; token++)
        for (int64_t slot = 0; slot < slots; slot++)
            p->routes[ends[chosen_expert(p, slot, token)]++] =
                (struct route){ input_at(p, token * input_slots + slot % input_slots),
                                tensor_row(p->node, slot, token, 0) };
}

static void plan(const struct product *p, int threads)
{
    *p->batch_count = 0;
    if (p->node->op == GGML_OP_MUL_MAT_ID)
        route_experts(p);
    else
        route_planes(p);
    for (int i = 0; i < threads; i++)
        share_start(p->shares, i, threads, *p->batch_count * p->panels);
}

static int64_t columns_in(const struct product *p, int64_t chunk)
{
    return min64(p->chunk, p->weights->ne[0] - chunk * p->chunk);
}

static void quantize_input(const struct product *p, const struct thread *thread)
{
    struct span mine = span_part(p->inputs * p->chunks, thread->index, thread->count);
    for (int64_t i = mine.begin; i < mine.end; i++) {
        int64_t row = i / p->chunks, chunk = i % p->chunks;
        const float *values = tensor_nth_row(p->input, row);
        quantize_chunk(p->format, values + chunk * CHUNK, columns_in(p, chunk),
                       &p->quantized[chunk * p->inputs + row]);
    }
}

/* The last panel overlaps the one before it, so that every panel is full. */
static int64_t first_row(const struct product *p, int64_t item)
{
    return min64(item % p->panels * PANEL_ROWS, p->weights->ne[1] - PANEL_ROWS);
}

static const char *weights_of(const struct product *p, int64_t item)
{
    return p->batches[item / p->panels].matrix + (size_t)first_row(p, item) * p->weights->nb[1];
}

static void multiply_tile(const struct product *p, struct workspace *w, const struct route *routes,
                          int64_t chunk, struct span tile)
{
    const void *in[TILE_TOKENS];
    const int64_t tokens = tile.end - tile.begin, columns = columns_in(p, chunk);
    for (int64_t t = 0; t < tokens; t++)
        in[t] = routes[tile.begin + t].in + (size_t)chunk * p->input_step;
    if (p->format->is_float) {
        const struct float_product product = {
            w->panel.values[0], PANEL_WIDTH, columns, w->sums[tile.begin], PANEL_WIDTH, true,
        };
        multiply_floats(&product, in, tokens);
    } else {
        multiply_bytes(p->format->scheme, &w->panel, columns, in, tokens, w->sums + tile.begin);
    }
}

static void store_sums(const struct product *p, const struct workspace *w, int64_t item)
{
    const struct batch *batch = &p->batches[item / p->panels];
    const int64_t row = item % p->panels * PANEL_ROWS, overlap = row - first_row(p, item);
    for (int64_t t = 0; t < batch->tokens; t++) {
        float *out = batch->routes[t].out + row;
        if (overlap)
            memcpy(out, (const float *)w->sums[t] + overlap,
                   (size_t)(PANEL_ROWS - overlap) * sizeof *out);
        else
            for (int64_t v = 0; v < PANEL_WIDTH; v++)
                store(out + v * LANES, w->sums[t][v]);
    }
}

static void multiply_item(const struct product *p, struct workspace *w, int64_t item)
{
    const struct batch batch = p->batches[item / p->panels];
    const int64_t tile = p->format->is_float ? TILE_TOKENS : BYTE_TILE_TOKENS;
    const size_t stride = p->weights->nb[1];
    const char *weights = weights_of(p, item);
    struct prefetcher ahead = { 0 };
    if (item + 1 < *p->batch_count * p->panels)
        ahead = prefetcher_for((uintptr_t)weights_of(p, item + 1), PANEL_ROWS * stride,
                               p->chunks * (PANEL_WIDTH + divide_up(batch.tokens, tile)));

    memset(w->sums, 0, (size_t)batch.tokens * sizeof *w->sums);
    for (int64_t chunk = 0; chunk < p->chunks; chunk++, weights += p->weights_step) {
        for (int v = 0; v < PANEL_WIDTH; v++) {
            prefetch_slice(&ahead);
            p->format->unpack(weights + (size_t)v * LANES * stride, stride, columns_in(p, chunk),
                              &w->panel, v);
        }
        for (int64_t t = 0; t < batch.tokens; t += tile) {
            prefetch_slice(&ahead);
            multiply_tile(p, w, batch.routes, chunk,
                          (struct span){ t, min64(t + tile, batch.tokens) });
        }
    }
    store_sums(p, w, item);
}

/* The two streams are the halves of the matrix, which share a row if there is an odd number. */
static void stream_item(const struct product *p, int64_t item)
{
    const struct batch *batch = &p->batches[item / p->panels];
    const int64_t rows = p->weights->ne[1], half = divide_up(rows, 2);
    const struct streams streams = {
        batch->matrix,     p->weights->nb[1],
        p->weights->ne[0], span_part(half, item % p->panels, p->panels),
        rows - half,       p->input_step
    };
    streamer_of(p->weights->type)(&streams, batch->routes, batch->tokens);
}

static void run(const struct thread *thread, const struct ggml_tensor *node)
{
    struct arena arena = arena_of(thread);
    const struct product p = describe(node, thread->count, &arena);
    if (thread->index == 0)
        plan(&p, thread->count);
    if (!p.format->is_float)
        quantize_input(&p, thread);
    ggml_barrier(thread->pool);
    const int64_t tokens = node->op == GGML_OP_MUL_MAT_ID ? node->ne[2] : p.inputs;
    for (int64_t item; (item = share_take(p.shares, thread)) >= 0;) {
        if (tokens <= FEW_TOKENS && streamer_of(p.weights->type))
            stream_item(&p, item);
        else
            multiply_item(&p, &p.workspaces[thread->index], item);
    }
}

const struct kernel product_kernel = { takes, scratch_size, run };
