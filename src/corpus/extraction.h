/* Turns documents into text, in confined and wiped workers: one for each core. */
#pragma once

#include "os/evidence.h"

#define LARGEST_FILE (4ULL << 30)

struct source {
    const char *name;   /* content; only a hint of the kind, which is judged from the bytes */
    const char *path;   /* opened here, and passed on as a descriptor; NULL for an upload */
    struct slice bytes; /* an upload */
};

struct page {
    int64_t number; /* from 1; 0 where the format has no pages */
    /* Valid UTF-8 in NFC, with LF and no NUL. A blank line parts paragraphs, and headings are
     * Markdown's "# " lines where the format knows them. Never empty. */
    struct buf text;
    bool by_ocr; /* wholly or in part */
};

struct document {
    enum { DOCUMENT_READ, DOCUMENT_UNSUPPORTED, DOCUMENT_FAILED } outcome;
    struct err problem; /* why, unless read. It holds neither the name nor content. */
    struct page *pages; /* those that have text, in order */
    size_t page_count;
    int64_t pdf_pages_seen, pdf_pages_ocrd;
    struct buf unread; /* "" or a sentence that names the pages left unread, and why */
};

/* Each that is 0 takes its default. */
struct extraction_limits {
    int64_t page_ms; /* to open a file, or to read one page */
    int64_t file_ms; /* for all of a file, summed over the workers */
    int64_t memory;  /* bytes for a worker, besides an upload's own */
    int64_t text;    /* bytes of text from a file */
    int64_t workers;
};

struct extraction_plan {
    const struct source *sources;
    size_t count;
    bool ocr;
    /* "eng+deu"; NULL for English. One that is not installed is a set-up failure. */
    const char *ocr_languages;
    void *context;
    /* Called once for each source, in any order, on the caller's thread. The document is wiped
     * afterwards. A failure ends the run. */
    bool (*done)(void *context, size_t index, const struct document *document, struct err *e);
    /* May be NULL. On the caller's thread; it moves within a long file too. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    int wake; /* interrupts when readable, or -1 */
    struct extraction_limits limits;
};

/* A file that cannot be read is not a failure of the run. `out` is added to, after a failure too.
 */
MUST bool extraction_run(const struct extraction_plan *plan, struct wipes *out, struct err *e);
