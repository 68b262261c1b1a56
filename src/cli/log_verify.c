#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "ledger/line.h"
#include "ledger/receipt.h"

struct check {
    const char *path;
    bool is_bundle;
    struct trust trust;
    struct findings findings;
    struct node records; /* of a bundle */
};

bool log_read_checkpoint(const char *path, struct buf *out, struct err *e)
{
    if (path && !file_read(path, NOTE_LIMIT, out, e))
        return fail_as_setup(e);
    return !path || out->n || fail_setup(e, "%s is empty", path);
}

/* A key is given as its text or as a file. */
static bool read_key(const char *given, struct note_key *out, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    if (strchr(given, '+') && access(given, F_OK) < 0)
        buf_add_text(&text, given);
    else if (!file_read(given, NOTE_LIMIT, &text, e))
        return fail_as_setup(e);
    return note_key_read(buf_slice(&text), out, e) || fail_within(e, "--key") || fail_as_setup(e);
}

static bool run_check(struct check *c, struct err *e)
{
    SCOPED(buf_free) struct buf text = { 0 };
    SCOPED(json_free) yyjson_doc *bundle = NULL;
    if (!c->is_bundle)
        return verify_ledger(c->path, &c->trust, &c->findings, e);
    bool read = file_read(c->path, BUNDLE_LIMIT, &text, e);
    if (line_seq(buf_slice(&text)))
        return fail(e, "%s holds a ledger's records; name the folder that it is in", c->path);
    return read && json_parse(text_without_bom(buf_slice(&text)), c->path, &bundle, e) &&
           bundle_verify(yyjson_doc_get_root(bundle), &c->trust, &c->findings, c->records, e);
}

static void add_findings(const struct check *c, struct buf *out)
{
    const struct findings *f = &c->findings;
    if (c->is_bundle)
        receipt_add_pages(c->records, f, out);
    buf_printf(out, "%sSelf-consistent: %" PRId64 " record%s, with every hash recomputed.\n",
               out->n ? "\n" : "", f->records, f->records == 1 ? "" : "s");
    if (f->signed_records)
        buf_printf(out,
                   c->trust.key ? "Signed by the pinned key, up to record %" PRId64 ".\n"
                                : "Signed up to record %" PRId64
                                  ", by a key that came with it. To prove whose, give --key.\n",
                   f->signed_records);
    if (f->witnessed_records)
        buf_printf(out, "Witnessed up to record %" PRId64 " by the checkpoint from elsewhere.\n",
                   f->witnessed_records);
    else if (f->records)
        buf_add_text(out, "Not witnessed: only an earlier checkpoint, with --checkpoint, rules out "
                          "a rollback.\n");
    if (f->disclosed_calls)
        buf_printf(out, "Disclosed: the text of %" PRId64 " call%s matches the recorded hashes.\n",
                   f->disclosed_calls, f->disclosed_calls == 1 ? "" : "s");
    if (f->unsigned_tail)
        buf_printf(out, "Unsigned tail: records %" PRId64 " to %" PRId64 ".\n",
                   f->signed_records + 1, f->records);
    if (f->torn_bytes)
        buf_printf(
            out, "An unfinished last line of %" PRId64 " bytes; the next append will record it.\n",
            f->torn_bytes);
    buf_add_text(out, "Never proved: that every event was recorded, and the operator's clock.\n");
}

bool command_log_verify(struct app *app, struct err *e)
{
    const char *key_text = NULL, *checkpoint_path = NULL;
    bool strict = false;
    const struct flag flags[] = {
        { "key", "KEY|FILE", "The public key, from somewhere that you trust", .value = &key_text },
        { "checkpoint", "FILE", "An earlier checkpoint, which exposes a rollback",
          .value = &checkpoint_path },
        { "strict", NULL, "Fail on an unsigned tail too", .present = &strict },
        { 0 },
    };
    SCOPED(buf_free) struct buf checkpoint = { 0 }, text = { 0 };
    SCOPED(node_free) struct node holder = node_new(), result = node_new();
    struct note_key key;
    struct stat status = { .st_mode = S_IFDIR };
    TRY(app_begin(app, &(struct usage){ "[BUNDLE|LEDGER-FOLDER]", 0, 1, flags, true, true }, e) &&
        (!key_text || read_key(key_text, &key, e)) &&
        log_read_checkpoint(checkpoint_path, &checkpoint, e));
    struct check c = { app->argc ? app->argv[0] : app->ledger.folder,
                       .trust = { key_text ? &key : NULL, buf_slice(&checkpoint) },
                       .records = put_array(holder, "records") };
    if (app->argc && stat(c.path, &status) < 0)
        return fail_errno(e, "cannot open %s", c.path) || fail_as_setup(e);
    c.is_bundle = !S_ISDIR(status.st_mode);
    bool valid = run_check(&c, e);
    if (valid && app->argc && !c.findings.records)
        valid = fail(e, "%s holds no records", c.path);
    if (valid && strict && (c.findings.unsigned_tail || c.findings.torn_bytes)) {
        c.findings.first_bad_record = c.findings.signed_records + 1;
        valid = fail(e, "record %" PRId64 " is not signed", c.findings.first_bad_record);
    }
    struct err failure = *e;
    findings_write(&c.findings, &c.trust, valid ? NULL : &failure, result);
    if (valid)
        add_findings(&c, &text);
    TRY(app->json ? out_json(result, true, e) : out_text(buf_slice(&text), e));
    return valid || fail(e, "%s", failure.text);
}
