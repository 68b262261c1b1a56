/* Each kernel, on each instruction set that this processor has, against llama.cpp's own. */
#include "unit.h"

#include <ggml-cpu.h>
#include <math.h>

#include "engine/kernels/kernels.h"
#include "engine/kernels/node.h"

typedef struct ggml_tensor tensor;

static struct ggml_context *context;
static const char *set;

static int begin(void **state)
{
    set = *state;
    srand48(1);
    context = ggml_init((struct ggml_init_params){ 256 << 20, NULL, false });
    return 0;
}

static int end(void **state)
{
    (void)state;
    ggml_free(context);
    return 0;
}

static tensor *noise(enum ggml_type type, int64_t n0, int64_t n1, int64_t n2)
{
    tensor *t = ggml_new_tensor_3d(context, type, n0, n1, n2);
    float *values = calloc((size_t)ggml_nelements(t), sizeof *values);
    for (int64_t i = 0; i < ggml_nelements(t); i++)
        values[i] = (float)(drand48() * 4 - 2);
    ggml_quantize_chunk(type, values, t->data, 0, n1 * n2, n0, NULL);
    free(values);
    return t;
}

static tensor *floats(int64_t n0, int64_t n1, int64_t n2)
{
    return noise(GGML_TYPE_F32, n0, n1, n2);
}

/* The node's values, for free(). */
static float *compute(tensor *node, const char *kernels, int threads)
{
    if (!kernels_select(kernels))
        skip();
    struct ggml_cgraph *graph = ggml_new_graph_custom(context, 16, false);
    ggml_build_forward_expand(graph, node);
    struct ggml_cplan plan = ggml_graph_plan(graph, threads, NULL);
    plan.work_data = malloc(plan.work_size + 1);
    memset(plan.work_data, 0xff, plan.work_size);
    uint64_t before = kernels_nodes_taken();
    assert_int_equal(ggml_graph_compute(graph, &plan), GGML_STATUS_SUCCESS);
    assert_int_equal(kernels_nodes_taken() > before, strcmp(kernels, "library") != 0);
    free(plan.work_data);
    float *values = calloc((size_t)ggml_nelements(node), sizeof *values);
    if (node->type == GGML_TYPE_F16)
        ggml_fp16_to_fp32_row(node->data, values, ggml_nelements(node));
    else
        memcpy(values, node->data, ggml_nbytes(node));
    memset(node->data, 0, ggml_nbytes(node));
    return values;
}

/* No value may be off by more than `share` of the root mean square. */
static void agrees(tensor *node, double share)
{
    float *ours = compute(node, set, 1 + (int)random_below(3));
    float *theirs = compute(node, "library", 1);
    double squares = 0, worst = 0;
    for (int64_t i = 0; i < ggml_nelements(node); i++) {
        assert_true(isfinite(ours[i]));
        squares += theirs[i] * theirs[i];
        worst = fmax(worst, fabsf(ours[i] - theirs[i]));
    }
    double typical = sqrt(squares / (double)ggml_nelements(node));
    if (!(typical > 0 && worst <= share * typical))
        print_error("%s of %s: off by %g of %g\n", ggml_op_desc(node),
                    ggml_type_name(node->src[0]->type), worst, typical);
    assert_true(typical > 0 && worst <= share * typical);
    free(ours);
    free(theirs);
}

/* The library rounds the activations to the weights' type when that is F16 or BF16. */
static const struct {
    enum ggml_type type;
    double share;
} types[] = { { GGML_TYPE_F32, 1e-4 },  { GGML_TYPE_F16, 2e-3 },  { GGML_TYPE_BF16, 2e-2 },
              { GGML_TYPE_Q4_0, 2e-3 }, { GGML_TYPE_Q5_0, 2e-3 }, { GGML_TYPE_Q8_0, 2e-3 },
              { GGML_TYPE_Q4_K, 2e-3 }, { GGML_TYPE_Q5_K, 2e-3 }, { GGML_TYPE_Q6_K, 2e-3 } };

