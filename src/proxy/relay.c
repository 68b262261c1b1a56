#include "proxy/relay.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/text.h"
#include "os/guard.h"
#include "proxy/head.h"
#include "proxy/link.h"

enum { BUFFER = 16 << 10, WITH_THE_HEAD = 8 << 10 };
enum { HEAD_MS = 30000, IDLE_MS = 600000, DRAIN_MS = 5000, CONNECT_SECONDS = 30 };
enum { IN_PLACE = 256 << 10, QUICK_REPLY_MS = 5 };

/* One direction. */
struct flow {
    struct wire wire;
    struct buf buffer;   /* `n` is the most that it has held */
    struct buf staging;  /* for a head that is not sent from the buffer */
    struct slice unread; /* received, and not followed yet */
    struct slice unsent; /* followed, and not passed on yet */
};

struct relay {
    const struct port *port;
    struct recorder *recorder;
    bool is_own_user;
    struct link client, link;
    const struct upstream *linked_to;
    struct flow up, down;

    struct call_state {
        struct passage passage;
        struct tap *tap;
        int64_t started_us;
        int64_t nudge_at_us; /* 0 unless the recorder is yet to be told of a half */
        bool has_asked, has_replied, is_deaf; /* the last: the upstream takes no more */
        const char *failure;                  /* in the ledger's words */
        bool was_cancelled;
        unsigned status; /* to tell the client of it */
        struct err e;
    } call;
};

static bool cancel(struct relay *r, const char *why)
{
    r->call.failure = why;
    r->call.was_cancelled = true;
    return false;
}

static bool upstream_failed(struct relay *r, const char *why, const char *what_it_did)
{
    r->call.failure = why;
    r->call.status = strcmp(why, "timeout") ? HTTP_STATUS_BAD_GATEWAY : HTTP_STATUS_GATEWAY_TIMEOUT;
    return what_it_did && fail(&r->call.e, "%s %s", r->linked_to->url.authority, what_it_did);
}

static ssize_t receive(struct link *from, struct flow *f)
{
    if (!f->buffer.p)
        buf_room(&f->buffer, BUFFER);
    ssize_t n = link_read(from, f->buffer.p, BUFFER);
    f->unread = (struct slice){ f->buffer.p, n > 0 ? (size_t)n : 0 };
    f->buffer.n = f->unread.n > f->buffer.n ? f->unread.n : f->buffer.n;
    return n;
}

/* 0 once all is sent. */
static ssize_t send_on(struct link *to, struct flow *f)
{
    while (f->unsent.n) {
        ssize_t n = link_write(to, f->unsent);
        if (n < 0)
            return n;
        f->unsent = slice_from(f->unsent, (size_t)n);
    }
    return 0;
}

enum { STOP, CLIENT, UPSTREAM, WATCHED };

/* False if the time is up, or the port is closing, which sets `fds[STOP].revents`. */
static bool wait_on(const struct relay *r, int client_events, int upstream_events, int64_t ms,
                    struct pollfd fds[WATCHED])
{
    fds[STOP] = (struct pollfd){ r->port->stop, POLLIN, 0 };
    fds[CLIENT] = (struct pollfd){ r->client.fd, (short)client_events, 0 };
    fds[UPSTREAM] = (struct pollfd){ upstream_events ? r->link.fd : -1, (short)upstream_events, 0 };
    scrub_registers();
    return poll(fds, WATCHED, (int)ms) > 0 && !fds[STOP].revents;
}

static bool read_head(struct relay *r)
{
    struct pollfd fds[WATCHED];
    for (struct flow *f = &r->up; !f->wire.has_head;) {
        if (f->unread.n && !wire_feed(&f->wire, &f->unread, &(struct slice){ 0 })) {
            bool is_long = f->wire.head.n > HEAD_LIMIT;
            r->call.status =
                is_long ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE : HTTP_STATUS_BAD_REQUEST;
            return is_long ? fail(&r->call.e, "the headers are larger than the limit of %s",
                                  size_text(HEAD_LIMIT).text)
                           : fail(&r->call.e, "the request is not HTTP/1");
        }
        if (f->wire.has_head)
            break;
        TRY(wait_on(r, POLLIN, POLLIN, f->wire.head.n || !r->linked_to ? HEAD_MS : IDLE_MS, fds));
        if (fds[UPSTREAM].revents && receive(&r->link, &r->down) != LINK_AGAIN)
            link_close(&r->link);
        ssize_t n = fds[CLIENT].revents ? receive(&r->client, f) : LINK_AGAIN;
        TRY(n > 0 || n == LINK_AGAIN);
    }
    return true;
}

