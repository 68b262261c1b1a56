#include "engine/import/import.h"

enum { MOST_TOKENS = 1 << 21, MOST_WIDTH = 1 << 18, MOST_LAYERS = 500, MOST_HEADS = 1024 };

void layout_count(const struct import *import, const char *key, int64_t value)
{
    SCOPED(free_scoped) char *whole = text_format("%s.%s", import->architecture, key);
    gguf_set_val_u32(import->out, whole, (uint32_t)value);
}

void layout_real(const struct import *import, const char *key, double value)
{
    SCOPED(free_scoped) char *whole = text_format("%s.%s", import->architecture, key);
    gguf_set_val_f32(import->out, whole, (float)value);
}

bool layout_begin(struct import *import, struct shape *shape, struct err *e)
{
    static const struct constraint plain_weights[] = {
        { "quantization_config", "[]" },
        { "auto_map", "[]" }, /* the publisher's own code, which may compute anything */
        { 0 },
    };
    yyjson_val *config = import->config;
    TRY(settings_check(config, plain_weights, e) &&
        setting_count(config, "vocab_size", MOST_TOKENS, &shape->vocabulary, e) &&
        setting_count(config, "max_position_embeddings", INT32_MAX, &shape->positions, e) &&
        setting_count(config, "hidden_size", MOST_WIDTH, &shape->width, e) &&
        setting_count(config, "intermediate_size", MOST_WIDTH, &shape->inner_width, e) &&
        setting_count(config, "num_hidden_layers", MOST_LAYERS, &shape->layers, e) &&
        setting_count(config, "num_attention_heads", MOST_HEADS, &shape->heads, e));
    gguf_set_val_str(import->out, "general.architecture", import->architecture);
    layout_count(import, "embedding_length", shape->width);
    layout_count(import, "feed_forward_length", shape->inner_width);
    layout_count(import, "block_count", shape->layers);
    layout_count(import, "attention.head_count", shape->heads);
    return true;
}

void layout_add(struct import *import, const char *source, const char *name, struct tensor tensor)
{
    snprintf(tensor.source, sizeof tensor.source, "%s", source);
    snprintf(tensor.name, sizeof tensor.name, "%s", name);
    import->tensors =
        must_have(reallocarray(import->tensors, import->tensor_count + 1, sizeof tensor));
    import->tensors[import->tensor_count++] = tensor;
}
