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

/* `call` is NULL to leave the findings out. Two of them say no more than "Truncated". */
static void add_events(struct buf *out, yyjson_val *health, yyjson_val *call)
{
    size_t i, n, start = out->n;
    yyjson_val *item;
    yyjson_arr_foreach (yyjson_obj_get(health, "events"), i, n, item)
        add_cell(out, slice_of(yyjson_get_str(item)), " ");
    yyjson_arr_foreach (yyjson_obj_get(call, "findings"), i, n, item)
        if (!yyjson_equals_str(yyjson_obj_get(item, "kind"), "reply_cut") &&
            !yyjson_equals_str(yyjson_obj_get(item, "kind"), "input_dropped"))
            add_cell(out, json_slice(item, "kind"), " ");
    buf_add_text(out, json_bool(health, "truncation") ? "Truncated\n"
                      : out->n > start                ? "\n"
                                                      : "-\n");
}

static void add_count(struct buf *out, yyjson_val *object, const char *key, const char *after)
{
    if (yyjson_is_int(yyjson_obj_get(object, key)))
        buf_printf(out, "%" PRId64 "%s", json_int(object, key), after);
    else
        buf_printf(out, "-%s", after);
}

/* The provider's count, else the one from before the call, with a mark if that is an estimate. */
static void add_input(struct buf *out, yyjson_val *call, const char *after)
{
    yyjson_val *usage = yyjson_obj_get(call, "usage"), *parts = yyjson_obj_get(call, "composition");
    bool is_counted = yyjson_is_int(yyjson_obj_get(usage, "input_tokens"));
    if (!is_counted && yyjson_equals_str(yyjson_obj_get(parts, "token_source"), "estimate"))
        buf_add_text(out, "~");
    add_count(out,
              is_counted                  ? usage
              : json_text(call, "unread") ? NULL
                                          : parts,
              is_counted ? "input_tokens" : "total_tokens", after);
}

static void add_status(struct buf *out, yyjson_val *call, const char *after)
{
    add_cell(out, json_text(call, "status") ? json_slice(call, "status") : slice_of("unanswered"),
             "");
    if (json_int(call, "http_status") >= 300)
        buf_printf(out, ": HTTP %" PRId64, json_int(call, "http_status"));
    else if (json_text(call, "error"))
        buf_add_text(out, ": "), add_cell(out, json_slice(call, "error"), "");
    buf_add_text(out, after);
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
    add_input(rows, call, "\t");
    add_count(rows, yyjson_obj_get(call, "usage"), "cached_tokens", "\t");
    add_count(rows, yyjson_obj_get(call, "usage"), "output_tokens", "\t");
    add_status(rows, call, "\n");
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
    add_events(rows, yyjson_obj_get(call, "health"), call);
    return true;
}

static bool put_health(void *list, yyjson_val *call, struct err *e)
{
    (void)e;
    struct node row = put_object(*(struct node *)list, NULL);
    put_text(row, "snapshot_id", json_text(call, "snapshot_id"));
    put_text(row, "session", json_text(call, "session"));
    static const char *const keys[] = { "health", "bands", "findings", "cache_miss" };
    for (size_t i = 0; i < COUNT(keys); i++)
        put_copy(row, keys[i], yyjson_obj_get(call, keys[i]));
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

static void add_tokens(struct buf *rows, yyjson_val *call)
{
    static const char *const parts[][2] = { { "tool_tokens", " tools, " },
                                            { "image_tokens", " images, " } };
    yyjson_val *counts = yyjson_obj_get(call, "composition"),
               *usage = yyjson_obj_get(call, "usage");
    buf_add_text(rows, "Input\t");
    add_input(rows, call, " tokens");
    if (json_int(call, "context_window"))
        buf_printf(rows, " of %" PRId64, json_int(call, "context_window"));
    if (yyjson_is_int(yyjson_obj_get(usage, "cached_tokens")))
        buf_printf(rows, ", %" PRId64 " cached", json_int(usage, "cached_tokens"));
    buf_add_text(rows, yyjson_equals_str(yyjson_obj_get(counts, "token_source"), "estimate")
                           ? "; by estimate "
                           : ": ");
    add_count(rows, counts, "system_tokens", " system, ");
    for (size_t i = 0; i < COUNT(parts); i++)
        if (json_int(counts, parts[i][0]))
            add_count(rows, counts, parts[i][0], parts[i][1]);
    add_count(rows, counts, "message_tokens", " messages\nReply\t");
    add_status(rows, call, ", ");
    add_count(rows, usage, "output_tokens",
              json_text(call, "finish_reason") ? " tokens, " : " tokens");
    add_cell(rows, json_slice(call, "finish_reason"), "\n");
}

static void add_note(struct buf *rows, const char *label, yyjson_val *object, const char *key)
{
    if (!json_text(object, key))
        return;
    buf_printf(rows, "%s\t", label);
    add_cell(rows, json_slice(object, key), "\n");
}

static bool show(struct app *app, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(json_free) yyjson_doc *doc = NULL;
    SCOPED(buf_free) struct buf rows = { 0 };
    TRY(begin(app, "[CALL|SESSION]", 1, &records, e) &&
        calls_find(&records, operand(app, 0), &doc, e));
    yyjson_val *call = yyjson_doc_get_root(doc), *finding;
    SCOPED(node_free) struct node copy = node_copy_of(call);
    size_t i, n;
    if (app->json)
        return out_json(copy, true, e);
    buf_printf(&rows, "Call\t%s, record %" PRId64 ", %s\n", json_slice(call, "snapshot_id").p,
               json_int(call, "seq"), time_cell(json_text(call, "time")).text);
    add_note(&rows, "Session", call, "session");
    add_note(&rows, "Model", call, "model");
    add_note(&rows, "Recording", call, "recording");
    add_note(&rows, "Not read", call, "unread");
    add_note(&rows, "Also sees", call, "outside_context");
    add_tokens(&rows, call);
    for (const char *const *key = health_figures; *key; key++) {
        buf_printf(&rows, "%s\t", *key);
        add_figure(&rows, yyjson_obj_get(call, "health"), *key);
        buf_add_text(&rows, "\n");
    }
    buf_add_text(&rows, "Events\t");
    add_events(&rows, yyjson_obj_get(call, "health"), NULL);
    yyjson_arr_foreach (yyjson_obj_get(call, "findings"), i, n, finding)
        add_note(&rows, "Finding", finding, "text");
    add_note(&rows, "Cache miss", yyjson_obj_get(call, "cache_miss"), "text");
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
    { "replay", "Print a stored request, checked against the ledger",
      .run = command_context_replay },
    { "recordings", "List the proxy's runs, whose keys and content the vault has",
      .run = command_context_recordings },
    { "retain", "Change how long a recording is kept", .run = command_context_retain },
    { "cleanup", "Destroy a recording, with a receipt", .run = command_context_cleanup },
    { 0 },
};
