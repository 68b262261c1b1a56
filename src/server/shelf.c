#include "server/shelf.h"

#include <sys/mman.h>

#include "corpus/describe.h"
#include "server/chats.h"

enum { MOST_ENDED = 100 };

struct shelved {
    struct shelved *next; /* an older one */
    struct lifecycle life;
    struct node facts, report;
    struct hash key;
    struct slice name, body; /* sealed */
};

enum use { USE_NAME, USE_BODY };

static struct server *shelf_lock(struct server *server)
{
    pthread_mutex_lock(&server->shelf_lock);
    return server;
}

static void shelf_unlock(struct server **server)
{
    pthread_mutex_unlock(&(*server)->shelf_lock);
}

static void crypt_to(uint8_t *out, struct slice in, const struct hash *key, enum use use)
{
    crypto_stream_chacha20_xor(
        out, in.p, in.n, (uint8_t[crypto_stream_chacha20_NONCEBYTES]){ (uint8_t)use }, key->bytes);
}

/* Scans pass over read-only pages. Otherwise a large corpus would slow the end of every session. */
static struct slice seal(const struct buf *text, const struct hash *key, enum use use)
{
    uint8_t *pages =
        mmap(NULL, text->n + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    crypt_to(must_have(pages == MAP_FAILED ? NULL : pages), buf_slice(text), key, use);
    mprotect(pages, text->n + 1, PROT_READ);
    return (struct slice){ pages, text->n };
}

static void add_unsealed(struct buf *out, struct slice sealed, const struct hash *key, enum use use)
{
    crypt_to(buf_room(out, sealed.n), sealed, key, use);
    buf_grew(out, sealed.n);
}

/* Returns the number of bytes that were zeroed. */
static size_t discard(struct slice *sealed)
{
    void *pages = (void *)sealed->p;
    size_t zeroed = mprotect(pages, sealed->n + 1, PROT_READ | PROT_WRITE) == 0 ? sealed->n : 0;
    sodium_memzero(pages, zeroed);
    munmap(pages, sealed->n + 1);
    *sealed = slice_of("");
    return zeroed;
}

static struct shelved *find(const struct server *s, const char *id)
{
    struct shelved *item = s->shelf;
    while (item && strcasecmp(item->life.id.text, id) != 0)
        item = item->next;
    return item;
}

bool shelf_find(struct server *server, const char *wanted, struct uuid *id)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    const struct shelved *item = find(s, wanted);
    if (item)
        *id = item->life.id;
    return item;
}

static bool find_usable(const struct server *s, const char *id, struct shelved **out, struct err *e)
{
    *out = find(s, id);
    return *out ? lifecycle_is_usable(&(*out)->life, e) : fail_unknown(e, "no corpus has that id");
}

bool shelf_check(struct server *server, const char *id, struct err *e)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    struct shelved *item;
    return find_usable(s, id, &item, e) || fail_gone(e, "its corpus was cleaned up");
}

static bool unseal(struct server *server, const char *id, struct buf *name, struct buf *body,
                   struct err *e)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    struct shelved *item;
    TRY(find_usable(s, id, &item, e));
    add_unsealed(name, item->name, &item->key, USE_NAME);
    add_unsealed(body, item->body, &item->key, USE_BODY);
    return true;
}

bool shelf_open(struct server *server, const char *id_or_name, struct corpus *corpus, struct err *e)
{
    SCOPED(buf_free) struct buf body = { 0 };
    if (!shelf_find(server, id_or_name, &corpus->id))
        return corpus_open(corpus, id_or_name, e);
    return unseal(server, corpus->id.text, &corpus->name, &body, e) &&
           contents_open(&body, &corpus->contents, e);
}

void shelf_put(struct server *server, const struct corpus *corpus)
{
    struct shelved *item = must_have(malloc(sizeof *item));
    *item = (struct shelved){ .life = { corpus->id, OBJECT_CORPUS, .policy = RETAIN_EPHEMERAL },
                              .facts = node_new(),
                              .report = node_new() };
    lifecycle_move(&item->life, STATE_READY,
                   "in memory only, until it is cleaned up or the server stops");
    item->life.created_at = item->life.updated_at;
    corpus_write_facts(corpus, item->facts);
    randombytes_buf(&item->key, sizeof item->key);
    item->name = seal(&corpus->name, &item->key, USE_NAME);
    item->body = seal(&corpus->contents.body, &item->key, USE_BODY);
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    item->next = s->shelf;
    s->shelf = item;
}

void shelf_keep_report(struct server *server, const char *id, struct node report)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    struct shelved *item = find(s, id);
    if (item)
        put_members(item->report, report);
}

static void put_identity(const struct shelved *item, struct node out)
{
    SCOPED(buf_free) struct buf name = { 0 };
    add_unsealed(&name, item->name, &item->key, USE_NAME);
    put_text(out, "corpus_id", item->life.id.text);
    put_text(out, "name", name.n ? buf_text(&name) : NULL);
    put_text(out, "created_at", timestamp_of(item->life.created_at).text);
    lifecycle_write(&item->life, "state", put_object(out, "lifecycle"));
}

