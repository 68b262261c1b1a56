/* Listing corpora, and ending them. corpus_work.c has the commands that read or change one. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/kept.h"
#include "cli/output.h"
#include "corpus/describe.h"
#include "session/retained.h"
#include "session/summary.h"

static bool with_sessions;

static bool list_files(struct app *app, struct err *e)
{
    static const char *const outcomes[] = { [DOCUMENT_READ] = "read",
                                            [DOCUMENT_UNSUPPORTED] = "unsupported",
                                            [DOCUMENT_FAILED] = "failed" };
    SCOPED(corpus_close) struct corpus corpus = { 0 };
    SCOPED(node_free) struct node listing = node_new();
    SCOPED(buf_free) struct buf rows = { 0 };
    corpus_init(&corpus, &app->config, &app->vault);
    TRY(corpus_open(&corpus, app->argv[0], e));
    struct node files = put_array(listing, "files");
    buf_add_text(&rows, "FILE\tCHUNKS\tSTATUS\n");
    for (size_t i = 0; i < corpus.contents.file_count; i++) {
        const struct file *f = &corpus.contents.files[i];
        const char *outcome = outcomes[f->head.outcome % COUNT(outcomes)];
        if (app->json) {
            struct node row = put_object(files, NULL);
            put_text(row, "source_path", f->path);
            put_int(row, "chunk_count", f->head.chunk_count);
            put_text(row, "status", outcome);
            put_text(row, "note", *f->note ? f->note : NULL);
            continue;
        }
        add_cell(&rows, slice_of(f->path), "\t");
        buf_printf(&rows, "%u\t%s\n", f->head.chunk_count, *f->note ? f->note : outcome);
    }
    return app->json ? out_json(listing, true, e) : out_table(&rows, e);
}

static bool list(struct app *app, struct err *e)
{
    SCOPED(node_free) struct node listing = node_new();
    struct node corpora = put_array(listing, "corpora");
    TRY(app_begin(app, &(struct usage){ "[NAME]", 0, 1, .takes_json = true }, e) &&
        app_protect(app, e));
    if (app->argc)
        return list_files(app, e);
    TRY(corpus_list(&app->vault, NULL, corpora, e));
    if (app->json)
        return out_json(listing, true, e);
    SCOPED(json_free) yyjson_doc *doc = node_freeze(corpora);
    SCOPED(buf_free) struct buf rows = { 0 };
    size_t i, n;
    yyjson_val *corpus;
    buf_add_text(&rows, "ID\tNAME\tFILES\tCHUNKS\tSTATE\tKEPT\n");
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, corpus) {
        yyjson_val *lifecycle = yyjson_obj_get(corpus, "lifecycle");
        buf_printf(&rows, "%.8s\t", json_text(corpus, "corpus_id"));
        add_cell(&rows, json_text(corpus, "name") ? json_slice(corpus, "name") : slice_of("-"),
                 "\t");
        buf_printf(&rows, "%" PRId64 "\t%" PRId64 "\t%s\t", json_int(corpus, "source_count"),
                   json_int(corpus, "chunk_count"), json_text(lifecycle, "state"));
        kept_add_until(&rows, lifecycle);
        buf_add_text(&rows, "\n");
    }
    if (!n)
        tell(TONE_PLAIN, "There is no corpus. To make one: tacet corpus add NAME PATH...");
    return !n || out_table(&rows, e);
}

static bool report(struct app *app, struct err *e)
{
    SCOPED(node_free) struct node found = { 0 };
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(app_begin(app, &(struct usage){ "NAME", 1, 1, .takes_json = true }, e) &&
        app_protect(app, e) && corpus_report(&app->config, &app->vault, app->argv[0], &found, e));
    SCOPED(json_free) yyjson_doc *doc = node_freeze(found);
    summary_add_corpus(yyjson_doc_get_root(doc), &text);
    return app->json ? out_json(found, true, e) : out_text(buf_slice(&text), e);
}

static bool find(struct app *app, const char *name, struct lifecycle *out, struct err *e)
{
    return app_protect(app, e) && corpus_find(&app->vault, name, out, e);
}

static bool offer_sessions(struct app *app, const char *id, struct node reply, struct err *e)
{
    SCOPED(buf_free) struct buf ids = { 0 };
    TRY(retained_quoting(&app->vault, id, &ids, e));
    const struct uuid *first = BUF_ITEMS(&ids, struct uuid),
                      *end = first + BUF_COUNT(&ids, struct uuid);
    struct node quoting = put_array(reply, "quoting_sessions");
    for (const struct uuid *session = first; session < end; session++) {
        put_text(quoting, NULL, session->text);
        tell(TONE_WARNING, "Retained session %s may quote it.", session->text);
    }
    bool destroy = ids.n && (with_sessions || input_confirm("Destroy those sessions too?"));
    for (const struct uuid *session = first; destroy && session < end; session++)
        TRY(retention_cleanup(&app->vault, session->text, REASON_MANUAL, e));
    put_bool(reply, "quoting_sessions_destroyed", destroy);
    if (destroy)
        tell(TONE_GOOD, "Destroyed them too. 'tacet session cleanup ID' gives each one's receipt.");
    else if (ids.n)
        tell(TONE_WARNING, "To destroy them: tacet corpus cleanup %.8s --with-sessions", id);
    return true;
}

static const struct kept corpora = { OBJECT_CORPUS, "NAME", find, offer_sessions };

static bool retain(struct app *app, struct err *e)
{
    return kept_retain(app, &corpora, e);
}

static bool cleanup(struct app *app, struct err *e)
{
    return kept_cleanup(app, &corpora,
                        (struct flag){ "with-sessions", NULL,
                                       "Also destroy the retained sessions that used it",
                                       .present = &with_sessions },
                        e);
}

static bool reconcile(struct app *app, struct err *e)
{
    return kept_reconcile(app, &corpora, e);
}

const struct command corpus_commands[] = {
    { "add", "Read files and folders into a corpus, which is made if need be",
      .run = command_corpus_add },
    { "list", "Show the corpora, or the files of one", .run = list },
    { "query", "Find the passages that best match some words", .run = command_corpus_query },
    { "text", "Print the text that was read from a file", .run = command_corpus_text },
    { "remove", "Take a file or a folder out of a corpus", .run = command_corpus_remove },
    { "report", "Show what was read, what was not, and what remains", .run = report },
    { "retain", "Change how long a corpus is kept", .run = retain },
    { "cleanup", "Destroy a corpus, with a receipt", .run = cleanup },
    { "reconcile", "Finish interrupted cleanups and remove orphans", .run = reconcile },
    { 0 },
};
