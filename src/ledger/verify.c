#include "ledger/verify.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>

#include "base/file.h"
#include "ledger/anchor.h"
#include "ledger/skeleton.h"
#include "ledger/tree.h"
#include "os/machine.h"

enum { OWN, WITNESS, CHECKPOINTS, MOST_PARTS = 16, LEAST_PART = 256 << 10 };

/* A stretch of the file, for one thread. */
struct part {
    const struct records *records;
    const struct checkpoint *checkpoints;
    off_t start, end;
    pthread_t thread;
    bool threaded, sound;
    struct ledger_mark last;
    struct span span, up_to[CHECKPOINTS]; /* the latter are empty unless they end here */
    struct err failure;
};

static bool check_lines(struct part *part, struct err *e)
{
    SCOPED(cursor_free) struct cursor c = { part->records, .end = part->end };
    SCOPED(line_free) struct line line = { 0 };
    /* A later line that is bad would mislead the search for a base, and get a sound one blamed. */
    struct records earlier = *part->records;
    SCOPED(skeletons_free) struct skeletons skeletons = { records_fetch, .source = &earlier };
    const struct skeleton *skeleton;
    part->last = line_genesis;
    if (part->start) { /* If the line before is bad, the part before says so. */
        TRY(records_line_start(part->records, part->start - 1, &c.at, e) && cursor_next(&c, e) &&
            line_check(&line, c.line, e));
        part->last = line.mark;
    }
    while (cursor_next(&c, e)) {
        TRY(line_check(&line, c.line, e) && line_follows(&line, &part->last, e));
        earlier.end = c.at;
        TRY(!line_is(c.line, "snapshot") || skeletons_expand(&skeletons, line.root, &skeleton, e));
        span_add(&part->span, (struct subtree){ 0, part->last.seq, tree_leaf(c.line) }, NULL);
        part->last = line.mark;
        for (int i = 0; i < CHECKPOINTS; i++)
            if (part->checkpoints[i].size == line.mark.seq)
                part->up_to[i] = part->span;
    }
    return !c.failed;
}

static void *check_part(void *argument)
{
    struct part *part = argument;
    part->sound = check_lines(part, &part->failure);
    return NULL;
}

/* Sets `roots` to those of the trees that the checkpoints speak of, where the records reach. */
static bool check_chain(const struct records *records, const struct checkpoint *checkpoints,
                        struct hash roots[CHECKPOINTS], struct findings *out, struct err *e)
{
    off_t count = records->end / LEAST_PART + 1, cores = machine_cores();
    count = count < cores ? count : cores;
    count = count < MOST_PARTS ? count : MOST_PARTS;
    SCOPED(free_scoped) struct part *parts = must_have(calloc((size_t)count, sizeof *parts));
    for (off_t i = count - 1, end = records->end; i >= 0; end = parts[i--].start) {
        parts[i] = (struct part){ records, checkpoints, .end = end };
        TRY(records_line_start(records, records->end / count * i, &parts[i].start, e));
    }
    for (off_t i = count - 1; i >= 0; i--) {
        parts[i].threaded = i && pthread_create(&parts[i].thread, NULL, check_part, &parts[i]) == 0;
        if (!parts[i].threaded)
            check_part(&parts[i]);
    }
    for (off_t i = 0; i < count; i++)
        if (parts[i].threaded)
            pthread_join(parts[i].thread, NULL);

    struct span whole = { 0 };
    for (const struct part *part = parts; part < parts + count; part++) {
        out->records = part->last.seq;
        if (!part->sound) {
            *e = part->failure;
            out->first_bad_record = out->records + 1;
            return fail_within(e, "record %" PRId64 " is bad", out->first_bad_record);
        }
        for (int i = 0; i < CHECKPOINTS; i++) {
            if (!part->up_to[i].count)
                continue;
            struct span so_far = whole;
            span_join(&so_far, &part->up_to[i]);
            roots[i] = span_root(&so_far);
        }
        span_join(&whole, &part->span);
    }
    return true;
}

/* When the chain was made again, only the tree file can say where. It counts if it still matches
 * the checkpoint, and the leaf has a path to that. */
