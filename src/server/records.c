/* Reading the ledger: its checkpoint, its records a page at a time, receipts, and a check. */
#include "ledger/anchor.h"
#include "ledger/receipt.h"
#include "ledger/search.h"
#include "server/routes.h"

enum { USUAL_PAGE = 100, LARGEST_PAGE = 500 };

static struct ledger *ledger_of(const struct request *r)
{
    return ((struct server *)r->context)->vault->ledger;
}

static bool count_records(const struct records *records, int64_t *out, struct err *e)
{
    SCOPED(buf_free) struct buf line = { 0 };
    off_t start = 0;
    TRY(!records->end || (records_line_start(records, records->end - 1, &start, e) &&
                          records_read(records, start, records->end, &line, e)));
    *out = line.n ? line_seq(buf_slice(&line)) : 0;
    return !line.n || *out > 0 || fail(e, "the last record of the ledger is damaged");
}

bool route_ledger(struct request *r, struct err *e)
{
    const struct ledger *ledger = ledger_of(r);
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf note = { 0 }, key = { 0 };
    struct checkpoint checkpoint = { 0 };
    int64_t count;
    TRY(records_lock(&records, ledger->folder, false, e) && count_records(&records, &count, e) &&
        anchor_read(ledger->folder, ANCHOR_CHECKPOINT, &note, e) &&
        anchor_read(ledger->folder, ANCHOR_PUBLIC_KEY, &key, e) &&
        (!note.n || note_open(buf_slice(&note), NULL, &checkpoint, e)));
    put_int(r->reply, "records", count);
    put_int(r->reply, "checkpoint_size", checkpoint.size);
    put_text(r->reply, "checkpoint", note.n ? buf_text(&note) : NULL);
    put_null(r->reply, "public_key");
    if (key.n)
        put_slice(r->reply, "public_key", slice_trim(buf_slice(&key)));
    put_bool(r->reply, "has_checkpoint_hook", ledger->hook);
    return true;
}

struct selection {
    const char *type, *id;
    int64_t offset, limit;
};

/* A record that cannot be read takes its place in the page, so that those around it still show. */
static void put_record(struct cursor *cursor, int64_t seq, struct node rows)
{
    SCOPED(line_free) struct line line = { 0 };
    struct err e;
    if (cursor_seek(cursor, seq, &e) && line_parse(&line, cursor->line, &e) &&
        json_text(line.root, "type")) {
        put_copy(rows, NULL, line.root);
        return;
    }
    struct node row = put_object(rows, NULL);
    put_int(row, "seq", seq);
    put_text(row, "type", "unreadable");
}

bool route_ledger_records(struct request *r, struct err *e)
{
    static const struct field fields[] = {
        { FIELD(struct selection, type, FIELD_TEXT) },
        { FIELD(struct selection, id, FIELD_TEXT) },
        { FIELD(struct selection, offset, FIELD_INT), .max = INT64_MAX / 2 },
        { FIELD(struct selection, limit, FIELD_INT), .max = LARGEST_PAGE },
        { 0 },
    };
    struct selection want = { .limit = USUAL_PAGE };
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf seqs = { 0 };
    TRY(schema_read(fields, r->json, &want, e) && records_open(&records, ledger_of(r)->folder, e));
    bool is_filtered = want.type || want.id;
    int64_t total = 0;
    TRY(is_filtered
            ? search_records(&records,
                             &(struct search){ want.type, want.id, 0, record_collect, &seqs }, e)
            : count_records(&records, &total, e));
    total = is_filtered ? (int64_t)BUF_COUNT(&seqs, int64_t) : total;
    put_int(r->reply, "total", total);
    struct node rows = put_array(r->reply, "records");
    SCOPED(cursor_free) struct cursor cursor = { &records, .end = records.end };
    for (int64_t i = want.offset; i < total && i < want.offset + want.limit; i++)
        put_record(&cursor, is_filtered ? BUF_ITEMS(&seqs, int64_t)[i] : i + 1, rows);
    return true;
}

static bool collect_endings(void *seqs, yyjson_val *record, struct slice text, struct err *e)
{
    return !(line_is(text, "session_ended") || line_is(text, "deletion")) ||
           record_collect(seqs, record, text, e);
}

bool route_receipt(struct request *r, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf seqs = { 0 }, page = { 0 };
    SCOPED(node_free) struct node bundle = node_new();
    TRY(records_open(&records, ledger_of(r)->folder, e) &&
        search_records(&records, &(struct search){ NULL, r->id, 0, collect_endings, &seqs }, e));
    if (!seqs.n)
        return fail_unknown(e, "it has not ended or been destroyed, so there is no receipt yet");
    TRY(bundle_make(ledger_of(r), &seqs, slice_of(""), bundle, e) &&
        receipt_check(bundle, &page, e));
    put_node(r->reply, "receipt", bundle);
    put_text(r->reply, "page", page.n ? buf_text(&page) : NULL);
    return true;
}

struct held_elsewhere {
    const char *key, *checkpoint;
};

bool route_ledger_verify(struct request *r, struct err *e)
{
    static const struct field fields[] = {
        { FIELD(struct held_elsewhere, key, FIELD_TEXT) },
        { FIELD(struct held_elsewhere, checkpoint, FIELD_TEXT) },
        { 0 },
    };
    struct held_elsewhere held = { 0 };
    struct note_key key;
    struct findings findings;
    TRY(schema_read(fields, r->json, &held, e));
    if (held.key && !note_key_read(slice_of(held.key), &key, e))
        return fail_within(e, "the key") || fail_as_setup(e);
    const struct trust trust = { held.key ? &key : NULL, slice_of(held.checkpoint) };
    if (held.checkpoint && !note_open(trust.checkpoint, NULL, &(struct checkpoint){ 0 }, e))
        return fail_within(e, "the checkpoint") || fail_as_setup(e);
    bool valid = verify_ledger(ledger_of(r)->folder, &trust, &findings, e);
    findings_write(&findings, &trust, valid ? NULL : e, r->reply);
    return true;
}
