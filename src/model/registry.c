#include "model/registry.h"

#include <unistd.h>

#include "model/jobs.h"
#include "model/store.h"

const char starter_model[] = "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0";
const char starter_embedder[] = "sentence-transformers/all-MiniLM-L6-v2";

static char *copy_of(const char *text)
{
    return must_have(strdup(text));
}

void model_free(struct model *model)
{
    free(model->id);
    free(model->name);
    free(model->path);
    free(model->description);
    *model = (struct model){ 0 };
}

bool models_load(const struct config *config, struct models *out, struct err *e)
{
    SCOPED(store_free) struct store store = { 0 };
    *out = (struct models){ 0 };
    TRY(store_load(config, &store, e));
    out->list = must_have(calloc(config->model_count + store.count + 1, sizeof *out->list));
    for (size_t i = 0; i < config->model_count; i++) {
        const struct config_model *m = &config->models[i];
        out->list[out->count++] = (struct model){
            copy_of(m->id),          copy_of(m->name),
            copy_of(m->model_path),  m->description ? copy_of(m->description) : NULL,
            .settings = m->settings, .is_registered = true
        };
    }
    for (size_t i = 0; i < store.count; i++) {
        const struct entry *m = &store.entries[i];
        out->list[out->count++] = (struct model){ copy_of(m->id),
                                                  copy_of(m->name),
                                                  entry_path(config, m),
                                                  .settings = config->settings,
                                                  .is_registered = true,
                                                  .embedder = m->embedder,
                                                  .context_length = m->context_length };
    }
    return true;
}

void models_free(struct models *models)
{
    for (size_t i = 0; i < models->count; i++)
        model_free(&models->list[i]);
    free(models->list);
    *models = (struct models){ 0 };
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static struct model *exactly(const struct models *models, const char *wanted)
{
    for (size_t i = 0; i < models->count; i++)
        if (strcasecmp(models->list[i].id, wanted) == 0)
            return &models->list[i];
    return NULL;
}

static bool by_name(const struct models *models, const char *wanted, struct model **found,
                    struct err *e)
{
    SCOPED(buf_free) struct buf ids = { 0 };
    size_t matches = 0;
    if ((*found = exactly(models, wanted)))
        return true;
    for (struct model *m = models->list; m < models->list + models->count; m++) {
        if (!starts_with(m->id, wanted) && !starts_with(m->name, wanted))
            continue;
        *found = m;
        if (strcasecmp(m->name, wanted) == 0)
            return true;
        buf_printf(&ids, "%s%s", matches++ ? ", " : "", m->id);
    }
    if (matches > 1)
        return fail_setup(e, "'%.200s' could be any of: %s", wanted, buf_text(&ids));
    return matches || fail_unknown(e,
                                   "there is no model '%.200s'; 'tacet model list' shows what is "
                                   "here, and 'tacet model pull' fetches more",
                                   wanted);
}

static bool by_default(const struct config *config, const struct models *models,
                       struct model **found, struct err *e)
{
    if (config->default_model && *config->default_model)
        return by_name(models, config->default_model, found, e) ||
               fail_within(e, "default_model in %s", config->path);
    for (*found = models->list; *found < models->list + models->count; ++*found)
        if (!(*found)->embedder)
            return true;
    return fail_setup(e, "there is no chat model yet. For a small one, run: tacet model pull %s",
                      starter_model);
}

bool model_find(const struct config *config, const char *id_or_null, struct model *out,
                struct err *e)
{
    SCOPED(models_free) struct models models = { 0 };
    struct model *found = NULL;
    TRY(models_load(config, &models, e));
    TRY(id_or_null && *id_or_null ? by_name(&models, id_or_null, &found, e)
                                  : by_default(config, &models, &found, e));
    *out = *found;
    *found = (struct model){ 0 };
    return true;
}

bool model_find_embedder(const struct config *config, const char *id_or_null, struct model *out,
                         struct err *e)
{
    SCOPED(models_free) struct models models = { 0 };
    const char *wanted = id_or_null ? id_or_null : config->embedding_model;
    TRY(models_load(config, &models, e));
    for (size_t i = 0; i < models.count && !wanted; i++)
        wanted = models.list[i].embedder ? models.list[i].id : NULL;
    return !wanted || !*wanted || model_find(config, wanted, out, e);
}

/* A missing file counts too, so that whoever opens it can say that it is missing. */
static bool is_path(const char *text)
{
    const char *dot = strrchr(text, '.');
    return *text == '/' || starts_with(text, "./") || starts_with(text, "../") ||
           (dot && strcasecmp(dot, ".gguf") == 0);
}

bool model_resolve(const struct config *config, const char *id_or_file_or_null, struct model *out,
                   struct err *e)
{
    const char *wanted = id_or_file_or_null ? id_or_file_or_null : "";
    if (!is_path(wanted)) {
        bool found = model_find(config, wanted, out, e);
        if (found || access(wanted, F_OK) != 0)
            return found;
    }
    *out = (struct model){ copy_of(basename(wanted)), copy_of(basename(wanted)), copy_of(wanted),
                           .settings = config->settings };
    return true;
}

static void put_validation(struct node object, bool selectable, const char *status,
                           const char *message)
{
    put_bool(object, "selectable", selectable);
    put_text(object, "validation_status", status);
    put_text(object, "validation_message", message);
}

static bool describe(const struct model *model, struct node object, struct err *e)
{
    SCOPED(json_free) yyjson_doc *doc = NULL;
    put_text(object, "id", model->id);
    put_text(object, "name", model->name);
    put_text(object, "description", model->description);
    put_text(object, "model_path", model->path);
    schema_write(settings_fields, &model->settings, object);
    if (!job_inspect(model->path, &doc, e)) {
        put_validation(object, false, access(model->path, F_OK) ? "missing" : "invalid", e->text);
        return e->kind != FAILED_INTERRUPTED;
    }
    yyjson_val *facts = yyjson_doc_get_root(doc);
    bool embedder = json_bool(facts, "embedder");
    put_text(object, "architecture", json_text(facts, "architecture"));
    put_text(object, "quantization", json_text(facts, "quantization"));
    put_int(object, "size_bytes", json_int(facts, "size_bytes"));
    put_int(object, "context_length", json_int(facts, "context_length"));
    put_bool(object, "embedder", embedder);
    put_validation(object, !embedder, "ready",
                   embedder ? "An embedder: it searches documents and cannot chat." : NULL);
    return true;
}

bool models_describe(const struct config *config, struct node into, struct err *e)
{
    SCOPED(models_free) struct models models = { 0 };
    struct model *chosen = NULL;
    TRY(models_load(config, &models, e));
    if (!by_default(config, &models, &chosen, e))
        chosen = NULL;
    put_text(into, "default_model_id", chosen ? chosen->id : NULL);
    bool runs = job_probe(e);
    put_validation(put_object(into, "runtime"), runs, runs ? "ready" : "unavailable",
                   runs ? NULL : e->text);
    struct node list = put_array(into, "models");
    for (const struct model *m = models.list; m < models.list + models.count; m++) {
        struct node object = put_object(list, NULL);
        TRY(describe(m, object, e));
        put_bool(object, "default_selected", m == chosen);
    }
    return true;
}
