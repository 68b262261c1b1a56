/* `tacet agent`, and its commands for stored tasks. */
#include "cli/agent.h"

#include "agent/export.h"
#include "agent/journal.h"
#include "cli/agent_console.h"
#include "cli/commands.h"
#include "cli/kept.h"
#include "cli/output.h"
#include "vault/catalog.h"

struct flag agent_policy_flag(const char **value)
{
    return (struct flag){ "policy", "FILE", "Use this policy, and not the config folder's",
                          .value = value };
}

struct flag agent_workspace_flag(const char **value)
{
    return (struct flag){ "workspace", "FOLDER", "The project; the current folder by default",
                          .value = value };
}

/* Every agent command takes --policy, so that a script may pass the same flags to all. */
static struct flag unused_policy(void)
{
    static const char *ignored;
    return (struct flag){ "policy", "FILE", "Not needed by this command", .value = &ignored };
}

static bool list(struct app *app, struct err *e)
{
    SCOPED(node_free) struct node listing = node_new();
    struct node tasks = put_array(listing, "tasks");
    TRY(app_begin(app,
                  &(struct usage){ .flags = (struct flag[]){ unused_policy(), { 0 } },
                                   .takes_json = true },
                  e) &&
        catalog_list(&app->vault, OBJECT_TASK, tasks, e));
    return app->json
               ? out_json(listing, true, e)
               : kept_show_table(tasks, OBJECT_TASK, "outcome",
                                 "No task is kept. To start one: tacet agent run --task '...'", e);
}

static bool open_task(struct app *app, struct flag extra, struct object *object,
                      yyjson_doc **journal, struct err *e)
{
    return app_begin(app,
                     &(struct usage){ "ID", 1, 1, (struct flag[]){ unused_policy(), extra, { 0 } },
                                      .takes_json = true },
                     e) &&
           app_protect(app, e) && journal_read(&app->vault, app->argv[0], object, journal, e);
}

static bool diff(struct app *app, struct err *e)
{
    SCOPED(object_close) struct object object = { 0 };
    SCOPED(json_free) yyjson_doc *journal = NULL, *described = NULL;
    SCOPED(node_free) struct node result = node_new();
    SCOPED(buf_free) struct buf patch = { 0 };
    TRY(open_task(app, (struct flag){ 0 }, &object, &journal, e) &&
        export_stored(yyjson_doc_get_root(journal), &patch, result, e));
    described = node_freeze(result);
    TRY(app->json ? out_json(result, true, e) : out_text(buf_slice(&patch), e));
    agent_show_warnings(app->json ? NULL : yyjson_doc_get_root(described));
    return true;
}

static void add_indented(const char *label, struct slice text, struct buf *out)
{
    for (struct slice line; take_line(&text, &line); label = "")
        buf_printf(out, "%18s | %.*s\n", label, (int)line.n, line.p);
}

static void add_event(yyjson_val *event, bool is_brief, struct buf *out)
{
    size_t i, n;
    yyjson_val *message;
    buf_printf(out, "%6jd  %-10s  %s", (intmax_t)json_int(event, "seq"), json_text(event, "event"),
               json_text(event, "text"));
    buf_printf(out, json_text(event, "snapshot_id") ? " (snapshot %.8s)\n" : "\n",
               json_text(event, "snapshot_id"));
    if (is_brief)
        return;
    if (json_int(event, "kept"))
        buf_printf(out, "%18s | the first %d messages of the call before\n", "again",
                   (int)json_int(event, "kept"));
    yyjson_arr_foreach (yyjson_obj_get(event, "messages"), i, n, message)
        add_indented(json_text(message, "role"), json_slice(message, "content"), out);
    add_indented("reply", json_slice(event, "reply"), out);
    if (event_is(event, "check") || event_is(event, "approval") || json_text(event, "summary"))
        add_indented("", json_slice(event, json_text(event, "summary") ? "summary" : "detail"),
                     out);
}

static bool audit(struct app *app, struct err *e)
{
    SCOPED(object_close) struct object object = { 0 };
    SCOPED(json_free) yyjson_doc *journal = NULL;
    SCOPED(node_free) struct node result = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    bool is_brief = false;
    size_t i, n;
    yyjson_val *event;
    TRY(open_task(app,
                  (struct flag){ "brief", NULL,
                                 "One line for each event, without what the model saw",
                                 .present = &is_brief },
                  &object, &journal, e));
    if (app->json) {
        journal_write_audit(&object, yyjson_doc_get_root(journal), result);
        return out_json(result, true, e);
    }
    yyjson_arr_foreach (yyjson_doc_get_root(journal), i, n, event) {
        if (i)
            add_event(event, is_brief, &text);
        else
            buf_printf(&text, "Task %s in %s\n%s\n\nRECORD  EVENT\n", object.id.text,
                       json_text(event, "workspace"), json_text(event, "task"));
    }
    return out_text(buf_slice(&text), e);
}

static bool find(struct app *app, const char *prefix, struct lifecycle *out, struct err *e)
{
    return catalog_find(&app->vault, OBJECT_TASK, prefix, out, e);
}

static const struct kept tasks = { OBJECT_TASK, "ID", .find = find };

static bool retain(struct app *app, struct err *e)
{
    return kept_retain(app, &tasks, e);
}

static bool discard(struct app *app, struct err *e)
{
    return kept_cleanup(app, &tasks, unused_policy(), e);
}

static bool clean(struct app *app, struct err *e)
{
    SCOPED(buf_free) struct buf ids = { 0 };
    SCOPED(node_free) struct node result = node_new();
    struct node destroyed = put_array(result, "destroyed");
    TRY(app_begin(app,
                  &(struct usage){ "[ID]", 0, 1, (struct flag[]){ unused_policy(), { 0 } },
                                   .takes_json = true },
                  e) &&
        (app->argc || catalog_usable(&app->vault, OBJECT_TASK, &ids, e)));
    for (size_t i = 0; i < (app->argc ? 1 : BUF_COUNT(&ids, struct uuid)); i++) {
        SCOPED(lifecycle_free) struct lifecycle l = { 0 };
        TRY(find(app, app->argc ? app->argv[0] : BUF_ITEMS(&ids, struct uuid)[i].text, &l, e));
        if (!app->argc &&
            (l.held || yyjson_equals_str(yyjson_obj_get(l.facts, "outcome"), "unfinished")))
            continue;
        TRY(retention_cleanup(&app->vault, l.id.text, REASON_MANUAL, e));
        put_text(destroyed, NULL, l.id.text);
    }
    return app->json
               ? out_json(result, true, e)
               : out_format(e, "Tasks destroyed: %zu\n", yyjson_mut_arr_size(destroyed.value));
}

const struct command agent_commands[] = {
    { "run", "Have a model change a copy of a project, and export the patch", .run = agent_run },
    { "inspect", "Ask a question about a project", .run = agent_inspect },
    { "init", "Write a policy, with recipes for the project at hand", .run = agent_init },
    { "dry-run", "Send one fake action through the policy and the ledger", .run = agent_dry_run },
    { "sandbox-run", "Run one recipe in the sandbox, with no model", .run = agent_sandbox_run },
    { "list", "Show the tasks that are kept, newest first", .run = list },
    { "resume", "Go on with an interrupted task", .run = agent_resume },
    { "diff", "Print a task's patch", .run = diff },
    { "audit", "Show what a task's model saw, proposed and was allowed", .run = audit },
    { "retain", "Change how long a task is kept", .run = retain },
    { "discard", "Destroy a task, with a receipt", .run = discard },
    { "clean", "Destroy a task, or all that have ended", .run = clean },
    { 0 },
};
