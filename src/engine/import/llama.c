#include <math.h>

#include "engine/import/vocabulary.h"

enum { MOST_HEAD_SIZE = 1024 };

static const struct constraint constraints[] = {
    { "hidden_act", "[\"silu\", \"swish\"]" },
    { "attention_bias", "[false]" },
    { "mlp_bias", "[false]" },
    { "rope_interleaved", "[false]" },
    { "partial_rotary_factor", "[1, 1.0]" },
    { 0 },
};

/* Llama 3 slows the long waves by `factor`, leaves the short ones, and blends those between. GGUF
 * holds the outcome: a divisor for each frequency. */
static bool add_llama3_rope(struct import *import, yyjson_val *rope, double base, int64_t head_size,
                            struct err *e)
{
    double factor = 0, low = 0, high = 0, trained = 0;
    TRY(setting_real(rope, "factor", &factor, e) &&
        setting_real(rope, "low_freq_factor", &low, e) &&
        setting_real(rope, "high_freq_factor", &high, e) &&
        setting_real(rope, "original_max_position_embeddings", &trained, e));
    float *divisors = must_have(calloc((size_t)head_size / 2, sizeof *divisors));
    for (int64_t i = 0; i < head_size / 2; i++) {
        double turns = trained / (2 * M_PI * pow(base, 2 * (double)i / (double)head_size));
        double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
        divisors[i] = (float)(1 / (kept + (1 - kept) / factor));
    }
    layout_add(import, "", "rope_freqs.weight",
               (struct tensor){ .width = head_size / 2, .values = divisors, .found = true });
    return true;
}

static bool add_rope(struct import *import, int64_t head_size, struct err *e)
{
    yyjson_val *rope = setting(import->config, "rope_scaling");
    rope = rope ? rope : setting(import->config, "rope_parameters");
    const char *type = json_text(rope, setting(rope, "rope_type") ? "rope_type" : "type");
    double base = 10000, factor = 0;
    TRY(settings_check(rope, constraints, e) &&
        setting_real(import->config, "rope_theta", &base, e) &&
        setting_real(rope, "rope_theta", &base, e));
    layout_real(import, "rope.freq_base", base);
    layout_count(import, "rope.dimension_count", head_size);
    if (type ? strcmp(type, "default") == 0 : !setting(rope, "factor"))
        return true;
    if (type && strcmp(type, "llama3") == 0)
        return add_llama3_rope(import, rope, base, head_size, e);
    if (!type || strcmp(type, "linear") != 0)
        return refuse(e, "rope_scaling of type '%.40s'", type ? type : "");
    TRY(setting_real(rope, "factor", &factor, e));
    gguf_set_val_str(import->out, "llama.rope.scaling.type", "linear");
    layout_real(import, "rope.scaling.factor", factor);
    return true;
}

/* transformers rotates element i of a head with element i + half; ggml rotates neighbours. */
static void add_layers(struct import *import, const struct shape *shape, int64_t key_heads,
                       int64_t head_size)
{
    int64_t width = shape->width, queries = shape->heads * head_size, keys = key_heads * head_size;
    const struct {
        const char *source, *name;
        int64_t width, rows, head_rows;
    } parts[] = {
        { "input_layernorm", "attn_norm", width, 0, 0 },
        { "self_attn.q_proj", "attn_q", width, queries, head_size },
        { "self_attn.k_proj", "attn_k", width, keys, head_size },
        { "self_attn.v_proj", "attn_v", width, keys, 0 },
        { "self_attn.o_proj", "attn_output", queries, width, 0 },
        { "post_attention_layernorm", "ffn_norm", width, 0, 0 },
        { "mlp.gate_proj", "ffn_gate", width, shape->inner_width, 0 },
        { "mlp.up_proj", "ffn_up", width, shape->inner_width, 0 },
        { "mlp.down_proj", "ffn_down", shape->inner_width, width, 0 },
    };
    for (int layer = 0; layer < shape->layers; layer++) {
        for (size_t i = 0; i < COUNT(parts); i++) {
            SCOPED(free_scoped)
            char *source = text_format("model.layers.%d.%s.weight", layer, parts[i].source);
            SCOPED(free_scoped) char *name = text_format("blk.%d.%s.weight", layer, parts[i].name);
            layout_add(import, source, name,
                       (struct tensor){ .width = parts[i].width,
                                        .rows = parts[i].rows,
                                        .head_rows = parts[i].head_rows });
        }
    }
}

bool llama_layout(struct import *import, struct err *e)
{
    static const char *const unused_if_tied[] = { "lm_head.weight", "*.rotary_emb.inv_freq", NULL };
    yyjson_val *config = import->config;
    struct shape shape = { .positions = 2048 };
    TRY(settings_check(config, constraints, e) && layout_begin(import, &shape, e));
    int64_t key_heads = shape.heads, head_size = shape.width / shape.heads;
    double epsilon = 1e-6;
    TRY(setting_count(config, "num_key_value_heads", shape.heads, &key_heads, e) &&
        setting_count(config, "head_dim", MOST_HEAD_SIZE, &head_size, e) &&
        setting_real(config, "rms_norm_eps", &epsilon, e));
    if (head_size % 2 || shape.heads % key_heads)
        return fail_setup(e, "the model's head_dim must be even, and its num_key_value_heads must "
                             "divide num_attention_heads");
    layout_count(import, "vocab_size", shape.vocabulary);
    layout_count(import, "context_length", shape.positions);
    layout_count(import, "attention.head_count_kv", key_heads);
    layout_count(import, "attention.key_length", head_size);
    layout_count(import, "attention.value_length", head_size);
    layout_real(import, "attention.layer_norm_rms_epsilon", epsilon);
    TRY(add_rope(import, head_size, e));

    bool tied = json_bool(config, "tie_word_embeddings");
    struct tensor table = { .width = shape.width, .rows = shape.vocabulary };
    import->unused = unused_if_tied + !tied;
    layout_add(import, "model.embed_tokens.weight", "token_embd.weight", table);
    add_layers(import, &shape, key_heads, head_size);
    layout_add(import, "model.norm.weight", "output_norm.weight",
               (struct tensor){ .width = shape.width });
    if (!tied)
        layout_add(import, "lm_head.weight", "output.weight", table);

    struct vocabulary vocabulary = { 0 };
    return vocabulary_write(import, (size_t)shape.vocabulary, false, &vocabulary, e) &&
           conversation_write(import, &vocabulary, e);
}
