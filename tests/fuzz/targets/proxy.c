/* What passes through the proxy: HTTP messages, their codings, and the providers' bodies. */
#include "fuzz.h"
#include "proxy/head.h"
#include "proxy/tap.h"

struct message {
    struct wire wire;
    struct copy copy;
    size_t used;
    bool is_sound;
};

static void message_free(struct message *m)
{
    wire_free(&m->wire);
    copy_free(&m->copy);
}

/* In pieces of up to `most` + 1 bytes, or whole if that is 0. */
static void follow(struct slice rest, enum http_parser_type type, size_t most, struct message *m)
{
    wire_begin(&m->wire, type);
    m->wire.copy = &m->copy;
    m->is_sound = true;
    while (rest.n && m->is_sound && !m->wire.is_done) {
        struct slice piece = most ? fuzz_take_piece(&rest, most) : rest, taken;
        rest.n = most ? rest.n : 0;
        for (; piece.n && m->is_sound && !m->wire.is_done; m->used += taken.n) {
            bool had_head = m->wire.has_head;
            m->is_sound = wire_feed(&m->wire, &piece, &taken);
            HOLDS(taken.n || !m->is_sound || m->wire.is_done); /* or the relay would spin */
            if (!had_head && m->wire.has_head)
                copy_begin(&m->copy, wire_header(&m->wire, "Content-Encoding"), 0);
        }
    }
}

/* Where a message ends does not depend on how the network cut it up. */
static void follow_twice(struct slice bytes, enum http_parser_type type, struct message *whole)
{
    SCOPED(message_free) struct message cut = { 0 };
    follow(bytes, type, 0, whole);
    follow(bytes, type, 20, &cut);
    if (whole->is_sound && cut.is_sound)
        HOLDS(whole->wire.is_done == cut.wire.is_done && whole->used == cut.used &&
              slice_equal(buf_slice(&whole->copy.bytes), buf_slice(&cut.copy.bytes)));
}

/* The head that goes on is for the upstream, and has none of the proxy's own headers. Nothing is
 * ever sent. */
static void request(const struct input *in, struct err *e)
{
    SCOPED(message_free) struct message m = { 0 }, passed = { 0 };
    SCOPED(buf_free) struct buf upstreams = { 0 }, head = { 0 };
    struct passage passage;
    unsigned status;
    follow_twice(in->part[0], HTTP_REQUEST, &m);
    if (!m.is_sound || !m.wire.has_head)
        return;
    HOLDS(upstreams_set(&upstreams, "openai", "https://upstream.invalid/v1", e));
    struct proxy proxy = { .upstreams = upstreams, .token = "a-token-for-other-users" };
    if (!head_pass(&(struct port){ .proxy = &proxy }, in->count < 2, &m.wire, &passage, &head,
                   &status, e))
        return;
    fuzz_touch(passage.session_name);
    follow(buf_slice(&head), HTTP_REQUEST, 0, &passed);
    HOLDS(passed.is_sound && passed.wire.has_head && passed.used == head.n);
    HOLDS(passed.wire.length == m.wire.length);
    HOLDS((passed.wire.parser.flags & F_CHUNKED) == (m.wire.parser.flags & F_CHUNKED));
    HOLDS(slice_equal(wire_header(&passed.wire, "Host"), slice_of("upstream.invalid")));
    HOLDS(!wire_header(&passed.wire, "X-Tacet-Token").n);
    HOLDS(!wire_header(&passed.wire, "X-Tacet-Session").n);
}

static void response(const struct input *in, struct err *e)
{
    (void)e;
    SCOPED(message_free) struct message m = { 0 };
    follow_twice(in->part[0], HTTP_RESPONSE, &m);
    copy_decode(&m.copy);
}

/* A path, the request's body and the reply's. */
static void call(const struct input *in, struct err *e)
{
    (void)e;
    struct endpoint endpoint = endpoint_of(in->part[0]);
    if (!endpoint.protocol)
        return;
    SCOPED(node_free) struct node record = node_new();
    struct tap *tap = tap_new(endpoint, "");
    tap->http_status = 200;
    for (size_t i = 0; i < COUNT(tap->halves); i++) {
        copy_begin(&tap->halves[i].copy, slice_of(""), 0);
        copy_add(&tap->halves[i].copy, in->part[1 + i]);
        tap_analyse(&tap->halves[i], &(struct analysis){ 0 });
    }
    tap_outcome(tap, record);
    fuzz_touch_node(record);
    fuzz_touch_node(tap->profile.record);
    tap_free(tap);
}

fuzz_case *const fuzz_cases[] = { request, response, call, NULL };