static void begin_tap(struct relay *r)
{
    const struct passage *p = &r->call.passage;
    if (!p->endpoint.protocol || !recorder_admit(r->recorder, r->up.wire.length))
        return;
    struct tap *t = r->call.tap = tap_new(p->endpoint, p->upstream->name);
    if ((t->binding = p->binding))
        buf_add(&t->session_name, p->session_name);
    r->up.wire.copy = &t->halves[HALF_REQUEST].copy;
    copy_begin(r->up.wire.copy, wire_header(&r->up.wire, "Content-Encoding"), r->up.wire.length);
}

static void hand_over_request(struct relay *r)
{
    if (!r->call.tap || r->call.has_asked)
        return;
    if (!r->up.wire.is_done)
        r->up.wire.copy->unread = "incomplete";
    r->up.wire.copy = NULL;
    r->call.has_asked = true;
    r->call.nudge_at_us = monotonic_us() + QUICK_REPLY_MS * 1000LL;
    recorder_take(r->recorder, r->call.tap, HALF_REQUEST);
}

static void end_tap(struct relay *r)
{
    struct call_state *c = &r->call;
    if (!c->tap)
        return;
    hand_over_request(r);
    c->tap->failure = c->failure;
    c->tap->was_cancelled = c->was_cancelled;
    c->tap->total_us = monotonic_us() - c->started_us;
    recorder_take(r->recorder, c->tap, HALF_REPLY);
    r->down.wire.copy = NULL;
    c->tap = NULL;
    c->nudge_at_us = monotonic_us() + QUICK_REPLY_MS * 1000LL;
}

static bool connect_upstream(struct relay *r)
{
    const struct pollfd wake[] = { { r->port->stop, POLLIN, 0 }, { r->client.fd, POLLRDHUP, 0 } };
    int64_t patience = r->port->proxy->config->proxy.proxy_timeout_seconds;
    const char *why;
    if (r->link.fd >= 0 && r->linked_to == r->call.passage.upstream)
        return true;
    link_close(&r->link);
    r->linked_to = r->call.passage.upstream;
    if (link_open(&r->link, &r->linked_to->url,
                  patience < CONNECT_SECONDS ? (int)patience : CONNECT_SECONDS, wake, &why,
                  &r->call.e))
        return true;
    return r->call.e.kind == FAILED_INTERRUPTED ? cancel(r, "client_left")
                                                : upstream_failed(r, why, NULL);
}

static bool follow_request(struct relay *r, struct slice *in, struct slice *taken)
{
    if (wire_feed(&r->up.wire, in, taken))
        return true;
    r->call.failure = "bad_request";
    r->call.status = HTTP_STATUS_BAD_REQUEST;
    return fail(&r->call.e, "the request's chunks are malformed");
}

/* The head and the start of the body go in one write. */
static bool stage_request(struct relay *r)
{
    struct flow *f = &r->up;
    struct slice start = { f->unread.p, f->unread.n <= WITH_THE_HEAD ? f->unread.n : 0 }, taken;
    TRY(follow_request(r, &start, &taken));
    buf_add(&f->staging, taken);
    f->unread = slice_from(f->unread, taken.n);
    f->unsent = buf_slice(&f->staging);
    return true;
}

static bool wants_request(const struct relay *r)
{
    return !r->up.wire.is_done || r->up.wire.is_tunnel;
}

/* A body of known length is received into its copy, and sent on from there. */
static ssize_t receive_body(struct relay *r)
{
    struct flow *f = &r->up;
    struct copy *copy = f->wire.copy;
    if (!copy || copy->unread || f->wire.length <= copy->bytes.n)
        return receive(&r->client, f);
    size_t left = f->wire.length - copy->bytes.n;
    uint8_t *place = buf_room(&copy->bytes, left);
    ssize_t n = link_read(&r->client, place, left < IN_PLACE ? left : IN_PLACE);
    f->unread = (struct slice){ place, n > 0 ? (size_t)n : 0 };
    return n;
}

/* Each moves what it can without waiting. An upstream that takes no more may still have replied. */
static bool move_request(struct relay *r)
{
    for (struct flow *f = &r->up;;) {
        ssize_t n = r->call.is_deaf ? LINK_BROKEN : send_on(&r->link, f);
        if (n == LINK_AGAIN)
            return true;
        r->call.is_deaf = n == LINK_BROKEN;
        f->unsent.n = 0;
        if (!wants_request(r)) {
            hand_over_request(r);
            return true;
        }
        if (!f->unread.n && (n = receive_body(r)) <= 0)
            return n == LINK_AGAIN || cancel(r, "client_left");
        TRY(follow_request(r, &f->unread, &f->unsent));
    }
}

