/* FLASH_ATTN_EXT: cuts the node into jobs, and turns what they gather into the result.
 *
 * A prompt is cut by head and by tokens. A few tokens are cut by cells too, so that every thread
 * has work and reads the cache in the order of memory: block b goes to strand b % STRANDS, and the
 * strands are merged in order. That depends on neither the tokens, the threads nor the cache's
 * padded length, so a token's result does not either. */
#include "../share.h"
#include "attend.h"
#include "functions.h"
#include "set.h"

#include <float.h>
#include <math.h>

enum {
    STRANDS = 8,
    PROMPT_QUERIES = 192, /* In one job: enough to repay the unpacking of a block. */
    CELL_BYTES = 4096,    /* The most of a cell that one job reads, so that blocks fit the cache. */
};

struct plan {
    struct attention a;
    int64_t tokens, heads;
    int64_t job_tokens; /* The most. */
    struct share *shares;
    floats *strands; /* For a few tokens: what each strand has gathered for all the queries. */
    struct job job;  /* This thread's buffers. */
};

static bool takes(const struct ggml_tensor *node)
{
    const struct ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2];
    const struct ggml_tensor *mask = node->src[3];
    return has_float_rows(q) && has_half_rows(k) && has_half_rows(v) && has_float_rows(node) &&
           k->ne[0] % 16 == 0 && v->ne[0] % 16 == 0 && q->ne[3] == 1 && k->ne[2] == v->ne[2] &&
           k->ne[1] == v->ne[1] && q->ne[2] % k->ne[2] == 0 &&
           (!mask || (has_half_rows(mask) && mask->ne[2] == 1));
}

static struct plan describe(const struct ggml_tensor *node, const struct thread *thread,
                            struct arena *arena)
{
    struct attention a = {
        node,
        node->src[0],
        node->src[1],
        node->src[2],
        node->src[3],
        node->src[4],
        .alibi = node_option(node, 1),
        .softcap = node_option(node, 2),
    };
    a.key_size = a.keys->ne[0];
    a.value_size = a.values->ne[0];
    a.sharing = a.queries->ne[2] / a.keys->ne[2];
    a.gathered_width = (int64_t)(sizeof(struct gathered) / sizeof(floats)) + a.value_size / LANES;

    struct plan p = { .a = a, .tokens = a.queries->ne[1], .heads = a.keys->ne[2] };
    const bool few = p.tokens <= FEW_TOKENS;
    p.job_tokens = few ? p.tokens : divide_up(PROMPT_QUERIES, a.sharing);
    const int64_t queries = p.job_tokens * a.sharing * (few ? p.heads : 1);
    p.shares = arena_take(arena, thread->count, sizeof *p.shares);
    p.strands = arena_take(arena, few ? STRANDS * queries * a.gathered_width : 0, sizeof(floats));
    for (int i = 0; i <= thread->index; i++) {
        struct job *job = &p.job;
        job->gathered = arena_take(arena, few ? 0 : queries * a.gathered_width, sizeof(floats));
        job->queries = arena_take(arena, queries * a.key_size, sizeof(float));
        job->scores = arena_take(arena, queries, sizeof *job->scores);
        job->mask = arena_take(arena, p.job_tokens, sizeof *job->mask);
        job->panel = arena_take(arena, CELLS * max64(a.key_size, a.value_size), sizeof(float));
        job->last_keys = arena_take(arena, CELLS * a.key_size, sizeof(ggml_fp16_t));
    }
    return p;
}

static size_t scratch_size(const struct ggml_tensor *node, int threads)
{
    struct arena arena = arena_for_measuring();
    describe(node, &(struct thread){ .index = threads - 1, .count = threads }, &arena);
    return arena.used;
}

static int64_t query_count(const struct attention *a, const struct job *job)
{
    return (job->heads.end - job->heads.begin) * (job->tokens.end - job->tokens.begin) * a->sharing;
}

struct place {
    int64_t token, head;
};

static struct place place_of(const struct attention *a, const struct job *job, int64_t query)
{
    const int64_t tokens = job->tokens.end - job->tokens.begin, group = query / a->sharing;
    return (struct place){ job->tokens.begin + group % tokens,
                           (job->heads.begin + group / tokens) * a->sharing + query % a->sharing };
}

static void start_job(const struct attention *a, const struct job *job)
{
    const float scale = node_option(a->node, 0) * (a->softcap != 0 ? 1 / a->softcap : LOG2_E);
    for (int64_t q = 0; q < query_count(a, job); q++) {
        const struct place place = place_of(a, job, q);
        const float *query = tensor_row(a->queries, place.token, place.head, 0);
        for (int64_t i = 0; i < a->key_size; i += LANES)
            store(job->queries + q * a->key_size + i, load(query + i) * scale);
        struct gathered *g = gathered_at(a, job->gathered, q);
        g->top = splat(-FLT_MAX);
        g->total = splat(0);
        for (int64_t v = 0; v < a->value_size / LANES; v++)
            g->values[v] = splat(0);
    }
}

