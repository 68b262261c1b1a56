#include "engine/import/vocabulary.h"

/* GGUF has these places for tokens that end an answer, */
static const char *const end_keys[] = { "tokenizer.ggml.eos_token_id",
                                        "tokenizer.ggml.eot_token_id",
                                        "tokenizer.ggml.eom_token_id" };
/* and libllama stops at these whether they have a place or not. */
static const char *const known_ends[] = { "<|eot_id|>", "<|eom_id|>", "<|im_end|>",
                                          "<|end_of_text|>", "<|endoftext|>" };

struct ends {
    int64_t ids[COUNT(end_keys)];
    size_t count;
};

static bool add_end(struct ends *ends, const struct vocabulary *vocabulary, int64_t id,
                    struct err *e)
{
    if (id < 0 || (size_t)id >= vocabulary->size)
        return fail_setup(e, "the model's eos_token_id is not in its vocabulary");
    for (size_t i = 0; i < ends->count; i++)
        if (ends->ids[i] == id)
            return true;
    for (size_t i = 0; ends->count && i < COUNT(known_ends); i++)
        if (strcmp(vocabulary->texts[id], known_ends[i]) == 0)
            return true;
    if (ends->count == COUNT(ends->ids))
        return refuse(e, "more than %zu values of eos_token_id", ends->count);
    ends->ids[ends->count++] = id;
    return true;
}

static bool add_ends_of(struct ends *ends, const struct vocabulary *vocabulary, yyjson_val *config,
                        struct err *e)
{
    yyjson_val *ids = setting(config, "eos_token_id"), *id;
    size_t i, n;
    yyjson_arr_foreach (ids, i, n, id)
        TRY(add_end(ends, vocabulary, yyjson_get_sint(id), e));
    return !yyjson_is_int(ids) || add_end(ends, vocabulary, yyjson_get_sint(ids), e);
}

/* A token is named by its text, alone or as an object's "content". */
static int64_t named_token(struct vocabulary *vocabulary, yyjson_val *settings, const char *key)
{
    const char *text = json_text(settings, key);
    return vocabulary_find(vocabulary, text ? text : json_text(setting(settings, key), "content"));
}

static bool write_tokens(const struct import *import, struct vocabulary *vocabulary,
                         yyjson_val *settings, struct err *e)
{
    yyjson_val *generation = NULL;
    struct ends ends = { 0 };
    int64_t first = named_token(vocabulary, settings, "bos_token");
    int64_t last = named_token(vocabulary, settings, "eos_token");
    TRY(source_json(import, "generation_config.json", &generation, e) &&
        (last < 0 || add_end(&ends, vocabulary, last, e)) &&
        add_ends_of(&ends, vocabulary,
                    setting(generation, "eos_token_id") ? generation : import->config, e));
    if (!ends.count)
        return fail_setup(e, "the model names no eos_token, so no answer would end");
    for (size_t i = 0; i < COUNT(end_keys) && i < ends.count; i++)
        gguf_set_val_u32(import->out, end_keys[i], (uint32_t)ends.ids[i]);
    if (!vocabulary->adds_first)
        gguf_set_val_u32(import->out, "tokenizer.ggml.bos_token_id",
                         (uint32_t)(first < 0 ? ends.ids[0] : first));
    return true;
}

/* One text, or a list of named ones. */
static const char *template_in(yyjson_val *settings)
{
    size_t i, n;
    yyjson_val *named;
    yyjson_arr_foreach (setting(settings, "chat_template"), i, n, named)
        if (yyjson_equals_str(setting(named, "name"), "default"))
            return json_text(named, "template");
    return json_text(settings, "chat_template");
}

/* Jinja reads CRLF as LF. */
static void write_template(const struct import *import, const char *template)
{
    SCOPED(buf_free) struct buf text = { 0 };
    for (const char *c = template; *c; c++)
        if (c[0] != '\r' || c[1] != '\n')
            buf_add(&text, (struct slice){ (const uint8_t *)c, 1 });
    gguf_set_val_str(import->out, "tokenizer.chat_template", buf_text(&text));
}

bool conversation_write(const struct import *import, struct vocabulary *vocabulary, struct err *e)
{
    yyjson_val *settings = NULL, *separate = NULL;
    const char *template = NULL;
    TRY(source_json(import, "tokenizer_config.json", &settings, e) &&
        source_json(import, "chat_template.json", &separate, e) &&
        source_text(import, "chat_template.jinja", &template, e));
    template = template ? template : template_in(separate);
    template = template ? template : template_in(settings);
    if (template)
        write_template(import, template);
    return write_tokens(import, vocabulary, settings, e);
}