static void on_reply_head(struct relay *r)
{
    struct wire *w = &r->down.wire;
    struct tap *t = r->call.tap;
    if (w->parser.status_code == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        w->is_tunnel = r->up.wire.is_tunnel = true;
        recorder_note_upgrade(r->recorder);
    } else if (w->parser.status_code < HTTP_STATUS_OK) {
        r->call.passage.expects_continue = false;
        return;
    }
    r->call.has_replied = true;
    if (!t)
        return;
    t->http_status = w->parser.status_code;
    t->first_byte_us = monotonic_us() - r->call.started_us;
    w->copy = &t->halves[HALF_REPLY].copy;
    copy_begin(w->copy, wire_header(w, "Content-Encoding"), w->length);
}

static void expect_reply(struct relay *r)
{
    wire_begin(&r->down.wire, HTTP_RESPONSE);
    r->down.wire.has_no_body = r->up.wire.parser.method == HTTP_HEAD;
}

/* A head is held back until it is whole, so that the client never gets half of a bad one. */
static bool follow_reply(struct relay *r)
{
    struct flow *f = &r->down;
    struct slice head = { f->unread.p, 0 }, body = { 0 };
    if (f->wire.has_head && !r->call.has_replied) /* That was an interim one. */
        expect_reply(r);
    if (!f->wire.has_head) {
        if (!wire_feed(&f->wire, &f->unread, &head))
            return upstream_failed(r, "not_http", "sent a reply that is not HTTP");
        if (!f->wire.has_head)
            return true;
        on_reply_head(r);
    }
    bool is_sound = !r->call.has_replied || wire_feed(&f->wire, &f->unread, &body);
    f->unsent = (struct slice){ head.p, head.n + body.n };
    if (head.n && head.n < f->wire.head.n) {
        buf_truncate(&f->staging, 0);
        buf_add(&f->staging, buf_slice(&f->wire.head));
        buf_add(&f->staging, body);
        f->unsent = buf_slice(&f->staging);
    }
    return is_sound || upstream_failed(r, "not_http", "sent chunks that are malformed");
}

static bool wants_reply(const struct relay *r)
{
    return !r->call.has_replied || !r->down.wire.is_done || r->down.wire.is_tunnel;
}

static bool move_reply(struct relay *r, bool is_readable)
{
    for (struct flow *f = &r->down;;) {
        ssize_t n = send_on(&r->client, f);
        if (n < 0)
            return n == LINK_AGAIN || cancel(r, "client_left");
        if (!wants_reply(r) || (!f->unread.n && !is_readable))
            return true;
        if (!f->unread.n && (n = receive(&r->link, f)) <= 0) {
            if (n == LINK_AGAIN)
                return true;
            if (n || !r->call.has_replied || !f->wire.ends_at_close)
                return upstream_failed(r, "cut_off", "closed the connection without a reply");
            f->wire.is_done = true;
            f->wire.is_tunnel = f->wire.keeps_alive = false;
            return true;
        }
        if (n) /* TLS may hold more than the socket shows. */
            is_readable = n == BUFFER || r->link.tls;
        TRY(follow_reply(r));
        /* Before the last bytes leave, so that the client's next call is recorded after this. */
        if (!wants_reply(r) && r->call.has_asked)
            end_tap(r);
    }
}

static bool pump(struct relay *r)
{
    int64_t patience = r->port->proxy->config->proxy.proxy_timeout_seconds;
    for (struct pollfd fds[WATCHED] = { 0 };;) {
        TRY(move_reply(r, fds[UPSTREAM].revents || (fds[CLIENT].revents & POLLOUT)));
        if (!wants_reply(r) && !r->down.unsent.n)
            return true;
        TRY(move_request(r));
        if (fds[CLIENT].revents & ~(POLLIN | POLLOUT))
            return cancel(r, "client_left");
        if (r->call.nudge_at_us && monotonic_us() >= r->call.nudge_at_us) {
            recorder_nudge(r->recorder);
            r->call.nudge_at_us = 0;
        }
        bool reads_client = wants_request(r) && !r->up.unsent.n;
        int upstream =
            (r->down.unsent.n ? 0 : POLLIN) |
            (r->up.unsent.n || (r->link.read_needs_room && !r->down.unsent.n) ? POLLOUT : 0);
        if (wait_on(r, POLLRDHUP | (reads_client ? POLLIN : 0) | (r->down.unsent.n ? POLLOUT : 0),
                    upstream, r->call.nudge_at_us ? QUICK_REPLY_MS : patience * 1000, fds))
            continue;
        if (fds[STOP].revents)
            return cancel(r, "proxy_stopped");
        if (r->call.nudge_at_us)
            continue;
        if (r->down.unsent.n || (reads_client && !r->call.passage.expects_continue))
            return cancel(r, "client_silent");
        return upstream_failed(r, "timeout", "was silent for longer than proxy_timeout_seconds");
    }
}

