#include "model/install.h"

#include <ctype.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "os/channel.h"

enum { INDEX_LIMIT = 16 << 20, MOST_SHARDS = 500 };

static const char *const setting_files[] = {
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
    "README.md",
};

bool quantization_read(const char *text, struct quantization_name *out, struct err *e)
{
    size_t n = 0;
    *out = (struct quantization_name){ 0 };
    for (; n < sizeof out->text - 1 &&
           (isalnum((uint8_t)text[n]) || text[n] == '_' || text[n] == '-');
         n++)
        out->text[n] = (char)toupper((uint8_t)text[n]);
    return (n && !text[n]) || fail_setup(e, "'%.40s' is not a quantization, such as Q8_0", text);
}

static bool supply(const struct supplier *supplier, const char *name, bool required,
                   struct node files, struct err *e)
{
    SCOPED(free_scoped) char *path = NULL;
    TRY(supplier->get(supplier->context, name, &path, e));
    if (path)
        put_text(files, name, path);
    return path || !required || fail_setup(e, "%.200s is missing", name);
}

/* A sharded model has an index, which says which file holds each tensor. */
static bool name_weights(const struct supplier *supplier, struct node names, struct err *e)
{
    static const char index_name[] = "model.safetensors.index.json";
    SCOPED(free_scoped) char *path = NULL;
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(json_free) yyjson_doc *index = NULL;
    SCOPED(node_free) struct node seen = node_new();
    TRY(supplier->get(supplier->context, index_name, &path, e));
    if (!path) {
        put_text(names, NULL, "model.safetensors");
        return true;
    }
    TRY((file_read(path, INDEX_LIMIT, &text, e) || fail_as_setup(e)) &&
        json_parse(text_without_bom(buf_slice(&text)), index_name, &index, e));
    size_t i, n;
    yyjson_val *tensor, *file;
    yyjson_obj_foreach (yyjson_obj_get(yyjson_doc_get_root(index), "weight_map"), i, n, tensor,
                        file) {
        const char *name = yyjson_get_str(file);
        if (!name || strchr(name, '/'))
            return fail_setup(e, "%s names a file that is not beside it", index_name);
        if (yyjson_mut_obj_get(seen.value, name))
            continue;
        if (yyjson_mut_obj_size(seen.value) == MOST_SHARDS)
            return fail_setup(e, "%s names more than %d files", index_name, MOST_SHARDS);
        put_null(seen, name);
        put_text(names, NULL, name);
    }
    return true;
}

static bool supply_weights(const struct supplier *supplier, struct node weights, struct node files,
                           struct err *e)
{
    TRY(name_weights(supplier, weights, e));
    SCOPED(json_free) yyjson_doc *names = node_freeze(weights);
    TRY(!supplier->expect || supplier->expect(supplier->context, yyjson_doc_get_root(names), e));
    size_t i, n;
    yyjson_val *name;
    yyjson_arr_foreach (yyjson_doc_get_root(names), i, n, name)
        TRY(supply(supplier, yyjson_get_str(name), true, files, e));
    return true;
}

/* Downloads are worth keeping unless they are what is wrong. */
static bool fail_clearing(const struct site *site, const struct err *e)
{
    if (e->kind == FAILED_SETUP)
        store_clear_folder(site->work, NULL);
    return false;
}

bool install_import(const struct site *site, const struct supplier *supplier, const char *name,
                    const char *quantization, const struct progress *progress, struct err *e)
{
    SCOPED(node_free) struct node plan = message_new("plan");
    SCOPED(free_scoped) char *output = text_format("%s/model.gguf", site->work);
    SCOPED(free_scoped) char *scratch = text_format("%s/exact.gguf", site->work);
    struct node files = put_object(plan, "files");
    put_text(plan, "name", name);
    put_text(plan, "quantization", quantization);
    put_text(plan, "folder", site->work);
    put_text(plan, "output", output);
    put_text(plan, "scratch", scratch);
    for (size_t i = 0; i < COUNT(setting_files); i++)
        TRY(supply(supplier, setting_files[i], false, files, e));
    TRY(job_import(plan, progress, e) || fail_clearing(site, e));
    TRY(supply_weights(supplier, put_array(plan, "weights"), files, e));
    bool imported = job_import(plan, progress, e);
    unlink(scratch);
    if (!imported)
        unlink(output);
    return imported || fail_clearing(site, e);
}

bool install_record(const struct config *config, const struct site *site_or_null,
                    struct entry entry, struct node source, struct model *out, struct err *e)
{
    const struct site *site = site_or_null;
    SCOPED(free_scoped)
    char *path =
        site ? text_format("%s/%s", site->work, entry.file) : text_format("%s", entry.file);
    SCOPED(json_free) yyjson_doc *facts = NULL;
    SCOPED(json_free) yyjson_doc *frozen = node_freeze(source);
    if (!job_inspect(path, &facts, e))
        return site && fail_clearing(site, e);
    entry.embedder = json_bool(yyjson_doc_get_root(facts), "embedder");
    entry.context_length = (uint32_t)json_int(yyjson_doc_get_root(facts), "context_length");
    entry.source = yyjson_doc_get_root(frozen);
    entry.folder = site ? site->name : NULL;
    TRY(!site || site_finish(site, e));
    return store_add(config, entry, e) && model_find(config, entry.name, out, e);
}
