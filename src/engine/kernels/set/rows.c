/* The nodes that work row by row: arithmetic, activation functions, norms and conversions. A row's
 * tail goes through the same instructions as the rest of it. */
#include "functions.h"
#include "set.h"

#include <math.h>

static struct span my_rows(const struct thread *thread, const struct ggml_tensor *t)
{
    return span_part(ggml_nrows(t), thread->index, thread->count);
}

/* The row of other that meets row n of t, where other repeats to t's shape. */
static const float *repeated_row(const struct ggml_tensor *other, const struct ggml_tensor *t,
                                 int64_t n)
{
    if (other->ne[1] * other->ne[2] * other->ne[3] == 1)
        return other->data;
    int64_t plane = n / t->ne[1];
    return tensor_row(other, n % t->ne[1] % other->ne[1], plane % t->ne[2] % other->ne[2],
                      plane / t->ne[2] % other->ne[3]);
}

INLINE floats load_up_to(const float *from, int64_t count)
{
    return count >= LANES ? load(from) : load_first(from, count);
}

INLINE void store_up_to(float *to, floats x, int64_t count)
{
    if (count >= LANES)
        store(to, x);
    else
        store_first(to, x, count);
}

static bool takes_arithmetic(const struct ggml_tensor *node)
{
    const struct ggml_tensor *b = node->src[1];
    return has_float_rows(node) && has_float_rows(node->src[0]) && has_float_rows(b) &&
           (b->ne[0] == node->ne[0] || b->ne[0] == 1);
}

static void run_arithmetic(const struct thread *thread, const struct ggml_tensor *node)
{
    const int64_t n = node->ne[0];
    const bool add = node->op == GGML_OP_ADD, scalar = node->src[1]->ne[0] == 1;
    const struct span rows = my_rows(thread, node);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *a = tensor_nth_row(node->src[0], row);
        const float *b = repeated_row(node->src[1], node, row);
        float *out = tensor_nth_row(node, row);
        for (int64_t i = 0; i < n; i += LANES) {
            floats x = load_up_to(a + i, n - i);
            floats y = scalar ? splat(*b) : load_up_to(b + i, n - i);
            store_up_to(out + i, add ? x + y : x * y, n - i);
        }
    }
}

const struct kernel arithmetic_kernel = { takes_arithmetic, NULL, run_arithmetic };

enum activation { OTHER, SILU, GELU, TANH };

static enum activation activation_of(const struct ggml_tensor *node)
{
    if (node->op == GGML_OP_GLU) {
        enum ggml_glu_op op = ggml_get_glu_op(node);
        return op == GGML_GLU_OP_SWIGLU ? SILU : op == GGML_GLU_OP_GEGLU ? GELU : OTHER;
    }
    switch (ggml_get_unary_op(node)) {
    case GGML_UNARY_OP_SILU:
        return SILU;
    case GGML_UNARY_OP_GELU:
        return GELU;
    case GGML_UNARY_OP_TANH:
        return TANH;
    default:
        return OTHER;
    }
}

INLINE floats activate(enum activation function, floats x)
{
    if (function == TANH)
        return hyperbolic_tangent(x);
    /* GELU's usual approximation, x (1 + tanh u) / 2, is x times the sigmoid of 2u. */
    return times_sigmoid(
        x, function == SILU ? x : 1.59576912F * x * mul_add(0.044715F * x, x, splat(1)));
}

static bool takes_activation(const struct ggml_tensor *node)
{
    return activation_of(node) != OTHER && has_float_rows(node) && has_float_rows(node->src[0]) &&
           (!node->src[1] || has_float_rows(node->src[1]));
}

/* UNARY, and GLU, which multiplies the result by a second tensor or by the row's other half. */
static void run_activation(const struct thread *thread, const struct ggml_tensor *node)
{
    const int64_t n = node->ne[0];
    const enum activation function = activation_of(node);
    const struct span rows = my_rows(thread, node);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *in = tensor_nth_row(node->src[0], row);
        const float *factor = node->src[1] ? tensor_nth_row(node->src[1], row) : NULL;
        if (node->op == GGML_OP_GLU && !factor) {
            bool swapped = node->op_params[1];
            factor = swapped ? in : in + n;
            in += swapped ? n : 0;
        }
        float *out = tensor_nth_row(node, row);
        for (int64_t i = 0; i < n; i += LANES) {
            floats y = activate(function, load_up_to(in + i, n - i));
            store_up_to(out + i, factor ? y * load_up_to(factor + i, n - i) : y, n - i);
        }
    }
}