/* Writes one query's result. Its strands are strand_queries apart in job->gathered. */
static void finish_query(const struct attention *a, const struct job *job, int64_t query,
                         int64_t strands, int64_t strand_queries)
{
    const struct place place = place_of(a, job, query);
    const struct gathered *parts[STRANDS];
    floats weights[STRANDS];
    /* A sink is a score that has no value. */
    const floats sink =
        splat(a->sinks ? ((float *)a->sinks->data)[place.head] * LOG2_E : -INFINITY);
    floats top = larger(splat(-FLT_MAX), sink);
    for (int64_t s = 0; s < strands; s++) {
        parts[s] = gathered_at(a, job->gathered, s * strand_queries + query);
        top = larger(top, parts[s]->top);
    }
    floats totals = splat(0);
    for (int64_t s = 0; s < strands; s++) {
        weights[s] = power_of_2(parts[s]->top - top);
        totals = mul_add(parts[s]->total, weights[s], totals);
    }
    const float total = sum_of(totals) + power_of_2(sink - top)[0];
    const float scale = total == 0 ? 0 : 1 / total;
    float *out = tensor_row(a->node, place.head, place.token, 0);
    for (int64_t v = 0; v < a->value_size / LANES; v++) {
        floats sum = splat(0);
        for (int64_t s = 0; s < strands; s++)
            sum = mul_add(parts[s]->values[v], weights[s], sum);
        store(out + v * LANES, sum * scale);
    }
}

static void start_sharing(const struct plan *p, const struct thread *thread, int64_t items)
{
    share_start(p->shares, thread->index, thread->count, items);
    ggml_barrier(thread->pool);
}

static void run_prompt(const struct plan *p, const struct thread *thread)
{
    const int64_t parts = min64(p->tokens, max64(divide_up(p->tokens, p->job_tokens),
                                                 divide_up(3 * (int64_t)thread->count, p->heads)));
    struct job job = p->job;
    start_sharing(p, thread, p->heads * parts);
    for (int64_t item; (item = share_take(p->shares, thread)) >= 0;) {
        job.heads = (struct span){ item / parts, item / parts + 1 };
        job.tokens = span_part(p->tokens, item % parts, parts);
        job.cells = visible_cells(&p->a, job.tokens);
        start_job(&p->a, &job);
        for (int64_t block = 0; block * CELLS < job.cells; block++)
            attend_block(&p->a, &job, block, block + 1);
        for (int64_t q = 0; q < query_count(&p->a, &job); q++)
            finish_query(&p->a, &job, q, 1, 0);
    }
}

static void run_few(const struct plan *p, const struct thread *thread)
{
    const struct attention *a = &p->a;
    struct job all = p->job;
    all.heads = (struct span){ 0, p->heads };
    all.tokens = (struct span){ 0, p->tokens };
    all.cells = visible_cells(a, all.tokens);
    all.gathered = p->strands;
    const int64_t queries = query_count(a, &all), blocks = divide_up(all.cells, CELLS);
    const int64_t strands = max64(1, min64(STRANDS, blocks));
    const int64_t cell_bytes = p->heads * a->key_size * (int64_t)sizeof(ggml_fp16_t);
    const int64_t parts = min64(p->heads, max64(divide_up(cell_bytes, CELL_BYTES),
                                                divide_up(4 * (int64_t)thread->count, strands)));

    start_sharing(p, thread, parts * strands);
    for (int64_t item; (item = share_take(p->shares, thread)) >= 0;) {
        const int64_t strand = item % strands;
        struct job job = all;
        job.heads = span_part(p->heads, item / strands, parts);
        job.gathered +=
            (strand * queries + job.heads.begin * p->tokens * a->sharing) * a->gathered_width;
        start_job(a, &job);
        for (int64_t block = strand; block < blocks; block += STRANDS)
            attend_block(a, &job, block, block + STRANDS < blocks ? block + STRANDS : strand + 1);
    }
    ggml_barrier(thread->pool);
    const struct span mine = span_part(queries, thread->index, thread->count);
    for (int64_t q = mine.begin; q < mine.end; q++)
        finish_query(a, &all, q, strands, queries);
}

static void run(const struct thread *thread, const struct ggml_tensor *node)
{
    struct arena arena = arena_of(thread);
    const struct plan p = describe(node, thread, &arena);
    GGML_ASSERT(p.job.queries);
    if (p.tokens <= FEW_TOKENS)
        run_few(&p, thread);
    else
        run_prompt(&p, thread);
}

const struct kernel attention_kernel = { takes, scratch_size, run };
