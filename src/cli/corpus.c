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
    SCOPED(corpus_close) struct corpus corpus = { 0 };
    SCOPED(node_free) struct node listing = node_new();
    SCOPED(buf_free) struct buf rows = { 0 };
    corpus_init(&corpus, &app->config, &app->vault);
    TRY(corpus_open(&corpus, app->argv[0], e));
    struct node files = put_array(listing, "files");
    corpus_write_files(&corpus, files);
    if (app->json)
        return out_json(listing, true, e);
    SCOPED(json_free) yyjson_doc *doc = node_freeze(files);
    size_t i, n;
    yyjson_val *file;
    buf_add_text(&rows, "FILE\tCHUNKS\tSTATUS\n");
    yyjson_arr_foreach (yyjson_doc_get_root(doc), i, n, file) {
        add_cell(&rows, json_slice(file, "source_path"), "\t");
        buf_printf(&rows, "%" PRId64 "\t%s\n", json_int(file, "chunk_count"),
                   json_text(file, json_text(file, "note") ? "note" : "status"));
    }
    return out_table(&rows, e);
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
    for (size_t i = 0; i < BUF_COUNT(&ids, struct uuid); i++)
        tell(TONE_WARNING, "Retained session %s may quote it.",
             BUF_ITEMS(&ids, struct uuid)[i].text);
    bool destroy = ids.n && (with_sessions || input_confirm("Destroy those sessions too?"));
    TRY(retained_settle_quoting(&app->vault, &ids, destroy, reply, e));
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