static int64_t first_changed(const char *folder, const struct records *records,
                             struct checkpoint checkpoint)
{
    SCOPED(free_scoped) char *path = text_format("%s/%s", folder, ANCHOR_TREE);
    SCOPED(fd_close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    SCOPED(cursor_free) struct cursor c = { records, .end = records->end };
    struct span leaf;
    struct hash steps[TREE_HEIGHT];
    size_t count;
    for (int64_t i = 0; i < checkpoint.size && cursor_next(&c, &(struct err){ 0 }); i++) {
        if (!tree_file_span(fd, i, i + 1, &leaf))
            break;
        if (hash_equal(span_root(&leaf), tree_leaf(c.line)))
            continue;
        bool proved =
            tree_file_path(fd, i, checkpoint.size, steps, &count) &&
            tree_path_leads_to(checkpoint.root, checkpoint.size, i, span_root(&leaf), steps, count);
        return proved ? i + 1 : 0;
    }
    return 0;
}

static bool compare(const char *folder, const struct records *records, const char *which,
                    struct checkpoint checkpoint, struct hash root, struct findings *out,
                    struct err *e)
{
    if (!checkpoint.size || (checkpoint.size <= out->records && hash_equal(root, checkpoint.root)))
        return true;
    if ((out->first_bad_record = first_changed(folder, records, checkpoint)))
        return fail(e, "record %" PRId64 " is bad: it is not the one that %s signs",
                    out->first_bad_record, which);
    if (checkpoint.size <= out->records)
        return fail(e,
                    "records 1 to %" PRId64 " are not the ones that %s signs, so the ledger was "
                    "rewritten, or rolled back and continued",
                    checkpoint.size, which);
    out->first_bad_record = out->records + 1;
    return fail(e,
                "record %" PRId64 " is missing: %s signs %" PRId64
                " records, so the ledger was truncated or rolled back",
                out->first_bad_record, which, checkpoint.size);
}

static bool read_checkpoints(const char *folder, const struct trust *trust,
                             struct checkpoint checkpoints[CHECKPOINTS], struct note_key *key,
                             struct err *e)
{
    SCOPED(buf_free) struct buf note = { 0 }, public = { 0 };
    TRY(anchor_read(folder, ANCHOR_CHECKPOINT, &note, e));
    if (trust->key && !note.n)
        return fail(e, "the ledger has no checkpoint, so nothing in it is signed by that key");
    if (!note.n && !trust->checkpoint.n)
        return true;
    if (trust->key)
        *key = *trust->key;
    else if (!anchor_read(folder, ANCHOR_PUBLIC_KEY, &public, e) ||
             !note_key_read(buf_slice(&public), key, e))
        return fail_within(e, "%s/%s", folder, ANCHOR_PUBLIC_KEY);
    if (note.n && !note_open(buf_slice(&note), key, &checkpoints[OWN], e))
        return fail_within(e, "the ledger's checkpoint");
    return !trust->checkpoint.n || note_open(trust->checkpoint, key, &checkpoints[WITNESS], e) ||
           fail_within(e, "the given checkpoint");
}

bool verify_ledger(const char *folder, const struct trust *trust, struct findings *out,
                   struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    struct checkpoint checkpoints[CHECKPOINTS] = { 0 };
    struct hash roots[CHECKPOINTS] = { 0 };
    *out = (struct findings){ 0 };
    TRY(records_lock(&records, folder, false, e) &&
        read_checkpoints(folder, trust, checkpoints, &out->key, e));
    records_unlock(&records);
    out->torn_bytes = records.size - records.end;
    TRY(check_chain(&records, checkpoints, roots, out, e));
    TRY(compare(folder, &records, "its checkpoint", checkpoints[OWN], roots[OWN], out, e) &&
        compare(folder, &records, "the given checkpoint", checkpoints[WITNESS], roots[WITNESS], out,
                e));
    out->witnessed_records = checkpoints[WITNESS].size;
    out->signed_records = checkpoints[checkpoints[WITNESS].size > checkpoints[OWN].size].size;
    out->unsigned_tail = out->records - out->signed_records;
    return true;
}

void findings_write(const struct findings *f, const struct trust *trust, const struct err *failure,
                    struct node out)
{
    SCOPED(buf_free) struct buf key = { 0 };
    if (f->key.name[0])
        note_key_write(&f->key, &key);
    put_bool(out, "valid", !failure);
    put_text(out, "error", failure ? failure->text : NULL);
    if (f->first_bad_record)
        put_int(out, "first_bad_record", f->first_bad_record);
    else
        put_null(out, "first_bad_record");
    put_int(out, "records", f->records);
    if (failure)
        return;
    put_text(out, "proved",
             f->witnessed_records ? "witnessed"
             : trust->key         ? "signed_by_pinned_key"
                                  : "self_consistent");
    put_int(out, "signed_records", f->signed_records);
    put_int(out, "witnessed_records", f->witnessed_records);
    put_int(out, "unsigned_tail", f->unsigned_tail);
    put_int(out, "torn_bytes", f->torn_bytes);
    put_int(out, "disclosed_calls", f->disclosed_calls);
    put_bool(out, "key_pinned", trust->key);
    put_text(out, "public_key", key.n ? buf_text(&key) : NULL);
}
