#include "ledger/anchor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "ledger/tree.h"

enum { TREE_BATCH = 256 << 10 };

const char anchor_advice[] = "'tacet log verify' says more. To start a new ledger, move its folder "
                             "aside";

bool anchor_read(const char *folder, const char *name, struct buf *out, struct err *e)
{
    SCOPED(free_scoped) char *path = text_format("%s/%s", folder, name);
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return true;
    TRY(file_read(path, NOTE_LIMIT, out, e));
    return out->n || fail(e, "%s is empty", path);
}

static bool write_file(const char *folder, const char *name, const struct buf *text, struct err *e)
{
    SCOPED(free_scoped) char *path = text_format("%s/%s", folder, name);
    return file_replace(path, buf_slice(text), e);
}

static bool load_signer(const char *folder, struct note_signer *out, struct err *e)
{
    static const char name[] = "signing-key";
    SCOPED(buf_free) struct buf secret = { 0 }, public = { 0 };
    TRY(anchor_read(folder, name, &secret, e) &&
        anchor_read(folder, ANCHOR_PUBLIC_KEY, &public, e));
    if (secret.n) {
        if (!note_signer_read(buf_slice(&secret), out, e))
            return fail_within(e, "%s/%s", folder, name);
    } else if (public.n) {
        return fail(e, "%s/%s is missing. %s", folder, name, anchor_advice);
    } else {
        note_signer_new(out);
        note_signer_write(out, &secret);
        buf_add_text(&secret, "\n");
        TRY(write_file(folder, name, &secret, e));
    }
    if (public.n)
        return true;
    note_key_write(&out->key, &public);
    buf_add_text(&public, "\n");
    return write_file(folder, ANCHOR_PUBLIC_KEY, &public, e);
}

bool anchor_key(const char *folder, struct note_key *out, struct err *e)
{
    SCOPED(note_signer_wipe) struct note_signer signer = { 0 };
    TRY(load_signer(folder, &signer, e));
    *out = signer.key;
    return true;
}

/* The tree file is never synced: it is believed only as far as it matches a checkpoint. */
struct growth {
    const char *path;
    int fd;
    int64_t size;
    struct span span;
    struct cursor cursor;
};

static void growth_free(struct growth *g)
{
    fd_close(&g->fd);
    cursor_free(&g->cursor);
}

/* Takes in lines until there are `size` leaves, or no more lines. */
static bool grow(struct growth *g, int64_t size, struct err *e)
{
    SCOPED(buf_free) struct buf made = { 0 };
    if (lseek(g->fd, tree_file_bytes(g->size), SEEK_SET) < 0)
        return fail_errno(e, "cannot write %s", g->path);
    for (; g->size < size && cursor_next(&g->cursor, e); g->size++) {
        if (line_seq(g->cursor.line) != g->size + 1)
            return fail(e, "record %" PRId64 " is out of place. %s", g->size + 1, anchor_advice);
        span_add(&g->span, (struct subtree){ 0, g->size, tree_leaf(g->cursor.line) }, &made);
        if (made.n >= TREE_BATCH) {
            TRY(fd_write(g->fd, buf_slice(&made), g->path, e));
            buf_truncate(&made, 0);
        }
    }
    return !g->cursor.failed && fd_write(g->fd, buf_slice(&made), g->path, e);
}

/* Whether the tree file matches the checkpoint, and the last signed line the tree file. That line's
 * chain_hash answers for those before it. */
static bool resume(struct growth *g, struct checkpoint last, struct err *e)
{
    struct span leaf;
    g->fd = open(g->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    g->size = last.size;
    TRY(g->fd >= 0 && tree_file_span(g->fd, 0, last.size, &g->span));
    return !last.size ||
           (hash_equal(span_root(&g->span), last.root) &&
            tree_file_span(g->fd, last.size - 1, last.size, &leaf) &&
            records_find(g->cursor.records, last.size, &g->cursor.at, e) &&
            cursor_next(&g->cursor, e) && hash_equal(tree_leaf(g->cursor.line), span_root(&leaf)));
}

/* The old file stays unless the lines prove right, because it shows which of them was changed. */
static bool rebuild(struct growth *g, struct checkpoint last, struct err *e)
{
    SCOPED(free_scoped) char *temporary = text_format("%s.tmp", g->path);
    growth_free(g);
    *g = (struct growth){ g->path, .cursor = { g->cursor.records, .end = g->cursor.end } };
    g->fd = open(temporary, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (g->fd < 0)
        return fail_errno(e, "cannot create %s", temporary);
    if (grow(g, last.size, e) &&
        (!last.size || hash_equal(span_root(&g->span), last.root) ||
         fail(e, "the records no longer match their last checkpoint. %s", anchor_advice)) &&
        (rename(temporary, g->path) == 0 || fail_errno(e, "cannot replace %s", g->path)))
        return true;
    unlink(temporary);
    return false;
}

bool anchor_sign(const char *folder, const struct records *records, bool distrust_tree,
                 struct anchor *out, struct err *e)
{
    SCOPED(note_signer_wipe) struct note_signer signer = { 0 };
    SCOPED(free_scoped) char *tree = text_format("%s/%s", folder, ANCHOR_TREE);
    SCOPED(growth_free) struct growth g = { tree, -1, .cursor = { records, .end = records->end } };
    anchor_free(out);
    TRY(load_signer(folder, &signer, e) && anchor_read(folder, ANCHOR_CHECKPOINT, &out->note, e));
    out->key = signer.key;
    if (out->note.n && !note_open(buf_slice(&out->note), &out->key, &out->checkpoint, e))
        return fail_within(e, "%s/%s", folder, ANCHOR_CHECKPOINT);
    if (distrust_tree || !resume(&g, out->checkpoint, e))
        TRY(rebuild(&g, out->checkpoint, e));
    TRY(grow(&g, INT64_MAX, e));
    if (g.size == out->checkpoint.size)
        return true;
    /* A writer may have died before its sync. Nothing is signed that a crash could take. */
    if (fdatasync(records->fd) < 0)
        return fail_errno(e, "cannot write %s", records->path);
    out->checkpoint = (struct checkpoint){ g.size, span_root(&g.span) };
    out->fresh = true;
    buf_truncate(&out->note, 0);
    note_sign(&signer, out->checkpoint, &out->note);
    return write_file(folder, ANCHOR_CHECKPOINT, &out->note, e);
}

void anchor_free(struct anchor *anchor)
{
    buf_free(&anchor->note);
    *anchor = (struct anchor){ 0 };
}
