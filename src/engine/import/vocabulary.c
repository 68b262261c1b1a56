#include "engine/import/vocabulary.h"

#include <fnmatch.h>
#include <llama.h>
#include <sodium.h>

/* Below every real score, so that a token which has none is never preferred. */
static const float no_score = -1e9F;

int64_t vocabulary_find(struct vocabulary *vocabulary, const char *text_or_null)
{
    ENTRY *found = NULL;
    if (text_or_null)
        hsearch_r((ENTRY){ (char *)text_or_null, NULL }, FIND, &found, &vocabulary->index);
    return found ? (const char **)found->data - vocabulary->texts : -1;
}

static bool set_token(struct vocabulary *v, yyjson_val *text, int64_t id, int32_t type,
                      struct err *e)
{
    if (!yyjson_get_len(text) || !yyjson_is_str(text) ||
        strlen(yyjson_get_str(text)) != yyjson_get_len(text))
        return fail_setup(e, "token %jd of tokenizer.json is empty or is not text", (intmax_t)id);
    if (id < 0 || (size_t)id >= v->size)
        return fail_setup(e, "tokenizer.json has a token %jd, but vocab_size is %zu", (intmax_t)id,
                          v->size);
    v->texts[id] = yyjson_get_str(text);
    v->types[id] = type;
    return true;
}

/* Unigram lists pairs of text and score; the others map text to id. */
static bool read_tokens(struct vocabulary *v, yyjson_val *tokens, enum family family, struct err *e)
{
    size_t i, n;
    yyjson_val *text, *value;
    if (!yyjson_is_ctn(tokens) || !yyjson_get_len(tokens))
        return fail_setup(e, "tokenizer.json has no vocabulary");
    yyjson_arr_foreach (tokens, i, n, value) {
        TRY(set_token(v, yyjson_arr_get(value, 0), (int64_t)i, LLAMA_TOKEN_TYPE_NORMAL, e));
        v->scores[i] = (float)yyjson_get_num(yyjson_arr_get(value, 1));
    }
    yyjson_obj_foreach (tokens, i, n, text, value) {
        const char *word = yyjson_get_str(text);
        int64_t id = yyjson_is_uint(value) ? yyjson_get_sint(value) : -1;
        bool byte = family == FAMILY_PIECES && fnmatch("<0x[0-9A-F][0-9A-F]>", word, 0) == 0;
        TRY(set_token(v, text, id, byte ? LLAMA_TOKEN_TYPE_BYTE : LLAMA_TOKEN_TYPE_NORMAL, e));
        /* libllama marks where a word starts, and WordPiece where it goes on. */
        if (family == FAMILY_WORDPIECE)
            v->texts[id] = fnmatch("##?*", word, 0) == 0 ? word + 2 : text_format("▁%s", word);
    }
    return true;
}

static bool read_added_tokens(struct vocabulary *v, yyjson_val *tokens, bool embedder,
                              struct err *e)
{
    static const struct constraint matched_as_typed[] = {
        { "lstrip", "[false]" }, { "rstrip", "[false]" }, { "single_word", "[false]" }, { 0 }
    };
    size_t i, n;
    yyjson_val *token;
    yyjson_arr_foreach (tokens, i, n, token) {
        int64_t id = json_int(token, "id");
        if (id >= (int64_t)v->size) /* The model has no row for it, so it never occurs. */
            continue;
        TRY(set_token(v, setting(token, "content"), id, LLAMA_TOKEN_TYPE_USER_DEFINED, e));
        /* Publishers forget to mark these, and a user's text must never become one. */
        if (json_bool(token, "special") || fnmatch("<|*|>", v->texts[id], 0) == 0)
            v->types[id] = LLAMA_TOKEN_TYPE_CONTROL;
        /* An embedder's tokenizer drops the white space around a token in any case. */
        if (!embedder && !settings_check(token, matched_as_typed, e))
            return fail_within(e, "the token %.60s", v->texts[id]);
    }
    return true;
}

static bool fill_and_index(struct vocabulary *v, struct err *e)
{
    if (!hcreate_r(v->size * 2, &v->index))
        abort();
    for (size_t id = 0; id < v->size; id++) {
        ENTRY *entry = NULL;
        if (!v->texts[id]) {
            v->texts[id] = text_format("[PAD%zu]", id);
            v->types[id] = LLAMA_TOKEN_TYPE_UNUSED;
        }
        hsearch_r((ENTRY){ (char *)v->texts[id], &v->texts[id] }, ENTER, &entry, &v->index);
        if (entry->data != &v->texts[id])
            return fail_setup(e, "tokenizer.json has the token '%.60s' twice", v->texts[id]);
    }
    return true;
}

