/* The texts that an embedder expects before a query and before a passage. GGUF has no keys for
 * them, so these are our own. */
#include <fnmatch.h>

#include "engine/import/import.h"

static const char query_key[] = "tacet.embedding.query_prefix";
static const char passage_key[] = "tacet.embedding.passage_prefix";

static bool is_named_e5(const char *name)
{
    static const char *const patterns[] = { "*e5-small*", "*e5-base*", "*e5-large*" };
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* The first prompt with one of these names, in the order of sentence-transformers. */
static const char *prompt_for(yyjson_val *general, const char *const *names)
{
    yyjson_val *prompts = setting(general, "prompts");
    for (; *names; names++)
        if (json_slice(prompts, *names).n)
            return json_text(prompts, *names);
    const char *usual = json_text(prompts, json_text(general, "default_prompt_name"));
    return usual ? usual : "";
}

bool prefixes_write(const struct import *import, struct err *e)
{
    yyjson_val *general = NULL;
    const char *card = NULL;
    TRY(source_json(import, "config_sentence_transformers.json", &general, e) &&
        source_text(import, "README.md", &card, e));
    const char *query = prompt_for(general, (const char *[]){ "query", NULL });
    const char *passage =
        prompt_for(general, (const char *[]){ "document", "passage", "corpus", NULL });
    /* The E5 family states its prefixes in the model card alone. */
    if (!*query && !*passage &&
        (is_named_e5(basename(import->name)) ||
         (card && strstr(card, "should start with \"query: \" or \"passage: \"")))) {
        query = "query: ";
        passage = "passage: ";
    }
    gguf_set_val_str(import->out, query_key, query);
    gguf_set_val_str(import->out, passage_key, passage);
    return true;
}
