#include "corpus/describe.h"

#include "corpus/ingest.h"
#include "vault/catalog.h"

void corpus_write_facts(const struct corpus *corpus, struct node row)
{
    struct census census = contents_census(&corpus->contents);
    put_bool(row, "persistent", corpus->object.vault);
    put_int(row, "source_count", census.ingested);
    put_int(row, "chunk_count", census.chunks);
    put_text(row, "embedding_model", corpus->contents.making.embedding_model);
    put_text(row, "ocr_backend", corpus->contents.making.ocr_enabled ? "tesseract" : NULL);
}

void corpus_write_figures(const struct corpus *corpus, struct node report)
{
    struct census census = contents_census(&corpus->contents);
    put_text(report, "corpus_id", corpus->id.text);
    put_bool(report, "persistent", corpus->object.vault);
    put_int(report, "files_discovered", census.discovered);
    put_int(report, "files_ingested", census.ingested);
    put_int(report, "files_failed", census.failed + census.unsupported);
    put_int(report, "files_unsupported", census.unsupported);
    put_int(report, "files_read_in_part", census.read_in_part);
    put_int(report, "pdf_pages_seen", census.pdf_pages_seen);
    put_int(report, "pdf_pages_ocrd", census.pdf_pages_ocrd);
    put_int(report, "chunk_count", census.chunks);
    put_int(report, "size_bytes", (int64_t)corpus->contents.body.n);
    put_text(report, "embedding_model", corpus->contents.making.embedding_model);
    put_bool(report, "ocr_enabled", corpus->contents.making.ocr_enabled);
}

void corpus_write_files(const struct corpus *corpus, struct node rows)
{
    static const char *const outcomes[] = { [DOCUMENT_READ] = "read",
                                            [DOCUMENT_UNSUPPORTED] = "unsupported",
                                            [DOCUMENT_FAILED] = "failed" };
    for (size_t i = 0; i < corpus->contents.file_count; i++) {
        const struct file *f = &corpus->contents.files[i];
        struct node row = put_object(rows, NULL);
        put_text(row, "source_path", f->path);
        put_int(row, "chunk_count", f->head.chunk_count);
        put_text(row, "status", outcomes[f->head.outcome % COUNT(outcomes)]);
        put_text(row, "note", *f->note ? f->note : NULL);
    }
}

void corpus_add_problems(const struct corpus *corpus, struct buf *out)
{
    for (size_t i = 0; i < corpus->contents.file_count; i++)
        if (*corpus->contents.files[i].note)
            ingest_add_problem(out, corpus->contents.files[i].path, corpus->contents.files[i].note);
}

bool corpus_list(struct vault *vault, const char *id_or_null, struct node rows, struct err *e)
{
    SCOPED(node_free) struct node holder = node_new();
    SCOPED(buf_free) struct buf name = { 0 }, usable = { 0 };
    struct node all = put_array(holder, "rows");
    size_t i, n;
    yyjson_mut_val *value;
    TRY(catalog_list(vault, OBJECT_CORPUS, all, e) &&
        catalog_usable(vault, OBJECT_CORPUS, &usable, e) && (!usable.n || keys_unlock(vault, e)));
    yyjson_mut_arr_foreach (all.value, i, n, value) {
        struct node row = { all.doc, value };
        const char *id = yyjson_mut_get_str(yyjson_mut_obj_get(value, "corpus_id"));
        if (id_or_null && strcmp(id, id_or_null) != 0)
            continue;
        put_text(row, "name",
                 corpus_read_name(vault, id, &name, &(struct err){ 0 }) ? buf_text(&name) : NULL);
        put_node(rows, NULL, row);
    }
    return true;
}

bool corpus_report(const struct config *config, struct vault *vault, const char *name_or_id,
                   struct node *out, struct err *e)
{
    SCOPED(lifecycle_free) struct lifecycle l = { 0 };
    SCOPED(corpus_close) struct corpus corpus = { 0 };
    SCOPED(buf_free) struct buf problems = { 0 };
    corpus_init(&corpus, config, vault);
    TRY(corpus_find(vault, name_or_id, &l, e) && catalog_report(vault, &l, out, e));
    bool opens = lifecycle_is_usable(&l, e);
    TRY(!opens || corpus_open(&corpus, l.id.text, e));
    corpus_add_problems(&corpus, &problems);
    put_text(*out, "name", opens ? buf_text(&corpus.name) : NULL);
    put_text(*out, "created_at", timestamp_of(l.created_at).text);
    put_lines(*out, "warnings", buf_slice(&problems));
    return true;
}
