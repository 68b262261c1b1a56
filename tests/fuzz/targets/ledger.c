/* What an auditor is handed: lines, checkpoints, keys, bundles and whole ledgers. */
#include "fuzz.h"
#include "ledger/canonical.h"
#include "ledger/receipt.h"
#include "ledger/skeleton.h"

static void line(const struct input *in, struct err *e)
{
    SCOPED(line_free) struct line read = { 0 };
    line_is(in->part[0], "snapshot");
    if (line_check(&read, in->part[0], e))
        HOLDS(read.mark.seq == line_seq(in->part[0]));
}

/* The canonical form of a value is that value, and is its own canonical form. */
static void canonical(const struct input *in, struct err *e)
{
    SCOPED(json_free) yyjson_doc *value = NULL, *again = NULL;
    SCOPED(buf_free) struct buf first = { 0 }, second = { 0 };
    if (!json_parse(in->part[0], "it", &value, e) ||
        !canonical_write(yyjson_doc_get_root(value), &first, e))
        return;
    HOLDS(json_parse(buf_slice(&first), "it", &again, e));
    HOLDS(yyjson_equals(yyjson_doc_get_root(value), yyjson_doc_get_root(again)));
    HOLDS(canonical_write(yyjson_doc_get_root(again), &second, e));
    HOLDS(slice_equal(buf_slice(&first), buf_slice(&second)));
}

/* A checkpoint, a public key, and a private one. */
static void note(const struct input *in, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    struct note_key key;
    struct note_signer signer;
    struct checkpoint read, again;
    bool is_note = note_open(in->part[0], NULL, &read, e);
    if (note_key_read(in->part[1], &key, e) && note_open(in->part[0], &key, &again, e))
        HOLDS(is_note);
    if (!is_note || !note_signer_read(in->part[2], &signer, e))
        return;
    note_sign(&signer, read, &text);
    HOLDS(note_open(buf_slice(&text), &signer.key, &again, e));
    HOLDS(again.size == read.size && hash_equal(again.root, read.root));
}

/* A bundle, and a checkpoint from elsewhere. */
static void bundle(const struct input *in, struct err *e)
{
    SCOPED(json_free) yyjson_doc *doc = NULL;
    SCOPED(node_free) struct node out = node_new();
    SCOPED(buf_free) struct buf pages = { 0 };
    struct node records = put_array(out, "records");
    struct findings findings;
    if (json_parse(in->part[0], "it", &doc, e) &&
        bundle_verify(yyjson_doc_get_root(doc), &(struct trust){ NULL, in->part[1] }, &findings,
                      records, e))
        receipt_add_pages(records, &findings, &pages);
}

/* The files of a ledger's folder. */
static void folder(const struct input *in, struct err *e)
{
    static const char *const names[] = { "records.jsonl", "checkpoint", "public-key", "tree" };
    struct findings findings;
    for (size_t i = 0; i < COUNT(names); i++) {
        SCOPED(free_scoped) char *path = text_format("%s/%s", fuzz_folder(), names[i]);
        fuzz_write(path, in->part[i]);
    }
    if (verify_ledger(fuzz_folder(), &(struct trust){ 0 }, &findings, e))
        HOLDS(findings.signed_records <= findings.records);
}

/* Records with their types. Anyone can hash and sign what they like, so these are made into sound
 * lines, to reach what lies behind those checks. */
static void forged(const struct input *in, struct err *e)
{
    SCOPED(buf_free) struct buf lines = { 0 }, pages = { 0 };
    SCOPED(node_free) struct node out = node_new();
    SCOPED(line_free) struct line written = { 0 }, read = { 0 };
    struct node records = put_array(out, "records");
    struct ledger_mark last = line_genesis;
    for (size_t i = 0; i + 1 < in->count; i += 2) {
        SCOPED(json_free) yyjson_doc *doc = NULL;
        size_t start = lines.n;
        if (!in->part[i].n || in->part[i].n != strspn(fuzz_text(in->part[i]), "adehilnopst") ||
            !json_parse(in->part[i + 1], "it", &doc, e) || !yyjson_is_obj(yyjson_doc_get_root(doc)))
            continue;
        SCOPED(node_free) struct node record = node_copy_of(yyjson_doc_get_root(doc));
        if (!line_write(&written, fuzz_text(in->part[i]), record, &last, &lines, e))
            continue;
        HOLDS(line_check(&read, (struct slice){ lines.p + start, lines.n - start - 1 }, e));
        put_copy(records, NULL, read.root);
    }
    receipt_add_pages(records, &(struct findings){ 0 }, &pages);
    folder(&(struct input){ { buf_slice(&lines) }, 1 }, e);
}

fuzz_case *const fuzz_cases[] = { line, canonical, note, bundle, folder, forged, NULL };
