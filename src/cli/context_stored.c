/* What the proxy keeps in the vault: its recordings, and the content in them. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/kept.h"
#include "cli/output.h"
#include "context/calls.h"
#include "proxy/replay.h"
#include "vault/catalog.h"

bool command_context_replay(struct app *app, struct err *e)
{
    bool wants_reply = false;
    const struct flag flags[] = {
        { "reply", NULL, "Print the reply, and not the request", .present = &wants_reply }, { 0 }
    };
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(json_free) yyjson_doc *doc = NULL;
    SCOPED(replay_free) struct replay replay = { 0 };
    TRY(app_begin(app, &(struct usage){ "[CALL|SESSION]", 0, 1, .flags = flags }, e) &&
        app_protect(app, e) && records_open(&records, app->ledger.folder, e) &&
        calls_find(&records, app->argc ? app->argv[0] : NULL, &doc, e));
    yyjson_val *call = yyjson_doc_get_root(doc);
    TRY(replay_request(&replay, &app->vault, call, e) &&
        (!wants_reply || replay_reply(&replay, call, e)));
    TRY(out_text(buf_slice(wants_reply ? &replay.reply : &replay.request), e) &&
        (!isatty(STDOUT_FILENO) || out_text(slice_of("\n"), e)));
    tell(TONE_GOOD, "It matches the hashes of call %.8s.", json_slice(call, "snapshot_id").p);
    return true;
}

bool command_context_recordings(struct app *app, struct err *e)
{
    SCOPED(node_free) struct node listing = node_new();
    SCOPED(buf_free) struct buf rows = { 0 };
    struct node recordings = put_array(listing, "recordings");
    TRY(app_begin(app, &(struct usage){ .takes_json = true }, e) &&
        catalog_list(&app->vault, OBJECT_RECORDING, recordings, e));
    if (app->json)
        return out_json(listing, true, e);
    SCOPED(json_free) yyjson_doc *doc = node_freeze(recordings);
    size_t i, n;
    yyjson_val *recording;
    buf_add_text(&rows, "ID\tSTARTED\tHOLDS\tSTATE\tKEPT\n");
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, recording) {
        yyjson_val *lifecycle = yyjson_obj_get(recording, "lifecycle");
        buf_printf(&rows, "%.8s\t%s\t%s\t", json_text(recording, "recording_id"),
                   time_cell(json_text(recording, "started_at")).text,
                   json_bool(recording, "cleanup_successful") ? "nothing"
                   : json_bool(recording, "stores_content")   ? "key and content"
                                                              : "key");
        add_cell(&rows, json_slice(lifecycle, "state"), "\t");
        kept_add_until(&rows, lifecycle);
        buf_add_text(&rows, "\n");
    }
    if (!n)
        tell(TONE_PLAIN, "There is no recording. Each run of 'tacet proxy' makes one.");
    return !n || out_table(&rows, e);
}

static bool find(struct app *app, const char *prefix, struct lifecycle *out, struct err *e)
{
    return catalog_find(&app->vault, OBJECT_RECORDING, prefix, out, e);
}

static const struct kept recordings = { OBJECT_RECORDING, "RECORDING", .find = find };

bool command_context_retain(struct app *app, struct err *e)
{
    return kept_retain(app, &recordings, e);
}

bool command_context_cleanup(struct app *app, struct err *e)
{
    return kept_cleanup(app, &recordings, (struct flag){ 0 }, e);
}