static void products(void **state)
{
    (void)state;
    static const int64_t tokens[] = { 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 270 };
    for (size_t t = 0; t < COUNT(types); t++) {
        int64_t columns = ggml_blck_size(types[t].type) == 256 ? 512 : 352;
        for (size_t n = 0; n < COUNT(tokens); n++) {
            tensor *weights = noise(types[t].type, columns, 32 + (int64_t)random_below(70), 1);
            agrees(ggml_mul_mat(context, weights, floats(columns, tokens[n], 1)), types[t].share);
        }
        agrees(ggml_mul_mat(context, noise(types[t].type, columns, 40, 2), floats(columns, 3, 6)),
               types[t].share);
    }
}

static void products_of_extreme_values(void **state)
{
    (void)state;
    for (size_t n = 0; n < 2 * COUNT(types); n++) {
        size_t t = n / 2;
        tensor *weights = noise(types[t].type, 256, 32, 1), *input = floats(256, n % 2 ? 2 : 20, 1);
        float values[256 * 32];
        for (size_t i = 0; i < COUNT(values); i++)
            values[i] = i % 256 == 0 ? 0 : i / 256 % 2 ? 1 : -1;
        ggml_quantize_chunk(types[t].type, values, weights->data, 0, 32, 256, NULL);
        memcpy(input->data, values, ggml_nbytes(input));
        agrees(ggml_mul_mat(context, weights, input), types[t].share);
    }
}

static void experts(void **state)
{
    (void)state;
    for (int64_t tokens = 1; tokens < 50; tokens *= 7) {
        tensor *chosen = ggml_new_tensor_2d(context, GGML_TYPE_I32, 2, tokens);
        for (int32_t i = 0; i < 2 * tokens; i++)
            ((int32_t *)chosen->data)[i] = i % 2 * 3 + (int32_t)random_below(3);
        for (int64_t slots = 1; slots <= 2; slots++)
            agrees(ggml_mul_mat_id(context, noise(GGML_TYPE_Q4_K, 256, 48, 6),
                                   floats(256, slots, tokens), chosen),
                   2e-3);
    }
}

/* The last `tokens` of `seen` cells look back; the cache has room for `cells`. */
static tensor *causal_mask(int64_t cells, int64_t seen, int64_t tokens)
{
    tensor *mask = ggml_new_tensor_2d(context, GGML_TYPE_F16, cells, tokens);
    for (int64_t i = 0; i < cells * tokens; i++) {
        int64_t distance = seen - tokens + i / cells - i % cells;
        ((ggml_fp16_t *)mask->data)[i] =
            ggml_fp32_to_fp16(distance < 0 ? -INFINITY : (float)-distance / 256);
    }
    return mask;
}

/* As in the KV cache, a cell's heads lie together. */
static tensor *by_head(enum ggml_type type, int64_t size, int64_t heads, int64_t cells)
{
    return ggml_permute(context, noise(type, size, heads, cells), 0, 2, 1, 3);
}

static void attention(void **state)
{
    (void)state;
    static const int64_t sizes[] = { 32, 64, 80, 96, 128, 256 }, counts[] = { 1, 5, 16, 17, 90 };
    for (size_t i = 0; i < COUNT(sizes) * COUNT(counts); i++) {
        int64_t size = sizes[i % COUNT(sizes)], tokens = counts[i / COUNT(sizes)];
        int64_t seen = tokens + (int64_t)random_below(700), sharing = 1 + (int64_t)random_below(4);
        int64_t cells = seen + (int64_t)random_below(2) * 100;
        bool masked = i % 7 != 0;
        tensor *node = ggml_flash_attn_ext(
            context, by_head(GGML_TYPE_F32, size, 2 * sharing, tokens),
            by_head(GGML_TYPE_F16, size, 2, cells), by_head(GGML_TYPE_F16, size, 2, cells),
            masked ? causal_mask(cells, seen, tokens) : NULL, 1 / sqrtf((float)size),
            masked && i % 4 == 1 ? 8 : 0, i % 5 == 2 ? 3 : 0);
        if (i % 3 == 1)
            ggml_flash_attn_ext_add_sinks(node, floats(2 * sharing, 1, 1));
        agrees(node, 6e-2); /* The library sums the values in half precision. */
    }
}

