#include "corpus/ingest.h"

#include <sys/stat.h>

#include "base/file.h"
#include "corpus/gather.h"
#include "corpus/vectors.h"

/* A file on its way in. */
struct arrival {
    const struct candidate *candidate; /* NULL for one that is only embedded again */
    const struct file *earlier;
    struct hash digest;
    struct buf packed; /* empty if the earlier one stays */
    bool finished;
};

struct run {
    struct corpus *corpus;
    const struct ingestion *plan;
    struct ingested *out;
    struct making making;
    struct model model;
    bool same_vectors; /* as the corpus has already */
    struct buf candidates, arrivals;
    struct vectoring vectoring;
    uint64_t text_bytes; /* to index; 0 until the reading is over */
};

static void run_free(struct run *run)
{
    for (size_t i = 0; i < BUF_COUNT(&run->arrivals, struct arrival); i++)
        buf_free(&BUF_ITEMS(&run->arrivals, struct arrival)[i].packed);
    buf_free(&run->arrivals);
    candidates_free(&run->candidates);
    model_free(&run->model);
}

void ingest_add_problem(struct buf *out, const char *path, const char *note)
{
    size_t start = out->n;
    buf_printf(out, "%s: %s", path, note);
    for (size_t i = start; i < out->n; i++)
        out->p[i] = out->p[i] == '\n' ? ' ' : out->p[i];
    buf_add_text(out, "\n");
}

/* The first text and the latest are what the controller is searched for afterwards. */
static void mark(struct ingested *out, struct slice text)
{
    out->markers.count = 2;
    if (text.n >= MARKER_LEAST)
        marker_set(&out->markers.list[out->markers.list[0].n > 0], text);
}

static void show(const struct run *run, const char *label, uint64_t done, uint64_t total)
{
    watcher_tell(run->plan->watcher, label, done, total);
}

static bool choose_making(struct run *run, struct err *e)
{
    const struct making *was = &run->corpus->contents.making;
    const struct ingestion *plan = run->plan;
    const char *languages = plan->ocr_languages ? plan->ocr_languages : was->ocr_languages;
    const char *own = was->words_by_choice ? "" : was->embedding_model;
    const char *embedder = plan->embedder ? plan->embedder : own;
    struct stat status = { 0 };
    embedder = embedder ? embedder : run->corpus->config->embedding_model;
    if (!model_find_embedder(run->corpus->config, embedder, &run->model, e))
        return plan->embedder || !own
                   ? fail_within(e, "the embedding model")
                   : fail_within(e, "the corpus's embedding model is gone; pull it again, or name "
                                    "another with --embedder");
    if (run->model.id)
        stat(run->model.path, &status);
    run->making = (struct making){ run->model.id, status.st_size, .ocr_enabled = !plan->without_ocr,
                                   .ocr_languages =
                                       languages ? languages : run->corpus->config->ocr_languages };
    run->same_vectors = slice_equal(slice_of(run->model.id), slice_of(was->embedding_model)) &&
                        was->model_bytes == status.st_size;
    run->making.words_by_choice = embedder && !*embedder;
    run->making.unrelated = run->same_vectors ? was->unrelated : 0;
    return true;
}

/* Before any file is read, so that an unfit model does not cost an hour of OCR. */
static bool start_embedder(struct run *run, struct err *e)
{
    struct embedder *embedder = &run->corpus->embedder;
    if (!run->model.id)
        return true;
    TRY(embedder_start(embedder, &run->model, e) && embedder_await(embedder, run->plan->wake, e));
    run->making.dimensions = (int64_t)embedder->dimensions;
    run->same_vectors &= run->making.dimensions == run->corpus->contents.making.dimensions;
    return run->same_vectors || vectors_measure_unrelated(embedder, &run->making.unrelated, e);
}

static bool find_candidates(struct run *run, struct err *e)
{
    for (size_t i = 0; i < run->plan->path_count; i++)
        TRY(gather(run->plan->paths[i], run->corpus->config->state, &run->candidates, e));
    for (size_t i = 0; i < run->plan->upload_count; i++) {
        const struct upload *upload = &run->plan->uploads[i];
        struct candidate candidate = { text_format("%s", upload->name),
                                       .upload = upload->bytes.n ? upload->bytes : slice_of("") };
        BUF_PUSH(&run->candidates, candidate);
    }
    candidates_sort(&run->candidates);
    return run->candidates.n || fail_setup(e, "there are no files to read");
}

