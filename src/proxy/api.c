#include "proxy/api.h"

#include "context/overview.h"
#include "ledger/search.h"
#include "ledger/verify.h"

enum { UNATTRIBUTED_RECORDS = 4000 };

static void flush(struct proxy *p)
{
    if (p->is_recording)
        recorder_flush(&p->recorder);
}

static bool open_records(struct proxy *p, struct records *records, struct err *e)
{
    flush(p);
    return records_open(records, p->vault->ledger->folder, e);
}

/* Sets `id` to the whole id of a session. */
static bool resolve(struct proxy *p, const struct records *records, const char *session,
                    struct buf *id, int64_t *first_seq, struct err *e)
{
    struct uuid named = { 0 };
    if (p->is_recording)
        named = recorder_session_id(&p->recorder, slice_of(session));
    const char *const whole[] = { named.text, session };
    for (size_t i = 0; i < COUNT(whole); i++) {
        TRY(directory_find(&p->directory, p->vault->ledger->folder, whole[i], first_seq, e));
        if (*first_seq) {
            buf_add_text(id, whole[i]);
            return true;
        }
    }
    return search_subject(records, session, id, first_seq, e);
}

static bool each_call(struct proxy *p, const char *session, call_visitor *visit, void *context,
                      struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf id = { 0 };
    int64_t first_seq;
    return open_records(p, &records, e) && resolve(p, &records, session, &id, &first_seq, e) &&
           calls_within(&records, (struct stretch){ buf_text(&id), first_seq, 0 }, visit, context,
                        e);
}

static bool sessions(struct request *r, struct err *e)
{
    struct proxy *p = r->context;
    flush(p);
    return directory_list(&p->directory, p->vault->ledger->folder, put_array(r->reply, "sessions"),
                          e);
}

static bool put_call(void *list, yyjson_val *call, struct err *e)
{
    (void)e;
    put_copy(*(struct node *)list, NULL, call);
    return true;
}

static bool snapshots(struct request *r, struct err *e)
{
    struct node list = put_array(r->reply, "snapshots");
    return each_call(r->context, r->id, put_call, &list, e);
}

bool api_put_health(struct proxy *p, const char *session, struct node out, struct err *e)
{
    struct node summary = overview_of_health(out);
    return each_call(p, session, overview_add_health, &summary, e);
}

static bool health(struct request *r, struct err *e)
{
    return api_put_health(r->context, r->id, r->reply, e);
}

static bool put_unattributed(void *list, yyjson_val *call, struct err *e)
{
    yyjson_val *binding = yyjson_obj_get(call, "session_binding");
    return (!yyjson_equals_str(binding, "none") && !yyjson_equals_str(binding, "history")) ||
           put_call(list, call, e);
}

static bool unattributed(struct request *r, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf last = { 0 };
    struct node list = put_array(r->reply, "snapshots");
    off_t start;
    TRY(open_records(r->context, &records, e) &&
        records_line_start(&records, records.end ? records.end - 1 : 0, &start, e) &&
        records_read(&records, start, records.end, &last, e));
    int64_t first_seq = line_seq(buf_slice(&last)) - UNATTRIBUTED_RECORDS + 1;
    put_int(r->reply, "from_seq", first_seq > 1 ? first_seq : 1);
    return calls_within(&records, (struct stretch){ NULL, first_seq, 0 }, put_unattributed, &list,
                        e);
}

static bool call(struct request *r, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(json_free) yyjson_doc *found = NULL;
    TRY(open_records(r->context, &records, e) && calls_find(&records, r->id, &found, e));
    node_free(&r->reply);
    r->reply = node_copy_of(yyjson_doc_get_root(found));
    return true;
}

static bool diff(struct request *r, struct err *e)
{
    struct pair {
        const char *from, *to;
    } ids = { 0 };
    static const struct field fields[] = { { FIELD(struct pair, from, FIELD_TEXT) },
                                           { FIELD(struct pair, to, FIELD_TEXT), .required = true },
                                           { 0 } };
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(json_free) yyjson_doc *from = NULL, *to = NULL;
    TRY(schema_read(fields, r->json, &ids, e) && open_records(r->context, &records, e) &&
        calls_find(&records, ids.to, &to, e) &&
        (ids.from ? calls_find(&records, ids.from, &from, e)
                  : calls_before(&records, yyjson_doc_get_root(to), &from, e)));
    calls_diff(yyjson_doc_get_root(from), yyjson_doc_get_root(to), r->reply);
    return true;
}

void api_put_verdict(struct proxy *p, struct node out)
{
    const struct trust nothing = { 0 };
    struct findings findings;
    struct err failure;
    flush(p);
    bool valid = verify_ledger(p->vault->ledger->folder, &nothing, &findings, &failure);
    findings_write(&findings, &nothing, valid ? NULL : &failure, out);
}

static bool verify(struct request *r, struct err *e)
{
    (void)e;
    api_put_verdict(r->context, r->reply);
    return true;
}

bool api_put_reconciliation(struct proxy *p, const char *session, struct node out, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(buf_free) struct buf id = { 0 };
    return open_records(p, &records, e) &&
           (!session || resolve(p, &records, session, &id, &(int64_t){ 0 }, e)) &&
           overview_reconcile(&records, session ? buf_text(&id) : NULL, out, e);
}

const struct route api_routes[] = {
    { "GET", "/api/context/sessions", BODY_NONE, sessions, 0 },
    { "GET", "/api/context/unattributed", BODY_NONE, unattributed, 0 },
    { "GET", "/api/context/calls/:id", BODY_NONE, call, 0 },
    { "POST", "/api/context/diff", BODY_JSON, diff, 0 },
    { "GET", "/api/context/verify", BODY_NONE, verify, 0 },
    { "GET", "/api/sessions/:id/context/snapshots", BODY_NONE, snapshots, 0 },
    { "GET", "/api/sessions/:id/context/health", BODY_NONE, health, 0 },
    { "GET", "/admin/bindings", BODY_NONE, api_bindings, 0 },
    { "POST", "/admin/bindings", BODY_JSON, api_bind, 0 },
    { "DELETE", "/admin/bindings/:id", BODY_NONE, api_unbind, 0 },
    { "GET", "/plugin.json", BODY_NONE, plugin_manifest, 0 },
    { "GET", "/health", BODY_NONE, plugin_health, 0 },
    { "GET", "/services", BODY_NONE, plugin_services, 0 },
    { "POST", "/services/:id", BODY_JSON, plugin_call, 0 },
    { 0 },
};
