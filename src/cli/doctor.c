#include <libgen.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "model/registry.h"
#include "session/capabilities.h"
#include "session/engine.h"

static void add_check(struct node checks, const char *name, bool ok, const char *details,
                      const char *fix)
{
    struct node check = put_object(checks, NULL);
    put_text(check, "check", name);
    put_bool(check, "ok", ok);
    put_text(check, "details", details);
    put_text(check, "fix", ok ? NULL : fix);
}

static void check_state(const struct config *config, struct node checks)
{
    SCOPED(free_scoped) char *folder = text_format("%s", config->state);
    char *existing = folder;
    while (access(existing, F_OK) < 0 && errno == ENOENT && strcmp(existing, ".") != 0)
        existing = dirname(existing);
    add_check(checks, "state", access(existing, W_OK | X_OK) == 0, config->state,
              "make it writable, or set TACET_HOME to a folder that is");
}

static void check_models(const struct config *config, struct node checks)
{
    SCOPED(node_free) struct node described = node_new();
    struct err e;
    if (!models_describe(config, described, &e)) {
        add_check(checks, "models", false, e.text, "repair or remove the file that is named");
        return;
    }
    SCOPED(json_free) yyjson_doc *doc = node_freeze(described);
    size_t i, n;
    yyjson_val *model;
    yyjson_arr_foreach (yyjson_obj_get(yyjson_doc_get_root(doc), "models"), i, n, model) {
        bool sound = slice_equal(json_slice(model, "validation_status"), slice_of("ready"));
        add_check(checks, "model", sound, json_text(model, sound ? "id" : "validation_message"),
                  "pull or add it again, or remove it");
    }
}

/* Really starts the engine, on the default model. */
static void check_engine(const struct config *config, struct node checks)
{
    SCOPED(model_free) struct model model = { 0 };
    SCOPED(engine_release) struct engine engine = { 0 };
    struct err e;
    if (!model_resolve(config, NULL, &model, &e) ||
        !engine_start(&engine, "chat", model.path, &model.settings, &e) ||
        !engine_await(&engine, -1, &e) || !engine_configure(&engine, &model.settings, &e)) {
        add_check(checks, "engine", false, "it cannot answer yet", e.text);
        return;
    }
    yyjson_val *facts = yyjson_doc_get_root(engine.description);
    const char *gpu = json_text(facts, "gpu");
    SCOPED(free_scoped)
    char *details = text_format(
        "%s loads confined: %s, %s kernels, %d threads, %s, a window of %d tokens", model.id,
        (const char *)json_slice(facts, "library").p, (const char *)json_slice(facts, "kernels").p,
        (int)json_int(facts, "threads"), gpu ? gpu : "no GPU", (int)json_int(facts, "window"));
    add_check(checks, "engine", true, details, NULL);
}

static void add_row(struct buf *rows, const char *name, const char *status, const char *details,
                    const char *fix)
{
    buf_printf(rows, "%s\t%s\t%s\n", name, status, details);
    if (fix)
        buf_printf(rows, "\t\tFix: %s\n", fix);
}

bool command_doctor(struct app *app, struct err *e)
{
    /* A config file that does not load is something to report, not a reason to stop. */
    bool configured = app_begin(app, &(struct usage){ .takes_json = true }, e);
    TRY(configured || app->config.path);
    SCOPED(node_free) struct node result = node_new();
    struct node checks = put_array(result, "checks");
    add_check(checks, "config", configured,
              !configured         ? e->text
              : app->config.found ? app->config.path
                                  : "none, and none is needed",
              "correct the file");
    TRY(app_protect(app, e));
    check_state(&app->config, checks);
    if (configured) {
        check_models(&app->config, checks);
        check_engine(&app->config, checks);
    }
    struct capability capabilities[CAPABILITIES];
    capabilities_probe(capabilities);
    capabilities_write(capabilities, put_object(result, "platform_capability_matrix"));

    SCOPED(json_free) yyjson_doc *listed = node_freeze(checks);
    SCOPED(buf_free) struct buf rows = { 0 };
    size_t i, n, problems = 0;
    yyjson_val *check;
    buf_add_text(&rows, "CHECK\tSTATUS\tDETAILS\n");
    yyjson_arr_foreach (yyjson_doc_get_root(listed), i, n, check) {
        problems += !json_bool(check, "ok");
        add_row(&rows, json_text(check, "check"), json_bool(check, "ok") ? "ok" : "problem",
                json_text(check, "details"), json_text(check, "fix"));
    }
    for (const struct capability *c = capabilities; c < capabilities + CAPABILITIES; c++) {
        problems += c->status == CAPABILITY_MISSING;
        add_row(&rows, c->id, capability_status_names[c->status], c->claim_boundary,
                c->status == CAPABILITY_ACTIVE ? NULL : c->fix);
    }
    put_bool(result, "ok", !problems);
    TRY(app->json ? out_json(result, true, e) : out_table(&rows, e));
    return !problems || fail_setup(e, "%zu problem%s found", problems, problems == 1 ? "" : "s");
}
