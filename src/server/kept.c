/* Retained sessions, and what they have in common with corpora. A route's variant is the kind. */
#include "ledger/receipt.h"
#include "server/chats.h"
#include "server/routes.h"
#include "server/shelf.h"
#include "vault/catalog.h"

bool route_session_list(struct request *r, struct err *e)
{
    return catalog_list(((struct server *)r->context)->vault, OBJECT_SESSION,
                        put_array(r->reply, "sessions"), e);
}

bool route_session_report(struct request *r, struct err *e)
{
    SCOPED(node_free) struct node report = { 0 };
    TRY(retained_report(((struct server *)r->context)->vault, r->id, &report, e));
    put_members(r->reply, report);
    return true;
}

static bool write_transcript(struct request *r, struct node out, struct err *e)
{
    SCOPED(retained_close) struct retained session = { 0 };
    TRY(retained_read(((struct server *)r->context)->vault, r->id, &session, e));
    retained_write(&session, out);
    return true;
}

bool route_session_transcript(struct request *r, struct err *e)
{
    return routes_send_content(r, write_transcript, e);
}

struct target {
    struct server *server;
    enum object_kind kind;
    struct uuid id;
    bool is_shelved;
};

static bool find(struct request *r, struct target *t, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    *t = (struct target){ r->context, .kind = (enum object_kind)r->route->variant };
    t->is_shelved = t->kind == OBJECT_CORPUS && shelf_find(t->server, r->id, &t->id);
    TRY(t->is_shelved || catalog_find(t->server->vault, t->kind, r->id, &l, e));
    t->id = t->is_shelved ? t->id : l.id;
    return true;
}

static bool reply(struct request *r, const struct target *t, const char *message, struct err *e)
{
    put_text(r->reply, "message", message);
    return t->is_shelved
               ? shelf_retain(t->server, t->id.text, NULL, r->reply, e)
               : catalog_outcome(t->server->vault, t->kind, t->id.text, message, r->reply, e);
}

bool route_retention(struct request *r, struct err *e)
{
    static const struct field fields[] = {
        { "retention_policy", FIELD_CHOICE, offsetof(struct retention, policy), true,
          .choices = retention_policy_names },
        { "retain_for_minutes", FIELD_INT, offsetof(struct retention, minutes),
          .max = MOST_RETAINED_MINUTES },
        { 0 },
    };
    struct retention retention = { 0 };
    struct target t;
    return schema_read(fields, r->json, &retention, e) && find(r, &t, e) &&
           (t.is_shelved ? shelf_retain(t.server, t.id.text, &retention, r->reply, e)
                         : retention_set(t.server->vault, t.id.text, retention, e)) &&
           reply(r, &t, "its retention was changed", e);
}

static bool clean_stored(const struct target *t, int64_t *ledger_seq, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    bool cleaned = retention_cleanup(t->server->vault, t->id.text, REASON_MANUAL, e);
    chats_end_all(t->server, t->id.text,
                  t->kind == OBJECT_CORPUS ? "its corpus was cleaned up" : "it was cleaned up");
    TRY(cleaned && catalog_find(t->server->vault, t->kind, t->id.text, &l, e));
    *ledger_seq = l.ledger_seq;
    return true;
}

bool route_cleanup(struct request *r, struct err *e)
{
    static const struct field fields[] = { { "with_sessions", .type = FIELD_BOOL }, { 0 } };
    SCOPED(buf_free) struct buf seqs = { 0 }, quoting = { 0 };
    bool with_sessions = false;
    struct target t;
    int64_t seq = 0;
    TRY(schema_read(fields, r->json, &with_sessions, e) && find(r, &t, e) &&
        (t.is_shelved ? shelf_cleanup(t.server, t.id.text, REASON_MANUAL, &seq, e)
                      : clean_stored(&t, &seq, e)) &&
        reply(r, &t, "it was destroyed", e));
    BUF_PUSH(&seqs, seq);
    TRY(t.kind != OBJECT_CORPUS ||
        (retained_quoting(t.server->vault, t.id.text, &quoting, e) &&
         retained_settle_quoting(t.server->vault, &quoting, with_sessions, r->reply, e)));
    return bundle_make(t.server->vault->ledger, &seqs, slice_of(""),
                       put_object(r->reply, "receipt"), e);
}

bool route_reconcile(struct request *r, struct err *e)
{
    SCOPED(tallies_free) struct tallies tallies = { 0 };
    struct target t;
    return find(r, &t, e) && retention_reconcile(t.server->vault, t.id.text, &tallies, e) &&
           reply(r, &t, "it was reconciled", e);
}
