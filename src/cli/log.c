#include <inttypes.h>

#include "base/file.h"
#include "base/stamp.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "context/calls.h"
#include "ledger/hook.h"
#include "ledger/receipt.h"
#include "ledger/search.h"
#include "proxy/replay.h"

/* Ids are shown with eight digits, so a shorter number is never taken for one. */
enum { SHOWN_ID = 8 };

static void add_details(yyjson_val *record, struct buf *out)
{
    static const struct {
        const char *pointer, *unit;
    } details[] = {
        { "/security_mode", "" },
        { "/model", "" },
        { "/model_id", "" },
        { "/composition/total_tokens", " tokens in" },
        { "/status", "" },
        { "/error", "" },
        { "/reason", "" },
        { "/snapshots_lost", " calls lost" },
        { "/usage/output_tokens", " tokens out" },
        { "/report/verdict", "" },
        { "/operation", "" },
        { "/state", "" },
        { "/cleanup_reason", "" },
        { "/gate", "" },
        { "/action", "" },
        { "/objects", " objects" },
    };
    const char *comma = "  ";
    for (size_t i = 0; i < COUNT(details); i++) {
        yyjson_val *value = yyjson_ptr_get(record, details[i].pointer);
        if (yyjson_is_int(value))
            buf_printf(out, "%s%" PRId64 "%s", comma, yyjson_get_sint(value), details[i].unit);
        else if (yyjson_is_str(value))
            buf_add_text(out, comma), add_cell(out, slice_of(yyjson_get_str(value)), "");
        else
            continue;
        comma = ", ";
    }
}

static bool add_line(void *out, yyjson_val *record, struct slice text, struct err *e)
{
    (void)record;
    buf_add(out, text);
    buf_add_text(out, "\n");
    return out_when_full(out, e);
}

static bool add_row(void *out, yyjson_val *record, struct slice text, struct err *e)
{
    (void)text;
    buf_printf(out, "%6" PRId64 "  %s  %-8.8s  %-15s", json_int(record, "seq"),
               time_cell(timestamp_of(json_int(record, "time_ms")).text).text,
               record_subject(record), json_slice(record, "type").p);
    add_details(record, out);
    buf_add_text(out, "\n");
    return out_when_full(out, e);
}

static bool show(struct app *app, struct err *e)
{
    const char *from = NULL;
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(records_close) struct records records = { 0 };
    struct search search = { .context = &text };
    const struct flag flags[] = {
        { "type", "TYPE", "Only records of this type", .value = &search.type },
        { "from", "SEQ", "Start at this record", .value = &from },
        { 0 },
    };
    TRY(app_begin(app, &(struct usage){ "[ID]", 0, 1, flags, .takes_json = true }, e) &&
        flag_int("--from", from, 1, INT64_MAX, &search.from_seq, e) &&
        records_open(&records, app->ledger.folder, e));
    search.subject = app->argc ? app->argv[0] : NULL;
    search.visit = app->json ? add_line : add_row;
    if (!records.end && !app->json)
        tell(TONE_PLAIN, "The ledger is empty.");
    bool read = search_records(&records, &search, e);
    return out_text(buf_slice(&text), read ? e : &(struct err){ 0 }) && read;
}

static void add_call(yyjson_val *call, struct buf *seqs)
{
    const int64_t seq = json_int(call, "seq"), answer = json_int(call, "observation_seq");
    BUF_PUSH(seqs, seq);
    if (answer)
        BUF_PUSH(seqs, answer);
}

static bool choose_call(const struct records *records, const char *id, struct buf *seqs)
{
    SCOPED(json_free) yyjson_doc *call = NULL;
    TRY(calls_find(records, id, &call, &(struct err){ 0 }));
    add_call(yyjson_doc_get_root(call), seqs);
    return true;
}

static bool choose(const struct records *records, const char *operand, struct buf *seqs,
                   struct err *e)
{
    size_t n = strlen(operand), digits = strspn(operand, "0123456789");
    bool is_range = digits && digits + 2 < n && !strncmp(operand + digits, "..", 2);
    if (!is_range && (!n || digits < n || n >= SHOWN_ID))
        return search_records(records, &(struct search){ NULL, operand, 0, record_collect, seqs },
                              e) ||
               (n && e->cause == CAUSE_UNKNOWN && choose_call(records, operand, seqs));
    SCOPED(buf_free) struct buf line = { 0 };
    int64_t first = strtoll(operand, NULL, 10), last = first;
    TRY(!is_range ||
        flag_int("the end of a range", operand + digits + 2, first, INT64_MAX, &last, e));
    if (!records_fetch(records, first, &line, e) || !records_fetch(records, last, &line, e))
        return fail_as_setup(e);
    for (int64_t seq = first; seq <= last; seq++)
        BUF_PUSH(seqs, seq);
    return true;
}

