/* Streams and refusals are written straight to the socket, and the connection then closes. The
 * library would keep a copy of a stream until its end, which is after the report's scan, and it
 * takes no reply in the middle of a body. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "http/exchange.h"
#include "os/guard.h"

/* A page runs the scripts and styles of this server, and reaches nothing else. */
static const char content_policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; "
                                     "img-src 'self'; font-src 'self'; connect-src 'self'; "
                                     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                     "require-trusted-types-for 'script'; trusted-types 'none'";

struct headers {
    struct header {
        const char *name, *value; /* it is left out if the value is NULL */
    } list[11];
};

static struct headers headers_of(const struct exchange *x, unsigned status, const char *type)
{
    return (struct headers){ {
        { "Content-Type", type },
        { "Cache-Control", "no-store" },
        { "X-Content-Type-Options", "nosniff" },
        { "Content-Security-Policy", content_policy },
        { "Cross-Origin-Opener-Policy", "same-origin" },
        { "Cross-Origin-Resource-Policy", "same-origin" },
        { "Referrer-Policy", "same-origin" },
        { "X-DNS-Prefetch-Control", "off" },
        { "Retry-After", status == MHD_HTTP_TOO_MANY_REQUESTS ? "5" : NULL },
        { "WWW-Authenticate", status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL },
        { "Allow", status == MHD_HTTP_METHOD_NOT_ALLOWED ? x->allowed : NULL },
    } };
}

/* All but the blank line that ends it. */
static void add_head(const struct exchange *x, unsigned status, const char *type, struct buf *out)
{
    const struct headers headers = headers_of(x, status, type);
    buf_printf(out, "HTTP/1.1 %u %s\r\nConnection: close\r\n", status,
               MHD_get_reason_phrase_for(status));
    for (const struct header *h = headers.list; h < headers.list + COUNT(headers.list); h++)
        if (h->value)
            buf_printf(out, "%s: %s\r\n", h->name, h->value);
}

unsigned http_status_of(const struct err *e)
{
    static const unsigned by_cause[] = { [CAUSE_UNKNOWN] = MHD_HTTP_NOT_FOUND,
                                         [CAUSE_GONE] = MHD_HTTP_GONE,
                                         [CAUSE_BUSY] = MHD_HTTP_CONFLICT };
    if (e->cause != CAUSE_OTHER)
        return by_cause[e->cause];
    return e->kind == FAILED_SETUP         ? MHD_HTTP_BAD_REQUEST
           : e->kind == FAILED_INTERRUPTED ? MHD_HTTP_SERVICE_UNAVAILABLE
                                           : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

/* Returns the status. */
static unsigned add_body(struct exchange *x, const char *path, bool done, struct buf *out)
{
    unsigned status = done                ? MHD_HTTP_OK
                      : x->request.status ? x->request.status
                                          : http_status_of(&x->failure);
    if (!done)
        x->listening->put_error(path, status, x->failure.text, x->request.reply);
    node_write(x->request.reply, false, out);
    buf_add_text(out, "\n");
    return status;
}

static enum MHD_Result queue(struct exchange *x, struct MHD_Connection *connection, unsigned status,
                             const char *type, struct MHD_Response *response)
{
    const struct headers headers = headers_of(x, status, type);
    for (const struct header *h = headers.list; h < headers.list + COUNT(headers.list); h++)
        if (h->value)
            MHD_add_response_header(response, h->name, h->value);
    enum MHD_Result queued = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

static bool accepts_gzip(struct MHD_Connection *connection)
{
    const char *list =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    const char *entry = list ? strcasestr(list, "gzip") : NULL;
    TRY(entry);
    const char *weight = memchr(entry, '=', strcspn(entry, ","));
    return !weight || strtod(weight + 1, NULL) > 0;
}

static enum MHD_Result reply_asset(struct exchange *x, struct MHD_Connection *connection)
{
    const struct asset *asset = x->request.asset;
    bool gzipped = accepts_gzip(connection);
    struct slice bytes = gzipped ? asset->gzipped : asset->plain;
    struct MHD_Response *response = must_have(
        MHD_create_response_from_buffer(bytes.n, (void *)bytes.p, MHD_RESPMEM_PERSISTENT));
    if (gzipped)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    return queue(x, connection, MHD_HTTP_OK, asset->type, response);
}

enum MHD_Result reply_whole(struct exchange *x, struct MHD_Connection *connection, const char *path,
                            bool done)
{
    if (done && x->request.asset)
        return reply_asset(x, connection);
    SCOPED(buf_free) struct buf text = { 0 };
    unsigned status = add_body(x, path, done, &text);
    return queue(x, connection, status, "application/json",
                 must_have(MHD_create_response_from_buffer(text.n, text.p, MHD_RESPMEM_MUST_COPY)));
}

void http_also_wake(struct request *request, int fd)
{
    epoll_ctl(request->wake, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static bool write_all(struct exchange *x, struct slice bytes, struct err *e)
{
    scrub_registers();
    while (bytes.n && !x->is_broken) {
        ssize_t n = send(x->socket, bytes.p, bytes.n, MSG_NOSIGNAL | MSG_DONTWAIT);
        struct pollfd fds[] = { { x->socket, POLLOUT, 0 }, { x->request.wake, POLLIN, 0 } };
        if (n >= 0)
            bytes = slice_from(bytes, (size_t)n);
        else
            x->is_broken = errno != EAGAIN || poll(fds, COUNT(fds), PATIENCE_SECONDS * 1000) <= 0 ||
                           !fds[0].revents;
    }
    return !x->is_broken || fail_interrupted(e);
}

void reply_refuse(struct exchange *x, const char *path)
{
    SCOPED(buf_free) struct buf text = { 0 }, out = { 0 };
    add_head(x, add_body(x, path, false, &text), "application/json", &out);
    buf_printf(&out, "Content-Length: %zu\r\n\r\n%s", text.n, buf_text(&text));
    (void)!write_all(x, buf_slice(&out), &(struct err){ 0 });
    shutdown(x->socket, SHUT_WR);
}

bool http_send(struct request *request, const char *content_type, struct slice bytes, struct err *e)
{
    struct exchange *x = (struct exchange *)request;
    SCOPED(buf_free) struct buf out = { 0 };
    if (!request->is_streaming) {
        add_head(x, MHD_HTTP_OK, content_type, &out);
        buf_add_text(&out, x->is_chunked ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n");
    }
    request->is_streaming = true;
    if (x->is_chunked)
        buf_printf(&out, "%zx\r\n", bytes.n);
    buf_add(&out, bytes);
    buf_add_text(&out, x->is_chunked ? "\r\n" : "");
    return write_all(x, buf_slice(&out), e);
}

bool http_send_event(struct request *request, struct node event, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    buf_add_text(&text, "data: ");
    node_write(event, false, &text);
    buf_add_text(&text, "\n\n");
    return http_send(request, "text/event-stream", buf_slice(&text), e);
}

bool http_send_half(struct request *request, struct node half, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    node_write_half(half, !request->is_streaming, &text);
    return http_send(request, "application/json", buf_slice(&text), e);
}

/* An empty chunk is the end. */
void reply_end_stream(struct exchange *x)
{
    (void)!http_send(&x->request, NULL, slice_of(""), &(struct err){ 0 });
}
