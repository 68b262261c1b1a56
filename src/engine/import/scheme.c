#include "engine/import/vocabulary.h"

#define THEN_BYTES "ByteLevel add_prefix_space=false use_regex=false; "
#define SPLIT(regex) "Split pattern=" regex " behavior=Isolated; " THEN_BYTES
#define WORDS_AND(numbers)                                                                         \
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" numbers                          \
    "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define PIECES "BPE byte_fallback=true"

static const struct scheme schemes[] = {
    { "ByteLevel add_prefix_space=false; BPE", FAMILY_BYTES, .pre = "gpt-2" },
    { "Digits individual_digits=true; ByteLevel add_prefix_space=false; BPE", FAMILY_BYTES,
      .pre = "smollm" },
    { SPLIT(WORDS_AND("\\p{N}{1,3}")) "BPE ignore_merges=true", FAMILY_BYTES, .pre = "llama-bpe" },
    { SPLIT(WORDS_AND("\\p{N}{1,3}")) "BPE", FAMILY_BYTES, .pre = "dbrx" },
    { SPLIT(WORDS_AND("\\p{N}")) "BPE", FAMILY_BYTES, .pre = "qwen2" },
    { "Prepend prepend=▁; Replace pattern=  content=▁; " PIECES, FAMILY_PIECES,
      .space_prefix = true },
    { "Replace pattern=  content=▁; " PIECES, FAMILY_PIECES, .space_prefix = false },
    { "Metaspace prepend_scheme=never split=false; " PIECES, FAMILY_PIECES, .space_prefix = false },
    /* This adds a space at the very start alone, and a chat has a control token there. */
    { "Metaspace prepend_scheme=first split=false; " PIECES, FAMILY_PIECES, .space_prefix = false },
    { "BertNormalizer; BertPreTokenizer; WordPiece continuing_subword_prefix=##",
      .family = FAMILY_WORDPIECE },
    { "Precompiled; WhitespaceSplit; Metaspace; Unigram", FAMILY_UNIGRAM, .space_prefix = true },
};

/* The options that change the ids, each with the value that goes without saying. */
static const struct {
    const char *key, *usual;
} options[] = {
    { "pattern", "" },
    { "content", "" },
    { "prepend", "" },
    { "behavior", "" },
    { "invert", "false" },
    { "individual_digits", "false" },
    { "add_prefix_space", "true" },
    { "use_regex", "true" },
    { "replacement", "▁" },
    { "prepend_scheme", "always" },
    { "split", "true" },
    { "clean_text", "true" },
    { "handle_chinese_chars", "true" },
    { "strip_accents", "true" },
    { "lowercase", "true" },
    { "byte_fallback", "false" },
    { "ignore_merges", "false" },
    { "continuing_subword_prefix", "" },
    { "end_of_word_suffix", "" },
};

static void describe_step(yyjson_val *step, struct buf *out)
{
    buf_add_text(out, out->n ? "; " : "");
    buf_add(out, json_slice(step, "type"));
    for (size_t i = 0; i < COUNT(options); i++) {
        yyjson_val *value = setting(step, options[i].key);
        if (yyjson_is_obj(value))
            value = yyjson_obj_get(value, setting(value, "Regex") ? "Regex" : "String");
        const char *text = yyjson_is_str(value)    ? yyjson_get_str(value)
                           : yyjson_is_true(value) ? "true"
                                                   : "false";
        if (value && strcmp(text, options[i].usual) != 0)
            buf_printf(out, " %s=%s", options[i].key, text);
    }
}

static void describe_stage(yyjson_val *stage, const char *list_key, struct buf *out)
{
    size_t i, n;
    yyjson_val *step;
    if (stage && !setting(stage, list_key))
        describe_step(stage, out);
    yyjson_arr_foreach (setting(stage, list_key), i, n, step)
        describe_step(step, out);
}

bool scheme_find(yyjson_val *tokenizer, bool embedder, const struct scheme **out, struct err *e)
{
    SCOPED(buf_free) struct buf steps = { 0 };
    describe_stage(setting(tokenizer, "normalizer"), "normalizers", &steps);
    describe_stage(setting(tokenizer, "pre_tokenizer"), "pretokenizers", &steps);
    describe_step(setting(tokenizer, "model"), &steps);
    for (*out = schemes; *out < schemes + COUNT(schemes); ++*out)
        if (strcmp((*out)->steps, buf_text(&steps)) == 0 &&
            embedder == ((*out)->family >= FAMILY_WORDPIECE))
            return true;
    return refuse(e, "this tokenizer (%.500s)", buf_text(&steps));
}
