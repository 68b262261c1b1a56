#include "cli/commands.h"
#include "cli/kept.h"
#include "cli/output.h"
#include "session/retained.h"
#include "session/summary.h"
#include "vault/catalog.h"

static const struct usage one_session = { "ID", 1, 1, .takes_json = true };

static bool list(struct app *app, struct err *e)
{
    SCOPED(node_free) struct node listing = node_new();
    struct node sessions = put_array(listing, "sessions");
    TRY(app_begin(app, &(struct usage){ .takes_json = true }, e) &&
        catalog_list(&app->vault, OBJECT_SESSION, sessions, e));
    return app->json
               ? out_json(listing, true, e)
               : kept_show_table(
                     sessions, OBJECT_SESSION, NULL,
                     "No session is retained. To keep one: tacet chat --mode standard --persistent",
                     e);
}

static bool show(struct app *app, struct err *e)
{
    SCOPED(retained_close) struct retained session = { 0 };
    SCOPED(node_free) struct node shown = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(app_begin(app, &one_session, e) && app_protect(app, e));
    bool whole = retained_read(&app->vault, app->argv[0], &session, e);
    if (!app->json) { /* The turns before a damaged one are still worth having. */
        transcript_add_text(&session.transcript, 0, &text);
        return out_text(buf_slice(&text), e) && whole;
    }
    TRY(whole);
    retained_write(&session, shown);
    return out_json(shown, true, e);
}

static bool report(struct app *app, struct err *e)
{
    SCOPED(node_free) struct node found = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(app_begin(app, &one_session, e) && retained_report(&app->vault, app->argv[0], &found, e));
    SCOPED(json_free) yyjson_doc *doc = node_freeze(found);
    summary_add(yyjson_doc_get_root(doc), &text);
    return app->json ? out_json(found, true, e) : out_text(buf_slice(&text), e);
}

static bool find(struct app *app, const char *prefix, struct lifecycle *out, struct err *e)
{
    return catalog_find(&app->vault, OBJECT_SESSION, prefix, out, e);
}

static const struct kept sessions = { OBJECT_SESSION, "ID", .find = find };

static bool retain(struct app *app, struct err *e)
{
    return kept_retain(app, &sessions, e);
}

static bool cleanup(struct app *app, struct err *e)
{
    return kept_cleanup(app, &sessions, (struct flag){ 0 }, e);
}

static bool reconcile(struct app *app, struct err *e)
{
    return kept_reconcile(app, &sessions, e);
}

const struct command session_commands[] = {
    { "list", "Show the retained sessions, newest first", .run = list },
    { "show", "Print a retained session's transcript", .run = show },
    { "report", "Show the privacy report of any session", .run = report },
    { "retain", "Change how long a session is kept", .run = retain },
    { "cleanup", "Destroy a session, with a receipt", .run = cleanup },
    { "reconcile", "Finish interrupted cleanups and remove orphans", .run = reconcile },
    { 0 },
};