void shelf_list(struct server *server, const char *id_or_null, struct node rows)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    for (const struct shelved *item = s->shelf; item; item = item->next) {
        if (id_or_null && strcmp(id_or_null, item->life.id.text) != 0)
            continue;
        struct node row = put_object(rows, NULL);
        put_identity(item, row);
        put_members(row, item->facts);
    }
}

bool shelf_report(struct server *server, const char *id, struct node *out, struct err *e)
{
    SCOPED(corpus_close) struct corpus corpus = { 0 };
    SCOPED(buf_free) struct buf problems = { 0 };
    corpus_init(&corpus, server->config, server->vault);
    TRY(shelf_open(server, id, &corpus, e) || e->cause == CAUSE_GONE);
    corpus_add_problems(&corpus, &problems);
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    const struct shelved *item = find(s, id);
    if (!item)
        return fail_unknown(e, "no corpus has that id");
    *out = node_new();
    put_members(*out, item->report);
    put_identity(item, *out);
    put_lines(*out, "warnings", buf_slice(&problems));
    return true;
}

bool shelf_retain(struct server *server, const char *id, const struct retention *retention,
                  struct node reply, struct err *e)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    struct shelved *item;
    TRY((find_usable(s, id, &item, e) || (item && !retention)) &&
        (!retention || lifecycle_retain(&item->life, *retention, e)));
    put_text(reply, "corpus_id", id);
    lifecycle_write(&item->life, "lifecycle_state", reply);
    return true;
}

static bool destroy(struct server *server, const char *id, enum cleanup_reason reason,
                    int64_t *ledger_seq, struct err *e)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    SCOPED(node_free) struct node record = node_new();
    struct shelved *item = find(s, id);
    if (!item)
        return fail_unknown(e, "no corpus has that id");
    struct lifecycle *l = &item->life;
    if (l->state != STATE_CLEANUP_SUCCEEDED) {
        lifecycle_move(l, STATE_CLEANUP_SUCCEEDED, "its key and ciphertext were wiped from memory");
        l->cleanup_requested_at = l->cleanup_completed_at = l->updated_at;
        l->reason = (int)reason;
        l->bytes_overwritten =
            (int64_t)(discard(&item->name) + discard(&item->body) + sizeof item->key);
        sodium_memzero(&item->key, sizeof item->key);
    }
    struct node erasure = put_object(item->report, "erasure");
    put_text(erasure, "verdict",
             sodium_is_zero(item->key.bytes, sizeof item->key.bytes) ? "verified" : "failed");
    put_text(
        erasure, "method",
        "It was in memory only. Its key is zeroed and read back, and its ciphertext is zeroed.");
    put_int(erasure, "files_removed", 0);
    put_int(erasure, "bytes_overwritten", l->bytes_overwritten);
    put_text(erasure, "remains", "The original files, and retained sessions that quote them.");
    lifecycle_write_record(l, record);
    put_node(record, "erasure", erasure);
    struct ledger_mark mark = { .seq = l->ledger_seq };
    TRY(mark.seq || ledger_append(s->vault->ledger, "deletion", record, &mark, e));
    *ledger_seq = l->ledger_seq = mark.seq;
    return true;
}

bool shelf_cleanup(struct server *server, const char *id, enum cleanup_reason reason,
                   int64_t *ledger_seq, struct err *e)
{
    bool recorded = destroy(server, id, reason, ledger_seq, e);
    chats_end_all(server, id, "its corpus was cleaned up");
    return recorded;
}

static void item_free(struct shelved *item)
{
    node_free(&item->facts);
    node_free(&item->report);
    free(item);
}

/* Also forgets the oldest of those that have ended. */
static struct buf list_due(struct server *server, bool all, size_t most_ended)
{
    SCOPED(shelf_unlock) struct server *s = shelf_lock(server);
    struct buf ids = { 0 };
    size_t ended = 0;
    for (struct shelved **link = &s->shelf, *item; (item = *link);) {
        bool has_ended = item->life.state == STATE_CLEANUP_SUCCEEDED;
        if (has_ended && ++ended > most_ended) {
            *link = item->next;
            item_free(item);
            continue;
        }
        if (!has_ended && (all || lifecycle_is_expired(&item->life)))
            BUF_PUSH(&ids, item->life.id);
        link = &item->next;
    }
    return ids;
}

void shelf_sweep(struct server *server, bool all)
{
    SCOPED(buf_free) struct buf ids = list_due(server, all, MOST_ENDED);
    struct err e;
    for (size_t i = 0; i < BUF_COUNT(&ids, struct uuid); i++)
        if (!shelf_cleanup(server, BUF_ITEMS(&ids, struct uuid)[i].text,
                           all ? REASON_EPHEMERAL : REASON_EXPIRY, &(int64_t){ 0 }, &e))
            server->warn(e.text);
}

void shelf_free(struct server *server)
{
    shelf_sweep(server, true);
    struct buf none = list_due(server, false, 0);
    buf_free(&none);
}