/* Prompt lookup rests on this: guessed tokens must not change the logits of those before them. */
static void a_token_is_the_same_in_any_batch(void **state)
{
    (void)state;
    tensor *input = floats(512, 16, 1), *queries = by_head(GGML_TYPE_F32, 64, 4, 16);
    tensor *keys = by_head(GGML_TYPE_F16, 64, 2, 768), *values = by_head(GGML_TYPE_F16, 64, 2, 768);
    for (size_t t = 0; t <= COUNT(types); t++) {
        tensor *weights = t < COUNT(types) ? noise(types[t].type, 512, 70, 1) : NULL;
        float *alone = NULL;
        for (int64_t n = 1; n <= 16; n++) {
            tensor *node =
                weights ? ggml_mul_mat(context, weights,
                                       ggml_view_2d(context, input, 512, n, input->nb[1], 0))
                        : ggml_flash_attn_ext(context,
                                              ggml_view_3d(context, queries, 64, n, 4,
                                                           queries->nb[1], queries->nb[2], 0),
                                              keys, values, causal_mask(768, 505 + n, n), 1, 0, 0);
            float *batch = compute(node, set, 1 + (int)n % 3);
            alone = alone ? alone : batch;
            assert_memory_equal(alone, batch, ggml_nbytes(node) / (size_t)n);
            if (batch != alone)
                free(batch);
        }
        free(alone);
    }
}

static void rotation(void **state)
{
    (void)state;
    tensor *positions = ggml_new_tensor_1d(context, GGML_TYPE_I32, 5);
    memcpy(positions->data, (int32_t[]){ 0, 1, 77, 4000, 120000 }, ggml_nbytes(positions));
    for (int i = 0; i < 16; i++) {
        tensor *divisors = i & 2 ? floats(32, 1, 1) : NULL;
        for (int pair = 0; divisors && pair < 32; pair++)
            ((float *)divisors->data)[pair] += 3;
        agrees(ggml_rope_ext(context, floats(i & 8 ? 80 : 64, 3, 5), positions, divisors, 64,
                             i & 1 ? GGML_ROPE_TYPE_NEOX : GGML_ROPE_TYPE_NORMAL, 8192, 1e5F,
                             i & 4 ? 0.25F : 1, i & 4 ? 1.0F : 0, 1, 32, 1),
               1e-4);
    }
}

static void rows(void **state)
{
    (void)state;
    for (int64_t n = 6; n < 400; n = n * 4 + 2) {
        tensor *x = floats(n, 5, 2), *y = floats(n, 5, 2), *row = floats(n, 1, 1);
        agrees(ggml_add(context, x, row), 0);
        agrees(ggml_mul(context, x, floats(1, 5, 1)), 0);
        agrees(ggml_norm(context, x, 1e-5F), 1e-5);
        agrees(ggml_rms_norm(context, x, 1e-5F), 1e-5);
        agrees(ggml_mul(context, ggml_rms_norm(context, x, 1e-5F), row), 1e-5);
        agrees(ggml_silu(context, x), 1e-5);
        agrees(ggml_tanh(context, x), 1e-5);
        agrees(ggml_swiglu_split(context, x, y), 1e-5);
        agrees(ggml_swiglu_swapped(context, x), 1e-5);
        /* The library looks GELU up in half precision. */
        agrees(ggml_gelu(context, x), 5e-3);
        agrees(ggml_geglu_split(context, x, y), 1e-2);
    }
    tensor *places = ggml_new_tensor_1d(context, GGML_TYPE_I64, 3);
    tensor *cache = ggml_new_tensor_2d(context, GGML_TYPE_F16, 64, 8);
    memcpy(places->data, (int64_t[]){ 7, 0, 4 }, ggml_nbytes(places));
    memset(cache->data, 0, ggml_nbytes(cache));
    agrees(ggml_set_rows(context, cache, floats(64, 3, 1), places), 0);
    agrees(ggml_cast(context, floats(64, 3, 2), GGML_TYPE_F16), 0);
}

int main(void)
{
#define ON_BOTH(test)                                                                              \
    { "avx2 " #test, test, begin, end, "avx2" },                                                   \
    {                                                                                              \
        "avx512 " #test, test, begin, end, "avx512"                                                \
    }
    const struct CMUnitTest tests[] = {
        ON_BOTH(products),  ON_BOTH(products_of_extreme_values),       ON_BOTH(experts),
        ON_BOTH(attention), ON_BOTH(a_token_is_the_same_in_any_batch), ON_BOTH(rotation),
        ON_BOTH(rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