static bool send_all(struct relay *r, struct slice bytes)
{
    struct pollfd fds[WATCHED];
    ssize_t n;
    r->down.unsent = bytes;
    while ((n = send_on(&r->client, &r->down)) == LINK_AGAIN)
        TRY(wait_on(r, POLLOUT, 0, DRAIN_MS, fds));
    return !n;
}

/* The snapshot needs the rest of the request, and most clients read no reply until it is sent. */
static void drain(struct relay *r, bool to_the_close)
{
    struct pollfd fds[WATCHED];
    struct flow *f = &r->up;
    for (int64_t until = monotonic_us() + DRAIN_MS * 1000LL;
         (to_the_close || !f->wire.is_done) && monotonic_us() < until;) {
        ssize_t n = f->unread.n && !to_the_close ? 1 : receive(&r->client, f);
        if (n == LINK_AGAIN
                ? !wait_on(r, POLLIN, 0, DRAIN_MS, fds)
                : n <= 0 || (!to_the_close && !wire_feed(&f->wire, &f->unread, &f->unsent)))
            return;
    }
}

/* A reply that has begun can only be left unfinished. One that ends at the close needs a reset, or
 * it would look whole. */
static void tell_failure(struct relay *r)
{
    SCOPED(buf_free) struct buf reply = { 0 };
    struct call_state *c = &r->call;
    if (c->has_replied) {
        if (!c->was_cancelled)
            (void)!send_all(r, r->down.unsent);
        if (r->down.wire.ends_at_close)
            setsockopt(r->client.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
                       sizeof(struct linger));
        return;
    }
    if (!c->status)
        return;
    if (c->tap && c->passage.expects_continue && !r->up.wire.is_done)
        (void)!send_all(r, slice_of("HTTP/1.1 100 Continue\r\n\r\n"));
    if (c->tap && c->status != HTTP_STATUS_BAD_REQUEST)
        drain(r, false);
    end_tap(r);
    head_add_failure(c->passage.endpoint.protocol, c->status, c->e.text, &reply);
    (void)!send_all(r, buf_slice(&reply));
}

/* Says whether the connection can take another. */
static bool relay_one(struct relay *r)
{
    struct call_state *c = &r->call;
    bool passed = read_head(r) && head_pass(r->port, r->is_own_user, &r->up.wire, &c->passage,
                                            &r->up.staging, &c->status, &c->e);
    if (passed) {
        c->status = 0;
        begin_tap(r);
        c->started_us = monotonic_us();
        expect_reply(r);
        r->down.unread.n = 0;
        passed = stage_request(r) && connect_upstream(r) && pump(r);
    }
    bool is_reusable = passed && r->up.wire.is_done && !r->up.unsent.n && !c->is_deaf;
    if (!is_reusable || r->down.unread.n)
        link_close(&r->link);
    if (!passed)
        tell_failure(r);
    else if (!r->up.wire.is_done && !c->passage.expects_continue)
        drain(r, false);
    end_tap(r);
    if (c->has_asked)
        recorder_nudge(r->recorder);
    if (!is_reusable && (passed || (c->status && !c->has_replied))) {
        shutdown(r->client.fd, SHUT_WR); /* Closing with bytes unread could take the reply back. */
        drain(r, true);
    }
    return is_reusable && r->up.wire.keeps_alive && r->down.wire.keeps_alive;
}

static void wipe_flow(struct flow *f, enum http_parser_type type)
{
    wire_begin(&f->wire, type);
    buf_truncate(&f->staging, 0);
    f->unsent.n = 0;
    if (!f->unread.n)
        buf_truncate(&f->buffer, 0);
}

static void flow_free(struct flow *f)
{
    wire_free(&f->wire);
    buf_free(&f->buffer);
    buf_free(&f->staging);
}

void relay_run(const struct port *port, int socket, bool is_own_user)
{
    struct relay r = { port, &port->proxy->recorder, is_own_user, .client = { .fd = socket },
                       .link = { .fd = -1 } };
    do {
        r.call = (struct call_state){ 0 };
        r.down.unread.n = 0;
        wipe_flow(&r.up, HTTP_REQUEST);
        wipe_flow(&r.down, HTTP_RESPONSE);
    } while (relay_one(&r));
    link_close(&r.link);
    flow_free(&r.up);
    flow_free(&r.down);
    link_close(&r.client);
}
