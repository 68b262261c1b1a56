#include <inttypes.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "context/calls.h"
#include "context/health.h"

static void add_figure(struct buf *out, yyjson_val *health, const char *key)
{
    const char *band = health_band(health, key);
    if (yyjson_is_int(yyjson_obj_get(health, key)))
        buf_printf(out, "%" PRId64 ".%" PRId64 "%%", json_int(health, key) / 100,
                   json_int(health, key) % 100 / 10);
    else
        buf_add_text(out, "-");
    if (band && strcmp(band, "healthy") != 0)
        buf_printf(out, " %s", band);
}

static void add_events(struct buf *out, yyjson_val *health)
{
    size_t i, n;
    yyjson_val *event;
    yyjson_arr_foreach (yyjson_obj_get(health, "events"), i, n, event)
        add_cell(out, slice_of(yyjson_get_str(event)), " ");
    buf_add_text(out, json_bool(health, "truncation") ? "Truncated\n" : n ? "\n" : "-\n");
}

static const char *status_of(yyjson_val *call)
{
    return json_text(call, "status") ? json_text(call, "status") : "unanswered";
}

static bool add_object(void *out, yyjson_val *call, struct err *e)
{
    SCOPED(node_free) struct node copy = node_copy_of(call);
    node_write(copy, false, out);
    buf_add_text(out, "\n");
    return out_when_full(out, e);
}

static bool add_call_row(void *rows, yyjson_val *call, struct err *e)
{
    (void)e;
    buf_printf(rows, "%.8s\t%.8s\t%s\t", json_slice(call, "snapshot_id").p,
               json_slice(call, "session").p, time_cell(json_text(call, "time")).text);
    add_cell(rows, json_slice(call, "model"), "\t");
    buf_printf(rows, "%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%s\n",
               json_int(yyjson_obj_get(call, "composition"), "total_tokens"),
               json_int(yyjson_obj_get(call, "usage"), "cached_tokens"),
               json_int(yyjson_obj_get(call, "usage"), "output_tokens"), status_of(call));
    return true;
}

static bool add_health_row(void *rows, yyjson_val *call, struct err *e)
{
    (void)e;
    buf_printf(rows, "%.8s\t%.8s\t", json_slice(call, "snapshot_id").p,
               json_slice(call, "session").p);
    for (const char *const *key = health_figures; *key; key++) {
        add_figure(rows, yyjson_obj_get(call, "health"), *key);
        buf_add_text(rows, "\t");
    }
    add_events(rows, yyjson_obj_get(call, "health"));
    return true;
}

static bool put_health(void *list, yyjson_val *call, struct err *e)
{
    (void)e;
    struct node row = put_object(*(struct node *)list, NULL);
    put_text(row, "snapshot_id", json_text(call, "snapshot_id"));
    put_text(row, "session", json_text(call, "session"));
    put_copy(row, "health", yyjson_obj_get(call, "health"));
    health_put_bands(yyjson_obj_get(call, "health"), put_object(row, "bands"));
    return true;
}

static bool begin(struct app *app, const char *operands, int most, struct records *records,
                  struct err *e)
{
    return app_begin(app, &(struct usage){ operands, 0, most, .takes_json = true }, e) &&
           records_open(records, app->ledger.folder, e);
}

static const char *operand(const struct app *app, int index)
{
    return index < app->argc ? app->argv[index] : NULL;
}

static bool tabulate(const struct app *app, const struct records *records, const char *heading,
                     bool (*add_row)(void *, yyjson_val *, struct err *), struct err *e)
{
    SCOPED(buf_free) struct buf rows = { 0 };
    buf_add_text(&rows, heading);
    TRY(calls_each(records, operand(app, 0), add_row, &rows, e));
    if (rows.n > strlen(heading))
        return out_table(&rows, e);
    tell(TONE_PLAIN, "No model call has been recorded.");
    return true;
}

static bool list(struct app *app, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(begin(app, "[SESSION]", 1, &records, e));
    if (app->json)
        return calls_each(&records, operand(app, 0), add_object, &text, e) &&
               out_text(buf_slice(&text), e);
    return tabulate(app, &records, "CALL\tSESSION\tTIME\tMODEL\tIN\tCACHED\tOUT\tSTATUS\n",
                    add_call_row, e);
}