/* A number is the seq of a snapshot, as it is without --disclose. */
static bool find_call(const struct records *records, const char *operand, yyjson_doc **out,
                      struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(line_free) struct line line = { 0 };
    size_t n = strlen(operand);
    if (!n || n >= SHOWN_ID || strspn(operand, "0123456789") < n)
        return calls_find(records, n ? operand : "-", out, e);
    if (!records_fetch(records, strtoll(operand, NULL, 10), &text, e))
        return fail_as_setup(e);
    TRY(line_parse(&line, buf_slice(&text), e));
    return json_text(line.root, "snapshot_id")
               ? calls_find(records, json_text(line.root, "snapshot_id"), out, e)
               : fail_setup(e, "record %s is no snapshot", operand);
}

static bool disclose(struct app *app, const struct records *records, const char *operand,
                     struct buf *seqs, struct node disclosures, struct err *e)
{
    SCOPED(json_free) yyjson_doc *doc = NULL;
    SCOPED(replay_free) struct replay replay = { 0 };
    TRY(find_call(records, operand, &doc, e));
    yyjson_val *call = yyjson_doc_get_root(doc);
    TRY(replay_request(&replay, &app->vault, call, e) &&
        (!json_text(call, "reply_hash") || replay_reply(&replay, call, e)));
    replay_disclose(&replay, call, disclosures);
    add_call(call, seqs);
    return true;
}

static bool check_size(struct node bundle, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    node_write(bundle, true, &text);
    return text.n < BUNDLE_LIMIT ||
           fail(e, "the bundle would be larger than the limit of %s; disclose fewer calls",
                size_text(BUNDLE_LIMIT).text);
}

static bool prove(struct app *app, struct err *e)
{
    const char *output = NULL, *against = NULL;
    bool discloses = false;
    const struct flag flags[] = {
        { "output", "FILE", "Write the bundle there, with a page if it is a receipt",
          .value = &output },
        { "checkpoint", "FILE", "Prove against this earlier checkpoint", .value = &against },
        { "disclose", NULL, "Add the stored text of the calls that are named",
          .present = &discloses },
        { 0 },
    };
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf seqs = { 0 }, checkpoint = { 0 }, page = { 0 };
    SCOPED(node_free) struct node bundle = node_new();
    TRY(app_begin(
            app,
            &(struct usage){ "ID|SEQ|FIRST..LAST ...", 1, INT32_MAX, flags, .takes_json = true },
            e) &&
        log_read_checkpoint(against, &checkpoint, e) &&
        records_open(&records, app->ledger.folder, e));
    if (discloses && app->argc > MOST_DISCLOSURES)
        return fail_setup(e, "a bundle discloses at most %d calls", MOST_DISCLOSURES);
    TRY(!discloses || app_protect(app, e));
    struct node disclosures = discloses ? put_array(bundle, "disclosures") : bundle;
    for (int i = 0; i < app->argc; i++)
        TRY(discloses ? disclose(app, &records, app->argv[i], &seqs, disclosures, e)
                      : choose(&records, app->argv[i], &seqs, e));
    TRY(bundle_make(&app->ledger, &seqs, buf_slice(&checkpoint), bundle, e) &&
        (!discloses || check_size(bundle, e)));
    return output ? receipt_save(bundle, output, &page, e) : out_json(bundle, true, e);
}

static bool key(struct app *app, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(node_free) struct node object = node_new();
    struct note_key public;
    TRY(app_begin(app, &(struct usage){ .takes_json = true }, e) &&
        records_lock(&records, app->ledger.folder, true, e) &&
        anchor_key(app->ledger.folder, &public, e));
    note_key_write(&public, &text);
    put_slice(object, "public_key", buf_slice(&text));
    return app->json ? out_json(object, true, e) : out_format(e, "%s\n", buf_text(&text));
}

static bool checkpoint(struct app *app, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(anchor_free) struct anchor anchor = { 0 };
    TRY(app_begin(app, &(struct usage){ 0 }, e) &&
        records_lock(&records, app->ledger.folder, true, e) &&
        anchor_sign(app->ledger.folder, &records, false, &anchor, e));
    records_close(&records);
    if (!anchor.note.n)
        return fail(e, "the ledger is empty, so there is nothing to sign");
    return out_text(buf_slice(&anchor.note), e) && hook_run(app->ledger.hook, &anchor, e);
}

const struct command log_commands[] = {
    { "show", "Print the records, oldest first", .run = show },
    { "verify", "Check the ledger, a copy of one, or a bundle", .run = command_log_verify },
    { "prove", "Write a bundle that proves some records to someone else", .run = prove },
    { "export", "Print the model calls as OpenTelemetry spans", .run = command_log_export },
    { "key", "Print the public key", .run = key },
    { "checkpoint", "Print a signed checkpoint, to keep elsewhere", .run = checkpoint },
    { 0 },
};
