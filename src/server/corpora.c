/* Making, listing and searching corpora. */
#include "base/text.h"
#include "corpus/describe.h"
#include "server/engines.h"
#include "server/events.h"
#include "server/routes.h"
#include "server/shelf.h"
#include "session/errand.h"

enum { UNPROCESSABLE = 422 };

struct wanted {
    const char *name, *ocr_languages;
    yyjson_val *paths;
    bool persistent, ocr_enabled;
};

static const struct field wanted_fields[] = {
    { FIELD(struct wanted, name, FIELD_TEXT), .required = true },
    { FIELD(struct wanted, persistent, FIELD_BOOL) },
    { FIELD(struct wanted, ocr_enabled, FIELD_BOOL) },
    { FIELD(struct wanted, ocr_languages, FIELD_TEXT) },
    { FIELD(struct wanted, paths, FIELD_ARRAY) },
    { 0 },
};

static bool list_paths(yyjson_val *list, struct buf *paths, struct err *e)
{
    size_t i, n;
    yyjson_val *item;
    yyjson_arr_foreach (list, i, n, item) {
        const char *path = yyjson_get_str(item);
        if (!path || strlen(path) != yyjson_get_len(item))
            return fail_setup(e, "paths must be a list of texts");
        BUF_PUSH(paths, path);
    }
    return n || fail_setup(e, "paths is missing or empty");
}

/* Turns the fields into the JSON that the other route takes. */
static bool read_form(const struct request *r, yyjson_doc **fields, struct buf *uploads,
                      struct err *e)
{
    SCOPED(node_free) struct node object = node_new();
    for (const struct part *part = r->parts; part < r->parts + r->part_count; part++) {
        struct upload upload = { part->filename, part->bytes };
        bool is_switch = !strcmp(part->name, "persistent") || !strcmp(part->name, "ocr_enabled");
        bool yes = is_switch && text_is_like(slice_trim(part->bytes), slice_of("true"));
        if (part->filename && (*part->filename || part->bytes.n))
            BUF_PUSH(uploads, upload);
        else if (is_switch && (yes || text_is_like(slice_trim(part->bytes), slice_of("false"))))
            put_bool(object, part->name, yes);
        else if (!part->filename)
            put_slice(object, part->name, part->bytes);
    }
    *fields = node_freeze(object);
    return uploads->n || fail_setup(e, "the form has no files");
}

static bool ingest(struct request *r, struct errand *errand, bool *has_engine, struct err *e)
{
    SCOPED(json_free) yyjson_doc *form = NULL;
    SCOPED(buf_free) struct buf paths = { 0 }, uploads = { 0 };
    struct wanted w = { .ocr_enabled = true };
    bool is_upload = r->route->body == BODY_FORM;
    TRY((!is_upload || read_form(r, &form, &uploads, e)) &&
        schema_read(wanted_fields, form ? yyjson_doc_get_root(form) : r->json, &w, e) &&
        (is_upload || list_paths(w.paths, &paths, e)) && corpus_check_name(w.name, e));
    TRY(*has_engine = engines_acquire(r, e));
    if (w.persistent)
        TRY(corpus_hold(&errand->corpus, w.name, &(struct retention){ 0 }, true, e));
    else
        buf_add_text(&errand->corpus.name, w.name);
    struct pacing pacing = { .request = r };
    const struct ingestion plan = { BUF_ITEMS(&paths, const char *),
                                    BUF_COUNT(&paths, const char *),
                                    BUF_ITEMS(&uploads, struct upload),
                                    BUF_COUNT(&uploads, struct upload),
                                    !w.ocr_enabled,
                                    w.ocr_languages,
                                    .wake = r->wake,
                                    .watcher = r->route->variant ? events_watch(&pacing)
                                                                 : (struct watcher){ 0 } };
    if (!errand_add(errand, &plan, e)) {
        r->status =
            e->kind == FAILED_WORK && errand->ingested.problems.n && !errand->ingested.files_read
                ? UNPROCESSABLE
                : 0;
        return false;
    }
    if (!w.persistent)
        shelf_put(r->context, &errand->corpus);
    return true;
}

