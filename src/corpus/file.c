#include "corpus/file.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a corpus is stored as it lies in memory");

enum { PAGES, CHUNKS, VECTORS, PATH, NOTE, TEXT, PADDING, PARTS };

static size_t measure(const struct file_head *h, size_t sizes[PARTS])
{
    size_t total = sizeof *h;
    sizes[PAGES] = h->page_count * sizeof(struct file_page);
    sizes[CHUNKS] = h->chunk_count * sizeof(struct chunk);
    sizes[VECTORS] = (size_t)h->chunk_count * h->dimensions;
    sizes[PATH] = h->path_bytes + (size_t)1;
    sizes[NOTE] = h->note_bytes + (size_t)1;
    sizes[TEXT] = h->text_bytes;
    for (size_t i = 0; i < PADDING; i++)
        total += sizes[i];
    sizes[PADDING] = -total % sizeof(uint64_t);
    return total + sizes[PADDING];
}

void file_pack(const struct file *f, struct buf *out)
{
    struct file_head head = f->head;
    head.path_bytes = (uint32_t)strlen(f->path);
    head.note_bytes = (uint32_t)strlen(f->note);
    const void *parts[PARTS] = { f->pages, f->chunks, f->vectors,      f->path,
                                 f->note,  f->text,   &(uint64_t){ 0 } };
    size_t sizes[PARTS];
    buf_room(out, measure(&head, sizes));
    BUF_PUSH(out, head);
    for (size_t i = 0; i < PARTS; i++)
        buf_add(out, (struct slice){ parts[i], sizes[i] });
}

static bool is_inside(const struct file *f, struct range range)
{
    return (uint64_t)range.start + range.length <= f->head.text_bytes;
}

bool file_take(struct slice *in, struct file *out, struct err *e)
{
    struct slice head, parts[PARTS];
    size_t sizes[PARTS];
    TRY(take(in, sizeof out->head, "a file", &head, e));
    struct file f = { .head = *(const struct file_head *)head.p };
    f.bytes = (struct slice){ head.p, measure(&f.head, sizes) };
    for (size_t i = 0; i < PARTS; i++)
        TRY(take(in, sizes[i], "a file", &parts[i], e));
    f.pages = (const struct file_page *)parts[PAGES].p;
    f.chunks = (const struct chunk *)parts[CHUNKS].p;
    f.vectors = (const int8_t *)parts[VECTORS].p;
    f.path = (const char *)parts[PATH].p;
    f.note = (const char *)parts[NOTE].p;
    f.text = parts[TEXT].p;
    bool sound = !f.path[f.head.path_bytes] && !f.note[f.head.note_bytes] &&
                 f.head.shown_from <= f.head.path_bytes;
    for (size_t i = 0; i < f.head.page_count; i++)
        sound &= is_inside(&f, f.pages[i].text);
    for (size_t i = 0; i < f.head.chunk_count; i++)
        sound &= is_inside(&f, f.chunks[i].text) && is_inside(&f, f.chunks[i].heading);
    *out = f;
    return sound || fail(e, "a file's tables point outside it");
}

struct slice file_text(const struct file *file, struct range range)
{
    return (struct slice){ file->text + range.start, range.length };
}

void file_passage(const struct file *file, const struct chunk *chunk, struct buf *out)
{
    out->n = 0;
    buf_add(out, file_text(file, chunk->heading));
    buf_add_text(out, out->n ? "\n" : "");
    buf_add(out, file_text(file, chunk->text));
}

void file_put_page_number(struct node object, uint32_t number)
{
    if (number)
        put_int(object, "page_number", number);
    else
        put_null(object, "page_number");
}

float vector_pack(const float *values, size_t count, int8_t *bytes)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(values[i]));
    for (size_t i = 0; i < count; i++)
        bytes[i] = (int8_t)(largest > 0 ? lrintf(values[i] / largest * INT8_MAX) : 0);
    return largest / INT8_MAX;
}
