#include "vault/object.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "vault/sealed.h"
#include "vault/shred.h"

enum { BODY_PIECE = 1 << 20, PIECE_SLACK = 512 };

/* Generation 0 is the log. */
static char *file_name(uint64_t generation)
{
    return generation ? text_format("body-%" PRIu64, generation) : text_format("log");
}

static char *file_path(const struct vault *vault, const char *id, uint64_t generation)
{
    SCOPED(free_scoped) char *folder = vault_path(vault, PLACE_OBJECTS, id);
    SCOPED(free_scoped) char *name = file_name(generation);
    return text_format("%s/%s", folder, name);
}

static bool open_file(const char *path, int flags, int *fd, struct err *e)
{
    *fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    return *fd >= 0 || fail_errno(e, "cannot open %s", path);
}

/* What most calls begin with: the vault's lock, and the life cycle of a usable object. */
struct access {
    int lock;
    struct lifecycle l;
};

static void access_end(struct access *a)
{
    lifecycle_free(&a->l);
    fd_close(&a->lock);
}

static bool access_begin(const struct object *o, struct access *a, struct err *e)
{
    bool exists = vault_exists(o->vault);
    TRY(!exists || vault_lock(o->vault, &a->lock, e));
    if (exists && lifecycle_load(o->vault, o->id.text, &a->l, e))
        return lifecycle_is_usable(&a->l, e);
    TRY(!exists || errno == ENOENT);
    return fail_gone(e, "%s was erased from the vault", o->id.text);
}

static bool store_report(const struct object *o, struct object_notes notes, struct err *e)
{
    return !notes.report.doc || vault_store(o->vault, PLACE_REPORTS, o->id.text, notes.report, e);
}

static bool commit(const struct object *o, struct lifecycle *l, struct object_notes notes,
                   struct err *e)
{
    SCOPED(json_free) yyjson_doc *facts = notes.facts.doc ? node_freeze(notes.facts) : NULL;
    l->facts = facts ? yyjson_doc_get_root(facts) : l->facts;
    return lifecycle_commit(o->vault, l, e);
}

static bool append(struct object *o, struct slice record, struct err *e)
{
    SCOPED(free_scoped) char *path = file_path(o->vault, o->id.text, 0);
    struct sealed log = { o->log, path, &o->keys.log, o->log_end };
    if (record.n > OBJECT_RECORD_LIMIT)
        return fail(e, "a record is larger than the limit of %s",
                    size_text(OBJECT_RECORD_LIMIT).text);
    if (ftruncate(o->log, o->log_end) < 0) /* An earlier write may have been cut short. */
        return fail_errno(e, "cannot write %s", path);
    if (!sealed_write(&log, record, e) || !sealed_sync(&log, e)) {
        (void)!ftruncate(o->log, o->log_end); /* What was refused should not turn up later. */
        return false;
    }
    o->log_end = log.end;
    return true;
}

static bool take_hold(struct object *o, int flags, struct err *e)
{
    SCOPED(free_scoped) char *path = file_path(o->vault, o->id.text, 0);
    TRY(open_file(path, O_RDWR | flags, &o->log, e));
    o->holding = flock(o->log, LOCK_EX | LOCK_NB) == 0;
    if (!o->holding)
        fd_close(&o->log);
    return o->holding || fail_busy(e, "%s is in use by another process or request", o->id.text);
}

static void let_go(struct object *o)
{
    if (o->holding)
        fd_close(&o->log);
    o->holding = false;
}

