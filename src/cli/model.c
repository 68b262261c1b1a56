#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "model/acquire.h"
#include "model/store.h"
#include "os/interrupt.h"

static void tell_waiting(void)
{
    tell(TONE_DIM, "Waiting for another tacet that is fetching this model.");
}

static const struct progress progress = { progress_show, tell_waiting };

static void add_row(struct buf *rows, yyjson_val *model)
{
    add_cell(rows, json_slice(model, "id"), "\t");
    if (!json_text(model, "architecture")) {
        buf_add_text(rows, "-\t-\t-\t");
        add_cell(rows, json_slice(model, "validation_message"), "\n");
        return;
    }
    buf_printf(rows, "%s\t%s\t%jd\tready%s\n", json_bool(model, "embedder") ? "embedder" : "chat",
               size_text((uint64_t)json_int(model, "size_bytes")).text,
               (intmax_t)json_int(model, "context_length"),
               json_bool(model, "default_selected") ? ", default" : "");
}

static bool list(struct app *app, struct err *e)
{
    SCOPED(node_free) struct node listing = node_new();
    TRY(app_begin(app, &(struct usage){ .takes_json = true }, e) &&
        models_describe(&app->config, listing, e));
    if (app->json)
        return out_json(listing, true, e);
    SCOPED(json_free) yyjson_doc *doc = node_freeze(listing);
    SCOPED(buf_free) struct buf rows = { 0 };
    size_t i, n;
    yyjson_val *model;
    buf_add_text(&rows, "ID\tKIND\tSIZE\tCONTEXT\tSTATUS\n");
    yyjson_arr_foreach (yyjson_obj_get(yyjson_doc_get_root(doc), "models"), i, n, model)
        add_row(&rows, model);
    SCOPED(model_free) struct model usual = { 0 };
    if (n && !model_find(&app->config, NULL, &usual, e))
        tell(TONE_WARNING, "tacet: %s", e->text);
    if (!n)
        tell(TONE_PLAIN, "No models yet. For a small one, run: tacet model pull %s", starter_model);
    return !n || out_table(&rows, e);
}

static bool pull(struct app *app, struct err *e)
{
    SCOPED(model_free) struct model model = { 0 };
    bool fetched = false;
    TRY(app_begin(app, &(struct usage){ "OWNER/NAME[:QUANT]", .least = 1, .most = 1 }, e));
    interrupt_catch();
    TRY(model_pull(&app->config, app->argv[0], &progress, &model, &fetched, e));
    tell(TONE_GOOD, fetched ? "Pulled and checked %s." : "%s is already here.", model.id);
    return true;
}

static bool add(struct app *app, struct err *e)
{
    static const struct usage usage = { "FILE.gguf | FOLDER[:QUANT] | ollama:NAME[:TAG]",
                                        .least = 1, .most = 1 };
    SCOPED(model_free) struct model model = { 0 };
    TRY(app_begin(app, &usage, e));
    interrupt_catch();
    TRY(model_add(&app->config, app->argv[0], &progress, &model, e));
    tell(TONE_GOOD, "Added %s.", model.id);
    return true;
}

static bool remove_one(struct app *app, struct err *e)
{
    SCOPED(model_free) struct model model = { 0 };
    bool deleted = false;
    TRY(app_begin(app, &(struct usage){ "ID", .least = 1, .most = 1 }, e));
    if (!*app->argv[0])
        return fail_setup(e, "name the model to remove");
    TRY(model_find(&app->config, app->argv[0], &model, e) &&
        store_remove(&app->config, model.id, &deleted, e));
    if (deleted)
        tell(TONE_GOOD, "Removed %s and deleted its files.", model.id);
    else
        tell(TONE_GOOD, "Removed %s. Its file stays at %s.", model.id, model.path);
    return true;
}

const struct command model_commands[] = {
    { "list", "Show the models, and check their files", .run = list },
    { "pull", "Fetch a model from Hugging Face", .run = pull },
    { "add", "Use a GGUF file, a folder of safetensors or one of Ollama's models", .run = add },
    { "remove", "Forget a model, and delete the files that tacet made for it", .run = remove_one },
    { 0 },
};
