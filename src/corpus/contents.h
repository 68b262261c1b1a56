/* All that a corpus holds, as one run of bytes: how it was made, its files, and their index. */
#pragma once

#include "corpus/index.h"

/* The texts are borrowed. */
struct making {
    const char *embedding_model; /* an id; NULL for none */
    int64_t model_bytes, dimensions;
    double unrelated; /* the cosine that this model gives to texts that have nothing in common */
    bool words_by_choice; /* and not for want of an embedding model */
    bool ocr_enabled;
    const char *ocr_languages;
};

/* Starts as { 0 }, which is an empty corpus. */
struct contents {
    struct buf body;
    struct making making;
    struct file *files; /* in the order of their paths */
    size_t file_count;
    struct index index;
    yyjson_doc *doc;
};

struct census {
    int64_t discovered, ingested, failed, unsupported, read_in_part, pdf_pages_seen, pdf_pages_ocrd,
        chunks;
};

/* Replaces `out` with these files, which may be views of it. They are put in order. */
MUST bool contents_build(const struct making *making, struct file *files, size_t count,
                         struct contents *out, struct err *e);
/* Replaces `out`, and takes `body`. */
MUST bool contents_open(struct buf *body, struct contents *out, struct err *e);
void contents_free(struct contents *contents);
/* By its whole path; NULL if there is none. */
const struct file *contents_file(const struct contents *contents, const char *path);
struct census contents_census(const struct contents *contents);
