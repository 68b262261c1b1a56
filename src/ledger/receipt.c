#include "ledger/receipt.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "ledger/search.h"

enum { LABEL_WIDTH = 14, TEXT_WIDTH = 64 };

static void add_row(struct buf *out, const char *label, struct slice text)
{
    do {
        const uint8_t *space = text.n > TEXT_WIDTH ? memrchr(text.p, ' ', TEXT_WIDTH + 1) : NULL;
        size_t n = space ? (size_t)(space - text.p) : text.n;
        buf_printf(out, "%-*s%.*s\n", LABEL_WIDTH, label, (int)n, text.p);
        text = slice_from(text, n + 1);
        label = "";
    } while (text.n);
}

PRINTF(3, 4) static void add_formatted(struct buf *out, const char *label, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED(free_scoped) char *text = text_format_list(format, args);
    va_end(args);
    add_row(out, label, slice_of(text));
}

static void add_page(yyjson_val *record, const struct findings *findings, struct buf *out)
{
    yyjson_val *erasure = yyjson_obj_get(record, "erasure");
    SCOPED(buf_free) struct buf key = { 0 };
    note_key_write(&findings->key, &key);
    buf_printf(out, "%sDELETION RECEIPT\n\n", out->n ? "\n" : "");
    add_formatted(out, "Destroyed", "%s %s", json_text(record, "session") ? "session" : "corpus",
                  record_subject(record));
    add_row(out, "Created at", json_slice(record, "created_at"));
    add_row(out, "Destroyed at", json_slice(record, "cleanup_completed_at"));
    add_row(out, "Reason", json_slice(record, "cleanup_reason"));
    add_row(out, "Method", json_slice(erasure, "method"));
    add_formatted(out, "Result", "%s: %" PRId64 " bytes overwritten in %" PRId64 " files",
                  json_slice(erasure, "verdict").p, json_int(erasure, "bytes_overwritten"),
                  json_int(erasure, "files_removed"));
    add_row(out, "What remains", json_slice(erasure, "remains"));
    add_formatted(out, "Ledger", "record %" PRId64 " of %" PRId64, json_int(record, "seq"),
                  findings->signed_records);
    add_row(out, "Chain hash", json_slice(record, "chain_hash"));
    add_row(out, "Signed by", buf_slice(&key));
    add_row(out, "To check",
            slice_of("Run 'tacet log verify FILE --key KEY' on the JSON file of this receipt, "
                     "with a key that you already trust. The times are by the operator's clock."));
}

void receipt_add_pages(struct node records, const struct findings *findings, struct buf *out)
{
    SCOPED(json_free) yyjson_doc *doc = node_freeze(records);
    size_t i, n;
    yyjson_val *record;
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, record)
        if (slice_equal(json_slice(record, "type"), slice_of("deletion")))
            add_page(record, findings, out);
}

static bool write_file(const char *path, const struct buf *text, struct err *e)
{
    SCOPED(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (fd >= 0 || fail_errno(e, "cannot create %s", path)) &&
           fd_write(fd, buf_slice(text), path, e);
}

bool receipt_check(struct node bundle, struct buf *page, struct err *e)
{
    SCOPED(json_free) yyjson_doc *doc = node_freeze(bundle);
    SCOPED(node_free) struct node holder = node_new();
    struct node records = put_array(holder, "records");
    struct findings findings;
    TRY(bundle_verify(yyjson_doc_get_root(doc), &(struct trust){ 0 }, &findings, records, e));
    receipt_add_pages(records, &findings, page);
    return true;
}

bool receipt_save(struct node bundle, const char *path, struct buf *page, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(receipt_check(bundle, page, e));
    node_write(bundle, true, &text);
    buf_add_text(&text, "\n");
    SCOPED(free_scoped) char *beside = text_format("%s.txt", path);
    return write_file(path, &text, e) && (!page->n || write_file(beside, page, e));
}

bool receipt_write(struct ledger *ledger, int64_t seq, const char *path, struct buf *page,
                   struct err *e)
{
    SCOPED(node_free) struct node bundle = node_new();
    SCOPED(buf_free) struct buf seqs = { 0 };
    BUF_PUSH(&seqs, seq);
    return bundle_make(ledger, &seqs, slice_of(""), bundle, e) &&
           receipt_save(bundle, path, page, e);
}

char *receipt_usual_path(const char *state, const char *id)
{
    SCOPED(free_scoped) char *folder = text_format("%s/receipts", state);
    (void)!folder_make(folder,
                       &(struct err){ 0 }); /* Writing the receipt will say what is wrong. */
    return text_format("%s/%s.json", folder, id);
}
