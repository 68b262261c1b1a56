#include "proxy/head.h"

#include "http/access.h"

enum { HOST, ORIGIN, TOKEN, CHECKED };

static bool name_ends(struct slice name, const char *ending)
{
    size_t n = strlen(ending);
    TRY(name.n >= n);
    for (size_t i = 0; i < n; i++) {
        uint8_t c = name.p[name.n - n + i];
        TRY((c == '_' ? '-' : c | 0x20) == ending[i]);
    }
    return true;
}

/* As Claude Code, Codex and the gateways send them. */
static bool is_clients_session(struct slice name)
{
    return name_ends(name, "session-id") || name_ends(name, "conversation-id") ||
           name_ends(name, "session-affinity");
}

static bool check_access(const struct port *port, bool is_own_user, struct slice headers,
                         unsigned *status, struct err *e)
{
    static const char *const names[CHECKED] = { "Host", "Origin", TOKEN_HEADER };
    char *values[CHECKED] = { 0 };
    bool is_sound = true;
    for (struct header h; is_sound && wire_next_header(&headers, &h);) {
        is_sound = h.name.n;
        for (int i = 0; i < CHECKED && is_sound; i++)
            if (header_is(&h, names[i]) && (is_sound = !values[i]))
                values[i] = must_have(strndup((const char *)h.value.p, h.value.n));
    }
    const struct caller caller = { is_own_user, values[HOST], values[ORIGIN], values[TOKEN],
                                   TOKEN_HEADER };
    *status = HTTP_STATUS_BAD_REQUEST;
    bool may_pass = is_sound ? access_check(&caller, port->proxy->token, status, e)
                             : fail(e, "a header is malformed, or is there twice");
    for (int i = 0; i < CHECKED; i++)
        free(values[i]);
    return may_pass;
}

static void pass_headers(const struct port *port, struct slice headers, struct passage *out,
                         struct buf *head)
{
    struct slice ours = { 0 }, evorules = { 0 }, clients = { 0 };
    struct header h;
    while (wire_next_header(&headers, &h)) {
        if (header_is(&h, "Host")) {
            buf_add(head, h.name);
            buf_add_text(head, ": ");
            buf_add_text(head, out->upstream->url.authority);
            buf_add_text(head, "\r\n");
        } else if (header_is(&h, "X-Tacet-Session")) {
            ours = h.value;
        } else if (header_is(&h, "X-Evorule-Session")) {
            evorules = h.value;
        } else if (!header_is(&h, TOKEN_HEADER)) {
            clients = !clients.n && is_clients_session(h.name) ? h.value : clients;
            out->expects_continue |= header_is(&h, "Expect");
            buf_add(head, h.line);
        }
    }
    buf_add(head, h.line);
    ours = ours.n ? ours : evorules;
    out->session_name = ours.n ? ours : clients.n ? clients : slice_of(port->session);
    out->binding = ours.n ? "header" : clients.n ? "client" : port->session ? "port" : NULL;
}

bool head_pass(const struct port *port, bool is_own_user, const struct wire *request,
               struct passage *out, struct buf *head, unsigned *status, struct err *e)
{
    const struct slice space = slice_of(" ");
    struct slice headers, line = wire_first_line(request, &headers);
    struct slice method = { line.p, slice_find(line, space) + 1 };
    struct slice target = slice_from(line, method.n);
    target.n = slice_find(target, space);
    struct slice version = slice_from(line, method.n + target.n);
    *out = (struct passage){ 0 };
    TRY(check_access(port, is_own_user, headers, status, e));
    *status = HTTP_STATUS_BAD_REQUEST;
    if (!slice_starts(target, slice_of("/")) || !version.n)
        return fail(e, "give the proxy's address as the client's base URL, not as its HTTP proxy");
    *status = HTTP_STATUS_NOT_FOUND;
    if (!(out->upstream = upstreams_route(&port->proxy->upstreams, &target)))
        return fail(e, "the path starts with no upstream's name, such as /openai, /anthropic, "
                       "/gemini, /deepseek or /ollama");
    buf_add(head, method);
    size_t start = head->n;
    upstream_add_target(out->upstream, target, head);
    struct slice path = slice_from(buf_slice(head), start);
    path.n = slice_find(path, slice_of("?"));
    if (request->parser.method == HTTP_POST)
        out->endpoint = endpoint_of(path);
    buf_add(head, version);
    pass_headers(port, headers, out, head);
    return true;
}

void head_add_failure(enum protocol protocol, unsigned status, const char *message, struct buf *out)
{
    SCOPED(node_free) struct node body = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(free_scoped) char *signed_message = text_format("tacet proxy: %s", message);
    if (protocol_is_ollama(protocol)) {
        put_text(body, "error", signed_message);
    } else {
        put_text(body, "type", "error");
        struct node error = put_object(body, "error");
        put_text(error, "type", "tacet_proxy_error");
        put_text(error, "message", signed_message);
        put_int(error, "code", status);
    }
    node_write(body, false, &text);
    buf_printf(out,
               "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
               "X-Content-Type-Options: nosniff\r\nContent-Length: %zu\r\n\r\n%s\n",
               status, http_status_str((enum http_status)status), text.n + 1, buf_text(&text));
}
