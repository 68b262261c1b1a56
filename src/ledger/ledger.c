#include "ledger/ledger.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/file.h"
#include "ledger/batch.h"
#include "ledger/hook.h"

enum { CHECKPOINT_EVERY = 1000 };

void ledger_init(struct ledger *ledger, const struct config *config)
{
    const char *hook = config->checkpoint_hook;
    *ledger =
        (struct ledger){ text_format("%s/ledger", config->state),
                         .hook = hook && *hook ? hook : NULL, .sign_every = CHECKPOINT_EVERY };
}

/* What the next append starts from. */
struct tail {
    struct ledger_mark last;
    struct buf torn;
    bool lacks_only_feed; /* `torn` is a whole record, which `last` then names */
};

static void tail_free(struct tail *tail)
{
    buf_free(&tail->torn);
}

static bool read_tail(const struct records *r, struct tail *out, struct err *e)
{
    SCOPED(line_free) struct line line = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    struct err ignored;
    off_t start;
    out->last = line_genesis;
    if (r->end) {
        TRY(records_line_start(r, r->end - 1, &start, e) &&
            records_read(r, start, r->end - 1, &text, e));
        if (!line_check(&line, buf_slice(&text), &ignored))
            return fail(e, "the last record of %s is damaged: %s. %s", r->path, ignored.text,
                        anchor_advice);
        out->last = line.mark;
    }
    TRY(records_read(r, r->end, r->size, &out->torn, e));
    out->lacks_only_feed = out->torn.n && line_check(&line, buf_slice(&out->torn), &ignored) &&
                           line_follows(&line, &out->last, &ignored);
    if (out->lacks_only_feed)
        out->last = line.mark;
    return true;
}

static bool check_reach(const char *folder, const struct records *r, int64_t seq, struct err *e)
{
    SCOPED(buf_free) struct buf note = { 0 };
    struct checkpoint last = { 0 };
    TRY(anchor_read(folder, ANCHOR_CHECKPOINT, &note, e));
    if (note.n && !note_open(buf_slice(&note), NULL, &last, e))
        return fail_within(e, "%s/%s", folder, ANCHOR_CHECKPOINT);
    return last.size <= seq ||
           fail(e, "%s ends at record %" PRId64 ", but %" PRId64 " were signed. %s", r->path, seq,
                last.size, anchor_advice);
}

static bool write_at(const struct records *r, off_t offset, const struct buf *lines, struct err *e)
{
    if (lseek(r->fd, offset, SEEK_SET) < 0)
        return fail_errno(e, "cannot write %s", r->path);
    return fd_write(r->fd, buf_slice(lines), r->path, e);
}

/* The record of a torn line is written over it, so no crash can remove the one without leaving the
 * other, or at least a line that is still torn. */
static bool recover(struct records *r, struct tail *tail, struct err *e)
{
    SCOPED(node_free) struct node record = node_new();
    SCOPED(buf_free) struct buf lines = { 0 };
    SCOPED(line_free) struct line scratch = { 0 };
    put_int(record, "torn_bytes", (int64_t)tail->torn.n);
    put_text(record, "torn_hash", hex_of(hash_of(buf_slice(&tail->torn))).text);
    put_text(record, "action", tail->lacks_only_feed ? "completed" : "discarded");
    if (tail->lacks_only_feed) {
        buf_add(&lines, buf_slice(&tail->torn));
        buf_add_text(&lines, "\n");
    }
    TRY(line_write(&scratch, "recovery", record, &tail->last, &lines, e) &&
        write_at(r, r->end, &lines, e));
    r->size = r->end += (off_t)lines.n;
    return ftruncate(r->fd, r->end) == 0 || fail_errno(e, "cannot write %s", r->path);
}

static bool commit(const struct records *r, const struct buf *lines, struct err *e)
{
    if (write_at(r, r->end, lines, e) &&
        (fdatasync(r->fd) == 0 || fail_errno(e, "cannot write %s", r->path)))
        return true;
    /* After a failed sync the kernel may never write these pages, so nothing may be chained to
     * them. Should this fail too, the next append finds whole lines or a torn one. */
    (void)!ftruncate(r->fd, r->end);
    return false;
}

bool batch_begin(struct batch *b, struct ledger *ledger, struct err *e)
{
    SCOPED(tail_free) struct tail tail = { 0 };
    b->ledger = ledger;
    b->lines.n = 0;
    TRY(records_lock(&b->records, ledger->folder, true, e) && read_tail(&b->records, &tail, e));
    b->before = tail.last.seq;
    TRY(check_reach(ledger->folder, &b->records, b->before, e));
    TRY(b->records.end || file_sync_parent(b->records.path, e));
    TRY(!tail.torn.n || recover(&b->records, &tail, e));
    b->last = tail.last;
    return true;
}

bool batch_add(struct batch *b, const char *type, struct node record, struct err *e)
{
    return line_write(&b->scratch, type, record, &b->last, &b->lines, e) ||
           fail_within(e, "the ledger cannot take this %s record", type);
}

bool batch_commit(struct batch *b, struct err *e)
{
    struct ledger *ledger = b->ledger;
    TRY(commit(&b->records, &b->lines, e));
    records_close(&b->records);
    ledger->unsealed = true;
    /* The records are safe whatever becomes of this; a failure leaves it to the next call. */
    if (b->before / ledger->sign_every != b->last.seq / ledger->sign_every &&
        !ledger_checkpoint(ledger, &(struct err){ 0 }))
        ledger->uncopied = true;
    return true;
}

void batch_free(struct batch *b)
{
    records_close(&b->records);
    line_free(&b->scratch);
    buf_free(&b->lines);
}

bool ledger_append_all(struct ledger *ledger, struct ledger_entry *entries, size_t count,
                       struct err *e)
{
    SCOPED(batch_free) struct batch batch = { 0 };
    TRY(batch_begin(&batch, ledger, e));
    for (size_t i = 0; i < count; i++) {
        TRY(batch_add(&batch, entries[i].type, entries[i].record, e));
        entries[i].mark = batch.last;
    }
    return batch_commit(&batch, e);
}

bool ledger_append(struct ledger *ledger, const char *type, struct node record,
                   struct ledger_mark *mark, struct err *e)
{
    struct ledger_entry entry = { .type = type, .record = record };
    TRY(ledger_append_all(ledger, &entry, 1, e));
    if (mark)
        *mark = entry.mark;
    return true;
}

bool ledger_checkpoint(struct ledger *ledger, struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(anchor_free) struct anchor anchor = { 0 };
    bool uncopied = atomic_exchange(&ledger->uncopied, false);
    if (!atomic_exchange(&ledger->unsealed, false) && !uncopied)
        return true;
    bool done = records_lock(&records, ledger->folder, true, e) &&
                anchor_sign(ledger->folder, &records, false, &anchor, e);
    records_close(&records);
    if (done)
        return !(anchor.fresh || uncopied) || hook_run(ledger->hook, &anchor, e);
    ledger->unsealed = true;
    return fail_within(e, "the ledger's last records are not signed");
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->folder);
    *ledger = (struct ledger){ 0 };
}