/* A merge is "left right", or the two in an array. libllama takes the list for byte-level BPE; for
 * the other kind it merges by score, so a token scores by the first merge that makes it. */
static bool read_merges(const struct import *import, struct vocabulary *v, yyjson_val *merges,
                        enum family family, struct err *e)
{
    size_t i, n;
    yyjson_val *merge;
    const char **list = must_have(calloc(yyjson_arr_size(merges) + 1, sizeof *list));
    yyjson_arr_foreach (merges, i, n, merge) {
        const char *left = yyjson_get_str(yyjson_arr_get(merge, 0));
        const char *right = yyjson_get_str(yyjson_arr_get(merge, 1));
        list[i] = left && right ? text_format("%s %s", left, right) : yyjson_get_str(merge);
        const char *space = list[i] ? strchr(list[i], ' ') : NULL;
        SCOPED(free_scoped)
        char *made =
            space ? text_format("%.*s%s", (int)(space - list[i]), list[i], space + 1) : NULL;
        int64_t id = vocabulary_find(v, made);
        if (id < 0)
            return fail_setup(e, "merge %zu of tokenizer.json makes no token", i + 1);
        if (v->scores[id] == no_score)
            v->scores[id] = -(float)i;
    }
    if (family == FAMILY_BYTES)
        gguf_set_arr_str(import->out, "tokenizer.ggml.merges", list, yyjson_arr_size(merges));
    return true;
}

static bool check_byte_tokens(struct vocabulary *v, struct err *e)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        SCOPED(free_scoped) char *text = text_format("<0x%02X>", byte);
        if (vocabulary_find(v, text) < 0)
            return refuse(e, "a tokenizer with byte_fallback and no token %s", text);
    }
    return true;
}

static bool write_character_map(const struct import *import, yyjson_val *normalizer, struct err *e)
{
    yyjson_val *only_step = yyjson_arr_get(setting(normalizer, "normalizers"), 0);
    struct slice text = json_slice(only_step ? only_step : normalizer, "precompiled_charsmap");
    SCOPED(buf_free) struct buf map = { 0 };
    size_t n = 0;
    uint32_t trie_size = 0;
    if (!text.n ||
        sodium_base642bin(buf_room(&map, text.n), text.n, (const char *)text.p, text.n, NULL, &n,
                          NULL, sodium_base64_VARIANT_ORIGINAL) != 0 ||
        n < sizeof trie_size ||
        (memcpy(&trie_size, map.p, sizeof trie_size), trie_size >= n - sizeof trie_size))
        return fail_setup(e, "the precompiled_charsmap of tokenizer.json is damaged");
    gguf_set_arr_data(import->out, "tokenizer.ggml.precompiled_charsmap", GGUF_TYPE_UINT8, map.p,
                      n);
    gguf_set_val_bool(import->out, "tokenizer.ggml.remove_extra_whitespaces", true);
    return true;
}

/* The tokens that go before and after every text. */
static bool read_frame(struct vocabulary *v, yyjson_val *processor, int64_t frame[2], struct err *e)
{
    size_t i, n, side = 0;
    yyjson_val *part;
    if (setting(processor, "cls")) {
        frame[0] = vocabulary_find(v, yyjson_get_str(yyjson_arr_get(setting(processor, "cls"), 0)));
        frame[1] = vocabulary_find(v, yyjson_get_str(yyjson_arr_get(setting(processor, "sep"), 0)));
    }
    yyjson_arr_foreach (setting(processor, "single"), i, n, part) {
        int64_t id = vocabulary_find(v, json_text(setting(part, "SpecialToken"), "id"));
        if (setting(part, "Sequence"))
            side = 1;
        else if (id < 0 || frame[side] >= 0)
            return refuse(e, "this post_processor, from its part %zu", i + 1);
        else
            frame[side] = id;
    }
    return true;
}

static void write_id(const struct import *import, const char *key, int64_t id)
{
    if (id >= 0)
        gguf_set_val_u32(import->out, key, (uint32_t)id);
}