const struct kernel activation_kernel = { takes_activation, NULL, run_activation };

static bool takes_norm(const struct ggml_tensor *node)
{
    return has_float_rows(node) && has_float_rows(node->src[0]);
}

static float mean_of(const float *in, int64_t n)
{
    floats sum = splat(0);
    for (int64_t i = 0; i < n; i += LANES)
        sum += load_up_to(in + i, n - i);
    return sum_of(sum) / (float)n;
}

static float mean_square_of(const float *in, int64_t n)
{
    floats sum = splat(0);
    for (int64_t i = 0; i < n; i += LANES) {
        floats x = load_up_to(in + i, n - i);
        sum = mul_add(x, x, sum);
    }
    return sum_of(sum) / (float)n;
}

/* weights may be NULL. */
static void normalize(const struct thread *thread, const struct ggml_tensor *norm,
                      const struct ggml_tensor *weights, const struct ggml_tensor *result)
{
    const int64_t n = result->ne[0];
    const struct span rows = my_rows(thread, result);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *in = tensor_nth_row(norm->src[0], row);
        const float *weight = weights ? repeated_row(weights, result, row) : NULL;
        float *out = tensor_nth_row(result, row);
        if (norm->op == GGML_OP_NORM) {
            float mean = mean_of(in, n);
            for (int64_t i = 0; i < n; i += LANES)
                store_up_to(out + i, load_up_to(in + i, n - i) - mean, n - i);
            in = out;
        }
        float scale = 1 / sqrtf(mean_square_of(in, n) + node_option(norm, 0));
        for (int64_t i = 0; i < n; i += LANES) {
            floats y = load_up_to(in + i, n - i) * scale;
            store_up_to(out + i, weight ? y * load_up_to(weight + i, n - i) : y, n - i);
        }
    }
}

static void run_norm(const struct thread *thread, const struct ggml_tensor *node)
{
    normalize(thread, node, NULL, node);
}

const struct kernel norm_kernel = { takes_norm, NULL, run_norm };

bool weighted_rms_norm(const struct thread *thread, const struct ggml_tensor *norm,
                       const struct ggml_tensor *product)
{
    if (!takes_norm(norm) || !takes_arithmetic(product) || !ggml_are_same_shape(norm, product))
        return false;
    normalize(thread, norm, product->src[product->src[0] == norm], product);
    return true;
}

static bool converts_to_half(const struct ggml_tensor *node)
{
    return has_float_rows(node->src[0]) && has_half_rows(node) && node->ne[0] % LANES == 0;
}

static void convert_row(ggml_fp16_t *out, const float *in, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES)
        store_halves(out + i, load(in + i));
}

static bool takes_copy(const struct ggml_tensor *node)
{
    return converts_to_half(node) && ggml_are_same_shape(node, node->src[0]);
}

static void run_copy(const struct thread *thread, const struct ggml_tensor *node)
{
    const struct span rows = my_rows(thread, node);
    for (int64_t row = rows.begin; row < rows.end; row++)
        convert_row(tensor_nth_row(node, row), tensor_nth_row(node->src[0], row), node->ne[0]);
}

const struct kernel to_half_kernel = { takes_copy, NULL, run_copy };

/* The form that writes the KV cache. */
static bool takes_set_rows(const struct ggml_tensor *node)
{
    return converts_to_half(node) && node->ne[2] * node->ne[3] == 1 &&
           node->src[1]->type == GGML_TYPE_I64 && node->src[1]->nb[0] == sizeof(int64_t);
}

static void run_set_rows(const struct thread *thread, const struct ggml_tensor *node)
{
    const int64_t *places = node->src[1]->data;
    const struct span rows = my_rows(thread, node->src[0]);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        GGML_ASSERT(places[row] >= 0 && places[row] < node->ne[1]);
        convert_row(tensor_row(node, places[row], 0, 0), tensor_row(node->src[0], row, 0, 0),
                    node->ne[0]);
    }
}

const struct kernel set_rows_kernel = { takes_set_rows, NULL, run_set_rows };
