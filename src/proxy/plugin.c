/* The API as a plugin of evorule, by its contract 1.2. */
#include "proxy/api.h"

enum need { NO_SESSION, ANY_SESSION, ONE_SESSION };

static bool verify_chain(struct proxy *p, const char *session, struct node out, struct err *e)
{
    (void)session, (void)e;
    api_put_verdict(p, out);
    return true;
}

static const struct service {
    const char *name, *description;
    enum need need;
    bool (*run)(struct proxy *p, const char *session, struct node out, struct err *e);
} services[] = {
    { "context_session_health", "The health of a session's latest call, and what was found in all",
      ONE_SESSION, api_put_health },
    { "context_verify_chain", "Recomputes every hash of the ledger and checks its signature",
      NO_SESSION, verify_chain },
    { "context_reconcile", "Lists snapshots without observations, the reverse, and recorded gaps",
      ANY_SESSION, api_put_reconciliation },
};

bool plugin_services(struct request *r, struct err *e)
{
    (void)e;
    struct node list = put_array(r->reply, "services");
    for (const struct service *s = services; s < services + COUNT(services); s++) {
        struct node row = put_object(list, NULL);
        put_text(row, "name", s->name);
        put_text(row, "description", s->description);
        struct node schema = put_object(row, "parameters");
        put_text(schema, "type", "object");
        struct node properties = put_object(schema, "properties"),
                    required = put_array(schema, "required");
        if (s->need != NO_SESSION)
            put_lines(put_object(properties, "session_id"), "type", slice_of("string\ninteger"));
        if (s->need == ONE_SESSION)
            put_text(required, NULL, "session_id");
    }
    return true;
}

bool plugin_manifest(struct request *r, struct err *e)
{
    const struct proxy *p = r->context;
    put_text(r->reply, "id", "tacet");
    put_text(r->reply, "version", TACET_VERSION);
    put_format(r->reply, "base_url", "http://127.0.0.1:%d", *p->api_port);
    put_text(r->reply, "contract_version", "1.2");
    return plugin_services(r, e);
}

bool plugin_health(struct request *r, struct err *e)
{
    (void)e;
    put_text(r->reply, "status", "ok");
    return true;
}

bool plugin_call(struct request *r, struct err *e)
{
    SCOPED(buf_free) struct buf session = { 0 };
    for (const struct service *s = services; s < services + COUNT(services); s++) {
        if (strcmp(s->name, r->id) != 0)
            continue;
        TRY(api_read_session(r->json, &session, e));
        if (s->need == ONE_SESSION && !session.n)
            return fail_setup(e, "session_id is missing");
        return s->run(r->context, session.n ? buf_text(&session) : NULL, r->reply, e);
    }
    return fail_unknown(e, "there is no such service; see GET /services");
}