static bool create(struct request *r, struct err *e)
{
    struct server *s = r->context;
    SCOPED(errand_free) struct errand errand = { 0 };
    SCOPED(node_free) struct node holder = node_new();
    struct node rows = put_array(holder, "rows");
    bool has_engine = false;
    errand_init(&errand, s->config, s->vault);
    errand.company = &s->company;
    bool done = ingest(r, &errand, &has_engine, e);
    TRY(has_engine);
    done = routes_conclude_errand(r, &errand, "add", done, e);
    const char *id = errand.corpus.id.text;
    struct err later;
    /* A caller that is told of a failure has no use for half a corpus. */
    if (!done && errand.corpus.object.vault)
        (void)!retention_cleanup(s->vault, id, REASON_EPHEMERAL, &later);
    else if (!done)
        (void)!shelf_cleanup(s, id, REASON_EPHEMERAL, &(int64_t){ 0 }, &later);
    shelf_keep_report(s, id, errand.report);
    shelf_list(s, id, rows);
    TRY(!errand.corpus.object.vault || corpus_list(s->vault, id, rows, done ? e : &later));
    errand_write_change(&errand, rows, r->reply);
    return done;
}

bool route_corpus_create(struct request *r, struct err *e)
{
    bool done = create(r, e);
    return r->route->variant ? events_conclude(r, done, e) : done;
}

bool route_corpus_list(struct request *r, struct err *e)
{
    struct server *s = r->context;
    struct node rows = put_array(r->reply, "corpora");
    shelf_list(s, NULL, rows);
    return corpus_list(s->vault, NULL, rows, e);
}

bool route_corpus_report(struct request *r, struct err *e)
{
    struct server *s = r->context;
    SCOPED(node_free) struct node report = { 0 };
    struct uuid id;
    /* It opens the corpus, which the scan of a session that is ending may find. */
    company_count(&s->company, 1);
    bool done = shelf_find(s, r->id, &id) ? shelf_report(s, id.text, &report, e)
                                          : corpus_report(s->config, s->vault, r->id, &report, e);
    scrub_stack();
    company_count(&s->company, -1);
    if (done)
        put_members(r->reply, report);
    return done;
}

static bool write_files(struct request *r, struct node out, struct err *e)
{
    struct server *s = r->context;
    SCOPED(corpus_close) struct corpus corpus = { 0 };
    corpus_init(&corpus, s->config, s->vault);
    TRY(shelf_open(s, r->id, &corpus, e));
    corpus_write_files(&corpus, put_array(out, "files"));
    return true;
}

bool route_corpus_files(struct request *r, struct err *e)
{
    return routes_send_content(r, write_files, e);
}

struct question {
    const char *query;
    int64_t top_k;
};

static bool search(struct request *r, struct errand *errand, const struct question *q,
                   struct err *e)
{
    SCOPED(node_free) struct node half = node_new();
    TRY(shelf_open(r->context, r->id, &errand->corpus, e) &&
        corpus_start_embedder(&errand->corpus, e) &&
        errand_search(errand, slice_of(q->query), (size_t)q->top_k, r->wake, e));
    errand_write_hits(errand, slice_of(q->query), (size_t)q->top_k, half);
    return http_send_half(r, half, e);
}

bool route_corpus_query(struct request *r, struct err *e)
{
    static const struct field fields[] = {
        { FIELD(struct question, query, FIELD_TEXT), .required = true },
        { FIELD(struct question, top_k, FIELD_INT), .min = 1, .max = MOST_TOP_K },
        { 0 },
    };
    struct server *s = r->context;
    struct question q = { .top_k = USUAL_TOP_K };
    SCOPED(errand_free) struct errand errand = { 0 };
    TRY(schema_read(fields, r->json, &q, e) && engines_acquire(r, e));
    errand_init(&errand, s->config, s->vault);
    errand.company = &s->company;
    return routes_finish_errand(r, &errand, "query", search(r, &errand, &q, e), e);
}