/* The registry knows of it first, and the key comes last: without one it is an orphan. */
bool object_create(struct vault *vault, const struct object_plan *plan, struct object *out,
                   struct err *e)
{
    SCOPED(access_end) struct access a = { -1, { plan->id, (int)plan->kind, .held = true } };
    SCOPED(free_scoped) char *folder = vault_path(vault, PLACE_OBJECTS, plan->id.text);
    SCOPED(free_scoped) char *log = file_path(vault, plan->id.text, 0);
    struct master master;
    *out = (struct object){ vault, .id = plan->id };
    randombytes_buf(&out->keys, sizeof out->keys);
    lifecycle_move(&a.l, plan->kind == OBJECT_CORPUS ? STATE_BUILDING : STATE_ACTIVE, NULL);
    a.l.created_at = a.l.updated_at;
    TRY(lifecycle_retain(&a.l, plan->retention, e) && vault_lock(vault, &a.lock, e) &&
        keys_master(vault, &master, e));
    a.l.key_exposed = !master.wrapped;
    if (commit(out, &a.l, plan->notes, e) && store_report(out, plan->notes, e) &&
        folder_make(folder, e) && take_hold(out, O_CREAT | O_EXCL, e) &&
        append(out, plan->label, e) && file_sync_parent(log, e) &&
        keys_write(vault, &master, plan->id.text, &out->keys, 0, e))
        return true;
    let_go(out);
    return false;
}

bool object_open(struct vault *vault, const char *id, struct object *out, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    *out = (struct object){ .vault = vault };
    snprintf(out->id.text, sizeof out->id.text, "%s", id);
    TRY(access_begin(out, &a, e));
    access_end(&a);
    return keys_unlock(vault, e) && access_begin(out, &a, e) &&
           keys_read(vault, id, &out->keys, &out->generation, e);
}

static bool read_log(struct object *o, bool (*visit)(void *, struct slice, struct err *),
                     void *context, struct err *e)
{
    SCOPED(free_scoped) char *path = file_path(o->vault, o->id.text, 0);
    SCOPED(fd_close) int fd = -1;
    TRY(open_file(path, O_RDONLY, &fd, e));
    struct sealed log = { fd, path, &o->keys.log, 0 };
    for (bool found = true; found;) {
        SCOPED(buf_free) struct buf record = { 0 };
        TRY(sealed_read(&log, &record, &found, e) &&
            (!found || !visit || visit(context, buf_slice(&record), e)));
    }
    o->log_end = log.end;
    return log.end || fail(e, "%s is damaged: it is empty", path);
}

bool object_read_log(struct object *o, bool (*visit)(void *, struct slice, struct err *),
                     void *context, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    return access_begin(o, &a, e) && read_log(o, visit, context, e);
}

bool object_hold(struct object *o, struct object_notes notes, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    TRY(access_begin(o, &a, e) && take_hold(o, 0, e));
    a.l.held = true;
    lifecycle_move(&a.l, a.l.kind == OBJECT_CORPUS ? STATE_BUILDING : STATE_ACTIVE, NULL);
    if (read_log(o, NULL, NULL, e) && commit(o, &a.l, notes, e) && store_report(o, notes, e))
        return true;
    let_go(o);
    return false;
}

bool object_finish(struct object *o, enum object_state state, const char *note,
                   struct object_notes notes, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    bool known = access_begin(o, &a, e) || a.l.doc;
    let_go(o);
    if (!known)
        return e->cause == CAUSE_GONE;
    TRY(store_report(o, notes, e));
    if (a.l.state >= STATE_ORPHANED)
        return true;
    lifecycle_move(&a.l, state, note);
    a.l.held = false;
    return commit(o, &a.l, notes, e);
}

void object_close(struct object *o)
{
    let_go(o);
    sodium_memzero(o, sizeof *o);
}

bool object_check(struct object *o, bool *body_changed, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    uint64_t generation = 0;
    TRY(access_begin(o, &a, e) && keys_read(o->vault, o->id.text, NULL, &generation, e));
    *body_changed = generation != o->generation;
    return true;
}

bool object_append(struct object *o, struct slice record, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    return access_begin(o, &a, e) && append(o, record, e);
}

