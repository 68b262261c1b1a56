#include "proxy/pieces.h"

#include <endian.h>

const char pieces_label[] = "{\"format\":1}";

enum { PIECE = 'P', BODY = 'B', ENTRY_HEAD = 1 + HASH_BYTES + 4 };
enum { LEAST_PIECE = 1 << 10, CUT_BITS = 11, MOST_PIECE = 16 << 10, MOST_KNOWN = 1 << 17 };

static size_t piece_length(struct slice body)
{
    uint64_t rolling = 0;
    size_t n = LEAST_PIECE, most = body.n < MOST_PIECE ? body.n : MOST_PIECE;
    for (; n < most; n++)
        if (!((rolling = 2 * rolling + marks_mix(body.p[n] + 0x100U)) >> (64 - CUT_BITS)) &&
            n >= LEAST_PIECE + 64)
            return n;
    return most;
}

static void add_entry(struct buf *out, uint8_t type, struct hash name, struct slice bytes)
{
    uint32_t length = htole32((uint32_t)bytes.n);
    BUF_PUSH(out, type);
    BUF_PUSH(out, name);
    BUF_PUSH(out, length);
    buf_add(out, bytes);
}

static uint64_t mark_of(const struct hash *name)
{
    uint64_t mark;
    memcpy(&mark, name->bytes, sizeof mark);
    return mark;
}

static void forget_pieces(struct pieces *s)
{
    marks_free(&s->known);
    s->known_count = 0;
}

/* By 95 bits of a hash whose key no client has. */
static bool is_new(struct pieces *s, const struct hash *name)
{
    uint32_t more;
    memcpy(&more, name->bytes + sizeof(uint64_t), sizeof more);
    if (s->known_count == MOST_KNOWN)
        forget_pieces(s);
    if (!s->known.slots)
        s->known = marks_new(MOST_KNOWN);
    uint32_t *kept = marks_add(&s->known, mark_of(name));
    TRY(!more || *kept != more);
    *kept = more;
    s->known_count++;
    return true;
}

void pieces_add(struct pieces *s, const struct object *object, const struct hex *hash,
                struct slice body)
{
    SCOPED(buf_free) struct buf names = { 0 };
    struct hash name;
    while (body.n) {
        struct slice piece = { body.p, piece_length(body) };
        name = hash_keyed(object->keys.content, piece);
        if (is_new(s, &name))
            add_entry(&s->pending, PIECE, name, piece);
        BUF_PUSH(&names, name);
        body = slice_from(body, piece.n);
    }
    hash_from_hex(slice_of(hash->text), &name);
    add_entry(&s->pending, BODY, name, buf_slice(&names));
}

bool pieces_flush(struct pieces *s, struct object *object, struct err *e)
{
    bool stored = !s->pending.n || object_append(object, buf_slice(&s->pending), e);
    buf_free(&s->pending);
    if (!stored)
        forget_pieces(s);
    return stored;
}

void pieces_free(struct pieces *s)
{
    buf_free(&s->pending);
    forget_pieces(s);
}

struct gathering {
    struct hash body;
    bool has_label, has_body;
    struct buf names;
    struct marks wanted; /* to 1 more than the index in `places` */
    struct buf places, bytes;
};

struct place_of_piece {
    size_t at, n;
};

static void gathering_free(struct gathering *g)
{
    buf_free(&g->names);
    buf_free(&g->places);
    buf_free(&g->bytes);
    marks_free(&g->wanted);
}

static void take_entry(struct gathering *g, uint8_t type, struct hash name, struct slice bytes)
{
    uint32_t *wanted = g->wanted.slots ? marks_find(&g->wanted, mark_of(&name)) : NULL;
    if (type == BODY && !g->has_body && hash_equal(name, g->body)) {
        g->has_body = true;
        buf_add(&g->names, bytes);
    } else if (type == PIECE && wanted && !*wanted) {
        struct place_of_piece place = { g->bytes.n, bytes.n };
        BUF_PUSH(&g->places, place);
        buf_add(&g->bytes, bytes);
        *wanted = (uint32_t)BUF_COUNT(&g->places, struct place_of_piece);
    }
}

static bool gather(void *context, struct slice record, struct err *e)
{
    struct gathering *g = context;
    if (!g->has_label)
        return (g->has_label = slice_equal(record, slice_of(pieces_label))) ||
               fail(e, "the recording was written by a later tacet");
    while (record.n) {
        struct slice head, bytes;
        struct hash name;
        uint32_t length;
        TRY(take(&record, ENTRY_HEAD, "the recording", &head, e));
        memcpy(&name, head.p + 1, sizeof name);
        memcpy(&length, head.p + 1 + sizeof name, sizeof length);
        TRY(take(&record, le32toh(length), "the recording", &bytes, e));
        take_entry(g, head.p[0], name, bytes);
    }
    return true;
}

bool pieces_read(struct object *object, const char *hash, struct buf *out, struct err *e)
{
    SCOPED(gathering_free) struct gathering g = { 0 };
    hash_from_hex(slice_of(hash), &g.body);
    TRY(object_read_log(object, gather, &g, e));
    if (!g.has_body)
        return fail(e, "the recording does not have that content");
    const struct hash *names = BUF_ITEMS(&g.names, struct hash);
    size_t count = BUF_COUNT(&g.names, struct hash), start = out->n;
    g.wanted = marks_new(count);
    for (size_t i = 0; i < count; i++)
        marks_add(&g.wanted, mark_of(&names[i]));
    g.has_label = false;
    TRY(object_read_log(object, gather, &g, e));
    for (size_t i = 0; i < count; i++) {
        uint32_t index = *marks_add(&g.wanted, mark_of(&names[i]));
        if (!index)
            return fail(e, "the recording lacks a piece of that content");
        struct place_of_piece place = BUF_ITEMS(&g.places, struct place_of_piece)[index - 1];
        buf_add(out, (struct slice){ g.bytes.p + place.at, place.n });
    }
    return hash_equal(g.body, hash_content(object->keys.content, slice_from(buf_slice(out), start),
                                           NULL)) ||
           fail(e, "the stored content does not match its hash in the ledger");
}
