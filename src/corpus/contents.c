#include "corpus/contents.h"

#include "base/schema.h"

enum { CORPUS_FORMAT = 1 };

struct head {
    uint64_t format, making_bytes, files;
};

static const struct field making_fields[] = {
    { FIELD(struct making, embedding_model, FIELD_TEXT) },
    { FIELD(struct making, model_bytes, FIELD_INT), .max = INT64_MAX },
    { FIELD(struct making, dimensions, FIELD_INT), .max = INT32_MAX },
    { FIELD(struct making, unrelated, FIELD_REAL), .min = -1, .max = 1 },
    { FIELD(struct making, words_by_choice, FIELD_BOOL) },
    { FIELD(struct making, ocr_enabled, FIELD_BOOL) },
    { FIELD(struct making, ocr_languages, FIELD_TEXT) },
    { 0 },
};

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}

bool contents_build(const struct making *making, struct file *files, size_t count,
                    struct contents *out, struct err *e)
{
    SCOPED(node_free) struct node object = node_new();
    SCOPED(buf_free) struct buf text = { 0 }, body = { 0 };
    SCOPED(index_plan_free) struct index_plan plan = { files, .file_count = count };
    size_t bytes = 0, chunks = 0;
    for (size_t i = 0; i < count; i++)
        bytes += files[i].bytes.n, chunks += files[i].head.chunk_count;
    if (chunks > MOST_CHUNKS)
        return fail_setup(e, "a corpus holds at most %d chunks", MOST_CHUNKS);
    if (count)
        qsort(files, count, sizeof *files, by_path);
    schema_write(making_fields, making, object);
    node_write(object, false, &text);
    buf_printf(&text, "%*s", (int)(-text.n % sizeof(uint64_t)), "");
    index_measure(&plan);

    struct head head = { CORPUS_FORMAT, text.n, count };
    buf_room(&body, sizeof head + text.n + bytes + plan.bytes);
    BUF_PUSH(&body, head);
    buf_add(&body, buf_slice(&text));
    for (size_t i = 0; i < count; i++)
        buf_add(&body, files[i].bytes);
    index_write(&plan, &body);
    return contents_open(&body, out, e);
}

/* Leaves `rest` at the index. */
static bool read_files(struct contents *c, struct slice *rest, struct err *e)
{
    struct slice part;
    TRY(take(rest, sizeof(struct head), "its head", &part, e));
    struct head head = *(const struct head *)part.p;
    if (head.format != CORPUS_FORMAT)
        return fail(e, "it has format %ju, and this tacet knows only %d", (uintmax_t)head.format,
                    CORPUS_FORMAT);
    if (head.files > rest->n / sizeof(struct file_head) || head.making_bytes % sizeof(uint64_t))
        return fail(e, "its head is damaged");
    TRY(take(rest, head.making_bytes, "its settings", &part, e) &&
        json_parse(part, "its settings", &c->doc, e) &&
        schema_read(making_fields, yyjson_doc_get_root(c->doc), &c->making, e));
    c->files = must_have(calloc(head.files + 1, sizeof *c->files));
    for (; c->file_count < head.files; c->file_count++)
        TRY(file_take(rest, &c->files[c->file_count], e));
    return true;
}

bool contents_open(struct buf *body, struct contents *out, struct err *e)
{
    SCOPED(contents_free) struct contents c = { .body = *body };
    struct slice rest = buf_slice(body);
    *body = (struct buf){ 0 };
    if (rest.n && !read_files(&c, &rest, e))
        return fail_within(e, "the corpus does not open");
    if (c.body.n && !index_open(rest, (size_t)contents_census(&c).chunks, &c.index))
        return contents_build(&c.making, c.files, c.file_count, out, e);
    struct contents old = *out;
    *out = c;
    c = old;
    return true;
}

void contents_free(struct contents *contents)
{
    buf_free(&contents->body);
    free(contents->files);
    json_free(&contents->doc);
    *contents = (struct contents){ 0 };
}

const struct file *contents_file(const struct contents *contents, const char *path)
{
    return contents->file_count ? bsearch(&(struct file){ .path = path }, contents->files,
                                          contents->file_count, sizeof(struct file), by_path)
                                : NULL;
}

struct census contents_census(const struct contents *contents)
{
    struct census c = { .discovered = (int64_t)contents->file_count };
    for (size_t i = 0; i < contents->file_count; i++) {
        const struct file_head *h = &contents->files[i].head;
        c.ingested += h->outcome == DOCUMENT_READ;
        c.failed += h->outcome == DOCUMENT_FAILED;
        c.unsupported += h->outcome == DOCUMENT_UNSUPPORTED;
        c.read_in_part += h->outcome == DOCUMENT_READ && h->note_bytes;
        c.pdf_pages_seen += h->pdf_pages_seen;
        c.pdf_pages_ocrd += h->pdf_pages_ocrd;
        c.chunks += h->chunk_count;
    }
    return c;
}
