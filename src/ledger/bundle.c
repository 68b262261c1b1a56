#include "ledger/bundle.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "ledger/anchor.h"
#include "ledger/disclosure.h"
#include "ledger/tree.h"

enum { BUNDLE_FORMAT = 1 };

static int by_number(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Leaves `seqs` in order. */
static bool add_bases(const struct records *records, struct buf *seqs, struct err *e)
{
    SCOPED(cursor_free) struct cursor c = { records, .end = records->end };
    SCOPED(line_free) struct line line = { 0 };
    size_t asked = BUF_COUNT(seqs, int64_t);
    qsort(seqs->p, asked, sizeof(int64_t), by_number);
    for (size_t i = 0; i < BUF_COUNT(seqs, int64_t); i++) {
        int64_t seq = ((const int64_t *)seqs->p)[i];
        TRY(cursor_seek(&c, seq, e) && line_parse(&line, c.line, e));
        int64_t base = skeleton_base(line.root);
        if (base > 0 && base < seq && !bsearch(&base, seqs->p, asked, sizeof base, by_number))
            BUF_PUSH(seqs, base);
    }
    qsort(seqs->p, BUF_COUNT(seqs, int64_t), sizeof(int64_t), by_number);
    return true;
}

/* No less than the proof takes in a file, with its escapes and indentation. */
static size_t written_size(struct slice line, size_t steps)
{
    size_t n = line.n + (steps + 1) * (HASH_DIGITS + 16);
    for (size_t i = 0; i < line.n; i++)
        n += line.p[i] == '"' || line.p[i] == '\\';
    return n;
}

/* Sets `*unproved` to the first record that the tree file has no path for. */
static bool put_proofs(const char *folder, const struct records *records, const struct buf *seqs,
                       struct checkpoint checkpoint, struct node list, int64_t *unproved,
                       struct err *e)
{
    SCOPED(free_scoped) char *tree = text_format("%s/%s", folder, ANCHOR_TREE);
    SCOPED(fd_close) int fd = open(tree, O_RDONLY | O_CLOEXEC);
    SCOPED(cursor_free) struct cursor c = { records, .end = records->end };
    const int64_t *seq = (const int64_t *)seqs->p;
    *unproved = 0;
    for (size_t i = 0, count, size = 2 * (size_t)NOTE_LIMIT; i < seqs->n / sizeof *seq; i++) {
        struct hash path[TREE_HEIGHT];
        if (i && seq[i] == seq[i - 1])
            continue;
        if (seq[i] > checkpoint.size)
            return fail(e, "record %" PRId64 " is later than that checkpoint", seq[i]);
        TRY(cursor_seek(&c, seq[i], e));
        if (!tree_file_path(fd, seq[i] - 1, checkpoint.size, path, &count) ||
            !tree_path_leads_to(checkpoint.root, checkpoint.size, seq[i] - 1, tree_leaf(c.line),
                                path, count)) {
            *unproved = seq[i];
            return true;
        }
        if ((size += written_size(c.line, count)) > BUNDLE_LIMIT)
            return fail(e, "the bundle would be larger than the limit of %s; prove fewer records",
                        size_text(BUNDLE_LIMIT).text);
        struct node proof = put_object(list, NULL);
        put_slice(proof, "line", c.line);
        struct node steps = put_array(proof, "path");
        for (size_t step = 0; step < count; step++)
            put_text(steps, NULL, hex_of(path[step]).text);
    }
    return true;
}

bool bundle_make(struct ledger *ledger, struct buf *seqs, struct slice checkpoint, struct node out,
                 struct err *e)
{
    SCOPED(records_close) struct records records = { 0 };
    SCOPED(anchor_free) struct anchor anchor = { 0 };
    SCOPED(buf_free) struct buf key = { 0 };
    int64_t unproved = 0;
    TRY(records_open(&records, ledger->folder, e) && add_bases(&records, seqs, e));
    for (int distrust_tree = 0; distrust_tree < 2; distrust_tree++) {
        records_close(&records);
        TRY(records_lock(&records, ledger->folder, true, e) &&
            anchor_sign(ledger->folder, &records, distrust_tree, &anchor, e));
        /* What is signed no longer changes, so writers need not wait for a large bundle. */
        records_unlock(&records);
        if (anchor.fresh)
            ledger->uncopied = true;
        struct checkpoint against = anchor.checkpoint;
        if (checkpoint.n && !note_open(checkpoint, &anchor.key, &against, e))
            return fail_within(e, "the given checkpoint");
        buf_truncate(&key, 0);
        note_key_write(&anchor.key, &key);
        if (checkpoint.n) {
            buf_truncate(&anchor.note, 0);
            note_add_plain(checkpoint, &anchor.note);
        }
        put_int(out, "format", BUNDLE_FORMAT);
        put_slice(out, "public_key", buf_slice(&key));
        put_slice(out, "checkpoint", buf_slice(&anchor.note));
        TRY(put_proofs(ledger->folder, &records, seqs, against, put_array(out, "records"),
                       &unproved, e));
        if (!unproved)
            return true;
    }
    return fail(e, "record %" PRId64 " is not part of that checkpoint", unproved);
}

static bool fetch(const void *proofs, int64_t seq, struct buf *line, struct err *e)
{
    size_t i, n;
    yyjson_val *proof;
    yyjson_arr_foreach ((yyjson_val *)proofs, i, n, proof) {
        if (line_seq(json_slice(proof, "line")) != seq)
            continue;
        buf_truncate(line, 0);
        buf_add(line, json_slice(proof, "line"));
        return true;
    }
    return fail(e, "the bundle lacks record %" PRId64 ", which its skeleton copies from", seq);
}

static bool check_proof(yyjson_val *proof, struct checkpoint checkpoint, struct line *line,
                        struct err *e)
{
    struct slice text = json_slice(proof, "line");
    struct hash path[TREE_HEIGHT];
    size_t count = 0;
    yyjson_val *steps = yyjson_obj_get(proof, "path");
    TRY(line_check(line, text, e));
    while (count < TREE_HEIGHT &&
           hash_from_hex(slice_of(yyjson_get_str(yyjson_arr_get(steps, count))), &path[count]))
        count++;
    return (count == yyjson_arr_size(steps) &&
            tree_path_leads_to(checkpoint.root, checkpoint.size, line->mark.seq - 1,
                               tree_leaf(text), path, count)) ||
           fail(e, "its path does not lead to the checkpoint");
}

static bool check_anchor(yyjson_val *bundle, const struct trust *trust, struct checkpoint *own,
                         struct findings *out, struct err *e)
{
    struct checkpoint witness;
    if (json_int(bundle, "format") != BUNDLE_FORMAT || !json_text(bundle, "checkpoint"))
        return fail(e, "it is not a bundle of format %d", BUNDLE_FORMAT);
    if (trust->key)
        out->key = *trust->key;
    else if (!note_key_read(json_slice(bundle, "public_key"), &out->key, e))
        return fail_within(e, "the bundle's public_key");
    if (!note_open(json_slice(bundle, "checkpoint"), &out->key, own, e))
        return fail_within(e, "the bundle's checkpoint");
    if (!trust->checkpoint.n)
        return true;
    if (!note_open(trust->checkpoint, &out->key, &witness, e))
        return fail_within(e, "the given checkpoint");
    out->witnessed_records = witness.size;
    return (witness.size == own->size && hash_equal(witness.root, own->root)) ||
           fail(e, "the bundle leads to another checkpoint than the given one; ask for one made "
                   "with 'tacet log prove --checkpoint'");
}

static bool check_disclosure(yyjson_val *disclosure, yyjson_val *proofs,
                             struct skeletons *skeletons, struct err *e)
{
    SCOPED(line_free) struct line snapshot = { 0 }, observation = { 0 };
    const struct skeleton *skeleton;
    int64_t seq = json_int(disclosure, "snapshot_seq");
    bool is_answered = false;
    size_t i, n;
    yyjson_val *proof;
    yyjson_arr_foreach (proofs, i, n, proof) {
        struct slice text = json_slice(proof, "line");
        if (line_seq(text) == seq && line_is(text, "snapshot"))
            TRY(line_parse(&snapshot, text, e));
        if (is_answered || !snapshot.root || !line_is(text, "observation"))
            continue;
        TRY(line_parse(&observation, text, e));
        is_answered = json_int(observation.root, "snapshot_seq") == seq;
    }
    if (!snapshot.root)
        return fail(e, "the bundle lacks its snapshot");
    return skeletons_expand(skeletons, snapshot.root, &skeleton, e) &&
           disclosure_check(disclosure, snapshot.root, skeleton,
                            is_answered ? observation.root : NULL, e);
}

static bool check_disclosures(yyjson_val *bundle, struct skeletons *skeletons, struct findings *out,
                              struct err *e)
{
    yyjson_val *all = yyjson_obj_get(bundle, "disclosures"), *disclosure;
    size_t i, n;
    if (all && (!yyjson_is_arr(all) || yyjson_arr_size(all) > MOST_DISCLOSURES))
        return fail(e, "its disclosures are not a list of at most %d", MOST_DISCLOSURES);
    yyjson_arr_foreach (all, i, n, disclosure) {
        if (!check_disclosure(disclosure, yyjson_obj_get(bundle, "records"), skeletons, e))
            return fail_within(e, "disclosure %zu is bad", i + 1);
        out->disclosed_calls++;
    }
    return true;
}

static bool has_repeated_key(yyjson_val *object)
{
    size_t i, n;
    yyjson_val *key, *value;
    yyjson_obj_foreach (object, i, n, key, value)
        if ((yyjson_equals_str(key, "disclosures") || yyjson_equals_str(key, "records")) &&
            yyjson_obj_get(object, yyjson_get_str(key)) != value)
            return true;
    return false;
}

bool bundle_verify(yyjson_val *bundle, const struct trust *trust, struct findings *out,
                   struct node records, struct err *e)
{
    size_t i, n;
    yyjson_val *proof, *proofs = yyjson_obj_get(bundle, "records");
    SCOPED(line_free) struct line line = { 0 };
    SCOPED(skeletons_free) struct skeletons skeletons = { fetch, .source = proofs };
    const struct skeleton *skeleton;
    struct checkpoint checkpoint;
    *out = (struct findings){ 0 };
    TRY(check_anchor(bundle, trust, &checkpoint, out, e));
    if (has_repeated_key(bundle)) /* Another reader would take the one that was not checked. */
        return fail(e, "it has two lists of records or disclosures");
    int64_t before = 0;
    yyjson_arr_foreach (proofs, i, n, proof) {
        struct slice text = json_slice(proof, "line");
        if (!check_proof(proof, checkpoint, &line, e) ||
            !(line.mark.seq > before || fail(e, "it is repeated or out of order")) ||
            (line_is(text, "snapshot") && !skeletons_expand(&skeletons, line.root, &skeleton, e))) {
            out->first_bad_record = line_seq(text);
            return fail_within(e, "record %" PRId64 " is bad", out->first_bad_record);
        }
        before = line.mark.seq;
        put_copy(records, NULL, line.root);
        out->records++;
    }
    out->signed_records = checkpoint.size;
    return out->records ? check_disclosures(bundle, &skeletons, out, e)
                        : fail(e, "the bundle holds no records");
}