/* What could not be read this time does not replace what could before. */
static void arrive(struct run *run, struct arrival *a, const struct document *document)
{
    SCOPED(buf_free) struct buf text = { 0 }, pages = { 0 };
    bool read = document->outcome == DOCUMENT_READ;
    const char *note = read ? buf_text(&document->unread) : document->problem.text;
    bool keeps_earlier = !read && a->earlier && a->earlier->head.outcome == DOCUMENT_READ;
    SCOPED(free_scoped)
    char *told =
        text_format("%s%s", note, keeps_earlier ? "; its earlier text stays in the corpus" : "");
    if (*note)
        ingest_add_problem(&run->out->problems, a->candidate->path, told);
    if (keeps_earlier || a->candidate->is_missing)
        return;
    for (const struct page *p = document->pages; p < document->pages + document->page_count; p++) {
        struct file_page page = { (uint32_t)p->number, { (uint32_t)text.n, (uint32_t)p->text.n } };
        BUF_PUSH(&pages, page);
        buf_add(&text, buf_slice(&p->text));
    }
    struct file file = { .head = { .text_bytes = (uint32_t)text.n,
                                   .page_count = (uint32_t)document->page_count,
                                   .shown_from = (uint32_t)a->candidate->shown_from,
                                   .outcome = document->outcome,
                                   .pdf_pages_seen = (uint32_t)document->pdf_pages_seen,
                                   .pdf_pages_ocrd = (uint32_t)document->pdf_pages_ocrd,
                                   .digest = a->digest },
                         .path = a->candidate->path,
                         .note = note,
                         .text = text.p,
                         .pages = BUF_ITEMS(&pages, struct file_page) };
    file_pack(&file, &a->packed);
    mark(run->out, buf_slice(&text));
}

/* Lists what is new or has changed, with those that are to be read first. */
static bool list_arrivals(struct run *run, struct buf *sources, struct err *e)
{
    SCOPED(buf_free) struct buf hopeless = { 0 };
    SCOPED(free_scoped)
    char *settings = text_format("%d %s", run->making.ocr_enabled,
                                 run->making.ocr_languages ? run->making.ocr_languages : "");
    size_t count = BUF_COUNT(&run->candidates, struct candidate);
    for (size_t i = 0; i < count; i++) {
        const struct candidate *c = &BUF_ITEMS(&run->candidates, struct candidate)[i];
        struct arrival a = { c, .earlier = contents_file(&run->corpus->contents, c->path) };
        struct source source = { c->path, c->upload.p ? NULL : c->path, c->upload };
        show(run, "Looking", i, count);
        TRY(!fd_is_readable(run->plan->wake) || fail_interrupted(e));
        if (c->problem) {
            BUF_PUSH(&hopeless, a);
            continue;
        }
        a.digest = candidate_digest(c, settings);
        if (a.earlier && a.earlier->head.outcome == DOCUMENT_READ && !*a.earlier->note &&
            hash_equal(a.digest, a.earlier->head.digest)) {
            run->out->files_unchanged++;
            continue;
        }
        BUF_PUSH(&run->arrivals, a);
        BUF_PUSH(sources, source);
    }
    for (size_t i = 0; i < BUF_COUNT(&hopeless, struct arrival); i++) {
        struct arrival a = BUF_ITEMS(&hopeless, struct arrival)[i];
        struct document document = { .outcome = DOCUMENT_FAILED };
        snprintf(document.problem.text, sizeof document.problem.text, "%s", a.candidate->problem);
        arrive(run, &a, &document);
        BUF_PUSH(&run->arrivals, a);
    }
    return true;
}

/* Gives it chunks and vectors, unless it has them or is to be left out. */
static bool finish(struct run *run, struct arrival *a, struct err *e)
{
    if (a->finished || !a->packed.n)
        return true;
    SCOPED(buf_free) struct buf bare = a->packed;
    struct file file;
    a->packed = (struct buf){ 0 };
    a->finished =
        file_take(&(struct slice){ bare.p, bare.n }, &file, e) &&
        vectors_add(&run->vectoring, &file, run->same_vectors ? a->earlier : NULL, &a->packed, e);
    return a->finished;
}

/* A scan takes far longer to read than to index, so it is finished at once, and outlasts Ctrl-C. */
static bool on_document(void *context, size_t index, const struct document *document, struct err *e)
{
    struct run *run = context;
    struct arrival *a = &BUF_ITEMS(&run->arrivals, struct arrival)[index];
    bool is_scan = document->pdf_pages_ocrd > 0;
    for (size_t i = 0; i < document->page_count; i++)
        is_scan |= document->pages[i].by_ocr;
    arrive(run, a, document);
    return !is_scan || finish(run, a, e);
}

static void on_reading(void *context, uint64_t done, uint64_t total)
{
    show(context, "Reading", done, total);
}

static void on_indexing(void *context, uint64_t bytes)
{
    const struct run *run = context;
    if (run->text_bytes)
        show(run, "Indexing", bytes, run->text_bytes);
}

static bool read_documents(struct run *run, struct err *e)
{
    SCOPED(buf_free) struct buf sources = { 0 };
    TRY(list_arrivals(run, &sources, e));
    const struct extraction_plan plan = { BUF_ITEMS(&sources, struct source),
                                          BUF_COUNT(&sources, struct source),
                                          run->making.ocr_enabled,
                                          run->making.ocr_languages,
                                          run,
                                          on_document,
                                          on_reading,
                                          .wake = run->plan->wake };
    return !plan.count || extraction_run(&plan, &run->corpus->wipes, e);
}