static bool health(struct app *app, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(node_free) struct node result = node_new();
    struct node calls = put_array(result, "calls");
    TRY(begin(app, "[SESSION]", 1, &records, e));
    if (app->json)
        return calls_each(&records, operand(app, 0), put_health, &calls, e) &&
               out_json(result, true, e);
    return tabulate(app, &records,
                    "CALL\tSESSION\tPRESSURE\tCACHE HIT\tDRIFT\tREPETITION\tEVENTS\n",
                    add_health_row, e);
}

static void add_blocks(struct buf *rows, yyjson_val *blocks)
{
    size_t i, n;
    yyjson_val *block;
    yyjson_arr_foreach (blocks, i, n, block) {
        const char *change = json_text(block, "change");
        buf_printf(rows, "%s %" PRId64 "\t%s, %s, %.16s\n", change ? change : "Block",
                   (change ? json_int(block, "index") : (int64_t)i) + 1,
                   json_slice(block, "role").p, json_slice(block, "kind").p,
                   json_slice(block, "hash").p);
    }
}

static bool show(struct app *app, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(json_free) yyjson_doc *doc = NULL;
    SCOPED(buf_free) struct buf rows = { 0 };
    TRY(begin(app, "[CALL|SESSION]", 1, &records, e) &&
        calls_find(&records, operand(app, 0), &doc, e));
    yyjson_val *call = yyjson_doc_get_root(doc), *parts = yyjson_obj_get(call, "composition"),
               *usage = yyjson_obj_get(call, "usage");
    SCOPED(node_free) struct node copy = node_copy_of(call);
    if (app->json)
        return out_json(copy, true, e);
    buf_printf(&rows, "Call\t%s, record %" PRId64 ", %s\nSession\t%s\nModel\t",
               json_slice(call, "snapshot_id").p, json_int(call, "seq"),
               time_cell(json_text(call, "time")).text, json_slice(call, "session").p);
    add_cell(&rows, json_slice(call, "model"), "\n");
    buf_printf(&rows,
               "Input\t%" PRId64 " tokens of %" PRId64 ": %" PRId64 " system, %" PRId64
               " messages; %" PRId64 " cached\n",
               json_int(parts, "total_tokens"), json_int(call, "context_window"),
               json_int(parts, "system_tokens"), json_int(parts, "message_tokens"),
               json_int(usage, "cached_tokens"));
    buf_printf(&rows, "Reply\t%s, %" PRId64 " tokens, %s\n", status_of(call),
               json_int(usage, "output_tokens"), json_slice(call, "finish_reason").p);
    for (const char *const *key = health_figures; *key; key++) {
        buf_printf(&rows, "%s\t", *key);
        add_figure(&rows, yyjson_obj_get(call, "health"), *key);
        buf_add_text(&rows, "\n");
    }
    buf_add_text(&rows, "Events\t");
    add_events(&rows, yyjson_obj_get(call, "health"));
    add_blocks(&rows, yyjson_obj_get(call, "blocks"));
    return out_table(&rows, e);
}

static bool diff(struct app *app, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(json_free) yyjson_doc *from = NULL, *to = NULL;
    SCOPED(node_free) struct node changes = node_new();
    SCOPED(buf_free) struct buf rows = { 0 };
    TRY(begin(app, "[[EARLIER-CALL] CALL|SESSION]", 2, &records, e) &&
        calls_find(&records, operand(app, app->argc == 2), &to, e) &&
        (app->argc == 2 ? calls_find(&records, app->argv[0], &from, e)
                        : calls_before(&records, yyjson_doc_get_root(to), &from, e)));
    calls_diff(yyjson_doc_get_root(from), yyjson_doc_get_root(to), changes);
    if (app->json)
        return out_json(changes, true, e);
    SCOPED(json_free) yyjson_doc *doc = node_freeze(changes);
    yyjson_val *root = yyjson_doc_get_root(doc);
    buf_printf(&rows, "Calls\t%.8s to %.8s, %+" PRId64 " tokens\n", json_slice(root, "from").p,
               json_slice(root, "to").p, json_int(root, "token_change"));
    add_blocks(&rows, yyjson_obj_get(root, "blocks"));
    return out_table(&rows, e);
}

const struct command context_commands[] = {
    { "list", "List the model calls, oldest first", .run = list },
    { "show", "Show the shape of one call; the latest by default", .run = show },
    { "diff", "Show the blocks that changed between two calls", .run = diff },
    { "health", "Show each call's health figures", .run = health },
    { 0 },
};
