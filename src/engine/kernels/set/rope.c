/* ROPE: turns pairs of each head's values by angles that grow with the token's position. */
#include "functions.h"
#include "set.h"

#include <math.h>

enum { MOST_ROTATED = 512 };

/* Where ggml keeps the options in op_params. */
enum { ROTATED = 1, MODE, TRAINED_CONTEXT = 4, BASE, FREQUENCY_SCALE, YARN, GAIN, FAST, SLOW };

struct rotation {
    int64_t pairs;
    bool adjacent; /* A pair is two neighbours, not one value from each half. */
    float ratio;   /* Of one pair's angle to the one before. */
    float frequency_scale, yarn, gain;
    float yarn_range[2];
    const float *divisors; /* One for each pair, or NULL. */
};

static bool takes(const struct ggml_tensor *node)
{
    const int32_t rotated = node->op_params[ROTATED], mode = node->op_params[MODE];
    const int step = mode == GGML_ROPE_TYPE_NORMAL ? LANES : 2 * LANES;
    return has_float_rows(node) && has_float_rows(node->src[0]) &&
           (mode == GGML_ROPE_TYPE_NORMAL || mode == GGML_ROPE_TYPE_NEOX) && rotated > 0 &&
           rotated <= min64(MOST_ROTATED, node->ne[0]) && rotated % step == 0 &&
           (!node->src[2] || (has_float_rows(node->src[2]) && node->src[2]->ne[0] >= rotated / 2));
}

static struct rotation describe(const struct ggml_tensor *node)
{
    const int32_t rotated = node->op_params[ROTATED];
    struct rotation r = {
        .pairs = rotated / 2,
        .adjacent = node->op_params[MODE] == GGML_ROPE_TYPE_NORMAL,
        .ratio = powf(node_option(node, BASE), -2.0F / (float)rotated),
        .frequency_scale = node_option(node, FREQUENCY_SCALE),
        .yarn = node_option(node, YARN),
        .gain = node_option(node, GAIN),
        .divisors = node->src[2] ? node->src[2]->data : NULL,
    };
    if (r.yarn != 0) {
        ggml_rope_yarn_corr_dims(rotated, node->op_params[TRAINED_CONTEXT], node_option(node, BASE),
                                 node_option(node, FAST), node_option(node, SLOW), r.yarn_range);
        r.gain *= 1 + 0.1F * logf(1 / r.frequency_scale);
    }
    return r;
}

/* Far into a context an angle has few bits after the point, so each step rounds as ggml's does. */
static float scaled_angle(const struct rotation *r, int64_t pair, float plain)
{
    if (r->divisors)
        plain /= r->divisors[pair];
    float scaled = r->frequency_scale * plain;
    if (r->yarn == 0)
        return scaled;
    float ramp =
        ((float)pair - r->yarn_range[0]) / fmaxf(0.001F, r->yarn_range[1] - r->yarn_range[0]);
    float mix = (1 - fminf(1, fmaxf(0, ramp))) * r->yarn;
    return scaled * (1 - mix) + plain * mix;
}

/* Each value becomes itself times its cosine, plus its partner times its sine. The first value of a
 * pair gets the negative angle. */
static void fill_tables(const struct rotation *r, int32_t position, float *sines, float *cosines)
{
    float *angles = sines;
    float plain = (float)position;
    for (int64_t pair = 0; pair < r->pairs; pair++) {
        float angle = scaled_angle(r, pair, plain);
        angles[r->adjacent ? 2 * pair : pair] = -angle;
        angles[r->adjacent ? 2 * pair + 1 : r->pairs + pair] = angle;
        plain *= r->ratio;
    }
    for (int64_t i = 0; i < 2 * r->pairs; i += LANES) {
        floats sine, cosine;
        sine_and_cosine(load(angles + i), &sine, &cosine);
        store(sines + i, sine * r->gain);
        store(cosines + i, cosine * r->gain);
    }
}

static void rotate(const struct rotation *r, const float *sines, const float *cosines,
                   const float *in, float *out)
{
    if (r->adjacent) {
        for (int64_t i = 0; i < 2 * r->pairs; i += LANES) {
            floats x = load(in + i);
            floats partner = X86(permute_ps)(x, 0xb1);
            store(out + i, x * load(cosines + i) + partner * load(sines + i));
        }
        return;
    }
    for (int64_t i = 0, j = r->pairs; i < r->pairs; i += LANES, j += LANES) {
        floats x = load(in + i), y = load(in + j);
        store(out + i, x * load(cosines + i) + y * load(sines + i));
        store(out + j, y * load(cosines + j) + x * load(sines + j));
    }
}

static void run(const struct thread *thread, const struct ggml_tensor *node)
{
    const int64_t heads = node->ne[1], tokens = node->ne[2];
    const struct span mine = span_part(tokens * node->ne[3], thread->index, thread->count);
    if (mine.begin == mine.end)
        return;
    const struct rotation r = describe(node);
    const int32_t *positions = node->src[1]->data;
    const int64_t rest = node->ne[0] - 2 * r.pairs;
    float sines[MOST_ROTATED], cosines[MOST_ROTATED];
    for (int64_t i = mine.begin; i < mine.end; i++) {
        const int64_t token = i % tokens, sequence = i / tokens;
        fill_tables(&r, positions[token], sines, cosines);
        for (int64_t head = 0; head < heads; head++) {
            const float *in = tensor_row(node->src[0], head, token, sequence);
            float *out = tensor_row(node, head, token, sequence);
            rotate(&r, sines, cosines, in, out);
            if (rest)
                memmove(out + 2 * r.pairs, in + 2 * r.pairs, (size_t)rest * sizeof *out);
        }
    }
}

const struct kernel rope_kernel = { takes, NULL, run };
