/* The commands that read or change what a corpus holds. */
#include <inttypes.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/input.h"
#include "cli/kept.h"
#include "cli/output.h"
#include "cli/verdict.h"
#include "corpus/describe.h"
#include "os/interrupt.h"
#include "session/errand.h"

/* Ends the errand however it went, and gives its verdict last. */
static bool conclude(struct app *app, struct errand *errand, const char *operation, bool done,
                     struct err *e)
{
    struct err failure = *e;
    bool touched = errand->corpus.object.vault;
    if (!done)
        tell(TONE_BAD, "tacet: %s", failure.text);
    TRY(errand_end(errand, operation, done ? NULL : &failure, e));
    app_seal(app);
    SCOPED(json_free) yyjson_doc *report = node_freeze(errand->report);
    bool sound = !touched || tell_verdict(yyjson_doc_get_root(report), false);
    *e = (struct err){ .kind = done || !sound ? FAILED_WORK : failure.kind };
    return done && sound;
}

static bool print_change(struct app *app, struct errand *errand, struct err *e)
{
    SCOPED(node_free) struct node reply = node_new(), holder = node_new();
    struct node rows = put_array(holder, "rows");
    if (!app->json)
        return true;
    TRY(corpus_list(&app->vault, errand->corpus.id.text, rows, e));
    errand_write_change(errand, rows, reply);
    return out_json(reply, true, e);
}

static bool print_added(const struct errand *errand, struct err *e)
{
    const struct ingested *did = &errand->ingested;
    const struct making *making = &errand->corpus.contents.making;
    struct census census = contents_census(&errand->corpus.contents);
    TRY(out_text(buf_slice(&did->problems), e));
    if (census.ingested && !making->embedding_model && !making->words_by_choice)
        tell(TONE_WARNING,
             "There is no embedding model, so it is searched by words alone. For meaning too, run "
             "'tacet model pull %s' and add the files again.",
             starter_embedder);
    return !census.ingested ||
           out_format(
               e,
               "%" PRId64 " read, %" PRId64 " unchanged, %" PRId64
               " chunk%s embedded. The corpus has %" PRId64 " file%s in %" PRId64 " chunk%s.\n",
               did->files_read, did->files_unchanged, did->chunks_embedded,
               did->chunks_embedded == 1 ? "" : "s", census.ingested,
               census.ingested == 1 ? "" : "s", census.chunks, census.chunks == 1 ? "" : "s");
}

static bool add_operands(const struct app *app, struct errand *errand, struct ingestion plan,
                         struct err *e)
{
    SCOPED(documents_free) struct documents documents = { 0 };
    return documents_plan((const char *const *)app->argv + 1, (size_t)app->argc - 1, &documents,
                          &plan, e) &&
           errand_add(errand, &plan, e);
}

bool command_corpus_add(struct app *app, struct err *e)
{
    const char *duration = NULL;
    struct ingestion plan = { 0 };
    const struct flag flags[] = {
        { "no-ocr", NULL, "Leave scans unread", .present = &plan.without_ocr },
        { "ocr-languages", "CODES", "Tesseract's, as in eng+deu", .value = &plan.ocr_languages },
        { "embedder", "ID", "The embedding model; '' for words alone", .value = &plan.embedder },
        { "retain-for", "TIME", "Destroy it after 90m, 12h, 7d...", .value = &duration },
        { 0 },
    };
    struct retention retention = { 0 };
    SCOPED(errand_free) struct errand errand = { 0 };
    TRY(app_begin(app, &(struct usage){ "NAME PATH...", 2, INT32_MAX, flags, .takes_json = true },
                  e) &&
        kept_duration("--retain-for", duration, &retention, e) && app_protect(app, e));
    interrupt_catch();
    errand_init(&errand, &app->config, &app->vault);
    TRY(corpus_hold(&errand.corpus, app->argv[0], &retention, false, e));
    bool done = (!duration || retention_set(&app->vault, errand.corpus.id.text, retention, e)) &&
                add_operands(app, &errand, plan, e);
    done = (app->json || print_added(&errand, done ? e : &(struct err){ 0 })) && done;
    done = conclude(app, &errand, "add", done, e);
    return print_change(app, &errand, done ? e : &(struct err){ 0 }) && done;
}

bool command_corpus_remove(struct app *app, struct err *e)
{
    SCOPED(errand_free) struct errand errand = { 0 };
    TRY(app_begin(app, &(struct usage){ "NAME FILE|FOLDER", 2, 2, .takes_json = true }, e) &&
        app_protect(app, e));
    errand_init(&errand, &app->config, &app->vault);
    TRY(corpus_hold(&errand.corpus, app->argv[0], NULL, false, e));
    bool done = errand_remove(&errand, app->argv[1], e);
    if (done)
        tell(TONE_GOOD,
             "Removed %" PRId64 " file%s. The corpus has a new key, and the old one is destroyed.",
             errand.ingested.files_removed, errand.ingested.files_removed == 1 ? "" : "s");
    return conclude(app, &errand, "remove", done, e) && print_change(app, &errand, e);
}

