/* A port for each session, for clients that can be given a base URL but no header. */
#include "proxy/api.h"

enum { NAME_LIMIT = HTTP_ID_LIMIT - 1 };

static struct proxy *lock(struct proxy *p)
{
    pthread_mutex_lock(&p->lock);
    return p;
}

static void unlock(struct proxy **p)
{
    pthread_mutex_unlock(&(*p)->lock);
}

static void put_binding(struct port *port, struct node out)
{
    put_int(out, "port", port->number);
    put_text(out, "session_id", port->session);
    put_text(out, "session",
             recorder_session_id(&port->proxy->recorder, slice_of(port->session)).text);
    put_format(out, "base_url", "http://127.0.0.1:%d", port->number);
}

bool api_bindings(struct request *r, struct err *e)
{
    (void)e;
    SCOPED(unlock) struct proxy *p = lock(r->context);
    struct node list = put_array(r->reply, "bindings");
    struct port *port;
    for (port = LIST_FIRST(&p->ports); port; port = LIST_NEXT(port, link))
        if (port->session)
            put_binding(port, put_object(list, NULL));
    return true;
}

bool api_read_session(yyjson_val *object, struct buf *out, struct err *e)
{
    yyjson_val *given = yyjson_obj_get(object, "session_id");
    given = given && !yyjson_is_null(given) ? given : yyjson_obj_get(object, "session");
    if (!given || yyjson_is_null(given))
        return true;
    if (yyjson_is_uint(given))
        buf_printf(out, "%ju", (uintmax_t)yyjson_get_uint(given));
    else if (yyjson_is_str(given) && strlen(yyjson_get_str(given)) == yyjson_get_len(given))
        buf_add(out, slice_trim(slice_of(yyjson_get_str(given))));
    return (out->n && out->n <= NAME_LIMIT) ||
           fail_setup(e, "session_id must be a whole number, or text of 1 to %d bytes", NAME_LIMIT);
}

static bool open_port(struct proxy *p, int64_t wanted, const char *session, struct err *e)
{
    int number = wanted < 0 ? FIRST_BOUND_PORT : (int)wanted;
    while (!proxy_open(p, &number, session, e)) {
        TRY(errno == EADDRINUSE);
        e->cause = CAUSE_BUSY;
        TRY(wanted < 0 && ++number < FIRST_BOUND_PORT + 4 * MOST_PORTS);
    }
    return true;
}

bool api_bind(struct request *r, struct err *e)
{
    static const struct field fields[] = { { "port", FIELD_INT, .max = UINT16_MAX }, { 0 } };
    SCOPED(buf_free) struct buf session = { 0 };
    SCOPED(node_free) struct node rest = node_copy_of(r->json);
    yyjson_mut_obj_remove_key(rest.value, "session_id");
    yyjson_mut_obj_remove_key(rest.value, "session");
    SCOPED(json_free) yyjson_doc *options = node_freeze(rest);
    int64_t wanted = -1, count = 0;
    TRY(api_read_session(r->json, &session, e) &&
        schema_read(fields, yyjson_doc_get_root(options), &wanted, e));
    if (!session.n)
        return fail_setup(e, "session_id is missing");
    SCOPED(unlock) struct proxy *p = lock(r->context);
    struct port *port;
    for (port = LIST_FIRST(&p->ports); port; port = LIST_NEXT(port, link)) {
        count += port->session != NULL;
        if (port->session && !strcmp(port->session, buf_text(&session)))
            break;
    }
    if (port && wanted > 0 && wanted != port->number)
        return fail_busy(e, "that session has port %d already", port->number);
    if (!port && count == MOST_PORTS)
        return fail_busy(e, "there are %d bindings already", MOST_PORTS);
    TRY(port || open_port(p, wanted, buf_text(&session), e));
    put_binding(port ? port : LIST_FIRST(&p->ports), r->reply);
    return true;
}

bool api_unbind(struct request *r, struct err *e)
{
    SCOPED(unlock) struct proxy *p = lock(r->context);
    struct port *port;
    char *end;
    long number = strtol(r->id, &end, 10);
    for (port = LIST_FIRST(&p->ports); port; port = LIST_NEXT(port, link))
        if (port->session && port->number == number && !*end)
            break;
    if (!port)
        return fail_unknown(e, "no session is bound to that port");
    put_binding(port, r->reply);
    proxy_close(port);
    return true;
}
