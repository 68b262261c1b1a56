#include "session/errand.h"

#include "corpus/describe.h"
#include "session/verdict.h"

void errand_init(struct errand *errand, const struct config *config, struct vault *vault)
{
    *errand = (struct errand){ .markers.count = 2, .report = node_new() };
    corpus_init(&errand->corpus, config, vault);
}

static bool store(struct errand *errand, bool done, struct err *e)
{
    errand->markers = errand->ingested.markers;
    sodium_memzero(&errand->ingested.markers, sizeof errand->ingested.markers);
    if (!errand->ingested.changed || corpus_save(&errand->corpus, e))
        return done;
    errand->ingested.changed = false;
    errand->ingested.files_read = errand->ingested.files_removed = 0;
    return fail_within(e, "the corpus was not changed");
}

bool errand_add(struct errand *errand, const struct ingestion *plan, struct err *e)
{
    const struct ingested *did = &errand->ingested;
    return store(errand, corpus_add(&errand->corpus, plan, &errand->ingested, e), e) &&
           (did->files_read || did->files_unchanged || fail(e, "none of the files could be read"));
}

bool errand_remove(struct errand *errand, const char *file_or_folder, struct err *e)
{
    return store(errand, corpus_remove(&errand->corpus, file_or_folder, &errand->ingested, e), e);
}

bool errand_search(struct errand *errand, struct slice query, size_t top_k, int wake, struct err *e)
{
    TRY(corpus_search(&errand->corpus, query, top_k, wake, &errand->hits, e));
    errand->queries++;
    marker_set(&errand->markers.list[0], query);
    if (errand->hits.count)
        marker_set(&errand->markers.list[1],
                   file_text(errand->hits.list->file, errand->hits.list->chunk->text));
    return true;
}

void errand_write_hits(const struct errand *errand, struct slice query, size_t top_k,
                       struct node out)
{
    const struct corpus *corpus = &errand->corpus;
    SCOPED(buf_free) struct buf notes = { 0 };
    put_text(out, "corpus_id", corpus->id.text);
    put_slice(out, "corpus_name", buf_slice(&corpus->name));
    put_text(out, "embedding_model",
             errand->hits.words_only ? NULL : corpus->contents.making.embedding_model);
    put_slice(out, "query", query);
    put_int(out, "top_k", (int64_t)top_k);
    hits_write(&errand->hits, put_array(out, "results"));
    corpus_add_caveats(corpus, &notes);
    put_lines(out, "notes", buf_slice(&notes));
}

static void put_work(const struct errand *errand, const char *operation, struct node work)
{
    const struct ingested *did = &errand->ingested;
    put_text(work, "operation", operation);
    put_int(work, "files_read", did->files_read);
    put_int(work, "files_unchanged", did->files_unchanged);
    put_int(work, "files_removed", did->files_removed);
    put_int(work, "chunks_embedded", did->chunks_embedded);
    put_int(work, "chunks_reused", did->chunks_reused);
    put_int(work, "embedding_us", did->embedding_us);
    put_int(work, "queries", errand->queries);
}

static void measure(struct errand *errand)
{
    struct ending ending = { .is_errand = true,
                             .controller_live = company_scan(errand->company, &errand->markers) };
    SCOPED(buf_free) struct buf risks = { 0 };
    hits_free(&errand->hits);
    corpus_forget(&errand->corpus);
    ending.helpers = errand->corpus.wipes;
    ending_check_controller(&errand->markers, errand->company, &ending);
    put_null(errand->report, "verdict");
    put_text(errand->report, "verdict",
             verdict_names[verdict_of(&ending, put_array(errand->report, "verdict_reasons"))]);
    wipes_write(&ending.helpers, put_object(errand->report, "helpers"));
    buf_add_text(&risks, "The original files stay where they are, and in the kernel's page cache.");
    verdict_add_risks(&ending, false, &risks);
    put_text(errand->report, "residual_risk", buf_text(&risks));
}

bool errand_end(struct errand *errand, const char *operation, const struct err *failure,
                struct err *e)
{
    struct corpus *corpus = &errand->corpus;
    SCOPED(node_free) struct node facts = node_new(), record = node_new();
    bool was_there = corpus->object.vault || corpus->contents.body.n || corpus->wipes.workers;
    bool is_ready = contents_census(&corpus->contents).ingested || !failure;
    /* After a failed save, what is stored may not have been read back. */
    bool is_known = corpus->contents.body.n || !corpus->object.generation;
    corpus_write_facts(corpus, facts);
    corpus_write_figures(corpus, errand->report);
    put_work(errand, operation, put_object(errand->report, "last_change"));
    measure(errand);

    put_text(record, "corpus", corpus->id.text);
    put_work(errand, operation, record);
    put_bool(record, "succeeded", !failure);
    put_text(record, "verdict",
             yyjson_mut_get_str(yyjson_mut_obj_get(errand->report.value, "verdict")));
    wipes_write(&corpus->wipes, put_object(record, "helpers"));
    bool recorded =
        !was_there || ledger_append(corpus->vault->ledger, "corpus_event", record, NULL, e);
    return (!corpus->object.holding ||
            object_finish(&corpus->object,
                          is_ready || !is_known ? STATE_READY : STATE_INGESTION_FAILED,
                          failure ? failure->text : NULL,
                          is_known ? (struct object_notes){ facts, errand->report }
                                   : (struct object_notes){ 0 },
                          e)) &&
           recorded;
}

void errand_write_change(const struct errand *errand, struct node rows, struct node out)
{
    SCOPED(json_free) yyjson_doc *doc = node_freeze(rows);
    yyjson_val *row = yyjson_arr_get_first(yyjson_doc_get_root(doc));
    put_copy(out, "corpus", row);
    struct node report = put_object(out, "report");
    put_members(report, errand->report);
    put_copy(report, "created_at", yyjson_obj_get(row, "created_at"));
    put_copy(report, "lifecycle", yyjson_obj_get(row, "lifecycle"));
    put_lines(report, "warnings", buf_slice(&errand->ingested.problems));
}

void errand_free(struct errand *errand)
{
    hits_free(&errand->hits);
    ingested_free(&errand->ingested);
    corpus_close(&errand->corpus);
    node_free(&errand->report);
    sodium_memzero(&errand->markers, sizeof errand->markers);
}