/* A piece that is not full, if need be an empty one, marks the end. */
static bool write_pieces(const char *path, const struct hash *key, struct slice body, struct err *e)
{
    SCOPED(fd_close) int fd = -1;
    TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, &fd, e));
    struct sealed file = { fd, path, key, 0 };
    for (size_t n = BODY_PIECE; n == BODY_PIECE; body = slice_from(body, n)) {
        n = body.n < BODY_PIECE ? body.n : BODY_PIECE;
        TRY(sealed_write(&file, (struct slice){ body.p, n }, e));
    }
    return sealed_sync(&file, e) && file_sync_parent(path, e);
}

bool object_write_body(struct object *o, struct slice body, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    SCOPED(keys_wipe) struct object_keys keys = o->keys;
    struct master master;
    uint64_t latest; /* It is ahead of this handle's if a write failed at its very end. */
    randombytes_buf(&keys.body, sizeof keys.body);
    TRY(access_begin(o, &a, e) && keys_master(o->vault, &master, e) &&
        keys_read(o->vault, o->id.text, NULL, &latest, e));
    SCOPED(free_scoped) char *path = file_path(o->vault, o->id.text, latest + 1);
    TRY(write_pieces(path, &keys.body, body, e) &&
        keys_write(o->vault, &master, o->id.text, &keys, latest + 1, e));
    o->keys = keys;
    o->generation = latest + 1;
    return object_survey(o->vault, o->id.text, &(struct object_survey){ 0 }, e);
}

bool object_read_body(struct object *o, struct buf *out, struct err *e)
{
    SCOPED(access_end) struct access a = { .lock = -1 };
    SCOPED(fd_close) int fd = -1;
    struct stat status;
    bool changed = false;
    buf_free(out);
    TRY(object_check(o, &changed, e) && (!changed || keys_unlock(o->vault, e)) &&
        access_begin(o, &a, e));
    uint64_t generation = o->generation;
    TRY(keys_read(o->vault, o->id.text, NULL, &generation, e) &&
        (generation == o->generation ||
         keys_read(o->vault, o->id.text, &o->keys, &o->generation, e)));
    if (!o->generation)
        return true;
    SCOPED(free_scoped) char *path = file_path(o->vault, o->id.text, o->generation);
    TRY(open_file(path, O_RDONLY, &fd, e));
    struct sealed file = { fd, path, &o->keys.body, 0 };
    buf_room(out, fstat(fd, &status) == 0 ? (size_t)status.st_size + PIECE_SLACK : 0);
    for (size_t before = 0;; before = out->n) {
        bool found;
        TRY(sealed_read(&file, out, &found, e) &&
            (found || fail(e, "%s is damaged: it is cut short", path)));
        if (out->n - before < BODY_PIECE)
            return true;
    }
}

bool object_survey(const struct vault *vault, const char *id, struct object_survey *out,
                   struct err *e)
{
    SCOPED(free_scoped) char *keys = vault_path(vault, PLACE_KEYS, id);
    SCOPED(free_scoped) char *files = vault_path(vault, PLACE_OBJECTS, id);
    SCOPED(free_scoped) char *log = file_path(vault, id, 0);
    SCOPED(fd_close) int fd = -1;
    struct master master;
    uint64_t generation = 0;
    *out = (struct object_survey){ 0 };
    TRY(keys_master(vault, &master, e));
    if (!keys_read(vault, id, NULL, &generation, e) || !open_file(log, O_RDONLY, &fd, e))
        return errno == ENOENT;
    SCOPED(free_scoped) char *name = file_name(generation);
    SCOPED(free_scoped) char *body = file_path(vault, id, generation);
    if (access(body, F_OK) < 0)
        return errno == ENOENT || fail_errno(e, "cannot reach %s", body);
    *out = (struct object_survey){ true, flock(fd, LOCK_SH | LOCK_NB) < 0, generation > 0,
                                   master.wrapped };
    return shred_all_but(keys, master.name, "", e) && shred_all_but(files, "log", name, e);
}