static bool ask(struct app *app, struct errand *errand, struct slice query, size_t top_k,
                struct err *e)
{
    SCOPED(node_free) struct node reply = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    TRY(errand_search(errand, query, top_k, interrupt_fd(), e));
    if (app->json) {
        errand_write_hits(errand, query, top_k, reply);
        return out_json(reply, app->argc > 1, e);
    }
    for (size_t i = 0; i < errand->hits.count; i++) {
        const struct hit *hit = &errand->hits.list[i];
        buf_printf(&text, "[%zu] ", i + 1);
        hit_add_source(hit, &text);
        buf_printf(&text, "  (%.2f%s)\n", hit->score, hit->is_relevant ? "" : ", a weak match");
        buf_add(&text, file_text(hit->file, hit->chunk->text));
        buf_add_text(&text, "\n\n");
    }
    buf_add_text(&text, errand->hits.relevant ? "" : "Nothing relevant was found.\n");
    corpus_add_caveats(&errand->corpus, &text);
    return out_text(buf_slice(&text), e);
}

static bool ask_all(struct app *app, struct errand *errand, size_t top_k, struct err *e)
{
    SCOPED(buf_free) struct buf query = { 0 };
    SCOPED(input_free) struct input input = { 0 };
    for (int i = 1; i < app->argc; i++)
        input_take_argument(app->argv[i], &query);
    if (app->argc > 1)
        return ask(app, errand, buf_slice(&query), top_k, e);
    for (;;) {
        TRY(input_read_message(&input, &query, e));
        if (!query.n)
            return true;
        TRY(ask(app, errand, buf_slice(&query), top_k, e));
    }
}

bool command_corpus_query(struct app *app, struct err *e)
{
    const char *top_k_text = NULL;
    const struct flag flags[] = {
        { "top-k", "N", "How many passages; 6 by default", .value = &top_k_text }, { 0 }
    };
    int64_t top_k = USUAL_TOP_K;
    SCOPED(errand_free) struct errand errand = { 0 };
    TRY(app_begin(app, &(struct usage){ "NAME [TEXT]", 1, INT32_MAX, flags, .takes_json = true },
                  e) &&
        flag_int("--top-k", top_k_text, 1, MOST_TOP_K, &top_k, e) && app_protect(app, e));
    interrupt_catch();
    errand_init(&errand, &app->config, &app->vault);
    TRY(corpus_open(&errand.corpus, app->argv[0], e));
    return conclude(
        app, &errand, "query",
        corpus_start_embedder(&errand.corpus, e) && ask_all(app, &errand, (size_t)top_k, e), e);
}

bool command_corpus_text(struct app *app, struct err *e)
{
    const char *page_text = NULL;
    const struct flag flags[] = { { "page", "N", "Only this page", .value = &page_text }, { 0 } };
    int64_t wanted = 0, shown = 0;
    SCOPED(corpus_close) struct corpus corpus = { 0 };
    SCOPED(free_scoped) bool *chosen = NULL;
    SCOPED(node_free) struct node reply = node_new();
    SCOPED(buf_free) struct buf text = { 0 };
    corpus_init(&corpus, &app->config, &app->vault);
    TRY(app_begin(app, &(struct usage){ "NAME FILE", 2, 2, flags, .takes_json = true }, e) &&
        flag_int("--page", page_text, 1, INT32_MAX, &wanted, e) && app_protect(app, e) &&
        corpus_open(&corpus, app->argv[0], e) &&
        corpus_choose(&corpus, app->argv[1], false, &chosen, e));
    const struct file *file = &corpus.contents.files[(bool *)rawmemchr(chosen, true) - chosen];
    if (file->head.outcome != DOCUMENT_READ)
        return fail(e, "that file was not read: %s", file->note);
    put_text(reply, "source_path", file->path);
    struct node pages = put_array(reply, "pages");
    for (const struct file_page *p = file->pages; p < file->pages + file->head.page_count; p++) {
        if (wanted && wanted != (p->number ? p->number : 1))
            continue;
        shown++;
        if (app->json) {
            struct node page = put_object(pages, NULL);
            file_put_page_number(page, p->number);
            put_slice(page, "text", file_text(file, p->text));
            continue;
        }
        if (p->number && !wanted)
            buf_printf(&text, "%s--- page %u ---\n", text.n ? "\n" : "", p->number);
        buf_add(&text, slice_trim(file_text(file, p->text)));
        buf_add_text(&text, "\n");
    }
    if (!shown)
        return fail(e, "no text was read from page %" PRId64 " of that file. %s", wanted,
                    file->note);
    return app->json ? out_json(reply, true, e) : out_text(buf_slice(&text), e);
}
