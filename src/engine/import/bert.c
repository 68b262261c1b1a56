#include <llama.h>

#include "engine/import/vocabulary.h"

enum { MOST_TOKEN_TYPES = 256 };

static const struct constraint constraints[] = {
    { "hidden_act", "[\"gelu\", \"gelu_new\", \"gelu_pytorch_tanh\"]" },
    { "position_embedding_type", "[\"absolute\"]" },
    { "is_decoder", "[false]" },
    { 0 },
};

static const struct constraint pooling_constraints[] = {
    { "pooling_mode", "[\"mean\", \"cls\"]" },
    { "pooling_mode_max_tokens", "[false]" },
    { "pooling_mode_mean_sqrt_len_tokens", "[false]" },
    { "pooling_mode_weightedmean_tokens", "[false]" },
    { "pooling_mode_lasttoken", "[false]" },
    { "include_prompt", "[true]" },
    { 0 },
};

/* Normalize changes no angle, and vectors are compared by their angle. */
static bool check_modules(const struct import *import, struct err *e)
{
    yyjson_val *modules = NULL, *module;
    TRY(source_json(import, "modules.json", &modules, e));
    size_t i, n;
    yyjson_arr_foreach (modules, i, n, module) {
        const char *type = json_text(module, "type"), *dot = type ? strrchr(type, '.') : NULL;
        if (!dot || (strcmp(dot, ".Transformer") != 0 && strcmp(dot, ".Pooling") != 0 &&
                     strcmp(dot, ".Normalize") != 0))
            return refuse(e, "the module %.100s", type ? type : "without a type");
    }
    return true;
}

static bool add_pooling(const struct import *import, struct err *e)
{
    yyjson_val *pooling = NULL;
    TRY(source_json(import, "1_Pooling/config.json", &pooling, e) &&
        settings_check(pooling, pooling_constraints, e));
    if (!pooling)
        return fail_setup(e, "this BERT model is not an embedder: it has no 1_Pooling/config.json");
    yyjson_val *mode = setting(pooling, "pooling_mode");
    bool mean = yyjson_equals_str(mode, "mean") || json_bool(pooling, "pooling_mode_mean_tokens");
    bool first = yyjson_equals_str(mode, "cls") || json_bool(pooling, "pooling_mode_cls_token");
    if (mean == first)
        return refuse(e, "pooling by %s of mean and first token", mean ? "both" : "neither");
    layout_count(import, "pooling_type", mean ? LLAMA_POOLING_TYPE_MEAN : LLAMA_POOLING_TYPE_CLS);
    return true;
}

/* The publisher's limit, which is often below the number of positions. */
static bool read_length(const struct import *import, int64_t positions, int64_t *length,
                        struct err *e)
{
    static const struct constraint as_typed[] = { { "do_lower_case", "[false]" }, { 0 } };
    yyjson_val *sentence = NULL, *tokenizer = NULL;
    TRY(source_json(import, "sentence_bert_config.json", &sentence, e) &&
        source_json(import, "tokenizer_config.json", &tokenizer, e) &&
        settings_check(sentence, as_typed, e));
    *length = setting(sentence, "max_seq_length") ? json_int(sentence, "max_seq_length")
                                                  : json_int(tokenizer, "model_max_length");
    *length = *length > 0 && *length < positions ? *length : positions;
    return true;
}

/* A weight, and a bias with one element for each of its outputs. */
static void add_affine(struct import *import, const char *source, const char *name, int64_t width,
                       int64_t rows)
{
    for (int bias = 0; bias < 2; bias++) {
        SCOPED(free_scoped) char *from = text_format("%s.%s", source, bias ? "bias" : "weight");
        SCOPED(free_scoped) char *to = text_format("%s.%s", name, bias ? "bias" : "weight");
        layout_add(
            import, from, to,
            (struct tensor){ .width = bias && rows ? rows : width, .rows = bias ? 0 : rows });
    }
}

static void add_layers(struct import *import, const struct shape *shape)
{
    int64_t width = shape->width;
    const struct {
        const char *source, *name;
        int64_t width, rows;
    } parts[] = {
        { "attention.self.query", "attn_q", width, width },
        { "attention.self.key", "attn_k", width, width },
        { "attention.self.value", "attn_v", width, width },
        { "attention.output.dense", "attn_output", width, width },
        { "attention.output.LayerNorm", "attn_output_norm", width, 0 },
        { "intermediate.dense", "ffn_up", width, shape->inner_width },
        { "output.dense", "ffn_down", shape->inner_width, width },
        { "output.LayerNorm", "layer_output_norm", width, 0 },
    };
    for (int layer = 0; layer < shape->layers; layer++) {
        for (size_t i = 0; i < COUNT(parts); i++) {
            SCOPED(free_scoped)
            char *source = text_format("encoder.layer.%d.%s", layer, parts[i].source);
            SCOPED(free_scoped) char *name = text_format("blk.%d.%s", layer, parts[i].name);
            add_affine(import, source, name, parts[i].width, parts[i].rows);
        }
    }
}

bool bert_layout(struct import *import, struct err *e)
{
    static const char *const unused[] = { "pooler.*", "embeddings.position_ids", NULL };
    struct shape shape = { .positions = 512 };
    int64_t token_types = 2, length = 0;
    double epsilon = 1e-12;
    TRY(settings_check(import->config, constraints, e) && layout_begin(import, &shape, e) &&
        setting_count(import->config, "type_vocab_size", MOST_TOKEN_TYPES, &token_types, e) &&
        setting_real(import->config, "layer_norm_eps", &epsilon, e) && check_modules(import, e) &&
        add_pooling(import, e) && read_length(import, shape.positions, &length, e) &&
        prefixes_write(import, e));
    if (shape.width % shape.heads)
        return fail_setup(e, "the model's num_attention_heads must divide hidden_size");
    layout_count(import, "context_length", length);
    layout_real(import, "attention.layer_norm_epsilon", epsilon);
    gguf_set_val_bool(import->out, "bert.attention.causal", false);
    gguf_set_val_u32(import->out, "tokenizer.ggml.token_type_count", (uint32_t)token_types);

    import->unused = unused;
    layout_add(import, "embeddings.word_embeddings.weight", "token_embd.weight",
               (struct tensor){ .width = shape.width, .rows = shape.vocabulary });
    layout_add(import, "embeddings.token_type_embeddings.weight", "token_types.weight",
               (struct tensor){ .width = shape.width, .rows = token_types, .exact = true });
    layout_add(
        import, "embeddings.position_embeddings.weight", "position_embd.weight",
        (struct tensor){
            .width = shape.width, .rows = length, .source_rows = shape.positions, .exact = true });
    add_affine(import, "embeddings.LayerNorm", "token_embd_norm", shape.width, 0);
    add_layers(import, &shape);
    return vocabulary_write(import, (size_t)shape.vocabulary, true, &(struct vocabulary){ 0 }, e);
}