static bool write_frame(const struct import *import, struct vocabulary *v, yyjson_val *processor,
                        bool embedder, struct err *e)
{
    int64_t frame[2] = { -1, -1 };
    size_t i, n;
    yyjson_val *step;
    TRY(read_frame(v, processor, frame, e));
    yyjson_arr_foreach (setting(processor, "processors"), i, n, step)
        TRY(read_frame(v, step, frame, e));
    if (embedder && (frame[0] < 0 || frame[1] < 0))
        return refuse(e, "an embedder whose post_processor adds no %s token",
                      frame[0] < 0 ? "first" : "last");
    v->adds_first = frame[0] >= 0;
    write_id(import, "tokenizer.ggml.bos_token_id", frame[0]);
    gguf_set_val_bool(import->out, "tokenizer.ggml.add_bos_token", v->adds_first);
    /* A chat template puts in the end tokens itself. */
    gguf_set_val_bool(import->out, "tokenizer.ggml.add_eos_token", embedder);
    if (embedder) {
        write_id(import, "tokenizer.ggml.eos_token_id", frame[1]);
        write_id(import, "tokenizer.ggml.seperator_token_id", frame[1]); /* GGUF's spelling */
    }
    return true;
}

static bool write_unknown(const struct import *import, struct vocabulary *v, yyjson_val *model,
                          bool required, struct err *e)
{
    int64_t id = setting(model, "unk_id") ? json_int(model, "unk_id")
                                          : vocabulary_find(v, json_text(model, "unk_token"));
    if (id < 0 || (size_t)id >= v->size)
        return !required || fail_setup(e, "tokenizer.json has no token for unknown text");
    write_id(import, "tokenizer.ggml.unknown_token_id", id);
    return true;
}

static void write_tokens(struct gguf_context *out, const struct vocabulary *v,
                         const struct scheme *scheme)
{
    static const char *const names[] = { [FAMILY_BYTES] = "gpt2",
                                         [FAMILY_PIECES] = "llama",
                                         [FAMILY_WORDPIECE] = "bert",
                                         [FAMILY_UNIGRAM] = "t5" };
    gguf_set_val_str(out, "tokenizer.ggml.model", names[scheme->family]);
    gguf_set_val_str(out, "tokenizer.ggml.pre", scheme->pre ? scheme->pre : "default");
    gguf_set_val_bool(out, "tokenizer.ggml.add_space_prefix", scheme->space_prefix);
    gguf_set_arr_str(out, "tokenizer.ggml.tokens", v->texts, v->size);
    gguf_set_arr_data(out, "tokenizer.ggml.token_type", GGUF_TYPE_INT32, v->types, v->size);
    if (scheme->family == FAMILY_PIECES || scheme->family == FAMILY_UNIGRAM)
        gguf_set_arr_data(out, "tokenizer.ggml.scores", GGUF_TYPE_FLOAT32, v->scores, v->size);
}

bool vocabulary_write(const struct import *import, size_t size, bool embedder,
                      struct vocabulary *out, struct err *e)
{
    yyjson_val *tokenizer = NULL;
    const struct scheme *scheme = NULL;
    TRY(source_json(import, "tokenizer.json", &tokenizer, e));
    if (!tokenizer)
        return refuse(e, "a tokenizer that has no %s", "tokenizer.json");
    TRY(scheme_find(tokenizer, embedder, &scheme, e));
    *out = (struct vocabulary){ .size = size,
                                .texts = must_have(calloc(size, sizeof *out->texts)),
                                .types = must_have(calloc(size, sizeof *out->types)),
                                .scores = must_have(calloc(size, sizeof *out->scores)) };
    for (size_t id = 0; id < size; id++)
        out->scores[id] = no_score;
    yyjson_val *model = setting(tokenizer, "model");
    TRY(read_tokens(out, setting(model, "vocab"), scheme->family, e) &&
        read_added_tokens(out, setting(tokenizer, "added_tokens"), embedder, e) &&
        fill_and_index(out, e) &&
        read_merges(import, out, setting(model, "merges"), scheme->family, e) &&
        write_unknown(import, out, model, embedder, e) &&
        write_frame(import, out, setting(tokenizer, "post_processor"), embedder, e));
    if (scheme->family == FAMILY_PIECES)
        TRY(check_byte_tokens(out, e));
    if (scheme->family == FAMILY_UNIGRAM)
        TRY(write_character_map(import, setting(tokenizer, "normalizer"), e));
    write_tokens(import->out, out, scheme);
    return true;
}