/* For each file of the corpus, whether an arrival takes its place. For free(). */
static bool *list_replaced(const struct run *run, bool only_finished)
{
    const struct contents *contents = &run->corpus->contents;
    bool *replaced = must_have(calloc(contents->file_count + 1, sizeof *replaced));
    for (size_t i = 0; i < BUF_COUNT(&run->arrivals, struct arrival); i++) {
        const struct arrival *a = &BUF_ITEMS(&run->arrivals, struct arrival)[i];
        if (a->earlier && (only_finished ? a->finished : a->packed.n > 0))
            replaced[a->earlier - contents->files] = true;
    }
    return replaced;
}

static bool make_vectors(struct run *run, struct err *e)
{
    struct corpus *corpus = run->corpus;
    SCOPED(free_scoped) bool *replaced = list_replaced(run, false);
    for (size_t i = 0; !run->same_vectors && i < corpus->contents.file_count; i++) {
        struct arrival again = { .earlier = &corpus->contents.files[i] };
        if (replaced[i])
            continue;
        buf_add(&again.packed, again.earlier->bytes);
        BUF_PUSH(&run->arrivals, again);
    }
    struct arrival *first = BUF_ITEMS(&run->arrivals, struct arrival),
                   *end = first + BUF_COUNT(&run->arrivals, struct arrival);
    for (const struct arrival *a = first; a < end; a++)
        run->text_bytes += a->packed.n ? ((const struct file_head *)a->packed.p)->text_bytes : 0;
    for (struct arrival *a = first; a < end; a++)
        TRY(finish(run, a, e));
    return true;
}

/* Keeps the files that are not `gone`, and adds `files`. */
static bool rebuild(struct corpus *corpus, const struct making *making, const bool *gone,
                    struct buf *files, struct ingested *out, struct err *e)
{
    for (size_t i = 0; i < corpus->contents.file_count; i++)
        if (!gone[i])
            BUF_PUSH(files, corpus->contents.files[i]);
    out->changed = contents_build(making, BUF_ITEMS(files, struct file),
                                  BUF_COUNT(files, struct file), &corpus->contents, e);
    return out->changed;
}

static bool take_in(struct run *run, struct err *e)
{
    SCOPED(free_scoped) bool *replaced = list_replaced(run, true);
    SCOPED(buf_free) struct buf files = { 0 };
    int64_t read = 0;
    for (size_t i = 0; i < BUF_COUNT(&run->arrivals, struct arrival); i++) {
        const struct arrival *a = &BUF_ITEMS(&run->arrivals, struct arrival)[i];
        struct file file;
        if (!a->finished)
            continue;
        TRY(file_take(&(struct slice){ a->packed.p, a->packed.n }, &file, e));
        BUF_PUSH(&files, file);
        read += a->candidate && file.head.outcome == DOCUMENT_READ;
    }
    TRY(!files.n || rebuild(run->corpus, &run->making, replaced, &files, run->out, e));
    run->out->files_read = read;
    return true;
}

bool corpus_add(struct corpus *corpus, const struct ingestion *plan, struct ingested *out,
                struct err *e)
{
    SCOPED(run_free) struct run run = { corpus, plan, .out = out };
    embedder_end(&corpus->embedder, &corpus->wipes);
    TRY(choose_making(&run, e) && find_candidates(&run, e) && start_embedder(&run, e));
    run.vectoring = (struct vectoring){ run.model.id ? &corpus->embedder : NULL, plan->wake,
                                        on_indexing, .context = &run };
    bool whole = read_documents(&run, e) && make_vectors(&run, e);
    out->chunks_embedded = run.vectoring.embedded;
    out->chunks_reused = run.vectoring.reused;
    out->embedding_us = run.vectoring.us;
    /* Vectors of two models cannot be mixed. */
    TRY(whole || run.same_vectors || !corpus->contents.file_count);
    return take_in(&run, whole ? e : &(struct err){ 0 }) && whole;
}

bool corpus_remove(struct corpus *corpus, const char *file_or_folder, struct ingested *out,
                   struct err *e)
{
    SCOPED(free_scoped) bool *chosen = NULL;
    SCOPED(buf_free) struct buf files = { 0 };
    TRY(corpus_choose(corpus, file_or_folder, true, &chosen, e));
    for (size_t i = 0; i < corpus->contents.file_count; i++) {
        const struct file *file = &corpus->contents.files[i];
        out->files_removed += chosen[i];
        if (chosen[i])
            mark(out, (struct slice){ file->text, file->head.text_bytes });
    }
    return rebuild(corpus, &corpus->contents.making, chosen, &files, out, e);
}

void ingested_free(struct ingested *ingested)
{
    buf_free(&ingested->problems);
    sodium_memzero(&ingested->markers, sizeof ingested->markers);
}
